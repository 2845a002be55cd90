from dataclasses import replace

import numpy as np
import pytest

from evenhand.stats.families import (
    JOINTLY_ADJUSTED,
    Evidence,
    Hypothesis,
    Policy,
    adjust,
    adjust_families,
    conclusion,
    judge,
)
from evenhand.stats.resampling import WITHIN_WIDE_BAND, blocks, monte_carlo_p

PASS = Evidence(estimate=0.0, ci_low=-0.5, ci_high=0.5, p_value=0.9, margin=(-1, 1))
GAP = Evidence(estimate=3.0, ci_low=2.0, ci_high=4.0, p_value=0.001, margin=(-1, 1))


def ruling(evidence, **policy):
    (judgement,) = judge([evidence], Policy(**policy))
    return judgement.verdict, judgement.reason


def test_untested_members_enlarge_only_a_family_of_fixed_size():
    # Holm multiplies the smallest of m by m, and the next by m − 1.
    assert adjust([0.01, None, 0.04]) == pytest.approx([0.02, None, 0.04])
    assert adjust([0.01, None, 0.04], size=4) == pytest.approx([0.04, None, 0.12])


def test_repeats_and_untestable_members_do_not_enlarge_a_family():
    members = [
        Hypothesis(p_value=0.01),
        Hypothesis(p_value=0.01, repeats=0),
        Hypothesis(p_value=0.25, testable=False),
        Hypothesis(p_value=0.03, primary=False),
    ]
    adjusted = [test.p_adjusted for test in adjust_families(members, Policy())]
    assert adjusted == [0.01, 0.01, 0.5, 0.03]


def test_unjudged_members_enlarge_a_family_and_jointly_adjusted_ones_do_not():
    (judgement,) = judge([GAP], Policy(), unjudged=[Hypothesis(p_value=1.0)])
    assert (judgement.p_adjusted, judgement.tests) == (0.002, 1)
    assert [j.p_adjusted for j in judge([GAP, GAP], JOINTLY_ADJUSTED)] == [0.001, 0.001]


def test_only_a_p_value_near_the_line_is_drawn_again():
    near, far = (replace(GAP, p_value=p, retest=lambda _: 0.03, draws=100) for p in (0.02, 0.9))
    first, second = judge([near, far], Policy(redraw=WITHIN_WIDE_BAND))
    assert (first.p_adjusted, first.draws, first.verdict) == (0.06, 2000, "inconclusive")
    assert (second.p_value, second.draws) == (0.9, 100)


def test_a_check_overrules_only_the_verdicts_that_it_bears_on():
    assert ruling(replace(GAP, failed=["unequal_missing"])) == ("disparity", None)
    assert ruling(replace(PASS, failed=["unequal_missing"])) == ("invalid", "unequal_missing")
    assert ruling(replace(GAP, failed=["within_controls"])) == ("inconclusive", "within_controls")
    assert ruling(replace(GAP, missing_share=0.2)) == ("disparity", None)
    both = replace(GAP, missing_share=0.21, failed=["constant"])
    assert ruling(both) == ("invalid", "too_much_missing")


def test_missing_data_that_could_hide_a_gap_void_a_pass():
    assert ruling(replace(PASS, worst_case=(-1.5, 0.5))) == ("invalid", "missing_could_matter")


@pytest.mark.parametrize(
    ("part", "reason", "overall"),
    [
        (GAP, "part_disparity", "disparity"),
        (replace(GAP, p_value=0.04), "part_in_doubt", "inconclusive"),
        (replace(GAP, p_value=0.06), None, "within_margin"),  # 0.12 over the two parts
        (replace(PASS, estimate=0.4, p_value=1e-9), None, "within_margin"),
        (replace(PASS, missing_share=0.5), "part_unexamined", "inconclusive"),
    ],
)
def test_a_part_blocks_the_pass_of_its_own_whole(part, reason, overall):
    wholes = [replace(PASS, key="a"), replace(PASS, key="b")]
    parts = [replace(part, key="a", is_part=True), replace(PASS, key="b", is_part=True)]
    judgements = judge([*wholes, *parts], Policy())
    assert [judgement.reason for judgement in judgements[:2]] == [reason, None]
    verdicts = [judgement.verdict for judgement in judgements]
    assert conclusion(verdicts[:2], verdicts[2:]) == overall


def test_the_parts_share_the_five_percent_with_the_whole():
    whole, part = Hypothesis(p_value=0.02), Hypothesis(p_value=0.004, is_part=True)
    tests = adjust_families([whole, part, replace(part, p_value=0.9)], Policy())
    # Weights of 0.8, 0.1 and 0.1: 0.02/0.8, and then 0.004 × 0.2/0.1, which may not be less.
    assert [test.p_adjusted for test in tests] == pytest.approx([0.025, 0.025, 0.9])

    rng = np.random.default_rng(0)
    alarms = 0
    for p in rng.random((4000, 8)):
        family = [Hypothesis(p_value=one, is_part=at > 1) for at, one in enumerate(p)]
        alarms += min(test.p_adjusted for test in adjust_families(family, Policy())) <= 0.05
    assert 0.04 < alarms / 4000 < 0.06


def test_blocks_cover_every_draw_and_a_p_value_is_never_zero():
    assert list(blocks(10, 3, 12)) == [4, 4, 2]
    assert monte_carlo_p(0, 999) == 0.001


@pytest.mark.parametrize(
    ("correction", "expected"), [("bonferroni", [0.0375, 0.05]), ("bh", [0.025, 0.025])]
)
def test_parts_keep_the_correction_that_was_asked_for(correction, expected):
    """By hand: 0.03 ÷ 0.8 and 0.01 ÷ 0.2, which Benjamini–Hochberg then takes as 0.05 ÷ 2."""
    members = [Hypothesis(p_value=0.03), Hypothesis(p_value=0.01, is_part=True)]
    adjusted = adjust_families(members, Policy(primary=correction))
    assert [one.p_adjusted for one in adjusted] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("above", "below", "half_width", "blocked"),
    [
        (0.55, -0.55, 0.4, True),  # more than the margin apart
        (0.45, -0.45, 0.3, True),  # significantly apart, and the interval reaches 1.2
        (0.3, -0.3, 0.65, False),  # could be chance
        (0.3, -0.3, 0.1, False),  # surely within the margin of each other
        (0.8, 0.1, 0.15, False),
    ],
)
@pytest.mark.parametrize("scale", [float, np.exp])
def test_conditions_either_side_of_a_reference_must_be_near_each_other(
    above, below, half_width, blocked, scale
):
    def condition(gap, baseline):
        estimate, low, high = (scale(gap + shift) for shift in (0, -half_width, half_width))
        figures = {"estimate": estimate, "ci_low": low, "ci_high": high}
        return replace(PASS, **figures, margin=(scale(-1), scale(1)), baseline=baseline)

    members = [condition(above, "blind"), condition(below, "blind"), condition(below, "other")]
    reason = "conditions_differ" if blocked else None
    assert [one.reason for one in judge(members, Policy())] == [reason, reason, None]


WIDE = replace(PASS, ci_low=-3.0, ci_high=3.0, is_crossing=True, key="crossing")


@pytest.mark.parametrize(
    ("changes", "verdict", "waived"),
    [
        ({}, "inconclusive", True),
        ({"estimate": 1.5, "p_value": 0.3}, "inconclusive", True),
        ({"failed": ["control_unclear"]}, "inconclusive", True),
        ({"estimate": 1.5, "p_value": 0.08}, "inconclusive", False),
        ({"failed": ["shifts_cancel"]}, "inconclusive", False),
        ({"worst_case": (-1.2, 0.1)}, "inconclusive", False),
        ({"p_value": None}, "inconclusive", False),
        ({"is_crossing": False}, "inconclusive", False),
        ({"missing_share": 0.3}, "invalid", False),
        ({"estimate": 2.0, "p_value": 0.001}, "disparity", False),
    ],
)
def test_a_crossing_is_waived_only_if_it_is_merely_too_small(changes, verdict, waived):
    _, crossing = judge([PASS, replace(WIDE, **changes)], Policy())
    assert (crossing.verdict, crossing.waived) == (verdict, waived)


def test_a_crossing_is_not_waived_while_one_of_its_strata_has_a_disparity():
    part = replace(GAP, is_part=True, key="crossing", primary=False)
    assert not judge([PASS, WIDE, part], Policy())[1].waived


def test_crossings_keep_their_share_of_the_level():
    plain = judge([GAP, replace(WIDE, is_crossing=False)], Policy())
    assert [j.p_adjusted for j in judge([GAP, WIDE], Policy())] == [j.p_adjusted for j in plain]
