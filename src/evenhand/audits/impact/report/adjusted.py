"""The answer of an adjusted audit in sentences, its warnings, and its findings."""

import math
from collections.abc import Iterator, Mapping, Sequence

from evenhand.audits.impact.model import AdjustedRow, Adjustment, AuditAnalysis, AuditFigures
from evenhand.audits.impact.report import wording
from evenhand.audits.impact.report.checks import NO_PASS, withheld_lead
from evenhand.audits.impact.report.flow import UNEVEN_FILTER
from evenhand.audits.impact.report.headline import adjusted_context, coverage
from evenhand.audits.impact.report.wording import group_name, place_name
from evenhand.phrases import (
    NO_VALUE,
    capitalised,
    counted,
    fixed,
    listing,
    people,
    percent,
    printable,
    quoted,
    span,
)
from evenhand.report.findings import (
    SIZE_BELOW_THRESHOLD,
    SIZE_SENTENCE,
    Finding,
    adjusted_evidence,
)
from evenhand.report.result import key_points
from evenhand.shell import shell_word
from evenhand.stats.verdicts import is_significant, overall_verdict

REASONS: Mapping[str | None, str] = {
    "too_much_missing": "over a fifth of one of the two groups lack a value that is needed",
    "no_overlap": "almost nobody has a counterpart with like controls in the other group",
    "constant": "the outcome does not vary among people with like controls",
    "little_overlap": "most have no counterpart with like controls in the other group",
    "model_dependent": "the groups overlap poorly, and a finer regression gives another answer",
    "missing_could_explain": "the people who lack a value could account for the gap",
    "missing_could_hide": "the people who lack a value could hide a gap",
    "too_few_events": "the interval rests on a handful of people",
    "too_few_units": "there are too few people or clusters for a test",
    "part_disparity": "one stratum has a disparity",
    "part_in_doubt": "a stratum or a small group is beyond the margin, and near to significant",
    "part_unexamined": "a stratum, or people who were left out, could not be examined",
}
_PROXY = 0.3
_ENOUGH = 200  # with fewer people, chance alone can make a control look like a proxy
_GOOD_OVERLAP = 0.8
_IN_FULL = 2


class Scale:
    """How a result's gaps are worded: as ratios of rates, or as differences in an amount."""

    def __init__(self, result: AuditFigures, adjustment: Adjustment) -> None:
        self.result, self.adjustment, self.amount = result, adjustment, adjustment.amount
        means = (abs(row.raw_reference_mean or 0) for row in result.adjusted)
        self._digits = wording.digits_for(max(means, default=0) / 10)
        share = f"{(1 - result.method.margin) * 100:.4g}%"
        self.margin = share if self.amount else wording.margin_name(result)
        names = listing(quoted(control.name) for control in adjustment.controls)
        by = f"within each {wording.stratum_noun(result)}" if result.strata else ""
        self.basis = " and ".join(filter(None, [names and f"adjusted for {names}", by]))

    def mean(self, value: float | None) -> str:
        return fixed(value, self._digits) if self.amount else percent(value)

    def gap(self, value: float | None) -> str:
        if self.amount:
            return wording.signed(value, self._digits)
        return wording.ratio(value, self.result)

    def sized(self, value: float | None, row: AdjustedRow) -> str:
        """An amount's gap with its percentage: `−4,210 (−6.1%)`."""
        if (share := self.share(value, row)) is None or not self.amount:
            return self.gap(value)
        return f"{self.gap(value)} ({wording.signed(share)}%)"

    def share(self, value: float | None, row: AdjustedRow) -> float | None:
        """For an amount, in percent of the reference's mean. A ratio stays as it is."""
        if not self.amount or value is None:
            return value
        return 100 * value / abs(row.raw_reference_mean) if row.raw_reference_mean else None

    def interval(self, low: float | None, high: float | None) -> str:
        return span(low, high, self.gap)

    def raw_and_adjusted(self, row: AdjustedRow) -> str:
        name = "gap" if self.amount else "ratio"
        name += " of flag rates" if row.basis == "adverse" else ""
        raw = (
            f"the raw {name} is {self.sized(row.raw_estimate, row)}, from "
            f"{self.mean(row.raw_mean)} against {self.mean(row.raw_reference_mean)}"
        )
        if (estimate := row.judged[0]) is not None and self.basis:
            raw += f", and the adjusted {name} is {self.sized(estimate, row)}"
        return f"For {pair_name(row)}, {raw}"


def pair_name(row: AdjustedRow) -> str:
    group, other = (group_name(row.attributes, labels) for labels in (row.group, row.reference))
    return f"{group} against {other}{place_name(row.stratum, None)}"


def adjusted_headline(result: AuditAnalysis, adjustment: Adjustment) -> str:
    """The lead, which always gives a raw gap beside its adjusted one, and then the points."""
    scale = Scale(result, adjustment)
    gaps = [row for row in adjustment.strata if row.verdict == "disparity"]
    rows = sorted([*result.adjusted, *gaps], key=lambda row: _prominence(result, scale, row))
    if not rows:
        return "This log supports no comparison. There is only one group."
    lead = f"{_conclusion(result, scale, rows[0])} {scale.raw_and_adjusted(rows[0])}."
    if adjustment.raw_verdict == "disparity" != result.verdict:
        lead += " Without the controls, the log shows a disparity."
    if result.readings and not result.withheld:
        column = str(result.readings[0].by)
        lead += (
            f" Compared within each {column}, no disparity is shown: run again with "
            f"--by {shell_word(column)}."
        )
    lead = " ".join([lead, *result.assumptions])
    points = [*_points(scale, rows), *adjusted_context(result)]
    return "\n".join(map(printable, [lead, *points]))


def adjusted_key_points(result: AuditAnalysis, text: str) -> list[str]:
    """The points of the headline for the opening box."""
    kept = ["are not averaged over", "could account for the gap", "one of applications"]
    kept += ["to tell anything", "Nothing could be compared", "selected means", "flagged means"]
    kept += [UNEVEN_FILTER]
    return key_points(text, kept, [printable(line) for line in adjusted_context(result)])


def adjusted_warnings(result: AuditFigures, adjustment: Adjustment) -> list[str]:
    """On proxies, overlap, and missing or idle controls."""
    warnings = []
    proxies = [
        f"{quoted(control.name)} for {attribute} ({fixed(strength)})"
        for control in adjustment.controls
        for attribute, strength in control.proxy_strength.items()
        if strength is not None and strength >= _PROXY and adjustment.n >= _ENOUGH
    ]
    if proxies:
        warnings.append(
            f"Possible proxies among the controls, with their strength from 0 to 1: "
            f"{listing(proxies)}. Adjusting for a proxy takes away any gap that works through it."
        )
    apart = [
        f"{pair_name(row)} ({percent(1 - row.overlap, 0)})"
        for row in result.adjusted
        if row.overlap is not None and row.overlap < _GOOD_OVERLAP and len(row.group) == 1
    ]
    if apart:
        warnings.append(
            f"Groups overlap poorly. Many have no counterpart with like controls: "
            f"{listing(apart)}. The adjusted gap rests on the others."
        )
    if adjustment.missing:
        blanks = (f"{quoted(c.name)} for {c.missing:,}" for c in adjustment.controls if c.missing)
        warnings.append(
            f"The adjusted figures leave out {people(adjustment.missing)} who lack a control: "
            f"{listing(blanks)}. The raw figures count them."
        )
    if idle := [quoted(control.name) for control in adjustment.controls if control.redundant]:
        warnings.append(
            f"Adjusting for {listing(idle)} changes nothing, as the other controls or the strata "
            "determine it, or it does not vary."
        )
    return warnings


def adjusted_findings(result: AuditFigures, adjustment: Adjustment) -> list[Finding]:
    """The whole log's comparisons, then each stratum's. A stratum or small group adds only a
    disparity. Where no row has the result's verdict, a finding for `any group` carries it."""
    found = [
        _finding(result, row, primary=row.verdict == "disparity" or not (row.small or row.stratum))
        for row in (*result.adjusted, *adjustment.strata)
    ]
    if overall_verdict(one.verdict for one in found if one.primary) != result.verdict:
        found.append(
            Finding(
                outcome=result.outcome.column,
                condition="any group",
                reference=None,
                scale="difference" if adjustment.amount else "ratio",
                estimate=None,
                margin=found[0].margin if found else (-math.inf, math.inf),
                verdict=result.verdict,
            )
        )
    return found


def _finding(result: AuditFigures, row: AdjustedRow, *, primary: bool = True) -> Finding:
    estimate, low, high = row.judged
    margin = (result.method.margin, math.inf) if row.margin is None else (-row.margin, row.margin)
    return Finding(
        outcome=result.outcome.column,
        condition=group_name(row.attributes, row.group),
        reference=group_name(row.attributes, row.reference),
        stratum=row.stratum,
        scale="ratio" if row.margin is None else "difference",
        estimate=estimate,
        ci_low=low,
        ci_high=high,
        p_adjusted=row.p_adjusted,
        margin=margin,
        verdict=row.verdict,
        reason=row.reason,
        primary=primary,
    )


def _prominence(result: AuditFigures, scale: Scale, row: AdjustedRow) -> tuple[float, ...]:
    """Rows that carry the verdict come first, and among them the plainest and clearest gap."""
    carries = row.verdict == result.verdict
    value = scale.share(row.judged[0] if row.verdict == "disparity" else row.raw_estimate, row)
    width = -abs(value or 0) if scale.amount else math.inf if value is None else value
    small = row.small and row.verdict != "disparity"
    doubt = (row.p_value or 0) if row.verdict == "disparity" else 0
    return not carries, small, bool(row.stratum), len(row.group), row.reason is None, doubt, width


def _conclusion(result: AuditAnalysis, scale: Scale, row: AdjustedRow) -> str:
    opening = f"{scale.basis}, " if scale.basis else ""
    gap = f"a gap in {quoted(scale.amount)} of over" if scale.amount else "an impact ratio below"
    if result.withheld == "pooling":
        column = str(result.readings[0].by)
        return (
            f"{NO_PASS}pooling every {column} hides a disparity. Run again with "
            f"--by {shell_word(column)}."
        )
    if result.verdict == "disparity":
        how = f"was {wording.verb(result)} {'more' if result.outcome.adverse else 'less'} often"
        if scale.amount:
            how = f"has a {'lower' if (row.difference or 0) < 0 else 'higher'} mean "
            how += quoted(scale.amount)
        name, place = group_name(row.attributes, row.group), place_name(row.stratum, None)
        return capitalised(f"{opening}the {name} group{place} {how} than chance can explain.")
    if result.verdict == "within_margin":
        small = any(one.verdict != "within_margin" for one in result.adjusted)
        which = f"group of at least {wording.min_share(result)}" if small else "group"
        by = listing(dict.fromkeys(name for one in result.adjusted for name in one.attributes))
        return capitalised(
            f"{opening}the data rule out {gap} {scale.margin} for every {which}, by {by}."
            f"{coverage(result)}"
        )
    if row.reason == "part_unexamined" and result.failed_checks and not scale.amount:
        return withheld_lead(result.model_copy(update={"withheld": "check"}))
    if result.verdict == "invalid":
        why = REASONS.get(row.reason, "nothing could be compared")
        return capitalised(f"{opening}{pair_name(row)} cannot be judged: {why}.")
    because = f", as {REASONS[row.reason]}" if row.reason else ""
    return capitalised(
        f"{opening}this log neither shows nor rules out {gap} {scale.margin}{because}."
    )


def _points(scale: Scale, rows: Sequence[AdjustedRow]) -> Iterator[str]:
    """Each group with a significant gap is named, even inside the margin, then the unresolved."""
    result = scale.result
    first_of: dict[tuple[object, ...], AdjustedRow] = {}
    for row in rows:
        if is_significant(row.p_adjusted) and row.verdict != "invalid":
            side = place_name(row.stratum, None), row.verdict, (row.difference or 0) < 0
            first_of.setdefault((*row.attributes, *row.group, *side), row)
    gaps = list(first_of.values())
    for row in gaps[:_IN_FULL]:
        size = SIZE_SENTENCE if scale.amount else SIZE_BELOW_THRESHOLD
        estimate, low, high = row.judged
        words = size.describe(_finding(result, row), scale.margin)
        if row.reason in {"missing_could_explain", "model_dependent"}:
            words = capitalised(REASONS[row.reason])
        elif not scale.amount and (estimate is None or estimate > 1):
            words = "The gap is significant, and in this group's favour"
        interval = scale.interval(low, high)
        yield (
            f"{pair_name(row)}{', adjusted' if scale.basis else ''}: {scale.mean(row.mean)} "
            f"against {scale.mean(row.reference_mean)}, a {'gap' if scale.amount else 'ratio'} of "
            f"{scale.gap(estimate)} "
            f"{adjusted_evidence(None if interval == NO_VALUE else interval, row.p_adjusted)}. "
            f"{words}."
        )
    for kind, is_disparity in (("a disparity", True), ("a significant gap", False)):
        rest = [row for row in gaps[_IN_FULL:] if (row.verdict == "disparity") == is_disparity]
        if rest:
            yield f"There is also {kind} for {listing(map(pair_name, rest), most=4)}."
    unresolved = [row for row in rows if row.verdict in {"inconclusive", "invalid"}]
    if unresolved and result.verdict != "invalid":
        names = [pair_name(row) for row in unresolved if len(row.group) == 1]
        if crossed := len(unresolved) - len(names):
            names.append(counted(crossed, "comparison") + " of combined groups")
        text, first = f"Unresolved: {listing(names, most=5)}.", unresolved[0]
        if result.verdict == "inconclusive" and not first.reason and first.detectable:
            text += f" For {pair_name(first)}, a log of this size would reliably detect only a " + (
                f"gap of {scale.mean(first.detectable)} or more."
                if scale.amount
                else f"ratio of {scale.gap(first.detectable)} or lower."
            )
        yield text
    if through := scale.adjustment.pass_through:
        yield (
            f"The adjusted rates are not averaged over {people(through)} in strata that give "
            "nearly everyone the same outcome, and so say nothing of the screening."
        )
