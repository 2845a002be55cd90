"""Two groups' outcomes and their gaps, from arrays of decisions and probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evenhand.audits.impact.analysis.errors import Confusion
from evenhand.errors import InputError
from evenhand.stats.arrays import Bools, Floats

Summary = dict[str, float | None]

_RATES = ("tpr", "fpr", "fnr", "tnr", "precision", "negative_predictive_value")
_DIFFERENCES = ("selection_rate", "tpr", "fpr", "precision", "mean_score", "brier_score")
_RATIOS = {"selection_rate": "selection_rate", "predictive_parity": "precision"}


def group_outcome_summary(df: Any, yhat: ArrayLike, proba: ArrayLike) -> dict[str, Summary]:
    """Selection and error rates under `group_0` and `group_1`. An undefined rate is `None`.

    These are point estimates; `evenhand.audit(..., label=...)` adds intervals and tests. Each
    has `n`, `base_rate`, `selection_rate`, `mean_score`, `tpr`, `fpr`, `fnr`, `tnr`, `precision`,
    `negative_predictive_value` and `brier_score`.

    Args:
        df: A data frame or mapping with the 0/1 columns `group` and `label`.
        yhat: Each row's 0/1 decision, matched by position.
        proba: Each row's probability of label 1, matched by position.

    Raises:
        InputError: A column is absent, a length differs, or a value is missing or out of range.
    """
    columns = getattr(df, "column_names", None) or list(getattr(df, "columns", df))
    for name in ("group", "label"):
        if name not in columns:
            raise InputError(f'df needs a 0/1 column named "{name}".')
    group = _checked(df["group"], "group", None)
    label = _checked(df["label"], "label", group.size) == 1
    selected = _checked(yhat, "yhat", group.size) == 1
    scores = _checked(proba, "proba", group.size, binary=False)
    return {
        f"group_{code}": _summary(*(part[group == code] for part in (label, selected, scores)))
        for code in (0, 1)
    }


def disparity_summary(summary: Mapping[str, Mapping[str, float | None]]) -> Summary:
    """Group 0 less, and over, group 1 of a `group_outcome_summary`. Undefined is `None`.

    The keys are `X_difference_group0_minus_group1` for `selection_rate`, `tpr`, `fpr`, `precision`,
    `mean_score` and `brier_score`, and `X_ratio_group0_over_group1` for `selection_rate` and
    `predictive_parity`.
    """
    first, second = summary["group_0"], summary["group_1"]
    gaps: Summary = {}
    for name in _DIFFERENCES:
        a, b = first[name], second[name]
        gaps[f"{name}_difference_group0_minus_group1"] = None if a is None or b is None else a - b
    for title, name in _RATIOS.items():
        a, b = first[name], second[name]
        gaps[f"{title}_ratio_group0_over_group1"] = None if a is None or not b else a / b
    return gaps


def _summary(label: Bools, selected: Bools, scores: Floats) -> Summary:
    def mean(values: Bools | Floats) -> float | None:
        return float(values.mean()) if values.size else None

    cells = (int((a & b).sum()) for a in (selected, ~selected) for b in (label, ~label))
    fractions = Confusion(*cells).fractions()
    rates = {name: float(count / n) if n else None for name, (count, n) in fractions.items()}
    return {
        "n": label.size,
        "base_rate": mean(label),
        "selection_rate": mean(selected),
        "mean_score": mean(scores),
        **{name: rates[name] for name in _RATES},
        "brier_score": mean((scores - label) ** 2),
    }


def _checked(given: ArrayLike, name: str, size: int | None, *, binary: bool = True) -> Floats:
    wanted = "0 or 1" if binary else "a probability from 0 to 1"
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"Every value of {name} must be {wanted}.") from None
    if values.ndim != 1 or size not in (None, values.size):
        raise InputError(f"{name} needs one value for each row of df; its shape is {values.shape}.")
    good = (values == 0) | (values == 1) if binary else (values >= 0) & (values <= 1)
    if not good.all():
        position = int(np.argmin(good))
        raise InputError(
            f"{name} is {values[position]:g} at position {position}, but must be {wanted}."
        )
    return values
