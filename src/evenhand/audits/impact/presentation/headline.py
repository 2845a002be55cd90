"""The answer in plain sentences: a lead, then one point to a line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evenhand.audits.impact.comparison import planning_z
from evenhand.audits.impact.presentation.findings import (
    Finding,
    briefly,
    names,
    primary_findings,
    row_findings,
)
from evenhand.audits.impact.presentation.wording import (
    cut_rule,
    gap_evidence,
    group_name,
    ratio,
    ratio_span,
    table_name,
    verb,
    within,
)
from evenhand.audits.impact.result import AuditResult, Gap, Row, Strata, Stratified
from evenhand.phrases import (
    amount,
    counted,
    listing,
    p_equals,
    people,
    percent,
    printable,
    roughly,
    simulated_share,
)
from evenhand.stats.multiplicity import holm
from evenhand.stats.power import scale_to_detect
from evenhand.stats.verdicts import ALPHA, is_borderline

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
    by_stratum = [*uneven, *_gaps(result, local, 0 if repeats_the_verdict else _IN_FULL)]
    return Answer(
        lead=_lead(result, findings),
        exception=_local_exception(result, local),
        gaps=by_stratum + overall if uneven else overall + by_stratum,
        context=[
            *([] if result.outcome.threshold is None else [f"{cut_rule(result)}."]),
            *_not_compared(result),
            *_open_questions(result, findings),
            *_diagnostics(result),
            *_plain_rule(result),
            *_left_out(result),
        ],
        unknown=list(_unknown(result, findings)),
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
    if result.verdict == "within_margin":
        share = f"{result.method.min_share * 100:g}%"
        small = any(f.judged.small and f.judged.verdict == "inconclusive" for f in findings)
        which = f"group of at least {share} of applicants" if small else "group"
        finding = "the data rule out an impact ratio below four-fifths"
        by = listing(_cleared(result, findings))
        combined = within(result) + " and combining the results" * bool(result.strata)
        return f"By {by}, {finding} for every {which}{combined}."
    if result.verdict == "inconclusive":
        return (
            f"This log neither shows nor rules out a real gap beyond four-fifths{within(result)}."
        )
    reasons = dict.fromkeys(table.reason for table in result.whole_log_tables() if table.reason)
    why = " ".join(reasons) or f"No {_stratum(result)} has two groups and both outcomes."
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


def _stratum(result: AuditResult) -> str:
    """What a stratum is, in the user's words: `job`."""
    return table_name(result.strata.columns) if result.strata else "table"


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
        there = f"Taking each {_stratum(result)} on its own (exploratory), there"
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
        f"The gap differs from one {_stratum(result)} to another for {listing(pairs, most=3)} "
        f"(Breslow-Day test, {'smallest ' * (len(uneven) > 1)}adjusted "
        f"{p_equals(min(p for _, p in uneven))}), so read the results for each before the "
        "combined one."
    ]


def _not_compared(result: AuditResult) -> Iterator[str]:
    for table in result.whole_log_tables():
        if len(table.attributes) == 1 and table.reason and result.verdict != "invalid":
            scope = " from end to end" * bool(result.stages)
            yield f"Nothing could be compared by {table.attributes[0]}{scope}. {table.reason}"


def _open_questions(result: AuditResult, findings: Sequence[Finding]) -> Iterator[str]:
    if result.verdict == "invalid":
        return
    unresolved = [finding for finding in findings if finding.judged.verdict == "inconclusive"]
    close = [f for f in unresolved if f.judged.gap is None and is_borderline(f.judged.p_adjusted)]
    for finding in close[:_IN_FULL]:
        yield (
            f"The gap for {finding.name}{finding.place} is borderline: its adjusted "
            f"{p_equals(finding.judged.p_adjusted or 0)}."
        )
    large = [finding for finding in unresolved if not finding.judged.small]
    somewhere = " at some stages" if result.stages else ""
    if result.verdict == "disparity":
        found = {finding.name for finding in findings if finding.judged.verdict == "disparity"}
        large = [finding for finding in large if finding.name not in found]
    if result.verdict == "inconclusive":
        yield _power(result, large or _deciding_small(unresolved, findings))
    elif large:
        yield f"The data cannot tell either way{somewhere} for {briefly(large)}."
    if small := [finding for finding in unresolved if finding.judged.small]:
        yield (
            f"Small groups, each under {result.method.min_share * 100:g}% of the people compared, "
            f"are unresolved{somewhere}: {briefly(small)}."
        )


def _deciding_small(unresolved: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    """Small groups leave a verdict open only where no large group has one."""
    settled = {f.table.stage for f in findings if f.judged.verdict and not f.judged.small}
    return [finding for finding in unresolved if finding.table.stage not in settled]


def _power(result: AuditResult, unresolved: Sequence[Finding]) -> str:
    if not unresolved:
        return "The reference group itself may be below four-fifths of the highest rate."
    text = f"Unresolved: {briefly(unresolved)}. "
    if all(isinstance(f.judged, Stratified) and not f.judged.informative for f in unresolved):
        return (
            f"{text}No {_stratum(result)} holds such a group together with its reference and both "
            "outcomes, so they could not be compared."
        )
    best = max(unresolved, key=lambda finding: finding.judged.detectable or 0)
    if round(best.judged.detectable or 0, 2):
        text += (
            f"A log of this size would reliably detect only a ratio of "
            f"{ratio(best.judged.detectable)} or lower for {best.name}{best.place}"
            f"{', and only larger gaps for the others' if len(unresolved) > 1 else ''}."
        )
    else:
        text += "A log of this size could miss even a ratio of zero."
    critical, margin = result.method.critical_z, result.method.margin
    suspects = [
        (z, finding)
        for finding in unresolved
        if (z := finding.judged.z)
        and (seen := finding.judged.judged[0]) is not None
        and seen < margin
    ]
    if suspects and critical:
        z, suspect = min(suspects, key=lambda one: one[0])
        if (scale := scale_to_detect(z, planning_z(critical))) > 1:
            text += (
                f" If the gap seen for {suspect.name}{suspect.place} is as large as it looks, a "
                f"log of about {roughly(result.totals.n * scale)} people would show it."
            )
    needed = result.method.n_to_settle
    if needed and needed > result.totals.n:
        text += f" If the true rates are equal, about {roughly(needed)} people would settle it."
    elif needed:
        text += " The estimates lie near four-fifths, so only a far larger log would settle it."
    return text


def _diagnostics(result: AuditResult) -> list[str]:
    if not result.has_diagnostics():
        return []
    from evenhand.audits.impact.diagnostics.presentation import headline_points

    return headline_points(result)


def _plain_rule(result: AuditResult) -> Iterator[str]:
    rule = result.four_fifths
    if rule.any_below is None or result.verdict == "invalid":
        return
    rows = [row for table in result.whole_log_tables() for row in table.rows]
    shown = _groups(sum(bool(row.below_four_fifths) for row in rows))
    strict = _groups(sum(bool(row.below_four_fifths_strict) for row in rows))
    # A reference of the user's choosing must not soften the rule, so the highest rate comes first.
    named = bool(result.manifest.settings.get("reference")) and shown != strict
    how = ", which compares the shares not flagged," * result.outcome.adverse
    scope = " from end to end" * bool(result.stages)
    scope += f" when every {_stratum(result)} is pooled" * bool(result.strata)
    text = f"The plain four-fifths rule{how} finds {strict if named else shown} below its line"
    text += f"{scope}{', measured against the highest rate' * named}."
    if not result.strata:
        chance = simulated_share((rule.strict if named else rule).chance)
        text += (
            " If all groups were treated alike, a log like this would have such a group "
            f"{chance} of the time."
        )
    if named:
        text += f" Against the reference that was named, it finds {shown}."
    elif rule.strict.any_below and not rule.any_below:
        text += f" Against the highest rate of all, that of a small group, it finds {strict}."
    yield text


def _groups(count: int) -> str:
    return counted(count, "group") if count else "no group"


def _left_out(result: AuditResult) -> Iterator[str]:
    if (strata := result.strata) and strata.uninformative:
        yield _uninformative(result, strata)
    if left_out := result.totals.left_out:
        lacking = "score" if left_out.keys() == {"no_score"} else "decision"
        yield f"Left out for having no {lacking}: {people(sum(left_out.values()))}."


def _uninformative(result: AuditResult, strata: Strata) -> str:
    tables = [table for table in result.tables if table.stratum]
    informative = {str(table.stratum) for table in tables if table.reason is None}
    idle = [table for table in tables if str(table.stratum) not in informative]
    sizes: Counter[str] = Counter()
    for table in idle:
        sizes |= {str(table.stratum): table.unknown + sum(row.n for row in table.rows)}
    text = (
        f"{strata.uninformative:,} of {counted(strata.count, 'stratum', 'strata')} (one for each "
        f"{_stratum(result)}), with {percent(sizes.total() / result.totals.n)} of the people, had "
        "only one group or one outcome. Such strata are uninformative, and add nothing to a "
        "p-value."
    )
    on_flags = {one.basis == "adverse" for one in result.stratified}
    if any(
        all((row.rate if flags else row.favourable_rate) == 1 for row in table.rows)
        for table in idle
        for flags in on_flags
        if len(table.rows) > 1
    ):
        text += " Those with one outcome can still pull the combined ratio towards 1."
    return text


def _unknown(result: AuditResult, findings: Sequence[Finding]) -> Iterator[str]:
    shares = [
        f"{table.attributes[0]} for {people(table.unknown)} ({percent(table.unknown / total)})"
        for table in result.whole_log_tables()
        if len(table.attributes) == 1 and table.unknown
        if (total := table.unknown + sum(row.n for row in table.rows))
    ]
    if shares:
        yield (
            f"The log does not give {listing(shares, last='or')}, so they are left out of those "
            f"comparisons.{_overturn(result, findings)}"
        )


def _overturn(result: AuditResult, findings: Sequence[Finding]) -> str:
    """Whether some assignment of the unknown would move the deciding ratios across four-fifths."""
    if result.verdict not in {"disparity", "within_margin"}:
        return ""
    if result.strata:
        bounded = any(row.bounds for table in result.whole_log_tables() for row in table.rows)
        return bounded * (
            " The report's worst cases for them are for the pooled ratios, not for this verdict."
        )
    points = [f.table.tipping_point for f in findings if f.table.verdict == result.verdict]
    if result.verdict == "within_margin":
        if needed := min(filter(None, points), default=None):
            return (
                f" They could overturn this result: in the worst case, {needed:,} of them would "
                "take a group below four-fifths."
            )
        return _could_not_fail(result)
    if all(points):
        return (
            " In the worst case they might overturn this result, but it would take at least "
            f"{max(filter(None, points)):,} of them to bring the ratios up to four-fifths."
        )
    return (
        " Whatever their groups, at least one group with a disparity would stay below four-fifths."
    )


def _could_not_fail(result: AuditResult) -> str:
    """Tipping points are sought among large groups, and only in tables that are within margin."""
    tables = [*result.whole_log_tables(), *(t for stage in result.stages for t in stage.tables)]
    tables = [table for table in tables if table.unknown]
    if any(t.verdict != "within_margin" for t in tables if len(t.attributes) == 1 and not t.stage):
        return ""
    text = " Whatever their groups, they could not take the observed ratios below four-fifths"
    if any(row.small for table in tables for row in table.rows):
        share = f"{result.method.min_share * 100:g}%"
        return f"{text} among groups of at least {share}. Smaller groups are not covered."
    return f"{text}."
