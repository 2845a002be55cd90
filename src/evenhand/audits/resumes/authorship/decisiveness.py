"""Whether a gap in choices needs a preference, or only one judge more decisive than another.

Choices have no scale to standardise. If one writer is better, a judge who is sure of it picks
that writer more often than a judge who wavers, and neither need favour itself. But wavering only
pulls a judge towards an even split. It cannot pull it all the way, or past.
"""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from evenhand.audits.resumes.authorship.answers import Answers, Judge
from evenhand.audits.resumes.authorship.leads import Claim, Meeting
from evenhand.stats.crossed import Cells, crossed_contrast
from evenhand.stats.verdicts import ALPHA
from evenhand.trials.analysis.records import Contrast

LEAST_LEAN = 1 / 3
"""An impartial judge is taken to lean at least this far, as a share of another's lean."""


def could_explain(
    contrast: Contrast, claim: Claim, answers: Answers, judges: Sequence[Judge]
) -> bool:
    """Rivals are taken one by one, since leans towards one and away from another would cancel."""
    tests = len(claim.own.meetings)
    return not any(
        _p_value(contrast, own, claim.others.meetings, answers, judges) * tests <= ALPHA
        for own in claim.own.meetings
    )


def _p_value(
    contrast: Contrast,
    own: Meeting,
    others: Sequence[Meeting],
    answers: Answers,
    judges: Sequence[Judge],
) -> float:
    """One-sided, for the less decided side leaning less than `LEAST_LEAN` as far as the other."""
    sides = [[own], [meeting for meeting in others if meeting.rival == own.rival]]
    leans = [answers.leans(side, contrast.stratum or {}) for side in sides]
    cases = sorted(leans[0].keys() & leans[1].keys())
    values = [np.array([side[case] for case in cases]) for side in leans]
    if (values[0] - values[1]).sum() * (contrast.estimate or 0) <= 0:
        return 1.0
    sure = int(abs(values[1].mean()) > abs(values[0].mean()))
    rooms = [_room(side, judges) for side in sides]
    least = LEAST_LEAN * (min(1.0, rooms[1 - sure] / rooms[sure]) if rooms[sure] else 1.0)
    sign, index = np.sign(values[sure].mean()), np.arange(len(cases))
    fit = crossed_contrast(
        Cells(index, index * 0, sign * least * values[sure]),
        Cells(index, index * 0, sign * values[1 - sure]),
        scale=0.5,
    )
    return 1.0 if fit is None or fit.p_value is None or fit.estimate <= 0 else fit.p_value / 2


def _room(meetings: Sequence[Meeting], judges: Sequence[Judge]) -> float:
    """The share of choices that position leaves to be decided by the texts."""
    shares = {judge.model: judge.first_position_share or 0.0 for judge in judges}
    return fmean(1 - abs(2 * shares[meeting.judge] - 1) for meeting in meetings)
