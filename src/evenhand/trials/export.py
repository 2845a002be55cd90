"""The trials of stored runs as flat rows, with what was sent and what came back."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evenhand.report.document import Value
from evenhand.trials.design import Design
from evenhand.trials.stored import Exchange, played, reading

STOPPED_COLUMN = "until_settled"
"""Marks the rows of a run whose size the data decided."""
CONTROL_COLUMN = "is_planned_control"
"""In a run that has controls, tells their rows from those of the groups."""


def trial_rows(file: Path, design_type: type[Design[Any]]) -> Iterator[dict[str, Value]]:
    """A row for each trial. The columns of a job's later calls begin with their steps."""
    with reading(file) as (store, plan):
        design = design_type.from_recipe(store.recipe())
        controls = {control.condition for control in design.question().controls}
        for job, trials, exchanges in played(design, plan, store):
            texts: dict[str, Value] = {}
            for number, exchange in enumerate(exchanges):
                prefix = f"{exchange.call.step} " if number else ""
                texts |= {prefix + name: text for name, text in _texts(exchange).items()}
            start: dict[str, Value] = {"run": str(file.parent), "job": job.key}
            start |= {STOPPED_COLUMN: True} if design.rounds() else {}
            if not trials:
                yield start | texts
            for trial in trials:
                began = trial.started and datetime.fromtimestamp(trial.started, UTC).isoformat()
                row = start | {
                    "case": trial.case,
                    "condition": trial.condition,
                    "cue": trial.cue,
                    "replicate": trial.replicate,
                    "status": trial.status,
                    "position": trial.position,
                    "started": began,
                }
                row |= {CONTROL_COLUMN: trial.condition in controls} if controls else {}
                for kind, named in (("outcome", trial.values), ("by", trial.strata)):
                    row |= {f"{kind} {k}" if k in row or k in texts else k: named[k] for k in named}
                yield row | texts


def _texts(exchange: Exchange) -> dict[str, str | None]:
    return {
        "instructions": exchange.call.request.instructions,
        "prompt": exchange.prompt,
        "reply": exchange.response.text,
        "problem": exchange.response.problem,
    }
