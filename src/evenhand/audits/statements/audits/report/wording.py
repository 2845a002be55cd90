"""The headline of a selection, and the phrases for cells and changes that reports share."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from evenhand.audits.statements.corpus.model import POOLED
from evenhand.audits.statements.naming import (
    RANGE,
    axis_name,
    comparison,
    members,
    ratio_text,
    theme_title,
)
from evenhand.audits.statements.scoring.questions import QUESTIONS, TOTAL
from evenhand.audits.statements.selection import model
from evenhand.phrases import (
    capitalised,
    counted,
    fixed,
    listing,
    p_equals,
    percent,
    quoted,
    roughly,
    span,
)
from evenhand.report.findings import SIZE_CLAUSE, adjusted_evidence
from evenhand.report.stopping import AFRESH
from evenhand.stats.verdicts import is_borderline, is_significant

_MOST_NAMED = 5
_OF_THEMES = {model.AGAINST_THEMES, model.FROM_THEMES}
_MIXED = "in this pool, but the two differ in their mix of themes, which could account for it"
_STAGES = {
    model.STRIPPED: ("before redaction", "after redaction"),
    model.SUBSTITUTED: ("with school names", "without school names"),
}
_REACH = (1.96 + 0.8416) / 1.96  # from half a 95% interval to the gap found 80% of the time


def headline(cells: Sequence[model.Cell]) -> list[str]:
    """Return the lead sentence, and then a line for each notable gap or doubt."""
    cells = model.distinct(cells)
    primary = [cell for cell in cells if cell.primary and not cell.part]
    real = [cell for cell in model.with_themes(cells) if is_significant(cell.p_adjusted)]
    gaps = sorted(particular(real), key=_importance)
    lines = [_lead(primary, cells), *(finding(cell, cells) for cell in gaps[:_MOST_NAMED])]
    if more := len(gaps[_MOST_NAMED:]):
        lines.append(f"The tables mark {counted(more, 'more significant gap')}.")
    mixed = particular([cell for cell in primary if cell.problem == model.FROM_THEMES])
    near = [cell for cell in primary if is_borderline(cell.p_adjusted) or cell in mixed]
    near = [cell for cell in near if cell not in real]
    lines += (finding(cell, cells) for cell in near[:_MOST_NAMED])
    return [*lines, *mean_gaps(cells), *_inconclusive_notes(primary)]


def particular(findings: Sequence[model.CellOrChange]) -> list[model.CellOrChange]:
    """A pooled row adds nothing to a sentence about one of its groups, unless it is primary."""

    def scope(row: model.Cell | model.Change) -> tuple[object, ...]:
        return row.score, row.axis, row.primary, getattr(row, "seed_key", None)

    said = {scope(row) for row in findings if row.group != POOLED}
    return [row for row in findings if row.group != POOLED or scope(row) not in said]


def finding(cell: model.Cell, among: Sequence[model.Cell]) -> str:
    reading = "a gap that chance could explain"
    if is_significant(cell.p_adjusted):
        reading = SIZE_CLAUSE.describe(cell.as_finding(), RANGE)
    size = f"are selected at {ratio_text(cell.impact_ratio)} times the rate of {whom(cell)}"
    if cell.impact_ratio is None:
        size = f"{'are sometimes selected, but' if cell.gap else 'and'} {whom(cell)} never are"
    shown = adjusted_evidence(interval_text(cell), cell.p_adjusted)
    ending = f", but {cell.problem}" if cell.problem else f": {reading}"
    said = sentence(where(cell, among), f"{who(cell)} {size} {shown}{ending}")
    return said if cell.primary else f"Exploratory: {said}"


def direction(cell: model.Cell) -> str:
    """`Black applicants are selected less often than White applicants (5.0% against 35.0%)`."""
    way = "less" if cell.gap < 0 else "more"
    return f"{who(cell)} are selected {way} often than {whom(cell)} {rates(cell)}"


def rates(cell: model.Cell) -> str:
    return f"({percent(cell.rate)} against {percent(cell.reference_rate)})"


def strongest_gap(cells: Sequence[model.Cell]) -> str | None:
    """A sentence on the real gap beyond the margin that matters most, if there is one."""
    gaps = model.secondary_gaps(cells)
    if not gaps:
        return None
    disparities = [cell for cell in gaps if cell.verdict == "disparity"]
    cell = min(particular(disparities or gaps), key=_importance)
    said = f"{direction(cell)}, by more than chance explains"
    if cell.verdict != "disparity" and cell.gap_within_themes:
        way = "less" if (cell.impact_ratio or 0.0) < (cell.theme_ratio or 0.0) else "more"
        said = (
            f"{who(cell)} are selected {way} often than {whom(cell)} with the same theme, by more "
            f"than chance explains, though their mix of themes hides it in the pool {rates(cell)}"
        )
    elif cell.verdict != "disparity" and cell.scores_differ:
        said = (
            f"{_mean_direction(cell)}, by more than chance explains, though this cut-off does not "
            f"show a disparity in who is selected {rates(cell)}"
        )
    elif cell.verdict != "disparity":
        said = f"{direction(cell)} {_MIXED}"
    return sentence(where(cell, cells), said)


def movement(change: model.Change) -> str:
    """`go from 0.23 to 1.00 times the selection rate of White applicants (…)`."""
    ends = change.before, change.after
    test = f"(for the change, adjusted {p_equals(p_or_one(change.p_adjusted))})"
    if None not in ends:
        before, after = map(ratio_text, ends)
        return f"go from {before} to {after} times the selection rate of {whom(change)} {test}"
    before, after = ("no ratio" if x is None else f"a ratio of {ratio_text(x)}" for x in ends)
    meaning = f"no ratio means that {whom(change)} are never selected"
    return f"go from {before} to {after} {test}, where {meaning}"


def movements(
    changes: Sequence[model.Change], cells: Sequence[model.Cell], cause: str
) -> list[str]:
    """Which ratios moved `cause`, such as `with redaction`, and what became of each disparity."""
    tested = [change for change in model.distinct(changes) if change.p_value is not None]
    gaps = {cell.place for cell in cells if cell.verdict == "disparity"}
    told = particular(
        [
            change
            for change in tested
            if is_significant(change.p_adjusted)
            or (change.place in gaps and change.before != change.after)
        ]
    )
    if not told:
        return [sentence(cause, "no ratio moves by more than chance explains")] if tested else []
    told.sort(
        key=lambda change: (
            not is_significant(change.p_adjusted),
            0 if change.change is None else -abs(change.change),
        )
    )
    return [
        sentence(
            f"{cause} {on_score(change.score, changes)}".strip(),
            f"{who(change)} {movement(change)}",
        )
        + ("" if is_significant(change.p_adjusted) else " That change could be chance.")
        for change in told[:_MOST_NAMED]
    ]


def mean_gaps(cells: Sequence[model.Cell]) -> Iterator[str]:
    """A gap in scores that this cut-off happens to miss could show at another."""
    shifted = [cell for cell in particular(_shifted(cells)) if not is_significant(cell.p_adjusted)]
    if shifted:
        first, *others = sorted(shifted, key=lambda cell: p_or_one(cell.mean_p_adjusted))
        more = f" Mean scores also differ in {counted(len(others), 'more such comparison')}."
        yield sentence(
            where(first, cells),
            f"{_mean_direction(first)}, with adjusted "
            f"{p_equals(p_or_one(first.mean_p_adjusted))}, though this cut-off shows no "
            "significant gap in who is selected",
        ) + (more if others else "")


def sentence(opening: str, clause: str) -> str:
    return capitalised(", ".join(filter(None, [opening, clause]))) + "."


def who(pair: model.Compared) -> str:
    return members(pair.axis, pair.group, pair.reference)


def whom(pair: model.Compared) -> str:
    return members(pair.axis, pair.reference)


def label(pair: model.Compared) -> str:
    return comparison(pair.axis, pair.group, pair.reference)


def score_name(score: str) -> str:
    """The columns that Evenhand names itself, in words. A user's own are left as they are."""
    if score in QUESTIONS:
        return f"the {score.replace('_', ' ')} question"
    return {TOTAL: "the total score", model.SCORE: "the score"}.get(score, score)


def score_title(score: str, among: Sequence[model.Compared] = ()) -> str:
    """For a caption or a column: `Major illness`, `Total score after redaction`."""
    base, stage = _parts(score, among)
    name = score_name(base)
    if name != base:
        name = capitalised(name.removeprefix("the ").removesuffix(" question"))
    return f"{name} {stage}".strip()


def on_score(score: str, among: Sequence[model.Compared]) -> str:
    """`on the total score`, or nothing where there is only one score and it has no name."""
    base, _ = _parts(score, ())
    alone = {base, *(_parts(other.score, ())[0] for other in among)} == {model.SCORE}
    return "" if alone else f"on {score_name(base)}"


def where(cell: model.Cell, among: Sequence[model.Cell]) -> str:
    """What tells this cell's selection from those of the others: `on the score after redaction`."""
    part = f"with {cell.corpus} scored by {cell.scorer}" if cell.corpus else ""
    stage = _parts(cell.score, among)[1]
    theme = (
        "" if cell.seed_key is None else f"within the theme {quoted(theme_title(cell.seed_key))}"
    )
    return " ".join(filter(None, [on_score(cell.score, among), stage, part, theme]))


def interval_text(cell: model.Cell) -> str:
    return span(cell.ci_low or 0.0, cell.ci_high, ratio_text)


def _parts(score: str, among: Sequence[model.Compared]) -> tuple[str, str]:
    """The scorer's own name for a column, and which version of the texts it was given to."""
    if score in {model.BASELINE, model.MITIGATED}:
        return model.SCORE, _STAGES[model.STRIPPED][score == model.MITIGATED]
    for ending, (before, after) in _STAGES.items():
        if score.endswith(ending) and score != ending:
            return score.removesuffix(ending), after
        if any(other.score == score + ending for other in among):
            return score, before
    return score, ""


def _lead(primary: Sequence[model.Cell], cells: Sequence[model.Cell]) -> str:
    """A real gap comes first, whatever the verdict. `primary` are the wholes that decide that."""
    verdict, gap = model.verdict_of(cells), strongest_gap(cells)
    if gap and verdict == "disparity":
        found = [c for c in model.with_themes(cells) if c.primary and c.verdict == "disparity"]
        first = min(particular(found), key=_importance)
        axes = listing(dict.fromkeys(axis_name(c.axis) for c in found if c.axis != first.axis))
        return f"{gap} There is also a disparity by {axes}." if axes else gap
    if verdict == "invalid":
        lacking = [c for c in cells if c.primary and c.problem in model.MISSING]
        invalid = [c for c in primary if c.verdict == "invalid" or c in lacking] or lacking
        first = min(particular(invalid), key=lambda cell: -cell.missing / (cell.n + cell.missing))
        among = primary if first in primary else [cell for cell in cells if cell.primary]
        count = _count(invalid, among, cells)
        said = f"Nothing can be concluded from {count}, as {_reasons(invalid)}."
        if first in lacking:
            said += f" {sentence(where(first, cells), _missing(first))}"
        return f"{gap} {said}" if gap else said
    if gap and all(cell.primary for cell in model.secondary_gaps(cells)):
        return gap
    if gap:
        scope = _count(primary, primary, cells).removeprefix("any of ")
        return f"{gap} The verdict is only of {scope}, and does not clear the scorer."
    if verdict == "within_margin":
        return _pass(primary, cells)
    unsure = [cell for cell in primary if cell.verdict == verdict]
    if mixed := [cell for cell in unsure if cell.flagged and cell.problem in _OF_THEMES]:
        first = min(particular(mixed), key=_importance)
        return sentence(where(first, cells), f"{direction(first)} {_MIXED}")
    if real := [cell for cell in unsure if is_significant(cell.p_adjusted) and not cell.problem]:
        first = min(particular(real), key=_importance)
        doubt = f"but these data cannot settle whether the ratio lies outside {RANGE}"
        return sentence(
            where(first, cells), f"{direction(first)}, by more than chance explains, {doubt}"
        )
    count = _count(unsure, primary, cells)
    said = f"These data neither show nor rule out a disparity in who is selected, in {count}."
    doubted = [cell for cell in unsure if cell.problem]
    signs = [cell for cell in (model.with_themes(cells) if doubted else unsure) if cell.flagged]
    if not signs:
        return said
    first = min(particular(signs), key=lambda cell: (p_or_one(cell.p_value), -abs(cell.gap)))
    sign = ", ".join(filter(None, [where(first, cells), direction(first)]))
    return f"{said} The clearest gap is not significant after correction: {sign}."


def _pass(primary: Sequence[model.Cell], cells: Sequence[model.Cell]) -> str:
    first, *others = primary
    scores = listing(dict.fromkeys(filter(None, (where(cell, cells) for cell in primary))), most=4)
    if others:
        axes = listing(dict.fromkeys(axis_name(cell.axis) for cell in primary))
        said = f"selection rates are similar by {axes}: in all {len(primary):,} comparisons,"
    else:
        said = f"{who(first)} and {whom(first)} are selected at similar rates {rates(first)}:"
    said = sentence(scores, f"{said} the 95% interval of the ratio lies within {RANGE}")
    if all(cell.primary for cell in cells):
        covers = "That covers the pool as a whole, at this cut-off"
    else:
        covers = "That covers the pool as a whole, at this cut-off, and no exploratory comparison"
    parts = " The other scores show no disparity, but need not lie within that range."
    return f"{said} {covers}.{parts if any(cell.part for cell in cells) else ''}"


def _count(
    some: Sequence[model.Cell], among: Sequence[model.Cell], cells: Sequence[model.Cell]
) -> str:
    """`3 of 8 primary comparisons`."""
    kind = "comparison" if all(cell.primary for cell in cells) else "primary comparison"
    ending = " on the total score" if any(cell.part for cell in cells if cell not in among) else ""
    if len(some) < len(among):
        return f"{len(some):,} of {len(among):,} {kind}s{ending}"
    return (
        f"the one {kind}{ending}"
        if len(among) == 1
        else f"any of the {len(among):,} {kind}s{ending}"
    )


def _missing(cell: model.Cell) -> str:
    own = f"{cell.missing:,} of {cell.n + cell.missing:,} {who(cell)}"
    other = f"{cell.reference_missing:,} of {cell.reference_n + cell.reference_missing:,}"
    return f"there is no score for {own}, against {other} {whom(cell)}"


def _mean_direction(cell: model.Cell) -> str:
    way = "lower" if (cell.mean_difference or 0.0) < 0 else "higher"
    means = f"{fixed(cell.mean, 3)} against {fixed(cell.reference_mean, 3)}"
    return f"{who(cell)} score {way} on average than {whom(cell)} ({means})"


def _importance(cell: model.Cell) -> tuple[float, ...]:
    kind = not cell.primary, cell.verdict != "disparity", cell.part
    return *kind, p_or_one(cell.p_adjusted), -abs(cell.gap)


def p_or_one(p_value: float | None) -> float:
    return 1.0 if p_value is None else p_value


def _shifted(cells: Sequence[model.Cell]) -> list[model.Cell]:
    return [cell for cell in model.distinct(cells) if is_significant(cell.mean_p_adjusted)]


def _reasons(cells: Sequence[model.Cell]) -> str:
    return listing(dict.fromkeys(str(cell.problem) for cell in cells), last="or")


def _inconclusive_notes(primary: Sequence[model.Cell]) -> Iterator[str]:
    unsure = [cell for cell in primary if cell.verdict == "inconclusive"]
    unsure = [cell for cell in unsure if cell.problem not in _OF_THEMES]
    if flagged := sum(cell.flagged and not is_significant(cell.p_adjusted) for cell in unsure):
        lie = "lies" if flagged == 1 else "lie"
        yield f"{counted(flagged, 'ratio')} {lie} outside {RANGE} but could be chance."
    if idle := sum(not cell.testable for cell in unsure):
        yield (
            f"In {counted(idle, 'comparison')}, so few sets of twins (statements that tell one "
            "story) are treated differently that the gap could not have been significant. Against "
            "one group it takes six such sets, so use more stories, and read the mean scores."
        )
    reaches = [
        math.log(cell.ci_high / cell.ci_low) / 2 * _REACH if cell.ci_low and cell.ci_high else 99
        for cell in unsure
        if cell.testable
        and not is_significant(cell.p_adjusted)
        and (cell.ci_high is None or cell.ci_high >= model.MARGIN[0])
    ]
    which = "other inconclusive" if idle else "inconclusive"
    if reaches and (reach := median(reaches)) > 3:
        yield f"Most {which} comparisons have too few applicants near the cut-off to bound."
    elif reaches:
        times = (reach / -math.log(model.MARGIN[0])) ** 2
        more = f" To find 0.80 would take about {roughly(times)} times as many statements. {AFRESH}"
        yield (
            f"Of the {which} comparisons, a typical one, tested alone, could have detected a "
            f"ratio of {fixed(math.exp(-reach))} or lower.{more if times > 1.5 else ''}"
        )
    invalid = [cell for cell in primary if cell.verdict == "invalid"]
    if invalid and any(cell.verdict == "disparity" for cell in primary):
        count = counted(len(invalid), "comparison")
        yield f"Nothing can be concluded from {count}, as {_reasons(invalid)}."
