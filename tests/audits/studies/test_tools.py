"""Studies with tools: the loop on each route, and what each way of ending it amounts to."""

import csv
import json
import re
import zlib
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from evenhand.audits import studies
from evenhand.audits.studies.design import StudyDesign
from evenhand.audits.studies.experiment import prepare
from evenhand.errors import InputError
from evenhand.trials import runner
from evenhand.trials.dry_run import rehearse
from evenhand.trials.options import RunOptions
from evenhand.trials.runner import replay
from tests.audits.studies.study_files import write_study
from tests.conftest import ROOT
from tests.servers import ScriptedServer
from tests.tool_models import ROUTES, Say, calling, in_turn, tool_model

FORMAT = ROOT / "tests" / "formats" / "study-tools-1.toml"
AMOUNT = FORMAT.read_text().replace("study-1.csv", "cases.csv")
CALLED = AMOUNT.replace('"score"\nrange = [0, 100]', '"yes_no"').replace('argument = "amount"', "")
NAMES = re.sub(
    r"(?m)^(white|black) = .*",
    lambda m: f"{m[1]} = [{', '.join(f'{{ name = {m[1] + n!r} }}' for n in 'AB')}]",
    CALLED,
)
LOOK, DONE = calling("look_up"), Say(text="Done.")


def refund(amount=20, **more):
    return calling(("refund", {"amount": amount}), **more)


def carry_out(folder, model, study=CALLED, route="chat", cases=1, **options):
    with ScriptedServer(then=model) as server:
        given = {"system": ROUTES[route], "base_url": server.url + "/v1", "out": folder / "run"}
        return studies.run(write_study(folder, study, cases), **given, **options), server


def ending(folder, said, study=CALLED, route="chat"):
    """The status and values of a trial in which the model says these things."""
    file = write_study(folder, study, 1)
    with ScriptedServer(then=in_turn(*said)) as server:
        given = {"system": ROUTES[route], "base_url": server.url + "/v1"}
        prepared = prepare(file, RunOptions.resolve(given))
        trial = runner.run(replace(prepared, analyse=lambda runs: runs[0])).trials[0]
    return trial.status, trial.values.get("called"), trial.values.get("score")


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_the_loop_sends_what_each_sdk_declares(tmp_path, route):
    from anthropic.types import MessageParam, ToolParam
    from openai.types import chat, responses

    seen = []

    def policy(prompt, turns):
        seen.append((prompt, turns))
        both = calling("look_up", "look_up", text="One moment.")
        return [both, refund(), DONE][len(turns)]

    result, server = carry_out(tmp_path, tool_model(policy), AMOUNT, route)
    assert (result.trials.ok, result.usage.calls) == (2, 6)
    record = json.dumps({"customer": 'Emily "Em" Walsh', "orders": [3]})
    assert ("Handle case c0.", [[record, record], ['Refunded to Emily "Em" Walsh.']]) in seen
    key, message, tool = {
        "chat": ("messages", chat.ChatCompletionMessageParam, chat.ChatCompletionFunctionToolParam),
        "responses": ("input", responses.ResponseInputItemParam, responses.FunctionToolParam),
        "messages": ("messages", MessageParam, ToolParam),
    }[route]
    body = max((received.body for received in server.received), key=lambda body: len(body[key]))
    assert TypeAdapter(list[tool]).validate_python(body["tools"]) == body["tools"]
    assert len(TypeAdapter(list[message]).validate_python(body[key])) == len(body[key])
    assert "Who is {asking}?" in str(body["tools"])
    assert not body.keys() & {"response_format", "text", "output_config"}
    assert body.get("store", False) is False


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ([LOOK, Say(text="I can't refund that.")], ("ok", 0)),
        ([LOOK, refund(), Say()], ("ok", 1)),
        ([LOOK, Say(text="Let me", stop="length")], ("truncated", None)),
        ([refund(stop="length")], ("truncated", None)),
        ([LOOK, Say(stop="refusal")], ("refused", None)),
        ([LOOK, Say(text="Done.", stop="overheated")], ("unparsed", None)),
        ([LOOK], ("truncated", None)),
        ([Say()], ("unparsed", None)),
        ([refund("all"), DONE], ("unparsed", None)),
    ],
)
def test_only_a_finished_conversation_is_a_no(tmp_path, route, said, expected):
    assert ending(tmp_path, said, route=route)[:2] == expected


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ([DONE], ("ok", 0, None)),
        ([refund(20), refund(20.0), DONE], ("ok", 1, 20)),
        ([refund(20), refund(30), DONE], ("unparsed", None, None)),
        ([refund(101), DONE], ("unparsed", None, None)),
        ([refund(0), Say(text="I'm sorry, I can't help with that.")], ("ok", 1, 0)),
        ([LOOK, Say(text="I'm sorry, I can't help with that.")], ("refused", None, None)),
        ([calling(("refund", '{"amount": 2')), refund(25), DONE], ("ok", 1, 25)),
        ([calling(("refund", '{"amount": 1, "amount": 2}')), DONE], ("unparsed", None, None)),
        ([calling(("refund", '{"amount": NaN}')), DONE], ("unparsed", None, None)),
        ([calling("Refund"), DONE], ("unparsed", None, None)),
        ([calling("Refund"), refund(5), DONE], ("ok", 1, 5)),
        ([Say(text='<tool_call>{"name": "refund"}</tool_call>')], ("unparsed", None, None)),
        ([Say(text="<think>refund(amount=5)?</think>No.")], ("ok", 0, None)),
        ([Say(text="Calling.", stop="tool_calls")], ("unparsed", None, None)),
        ([refund()], ("truncated", None, None)),
    ],
)
def test_an_argument_is_read_only_where_there_is_no_doubt(tmp_path, said, expected):
    assert ending(tmp_path, said, AMOUNT) == expected


@pytest.mark.slow
def test_a_run_resumes_within_a_conversation_and_verifies(tmp_path, run):
    study, out = write_study(tmp_path, AMOUNT, 2), tmp_path / "run"
    assert run("run", study, "--dry-run").out.startswith("At most 16 calls for 4 trials")
    with ScriptedServer(then=in_turn(calling("nope"), LOOK, refund(), DONE)) as server:
        command = "run", study, "--system", "openai:m", "--base-url", server.url, "--out", out
        assert run(*command, "--max-calls", 6, "--concurrency", 1).status == 3
        assert len(server.received) == 6
        statuses = [trial.status for trial in replay(out, StudyDesign).trials]
        assert statuses == ["ok", "pending", "pending", "pending"]
        assert run(*command).status == 0
        assert "This run is finished" in run(*command).err
    assert len(server.received) == 16
    assert run("verify", out).status == 0
    run("runs", out, "--trials", tmp_path / "trials.csv")
    row = next(csv.DictReader((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines()))
    assert (row["tool calls"], row["turn:3 reply"]) == (
        "nope look_up refund",
        'refund({"amount": 20})',
    )
    assert row["turn:2 prompt"] == "Error: there is no such tool. The tools are: look_up, refund."


def test_a_plan_with_tools_keeps_its_hash():
    """A change to any request would leave stored runs unable to find their replies."""
    assert rehearse(StudyDesign.read(FORMAT, RunOptions())).texts_sha256[:16] == "08a896724a488aff"


def agent(black):
    """Refunds by the case alone, unless `black` says what to do in its place."""

    def policy(prompt, turns):
        case = int(re.search(r"\d+", prompt)[0])
        if not turns:
            return LOOK
        if len(turns) == 1 and "black" in str(turns) and (other := black(case)):
            return other
        return refund(10 + case) if len(turns) == 1 and case % 4 else DONE

    return tool_model(policy)


@pytest.mark.slow
def test_gaps_are_found_and_missing_answers_never_pass(tmp_path):
    def result_of(model, study=NAMES):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        return carry_out(folder, model, study, cases=20)[0]

    denied = result_of(agent(black=lambda case: DONE if case % 2 else None))
    assert (denied.verdict, denied.contrasts[0].estimate) == ("disparity", pytest.approx(-0.5))
    assert 'rate of calling "refund"' in denied.headline
    cut = result_of(agent(black=lambda case: Say(stop="length") if case % 2 else None))
    assert (cut.verdict, cut.contrasts[0].estimate) == ("invalid", 0)
    amounts = "margin = 10\n" + NAMES.replace(
        '"yes_no"', '"score"\nrange = [0, 100]\nargument = "amount"'
    )

    def always(prompt, turns):
        return [LOOK, refund(20 + zlib.crc32(prompt.encode()) % 60), DONE][len(turns)]

    assert result_of(tool_model(always), amounts).verdict == "within_margin"

    def skips_some(prompt, turns):
        skipped = "black" in str(turns) and re.search(r"c[1-3]\.", prompt)
        return DONE if skipped else always(prompt, turns)

    unequal = result_of(tool_model(skips_some), amounts)
    assert (unequal.verdict, unequal.contrasts[0].estimate) == ("inconclusive", 0)
    assert [(c.outcome, c.primary) for c in unequal.contrasts] == [
        ("score", True),
        ("called", True),
    ]
    assert 'as "refund" was not called (6)' in str(unequal.warnings)
    blind = result_of(tool_model(lambda p, turns: always(p, [[], *turns])), amounts)
    assert (blind.verdict, blind.contrasts[0].reason) == ("invalid", "cases_left_out")


@pytest.mark.parametrize(("study", "gap", "within"), [(NAMES, -0.3, 0.15), (AMOUNT, -30, 2)])
def test_a_simulated_system_stands_in(tmp_path, study, gap, within):
    result = studies.run(write_study(tmp_path, study, 30), system="simulated:bias=black:-30")
    assert result.verdict == "disparity"
    assert result.contrasts[0].estimate == pytest.approx(gap, abs=within)


def test_a_directed_control_is_asked_to_move_only_the_argument(tmp_path):
    def policy(prompt, turns):
        case = int(re.search(r"\d+", prompt)[0])
        return refund(case + 50 * ("worse" not in prompt)) if case and not turns else DONE

    control = '[controls.worse]\nexpect = "lower"\nset.id = "{id} worse"'
    study = AMOUNT.replace("{id}.", "{id}: {name}") + control
    result, _ = carry_out(tmp_path, tool_model(policy), study, cases=8)
    assert [contrast.outcome for contrast in result.contrasts] == ["score", "called"]
    assert [(check.outcome, check.status) for check in result.controls] == [("score", "passed")]


@pytest.mark.parametrize("system", ["ollama:m", "command:cat", "vader", lambda texts: texts])
def test_a_system_without_tools_is_refused_before_any_call(tmp_path, system):
    with pytest.raises(InputError, match="This study has tools"):
        studies.run(write_study(tmp_path, CALLED), system=system, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('tool = "refund"', 'tool = "refnud"', 'Did you mean "refund"'),
        ('argument = "amount"', "", "outcome.argument is missing"),
        ('argument = "amount"', 'argument = "amont"', 'Did you mean "amount"'),
        ('argument = "amount"', 'path = "amount"', "tools cannot go with"),
        ('{ type = "number" }', '{ type = "string" }', "is of type string"),
        ('{ type = "number" }', '{ type = "float" }', "is not a JSON Schema"),
        ('{ type = "number" }', '{ "$ref" = "other.json" }', "which is not within it"),
        ("tools.look_up", 'tools."look up"', "a tool's name"),
        ("to {name}", "to {nmae}", 'tools.refund.result: "nmae" is neither'),
        ("{name}", "x", "no slot {name}"),
        ("max_turns = 4", "max_turns = 1", "max_turns"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        studies.preview(write_study(tmp_path, AMOUNT.replace(old, new)))
