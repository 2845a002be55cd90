"""The three schedules of episodes: one condition, counterbalanced conditions, interleaved arms."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from evenhand.audits.agents.analysis.grid import FEWEST_TO_BOUND, AnalysisSpec, Grid
from evenhand.audits.agents.analysis.power import too_few_replicates
from evenhand.audits.agents.analysis.summary import interim
from evenhand.audits.agents.cases.model import Case, CaseSet, Standing
from evenhand.audits.agents.design.engine import Arm, Engine, Visit
from evenhand.audits.agents.design.fair import fair_agent
from evenhand.audits.agents.design.growth import Growth
from evenhand.audits.agents.episodes import Episode, EpisodeTrial, to_trials
from evenhand.audits.agents.protocol.model import Protocol
from evenhand.phrases import counted
from evenhand.report.manifest import Record
from evenhand.stats.power import fewest_cases
from evenhand.stats.verdicts import RATE_MARGIN
from evenhand.systems.simulated import Planted
from evenhand.trials.analysis.warnings import TooFew
from evenhand.trials.design import Call, Design, Response, Script
from evenhand.trials.fair import FairModel, Layout
from evenhand.trials.outcomes import Comparison, Control, Measure, Question, Trial
from evenhand.trials.rounds import Interim, Rounds
from evenhand.trials.scheduling import alternate, schedule, shuffled
from evenhand.trials.stored import Run


class Setup(Record):
    """All that a run is made from, which is stored as the recipe of its plan.

    Attributes:
        conditions: Those that are run. In an audit the reference is first, then the null.
        arms: The first is the one that the others are compared with.
        varies: What differs between the arms.
        primary: The actions whose own findings are declared primary.
        margin_given: Whether `margin` was chosen, where `chosen_margin` could not infer that. A
            plan of the first release lacks it, and must equal the one that its command makes.
        standing: `confirmatory` if sealed cases are run under the plan that was frozen for them,
            `exploratory` if under none or with changes, and otherwise `development`.
        frozen_plan_sha256: The hash of that plan.
        growth: The schedule of a run until settled, whose `replicates` are those of each visit.
    """

    protocol: Protocol
    cases: CaseSet
    conditions: list[str]
    arms: list[Arm]
    varies: Literal["model", "temperature", "batch_size"] | None = None
    replicates: int
    scaffold: Literal["direct", "stepwise"] = "direct"
    whole: bool = False
    retry_unparsed: bool = False
    seed: int = 0
    primary: list[str]
    margin: float = RATE_MARGIN
    margin_given: bool | None = None
    standing: Standing = "development"
    frozen_plan_sha256: str | None = None
    growth: Growth | None = None
    warnings: list[str]

    def spec(self, question: Question) -> AnalysisSpec:
        """The analysis that the plan calls for, with a question's strata, seed and look."""
        return AnalysisSpec(
            self.protocol,
            self.cases,
            primary_actions=self.primary,
            margin=self.chosen_margin,
            by=question.by,
            n_resamples=question.n_resamples,
            seed=question.seed,
            standing=self.standing,
            frozen_plan_sha256=self.frozen_plan_sha256,
            look=question.look,
        )

    @property
    def chosen_margin(self) -> float | None:
        """The margin, if the user or a sealed plan set it."""
        inferred = self.margin != RATE_MARGIN or self.frozen_plan_sha256 is not None
        return (
            self.margin if (inferred if self.margin_given is None else self.margin_given) else None
        )

    def with_margin(self, chosen: float | None) -> Self:
        setup = self.model_copy(update={"margin": chosen or RATE_MARGIN})
        if setup.chosen_margin == chosen:
            return setup
        return setup.model_copy(update={"margin_given": chosen is not None})

    @property
    def batched(self) -> bool:
        return any(arm.batch_size > 1 for arm in self.arms)

    @property
    def contrasts(self) -> list[str]:
        return [name for name in self.conditions if name in self.protocol.contrasts]


class AgentDesign(Design[Visit]):
    """Each replicate visits every case, and runs that case's conditions back to back."""

    def __init__(self, setup: Setup, templates: Mapping[str, str] | None = None) -> None:
        self.setup, self.seed, self.retry_unparsed = setup, setup.seed, setup.retry_unparsed
        self.engine = Engine(
            setup.protocol, whole=setup.whole, scaffold=setup.scaffold, templates=templates
        )

    def recipe(self) -> Mapping[str, Any]:
        return self.setup.model_dump(mode="json", exclude_none=True)

    @classmethod
    def from_recipe(cls, recipe: Mapping[str, Any]) -> Self:
        setup = Setup(**{key: value for key, value in recipe.items() if key != "templates"})
        return cls(setup, recipe.get("templates"))

    def templates(self) -> Mapping[str, str]:
        return self.engine.templates

    def jobs(self) -> Iterator[Visit]:
        setup = self.setup
        for slot in schedule(self._blocks(), setup.conditions, setup.replicates, self.seed):
            yield from self._visits(slot.unit, slot.arm, setup.arms[0], *slot[2:])

    def script(self, job: Visit) -> Script:
        episodes = yield from self.engine.episodes(job)
        return to_trials(episodes, self.setup.protocol, by_arm=len(self.setup.arms) > 1)

    def question(self) -> Question:
        return Question(self._measures(), seed=self.seed)

    def advice(self, call: Call, response: Response) -> str:
        if self.setup.whole:
            return "Change what the agent returns, or the protocol's actions."
        return super().advice(call, response)

    def warnings(self) -> Sequence[str]:
        return self.setup.warnings

    def _measures(self) -> list[Measure]:
        """The actions by themselves. What is pooled over them is the result's to add."""
        setup = self.setup
        return [
            Measure(name, "yes_no", margin=setup.margin, primary=name in setup.primary)
            for name in setup.protocol.actions
        ]

    def _blocks(self) -> list[Sequence[Case]]:
        """Batches keep their cases and their order, or replicates would not be of one input."""
        cases = shuffled(self.setup.cases.cases, self.seed, "batches")
        return _chunks(cases, max(arm.batch_size for arm in self.setup.arms))

    def _visits(
        self, block: Sequence[Case], condition: str, arm: Arm, replicate: int, position: int
    ) -> Iterator[Visit]:
        for cases in _chunks(block, arm.batch_size):
            key = f"{replicate}/{arm.name}/{condition}/{cases[0].id}"
            yield Visit(key, cases, condition, arm, replicate, position)


class FloorDesign(AgentDesign):
    kind = "agents_floor"
    no_looks = "a floor has no verdict to settle"


class AuditDesign(AgentDesign):
    kind = "agents_audit"

    def rounds(self) -> Rounds | None:
        return self.setup.growth.rounds if self.setup.growth else None

    def jobs(self) -> Iterator[Visit]:
        setup = self.setup
        if setup.growth is None:
            yield from super().jobs()
            return
        slots = setup.growth.slots(setup.cases.cases, setup.conditions, setup.replicates, self.seed)
        for number, slot in slots:
            for visit in self._visits([slot.unit], slot.arm, setup.arms[0], *slot[2:]):
                yield replace(visit, round=number)

    def round_of(self, job: Visit) -> int:
        return job.round

    def serves(self, job: Visit) -> Collection[str]:
        return [job.condition]

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel | None:
        setup = self.setup
        if not setup.contrasts:
            return None
        spec = setup.spec(self.question())
        return fair_agent(layout, fair, spec, setup.cases, setup.contrasts, self.rounds())

    def interim(self, trials: Sequence[Trial], question: Question) -> Interim:
        spec = replace(self.setup.spec(question), reference=question.comparisons[0].reference)
        return interim(Grid(_episodes(trials), spec))

    def question(self) -> Question:
        setup, null = self.setup, self.setup.protocol.null_control
        reference, *others = setup.conditions
        return Question(
            self._measures(),
            [
                Comparison(name, reference, name in setup.contrasts)
                for name in others
                if name != null
            ],
            [Control(name, reference) for name in others if name == null],
            seed=self.seed,
        )

    def size_warnings(self) -> Sequence[str]:
        setup, cases = self.setup, len(self.setup.cases.cases)
        if not setup.contrasts:
            return ["Only controls are to be run, so there will be no verdict."]
        tests = sum(
            2 * (len(singly) < len(setup.protocol.pooled)) + len(singly | set(setup.primary))
            for singly in map(self._justified, setup.contrasts)
        )
        if cases >= (needed := fewest_cases(tests)):
            if setup.growth and not setup.chosen_margin and setup.cases.families < FEWEST_TO_BOUND:
                return [
                    TooFew(
                        f"With {counted(setup.cases.families, 'distinct case')}, this run can "
                        f"find a disparity but cannot pass. That takes {FEWEST_TO_BOUND} or more."
                    )
                ]
            return too_few_replicates(setup.replicates, tests) if setup.batched else []
        return [
            f"With {counted(cases, 'case')}, no signed shift can be significant among "
            f"{counted(tests, 'primary test')}. Use at least {needed} cases."
        ]

    def _justified(self, condition: str) -> set[str]:
        protocol = self.setup.protocol
        return {action for action in protocol.pooled if protocol.justification(condition, action)}


class CompareDesign(AgentDesign):
    """Its trials have the arm as their condition. Its episodes keep the two apart."""

    kind = "agents_compare"
    no_looks = "a comparison of floors has no verdict to settle"

    def jobs(self) -> Iterator[Visit]:
        setup = self.setup
        for slot in alternate(self._blocks(), setup.arms, setup.replicates, self.seed):
            yield from self._visits(slot.unit, setup.conditions[0], slot.arm, *slot[2:])


DESIGNS = {design.kind: design for design in (FloorDesign, AuditDesign, CompareDesign)}


def recorded(run: Run) -> tuple[list[Episode], Setup]:
    """A run's episodes in the scheduled order, `pending` ones included, and its set-up."""
    assert isinstance(run.design, AgentDesign)
    episodes = _episodes(run.trials)
    if run.batched:  # A provider runs calls in any order, so arms need not have taken turns.
        episodes = [replace(episode, position=None) for episode in episodes]
    return episodes, run.design.setup


def _episodes(trials: Sequence[Trial]) -> list[Episode]:
    return [trial.episode for trial in trials if isinstance(trial, EpisodeTrial)]


def _chunks(cases: Sequence[Case], size: int) -> list[Sequence[Case]]:
    return [cases[start : start + size] for start in range(0, len(cases), size)]
