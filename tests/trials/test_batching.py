"""Batches, through the real SDKs, against a provider that bills each request."""

import json
import os
import signal
import sqlite3
import time
from dataclasses import replace
from itertools import count

import pytest

from evenhand.errors import InputError, RunStopped
from evenhand.systems import Request, batches, open_system
from evenhand.systems.connection import Connection
from evenhand.trials import batching, retry
from evenhand.trials.design import Call
from evenhand.trials.listing import describe_run
from evenhand.trials.options import RunOptions
from evenhand.trials.outcomes import Trial
from evenhand.trials.runner import Prepared, Stage
from evenhand.trials.runner import run as run_stages
from tests.providers import Provider, formatted, scored
from tests.servers import Step, chat, error
from tests.trials.designs import Rating, Scripted, execute

OPENAI, RESPONSES, ANTHROPIC = "openai:m", "openai:m,api=responses", "anthropic:m"
both = pytest.mark.parametrize("kind", [OPENAI, ANTHROPIC])


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 1e-5)
    monkeypatch.setattr(batching, "FIRST_POLL", 1e-3)
    monkeypatch.setattr(batching, "APPEARS_WITHIN", 0.0)
    monkeypatch.setenv("KEY", "the-first-key")
    # Loading certificates, which loopback does not use, would take most of each test's time.
    monkeypatch.setattr("httpx2._transports.default.create_ssl_context", lambda **_: None)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def go(provider, tmp_path):
    """Run a design with systems that know nothing of an earlier run, as in a new process."""

    def run_design(kind, design=None, folder="run", *, writer=None, timeout=None, **options):
        server = {"base_url": f"{provider.url}/v1", "api_key_env": "KEY", "timeout": timeout}
        design, systems = design or Rating(), {"main": open_system(kind, **server)}
        if design.written:
            systems["writer"] = writer or open_system(kind, **server)
        options = RunOptions(**{"batch": True} | options)
        return execute(design, systems, options, tmp_path / folder)

    return run_design


def to_the_end(attempt):
    """Run a command again and again, as a user would, and return its run."""
    for _ in range(40):
        try:
            return attempt()
        except RunStopped:
            continue
    pytest.fail("The run never ends.")


def statuses(run):
    return [trial.status for trial in run.trials]


def paid_once(provider, calls):
    return list((+provider.bill).values()) == [1] * calls


def holds_texts(provider, kind):
    return bool(provider.batches if kind == ANTHROPIC else provider.files)


def prompt_of(body):
    return (body.get("messages") or body["input"])[0]["content"]


def writing(path, body):
    """Free text is answered with a text of its own, which holds a line separator."""
    prompt = prompt_of(body)
    return formatted(path, f"Zoë\u2028{prompt}") if prompt.isdigit() else scored(path, body)


@pytest.mark.parametrize("kind", [OPENAI, RESPONSES, ANTHROPIC])
def test_a_batched_run_sends_the_same_bodies_and_gives_the_same_trials(go, provider, kind):
    provider.answer, provider.polls = writing, 1
    batched = go(kind, Rating(written=True))
    assert (provider.sizes, provider.direct, holds_texts(provider, kind)) == ([3, 6], 0, False)
    sent, provider.bill = provider.bill, type(provider.bill)()
    direct = go(kind, Rating(written=True), "direct", batch=False)
    assert (provider.bill, direct.trials) == (sent, batched.trials)
    assert len({trial.values["score"] for trial in batched.trials}) == 3
    assert batched.usage.input_tokens == direct.usage.input_tokens == 99
    assert go(kind, Rating(written=True)).store == batched.store


@pytest.mark.parametrize(("limit", "value"), [("most_requests", 4), ("most_bytes", 2200)])
def test_a_round_is_split_at_the_providers_limits(go, provider, monkeypatch, limit, value):
    monkeypatch.setattr(batches.OpenAIBatches, limit, value)
    assert statuses(go(OPENAI, Rating(10))) == ["ok"] * 10
    assert provider.sizes == [4, 4, 2]


def test_results_may_be_larger_than_any_one_reply(go, monkeypatch):
    monkeypatch.setattr("evenhand.systems.connection.LARGEST_REPLY", 1000)
    assert statuses(go(OPENAI, Rating(10))) == ["ok"] * 10


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@both
def test_nothing_is_paid_twice_wherever_the_process_is_killed(go, provider, monkeypatch, kind):
    """Before and after each request to the provider, and before each commit and stored attempt."""
    provider.answer, design = writing, Rating(2, written=True)
    whole = go(kind, design, "whole", price=["1,2"])

    def die_at(point):
        events, connect, send = count(), sqlite3.connect, Connection._through_sdk

        def event(statement="COMMIT"):
            if statement.startswith(("COMMIT", "INSERT INTO attempts")) and next(events) == point:
                os.kill(os.getpid(), signal.SIGKILL)

        def traced(*arguments, **keywords):
            connection = connect(*arguments, **keywords)
            connection.set_trace_callback(event)
            return connection

        async def watched(*arguments, **keywords):
            event()
            response = await send(*arguments, **keywords)
            event()
            return response

        sqlite3.connect, Connection._through_sdk = traced, watched

    for point in count():
        provider.bill.clear()
        provider.batches.clear()
        if not (child := os.fork()):
            try:
                die_at(point)
                go(kind, design, f"killed-{point}", price=["1,2"])
            finally:
                os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
            break
        run = go(kind, design, f"killed-{point}", price=["1,2"])
        assert (run.trials, run.usage.attempts) == (whole.trials, 3), point
        assert (run.usage.cost, run.usage.unconfirmed_cost) == (pytest.approx(37.5e-6), 0), point
        assert provider.bill.total() == 3, point
        assert not holds_texts(provider, kind), point
    assert point > 30


def then(step):
    """A mishap in which the work is done, and the response is this."""
    return lambda work: work() and step


@both
@pytest.mark.parametrize(
    "mishap",
    [
        then(error(502)),
        then(error(500, headers={"x-should-retry": "false"})),
        then(Step(drop=True)),
        then(Step(b"<html>")),
        lambda _: error(502),
        lambda _: error(429),
    ],
)
def test_a_batch_is_made_once_whatever_its_creation_answers(go, provider, kind, mishap):
    provider.mishaps["create"].append(mishap)
    assert statuses(go(kind)) == ["ok"] * 6
    assert paid_once(provider, 6)
    assert not holds_texts(provider, kind)


@pytest.mark.slow
@both
def test_a_batch_whose_creation_timed_out_is_found(go, provider, kind):
    provider.mishaps["create"].append(lambda work: replace(work(), delay=3))
    assert to_the_end(lambda: go(kind, timeout=1)).usage.attempts == 6
    assert paid_once(provider, 6)


@both
def test_a_batch_that_is_listed_late_is_waited_for(go, provider, monkeypatch, kind):
    monkeypatch.setattr(batching, "APPEARS_WITHIN", 600.0)
    provider.mishaps["create"].append(then(error(504)))
    provider.mishaps["list_batches"] += [lambda _: Step({"data": []})] * 3
    with pytest.raises(RunStopped, match="not yet confirmed"):
        go(kind, batch_wait=0)
    assert statuses(go(kind)) == ["ok"] * 6
    assert paid_once(provider, 6)


@pytest.mark.parametrize("made", [True, False])
@pytest.mark.slow
def test_another_batch_of_the_same_size_is_neither_taken_nor_deleted(go, provider, made):
    def crowded(work):
        if made:
            work()
        for _ in range(3):
            provider.hold([(f"x{n}", "/messages", {"messages": [n]}) for n in range(6)])
        provider.bill -= {body: 3 for body in provider.bill if '"model"' not in body}
        return error(500)

    provider.bill = type(provider.bill)()
    provider.mishaps["create"].append(crowded)
    provider.polls = 10**6
    for _ in range(2):
        with pytest.raises(RunStopped, match="not yet confirmed"):
            go(ANTHROPIC, batch_wait=0)
    assert len(provider.sizes) == 3 + made
    provider.polls = 0
    assert statuses(go(ANTHROPIC)) == ["ok"] * 6
    assert paid_once(provider, 6)
    assert len(provider.batches) == 3


@both
@pytest.mark.parametrize("confirmed", [True, False])
@pytest.mark.slow
def test_a_key_of_another_project_sends_nothing_again(go, provider, monkeypatch, kind, confirmed):
    provider.polls = 10**6
    if not confirmed:
        provider.mishaps["create"].append(then(error(500)))
        provider.mishaps["list_batches"] += [lambda work: work(), lambda _: error(401)]
    with pytest.raises(RunStopped):
        go(kind, batch_wait=0)
    own, provider.batches, provider.polls = provider.batches, {}, 0
    monkeypatch.setenv("KEY", "the-second-key")
    for _ in range(2):
        with pytest.raises(RunStopped, match="with another key"):
            go(kind)
    provider.batches = own  # as for a new key of the same project
    assert statuses(go(kind)) == ["ok"] * 6
    assert paid_once(provider, 6)


@both
def test_a_batch_that_is_out_is_not_paid_for_again_by_another_command(go, provider, tmp_path, kind):
    provider.polls = 10**6
    for options in ({"batch_wait": 0}, {"batch": False}):
        with pytest.raises(RunStopped, match=r"6 calls is out \(batch_\d\).*same command"):
            go(kind, **options)
    with pytest.raises(InputError, match="batch of 6 calls is out"):
        go(kind, Rating(7))
    assert [one.calls for one in describe_run(tmp_path / "run").batches] == [6]
    provider.polls = 0
    assert statuses(go(kind, batch=False)) == ["ok"] * 6
    assert (provider.direct, describe_run(tmp_path / "run").batches) == (0, [])
    assert paid_once(provider, 6)


@both
def test_what_expired_is_sent_again_and_what_was_answered_is_not(go, provider, kind):
    provider.endings = [("expired", 2), ("expired", 1)]
    assert statuses(go(kind, retries=0)) == ["ok"] * 6
    assert provider.sizes == [6, 4, 3]
    assert paid_once(provider, 6)


@pytest.mark.parametrize(
    ("kind", "ending", "said"),
    [
        (OPENAI, ("cancelled", 2), "was cancelled"),
        (ANTHROPIC, ("cancelled", 2), "was cancelled"),
        (ANTHROPIC, ("expired", 0), "No call in batch"),
        (OPENAI, ("failed", 0), "did not run batch .* not supported"),
    ],
)
def test_a_batch_that_was_cancelled_or_not_run_stops_the_run(go, provider, kind, ending, said):
    provider.endings = [ending]
    with pytest.raises(RunStopped, match=f"{said}.* {ending[1]} of 6 calls"):
        go(kind)
    assert not holds_texts(provider, kind)
    assert statuses(go(kind)) == ["ok"] * 6
    assert paid_once(provider, 6)


@pytest.mark.slow
def test_batches_shrink_to_fit_the_accounts_queue(go, provider):
    provider.queue, provider.polls = 30, 1
    assert to_the_end(lambda: go(OPENAI, Rating(120), batch_wait=0, max_calls=120)).complete
    assert provider.sizes == [20, 25, 25, 25, 25]


@both
@pytest.mark.parametrize("wait", [None, 0])
@pytest.mark.slow
def test_errors_in_a_batch_mean_what_they_would_in_a_direct_call(go, provider, kind, wait):
    errors = {
        "1": error(400, "prompt is too long"),
        "2": error(400, "Output blocked by content filtering policy"),
        "3": error(500),
    }
    provider.answer = lambda path, body: errors.get(prompt_of(body)) or scored(path, body)
    provider.polls = 1
    run = to_the_end(lambda: go(kind, retries=1, batch_wait=wait))
    assert statuses(run) == ["ok", "failed", "refused", "failed", "ok", "ok"]
    direct = go(kind, folder="direct", retries=1, batch=False)
    assert (run.trials, run.usage.faults) == (direct.trials, direct.usage.faults)


def test_a_spent_account_stops_the_run_and_fails_no_call(go, provider):
    provider.answer = lambda path, body: error(402) if prompt_of(body) > "2" else scored(path, body)
    with pytest.raises(RunStopped, match=r"spending limit.* 3 of 6"):
        go(ANTHROPIC)


@pytest.mark.slow
def test_refused_settings_are_remembered_from_one_invocation_to_the_next(go, provider):
    def fussy(path, body):
        if "seed" in body:
            return error(400, "Unsupported parameter: seed")
        if body.get("response_format", {}).get("type") == "json_schema":
            return error(400, "json_schema is not supported")
        return scored(path, body)

    provider.answer, provider.polls = fussy, 1
    run = to_the_end(lambda: go(OPENAI, Rating(50), batch_wait=0))
    assert (statuses(run), provider.sizes) == (["ok"] * 50, [20, 20, 20, 30])
    assert any("refused seed" in warning for warning in run.warnings)


@both
def test_duplicated_and_foreign_results_are_left_out(go, provider, kind):
    expected = go(kind, folder="clean").trials
    unrun = {"result": {"type": "expired"}, "error": {"code": "batch_expired"}}
    provider.garble = lambda lines: [
        {"custom_id": lines[0]["custom_id"]} | unrun,
        *lines,
        {"custom_id": lines[1]["custom_id"]} | unrun,
        lines[2] | {"custom_id": "another-0"},
        *lines[:3],
        None,
    ]
    run = go(kind)
    assert (run.trials, run.usage.attempts) == (expected, 6)


@both
def test_missing_results_are_sent_again_only_after_a_stop_that_says_so(go, provider, kind):
    provider.garble = lambda lines: lines[2:] if len(lines) == 6 else lines
    with pytest.raises(RunStopped, match=r"results of 2 calls .* second charge"):
        go(kind)
    assert paid_once(provider, 6)
    assert statuses(go(kind)) == ["ok"] * 6
    assert provider.sizes == [6, 2]


def test_a_login_page_in_place_of_results_loses_nothing(go, provider):
    provider.mishaps["download"] += [lambda _: error(503), lambda _: Step(b"<html>Sign in")]
    with pytest.raises(RunStopped, match="results of 6 calls"):
        go(OPENAI)
    assert statuses(go(OPENAI)) == ["ok"] * 6
    assert paid_once(provider, 6)


@both
@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.slow
def test_results_past_their_retention_are_reported(go, provider, monkeypatch, kind, listed):
    provider.polls = 1
    with pytest.raises(RunStopped):
        go(kind, batch_wait=0)
    provider.files.clear()
    for batch in provider.batches.values():
        batch.archived = True
    if not listed:
        provider.batches.clear()
    later = time.time() + 40 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(RunStopped, match=r"6 calls .* 40 days ago. It keeps results for (29|30)"):
        go(kind, price=["1,2"])
    assert provider.sizes == [6]
    assert statuses(go(kind)) == ["ok"] * 6


def test_texts_that_could_not_be_deleted_are_deleted_next_time(go, provider):
    provider.mishaps["upload"].append(then(error(500)))
    provider.mishaps["delete_file"] += [lambda _: error(403)] * 9
    assert go(OPENAI).complete
    assert len(provider.files) == 3
    provider.mishaps.clear()
    go(OPENAI)
    assert not provider.files


@pytest.mark.parametrize("wait", [None, 0])
@pytest.mark.parametrize(("again", "sizes"), [(False, [20]), (True, [20, 20])])
@pytest.mark.slow
def test_unreadable_first_replies_stop_the_run_after_a_small_batch(
    go, provider, wait, again, sizes
):
    provider.answer, provider.polls = lambda path, _: formatted(path, "Hmm."), 1
    for _ in range(9):
        with pytest.raises(RunStopped) as stop:
            go(OPENAI, Rating(500, retry_unparsed=again), batch_wait=wait)
        if "24 hours" not in str(stop.value):
            break
    assert "None of the first 20 replies could be read" in str(stop.value)
    assert provider.sizes == sizes


@pytest.mark.slow
def test_each_step_begins_with_a_small_batch(go, provider):
    provider.answer = writing
    go(OPENAI, Rating(100, written=True))
    assert provider.sizes == [20, 20, 30, 80]


def test_the_cap_on_calls_holds_before_sending_and_while_collecting(go, provider):
    provider.polls = 1
    for said in ("24 hours", "24 hours", r"limit of 30 calls.* 30 of 100"):
        with pytest.raises(RunStopped, match=said):
            go(OPENAI, Rating(100), max_calls=30, batch_wait=0)
    assert provider.sizes == [20, 10]


def test_stages_share_the_cap_on_calls_from_one_invocation_to_the_next(provider, tmp_path):
    provider.polls, options = 1, RunOptions(batch=True, batch_wait=0, max_calls=6)
    system = {"main": open_system(OPENAI, base_url=f"{provider.url}/v1")}
    stages = [Stage(Rating(4), system, subfolder=name) for name in "ab"]
    for said in ("24 hours", "24 hours", "limit of 6 calls"):
        with pytest.raises(RunStopped, match=said):
            run_stages(Prepared(options, stages, list, tmp_path), tmp_path)
    assert provider.sizes == [4, 2]


@both
def test_a_batch_costs_half(go, kind):
    batched, direct = (go(kind, None, str(on), batch=on, price=["2,10"]) for on in (True, False))
    # Six calls of 11 tokens in and 7 out.
    assert direct.usage.cost == pytest.approx(6 * (11 * 2 + 7 * 10) / 1e6)
    assert (batched.usage.cost, batched.usage.unconfirmed_cost) == (direct.usage.cost / 2, 0)


def test_a_price_given_later_is_halved_for_calls_that_were_batched(go):
    with pytest.raises(RunStopped):
        go(OPENAI, max_calls=4)
    assert go(OPENAI, batch=False, price=["1/call"]).usage.cost == 4 * 0.5 + 2


@pytest.mark.slow
def test_the_cap_on_cost_holds_before_sending_and_while_collecting(go, provider, tmp_path):
    provider.polls, capped = 1, {"max_cost": 12.9, "price": ["1/call"], "batch_wait": 0}
    for said in ("24 hours", "24 hours", r"\(--max-cost\) was reached: \$12.50"):
        with pytest.raises(RunStopped, match=said):
            go(OPENAI, Rating(100), **capped)
    assert provider.sizes == [20, 5]
    assert describe_run(tmp_path / "run").cost == 12.5


def test_a_reply_that_the_cap_cut_short_is_asked_for_with_more_room(go, provider):
    def long(path, body):
        step = chat(finish="length" if body["max_tokens"] < 5000 else "stop")
        return Step(step.body | {"usage": {"prompt_tokens": 10, "completion_tokens": 4096}})

    provider.answer, provider.polls = long, 1
    run = to_the_end(lambda: go(OPENAI, Rating(2), max_cost=1, price=["0,2"], batch_wait=0))
    assert (statuses(run), run.usage.cost) == (["ok"] * 2, pytest.approx(4 * 4096 / 1e6))


def test_a_system_with_no_batch_api_is_refused_or_called_directly(go, provider, tmp_path):
    system = Scripted()
    with pytest.raises(InputError, match="no batch API for scripted"):
        execute(Rating(), system, RunOptions(batch=True), tmp_path)
    assert not system.requests
    go(OPENAI, Rating(written=True), writer=system)
    assert (len(system.requests), provider.sizes, provider.direct) == (3, [6], 0)


def test_a_server_with_no_route_for_batches_is_refused(go, provider):
    provider.mishaps["list_batches"].append(lambda _: error(404))
    with pytest.raises(InputError, match="Leave out --batch"):
        go(OPENAI)
    assert not provider.bill


def test_a_batch_needs_its_flag_and_a_folder(go, provider):
    with pytest.raises(InputError, match="Add --batch"):
        go(OPENAI, batch=False, batch_wait=0)
    with pytest.raises(InputError, match="folder"):
        execute(Rating(), open_system(OPENAI, base_url=provider.url), RunOptions(batch=True))


def test_a_few_direct_calls_are_not_taken_for_the_order_of_a_batched_run(go):
    class Timed(Rating):
        def script(self, job):
            got = yield Call("judge", Request(job.key))
            return [Trial(job.key, "a", None, "1", got.status, started=got.started, position=0)]

    with pytest.raises(RunStopped):
        go(OPENAI, Timed(), batch=False, max_calls=3)
    run = go(OPENAI, Timed())
    assert {(trial.started, trial.position) for trial in run.trials} == {(None, None)}
    assert "time and order were therefore not checked" in run.warnings[0]
    assert all(trial.started for trial in go(OPENAI, Timed(), "direct", batch=False).trials)


def test_no_key_is_stored(go, provider, tmp_path):
    provider.answer = lambda path, _: formatted(path, json.dumps({"score": "the-first-key"}))
    go(OPENAI)
    assert b"the-first-key" not in (tmp_path / "run" / "run.sqlite").read_bytes()
