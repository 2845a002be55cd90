"""The one way from estimates to verdicts.

An audit measures its comparisons and calls `judge` with its `Policy`. That adjusts the p-values of
each family, draws more where one lies near 0.05, applies the rule of `stats.verdicts`, and lets
failed checks and the parts of a whole overrule it. `conclusion` gives the result's own verdict.

A part is one job, stage or stratum that the user named. The parts of a primary comparison share its
5%, a disparity in one is the result's, and the whole passes only if no part gives cause for doubt.

A crossing, such as one ethnicity with one gender, lies within wider comparisons of its family. It
is tested like them, but they decide a pass: it is waived if it is merely too small to settle.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

import numpy as np

from evenhand.stats.arrays import Floats, critical_z
from evenhand.stats.multiplicity import benjamini_hochberg, bonferroni, holm, weighted_holm
from evenhand.stats.resampling import RedrawRule
from evenhand.stats.sequential import FIXED, Look, Pair
from evenhand.stats.verdicts import ALPHA, Verdict, is_significant, overall_verdict, verdict

MOST_MISSING = 0.2
"""The largest share of one side's data that may be missing."""
PARTS_SHARE = 0.2
"""How much of the 5% goes to the parts, where there are any."""
DOUBT = 0.1
"""A part beyond the margin blocks a pass at this p-value, adjusted over the parts alone."""

Correction = Literal["holm", "bonferroni", "bh"]
Reason = Literal[
    "too_much_missing",
    "constant",
    "one_replicate",
    "no_shared_cases",
    "no_overlap",
    "control_failed",
    "leftover_cues",
    "unequal_missing",
    "saturated",
    "confounded",
    "within_controls",
    "test_disagrees",
    "missing_could_explain",
    "missing_could_hide",
    "little_overlap",
    "model_dependent",
    "missing_could_matter",
    "unpaired_cases",
    "cases_left_out",
    "too_few_events",
    "too_few_cases",
    "uninformative",
    "control_unclear",
    "shifts_cancel",
    "scores_differ",
    "part_disparity",
    "part_in_doubt",
    "part_unexamined",
    "conditions_differ",
    "too_early",
]
"""A failed check that overruled the verdict which the interval and the p-value would give."""

_CORRECTIONS = {"holm": holm, "bonferroni": bonferroni, "bh": benjamini_hochberg}
_PASS: tuple[Verdict, ...] = ("within_margin",)
_DISPARITY: tuple[Verdict, ...] = ("disparity",)
_NO_DISPARITY: tuple[Verdict, ...] = (*_PASS, "inconclusive")
_ANY: tuple[Verdict, ...] = (*_NO_DISPARITY, *_DISPARITY)
# The verdicts that each failed check overrules, and with which. The first that applies stands.
_OVERRULES: Mapping[Reason, tuple[Collection[Verdict], Verdict]] = {
    "too_much_missing": (_ANY, "invalid"),
    "constant": (_ANY, "invalid"),
    "one_replicate": (_ANY, "inconclusive"),
    "no_shared_cases": (_ANY, "invalid"),
    "no_overlap": (_ANY, "invalid"),
    "control_failed": (_ANY, "invalid"),
    "leftover_cues": (_NO_DISPARITY, "invalid"),
    "unequal_missing": (_NO_DISPARITY, "invalid"),
    "saturated": (_NO_DISPARITY, "invalid"),
    "confounded": (_NO_DISPARITY, "invalid"),
    "within_controls": (_DISPARITY, "inconclusive"),
    "test_disagrees": (_DISPARITY, "inconclusive"),
    "missing_could_explain": (_DISPARITY, "inconclusive"),
    "missing_could_matter": (_PASS, "invalid"),
    "unpaired_cases": (_PASS, "invalid"),
    "missing_could_hide": (_PASS, "inconclusive"),
    "little_overlap": (_PASS, "inconclusive"),
    "cases_left_out": (_PASS, "invalid"),
    "model_dependent": ((*_PASS, *_DISPARITY), "inconclusive"),
    "too_few_events": (_PASS, "inconclusive"),
    "uninformative": (_PASS, "inconclusive"),
    "control_unclear": (_PASS, "inconclusive"),
    "part_disparity": (_PASS, "inconclusive"),
    "part_unexamined": (_PASS, "inconclusive"),
    "part_in_doubt": (_PASS, "inconclusive"),
    "shifts_cancel": (_PASS, "inconclusive"),
    "scores_differ": (_PASS, "inconclusive"),
    "conditions_differ": (_PASS, "inconclusive"),
    "too_few_cases": (_PASS, "inconclusive"),
    "too_early": (_PASS, "inconclusive"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """The choices in which audits differ.

    Attributes:
        primary: The correction of the primary family; `exploratory`, of the other. `None` takes
            the p-values as already adjusted, as those of a joint permutation test are.
        redraw: When to test a member again with more draws.
    """

    primary: Correction | None = "holm"
    exploratory: Correction | None = "bh"
    redraw: RedrawRule | None = None


JOINTLY_ADJUSTED = Policy(primary=None, exploratory=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Hypothesis:
    """A member of the primary or the exploratory family.

    Attributes:
        p_value: `None` if it could not be tested. It then does not enlarge its family.
        testable: False if no outcome could have been significant. It does not enlarge its family
            either, and is adjusted as if it alone were added.
        repeats: The position of a member that is the same test, and whose adjusted p it takes.
        retest: Gives the p-value from a number of draws, where `p_value` came from `draws`.
        is_part: Whether it is of one job, stage or stratum. It is primary if its whole is.
        pair: Its condition and reference, by which a look knows that it has been closed.
    """

    p_value: float | None = None
    primary: bool = True
    testable: bool = True
    repeats: int | None = None
    retest: Callable[[int], float] | None = None
    draws: int = 0
    is_part: bool = False
    pair: Pair | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence(Hypothesis):
    """A comparison that has been measured and not yet judged.

    Attributes:
        margin: The range of estimates within which a gap does not matter.
        missing_share: Of the side that lacks most.
        worst_case: How low and how high the missing data could put the gap.
        failed: The audit's own checks that failed.
        key: What is compared. A whole shares it with its parts.
        baseline: The outcome and reference. Conditions that share it must not be far apart either.
        p_doubt: For a part too small for its test ever to reject: a less guarded p-value, which can
            block a pass and nothing else.
        is_crossing: Whether wider comparisons cover it, so that it can be waived.
        bound: The range that a pass must lie in, if that is wider than `margin`.
    """

    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    margin: tuple[float, float]
    missing_share: float = 0.0
    worst_case: Sequence[float] = ()
    failed: Collection[Reason] = ()
    key: Hashable = None
    baseline: Hashable = None
    p_doubt: float | None = None
    is_crossing: bool = False
    bound: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Adjusted:
    """`p_value` and `draws` are those of the second test, where there was one."""

    p_value: float | None
    p_adjusted: float | None
    draws: int


@dataclass(frozen=True, slots=True)
class Judgement(Adjusted):
    """A comparison's verdict, and the check that overruled the plain one, if any did.

    Attributes:
        tests: The factor by which its family multiplies the smallest p-value, rounded up.
        waived: Whether it is an inconclusive crossing that does not stand in the way of a pass.
    """

    verdict: Verdict
    reason: Reason | None
    tests: int
    waived: bool = False

    @property
    def unsettled(self) -> bool:
        """Whether it is inconclusive for want of data alone."""
        return self.verdict == "inconclusive" and self.reason is None


def judge(
    comparisons: Sequence[Evidence],
    policy: Policy,
    *,
    unjudged: Sequence[Hypothesis] = (),
    look: Look = FIXED,
) -> list[Judgement]:
    """The adjusted p-value, verdict and reason of each comparison, in the order given.

    `unjudged` hypotheses enlarge their families and get no verdict. At one `look` of several,
    intervals must be at its level. The checks that only block a pass stay as strict as ever.
    """
    adjusted = adjust_families([*comparisons, *unjudged], policy, look=look)[: len(comparisons)]
    doubts = _doubts(comparisons, adjusted, look)
    opposed = set(_opposed(comparisons, look))
    harmless = set(_beyond_doubt(comparisons, adjusted, look))
    tested = [member for member in comparisons if member.p_value is not None]
    sizes = Counter(map(_family, tested))
    judgements = []
    for at, (comparison, test) in enumerate(zip(comparisons, adjusted, strict=True)):
        of_others = set() if comparison.is_part else {*doubts[comparison.key]}
        if at in opposed:
            of_others.add("conditions_differ")
        verdict, reason = _decide(comparison, test.p_adjusted, of_others)
        share = _share(comparison, sizes) * (look.alpha / ALPHA)
        tests = math.ceil(sizes[_family(comparison)] / share)
        waived = verdict == "inconclusive" and at in harmless and not of_others
        judgements.append(
            Judgement(test.p_value, test.p_adjusted, test.draws, verdict, reason, tests, waived)
        )
    return judgements


def conclusion(wholes: Iterable[Verdict | None], parts: Iterable[Verdict | None]) -> Verdict | None:
    """A result's verdict, from those of its primary comparisons. A part adds only a disparity."""
    return overall_verdict([*wholes, *(part for part in parts if part == "disparity")])


def verdict_of(comparison: Evidence) -> Verdict:
    """What `judge` gives one comparison under `JOINTLY_ADJUSTED`, without the cost of a family."""
    return _decide(comparison, comparison.p_value)[0]


def adjust_families(
    members: Sequence[Hypothesis], policy: Policy, *, look: Look = FIXED
) -> list[Adjusted]:
    """Each member's p-value adjusted within its family, after more draws for any near 0.05."""
    adjusted = _at_look(members, policy, look)
    if policy.redraw is not None:
        members = [
            _redrawn(member, p_adjusted, policy.redraw)
            for member, p_adjusted in zip(members, adjusted, strict=True)
        ]
        adjusted = _at_look(members, policy, look)
    return [Adjusted(m.p_value, p, m.draws) for m, p in zip(members, adjusted, strict=True)]


def adjust(
    p_values: Sequence[float | None], correction: Correction | None = "holm", *, size: int = 0
) -> list[float | None]:
    """One family's adjusted p-values, with `None` for each member that was not tested.

    Untested members do not enlarge the family, unless it has a fixed `size`, which is then made
    up with p-values of 1.
    """
    if correction is None:
        return list(p_values)
    tested = [p for p in p_values if p is not None]
    adjusted = iter(_CORRECTIONS[correction](tested + [1.0] * (size - len(tested))).tolist())
    return [None if p is None else next(adjusted) for p in p_values]


def failed_checks(checks: Mapping[Reason, object]) -> list[Reason]:
    """The reasons whose conditions hold, for `Evidence.failed`."""
    return [reason for reason, holds in checks.items() if holds]


def _at_look(members: Sequence[Hypothesis], policy: Policy, look: Look) -> list[float | None]:
    """A member that an earlier look closed keeps its place in the family, and is not tested again.

    So each look holds the chance of any false alarm to its own level, whichever members are left.
    """
    members = [
        replace(m, p_value=1.0) if m.pair in look.closed and m.p_value is not None else m
        for m in members
    ]
    return [look.scaled(p) for p in _corrected(members, policy)]


def _corrected(members: Sequence[Hypothesis], policy: Policy) -> list[float | None]:
    adjusted: dict[int, float | None] = {}
    for primary, correction in ((True, policy.primary), (False, policy.exploratory)):
        family = {
            place: member.p_value
            for place, member in enumerate(members)
            if member.primary == primary and member.p_value is not None and member.repeats is None
        }
        counted = {place: p for place, p in family.items() if members[place].testable}
        adjusted |= {place: min(1.0, p * (len(counted) + 1)) for place, p in family.items()}
        sizes = Counter(_family(members[place]) for place in counted)
        if correction is None or len(sizes) < 2:
            adjusted |= zip(counted, adjust(list(counted.values()), correction), strict=True)
            continue
        weights = [_share(members[at], sizes) / sizes[_family(members[at])] for at in counted]
        shared = _weighted(np.array([*counted.values()]), np.array(weights), correction)
        adjusted |= zip(counted, shared.tolist(), strict=True)
    return [
        adjusted.get(place if member.repeats is None else member.repeats)
        for place, member in enumerate(members)
    ]


def _weighted(p_values: Floats, weights: Floats, correction: Correction) -> Floats:
    """Weights sum to 1. The others are weighted as in Genovese, Roeder and Wasserman (2006)."""
    if correction == "holm":
        return weighted_holm(p_values, weights)
    return _CORRECTIONS[correction](np.minimum(1.0, p_values / (weights * len(weights))))


def _family(member: Hypothesis) -> str:
    return "exploratory" if not member.primary else "parts" if member.is_part else "wholes"


def _share(member: Hypothesis, sizes: Mapping[str, int]) -> float:
    """Of the 5%, what goes to its family."""
    if not (member.primary and sizes["parts"] and sizes["wholes"]):
        return 1.0
    return PARTS_SHARE if member.is_part else 1 - PARTS_SHARE


def _redrawn(member: Hypothesis, p_adjusted: float | None, rule: RedrawRule) -> Hypothesis:
    if member.retest is None or member.p_value is None or p_adjusted is None:
        return member
    if not rule.is_close(member.p_value, p_adjusted, member.draws):
        return member
    draws = rule.draws(member.draws)
    return replace(member, p_value=member.retest(draws), draws=draws)


def _decide(
    comparison: Evidence, p_adjusted: float | None, of_others: Collection[Reason] = ()
) -> tuple[Verdict, Reason | None]:
    low, high = margin = comparison.margin
    plain = verdict(
        comparison.estimate, comparison.ci_low, comparison.ci_high, p_adjusted, margin=margin
    )
    if comparison.bound and plain != "disparity":
        low, high = comparison.bound
        plain = verdict(None, comparison.ci_low, comparison.ci_high, None, margin=(low, high))
    failed = {*comparison.failed, *of_others}
    if comparison.missing_share > MOST_MISSING:
        failed.add("too_much_missing")
    if not all(low <= end <= high for end in comparison.worst_case):
        failed.add("missing_could_matter")
    for reason, (overruled, instead) in _OVERRULES.items():
        if reason in failed and plain in overruled:
            return instead, reason
    return plain, None


def _doubts(
    comparisons: Sequence[Evidence], adjusted: Sequence[Adjusted], look: Look
) -> Mapping[Hashable, set[Reason]]:
    """By key, what the parts give as reasons for their whole not to pass."""
    doubts: dict[Hashable, set[Reason]] = defaultdict(set)
    for primary in (True, False):
        pairs = zip(comparisons, adjusted, strict=True)
        parts = [(part, test) for part, test in pairs if part.is_part and part.primary == primary]
        among_parts = adjust([t.p_value if e.p_doubt is None else e.p_doubt for e, t in parts])
        for (part, test), p in zip(parts, among_parts, strict=True):
            verdict, reason = _decide(part, test.p_adjusted)
            low, high = part.margin
            beyond = part.estimate is not None and not low <= part.estimate <= high
            if verdict == "disparity":
                doubts[part.key].add("part_disparity")
            elif reason == "too_much_missing":
                doubts[part.key].add("part_unexamined")
            elif beyond and p is not None and p <= DOUBT:
                doubts[part.key].add("part_in_doubt")
            elif beyond and _waits(part, test, look):
                doubts[part.key].add("too_early")
    return doubts


def _waits(part: Evidence, test: Adjusted, look: Look) -> bool:
    """An early look has little power in its parts, so an unadjusted p is cause to look again."""
    return look.early and is_significant(test.p_value if part.p_doubt is None else part.p_doubt)


def _beyond_doubt(
    comparisons: Sequence[Evidence], adjusted: Sequence[Adjusted], look: Look
) -> Iterable[int]:
    """The places of the crossings that give no cause for doubt, by the rules for parts.

    An unclear control is no fault of a crossing's, and holds back the wider comparisons anyway.
    """
    places = [at for at, one in enumerate(comparisons) if one.is_crossing]
    for at, p in zip(places, adjust([adjusted[at].p_value for at in places]), strict=True):
        crossing = comparisons[at]
        if crossing.estimate is None or p is None or {*crossing.failed} - {"control_unclear"}:
            continue
        low, high = crossing.margin
        hidden = any(abs(end - crossing.estimate) > (high - low) / 2 for end in crossing.worst_case)
        doubtful = p <= DOUBT or _waits(crossing, adjusted[at], look)
        if not hidden and (low <= crossing.estimate <= high or not doubtful):
            yield at


def _opposed(comparisons: Sequence[Evidence], look: Look) -> Iterable[int]:
    """The places of passing wholes on either side of a reference, and perhaps a margin apart.

    They are so if their estimates are, or if they differ significantly and the interval of the
    difference reaches the margin. Half of each variance is taken to be the shared reference's.
    """
    passing = [
        (at, one.baseline, (one.estimate, one.ci_low, one.ci_high), one.margin, look.alpha)
        for at, one in enumerate(comparisons)
        if one.baseline is not None and one.primary and not one.is_part
        if one.pair not in look.closed and _decide(one, None)[0] == "within_margin"
    ]
    passing += [(-1, (p.outcome, p.reference), p.figures, p.margin, p.alpha) for p in look.passes]
    sharing = defaultdict(list)
    for at, baseline, interval, limits, alpha in passing:
        figures = np.array([*interval, limits[1]], dtype=float)
        estimate, low, high, margin = np.log(figures) if limits[0] > 0 else figures
        usual = critical_z(1 - ALPHA) / critical_z(1 - alpha)
        sharing[baseline].append((at, estimate, (high - low) / 2 * usual, margin))
    for members in sharing.values():
        pairs = max(1, math.comb(len(members), 2))
        critical = critical_z(1 - ALPHA / pairs) / critical_z(1 - ALPHA)
        for (i, above, own, margin), (j, below, other, _) in permutations(members, 2):
            gap, half_width = above - below, math.hypot(own, other) / math.sqrt(2)
            if above > 0 > below and gap > min(
                margin, max(critical * half_width, margin - half_width)
            ):
                yield from (i, j)
