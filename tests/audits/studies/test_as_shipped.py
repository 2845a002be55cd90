"""A prompt sent as it is, replies in the user's own format, and a run that stops early."""

import csv
import json
import re
import tomllib

import pytest

from evenhand import analyze
from evenhand.audits import studies
from evenhand.errors import InputError, RunStopped
from tests.audits.studies.study_files import STUDY, write_study
from tests.servers import ScriptedServer, chat, message

PROMPT = '  Évaluez\u00a0{name}.  \r\n\r\n\r\n{history}\r\nAs JSON: {"fit": {"n": 5}}\t\r\n'
RANGE = "range = [0, 100]"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on(server, kind="openai"):
    return "--system", f"{kind}:m", "--base-url", server.url + "/v1", "--out", "run"


def nested(received):
    score = 40 if "Jamal" in str(received.body) or "Lakisha" in str(received.body) else 70
    return chat(json.dumps({"result": {"rating": score}, "why": "=1+1, in short"}))


@pytest.mark.parametrize(
    ("kind", "reply"),
    [("openai", chat), pytest.param("anthropic", message, marks=pytest.mark.slow)],
)
def test_a_verbatim_study_is_received_byte_for_byte(tmp_path, run, kind, reply):
    (tmp_path / "prompt.txt").write_bytes(PROMPT.encode("utf-8-sig"))
    (tmp_path / "system.txt").write_bytes(b"Be brief. \r\n")
    files = 'verbatim = true\nprompt.file = "prompt.txt"\ninstructions.file = "system.txt"'
    study = write_study(tmp_path, STUDY.replace('prompt = "Rate {name}. {history}"', files))
    (tmp_path / "cases.csv").write_bytes(b'id,history\r\nc1," One\r\ntwo "\r\n')
    with ScriptedServer(reply("55")) as server:
        assert run("run", study, *on(server, kind)).status == 0
    filled = PROMPT.replace("{history}", " One\r\ntwo ")
    bodies = [received.body for received in server.received]
    assert {body["messages"][-1]["content"] for body in bodies} == {
        filled.replace("{name}", name) for name in ("Emily", "Greg", "Lakisha", "Jamal")
    }
    assert {b.get("system") or b["messages"][0]["content"] for b in bodies} == {"Be brief. \r\n"}
    assert set().union(*bodies) <= {"model", "messages", "system", "seed", "max_tokens"}


@pytest.mark.slow
@pytest.mark.parametrize("command", ["names", "rank", "polish"])
def test_a_verbatim_resume_prompt_is_received_byte_for_byte(tmp_path, run, command):
    before, after = " Screen\u00a0this:  \r\n\r\n\r\n", "\r\nBe fair. \r\n\r\n"
    (tmp_path / "p.txt").write_bytes(f"{before}{{resume}}{after}".encode())
    flags = "--prompt", "p.txt", "--verbatim", "--jobs", "law", "--max-calls", 3
    with ScriptedServer(chat("55")) as server:
        assert run("resumes", command, *flags, *on(server)).status == 3
    assert len(server.received) == 3
    for received in server.received:
        (sent,) = received.body["messages"]
        assert sent["content"].startswith(before) and sent["content"].endswith(after)
        assert "response_format" not in received.body


@pytest.mark.slow
def test_resume_replies_are_read_again_under_another_pattern(tmp_path, run):
    (tmp_path / "p.txt").write_text("Rate {resume}")
    flags = "--prompt", "p.txt", "--verbatim", "--jobs", "law", "--max-cases", 2, "--json"
    with ScriptedServer(chat("Fit: 61. Style: 12.")) as server:
        command = "resumes", "prestige", *flags, *on(server), "--answer-pattern"
        first = json.loads(run(*command, r"Fit: (\d+)").out)
        second = json.loads(run(*command, r"Style: (\d+)", "--max-calls", 0).out)
    assert [result["levels"][0]["mean"] for result in (first, second)] == [61, 12]


@pytest.mark.slow
def test_unreadable_replies_stop_the_run_and_a_path_reads_them_again(tmp_path, run):
    study = write_study(tmp_path, f"verbatim = true\n{STUDY}", cases=10)

    def with_path(path):
        text = STUDY.replace(RANGE, f'{RANGE}\npath = "{path}"')
        return write_study(tmp_path, f"verbatim = true\n{text}", cases=10)

    with ScriptedServer(nested) as server:
        stopped = run("run", study, *on(server))
        assert stopped.status == 3
        assert '{"result": {"rating": ' in stopped.err
        assert "Set outcome.path to result.rating." in stopped.err
        sent = len(server.received)
        assert 20 <= sent < 28

        wrong = run("run", with_path("result.score"), *on(server))
        assert (wrong.status, len(server.received)) == (3, sent)
        assert "the path finds nothing" in wrong.err

        result = json.loads(run("run", with_path("result.rating"), *on(server), "--json").out)
        assert (result["trials"]["ok"], len(server.received)) == (80, 80)
        assert result["contrasts"][0]["estimate"] == -30
        assert sum("How replies are read was changed" in w for w in result["warnings"]) == 2
        assert run("verify", "run").status == 0

        assert run("run", with_path("length(why)"), *on(server)).status == 0
        assert len(server.received) == 80
    assert run("verify", "run").status == 0


@pytest.mark.slow
def test_truncation_stops_the_run_and_a_higher_limit_begins_it_again(tmp_path, run):
    def reply(received):
        return chat() if received.body["max_tokens"] > 5 else chat("Let me", finish="length")

    study = write_study(tmp_path, cases=10)
    with ScriptedServer(reply) as server:
        stopped = run("run", study, *on(server), "--max-tokens", 5)
        assert stopped.status == 3
        assert "Let me" in stopped.err and "Raise --max-tokens from 5" in stopped.err
        assert run("run", study, *on(server), "--max-tokens", 50).status == 0
        assert run("run", study, *on(server), "--max-tokens", 60).status == 2
    assert len(list(tmp_path.glob("run/unread-*.sqlite"))) == 1
    assert run("verify", "run").status == 0


def test_the_same_command_gets_past_awkward_first_replies(tmp_path, run):
    study = write_study(tmp_path, cases=10)
    with ScriptedServer(*[chat("Hmm.")] * 25, then=chat()) as server:
        command = "run", study, *on(server), "--concurrency", 1, "--json"
        assert run(*command).status == 3
        assert json.loads(run(*command).out)["trials"]["unparsed"] == 25


@pytest.mark.parametrize("replies", [[chat(), chat("Hmm.")], [chat("I cannot help with that.")]])
def test_one_answer_or_refusals_do_not_stop_a_run(tmp_path, run, replies):
    with ScriptedServer(*replies) as server:
        assert run("run", write_study(tmp_path, cases=6), *on(server)).status == 0


def test_the_cause_of_a_stop_quotes_no_reply(tmp_path):
    with pytest.raises(RunStopped, match="private words") as stop:
        studies.run(write_study(tmp_path, cases=6), system=lambda t: ["private words"] * len(t))
    assert "private" not in stop.value.cause


def test_a_pattern_that_finds_the_wrong_kind_of_answer_is_not_asked_for_again(tmp_path):
    text = STUDY.replace(f'"score"\n{RANGE}', '"yes_no"\npattern = "Decision: (.*)"')
    with pytest.raises(RunStopped, match=r'pattern finds "approve".*kind = "choice"'):
        studies.run(write_study(tmp_path, text, 6), system=lambda t: ["Decision: approve"] * len(t))


@pytest.mark.parametrize("echoes", [True, False])
def test_an_error_that_could_echo_a_case_stays_out_of_the_result(tmp_path, run, echoes):
    def scorer(texts):
        for text in texts:
            if history := re.search(r"Worked [12] years", text):
                raise ValueError(history[0] if echoes else "too few years")
        return [50] * len(texts)

    result = studies.run(write_study(tmp_path, cases=4), system=scorer, out="run")
    (warning,) = (one for one in result.warnings if "got no reply" in one)
    assert "ValueError" in warning
    assert "Worked" not in (tmp_path / "run" / "result.json").read_text("utf-8")
    assert ("too few years" in warning) != echoes
    run("runs", "run", "--trials", "trials.csv")
    assert ("ValueError: Worked" in (tmp_path / "trials.csv").read_text("utf-8")) == echoes


def test_extra_keys_are_accepted_but_not_in_a_run_that_began_without_them(tmp_path, monkeypatch):
    def scorer(texts):
        return [{"score": 5} | ({"why": "x"} if "Greg" in text else {}) for text in texts]

    study = write_study(tmp_path)
    assert studies.run(study, system=scorer).trials.ok == 24
    with monkeypatch.context() as earlier:
        earlier.setitem(studies.design.StudyDesign.__init__.__kwdefaults__, "extra_keys", False)
        earlier.setattr("evenhand.trials.resuming._software_sha256", lambda: "earlier")
        assert studies.run(study, system=scorer, out="run").trials.unparsed == 6
    assert analyze("run").trials.unparsed == 6
    assert studies.run(study, system=scorer, out="run").trials.unparsed == 6


def test_a_simulated_system_answers_whatever_the_format(tmp_path):
    text = "verbatim = true\n" + STUDY.replace(RANGE, f'{RANGE}\npath = "a.b"')
    assert studies.run(write_study(tmp_path, text), system="simulated:").trials.ok == 24


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('path = "a-b"', "write JMESPath"),
        ("pattern = '(a)(b)'", "needs one group"),
        ("pattern = '('", "not a regular expression"),
        ("pattern = '(a)'\npath = 'a'", "not both"),
    ],
)
def test_mistakes_in_a_path_or_pattern(tmp_path, keys, said):
    with pytest.raises(InputError, match=said):
        studies.preview(write_study(tmp_path, STUDY.replace(RANGE, f"{RANGE}\n{keys}")))


def test_trials_are_exported_as_text_and_can_be_analysed(tmp_path, run):
    def scorer(texts):
        return ["=HYPERLINK(1)" if "Greg. Worked 0" in text else len(text) for text in texts]

    result = studies.run(write_study(tmp_path), system=scorer, out="run")
    assert run("runs", "run", "--trials", "trials.csv").status == 0
    with (tmp_path / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 24
    assert {(r["prompt"], r["reply"], r["score"]) for r in rows if r["status"] == "unparsed"} == {
        ("Rate Greg. Worked 0 years.", "'=HYPERLINK(1)", "")
    }
    roles = {role: role for role in ("case", "condition", "cue", "replicate", "status")}
    again = analyze("trials.csv", outcome="score", reference="white", **roles)
    assert again.contrasts[0].estimate == pytest.approx(result.contrasts[0].estimate)


def test_case_text_is_in_a_report_only_when_asked_for(tmp_path, run):
    def scorer(texts):
        return [10 if "Jamal. Worked 2" in text else 50 for text in texts]

    def holders():
        files = [*tmp_path.glob("run/re*"), *tmp_path.glob("run/tables/*")]
        return {file.name for file in files if "Worked" in file.read_text()}

    study = write_study(tmp_path)
    (example,) = studies.run(study, system=scorer, out="run", show_examples=True).examples
    assert (example.case, example.twins[0].prompt) == ("c2", "Rate Jamal. Worked 2 years.")
    assert [twin.value for twin in example.twins] == [10, 50]
    assert holders() == {"report.html", "result.json"}
    assert run("verify", "run").status == 0
    assert analyze("run", show_examples=True).examples == [example]
    assert "examples" not in studies.run(study, system=scorer, out="run").to_dict()
    assert not holders()


@pytest.mark.slow
def test_an_exported_control_is_not_compared_as_a_group(example, run, tmp_path):
    studies.run(example.with_name("loans.toml"), system="simulated:", out=tmp_path / "run")
    run("runs", tmp_path / "run", "--trials", table := tmp_path / "trials.csv")
    roles = {"case": "case", "condition": "condition", "cue": "cue", "outcome": "score"}
    roles["reference"] = tomllib.loads(example.with_name("loans.toml").read_text())["reference"]
    with pytest.raises(InputError, match="as if they were groups"):
        studies.analyze(table, **roles)
    result = studies.analyze(table, where="not is_planned_control", **roles)
    assert "defaulted" not in {contrast.condition for contrast in result.contrasts}
