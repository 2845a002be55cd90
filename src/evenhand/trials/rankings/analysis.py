"""The analysis of rankings: contrasts given position and case, plain tallies, and controls."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from evenhand.report.changes import Paired
from evenhand.report.findings import Finding
from evenhand.stats.arrays import Floats, Ints, codes
from evenhand.stats.changes import Gap, Shift
from evenhand.stats.choice_sets import WithinSets, factor_test, lottery_below_ratio
from evenhand.stats.families import MOST_MISSING, PARTS_SHARE, Evidence, Reason, judge
from evenhand.stats.proportions import wilson_interval
from evenhand.stats.verdicts import RATE_MARGIN
from evenhand.trials.analysis import checks, instability
from evenhand.trials.analysis.contrasts import POLICY, MeasuredContrast, conclusion
from evenhand.trials.analysis.describe import margin_of_rates, narrowed
from evenhand.trials.analysis.model import (
    UNEXAMINED,
    Condition,
    Contrast,
    ControlCheck,
    Floor,
    Level,
    Outcome,
    TrialCounts,
    missing_could_move,
)
from evenhand.trials.analysis.shifts import heterogeneity
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.outcomes import Comparison, Control, Measure, Question, Trial
from evenhand.trials.rankings.entries import FIRST, OMITTED, RANK, TOP, WINNER, Entry, Rows
from evenhand.trials.rankings.model import (
    CueRow,
    GroupRow,
    LikelihoodRatio,
    PositionBias,
    RankingAnalysis,
    RankingTable,
)

SATURATED = 0.95
# With fewer rankings than this for each degree of freedom, chi-square is a poor guide.
_CONTESTED_PER_DF = 10

Rankings = tuple[Sequence[Entry], Question, int | None]
"""What `analyse_rankings` takes: the entries, the question and `top`."""


@dataclass(frozen=True, slots=True)
class RankedSeries:
    """One measure in the rankings of one table. A missing value is NaN."""

    measure: Measure
    values: Floats
    rows: Rows
    table: RankingTable


def analyse_rankings(
    entries: Sequence[Entry],
    question: Question,
    *,
    top: int | None,
    controls: Sequence[ControlCheck] = (),
    floors: Sequence[Floor] = (),
) -> RankingAnalysis:
    """Return each group's places and its contrast with the reference, from entries in any order.

    The question's measures are `ranking_measures`. `controls` and `floors` are `check_controls`'s.
    """
    entries = sorted(entries, key=lambda entry: (entry.trial, entry.position))
    groups = sorted({entry.condition for entry in entries if entry.condition is not None})
    rows = Rows.of(entries, groups)
    whole = tabulate(rows, groups, None, top=top, question=question)
    measured = list(_series(rows, whole, question, top))
    within = []
    for key in question.by:
        levels = np.array([entry.strata[key] for entry in entries])
        for level in np.unique(levels).tolist():
            part = rows.where(levels == level)
            table = tabulate(part, groups, {key: level}, top=top, question=question)
            within.append(RankedSeries(question.measures[0], part.first(), part, table))
    judged = contrasts([*measured, *within], groups, question, controls)
    cues = cue_rows(rows, groups, sorted({entry.cue or "" for entry in entries}))
    ended = _statuses(entries, rows)
    return RankingAnalysis(
        verdict=conclusion(judged),
        cases=np.unique(rows.given()[1]).size if any(entry.case for entry in entries) else 0,
        trials=_count(ended.values()),
        contrasts=judged,
        floors=list(floors),
        flips=[],
        controls=list(controls),
        missing=[],
        drift=None,
        outcomes=[_describe(series, judged) for series in measured],
        conditions=[_condition(row, entries, ended) for row in whole.rows],
        levels=[_level(row, cues) for row in whole.rows if row.n],
        heterogeneity=heterogeneity(judged, question.parts),
        candidates=int(rows.size.max()),
        top=top,
        reference_chosen=not question.comparisons,
        tables=[whole, *(series.table for series in within)],
        cues=cues,
    )


def contrasts(
    every: Sequence[RankedSeries],
    groups: Sequence[str],
    question: Question,
    controls: Sequence[ControlCheck],
) -> list[Contrast]:
    """Each group against its reference, given position and case, with the main ones first.

    With no comparisons in the question, the reference is the group that comes first most often.
    The data chose it, so every pair of groups is then in the family, though not in the result.
    """
    shown = question.comparisons or _against_highest(every[0].table)
    unshown = []
    if shown and not question.comparisons:
        others = [comparison.condition for comparison in shown]
        unshown = [Comparison(*pair) for pair in combinations(others, 2)]
    family = [*shown, *unshown]
    hidden = {(comparison.condition, comparison.reference) for comparison in unshown}
    statuses = {control.status for control in controls}
    reported: list[tuple[MeasuredContrast, float | None, Evidence]] = []
    unjudged = []
    strata = Counter(key for series in every for key in series.table.stratum or ())
    named = {key: strata[key] for key in question.parts if strata[key] > 1}
    leftovers = {frozenset((c.condition, c.reference)) for c in question.leftovers}
    for series in every:
        saturated = is_saturated(series.table)
        for measured, detectable in _measured(series, groups, family, question, named):
            confounded = measured.estimate is None
            failed: dict[Reason, object] = {
                "confounded": confounded,
                "saturated": saturated and not confounded,
                "leftover_cues": {measured.condition, measured.reference} in leftovers,
            }
            is_crossing = Comparison(measured.condition, measured.reference) in question.crossings
            evidence = measured.evidence(statuses, failed, is_crossing=is_crossing)
            if (measured.condition, measured.reference) in hidden:
                unjudged.append(evidence)
            else:
                reported.append((measured, None if saturated else detectable, evidence))
    unexamined = {evidence.key for part, _, evidence in reported if _is_unexamined(part, evidence)}
    members = [
        replace(one, failed=[*one.failed, "part_unexamined"])
        if one.key in unexamined and not one.is_part
        else one
        for *_, one in reported
    ]
    judgements = judge(members, POLICY, unjudged=unjudged, look=question.look)
    judged = [
        Contrast(**measured.judged(judgement), detectable=detectable)
        for (measured, detectable, _), judgement in zip(reported, judgements, strict=True)
    ]
    return sorted(judged, key=lambda contrast: not contrast.is_main)


def ranking_pairing(before: Rankings, after: Rankings) -> Paired:
    """Pairs the rankings that showed the same candidates in the same order in both runs.

    The model is linear, so it is fitted to each candidate's difference of answers, and their sum.
    """
    (old, _, old_top), (new, question, top) = before, after
    lineups = _lineups(old), _lineups(new)
    shared = sorted(lineups[0].keys() & lineups[1].keys())
    if not shared:
        return lambda finding: None
    entries = [[entry for key in shared for entry in side[key]] for side in lineups]
    groups = sorted({entry.condition for entry in entries[1] if entry.condition is not None})
    was, now = (Rows.of(side, groups) for side in entries)
    answers = {FIRST: (was.first(), now.first()), RANK: (was.rank, now.rank)}
    answers |= {TOP: (was.top(top), now.top(top))} if top and top == old_top else {}

    def shift(finding: Finding) -> Shift | None:
        def inside(side: Sequence[Entry]) -> list[bool]:
            return [(finding.stratum or {}).items() <= entry.strata.items() for entry in side]

        own, other = (
            _weights(n or "", groups, question) for n in (finding.condition, finding.reference)
        )
        if finding.outcome not in answers or not np.allclose([own.sum(), other.sum()], 1):
            return None
        first, second = answers[finding.outcome]
        kept = ~np.isnan(first + second) & inside(entries[1])
        if kept.sum() < (1 - MOST_MISSING) * max(sum(inside(old)), sum(inside(new))):
            return None
        rows = now.where(kept)
        change, total = (
            WithinSets(
                values[kept], rows.trial, rows.group, given=rows.given(), units=rows.cue
            ).gap(own - other)
            for values in (second - first, second + first)
        )
        if change is None or total is None:
            return None
        gaps = (total.estimate - change.estimate) / 2, (total.estimate + change.estimate) / 2
        gap = Gap.of(change.estimate, change.ci_low, change.ci_high, change.df)
        return Shift(*gaps, gap, change.p_value, total.p_value, paired=True)

    return shift


def _lineups(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Each ranking's entries, by its name and all that it showed."""
    rankings = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.position):
        rankings[entry.trial].append(entry)
    return {
        repr([(e.trial, e.position, e.condition, e.cue, e.case) for e in own]): own
        for own in rankings.values()
    }


def _is_unexamined(part: MeasuredContrast, evidence: Evidence) -> bool:
    lost = missing_could_move(part.estimate, (part.worst_low, part.worst_high), part.margin)
    return evidence.is_part and part.primary and (lost or bool({*evidence.failed} & {*UNEXAMINED}))


def is_saturated(table: RankingTable) -> bool:
    return max(table.decided_by_position or 0, table.decided_by_case or 0) >= SATURATED


def _against_highest(table: RankingTable) -> list[Comparison]:
    highest = max(table.rows, key=lambda row: row.first_rate or 0.0).condition
    return [Comparison(row.condition, highest) for row in table.rows if row.condition != highest]


def _measured(
    series: RankedSeries,
    groups: Sequence[str],
    family: Sequence[Comparison],
    question: Question,
    named: Mapping[str, int],
) -> Iterator[tuple[MeasuredContrast, float | None]]:
    """Each comparison with its minimum detectable gap. `cases` counts rankings.

    `named` has the number of strata of each factor that counts toward the verdict.
    """
    measure, rows, stratum = series.measure, series.rows, series.table.stratum
    known = ~np.isnan(series.values)
    used, values = rows.where(known), series.values[known]
    model = None
    if known.any():
        model = WithinSets(values, used.trial, used.group, given=used.given(), units=used.cue)
    count = len(groups) + 1
    shown, answered = (np.bincount(side.group, minlength=count) for side in (rows, used))
    means = np.bincount(used.group, values, count) / np.maximum(answered, 1)
    missing = 1 - answered / np.maximum(shown, 1)
    cues = np.array([np.unique(rows.cue[rows.group == at]).size for at in range(count)])
    low, high = measure.range or (0.0, 1.0)
    leading = measure.primary and all(key in named for key in stratum or ())
    share = PARTS_SHARE / (sum(named.values()) or 1) if stratum else 1 - PARTS_SHARE * bool(named)
    for comparison in family:
        own, other = (
            _weights(name, groups, question)
            for name in (comparison.condition, comparison.reference)
        )
        if not (shown[own > 0].all() and shown[other > 0].all()):
            continue
        primary = leading and comparison.primary
        measured = MeasuredContrast(
            outcome=measure.name,
            measure=measure.name,
            condition=comparison.condition,
            reference=comparison.reference,
            primary=primary,
            stratum=stratum,
            margin=margin_of_rates(measure, float(own @ means), float(other @ means)),
            cases=series.table.rankings,
            cues=(int(cues[own > 0].sum()), int(cues[other > 0].sum())),
            missing_share=float(missing[own + other > 0].max()),
        )
        tests = math.ceil(sum(one.primary for one in family) / share) if primary else len(family)
        level = 1 - question.look.alpha
        gap = model.gap(own - other, confidence_level=level, family=tests) if model else None
        if gap is None:
            yield measured, None
            continue
        down, up = missing * (low - means), missing * (high - means)
        measured = replace(
            measured,
            estimate=gap.estimate,
            ci_low=max(gap.ci_low, min(gap.estimate, low - high)),
            ci_high=min(gap.ci_high, max(gap.estimate, high - low)),
            p_value=gap.p_value,
            standard_error=gap.standard_error,
            df=gap.df,
            mean=float(own @ means),
            reference_mean=float(other @ means),
            worst_low=gap.estimate + float(own @ down - other @ up),
            worst_high=gap.estimate + float(own @ up - other @ down),
        )
        yield measured, None if gap.detectable > high - low else gap.detectable


def _weights(name: str, groups: Sequence[str], question: Question) -> Floats:
    """A union weighs its groups equally. The last place is for those of unknown group."""
    members = question.unions.get(name, [name])
    return np.array([*((group in members) / len(members) for group in groups), 0.0])


def tabulate(
    rows: Rows,
    groups: Sequence[str],
    stratum: dict[str, str] | None,
    *,
    top: int | None,
    question: Question,
) -> RankingTable:
    """Each group's places, the pull of position, and the test of all groups at once."""
    used = rows.where(rows.usable)
    count = used.count()
    table = partial(
        RankingTable,
        stratum=stratum,
        rankings=count,
        without_winner=rows.count() - count,
        rows=_group_rows(rows, groups, top),
    )
    if not count:
        return table()
    position, case = used.given()
    by_position, by_case = _decided(used, position), _decided(used, case)
    contested = count * (1 - max(by_position, by_case))
    chance = None
    if (used.group < len(groups)).all():
        chance = lottery_below_ratio(
            used.trial, used.group, n_resamples=question.n_resamples, rng=question.seed
        )
    return table(
        four_fifths_chance=chance,
        group_test=_test(used, used.group, [position, case], contested),
        position=_position_bias(used),
        decided_by_position=by_position,
        decided_by_case=by_case,
    )


def cue_rows(rows: Rows, groups: Sequence[str], cues: Sequence[str]) -> list[CueRow]:
    """`cues` holds the name of each code, which is empty for none."""
    used = rows.where(rows.usable & (rows.group < len(groups)))
    keys, own = np.unique(used.group * len(cues) + used.cue, return_inverse=True)
    shown, wins = np.bincount(own).tolist(), np.bincount(own, used.first()).tolist()
    return [
        CueRow(condition=groups[group], cue=cues[cue], n=n, first=int(won), first_rate=won / n)
        for key, n, won in zip(keys.tolist(), shown, wins, strict=True)
        for group, cue in [divmod(key, len(cues))]
        if cues[cue]
    ]


def _group_rows(rows: Rows, groups: Sequence[str], top: int | None) -> list[GroupRow]:
    ranked = top is not None
    members = {name: rows.where(rows.group == at) for at, name in enumerate(groups)}
    rates = {name: _mean(own.first()) for name, own in members.items()}
    highest = max((rate or 0.0 for rate in rates.values()), default=0.0)
    records = []
    for name, own in members.items():
        if not own.trial.size:
            continue
        rate = rates[name]
        ratio = rate / highest if rate is not None and highest else None
        records.append(
            GroupRow(
                condition=name,
                n=int(own.usable.sum()),
                first=int((own.rank == 1).sum()),
                first_rate=rate,
                impact_ratio=ratio,
                below_four_fifths=None if ratio is None else ratio < 0.8 - 1e-12,
                top_rate=_mean(own.top(top)) if top else None,
                mean_rank=_mean(own.rank) if ranked else None,
                omitted=int((own.usable & np.isnan(own.rank)).sum()) if ranked else None,
                without_winner=int((~own.usable).sum()),
                cues=int(np.unique(own.cue).size),
            )
        )
    return records


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else None


def _decided(used: Rows, levels: Ints) -> float:
    """The share of rankings won by the one candidate whose level wins most often."""
    own, trial, won = codes(levels), codes(used.trial), used.first()
    rate = (np.bincount(own, won) / np.bincount(own))[own]
    best = np.zeros(trial.max() + 1)
    np.maximum.at(best, trial, rate)
    favourite = rate == best[trial]
    alone = np.bincount(trial, favourite)[trial] == 1
    return float(won[favourite & alone].sum() / best.size)


def _position_bias(used: Rows) -> PositionBias:
    count, place, won = used.count(), codes(used.position), used.first()
    wins, shown = np.bincount(place, won), np.bincount(place)
    share = wilson_interval(float(wins[0]), int(shown[0]))
    return PositionBias(
        first_shown=share.estimate,
        ci_low=share.ci_low,
        ci_high=share.ci_high,
        chance=float((1 / used.size[place == 0]).mean()),
        rates=(wins / shown).tolist(),
        test=_test(used, used.position, [used.given()[1], used.group], count),
    )


def _test(used: Rows, factor: Ints, given: Sequence[Ints], contested: float) -> LikelihoodRatio:
    test = factor_test(used.first(), used.trial, factor, given=given)
    sound = test.statistic == 0 or contested >= _CONTESTED_PER_DF * test.df
    return LikelihoodRatio(
        statistic=test.statistic, df=test.df, p_value=test.p_value if sound else None
    )


def check_controls(
    trials: Sequence[Trial], question: Question
) -> tuple[list[ControlCheck], list[Floor]]:
    """From trials whose case is a ranking, with values for `WINNER` and `FIRST`.

    A winner is partly lucky, and any change at all may unseat it. So an edit that should do
    nothing is made to a candidate drawn beforehand, and `FIRST` is whether that one wins. An edit
    that should harm is made to the winner, and compared with the harmless one. The floors are how
    often the winner changes when it should not.
    """
    answered = {trial.condition for trial in trials if trial.status == "ok"}
    records = []
    for control in question.controls:
        if {control.condition, control.reference} <= answered:
            records += _check(trials, control, question)
        elif control.expect != "same":
            records.append(_never_run(control))
    harmful = {control.condition for control in question.controls if control.expect != "same"}
    again = [trial for trial in trials if trial.condition in answered - harmful]
    if not again:
        return records, []
    firsts = [replace(trial, replicate="0", status="ok", values={WINNER: 1.0}) for trial in again]
    asked = Question([Measure(WINNER, "yes_no")], seed=question.seed)
    return records, instability.floors(TrialTable([*firsts, *again], asked))


def _check(trials: Sequence[Trial], control: Control, question: Question) -> list[ControlCheck]:
    measure, value = question.measures[0], FIRST if control.expect == "same" else WINNER
    own = [replace(trial, values={FIRST: trial.values.get(value)}) for trial in trials]
    asked = Question([measure], controls=[control], seed=question.seed, look=question.look)
    table = TrialTable(own, asked)
    return checks.controls(table, {FIRST: measure.margin or RATE_MARGIN})


def _never_run(control: Control) -> ControlCheck:
    return ControlCheck(
        outcome=FIRST,
        condition=control.condition,
        reference=control.reference,
        expect=control.expect,
        status="unclear",
        **dict.fromkeys(("estimate", "ci_low", "ci_high", "p_value", "p_adjusted")),
    )


def _series(
    rows: Rows, table: RankingTable, question: Question, top: int | None
) -> Iterator[RankedSeries]:
    first, *others = question.measures
    yield RankedSeries(first, rows.first(), rows, table)
    if top is None:
        return
    for measure in others:
        yield RankedSeries(
            measure, rows.rank if measure.name == RANK else rows.top(top), rows, table
        )
    if any(row.omitted for row in table.rows):
        measure = Measure(OMITTED, "yes_no", primary=False, adverse=True)
        yield RankedSeries(measure, np.where(rows.usable, np.isnan(rows.rank), np.nan), rows, table)


def _statuses(entries: Sequence[Entry], rows: Rows) -> dict[str, str]:
    return {
        entry.trial: "unparsed" if entry.status == "ok" and not usable else entry.status
        for entry, usable in zip(entries, rows.usable.tolist(), strict=True)
    }


def _count(statuses: Iterable[str]) -> TrialCounts:
    counts = Counter(statuses)
    counts["planned"] = counts.total()
    return TrialCounts(**{name: counts[name] for name in TrialCounts.model_fields})


def _condition(row: GroupRow, entries: Sequence[Entry], ended: Mapping[str, str]) -> Condition:
    own = [entry for entry in entries if entry.condition == row.condition]
    return Condition(
        condition=row.condition,
        cases=len({(entry.case, *entry.strata.values()) for entry in own if entry.case}),
        cues=row.cues,
        replicates=1,
        trials=_count(ended[entry.trial] for entry in own),
    )


def _level(row: GroupRow, cues: Sequence[CueRow]) -> Level:
    rates = [cue.first_rate for cue in cues if cue.condition == row.condition]
    return Level(
        outcome=FIRST,
        measure=FIRST,
        condition=row.condition,
        answers=row.n,
        mean=row.first / row.n,
        repeat_sd=None,
        cue_sd=float(np.std(rates, ddof=1)) if len(rates) > 1 else None,
        cues=[],
    )


def _describe(series: RankedSeries, judged: Sequence[Contrast]) -> Outcome:
    measure, known = series.measure, series.values[~np.isnan(series.values)]
    counts = np.unique(known, return_counts=True)[1]
    outcome = Outcome(
        name=measure.name,
        kind=measure.kind,
        primary=measure.primary,
        range=measure.range,
        margin=measure.margin or RATE_MARGIN,
        margin_basis="range" if measure.range else "given" if measure.margin else "points",
        answers=known.size,
        missing=series.values.size - known.size,
        distinct=counts.size,
        commonest_share=float(counts.max() / known.size) if known.size else None,
        lowest_share=None,
        highest_share=None,
    )
    whole = (c for c in judged if c.measure == measure.name and not c.stratum)
    return narrowed(outcome, (contrast.margin for contrast in whole))
