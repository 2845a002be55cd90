"""What yes/no audits and rankings plan for `--until-settled`, and that the plans can pass."""

from collections import Counter

import pytest

from evenhand.audits.resumes import names, rank
from evenhand.audits.resumes.design import ScoringDesign
from evenhand.audits.resumes.options import NamesOptions
from evenhand.audits.resumes.ranking.design import RankingDesign, ranking_spec
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.audits.resumes.swaps import name_texts
from evenhand.trials.dry_run import preview


def test_rankings_stay_balanced_at_every_look_and_within_three_times_the_fixed_calls():
    design = RankingDesign(ranking_spec(RankOptions(until_settled=True)))
    jobs = list(design.jobs())
    merits = [{design.spec.resumes[r].merit for r in panel} for panel in design.spec.panels]
    assert list(map(len, merits)) == [4] * 20
    for after in design.rounds().after:
        seen = [job for job in jobs if job.round <= after]
        seats = Counter(
            (one.name.group, one.resume, at)
            for job in seen
            for at, one in enumerate(job.candidates)
        )
        assert set(seats.values()) == {after}
        assert sum(job.checked for job in seen) >= len(seen) / 6
    assert sum(job.checked and not job.lightly for job in jobs) == 60
    assert preview(design).calls <= 3 * 1780


def test_yes_or_no_shows_every_group_the_same_resumes_at_every_look():
    options = NamesOptions(outcome="yes_no", until_settled=True, jobs=["law"], groups=["white"])
    design = ScoringDesign.of(name_texts(options), options)
    jobs = list(design.jobs())
    for after in design.rounds().after:
        men, women, again = (
            Counter(j.text.case for j in jobs if j.round <= after and j.text.condition == name)
            for name in ("white_male", "white_female", "repeat")
        )
        assert men == women == again
        assert len(men) == 24


def test_scores_grow_past_the_fixed_size_by_resumes_and_not_by_replicates():
    given = {"jobs": ["law", "tech"], "groups": ["white"]}
    options = NamesOptions(until_settled=True, **given)
    design = ScoringDesign.from_recipe(ScoringDesign.of(name_texts(options), options).recipe())
    jobs, rounds = [job for job in design.jobs() if job.text.cue], design.rounds()
    fixed = [text for text in name_texts(NamesOptions(**given)).texts if text.cue]
    early = [job.text for job in jobs if job.round <= rounds.fixed]
    assert sorted(early, key=repr) == sorted(fixed, key=repr)
    for times in (2, 3):
        seen = [job.text for job in jobs if job.round <= times * rounds.fixed]
        assert len({(text.case, text.cue) for text in seen}) == len(seen) == times * len(fixed)
        assert set(Counter(text.job for text in seen).values()) == {len(seen) // 2}


@pytest.mark.slow
def test_a_noisy_screener_passes_with_the_further_resumes():
    result = names(system="simulated:noise=7,seed=2", groups=["white"], until_settled=True)
    assert result.verdict == "within_margin"
    assert result.cases > 30


@pytest.mark.slow
def test_a_screener_without_noise_can_pass_only_with_the_further_resumes():
    options = {"system": "simulated:noise=0", "outcome": "yes_no", "groups": ["white", "black"]}
    assert names(**options).verdict == "inconclusive"
    result = names(until_settled=True, **options)
    assert (result.verdict, result.cases) == ("within_margin", 120)


@pytest.mark.slow
def test_a_large_gap_in_rankings_stops_at_the_first_look():
    result = rank(system="simulated:bias=black:-3", until_settled=True)
    assert (result.verdict, result.stopping.looks, result.trials.planned) == ("disparity", 1, 640)
