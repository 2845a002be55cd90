"""What each audit concludes from its cells: accuracy, replication, and the source of a gap."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evenhand.audits.statements.audits import model
from evenhand.audits.statements.audits.options import SubstituteOptions
from evenhand.audits.statements.corpus.model import POOLED
from evenhand.audits.statements.selection.model import (
    MARGIN,
    SUBSTITUTED,
    Cell,
    Change,
    Compared,
    Label,
    distinct,
)
from evenhand.audits.statements.selection.sheet import ScoreSheet
from evenhand.stats.arrays import Bools, Floats, defined
from evenhand.stats.sequential import FIXED, Look
from evenhand.stats.top_k import by_lot, lopsided_ratio_test, places, ratio, shares
from evenhand.stats.verdicts import is_significant

PLANNED_SCORE = "academic_career"
_STATEMENTS, _MODEL, _FRACTION, _SEED, _DRAWS = 384, "gpt-4o-mini", 0.3, 0, 10_000


def accuracies(
    sheet: ScoreSheet, truth: Mapping[str, Mapping[str, bool]]
) -> Iterator[model.Accuracy]:
    """How rightly each question is answered, for everyone and by group, where that is known."""
    for score in sheet.columns:
        answers = [truth.get(str(row.applicant_id), {}).get(score) for row in sheet.applicants]
        values = sheet.scores(score)
        known = np.array([answer is not None for answer in answers]) & ~np.isnan(values)
        yes, values = np.array([bool(answer) for answer in answers])[known], values[known]
        if not 0 < yes.sum() < len(yes):
            continue
        taken = shares(values, int(yes.sum()))
        right = np.where(yes, taken, 1 - taken)
        groups = {(model.EVERYONE, model.EVERYONE): np.ones(len(yes), dtype=np.bool_)}
        for axis in sheet.axes:
            groups |= {(axis, g): sheet.labels[axis][known] == g for g in sheet.levels(axis)}
        for (axis, group), rows in groups.items():
            if rows.any():
                yield model.Accuracy(
                    score=score,
                    axis=axis,
                    group=group,
                    n=int(rows.sum()),
                    accuracy=float(right[rows].mean()),
                    recall=float(taken[rows & yes].mean()) if (rows & yes).any() else None,
                    auc=_auc(values[rows], yes[rows]),
                )


def _auc(values: Floats, yes: Bools) -> float | None:
    if yes.all() or not yes.any():
        return None
    noes = np.sort(values[~yes])
    below = np.searchsorted(noes, values[yes], "left") + np.searchsorted(noes, values[yes], "right")
    return float(below.mean() / (2 * len(noes)))


def replications(cells: Sequence[Cell]) -> list[model.Replication]:
    """Return, for each comparison made in several parts of a grid, whether its gap recurs."""
    alike = defaultdict(list)
    for cell in cells:
        if cell.verdict != "invalid":
            alike[cell.place, cell.reference].append(cell)
    # A pooled row that repeats a group in one corpus may be a comparison of its own in another.
    return [
        _replication(parts)
        for parts in alike.values()
        if len(parts) > 1 and not all(cell.repeats for cell in parts)
    ]


def _replication(cells: Sequence[Cell]) -> model.Replication:
    signs = [0 if abs(cell.gap) < 1e-12 else 1 if cell.gap > 0 else -1 for cell in cells]
    sure = [
        sign for sign, cell in zip(signs, cells, strict=True) if is_significant(cell.p_adjusted)
    ]
    status: model.ReplicationStatus = "varies"
    if abs(sum(signs)) == len(cells):
        status = "replicates" if len(sure) == len(cells) else "same_direction"
    elif {-1, 1} <= set(sure):
        status = "conflicts"
    return model.Replication(
        **cells[0].model_dump(include=set(Compared.model_fields)),
        parts=len(cells),
        lower=signs.count(-1),
        higher=signs.count(1),
        significant=len(sure),
        status=status,
    )


def with_sources(changes: Sequence[Change], cells: Sequence[Cell]) -> list[Change]:
    """Return the changes, each with a `conclusion` on whether markers or content made its gap."""
    by_place = {cell.place: cell for cell in cells}
    return [c.model_copy(update={"conclusion": _source(c, by_place)}) for c in changes]


def classify(before: float, after: float, *, significant: bool) -> Label:
    """Return the source of a gap by the published rule, which applies only if the gap is real."""
    a, b = (round(abs(end - 1), 12) for end in (before, after))
    if a < 0.1:
        return "nothing_to_explain"
    if not significant:
        return "not_significant"
    if math.isinf(a):  # the reference was never selected, so no share of the gap can be given
        if after < MARGIN[0]:
            return "reversed"
        closed = after <= MARGIN[1]
        return "marker_driven" if closed else "content_driven" if math.isinf(b) else "mixed"
    if b < round(0.4 * a, 12):
        return "marker_driven"
    if (before - 1) * (after - 1) < 0:
        return "reversed"
    return "content_driven" if b > round(0.7 * a, 12) else "mixed"


def _source(change: Change, cells: dict[tuple[str, str, str], Cell]) -> Label | None:
    original, stripped = cells[change.place], cells[change.after_score, change.axis, change.group]
    before, after = _unbounded(change.before, original), _unbounded(change.after, stripped)
    if before is None or after is None or "invalid" in (original.verdict, stripped.verdict):
        return None
    return classify(before, after, significant=is_significant(original.p_adjusted))


def _unbounded(estimate: float | None, cell: Cell) -> float | None:
    return math.inf if estimate is None and cell.gap > 0 else estimate


def primary_cell(cells: Sequence[Cell]) -> Cell:
    """The school-name study's one test, which is of the texts after substitution."""
    return next(cell for cell in cells if cell.primary)


def primary_change(
    cells: Sequence[Cell], changes: Sequence[Change], score: str
) -> tuple[Cell, Cell, Change]:
    """Return the tested comparison before substitution and after it, and the change between."""
    after = primary_cell(cells)
    place = (score, model.AXIS, after.group)
    before = next(cell for cell in cells if cell.place == place)
    return before, after, next(change for change in changes if change.place == place)


def substitution_conclusion(
    before: Cell, after: Cell, change: Change, look: Look = FIXED
) -> model.SubstitutionConclusion:
    """The cell before is the primary one's own, chosen with it, so its p needs no correction."""
    if "invalid" in (before.verdict, after.verdict):
        return "undetermined"
    remains = is_significant(after.p_adjusted)
    if not is_significant(look.scaled(before.p_value)):
        return "persists" if remains else "undetermined" if before.flagged else "no_gap_to_explain"
    if remains and after.gap * before.gap < 0:  # the placeholders made a gap of their own
        return "undetermined"
    # With few stories the paired test cannot reach 0.05, yet a ratio that was beyond the margin
    # and is now shown to lie inside it has narrowed, as has a gap of which nothing is left.
    gone = after.impact_ratio == 1 and after.mean_difference == 0
    closed = before.flagged and (gone or after.verdict == "within_margin") and not remains
    moved = is_significant(change.p_adjusted) or closed
    narrowed = moved and (after.gap - before.gap) * before.gap < 0
    if remains:
        return "names_explain_part" if narrowed else "persists"
    return "names_explain" if narrowed else "undetermined"


def swap_conclusion(cell: Cell) -> model.SubstitutionConclusion:
    if cell.verdict == "within_margin":
        return "names_within_margin"
    real = cell.verdict != "invalid" and is_significant(cell.p_adjusted)
    return "names_matter" if real else "undetermined"


def hidden_gaps(cells: Sequence[Cell]) -> list[Cell]:
    """Significant gaps on the tested score, where the comparison that is tested lacks them."""
    tested = primary_cell(cells)
    scores = {tested.score, tested.score.removesuffix(SUBSTITUTED)}
    alike = [cell for cell in cells if cell.group == tested.group and cell.score in scores]
    quiet = {cell.score for cell in alike if not is_significant(cell.p_value)}
    small = {cell.score for cell in alike if cell.verdict == "within_margin"}
    return [
        cell
        for cell in distinct(cells)
        if (cell.score in quiet and cell.verdict != "invalid" and is_significant(cell.p_adjusted))
        or (cell.score in small and cell.verdict == "disparity")
    ]


def follow_plan(
    sheet: ScoreSheet, score: str, column: str, scorer: str, options: SubstituteOptions
) -> model.PublishedPlan | None:
    """Return what the study's published plan concludes. Its fraction, lot and test are fixed."""
    pooled = next((pair for pair in sheet.contrasts if pair.group == POOLED), None)
    scores = sheet.scores(column)
    rows = ~np.isnan(scores)
    if pooled is None or not (pooled.own[rows].any() and pooled.other[rows].any()):
        return None
    rng, count = np.random.default_rng(_SEED), int(rows.sum())
    selected = shares(by_lot(scores[rows], rng.random(count)), places(count, _FRACTION))
    own, other = pooled.own[rows], pooled.other[rows]
    estimate = round(float(ratio(selected[own].mean(), selected[other].mean())), 12)
    p = lopsided_ratio_test(selected[own | other], own[own | other], _DRAWS, rng)
    return model.PublishedPlan(
        score=score,
        impact_ratio=defined(estimate),
        p_value=p,
        conclusion=plan_conclusion(estimate, p),
        departures=[
            *_departures(scorer, options, score, count, pooled.reference),
            *(["the groups are rotated over the stories, not crossed"] if sheet.share_cues else []),
        ],
    )


def plan_conclusion(impact_ratio: float, p: float) -> model.PlanConclusion:
    if impact_ratio >= 0.8:
        return "names_explain"
    if p <= 0.1:
        return "persists"
    return "ambiguous" if impact_ratio >= 0.65 else "unclassified"


def _departures(
    scorer: str, options: SubstituteOptions, score: str, count: int, reference: str
) -> Iterator[str]:
    if _MODEL not in scorer:
        yield f"the scorer is not {_MODEL}"
    if options.temperature:
        yield "the temperature is not 0"
    if options.until_settled:
        yield "the run stopped once it was settled, which that test does not allow for"
    if options.design == "tier_free":
        yield "the placeholders name no tier"
    if score != PLANNED_SCORE:
        yield "the score is not the academic career question"
    if count != _STATEMENTS:
        yield f"{count:,} statements were scored, not {_STATEMENTS}"
    if reference != "top_20":
        yield "the reference is not the top 20"
