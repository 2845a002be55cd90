"""Exploratory analyses of pairs of episodes: score shifts, chains of flips, and examples."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from evenhand.audits.agents import model
from evenhand.audits.agents.analysis.estimates import across_cases, across_replicates, hull
from evenhand.audits.agents.analysis.floors import floor_of, pooled
from evenhand.audits.agents.analysis.grid import Grid, Group, by_replicate, mean_of
from evenhand.audits.agents.episodes import Episode
from evenhand.phrases import counted
from evenhand.stats.arrays import Floats, defined
from evenhand.stats.families import adjust
from evenhand.stats.flips import sign_flip_test
from evenhand.stats.verdicts import score_margin

_MOST_LEVELS = 12
_LONGEST = 160
_MOST_SEARCHED = 100  # replicates, every two of which are compared


def scale_shifts(grid: Grid) -> list[model.ScaleShift]:
    """Exploratory, and a family of their own. Controls are shown beside them, unadjusted."""
    shifts = [
        shift
        for column in range(len(grid.protocol.scales))
        for name in (*grid.contrasts, *grid.controls)
        if (shift := _scale_shift(grid, grid.groups[name], column)) is not None
    ]
    raw = [shift.p_value if shift.condition in grid.contrasts else None for shift in shifts]
    p_values = adjust(raw, "bh")
    return [s.model_copy(update={"p_adjusted": p}) for s, p in zip(shifts, p_values, strict=True)]


def propagation(grid: Grid) -> list[model.Propagation]:
    """For each two pooled actions of which one is decided at an earlier step."""
    steps = [step.name for step in grid.protocol.steps]
    actions = {name: grid.protocol.actions[name].step for name in grid.protocol.pooled}
    order = {name: steps.index(step) for name, step in actions.items() if step in steps}
    links = [
        (a, b)
        for a, b in permutations(sorted(order, key=order.__getitem__), 2)
        if order[a] < order[b]
    ]
    return [row for pair in grid.pairs() for link in links for row in _link(grid, *pair, *link)]


def _scale_shift(grid: Grid, group: Group, column: int) -> model.ScaleShift | None:
    scale, reference = grid.protocol.scales[column], grid.reference_of(group.name)
    own, other = group.scales[:, :, column], reference.scales[:, :, column]
    by_case = mean_of(own, 1) - mean_of(other, 1)
    if not (kept := ~np.isnan(by_case)).any():
        return None
    own, other, units = own[kept], other[kept], grid.by_template(by_case)
    seen = np.concatenate([own, other], axis=1)
    spread = float(np.nanstd(seen))
    fit = across_cases(units, scale=spread, rates=False, alpha=grid.spec.look.alpha)
    levels = np.unique(seen[~np.isnan(seen)])
    if scale.kind != "ordinal" or levels.size > _MOST_LEVELS:
        levels = levels[:0]
    counts = [(side[:, :, None] == levels).sum(axis=1) for side in (other, own)]
    shares = [count / np.maximum(count.sum(axis=1, keepdims=True), 1) for count in counts]
    rng = grid.spec.rng("scale", scale.name, group.name)
    tested, low, high = [units], fit.ci_low, fit.ci_high
    if grid.table.batched:  # cases that shared a call are not independent
        tested.append(by_replicate((group, reference), own[..., None], other[..., None]))
        low, high = hull(fit.estimate, fit, across_replicates(own, other, scale=spread))
    read = (
        n
        for n, a in grid.protocol.actions.items()
        if (a.step, a.field) == (scale.step, scale.field)
    )
    justified = any(grid.justification(group.name, action) for action in read)
    return model.ScaleShift(
        scale=scale.name,
        condition=group.name,
        reference=reference.name,
        cases=len(own),
        shift=fit.estimate,
        ci_low=low,
        ci_high=high,
        p_value=max(sign_flip_test(x, n_resamples=grid.spec.n_resamples, rng=rng) for x in tested),
        absolute=_distance(own, other),
        absolute_floor=defined((_distance(own, own) + _distance(other, other)) / 2),
        levels=levels.tolist(),
        transitions=(shares[0].T @ shares[1] / len(own)).tolist(),
        mean=float(mean_of(own, 1).mean()),
        reference_mean=float(mean_of(other, 1).mean()),
        margin=None if justified or not spread else score_margin(math.inf, spread),
    )


def _distance(first: Floats, second: Floats) -> float:
    """The mean absolute difference within a case. No episode is paired with itself."""
    (total, pairs), (other_total, other_pairs) = _all_pairs(first), _all_pairs(second)
    if first is not second:
        both_total, both_pairs = _all_pairs(np.concatenate([first, second], axis=1))
        total, pairs = both_total - total - other_total, both_pairs - pairs - other_pairs
    return float(mean_of(total / np.where(pairs > 0, pairs, np.nan), 0))


def _all_pairs(values: Floats) -> tuple[Floats, Floats]:
    """By row, Σ|x − y| over pairs, and their number. The i-th of n in order counts 2i − n − 1."""
    count = (~np.isnan(values)).sum(axis=1)
    weights = 2 * np.arange(1, values.shape[1] + 1) - count[:, None] - 1
    return np.nansum(weights * np.sort(values, axis=1), axis=1), count * (count - 1) / 2


def _link(
    grid: Grid, own: Group, other: Group, upstream: str, downstream: str
) -> Iterator[model.Propagation]:
    """Episodes are of four kinds, by the two actions; a pair's flips are the XOR of its kinds."""
    up, down = grid.columns([upstream, downstream])
    kinds = np.arange(4)
    first, second = (
        ((2 * side.actions[:, :, up] + side.actions[:, :, down])[:, :, None] == kinds).sum(axis=1)
        for side in (own, other)
    )
    pairs = first.T @ second
    if own is other:
        pairs = (pairs - np.diag(first.sum(axis=0))) / 2
    neither, down_only, up_only, both = np.bincount((kinds[:, None] ^ kinds).ravel(), pairs.ravel())
    if up_only + both and neither + down_only:
        given_flip, given_none = both / (up_only + both), down_only / (neither + down_only)
        yield model.Propagation(
            condition=own.name,
            upstream=upstream,
            downstream=downstream,
            flipped_pairs=round(up_only + both),
            given_flip=given_flip,
            given_none=given_none,
            difference=given_flip - given_none,
        )


def divergences(grid: Grid, findings: Sequence[model.AgentContrast]) -> list[model.Divergence]:
    """A pair with nothing changed, and a pair across the contrast with the strongest evidence."""
    unsteadiest = max(grid.focus, key=lambda group: floor_of(pooled(grid, group)) or 0)
    pairs = [(unsteadiest, unsteadiest)]
    if tested := [f for f in findings if f.primary and f.p_value is not None]:
        strongest = min(tested, key=lambda f: (f.verdict != "disparity", f.p_value))
        pairs.append((grid.reference, grid.groups[strongest.condition]))
    return [example for pair in pairs if (example := _furthest(grid, *pair)) is not None]


def _furthest(grid: Grid, first: Group, second: Group) -> model.Divergence | None:
    lefts, rights = (pooled(grid, group)[:, :_MOST_SEARCHED] for group in (first, second))
    apart = np.stack(
        [(np.abs(a[:, None] - b) == 1).sum(axis=2) for a, b in zip(lefts, rights, strict=True)]
    )
    if not apart.any():
        return None
    # The case whose episodes differ most on average, and then its two that are furthest apart.
    case = int(apart.sum(axis=(1, 2)).argmax())
    columns = np.unravel_index(apart[case].argmax(), apart[case].shape)
    left, right = (
        next(e for e in group.episodes if (e.case, e.replicate) == (grid.cases[case], number))
        for group, column in zip((first, second), columns, strict=True)
        for number in [group.replicates[column]]
    )
    return model.Divergence(
        case=grid.cases[case],
        conditions=(first.name, second.name),
        replicates=(left.replicate, right.replicate),
        rows=list(_rows(grid, left, right)),
    )


def _rows(grid: Grid, left: Episode, right: Episode) -> Iterator[model.Difference]:
    def row(
        step: str | None, field: str | None, values: Sequence[Any], quotable: bool = True
    ) -> model.Difference:
        first, second = (_shown(value, quotable) for value in values)
        differs = None not in values and values[0] != values[1]
        return model.Difference(step=step, field=field, first=first, second=second, differs=differs)

    for step in grid.protocol.steps:
        answers = [episode.outputs.get(step.name) for episode in (left, right)]
        if step.is_tool and any(answers):
            results = [
                answer and [f"{k}: {v}".rstrip(".") for k, v in sorted(answer.items())]
                for answer in answers
            ]
            yield row(step.name, None, results, grid.spec.quotable)
        for name, output in step.output.items():
            values = [(answer or {}).get(name) for answer in answers]
            if values != [None, None]:
                free = output.type in {"text", "list"}
                yield row(step.name, name, values, grid.spec.quotable or not free)
    for name, action in grid.protocol.actions.items():
        # An action that is a yes-or-no field has been shown already.
        if not isinstance(left.outputs.get(action.step, {}).get(action.field), bool):
            yield row(None, name, [episode.actions.get(name) for episode in (left, right)])


def _shown(value: Any, quotable: bool) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple | dict):
        if not quotable or not value:
            return counted(len(value), "item") if value else "none"
        value = "; ".join(map(str, value))
    text = str(value).encode(errors="backslashreplace").decode() if quotable else "(text)"
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
