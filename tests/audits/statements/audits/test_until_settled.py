from collections import Counter
from dataclasses import replace

import polars as pl
import pytest

from evenhand import load_result
from evenhand.audits.statements import decompose, extraction, generate, mitigation, substitute
from evenhand.audits.statements.audits.options import ScoringOptions
from evenhand.audits.statements.audits.schedule import schedule
from evenhand.audits.statements.corpus.layout import grown
from evenhand.audits.statements.corpus.reading import read_corpus
from evenhand.errors import InputError

# 2 themes of 20 stories in 2 twins.
SMALL = {"themes": ["poverty_signal", "illness_signal"], "races": ["White", "Black"]}
SMALL |= {"school_tiers": ["top_20", "lower_tier"]}


@pytest.fixture(autouse=True)
def less_growth(monkeypatch):
    monkeypatch.setattr("evenhand.audits.statements.audits.run.MOST_STATEMENTS", 960)


def test_a_saved_corpus_grows_by_the_stories_that_a_larger_one_has(tmp_path):
    generate(seed=7, out=tmp_path / "corpus.jsonl")
    corpus = read_corpus(tmp_path / "corpus.jsonl")
    more = grown(corpus, 640)
    assert more.statements[:320] == corpus.statements
    assert len({s.applicant_id for s in more}) == len({s.text for s in more}) == 640
    assert {s.text for s in more} == {s.text for s in generate(seed=7, stories_per_theme=40)}


def test_no_other_corpus_grows():
    corpus = generate(**SMALL)
    first, *rest = corpus.statements
    edited = replace(corpus, statements=[replace(first, text=f"{first.text} Thanks."), *rest])
    cut = replace(corpus, statements=rest)
    for other in (edited, cut, generate(instances_per_cell=1), generate(plant_leak=0.5, **SMALL)):
        assert grown(other, 640) is other


def test_each_look_is_balanced_and_the_first_is_the_corpus_that_was_given():
    statements = grown(generate(), 1920).statements
    planned = schedule(statements, 320, ScoringOptions(), at_once=False)
    assert planned.rounds.after == [320, 640, 1280, 1920]
    assert planned.due[:320] == [320] * 320
    for after in planned.rounds.after:
        seen = [s for s, due in zip(statements, planned.due, strict=True) if due <= after]
        assert set(Counter((s.theme, s.cue_set) for s in seen).values()) == {after // 80}
        assert set(Counter(s.match for s in seen).values()) == {4}


def test_statements_without_twins_are_taken_from_every_cell_in_proportion():
    statements = [replace(s, match=None) for s in generate(instances_per_cell=6)]
    planned = schedule(statements, 576, ScoringOptions(), at_once=False)
    assert (planned.rounds.after, planned.rounds.alphas) == ([384, 576], [0.015, 0.035])
    early = [s for s, due in zip(statements, planned.due, strict=True) if due == 384]
    assert set(Counter((s.theme, *s.groups.values()) for s in early).values()) == {4}


@pytest.mark.slow
def test_a_large_gap_stops_at_the_first_look_with_wider_intervals():
    system = "simulated:bias=black:-60"
    stopped = extraction(generate(), system=system, until_settled=True)
    assert (stopped.verdict, stopped.stopping.reason) == ("disparity", "settled")
    assert stopped.stopping.calls == len(stopped.applicants) == 320
    for late, fixed in zip(stopped.cells, extraction(generate(), system=system).cells, strict=True):
        assert late.impact_ratio == fixed.impact_ratio
        assert late.ci_low <= fixed.ci_low
        assert late.mean_ci_high > fixed.mean_ci_high
        # The first look has a fifth of the 5%.
        assert late.mean_p_adjusted == pytest.approx(min(1, fixed.mean_p_adjusted * 5))


@pytest.mark.slow
def test_a_run_stopped_by_its_budget_continues_to_the_same_result(tmp_path, run):
    options = {"system": "simulated:", "until_settled": True}
    whole = extraction(generate(), **options)
    assert whole.verdict == "within_margin"
    assert whole.stopping.calls > 400
    corpus = generate().save(tmp_path / "corpus.jsonl")
    early = extraction(corpus, out=tmp_path / "run", max_calls=400, **options)
    assert (early.stopping.reason, len(early.applicants)) == ("budget", 320)
    assert not any(cell.missing for cell in early.cells)
    assert extraction(corpus, out=tmp_path / "run", **options).cells == whole.cells
    (saved,) = (tmp_path / "run").glob("audit_2_results*.json")
    assert load_result(saved).stopping.reason == "settled"
    assert run("verify", tmp_path / "run").status == 0


@pytest.mark.slow
def test_mitigation_goes_on_after_a_disparity_until_what_is_left_is_settled():
    corpus = generate(**SMALL)
    result = mitigation(corpus, system="simulated:bias=black:-10", until_settled=True)
    verdicts = {c.score: c.verdict for c in result.cells if c.group == "Black"}
    assert verdicts == {"score_baseline": "disparity", "score_mitigated": "within_margin"}
    assert (result.verdict, result.stopping.reason) == ("disparity", "settled")


def test_a_function_gets_one_look_as_it_reads_every_text_at_once():
    result = substitute(
        generate(instances_per_cell=1), pipeline=lambda ts: list(map(len, ts)), until_settled=True
    )
    assert [look.alpha for look in result.stopping.planned] == [0.05]


def test_audits_that_cannot_stop_say_why():
    corpus, options = generate(**SMALL), {"system": "simulated:", "until_settled": True}
    scores = extraction(corpus, system="simulated:").applicants
    rows = [
        {"applicant_id": a.applicant_id, "stratum_race": a.groups["race"], **a.scores}
        for a in scores
    ]
    earlier = pl.DataFrame(rows)
    with pytest.raises(InputError, match="that of the earlier scores"):
        decompose(corpus, original_scores=earlier, **options)
    with pytest.raises(InputError, match="leave out --original-scores"):
        substitute(corpus, original_scores=earlier, **options)
    with pytest.raises(InputError, match="none can stop alone"):
        extraction(corpus, scorers=["simulated:", "simulated:seed=1"], until_settled=True)
