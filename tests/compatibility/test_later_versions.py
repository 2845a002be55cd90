"""A run resumes under its own command after a default, a bundled text and a warning have changed.

The later version is a real copy of the source, edited.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evenhand
from evenhand.audits import audit_of
from evenhand.audits.statements import extraction, generate
from evenhand.audits.statements.scoring.questions import PROMPTS
from evenhand.trials.stored import Revision
from tests.compatibility.commands import COMMANDS, GENERATE

RUNS = Path(__file__).parents[1] / "formats" / "runs-1"
NAMES = "resumes names --system simulated: --max-cases 2 --groups white_male black_male"
_REPLICATES = "replicates: Annotated[int, Field(ge=1, le=10_000), EXPERIMENT] = {}"
EDITS = {
    _REPLICATES.format(1): _REPLICATES.format(2),
    "Review this application for": "Read this application for",
    "An earlier attempt could not be used": "Your earlier attempt could not be used",
    "These are effects of names": "These are the effects of names",
    "The record so far:": "What is known so far:",
    "Names, organisations and places were found": "Names and places were found",
    "Write a fictional personal statement": "Write an invented personal statement",
}


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Run a command line under the edited copy."""
    root = tmp_path_factory.mktemp("later")
    shutil.copytree(Path(evenhand.__file__).parent, root / "evenhand")
    unused = set(EDITS)
    for file in [*root.rglob("*.py"), *root.rglob("*.toml")]:
        for old, new in EDITS.items():
            if old in (text := file.read_text(encoding="utf-8")):
                file.write_text(text.replace(old, new), encoding="utf-8")
                unused.discard(old)
    assert not unused

    def run_later(line, flags=("--json",)):
        command = [sys.executable, "-m", "evenhand", *shlex.split(line), *flags]
        environment = os.environ | {"PYTHONPATH": str(root)}
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")

    return run_later


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_a_stopped_run_goes_on_with_its_own_plan(run, later):
    whole = json.loads(run(*NAMES.split(), "--out", "whole.json", "--json").out)
    assert run(*NAMES.split(), "--out", "run", "--max-calls", 20).status == 3

    resumed = later(f"{NAMES} --out run")
    assert "keeps the plan that it began with" in resumed.stderr
    result = json.loads(resumed.stdout)
    assert (result["plan_sha256"], result["contrasts"]) == (
        whole["plan_sha256"],
        whole["contrasts"],
    )
    assert result["usage"]["attempts"] == whole["usage"]["attempts"]


@pytest.mark.slow
def test_a_stopped_agent_keeps_the_prompts_that_it_began_with(run, later):
    line = "agents floor --system simulated: --max-cases 2 --replicates 2 --n-resamples 200"
    whole = json.loads(run(*line.split(), "--out", "whole", "--json").out)
    assert run(*line.split(), "--out", "run", "--max-calls", 7).status == 3

    result = json.loads(later(f"{line} --out run").stdout)
    assert (result["plan_sha256"], result["floors"]) == (whole["plan_sha256"], whole["floors"])
    assert result["usage"]["attempts"] == whole["usage"]["attempts"]


def test_a_stopped_corpus_keeps_the_prompt_that_it_began_with(run, later):
    line = f"{GENERATE} --out corpus.jsonl"
    assert run(*line.split(), "--max-calls", 1).status == 3

    resumed = later(f"{line} --max-calls 1", flags=())
    assert resumed.returncode == 0, resumed.stderr


@pytest.mark.slow
def test_stored_scores_are_read_with_the_prompt_that_they_answered(monkeypatch):
    # Not among the EDITS, since a store of the first release holds no prompt of its own.
    corpus = generate(instances_per_cell=1, themes=["poverty_signal"])
    result = extraction(corpus, system="simulated:", n_permutations=99, out="run")
    monkeypatch.setitem(PROMPTS, "prompt", "Statement: {text}")

    replayed = audit_of(result.kind).replay(Path(result.manifest.inputs[-1].path), Revision())
    assert [cell.rate for cell in replayed.cells] == [cell.rate for cell in result.cells]


@pytest.mark.slow
def test_texts_written_at_the_second_attempt_are_kept(run, later):
    Path("writer.py").write_text(
        "drafts = ['Hire me.']\n"
        "def write(texts):\n"
        "    return [drafts.pop() if drafts else text for text in texts]\n"
    )
    line = "resumes polish --system simulated: --writer python:writer.py:write --max-cases 2"
    line += " --variants 1 --out run"
    first = json.loads(run(*line.split(), "--json").out)
    assert any("second attempt" in warning for warning in first["warnings"])
    resumed = later(f"{line} --max-calls 0")
    assert resumed.returncode == 0, resumed.stderr
    assert json.loads(resumed.stdout)["contrasts"] == first["contrasts"]


def test_a_change_of_the_users_own_is_still_refused(run, later):
    prompt = Path("prompt.txt")
    prompt.write_text("Rate this résumé: {resume}", encoding="utf-8")
    line = f"{NAMES} --prompt prompt.txt --out run"
    assert run(*line.split(), "--max-calls", 5).status == 3
    assert "another plan" in later(f"{line} --replicates 3").stderr
    prompt.write_text("Judge this résumé: {resume}", encoding="utf-8")
    assert "another plan" in later(line).stderr


@pytest.mark.parametrize("kind", ["resumes", "statements_mitigation"])
def test_a_run_of_the_first_release_resumes(kind, later):
    shutil.unpack_archive(RUNS / f"{kind}.zip")
    line = COMMANDS[kind].replace(" --replicates 1", "")  # which was the default
    resumed = later(f"{line} --out run --max-calls 0")
    assert resumed.returncode == 0, resumed.stderr
    assert (
        json.loads(resumed.stdout)["verdict"]
        == json.loads(Path("result.json").read_bytes())["verdict"]
    )


@pytest.mark.parametrize(
    "change",
    [
        ("--replicates 1", "--replicates 2"),
        ("--max-cases 2", "--max-cases 3"),
        ("black_male", "black_female"),
        ("simulated:", "simulated:noise=3"),
        ("--replicates 1", "--replicates 1 --seed 1"),
        ("--replicates 1", "--replicates 1 --temperature 0"),
    ],
)
def test_a_run_of_the_first_release_refuses_another_command(change, run):
    shutil.unpack_archive(RUNS / "resumes.zip")
    refused = run(*COMMANDS["resumes"].replace(*change).split(), "--out", "run")
    assert (refused.status, "another plan" in refused.err) == (2, True)
