import json

import numpy as np
import polars as pl
import pytest

import evenhand
from evenhand.assurance.calibration.scenarios.audit import simulated_people
from tests.audits.impact.test_reference import assert_matches
from tests.logs import figures, rows_of


def by_job(*rows, **options):
    log = pl.DataFrame(rows, ["job", "group", "selected", "applicants"], orient="row")
    return evenhand.audit(log, by="job", **options)


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "impact_expected.json").read_text())


def assert_combined(found, known):
    keys = {
        "rate_ratio": "mh_rate_ratio",
        "odds_ratio": "mh_odds_ratio",
        "p_value": "cmh_p",
        "exact_p": "exact_two_sided",
        "homogeneity_p": "tarone_p",
        "shortfall": "shortfall",
    }
    for ours, theirs in keys.items():
        assert getattr(found, ours) == pytest.approx(known[theirs], rel=1e-8), ours


def test_berkeley_by_department(reference, expected):
    result = evenhand.audit(reference / "ucb_admissions.csv", by="Dept")
    (women,) = result.stratified
    assert (women.group, women.reference) == (["Female"], ["Male"])
    assert_combined(women, expected["ucb_female_vs_male"])
    assert (result.verdict, women.verdict) == ("disparity", "inconclusive")
    assert rows_of(result)["Female"].verdict is None
    assert "Pooling reverses the gap for Female" in result.warnings[0]
    assert rows_of(result, "Gender", stratum={"Dept": "A"})["Male"].verdict == "disparity"
    assert result.headline.startswith(
        "In Dept A, the Male group was selected less often than chance can explain: 62.1%, "
        'against 82.4% for Female. "Freq" was read as each row\'s number of people.\n'
    )


def test_ricci_by_position(reference, expected):
    result = evenhand.audit(reference / "ricci.csv", score="Combine", cutoff=70, by="Position")
    for found in result.stratified:
        letter = found.group[0][0]
        assert_combined(found, expected[f"ricci_stratified_{letter}_vs_W"])
        for position in ("Captain", "Lieutenant"):
            row = rows_of(result, "Race", stratum={"Position": position})[found.group[0]]
            assert_matches(row, expected[f"ricci_{position}_{letter}_vs_W"])
    assert len(result.stratified) == 2


def test_pooling_can_hide_a_gap():
    result = by_job(
        ("easy", "a", 160, 200),
        ("easy", "b", 400, 800),
        ("hard", "a", 280, 800),
        ("hard", "b", 42, 200),
    )
    assert rows_of(result)["a"].below_four_fifths is rows_of(result)["b"].below_four_fifths is False
    assert result.verdict == "disparity"
    assert [one.group for one in result.stratified if one.verdict == "disparity"] == [["b"]]
    assert "Simpson" in result.warnings[0]


def test_even_strata_give_no_pooling_warning():
    result = by_job(*((job, *row) for job in "xy" for row in (("a", 100, 200), ("b", 60, 200))))
    assert (result.verdict, result.warnings) == ("disparity", [])
    assert result.stratified[0].rate_ratio == 0.6


def test_uninformative_strata_are_counted_and_a_blank_is_a_stratum():
    result = by_job(
        ("x", "a", 5, 10),
        ("x", "b", 2, 10),
        ("alone", "a", 5, 10),
        (None, "a", 0, 9),
        (None, "b", 0, 9),
    )
    assert (result.strata.count, result.strata.uninformative) == (3, 2)
    assert (result.stratified[0].informative, result.stratified[0].uninformative) == (1, 2)
    assert "2 of 3 strata" in result.headline
    assert "blank in 2 rows" in result.warnings[0]


def test_groups_that_never_meet_cannot_be_compared():
    result = by_job(("x", "a", 500, 1000), ("y", "b", 100, 1000))
    assert result.verdict == "invalid"
    assert "No job has" in result.document().lead


def test_an_adverse_outcome_within_strata():
    rows = [(job, *row) for job in "xy" for row in (("a", 10, 500), ("b", 75, 500))]
    (found,) = by_job(*rows, adverse=True).stratified
    assert (found.rate_ratio, found.adverse_ratio) == pytest.approx((85 / 98, 2 / 15))
    assert found.verdict == "disparity"


def test_someone_who_applies_for_two_jobs_counts_in_each():
    log = pl.DataFrame(
        {
            "id": [1, 1, 1, 2, 2],
            "job": list("xxyxy"),
            "sex": list("MMMFF"),
            "hired": [1, 1, 0, 0, 1],
        }
    )
    assert evenhand.audit(log, id="id", by="job").totals.n == 4


def test_many_small_requisitions_with_tied_scores_keep_a_short_report():
    rng = np.random.default_rng(0)
    log = simulated_people(rng, 4000).with_columns(job=rng.integers(1000, size=4000))
    log = log.with_columns(
        score=pl.Series(rng.integers(4, size=4000)) - (pl.col("sex") == "Female")
    )
    options = {"by": "job", "group": "sex", "top_frac": 0.3, "n_resamples": 999}
    result = evenhand.audit(log, **options)
    assert result.verdict == "disparity"
    assert result.stratified[0].exact_p is None
    assert len(str(result).splitlines()) < 120
    assert result.to_frame("strata")["n"].sum() == 4000
    assert figures(result) == figures(evenhand.audit(log.reverse(), **options))


def test_people_in_several_strata_are_pointed_out():
    log = pl.DataFrame(
        {"id": [1, 1, 1, 2], "job": [*"xyyx"], "group": [*"aaab"], "selected": [1, 0, 0, 0]}
    )
    result = evenhand.audit(log, id="id", by="job")
    assert '1 person had the same "id" in more than one stratum' in " ".join(result.choices)
    assert result.method.clusters == {"id": 2}


def test_a_pooled_audit_points_to_the_column_of_jobs():
    log = pl.DataFrame({"Job Title": list("aabb"), "sex": list("FMFM"), "hired": [0, 1, 1, 0]})
    assert 'add --by "Job Title".' in " ".join(evenhand.audit(log).choices)
    assert "--by" not in " ".join(evenhand.audit(log, by="Job Title").choices)


def test_copies_of_each_person_are_no_evidence_that_strata_differ():
    rng = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "applicant_id": np.arange(600),
            "job": np.arange(600) % 6,
            "sex": rng.choice(["Male", "Female"], 600),
            "hired": rng.random(600) < 0.4,
        }
    )
    once, copied = (
        evenhand.audit(rows, by="job", n_resamples=999) for rows in (log, pl.concat([log] * 6))
    )
    expected = once.stratified[0].homogeneity_p
    assert copied.stratified[0].homogeneity_p == pytest.approx(expected, abs=0.02)
    assert "gap differs" not in copied.headline
