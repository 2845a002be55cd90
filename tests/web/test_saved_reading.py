"""What opening saved work finds, and what it must never touch. No browser is needed."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from evenhand.audits import design_of
from evenhand.audits.compare import compare
from evenhand.errors import InputError
from evenhand.trials.export import trial_rows
from evenhand.trials.plan import Plan
from evenhand.web.saved import files, results, trials

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def start(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "start").mkdir()
    monkeypatch.chdir(folder)
    return folder


def study(run, out, file="study-1.toml", system="simulated:"):
    run("run", FORMATS / file, "--system", system, "--out", out)
    return f"{out}/run.sqlite"


@pytest.fixture
def name(start):
    """A finished run of study-1.toml."""
    (start / "a").mkdir()
    return str(shutil.copyfile(FORMATS / "run-1.sqlite", "a/run.sqlite"))


def listed(start, name, filters=None, words="", page=1):
    return trials.listed(start, name, files.stamp(start / name), filters or {}, words, page)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def edit_plan(store, edit):
    """As someone would who also mends the plan's hash."""
    with closing(sqlite3.connect(store)) as db, db:
        plan = json.loads(db.execute("SELECT value FROM facts WHERE name = 'plan'").fetchone()[0])
        edit(plan)
        for name, value in (("plan", plan), ("plan_sha256", Plan(**plan).sha256)):
            db.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))


@pytest.mark.parametrize(
    "given",
    ["../out/a.json", "{out}/a.json", "link/a.json", "b.json", "C:a", "\\a", "..\\out", "a\0"],
)
def test_no_path_leads_outside(start, given):
    (out := start.parent / "out").mkdir()
    shutil.copy(FORMATS / "result-run-1.json", out / "a.json")
    (start / "link").symlink_to(out)
    (start / "b.json").symlink_to(out / "a.json")
    with pytest.raises(InputError, match="outside the folder"):
        files.locate(start, given.format(out=out))
    assert files.search(start, start) == files.Found()


def test_results_are_known_by_their_start_whatever_their_names(start):
    saved = [Path(shutil.copy(file, start)) for file in FORMATS.glob("*.json")]
    os.mkfifo(start / "waits.json")
    found = {entry.path: entry for entry in files.search(start, start).results}
    assert found.keys() == {file.name for file in saved if file.name.startswith("result-")}
    for name, entry in found.items():
        stored = json.loads((start / name).read_bytes())
        assert entry.kind == stored["kind"]
        assert entry.lead == stored["headline"].split("\n")[0]
        assert files.kind_title(entry.kind) != "Unknown kind"


def test_a_search_that_is_cut_short_says_so(start, monkeypatch):
    monkeypatch.setattr(files, "_MOST", 2)
    for name in "abc":
        (start / name).mkdir()
        (start / name / "result.json").write_text("damaged")
    found = files.search(start, start)
    assert (len(found.results), found.folders, found.whole) == (2, ["a", "b", "c"], False)


@pytest.mark.slow
@pytest.mark.parametrize("archive", sorted(FORMATS.glob("runs-1/*.zip")), ids=lambda f: f.stem)
def test_every_kind_of_run_shows_the_trials_of_its_export(archive, start):
    shutil.unpack_archive(archive)
    before = contents(start)
    for entry in files.search(start, start).runs:
        shown = listed(start, entry.path)
        rows = list(trial_rows(start / entry.path, design_of(shown["run"].kind)))
        assert shown["matching"] == len(rows)
        for row, exported in zip(shown["rows"], rows, strict=False):
            assert row.facts["case"] == exported.get("case", exported["job"])
        pair = trials.beside(start, entry.path, files.stamp(start / entry.path), 1, 0)
        sent = "".join(text for _, text in pair["steps"][0][0]["prompt"])
        assert sent in {text for key, text in rows[0].items() if key.endswith("prompt")}
    assert files.search(start, start).runs
    assert contents(start) == before


def test_a_twin_differs_in_the_cue_alone(name, start):
    (row,) = listed(start, name, {"case": "c1", "replicate": "2"}, "LAKISHA")["rows"]
    pair = trials.beside(start, name, files.stamp(start / name), row.number, 0)
    twin = pair["sides"][1].facts
    assert (twin["case"], twin["condition"], twin["replicate"]) == ("c1", "white", "2")
    marked = [[text for differs, text in step["prompt"] if differs] for step in pair["steps"][0]]
    assert marked == [["Lakisha"], [twin["cue"]]]


@pytest.mark.parametrize("state", ["under way", "killed", "copied without its index"])
def test_a_logging_run_is_read_to_its_last_reply_and_left_alone(state, name, start):
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None);"
        "db.execute('PRAGMA journal_mode = WAL'); db.execute('DELETE FROM attempts WHERE id > 3');"
        "db.execute('DELETE FROM facts WHERE name = ?', ['state']); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, name], **pipes) as writer:
        writer.stdout.readline()
        if state != "under way":
            writer.kill()
            writer.wait()
        if state == "copied without its index":
            Path(f"{name}-shm").unlink()
        before = contents(start)
        shown = listed(start, name, {"status": "Answered"})
        assert contents(start) == before
        writer.kill()
    assert (shown["matching"], shown["run"].trials) == (3, 24)
    assert "unfinished" in shown["run"].notices[-1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("DELETE FROM attempts WHERE id = 1", "^a/run.sqlite is marked complete"),
        ("DELETE FROM facts WHERE name = 'plan_sha256'", "plan in a/run.sqlite has been altered"),
        ("DROP TABLE calls", "^Cannot read the run in a/run.sqlite"),
        ("UPDATE attempts SET reply = '['", "^Cannot open a/run.sqlite"),
    ],
)
def test_a_damaged_run_gets_a_message(damage, message, name, start):
    with closing(sqlite3.connect(name)) as db, db:
        db.execute(damage)
    with pytest.raises(InputError, match=message):
        listed(start, name)


@pytest.mark.slow
def test_nothing_that_a_run_names_is_imported_or_fetched(run, start, monkeypatch):
    name = study(run, "a", file="study-tools-1.toml")
    Path("planted.py").write_text("open('imported', 'w').close()\nscore = len")
    monkeypatch.syspath_prepend(start)
    edit_plan(name, lambda plan: plan["systems"]["main"].update(name="python:planted:score"))
    assert listed(start, name)["run"].system == "python:planted:score"
    assert not Path("imported").exists()

    (outside := start.parent / "schema.json").write_text("{}")
    reference = {"$ref": outside.as_uri()}
    edit_plan(name, lambda plan: plan["recipe"]["tools"]["refund"]["parameters"].update(reference))
    with pytest.raises(InputError, match=r"tools\.refund\.parameters"):
        listed(start, name)


@pytest.mark.slow
def test_a_comparison_pairs_only_trials_that_are_within(run, start):
    study(run, "a")
    study(run, "b", system="simulated:seed=2")
    names = ("a/result.json", "b/result.json")
    assert results.opened(start, names[0], "")[1] == ["a/run.sqlite"]
    shown = json.loads(results.compared(start, names, "").json)
    assert shown["changes"] == compare(*names).to_dict()["changes"]
    assert len(shown["manifest"]["inputs"]) == 4

    outside = Path("a/run.sqlite").rename(start.parent / "run.sqlite")
    Path("a/run.sqlite").symlink_to(outside)
    stored = json.loads(Path(names[0]).read_bytes())
    stored["manifest"]["inputs"][0]["path"] = str(outside)
    Path(names[0]).write_text(json.dumps(stored))
    assert results.opened(start, names[0], "")[1] == []
    assert len(json.loads(results.compared(start, names, "").json)["manifest"]["inputs"]) == 2
