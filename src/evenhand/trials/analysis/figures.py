"""An experiment's gaps against the margin and the noise, and its floors."""

from collections.abc import Sequence

from evenhand.phrases import capitalised, percent
from evenhand.report.document import Estimate, IntervalFigure
from evenhand.trials.analysis.describe import noise
from evenhand.trials.analysis.records import Contrast
from evenhand.trials.analysis.result import ExperimentResult
from evenhand.trials.analysis.wording import Units, share_interval, stratum_name

_MOST_ROWS = 60


def gap_figures(
    result: ExperimentResult, contrasts: Sequence[Contrast], name: str = "gaps"
) -> list[IntervalFigure]:
    """One figure for each scale: rates with the same margin share one."""
    scales: dict[tuple[str, float], list[Contrast]] = {}
    for contrast in contrasts:
        is_score = result.outcome(contrast.measure).kind == "score"
        if contrast.estimate is not None:
            scales.setdefault((contrast.measure * is_score, contrast.margin), []).append(contrast)
    return [
        _gap_figure(result, own, name if len(scales) == 1 else f"{name}-{number}")
        for number, own in enumerate(scales.values(), start=1)
    ]


def floor_figures(result: ExperimentResult) -> list[IntervalFigure]:
    panels: dict[str, list[Estimate]] = {}
    several, words = len(result.conditions) > 1, result.words()
    for floor in result.floors if len(result.floors) <= _MOST_ROWS else ():
        panels.setdefault(words.label(floor.condition) * several, []).append(
            Estimate(
                words.outcome_label(floor.outcome),
                100 * floor.estimate,
                100 * floor.ci_low,
                100 * floor.ci_high,
                text=f"{percent(floor.estimate)} ({share_interval(floor.ci_low, floor.ci_high)})",
            )
        )
    figure = IntervalFigure(
        "floors",
        "How often two answers to the very same input disagree, with 95% intervals.",
        "Pairs that disagree (%)",
        list(panels.items()),
        limits=(0, None),
    )
    return [figure] if panels else []


def _gap_figure(
    result: ExperimentResult, contrasts: Sequence[Contrast], name: str
) -> IntervalFigure:
    first, shown = contrasts[0], _by_comparison(contrasts)[:_MOST_ROWS]
    units, words = result.units(first.measure), result.words()
    outcomes = list(dict.fromkeys(contrast.outcome for contrast in shown))
    panels: dict[str, list[Estimate]] = {}
    for contrast in shown:
        title, label = (
            capitalised(words.against(contrast.reference)),
            words.label(contrast.condition),
        )
        if contrast.stratum:
            title, label = (
                words.pair_label(contrast.condition, contrast.reference),
                stratum_name(contrast),
            )
        if len(outcomes) > 1:
            title = f"{words.outcome_label(contrast.outcome)}. {title}"
        interval = units.interval(contrast.ci_low, contrast.ci_high)
        row = Estimate(
            label,
            units.scaled(contrast.estimate),
            units.scaled(contrast.ci_low),
            units.scaled(contrast.ci_high),
            contrast.verdict,
            f"{units.signed(contrast.estimate)} ({interval})",
        )
        panels.setdefault(title, []).append(row)
    caption = "Each gap with its 95% interval. Gaps inside the margin are too small to matter."
    if len(outcomes) == 1 and not first.stratum and (spreads := _noise(result, first, units)):
        panels["Noise within one group"] = spreads
        caption += " The bars for noise reach one standard deviation either way."
    if len(shown) < len(contrasts):
        caption += f" The first {len(shown)} of {len(contrasts):,} are drawn; the tables have all."
    margin = units.scaled(first.margin) or 0.0
    what = words.outcomes.get(first.outcome, first.outcome) if len(outcomes) == 1 else "rate"
    return IntervalFigure(
        name,
        caption,
        f"Gap in {what}" + " (percentage points)" * units.is_rate,
        list(panels.items()),
        null=0.0,
        margin=(-margin, margin),
        margin_label=f"Margin, ±{units.size(first.margin)}",
    )


def _noise(result: ExperimentResult, contrast: Contrast, units: Units) -> list[Estimate]:
    repeats, cues = noise(result.levels, contrast.outcome)
    spreads = {
        f"Among {result.words().cues}": cues,
        "Among repeats": None if units.is_rate else repeats,
    }
    return [
        Estimate(label, 0.0, units.scaled(-sd), units.scaled(sd), "plain", f"±{units.number(sd)}")
        for label, sd in spreads.items()
        if sd is not None
    ]


def _by_comparison(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """In their order, but with the strata of each comparison together."""
    groups: dict[tuple[str, ...], list[Contrast]] = {}
    for one in contrasts:
        groups.setdefault((one.outcome, one.condition, one.reference), []).append(one)
    return [one for own in groups.values() for one in own]
