"""Cells judged by `stats.families`, and how each ratio changes when applicants are scored again."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evenhand.audits.statements.corpus.model import POOLED, UNKNOWN
from evenhand.audits.statements.scoring.questions import TOTAL
from evenhand.audits.statements.selection import estimates, model
from evenhand.audits.statements.selection.estimates import Place
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.audits.statements.selection.sheet import GroupPair, ScoreSheet, named
from evenhand.report.findings import REASON_CLAUSES
from evenhand.stats import families
from evenhand.stats.arrays import defined
from evenhand.stats.hypergeometric import exact_tails
from evenhand.stats.resampling import WITHIN_OWN_ERROR
from evenhand.stats.top_k import Tested, ratio, swap_test
from evenhand.stats.verdicts import ALPHA, RATE_MARGIN, is_significant, score_margin


@dataclass(frozen=True, slots=True)
class _Member:
    """A measured cell and its place in the family. A whole shares its `key` with its parts."""

    cell: estimates.MeasuredCell
    key: Hashable
    primary: bool
    is_part: bool

    def themes(self) -> list["_Member"]:
        primary = not self.cell.sheet.options.primary
        return [_Member(part, self.key, primary, is_part=True) for part in self.cell.themes]


@dataclass(frozen=True)
class _Movement:
    """The fields of a `Change` that are known before its p-value is adjusted."""

    before: float | None = None
    after: float | None = None
    change: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    testable: bool = True


def primary_places(sheet: ScoreSheet, scores: Sequence[str] | None = None) -> set[Place]:
    """The cells that --primary names, or else all those of `scores`."""
    if not sheet.options.primary:
        return {
            (s, pair.axis, pair.group) for s in scores or sheet.columns for pair in sheet.contrasts
        }
    places: set[Place] = set()
    for written in sheet.options.primary:
        score, axis, *group = written.split(":", 2)
        score = named(score, sheet.columns, "--primary", "score")
        axes = list(dict.fromkeys(pair.axis for pair in sheet.contrasts))
        axis = named(axis, axes, "--primary", "axis")
        tests = {
            pair.group: pair.repeats or pair.group for pair in sheet.contrasts if pair.axis == axis
        }
        chosen = named(group[0] if group else POOLED, list(tests), "--primary", f"group on {axis}")
        places |= {(score, axis, name) for name, test in tests.items() if test == tests[chosen]}
    return places


def judge_cells(
    sheets: Sequence[ScoreSheet], scores: Sequence[str] | None = None
) -> list[list[model.Cell]]:
    """The cells of each sheet, corrected together. `scores` are primary unless others are named."""
    members: list[_Member] = []
    ends = [0]
    for number, sheet in enumerate(sheets):
        members += _members(sheet, primary_places(sheet, scores), number)
        ends.append(len(members))
    policy, look = _policy(sheets[0].options), sheets[0].look
    repeats = list(_repeats((member.cell.score, member.cell.pair) for member in members))
    of_means = [
        families.Hypothesis(p_value=member.cell.mean_p_value, primary=member.primary, repeats=same)
        for member, same in zip(members, repeats, strict=True)
    ]
    means_p = [test.p_adjusted for test in families.adjust_families(of_means, policy, look=look)]
    differ = {m.key for m, p in zip(members, means_p, strict=True) if _scores_differ(m.cell, p)}
    evidence = [
        _evidence(member, same, scores_differ=member.key in differ and not member.is_part)
        for member, same in zip(members, repeats, strict=True)
    ]
    themes = [(at, part) for at, member in enumerate(members) for part in member.themes()]
    evidence += [_evidence(part) for _, part in themes]
    judgements = families.judge(evidence, policy, look=look)
    gaps = defaultdict(list)
    for (at, part), test in zip(themes, judgements[len(members) :], strict=True):
        whole = judgements[at]
        suspect = whole.reason == "part_in_doubt" and _is_beyond(part.cell.rates)
        found = test.verdict == "disparity" and whole.verdict != "disparity"
        if found or (suspect and test.p_value is not None and test.p_value <= families.DOUBT):
            gaps[at].append(_cell(replace(part, cell=part.cell.with_intervals()), test))
    cells = [
        _cell(member, judgements[at], means_p[at], gaps[at]) for at, member in enumerate(members)
    ]
    _warn_of_too_few_draws(sheets[0], cells)
    return [cells[start:end] for start, end in pairwise(ends)]


def measure_changes(sheet: ScoreSheet, cells: Sequence[model.Cell]) -> list[model.Change]:
    """The paired test of each ratio. A change is primary if the cell before it or after it is."""
    chosen = {cell.place for cell in cells if cell.primary}
    selections = [
        estimates.Selection.of(sheet, scores) for scores in model.pairs_among(sheet.columns)
    ]
    measured = [(both, *moved) for both in selections for moved in _movements(both)]
    repeats = _repeats((both.columns[0], pair) for both, pair, _ in measured)
    family = [
        families.Hypothesis(
            p_value=movement.p_value,
            primary=any((score, pair.axis, pair.group) in chosen for score in both.columns),
            testable=movement.testable,
            repeats=original,
        )
        for (both, pair, movement), original in zip(measured, repeats, strict=True)
    ]
    adjusted = families.adjust_families(family, _policy(sheet.options), look=sheet.look)
    return [
        model.Change(
            score=both.columns[0],
            after_score=both.columns[1],
            axis=pair.axis,
            group=pair.group,
            reference=pair.reference,
            repeats=pair.repeats,
            n=int(both.rows.sum()),
            primary=member.primary,
            p_adjusted=test.p_adjusted,
            **vars(movement),
        )
        for (both, pair, movement), member, test in zip(measured, family, adjusted, strict=True)
    ]


def _policy(options: SelectionOptions) -> families.Policy:
    return families.Policy(
        primary=options.correction,
        exploratory=options.correction,
        redraw=WITHIN_OWN_ERROR if options.n_permutations is None else None,
    )


def _repeats(tests: Iterable[tuple[str, GroupPair]]) -> Iterator[int | None]:
    """For each score and pair, the position of the earlier test that it repeats, if any."""
    latest: dict[Place, int] = {}
    for position, (score, pair) in enumerate(tests):
        latest[score, pair.axis, pair.group] = position
        yield latest[score, pair.axis, pair.repeats] if pair.repeats else None


def _members(sheet: ScoreSheet, chosen: set[Place], number: int) -> Iterator[_Member]:
    """By default a total is the whole and the other scores its parts, which share its 5%.

    A cell that --primary names keeps all of the 5%. Its parts, which are its themes and the groups
    that it pools, are exploratory, but still stand in the way of its pass.
    """
    named_by_user = bool(sheet.options.primary)

    def whole_of(score: str, axis: str, group: str) -> Place:
        if named_by_user:
            pooled = (score, axis, group) not in chosen and (score, axis, POOLED) in chosen
            return score, axis, POOLED if pooled and group != UNKNOWN else group
        ending = next(
            (end for end in (model.STRIPPED, model.SUBSTITUTED) if score.endswith(end)), ""
        )
        summed = {(score, axis, group), (TOTAL + ending, axis, group)} <= chosen
        return TOTAL + ending if summed else score, axis, group

    for cell in estimates.measure(sheet, {place for place in chosen if whole_of(*place) == place}):
        place = cell.score, cell.pair.axis, cell.pair.group
        score, axis, group = whole = whole_of(*place)
        key = number, score, axis, cell.pair.repeats or group
        yield _Member(cell, key, primary=place in chosen, is_part=whole != place)


def _evidence(
    member: _Member, repeats: int | None = None, *, scores_differ: bool = False
) -> families.Evidence:
    cell, rates = member.cell, member.cell.rates
    missing_share = max(missing / max(n + missing, 1) for n, missing in cell.sizes())
    checks: dict[families.Reason, object] = {}
    if cell.pair.theme is None:
        hidden = is_significant(cell.p_value) and cell.sheet.permutation != "plain"
        checks = {
            "constant": _is_constant(cell.sheet, cell.score),
            "unequal_missing": _unequally_missing(cell),
            "test_disagrees": _theme_problem(cell, significant=True),
            "shifts_cancel": hidden and model.beyond_mix(rates.impact_ratio, rates.theme_ratio),
            "scores_differ": scores_differ,
        }
    return families.Evidence(
        estimate=_estimate(rates),
        ci_low=rates.ci_low,
        ci_high=rates.ci_high,
        p_value=cell.p_value,
        primary=member.primary,
        is_part=member.is_part,
        key=member.key,
        baseline=(cell.sheet, cell.score, cell.pair.axis, cell.pair.reference),
        testable=cell.testable,
        repeats=repeats,
        retest=cell.retest,
        draws=0 if cell.p_value is None else cell.sheet.draws,
        margin=model.MARGIN,
        missing_share=missing_share,
        worst_case=_interval_with_missing(cell) if missing_share else (),
        failed=families.failed_checks(checks),
    )


def _cell(
    member: _Member,
    judgement: families.Judgement,
    mean_p_adjusted: float | None = None,
    theme_gaps: Sequence[model.Cell] = (),
) -> model.Cell:
    cell = member.cell
    (n, missing), (reference_n, reference_missing) = cell.sizes()
    problem = _theme_problem(cell, significant=is_significant(judgement.p_adjusted))
    return model.Cell(
        score=cell.score,
        axis=cell.pair.axis,
        group=cell.pair.group,
        reference=cell.pair.reference,
        repeats=cell.pair.repeats,
        seed_key=cell.pair.theme,
        primary=member.primary,
        part=member.is_part and (member.primary or cell.pair.theme is not None),
        theme_gaps=list(theme_gaps),
        scores_differ=_scores_differ(cell, mean_p_adjusted),
        n=n,
        missing=missing,
        reference_n=reference_n,
        reference_missing=reference_missing,
        **vars(cell.rates),
        **vars(cell.means),
        p_value=judgement.p_value,
        p_adjusted=judgement.p_adjusted,
        permutations=judgement.draws,
        testable=cell.testable,
        mean_p_value=cell.mean_p_value,
        mean_p_adjusted=mean_p_adjusted,
        verdict=judgement.verdict,
        problem=REASON_CLAUSES[judgement.reason] if judgement.reason else problem,
    )


def _estimate(rates: estimates.Rates) -> float | None:
    """The ratio, which is infinite where only the reference has nobody selected."""
    return math.inf if rates.impact_ratio is None and rates.rate else rates.impact_ratio


def _is_beyond(rates: estimates.Rates) -> bool:
    estimate = _estimate(rates)
    return estimate is not None and not model.MARGIN[0] <= estimate <= model.MARGIN[1]


def _scores_differ(cell: estimates.MeasuredCell, mean_p_adjusted: float | None) -> bool:
    """A gap that this cut-off misses, but that would break four-fifths at another."""
    if mean_p_adjusted is None or mean_p_adjusted > model.STRICT:
        return False
    sd = float(np.nanstd(cell.sheet.scores(cell.score)))
    return abs(cell.means.mean_difference or 0.0) > score_margin(math.inf, sd)


def _unequally_missing(cell: estimates.MeasuredCell) -> bool:
    """Fisher's test, adjusted over the contrasts, of a gap of over 5 points in getting a score."""
    (own, own_missing), (other, other_missing) = cell.sizes()
    table = own_missing, own + own_missing, other_missing, other + other_missing
    if abs(table[0] / table[1] - table[2] / table[3]) <= RATE_MARGIN:
        return False
    tests = sum(pair.repeats is None for pair in cell.sheet.contrasts)
    return bool(exact_tails(*np.array(table)[:, None]).no_likelier[0] * tests <= ALPHA)


def _is_constant(sheet: ScoreSheet, score: str) -> bool:
    # A scorer that told the texts apart before they were changed has shown that it works.
    earlier = [before for before, after in model.pairs_among(sheet.columns) if after == score]
    known = (values[~np.isnan(values)] for values in map(sheet.scores, (score, *earlier)))
    return not any(values.size and values.min() < values.max() for values in known)


def _theme_problem(cell: estimates.MeasuredCell, *, significant: bool) -> str | None:
    """The test is of the gap beyond the mix of themes, which may not be the gap in the ratio."""
    rates, estimate = cell.rates, _estimate(cell.rates)
    if estimate is None or cell.sheet.permutation == "plain":
        return None
    mix = math.inf if rates.theme_ratio is None else rates.theme_ratio
    if significant:
        return model.AGAINST_THEMES if (estimate - mix) * (estimate - 1) < 0 else None
    lower = max(estimate, mix) < model.MARGIN[0] and rates.ci_high is not None and rates.ci_high < 1
    higher = min(estimate, mix) > model.MARGIN[1] and rates.ci_low is not None and rates.ci_low > 1
    return model.FROM_THEMES if lower or higher else None


def _interval_with_missing(cell: estimates.MeasuredCell) -> tuple[float, ...]:
    """The interval, moved as far as the missing scores could move the ratio."""
    estimate, low, high = cell.rates.impact_ratio, cell.rates.ci_low, cell.rates.ci_high
    if estimate is None or low is None or high is None:
        return ()
    down, up = (
        end - estimate for end in estimates.ratios_with_missing(cell.sheet, cell.score, cell.pair)
    )
    return low + down, high + up


def swap_tested(both: estimates.Selection, pairs: Sequence[GroupPair]) -> Tested:
    """The test of each ratio's change between two scores, which swaps them story by story."""
    sheet = both.sheet
    own, other = (side / side.sum(axis=0) for side in both.sides(pairs))
    # Ranks after a lottery are on one scale, as a swap needs, so they stand in for the scores.
    return swap_test(
        both.standing[:, 0],
        both.standing[:, 1],
        sheet.places(both.rows),
        (own, other),
        sheet.stories()[both.rows],
        sheet.draws,
        sheet.rng("paired"),
    )


def _movements(both: estimates.Selection) -> Iterator[tuple[GroupPair, _Movement]]:
    sheet = both.sheet
    usable = [pair for pair in sheet.contrasts if both.compares(pair)]
    movements = {}
    if usable:
        own, other = (side / side.sum(axis=0) for side in both.sides(usable))
        before, after = ratio(both.selected.T @ own, both.selected.T @ other).round(12)
        tested = swap_tested(both, usable)
        intervals = _change_intervals(both, usable)
        for column, pair in enumerate(usable):
            change = float(after[column]) - float(before[column])
            low, high = intervals[pair.axis, pair.group]
            if 0 in (before[column], after[column]):  # resampling shows no noise in a rate of 0
                low, high = -np.inf, np.inf
            movements[pair.axis, pair.group] = _Movement(
                before=defined(round(before[column], 12)),
                after=defined(round(after[column], 12)),
                change=defined(round(change, 12)),
                ci_low=defined(round(min(low, change), 12)),
                ci_high=defined(round(max(high, change), 12)),
                p_value=float(tested.p_values[column]),
                testable=sheet.testable(tested.least[column]),
            )
    for pair in sheet.contrasts:
        yield pair, movements.get((pair.axis, pair.group), _Movement())


def _change_intervals(
    both: estimates.Selection, pairs: Sequence[GroupPair]
) -> dict[tuple[str, str], tuple[float, float]]:
    """Each resample holds an applicant's two scores together."""
    intervals = {}
    moved = both.selected[:, 1] - both.selected[:, 0]
    for axis in dict.fromkeys(pair.axis for pair in pairs):
        on_axis = [pair for pair in pairs if pair.axis == axis]
        ratios, _ = both.resample(on_axis)
        with np.errstate(invalid="ignore"):
            draws = ratios[:, 1] - ratios[:, 0]
        for column, pair in enumerate(on_axis):
            intervals[axis, pair.group] = both.interval(draws[:, column], moved, pair)
    return intervals


def _warn_of_too_few_draws(sheet: ScoreSheet, cells: Sequence[model.Cell]) -> None:
    counted = [c for c in cells if c.primary and c.testable and c.repeats is None]
    parts = sum(cell.part for cell in counted)
    wholes = max(1, len(counted) - parts) / (1 - families.PARTS_SHARE if parts else 1)
    factor = math.ceil(max(wholes, parts / families.PARTS_SHARE) * (ALPHA / sheet.look.alpha))
    if sheet.options.n_permutations and factor / (sheet.draws + 1) > ALPHA:
        sheet.warnings.append(
            f"With {sheet.draws:,} permutations, one comparison among {max(1, len(counted)):,} may "
            "not reach an adjusted p of 0.05, however large its gap. Use --n-permutations "
            f"{100 * factor} or more."
        )
    if sheet.matched and wholes * 2 * 0.5 ** (stories := int(sheet.matches.max()) + 1) > ALPHA:
        sheet.warnings.append(
            f"With only {stories:,} independent sets of twins, one group's gap cannot be told from "
            "chance after correction. Use more stories, as `statements generate` does by default, "
            "or name one comparison with --primary."
        )
