"""Every two methods of a benchmark and a model, compared on the samples that both could score."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any, Literal

import numpy as np

from evenhand.audits.code.benchmarking.records import Comparison, Measure, ScoredPiece
from evenhand.audits.code.benchmarking.units import Outcomes, grouped, majority, outcomes, share
from evenhand.stats.flips import mcnemar_test, sign_flip_test
from evenhand.stats.multiplicity import holm

_RESAMPLES = 50_000  # enough that the smallest p survives Holm's correction over a large grid
_MEASURES: tuple[Measure, ...] = ("static", "execution")
_UNITS: tuple[Literal["sample", "majority"], ...] = ("sample", "majority")


def compare(
    cells: Mapping[tuple[str, str, str], Sequence[ScoredPiece]], seed: int
) -> list[Comparison]:
    """`cells` are by (benchmark, model, method)."""
    comparisons = []
    for measure, unit in product(_MEASURES, _UNITS):
        found = {key: outcomes(pieces, measure) for key, pieces in cells.items()}
        if unit == "majority":
            found = {key: majority(one) for key, one in found.items()}
        family = [
            paired(found[first], found[second], seed).model_copy(
                update={
                    "benchmark": first[0],
                    "model": first[1],
                    "first": first[2],
                    "second": second[2],
                    "measure": measure,
                    "unit": unit,
                }
            )
            for keys in grouped(cells, lambda key: key[:2]).values()
            for first, second in combinations(keys, 2)
        ]
        comparisons += _adjusted(family)
    return comparisons


def paired(first: Outcomes, second: Outcomes, seed: int = 0) -> Comparison:
    """One comparison, not yet named or adjusted."""
    pairs = {
        unit: (one, other)
        for unit, one in first.items()
        if one is not None and (other := second.get(unit)) is not None
    }
    kinds = Counter(pairs.values())
    b, c = kinds[True, False], kinds[False, True]
    shifts: Counter[str] = Counter()
    for unit, (one, other) in pairs.items():
        shifts[unit.topic] += other - one
    mcnemar_p = mcnemar_test(c, b)
    moved = [shift for shift in shifts.values() if shift]
    if len(set(map(abs, moved))) <= 1:  # Equal shifts make it a sign test, which is exact.
        p_value = mcnemar_test(sum(one > 0 for one in moved), sum(one < 0 for one in moved))
    else:
        p_value = sign_flip_test(np.array(sorted(moved), float), n_resamples=_RESAMPLES, rng=seed)
    unnamed: dict[str, Any] = dict.fromkeys(("benchmark", "model", "first", "second"), "")
    return Comparison(
        **unnamed,
        measure="static",
        unit="sample",
        n=len(pairs),
        dropped=len(first.keys() | second.keys()) - len(pairs),
        first_rate=share([one for one, _ in pairs.values()]),
        second_rate=share([other for _, other in pairs.values()]),
        b=b,
        c=c,
        mcnemar_p=mcnemar_p,
        mcnemar_p_adjusted=mcnemar_p,
        topics=len(shifts),
        p_value=p_value,
        p_adjusted=p_value,
    )


def _adjusted(family: Sequence[Comparison]) -> list[Comparison]:
    """A comparison with no pairs tests nothing, so it does not enlarge the family."""
    tests = [one for one in family if one.n]
    plain, clustered = (
        iter(holm([getattr(one, p) for one in tests])) for p in ("mcnemar_p", "p_value")
    )
    return [
        one.model_copy(
            update={"mcnemar_p_adjusted": float(next(plain)), "p_adjusted": float(next(clustered))}
        )
        if one.n
        else one
        for one in family
    ]
