"""How an agent's conditions, actions and intervals read, in its headline and in its report."""

from collections.abc import Iterable

from evenhand.audits.agents.model import AgentAnalysis, AgentContrast, Statistic
from evenhand.phrases import listing, quoted, span
from evenhand.report.document import Column
from evenhand.trials.analysis.model import POOLED
from evenhand.trials.analysis.wording import POINTS, Units

LEVELS = Units(is_rate=False, digits=2)
PAIRS_AXIS = "Pairs of episodes that disagree (%)"
EPISODE = "An episode is one pass of the agent through one case."
CAUTIOUS = "An interval is more cautious than its test, so can reach zero where a gap is real."


def quoted_action(result: AgentAnalysis, outcome: str) -> str:
    return quoted(result.labels.action(outcome))


def pooled_actions(result: AgentAnalysis) -> list[str]:
    names = dict.fromkeys(a.outcome for a in result.actions if a.pooled and a.outcome != POOLED)
    return [quoted_action(result, name) for name in names]


def names(result: AgentAnalysis, contrasts: Iterable[AgentContrast]) -> str:
    return listing(dict.fromkeys(result.whom(contrast.condition) for contrast in contrasts), most=3)


def wholes(result: AgentAnalysis) -> list[AgentContrast]:
    """The primary contrasts, less those of strata."""
    return [contrast for contrast in result.contrasts if contrast.primary and not contrast.stratum]


def margin_in_words(result: AgentAnalysis) -> str:
    """The margin in words, with the rule for low rates where that narrowed any."""
    narrowed = any(contrast.margin < result.margin for contrast in result.contrasts)
    rule = " (or a fifth of the higher rate, where that is less)" if narrowed else ""
    return POINTS.size(result.margin) + rule


def excess_bound(result: AgentAnalysis) -> float | None:
    """What a pass bounds the typical shift by, if that is wider than the margin."""
    widest = max((contrast.margin for contrast in result.contrasts), default=0)
    return widest if widest > result.margin else None


def bound_in_words(bound: float) -> str:
    return f"{POINTS.size(bound)}, or {100 * bound**2:g} in 100 actions flipping beyond the floor"


def points(estimate: float | None, statistic: Statistic) -> str:
    """A shift is signed. A typical shift, which has no direction, is not."""
    return POINTS.signed(estimate) if statistic == "shift" else POINTS.number(estimate)


def interval(contrast: AgentContrast) -> str:
    return span(contrast.ci_low, contrast.ci_high, lambda end: points(end, contrast.statistic))


def reaching_zero(contrasts: Iterable[AgentContrast]) -> str:
    """What to add to a caption or note, if a disparity in it has an interval that includes zero."""
    ends = ((c.ci_low, c.ci_high) for c in contrasts if c.verdict == "disparity")
    known = ((low, high) for low, high in ends if low is not None and high is not None)
    return f" {CAUTIOUS}" if any(round(a, 3) <= 0 <= round(b, 3) for a, b in known) else ""


def text_columns(*titles: str) -> list[Column]:
    return [Column(title, numeric=False) for title in titles]


def group_title(result: AgentAnalysis) -> str:
    return "Arm" if result.arms else "Condition"
