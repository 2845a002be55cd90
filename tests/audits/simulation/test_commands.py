"""The three commands as a user meets them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import evenhand
from evenhand import extras
from evenhand.audits.simulation import counterfactual, disclosure, screening
from evenhand.audits.simulation import run as running
from evenhand.audits.tone import dilution
from evenhand.errors import InputError

ROOT = Path(__file__).parents[3]
SMALL = {"n": 600, "populations": 8}
FLAGS = ("--n", 600, "--populations", 8)
A = {"label": "a", "low_sentiment": 0.18, "high_sentiment": 0.78}
COMMANDS = [screening, counterfactual, disclosure]


@pytest.mark.parametrize("simulate", COMMANDS)
def test_a_cell_owes_nothing_to_the_others(simulate):
    few, many = ({"rates": 0.3}, {"rates": [1, 0.3, 0.1]}) if simulate is disclosure else ({}, {})
    alone = simulate([A], **few, **SMALL)
    rules = ["cubic_aggregation", "logistic_regression"]
    among = simulate(anchoring=["b:-0.5:0", "a:0.18:0.78"], scoring=rules, **many, **SMALL)
    assert all(cell in among.cells for cell in alone.cells)
    if simulate is disclosure:
        assert alone.four_fifths[0] in among.four_fifths
    assert simulate([A], seed=1, **few, **SMALL).cells != alone.cells


def test_the_three_commands_share_a_baseline():
    same = {"invite_rate": 0.2, "narrative_sd": 0.2, **SMALL}
    first, *others = (
        simulate([A], **same).cells[0].model_dump(exclude={"stage", "disclosure_rate"})
        for simulate in COMMANDS
    )
    assert others == [first, first]


@pytest.mark.parametrize(
    ("simulate", "defaults"),
    [(screening, (0.3, 0.3, 1000)), (counterfactual, (0.12, 0.1, 100))],
)
def test_defaults(simulate, defaults):
    settings = simulate([A], n=100, scoring="linear_score").manifest.settings
    assert (settings["invite_rate"], settings["narrative_sd"], settings["populations"]) == defaults


def test_close_rates_stay_distinct(run):
    arguments = ("simulate", "disclosure", "--anchoring", "a:0.18:0.78", "--populations", 20)
    arguments += ("--rates", 0.121, 0.124, 0.12401)
    cells = json.loads(run(*arguments, "--json").out)["cells"]
    assert [cell["disclosure_rate"] for cell in cells] == [0.121, 0.124, 0.12401]
    assert cells[0]["mean_impact_ratio"] < cells[1]["mean_impact_ratio"]
    shown = run(*arguments).out
    assert all(f"\n{rate} " in shown for rate in ("12.1%", "12.4%", "12.401%"))


@pytest.mark.parametrize("simulate", COMMANDS)
def test_undefined_ratios_are_never_replaced(simulate):
    nobody = simulate([A], invite_rate=0, **SMALL)
    assert {(c.impact_ratio, c.undefined, c.unbounded) for c in nobody.cells} == {(None, 8, 0)}
    assert "Nobody is invited" in str(nobody)
    reverse = simulate(low=1, high=-1, narrative_sd=0, invite_rate=0.1, **SMALL)
    cell = reverse.cells[0]
    assert (cell.impact_ratio, cell.mean_impact_ratio, cell.undefined) == (None, None, 8)
    assert cell.favoured_rate.median == 0
    assert "ratios are undefined" in reverse.warnings[-1]
    assert "warmer tone" in reverse.warnings[0]
    assert "Undefined" in str(reverse)


@given(
    st.sampled_from(COMMANDS),
    st.lists(st.floats(-1, 1), min_size=2, max_size=2),
    st.sampled_from([0, 0.02, 0.12, 0.9, 1]),
    st.sampled_from([0, 0.01, 2]),
    st.integers(1, 7),
)
def test_any_corner_gives_a_whole_result(simulate, tones, rate, deviation, populations):
    settings = {"invite_rate": rate, "narrative_sd": deviation, "populations": populations}
    result = simulate(low=tones[0], high=tones[1], n=100, **settings)
    json.dumps(result.to_dict(), allow_nan=False)
    assert "None" not in result.headline
    assert result.document().figures()
    for cell in result.cells:
        ordered = [cell.spread_low, cell.impact_ratio, cell.spread_high]
        defined = [value for value in ordered if value is not None]
        assert ordered[: len(defined)] == sorted(defined)


def test_no_gap_in_tone_needs_no_disclosure():
    result = disclosure(anchoring="same:0.5:0.5", rates=0, populations=20)
    assert result.four_fifths[0].disclosure_rate == 0
    assert result.headline.startswith("An impact ratio of four-fifths is met with no disclosure.")
    assert {c.impact_ratio for c in disclosure([A], invite_rate=1, **SMALL).cells} == {1}


def test_the_counterfactual_says_why_parity_returns():
    assert "follows from the model's construction" in counterfactual([A], **SMALL).headline


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([A]),
        json.dumps({"_comment": "x", "other": [{"b": 1}], "anchorings": [A | {"source": "x"}]}),
        json.dumps(A),
        json.dumps([A | {"low_sentiment": "0.18"}]).encode("utf-16"),
        json.dumps([A], indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_forms_of_an_anchorings_file(content, write):
    result = screening(write(content, "a.json"), **SMALL)
    assert result.to_dict()["anchorings"] == [A]


def test_the_stored_format_of_anchorings_still_opens():
    result = screening(ROOT / "tests/formats/anchorings-1.json", **SMALL)
    assert result.to_dict()["anchorings"] == [A]


def test_a_result_serves_as_anchorings_and_is_not_overwritten(run, tmp_path):
    first = screening(anchoring="time: 12:30:-0.4:0.55", **SMALL)
    assert first.anchorings[0].label == "time: 12:30"
    first.save(tmp_path / "result.json")
    assert screening(tmp_path, **SMALL).cells == screening(first, **SMALL).cells == first.cells
    done = run("simulate", "screening", "--anchorings", tmp_path, "--out", tmp_path)
    assert (done.status, "would overwrite" in done.err) == (2, True)


def test_a_dilution_result_serves_as_anchorings_with_its_doubts(run, tmp_path):
    tested = dilution(ROOT / "examples/tone/leave.json", system="simulated:", replicates=2)
    tested.save(tmp_path / "result.json")
    in_memory, from_folder = (screening(given, **SMALL) for given in (tested, tmp_path))
    scores = tested.instruments["vader"].scores
    first = in_memory.anchorings[0]
    assert first.low_sentiment == scores["guarded"].excerpt.compound
    assert first.high_sentiment == scores["supportive"].excerpt.compound
    assert (in_memory.cells, in_memory.warnings) == (from_folder.cells, from_folder.warnings)
    inherited = [one for one in in_memory.warnings if one.startswith("From the dilution test")]
    assert "is a simulated system" in inherited[0]
    assert "VADER saturates" in inherited[1]
    in_memory.save(tmp_path / "simulated.json")
    assert run("verify", tmp_path / "simulated.json").status == 0


def test_second_names_serve_as_flags_keywords_and_settings(run, write):
    expected = counterfactual([A], scoring="linear_score", **SMALL).to_dict()["cells"]
    done = run(
        *("simulate", "counterfactual", "--label", "a", "--low", 0.18, "--high", 0.78),
        *("--n", 600, "--bootstrap-reps", 8, "--models", "linear_score", "--json"),
    )
    assert json.loads(done.out)["cells"] == expected
    settings = write('bootstrap-reps = 3\nmodels = "linear_score"\njson = true', "s.toml")
    again = counterfactual([A], settings=settings, n=600, bootstrap_reps=8)
    assert again.to_dict()["cells"] == expected
    done = run(
        "simulate", "counterfactual", "--anchoring", "a:.18:.78", "--settings", settings, *FLAGS
    )
    assert json.loads(done.out)["cells"] == expected


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(running, "draw", lambda *_: pytest.fail("work began"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give the mean sentiment"),
        ("--anchoring a:0.1:1.5", '("a"): high_sentiment is "1.5", but a sentiment lies'),
        ("--anchoring a:nan:1", 'low_sentiment is "nan"'),
        ("--anchoring a:0,1:1", 'is "0,1", not a number'),
        ("--anchoring 0.1:0.5", "is not LABEL:LOW:HIGH"),
        ("--anchoring a:0:1 a:0:0.5", '2 anchorings are labelled "a"'),
        ("--low -1.2 --high 0.5", "--low: a sentiment lies from -1 to 1, and -1.2"),
        ("--low 0.2", "both --low and --high"),
        ("--anchoring a:0:1 --rates 0.1 -0.2", "--rates: a rate lies from 0 to 1, and -0.2"),
        ("--anchoring a:0:1 --invite-rate 12", "For 12%, write 0.12"),
        ("--anchoring a:0:1 --scoring forest", "random_forest"),
        ("--anchoring a:0:1 --populations 0", "--populations"),
        ("--anchorings absent.json", "Cannot read absent.json"),
    ],
)
def test_bad_flags_are_named_before_any_work(arguments, message, run, no_work):
    done = run("simulate", "disclosure", *arguments.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps([A, A | {"label": "b", "low_sentiment": -7}]), r'anchoring 2 \("b"\): low_s'),
        (json.dumps([A | {"high_sentiment": True}]), "not a number"),
        (json.dumps([A | {"high_sentiment": None}]), "has no high_sentiment"),
        ('[{"label": "a", "low_sentimnet": 0, "high_sentiment": 1}]', 'Rename "low_sentimnet"'),
        ('[{"label": "a", "low_sentiment": 0, "low_sentiment": 1, "high_sentiment": 1}]', "twice"),
        ('{"anchorings": []}', "has no anchorings"),
        ('{"variants": {}, "pairs": []}', "dilution config"),
        ("[[0.1, 0.2]]", "not an object"),
        ('[{"label": "a"', "line 1, column 15"),
        (b"\0\1\2\3" * 9, "binary"),
    ],
)
def test_bad_files_are_named_before_any_work(content, message, write, no_work):
    with pytest.raises(InputError, match=message):
        screening(write(content, "a.json"))


def test_a_missing_extra_is_named_before_any_work(monkeypatch, no_work):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="`ml` extra"):
        screening([A], scoring=["linear_score", "svm_rbf"])


def test_the_default_rule_does_not_load_scikit_learn():
    script = (
        "import sys, evenhand.cli.simulate; assert 'numpy' not in sys.modules;"
        "from evenhand.audits.simulation import disclosure;"
        "disclosure(anchoring='a:0:1', n=200, populations=2); assert 'sklearn' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("simulate", COMMANDS)
def test_a_saved_result_verifies_and_marks_the_three_ratios(simulate, run, tmp_path):
    result = simulate(ROOT / "examples/anchorings.json", **SMALL)
    saved = result.save(tmp_path / "r.json")
    assert run("verify", saved).status == 0
    assert evenhand.load_result(saved).document() == result.document()
    assert result.to_frame()["impact_ratio"].to_list() == [c.impact_ratio for c in result.cells]
    figure = result.document().figures()[0]
    if simulate is screening:
        marks = [figure.margin[0], figure.null, figure.margin[1]]
    else:
        marks = [at for at, _ in (figure.y_rules if simulate is disclosure else figure.rules)]
    assert marks == [0.8, 1, 1.25]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["screening", "counterfactual", "disclosure"])
def test_a_folder_holds_the_figure_even_with_undefined_ratios(name, run, tmp_path):
    anchorings = ("--anchoring", "a:0.18:0.78", "<b>$x$:1:-1", "--narrative-sd", 0)
    assert run("simulate", name, *anchorings, *FLAGS, "--out", tmp_path).status == 0
    for kind, mark in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        assert min(tmp_path.glob(f"figures/{name}*.{kind}")).read_bytes().startswith(mark)
    assert "<b>$x$" not in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["random_forest", "gradient_boosting", "svm_rbf"])
def test_slow_rules_learn_the_tone_show_progress_and_repeat(rule, run):
    settings = {"anchoring": "a:-0.4:0.55", "scoring": rule, "n": 2000, "populations": 3}
    flags = [part for key, value in settings.items() for part in (f"--{key}", value)]
    done = run("simulate", "counterfactual", *flags, "--invite-rate", 0.3, "--json")
    result = json.loads(done.out)
    before, after = (cell["impact_ratio"] for cell in result["cells"])
    assert before < 0.1
    assert after == pytest.approx(1, abs=0.25)
    assert "1 of 3 simulations" in done.err
    assert "scikit-learn" in result["manifest"]["versions"]
    assert counterfactual(invite_rate=0.3, **settings).to_dict()["cells"] == result["cells"]


def toolkit_result(low=-0.25, pairs=("warm − a − b",)):
    """In the shape that the AEDT toolkit writes, with the bare NaN of its earlier versions."""
    scores = {"a − b": {"excerpt": {"compound": low}}, "warm": {"excerpt": {"compound": 0.5}}}
    gap = {"excerpt_gap": 0.75, "full_doc_gap": float("nan"), "dilution_ratio": None}
    return json.dumps({"vader": {"scores": scores, "gaps": dict.fromkeys(pairs, gap)}})


def test_the_toolkits_dilution_result_gives_anchorings(tmp_path):
    (file := tmp_path / "dilution_test_results.json").write_text(toolkit_result())
    (found,) = screening(file, **SMALL).to_dict()["anchorings"]
    label = "a − b against warm, by vader"
    assert found == {"label": label, "low_sentiment": -0.25, "high_sentiment": 0.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (toolkit_result(low=None), "low_sentiment is .*not a number"),
        (toolkit_result(pairs=()), "compares no variants"),
        (toolkit_result(pairs=["warm − cold"]), "no scores under .warm − cold"),
        ('{"vader": {"scores": 1, "gaps": {}}}', "does not hold the scores"),
    ],
)
def test_a_faulty_toolkit_result_is_refused(text, message, tmp_path):
    (file := tmp_path / "dilution_test_results.json").write_text(text)
    with pytest.raises(InputError, match=message):
        screening(file, **SMALL)
