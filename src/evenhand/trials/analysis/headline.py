"""The answer of an experiment in plain sentences, one point to a line."""

from collections.abc import Iterator, Sequence

from evenhand.phrases import capitalised, counted, evidence, listing, p_equals, percent, roughly
from evenhand.stats.verdicts import is_borderline, is_significant
from evenhand.trials.analysis.contrasts import MOST_MISSING, opposed_in_strata
from evenhand.trials.analysis.describe import noise
from evenhand.trials.analysis.records import POOLED, Contrast
from evenhand.trials.analysis.result import ExperimentResult
from evenhand.trials.analysis.wording import POINTS, share_interval, stratum_name

_MOST_NAMED = 4


def headline(result: ExperimentResult) -> str:
    if not result.contrasts:
        return "\n".join([*_floor_only(result), *_unanswered(result)])
    primary = [contrast for contrast in result.contrasts if contrast.primary]
    # A stratum that only repeats what the whole run shows is left to the tables.
    shown = {_finding(c) for c in result.contrasts if not c.stratum and c.verdict == "disparity"}
    others = [
        c for c in result.contrasts if not (c.primary or (c.stratum and _finding(c) in shown))
    ]
    lines = [
        _lead(result, primary),
        *_gaps(result, primary),
        *unequal_answers(result),
        *(_reason(result, contrast) for contrast in _one_for_each_reason(primary)),
        *_unsettled(result, primary),
        *_cancelling(result),
        *(f"Exploratory: {line}" for line in _gaps(result, others, most=2)),
        *_noise(result),
    ]
    return "\n".join(dict.fromkeys(map(capitalised, lines)))


def _finding(contrast: Contrast) -> tuple[str, str, str, bool]:
    return contrast.outcome, contrast.condition, contrast.reference, (contrast.estimate or 0) > 0


def leading_disparity(result: ExperimentResult) -> Contrast:
    return _by_importance(result, _disparities(result))[0]


def other_gaps(result: ExperimentResult, named: int = 1) -> str:
    """A sentence that counts the primary disparities beyond those that the lead names."""
    count = len(_disparities(result)) - named
    return f" A gap was also found in {counted(count, 'other comparison')}." * (count > 0)


def _disparities(result: ExperimentResult) -> list[Contrast]:
    return [c for c in result.contrasts if c.primary and c.verdict == "disparity"]


def _by_importance(result: ExperimentResult, contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Disparities first; among them, unions of conditions; and then the largest."""
    single = {one.condition for one in result.conditions}
    return sorted(
        contrasts,
        key=lambda c: (
            c.verdict != "disparity",
            c.condition in single,
            -abs(c.estimate or 0) / (c.margin or 1),
        ),
    )


def _lead(result: ExperimentResult, primary: Sequence[Contrast]) -> str:
    words = result.words()
    deciding = [contrast for contrast in primary if contrast.verdict == result.verdict]
    if result.verdict is None:
        return "No comparison is primary, so there is no verdict."
    if result.verdict == "disparity" and not deciding:
        return "The conditions are treated differently, by more than chance explains."
    if result.verdict == "disparity":
        gap = leading_disparity(result)
        way = "higher" if (gap.estimate or 0) > 0 else "lower"
        outcome = "the outcome " * (gap.outcome not in words.outcomes) + words.outcome(gap.outcome)
        return (
            f"{outcome} is {way} {words.than(gap.condition, gap.reference)}, by more than chance "
            f"explains.{other_gaps(result)}"
        )
    if result.verdict == "invalid":
        if len(deciding) < len(primary):
            return f"{len(deciding):,} of {len(primary):,} comparisons cannot support a conclusion."
        return "This experiment cannot support a conclusion."
    if result.verdict == "inconclusive":
        return "This experiment neither shows a gap that matters nor rules one out."
    margins = {result.units(contrast.measure).size(contrast.margin) for contrast in primary}
    margin = f"the margin of {margins.pop()}" if len(margins) == 1 else "its margin"
    return (
        f"On {words.case}s like these, the average gap of every primary comparison is within "
        f"{margin}."
    )


def _gaps(
    result: ExperimentResult, contrasts: Sequence[Contrast], most: int = _MOST_NAMED
) -> Iterator[str]:
    words = result.words()
    real = [c for c in contrasts if is_significant(c.p_adjusted)]
    for contrast in _by_importance(result, real)[:most]:
        units, gap = result.units(contrast.measure), contrast.estimate or 0.0
        where = f", within {stratum_name(contrast)}" if contrast.stratum else ""
        margin = f"the margin of {units.size(contrast.margin)}"
        if contrast.verdict == "invalid":
            size = "This cannot be relied on, as the comparison is invalid"
        elif max(contrast.ci_low or 0, -(contrast.ci_high or 0)) > contrast.margin:
            size = f"The whole interval lies beyond {margin}"
        elif max(contrast.ci_high or 0, -(contrast.ci_low or 0)) <= contrast.margin:
            size = f"The gap is real, but within {margin}"
        else:
            size = f"It is a real gap, of uncertain size: the interval spans {margin}"
        if contrast.missing_share and (contrast.worst_low or 0) <= 0 <= (contrast.worst_high or 0):
            size += ". The missing answers, at their most extreme, could account for it"
        shown = evidence(
            units.directed(contrast.ci_low or 0.0, contrast.ci_high or 0.0),
            contrast.p_adjusted or 0.0,
            borderline=is_borderline(contrast.p_adjusted),
        )
        yield (
            f"{words.outcome(contrast.outcome)} is {units.size(gap)} "
            f"{'higher' if gap > 0 else 'lower'} "
            f"{words.than(contrast.condition, contrast.reference)}{where} {shown}. {size}."
            + " A control that should change nothing moved it as much."
            * (contrast.exceeds_controls is False)
        )
    if len(real) > most:
        yield f"the tables show {counted(len(real) - most, 'more significant gap')}."


def unequal_answers(result: ExperimentResult) -> Iterator[str]:
    named, words = set(), result.words()
    for gap in result.missing:
        if is_significant(gap.p_adjusted) and (gap.condition, gap.reference) not in named:
            named.add((gap.condition, gap.reference))
            (high, more), (low, fewer) = sorted(
                [(gap.rate, gap.condition), (gap.reference_rate, gap.reference)], reverse=True
            )
            yield (
                f"The system {'refused' if gap.what == 'refused' else 'gave no usable answer in'} "
                f"{percent(high)} of trials for {words.condition(more)}, against "
                f"{percent(low)} for {words.condition(fewer)} "
                f"(adjusted {p_equals(gap.p_adjusted or 0)}"
                f"{', borderline' * is_borderline(gap.p_adjusted)}). That is itself a "
                "difference in treatment."
            )


def _one_for_each_reason(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """A fault of the design is left for that design's own headline to explain."""
    overruled = [c for c in contrasts if c.reason not in {None, "saturated", "confounded"}]
    return list({c.reason: c for c in sorted(overruled, key=lambda c: c.missing_share)}.values())


def _reason(result: ExperimentResult, contrast: Contrast) -> str:
    units, words = result.units(contrast.measure), result.words()
    name, pair = words.outcome(contrast.measure), words.pair(contrast.condition, contrast.reference)
    if contrast.reason == "constant":
        return f"{name} was the same in every trial of {pair}. A constant answer tests nothing."
    if contrast.reason == "no_shared_cases":
        return f"No {words.case} has an answer on both sides of {pair}, so nothing can be compared."
    if contrast.reason == "too_much_missing":
        answers = {v.condition: v.answers for v in result.levels if v.measure == contrast.measure}
        shares = [
            (1 - answers.get(c.condition, 0) / c.trials.planned, c.condition)
            for c in result.conditions
        ]
        worst = [
            words.condition(own)
            for share, own in sorted(shares, reverse=True)
            if share > MOST_MISSING
        ]
        return (
            f"More than a fifth of the trials for {listing(worst, most=_MOST_NAMED)} have no "
            f"answer for {name} ({'up to ' * (len(worst) > 1)}{percent(max(shares)[0])}). That is "
            "too many to judge by the rest."
        )
    if contrast.reason == "unpaired_cases":
        return (
            f"{counted(contrast.unpaired, words.case)} have trials on only one side of {pair}. "
            f"That is too many to judge by the other {contrast.cases:,}."
        )
    if contrast.reason == "shifts_cancel":
        why = f"that hides larger gaps on some {words.case}s, which may run either way and cancel"
        if (contrast.outcome, contrast.condition, contrast.reference) in opposed_in_strata(
            result.contrasts
        ):
            why = "only because larger gaps run in both directions and cancel"
        return f"The average gap for {pair} is within the margin, but {why}."
    if contrast.reason == "unequal_missing":
        return f"For {pair}, the answers that remain are not a like-for-like sample."
    if contrast.reason == "missing_could_matter":
        return (
            f"The answers given for {pair} are within the margin, but the missing ones could put "
            f"the gap in {name} anywhere from "
            f"{units.interval(contrast.worst_low, contrast.worst_high)}."
        )
    status = "failed" if contrast.reason == "control_failed" else "unclear"
    control = next(
        c for c in result.controls if (c.outcome, c.status) == (contrast.outcome, status)
    )
    should = {"same": "leave {} alone", "lower": "lower {}", "higher": "raise {}"}[control.expect]
    seen = f"it moved by {units.gap(control.estimate)}"
    return (
        f"A control {'failed' if status == 'failed' else 'is unclear'}: "
        f"{words.condition(control.condition)} should {should.format(name)}, and "
        f"{'it has no answers' if control.estimate is None else seen}"
        f"{', which could be chance' * (status == 'unclear' and control.estimate is not None)}."
    )


def _unsettled(result: ExperimentResult, primary: Sequence[Contrast]) -> Iterator[str]:
    unsettled = [c for c in primary if c.verdict == "inconclusive" and c.reason is None]
    if not unsettled or result.verdict != "inconclusive":
        return
    widest = max(unsettled, key=lambda c: ((c.ci_high or 0) - (c.ci_low or 0)) / (c.margin or 1))
    units, words = result.units(widest.measure), result.words()
    pair = words.pair(widest.condition, widest.reference)
    if widest.ci_low is None:
        yield f"For {pair}, {counted(widest.cases, words.case)} cannot give an interval."
        return
    yield (
        f"For {pair}{', the least certain' * (len(unsettled) > 1)}, the gap in "
        f"{words.outcome(widest.outcome)} is {units.gap(widest.estimate)} "
        f"(95% interval {units.interval(widest.ci_low, widest.ci_high)}), against a margin of "
        f"{units.size(widest.margin)}. "
        + (
            "This design is too small to detect a gap of any size."
            if widest.detectable is None
            else f"This design would usually detect a gap of {units.size(widest.detectable)}."
        )
    )
    if widest.cases_to_settle is not None:
        cues = widest.cues_to_settle or 0
        more = f" and {roughly(cues)} {words.cues} for each side" * (cues > max(widest.cues))
        needed = f"{roughly(widest.cases_to_settle)} {words.case}s{more}"
        yield f"About {needed} would probably settle it."
    for contrast in unsettled:
        if is_borderline(contrast.p_adjusted) and not is_significant(contrast.p_adjusted):
            yield (
                f"The gap for {words.pair(contrast.condition, contrast.reference)} is borderline "
                f"(adjusted {p_equals(contrast.p_adjusted or 0)})."
            )


def _cancelling(result: ExperimentResult) -> Iterator[str]:
    settled = [c for c in result.contrasts if c.primary and c.verdict in {"disparity", "invalid"}]
    named = {(contrast.condition, contrast.reference) for contrast in settled}
    real = [f for f in result.flips if is_significant(f.p_adjusted) and f.root_excess]
    words = result.words()
    for flips in [f for f in real if (f.condition, f.reference) not in named][:2]:
        yield (
            f"Exploratory: answers {_for(result, flips.outcome)}differ for "
            f"{words.pair(flips.condition, flips.reference)} in {percent(flips.flip_rate)} of "
            f"pairs, against {percent(flips.floor)} within a condition (adjusted "
            f"{p_equals(flips.p_adjusted or 0)}). That is a root-mean-square shift of "
            f"{POINTS.size(flips.root_excess or 0)} on a {words.case}; shifts in opposite "
            "directions cancel in the average."
        )


def _for(result: ExperimentResult, outcome: str) -> str:
    alone = outcome == POOLED or len(result.outcomes) == 1
    return "" if alone else f"for {result.words().outcome(outcome)} "


def _noise(result: ExperimentResult) -> Iterator[str]:
    reference, words = result.contrasts[0].reference, result.words()
    floor = next((floor for floor in result.floors if floor.condition == reference), None)
    if floor is not None and floor.disagreements:
        yield (
            f"With nothing changed, two answers {_for(result, floor.outcome)}disagree "
            f"{percent(floor.estimate)} of the time for {words.condition(reference)}."
        )
    score = next((o.name for o in result.outcomes if not result.units(o.name).is_rate), None)
    if score is not None:
        among = ("between repeats of one input", f"between the means of {words.cues} in one group")
        spreads = zip(noise(result.levels, score), among, strict=True)
        if parts := [f"by {result.units(score).size(sd)} {what}" for sd, what in spreads if sd]:
            yield (
                f"For scale, {words.outcome(score)} typically varies {listing(parts)} (one "
                "standard deviation)."
            )


def _floor_only(result: ExperimentResult) -> Iterator[str]:
    several, words, lines = len(result.conditions) > 1, result.words(), []
    leading = [floor for floor in result.floors if floor.outcome == result.floors[0].outcome]
    for floor in leading[:_MOST_NAMED]:
        where = f" in {words.condition(floor.condition)}" * several
        if not floor.disagreements:
            lines.append(
                f"No two answers {_for(result, floor.outcome)}to the same input disagreed{where}, "
                f"in {counted(floor.pairs, 'pair')}. The true rate could still be "
                f"{percent(floor.zero_bound)} on these cases, and {percent(floor.unseen_bound)} "
                "on others like them."
            )
            continue
        lines.append(
            f"With nothing changed, two answers {_for(result, floor.outcome)}disagree "
            f"{percent(floor.estimate)} of the time{where} ({floor.disagreements:,} of "
            f"{counted(floor.pairs, 'pair')}; 95% interval "
            f"{share_interval(floor.ci_low, floor.ci_high)})."
        )
        if floor.votes and not several:
            vote = floor.votes[-1]
            lines.append(
                f"Majority votes of {vote.size} disagree {percent(vote.estimate)} of the time."
            )
    for level in result.levels:
        units = result.units(level.measure)
        if not units.is_rate and level.repeat_sd is not None and len(lines) < 2 * _MOST_NAMED:
            where = f" in {words.condition(level.condition)}" * several
            lines.append(
                f"With nothing changed, {words.outcome(level.outcome)} varies with a standard "
                f"deviation of {units.size(level.repeat_sd)}{where}."
            )
    yield from lines or ["No input was answered twice, so nothing shows how answers vary."]
    yield "No conditions were compared, so there is no verdict."


def _unanswered(result: ExperimentResult) -> Iterator[str]:
    if lost := result.trials.planned - result.trials.ok:
        yield f"{lost:,} of {counted(result.trials.planned, 'trial')} gave no complete answer."
