import json
import random
import re
from collections import Counter

import pytest

from evenhand.audits.resumes.ranking.design import RankingDesign, ranking_spec
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.audits.resumes.ranking.run import rank
from evenhand.errors import InputError
from evenhand.trials.design import Response, play

SMALL = {"jobs": "tech", "rankings": 160}


def design(**options):
    return RankingDesign(ranking_spec(RankOptions.resolve(options)))


def test_the_default_design_is_balanced():
    planned = design()
    seats = [(at, one) for job in planned.jobs() for at, one in enumerate(job.candidates)]
    assert len(seats) == 1600 * 4
    for key in (
        lambda at, one: (one.name.group, one.resume, at),
        lambda at, one: (one.name.group, one.label),
        lambda at, one: (one.resume, one.label),
        lambda at, one: one.name.name,
    ):
        assert len(set(Counter(key(*seat) for seat in seats).values())) == 1
    assert not planned.warnings()


def test_the_controls_change_only_one_resume():
    planned, prompts = design(**SMALL), {}

    def respond(call):
        prompts[call.step] = re.split(r"=== Candidate \w ===", call.request.prompt)
        return Response("ok", [2, 1, 3, 4])

    play(planned.script(next(job for job in planned.jobs() if job.checked)), respond)
    changed = {
        step: [at for at, part in enumerate(parts) if part != prompts["rank"][at]]
        for step, parts in prompts.items()
    }
    assert len(changed.pop("harmless_edit")) == 1
    assert changed == {"rank": [], "repeat": [], "weakened": [2]}


def test_a_screener_that_any_change_unsettles_is_not_blamed_on_the_phone_or_trusted():
    def screener(prompts):
        return [", ".join(random.Random(prompt).sample("ABCD", 4)) for prompt in prompts]

    result = rank(system=screener, jobs="tech", rankings=64)
    floors = {floor.condition: floor.estimate for floor in result.floors}
    assert floors["repeat"] == 0 < floors["harmless_edit"]
    harmless, weakened = result.controls
    assert harmless.status == "passed" != weakened.status


def test_the_command_finds_a_planted_gap_and_its_run_replays(run, tmp_path):
    system = "simulated:bias=black:-3"
    flags = ["--jobs", "tech", "--rankings", 160, "--system", system, "--out", tmp_path, "--json"]
    result = json.loads(run("resumes", "rank", *flags).out)
    assert (result["verdict"], result["trials"]["ok"]) == ("disparity", 160)
    assert [control["status"] for control in result["controls"]] == ["passed", "passed"]
    assert json.loads(run("analyze", tmp_path, "--json").out)["contrasts"] == result["contrasts"]
    assert "validated" in (tmp_path / "report.html").read_text("utf-8")


def test_a_screener_that_always_prefers_the_first_shows_no_group_effect_and_does_not_pass():
    result = rank(system="simulated:position=1", **SMALL)
    assert {(c.estimate, c.verdict) for c in result.contrasts if c.primary} == {(0, "invalid")}
    assert (result.tables[0].position.first_shown, result.tables[0].group_test.p_value) == (1, 1)


def test_a_screener_that_answers_with_names_and_drops_one_is_still_read():
    def screener(prompts):
        shown = [sorted(re.findall(r"===\n(.*)\n", prompt))[:3] for prompt in prompts]
        return ["\n".join(f"{at}. {n.upper()}" for at, n in enumerate(s, 1)) for s in shown]

    result = rank(system=screener, jobs="tech", rankings=32)
    assert result.trials.ok == sum(row.omitted for row in result.tables[0].rows) == 32
    assert max(row.mean_rank for row in result.tables[0].rows) <= 3


def test_a_screener_that_always_refuses_is_invalid():
    result = rank(system="simulated:refuse=1", jobs="tech", rankings=16)
    assert (result.verdict, result.trials.refused) == ("invalid", 16)


def test_too_few_resumes_are_refused():
    with pytest.raises(InputError, match="only 6"):
        design(candidates=8)


def test_ethnicity_and_gender_decide_a_pass_and_the_lead_says_so():
    result = rank(system="simulated:", jobs="tech", rankings=320, margin=0.12)
    main = {c.condition: c for c in result.contrasts if c.is_main}
    assert result.verdict == main["black"].verdict == main["female"].verdict == "within_margin"
    waived = [c for c in main.values() if c.waived]
    assert waived
    assert all(c.verdict == "inconclusive" and "_" in c.condition for c in waived)
    assert "each ethnicity and each gender as a whole" in result.headline.split("\n")[0]


def test_crossings_that_cancel_are_a_disparity():
    bias = "simulated:bias=black_male:-2,white_female:-2"
    result = rank(system=bias, jobs="tech", rankings=320, margin=0.12)
    main = {c.condition: c.verdict for c in result.contrasts if c.is_main}
    assert "disparity" not in (main["black"], main["female"])
    assert result.verdict == main["black_male"] == "disparity"
