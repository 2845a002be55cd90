"""What a headline says after the gaps: what the log leaves open, and whom it leaves out."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.audits.impact.comparison import planning_z
from evenhand.audits.impact.presentation.findings import (
    Finding,
    briefly,
)
from evenhand.audits.impact.presentation.wording import (
    cut_rule,
    ratio,
    stratum_noun,
)
from evenhand.audits.impact.result import AuditResult, Strata, Stratified
from evenhand.phrases import (
    counted,
    listing,
    p_equals,
    people,
    percent,
    roughly,
    simulated_share,
)
from evenhand.stats.power import scale_to_detect
from evenhand.stats.verdicts import is_borderline

_MOST_BORDERLINE = 4


def context(result: AuditResult, findings: Sequence[Finding]) -> list[str]:
    return [
        *([] if result.outcome.threshold is None else [f"{cut_rule(result)}."]),
        *_not_compared(result),
        *_open_questions(result, findings),
        *_diagnostics(result),
        *_plain_rule(result),
        *_left_out(result),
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
    for finding in close[:_MOST_BORDERLINE]:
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
            f"{text}No {stratum_noun(result)} holds such a group together with its reference "
            "and both outcomes, so they could not be compared."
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
    scope += f" when every {stratum_noun(result)} is pooled" * bool(result.strata)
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
        f"{stratum_noun(result)}), with {percent(sizes.total() / result.totals.n)} of the "
        "people, had only one group or one outcome. Such strata are uninformative, and add "
        "nothing to a p-value."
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


def unknown_groups(result: AuditResult, findings: Sequence[Finding]) -> Iterator[str]:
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
