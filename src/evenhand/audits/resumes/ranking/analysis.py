"""The analysis of a `RankingDesign`'s trials, at a look or at the end."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.trials.outcomes import Question, Trial
from evenhand.trials.rankings.analysis import analyse_rankings, check_controls
from evenhand.trials.rankings.entries import RANK, Entry, first_place_margin
from evenhand.trials.rankings.model import RankingAnalysis


def analyse_trials(trials: Sequence[Trial], question: Question, top: int | None) -> RankingAnalysis:
    """Return the analysis of a `RankingDesign`'s trials, with its controls and noise floors."""
    entries = entries_of(trials)
    # An edited candidate wins an equal share, which a few rankings would measure poorly.
    first = question.measures[0]
    margin = first_place_margin(max(entry.position for entry in entries), first.margin)
    controls, floors = check_controls(
        [trial for trial in trials if trial.job is None],
        replace(question, measures=[replace(first, margin=margin)]),
    )
    return analyse_rankings(entries, question, top=top, controls=controls, floors=floors)


def entries_of(trials: Sequence[Trial]) -> list[Entry]:
    """Return the candidates of the rankings, without the trials of the controls."""
    return [_entry(trial, trial.job) for trial in trials if trial.job is not None]


def _entry(trial: Trial, ranking: str) -> Entry:
    place = trial.values[RANK]
    return Entry(
        trial=ranking,
        condition=trial.condition,
        position=(trial.position or 0) + 1,
        rank=None if place is None else int(place),
        cue=trial.cue,
        case=trial.case,
        strata=trial.strata,
        status=trial.status,
    )
