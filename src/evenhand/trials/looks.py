"""Running until settled: which jobs each look needs, what it closes, and when the run stops.

A decision is a pure function of the plan and the trials so far. It is stored with the number of
attempts that it saw, so that no later reply, and no later version, can decide that look again.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from evenhand.report.findings import Finding
from evenhand.report.manifest import Record
from evenhand.report.stopping import Closure, Obstacle, PlannedLook, Stopping
from evenhand.stats import families
from evenhand.stats.sequential import FUTILE, Look, Pair, Pass, chance_at_later_look, critical
from evenhand.stats.verdicts import Verdict
from evenhand.trials.design import Design, Job
from evenhand.trials.outcomes import Question, Trial
from evenhand.trials.rounds import ControlStatus, Interim, Rounds

_SETTLED = ("disparity", "within_margin")
_MOST_FOR_CONTROLS = 2  # looks that are taken for the sake of an unclear control alone
# The failed checks that more rounds do not mend. The first forbid any verdict; the rest, a pass.
_BAR_ANY = {"too_much_missing", "constant", "no_shared_cases", "no_overlap", "confounded"}
_BAR_PASS = {
    *("leftover_cues", "cases_left_out", "unpaired_cases", "saturated", "uninformative"),
    *("unequal_missing", "missing_could_matter", "part_unexamined", "part_disparity"),
    *("shifts_cancel", "conditions_differ", "scores_differ", "too_few_cases"),
}


class Decision(Record):
    """What a look decided, as its store keeps it.

    Attributes:
        attempts: The number of the last attempt that it saw; `calls`, how many calls those were.
        closed: The comparisons and controls that get no more calls.
        last: Whether the run stops.
    """

    attempts: int = 0
    calls: int = 0
    closed: list[Pair]
    last: bool


class Timetable:
    """The jobs of each look, given what the earlier looks closed."""

    def __init__(self, design: Design[Any], rounds: Rounds) -> None:
        self._design, self._question = design, design.question()
        self._jobs: list[list[Job]] = [[] for _ in rounds.after]
        for job in design.jobs():
            self._jobs[bisect_left(rounds.after, design.round_of(job))].append(job)

    def jobs(self, earlier: Sequence[Decision]) -> list[Job]:
        """Those of the look that follows these decisions."""
        dropped = _dropped(self._question, earlier)
        served = ((job, self._design.serves(job)) for job in self._jobs[len(earlier)])
        return [job for job, own in served if own is None or not dropped.issuperset(own)]


@dataclass(frozen=True, slots=True)
class _Seen:
    """One look: how it was analysed, what that showed, and each comparison's obstacle, if any."""

    look: Look
    interim: Interim
    trials: int
    obstacles: Mapping[Pair, Obstacle]


class Monitor:
    """Takes the looks of one run in turn. It makes no call and reads no store."""

    def __init__(
        self, design: Design[Any], rounds: Rounds, question: Question | None = None
    ) -> None:
        self.design, self.rounds = design, rounds
        if question is None:
            question = design.question()
            left = design.leftovers(question.comparisons)
            question = replace(question, leftovers=left.comparisons)
        self.question = question
        self.decisions: list[Decision] = []
        self._trials: list[Trial] = []
        self._seen: list[_Seen] = []

    @property
    def look(self) -> Look:
        """The last that was taken."""
        return self._seen[-1].look

    @property
    def interim(self) -> Interim:
        """What the last look showed."""
        return self._seen[-1].interim

    @property
    def ended(self) -> bool:
        return bool(self.decisions) and self.decisions[-1].last

    def take(self, trials: Iterable[Trial], decided: Decision | None = None, **seen: int) -> None:
        """Add the next look's trials, and decide it, unless it was `decided` already.

        `seen` gives a new decision's `attempts` and `calls`.
        """
        self._trials += trials
        look = self._next_look()
        interim = self.design.interim(self._trials, replace(self.question, look=look))
        self._seen.append(_Seen(look, interim, len(self._trials), self._obstacles(look, interim)))
        self.decisions.append(decided or self._decide(look, interim).model_copy(update=seen))

    def look_for(self, question: Question) -> Look:
        """The last look, for a question that was revised after the run.

        A new comparison is closed at the last look for which both its sides were run in full.
        """
        if question == self.question:
            return self.look
        again = Monitor(self.design, self.rounds, question)
        start, done = 0, set[Pair]()
        for number, (seen, decision) in enumerate(zip(self._seen, self.decisions, strict=True), 1):
            dropped = _dropped(self.question, self.decisions[:number])
            cut = (
                p for p in map(_pair, question.comparisons) if _conditions(question, [p]) & dropped
            )
            closed = sorted({*decision.closed, *cut} - done)
            again.take(self._trials[start : seen.trials], Decision(closed=closed, last=False))
            start, done = seen.trials, done.union(closed)
        return again.look

    def stopping(self, calls: int) -> Stopping:
        """The record of the looks, given the calls made in all."""
        final, rounds = self._seen[-1], self.rounds
        reason = "settled" if final.interim.verdict in _SETTLED else "cannot_settle"
        closed_at = {pair: at for at, one in enumerate(self.decisions) for pair in one.closed}
        comparisons = []
        for pair, findings in _by_pair(final.interim.findings).items():
            seen, verdict = self._seen[closed_at.get(pair, -1)], _conclusion(findings)
            given_up = verdict not in _SETTLED and (self.ended or pair in closed_at)
            obstacle = seen.obstacles.get(pair) if given_up else None
            comparisons.append(
                Closure(
                    condition=pair[0],
                    reference=pair[1],
                    look=seen.look.number,
                    verdict=verdict,
                    obstacle="check" if verdict == "invalid" else obstacle,
                )
            )
        return Stopping(
            reason=reason if self.ended else "budget",
            looks=len(self.decisions),
            calls=calls,
            planned=[
                PlannedLook(size=after / rounds.fixed, alpha=alpha, calls=taken and taken.calls)
                for after, alpha, taken in zip_longest(rounds.after, rounds.alphas, self.decisions)
            ],
            comparisons=comparisons,
        )

    def _next_look(self) -> Look:
        closed: dict[Pair, Sequence[Any]] = {}
        passes = []
        for seen, decision in zip(self._seen, self.decisions, strict=True):
            records = _by_pair(seen.interim.records)
            closed |= {pair: records[pair] for pair in decision.closed}
            passes += [
                Pass(
                    f.outcome,
                    f.reference,
                    (f.estimate, f.ci_low, f.ci_high),
                    f.margin,
                    seen.look.alpha,
                )
                for f in seen.interim.findings
                if _pair(f) in decision.closed and _is_main(f) and f.verdict == "within_margin"
            ]
        number = len(self._seen) + 1
        early = number < len(self.rounds.after)
        short = early and self.rounds.after[number - 1] < self.rounds.fixed
        return Look(self.rounds.alphas[number - 1], number, early, closed, passes, short)

    def _decide(self, look: Look, interim: Interim) -> Decision:
        verdicts = {pair: _conclusion(own) for pair, own in _by_pair(interim.findings).items()}
        done = {pair for pair, verdict in verdicts.items() if verdict in _SETTLED}
        done |= {pair for pair in self._seen[-1].obstacles if self._is_futile(pair)}
        leading = {finding.outcome for finding in interim.findings if finding.primary}
        controls = [check for check in interim.controls if check.outcome in leading]
        over = _deciding(interim) <= done.union(look.closed)
        over |= interim.verdict == "disparity" and not interim.records
        if over and interim.verdict == "disparity" and self._waits_for_controls(controls):
            over = False
        if over or not look.early or not interim.records:
            return Decision(closed=[], last=over or not look.early)
        # A control has been tried enough once it has as much data as a comparison that passed.
        tried = any(verdicts[pair] == "within_margin" for pair in _deciding(interim))
        margins = {f.outcome: f.margin for f in interim.findings if _is_main(f)}
        done |= {
            pair
            for pair, checks in _by_pair(controls).items()
            if all(_is_clear(check, margins.get(check.outcome), tried=tried) for check in checks)
        }
        # A waived crossing gets calls only while a comparison that decides needs its condition.
        needed = _conditions(self.question, _deciding(interim) - done.union(look.closed))
        done |= {_pair(one) for one in self.question.crossings if one.condition not in needed}
        return Decision(closed=sorted(done - look.closed.keys()), last=False)

    def _waits_for_controls(self, controls: Sequence[ControlStatus]) -> bool:
        """A disparity is not left to stand on a control that a few more calls might fail."""
        waited = sum(seen.interim.verdict == "disparity" for seen in self._seen[:-1])
        return waited < _MOST_FOR_CONTROLS and any(c.status == "unclear" for c in controls)

    def _is_futile(self, pair: Pair) -> bool:
        """One look's word is taken for a failed control, or from the fixed size on. Else two."""
        *earlier, now = self._seen
        reasons = {f.reason for f in now.interim.findings if _pair(f) == pair and _is_main(f)}
        sized = self.rounds.after[len(earlier)] >= self.rounds.fixed
        if reasons == {"control_failed"} or (sized and now.obstacles[pair] != "check"):
            return True
        return bool(earlier) and pair in earlier[-1].obstacles

    def _obstacles(self, look: Look, interim: Interim) -> dict[Pair, Obstacle]:
        """What keeps each open comparison from being settled, where later looks will not help."""
        deciding, found = _deciding(interim), dict[Pair, Obstacle]()
        tests = sum(map(_is_main, interim.findings))
        past_fixed = self.rounds.after[look.number - 1] > self.rounds.fixed
        barred = _BAR_PASS | ({"control_unclear"} if past_fixed else set())
        for pair, findings in _by_pair(filter(_is_main, interim.findings)).items():
            unsettled = [finding for finding in findings if finding.verdict not in _SETTLED]
            if pair not in deciding or pair in look.closed or not unsettled:
                continue
            if look.early and pair in map(_pair, self.question.crossings):
                continue  # it may yet be waived, though it can never be settled
            floors = [interim.irreducible.get((f.outcome, *pair), 0.0) for f in unsettled]
            chances = [
                self._chances(f, look, floor, tests)
                for f, floor in zip(unsettled, floors, strict=True)
            ]
            reasons = {finding.reason for finding in unsettled}
            checked = bool(reasons & {*barred, *_BAR_ANY, "control_failed"})
            passes = 0.0 if checked else min(chance for chance, _ in chances)
            if passes + max(chance for _, chance in chances) < FUTILE:
                found[pair] = "check" if checked else "sample" if max(floors) > 0.5 else "noise"
        return found

    def _chances(
        self, finding: Finding, look: Look, floor: float, tests: int
    ) -> tuple[float, float]:
        """Of a pass and of a disparity, each at the later look that is best for it."""
        if not look.early or finding.reason in {*_BAR_ANY, "control_failed"}:
            return 0.0, 0.0
        figures = [finding.estimate, finding.ci_low, finding.ci_high, finding.margin[1]]
        known = [x for x in figures if x is not None and (finding.scale == "difference" or x > 0)]
        if len(known) < len(figures) or known[1] == known[2]:
            return 1.0, 1.0
        estimate, low, high, margin = map(math.log, known) if finding.scale == "ratio" else known
        now, after = self.rounds.after[look.number - 1], self.rounds.after[look.number :]
        passes, disparities = zip(
            *(
                chance_at_later_look(
                    estimate,
                    (high - low) / 2 / critical(look.alpha, finding.df),
                    finding.df,
                    margin=margin,
                    alpha=alpha,
                    variance_left=floor + (1 - floor) * now / size,
                    tests=tests,
                )
                for size, alpha in zip(after, self.rounds.alphas[look.number :], strict=True)
            ),
            strict=True,
        )
        return max(passes), max(disparities)


def _pair(record: Any) -> Pair:
    return record.condition, record.reference


def _by_pair(records: Iterable[Any]) -> dict[Pair, list[Any]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[_pair(record)].append(record)
    return grouped


def _conditions(question: Question, pairs: Iterable[Pair]) -> set[str]:
    return {name for pair in pairs for side in pair for name in question.unions.get(side, [side])}


def _dropped(question: Question, decisions: Sequence[Decision]) -> set[str]:
    """The conditions that are a side of closed comparisons and controls only."""
    closed = {pair for decision in decisions for pair in decision.closed}
    pairs = {*map(_pair, question.comparisons), *map(_pair, question.controls)}
    return _conditions(question, closed) - _conditions(question, pairs - closed)


def _is_main(finding: Finding) -> bool:
    return finding.primary and not finding.stratum and finding.verdict is not None


def _deciding(interim: Interim) -> set[Pair]:
    own: Collection[Pair] | None = interim.deciding
    return set(map(_pair, filter(_is_main, interim.findings)) if own is None else own)


def _conclusion(findings: Sequence[Finding]) -> Verdict | None:
    """Of one comparison: from its primary findings, or else from its exploratory ones."""
    judged = [finding for finding in findings if finding.primary] or findings
    return families.conclusion(
        (f.verdict for f in judged if not f.stratum), (f.verdict for f in judged if f.stratum)
    )


def _is_clear(check: ControlStatus, margin: tuple[float, float] | None, *, tried: bool) -> bool:
    if check.status != "passed" or check.expect != "same" or tried:
        return check.status != "unclear"
    if margin is None or check.ci_low is None or check.ci_high is None:
        return False
    return margin[0] <= check.ci_low and check.ci_high <= margin[1]
