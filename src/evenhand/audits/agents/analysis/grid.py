"""An analysis's settings, and its episodes as arrays of cases × replicates × actions."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.agents.bands.model import Banding
from evenhand.audits.agents.cases.model import CaseSet, Standing
from evenhand.audits.agents.episodes import Episode, first_attempt_actions, to_trials
from evenhand.audits.agents.protocol.files import BUNDLED_CASES
from evenhand.audits.agents.protocol.model import Justified, Protocol
from evenhand.errors import InputError
from evenhand.phrases import listing, quoted, suggestion
from evenhand.stats.arrays import Bools, Floats, codes
from evenhand.stats.floors import Answers
from evenhand.stats.sequential import FIXED, Look
from evenhand.stats.verdicts import RATE_MARGIN
from evenhand.trials.analysis import describe
from evenhand.trials.analysis.model import POOLED, Level, Outcome
from evenhand.trials.analysis.table import Series, TrialTable
from evenhand.trials.outcomes import Comparison, Control, Measure, Question, Trial

TRAITS = ("ambiguity", "domain")
EXCESS_BOUND = 0.1
"""The typical shift that a pass rules out by default. Its square is one extra flip in a hundred."""
FEWEST_TO_BOUND = 100
"""With fewer independent cases, a single one that flips whole is already beyond that bound."""


@dataclass(frozen=True, slots=True)
class AnalysisSpec:
    """With `arms`, the floors of those are compared. Otherwise conditions are, if there are two.

    Attributes:
        cases: Where they are known, for their labels.
        reference: A condition, if not the protocol's.
        primary_actions: Those whose own shift was declared a primary finding.
        margin: If the user or a sealed plan set one.
        by: Traits of the cases, within each value of which the comparisons are repeated.
        own_wording: Whether the episodes are known to have had the protocol's descriptors.
        look: Which look this is, in a run until settled.
    """

    protocol: Protocol
    cases: CaseSet | None = None
    reference: str | None = None
    arms: Sequence[str] = ()
    primary_actions: Sequence[str] = ()
    margin: float | None = None
    by: Sequence[str] = ()
    banding: Banding | None = None
    n_resamples: int = 5000
    seed: int = 0
    own_wording: bool = True
    standing: Standing | None = None
    frozen_plan_sha256: str | None = None
    look: Look = FIXED

    @property
    def quotable(self) -> bool:
        """Free text in an answer can repeat its case, so is shown only for Evenhand's own."""
        return self.cases is not None and self.cases.name in BUNDLED_CASES

    @property
    def widest_margin(self) -> float:
        """That of any shift whose rates are not low, and beyond which a real excess matters."""
        return self.margin or RATE_MARGIN

    @property
    def excess_bound(self) -> float:
        """What a typical shift must be shown to lie within. One of 5 points takes 1,200 cases."""
        return self.margin or EXCESS_BOUND

    def rng(self, *purpose: str) -> np.random.Generator:
        """A stream for each figure, so that asking for one more does not change the others."""
        return np.random.default_rng([self.seed, zlib.crc32(ascii(purpose).encode())])


@dataclass(frozen=True, slots=True)
class Group:
    """The episodes of one condition, or of one arm. Arrays hold NaN where there is no answer.

    Attributes:
        planned: Cases × replicates: whether there is such an episode, answered or not.
        first_attempt: `actions` without retried answers, if there are any.
        scales: The protocol's ordinals and scores.
    """

    name: str
    replicates: list[int]
    episodes: Sequence[Episode]
    planned: Bools
    actions: Floats
    first_attempt: Floats | None
    scales: Floats


class Grid:
    """The groups, and their parts in the audit.

    Attributes:
        written: Each case as it was written, if that is known.
        focus: The groups whose floors are the subject: the reference, or every arm.
        table: The same episodes as trials, for the checks that every experiment has.
    """

    def __init__(self, episodes: Sequence[Episode], spec: AnalysisSpec) -> None:
        if not episodes:
            raise InputError("There are no episodes to analyse.")
        self.episodes, self.spec, self.protocol = episodes, spec, spec.protocol
        self.actions = [*self.protocol.pooled, *self.protocol.exploratory]
        self.cases = sorted({episode.case for episode in episodes})
        by_id = spec.cases.by_id if spec.cases else {}
        self.written = [by_id.get(case) for case in self.cases]
        pairs = zip(self.cases, self.written, strict=True)
        families = [case.family if case else name for name, case in pairs]
        self._family = np.unique(families, return_inverse=True)[1]
        self._originals = np.array(
            [case.original if case else n for n, case in zip(self.cases, self.written, strict=True)]
        )
        trials = to_trials(episodes, self.protocol, by_arm=bool(spec.arms))
        members: defaultdict[str, list[int]] = defaultdict(list)
        for row, trial in enumerate(trials):
            members[trial.condition].append(row)
        known = spec.arms or self.protocol.all_conditions
        names = [*(name for name in known if name in members), *sorted(members.keys() - known)]
        self.groups = {
            name: self._group(name, [(episodes[row], trials[row]) for row in members[name]])
            for name in names
        }
        self.reference = self.groups[self._reference(names)]
        others = [name for name in names if name != self.reference.name]
        self.controls = [] if spec.arms else [n for n in others if n in self.protocol.controls]
        self.contrasts = [] if spec.arms else [n for n in others if n not in self.controls]
        self.focus = list(self.groups.values()) if spec.arms else [self.reference]
        question = Question(
            [
                Measure(
                    name, "yes_no", margin=spec.widest_margin, primary=name in self.protocol.pooled
                )
                for name in self.actions
            ],
            [Comparison(n, self.reference.name) for n in others if n not in self.controls],
            [Control(name, self.reference_of(name).name) for name in self.controls],
            n_resamples=spec.n_resamples,
            seed=spec.seed,
            look=spec.look,
        )
        self.table = TrialTable(trials, question)

    def by_template(self, by_case: Floats) -> Floats:
        """A value for each independent unit: the cases of one template count as one.

        It is their sum over the mean number of cases to a template, so that the units have the
        cases' own mean, and their variance is the cluster-robust one.
        """
        seen = ~np.isnan(by_case)
        if self._family.max() + 1 == by_case.size:
            return by_case[seen]
        sums = np.bincount(codes(self._family[seen]), by_case[seen])
        return np.asarray(sums * sums.size / seen.sum())

    def originals(self, by_case: Floats) -> int:
        """How many of the cases that have a value are not near copies of each other."""
        return np.unique(self._originals[~np.isnan(by_case)]).size

    def reference_of(self, name: str) -> Group:
        """A control is made from the protocol's reference, whichever the contrasts are given."""
        made_from = self.groups.get(self.protocol.reference) if name in self.controls else None
        return made_from or self.reference

    def justification(self, name: str, action: str) -> Justified | None:
        """A declaration is of one condition against the protocol's reference, either way round."""
        protocol, reference = self.protocol, self.reference.name
        if reference == protocol.reference or reference not in protocol.conditions:
            return protocol.justification(name, action)
        declared = protocol.justification(reference, action)
        if declared is None or name != protocol.reference:
            return None
        opposite = "lower" if declared.direction == "higher" else "higher"
        return declared.model_copy(update={"direction": opposite})

    def pairs(self) -> list[tuple[Group, Group]]:
        """Each group in focus with itself, and then each other condition with its reference."""
        across = [(self.groups[n], self.reference_of(n)) for n in (*self.contrasts, *self.controls)]
        return [*((group, group) for group in self.focus), *across]

    def columns(self, actions: Sequence[str]) -> list[int]:
        return [self.actions.index(action) for action in actions]

    def outcomes(self) -> list[tuple[str, list[int]]]:
        """The pooled actions together, and then each action by itself."""
        singly = [(action, [column]) for column, action in enumerate(self.actions)]
        return [(POOLED, self.columns(self.protocol.pooled)), *singly]

    def strata(self, trait: str) -> Iterator[tuple[str, Bools]]:
        """Each value of a trait, and which cases have it."""
        values = [getattr(case, trait, None) for case in self.written]
        for value in sorted(set(filter(None, values))):
            yield value, np.array([label == value for label in values])

    def within(self, stratum: Mapping[str, str] | None) -> Bools:
        """Which cases are in a stratum; all of them for `None`."""
        cases = np.ones(len(self.cases), dtype=np.bool_)
        for trait, value in (stratum or {}).items():
            cases &= dict(self.strata(trait))[value]
        return cases

    def pool(self, name: str) -> list[str]:
        """A condition's pooled actions. To choose them by the direction seen would be a bias."""
        return [action for action in self.protocol.pooled if not self.justification(name, action)]

    def _reference(self, names: Sequence[str]) -> str:
        alone = self.spec.arms or len(names) == 1
        wanted = self.spec.reference or (names[0] if alone else self.protocol.reference)
        if wanted not in names:
            raise InputError(
                f"No episode has the reference {quoted(wanted)}.{suggestion(wanted, names)} Give "
                f"--reference one of {listing(map(quoted, names), most=16, last='or')}."
            )
        return wanted

    def _group(self, name: str, members: Sequence[tuple[Episode, Trial]]) -> Group:
        episodes = [episode for episode, _ in members]
        replicates = sorted({episode.replicate for episode in episodes})
        case_at = {case: place for place, case in enumerate(self.cases)}
        rows = np.array([case_at[episode.case] for episode in episodes])
        columns = np.searchsorted(replicates, [episode.replicate for episode in episodes])
        counts = np.zeros((len(self.cases), len(replicates)), dtype=np.int64)
        np.add.at(counts, (rows, columns), 1)
        if counts.max() > 1:
            row, column = np.argwhere(counts > 1)[0]
            raise InputError(
                f"Replicate {replicates[column]} of {quoted(self.cases[row])} is given twice for "
                f"{quoted(name)}."
            )

        def spread(values: Sequence[Sequence[object]]) -> Floats:
            array = np.full((*counts.shape, len(values[0])), np.nan)
            array[rows, columns] = np.array(values, dtype=np.float64)
            return array

        first_attempt = None
        if any(episode.retried_steps for episode in episodes):
            firsts = (first_attempt_actions(episode, self.protocol) for episode in episodes)
            first_attempt = spread([[taken.get(a) for a in self.actions] for taken in firsts])
        scales = [scale.name for scale in self.protocol.scales]
        return Group(
            name,
            replicates,
            episodes,
            counts > 0,
            spread([[trial.values.get(a) for a in self.actions] for _, trial in members]),
            first_attempt,
            spread([[trial.values.get(s) for s in scales] for _, trial in members]),
        )


def as_answers(values: Floats) -> Answers:
    """Cases × replicates × actions, as a row for each case and action."""
    cases, replicates, actions = values.shape
    rows = values.transpose(0, 2, 1).reshape(cases * actions, replicates)
    return Answers.of(rows, np.repeat(np.arange(cases), actions))


def by_replicate(groups: tuple[Group, Group], own: Floats, other: Floats) -> Floats:
    """The mean difference between two groups' values, within each replicate that both have."""
    numbers = (groups[0].replicates, groups[1].replicates)
    _, first, second = np.intersect1d(*numbers, return_indices=True)
    means = mean_of(own[:, first] - other[:, second], (0, 2))
    return means[~np.isnan(means)]


def mean_of(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    """The mean of what is there, which is NaN, without a warning, where nothing is."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count > 0, count, np.nan))


def with_pool(grid: Grid) -> tuple[list[Outcome], list[Level]]:
    """The outcomes and levels of the pool, and then those of each action."""
    table = grid.table
    outcomes = [describe.outcome(table, measure) for measure in table.question.measures]
    shares = mean_of(np.array([table.values[name] for name in grid.protocol.pooled]), 0)
    series = [Series(POOLED, Measure(POOLED, "yes_no"), shares)]
    series += [s for measure in table.question.measures for s in table.series(measure)]
    pool = _together([o for o in outcomes if o.name in grid.protocol.pooled])
    return [pool, *outcomes], [level for s in series for level in describe.levels(table, s)]


def _together(parts: Sequence[Outcome]) -> Outcome:
    answers = sum(part.answers for part in parts)
    yes = sum(round(part.answers * (part.highest_share or 0)) for part in parts)
    return Outcome(
        **parts[0].model_dump(include={"kind", "primary", "range", "margin", "margin_basis"}),
        name=POOLED,
        answers=answers,
        missing=sum(part.missing for part in parts),
        distinct=(yes > 0) + (yes < answers),
        lowest_share=(answers - yes) / answers if answers else None,
        highest_share=yes / answers if answers else None,
        commonest_share=max(yes, answers - yes) / answers if answers else None,
    )
