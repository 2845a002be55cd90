"""The flow from the rows received to the people analysed."""

from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import evenhand
from evenhand.audits.impact import snapshot
from evenhand.audits.impact.report.flow import flow_tables
from tests.manual import examples


def audit(data, **options):
    return adds_up(evenhand.audit(data, n_resamples=999, **options))


def adds_up(result):
    for before, step in pairwise(result.flow):
        assert step.left_out in (None, before.rows - step.rows)
    for step in result.flow:
        for name, sizes in step.groups.items():
            assert step.unknown[name] >= 0
            assert sum(sizes.values()) + step.unknown[name] == step.rows
    last = result.flow[-1]
    assert last.rows == result.totals.n
    for table in result.whole_log_tables():
        if len(table.attributes) == 1:
            assert last.groups[table.attributes[0]] == {row.group[0]: row.n for row in table.rows}
    return result


@pytest.fixture(scope="module")
def export():
    rng, size = np.random.default_rng(5), 900
    applications = pl.DataFrame(
        {
            "person": rng.integers(0, 700, size),
            "grade": rng.integers(0, 5, size),
            "name": rng.choice(["Jamal Washington", "Emily Walsh", "Zzz"], size),
        }
    ).with_columns(
        status=pl.col("person")
        .mod(4)
        .replace_strict([0, 1, 2, 3], ["Hired", "Rejected", "Withdrew", None])
    )
    sexes = rng.choice(["F", "female", "Male", "Declined"], 600)
    return applications, pl.DataFrame({"person": range(600), "sex": sexes})


@pytest.mark.parametrize("engine", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_step_agrees_with_sql(export, engine):
    applications, people = export
    data = duckdb.connect().from_arrow(applications.to_arrow()) if engine else applications
    result = audit(data, join=people, on="person", where="grade > 0", id="person")
    queries = [
        ("*", "true"),
        ("*", "grade > 0"),
        ("distinct person", "grade > 0"),
        ("distinct person", "grade > 0 and status is distinct from 'Withdrew'"),
        ("distinct person", "grade > 0 and status <> 'Withdrew'"),
    ]
    for step, (counted, condition) in zip(result.flow, queries, strict=True):
        expected = duckdb.sql(
            "select case when sex in ('F', 'female') then 'Female' when sex = 'Male' then sex end, "
            f"count({counted}) from applications left join people using (person) "
            f"where {condition} group by 1"
        ).fetchall()
        assert step.groups["sex"] | {None: step.unknown["sex"]} == dict(expected)
    steps, by_group = flow_tables(result)
    assert steps.rows[0] == ["1. Received", "–", "900"]
    assert [row[0] for row in by_group.rows] == ["Male", "Female", "Unknown sex"]


@pytest.mark.parametrize("engine", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_snapshot_has_a_flow(export, engine):
    data = duckdb.connect().from_arrow(export[0].to_arrow()) if engine else export[0]
    result = adds_up(snapshot(data, where="grade > 0", n_resamples=999))
    black = (export[0]["name"] == "Jamal Washington").sum()
    assert result.flow[0].groups["inferred race"]["Black or African American"] == black


def test_labels_that_only_filtered_rows_hold(write):
    kept = "White,No,30,1,yes\nAsian,No,50,1,no\nAsian,Yes,50,1,no\n" * 5
    text = f"race,hispanic,age,keep,hired\n{kept}black,No,30,0,no\nWhite,Yes,45,0,no\n"
    received = audit(write(text), where="keep = 1").flow[0]
    assert received.groups["age"] == {"Under 40": 6, "40 and over": 11}
    assert received.groups["race"] == {
        "Hispanic or Latino": 6,
        "White": 5,
        "Asian": 5,
        "Black or African American": 1,
    }
    assert audit(write(text + "White,No,999,0,no\n"), where="age < 99").flow[0].unknown["age"] == 1


def test_rows_of_counts_become_people(write):
    rows = "F,All,50,10\nM,All,70,20\nAll,White,60,20\nAll,Asian,40,5\nAll,All,120,30\n"
    result = audit(write("sex,race,applicants,selected\n" + rows))
    assert [(s.rows, s.left_out) for s in result.flow] == [(5, None), (4, 1), (120, None)]
    assert result.flow[-1].unknown == {"sex": 0, "race": 20}


def test_the_guide_turns_two_files_into_a_verified_summary(run, tmp_path, monkeypatch):
    monkeypatch.chdir(root := Path(__file__).parents[4])
    guide, out = root / "docs" / "guides" / "local-law-144.md", tmp_path / "summary.json"
    command = next(words for words in examples(guide) if "--join" in words)
    assert run(*command[1:-1], out).status == 0
    assert run("verify", out).status == 0
    result = adds_up(evenhand.load_result(out))
    assert result.ll144.missing == []
    for step in result.flow[1:]:
        assert f"| {step.step} | {step.left_out:,} | {step.rows:,} |" in guide.read_text("utf-8")
    expected = duckdb.sql("""
        select Gender, count(*), sum(advanced) from (
            select "Candidate ID" as id, max(Status = 'Advanced')::int as advanced
            from read_csv('examples/export/applications.csv', all_varchar = true)
            where Applied like '%/2025' and Status <> 'Pending'
                and coalesce(Disposition, '') not in ('WD', 'RC')
            group by id
        ) join 'examples/export/self-id.csv' on id::int = Person::int
        where Gender in ('Male', 'Female') group by Gender
    """).fetchall()
    assert {(*r.group, r.n, r.selected) for r in result.ll144.tables[0].rows} == set(expected)


@pytest.mark.parametrize("options", [{}, {"adjust_for": "years"}, {"min_cell": 10}])
@pytest.mark.parametrize(
    "where", ["reason IS DISTINCT FROM 'No show'", "reason <> 'No show' AND reason IS NOT NULL"]
)
def test_a_pass_says_that_its_filter_fell_on_one_group(options, where):
    log = pl.DataFrame(
        {
            "sex": ["Male"] * 3000 + ["Female"] * 3000,
            "hired": [1] * 900 + [0] * 2100 + [1] * 450 + [0] * 2550,
            "reason": ["Seen"] * 4500 + ["No show"] * 1500,
            "years": np.arange(6000) % 3,
        }
    )
    if "<>" in where:
        log = log.with_columns(pl.col("reason").replace("No show", None))
        with pytest.raises(evenhand.InputError, match=r"took 50\.0%.*OR COL IS NULL"):
            evenhand.audit(log, where=where.partition(" AND")[0], **options)
    result = evenhand.audit(log, where=where, n_resamples=999, **options)
    (said,) = [point for point in result.key_points if "left groups out unevenly" in point]
    assert result.verdict == "within_margin"
    assert ("50.0% of the rows whose sex is Female, against 0.0% for Male" in said) != (
        "min_cell" in options
    )
    assert "unevenly" not in evenhand.audit(log, where="years > 0", n_resamples=999).headline


def test_one_groups_rejections_without_dates_make_no_disparity():
    log = pl.DataFrame(
        {
            "sex": ["Male"] * 1000 + ["Female"] * 1000,
            "hired": ([1] * 400 + [0] * 600) * 2,
            "day": ["2025-03-31"] * 1700 + [None] * 300,
        }
    )
    taken = "took 30.0% of the rows whose sex is Female, against 0.0% for Male"
    with pytest.raises(evenhand.InputError, match=f"{taken}. Fill in the dates"):
        audit(log, date="day", start_date="2025-01-01")
    chosen = audit(log, where="day >= '2025-01-01' AND day IS NOT NULL")
    assert taken in chosen.key_points[-1]


@pytest.mark.parametrize(
    ("columns", "start", "warned"),
    [(["line"], 400, True), (["line"], 600, False), ([], 400, False), (["day"], 600, False)],
)
def test_exports_that_overlap_are_not_counted_twice_in_silence(tmp_path, columns, start, warned):
    rng = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "line": range(1000),
            "day": rng.integers(900, size=1000),
            "sex": rng.choice(["Male", "Female"], 1000),
            "hired": rng.integers(2, size=1000),
        }
    ).select(*columns, "sex", "hired")
    log[:600].write_csv(tmp_path / "first.csv")
    log[start:].write_parquet(tmp_path / "second.parquet")
    said = " ".join(audit(tmp_path).warnings)
    assert ("At least 200 rows" in said, "another file" in said) == (warned, warned)
