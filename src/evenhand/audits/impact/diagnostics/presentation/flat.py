"""The diagnostics as flat, unrounded tables. Every row of a table has the same columns."""

from collections.abc import Iterable, Iterator, Sequence

from evenhand.audits.impact.diagnostics.records import ErrorRates, Figure, Rate, RateGap
from evenhand.audits.impact.result import AuditResult
from evenhand.report.document import Dataset, Value
from evenhand.report.manifest import Record

Flat = dict[str, Value]

_RATES = (
    "base_rate",
    "tpr",
    "fpr",
    "fnr",
    "tnr",
    "precision",
    "negative_predictive_value",
    "accuracy",
)


def datasets(result: AuditResult) -> dict[str, Dataset]:
    found: dict[str, Dataset] = {}
    if scores := result.scores:
        found["scores"] = [_joined(t, row) for t in scores.tables for row in t.rows]
        found["threshold_sweep"] = [_joined(p, row) for p in scores.sweep for row in p.rows]
        found["cutoffs"] = [
            {"selection": name} | _flat(one)
            for name in ("current", "stricter", "looser")
            if (one := getattr(scores.alternatives, name))
        ]
    if result.error_rates:
        found["error_rates"] = list(_error_rates(result.error_rates))
        found["calibration"] = list(_calibration(result.error_rates))
    if proxies := result.proxies:
        found["proxies"] = [_flat(proxy) for proxy in proxies.features]
        found["proxy_means"] = [
            _part(proxy, ("feature", "attribute", "reference")) | _flat(row)
            for proxy in proxies.features
            for row in proxy.rows
        ]
    if result.flips:
        found["flips"] = [_joined(t, row) for t in result.flips.tables for row in t.rows]
    return {name: rows for name, rows in found.items() if rows}


def _error_rates(errors: ErrorRates) -> Iterator[Flat]:
    for table in errors.tables:
        for row in table.rows:
            for name in _RATES:
                yield (
                    _part(table, ("attributes", "reference", "largest"))
                    | _part(row, ("group", "missing"))
                    | {"measure": name}
                    | _part(getattr(row, name), Rate.model_fields)
                    | _part(row.gaps.get(name), RateGap.model_fields, "gap_")
                    | _part(row.gaps_to_largest.get(name), RateGap.model_fields, "gap_to_largest_")
                )


def _calibration(errors: ErrorRates) -> Iterator[Flat]:
    for table in errors.tables:
        for row in table.rows:
            if fit := row.calibration:
                yield (
                    _part(table, ["attributes"])
                    | _part(row, ["group"])
                    | _part(fit, ("n", "mean_score", "base_rate", "brier_score", "reason"))
                    | _part(fit.slope, Figure.model_fields, "slope_")
                    | _part(fit.intercept, Figure.model_fields, "intercept_")
                )


def _joined(table: Record, row: Record) -> Flat:
    return _flat(table) | _part(row, ["group"]) | _flat(row)


def _flat(record: Record) -> Flat:
    return _part(record, (name for name in type(record).model_fields if name != "rows"))


def _part(record: Record | None, names: Iterable[str], prefix: str = "") -> Flat:
    values = ((name, getattr(record, name) if record else None) for name in names)
    return {prefix + name: _value(value) for name, value in values}


def _value(value: Value | Sequence[str]) -> Value:
    return value if value is None or isinstance(value, str | int | float) else " + ".join(value)
