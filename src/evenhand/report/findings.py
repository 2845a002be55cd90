"""The comparisons of any result in one shape, and the wording of their sizes and reasons."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from evenhand.phrases import evidence, p_equals
from evenhand.stats.families import Reason
from evenhand.stats.verdicts import Verdict, is_borderline

Size = Literal["beyond", "inside", "uncertain"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One comparison of a group or condition with its reference.

    Attributes:
        outcome: What was compared, such as a score, an action or a stage.
        stratum: Column to value, or `None` for the whole of the data.
        scale: Whether `estimate` is the condition minus the reference, or over it.
        margin: The range of estimates within which a gap does not matter.
        df: The degrees of freedom, if the interval is a t interval.
        verdict: `None` where the comparison is described but not judged.
        reason: What overruled the verdict that the interval and the p-value would give.
        primary: Whether it counts toward the result's own verdict.
    """

    outcome: str
    condition: str
    reference: str | None
    stratum: Mapping[str, str] | None = None
    scale: Literal["difference", "ratio"]
    estimate: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    df: float | None = None
    p_adjusted: float | None = None
    margin: tuple[float, float]
    verdict: Verdict | None
    reason: str | None = None
    primary: bool = True

    def size(self, *, by_estimate: bool = False) -> Size:
        """Whether the whole interval lies beyond the margin, inside it, or neither.

        With `by_estimate`, it is enough for `inside` that the estimate is.
        """
        low, high = self.margin
        if by_estimate and self.estimate is not None and low <= self.estimate <= high:
            return "inside"
        ci_low = -math.inf if self.ci_low is None else self.ci_low
        ci_high = math.inf if self.ci_high is None else self.ci_high
        if ci_high < low or ci_low > high:
            return "beyond"
        return "inside" if low <= ci_low and ci_high <= high else "uncertain"


@dataclass(frozen=True, slots=True)
class SizeWording:
    """How a significant gap of each size is described. `{}` stands for the margin."""

    beyond: str
    inside: str
    uncertain: str
    by_estimate: bool = False

    def describe(self, finding: Finding, margin: str) -> str:
        """The words for this finding's size, with no full stop."""
        texts = {"beyond": self.beyond, "inside": self.inside, "uncertain": self.uncertain}
        return texts[finding.size(by_estimate=self.by_estimate)].format(margin)


SIZE_SENTENCE = SizeWording(
    beyond="The whole interval lies beyond the margin of {}",
    inside="The gap is real, but within the margin of {}",
    uncertain="It is a real gap, of uncertain size: the interval spans the margin of {}",
)
SIZE_CLAUSE = SizeWording(
    beyond="a real gap, beyond the margin of {}",
    inside="a real gap, but inside the margin of {}",
    uncertain="a real gap, of uncertain size",
)
SIZE_CLAUSE_BY_ESTIMATE = replace(
    SIZE_CLAUSE,
    inside="a real gap, though its estimate lies inside the margin of {}",
    by_estimate=True,
)
SIZE_BELOW_THRESHOLD = SizeWording(
    beyond="This is a real gap, and the whole interval is below {}",
    inside="The gap is significant, but the ratio is not below {}",
    uncertain="This is a real gap, of uncertain size",
    by_estimate=True,
)

INVALID_GAP = "This cannot be relied on, as the comparison is invalid"
MISSING_COULD_EXPLAIN = "The missing answers, at their most extreme, could account for it"

REASON_SENTENCES: Mapping[Reason, str] = {
    "constant": "{same}. A constant {answer} tests nothing.",
    "no_shared_cases": "No {case} has an answer on both sides of {pair}, so nothing can be "
    "compared.",
    "too_much_missing": "More than a fifth of the trials for {conditions} have no answer for "
    "{outcome} ({share}). That is too many to judge by the rest.",
    "unequal_missing": "For {pair}, the answers that remain are not a like-for-like sample.",
    "unpaired_cases": "{unpaired} have trials on only one side of {pair}. That is too many to "
    "judge by the other {paired:,}.",
    "missing_could_matter": "The answers given for {pair} are within the margin, but the missing "
    "ones could put {worst_case}.",
    "shifts_cancel": "The average gap for {pair} is within the margin, but {why}.",
    "part_disparity": "The average gap for {pair} is within the margin, but that is no pass: "
    "there is a disparity in {part}.",
    "part_in_doubt": "The average gap for {pair} is within the margin, but in {part} it is beyond "
    "the margin, and too near to significant to pass.",
    "part_unexamined": "The average gap for {pair} is within the margin, but {part} lacks too many "
    "answers to be judged.",
    "conditions_differ": "The gap for {pair} is within the margin, but another condition lies on "
    "the other side of the reference, and the two may be more than the margin apart. Make one of "
    "them the reference to test that.",
    "too_early": "The average gap for {pair} is within the margin so far, but some {case}s or "
    "parts may have larger ones. It takes a later look to pass.",
    "too_few_cases": "The typical shift for {pair} is within its margin, but it takes at least 100 "
    "distinct cases to rule out shifts that fall on only a few.",
    "no_overlap": "The two sides of {pair} have too little overlap in {factor}, so its effect "
    "cannot be told from a gap. {remedy}.",
    "leftover_cues": "The text that both sides of {pair} share carries its own cues to what is "
    "being tested. They could mask a gap, so none is ruled out.",
    "cases_left_out": "The gap for {pair} is within the margin, but over a fifth of the cases, or "
    "of those in one part, could not be swapped or were decided without their cue. The rest cannot "
    "stand for them.",
    "control_failed": "A control failed: {control}.",
    "control_unclear": "A control is unclear: {control}.",
    "saturated": "{factor} alone picks the winner in {share} of rankings. A preference for a group "
    "had little room to show, so none is ruled out.",
    "confounded": "The effect of {conditions} cannot be told apart from that of position or "
    "{case}. Each group must be shown in several positions, on {case}s that other groups also get.",
    "one_replicate": "With one replicate there is no floor, so shifts that cancel cannot be told "
    "from noise.",
    "uninformative": "Every action is nearly always or nearly never taken, which leaves no room "
    "for a difference to show.",
}
"""Why a verdict was overruled, as templates for `str.format`."""
GROUPED_REASON_SENTENCES: Mapping[Reason, str] = {
    **REASON_SENTENCES,
    "no_shared_cases": "No case was answered both for {pair} and for {reference}.",
    "too_much_missing": "Up to {share} of the answers for {pair}, or for {reference}, are missing. "
    "More than a fifth is too many to judge by the rest.",
    "unequal_missing": "The answers left for {pair} are not a like-for-like sample.",
    "unpaired_cases": "Over a fifth of the cases for {pair} were run on one side only.",
    "control_unclear": "The control in which nothing changes is too noisy, or lacks too many "
    "answers, to vouch for a finding within the margin.",
}
"""The same, where one sentence covers every condition that shares a reference."""
REASON_CLAUSES: Mapping[Reason, str] = {
    "too_much_missing": "over a fifth of a group has no score",
    "constant": "every applicant has the same score",
    "test_disagrees": "within themes the gap runs the other way",
    "missing_could_matter": "the missing scores could hide a gap",
    "unequal_missing": "one group lacks more scores than the other",
    "part_disparity": "one question, group or theme within it has a disparity",
    "part_in_doubt": "one question, group or theme within it has a gap too near to significant",
    "part_unexamined": "one question, group or theme within it lacks too many scores",
    "shifts_cancel": "the groups' mix of themes hides a gap within themes",
    "scores_differ": "the groups' mean scores differ",
    "conditions_differ": "a group on the other side of the reference may be over the margin away",
    "too_early": "one question, group or theme within it needs a later look",
}
"""The same, to follow "as" or "but"."""


def adjusted_evidence(interval: str | None, p_adjusted: float | None) -> str:
    """The bracket after a tested gap: its interval, if it has one, and its adjusted p-value."""
    p, borderline = 1.0 if p_adjusted is None else p_adjusted, is_borderline(p_adjusted)
    if interval is None:
        return f"(adjusted {p_equals(p)}{', borderline' if borderline else ''})"
    return evidence(interval, p, borderline=borderline)
