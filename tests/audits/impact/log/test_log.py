"""Choosing columns, and turning their values into groups and outcomes."""

import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenhand
from evenhand import InputError
from tests.logs import figures, rows_of, table_of, tallies


@pytest.mark.slow
def test_every_format_gives_the_same_figures(example, tmp_path):
    frame = pl.read_csv(example).head(300)
    frame.write_csv(tmp_path / "a.tsv", separator="\t")
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_excel(tmp_path / "a.xlsx")
    frame.write_json(tmp_path / "a.json")
    frame.write_ndjson(tmp_path / "a.jsonl")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    sources = [*tmp_path.iterdir(), frame.lazy(), frame.to_pandas(), frame.to_arrow()]
    for options in ({}, {"score": "score", "top_frac": 0.3}):
        expected = figures(evenhand.audit(frame, n_resamples=999, **options))
        for source in sources:
            assert figures(evenhand.audit(source, n_resamples=999, **options)) == expected, source


@given(
    st.lists(
        st.tuples(
            st.integers(0, 12),
            st.sampled_from(["M", "F", "female", None]),
            st.sampled_from(["yes", "no", "pending"]),
        ),
        max_size=25,
    ),
    st.randoms(use_true_random=False),
)
def test_row_order_never_matters_and_everyone_is_accounted_for(rows, random):
    rows += [(98, "M", "yes"), (99, "F", "no")]
    shuffled = random.sample(rows, len(rows))
    first, second = (
        evenhand.audit(
            pl.DataFrame(r, ["id", "sex", "hired"], orient="row"), id="id", n_resamples=999
        )
        for r in (rows, shuffled)
    )
    assert figures(first) == figures(second)
    (table,) = first.tables
    counted = sum(row.n for row in table.rows) + table.unknown + sum(first.totals.left_out.values())
    assert counted == len({row[0] for row in rows})


def test_a_count_column_equals_the_rows_it_stands_for():
    brief = pl.DataFrame({"sex": list("MMFFF"), "score": [3, 1, 3, 2, 1], "k": [5, 2, 1, 4, 6]})
    full = brief[np.repeat(np.arange(5), brief["k"])].drop("k")
    for options in ({}, {"cutoff": 2}, {"top_frac": 0.4}):
        assert (
            evenhand.audit(brief, count="k", **options).tables
            == evenhand.audit(full, **options).tables
        )


def test_the_median_is_strict_and_includes_unknowns_and_a_cutoff_is_inclusive():
    log = pl.DataFrame({"sex": ["M", "M", "F", "F", None, "F"], "score": [1, 4, 3, 2, 5, None]})
    result = evenhand.audit(log)
    assert tallies(result) == {"Male": (1, 2), "Female": (0, 2)}
    assert (result.outcome.median, result.outcome.tied) == (3, 1)
    assert result.totals.left_out == {"no_score": 1}
    assert tallies(evenhand.audit(log, cutoff=3)) == {"Male": (1, 2), "Female": (1, 2)}


def test_a_constant_score_is_invalid():
    log = pl.DataFrame({"sex": ["M", "F"] * 400, "score": 7})
    for options in ({}, {"cutoff": 1}, {"top_frac": 0.3}):
        assert evenhand.audit(log, **options).verdict == "invalid"


def test_labels_can_be_mapped(write):
    log = write("sex,hired\n1,y\n2,n\n2,y\n9,y\n")
    by_flag = evenhand.audit(log, map=["sex:1=Male", "SEX:2=f", "sex:9=unknown"])
    assert tallies(by_flag) == {"Male": (1, 1), "Female": (1, 2)}
    assert by_flag.tables[0].unknown == 1
    by_dict = evenhand.audit(log, map={"sex": {1: "Male", 2: "Female", 9: None}})
    assert by_dict.tables == by_flag.tables


def test_unmapped_labels_are_kept_and_shown(write):
    result = evenhand.audit(write("race,hired\nWhite,1\nMENA,0\nmena,1\nMENA,0\n"))
    assert tallies(result) == {"White": (1, 1), "MENA": (1, 3)}
    assert '"MENA"' in result.warnings[0]


def test_ages_are_banded(write):
    log = write("age,hired\n24,1\n39.9,1\n40,0\n61,0\n,1\nPrefer not to say,0\n")
    result = evenhand.audit(log)
    assert tallies(result) == {"Under 40": (2, 2), "40 and over": (0, 2)}
    assert result.tables[0].unknown == 2
    assert tallies(evenhand.audit(log, bands={"age": [25, 60]})) == {
        "Under 25": (1, 1),
        "25 to under 60": (1, 2),
        "60 and over": (0, 1),
    }
    with pytest.raises(InputError, match=r"row 3.*999.*not an age"):
        evenhand.audit(write("age,hired\n30,1\n999,0\n"))


def test_hispanic_ethnicity_overrides_race(write):
    log = write(
        "race,ethnicity,hired\nWhite,Hispanic or Latino,0\nWhite,Not Hispanic or Latino,1\n"
        ",Hispanic or Latino,1\nAsian,,1\n,Not Hispanic or Latino,0\n"
    )
    (table,) = (result := evenhand.audit(log)).tables
    assert tallies(result) == {"Hispanic or Latino": (1, 2), "White": (1, 1), "Asian": (1, 1)}
    assert table.unknown == 1


def test_three_attributes_give_each_pair():
    log = pd.DataFrame(
        {"prot_a": list("xyxy"), "sex": list("MMFF"), "age": [20, 50] * 2, "hired": [1, 0, 0, 1]}
    )
    assert [table.attributes for table in evenhand.audit(log).tables] == [
        ["sex"],
        ["age"],
        ["prot_a"],
        ["sex", "age"],
        ["sex", "prot_a"],
        ["age", "prot_a"],
    ]


def test_prospects_are_left_out_and_a_declined_offer_is_a_selection(write):
    log = write(
        "gender,status,prospect\nM,hired,false\nM,rejected,true\n"
        "F,Offer declined,false\nF,rejected,\n"
    )
    result = evenhand.audit(log)
    assert tallies(result) == {"Male": (1, 1), "Female": (1, 2)}
    assert result.totals.left_out == {"prospect": 1}


def test_a_recommendation_decides_and_a_score_fills_in(write):
    records = [
        {"score": 10, "recommendation": "advance", "groups": {"sex": "F"}},
        {"score": 90, "recommendation": "reject", "groups": {"sex": "M"}},
        {"score": 80, "groups": {"sex": "M"}},
    ]
    result = evenhand.audit(write(json.dumps(records), "c.json"), cutoff=50)
    assert tallies(result) == {"Male": (1, 2), "Female": (1, 1)}
    assert "blank for 1 person" in result.warnings[0]


def test_totals_and_subtotals_are_not_counted_twice(write):
    lines = "M,White,10,5\nM,Asian,10,2\nF,White,10,4\nF,Asian,10,1\n"
    lines += "All,All,44,13\nM,All,24,8\nF,All,20,5\n"
    result = evenhand.audit(write("sex,race,applicants,selected\n" + lines))
    assert tallies(result, "sex") == {"Male": (8, 24), "Female": (5, 20)}
    assert tallies(result, "race") == {"White": (9, 20), "Asian": (3, 20)}


def test_blanks_in_a_count_table_are_unknown(write):
    log = write("sex,race,applicants,selected\nM,White,50,5\nF,Asian,50,9\nM,,4,1\n,Asian,2,2\n")
    result = evenhand.audit(log)
    assert tallies(result, "sex") == {"Male": (6, 54), "Female": (9, 50)}
    assert table_of(result, "sex", "race").unknown == 6


def test_a_settings_file_supplies_options_and_keywords_override_it(write):
    log = write("g,s\na,1\na,5\nb,3\nb,4\n")
    settings = write('group = "g"\nscore = "s"\ncutoff = 5\n[reference]\ng = "b"\n', "s.toml")
    assert rows_of(evenhand.audit(log, settings=settings))["b"].selected == 0
    result = evenhand.audit(log, settings=settings, cutoff=4)
    assert (rows_of(result)["b"].selected, result.tables[0].reference) == (1, ["b"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sex,hired,advanced\nM,1,1\n", {}, "--selected hired or --selected advanced"),
        ("sex,notes\nM,x\n", {}, "--selected COL.*--score COL"),
        ("colour,hired\nred,1\n", {}, "--group COL"),
        ("sex,flagged\nM,1\n", {}, "--selected flagged --adverse"),
        ("gender,hired\nM,1\n", {"group": "gendr"}, 'Did you mean "gender"'),
        ("sex,hired\nM,1\nF,0\n", {"reference": "sex=Mail"}, 'Did you mean "Male"'),
        ("sex,hired\nM,1\n", {"reference": "race=White"}, "not a group column"),
        ("sex,status\nM,Offer\nF,No\n", {"selected_values": "Ofer"}, 'Did you mean "Offer"'),
        ("sex,status\nM,Hired\nF,Rejected\n", {"adverse": True}, "are the bad outcome"),
        ("sex,hired\nM,\nF,pending\n", {}, "Nobody .* has a decision"),
        ("sex,hired\n,1\nDecline,0\n", {}, "known group"),
        ("sex,score\nM,1\nF,high\n", {}, 'row 3.*"high"'),
        ("sex,score\nM,1\n", {"cutoff": 1, "top_frac": 0.5}, "--cutoff or --top-frac"),
        ("sex,score\nM,1\n", {"top_frac": 30}, "--top-frac cannot be"),
        ("sex,hired\nM,1\n", {"grop": "sex"}, 'Did you mean "group"'),
        ("sex,hired\nM,1\n", {"group": "hired", "selected": "hired"}, "cannot be both"),
    ],
)
def test_bad_input_names_the_cause_and_the_fix(write, text, options, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(write(text), **options)


@pytest.mark.parametrize(
    "roles",
    [
        {"selected": "^d$", "id": "^i$"},
        {"score": "^d$", "count": "^i$"},
        {"selected": "^d$", "applicants": "^i$"},
    ],
)
def test_column_names_are_never_patterns(write, roles):
    log = write("^g$,*,^i$,^d$\na,20,1,1\nb,50,2,0\n")
    result = evenhand.audit(log, group=["^g$", "*"], bands="*=40", **roles)
    assert [row.selected for row in result.tables[1].rows] == [1, 0]


def test_a_column_of_thousands_of_values_is_not_a_group():
    log = pl.DataFrame({"email": [f"p{i}@example.org" for i in range(5000)], "hired": 1})
    with pytest.raises(InputError, match='"email" has at least 5,000 distinct values'):
        evenhand.audit(log, group="email")


@pytest.mark.parametrize("by", [(), "dept"])
def test_totals_in_another_column_are_left_out(write, by):
    lines = "A,F,30,9\nA,M,30,15\nB,F,30,9\nB,M,30,15\nTotal,F,60,18\nTotal,M,60,30\nZ,F,0,0\n"
    result = evenhand.audit(write("dept,sex,applicants,selected\n" + lines), by=by)
    assert tallies(result) == {"Male": (30, 60), "Female": (18, 60)}
    assert "counted twice" in result.warnings[0]


def test_placeholder_ids_are_not_one_person(write):
    log = write("id,sex,hired\nNA,F,0\nNA,F,0\n-,F,0\n-,F,0\n1,M,1\n")
    assert tallies(evenhand.audit(log, id="id"))["Female"] == (0, 4)


def test_open_cases_in_other_words_are_left_out_or_warned_of(write):
    log = write("sex,status\nM,Hired\nF,Withdrew application\nF,Interview scheduled\nM,Rejected\n")
    result = evenhand.audit(log, selected_values="Hired")
    assert result.totals.left_out == {"withdrawn": 1}
    assert '--undecided-values "Interview scheduled"' in result.warnings[0]


@pytest.mark.parametrize(
    "columns", [{"score": [-1, 5]}, {"selected": [1, 2], "applicants": [3, 4]}]
)
def test_undecided_values_need_a_column_of_decisions(columns):
    with pytest.raises(InputError, match="--undecided-values applies to a column of decisions"):
        evenhand.audit(pl.DataFrame({"sex": ["M", "F"], **columns}), undecided_values=["-1"])


def test_scores_in_stacked_tables_are_cut_with_each_person_once():
    rows = [("M", "All", 1, 4), ("F", "All", 2, 6), ("All", "White", 1, 4), ("All", "Asian", 2, 6)]
    log = pl.DataFrame(rows, ["sex", "race", "score", "count"], orient="row")
    assert evenhand.audit(log, top_frac=0.3).outcome.tied == 6
