"""Proxy strength, as a report shows it."""

from evenhand.audits.impact.diagnostics.presentation.wording import (
    digits_for,
    pooling,
    signed,
)
from evenhand.audits.impact.diagnostics.records import Proxy
from evenhand.audits.impact.presentation.wording import GROUP
from evenhand.audits.impact.result import AuditResult
from evenhand.phrases import amount, fixed, listing, quoted
from evenhand.report.document import Column, Paragraph, Section, Table

_STRONG = 0.3
_ENOUGH = 200  # with fewer people, chance alone can make a feature look strong
_MOST_BRIEF = 10


def points(result: AuditResult) -> list[str]:
    strong = [
        f"{quoted(proxy.feature)} for {proxy.attribute} ({fixed(proxy.strength)})"
        for proxy in (result.proxies.features if result.proxies else [])
        if (proxy.strength or 0) >= _STRONG and proxy.n >= _ENOUGH
    ]
    if not strong:
        return []
    return [
        f"Possible proxies, with their strength from 0 to 1: {listing(strong, most=3)}. This does "
        "not show that the decisions use them."
    ]


def sections(result: AuditResult) -> list[Section]:
    if result.proxies is None:
        return []
    found = result.proxies.features
    note = (
        "Strength runs from 0 (reveals nothing) to 1 (reveals the group); by convention 0.1 is "
        "weak, 0.3 moderate and 0.5 strong." + pooling(result)
    )
    brief = [_strengths("How much each feature reveals about a group", found[:_MOST_BRIEF], note)]
    weaker = [_strengths("Weaker features", found[_MOST_BRIEF:], "")] * (len(found) > _MOST_BRIEF)
    method = Paragraph(
        "Strength is the correlation ratio for numbers and Cramér's V for categories, each "
        "corrected for what chance would give. A dash means that the feature or the group does not "
        "vary, or is different for everyone. Features are taken one at a time: several weak ones "
        "can together reveal a group. A proxy matters only if the decisions use it, which this "
        "does not test. Numbers are compared by their means, unless the column is named as a code, "
        "such as a ZIP code."
    )
    means = [_means(proxy) for proxy in found[:_MOST_BRIEF] if proxy.rows]
    return [Section("Proxies", brief, [method, *weaker, *means])]


def _strengths(caption: str, proxies: list[Proxy], note: str) -> Table:
    columns = [
        Column("Feature", numeric=False),
        Column("Reveals", numeric=False),
        Column("Strength"),
        Column("People"),
        Column("Feature blank", optional=1),
        Column("Group unknown", optional=2),
    ]
    rows = [
        [p.feature, p.attribute, fixed(p.strength), *map(amount, (p.n, p.missing, p.unknown))]
        for p in proxies
    ]
    return Table(caption, columns, rows, note)


def _means(proxy: Proxy) -> Table:
    digits = digits_for(max(abs(row.mean) for row in proxy.rows))
    titles = ("People", "Mean", "Gap", "Gap in standard deviations", "Correlation with group")
    rows = [
        [
            row.group[0],
            amount(row.n),
            fixed(row.mean, digits),
            "reference" if row.group == proxy.reference else signed(row.mean_difference, digits),
            signed(row.standardised_difference, 2),
            signed(row.correlation, 2),
        ]
        for row in proxy.rows
    ]
    return Table(
        f"{quoted(proxy.feature)} by {proxy.attribute}", [GROUP, *map(Column, titles)], rows
    )
