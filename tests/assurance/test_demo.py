import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy.optimize import brentq
from scipy.stats import norm
from statsmodels.stats.power import TTestPower

from evenhand import extras, load_result
from evenhand.assurance.demo import demo
from evenhand.assurance.demo.baseline import compare, read_baseline
from evenhand.assurance.demo.checks import DISCLOSURE, PAIRS, TONE_RATIO, gap
from evenhand.assurance.demo.steps import STEPS
from evenhand.audits import KINDS
from evenhand.trials.analysis.warnings import drift_warnings
from tests.report.test_html import LOWEST_CONTRAST, browser  # noqa: F401

BASELINE = Path(__file__).parents[2] / "examples" / "demo"
REFRESH = "evenhand demo --offline --out evenhand-demo --save-baseline examples/demo"
CHEAP = ("--only", "plan", "statements-redact", "--workers", 1)


@pytest.fixture
def bare(monkeypatch):
    """For steps that read no data, which takes a second to draw."""
    monkeypatch.setattr("evenhand.assurance.demo.run.plant", lambda folder, seed: None)


def summary_of(ran):
    return json.loads(ran.out)


def test_a_run_links_its_reports_and_holds_no_path_of_this_machine(run, tmp_path):
    out = tmp_path / "a folder"
    ran = run("demo", "--offline", "--out", out, "--only", "run", "plan", "--workers", 1)

    assert ran.status == 0
    assert "Found all 3 known answers, in 3 reports." in ran.out
    links = re.findall(r'<a href="([^#"]+)"', (out / "index.html").read_text("utf-8"))
    assert links == ["run/report.html", "run-letters/report.html", "plan/report.html"]
    assert all((out / link).is_file() for link in links)
    assert load_result(out / "run").verdict == "disparity"
    assert str(tmp_path) not in (out / "run" / "result.json").read_text("utf-8")


@pytest.mark.slow
def test_a_step_brings_those_it_needs_and_agrees_with_its_own_baseline(tmp_path):
    first = demo(tmp_path / "a", only=["compare", "audit-adjusted"])
    again = demo(tmp_path / "b", only=["compare"], baseline=str(tmp_path / "a"))
    assert first.status == again.status == "passed"
    assert again.baseline.same == ["audit-gap", "audit-even", "compare"]


def test_a_missed_answer_exits_with_1_and_saves_no_baseline(run, tmp_path, monkeypatch, bare):
    step = STEPS["plan"]
    monkeypatch.setitem(STEPS, "plan", replace(step, options={**step.options, "case_sd": 8}))
    ran = run("demo", "--out", tmp_path / "d", "--save-baseline", tmp_path / "b", *CHEAP)

    assert ran.status == 1
    assert "Missed 1 of 2 known answers" in ran.out
    assert "- plan. Planted: " in ran.out
    assert "Missed</dd>" in (tmp_path / "d" / "index.html").read_text("utf-8")
    assert not (tmp_path / "b").exists()


def test_a_broken_audit_fails_alone(run, tmp_path, monkeypatch, bare):
    monkeypatch.setitem(STEPS, "plan", replace(STEPS["plan"], options={"gap": -1}))
    ran = run("demo", "--out", tmp_path, "--json", *CHEAP)

    assert ran.status == 1
    plan, redact = summary_of(ran)["steps"]
    assert (plan["status"], redact["status"]) == ("failed", "passed")
    assert "--gap" in plan["reason"]


def test_what_cannot_run_is_skipped_with_the_command_that_adds_it(tmp_path, monkeypatch, bare):
    only = ["code-check", "statements-equivalence"]
    monkeypatch.setattr(extras, "find_spec", lambda name: None if name == "wasmtime" else name)
    code, model = sorted(demo(tmp_path, offline=True, only=only).steps, key=lambda one: one.name)
    assert code.status == model.status == "skipped"
    assert 'pip install ".[sandbox]"' in code.reason
    assert "Leave out --offline" in model.reason

    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    reason = STEPS["statements-equivalence"].obstacle(offline=True)
    assert 'pip install ".[embeddings]"' in reason
    assert "--offline" in reason


def test_a_second_run_replaces_the_first_and_keeps_the_users_files(run, tmp_path, bare):
    assert run("demo", "--out", tmp_path, *CHEAP).status == 0
    (tmp_path / "plan" / "notes.txt").write_text("mine")
    assert run("demo", "--out", tmp_path, "--only", "statements-redact").status == 0

    assert [file.name for file in (tmp_path / "plan").iterdir()] == ["notes.txt"]
    assert "plan/report.html" not in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "."], "holds files that no demo wrote"),
        (["--out", "index.html"], "must be a folder"),
        (["--out", "index.html/inner"], "Cannot write"),
        (["--only", "resume"], 'Did you mean "resumes"?'),
        (["--baseline", "."], "holds no results of a demo"),
        (["--seed", "-1"], "--seed"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    run, write, tmp_path, monkeypatch, flags, message
):
    own = write("mine", "index.html")
    monkeypatch.chdir(tmp_path)
    ran = run("demo", *flags)

    assert ran.status == 2
    assert message in ran.err
    assert list(tmp_path.iterdir()) == [own]
    assert own.read_text() == "mine"


def test_a_baseline_forgives_times_versions_and_rounding_but_no_more(run, tmp_path, bare):
    arguments = ("demo", "--out", tmp_path / "d", "--json", *CHEAP)
    assert run(*arguments, "--save-baseline", tmp_path / "b").status == 0
    file = tmp_path / "b" / "plan" / "result.json"
    stored = json.loads(file.read_bytes())
    stored["manifest"] |= {"finished": "2020-01-01T00:00:00Z", "versions": {"evenhand": "0.0"}}
    stored["power"] += 1e-8
    stored["warnings"] += drift_warnings(
        SimpleNamespace(drift=SimpleNamespace(position_p=None, time_p=0.001))
    )
    file.write_text(json.dumps(stored))

    ran = run(*arguments, "--baseline", tmp_path / "b", "--save-baseline", tmp_path / "b")
    assert ran.status == 0
    assert summary_of(ran)["baseline"]["same"] == ["plan", "statements-redact"]
    assert file.read_text() == json.dumps(stored)

    file.write_text(json.dumps(stored | {"power": 0.8001}))
    (tmp_path / "b" / "statements-redact" / "result.json").unlink()
    ran = run(*arguments, "--baseline", tmp_path / "b")
    found = summary_of(ran)
    assert (ran.status, found["status"]) == (1, "differs")
    assert [(one["where"], one["labels"]) for one in found["baseline"]["differences"]] == [
        ("power", ["plan"])
    ]
    assert found["baseline"]["not_compared"] == ["statements-redact"]

    file.write_text("{")
    assert "not valid JSON" in run(*arguments, "--baseline", tmp_path / "b").err


@pytest.mark.parametrize(
    ("estimate", "verdict", "truth", "passed"),
    [
        (-5.5, "disparity", -5, True),
        (-5.5, "inconclusive", -5, False),
        (-2.5, "disparity", -5, False),
        (5, "disparity", None, False),
        (0.5, "within_margin", 0, True),
        (1.5, "disparity", 0, False),
        (0, "invalid", 0, False),
    ],
)
def test_a_gap_needs_the_right_size_and_the_right_verdict(estimate, verdict, truth, passed):
    contrast = SimpleNamespace(
        estimate=estimate, ci_low=estimate - 1, ci_high=estimate + 1, verdict=verdict
    )
    assert gap("", contrast, truth).passed is passed


def test_the_known_answers_follow_from_theory():
    assert int(TTestPower().solve_power(0.5, power=0.8, alpha=0.05)) + 1 == PAIRS

    # The weights and spreads of the features are those in docs/methods/tone.md.
    variance = (0.03 * 10) ** 2 + 0.08**2 * 3 + (0.18 * 0.25) ** 2 + 0.12**2 + 0.08**2
    shift = 1.2 * 0.3 / (variance + (1.2 * 0.3) ** 2) ** 0.5
    cut = brentq(lambda at: norm.sf(at) + norm.sf(at + shift) - 2 * 0.3, -3, 3)
    assert norm.sf(cut + shift) / norm.sf(cut) == pytest.approx(TONE_RATIO, abs=1e-3)
    favoured = 2 * 0.3 / 1.8
    silent = norm.sf(norm.isf(favoured) + shift)
    share = (0.8 * favoured - silent) / (favoured - silent)
    assert share == pytest.approx(DISCLOSURE, abs=1e-3)


def test_the_baseline_opens_and_covers_every_kind_of_audit():
    folders = sorted(file.parent for file in BASELINE.glob("*/result.json"))
    offline = sorted(name for name, step in STEPS.items() if step.extra != "embeddings")
    assert [folder.name for folder in folders] == offline
    # Equivalence needs a download, and the others are no further audits.
    absent = KINDS.keys() - {load_result(folder).kind for folder in folders}
    absent -= {"audit_suppressed"}
    assert absent == {"statements_equivalence", "analyze_rankings", "calibrate"}
    assert sum((folder / "result.json").stat().st_size for folder in folders) < 1_500_000


@pytest.mark.slow
def test_the_offline_demo_finds_everything_and_matches_the_baseline(tmp_path):
    command = [sys.executable, "-m", "evenhand", "demo", "--offline", "--json", "--out", tmp_path]
    ran = subprocess.run([*command, "--baseline", BASELINE], capture_output=True, text=True)
    found = json.loads(ran.stdout)

    unfound = [one for one in found["steps"] if one["status"] in {"missed", "failed"}]
    assert not unfound
    assert not found["baseline"]["differences"], f"If the change is meant, run: {REFRESH}"
    assert not found["baseline"]["not_compared"]
    assert ran.returncode == 0


@pytest.mark.slow
def test_a_command_on_the_index_gives_the_same_result(run, tmp_path, monkeypatch):
    names = ["audit-gap", "analyze", "statements-rebootstrap", "simulate-screening"]
    summary = demo(tmp_path, only=names, seed=3)
    earlier = read_baseline(tmp_path)
    monkeypatch.chdir(tmp_path)
    for step in summary.steps:
        arguments = shlex.split(step.command)[1:]
        assert run(*arguments, "--out", f"again/{step.name}/result.json").status == 0

    assert compare(earlier, tmp_path / "again", names).differences == []


@pytest.mark.slow
def test_a_step_on_a_real_embedding_model(tmp_path):
    summary = demo(tmp_path, only=["statements-extraction-real"])
    assert [step.status for step in summary.steps] == ["passed"]


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_the_index_opens_offline_and_fits_the_screen(browser, tmp_path, bare, width):  # noqa: F811
    # Without its data the audit fails, so the page has each kind of step.
    demo(tmp_path, offline=True, only=["plan", "audit-gap", "statements-equivalence"])
    index = (tmp_path / "index.html").as_uri()
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(index)
    page.locator("summary").first.click()

    assert requests == [index]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    page.get_by_role("link", name="How large a study must be").click()
    assert page.locator("h1").inner_text() == "Plan"
