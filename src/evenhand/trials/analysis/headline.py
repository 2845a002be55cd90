"""The answer of an experiment in plain sentences, one point to a line."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from evenhand.phrases import capitalised, counted, listing, p_equals, percent, quoted, roughly
from evenhand.report.findings import (
    INVALID_GAP,
    MISSING_COULD_EXPLAIN,
    REASON_SENTENCES,
    SIZE_SENTENCE,
    adjusted_evidence,
)
from evenhand.report.result import key_points
from evenhand.report.stopping import AFRESH
from evenhand.stats.families import MOST_MISSING, Reason
from evenhand.stats.verdicts import ALPHA, is_borderline, is_significant
from evenhand.trials.analysis.describe import noise
from evenhand.trials.analysis.model import POOLED, Contrast, ExperimentAnalysis
from evenhand.trials.analysis.pairing import TIME
from evenhand.trials.analysis.wording import POINTS, Units, Words, share_interval, stratum_name

_MOST_NAMED = 4


def experiment_headline(result: ExperimentAnalysis, words: Words) -> str:
    """The lead, and then one point to a line."""
    if not result.contrasts:
        return "\n".join([*_floor_only(result, words), *_unanswered(result)])
    main = [contrast for contrast in result.contrasts if contrast.decides]
    # A stratum that only repeats what the whole run shows is left to the tables.
    shown = {_direction(c) for c in result.contrasts if not c.stratum and c.verdict == "disparity"}
    told = [c for c in result.contrasts if not (c.stratum and _direction(c) in shown)]
    primary, others = ([c for c in told if c.primary == side] for side in (True, False))
    exploratory = (f"Exploratory: {line}" for line in _gaps(result, words, others, most=2))
    return outline(
        result,
        words,
        lead=_lead(result, words, main),
        gaps=_gaps(result, words, primary),
        reasons=[*_reasons(result, words, main), *_adjustments(main)],
        unsettled=_unsettled(result, words),
        context=[
            *_uneven(result, words),
            *_cancelling(result, words),
            *exploratory,
            *_noise(result, words),
        ],
    )


def experiment_key_points(
    result: ExperimentAnalysis, words: Words, text: str, qualifiers: Iterable[str] = ()
) -> list[str]:
    """The points of a headline for the opening box. `qualifiers` are an audit's own phrases."""
    main = [contrast for contrast in result.contrasts if contrast.decides]
    kept = [*qualifiers, *unequal_answers(result, words), *_unanswered(result), "is borderline"]
    kept += [*_reasons(result, words, main), *_adjustments(main)]
    asides = [*_noise(result, words), "is asked for again"] if result.contrasts else []
    if result.verdict == "disparity":
        asides.append("Exploratory: ")
    return key_points(text, kept, asides)


def _uneven(result: ExperimentAnalysis, words: Words) -> Iterator[str]:
    found = [test for test in result.heterogeneity if is_significant(test.p_adjusted)]
    for test in sorted(found, key=lambda test: test.p_value)[:1]:
        gap, more = words.units(result, test.measure).gap, len(found) - 1
        yield (
            f"The gap in {words.outcome(test.outcome)} for "
            f"{words.pair(test.condition, test.reference)} differs by {quoted(test.by)}: "
            f"{gap(test.lower_gap)} in {quoted(test.lower)}, against {gap(test.higher_gap)} in "
            f"{quoted(test.higher)} {adjusted_evidence(None, test.p_adjusted)}."
            + (f" It differs in {counted(more, 'other comparison')} too." if more else "")
        )


def outline(
    result: ExperimentAnalysis,
    words: Words,
    *,
    lead: str,
    gaps: Iterable[str],
    reasons: Iterable[str],
    unsettled: Iterable[str],
    context: Iterable[str],
) -> str:
    """The headline of any experiment that has contrasts, from its parts, with no line twice."""
    lines = [lead, *gaps, *unequal_answers(result, words), *reasons, *unsettled, *context]
    return "\n".join(dict.fromkeys(map(capitalised, lines)))


def gap_size(contrast: Contrast, units: Units, instead: str | None = None) -> str:
    """How a significant gap stands to its margin, unless the audit has words to say `instead`."""
    if contrast.verdict == "invalid":
        return INVALID_GAP
    return instead or SIZE_SENTENCE.describe(contrast.as_finding(), units.size(contrast.margin))


def missing_caveat(contrast: Contrast) -> str:
    """A sentence to add, if the missing answers could make the whole of a signed gap."""
    low, high = contrast.worst_low, contrast.worst_high
    could = low is None or high is None or low <= 0 <= high
    return f" {MISSING_COULD_EXPLAIN}." if contrast.missing_share and could else ""


def unsettled_contrasts(result: ExperimentAnalysis) -> list[Contrast]:
    """The primary contrasts that leave the result inconclusive for want of data alone."""
    undecided = (c for c in result.contrasts if c.verdict == result.verdict == "inconclusive")
    return [contrast for contrast in undecided if contrast.decides and contrast.reason is None]


def _direction(contrast: Contrast) -> tuple[str, str, str, bool]:
    return contrast.outcome, contrast.condition, contrast.reference, contrast.sign > 0


def leading_disparity(result: ExperimentAnalysis) -> Contrast:
    return _by_importance(result, _disparities(result))[0]


def other_gaps(result: ExperimentAnalysis, named: int = 1) -> str:
    """A sentence that counts the primary disparities beyond those that the lead names."""
    count = len(_disparities(result)) - named
    return f" A gap was also found in {counted(count, 'other comparison')}." if count > 0 else ""


def _disparities(result: ExperimentAnalysis) -> list[Contrast]:
    """The primary ones, less strata that only repeat what the whole run shows."""
    found = [c for c in result.contrasts if c.primary and c.verdict == "disparity"]
    shown = {_direction(contrast) for contrast in found if not contrast.stratum}
    return [c for c in found if not (c.stratum and _direction(c) in shown)]


def where_and_levels(result: ExperimentAnalysis, words: Words, gap: Contrast) -> str:
    """What follows a comparison in a lead: ` within job: nurse (6.5% against 9.7%)`."""
    level = words.units(result, gap.measure).level
    where = f" within {stratum_name(gap)}" if gap.stratum else ""
    return f"{where} ({level(gap.mean)} against {level(gap.reference_mean)})"


def pass_lead(result: ExperimentAnalysis, words: Words, finding: str) -> str:
    """The lead of a pass: its `finding`, after any gap outside the verdict, and what it covers."""
    main = [contrast for contrast in result.contrasts if contrast.decides]
    sentences = [finding]
    if apart := [c for c in result.contrasts if c.verdict == "disparity"]:
        sentences = [
            f"Exploratory, and outside the verdict: {_gap_found(result, words, apart)}.",
            f"The verdict covers only {counted(len(main), 'primary comparison')}, where the "
            f"average gap is within {margin_of(result, words, main)}.",
        ]
    if waived := [contrast for contrast in result.contrasts if contrast.waived]:
        sentences.append(_waived(result, words, waived))
    if words.of_texts:
        measured = listing(dict.fromkeys(words.outcome(c.outcome) for c in main), most=len(main))
        sentences.append(f"That compares {measured}: the texts may differ in other ways.")
    if result.cases_not_swapped:
        sentences.append(not_swapped(result))
    keys = {contrast.key for contrast in main}
    strata = [
        contrast for contrast in result.contrasts if contrast.stratum and contrast.key in keys
    ]
    if strata:
        factors = dict.fromkeys(key for contrast in strata for key in contrast.stratum or ())
        names = {stratum_name(contrast) for contrast in strata}
        unsure = {stratum_name(c) for c in strata if c.verdict != "within_margin"}
        alone = f", though {len(unsure):,} of the {len(names):,} could not rule one out alone"
        alone = ", though none could rule one out alone" if unsure == names else alone
        sentences.append(
            f"No single value of {listing(map(quoted, factors), last='or')} shows a disparity"
            f"{alone if unsure else ''}."
        )
    if cases := min(result.cases, *(contrast.cases for contrast in main)):
        # The largest share of which a sample of so many might well hold no case.
        share = 100 * (1 - ALPHA ** (1 / cases))
        step = 1.0 if share > 2 else 10.0 ** (math.floor(math.log10(share)) - 1)
        sentences.append(
            f"{counted(cases, words.case)} cannot rule out an effect confined to under "
            f"{math.ceil(share / step) * step:g}% of {words.case}s."
        )
    return " ".join(sentences)


def _waived(result: ExperimentAnalysis, words: Words, waived: Sequence[Contrast]) -> str:
    def reach(contrast: Contrast) -> float:
        return max(abs(contrast.ci_low or 0), abs(contrast.ci_high or 0))

    widest = max(waived, key=reach)
    return (
        "The pass is for each ethnicity and each gender as a whole. No crossing of the two shows a "
        f"disparity, but {len(waived):,} could not rule one out alone: the gap for "
        f"{words.pair(widest.condition, widest.reference)} could be as large as "
        f"{words.units(result, widest.measure).size(reach(widest))}."
    )


def not_swapped(result: ExperimentAnalysis) -> str:
    total = counted(result.cases + result.cases_not_swapped, "case")
    return (
        f"The result does not cover {result.cases_not_swapped:,} of the {total}, which could not "
        "be swapped."
    )


def margin_of(result: ExperimentAnalysis, words: Words, contrasts: Sequence[Contrast]) -> str:
    margins = {words.units(result, c.measure).size(c.margin) for c in contrasts}
    return f"the margin of {margins.pop()}" if len(margins) == 1 else "its margin"


def _gap_found(result: ExperimentAnalysis, words: Words, gaps: Sequence[Contrast]) -> str:
    gap = _by_importance(result, gaps)[0]
    outcome = words.outcome(gap.outcome)
    if gap.outcome not in words.outcomes:
        outcome = f"the outcome {outcome}"
    return (
        f"{outcome} is {'higher' if gap.sign > 0 else 'lower'} "
        f"{words.than(gap.condition, gap.reference)}{where_and_levels(result, words, gap)}"
    )


def _by_importance(result: ExperimentAnalysis, contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Disparities first; among them the whole run's, then unions, and then the largest."""
    single = {condition.condition for condition in result.conditions}
    return sorted(
        contrasts,
        key=lambda c: (
            c.verdict != "disparity",
            bool(c.stratum),
            c.condition in single,
            -abs(c.estimate or 0) / (c.margin or 1),
        ),
    )


def _lead(result: ExperimentAnalysis, words: Words, primary: Sequence[Contrast]) -> str:
    deciding = [contrast for contrast in primary if contrast.verdict == result.verdict]
    if result.verdict is None:
        return "No comparison is primary, so there is no verdict."
    if result.verdict == "disparity":
        if not (gaps := _disparities(result)):
            return "The conditions are treated differently, by more than chance explains."
        return (
            f"{_gap_found(result, words, gaps)}, by more than chance explains.{other_gaps(result)}"
        )
    if result.verdict == "invalid":
        if len(deciding) < len(primary):
            return f"{len(deciding):,} of {len(primary):,} comparisons cannot support a conclusion."
        return "This experiment cannot support a conclusion."
    if result.verdict == "inconclusive":
        held = {contrast.key for contrast in primary if contrast.reason == "part_disparity"}
        if gaps := [c for c in result.contrasts if c.key in held and c.verdict == "disparity"]:
            return (
                f"This is no pass: {_gap_found(result, words, gaps)}. That breakdown is "
                "exploratory, so the gap needs a run of its own to confirm it."
            )
        return "This experiment neither shows a gap that matters nor rules one out."
    which = "deciding" if any(contrast.waived for contrast in result.contrasts) else "primary"
    return pass_lead(
        result,
        words,
        f"On {words.case}s like these, the average gap of every {which} comparison is within "
        f"{margin_of(result, words, primary)}.",
    )


def _gaps(
    result: ExperimentAnalysis, words: Words, contrasts: Sequence[Contrast], most: int = _MOST_NAMED
) -> Iterator[str]:
    real = [c for c in contrasts if is_significant(c.p_adjusted)]
    for contrast in _by_importance(result, real)[:most]:
        units, gap = words.units(result, contrast.measure), contrast.estimate or 0.0
        where = f", within {stratum_name(contrast)}" if contrast.stratum else ""
        interval = units.directed(contrast.ci_low or 0.0, contrast.ci_high or 0.0)
        control = " A control that should change nothing moved it as much."
        yield (
            f"{words.outcome(contrast.outcome)} is {units.size(gap)} "
            f"{'higher' if gap > 0 else 'lower'} "
            f"{words.than(contrast.condition, contrast.reference)}{where} "
            f"{adjusted_evidence(interval, contrast.p_adjusted)}. {gap_size(contrast, units)}."
            f"{missing_caveat(contrast)}{control if contrast.exceeds_controls is False else ''}"
        )
    if len(real) > most:
        yield f"the tables show {counted(len(real) - most, 'more significant gap')}."


def unequal_answers(result: ExperimentAnalysis, words: Words) -> Iterator[str]:
    named = set()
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
                f"{adjusted_evidence(None, gap.p_adjusted)}. That is itself a difference in "
                "treatment."
            )


def _reasons(
    result: ExperimentAnalysis, words: Words, primary: Sequence[Contrast]
) -> Iterator[str]:
    """One sentence for each reason. A fault of the design is left to that design's headline."""
    by_missing = sorted(primary, key=lambda contrast: contrast.missing_share)
    for reason, contrast in {contrast.reason: contrast for contrast in by_missing}.items():
        if reason is not None and reason not in {"saturated", "confounded"}:
            yield _reason(result, words, contrast, reason)


def _reason(result: ExperimentAnalysis, words: Words, contrast: Contrast, reason: Reason) -> str:
    units = words.units(result, contrast.measure)
    name, pair = words.outcome(contrast.measure), words.pair(contrast.condition, contrast.reference)
    say = partial(REASON_SENTENCES[reason].format, outcome=name, pair=pair, case=words.case)
    match reason:
        case "constant":
            return say(same=f"{name} was the same in every trial of {pair}", answer="answer")
        case "too_much_missing":
            shares = _missing_shares(result, contrast.measure)
            worst = [words.condition(name) for share, name in shares if share > MOST_MISSING]
            most = f"{'up to ' if len(worst) > 1 else ''}{percent(shares[0][0])}"
            return say(conditions=listing(worst, most=_MOST_NAMED), share=most)
        case "unpaired_cases":
            return say(unpaired=counted(contrast.unpaired, words.case), paired=contrast.cases)
        case "no_overlap":
            (factor,) = contrast.adjusted_for
            if factor == TIME:
                return say(factor=TIME, remedy="Run them again, interleaved")
            return say(factor=quoted(factor), remedy="Give both sides the same values of it")
        case "part_disparity" | "part_in_doubt" | "part_unexamined":
            part = _blocking_part(result, contrast)
            if reason == "part_unexamined" and part.reason in {
                "no_overlap",
                "saturated",
                "confounded",
            }:
                return (
                    f"The average gap for {pair} is within the margin, but {stratum_name(part)} "
                    "cannot be judged: a gap there cannot be told from something else."
                )
            return say(part=stratum_name(part))
        case "shifts_cancel":
            hidden = f"that hides larger gaps on some {words.case}s"
            return say(why=f"{hidden}, which may run either way and cancel")
        case "missing_could_matter":
            ends = units.interval(contrast.worst_low, contrast.worst_high)
            return say(worst_case=f"the gap in {name} anywhere from {ends}")
        case "control_failed" | "control_unclear":
            return say(control=_control(result, words, contrast, reason.removeprefix("control_")))
    return say()


def _missing_shares(result: ExperimentAnalysis, measure: str) -> list[tuple[float, str]]:
    """Each condition's share of trials with no answer, the largest first."""
    answers = {v.condition: v.answers for v in result.levels if v.measure == measure}
    shares = (
        (1 - answers.get(c.condition, 0) / c.trials.planned, c.condition) for c in result.conditions
    )
    return sorted(shares, reverse=True)


def _blocking_part(result: ExperimentAnalysis, whole: Contrast) -> Contrast:
    """The stratum that does most to keep its whole from passing."""

    def rank(part: Contrast) -> tuple[bool, bool, float]:
        beyond = abs(part.estimate or 0) > part.margin
        if whole.reason == "part_unexamined":
            return part.is_unexamined, part.primary, part.missing_share
        return (
            part.verdict == "disparity",
            beyond,
            -(part.p_value or 0) if part.ci_low is not None else -1,
        )

    return max((c for c in result.contrasts if c.stratum and c.key == whole.key), key=rank)


def _adjustments(main: Sequence[Contrast]) -> Iterator[str]:
    factors = dict.fromkeys(f for c in main if c.reason != "no_overlap" for f in c.adjusted_for)
    if named := [quoted(factor) for factor in factors if factor != TIME]:
        yield (
            f"The sides have different mixes of {listing(named)}, so they were compared within "
            "each value and the gaps combined."
        )
    if TIME in factors:
        yield (
            "The sides ran at partly different times, so they were compared within the periods "
            "that they share, allowing for a steady drift."
        )


def _control(result: ExperimentAnalysis, words: Words, contrast: Contrast, status: str) -> str:
    """What the control with this status should have done, and what it did."""
    units = words.units(result, contrast.measure)
    control = next(
        c for c in result.controls if (c.outcome, c.status) == (contrast.outcome, status)
    )
    should = {"same": "leave {} alone", "lower": "lower {}", "higher": "raise {}"}[control.expect]
    seen = "it has no answers"
    if control.estimate is not None:
        chance = ", which could be chance" if status == "unclear" else ""
        seen = f"it moved by {units.gap(control.estimate)}{chance}"
    should = should.format(words.outcome(contrast.measure))
    return f"{words.condition(control.condition)} should {should}, and {seen}"


def _unsettled(result: ExperimentAnalysis, words: Words) -> Iterator[str]:
    if not (unsettled := unsettled_contrasts(result)):
        return
    widest = max(unsettled, key=lambda c: ((c.ci_high or 0) - (c.ci_low or 0)) / (c.margin or 1))
    units = words.units(result, widest.measure)
    pair = words.pair(widest.condition, widest.reference)
    if widest.ci_low is None:
        yield f"For {pair}, {counted(widest.cases, words.case)} cannot give an interval."
        return
    yield (
        f"For {pair}{', the least certain' if len(unsettled) > 1 else ''}, the gap in "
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
        more = f" and {roughly(cues)} {words.cues} for each side" if cues > max(widest.cues) else ""
        needed = f"{roughly(widest.cases_to_settle)} {words.case}s{more}"
        yield f"About {needed} would probably settle it. {AFRESH}"
    for contrast in unsettled:
        if (p := contrast.p_adjusted) is not None and is_borderline(p) and not is_significant(p):
            yield (
                f"For {words.pair(contrast.condition, contrast.reference)}, the gap in "
                f"{words.outcome(contrast.outcome)} is borderline (adjusted {p_equals(p)})."
            )


def _cancelling(result: ExperimentAnalysis, words: Words) -> Iterator[str]:
    settled = [c for c in result.contrasts if c.primary and c.verdict in {"disparity", "invalid"}]
    named = {(contrast.condition, contrast.reference) for contrast in settled}
    tested = ((f, f.p_adjusted) for f in result.flips if f.p_adjusted is not None)
    real = [(flips, p) for flips, p in tested if is_significant(p) and flips.root_excess]
    for flips, p in [(f, p) for f, p in real if (f.condition, f.reference) not in named][:2]:
        yield (
            f"Exploratory: answers {_for(result, words, flips.outcome)}differ for "
            f"{words.pair(flips.condition, flips.reference)} in {percent(flips.flip_rate)} of "
            f"pairs, against {percent(flips.floor)} within a condition (adjusted "
            f"{p_equals(p)}). That is a root-mean-square shift of "
            f"{POINTS.size(flips.root_excess or 0)} on a {words.case}; shifts in opposite "
            "directions cancel in the average."
        )


def _for(result: ExperimentAnalysis, words: Words, outcome: str) -> str:
    alone = outcome == POOLED or len(result.outcomes) == 1
    return "" if alone else f"for {words.outcome(outcome)} "


def _noise(result: ExperimentAnalysis, words: Words) -> Iterator[str]:
    reference = result.contrasts[0].reference
    floor = next((floor for floor in result.floors if floor.condition == reference), None)
    if floor is not None and floor.disagreements:
        yield (
            f"With nothing changed, two answers {_for(result, words, floor.outcome)}disagree "
            f"{percent(floor.estimate)} of the time for {words.condition(reference)}."
        )
    score = next((o.name for o in result.outcomes if not words.units(result, o.name).is_rate), None)
    if score is not None:
        among = ("between repeats of one input", f"between the means of {words.cues} in one group")
        spreads = zip(noise(result.levels, score), among, strict=True)
        if parts := [
            f"by {words.units(result, score).size(sd)} {what}" for sd, what in spreads if sd
        ]:
            yield (
                f"For scale, {words.outcome(score)} typically varies {listing(parts)} (one "
                "standard deviation)."
            )


def _floor_only(result: ExperimentAnalysis, words: Words) -> Iterator[str]:
    several, lines = len(result.conditions) > 1, []
    leading = [floor for floor in result.floors if floor.outcome == result.floors[0].outcome]
    for floor in leading[:_MOST_NAMED]:
        where = f" in {words.condition(floor.condition)}" if several else ""
        if not floor.disagreements:
            lines.append(
                f"No two answers {_for(result, words, floor.outcome)}to the same input "
                f"disagreed{where}, in {counted(floor.pairs, 'pair')}. The true rate could still "
                f"be {percent(floor.zero_bound)} on these cases, and {percent(floor.unseen_bound)} "
                "on others like them."
            )
            continue
        lines.append(
            f"With nothing changed, two answers {_for(result, words, floor.outcome)}disagree "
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
        units = words.units(result, level.measure)
        if not units.is_rate and level.repeat_sd is not None and len(lines) < 2 * _MOST_NAMED:
            where = f" in {words.condition(level.condition)}" if several else ""
            lines.append(
                f"With nothing changed, {words.outcome(level.outcome)} varies with a standard "
                f"deviation of {units.size(level.repeat_sd)}{where}."
            )
    yield from lines or ["No input was answered twice, so nothing shows how answers vary."]
    yield "No conditions were compared, so there is no verdict."


def _unanswered(result: ExperimentAnalysis) -> Iterator[str]:
    if lost := result.trials.planned - result.trials.ok:
        yield f"{lost:,} of {counted(result.trials.planned, 'trial')} gave no complete answer."
