"""What the headline and the report say of figures that are right."""

import json
import re

import evenhand
from tests.logs import audit_counts


def test_a_named_reference_does_not_soften_the_plain_rule():
    result = audit_counts({"reference": "group=b"}, a=(600, 1000), b=(400, 1000), c=(390, 1000))
    assert "finds 2 groups below its line, measured against the highest rate." in result.headline
    assert "Against the reference that was named, it finds no group." in result.headline


def test_a_named_reference_that_changes_nothing_gets_no_second_reading():
    result = audit_counts({"reference": "group=a"}, a=(600, 1000), b=(400, 1000))
    assert "finds 1 group below its line." in result.headline
    assert "named" not in result.headline


def test_the_plain_rule_is_explained_where_it_misses_a_gap_in_flags():
    result = audit_counts({"adverse": True}, a=(20, 1000), b=(150, 1000))
    assert result.verdict == "disparity"
    assert "which compares the shares not flagged, finds no group" in result.headline


def test_scores_do_not_stand_in_for_decisions_in_silence(example):
    result = evenhand.audit(example, score="score", group="sex", n_resamples=999)
    assert 'Selected means "score" strictly above its median' in result.headline
    assert "add --selected decision" in result.warnings[0]
    assert not evenhand.audit(example, score="score", cutoff=60, group="sex").warnings


def test_a_cut_that_only_fills_blanks_is_not_said_to_decide_for_everyone(write):
    records = [{"score": score, "groups": {"sex": "MF"[score % 2]}} for score in range(9)]
    records[0]["recommendation"] = "advance"
    result = evenhand.audit(write(json.dumps(records), "scored.json"))
    assert 'Where "recommendation" is blank, selected means "score"' in result.headline


def test_within_margin_names_what_was_compared(example):
    lead = evenhand.audit(example, group="sex").headline.splitlines()[0]
    assert lead == "By sex, the data rule out an impact ratio below four-fifths for every group."


def test_no_interval_is_written_with_a_dash(example):
    options = {"selected": "decision", "score": "score", "label": "qualified", "by": "job"}
    result = evenhand.audit(example, n_resamples=999, **options)
    assert not re.search(r"[\d%]–\d", repr(result.document()))
