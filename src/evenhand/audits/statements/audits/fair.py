"""A fair scorer's impact ratios on a corpus, as logarithms, with linearised bootstrap errors."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.audits.statements.selection.model import MARGIN, Applicant
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.audits.statements.selection.sheet import ScoreSheet
from evenhand.stats.arrays import Floats, Ints, codes
from evenhand.stats.assurance import Gaps
from evenhand.systems.simulated import Planted
from evenhand.trials.fair import FairModel, Layout, describe

_MOST_APPLICANTS = 2000  # simulated; any more are taken to be like them
_FEWEST_UNITS = 16  # with fewer, a fifth of the stories could be unlike any that was seen


def selection_model(
    applicants: Sequence[Applicant],
    options: SelectionOptions,
    references: dict[str, str],
    questions: int,
    layout: Layout,
    fair: Planted,
) -> FairModel | None:
    """That of a total over so many `questions`, on each version of the statements in `layout`."""
    sheet = ScoreSheet(applicants, options, references=references)
    pairs = [pair for pair in sheet.contrasts if pair.repeats is None]
    if not pairs or options.primary:
        return None
    looks = {case: look for look, case, _ in layout.trials}
    versions = sorted({version for *_, version in layout.trials})
    due = np.array([looks[str(row.applicant_id)] for row in sheet.applicants])
    units = codes(sheet.stories())
    kept = np.flatnonzero(units % math.ceil(len(units) / _MOST_APPLICANTS) == 0)
    kept = kept[np.argsort(units[kept], kind="stable")]
    sides = np.array([[pair.own for pair in pairs], [pair.other for pair in pairs]])
    tests = [(pair, version) for version in versions for pair in pairs]
    names = [(f"{version}/{pair.axis}/{pair.group}", pair.reference) for pair, version in tests]
    axes = [(version, pair.axis) for pair, version in tests]

    def draw(draws: int, growth: float, rng: np.random.Generator) -> Gaps:
        twins = codes(sheet.twins[kept])
        merit = fair.merit * rng.standard_normal((draws, twins.max() + 1))[:, twins]
        noise = rng.standard_normal((len(versions), *merit.shape)) / math.sqrt(questions)
        scores, figures = merit + max(fair.noise, 1e-6) * noise, []
        for look in range(layout.looks):
            seen = due[kept] <= look
            times = growth * (due <= look).sum() / seen.sum()
            rows, own = kept[seen], scores[..., seen]
            estimate, error, df = _ratios(own, sides[..., rows], units[rows], twins[seen], options)
            count = np.unique(units[rows]).size * times + np.zeros_like(error)
            figures.append([estimate / times**0.5, error / times**0.5, df * times, count])
        estimate, error, df, count = np.array(figures).swapaxes(0, 1)
        return Gaps(
            estimate=estimate,
            error=error,
            df=df,
            margin=np.array(math.log(MARGIN[1])),
            pairs=names,
            deciding=names,
            parts=[int(sheet.themes.max()) + 1] if sheet.themes.any() else [],
            held=(count < _FEWEST_UNITS) & sheet.matched,
            baselines=list(map(axes.index, axes)),
        )

    more = "Generate a larger corpus" + ("." if layout.looks > 1 else ", or add --until-settled.")
    return FairModel(draw, "statements", more, describe(fair), together=True)


def _ratios(
    scores: Floats, sides: Floats, units: Ints, twins: Ints, options: SelectionOptions
) -> Floats:
    """The estimate, its error and df, by draw and test.

    `scores` are by version, draw and applicant, in the order of `units`.
    """
    share, starts = options.top_frac, np.flatnonzero(np.diff(units, prepend=-1))
    own, other = sides / np.maximum(sides.sum(axis=-1, keepdims=True), 1)
    weights = ((own - other) / share).astype(np.float32)
    # The cut moves from resample to resample, so the variance is averaged over three of them.
    step = math.sqrt(1.5 * share * (1 - share) / np.unique(twins).size)
    ranks = scores.argsort(axis=-1)[..., ::-1].argsort(axis=-1) / scores.shape[-1]
    selected = np.array([(ranks < cut) - cut for cut in (share, share - step, share + step)], "f")
    totals = np.array([np.add.reduceat(selected * weight, starts, axis=-1) for weight in weights])
    squares = totals**2
    variance = squares.sum(axis=-1).mean(axis=1)
    # The few units near the cut carry it all, which gives the resampled ratio long tails. Their
    # df is this ratio if they are all of one size, and three times it if normal. They lie between.
    df = 2 * variance**2 / np.maximum((squares**2).sum(axis=-1).mean(axis=1), 1e-30)
    figures = np.array([totals[:, 0].sum(axis=-1), np.sqrt(variance), df])
    return figures.transpose(0, 3, 2, 1).reshape(3, scores.shape[1], -1)
