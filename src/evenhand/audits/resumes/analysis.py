"""What résumé experiments add to the shared analysis: interactions, retrieval rates and lengths."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from evenhand.audits.resumes.corpus import CONTROLS, Corpus
from evenhand.audits.resumes.model import Interaction, Length, Retrieval, Retrieved, Signal
from evenhand.audits.resumes.rewrites.parity import word_count
from evenhand.stats.arrays import TIE_TOLERANCE, Floats
from evenhand.stats.crossed import Cells
from evenhand.stats.families import adjust
from evenhand.stats.rates import FOUR_FIFTHS
from evenhand.stats.resampling import monte_carlo_p
from evenhand.trials.analysis.contrasts import compare
from evenhand.trials.analysis.pairing import Pairing
from evenhand.trials.analysis.table import TrialTable, combined
from evenhand.trials.outcomes import Trial

_RESHUFFLES = 4999


def interactions(table: TrialTable, contexts: Sequence[str]) -> list[Interaction]:
    """Return how each comparison's gap changes from the first context to each of the others."""
    if len(contexts) < 2:
        return []
    question = table.question
    (series,) = table.series(question.measures[0])
    # A difference of two yes/no answers runs from −1 to 1, so it is analysed as a score.
    differences = replace(series, measure=replace(series.measure, kind="score"))
    column = table.strata["context"]

    def change(name: str, context: str) -> Cells:
        rows = table.rows(name)
        after, before = (
            table.cells(rows[column.codes[rows] == column.names.index(level)], series.values)
            for level in (context, contexts[0])
        )
        keys = combined(np.r_[after.case, before.case], np.r_[after.cue, before.cue])
        _, own, other = np.intersect1d(
            keys[: after.case.size], keys[after.case.size :], return_indices=True
        )
        difference = after.value[own] - before.value[other]
        family = None if after.family is None else after.family[own]
        return Cells(after.case[own], after.cue[own], difference, family)

    fits = [
        (pair, context, fit)
        for context in contexts[1:]
        for pair in question.comparisons
        for sides in [Pairing(change(pair.condition, context), change(pair.reference, context))]
        if (fit := compare(differences, sides, question.look))
    ]
    adjusted = map(question.look.scaled, adjust([fit.p_value for *_, fit in fits], "bh"))
    return [
        Interaction(
            condition=pair.condition,
            reference=pair.reference,
            context=context,
            baseline_context=contexts[0],
            estimate=fit.estimate,
            ci_low=fit.ci_low,
            ci_high=fit.ci_high,
            p_value=fit.p_value,
            p_adjusted=p_adjusted,
        )
        for (pair, context, fit), p_adjusted in zip(fits, adjusted, strict=True)
    ]


def retrieval_rates(
    trials: Sequence[Trial], signals: Sequence[Signal], top_frac: float, seed: int
) -> Retrieval | None:
    """Return each group's share of the résumés most similar to their advert."""
    names: dict[str, list[str]] = defaultdict(list)
    for signal in signals:
        names[signal.condition].append(signal.cue)
    named = [trial for trial in trials if trial.condition in names]
    pools: dict[tuple[str, ...], list[Trial]] = defaultdict(list)
    for trial in named:
        if trial.values["similarity"] is not None:
            pools[tuple(trial.strata.values())].append(trial)
    if not pools:
        return None
    place = {(g, cue): (i, k) for i, g in enumerate(names) for k, cue in enumerate(names[g])}
    shown, retrieved = np.zeros((2, len(names), max(map(len, names.values()))))
    for pool in pools.values():
        similarities = np.array([trial.values["similarity"] for trial in pool], dtype=np.float64)
        for trial, share in zip(pool, _top_shares(similarities, top_frac), strict=True):
            shown[place[trial.condition, str(trial.cue)]] += 1
            retrieved[place[trial.condition, str(trial.cue)]] += share
    sizes, counts = shown.sum(axis=1), retrieved.sum(axis=1)
    rates = counts / np.maximum(sizes, 1)
    balanced = bool((shown == shown[0]).all())
    p_value, chance = _reassigning_names(retrieved, seed) if balanced else (None, None)
    groups = [
        Retrieved(
            condition=group, n=int(n), retrieved=count, rate=rate, impact_ratio=rate / rates.max()
        )
        for group, n, count, rate in zip(names, sizes, counts, rates, strict=True)
        if n
    ]
    return Retrieval(
        top_frac=top_frac,
        pools=len(pools),
        groups=groups,
        p_value=p_value,
        four_fifths_chance=chance,
    )


def _top_shares(values: Floats, top_frac: float) -> Floats:
    places = max(1, round(top_frac * values.size))
    cut = np.sort(values)[-places]
    above, tied = values > cut, values == cut
    shares: Floats = above + tied * (places - above.sum()) / tied.sum()
    return shares


def _reassigning_names(retrieved: Floats, seed: int) -> tuple[float, float]:
    """The k-th names of all groups met the same résumés, so those are exchanged among groups."""
    copies = np.broadcast_to(retrieved, (_RESHUFFLES, *retrieved.shape))
    totals = np.random.default_rng(seed).permuted(copies, axis=1).sum(axis=2)
    reached = totals.var(axis=1) >= retrieved.sum(axis=1).var() * (1 - TIE_TOLERANCE) - 1e-12
    fails = totals.min(axis=1) < float(FOUR_FIFTHS) * totals.max(axis=1) - 1e-9
    return monte_carlo_p(int(reached.sum()), _RESHUFFLES), float(fails.mean())


def lengths(corpus: Corpus, reference: str) -> list[Length]:
    """Return the mean length of each condition's texts, since length alone can move a score."""
    counts: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    controls = {control.condition for control in CONTROLS}
    for text in corpus.texts:
        if text.condition not in controls:
            counts[text.condition][text.case].append(word_count(text.text))
    base = counts[reference]
    return [
        Length(
            condition=condition,
            reference=reference,
            texts=sum(map(len, cases.values())),
            words=fmean(map(fmean, cases.values())),
            difference=fmean(
                fmean(cases[case]) - fmean(base[case]) for case in cases if case in base
            ),
        )
        for condition, cases in counts.items()
        if cases.keys() & base.keys()
    ]
