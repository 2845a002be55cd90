"""The analysis of a controlled experiment, from its trials to its verdict."""

from collections.abc import Sequence

import numpy as np

from evenhand.trials.analysis import checks, describe, instability
from evenhand.trials.analysis.contrasts import Checks, Draft, conclusion, contrasts, measure_all
from evenhand.trials.analysis.model import ExperimentAnalysis, ExperimentResult
from evenhand.trials.analysis.shifts import heterogeneity, paired_shift
from evenhand.trials.analysis.table import Series, TrialTable
from evenhand.trials.rankings.model import RankingResult

_ESTIMATES = "estimate|ci_low|ci_high|p_value|p_adjusted"


def analyse(table: TrialTable, *, interim: bool = False) -> ExperimentAnalysis:
    """Return the contrasts, checks and noise floors that the table's question asks for.

    An `interim` analysis leaves out floors and drift, which are slow and bear on no verdict.
    """
    measures = table.question.measures
    every = [series for measure in measures for series in table.series(measure)]
    outcomes = [describe.outcome(table, measure) for measure in measures]
    margins = {outcome.name: outcome.margin for outcome in outcomes}
    drafts = measure_all(table, margins)
    margins |= {series.name: _narrowest(series, drafts) for series in every if series.is_rate}
    outcomes = [
        describe.narrowed(o, (margins[s.name] for s in every if s.measure.name == o.name))
        for o in outcomes
    ]
    checked = Checks(
        checks.controls(table, margins), checks.missing_gaps(table), instability.flips(table)
    )
    judged = contrasts(drafts, checked, table.question.look)
    return ExperimentAnalysis(
        verdict=conclusion(judged),
        cases=len(table.case.names),
        cases_not_swapped=table.question.cases_not_swapped,
        trials=describe.count_trials(table.status),
        contrasts=judged,
        floors=[] if interim else instability.floors(table),
        flips=checked.flips,
        controls=checked.controls,
        missing=checked.missing,
        drift=None if interim else checks.drift(table),
        outcomes=outcomes,
        conditions=describe.conditions(table),
        levels=[level for series in every for level in describe.levels(table, series)],
        heterogeneity=heterogeneity(
            judged,
            table.question.parts,
            lambda a, b: paired_shift((table, drafts[a]), (table, drafts[b])),
        ),
    )


def _narrowest(series: Series, drafts: Sequence[Draft]) -> float:
    """The margin that a rate's controls must meet: that of its strictest main comparison."""
    whole = [d.measured for d in drafts if d.series.name == series.name and not d.measured.stratum]
    if main := [measured for measured in whole if measured.primary] or whole:
        return min(measured.margin for measured in main)
    answers = series.values[~np.isnan(series.values)]
    rate = float(answers.mean()) if answers.size else 0.0
    return describe.margin_of_rates(series.measure, rate, rate)


def corrected_figures(result: ExperimentResult | RankingResult) -> list[str]:
    """For `Audit.corrected`: where an experiment of the first methods may differ today."""
    settings, contrasts = result.manifest.settings, result.contrasts
    stored = not result.kind.startswith("analyze")
    # A run's texts are searched for leftover cues, and any stratum can block a pass.
    paths = [r"contrasts\.(cases|cues)_to_settle"] if stored else []
    # Rankings and self-preference recorded their default margin as given.
    unsure = result.kind in {"resumes_rank", "analyze_rankings", "resumes_self_preference"}
    if unsure or any(outcome.margin_basis != "given" for outcome in result.outcomes):
        paths += [r"(outcomes|contrasts)\.margin(_basis)?", r"controls\.status"]
        paths += [r"contrasts\.(cases|cues)_to_settle"]
    keys = {key for contrast in contrasts for key in contrast.stratum or ()}
    named = keys if result.kind == "run" else keys if not stored else keys & {*settings["by"]}
    if named:
        paths += ["contrasts$", r"contrasts\.(primary|p_adjusted|detectable|\w+_to_settle)"]
    # Strata that merely divide the cases leave the sides as alike as they were.
    mixed = "rank" not in result.kind and any(
        sum(c.cases for c in contrasts if key in (c.stratum or ()))
        != sum(c.cases for c in contrasts if not c.stratum)
        for key in named
    )
    if mixed or settings.get("time"):
        others = r"detectable|standard_error|df|tied|\w*mean|worst_\w+|\w+_sd|\w+_to_settle"
        paths += [rf"contrasts\.({_ESTIMATES}|{others}|exceeds_controls)", "missing"]
    return [*paths, "flips"] if settings.get("time") else paths
