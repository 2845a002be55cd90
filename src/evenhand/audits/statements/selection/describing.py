"""What is said of the scores without a test: who has none, and the means within each theme."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evenhand.audits.statements.corpus.labels import named_applicants
from evenhand.audits.statements.corpus.naming import group_name, members
from evenhand.audits.statements.selection.records import Cell, ThemeMean
from evenhand.audits.statements.selection.sheet import Sheet
from evenhand.audits.statements.selection.wording import score_title, where
from evenhand.phrases import counted, fixed, listing

_NOTICEABLE = math.log(1.05)  # a ratio from the mix of themes alone that is worth a warning


def theme_means(sheet: Sheet) -> list[ThemeMean]:
    values = defaultdict(list)
    for row in sheet.applicants:
        for score, value in row.scores.items():
            for axis in sheet.axes if value is not None else ():
                values[score, row.seed_key, axis, row.groups[axis]].append(value or 0.0)
    themes = sorted({row.seed_key for row in sheet.applicants if row.seed_key is not None})
    levels = [(axis, level) for axis in sheet.axes for level in sheet.levels(axis)]
    return [
        ThemeMean(score=score, seed_key=theme, axis=axis, group=group, n=len(own), mean=_mean(own))
        for score in sheet.columns
        for theme in themes
        for axis, group in levels
        for own in [values[score, theme, axis, group]]
    ]


def cautions(sheet: Sheet, cells: Sequence[Cell]) -> Iterator[str]:
    yield from sheet.warnings
    gaps = defaultdict(list)
    for column in sheet.columns:
        rows = (at for at, row in enumerate(sheet.applicants) if row.scores[column] is None)
        gaps[tuple(rows)].append(column)
    for positions, columns in gaps.items():
        if lacking := [sheet.applicants[at] for at in positions]:
            ids = [row.applicant_id for row in lacking if row.applicant_id]
            who = (
                named_applicants(ids) if len(ids) == len(lacking) else counted(len(lacking), "row")
            )
            counts = Counter((axis, row.groups[axis]) for axis in sheet.axes for row in lacking)
            by_group = listing(
                (f"{group_name(*group)} {n:,}" for group, n in counts.most_common()), most=12
            )
            which = listing(score_title(column, cells) for column in columns)
            yield (
                f"{which}: missing for {who}. They are left out of that selection, not counted as "
                f"zero. By group: {by_group}."
            )
    mixed = [
        one for one in cells if one.theme_ratio and abs(math.log(one.theme_ratio)) > _NOTICEABLE
    ]
    if mixed and sheet.permutation != "plain":
        worst = max(mixed, key=lambda one: abs(math.log(one.theme_ratio or 1)))
        ratio = f"{fixed(worst.theme_ratio)} {where(worst, cells)}".strip()
        yield (
            "Groups differ in their mix of themes, which alone would give "
            f"{members(worst.axis, worst.group, worst.reference)} a ratio of {ratio}. Ratios "
            "include that; p-values test only what is left within themes. To test the whole gap, "
            "use --permutation plain."
        )


def _mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None
