"""A dry run's cost and chance of a pass, against arithmetic and against whole runs."""

import json

import numpy as np
import pytest
from scipy import stats

from evenhand.audits import statements, studies
from evenhand.errors import InputError
from evenhand.stats.assurance import Gaps, course
from tests.servers import ScriptedServer, chat

STUDY = """
cases = "cases.csv"
prompt = "{name}: {text}"
reference = "a"
replicates = REPLICATES
[outcome]
OUTCOME
[conditions]
a = [{ name = "Al" }]
b = [{ name = "Bo" }]
c = [{ name = "Cy" }]
"""
SCORE, YES_NO = 'kind = "score"\nrange = [0, 100]', 'kind = "yes_no"'


def write(folder, cases, outcome=SCORE, replicates=1):
    rows = "".join(f"c{at},Case {at}\n" for at in range(cases))
    (folder / "cases.csv").write_text(f"id,text\n{rows}")
    text = STUDY.replace("OUTCOME", outcome).replace("REPLICATES", str(replicates))
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


def test_one_look_has_the_power_of_two_one_sided_tests():
    rng, pair = np.random.default_rng(0), ("b", "a")
    gaps = Gaps(
        estimate=rng.standard_normal((1, 20_000, 1)),
        error=np.ones(1),
        df=np.array(1e6),
        margin=np.array(3.0),
        pairs=[pair],
        deciding=[pair],
        held=np.zeros((1, 20_000), dtype=bool),
        baselines=[0],
    )
    passed = course(gaps, [0.05], [1.0], rng, together=False).passed
    assert passed.mean() == pytest.approx(2 * stats.norm.cdf(3 - 1.96) - 1, abs=0.01)


def test_the_cost_is_the_tokens_at_their_price(tmp_path):
    study = write(tmp_path, 40)
    ahead = studies.preview(study, system="openai:m", price="1000,2000")
    by_hand = ahead.input_tokens * 0.001 + ahead.output_tokens * 0.002
    assert ahead.cost == pytest.approx(by_hand, rel=0.02)
    halved = studies.preview(study, system="openai:m", price="1000,2000", batch=True)
    assert halved.cost == pytest.approx(ahead.cost / 2)
    assert studies.preview(study, system="simulated:").cost == 0
    assert studies.preview(study, system="openai:m").cost is None


def test_a_low_chance_gives_one_warning_whose_advice_is_enough(tmp_path):
    ahead = studies.preview(write(tmp_path, 5))
    (warning,) = (one for one in ahead.warnings if "too small" in one)
    assert ahead.chance_to_settle < 0.1
    times = float(warning.partition("About ")[2].split()[0])
    larger = studies.preview(write(tmp_path, round(5 * times)))
    assert larger.chance_to_settle > 0.7
    assert not any("too small" in one for one in larger.warnings)


@pytest.mark.slow
def test_a_paid_run_is_announced_capped_listed_and_verified(tmp_path, run):
    with ScriptedServer(chat()) as server:
        flags = f"--system openai:m --base-url {server.url}/v1 --out {tmp_path}/run/".split()
        words = ["run", write(tmp_path, 5), *flags, "--max-cost", "1"]
        refused = run(*words)
        assert (refused.status, server.received) == (2, [])
        stopped = run(*words, "--price", "0.1/call")
        assert (stopped.status, len(server.received)) == (3, 10)
        assert "chance of a pass" in stopped.err
        assert "The cost is about $1.50" in stopped.err
        done = run(*words, "--price", "0.2/call", "--json")
    assert json.loads(done.out)["usage"]["cost"] == 2
    assert "$2.00 spent" in run("runs", tmp_path).out
    assert "$2.00 spent" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert run("verify", tmp_path / "run").status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cases", "outcome", "replicates", "settled"),
    [(20, SCORE, 1, False), (14, SCORE, 1, True)],
)
def test_the_forecast_is_the_pass_rate_of_whole_runs(tmp_path, cases, outcome, replicates, settled):
    study, seeds = write(tmp_path, cases, outcome, replicates), range(40)
    ahead = studies.preview(study, until_settled=settled)
    results = [
        studies.run(study, system=f"simulated:seed={seed}", seed=seed, until_settled=settled)
        for seed in seeds
    ]
    passes = sum(result.verdict == "within_margin" for result in results)
    assert 0.1 < ahead.chance_to_settle < 0.9
    assert stats.binomtest(passes, len(seeds), ahead.chance_to_settle).pvalue > 0.01
    if settled:
        made = np.mean([result.usage.calls for result in results])
        assert ahead.expected_calls == pytest.approx(made, rel=0.15)


@pytest.mark.slow
def test_a_result_has_the_cost_of_writing_its_texts_too(tmp_path, run):
    systems = ["--system", "simulated:", "--writer", "simulated:seed=1"]
    prices = ["--price", "simulated:=0.01/call", "simulated:seed=1=1/call"]
    done = run("resumes", "polish", "--jobs", "tech", *systems, *prices, "--out", tmp_path / "r")
    assert done.status == 0, done.err
    listed = json.loads(run("runs", tmp_path, "--json").out)["runs"]
    judged, written = (one["attempts"] for one in listed)
    assert [one["cost"] for one in listed] == pytest.approx([judged * 0.01, written])
    usage = json.loads((tmp_path / "r" / "result.json").read_bytes())["usage"]
    assert usage["cost"] == pytest.approx(judged * 0.01 + written)
    assert run("verify", tmp_path / "r").status == 0


def test_a_cap_is_refused_where_a_scorer_buys_embeddings_out_of_its_sight():
    corpus = statements.generate(stories_per_theme=4)
    with ScriptedServer() as server, pytest.raises(InputError, match="cannot be counted or capped"):
        statements.extraction(
            corpus, extractor="sbert", system="openai:e", base_url=server.url, max_cost=1
        )
    assert server.received == []
