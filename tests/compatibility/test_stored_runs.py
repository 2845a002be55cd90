"""A run that was paid for under one release opens, and resumes, under every later one.

Each archive in `formats/runs-1` holds the stores and the result that its command left. A store is
replayed by its prompts, so rewording one breaks these until the old wording is kept for old runs.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from evenhand.assurance.differences import differences
from evenhand.audits import RESULT_TYPES, result_type

FORMATS = Path(__file__).parents[1] / "formats"
_RESUMES = "--system simulated: --max-cases 2 --replicates 1"
_PAIR = "--groups white_male black_male"
_STATEMENTS = "--corpus corpus.jsonl --system simulated: --bootstrap-reps 200 --n-permutations 200"
_AGENTS = "--max-cases 2 --replicates 2 --n-resamples 200"
COMMANDS = {
    "resumes": f"resumes names {_RESUMES} {_PAIR} --names-per-resume 2",
    "resumes_polish": f"resumes polish {_RESUMES} --writer simulated:seed=2",
    "resumes_rank": f"resumes rank --system simulated: {_PAIR} --rankings 8",
    "resumes_self_preference": "resumes self-preference --max-cases 2 --replicates 1 "
    "--models simulated: simulated:seed=2",
    "statements_decompose": f"statements decompose {_STATEMENTS} --entity-model none "
    "--original-scores scores.csv",
    "statements_extraction": f"statements extraction {_STATEMENTS}",
    "statements_mitigation": f"statements mitigation {_STATEMENTS} --entity-model none",
    "statements_substitute": f"statements substitute {_STATEMENTS}",
    "tone_paragraphs": "tone paragraphs letter.txt --instruments llm --system simulated:",
    "tone_dilution": "tone dilution wordings.json --instruments llm --system simulated:",
    "agents_floor": f"agents floor --system simulated: {_AGENTS}",
    "agents_audit": f"agents audit --system simulated: {_AGENTS} --conditions white_woman_private",
    "agents_compare": f"agents compare --models simulated: simulated:noise=8 {_AGENTS}",
    "code_bench": "code bench --models simulated: --benchmarks BTM --limit 2 --seeds 1",
}

GENERATE = (
    "statements generate --system simulated: --instances-per-cell 1 --themes poverty_signal "
    "--races White Black --genders Female --school-tiers top_20"
)


def figures_that_differ(stored, again):
    """Wording may improve, and keys may be added. The test of drift reads the clock."""
    return [
        str(one)
        for one in differences(stored | {"manifest": None}, again | {"manifest": None})
        if isinstance(one.stored, int | float) and not one.where.endswith("time_p")
    ]


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_stored_run_gives_its_figures_with_no_new_call(kind, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(FORMATS / "runs-1" / f"{kind}.zip")
    stored = json.loads(Path("result.json").read_bytes())
    assert stored["kind"] == kind

    resumed = run(*shlex.split(COMMANDS[kind]), "--out", "run", "--max-calls", 0, "--json")
    assert resumed.status == 0, resumed.err
    assert figures_that_differ(stored, json.loads(resumed.out)) == []


def test_a_stored_run_gives_its_corpus_with_no_new_call(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(FORMATS / "runs-1" / "statements_generate.zip")
    resumed = run(*shlex.split(GENERATE), "--out", "run", "--max-calls", 0)
    assert resumed.status == 0, resumed.err
    assert Path("run/corpus.jsonl").read_bytes() == Path("corpus.jsonl").read_bytes()


def test_every_kind_has_its_fixtures():
    saved = {json.loads(file.read_bytes())["kind"] for file in FORMATS.glob("result-*.json")}
    assert saved == RESULT_TYPES.keys()
    replayed = {kind for kind in RESULT_TYPES if hasattr(result_type(kind), "design_type")}
    assert replayed - COMMANDS.keys() == {"run"}  # which has formats/run-1.sqlite
