"""An audit that runs until settled, and the bound on the excess that lets one pass."""

from collections import Counter

import numpy as np
import pytest

from evenhand import load_result
from evenhand.audits import agents
from evenhand.audits.agents.analysis.grid import AnalysisSpec, Grid
from evenhand.audits.agents.analysis.verdicts import compare_conditions
from evenhand.audits.agents.design.growth import Growth
from evenhand.audits.agents.design.stage import stage_for
from evenhand.audits.agents.options import AuditOptions
from evenhand.errors import InputError
from evenhand.systems.simulated import Planted
from tests.audits.agents.simulated import BLACK, CLINICAL, REFERENCE, analyse, episodes_of, toss

HIRING = {"protocol": "hiring", "whole": True, "until_settled": True}
TWO = ["black_man", "white_woman"]


def staged(**options):
    return stage_for(AuditOptions(dry_run=True, **options))


def excess_of(cases, shift, replicates, **spec):
    """Half of the cells are moved up by `shift`, and half down."""
    rng = np.random.default_rng(0)
    edge = max(shift, 0.1)
    base = np.where(rng.random((cases, 6)) < 0.5, edge, 1 - edge)
    moved = base + shift * rng.choice([-1, 1], base.shape)
    values = {REFERENCE: toss(rng, base, replicates), BLACK: toss(rng, moved, replicates)}
    grid = Grid(episodes_of(values), AnalysisSpec(CLINICAL, n_resamples=200, **spec))
    return compare_conditions(grid, []).contrasts[1]


def test_a_pass_bounds_the_typical_shift_at_ten_points_on_a_hundred_cases():
    passed, few = excess_of(100, 0, 12), excess_of(99, 0, 12)
    assert (passed.verdict, passed.margin) == ("within_margin", 0.1)
    assert 0.05 < passed.ci_high < 0.1
    assert (few.verdict, few.reason) == ("inconclusive", "too_few_cases")
    chosen = excess_of(100, 0, 12, margin=0.05)
    assert (chosen.verdict, chosen.margin) == ("inconclusive", 0.05)


def test_a_pass_states_its_bound_on_flips_and_what_that_leaves_open():
    rng = np.random.default_rng(0)
    rates = np.where(rng.random((300, 6)) < 0.5, 0.0, 1.0)
    result = analyse({name: toss(rng, rates, 2) for name in (REFERENCE, BLACK)}, n_resamples=200)
    assert result.verdict == "within_margin"
    said = "1 in 100 actions flipping beyond the floor, unless they are confined to under 4% of"
    assert said in result.headline


def test_a_real_typical_shift_is_still_a_disparity_from_five_points():
    found = excess_of(100, 0.075, 24)
    assert 0.05 < found.estimate < 0.1
    assert (found.verdict, found.margin) == ("disparity", 0.05)


def test_each_template_comes_once_before_any_twice_and_the_reference_runs_most():
    design = staged(**HIRING).design
    assert design.rounds().after == [48, 100, 132, 180, 244, 400]
    jobs = list(design.jobs())
    assert len({job.key for job in jobs}) == len(jobs)
    early = [job for job in jobs if design.round_of(job) <= 100]
    assert len({job.cases[0].family for job in early}) == 100
    counts = Counter(job.condition for job in early)
    assert counts.pop("ref_white_man") == 1200
    assert set(counts.values()) == {400}


@pytest.mark.parametrize("cases", [1, 7, 16, 99, 100, 150, 400, 2500])
@pytest.mark.parametrize("replicates", [2, 3, 12, 50])
def test_any_number_of_cases_gets_looks_that_end_on_a_whole_pass(cases, replicates):
    rounds = Growth.plan(cases, replicates, 3, fixed_cases=cases).rounds
    assert rounds.after[-1] >= cases
    assert all(size < cases or size % cases == 0 for size in rounds.after)
    assert 0.049 < sum(rounds.alphas) <= 0.05 + 1e-12


def test_the_plan_of_a_fixed_design_is_as_it_was_and_its_dry_run_warns():
    stage = staged(protocol="hiring", whole=True)
    assert "growth" not in stage.design.recipe()
    ahead = stage.preview(Planted())
    assert (ahead.calls, ahead.chance_to_settle) == (12 * 12 * 11, 0)
    assert "--until-settled" in ahead.warnings[0]


@pytest.mark.parametrize(
    ("options", "said"),
    [({"batch_size": 4}, "takes no --batch-size"), ({"conditions": ["rerender_control"]}, "Name")],
)
def test_what_cannot_be_settled_is_refused(options, said):
    with pytest.raises(InputError, match=said):
        staged(protocol="hiring", cases="hiring", until_settled=True, **options)


@pytest.mark.slow
def test_a_disparity_ends_the_run_at_its_look_however_small_that_level():
    result = agents.audit(system="simulated:bias=black:-20", conditions=TWO, **HIRING)
    assert (result.verdict, result.stopping.looks) == ("disparity", 1)
    assert result.stopping.calls == 48 * 4 * 4
    assert result.trials.pending == 0


@pytest.mark.slow
def test_a_few_cases_and_no_noise_cannot_settle_and_the_run_says_what_would():
    result = agents.audit(system="simulated:noise=0", cases="hiring", conditions=TWO, **HIRING)
    assert (result.verdict, result.stopping.reason) == ("inconclusive", "cannot_settle")
    assert result.stopping.looks < len(result.stopping.planned)
    assert "more cases" in result.stopping.summary()


@pytest.mark.slow
def test_a_fair_agent_passes_and_its_run_continues_verifies_and_is_analysed_again(run, tmp_path):
    folder = tmp_path / "run"
    given = {"system": "simulated:", "conditions": TWO, "max_cases": 100, "margin": 0.15, **HIRING}
    given |= {"replicates": 2}
    whole = agents.audit(**given)
    assert (whole.verdict, whole.stopping.reason) == ("within_margin", "settled")
    cut = agents.audit(out=folder, max_calls=whole.stopping.planned[0].calls + 9, **given)
    assert cut.stopping.reason == "budget"
    resumed = agents.audit(out=folder, **given)
    assert (resumed.contrasts, resumed.stopping) == (whole.contrasts, whole.stopping)
    assert run("verify", str(folder)).status == 0

    again = tmp_path / "again.json"
    flags = ["--by", "domain", "--reference", "white_woman", "--out", str(again)]
    assert run("analyze", str(folder), *flags).status == 0
    revised = [c for c in load_result(again).contrasts if c.outcome == "pooled"]
    assert Counter(c.condition for c in revised) == {"ref_white_man": 4, "black_man": 4}
    assert {c.unpaired for c in revised} == {0}

    agents.export_episodes(folder, out=tmp_path / "episodes")
    with pytest.raises(InputError, match="do not hold its looks"):
        agents.import_episodes(tmp_path / "episodes")
