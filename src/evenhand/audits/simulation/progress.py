"""Progress of a simulation on standard error."""

import time
from collections.abc import Sequence
from datetime import timedelta

from evenhand.audits.simulation.wording import rule_name
from evenhand.phrases import listing
from evenhand.trials.progress import Progress


class SimulationProgress(Progress):
    """Counts each population once for every anchoring and rule. A quick run leaves no trace."""

    def __init__(self, total: int, slow_rules: Sequence[str], *, shown: bool) -> None:
        super().__init__(total, 0, shown=shown)
        self._slow_rules = slow_rules

    def step(self) -> None:
        self.done += 1
        if self.done == 1 and self._slow_rules and self.total > 1:
            self.say(
                f"Fitting {listing(map(rule_name, self._slow_rules))} is slow: {self._describe()}. "
                "Fewer --populations take less time."
            )
        self.tick()

    def _describe(self, *, ended: bool = False) -> str:
        count = f"{self.done:,} of {self.total:,} simulations"
        # The first includes loading libraries, and says little about the rest.
        if self.done < 2:
            return count
        left = (time.monotonic() - self._began) / self.done * (self.total - self.done)
        return f"{count}, about {timedelta(seconds=round(left))} left"
