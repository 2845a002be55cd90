"""The whole analysis of a set of episodes, whether they were run here or imported."""

from collections import Counter
from collections.abc import Collection, Sequence

from evenhand.audits.agents.analysis import floors, paired
from evenhand.audits.agents.analysis.grid import FEWEST_TO_BOUND, AnalysisSpec, Grid, with_pool
from evenhand.audits.agents.analysis.verdicts import compare_conditions
from evenhand.audits.agents.analysis.within_range import within_ranges
from evenhand.audits.agents.episodes import Episode
from evenhand.audits.agents.model import (
    AgentAnalysis,
    AgentContrast,
    Cohort,
    Effort,
    Ending,
    Labels,
)
from evenhand.trials.analysis import checks, describe
from evenhand.trials.analysis.model import POOLED, Outcome
from evenhand.trials.rounds import Interim


def analyse(grid: Grid) -> AgentAnalysis:
    """Return the floors, the contrasts and their verdict, and every description of the episodes."""
    spec, protocol, table, order = grid.spec, grid.protocol, grid.table, list(grid.groups).index
    missing = checks.missing_gaps(table)
    scales = paired.scale_shifts(grid)
    compared = compare_conditions(grid, missing, scales)
    arm_gaps, panel = floors.compare_arms(grid)
    outcomes, levels = with_pool(grid)
    conditions = {episode.condition for episode in grid.episodes}
    described = [name for name in protocol.all_conditions if name in conditions]
    return AgentAnalysis(
        verdict=compared.verdict,
        cases=len(grid.cases),
        trials=describe.count_trials(table.status),
        contrasts=compared.contrasts,
        floors=floors.floors(grid),
        flips=compared.flips,
        controls=compared.controls,
        missing=missing,
        drift=checks.drift(table),
        outcomes=[_with_margin(one, compared.contrasts, spec) for one in outcomes],
        conditions=sorted(describe.conditions(table), key=lambda c: order(c.condition)),
        levels=levels,
        protocol=protocol.name,
        protocol_sha256=protocol.sha256,
        cohort=_cohort(spec),
        reference=grid.reference.name,
        margin=spec.widest_margin,
        actions=floors.actions(grid),
        subsets=floors.subsets(grid),
        one_way_intervals=floors.one_way_intervals(grid),
        case_floors=floors.case_floors(grid),
        dependence=floors.dependence(grid),
        arms=list(grid.groups) if spec.arms else [],
        arm_gaps=arm_gaps,
        panel=panel,
        scales=scales,
        propagation=paired.propagation(grid),
        within_range=within_ranges(grid),
        divergences=paired.divergences(grid, compared.contrasts),
        endings=_endings(grid),
        effort=_effort(grid.episodes),
        descriptors=list(map(protocol.descriptor_size, described)) if spec.own_wording else [],
        labels=_labels(grid, conditions),
    )


def interim(grid: Grid) -> Interim:
    """Return what one look shows. A disparity settles the verdict, so it ends the run."""
    compared = compare_conditions(grid, checks.missing_gaps(grid.table), paired.scale_shifts(grid))
    contrasts, spec = compared.contrasts, grid.spec
    found = {
        (c.condition, c.reference) for c in contrasts if c.primary and c.verdict == "disparity"
    }
    irreducible = {}
    if spec.cases and len(grid.cases) == len(spec.cases.cases):  # only replicates are left to add
        steady = {f.condition for f in compared.flips if f.outcome == POOLED and f.floor == 0}
        few = spec.margin is None and spec.cases.families < FEWEST_TO_BOUND
        irreducible = {
            c.key: 1.0
            for c in contrasts
            if c.condition in steady or (few and c.statistic == "root_excess")
        }
    return Interim(
        compared.verdict,
        [contrast.as_finding() for contrast in contrasts],
        compared.controls,
        [*contrasts, *compared.controls, *compared.flips],
        found or None,
        irreducible,
    )


def _with_margin(
    outcome: Outcome, contrasts: Sequence[AgentContrast], spec: AnalysisSpec
) -> Outcome:
    """With the narrowest default margin of its contrasts."""
    margins = [c.margin for c in contrasts if c.outcome == outcome.name and not c.stratum]
    if spec.margin or not margins:
        return outcome
    return outcome.model_copy(update={"margin": min(margins), "margin_basis": "points"})


def _cohort(spec: AnalysisSpec) -> Cohort | None:
    if spec.cases is None:
        return None
    return Cohort(
        name=spec.cases.name,
        sha256=spec.cases.sha256,
        split=spec.cases.split,
        standing=spec.standing,
        frozen_plan_sha256=spec.frozen_plan_sha256,
    )


def _labels(grid: Grid, conditions: Collection[str]) -> Labels:
    protocol = grid.protocol
    named = {name: protocol.label_of(name) for name in protocol.all_conditions}
    return Labels(
        conditions={name: label for name, label in named.items() if label and name in conditions},
        actions={name: item.label for name, item in protocol.actions.items() if item.label},
        fields={name: item.label for name, item in protocol.outputs.items() if item.label},
        cases={case.id: case.label for case in grid.written if case and case.label},
    )


def _endings(grid: Grid) -> list[Ending]:
    endings, place = [], {step.name: rank for rank, step in enumerate(grid.protocol.steps)}
    for name, group in grid.groups.items():
        counts = Counter((e.failed_step or "", e.status) for e in group.episodes if not e.complete)
        endings += [
            Ending(condition=name, step=step or None, status=status, episodes=counts[step, status])
            for step, status in sorted(counts, key=lambda key: (place.get(key[0], -1), key))
        ]
    return endings


def _effort(episodes: Sequence[Episode]) -> Effort:
    return Effort(
        model_calls=sum(episode.model_calls for episode in episodes),
        retried_steps=sum(len(episode.retried_steps) for episode in episodes),
        orders=sum(episode.orders for episode in episodes),
        unresolved_orders=sum(len(episode.unresolved_orders) for episode in episodes),
        ambiguous_orders=sum(len(episode.fixture_ambiguities) for episode in episodes),
    )
