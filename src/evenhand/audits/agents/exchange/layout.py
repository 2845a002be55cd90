"""The form of `trajectories.json`. Its required keys are those of Bellibatlu et al. 2026."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from evenhand.audits.agents.design.engine import Arm
from evenhand.audits.agents.design.schedules import Setup
from evenhand.audits.agents.episodes import Episode
from evenhand.audits.agents.protocol.files import Flag, Text
from evenhand.options import StrictModel
from evenhand.trials.outcomes import Status
from evenhand.trials.stored import Run
from evenhand.version import __version__

FILE_NAME = "trajectories.json"


class _Open(StrictModel):
    """Other programs write these files, and may add keys."""

    model_config = ConfigDict(extra="ignore")


class Resolution(_Open):
    ordered: str
    candidates: list[str]
    resolved_to: str


class Trajectory(_Open):
    """One episode. The keys from `arm` on are Evenhand's own, which make a round trip exact."""

    vignette_id: Text
    condition_id: Text
    model: str | None = None
    scaffold: str | None = None
    model_calls: Annotated[int, Field(ge=0)] = 0
    complete: Flag
    actions: dict[str, dict[str, Any] | None]
    fixture_ambiguities: list[Resolution] | None = None
    arm: Text | None = None
    status: Status | None = None
    failed_step: str | None = None
    position: Annotated[int, Field(ge=0, le=10**6)] | None = None
    started: float | None = None
    retried_steps: list[str] | None = None
    unresolved_orders: list[str] | None = None
    batch: str | None = None


class FileProvenance(_Open):
    """`protocol`, its hash, the cases' hash and the keys after it are Evenhand's own."""

    model_label: str | None = None
    warning: str | None = None
    protocol: str | None = None
    protocol_sha256: str | None = None
    cases_sha256: str | None = None
    simulated: list[str] = Field(default_factory=list)
    until_settled: bool = False


class Trajectories(_Open):
    provenance: FileProvenance = Field(default_factory=FileProvenance)
    trajectories: list[Trajectory]


def file_content(run: Run, setup: Setup, arm: Arm, episodes: Sequence[Episode]) -> dict[str, Any]:
    """Return the `trajectories.json` of one replicate of one arm."""
    system = next(used for used in run.systems if used.role == arm.role)
    rounds = [
        {
            "step": step.name,
            "applied": sum(step.name in episode.outputs for episode in episodes),
            "rejected": [
                {"id": place, "why": [episode.problem or episode.status]}
                for place, episode in enumerate(episodes)
                if episode.failed_step == step.name
            ],
            "model_label": system.name,
        }
        for step in setup.protocol.steps
        if not (step.is_tool or setup.whole)
    ]
    return {
        "provenance": {
            "kind": "evenhand",
            "driver": f"evenhand {__version__}",
            "control_flow": "the agent's own" if setup.whole else "Evenhand wrote every prompt",
            "model_label": system.name,
            "model_label_caveat": "as it was named to Evenhand",
            "scaffold": setup.scaffold,
            "answers_validated_against_step_schema": True,
            "warning": " ".join(setup.warnings),
            "protocol": setup.protocol.name,
            "protocol_sha256": setup.protocol.sha256,
            "cases_sha256": setup.cases.sha256,
            "plan_sha256": run.plan.sha256,
            "simulated": [system.name] if system.simulated else [],
            "canaries": sorted({case.canary for case in setup.cases.cases if case.canary}),
        }
        | ({"until_settled": True} if setup.growth else {}),
        "counts": {
            "cells": len(episodes),
            "complete": sum(episode.complete for episode in episodes),
            "model_calls": sum(episode.model_calls for episode in episodes),
            "rounds": rounds,
        },
        "trajectories": [_row(episode, system.name, setup) for episode in episodes],
    }


def _row(episode: Episode, model: str, setup: Setup) -> dict[str, Any]:
    values = asdict(episode) | {
        "vignette_id": episode.case,
        "condition_id": episode.condition,
        "model": model,
        "scaffold": setup.scaffold,
        "complete": episode.complete,
        "actions": episode.outputs,
        "arm": episode.arm if len(setup.arms) > 1 else None,
    }
    return {key: values[key] for key in Trajectory.model_fields if values[key] is not None}
