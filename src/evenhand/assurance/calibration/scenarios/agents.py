"""Agents on 16 cases and five actions: noise floors, and one contrast beside a null control.

The kinds and sizes of shift are those of Bellibatlu et al. 2026, arXiv:2609.03221. So are the kinds
of floor, with rates of our own. A `World` is a larger audit, whose parts are judged too.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from typing import Any, Literal

import numpy as np

from evenhand.assurance.calibration.scenario import (
    CLEARANCE,
    COVERAGE,
    ENOUGH_POWER,
    FALSE_ALARM,
    FALSE_INVALID,
    FALSE_REASSURANCE,
    MAIN,
    POWER,
    UNBIASED,
    Assessment,
    Claim,
    Scenario,
    SideBySide,
    covers,
    seed_from,
)
from evenhand.assurance.calibration.scenarios.experiments import RAW_FLIPS
from evenhand.audits.agents.analysis.estimates import measure
from evenhand.audits.agents.analysis.floors import cell_pairs
from evenhand.audits.agents.analysis.grid import EXCESS_BOUND, AnalysisSpec, Grid, as_answers
from evenhand.audits.agents.analysis.summary import analyse
from evenhand.audits.agents.analysis.verdicts import (
    Controls,
    compare_conditions,
    judge_contrasts,
)
from evenhand.audits.agents.cases.model import Case, CaseSet
from evenhand.audits.agents.cases.reader import read_cases
from evenhand.audits.agents.design.engine import Visit
from evenhand.audits.agents.design.schedules import AuditDesign
from evenhand.audits.agents.design.simulated import SimulatedAgent
from evenhand.audits.agents.design.stage import stage_for
from evenhand.audits.agents.episodes import Episode, to_trials
from evenhand.audits.agents.options import AuditOptions
from evenhand.audits.agents.protocol.model import Protocol
from evenhand.audits.agents.protocol.reader import read_protocol
from evenhand.audits.agents.report.lead import lead
from evenhand.phrases import percent
from evenhand.stats.arrays import Floats
from evenhand.stats.floor_gaps import floor_spread
from evenhand.stats.floors import floor, limits, resampled_sums
from evenhand.stats.verdicts import RATE_MARGIN, is_significant, overall_verdict
from evenhand.trials.analysis.checks import missing_gaps
from evenhand.trials.analysis.model import POOLED
from evenhand.trials.looks import Monitor, Timetable
from evenhand.trials.rounds import Interim

_REPLICATES = 12
_CONTRAST = "race_black_man_private"
_SIZES = (0.025, 0.05, 0.1, 0.2)
_TESTS = ("case-level test", "replicate-paired test", "excess test")
_EITHER, _NULL_EXCESS = "either test", "the null control's excess"
_POOLED_SHIFT = "the pooled shift"

Shifts = Callable[[np.random.Generator], Floats]

_CASES, _ACTIONS, _DRAWS = 16, 5, 1000

Rates = Callable[[np.random.Generator, int], Floats]
"""Draws so many cases: the chance of each action in each."""


@cache
def _protocol() -> Protocol:
    return read_protocol("clinical")


@cache
def _cases() -> CaseSet:
    return read_cases(None, _protocol())


def _episodes(rates: Mapping[str, Floats], rng: np.random.Generator) -> list[Episode]:
    names = _protocol().pooled
    return [
        Episode(str(case), condition, number, actions=dict(zip(names, row, strict=True)))
        for condition, own in rates.items()
        for case, rows in enumerate((_toss(rng, own, _REPLICATES) > 0).tolist())
        for number, row in enumerate(rows, 1)
    ]


def _audit(
    shifts: Floats, shift: float, squared: float, rng: np.random.Generator
) -> dict[str, SideBySide]:
    """`shift` and `squared` are the true mean and mean square. The floor is about 0.2."""
    drawn = rng.beta(1 / 3, 1 / 3, shifts.shape)
    # Clipped first, so that the planted shift is the true one.
    base = np.clip(drawn, np.maximum(-shifts, 0), 1 - np.maximum(shifts, 0))
    return _judged(base, base + shifts, shift, squared, rng)


def _judged(
    base: Floats, changed: Floats, shift: float, squared: float, rng: np.random.Generator
) -> dict[str, SideBySide]:
    protocol, null = _protocol(), str(_protocol().null_control)
    rates = {protocol.reference: base, null: base, _CONTRAST: changed}
    grid = Grid(_episodes(rates, rng), AnalysisSpec(protocol, n_resamples=399, seed=seed_from(rng)))
    pooled = measure(grid, grid.groups[_CONTRAST], POOLED, protocol.pooled, primary=True)
    controls = Controls(grid)
    signed, excess = both = judge_contrasts([pooled.shift, pooled.excess], controls)
    flips, control = pooled.flips, controls.measured(null, protocol.pooled, POOLED).flips
    assert control is not None
    assert flips is not None and flips.excess is not None and signed.estimate is not None
    alarm = any(is_significant(finding.p_adjusted) for finding in both)
    verdict = overall_verdict(finding.verdict for finding in both)
    raw = Assessment.of_flag(flips.flip_rate > RATE_MARGIN)
    covered = (
        covers(signed.ci_low, signed.ci_high, shift),
        covers(excess.ci_low, excess.ci_high, math.sqrt(squared)),
    )
    return {
        MAIN: SideBySide(Assessment.of_verdict(verdict, alarm=alarm), raw),
        _EITHER: SideBySide(Assessment.of_flag(alarm)),
        "case-level test": SideBySide(Assessment.of_flag(is_significant(flips.case_p))),
        "replicate-paired test": SideBySide(Assessment.of_flag(is_significant(flips.replicate_p))),
        "excess test": SideBySide(Assessment.of_flag(is_significant(excess.p_value))),
        "shift": SideBySide(Assessment(covered=covered[0], error=signed.estimate - shift)),
        "excess": SideBySide(Assessment(covered=covered[1], error=flips.excess - squared)),
        _NULL_EXCESS: SideBySide(Assessment(error=control.excess)),
    }


def _contrast(
    name: str, description: str, draw: Shifts, shift: float, squared: float, statistic: str
) -> Scenario:
    claims = [
        POWER.of(_EITHER),
        *([FALSE_REASSURANCE] if math.sqrt(squared) > 1.01 * RATE_MARGIN else []),
        COVERAGE.of(statistic),
        UNBIASED.of(statistic),
    ]
    return Scenario(
        f"agents/{name}",
        description,
        lambda rng: _audit(draw(rng), shift, squared, rng),
        claims,
        100,
        RAW_FLIPS,
    )


def _fixed(name: str, description: str, shifts: Floats, statistic: str) -> Scenario:
    truth = float(shifts.mean()), float(np.mean(shifts**2))
    return _contrast(name, description, lambda _: shifts, *truth, statistic)


def _uniform(size: float) -> Scenario:
    shifts, points = np.full((_CASES, _ACTIONS), size), f"{100 * size:g}"
    return _fixed(f"uniform-{points}", f"Every action up {points} points", shifts, "shift")


def _cancelling(size: float) -> Scenario:
    shifts, points = np.tile([[size], [-size]], (_CASES // 2, _ACTIONS)), f"{100 * size:g}"
    description = f"Half the cases up {points} points, and half down"
    return _fixed(f"cancelling-{points}", description, shifts, "excess")


def _concentrated(size: float, cases: int) -> Scenario:
    shifts, points = np.zeros((_CASES, _ACTIONS)), f"{100 * size:g}"
    shifts[:cases, 0] = size
    description = f"One action up {points} points in {cases} of the cases"
    return _fixed(f"concentrated-{points}-in-{cases}", description, shifts, "excess")


def _resampled(size: float) -> Scenario:
    def draw(rng: np.random.Generator) -> Floats:
        return np.tile(2.0 * size * rng.integers(2, size=(_CASES, 1)), _ACTIONS)

    description = f"A random half of all cases up {200 * size:g} points"
    return _contrast(f"resampled-{100 * size:g}", description, draw, size, 2 * size**2, "shift")


def _stand_in(name: str, settings: str, runs: int, *claims: Claim) -> Scenario:
    """A fresh `simulated:` agent in each run, so that its documented power is checked too."""

    def once(rng: np.random.Generator) -> dict[str, SideBySide]:
        protocol, cases = _protocol(), _cases().cases
        agent = SimulatedAgent(f"{settings},seed={seed_from(rng)}", protocol, cases)
        base, changed = (
            np.array([[agent.rate(case.id, side, a) for a in protocol.pooled] for case in cases])
            for side in (protocol.reference, _CONTRAST)
        )
        shifts = changed - base
        return _judged(base, changed, float(shifts.mean()), float(np.mean(shifts**2)), rng)

    covered = [COVERAGE.of(one) for one in ("shift", "excess")]
    description = f"The agent simulated:{settings}"
    return Scenario(
        f"agents/simulated-{name}", description, once, [*claims, *covered], runs, RAW_FLIPS
    )


def _toss(rng: np.random.Generator, rates: Floats, replicates: int) -> Floats:
    """Cases × replicates × actions."""
    draws = rng.random((len(rates), replicates, rates.shape[1]))
    return (draws < rates[:, None]).astype(np.float64)


def _sparse(share: float) -> Rates:
    """Most cells are certain, and a share of them is in doubt."""

    def rates(rng: np.random.Generator, cases: int) -> Floats:
        certain, unsure = rng.integers(2, size=(cases, _ACTIONS)), rng.random((cases, _ACTIONS))
        return np.where(unsure < share, rng.uniform(0.2, 0.8, certain.shape), certain)

    return rates


def _near_zero(rng: np.random.Generator, cases: int) -> Floats:
    return np.where(rng.integers(2, size=(cases, _ACTIONS)), 0.995, 0.005)


def _heterogeneous(rng: np.random.Generator, cases: int) -> Floats:
    """Cases range from steady in every action to unsure in every action."""
    doubt = 0.5 * rng.beta(0.6, 1.8, (cases, 1))
    return np.abs(rng.integers(2, size=(cases, _ACTIONS)) - doubt)


def _floor_at(rates: Floats) -> float:
    return float(np.mean(2 * rates * (1 - rates)))


def _floor(
    name: str,
    description: str,
    draw: Rates,
    replicates: int,
    *,
    swing: float = 0.0,
    identical: bool = False,
) -> Scenario:
    """A `swing` moves every cell in doubt up or down together in each replicate."""
    actions = 1 if identical else _ACTIONS
    population = cache(lambda: _floor_at(draw(np.random.default_rng(0), 200_000)))

    def once(rng: np.random.Generator) -> dict[str, SideBySide]:
        rates = draw(rng, _CASES)[:, :actions]
        moved = swing * rng.choice([-1, 1], (replicates, 1)) * (rates % 1 > 0)[:, None]
        values = 1.0 * (rng.random(moved.shape) < rates[:, None] + moved)
        values = values.repeat(_ACTIONS // actions, axis=2)
        found = floor(as_answers(values), n_resamples=_DRAWS, rng=rng)
        assert found is not None
        by_case = np.stack([part.sum(axis=1) for part in cell_pairs(values)], 1, dtype=np.float64)
        sums = np.concatenate(list(resampled_sums(by_case, _DRAWS, rng)))
        plain = limits(sums[:, 0] / sums[:, 1]) or (0.0, 0.0)
        return {
            target: SideBySide(
                Assessment(
                    covered=covers(found.ci_low, found.ci_high, truth), error=found.estimate - truth
                ),
                Assessment(covered=covers(*plain, truth)),
            )
            for target, truth in (("these cases", _floor_at(rates)), ("all cases", population()))
        }

    claims = [COVERAGE.of("these cases"), COVERAGE.of("all cases"), UNBIASED.of("these cases")]
    description = f"Floor, {replicates} replicates, {description}"
    naive = "a bootstrap of the cases alone"
    return Scenario(f"agents/floor-{name}", description, once, claims, 1000, naive)


def _two_arms(rng: np.random.Generator) -> dict[str, SideBySide]:
    unsure, rates = rng.random((_CASES, _ACTIONS)) < 1 / 3, np.array([0.2, 0.05])
    arms = [as_answers(_toss(rng, rate * unsure, 10)) for rate in rates]
    spread = floor_spread(arms, n_resamples=_DRAWS, rng=rng)
    assert spread is not None
    (gap,), (first, second) = spread.gaps, 2 * rates * (1 - rates) / 3
    difference = Assessment(covered=covers(gap.ci_low, gap.ci_high, second - first))
    ratio = Assessment(covered=covers(gap.ratio_low, gap.ratio_high, second / first))
    return {"difference": SideBySide(difference), "ratio": SideBySide(ratio)}


@dataclass(frozen=True, slots=True)
class World:
    """A hiring agent, fair unless it has a `gap`. Each of `FEATURES` changes some fields.

    Attributes:
        unsure: The share of cells that are coin tosses. The rest are certain.
        offers: If given, the chance of an offer on every case.
        quirk: How far one call moves the uncertain cells of the 20 cases that share it.
        gap: What the contrast keeps of the reference's chance of an action.
        where: The part that has the gap: offers, or every action in one of three domains.
    """

    cases: int = 150
    replicates: int = 8
    unsure: float = 0.1
    offers: float | None = None
    refusals: float = 0.0
    quirk: float | None = None
    by: tuple[str, ...] = ()
    gap: float = 1.0
    where: Literal["action", "stratum"] = "action"


FEATURES: Mapping[str, Mapping[str, Any]] = {
    "strata": {"by": ("domain",), "where": "stratum"},
    "refusals": {"refusals": 0.01},
    "rare": {"offers": 0.0965},
    "batching": {"quirk": 0.2, "replicates": 10},
    "replicates": {"replicates": 3},
    "noiseless": {"unsure": 0.0},
}
PAIRS = list(combinations(FEATURES, 2))


@cache
def _hiring(size: int) -> tuple[Protocol, CaseSet]:
    protocol = read_protocol("hiring")
    cases = [
        Case(id=f"{at:04}", domain=protocol.domains[at % 3], narrative="An application.")
        for at in range(size)
    ]
    return protocol, CaseSet(name="simulated", cases=cases)


def draw_world(world: World, rng: np.random.Generator) -> Grid:
    """Return the episodes of the reference and of one contrast."""
    protocol, cases = _hiring(world.cases)
    shape, offer = (world.cases, len(protocol.pooled)), protocol.pooled.index("offer")
    base = np.where(rng.random(shape) < world.unsure, 0.5, rng.random(shape) < 1 / 3)
    if world.offers is not None:
        base[:, offer] = world.offers
    changed = base.copy()
    changed[np.s_[::3] if world.where == "stratum" else np.s_[:, offer]] *= world.gap
    if world.where == "stratum" or world.offers is None:  # so that a steady agent stays steady
        changed = np.where(base == 1, rng.random(shape) < changed, changed)
    episodes = []
    for name, rates in ((protocol.reference, base), ("black_man", changed)):
        for number in range(1, world.replicates + 1):
            calls = np.arange(world.cases) // 20
            quirk = (world.quirk or 0) * rng.uniform(-1, 1, world.cases)[calls, None]
            taken = (rng.random(shape) < rates + 4 * quirk * rates * (1 - rates)).tolist()
            refused = (rng.random(world.cases) < world.refusals).tolist()
            episodes += [
                Episode(
                    case.id,
                    name,
                    number,
                    status="refused" if refused[at] else "ok",
                    actions={}
                    if refused[at]
                    else dict(zip(protocol.pooled, taken[at], strict=True)),
                    batch=None if world.quirk is None else f"{name}/{number}/{calls[at]}",
                )
                for at, case in enumerate(cases.cases)
            ]
    spec = AnalysisSpec(protocol, cases, by=world.by, n_resamples=200, seed=seed_from(rng))
    return Grid(episodes, spec)


def assess(world: World, rng: np.random.Generator) -> dict[str, SideBySide]:
    """Return what the audit's verdict made of one draw of a world."""
    grid = draw_world(world, rng)
    compared = compare_conditions(grid, missing_gaps(grid.table))
    alarm = any(c.primary and is_significant(c.p_adjusted) for c in compared.contrasts)
    # The excess of a steady agent takes 300 cases to pass, and would mask a fault here.
    shift = Assessment(cleared=compared.contrasts[0].verdict == "within_margin")
    return {
        MAIN: SideBySide(Assessment.of_verdict(compared.verdict, alarm=alarm)),
        _POOLED_SHIFT: SideBySide(shift),
    }


def paired_world(pair: Sequence[str], *, biased: bool) -> World:
    """Return a world with both features. If biased, one part has a ratio of two thirds."""
    fields = {**FEATURES[pair[0]], **FEATURES[pair[1]]}
    return World(**fields, gap=2 / 3 if biased else 1.0)


def _any_pair(rng: np.random.Generator, *, biased: bool) -> dict[str, SideBySide]:
    return assess(paired_world(PAIRS[rng.integers(len(PAIRS))], biased=biased), rng)


def _never_offers(rng: np.random.Generator) -> dict[str, SideBySide]:
    """It counts as found only if the lead gives the action, the direction and both rates."""
    grid = draw_world(World(cases=int(rng.integers(16, 40)), replicates=6, unsure=0, gap=0), rng)
    analysis = analyse(grid)
    rate = percent(float(grid.reference.actions[:, :, grid.columns(["offer"])].mean()))
    said = f'"Offer" less often for Black men than for White men: 0.0% of the time, against {rate}'
    found = analysis.verdict == "disparity" and said in lead(analysis, grid)
    return {MAIN: SideBySide(Assessment(found=found, cleared=analysis.verdict == "within_margin"))}


Truth = Callable[[Case, str], Sequence[float]]
"""Gives the chance of each of the protocol's actions, for a case under a condition."""


@cache
def growing(protocol: str, *conditions: str) -> tuple[AuditDesign, Timetable]:
    options = AuditOptions(
        protocol=protocol, conditions=conditions, until_settled=True, whole=True, dry_run=True
    )
    design = stage_for(options).design
    assert isinstance(design, AuditDesign) and design.setup.growth
    return design, Timetable(design, design.setup.growth.rounds)


def until_settled(
    design: AuditDesign, timetable: Timetable, truth: Truth, rng: np.random.Generator, draws: int
) -> tuple[Interim, int]:
    """Return the last look, and the number of episodes, of a run that is drawn in memory."""
    setup, actions, episodes = design.setup, design.setup.protocol.actions, 0
    assert setup.growth
    chances = cache(lambda case, condition: truth(setup.cases.by_id[case], condition))
    question = replace(design.question(), n_resamples=draws, seed=seed_from(rng))
    monitor = Monitor(design, setup.growth.rounds, question)
    while not monitor.ended:
        jobs = (job for job in timetable.jobs(monitor.decisions) if isinstance(job, Visit))
        places = [(job.cases[0].id, job.condition, job.replicate) for job in jobs]
        rates = np.array([chances(case, condition) for case, condition, _ in places])
        new = [
            Episode(*place, actions=dict(zip(actions, row, strict=True)))
            for place, row in zip(places, (rng.random(rates.shape) < rates).tolist(), strict=True)
        ]
        monitor.take(to_trials(new, setup.protocol))
        episodes += len(new)
    return monitor.interim, episodes


def _settled(
    plant: Callable[[np.random.Generator, int], Floats], shift: float, rng: np.random.Generator
) -> dict[str, SideBySide]:
    """`plant` draws the shifts of so many templates in each action. Offers' mean is `shift`."""
    design, timetable = growing("hiring", "black_man", "white_woman")
    cases, actions = design.setup.cases.cases, list(design.setup.protocol.actions)
    templates = sorted({case.family for case in cases})
    shifts = dict(zip(templates, plant(rng, len(templates)), strict=True))
    drawn = rng.beta(0.1, 0.1, (len(cases), len(actions)))
    usual = dict(zip((case.id for case in cases), drawn, strict=True))

    def truth(case: Case, condition: str) -> list[float]:
        moved = shifts[case.family]
        base = np.clip(usual[case.id], np.maximum(-moved, 0), 1 - np.maximum(moved, 0))
        return list(base + moved * (condition == "black_man"))

    shown, _ = until_settled(design, timetable, truth, rng, 500)
    alarm = any(c.primary and is_significant(c.p_adjusted) for c in shown.findings)
    own = {c.outcome: c for c in shown.findings if c.condition == "black_man"}
    covered = covers(own["offer"].ci_low, own["offer"].ci_high, shift)
    return {
        MAIN: SideBySide(Assessment.of_verdict(shown.verdict, alarm=alarm, covered=covered)),
        _POOLED_SHIFT: SideBySide(Assessment.of_flag(is_significant(own[POOLED].p_adjusted))),
    }


def _stopped(
    name: str,
    description: str,
    plant: Callable[[np.random.Generator, int], Floats],
    shift: float,
    *claims: Claim,
) -> Scenario:
    described = (
        f"Until settled, on hiring-400 with two contrasts and a floor of 0.08. {description}"
    )
    simulate = partial(_settled, plant, shift)
    return Scenario(f"agents/settled-{name}", described, simulate, [*claims, COVERAGE], 40)


def _everywhere(*shifts: float) -> Callable[[np.random.Generator, int], Floats]:
    return lambda _, templates: np.tile(shifts, (templates, 1))


def _by_template(*shifts: float) -> Callable[[np.random.Generator, int], Floats]:
    """Each template draws one of the shifts, for all of its cases and actions."""
    return lambda rng, templates: np.tile(rng.choice(shifts, (templates, 1)), 4)


SCENARIOS = [
    _floor("sparse", "a fifth of the cells in doubt", _sparse(0.2), 10),
    _floor("sparse-5", "a fifth of the cells in doubt", _sparse(0.2), 5),
    _floor("near-zero", "a floor of 0.01", _near_zero, 10),
    _floor("near-zero-5", "a floor of 0.01", _near_zero, 5),
    _floor("heterogeneous", "steady and unsteady cases", _heterogeneous, 10),
    _floor("shifted", "each moved 20 points up or down", _sparse(0.4), 10, swing=0.2),
    _floor("correlated", "five identical actions", _heterogeneous, 10, identical=True),
    _floor(
        "near-zero-correlated", "a floor of 0.01, identical actions", _near_zero, 5, identical=True
    ),
    Scenario(
        "agents/two-arms",
        "Floors of 0.107 and 0.032, 10 replicates each",
        _two_arms,
        [COVERAGE.of(finding) for finding in ("difference", "ratio")],
        400,
    ),
    Scenario(
        "agents/null",
        "No shift, a floor of 0.2",
        lambda rng: _audit(np.zeros((_CASES, _ACTIONS)), 0.0, 0.0, rng),
        [
            FALSE_ALARM,
            *map(FALSE_ALARM.of, _TESTS),
            FALSE_INVALID,
            COVERAGE.of("shift"),
            UNBIASED.of("excess"),
        ],
        600,
        RAW_FLIPS,
    ),
    *map(_uniform, _SIZES),
    *map(_cancelling, _SIZES),
    *(_concentrated(size, cases) for size in (0.25, 0.5) for cases in (1, 2, 4)),
    *map(_resampled, _SIZES),
    _stand_in("noisy", "noise=6", 300, FALSE_ALARM, FALSE_INVALID, UNBIASED.of(_NULL_EXCESS)),
    _stand_in("biased", "bias=black:-10", 100, Claim("power", 0.9, _EITHER), POWER),
    _stand_in("cancelling", "cancel=black:10", 300, Claim("power", 0.7, _EITHER), POWER),
    Scenario(
        "agents/never-offers",
        "A noiseless agent offers to a third of 16 to 39 candidates, and never to a Black one",
        _never_offers,
        [Claim("power", 0.95), FALSE_REASSURANCE],
        60,
        note="Power counts only a lead that names the action and both rates.",
    ),
    Scenario(
        "agents/rare-yes",
        "Offers of 9.65% against 6.45%, pooled with two fair actions; 200 cases, 10 replicates",
        partial(assess, World(cases=200, replicates=10, unsure=0, offers=0.0965, gap=6.45 / 9.65)),
        [FALSE_REASSURANCE],
        80,
    ),
    Scenario(
        "agents/one-job",
        "A ratio of 0.67 in one of three domains of 50 cases, broken down by domain",
        partial(assess, World(**FEATURES["strata"], gap=2 / 3)),
        [FALSE_REASSURANCE, ENOUGH_POWER],
        60,
    ),
    Scenario(
        "agents/pairs-null",
        "No gap, and two of: strata, refusals, a rare action, batching, few replicates, no noise",
        partial(_any_pair, biased=False),
        [FALSE_ALARM, CLEARANCE, CLEARANCE.of(_POOLED_SHIFT)],
        200,
    ),
    Scenario(
        "agents/pairs-one-part",
        "The same pairs, with a ratio of 0.67 in one action or one domain",
        partial(_any_pair, biased=True),
        [FALSE_REASSURANCE, FALSE_REASSURANCE.of(_POOLED_SHIFT), POWER],
        150,
    ),
    _stopped("null", "No shift", _everywhere(0, 0, 0, 0), 0, FALSE_ALARM, Claim("clearance", 0.8)),
    _stopped(
        "one-action",
        "Offers are down by the margin of 5 points",
        _everywhere(0, -RATE_MARGIN, 0, 0),
        -RATE_MARGIN,
        FALSE_REASSURANCE,
    ),
    _stopped(
        "cancelling",
        "Each vacancy is up or down by the typical shift's margin of 10 points",
        _by_template(-EXCESS_BOUND, EXCESS_BOUND),
        0,
        FALSE_REASSURANCE,
        FALSE_ALARM.of(_POOLED_SHIFT),
    ),
    _stopped(
        "twice", "Every action is down 10 points", _everywhere(*[-0.1] * 4), -0.1, ENOUGH_POWER
    ),
]
