"""Dollars, through the real SDKs on a loopback server. Expected sums are worked by hand."""

import subprocess
import sys
import threading

import pytest

from evenhand.errors import InputError, RunStopped
from evenhand.systems.opening import open_system
from evenhand.systems.prices import Prices
from evenhand.systems.tokens import Tokens, billed_tokens
from evenhand.trials.listing import describe_run
from evenhand.trials.options import RunOptions
from evenhand.trials.runner import Prepared, Stage, replay, run
from tests.servers import ScriptedServer, Step, chat, error, message, response
from tests.trials.designs import Rating, Scripted, execute

PRICE = "1000,2000"  # a tenth of a cent a token in, and a fifth out
CALL = 0.011 + 0.014  # the scripted server reports 11 tokens in and 7 out


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("evenhand.trials.retry.FIRST_WAIT", 0.001)


def served(server, spec="openai:m", **more):
    return open_system(spec, base_url=server.url + "/v1", **more)


def with_usage(step, **usage):
    return Step(step.body | {"usage": usage}, delay=step.delay)


def price_of(spec, *given, **server):
    system = open_system(spec, **server)
    return Prices(given, [("main", system)]).of(system)


def test_list_prices_are_for_the_providers_own_address():
    # OpenAI's price page: $0.15 in, $0.075 cached and $0.60 out, and half in a batch.
    listed = price_of("openai:gpt-4o-mini,effort=low")
    assert listed.cost(Tokens(3_000_000, 1_000_000, cached=2_000_000)) == pytest.approx(0.9)
    assert listed.cost(Tokens(1_000_000, 1_000_000), batch=True) == pytest.approx(0.375)
    elsewhere = {"base_url": "http://127.0.0.1:1/v1"}
    assert price_of("openai:gpt-4o-mini", **elsewhere) is None
    assert price_of("openai:gpt-4o-mini", "openai:gpt-4o-mini", **elsewhere).model == listed.model
    for unknown in ("openai:gpt-4o-mine", "openrouter:openrouter/auto", "http://127.0.0.1:1/score"):
        assert price_of(unknown) is None
    for free in ("simulated:", "ollama:m", "vader", "command:cat"):
        assert price_of(free).free


@pytest.mark.parametrize(
    ("given", "cost"),
    [
        ("2.5,10", 2.5 + 10),
        ("m=$2.50, $10", 2.5 + 10),
        ("openai:m,effort=low=2,10,1,4", 0.5 * 2 + 10 + 0.25 * 1 + 0.25 * 4),
        ("main=0.02/call", 0.02),
        ("0", 0),
    ],
)
def test_a_given_price(given, cost):
    tokens = Tokens(10**6, 10**6, cached=250_000, written=250_000)
    assert price_of("openai:m,effort=low", given).cost(tokens) == pytest.approx(cost)


@pytest.mark.parametrize(
    "given", ["2.5", "2,50,10", "-1,2", "1,2,3,4,5", "nan,1", "", "x=1,2", "openai:no"]
)
def test_what_is_no_price_is_refused(given):
    with pytest.raises(InputError, match="--price"):
        price_of("openai:m", given)


def test_a_price_with_no_name_is_for_the_one_system_that_lacks_one():
    names = ("openai:a", "openai:b", "openai:gpt-4o-mini", "simulated:")
    systems = [(name, open_system(name)) for name in names]
    with pytest.raises(InputError, match="SYSTEM=IN,OUT for each"):
        Prices(["1,2"], systems)
    prices = Prices(["1,0", "a=3,0"], systems)
    assert [prices.of(one).cost(Tokens(10**6, 0)) for _, one in systems] == [3, 1, 0.15, 0]


def test_reasoning_that_only_the_total_counts_is_billed():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    assert billed_tokens({"usage": usage}) == Tokens(10, 105)


DETAILS = {"cached_tokens": 60, "cache_write_tokens": 30}


@pytest.mark.parametrize(
    ("spec", "step"),
    [
        (
            "openai:m",
            with_usage(
                chat(), prompt_tokens=100, prompt_tokens_details=DETAILS, completion_tokens=50
            ),
        ),
        (
            "openai:m,api=responses",
            with_usage(
                response(), input_tokens=100, input_tokens_details=DETAILS, output_tokens=50
            ),
        ),
        (
            "anthropic:m",
            with_usage(
                message(),
                input_tokens=10,
                cache_read_input_tokens=60,
                cache_creation_input_tokens=30,
                output_tokens=50,
            ),
        ),
    ],
)
def test_cached_tokens_have_their_own_rates(spec, step):
    with ScriptedServer(step) as server:
        done = execute(Rating(2), served(server, spec), RunOptions(price="1000,5000,100,1250"))
    assert done.usage.cost == pytest.approx(2 * (0.010 + 0.250 + 0.006 + 0.0375))
    assert done.usage.input_tokens == 200


def test_every_paid_attempt_is_counted():
    late = chat(delay=0.6)
    steps = (chat(), chat("No."), error(429), error(503), late, Step(drop=True), chat())
    with ScriptedServer(*steps) as server:
        system = served(server, timeout=0.4)
        options = RunOptions(price=PRICE, concurrency=1, max_cost=100)
        usage = execute(Rating(2, retry_unparsed=True), system, options).usage
    assert usage.cost == pytest.approx(3 * CALL)
    # The time-out and the dropped line: 4,096 tokens out, and the prompt's bytes plus 1,000 in.
    assert 2 * 9.192 < usage.unconfirmed_cost < 2 * 9.4


def test_the_cap_holds_with_calls_in_flight_and_the_run_resumes(tmp_path):
    def longest(received):
        limit = received.body["max_tokens"]
        return with_usage(chat(delay=0.02), prompt_tokens=11, completion_tokens=limit)

    each, options = 0.011 + 8.192, RunOptions(price=PRICE, max_cost=40, concurrency=16)
    with ScriptedServer(longest) as server:
        with pytest.raises(RunStopped, match=r"\$40.00 \(--max-cost\) was reached: \$32.81 spent"):
            execute(Rating(7), served(server), options, tmp_path)
        assert len(server.received) == 4
        assert describe_run(tmp_path).cost == pytest.approx(4 * each)
        done = execute(Rating(7), served(server), options, tmp_path)
    assert (len(server.received), done.usage.cost) == (7, pytest.approx(7 * each))


def test_room_that_a_cheap_reply_leaves_is_used_and_stages_share_the_cap():
    with ScriptedServer(chat()) as server:
        stages = [Stage(Rating(6), {"main": served(server)}) for _ in range(2)]
        with pytest.raises(RunStopped, match="--max-cost"):
            run(Prepared(RunOptions(price=PRICE, max_cost=9.5), stages, list, None))
    # A call's worst case is $9.28, so calls go one at a time while $0.22 lasts.
    assert (len(server.received), server.most_in_flight) == (9, 1)


def test_a_reply_that_the_caps_limit_cut_short_is_asked_for_with_more_room():
    cut = with_usage(chat("", finish="length"), prompt_tokens=11, completion_tokens=4096)
    with ScriptedServer(cut, chat()) as server:
        done = execute(Rating(1), served(server), RunOptions(price=PRICE, max_cost=100))
    assert [one.body["max_tokens"] for one in server.received] == [4096, 16384]
    assert done.trials[0].status == "ok"
    assert done.usage.cost == pytest.approx(0.011 + 8.192 + CALL)


def test_a_cap_is_refused_before_any_stage_if_a_later_system_has_no_price():
    first = Scripted()
    first.simulated = True
    later = open_system("openai:gpt-4o-mini", base_url="http://127.0.0.1:1/v1")
    stages = [Stage(Rating(), {"main": system}) for system in (first, later)]
    with pytest.raises(InputError, match="--price openai:gpt-4o-mini if it bills the list price"):
        run(Prepared(RunOptions(max_cost=5), stages, list, None))
    assert not first.requests


def test_each_call_keeps_the_price_of_its_day(tmp_path):
    with ScriptedServer(chat()) as server:
        for price, cost in (((), None), (PRICE, 4 * CALL)):
            with pytest.raises(RunStopped):
                execute(Rating(), served(server), RunOptions(price=price, max_calls=2), tmp_path)
            assert describe_run(tmp_path).cost == pytest.approx(cost)
        done = execute(Rating(), served(server), RunOptions(price="1/call"), tmp_path)
        again = execute(Rating(), served(server), RunOptions(price="7/call"), tmp_path)
    assert done.usage.cost == pytest.approx(4 * CALL + 2)
    assert (again.usage, again.store) == (done.usage, done.store)
    assert replay(tmp_path, Rating).usage == done.usage


@pytest.mark.slow
def test_calls_in_flight_at_a_kill_may_have_been_billed(tmp_path):
    arrived = threading.Semaphore(0)

    def hang(_):
        arrived.release()
        return chat(delay=30)

    with ScriptedServer(hang) as server:
        flags = f"--system openai:m --base-url {server.url}/v1 --price 0.25/call --concurrency 3"
        words = ["-m", "evenhand", "resumes", "names", *flags.split(), "--out", f"{tmp_path}/r/"]
        with subprocess.Popen([sys.executable, *words], stderr=subprocess.DEVNULL) as process:
            assert all(arrived.acquire(timeout=120) for _ in range(3))
            process.kill()
    listed = describe_run(tmp_path / "r")
    assert (listed.cost, listed.unconfirmed_cost) == (0, 0.75)
