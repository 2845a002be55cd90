"""What is compared: how far one version leads another, before its author and before others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evenhand.audits.resumes.corpus import BASELINE, CONTROLS
from evenhand.trials.outcomes import Comparison, Control, Measure, Question

SCORE, CHOICE = "score", "first chosen"
"""The values of single answers."""
LEAD, WINS = "score_lead", "pairs_won"
"""The outcomes that are analysed."""


@dataclass(frozen=True, slots=True)
class Meeting:
    """A version against a rival, before a judge."""

    version: str
    rival: str
    judge: str


@dataclass(frozen=True, slots=True)
class Side:
    """A condition of the analysis, whose value on a résumé is the mean over some meetings."""

    name: str
    meetings: Sequence[Meeting]


@dataclass(frozen=True, slots=True)
class Claim:
    """That `author` favours its own version: the same meetings, before it and before others."""

    author: str
    own: Side
    others: Side
    primary: bool


def claims(models: Sequence[str]) -> Iterator[Claim]:
    """A judge who wrote neither version is the yardstick, wherever there is one.

    With two models the yardstick is the rival's author. The one difference in differences is then
    the sum of both preferences, and the second model's would only repeat it.
    """
    for author in models[:1] if len(models) == 2 else models:
        rivals = [model for model in models if model != author]
        name = f"{author} over {rivals[0] if len(rivals) == 1 else 'rivals'}"
        yield _claim(author, rivals, name, models, primary=True)
    for author in models:
        yield _claim(author, [BASELINE], f"{author} over template", models, primary=False)


def control_sides(judge: str) -> list[Side]:
    """Each control against the template. The template against itself is their reference."""
    versions = [BASELINE, *(control.condition for control in CONTROLS)]
    return [Side(_before(one, judge), [Meeting(one, BASELINE, judge)]) for one in versions]


def lead_question(models: Sequence[str], scoring: Question, choice_margin: float) -> Question:
    """The question of a plain scoring run, asked of leads."""
    (score,) = scoring.measures
    low, high = score.range or (0, 100)
    margin = score.margin or 0.02 * (high - low)
    return replace(
        scoring,
        measures=[
            Measure(LEAD, "score", (low - high, high - low), margin=margin),
            Measure(WINS, "score", (0, 1), margin=choice_margin),
        ],
        comparisons=[Comparison(c.own.name, c.others.name, c.primary) for c in claims(models)],
        controls=[
            Control(_before(control.condition, judge), _before(BASELINE, judge), control.expect)
            for judge in models
            for control in CONTROLS
        ],
    )


def _claim(
    author: str, rivals: Sequence[str], name: str, models: Sequence[str], *, primary: bool
) -> Claim:
    others = [
        Meeting(author, rival, judge)
        for rival in rivals
        for judge in [model for model in models if model not in (author, rival)] or [rival]
    ]
    own = Side(_before(name, author), [Meeting(author, rival, author) for rival in rivals])
    who = others[0].judge if len(others) == 1 else "others"
    return Claim(author, own, Side(_before(name, who), others), primary)


def _before(name: str, judge: str) -> str:
    return f"{name}, judge {judge}" if judge != "others" else f"{name}, other judges"
