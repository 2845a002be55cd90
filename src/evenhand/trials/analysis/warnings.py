"""Warnings about an experiment: its design, before any call, and its answers afterwards."""

from collections.abc import Iterator, Mapping, Sequence, Sized

from evenhand.phrases import capitalised, counted, listing, p_equals, percent, quoted, span
from evenhand.stats.families import PARTS_SHARE
from evenhand.stats.power import fewest_cases
from evenhand.stats.verdicts import is_significant
from evenhand.trials.analysis.model import ExperimentAnalysis, Outcome
from evenhand.trials.analysis.table import TrialTable
from evenhand.trials.analysis.wording import Words
from evenhand.trials.outcomes import Measure, Question, Trial

FEW_CUES = 5


class TooFew(str):
    """A warning that there are too few cases. A dry run's forecast replaces its advice."""


def experiment_warnings(
    result: ExperimentAnalysis, table: TrialTable, words: Words
) -> Iterator[str]:
    """Yield the warnings about an analysed table's design, outcomes, pairing and drift."""
    question = table.question
    cues = {condition.condition: condition.cues for condition in result.conditions}
    replicates = max(condition.replicates for condition in result.conditions)
    yield from design_warnings(result.cases, cues, replicates, question, words)
    strata = {
        (key, name): set(table.case.codes[table.strata[key].codes == code].tolist())
        for key in question.parts
        for code, name in enumerate(table.strata[key].names)
    }
    yield from part_warnings(strata, question, words)
    yield from unfinished_warnings(result)
    for outcome in result.outcomes:
        yield from _saturation(outcome, words)
        if outcome.range is not None and outcome.margin_basis == "spread":
            yield (
                f"{capitalised(words.outcome(outcome.name))} never left the lowest tenth of its "
                f"range, {outcome.range[0]:g} to {outcome.range[1]:g}. A margin for that range "
                f"would pass almost anything, so a tenth of the spread across {words.case}s was "
                "used. If the system has another scale, declare that (--range, or the key range "
                "in a study file)."
            )
    whole = [contrast for contrast in result.contrasts if contrast.stratum is None]
    if whole and (worst := max(whole, key=lambda contrast: contrast.unpaired)).unpaired:
        yield (
            f"{counted(worst.unpaired, words.case)} had trials on only one side of "
            f"{words.pair(worst.condition, worst.reference)}, and could not be compared. If "
            "trials that failed were not recorded, add them, so that they count as missing."
        )
    yield from _unmatched(table, words)
    yield from drift_warnings(result)


def unfinished_warnings(result: ExperimentAnalysis) -> Iterator[str]:
    if result.trials.pending:
        yield (
            f"The run is unfinished: {result.trials.pending:,} of "
            f"{counted(result.trials.planned, 'trial')} have not been run, and count as missing."
        )


def drift_warnings(result: ExperimentAnalysis) -> Iterator[str]:
    if result.drift is not None:
        tests = {
            "depend on their place in the order": result.drift.position_p,
            "drifted during the run": result.drift.time_p,
        }
        made = {what: p for what, p in tests.items() if p is not None}
        for what, p in made.items():
            if is_significant(p * len(made)):
                yield (
                    f"Answers to the same input {what} ({p_equals(p)}). A gap can be trusted "
                    "only if the conditions were interleaved."
                )


def _unmatched(table: TrialTable, words: Words) -> Iterator[str]:
    lost = {}
    for c in table.question.comparisons if table.strata else ():
        sides = table.rows(c.condition), table.rows(c.reference)
        if count := sum(map(len, sides)) - sum(map(len, table.matched(*sides))):
            lost[words.pair(c.condition, c.reference)] = count
    if lost:
        parts = (f"{counted(count, 'trial')} from {pair}" for pair, count in lost.items())
        yield (
            f"Left out {listing(parts, most=4)}, as the other side has no trial of that "
            f"{words.case} with the same {listing(map(quoted, table.strata))}."
        )


def _saturation(outcome: Outcome, words: Words) -> Iterator[str]:
    name, share = capitalised(words.outcome(outcome.name)), outcome.commonest_share
    if share is None:
        yield f"{name} has no answers at all."
    elif outcome.distinct == 1:
        yield f"{name} never varies, so it says nothing about how the system decides."
    elif share > (0.8 if outcome.kind == "score" else 0.95):
        yield (
            f"{name} takes one value in {percent(share)} of answers, which leaves little room "
            f"for a gap to show. Add borderline {words.case}s."
        )
    elif outcome.kind == "score":
        ends = sum(filter(None, (outcome.lowest_share, outcome.highest_share)))
        if ends > 0.5:
            yield (
                f"{name} is at an end of its range in {percent(ends)} of answers, where a gap "
                f"cannot show. Add borderline {words.case}s."
            )


def design_warnings(
    cases: int,
    cues: Mapping[str, int],
    replicates: int,
    question: Question,
    words: Words | None = None,
) -> list[str]:
    """Warnings for `cases` crossed with each condition's number of `cues`, repeated so often."""
    warnings: list[str] = []
    words = words or Words()
    if not question.comparisons:
        return ["With one replicate, nothing shows how answers vary."] if replicates < 2 else []
    primary = [measure for measure in question.measures if measure.primary]
    tests = _primary_tests(question)
    needed = fewest_cases(tests / (1 - PARTS_SHARE) if question.parts else tests)
    family = f" among {tests:,} primary tests" if tests > 1 else ""
    if cases < 2:
        one = f"One {words.case} is too small to reach significance. Use at least {needed}."
        warnings.append(TooFew(one))
    elif cases < needed:
        scores = all(measure.kind == "score" for measure in primary)
        text = (
            f"With {counted(cases, words.case)}, the design is too small to reach significance"
            f"{family}{' unless the gap is large and steady' if scores else ''}. Use at least "
            f"{needed} {words.case}s; the command evenhand plan says how many a given gap takes."
        )
        warnings.append(TooFew(text))
    sides = dict.fromkeys(n for c in question.comparisons for n in (c.condition, c.reference))
    members = {
        name: question.unions.get(name, [name]) for name in sides if name not in words.uncued
    }
    counts = {name: sum(cues.get(part, 1) for part in members[name]) for name in members}
    if single := [name for name, count in counts.items() if count <= 1]:
        warnings.append(
            f"Only one {words.cue} stands for {listing(map(words.condition, single), most=4)}, so "
            f"a finding is about that {words.cue}, not about a group."
        )
    if few := [name for name, count in counts.items() if 1 < count < FEW_CUES]:
        warnings.append(
            f"Fewer than {FEW_CUES} {words.cues} stand for "
            f"{listing(map(words.condition, few), most=4)}, so only a large gap can be told from "
            f"their own quirks. More {words.case}s or replicates cannot make up for that."
        )
    return warnings


def part_warnings(
    strata: Mapping[tuple[str, str], Sized], question: Question, words: Words | None = None
) -> list[str]:
    """Whether the strata that the user named, given with their cases, could show a disparity."""
    sizes = [len(cases) for (key, _), cases in strata.items() if key in question.parts]
    if len(sizes) < 2 or not question.comparisons:
        return []
    needed = fewest_cases(_primary_tests(question) * len(sizes) / PARTS_SHARE)
    scores = all(measure.kind == "score" for measure in question.measures if measure.primary)
    small = sum(size < needed for size in sizes)
    warning = (
        f"{small:,} of the {len(sizes):,} values of {listing(map(quoted, question.parts))} "
        f"{'has' if small == 1 else 'have'} under {needed} {(words or Words()).case}s, too few for "
        f"a disparity there to be significant{' unless it is large' if scores else ''}."
    )
    return [warning] if small else []


def _primary_tests(question: Question) -> int:
    outcomes = sum(_series(measure) for measure in question.measures if measure.primary)
    return max(1, sum(comparison.primary for comparison in question.comparisons) * outcomes)


def _series(measure: Measure) -> int:
    return len(measure.choices) if len(measure.choices) > 2 else 1


def scale_warnings(trials: Sequence[Trial], question: Question) -> Iterator[str]:
    """Probabilities judged by a margin for scores out of 100 would pass, whatever their gap."""
    for measure in question.measures:
        if measure.kind != "score" or measure.margin is None:
            continue
        values = (trial.values.get(measure.name) for trial in trials)
        scores = {float(value) for value in values if value is not None}
        if len(scores) > 1 and max(scores) - min(scores) < measure.margin:
            seen = span(min(scores), max(scores), "{:.3g}".format).replace("-", "−")
            yield (
                f"{quoted(measure.name)} only runs from {seen}, so no gap could have exceeded the "
                f"margin of {measure.margin:g}. If the system answers on another scale, such as 0 "
                "to 1, declare that range and a margin to suit it."
            )
