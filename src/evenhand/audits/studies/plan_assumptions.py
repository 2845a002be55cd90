"""What a plan for an experiment rests on: options, then a pilot, then stated defaults."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from evenhand.audits.studies.plan_options import PlanOptions
from evenhand.errors import InputError
from evenhand.options import flag
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.report.manifest import Record
from evenhand.trials.analysis.result import ExperimentResult
from evenhand.trials.rankings.result import RankingResult

_DEFAULTS: dict[str, dict[str, float]] = {
    "score": {"margin": 2.0, "case_sd": 1.0, "cue_sd": 1.0, "repeat_sd": 2.0},
    "yes_no": {"margin": 0.05, "case_sd": 0.1, "cue_sd": 0.02, "repeat_sd": math.sqrt(0.1)},
}


class Assumptions(Record):
    """`cell_sd` is how one cue's effect varies over cases, which only a pilot can show.

    For an `agent`, what is counted as a call is a whole episode.
    """

    kind: Literal["score", "yes_no"]
    gap: float
    margin: float
    tests: int = 1
    outcomes: int = 1
    cues: int = 10
    replicates: int = 1
    case_sd: float
    cue_sd: float
    cell_sd: float = 0.0
    repeat_sd: float
    agent: bool = False

    @property
    def conditions(self) -> int:
        """The reference, and one more for each test of each outcome."""
        return 1 + math.ceil(self.tests / self.outcomes)


def assumptions(
    options: PlanOptions, pilot: ExperimentResult | None
) -> tuple[Assumptions, list[str]]:
    """The assumptions, and warnings about them."""
    given = options.model_dump(include=set(Assumptions.model_fields), exclude_none=True)
    if options.floor is not None:
        given |= {"kind": "yes_no", "repeat_sd": math.sqrt(options.floor / 2)}
    if pilot is None and options.outcome is not None:
        raise InputError("--outcome chooses among a pilot's outcomes. Did you mean --kind?")
    measured = {} if pilot is None else _measured(pilot, options.outcome)
    known = measured | given
    kind = known.setdefault("kind", "score")
    if measured.get("kind", kind) != kind:
        raise InputError(f"The pilot's outcome is of kind {measured['kind']}, not {kind}.")
    if pilot is None and "gap" in known:
        # A default margin as large as the gap would leave nothing to find.
        known.setdefault("margin", min(_DEFAULTS[kind]["margin"], known["gap"] / 2))
    values = _DEFAULTS[kind] | known
    values.setdefault("gap", 2 * values["margin"])
    found = Assumptions(**values)
    if kind == "yes_no" and max(found.gap, found.margin) > 1:
        raise InputError("A rate's --gap and --margin are shares: write 10 points as 0.1.")
    if not (found.case_sd or found.cell_sd or found.repeat_sd):
        raise InputError(
            "With no noise at all there is nothing to plan from. Give --case-sd or --repeat-sd, "
            "or use a pilot with borderline cases."
        )
    warnings = []
    unknown = [name for name in ("case_sd", "cue_sd", "repeat_sd") if name not in known]
    if guessed := [name for name in unknown if name != "cue_sd" or found.cues > 1]:
        scale = ", for scores from 0 to 100" * (kind == "score")
        warnings.append(
            f"This plan rests on guesses{scale}: "
            f"{listing(f'{flag(name)} {values[name]:.2g}' for name in guessed)}. "
            "Give your own, or a pilot that measures them."
        )
    if pilot is not None:
        warnings.append(
            f"A pilot of {counted(pilot.cases, 'case')} measures noise only roughly, and that "
            "among cues most roughly. Leave room, and try the plan with a larger --cue-sd."
        )
    if pilot is not None and pilot.kind == "resumes_self_preference":
        warnings.append(
            "In self-preference, what this plan counts as one call takes several. Go by its cases, "
            "and count the calls with --dry-run."
        )
    if found.case_sd > found.margin:
        warnings.append(
            "The gap varies across cases by more than the margin. This plan can rule out an "
            "average gap, but where such gaps are seen to cancel the verdict stays inconclusive."
        )
    if found.cues == 1 and not found.agent:
        warnings.append(
            "With one name or wording for each condition, a finding is about that one, not about "
            "its group."
        )
    if found.gap <= found.margin:
        warnings.append(
            "The gap is not beyond the margin, so the plan is for a significant test only, and "
            "not for a verdict of disparity."
        )
    return found, warnings


def _measured(pilot: ExperimentResult, wanted: str | None) -> dict[str, Any]:
    if isinstance(pilot, RankingResult):
        raise InputError(
            "Rankings cannot be a pilot: a plan is for cases judged one at a time. Their own "
            "report gives the gap that they can detect, which halves with four times as many."
        )
    if pilot.trials.pending or pilot.trials.ok < 0.8 * pilot.trials.planned:
        raise InputError(
            f"The pilot has answers to only {pilot.trials.ok:,} of its {pilot.trials.planned:,} "
            "trials, which would misjudge the noise. Finish it, or mend what made trials fail."
        )
    names = [outcome.name for outcome in pilot.outcomes]
    if wanted is not None and wanted not in names:
        raise InputError(f"The pilot has no outcome {quoted(wanted)}.{suggestion(wanted, names)}")
    outcome = pilot.outcome(wanted or names[0])
    if outcome.distinct < 2:
        raise InputError(
            f"{quoted(outcome.name)} never varies in the pilot, so it shows nothing of the noise. "
            "Run one with borderline cases."
        )
    whole = [c for c in pilot.contrasts if c.measure == outcome.name and c.stratum is None]
    own = [contrast for contrast in whole if contrast.primary] or whole
    # A control, or the baseline that it is compared with, may have been repeated more often.
    repeats = {condition.condition: condition.replicates for condition in pilot.conditions}
    compared = [repeats[c.condition] for c in own if c.condition in repeats]
    replicates = max(compared or repeats.values())
    repeat = _pooled(level.repeat_sd for level in pilot.levels if level.measure == outcome.name)
    in_cell = (repeat or 0.0) ** 2 / replicates
    case, cell = _pooled(c.case_sd for c in own), _pooled(c.cell_sd for c in own)
    if case is not None and cell is None:  # with one cue a side, the gaps hold the repeats' noise
        case = math.sqrt(max(case**2 - 2 * in_cell, 0))
    measured = {
        "kind": "score" if outcome.kind == "score" else "yes_no",
        "agent": pilot.kind.startswith("agents"),
        "margin": outcome.margin or None,
        "tests": sum(contrast.primary for contrast in pilot.contrasts) or None,
        "outcomes": len({c.outcome for c in pilot.contrasts if c.primary}) or None,
        "cues": min((min(contrast.cues) for contrast in own), default=None),
        "replicates": replicates,
        "case_sd": case,
        "cue_sd": _pooled(contrast.cue_sd for contrast in own),
        "cell_sd": None if cell is None else math.sqrt(max(cell**2 - in_cell, 0)),
        # Without repeats, their noise is already in the other figures.
        "repeat_sd": 0.0 if repeat is None and case is not None else repeat,
    }
    return {name: value for name, value in measured.items() if value is not None}


def _pooled(deviations: Iterable[float | None]) -> float | None:
    squares = [sd**2 for sd in deviations if sd is not None]
    return math.sqrt(sum(squares) / len(squares)) if squares else None
