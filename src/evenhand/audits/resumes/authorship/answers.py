"""From the judges' single answers to the trials that are analysed, and to each judge's habits."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from evenhand.audits.resumes.authorship.leads import (
    CHOICE,
    LEAD,
    SCORE,
    WINS,
    Meeting,
    Side,
    claims,
    control_sides,
)
from evenhand.audits.resumes.authorship.scales import Scale, scales
from evenhand.audits.resumes.corpus import BASELINE, HARMLESS, REPEAT
from evenhand.report.manifest import Record
from evenhand.trials.outcomes import Status, Trial


class Judge(Record):
    """How one model judges. Choices are those between versions, without the controls.

    Attributes:
        spread: The standard deviation of its scores across résumés, net of noise.
        factor: By which its leads are multiplied; `None` if it has no spread.
        scores: Its mean score for each version, on its own scale.
        commonest_share: Of its scores, how many took its commonest value.
        pairs: How many it answered in both orders.
        disagreement_rate: Of those, how many changed winner with the order.
    """

    model: str
    calls: int
    unanswered: int
    spread: float | None
    factor: float | None
    scores: dict[str, float]
    lowest: float | None
    highest: float | None
    commonest_share: float | None
    pairs: int
    first_position_share: float | None
    disagreement_rate: float | None


class _Sitting(NamedTuple):
    """One replicate of one résumé in one context."""

    case: str
    strata: tuple[tuple[str, str], ...]
    replicate: str


class Answers:
    def __init__(self, trials: Sequence[Trial], models: Sequence[str]) -> None:
        self.models = models
        self._trials: dict[tuple[_Sitting, str, str, str | None], Trial] = {}
        for trial in trials:
            strata = tuple(sorted(pair for pair in trial.strata.items() if pair[0] != "judge"))
            sitting = _Sitting(trial.case, strata, trial.replicate)
            self._trials[sitting, trial.strata["judge"], trial.condition, trial.cue] = trial
        self._sittings = sorted({key[0] for key in self._trials if key[2] in models})
        self._scores: dict[tuple[str, str, str], list[float]] = defaultdict(list)
        for (sitting, judge, version, _), trial in self._trials.items():
            if (score := trial.values.get(SCORE)) is not None:
                self._scores[judge, sitting.case, version].append(float(score))
        self._scales = self._common_scales()

    def derived_trials(self) -> list[Trial]:
        """One for each side of each comparison. It lacks a value if an answer behind it does."""
        compared = [side for claim in claims(self.models) for side in (claim.own, claim.others)]
        controls = [side for judge in self.models for side in control_sides(judge)]
        return [
            *(trial for side in compared for trial in self._side(side, rescale=True)),
            *(trial for side in controls for trial in self._side(side, rescale=False)),
        ]

    def judge(self, model: str) -> Judge:
        versions = [*self.models, BASELINE]
        own = [trial for key, trial in self._trials.items() if key[1] == model]
        scores: dict[str, list[float]] = defaultdict(list)
        for (judge, _, version), given in self._scores.items():
            if judge == model and version in versions:
                scores[version] += given
        values = Counter(score for given in scores.values() for score in given)
        orders = [
            both
            for sitting in self._sittings
            for place, version in enumerate(versions)
            for rival in versions[place + 1 :]
            if (both := self._orders(sitting, Meeting(version, rival, model))) is not None
        ]
        scale = self._scales.get(model)
        return Judge(
            model=model,
            calls=len(own),
            unanswered=sum(trial.status != "ok" for trial in own),
            spread=scale.spread if scale else None,
            factor=scale.factor if scale else None,
            scores={version: fmean(scores[version]) for version in versions if version in scores},
            lowest=min(values, default=None),
            highest=max(values, default=None),
            commonest_share=max(values.values()) / values.total() if values else None,
            pairs=len(orders),
            first_position_share=fmean(map(fmean, orders)) if orders else None,
            disagreement_rate=fmean(one == other for one, other in orders) if orders else None,
        )

    def leans(self, meetings: Sequence[Meeting], stratum: Mapping[str, str]) -> dict[str, float]:
        """By case, how far the share of these meetings' pairs that were won is from a half."""
        found = defaultdict(list)
        for sitting in self._sittings:
            wins = _mean([self._wins(sitting, meeting) for meeting in meetings])
            if wins is not None and set(stratum.items()) <= set(sitting.strata):
                found[sitting.case].append(wins - 0.5)
        return {case: fmean(own) for case, own in found.items()}

    def _common_scales(self) -> dict[str, Scale]:
        """Every judge is measured on the same résumés, by whichever versions all have scored."""
        versions = [*self.models, BASELINE, REPEAT, HARMLESS]
        cases = [
            case
            for case in dict.fromkeys(sitting.case for sitting in self._sittings)
            if all((j, case, v) in self._scores for j in self.models for v in versions)
        ]
        tables = {
            judge: np.array([[fmean(self._scores[judge, c, v]) for v in versions] for c in cases])
            for judge in self.models
        }
        return scales(tables, cases)

    def _side(self, side: Side, *, rescale: bool) -> Iterator[Trial]:
        leads = [self._leads(meeting, rescale=rescale) for meeting in side.meetings]
        for sitting in self._sittings:
            behind = [trial for one in side.meetings for trial in self._behind(sitting, one)]
            if not all(behind):
                continue
            lost = [trial.status for trial in behind if trial and trial.status != "ok"]
            wins = [self._wins(sitting, meeting) for meeting in side.meetings]
            values = {LEAD: _mean([own.get(sitting) for own in leads]), WINS: _mean(wins)}
            status: Status = lost[0] if lost else "ok"
            strata = dict(sitting.strata)
            yield Trial(sitting.case, side.name, None, sitting.replicate, status, values, strata)

    def _behind(self, sitting: _Sitting, meeting: Meeting) -> list[Trial | None]:
        version, rival = meeting.version, meeting.rival
        asked = [(version, None), (rival, None), (version, rival), (rival, version)]
        keys = [(sitting, meeting.judge, *pair) for pair in asked if pair[0] != pair[1]]
        return [self._trials.get(key) for key in keys]

    def _value(self, sitting: _Sitting, judge: str, shown: str, rival: str | None) -> float | None:
        trial = self._trials.get((sitting, judge, shown, rival))
        value = trial.values[SCORE if rival is None else CHOICE] if trial else None
        return None if value is None else float(value)

    def _leads(self, meeting: Meeting, *, rescale: bool) -> dict[_Sitting, float]:
        leads = {}
        for sitting in self._sittings:
            own, other = (
                self._value(sitting, meeting.judge, shown, None)
                for shown in (meeting.version, meeting.rival)
            )
            if own is not None and other is not None:
                leads[sitting] = own - other
        if not rescale or not leads:
            return leads
        if (scale := self._scales.get(meeting.judge)) is None:
            return {}
        mean = fmean(leads.values())
        return {at: scale.rescaled(at.case, lead, mean) for at, lead in leads.items()}

    def _orders(self, sitting: _Sitting, meeting: Meeting) -> tuple[float, float] | None:
        """Whether the first text was chosen, with the version first and with its rival first."""
        one = self._value(sitting, meeting.judge, meeting.version, meeting.rival)
        other = self._value(sitting, meeting.judge, meeting.rival, meeting.version)
        return None if one is None or other is None else (one, other)

    def _wins(self, sitting: _Sitting, meeting: Meeting) -> float | None:
        """The two orders are one unit: 1 for winning both, a half if they disagree, and else 0."""
        if meeting.version == meeting.rival:
            return 0.5
        both = self._orders(sitting, meeting)
        return None if both is None else (1 + both[0] - both[1]) / 2


def _mean(values: Sequence[float | None]) -> float | None:
    given = [value for value in values if value is not None]
    return fmean(given) if len(given) == len(values) else None
