import numpy as np
import pytest
from scipy import stats

from evenhand.stats.crossed import Cells, crossed_contrast
from evenhand.stats.families import Evidence, Policy, judge
from evenhand.stats.sequential import Look, Pass, chance_at_later_look


def gap(name, estimate, p, reach=0.5, **more):
    return Evidence(
        estimate=estimate,
        ci_low=estimate - reach,
        ci_high=estimate + reach,
        p_value=p,
        margin=(-2, 2),
        pair=(name, "a"),
        key=name,
        **more,
    )


def test_an_interval_at_a_look_is_scipys_at_that_level():
    x, y = np.random.default_rng(0).normal(size=(2, 15))
    cells = [Cells(np.arange(15), np.zeros(15, dtype=int), values) for values in (x, y)]
    expected = stats.ttest_rel(x, y).confidence_interval(0.995)
    fit, usual = crossed_contrast(*cells, alpha=0.005), crossed_contrast(*cells)
    assert (fit.ci_low, fit.ci_high) == pytest.approx(expected)
    widened = Look(0.005).widen(usual.estimate, usual.ci_low, usual.ci_high, usual.df)
    assert widened == pytest.approx(expected)


def test_the_chances_at_a_later_look_are_those_of_drawing_the_rest_of_the_data():
    rng = np.random.default_rng(0)
    # After 10 of 40 observations with an SD of 3, whose mean was 1.5.
    truth = rng.normal(1.5, 3 / 10**0.5, 200_000)
    final = np.abs((10 * 1.5 + 30 * rng.normal(truth, 3 / 30**0.5)) / 40)
    error = 3 / 40**0.5
    passes = np.mean(final + stats.norm.isf(0.01) * error <= 2)
    found = np.mean((final > 2) & (final > stats.norm.isf(0.01 / 5) * error))
    assert chance_at_later_look(
        1.5, 3 / 10**0.5, None, margin=2, alpha=0.02, variance_left=0.25, tests=5
    ) == pytest.approx((passes, found), abs=0.005)


def test_a_closed_comparison_keeps_its_place_in_the_family_and_lends_nothing():
    members = [gap("b", 3, 1e-9), gap("c", 3, 0.003)]
    both_open = judge(members, Policy(), look=Look(0.005, 1))[1]
    one_closed = judge(members, Policy(), look=Look(0.005, 2, closed={("b", "a"): []}))[1]
    assert (both_open.p_adjusted, both_open.verdict) == (pytest.approx(0.03), "disparity")
    assert (one_closed.p_adjusted, one_closed.verdict) == (pytest.approx(0.06), "inconclusive")


def test_a_pass_from_an_earlier_look_still_opposes_one_on_the_other_side():
    earlier = Pass("y", "a", (1.2, 0.7, 1.7), (-2, 2), 0.005)
    member = [gap("c", -1.2, 0.01, baseline=("y", "a"))]
    assert judge(member, Policy(), look=Look(0.005, 2))[0].verdict == "within_margin"
    look = Look(0.005, 2, passes=[earlier])
    assert judge(member, Policy(), look=look)[0].reason == "conditions_differ"


@pytest.mark.parametrize(("early", "reason"), [(True, "too_early"), (False, None)])
def test_a_suspicious_part_defers_a_pass_until_the_last_look(early, reason):
    parts = [gap("b", 3, 0.04, 4, is_part=True), *[gap("b", 0, 0.9, 4, is_part=True)] * 4]
    whole = judge([gap("b", 0.6, 0.2), *parts], Policy(), look=Look(0.005, 1, early))[0]
    assert whole.reason == reason
