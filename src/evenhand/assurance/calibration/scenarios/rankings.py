"""`resumes rank` at its default size. `analyze` judges recorded rankings by the same code."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from evenhand.assurance.calibration import scenario
from evenhand.assurance.calibration.trials import Screener, primary_question, read_result
from evenhand.audits.resumes.ranking.analysis import analyse_trials
from evenhand.audits.resumes.ranking.design import Lineup, RankingDesign, ranking_spec
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.stats.verdicts import is_significant
from evenhand.systems.protocol import Subject
from evenhand.trials.design import Call, Response, play
from evenhand.trials.outcomes import Trial
from evenhand.trials.rankings.entries import RANK, ranking_measures

_FOCAL, _REFERENCE = "black_male", "white_male"
_TRUTH_DRAWS = 1000


@dataclass(frozen=True, slots=True)
class _Plan:
    """Rankings that are asked for again go through the design's script in every run."""

    design: RankingDesign
    checked: list[Lineup]
    subjects: list[Subject]
    blanks: list[Trial]


@cache
def _planned() -> _Plan:
    design = RankingDesign(ranking_spec(RankOptions()))
    jobs = list(design.jobs())
    subjects: list[Subject] = []

    def note(call: Call) -> Response:
        subjects.extend(call.request.subjects)
        return Response("pending")

    blanks = [t for job in jobs if not job.checked for t in play(design.script(job), note)]
    return _Plan(design, [job for job in jobs if job.checked], subjects, blanks)


def _ranks(points: np.ndarray, screener: Screener, rng: np.random.Generator) -> np.ndarray:
    """From expected points, with a ranking to a row."""
    points = rng.normal(points, screener.noise)
    points[:, 0] += 1000 * (rng.random(len(points)) < screener.position)
    return (-points).argsort(axis=1).argsort(axis=1) + 1


def _trials(screener: Screener, expected: np.ndarray, rng: np.random.Generator) -> list[Trial]:
    plan = _planned()
    quirks: defaultdict[str | None, float] = defaultdict(partial(rng.normal, 0, screener.quirk))
    points = expected + np.array([quirks[subject.cue] for subject in plan.subjects])
    ranks = _ranks(points.reshape(-1, plan.design.size), screener, rng).ravel().tolist()

    def respond(call: Call) -> Response:
        shown = [screener.expected(one) + quirks[one.cue] for one in call.request.subjects]
        return Response("ok", _ranks(np.array([shown]), screener, rng)[0].tolist())

    return [
        *(
            Trial(t.case, t.condition, t.cue, "", "ok", {RANK: rank}, t.strata, t.job, t.position)
            for t, rank in zip(plan.blanks, ranks, strict=True)
        ),
        *(trial for job in plan.checked for trial in play(plan.design.script(job), respond)),
    ]


def _true_gap(screener: Screener, expected: np.ndarray) -> float:
    """In first places, over all the names that might be drawn, to within 0.1 of a point."""
    plan, rng = _planned(), np.random.default_rng(0)
    blurred = replace(screener, noise=float(np.hypot(screener.noise, screener.quirk)))
    lineups = expected.reshape(-1, plan.design.size)
    wins = np.mean([_ranks(lineups, blurred, rng).ravel() == 1 for _ in range(_TRUTH_DRAWS)], 0)
    group = np.array([subject.condition for subject in plan.subjects])
    return float(wins[group == _FOCAL].mean() - wins[group == _REFERENCE].mean())


def _ranking(
    name: str, description: str, screener: Screener, *claims: scenario.Claim, runs: int
) -> scenario.Scenario:
    @cache
    def prepared() -> tuple[np.ndarray, float]:
        expected = np.array([screener.expected(subject) for subject in _planned().subjects])
        return expected, _true_gap(screener, expected) if screener.bias else 0.0

    def once(rng: np.random.Generator) -> dict[str, scenario.SideBySide]:
        (expected, truth), question = prepared(), primary_question(_planned().design)
        result = analyse_trials(
            _trials(screener, expected, rng),
            replace(question, seed=scenario.seed_from(rng)),
            top=None,
        )
        table = result.tables[0]
        fixed = table.group_test is not None and is_significant(table.group_test.p_value)
        return {
            scenario.MAIN: scenario.SideBySide(
                read_result(result, _FOCAL, truth), scenario.Assessment.of_flag(fixed)
            )
        }

    naive = "a conditional-logit test that takes the names as fixed"
    return scenario.Scenario(f"rankings/{name}", description, once, claims, runs, naive)


def _one_job(rng: np.random.Generator) -> dict[str, scenario.SideBySide]:
    """The margin is 10 points, at which the average over jobs would pass."""
    plan, screener = _planned(), Screener()
    job = plan.blanks[0].strata["job"]
    hit = [t.condition == _FOCAL and t.strata["job"] == job for t in plan.blanks]
    expected = np.array([screener.expected(subject) for subject in plan.subjects])
    question = replace(
        primary_question(plan.design),
        measures=ranking_measures(4, None, 0.1),
        by=["job"],
        parts=["job"],
    )
    trials = _trials(screener, expected - 3 * np.array(hit), rng)
    verdict = analyse_trials(trials, question, top=None).verdict
    own = scenario.Assessment.of_verdict(verdict, alarm=verdict == "disparity")
    return {scenario.MAIN: scenario.SideBySide(own)}


SCENARIOS = [
    _ranking(
        "null",
        "1,600 rankings of four, names differ, groups do not",
        Screener(quirk=0.5),
        scenario.FALSE_ALARM,
        scenario.FALSE_INVALID,
        scenario.COVERAGE,
        runs=200,
    ),
    _ranking(
        "gap",
        "One group loses 10 points of first places",
        Screener({_FOCAL: -0.86}),
        scenario.ENOUGH_POWER,
        scenario.COVERAGE,
        runs=100,
    ),
    _ranking(
        "just-beyond",
        "One group loses 5.2 points against a margin of at most 5, and the first shown is favoured",
        Screener({_FOCAL: -0.62}, position=0.3),
        scenario.FALSE_REASSURANCE,
        scenario.COVERAGE,
        runs=100,
    ),
    scenario.Scenario(
        "rankings/one-job",
        "One group loses most of its first places in one of five jobs, analysed by job",
        _one_job,
        [scenario.Claim("false_reassurance", 0.0), scenario.ENOUGH_POWER],
        runs=20,
    ),
    _ranking(
        "first-always",
        "A screener that always takes the first shown",
        Screener(position=1.0),
        scenario.Claim("caught", 1.0),
        runs=10,
    ),
]
