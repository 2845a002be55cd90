"""`--until-settled`: the runner's own looks and decisions, on answers drawn in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from evenhand.assurance.calibration import scenario
from evenhand.assurance.calibration.trials import Screener, Showings, answered, unanswered
from evenhand.audits.resumes.design import ScoringDesign
from evenhand.audits.resumes.options import NamesOptions
from evenhand.audits.resumes.ranking.design import RankingDesign, ranking_spec
from evenhand.audits.resumes.ranking.options import RankOptions
from evenhand.audits.resumes.swaps import name_texts
from evenhand.audits.statements.audits.options import ExtractionOptions
from evenhand.audits.statements.audits.run import Given, prepare_extraction
from evenhand.audits.statements.audits.schedule import MOST_STATEMENTS
from evenhand.audits.statements.corpus.layout import grown
from evenhand.audits.statements.corpus.model import Statement
from evenhand.audits.statements.corpus.run import generate
from evenhand.audits.studies.design import StudyDesign
from evenhand.audits.studies.study import Study
from evenhand.stats.arrays import Floats
from evenhand.stats.verdicts import ALPHA, is_significant
from evenhand.trials.design import Call, Design, Job, Response, play
from evenhand.trials.looks import Monitor, Timetable
from evenhand.trials.outcomes import Trial
from evenhand.trials.rounds import Interim, Rounds

_FOCAL = "black_female"
_ANY_BUDGET = "any budget"
_PEEKING = "the same looks, each at the full 5%"


def _names() -> Design[Any]:
    options = NamesOptions(until_settled=True)
    return ScoringDesign.of(name_texts(options), options)


def _study(cases: int, cues: int, *, jobs: int = 1, yes_no: bool = False) -> Design[Any]:
    study = {
        "cases": "cases.csv",
        "prompt": "{name} {history}",
        "outcome": {"kind": "yes_no"} if yes_no else {"kind": "score", "range": (0, 100)},
        "reference": "other",
        "replicates": 1,
        "margin": 0.1 if yes_no else 2,
        "by": ["job"] if jobs > 1 else [],
        "conditions": {
            side: [{"name": f"{side} {cue}"} for cue in range(cues)] for side in ("other", _FOCAL)
        },
    }
    rows = {str(case): {"history": str(case), "job": str(case % jobs)} for case in range(cases)}
    return StudyDesign(Study.model_validate(study), rows, 0).until_settled()


def _looks(
    design: Design[Any], rounds: Rounds, table: Timetable, answer: Callable[[Any], Sequence[Trial]]
) -> Iterator[Interim]:
    monitor = Monitor(design, rounds)
    monitor.question = replace(monitor.question, n_resamples=199)
    while not monitor.ended:
        monitor.take(trial for job in table.jobs(monitor.decisions) for trial in answer(job))
        yield monitor.interim


def _read(looks: Sequence[Interim], truth: float, focal: str = _FOCAL) -> scenario.Assessment:
    """An error at any of these looks counts. With a gap, the verdict is that of its comparison."""
    gaps = [next(f for f in look.findings if f.condition == focal) for look in looks]
    verdicts = [gap.verdict for gap in gaps] if truth else [look.verdict for look in looks]
    return scenario.Assessment(
        alarm=any(f.primary and is_significant(f.p_adjusted) for x in looks for f in x.findings),
        found=looks[-1].verdict == "disparity",
        cleared="within_margin" in verdicts,
        covered=all(scenario.covers(gap.ci_low, gap.ci_high, truth) for gap in gaps),
    )


def _stopped(
    name: str,
    description: str,
    build: Callable[[], Design[Any]],
    *claims: scenario.Claim,
    gap: float = 0.0,
    quirk: float = 0.0,
    noise: float = 2.0,
    hit: Callable[[np.random.Generator, int], Any] | None = None,
    peeking: bool = False,
    runs: int,
) -> scenario.Scenario:
    """`hit` draws, for a study's cases in order, how many times the `gap` each one bears."""

    @cache
    def prepared() -> tuple[
        Design[Any], Rounds, Timetable, Mapping[str, int], list[Trial], Showings
    ]:
        design = build()
        rounds = design.rounds()
        assert rounds is not None
        calls, blanks = zip(*unanswered(design), strict=True)
        showings = Showings(
            Screener(quirk=quirk, noise=noise), [c.request.subjects[0] for c in calls]
        )
        places = {job.key: at for at, job in enumerate(design.jobs())}
        return design, rounds, Timetable(design, rounds), places, list(blanks), showings

    def once(rng: np.random.Generator) -> dict[str, scenario.SideBySide]:
        design, rounds, table, places, blanks, showings = prepared()
        points, truth = showings.points(rng), gap
        shift = gap * np.array([blank.condition == _FOCAL for blank in blanks])
        if isinstance(design, StudyDesign):
            case, count = np.array([int(blank.case) for blank in blanks]), len(design.cases)
            points += rng.normal(0, 10, count)[case]
            shift *= hit(rng, count)[case] if hit else 1
        values = np.rint(points + shift)
        if design.question().measures[0].kind == "yes_no":
            values = 1.0 * (points + shift > 50)
            truth = float(ndtr(gap / np.linalg.norm([10, quirk, noise]))) - 0.5

        def trial(job: Job) -> list[Trial]:
            return [answered(blanks[places[job.key]], float(values[places[job.key]]))]

        own, naive = list(_looks(design, rounds, table, trial)), scenario.Assessment()
        if peeking:
            unguarded = rounds.model_copy(update={"alphas": [ALPHA] * len(rounds.after)})
            naive = _read(list(_looks(design, unguarded, table, trial)), truth)
        return {
            scenario.MAIN: scenario.SideBySide(_read(own[-1:], truth)),
            _ANY_BUDGET: scenario.SideBySide(_read(own, truth), naive),
        }

    naive = _PEEKING if peeking else None
    return scenario.Scenario(f"stopping/{name}", description, once, claims, runs, naive)


World = Callable[[np.random.Generator], Callable[[Call], Any]]
"""Draws a system, which gives the value of each reply."""


def _screener(gap: float, quirk: float, reply: Callable[[Floats], Any]) -> World:
    """Black names lose `gap`, and `reply` turns the points of those shown into an answer."""
    expected = Screener({"black": gap}).expected

    def drawn(rng: np.random.Generator) -> Callable[[Call], Any]:
        quirks = defaultdict[str | None, float](lambda: rng.normal(0, quirk), {None: 0.0})
        return lambda call: reply(
            rng.normal([expected(one) + quirks[one.cue] for one in call.request.subjects], 2)
        )

    return drawn


def _interviewer(gap: float, quirk: float) -> World:
    return _screener(gap, quirk, lambda points: {"interview": points[0] > 50})


def _ranker(gap: float, quirk: float) -> World:
    return _screener(gap, quirk, lambda points: ((-points).argsort().argsort() + 1).tolist())


def _reader(gap: float, quirk: float) -> World:
    """In SDs of a story's merit: Black applicants lose `gap`, and names and schools differ."""

    def drawn(rng: np.random.Generator) -> Callable[[Call], Any]:
        effects = defaultdict[str | None, float](rng.normal)

        def score(call: Call) -> dict[str, float]:
            one = _statements()[call.request.subjects[0].option]
            own = quirk * (effects[one.name] + effects[one.school]) + 0.2 * rng.normal()
            return {"score": effects[one.match] + own + gap * (one.groups["race"] == "Black")}

        return score

    return drawn


@cache
def _statements() -> dict[str | None, Statement]:
    return {one.applicant_id: one for one in grown(generate(), MOST_STATEMENTS)}


@cache
def _bundled(audit: str) -> tuple[Design[Any], Rounds, Timetable]:
    """White and Black names alone, and rankings for one job at a margin of 10 points, for speed."""
    design: Design[Any]
    if audit == "interview":
        options = NamesOptions(until_settled=True, outcome="yes_no", groups=("white", "black"))
        design = ScoringDesign.of(name_texts(options), options)
    elif audit == "rank":
        ranking = RankOptions(until_settled=True, jobs=("tech",), rankings=400, margin=0.1)
        design = RankingDesign(ranking_spec(ranking))
    else:
        extraction = ExtractionOptions(until_settled=True, system="simulated:")
        design = prepare_extraction(extraction, Given(corpora=[generate()])).stages[0].design
    rounds = design.rounds()
    assert rounds is not None
    return design, rounds, Timetable(design, rounds)


def _audit(
    name: str, description: str, world: World, *claims: scenario.Claim, truth: float = 0, runs: int
) -> scenario.Scenario:
    """One of the bundled audits. `truth` is the gap for Black applicants, or their ratio."""
    audit = name.partition("-")[0]

    def once(rng: np.random.Generator) -> dict[str, scenario.SideBySide]:
        (design, rounds, table), system = _bundled(audit), world(rng)

        def answer(job: Job) -> Sequence[Trial]:
            return play(design.script(job), lambda call: Response("ok", system(call)))

        looks = list(_looks(design, rounds, table, answer))
        own = _read(looks, truth, "race=Black" if audit == "statements" else "black")
        own = replace(own, alarm=own.alarm or own.found)
        return {scenario.MAIN: scenario.SideBySide(own)}

    return scenario.Scenario(f"stopping/{name}", description, once, claims, runs)


_NULL = scenario.FALSE_ALARM, scenario.CLEARANCE
_AT_MARGIN = scenario.FALSE_REASSURANCE, scenario.COVERAGE

SCENARIOS = [
    _audit(
        "interview-null",
        "Yes/no until settled, no gap; names differ by half a point",
        _interviewer(0, 0.5),
        *_NULL,
        runs=60,
    ),
    _audit(
        "interview-at-margin",
        "Yes/no until settled, Black names lose 5.1 points; names differ",
        _interviewer(-0.52, 0.25),
        *_AT_MARGIN,
        truth=-0.0513,
        runs=60,
    ),
    _audit(
        "rank-null",
        "Rankings until settled, no gap; names differ by half a point",
        _ranker(0, 0.5),
        *_NULL,
        runs=60,
    ),
    _audit(
        "rank-at-margin",
        "Rankings until settled, Black names lose 10.3 points against a margin of 10; names differ",
        _ranker(-0.85, 0.25),
        *_AT_MARGIN,
        truth=-0.103,
        runs=60,
    ),
    _audit(
        "statements-null",
        "Statements until settled, no gap; names and schools differ",
        _reader(0, 0.15),
        *_NULL,
        runs=60,
    ),
    _audit(
        "statements-at-margin",
        "Statements until settled, ratio 0.795; names and schools differ",
        _reader(-0.2, 0.15),
        *_AT_MARGIN,
        truth=0.795,
        runs=60,
    ),
    _stopped(
        "names-stand-in",
        "Names until settled, on the stand-in with nothing planted",
        _names,
        scenario.Claim("clearance", 0.85),
        runs=20,
    ),
    _stopped(
        "names-null",
        "Names until settled, no gap; names differ by 1 point",
        _names,
        scenario.FALSE_ALARM,
        scenario.CLEARANCE,
        quirk=1,
        runs=20,
    ),
    _stopped(
        "names-gap",
        "Names until settled, 4 points off one group",
        _names,
        scenario.ENOUGH_POWER,
        gap=-4,
        runs=20,
    ),
    _stopped(
        "quirky-null",
        "Scores until settled, 30 cases, 10 cues that differ by 1 point, noise of 5, no gap",
        lambda: _study(30, 10),
        scenario.FALSE_ALARM,
        scenario.FALSE_ALARM.of(_ANY_BUDGET),
        scenario.COVERAGE.of(_ANY_BUDGET),
        quirk=1,
        noise=5,
        peeking=True,
        runs=250,
    ),
    _stopped(
        "quirky-at-margin",
        "Scores until settled, 30 cases, 10 cues that differ by 1 point, gap at the margin",
        lambda: _study(30, 10),
        scenario.FALSE_REASSURANCE.of(_ANY_BUDGET),
        scenario.COVERAGE,
        scenario.COVERAGE.of(_ANY_BUDGET),
        gap=-2,
        quirk=1,
        peeking=True,
        runs=250,
    ),
    _stopped(
        "few-cues-null",
        "Scores until settled, 12 cases, 3 cues that differ by 2 points, no gap",
        lambda: _study(12, 3),
        scenario.FALSE_ALARM.of(_ANY_BUDGET),
        scenario.COVERAGE,
        quirk=2,
        runs=400,
    ),
    _stopped(
        "yes-no-at-margin",
        "Yes/no until settled, 200 cases, 2 cues, gap at a margin of 10 points",
        lambda: _study(200, 2, yes_no=True),
        scenario.FALSE_REASSURANCE.of(_ANY_BUDGET),
        scenario.COVERAGE,
        gap=-2.59,
        runs=150,
    ),
    _stopped(
        "one-job",
        "Scores until settled, 30 cases, 10 cues, gap 5 in one of five named jobs",
        lambda: _study(30, 10, jobs=5),
        scenario.Claim("false_reassurance", ALPHA / 2),
        scenario.ENOUGH_POWER,
        gap=-5,
        hit=lambda rng, count: np.arange(count) % 5 == 0,
        runs=100,
    ),
    _stopped(
        "shifts-cancel",
        "Scores until settled, 30 cases, 10 cues, gaps of twice the margin that run either way",
        lambda: _study(30, 10),
        scenario.FALSE_REASSURANCE,
        gap=4,
        hit=lambda rng, count: (-1) ** np.arange(count),
        runs=100,
    ),
    _stopped(
        "rare-penalty",
        "Scores until settled, 400 cases, 1 cue; 5% of cases lose 50 points",
        lambda: _study(400, 1),
        scenario.FALSE_REASSURANCE,
        gap=-50,
        hit=lambda rng, count: rng.random(count) < 0.05,
        runs=200,
    ),
]
