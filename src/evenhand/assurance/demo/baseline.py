"""Comparing the demo's results with earlier ones, and keeping them for that."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evenhand.assurance.demo.model import BaselineComparison
from evenhand.assurance.differences import Difference, differences
from evenhand.errors import InputError, reason
from evenhand.report.result import RESULT_FILE

RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-6, 1e-9
"""Looser than `verify`, as the baseline comes from another processor and other libraries."""

_TIMES = {"started", "finished", "first_call", "last_call", "time_p"}
_VERSIONS = {"versions", "renderers", "servers"}
_DRIFTED = "drifted during the run"


def read_baseline(folder: Path) -> dict[str, Any]:
    """The results in an earlier demo's folder, by step."""
    results = {file.parent.name: _read(file) for file in sorted(folder.glob(f"*/{RESULT_FILE}"))}
    if not results:
        raise InputError(
            f"{folder} holds no results of a demo. Give --baseline the folder of an earlier one, "
            "or examples/demo in a clone."
        )
    return results


def compare(baseline: dict[str, Any], folder: Path, names: Sequence[str]) -> BaselineComparison:
    """Return which of the named steps' results in `folder` agree with the baseline."""
    changes = {
        name: _differences(baseline[name], folder, name) for name in names if name in baseline
    }
    return BaselineComparison(
        same=[name for name, of_step in changes.items() if not of_step],
        differing=[name for name, of_step in changes.items() if of_step],
        not_compared=[name for name in names if name not in changes],
        differences=[change for of_step in changes.values() for change in of_step],
    )


def save_baseline(target: Path, folder: Path, names: Sequence[str]) -> None:
    """A file that still agrees is left alone, so that version control shows only real changes."""
    for name in names:
        file = target / name / RESULT_FILE
        if not file.is_file() or _differences(_read(file), folder, name):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes((folder / name / RESULT_FILE).read_bytes())


def _differences(stored: Any, folder: Path, name: str) -> list[Difference]:
    changes = differences(stored, _read(folder / name / RESULT_FILE), labels=(name,))
    return [change for change in changes if not _close(change.stored, change.recomputed)]


def _close(old: Any, new: Any) -> bool:
    return {type(old), type(new)} == {float} and math.isclose(
        old, new, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
    )


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes(), object_hook=_lasting)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {reason(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a saved result: it is not valid JSON ({error}).") from None


def _lasting(record: dict[str, Any]) -> dict[str, Any]:
    """Without what rightly differs between runs."""
    kept = {key: value for key, value in record.items() if key not in _TIMES | _VERSIONS}
    # A result that is an input holds its own times, and is compared in its own right.
    if str(kept.get("name")).endswith(RESULT_FILE):
        return {}
    # The test of drift reads the clock, so its warning comes and goes by chance.
    if isinstance(kept.get("warnings"), list):
        kept["warnings"] = [warning for warning in kept["warnings"] if _DRIFTED not in str(warning)]
    return kept
