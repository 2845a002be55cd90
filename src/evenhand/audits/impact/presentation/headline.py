"""The answer in plain sentences: a lead, then one point to a line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evenhand.audits.impact.presentation.caveats import context, unknown_groups
from evenhand.audits.impact.presentation.findings import (
    Finding,
    names,
    primary_findings,
    row_findings,
)
from evenhand.audits.impact.presentation.wording import (
    gap_evidence,
    group_name,
    ratio,
    ratio_span,
    stratum_noun,
    verb,
    within,
)
from evenhand.audits.impact.result import AuditResult, Gap, Row
from evenhand.phrases import (
    amount,
    counted,
    listing,
    p_equals,
    percent,
    printable,
)
from evenhand.stats.multiplicity import holm
from evenhand.stats.verdicts import ALPHA

_IN_FULL = 4


@dataclass(frozen=True, slots=True)
class Answer:
    """The lines of a headline, in the order of these fields. `exception` ends the first."""

    lead: str
    exception: str
    gaps: list[str]
    context: list[str]
    unknown: list[str]


def headline(result: AuditResult) -> str:
    found = answer(result)
    lines = [found.lead + found.exception, *found.gaps, *found.context, *found.unknown]
    return "\n".join(map(printable, lines))


def answer(result: AuditResult) -> Answer:
    findings = primary_findings(result)
    local = row_findings(t for t in result.tables if t.stratum and any(row.gap for row in t.rows))
    uneven = _uneven(result)
    overall = [*_bottom_line(result, findings), *_gaps(result, findings), *_combined(result)]
    repeats_the_verdict = result.verdict == "disparity" and not uneven
    by_stratum = [*_gaps(result, local, 0 if repeats_the_verdict else _IN_FULL), *uneven]
    return Answer(
        lead=_lead(result, findings),
        exception=_local_exception(result, local),
        gaps=by_stratum + overall if uneven else overall + by_stratum,
        context=context(result, findings),
        unknown=list(unknown_groups(result, findings)),
    )


def _lead(result: AuditResult, findings: Sequence[Finding]) -> str:
    if result.verdict == "disparity":
        found = [finding for finding in findings if finding.judged.verdict == "disparity"]
        named = [finding for finding in found if not finding.crossed] or found
        groups = dict.fromkeys(finding.name for finding in named)
        were = "group was" if len(groups) == 1 else "groups were"
        how = "flagged more often" if result.outcome.adverse else "selected less often"
        subject = f"The {listing(groups, most=4)} {were}"
        return f"{subject} {how} than chance can explain{_at_stages(named)}{within(result)}."
    combined = within(result) + " and combining the results" * bool(result.strata)
    if result.verdict == "within_margin":
        share = f"{result.method.min_share * 100:g}%"
        small = any(f.judged.small and f.judged.verdict == "inconclusive" for f in findings)
        which = f"group of at least {share} of applicants" if small else "group"
        finding = "the data rule out an impact ratio below four-fifths"
        by = listing(_cleared(result, findings))
        return f"By {by}, {finding} for every {which}{combined}."
    if result.verdict == "inconclusive":
        return f"This log neither shows nor rules out a real gap beyond four-fifths{combined}."
    reasons = dict.fromkeys(table.reason for table in result.whole_log_tables() if table.reason)
    why = " ".join(reasons) or f"No {stratum_noun(result)} has two groups and both outcomes."
    return f"This log supports no comparison. {why}"


def _at_stages(found: Sequence[Finding]) -> str:
    """The stages are named only if each of the groups has a disparity at each of them."""
    stages = dict.fromkeys(finding.table.stage for finding in found if finding.table.stage)
    groups = {finding.name for finding in found}
    staged = {(finding.name, finding.table.stage) for finding in found if finding.table.stage}
    if len(staged) < len(groups) * len(stages):
        return ", each at some point in the funnel"
    return f", at the {listing(stages)} stage{'s' * (len(stages) > 1)}" if stages else ""


def _cleared(result: AuditResult, findings: Sequence[Finding]) -> list[str]:
    """The attributes by which some group was found within the margin."""
    found = [finding for finding in findings if finding.judged.verdict == "within_margin"]
    found = [finding for finding in found if not finding.crossed] or found
    return [name for name in result.labels if any(name in one.table.attributes for one in found)]


def _local_exception(result: AuditResult, local: Sequence[Finding]) -> str:
    places = dict.fromkeys(
        f.place.removeprefix(" in ") for f in local if f.row.verdict == "disparity"
    )
    if result.verdict == "disparity" or not places:
        return ""
    return f" But there is a disparity within {listing(places, most=3)}."


def _bottom_line(result: AuditResult, findings: Sequence[Finding]) -> Iterator[str]:
    stages = {finding.table.stage for finding in findings if finding.judged.verdict == "disparity"}
    if stages and None not in stages:
        overall = [finding.judged for finding in findings if finding.table.stage is None]
        deciding = [one for one in overall if one.verdict and not one.small] or overall
        yield (
            "From end to end the result is inconclusive, so the final decisions alone would not "
            "establish this."
            if any(one.verdict == "inconclusive" for one in deciding)
            else "From end to end the funnel shows no disparity, so looking only at the final "
            "decisions would miss this."
        )
    if skipped := [stage.name for stage in result.stages if stage.verdict == "invalid"]:
        yield f"Nothing could be compared at {listing(skipped)}."


def _gaps(result: AuditResult, findings: Sequence[Finding], room: int = _IN_FULL) -> Iterator[str]:
    """Every significant gap is named, even one inside the margin."""
    found = sorted(
        ((finding, gap) for finding in findings if (gap := finding.judged.gap)),
        key=lambda one: (one[0].judged.verdict != "disparity", one[0].crossed, one[1].ratio),
    )

    def parts(finding: Finding) -> set[tuple[object, ...]]:
        labels = zip(finding.table.attributes, finding.row.group, strict=True)
        return {(finding.place, finding.judged.verdict, *label) for label in labels}

    # A crossed group adds little once one of its parts has been described.
    described = {part for finding, _ in found if not finding.crossed for part in parts(finding)}
    rest = []
    for finding, gap in found:
        if room and not (finding.crossed and parts(finding) & described):
            room -= 1
            yield _describe(result, finding, gap)
        else:
            rest.append(finding)
    there = "There"
    if any(finding.table.stratum for finding in rest):
        there = f"Taking each {stratum_noun(result)} on its own (exploratory), there"
    if beyond := [finding for finding in rest if finding.judged.verdict == "disparity"]:
        yield f"{there} is also a disparity for {names(beyond, 20)}."
    if inside := [finding for finding in rest if finding.judged.verdict != "disparity"]:
        yield f"{there} is a significant gap, but not below four-fifths, for {names(inside, 20)}."


def _describe(result: AuditResult, finding: Finding, gap: Gap) -> str:
    row, other = finding.row, finding.table.row(gap.against)
    other_name = group_name(finding.table.attributes, other.group)
    opening = f"{finding.name}{finding.place}"
    if isinstance(finding.judged, Row):
        opening += ", from end to end" if result.stages and not finding.table.stage else ""
        opening += " (exploratory)" if finding.table.stratum else ""
        opening += (
            f": {percent(row.rate)} {verb(result)} ({amount(row.selected)} of {row.n:,}), against "
            f"{percent(other.rate)} for {other_name}."
        )
    else:
        opening += f" against {other_name}{within(result)}."
    if gap.ratio >= result.method.margin:
        size = "The gap is significant, but the ratio is not below four-fifths"
    elif gap.ci_high is not None and gap.ci_high < result.method.margin:
        size = "This is a real gap, and the whole interval is below four-fifths"
    else:
        size = "This is a real gap, of uncertain size"
    name = "ratio of flag rates, lower over higher," if gap.basis == "adverse" else "impact ratio"
    change = "fewer flag" if result.outcome.adverse else "more selection"
    return (
        f"{opening} The {name} is {ratio(gap.ratio)} {gap_evidence(gap)}. {size}. Matching the "
        f"better rate would take about {counted(round(gap.shortfall_to_reference), change)}."
    )


def _combined(result: AuditResult) -> Iterator[str]:
    """With a single comparison, its figures are the answer, significant or not."""
    if len(result.stratified) == 1 and not (one := result.stratified[0]).gap and one.p_value:
        value, low, high = one.judged
        if value is None:
            return
        scope = ", from end to end" * bool(result.stages) + within(result)
        yield (
            f"{group_name(one.attributes, one.group)} against "
            f"{group_name(one.attributes, one.reference)}{scope}: ratio {ratio(value)} "
            f"(95% interval {ratio_span(low, high)}; {p_equals(one.p_value)})."
        )


def _uneven(result: AuditResult) -> list[str]:
    tested = [one for one in result.stratified if one.homogeneity_p is not None]
    adjusted = holm([one.homogeneity_p or 0.0 for one in tested])
    uneven = [(one, p) for one, p in zip(tested, adjusted, strict=True) if p <= ALPHA]
    if not uneven:
        return []
    pairs = (
        " against ".join(group_name(one.attributes, group) for group in (one.group, one.reference))
        for one, _ in uneven
    )
    return [
        f"The gap differs from one {stratum_noun(result)} to another for {listing(pairs, most=3)} "
        f"(Breslow-Day test, {'smallest ' * (len(uneven) > 1)}adjusted "
        f"{p_equals(min(p for _, p in uneven))}), so read the results for each before the "
        "combined one."
    ]
