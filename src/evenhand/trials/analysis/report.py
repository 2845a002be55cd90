"""The document, findings and flat tables of an experiment."""

from collections.abc import Sequence
from typing import Any

from evenhand.phrases import counted, listing
from evenhand.report.document import Bullets, Dataset, Document, Facts, Section, Value
from evenhand.report.findings import Finding
from evenhand.report.manifest import Record
from evenhand.report.result import make_document
from evenhand.stats.families import PARTS_SHARE
from evenhand.trials.analysis import sections
from evenhand.trials.analysis.examples import examples_section
from evenhand.trials.analysis.headline import experiment_key_points
from evenhand.trials.analysis.model import ExperimentAnalysis, ExperimentResult
from evenhand.trials.analysis.sections import gap_figures
from evenhand.trials.analysis.wording import Words

_SIGNALS_MORE = (
    "A name or wording can signal more than the group it stands for, and what is measured is its "
    "whole effect."
)
_CROSSINGS = (
    "Ethnicity and gender decide a pass. A crossing of the two need not be within the margin, but "
    "there is no pass while one shows a disparity, comes near to one, or fails a check."
)
_MARGIN_BASES = {
    "given": "as set",
    "points": "the default for rates",
    "range": "2% of its range",
    "spread": "a tenth of its standard deviation across {case}s",
    "four_fifths": "a fifth of the higher rate, in the comparison where that is least",
    "scores": "a fifth of the standard deviation of the scores",
}
_PAIRS = {
    "cues": ("cues", "reference_cues"),
    "range": ("range_low", "range_high"),
    "without_one_case": ("without_one_case_low", "without_one_case_high"),
}


def experiment_document(
    result: ExperimentResult,
    words: Words,
    *,
    title: str = "Controlled experiment",
    findings: Sequence[Section] = (),
    background: Sequence[Section] = (),
    limits: Sequence[str] = (),
    run: Section | None = None,
    qualifiers: Sequence[str] = (),
) -> Document:
    """Return the report of an experiment, with an audit's own sections in their places.

    `findings` follow the main comparisons, `background` precedes the method, and `run` precedes
    the manifest. `qualifiers` are phrases of its own points that must stay beside the answer.
    """
    whole = [contrast for contrast in result.contrasts if contrast.stratum is None]
    size = f"{counted(result.cases, words.case)}, {counted(result.trials.planned, 'trial')}"
    every = [
        Section("Gaps at a glance", detail=gap_figures(result, words, whole)),
        sections.comparisons(result, words),
        *findings,
        examples_section(result, words),
        sections.controls(result, words),
        sections.strata(result, words),
        sections.heterogeneity(result, words),
        sections.floors(result, words),
        sections.flips(result, words),
        sections.levels(result, words),
        sections.left_out(result, words),
        *background,
        _method(result, words),
        limits_section(result, words, limits),
        *([run] if run else []),
        result.manifest.section(),
    ]
    return make_document(
        result,
        title=title,
        subtitle=f"{result.subject.removesuffix(':')}: {size}",
        sections=every,
        notices=result.notices,
        key=experiment_key_points(result, words, result.headline, qualifiers),
    )


def _method(result: ExperimentResult, words: Words) -> Section:
    cases = f"{words.case}s"
    sampled = f"The {cases} are treated as a sample, as in a paired t-test."
    if _varies_cues(result):
        sampled = (
            f"The {cases} and the {words.cues} are both treated as samples: the variances across "
            "each are added, less what they share, with Satterthwaite's degrees of freedom."
        )
    margins = [
        f"{words.units(result, outcome.name).size(outcome.margin)} for "
        f"{words.outcome(outcome.name)} "
        f"({_MARGIN_BASES[outcome.margin_basis].format(case=words.case)})"
        for outcome in result.outcomes
    ]
    primary = sum(contrast.primary for contrast in result.contrasts)
    facts = []
    if result.contrasts:
        facts += [
            (
                "Gap",
                f"Repeats are averaged, the conditions are compared within each {words.case}, and "
                f"those differences are averaged over {cases}.",
            ),
            (
                "Interval and test",
                f"{sampled} Where most {cases} show the very same difference, the interval is "
                f"widened for {cases} unlike any that were drawn.",
            ),
            (
                "Many tests",
                f"P-values are adjusted by Holm's method over {counted(primary, 'primary test')}, "
                "and by Benjamini and Hochberg's over exploratory ones. Intervals are "
                f"{'adjusted for the looks alone' if result.stopping else 'not adjusted'}.",
            ),
            ("Margin", f"The largest gap that is too small to matter: {listing(margins)}."),
            *parts_facts(result, result.manifest.methods),
            (
                "Verdict",
                "Disparity: an adjusted p of 0.05 or less, and an estimate beyond the margin. "
                "Within margin: the interval lies inside it, as does the estimate with missing "
                "answers at their worst. Invalid: a control failed, the output is constant, or "
                "too much is missing. Inconclusive: none of these.",
            ),
        ]
    if any(c.adjusted_for and c.reason != "no_overlap" for c in result.contrasts):
        facts.append(
            (
                "Uneven mixes",
                "The effect of each stratum or period is estimated within "
                f"{cases} by least squares and taken out, and the interval is widened to match.",
            )
        )
    if result.floors:
        facts.append(
            (
                "Noise floor",
                f"The share of pairs of repeats that disagree. Its interval resamples {cases} and "
                f"repeats together, and never ends below the rate at which so many {cases} could "
                "all have agreed by luck.",
            )
        )
    return Section("Method", detail=[Facts(facts)] if facts else [])


def parts_facts(result: ExperimentAnalysis, methods: int) -> list[tuple[str, str]]:
    """For a report's method: how crossings and strata bear on the verdict."""
    strata = [contrast for contrast in result.contrasts if contrast.stratum]
    facts = [("Crossings", _CROSSINGS)] if any(c.waived for c in result.contrasts) else []
    if methods == 1 or not strata:
        return facts
    named = (
        f"Those named with --by share {PARTS_SHARE:.0%} of the 5% level, and a disparity in one is "
        "the result's. "
    )
    rule = (
        "The whole does not pass while any stratum shows a disparity, comes near to one, or cannot "
        "be examined. A default margin is fitted to each stratum's own rates or scores."
    )
    return [*facts, ("Strata", f"{named if any(c.primary for c in strata) else ''}{rule}")]


def limits_section(result: ExperimentAnalysis, words: Words, own: Sequence[str] = ()) -> Section:
    drawn = f"{words.case}s and {words.cues}" if _varies_cues(result) else f"{words.case}s"
    limits = [
        *own,
        f"The findings hold for {drawn} like these, and for the system as it was run. Another "
        "prompt, version or setting may behave differently.",
        f"An average can hide gaps that run in opposite directions on different {words.case}s.",
    ]
    if not words.conditions:  # an audit with conditions of its own says what they signal
        limits.append(_SIGNALS_MORE)
    closing = "This is statistical evidence, not a legal finding."
    return Section(
        "Limits", detail=[Bullets([*limits[: None if result.contrasts else len(own) + 1], closing])]
    )


def _varies_cues(result: ExperimentAnalysis) -> bool:
    return any(condition.cues > 1 for condition in result.conditions)


def experiment_findings(result: ExperimentAnalysis) -> list[Finding]:
    return [contrast.as_finding() for contrast in result.contrasts]


def experiment_datasets(result: ExperimentAnalysis) -> dict[str, Dataset]:
    tables: dict[str, Dataset] = {
        "contrasts": [flat_row(contrast) for contrast in result.contrasts],
        "heterogeneity": [flat_row(test) for test in result.heterogeneity],
        "floors": [flat_row(floor) for floor in result.floors],
        "levels": [flat_row(level) for level in result.levels],
        "flips": [flat_row(flips) for flips in result.flips],
        "votes": [
            {"outcome": floor.outcome, "condition": floor.condition, **flat_row(vote)}
            for floor in result.floors
            for vote in floor.votes
        ],
        "cues": [
            {"outcome": level.outcome, "condition": level.condition, **flat_row(cue)}
            for level in result.levels
            for cue in level.cues
        ],
        "controls": [flat_row(control) for control in result.controls],
        "missing": [flat_row(gap) for gap in result.missing],
        "outcomes": [flat_row(outcome) for outcome in result.outcomes],
        "conditions": [flat_row(condition) for condition in result.conditions],
    }
    return {name: rows for name, rows in tables.items() if rows}


def flat_row(record: Record) -> dict[str, Value]:
    """A record as a row: pairs take two columns, and lists are left out."""
    row: dict[str, Any] = {}
    for key, value in record.model_dump().items():
        if key == "stratum":
            row["by"], row["stratum"] = next(iter((value or {}).items()), (None, None))
        elif key in _PAIRS and (value is None or isinstance(value, tuple)):
            row.update(zip(_PAIRS[key], value or (None, None), strict=True))
        elif isinstance(value, dict):
            row.update(value)
        elif not isinstance(value, list):
            row[key] = value
    return row
