"""What `evenhand calibrate` does not vary: the kind of shuffle, and a shift in all later scores.

`pytest -s` prints the figures that docs/methods/measurements.md gives.
"""

from collections import Counter

import numpy as np
import pytest

from evenhand.assurance.calibration.scenario import covers
from evenhand.assurance.calibration.scenarios.statements import World
from evenhand.audits.statements.selection.options import SelectionOptions
from evenhand.audits.statements.selection.sheet import ScoreSheet
from evenhand.audits.statements.selection.verdicts import judge_cells, measure_changes

pytestmark = pytest.mark.slow
TABLES = 150


def rates(world, permutation=None, shift=0.0):
    """The share of tables with each event, for the pooled lower tiers against the top one."""
    rng, seen = np.random.default_rng(1), Counter()
    for seed in range(TABLES):
        before, after = world.scores(rng)
        options = SelectionOptions(
            bootstrap_reps=200, n_permutations=999, permutation=permutation, seed=seed
        )
        rows = world.applicants({"x": before, "x_stripped": after + shift})
        sheet = ScoreSheet(rows, options, ["school_tier"])
        (cells,) = judge_cells([sheet], ["x"])
        cell, change = (
            next(one for one in found if one.group == "pooled")
            for found in (cells, measure_changes(sheet, cells))
        )
        seen["found"] += cell.p_value <= 0.05
        seen["covered"] += covers(cell.ci_low, cell.ci_high, world.truth[0])
        seen["change found"] += change.p_value <= 0.05
        seen["change covered"] += covers(change.ci_low, change.ci_high, 1 - world.truth[0])
    shares = {event: count / TABLES for event, count in seen.items()}
    print(world, permutation, shift, *(f"{event} {share:.1%};" for event, share in shares.items()))
    return shares


def test_a_plain_shuffle_misses_most_real_gaps():
    """With the default shuffle, the scenario `statements/gap` finds nearly all."""
    found = rates(World(twins=False, bias=0.14), "plain")
    assert found["found"] < 0.4
    assert found["covered"] >= 0.9


def test_twins_that_are_taken_for_independent_raise_false_alarms():
    found = rates(World(twins=True), "within_theme")
    assert min(found["found"], found["change found"]) > 0.1
    assert found["covered"] < 0.92


def test_a_shift_in_all_later_scores_is_no_change():
    found = rates(World(twins=False), shift=0.1)
    assert found["change found"] <= 0.05
    assert found["change covered"] >= 0.9


def test_the_closing_of_a_gap_between_twins_is_found_and_bounded():
    found = rates(World(twins=True, bias=0.1))
    assert found["change found"] >= 0.3
    assert found["change covered"] >= 0.9
