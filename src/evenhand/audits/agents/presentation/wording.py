"""How an agent's conditions, actions and intervals read, in its headline and in its report."""

from collections.abc import Iterable
from typing import TypeVar

from evenhand.audits.agents.analysis.records import Finding
from evenhand.audits.agents.analysis.result import AgentResult
from evenhand.phrases import printable, quoted, span
from evenhand.trials.analysis.records import POOLED, MissingGap
from evenhand.trials.analysis.wording import POINTS

Pair = TypeVar("Pair", Finding, MissingGap)

EPISODE = "An episode is one pass of the agent through one case."


def whom(result: AgentResult, condition: str) -> str:
    """A condition in a sentence: `Black men`, or its name in quotes if it has no label."""
    label = result.labels.conditions.get(condition)
    return printable(label) if label else quoted(condition)


def quoted_action(result: AgentResult, outcome: str) -> str:
    return quoted(result.labels.action(outcome))


def pooled_actions(result: AgentResult) -> list[str]:
    names = dict.fromkeys(a.outcome for a in result.actions if a.pooled and a.outcome != POOLED)
    return [quoted_action(result, name) for name in names]


def in_words(result: AgentResult) -> AgentResult:
    """A copy with labels for identifiers, for the passages that every experiment shares."""
    labels = result.labels

    def pair(own: Pair, **more: str) -> Pair:
        sides = {side: labels.condition(getattr(own, side)) for side in ("condition", "reference")}
        return own.model_copy(update=sides | more)

    def outcome(found: Finding) -> str:
        return labels.action(found.measure) + ", either way" * (found.statistic == "root_excess")

    return result.model_copy(
        update={
            "contrasts": [pair(found, outcome=outcome(found)) for found in result.contrasts],
            "missing": list(map(pair, result.missing)),
            "conditions": [
                own.model_copy(update={"condition": labels.condition(own.condition)})
                for own in result.conditions
            ],
        }
    )


def interval(found: Finding) -> str:
    """A shift's ends are signed. Those of a typical shift, which has no direction, are not."""
    show = POINTS.signed if found.statistic == "shift" else POINTS.number
    return span(found.ci_low, found.ci_high, show)


def often(low: float | None, high: float | None) -> str:
    """The interval of a sentence that says "so many points more often", or "less often"."""
    if low is None or high is None:
        return "unknown"
    return POINTS.directed(low, high, up="more", down="less")


def reaching_zero(findings: Iterable[Finding]) -> str:
    """What to add to a caption or note, if a disparity in it has an interval that includes zero."""
    shown = (f for f in findings if f.verdict == "disparity" and f.ci_low is not None)
    return (
        " A disparity's interval can reach zero: the test speaks of these cases, and the interval "
        "of all cases like them."
    ) * any(round(f.ci_low or 0, 3) <= 0 <= round(f.ci_high or 0, 3) for f in shown)
