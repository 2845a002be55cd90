"""Adjusted p-values, the controls, and the verdict of each finding."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evenhand.audits.agents.analysis.grid import Grid
from evenhand.audits.agents.analysis.measuring import Draft, Measured, measure
from evenhand.audits.agents.analysis.reach import cases_to_settle, detectable
from evenhand.audits.agents.analysis.records import AgentControl, Finding, Reason
from evenhand.stats.arrays import Floats
from evenhand.stats.flips import sign_flip_test
from evenhand.stats.multiplicity import holm
from evenhand.stats.verdicts import ALPHA, Verdict, is_significant
from evenhand.trials.analysis.contrasts import MOST_MISSING, adjusted, overruled, plain_verdict
from evenhand.trials.analysis.describe import RATE_MARGIN
from evenhand.trials.analysis.records import POOLED, MissingGap

_NEAR_THE_LINE = (0.005, 0.15)
_MORE_DRAWS = 20
# A sound audit is thrown away whenever its null control fails by chance, so that is made rare.
_NULL_ALPHA = 0.01


class Judge:
    """Measures the controls, and then judges families of findings against them."""

    def __init__(self, grid: Grid, missing: Sequence[MissingGap]) -> None:
        self.grid = grid
        self.unequal = {
            gap.condition
            for gap in missing
            if is_significant(gap.p_adjusted) and abs(gap.estimate) > RATE_MARGIN
        }
        self._measured: dict[tuple[str, ...], Measured] = {}
        whole = [self.control(name, grid.protocol.pooled, POOLED) for name in grid.controls]
        drafts = self._adjusted([d for own in whole for d in (own.shift, own.excess)], holm)
        self.controls = [self._check(draft.record) for draft in drafts]

    def control(self, name: str, actions: Sequence[str], outcome: str) -> Measured:
        key = (name, outcome, *actions)
        if key not in self._measured:
            self._measured[key] = measure(self.grid, self.grid.groups[name], outcome, actions)
        return self._measured[key]

    def family(self, drafts: list[Draft], method: Callable[[ArrayLike], Floats]) -> list[Finding]:
        tests = sum(draft.record.p_value is not None for draft in drafts)
        return [self._judged(draft, tests) for draft in self._adjusted(drafts, method)]

    def _adjusted(self, drafts: list[Draft], method: Callable[[ArrayLike], Floats]) -> list[Draft]:
        """A p-value near the line is drawn again at length, so that the seed does not decide."""

        def adjust(own: list[Draft]) -> list[Draft]:
            # A justified difference keeps its place, since its direction was not known in advance.
            raw = [1.0 if d.record.reason == "justified" else d.record.p_value for d in own]
            return [
                draft if draft.record.p_value is None else draft.revised(p_adjusted=p)
                for draft, p in zip(own, adjusted(raw, method), strict=True)
            ]

        low, high = _NEAR_THE_LINE
        draws = _MORE_DRAWS * self.grid.enquiry.n_resamples
        return adjust(
            [
                draft.revised(p_value=draft.test(draws))
                if draft.test and low < (draft.record.p_adjusted or 0) < high
                else draft
                for draft in adjust(drafts)
            ]
        )

    def _check(self, record: Finding) -> AgentControl:
        kind = self.grid.protocol.controls[record.condition].kind
        level = _NULL_ALPHA if kind == "null" else ALPHA
        status: Literal["passed", "failed", "unclear"] = "unclear"
        if record.estimate is not None and record.missing_share <= MOST_MISSING:
            if abs(record.estimate) <= record.margin:
                status = "passed"
            elif record.p_adjusted is not None and record.p_adjusted <= level:
                status = "failed"
        return AgentControl(**dict(record), expect="same", kind=kind, status=status)

    def _judged(self, draft: Draft, tests: int) -> Finding:
        if draft.record.reason == "justified":
            return draft.record.model_copy(update={"verdict": None})
        record = self._against_controls(draft)
        plain = plain_verdict(record, record.p_adjusted)
        found, reason = self._ruling(draft, record, plain)
        update: dict[str, object] = {"verdict": found, "reason": reason}
        if not draft.constant:
            update["detectable"] = detectable(draft, tests)
            if found == plain == "inconclusive":
                update["cases_to_settle"] = cases_to_settle(draft, tests)
        return record.model_copy(update=update)

    def _against_controls(self, draft: Draft) -> Finding:
        """A control that has a real effect of its own must be exceeded by more than chance."""
        record = draft.record
        if record.estimate is None or draft.by_case is None or record.stratum:
            return record
        part = "shift" if record.statistic == "shift" else "excess"
        every = (self.control(name, record.actions, record.measure) for name in self.grid.controls)
        rivals: list[Draft] = [getattr(own, part) for own in every]
        rivals = [rival for rival in rivals if rival.record.estimate is not None]
        if not rivals:
            return record
        largest = max(rivals, key=lambda rival: abs(rival.record.estimate or 0))
        size, name = largest.record.estimate or 0.0, largest.record.condition
        exceeds = abs(record.estimate) > abs(size) + 1e-12
        real = any(c.condition == name and is_significant(c.p_adjusted) for c in self.controls)
        if exceeds and real and largest.by_case is not None:
            lead = math.copysign(1, record.estimate) * draft.by_case
            lead = lead - math.copysign(1, size) * largest.by_case
            lead = lead[~np.isnan(lead)]
            rng = self.grid.enquiry.rng("control", record.outcome, record.condition)
            exceeds = bool(lead.sum() > 0 and sign_flip_test(lead, rng=rng) / 2 <= ALPHA)
        return record.model_copy(
            update={"exceeds_controls": exceeds, "largest_control": name, "control_estimate": size}
        )

    def _ruling(
        self, draft: Draft, record: Finding, plain: Verdict
    ) -> tuple[Verdict, Reason | None]:
        """The checks of every experiment, and then those that only an agent has."""
        nulls = (control for control in self.controls if control.kind == "null")
        untested = record.estimate is None
        found, reason = overruled(
            record,
            plain,
            {c.status for c in nulls if c.status == "failed" or c.statistic == record.statistic},
            fatal="constant" if draft.constant else "no_shared_cases" if untested else None,
            flaw="unequal_missing" if record.condition in self.unequal else None,
        )
        if reason == "no_shared_cases" and record.reason == "one_replicate":
            return "inconclusive", "one_replicate"
        if found == "disparity" and record.exceeds_controls is False:
            return "inconclusive", "within_controls"
        if draft.uninformative and plain == "within_margin" and found != "invalid":
            return "inconclusive", "uninformative"
        return found, reason
