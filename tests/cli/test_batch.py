"""`--batch` in whole commands, against a provider that bills each request."""

import json
import random
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evenhand.assurance.differences import since_corrected
from evenhand.systems import opening
from evenhand.trials import batching
from tests.compatibility.commands import COMMANDS
from tests.providers import Held, Provider, formatted
from tests.servers import chat

FORMATS = Path(__file__).parents[1] / "formats"
NAMES = shlex.split(COMMANDS["resumes"].replace("simulated:", "openai:m"))
_TIMES = re.compile(r"^manifest|^drift|_call$")


def made_up(schema, rng):
    if "enum" in schema:
        return rng.choice(schema["enum"])
    match schema.get("type"):
        case "object":
            return {name: made_up(part, rng) for name, part in schema["properties"].items()}
        case "array" if "enum" in schema["items"]:
            return rng.sample(schema["items"]["enum"], schema.get("minItems", 1))
        case "array":
            return [made_up(schema["items"], rng) for _ in range(schema.get("minItems", 1))]
        case "number" | "integer":
            return rng.randint(int(schema.get("minimum", 1)), int(schema.get("maximum", 5)))
        case "boolean":
            return rng.random() < 0.5
    return "Fine."


def fitting(path, body):
    """An answer of the form asked for, which depends on the request alone."""
    rng = random.Random(json.dumps(body))
    if described := body.get("response_format", {}).get("json_schema"):
        return formatted(path, json.dumps(made_up(described["schema"], rng)))
    return formatted(path, body["messages"][-1]["content"])


@pytest.fixture
def provider(tmp_path, monkeypatch):
    """`openai:` means this server, so a run's plan names no port."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batching, "FIRST_POLL", 1e-3)
    with Provider(fitting) as server:
        monkeypatch.setitem(opening._PROVIDERS, "openai", (f"{server.url}/v1", None))
        yield server


def figures_that_differ(one, other):
    _, differing = since_corrected(json.loads(one.out), json.loads(other.out), ())
    return [str(change) for change in differing if not _TIMES.search(change.where)]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "rounds"), [("resumes_rank", 5), ("agents_compare", 6)])
def test_a_command_gives_the_result_of_its_direct_run(kind, rounds, run, provider):
    words = [*shlex.split(re.sub(r"simulated:(\w*)=?", r"openai:m\1", COMMANDS[kind])), "--json"]
    direct = run(*words, "--out", "direct")
    bill, provider.direct = provider.bill.copy(), 0
    provider.bill.clear()
    batched = run(*words, "--out", "batched", "--batch")
    assert (batched.status, provider.direct, provider.bill) == (0, 0, bill), batched.err
    assert len(provider.sizes) == rounds
    turns = ["panel.interleaved: stored true, recomputed false"] * (kind == "agents_compare")
    assert figures_that_differ(direct, batched) == turns


@pytest.mark.slow
def test_a_stored_run_with_a_batch_out_is_listed_guarded_and_collected(run, provider):
    shutil.unpack_archive(FORMATS / "run-batch-out-1.zip")
    tag = json.loads(Path("at-the-provider.json").read_bytes())["tag"]
    held = provider.batches["batch_1"] = Held("batch_1", [None] * 20, 0.0, ending="completed")
    held.outcomes = [(f"{tag}-{at}", chat(f'{{"score": {at}}}')) for at in range(20)]
    assert "A batch of 20 calls is out (batch_1), since" in run("runs", "run").out
    assert json.loads(run("runs", "run", "--json").out)["runs"][0]["batches"][0]["id"] == "batch_1"

    refused = run(*NAMES, "--out", "run", "--fresh")
    assert (refused.status, "leave out --fresh" in refused.err) == (2, True)
    provider.polls = 1
    waiting = run(*NAMES, "--out", "run")
    assert (waiting.status, "The same command resumes" in waiting.err) == (3, True)
    collected = run(*NAMES, "--out", "run", "--json")
    assert json.loads(collected.out)["trials"]["ok"] == 20
    assert (provider.bill, provider.files) == ({}, {})


def test_a_dry_run_halves_the_cost_and_refuses_a_system_with_no_batches(run):
    asked = [*NAMES, "--dry-run", "--json", "--price", "2,10"]
    direct, batched = (json.loads(run(*asked, *more).out)["cost"] for more in ([], ["--batch"]))
    assert batched == pytest.approx(direct / 2)
    refused = run("resumes", "names", "--system", "ollama:m", "--batch", "--dry-run")
    assert (refused.status, "no batch API for ollama:m" in refused.err) == (2, True)


@pytest.mark.slow
def test_a_killed_run_stops_at_the_same_look_with_the_same_result(run, provider):
    def steady(path, body):
        return formatted(path, json.dumps({"score": 50 + random.Random(str(body)).gauss(0, 2)}))

    provider.answer = steady
    words = ["resumes", "names", "--system", "openai:m", "--base-url", f"{provider.url}/v1"]
    words += ["--groups", "white_male", "black_male", "--max-cases", "6", "--until-settled"]
    whole = run(*words, "--json", "--out", "whole")
    stopping = json.loads(whole.out)["stopping"]
    assert stopping["looks"] > 1

    # Each is killed in the second look, once the provider has charged and before it has answered.
    for route, before, flags in (("create", 2, ["--batch"]), ("call", 90, [])):
        provider.bill.clear()
        command = [*words, "--json", "--out", route, *flags]
        with subprocess.Popen([sys.executable, "-m", "evenhand", *command]) as process:
            provider.mishaps[route] = [lambda work: work()] * before
            provider.mishaps[route].append(lambda work: (work(), process.kill())[0])
        assert process.returncode
        resumed = run(*command)
        assert json.loads(resumed.out)["stopping"] == stopping
        assert figures_that_differ(whole, resumed) == []
        if flags:
            assert provider.bill.total() == stopping["calls"]
