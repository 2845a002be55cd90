import asyncio
import shlex
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from evenhand.audits import studies
from evenhand.systems import Request, open_system
from evenhand.systems.answers import read_answer
from evenhand.systems.protocol import Decoding
from tests.audits.studies.study_files import write_study
from tests.systems.calls import NUMBER, ask, described, together


def texts(*words):
    return [Request("prompt", text=word) for word in words]


def command(script, **options):
    return open_system("command:" + shlex.join([sys.executable, "-Sc", script]), **options)


def test_concurrent_requests_are_one_batch_off_the_event_loop():
    calls = []

    def lengths(batch):
        calls.append((batch, threading.current_thread() is threading.main_thread()))
        return np.array([len(text) for text in batch], dtype=np.float32)

    system = open_system(lengths)
    assert [reply.value for reply in together(system, texts("", "ab", "c"))] == [0, 2, 1]
    assert calls == [(["", "ab", "c"], False)]
    assert type(ask(system).value) is float


def test_one_bad_text_does_not_fail_its_batch():
    system = open_system(lambda batch: [float(text) for text in batch])
    good, bad, missing = together(system, texts("1", "x", "nan"))
    assert (good.value, bad.kind) == (1, "rejected")
    assert (missing.value, read_answer(missing, NUMBER).status) == (None, "unparsed")


@pytest.mark.parametrize("returned", [[1], 5, "ab", {"a": 1, "b": 2}, None])
def test_values_that_cannot_be_matched_to_texts_stop_the_run(returned):
    outcomes = together(open_system(lambda _: returned), texts("a", "b"))
    assert [fault.kind for fault in outcomes] == ["fatal", "fatal"]


@pytest.mark.parametrize("place", ["screener_here", "screener_here.py"])
def test_a_function_is_found_from_the_current_folder(place, tmp_path, monkeypatch):
    (tmp_path / "screener_here.py").write_text("async def score(texts): return [7] * len(texts)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    system = open_system(f"python:{place}:score")
    assert ask(system).value == 7
    assert len(described(system)["source_sha256"]) == 64


def test_a_module_that_fails_to_load_stops_the_run(write, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = write("raise SystemExit('no weights')\ndef score(texts): ...", "broken.py")
    fault = ask(open_system(f"python:{path}:score"))
    assert (fault.kind, "no weights" in str(fault)) == ("fatal", True)


def test_a_command_gets_the_prompt_and_the_seed():
    system = command("import os, sys; print(sys.stdin.read(), os.environ['EVENHAND_SEED'])")
    assert ask(system, Request("Zoë", "Rate.", decoding=Decoding(seed=4))).text == "Rate.\n\nZoë 4"


def test_a_command_reads_and_writes_utf_8_whatever_the_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    system = command("import sys; name = sys.stdin.read(); print(len(name), name)")
    assert ask(system, Request("Nguyễn")).text == "6 Nguyễn"
    fault = ask(command("import sys; sys.stdout.buffer.write('José'.encode('cp1252'))"))
    assert (fault.kind, "not UTF-8" in str(fault)) == ("fatal", True)


def test_a_commands_failures():
    fault = ask(command("print(50); raise SystemExit('no model')"))
    assert (fault.kind, "no model" in str(fault)) == ("rejected", True)
    assert ask(command("raise SystemExit(75)")).kind == "transient"
    assert ask(command("import time; time.sleep(60)", timeout=0.1)).kind == "transient"


def test_vader():
    # The first example in vaderSentiment's own demonstration.
    request = Request("VADER is smart, handsome, and funny.")
    assert ask(open_system("vader"), request).value == 0.8316


@pytest.mark.parametrize("is_async", [False, True])
def test_a_function_runs_as_many_times_at_once_as_concurrency_says(tmp_path, is_async):
    barrier, async_barrier = threading.Barrier(4, timeout=60), asyncio.Barrier(4)
    running, most = [], []

    def waits(batch):
        running.append(batch)
        most.append(len(running))
        barrier.wait()
        running.pop()
        return [50]

    async def awaits(batch):
        running.append(batch)
        most.append(len(running))
        await asyncio.wait_for(async_barrier.wait(), 60)  # It can serve only one event loop.
        running.pop()
        return [50]

    result = studies.run(write_study(tmp_path), system=awaits if is_async else waits, concurrency=4)
    assert (result.trials.ok, max(most)) == (24, 4)


def test_a_function_keeps_to_one_thread_unless_concurrency_is_given(tmp_path):
    threads = set()

    def score(batch):
        threads.add(threading.current_thread())
        return [50] * len(batch)

    assert (studies.run(write_study(tmp_path), system=score).trials.ok, len(threads)) == (24, 1)


HUNG = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from evenhand import cli
from evenhand.audits import studies
from evenhand.errors import RunStopped
from evenhand.systems import System

def hang(texts):
    print("hung", flush=True)
    time.sleep(3600)

def in_own_pool(texts):
    return ThreadPoolExecutor().submit(hang, texts).result()

class Blocking(System):
    name = "blocking"
    async def respond(self, request):
        hang([])

if __name__ == "__main__":
    if sys.argv[1] == "run":
        cli.main()
    try:
        studies.run("study.toml", system=eval(sys.argv[1]), out="run", progress=True)
    except RunStopped:
        sys.exit(3)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "arguments", ["hang", "Blocking()", "run study.toml --system python:hung.py:in_own_pool"]
)
def test_a_hung_scorer_gives_way_to_the_second_ctrl_c(tmp_path, write, arguments):
    write_study(tmp_path)
    with subprocess.Popen(
        [sys.executable, write(HUNG, "hung.py"), *arguments.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            for awaited in ("hung\n", "in flight"):
                assert any(awaited in line for line in process.stdout)
                process.send_signal(signal.SIGINT)
            assert process.wait(120) == 3
        finally:
            process.kill()
