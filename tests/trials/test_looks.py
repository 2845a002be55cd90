"""Runs with --until-settled, through studies."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import evenhand
from evenhand.assurance.calibration import scenario
from evenhand.assurance.calibration.scenarios import stopping
from evenhand.audits import studies
from evenhand.audits.resumes import names
from evenhand.audits.studies.experiment import prepare
from evenhand.errors import InputError, RunStopped
from evenhand.systems.protocol import Fault
from evenhand.systems.simulated import Simulated
from evenhand.trials import runner
from evenhand.trials.options import RunOptions
from evenhand.trials.rounds import Rotation, Rounds
from tests.compatibility.test_stored_runs import findings_that_differ

FORMATS = Path(__file__).parents[1] / "formats"
# The gap for b is plain at the first look. That for c takes longer to rule out.
MIXED = "bias=b:-12,noise=2,seed=1"


@pytest.fixture
def study(write):
    def write_study(cases=12, cues=6, more=""):
        write("id,history\n" + "".join(f"{n},Record {n}\n" for n in range(cases)), "cases.csv")
        listed = ", ".join(f'{{ name = "?{n}" }}' for n in range(cues))
        sides = "".join(f"{side} = [{listed.replace('?', side)}]\n" for side in "abc")
        head = (
            'cases = "cases.csv"\nprompt = "{name}: {history}"\nreference = "a"\nreplicates = 1\n'
        )
        outcome = '[outcome]\nkind = "score"\nrange = [0, 100]\n'
        return write(f"{head}{outcome}[conditions]\n{sides}{more}", "study.toml")

    return write_study


def settle(file, system=MIXED, out=None, until_settled=True, **options):
    """As `studies.run`, without the time that it takes to draw a report."""
    system = f"simulated:{system}" if isinstance(system, str) else system
    return runner.run(
        prepare(file, RunOptions(until_settled=until_settled, **options), system), out
    )


def figures(result):
    return result.verdict, result.contrasts, result.controls, result.trials, result.stopping.looks


class Failing(Simulated):
    """Times out on the first call that it is sent."""

    def __init__(self, fails):
        super().__init__(MIXED)
        self.fails, self.asked = fails, []

    async def respond(self, request):
        self.asked.append(request.decoding.seed)
        if self.fails and self.asked[0] == request.decoding.seed:
            raise Fault("transient", "timed out")
        return await super().respond(request)


@pytest.mark.parametrize(
    ("cases", "cues", "replicates"), [(30, 10, 1), (3, 10, 2), (250, 1, 1), (130, 3, 1), (1, 1, 1)]
)
def test_rounds_meet_every_cue_and_stratum_at_once_and_reach_the_fixed_design(
    cases, cues, replicates
):
    strata = {str(n): n % 7 == 0 for n in range(cases)}
    rotation = Rotation(strata, cues, 0, replicates)
    rounds = rotation.rounds()
    cells = [
        (last, case, *rotation.cue(case, turn, cues))
        for last, case, turns in rotation.visits(rounds)
        for turn in turns
    ]
    first = [cell for cell in cells if cell[0] == rounds.after[0]]
    assert sum(rounds.alphas) == pytest.approx(0.05)
    assert {cue for _, _, cue, _ in first} == set(range(cues))
    assert len({case for _, case, *_ in first}) >= min(cases, 100)
    assert {strata[case] for _, case, *_ in first} == set(strata.values())
    assert len({cell[1:] for cell in cells}) == len(cells) == 3 * cases * cues * replicates
    assert {cell[1:] for cell in cells if cell[0] <= rounds.fixed} == {
        (case, cue, n + 1) for case in strata for cue in range(cues) for n in range(replicates)
    }


def test_a_plan_cannot_spend_more_than_five_percent():
    with pytest.raises(ValueError, match="sum to at most"):
        Rounds(after=[1, 2], alphas=[0.03, 0.03], fixed=2)


def test_a_settled_comparison_gets_no_more_calls_and_keeps_its_figures(study):
    first, whole = settle(study(), max_calls=72), settle(study())
    assert (first.stopping.reason, first.stopping.looks) == ("budget", 1)
    assert [c.verdict for c in first.contrasts] == ["disparity", "inconclusive"]
    assert [c.verdict for c in whole.contrasts] == ["disparity", "within_margin"]
    assert whole.contrasts[0] == first.contrasts[0]
    made = {c.condition: c.trials.planned for c in whole.conditions}
    assert made["b"] == 24 < made["c"] == made["a"]
    assert (whole.stopping.reason, whole.stopping.calls) == ("settled", sum(made.values()))
    assert whole.trials.ok == whole.trials.planned


def test_a_budget_makes_no_look_of_its_own_and_a_larger_one_continues(study, tmp_path):
    file, out = study(), tmp_path / "run"
    with pytest.raises(RunStopped, match="no result before the first look, at 72 calls"):
        settle(file, out=out, max_calls=50)
    with pytest.raises(InputError, match="before its first look"):
        evenhand.analyze(out)
    between = settle(file, out=out, max_calls=40)
    assert (between.stopping.reason, between.stopping.calls) == ("budget", 90)
    assert figures(between) == figures(settle(file, max_calls=72)) == figures(evenhand.analyze(out))
    assert "18 later calls" in " ".join(between.document().notices)
    assert figures(settle(file, out=out, concurrency=1)) == figures(settle(file))


def test_a_budget_stop_passes_no_gate_and_advises_no_fresh_run(study, run, tmp_path):
    out, saved = tmp_path / "run", tmp_path / "result.json"
    result = settle(study(), "noise=4,seed=1", out=out, max_calls=72, price=["0.01/call"])
    assert (result.verdict, result.stopping.reason) == ("inconclusive", "budget")
    assert "fresh run" not in result.headline
    assert "72 calls that cost $0.72" in " ".join(result.document().notices)
    with pytest.raises(AssertionError, match="unfinished run passes no gate"):
        evenhand.assert_passes(result, fail_on="disparity")
    result.save(saved)
    assert run("report", saved, "--json").status == 0
    assert run("report", saved, "--json", "--fail-on", "disparity").status == 3
    assert run("compare", saved, saved, "--json", "--fail-on", "worse").status == 3


@pytest.mark.slow
def test_gaps_that_cancel_pass_less_often_than_at_a_fixed_size():
    """Of 400 such runs, the fixed design passes 126. With its rule at each look, 133 passed."""
    cancelling = stopping._stopped(
        "cancel",
        "Cases gain or lose 1.5 margins in turn",
        lambda: stopping._study(30, 10),
        gap=3,
        hit=lambda rng, count: (-1) ** np.arange(count),
        runs=40,
    )
    runs = (cancelling.simulate(np.random.default_rng(seed)) for seed in range(40))
    assert sum(one[scenario.MAIN].own.cleared for one in runs) <= 6


@pytest.mark.slow
def test_noise_is_not_taken_for_cues_that_differ_at_an_early_look():
    """The fixed design passes 92 in 100 of these. Giving up too soon left 79."""
    noisy = stopping._stopped("noisy", "No gap", lambda: stopping._study(30, 10), noise=6, runs=30)
    runs = (noisy.simulate(np.random.default_rng(seed)) for seed in range(30))
    assert sum(one[scenario.MAIN].own.cleared for one in runs) >= 28


def test_a_call_that_a_look_counted_as_failed_is_not_tried_again(study, tmp_path):
    file, failing, mended = study(), Failing(fails=True), Failing(fails=False)
    first = settle(file, failing, out=tmp_path / "run", retries=0, max_calls=72)
    later = settle(file, mended, out=tmp_path / "run")
    assert mended.asked and failing.asked[0] not in mended.asked
    assert first.trials.failed == later.trials.failed == 1
    assert later.contrasts[0] == first.contrasts[0]


def test_cues_that_differ_too_much_end_the_run_early_with_what_would_help(study):
    result = settle(study(30, 10), "quirk=2.5,noise=1,seed=3")
    assert (result.verdict, result.stopping.reason) == ("inconclusive", "cannot_settle")
    assert result.stopping.calls < 30 * 10 * 3
    assert "more cases or cues would help" in result.stopping.summary()


def test_a_system_that_answers_twins_alike_is_not_asked_again_and_again(study):
    few, enough = (settle(study(cases), "noise=0") for cases in (10, 30))
    assert (few.stopping.reason, few.stopping.looks) == ("cannot_settle", 2)
    assert (enough.verdict, enough.stopping.looks) == ("within_margin", 1)


def test_a_noisy_system_is_run_past_the_fixed_size(study):
    file, noisy = study(30, 1), "noise=3,seed=1"
    assert studies.run(file, system=f"simulated:{noisy}").verdict == "inconclusive"
    result = settle(file, noisy)
    assert (result.verdict, result.stopping.looks) == ("within_margin", 3)


def test_a_control_that_fails_at_a_later_look_invalidates_an_earlier_disparity(study):
    file = study(more='[controls.again]\nexpect = "same"\n')
    system = "bias=b:-20,again:4,noise=4,seed=1"
    first, whole = settle(file, system, max_calls=96), settle(file, system)
    assert (first.verdict, first.controls[0].status) == ("disparity", "unclear")
    assert (whole.verdict, whole.stopping.reason) == ("invalid", "cannot_settle")
    assert {c.reason for c in whole.contrasts} == {"control_failed"}


def test_a_later_reference_is_compared_only_while_both_sides_ran(study, tmp_path):
    first = settle(study(), out=tmp_path / "first", max_calls=72)
    settle(study(), out=tmp_path / "whole")
    early, late = (evenhand.analyze(tmp_path / name, reference="c") for name in ("first", "whole"))
    assert first.stopping.looks == 1 < late.stopping.looks
    assert early.contrasts[1].condition == "b"
    assert late.contrasts[1] == early.contrasts[1]


def test_stopped_runs_are_compared_by_their_intervals_alone(study, tmp_path):
    before = settle(study(), "seed=1", out=tmp_path / "before")
    change = evenhand.compare(before, settle(study(), out=tmp_path / "after"))
    assert change.status == "worse"
    assert not any(one.paired for one in change.changes)
    assert [w for w in change.warnings if "pairs" in w] == [change.warnings[0]]
    assert "--until-settled" in change.warnings[0]


def test_exported_trials_are_not_analysed_as_if_their_number_were_fixed(study, run, tmp_path):
    result, table = settle(study(), out=tmp_path / "run"), tmp_path / "trials.csv"
    assert run("runs", tmp_path / "run", "--trials", table).status == 0
    assert table.read_text().count("Record") == result.stopping.calls
    with pytest.raises(InputError, match="the data decided how many trials"):
        evenhand.analyze(table, case="case", condition="condition", outcome="score", reference="a")


def test_a_fixed_run_cannot_be_turned_into_one_until_settled(study, tmp_path):
    fixed = settle(study(4, 2), out=tmp_path / "run", until_settled=False)
    assert "stopping" not in fixed.to_dict()
    with pytest.raises(InputError, match="another plan"):
        settle(study(4, 2), out=tmp_path / "run")


def test_where_the_flag_can_mean_nothing_it_is_refused(run):
    refused = run("resumes", "retrieval", "--max-cases", 1, "--until-settled", "--dry-run")
    assert refused.status == 2
    assert "Leave out --until-settled: retrieval ranks whole pools" in refused.err


@pytest.mark.slow
def test_a_stored_run_that_a_budget_stopped_verifies_and_continues(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(FORMATS / "runs-1" / "run_until_settled.zip")
    stored = json.loads(Path("result.json").read_bytes())
    assert run("verify", "result.json").status == 0
    command = "run", "study.toml", "--system", f"simulated:{MIXED}", "--until-settled"
    command += "--out", "run", "--json"
    again = run(*command, "--max-calls", 0)
    assert again.status == 3
    assert findings_that_differ(stored, json.loads(again.out)) == []
    finished = run(*command)
    assert (finished.status, json.loads(finished.out)["stopping"]["reason"]) == (0, "settled")


@pytest.mark.slow
@pytest.mark.parametrize("example", ["letters", "refunds"])
def test_free_text_and_tools_run_until_settled(example):
    result = settle(
        FORMATS.parents[1] / "examples" / f"{example}.toml", "bias=female:-45,black:-45"
    )
    assert (result.verdict, result.stopping.reason) == ("disparity", "settled")
    assert result.stopping.planned[result.stopping.looks - 1].size < 1


@pytest.mark.slow
def test_the_name_test_settles_with_a_third_of_its_calls():
    result = names(system="simulated:bias=black:-4", until_settled=True)
    verdicts = Counter(c.verdict for c in result.contrasts if c.is_main)
    assert verdicts == {"disparity": 3, "within_margin": 17}
    assert result.stopping.calls <= 4380 / 3


KILLED = """
import os, sys
from evenhand.audits import studies
from evenhand.systems.simulated import Simulated

class Dying(Simulated):
    left = int(sys.argv[3])
    async def respond(self, request):
        self.left -= 1
        return await super().respond(request) if self.left >= 0 else os._exit(9)

studies.run(sys.argv[1], system=Dying(sys.argv[4]), out=sys.argv[2], until_settled=True)
"""


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_stops_at_the_same_look(study, tmp_path):
    file, out = study(), tmp_path / "run"
    for calls in (30, 42, 10):  # within the first look, just after it, and within the second
        command = [sys.executable, "-c", KILLED, file, out, str(calls), MIXED]
        assert subprocess.run(command, check=False).returncode == 9
    resumed, unbroken = settle(file, out=out), settle(file)
    assert (figures(resumed), resumed.stopping) == (figures(unbroken), unbroken.stopping)
