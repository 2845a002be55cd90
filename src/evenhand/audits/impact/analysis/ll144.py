"""The summary of a bias audit under New York City's Local Law 144 (6 RCNY 5-300 to 5-303)."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import product

from evenhand.audits.impact import model
from evenhand.audits.impact.log.attributes import Attribute
from evenhand.audits.impact.log.records import Log
from evenhand.audits.impact.options import AuditOptions
from evenhand.errors import InputError
from evenhand.options import flag
from evenhand.phrases import listing, quoted
from evenhand.vocabulary.groups import RACES, SEXES

_LARGEST_EXCLUSION = 0.02
_REQUIRED = ("audit_date", "first_use_date", "data_source", "data_explanation")
_ADVISED = ("employer", "tool", "positions", "auditor")
LL144_DETAILS = (*_REQUIRED, *_ADVISED, "test_data_reason", "exclusion_justification")
_INFERRED = re.compile(
    r"bi[f]?sg|infer|imput|predict|pred\b|estimat|guess|synthetic|fake|cohort", re.I
)
_PROHIBITED = (
    "A Local Law 144 audit may not use imputed, inferred or synthetic demographics "
    "(the city's FAQ of 29 June 2023, III.6)."
)


def strict_options(options: AuditOptions) -> AuditOptions:
    """The rule compares with the highest rate of all, unless the auditor excludes small groups."""
    if options.synthetic_groups:
        raise InputError(f"{_PROHIBITED} Leave out --synthetic-groups.")
    for column in options.group:
        _refuse_inferred(column)
    if "min_share" not in options.model_fields_set:
        return options.model_copy(update={"min_share": 0.0})
    if options.min_share > _LARGEST_EXCLUSION:
        raise InputError(
            "Local Law 144 lets an auditor exclude only categories under 2% of the data "
            "(6 RCNY 5-301(d)). Give --min-share 0.02 or less."
        )
    return options


def summarise(
    log: Log, tables: Sequence[model.ImpactTable], options: AuditOptions
) -> model.LL144Summary:
    """The three tables that the rule requires, and the details supplied and still missing.

    A table of counts is taken to say only what it has a row for.
    """
    attributes, blank = log.attributes, None if log.roles.applicants else 0
    sex, race = _column(attributes, "sex", SEXES), _column(attributes, "race", RACES)
    wanted: dict[str, tuple[list[str], list[tuple[str, ...]]]] = {
        "Sex": ([sex], list(product(SEXES))),
        "Race/ethnicity": ([race], list(product(RACES))),
        "Intersectional": ([sex, race], list(product(SEXES, RACES))),
    }
    summary = []
    for name, (columns, categories) in wanted.items():
        source = next((table for table in tables if set(table.attributes) == set(columns)), None)
        summary.append(_table(name, columns, categories, source, options, blank))
    excluded = any(row.excluded for table in summary for row in table.rows)
    missing, advised = missing_details(options.model_dump(), excluded=excluded)
    return model.LL144Summary(
        tables=summary,
        missing=list(map(flag, missing)),
        advised=list(map(flag, advised)),
        **options.model_dump(include=set(LL144_DETAILS)),
    )


def missing_details(given: Mapping[str, object], *, excluded: bool) -> tuple[list[str], list[str]]:
    """The options not yet given that the rule requires, and those that are advised."""
    unset = [name for name in LL144_DETAILS if not str(given.get(name) or "").strip()]
    required = [*_REQUIRED, *(["exclusion_justification"] if excluded else [])]
    return [name for name in unset if name in required], [n for n in unset if n in _ADVISED]


def _refuse_inferred(column: str) -> None:
    if _INFERRED.search(column.replace("_", " ")):
        raise InputError(
            f"{_PROHIBITED} Column {quoted(column)} is named like an estimate. Use what people "
            "reported of themselves."
        )


def _column(attributes: Sequence[Attribute], kind: str, categories: Sequence[str]) -> str:
    columns = [a.name for a in attributes if a.kind == kind and {*a.groups} & {*categories}]
    if len(columns) != 1:
        raise InputError(
            f"Local Law 144 needs one column of {kind}, with categories such as {categories[1]}; "
            f"the audit has {listing(map(quoted, columns)) or 'none'}. Name the columns with "
            "--group, and translate codes with --map."
        )
    _refuse_inferred(columns[0])
    return columns[0]


def _table(
    name: str,
    columns: list[str],
    categories: list[tuple[str, ...]],
    source: model.ImpactTable | None,
    options: AuditOptions,
    blank: int | None,
) -> model.CategoryTable:
    """`blank` is the size of a category that has no row."""
    rows: dict[tuple[str, ...], model.ImpactRow] = {}
    omitted: dict[tuple[str, ...], int | None] = {}
    unknown = None
    if source:
        order = [source.attributes.index(column) for column in columns]
        rows = {tuple(row.group[at] for at in order): row for row in source.rows}
        omitted = {tuple(o.group[at] for at in order): o.n for o in source.not_supplied if o.group}
        if all(one.group or one.n is not None for one in source.not_supplied):
            unknown = source.unknown
    total = sum(row.n for row in rows.values())

    def is_excluded(row: model.ImpactRow) -> bool:
        return row.n < Fraction(str(options.min_share)) * total

    def highest(groups: Sequence[tuple[str, ...]]) -> tuple[str, ...] | None:
        return max(groups, key=lambda group: (rows[group].rate, rows[group].n), default=None)

    present = [group for group in categories if group in rows]
    reference = highest([group for group in present if not is_excluded(rows[group])])
    best = rows[reference] if reference else None

    def category(group: tuple[str, ...]) -> model.Category:
        required = group in categories
        if (row := rows.get(group)) is None:
            n = omitted.get(group, blank)
            return model.Category(group=list(group), required=required, n=n, selected=blank)
        ratio = None
        if best is not None and best.selected and not is_excluded(row):
            ratio = row.selected * best.n / (best.selected * row.n)
        return model.Category(
            group=list(group),
            required=required,
            n=row.n,
            selected=row.selected,
            rate=row.rate,
            impact_ratio=ratio,
            excluded=is_excluded(row),
        )

    unexcluded = highest(present)
    return model.CategoryTable(
        name=name,
        attributes=columns,
        n=total,
        unknown=unknown,
        reference=list(reference) if reference else None,
        reference_without_exclusion=list(unexcluded) if unexcluded else None,
        rows=[category(group) for group in dict.fromkeys([*categories, *rows, *omitted])],
    )
