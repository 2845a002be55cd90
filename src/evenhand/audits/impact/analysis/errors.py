"""Decisions against the truth: error rates, their gaps, and calibration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from itertools import product

import numpy as np
import polars as pl

from evenhand.audits.impact import model
from evenhand.audits.impact.analysis.counts import number
from evenhand.audits.impact.analysis.grouping import Grouping, by_outcome
from evenhand.phrases import people, percent, quoted
from evenhand.stats.arrays import Floats, Ints
from evenhand.stats.calibration import FEWEST, brier_score, calibration_line
from evenhand.stats.families import Evidence, adjust, verdict_of
from evenhand.stats.hypergeometric import exact_tails
from evenhand.stats.proportions import difference_interval, wilson_interval
from evenhand.stats.rates import Count
from evenhand.stats.weighted import tally

_MARGIN = 0.05
_TESTED = ("base_rate", "tpr", "fpr", "precision", "negative_predictive_value", "accuracy")
_MIRRORS = {"fnr": "tpr", "tnr": "fpr"}
_UNEVEN = 0.1


@dataclass(frozen=True, slots=True)
class Confusion:
    """People by decision and label, and those of each decision who have no label."""

    tp: Count
    fp: Count
    fn: Count
    tn: Count
    selected_missing: Count = 0
    rejected_missing: Count = 0

    @property
    def one_sided(self) -> bool:
        """Whether only one decision has labels, as when only those hired are ever rated."""
        selected, rejected = self.tp + self.fp, self.fn + self.tn
        return bool(
            (selected and not rejected and self.rejected_missing)
            or (rejected and not selected and self.selected_missing)
        )

    def fractions(self) -> dict[str, tuple[Count, Count]]:
        """Each rate as a count and its denominator, which is zero if the rate is undefined."""
        tp, fp, fn, tn = self.tp, self.fp, self.fn, self.tn
        of_both = {
            "base_rate": (tp + fn, tp + fp + fn + tn),
            "tpr": (tp, tp + fn),
            "fpr": (fp, fp + tn),
            "fnr": (fn, tp + fn),
            "tnr": (tn, fp + tn),
            "accuracy": (tp + tn, tp + fp + fn + tn),
        }
        if self.one_sided:
            of_both = dict.fromkeys(of_both, (0, 0))
        return of_both | {"precision": (tp, tp + fp), "negative_predictive_value": (tn, fn + tn)}


def error_rates(
    records: pl.DataFrame, groupings: Sequence[Grouping], column: str, tied_share: Fraction
) -> tuple[model.ErrorRates, list[str]]:
    """Each group's error rates and gaps against the label `column`, and warnings about it."""
    label = pl.col("label")
    kinds = (label == 1, label == 0, label.is_null())
    cells = [part for kind in kinds for part in by_outcome(records, kind)]
    why_not = _why_not_calibration(records)
    scores = None if why_not else records["score"].to_numpy()
    truths = np.stack([cells[0], cells[0] + cells[3]])

    def errors(confusion: Confusion, part: Ints | slice) -> model.Errors:
        fit = None if scores is None else _calibration(scores[part], truths[:, part])
        return _errors(confusion, fit)

    rows = []
    for grouping in groupings:
        sums = zip(*(grouping.sums(part)[:-1] for part in cells), strict=True)
        parts = zip(sums, grouping.split(), strict=True)
        rows.append([errors(_confusion(counts, tied_share), part) for counts, part in parts])
    family = len(_TESTED) * sum(grouping.pairs for grouping in groupings)
    gaps = _gaps(rows, groupings, family)
    everyone = _confusion([int(part.sum()) for part in cells], tied_share)
    rates = model.ErrorRates(
        column=column,
        margin=_MARGIN,
        comparisons=family,
        overall=errors(everyone, slice(None)),
        tables=[
            model.ErrorTable(
                attributes=grouping.table.attributes,
                reference=grouping.table.reference,
                largest=None if grouping.largest is None else grouping.groups[grouping.largest],
                unknown=grouping.sums(truths[1])[-1],
                rows=[
                    model.ErrorRow(
                        group=group,
                        gaps=gaps.get((table, row, grouping.reference), {}),
                        gaps_to_largest=gaps.get((table, row, grouping.largest), {}),
                        **dict(rows[table][row]),
                    )
                    for row, group in enumerate(grouping.groups)
                ],
            )
            for table, grouping in enumerate(groupings)
        ],
        calibration_reason=why_not,
    )
    return rates, list(_label_warnings(everyone, column))


def _confusion(counts: Sequence[int], tied_share: Fraction) -> Confusion:
    """From all, selected and tied among the positive, the negative and the unlabelled."""
    tp, fp, blank = (counts[start + 1] + counts[start + 2] * tied_share for start in (0, 3, 6))
    return Confusion(tp, fp, counts[0] - tp, counts[3] - fp, blank, counts[6] - blank)


def _errors(confusion: Confusion, calibration: model.Calibration | None) -> model.Errors:
    rates = {name: _rate(*pair) for name, pair in confusion.fractions().items()}
    n = int(confusion.tp + confusion.fp + confusion.fn + confusion.tn)
    reason = None if n else "Nobody has a label."
    if confusion.one_sided:
        reason = "Only people with one of the two decisions have a label."
    missing = int(confusion.selected_missing + confusion.rejected_missing)
    return model.Errors(n=n, missing=missing, calibration=calibration, reason=reason, **rates)


def _rate(count: Count, n: Count) -> model.Proportion | None:
    if not n:
        return None
    return model.Proportion(
        count=number(count), n=number(n), **asdict(wilson_interval(float(count), float(n)))
    )


def _gaps(
    rows: Sequence[Sequence[model.Errors]], groupings: Sequence[Grouping], family: int
) -> Mapping[tuple[int, int, int | None], dict[str, model.RateGap]]:
    """Gaps by the positions of the table, the row, and the row that it is compared with."""
    pairs: dict[tuple[int, int, int, str], tuple[float, float, float, float]] = {}
    for table, grouping in enumerate(groupings):
        references = [row for row in (grouping.reference, grouping.largest) if row is not None]
        for against, row in product(references, range(len(rows[table]))):
            for name in (*_TESTED, *_MIRRORS):
                rate, other = getattr(rows[table][row], name), getattr(rows[table][against], name)
                if rate and other and row not in (against, grouping.reference):
                    pairs[table, row, against, name] = (rate.count, rate.n, other.count, other.n)
    tested = [key for key in pairs if key[-1] in _TESTED]
    raw = _fisher([pairs[key] for key in tested])
    p_values = dict(zip(tested, zip(raw, adjust(raw, size=family), strict=True), strict=True))
    gaps: dict[tuple[int, int, int | None], dict[str, model.RateGap]] = {}
    for (table, row, against, name), counts in pairs.items():
        p, p_adjusted = p_values[table, row, against, _MIRRORS.get(name, name)]
        gap = difference_interval(*counts)
        evidence = Evidence(
            # Rounding keeps a gap of exactly five points from landing beyond the margin.
            estimate=round(gap.estimate, 12),
            ci_low=gap.ci_low,
            ci_high=gap.ci_high,
            p_value=p_adjusted,
            margin=(-_MARGIN, _MARGIN),
        )
        gaps.setdefault((table, row, against), {})[name] = model.RateGap(
            **asdict(gap), p_value=p, p_adjusted=p_adjusted, verdict=verdict_of(evidence)
        )
    return gaps


def _fisher(tables: Sequence[Sequence[float]]) -> list[float | None]:
    """Two-sided p-values for rows of (a, n, c, m), with shared places rounded to whole people."""
    counts = np.rint(np.array(tables, dtype=np.float64).reshape(-1, 4)).astype(np.int64)
    usable = (counts[:, 1] > 0) & (counts[:, 3] > 0)
    p_values = iter(exact_tails(*counts[usable].T).no_likelier.tolist() if usable.any() else [])
    return [min(1.0, next(p_values)) if ok else None for ok in usable]


def _why_not_calibration(records: pl.DataFrame) -> str | None:
    if "score" not in records.columns:
        return "Calibration needs a column of probabilities (--score)."
    scores = records["score"].drop_nulls().to_numpy()
    if scores.size and (scores.min() < 0 or scores.max() > 1):
        return (
            f"Calibration needs probabilities, and the scores run from {scores.min():g} to "
            f"{scores.max():g}."
        )
    if not ((scores > 0) & (scores < 1)).any():
        return "Calibration needs probabilities, and no score lies strictly between 0 and 1."
    return None


def _calibration(scores: Floats, truths: Ints) -> model.Calibration | None:
    kept = ~np.isnan(scores) & (truths[1] > 0)
    if not kept.any():
        return None
    values, (events, n) = tally(scores[kept], truths[:, kept])
    total, line = int(n.sum()), calibration_line(values, events, n)
    reason = None
    if total < FEWEST:
        reason = f"Fewer than {FEWEST} people."
    elif events.sum() in (0, total):
        reason = "Everyone has the same label."
    elif line is None:
        reason = "The scores do not vary, or they separate the labels completely."
    return model.Calibration(
        n=total,
        mean_score=float((values * n).sum() / total),
        base_rate=float(events.sum() / total),
        brier_score=brier_score(values, events, n),
        slope=model.IntervalEstimate(**asdict(line.slope)) if line else None,
        intercept=model.IntervalEstimate(**asdict(line.intercept)) if line else None,
        reason=reason,
    )


def _label_warnings(everyone: Confusion, column: str) -> Iterator[str]:
    selected, rejected = everyone.tp + everyone.fp, everyone.fn + everyone.tn
    name = quoted(column)
    if not selected + rejected:
        yield (f"Nobody with a decision has a value in {name} (--label).")
    elif everyone.one_sided:
        yield (
            f"{name} is known only for people who were {'' if selected else 'not '}selected, so "
            "error rates that need both decisions are not given."
        )
    elif selected and rejected:
        first = float(selected / (selected + everyone.selected_missing))
        second = float(rejected / (rejected + everyone.rejected_missing))
        if abs(first - second) > _UNEVEN:
            yield (
                f"{name} is known for {percent(first)} of those selected and {percent(second)} of "
                f"the others. Error rates describe only these {people(float(selected + rejected))}"
                ", and may be far from those of everyone."
            )
        gap = difference_interval(*map(float, (everyone.tp, selected, everyone.fn, rejected)))
        if gap.ci_high < 0:
            yield (
                f"{name} is yes less often for those selected than for the others. Error rates "
                "take yes to mean that a person should have been selected (with --adverse, "
                "flagged): check that the column is not the other way round."
            )
