"""The controls of a ranking, each of which asks for it again."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.trials.analysis import checks, instability
from evenhand.trials.analysis.records import ControlCheck, Floor
from evenhand.trials.analysis.sheet import Sheet
from evenhand.trials.outcomes import Control, Measure, Question, Trial
from evenhand.trials.rankings.measures import FIRST, WINNER


def check_controls(
    trials: Sequence[Trial], question: Question
) -> tuple[list[ControlCheck], list[Floor]]:
    """From trials whose case is a ranking, with values for `WINNER` and `FIRST`.

    A winner is partly lucky, and any change at all may unseat it. So an edit that should do
    nothing is made to a candidate drawn beforehand, and `FIRST` is whether that one wins. An edit
    that should harm is made to the winner, and compared with the harmless one. The floors are how
    often the winner changes when it should not.
    """
    answered = {trial.condition for trial in trials if trial.status == "ok"}
    found = []
    for control in question.controls:
        if {control.condition, control.reference} <= answered:
            found += _check(trials, control, question)
        elif control.expect != "same":
            found.append(_never_run(control))
    harmful = {control.condition for control in question.controls if control.expect != "same"}
    again = [trial for trial in trials if trial.condition in answered - harmful]
    if not again:
        return found, []
    firsts = [replace(trial, replicate="0", status="ok", values={WINNER: 1.0}) for trial in again]
    asked = Question([Measure(WINNER, "yes_no")], seed=question.seed)
    return found, instability.floors(Sheet([*firsts, *again], asked))


def _check(trials: Sequence[Trial], control: Control, question: Question) -> list[ControlCheck]:
    measure, value = question.measures[0], FIRST if control.expect == "same" else WINNER
    own = [replace(trial, values={FIRST: trial.values.get(value)}) for trial in trials]
    sheet = Sheet(own, Question([measure], controls=[control], seed=question.seed))
    return checks.controls(sheet, {FIRST: measure.margin or 0.0})


def _never_run(control: Control) -> ControlCheck:
    return ControlCheck(
        outcome=FIRST,
        condition=control.condition,
        reference=control.reference,
        expect=control.expect,
        status="unclear",
        **dict.fromkeys(("estimate", "ci_low", "ci_high", "p_value", "p_adjusted")),
    )
