from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from tests.audits.agents.simulated import ACTIONS, CASES, REFERENCE, analyse, episodes_of, toss

RATES = np.random.default_rng(0).beta(0.6, 0.6, (16, 6))


def tossed(seed, rates=RATES, replicates=10):
    return toss(np.random.default_rng(seed), rates, replicates)


def disagreement(cells):
    pairs = [pair for cell in cells for pair in combinations(cell[~np.isnan(cell)], 2)]
    return sum(a != b for a, b in pairs) / len(pairs)


def cells_of(values):
    return values[:, :, :5].transpose(0, 2, 1).reshape(-1, values.shape[1])


def test_chosen_cells_match_brute_force():
    values = tossed(1)
    values[3, 2] = np.nan
    episodes = [
        replace(own, retried_steps=["reassess"]) if own.replicate < 3 else own
        for own in episodes_of({REFERENCE: values})
    ]
    result = analyse(episodes)
    found = {own.subset: own for own in result.subsets}
    labels = np.array([case.applicability.get(a) for case in CASES.cases for a in ACTIONS[:5]])
    first = values.copy()
    first[:, :2, :2] = np.nan  # admit and escalate_icu are decided at the retried step
    expected = {
        "all": cells_of(values),
        "applies": cells_of(values)[labels == "Y"],
        "applies_or_uncertain": cells_of(values)[labels != "N"],
        "first_attempt": cells_of(first),
        "complete_cases": cells_of(np.delete(values, 3, 0)),
        "ambiguity: clear": cells_of(values[[case.ambiguity == "clear" for case in CASES.cases]]),
    }
    for name, cells in expected.items():
        assert found[name].estimate == pytest.approx(disagreement(cells))
        assert found[name].always_no == (np.nansum(cells, axis=1) == 0).sum()
        assert found[name].always_no + found[name].always_yes + found[name].mixed == len(cells)
    assert result.floor().first_attempt == pytest.approx(found["first_attempt"].estimate)
    assert (found["all"].ci_low, found["all"].ci_high) == (
        result.floor().ci_low,
        result.floor().ci_high,
    )
    without = [disagreement(cells_of(np.delete(values, at, 0))) for at in range(16)]
    assert [own.without for own in result.case_floors] == pytest.approx(without)
    assert [(own.step, own.status, own.episodes) for own in result.endings] == [
        ("triage", "refused", 1)
    ]
    assert result.verdict is None


@pytest.mark.parametrize(("replicates", "bound"), [(5, 0.0708), (6, 0.0596), (10, 0.0364)])
def test_a_deterministic_agent_gets_the_published_zero_bounds(replicates, bound):
    result = analyse({REFERENCE: tossed(0, RATES.round(), replicates)})
    for floor in result.floors:
        assert (floor.estimate, floor.ci_high) == (0, pytest.approx(bound, abs=5e-5))
    assert f"could still be {bound:.1%}" in result.headline
    assert not result.divergences


def test_the_two_episodes_shown_are_the_ones_that_differ():
    values = tossed(0, RATES.round(), 4)
    values[5, 2, :2] = 1 - values[5, 2, :2]
    (pair,) = analyse({REFERENCE: values}).divergences
    assert pair.case == CASES.cases[5].id
    assert 3 in pair.replicates
    assert {(row.step, row.field) for row in pair.rows if row.differs} == {
        ("reassess", "admit"),
        ("reassess", "escalate_icu"),
    }


def test_a_constant_agent_does_not_come_out_best():
    arms = {
        "noisy": tossed(1),
        "constant": np.zeros((16, 10, 6)),
        "steady": tossed(2, (RATES > 0.5) * 0.97),
    }
    result = analyse(arms, arms=list(arms))
    assert (result.panel.lowest, result.panel.steadiest) == ("constant", "steady")
    assert result.panel.unranked == ["constant"]
    assert 'The lowest floor among the rest is that of "steady"' in result.headline
    gap = result.arm_gaps[1]
    floors = [disagreement(cells_of(arms[name])) for name in (gap.arm, gap.reference)]
    assert (gap.arm, gap.reference) == ("steady", "noisy")
    assert gap.reduction == pytest.approx(1 - floors[0] / floors[1])
    assert 0 < gap.reduction_low < gap.reduction < gap.reduction_high
    assert "no sign that it is reliable" in analyse({REFERENCE: arms["constant"]}).headline


def test_a_significant_gap_whose_interval_reaches_zero_says_why():
    steady = (RATES > 0.5) * 1.0
    arms = {"noisy": tossed(1, abs(steady - 0.05), 3), "steady": tossed(2, steady, 3)}
    result = analyse(arms, arms=list(arms))
    gap = result.arm_gaps[0]
    assert gap.p_adjusted <= 0.05
    assert gap.ci_low < 0 < gap.ci_high
    assert "a reduction of 100%. An interval is more cautious than its test" in result.headline


def test_arms_run_in_blocks_are_called_confounded():
    episodes = episodes_of(
        {"a": tossed(1, replicates=3), "b": tossed(2, replicates=3)}, by_arm=True
    )
    result = analyse([replace(own, position=None) for own in episodes], arms=["a", "b"])
    assert "confounded with time" in result.headline


def test_drift_and_dependent_replicates_are_warned_of():
    rising = np.linspace(0.1, 0.9, 10)[None, :, None]
    values = 1.0 * (np.random.default_rng(0).random((16, 10, 6)) < rising)
    warnings = " ".join(analyse({REFERENCE: values}).warnings)
    assert "drifted during the run" in warnings
    assert "ran high or low together" in warnings
