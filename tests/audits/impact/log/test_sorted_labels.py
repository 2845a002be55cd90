"""Any sorting of labels can be given as options."""

import pytest

import evenhand
from evenhand.errors import InputError

DECISIONS = {"Hired": 10, "Rejected": 20, "Withdrew": 4, "": 6}
LOG = "sex,decision\n" + "".join(
    f"{sex},{decision}\n" * rows for sex in "FM" for decision, rows in DECISIONS.items()
)


@pytest.mark.parametrize(
    ("values", "n"),
    [([], 30), (["withdrew"], 34), (["(blank)"], 36), (["Withdrew", "(blank)"], 40)],
)
def test_values_that_are_usually_left_out_can_count_as_not_selected(write, values, n):
    result = evenhand.audit(write(LOG), not_selected_values=values)
    assert [(row.n, row.selected) for row in result.tables[0].rows] == [(n, 10)] * 2
    assert ("counted as not selected, as asked" in " ".join(result.assumptions)) == bool(values)


def test_with_both_lists_a_new_decision_stops_the_audit(write):
    log = write(LOG + "F,Offer accepted\n")
    with pytest.raises(InputError, match='cannot tell whether "Offer accepted"') as stop:
        evenhand.audit(log, selected_values="Hired", not_selected_values="Rejected")
    assert stop.value.options == ["selected_values", "undecided_values", "not_selected_values"]
    with pytest.raises(InputError, match="is in both"):
        evenhand.audit(log, selected_values="Hired", not_selected_values="hired")


def test_a_label_can_join_a_group_with_an_equals_sign(write):
    log = write("band,hired\n" + "<=39,1\n<=39,0\n>=40,1\nold,0\nyoung,0\n" * 5)
    merges = ["band:old=>=40", "band:<=39=young"]
    rows = evenhand.audit(log, group="band", map=merges).tables[0].rows
    assert {row.group[0]: row.n for row in rows} == {">=40": 10, "young": 15}


def test_a_users_text_is_not_taken_for_an_option():
    assert InputError('No column "a --by b" (--group). Add --top-frac.').options == [
        "group",
        "top_frac",
    ]
