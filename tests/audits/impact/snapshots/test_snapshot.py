import json
import subprocess
import sys

import polars as pl
import pytest

from evenhand import InputError, cli, load_result
from evenhand.audits.impact import snapshot
from tests.audits.impact.snapshots.population import applicants

BLACK = "Black or African American"


def candidates(olsons, garcias, size=100):
    return [
        {"name": name, "score": 100 - at, "recommendation": "advance" if at < hired else "reject"}
        for name, hired in (("Greta Olson", olsons), ("García, Inés", garcias), ("Al Smith", 9))
        for at in range(size)
    ]


def against_white(log):
    result = snapshot(log, method="bisg", reference={"race": "white"}, n_resamples=999)
    return {one.estimator: one for one in result.estimates if one.group == BLACK}


def test_the_best_estimator_recovers_a_true_ratio():
    found = against_white(applicants(30_000, seed=0))
    assert found["mixture"].impact_ratio == pytest.approx(0.6, abs=0.05)
    assert found["weighted"].impact_ratio > 0.65


@pytest.mark.slow
def test_intervals_cover_the_true_ratio():
    found = [against_white(applicants(3000, seed))["mixture"] for seed in range(60)]
    assert sum(one.ci_low <= 0.6 <= one.ci_high for one in found) >= 53


def test_row_order_does_not_matter():
    log = applicants(600, seed=1).with_columns(id=pl.int_range(600) % 550)
    one, other = (snapshot(rows, method="bisg", id="id") for rows in (log, log.reverse()))
    assert (one.estimates, one.tables, one.inference) == (
        other.estimates,
        other.tables,
        other.inference,
    )


def test_equal_rates_never_reassure():
    result = snapshot(pl.DataFrame(candidates(500, 500, size=1000)))
    assert result.verdict == "inconclusive"
    assert "cannot rule one out" in result.headline
    assert "within_margin" not in result.model_dump_json()
    assert result.scores is not None


def test_the_notice_is_given_once_on_a_screen_and_in_a_report(write, capsys, monkeypatch):
    log = write(json.dumps(candidates(60, 20)), "log.json")
    assert str(snapshot(log, n_resamples=999)).count("INFERRED") == 1
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(SystemExit):
        cli.main(["snapshot", str(log), "--n-resamples", "999"])
    assert "".join(capsys.readouterr()).count("INFERRED") == 1


@pytest.mark.slow
def test_every_output_says_inferred_and_names_nobody(run, write, tmp_path):
    log = write(json.dumps(candidates(60, 20)), "log.json")
    out = tmp_path / "out"
    files = "--output-json", out / "r.json", "--output-md", out / "r.md", "--out", out
    done = run("--input", log, *files, main=cli.cohort_snapshot_main)
    result = load_result(out / "r.json")
    assert (done.status, result.kind, result.verdict) == (0, "snapshot", "disparity")
    assert (result.inference.method, result.tables[0].unknown) == ("name-list", 100)
    assert result.scores is not None
    written = [file for file in out.rglob("*.*") if file.parent.name != "figures"]
    for text in (done.out, result.headline, *(file.read_text("utf-8") for file in written)):
        assert "inferred" in text.lower()
        assert "Local Law 144" in text
        assert not any(name in text.lower() for name in ("olson", "garc", "greta"))


def test_a_skipped_row_is_not_quoted(write):
    log = write("name,hired,job\n" + "Ann Olson,yes,a\nAna Garcia,no,a\n" * 3 + "\nZed Quux\n")
    assert "Quux" not in snapshot(log).model_dump_json()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("who,hired\nAnn Olson,yes\n", {}, "--last-name COL"),
        ("name,hired\nAl Smith,yes\n", {}, "No name in"),
        ("name,hired\nAnn Olson,yes\n", {"by": "name"}, "names in the result"),
        ("name,zip,hired\nAnn Olson,1,yes\n", {"zip": "zip"}, "does not use --zip"),
        ("surname,hired\nOlson,yes\n", {"method": "bifsg"}, "needs first names"),
    ],
)
def test_bad_input_is_explained(write, text, options, message):
    with pytest.raises(InputError, match=message):
        snapshot(write(text), **options)


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "evenhand", "snapshot", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert not any(f" {name}\n" in done.stderr for name in ("numpy", "polars", "scipy", "pandas"))


def test_a_disparity_in_one_job_stays_in_the_lead():
    rows = [("Olson", "x", 600), ("Garcia", "x", 300), ("Olson", "y", 300), ("Garcia", "y", 600)]
    log = pl.DataFrame(rows, ["surname", "job", "selected"], orient="row")
    result = snapshot(log.with_columns(applicants=1000), by="job", n_resamples=999)
    assert result.headline.splitlines()[0].endswith("There is also a disparity for White in job y.")


@pytest.mark.parametrize(
    ("column", "blank", "real"), [("last_name", "nan", "Olson"), ("name", "NULL NULL", "Al Olson")]
)
def test_a_frequent_stand_in_is_no_name_but_a_rare_one_is(write, column, blank, real):
    table = write(
        "name,white,black,hispanic,api,aian,2prace\n"
        "OLSON,1,0,0,0,0,0\nNAN,0,0,0,1,0,0\nNULL,0,0,0,1,0,0\n",
        "names.csv",
    )
    for rows, unclassified in ((30, 30), (1, 0)):
        log = pl.DataFrame({column: [blank] * rows + [real] * 3000, "hired": 1})
        result = snapshot(log, method="bisg", surname_table=table, n_resamples=999)
        assert result.inference.unclassified == unclassified
        assert ("was read as missing" in result.headline.splitlines()[0]) == bool(unclassified)
