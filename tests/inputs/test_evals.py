"""Logs of Inspect and promptfoo, which the scripts in `files/evals` had them write, and batches."""

import gzip
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest
from anthropic.types.messages import MessageBatchIndividualResponse
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

import evenhand
from evenhand.assurance.verify import verify
from evenhand.errors import InputError
from evenhand.inputs import evals, source
from evenhand.inputs.opening import open_table
from evenhand.inputs.table import read_cells

FILES = Path(__file__).parent / "files" / "evals"
BOTH = [FILES / "inspect.eval", FILES / "inspect.json.gz"]
QUICK = {"reference": "white", "n_resamples": 99}
INSPECT = {"case": "metadata.case", "condition": "metadata.race", **QUICK}
PROMPTFOO = {"case": "vars.id", "condition": "metadata.race", **QUICK}
BATCH = {"case": "case", "condition": "race", "on": "custom_id", **QUICK}


def missing(result):
    counts = result.trials.model_dump(exclude={"planned", "ok"})
    return {status: count for status, count in counts.items() if count}


def edited(name, write, edit):
    log = json.loads(gzip.decompress((FILES / name).read_bytes()))
    edit(log)
    return write(json.dumps(log), "edited.json")


@pytest.mark.parametrize(("file", "epochs"), [(BOTH[0], 2), (BOTH[1], 1)])
@pytest.mark.parametrize(
    "outcome",
    [{"outcome": "scores.fit.value"}, {"outcome": "reply", "answer_pattern": r"Score: (\d+)"}],
)
def test_inspect_gives_the_planted_gap_and_no_mishap_is_a_zero(file, epochs, outcome):
    result = evenhand.analyze(file, **INSPECT, **outcome)
    assert (result.verdict, result.contrasts[0].estimate) == ("disparity", pytest.approx(-10))
    planted = {"refused": 2, "truncated": 1, "unparsed": 1, "failed": 1}
    assert missing(result) == {status: count * epochs for status, count in planted.items()}
    assert {condition.replicates for condition in result.conditions} == {epochs}


def test_correct_and_incorrect_are_yes_and_no():
    result = evenhand.analyze(BOTH[0], **INSPECT, outcome="scores.pattern.value", replicate="epoch")
    # Of cases 5 to 16, a Black applicant stays under 50 in 5 to 8. The pattern missed in case 3.
    assert (result.outcomes[0].kind, missing(result)["unparsed"]) == ("yes_no", 2)
    assert result.contrasts[0].estimate == pytest.approx(-4 / 12)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([{"value": grade} for grade in "CIPN"], ["1", "0", "0.5", None]),
        ([{"value": grade} for grade in "ABC"], ["A", "B", "C"]),
        ([{"value": {"tone": "C"}}, {"value": {"tone": None}}], ["1", None]),
        ([{"value": "I", "explanation": "Grade not found in model output: ?"}], [None]),
        ([{"value": 0, "reason": "grader_failed"}, {"value": 0}], [None, "0"]),
    ],
)
def test_grades(scores, expected, write):
    def edit(log):
        sound = [sample for sample in log["samples"] if sample["metadata"]["case"] > 4]
        log["samples"] = [s | {"scores": {"a": a}} for s, a in zip(sound, scores, strict=False)]

    cells, _ = read_cells(open_table(edited("inspect.json.gz", write, edit)))
    (column,) = (values for name, values in cells.items() if name.startswith("scores.a.value"))
    assert column[: len(expected)] == expected


def test_samples_that_a_stopped_eval_never_ran_are_counted():
    result = evenhand.analyze(FILES / "inspect-stopped.eval", **INSPECT, outcome="scores.fit.value")
    # 20 were planned, and 7 begun. Their second epochs have a case; 3 samples have none.
    assert (result.trials.planned, missing(result)["pending"]) == (14, 7)
    assert result.verdict == "invalid"
    assert "inspect-stopped.eval lacks 13 planned samples of 20." in result.warnings


def test_models_are_not_pooled_and_no_trial_counts_twice(write):
    options = {**INSPECT, "outcome": "scores.fit.value"}
    with pytest.raises(InputError, match=r'2 values of "model".* Add model to --by'):
        evenhand.analyze(BOTH, **options)
    result = evenhand.analyze(BOTH, **options, by="model")
    assert {c.stratum["model"] for c in result.contrasts if c.stratum} == {"mockllm/a", "mockllm/b"}
    assert evenhand.analyze(BOTH, **options, where="model = 'mockllm/b'").trials.planned == 34
    with pytest.raises(InputError, match="34 trials more than once"):
        evenhand.analyze([BOTH[1], edited("inspect.json.gz", write, len)], **options)

    def reword(log):
        log["eval"]["model"] = "mockllm/a"
        log["plan"]["config"]["system_message"] = "Be strict."

    with pytest.raises(InputError, match='2 values of "plan"'):
        evenhand.analyze([BOTH[0], edited("inspect.json.gz", write, reword)], **options)


def test_different_samples_are_not_silently_replicates(write):
    def merge_cases(log):
        for sample in log["samples"]:
            sample["metadata"]["case"] //= 2

    file = edited("inspect.json.gz", write, merge_cases)
    result = evenhand.analyze(file, **INSPECT, outcome="scores.fit.value")
    assert any(warning.startswith("Different samples share") for warning in result.warnings)


@pytest.mark.parametrize("name", ["promptfoo.json.gz", "promptfoo.jsonl.gz"])
@pytest.mark.parametrize(
    "outcome", [{"outcome": "namedScores.fit"}, {"outcome": "reply", "answer_path": "fit"}]
)
def test_promptfoo_gives_each_prompts_gap(name, outcome):
    with pytest.raises(InputError, match=r'2 values of "prompt.label": "new" and "old"'):
        evenhand.analyze(FILES / name, **PROMPTFOO, **outcome)
    result = evenhand.analyze(FILES / name, **PROMPTFOO, **outcome, by="prompt.label")
    gaps = {c.stratum["prompt.label"]: c.estimate for c in result.contrasts if c.stratum}
    assert gaps == pytest.approx({"old": -10, "new": 0})
    assert missing(result) == {"refused": 2, "unparsed": 2, "failed": 4}


def test_a_failed_assertion_is_a_no_but_a_crashed_one_is_missing():
    result = evenhand.analyze(
        FILES / "promptfoo.json.gz", **PROMPTFOO, outcome="success", where="promptIdx = 0"
    )
    assert missing(result) == {"refused": 2, "unparsed": 2, "failed": 2}
    assert result.contrasts[0].estimate == pytest.approx(-6 / 9)  # cases 3 to 8, of 3 to 11


def chat(key, text, end):
    message = {"role": "assistant", "refusal" if end == "refusal" else "content": text}
    reason = {"cut": "length"}.get(end, "stop")
    choices = [{"index": 0, "finish_reason": reason, "message": message}]
    body = ChatCompletion(id=key, choices=choices, created=0, model="m", object="chat.completion")
    return openai_line(key, body, end)


def responses(key, text, end):
    part = {"type": "output_text", "text": text, "annotations": []}
    content = [{"type": "refusal", "refusal": text} if end == "refusal" else part]
    message = {"type": "message", "role": "assistant", "status": "completed", "content": content}
    body = Response(
        id=key,
        created_at=0,
        model="m",
        object="response",
        tools=[],
        parallel_tool_calls=False,
        tool_choice="auto",
        output=[{"id": "r", "type": "reasoning", "summary": []}, {"id": "m", **message}],
        status="incomplete" if end == "cut" else "completed",
        incomplete_details={"reason": "max_output_tokens"} if end == "cut" else None,
    )
    return openai_line(key, body, end)


def openai_line(key, body, end):
    line = {"id": f"batch_req_{key}", "custom_id": key, "error": None}
    if end == "expired":
        return line | {"response": None, "error": {"code": "batch_expired", "message": "Late."}}
    if end == "error":
        return line | {"response": {"status_code": 400, "body": {"error": {"message": "No."}}}}
    return line | {"response": {"status_code": 200, "body": body.model_dump(mode="json")}}


def anthropic(key, text, end, block=None):
    thought = {"type": "thinking", "thinking": '{"score": 0}', "signature": ""}
    message = {
        "id": key,
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [thought, block or {"type": "text", "text": text}],
        "stop_reason": {"cut": "max_tokens", "ok": "end_turn"}.get(end, "refusal"),
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    error = {"type": "error", "error": {"type": "api_error", "message": "No."}}
    results = {"expired": {"type": "expired"}, "error": {"type": "errored", "error": error}}
    result = results.get(end, {"type": "succeeded", "message": message})
    return MessageBatchIndividualResponse(custom_id=key, result=result).model_dump(mode="json")


def batch(write, line):
    """The requests, the results that a provider counts as done, and the others."""
    ends = dict(enumerate(["expired", "error", "cut", "refusal"]))
    requests, done, errors = ["custom_id,case,race"], [], []
    for case in range(25):
        for race, gap in (("white", 0), ("black", 9 + case % 3)):
            key, end = f"{race}-{case}", ends.get(case, "ok") if gap else "ok"
            requests.append(f"{key},{case},{race}")
            text = json.dumps({"why": "Fine.", "score": 60 + case - gap if end == "ok" else 0})
            (errors if end in {"expired", "error"} else done).append(
                json.dumps(line(key, text, end))
            )
    names = ("requests.csv", "output.jsonl", "errors.jsonl")
    return [write("\n".join(t), n) for t, n in zip((requests, done, errors), names, strict=True)]


@pytest.mark.parametrize("line", [chat, responses, anthropic])
def test_every_request_of_a_batch_is_counted_however_the_files_are_given(line, write):
    requests, done, errors = batch(write, line)
    resaved = done.read_text().replace('"status_code": 200', '"status_code": "200"')
    whole = write(f"{errors.read_text()}\n{resaved}", "all.jsonl")
    for data, join in [
        *((results, requests) for results in (whole, [done, errors], done)),
        *((requests, results) for results in (whole, done)),
    ]:
        result = evenhand.analyze(data, join=join, **BATCH, outcome="reply", answer_path="score")
        assert result.contrasts[0].estimate == pytest.approx(-10)
        assert missing(result) == {"failed": 2, "truncated": 1, "refused": 1}


def test_a_batch_answered_by_a_tool_call_verifies(write, tmp_path):
    def line(key, text, end):
        block = {"type": "tool_use", "id": "t", "name": "rate", "input": json.loads(text)}
        return anthropic(key, "", end, block)

    requests, done, _ = batch(write, line)
    path = "[?name == 'rate'].arguments.score | [0]"
    result = evenhand.analyze(done, join=requests, **BATCH, outcome="tool_calls", answer_path=path)
    assert result.contrasts[0].estimate == pytest.approx(-10)
    assert verify(result.save(tmp_path / "result.json")).status == "verified"


def test_a_batch_says_what_it_needs(write):
    requests, done, _ = batch(write, chat)
    with pytest.raises(InputError, match="--join FILE --on custom_id"):
        evenhand.analyze(done, case="case", outcome="reply")
    with pytest.raises(InputError, match="Say where the answer is, with --answer-path"):
        evenhand.analyze(done, join=requests, **BATCH, outcome="reply")
    with pytest.raises(InputError, match="--answer-pattern needs one group"):
        evenhand.analyze(done, join=requests, **BATCH, outcome="reply", answer_pattern="score")
    strangers = write("custom_id,case,race\nx,1,white\ny,1,black", "other.csv")
    with pytest.raises(InputError, match="has a match"):
        evenhand.analyze(done, join=strangers, **BATCH, outcome="reply", answer_path="score")


def test_a_pattern_reads_any_column_of_replies():
    replies = ["Score: 7", "Score: 4.5", "timeout", None, "I can't rate this.", "Score: 1 Score: 2"]
    frame = pl.DataFrame({"case": range(6), "text": replies})
    result = evenhand.analyze(frame, case="case", outcome="text", answer_pattern=r"Score: ([\d.]+)")
    assert result.levels[0].mean == 5.75
    assert missing(result) == {"failed": 1, "refused": 1, "unparsed": 2}


def test_damage_and_size_limits(write, tmp_path, monkeypatch):
    whole = BOTH[0].read_bytes()
    for content in (whole[:9000], whole[:9000] + bytes(3000) + whole[12000:]):
        with pytest.raises(InputError, match="damaged or truncated Inspect log"):
            open_table(write(content, "cut.eval"))
    with pytest.raises(InputError, match="begins like an Inspect log, but"):
        open_table(edited("inspect.json.gz", write, lambda log: log["samples"].append(3)))
    with zipfile.ZipFile(tmp_path / "deep.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", "[" * 1_000_000)
    with pytest.raises(InputError, match="nested too deeply"):
        open_table(tmp_path / "deep.eval")
    monkeypatch.setattr(evals, "LARGEST_MARKUP", 1000)
    with pytest.raises(InputError, match="JSON of over"):
        open_table(BOTH[0])
    monkeypatch.setattr(source, "MOST_UNPACKED", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        open_table(tmp_path / "deep.eval")
