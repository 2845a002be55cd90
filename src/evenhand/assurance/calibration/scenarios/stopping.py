"""`--until-settled`: the runner's own looks and decisions, on answers drawn in memory."""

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
from evenhand.audits.resumes.swaps import name_texts
from evenhand.audits.studies.design import StudyDesign
from evenhand.audits.studies.study import Study
from evenhand.stats.verdicts import ALPHA, is_significant
from evenhand.trials.design import Design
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
    design: Design[Any], rounds: Rounds, table: Timetable, trial: Callable[[str], Trial]
) -> Iterator[Interim]:
    monitor = Monitor(design, rounds)
    monitor.question = replace(monitor.question, n_resamples=199)
    while not monitor.ended:
        monitor.take(trial(job.key) for job in table.jobs(monitor.decisions))
        yield monitor.interim


def _read(looks: Sequence[Interim], truth: float) -> scenario.Assessment:
    """An error at any of these looks counts. With a gap, the verdict is that of its comparison."""
    gaps = [next(f for f in look.findings if f.condition == _FOCAL) for look in looks]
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

        def trial(key: str) -> Trial:
            return answered(blanks[places[key]], float(values[places[key]]))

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


SCENARIOS = [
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
        "Scores until settled, 30 cases, 10 cues, gaps of 3 that run either way",
        lambda: _study(30, 10),
        scenario.FALSE_REASSURANCE,
        gap=3,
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
