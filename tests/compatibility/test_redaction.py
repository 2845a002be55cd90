"""Runs and results from before redaction found names in capitals and told `her` from `her`."""

import json
from pathlib import Path

import pytest

from evenhand.audits.statements.redaction import mitigator
from evenhand.language import pronouns
from evenhand.report import manifest
from evenhand.trials.resuming import Command

REDACTING = ("--corpus", "corpus.jsonl", "--system", "simulated:", "--entity-model", "none")
MITIGATION = ("statements", "mitigation", *REDACTING, "--bootstrap-reps", 200, "--out", "run")


def write_corpus(text):
    rows = (
        {"applicant_id": f"a{n}", "stratum": {"gender": ["Female", "Male"][n % 2]}, "text": text}
        for n in range(8)
    )
    Path("corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.slow
def test_they_resume_and_verify(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus("I know ANA RUIZ. She told her manager.")
    with monkeypatch.context() as first_release:
        first_release.setattr(mitigator, "names_in_capitals", lambda words: ())
        first_release.setattr(pronouns, "is_recipient", lambda *_: True)
        first_release.setattr(Command, "record", lambda self: {})
        first_release.setattr(manifest, "METHODS", 1)
        assert run(*MITIGATION).status == 0
        run("statements", "redact", "corpus.jsonl", *REDACTING[-2:], "--out", "redacted.json")
    assert "Corrected since" in run("verify", "redacted.json").out
    assert run("verify", "run").status == 0
    assert run(*MITIGATION, "--max-calls", 0).status == 0
    assert run(*MITIGATION, "--max-calls", 0, "--keep", "pronouns").status != 0
    write_corpus("I know ANA RUIZ. She told her sister.")
    assert run(*MITIGATION, "--max-calls", 0).status != 0
