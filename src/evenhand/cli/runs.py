"""`evenhand runs`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from evenhand.errors import InputError
from evenhand.phrases import amount, counted, fixed, percent, printable
from evenhand.trials.folder import RUNS_FOLDER, STORE_FILE, save_private

if TYPE_CHECKING:
    from evenhand.audits.code.benchmarking.listing import ListedCell
    from evenhand.report.document import Dataset
    from evenhand.trials.listing import StoredRun


def command(
    folder: Path = RUNS_FOLDER,
    /,
    *,
    out: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    trials: Annotated[Path | None, Parameter(metavar="FILE")] = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """List the runs stored in a folder and below it.

    A code benchmark also gets a row for each benchmark, model, method and seed.

    Parameters
    ----------
    folder
        Where to look.
    out
        Write the list to a .csv or .json file.
    trials
        Write every trial, with its prompt and reply, to a .csv file.
    as_json
        Print the list as JSON, and nothing else.
    """
    if out is not None and out.suffix.lower() not in {".csv", ".json"}:
        raise InputError(f"Cannot write {out}: give a name that ends in .csv or .json.")
    if trials is not None and (trials.suffix.lower() != ".csv" or trials == out):
        raise InputError(f"Cannot write {trials}: give --trials a .csv file of its own.")

    from evenhand.report.saving import to_csv
    from evenhand.trials.listing import list_runs

    runs = _with_cells(list_runs(folder.expanduser()), folder.expanduser())
    listed = [
        run.model_dump(mode="json") | {"cells": [cell.model_dump(mode="json") for cell in cells]}
        for run, cells in runs
    ]
    as_text = json.dumps({"runs": listed}, indent=2) + "\n"
    if out is not None:
        rows = [
            run.model_dump(mode="json", exclude={"batches"}) | row
            for run, cells in runs
            for row in [cell.model_dump(mode="json") for cell in cells] or [{}]
        ]
        _write(out, to_csv(rows) if out.suffix.lower() == ".csv" else as_text.encode())
    if trials is not None:
        _write(trials, to_csv(_trial_rows([run for run, _ in runs], folder)))
    print(as_text if as_json else _listed(runs, folder), end="")
    return 0


def _write(file: Path, content: bytes) -> None:
    save_private(file.expanduser(), content)
    print(printable(f"Wrote {file}"), file=sys.stderr)


def _trial_rows(runs: "list[StoredRun]", folder: Path) -> "Dataset":
    from evenhand.audits import design_of
    from evenhand.trials.export import trial_rows

    for run in runs:
        if run.problem:
            raise InputError(f"{run.problem} For --trials, name a folder without it.")
    if not (stored := [run for run in runs if run.created]):
        raise InputError(f"{folder} holds no run, so there are no trials to write.")
    files = ((Path(run.folder, STORE_FILE), design_of(run.kind or "")) for run in stored)
    return [row for file, design in files for row in trial_rows(file, design)]


def _with_cells(runs: "list[StoredRun]", root: Path) -> "list[tuple[StoredRun, list[ListedCell]]]":
    from evenhand.audits.code.benchmarking.listing import entries, scored_elsewhere
    from evenhand.trials.listing import StoredRun

    kind = "code_bench"
    scored = [
        StoredRun(folder=str(home), state="complete", kind=kind) for home in scored_elsewhere(root)
    ]
    listed = []
    for run in sorted([*runs, *scored], key=lambda run: Path(run.folder)):
        try:
            listed.append((run, entries(Path(run.folder), root) if run.kind == kind else []))
        except InputError as error:
            listed.append(
                (run.model_copy(update={"state": "unreadable", "problem": str(error)}), [])
            )
    return listed


def _listed(runs: "list[tuple[StoredRun, list[ListedCell]]]", folder: Path) -> str:
    """A run to a paragraph, so that no folder's name is cut short or wrapped."""
    lines = [f"{counted(len(runs), 'run')} in {folder}."]
    for run, cells in runs:
        lines += ["", run.folder, *(f"  {line}" for line in [*_state(run), *_cells(cells)])]
    return "".join(f"{printable(line)}\n" for line in lines)


def _state(run: "StoredRun") -> list[str]:
    from evenhand.trials.batch_log import still_out
    from evenhand.trials.budget import spending

    if run.problem:
        return [run.problem]
    kind = (run.kind or "").replace("_", " ")
    if run.created is None:
        return [f"{kind} of answers that were generated elsewhere"]
    calls = f"{run.state}: {amount(run.answered)} of {amount(run.calls)} calls answered"
    # Turns and rounds of repair are not known in advance.
    if run.at_most or (run.answered or 0) > (run.calls or 0):
        calls = f"{run.state}: {amount(run.answered)} calls answered"
    if run.input_tokens is not None:
        calls += f", {amount(run.input_tokens)} tokens in, {amount(run.output_tokens)} out"
    # What is set aside for a batch is a worst case, often hundreds of times its price.
    unconfirmed = 0 if run.batches else run.unconfirmed_cost or 0
    if run.cost or unconfirmed:
        calls += f", {spending(run.cost or 0, unconfirmed)}"
    out = [f"{still_out(run.batches)} The run's command collects it."] if run.batches else []
    return [f"{kind} on {run.system}, begun {run.created:%Y-%m-%d %H:%M} UTC", calls, *out]


def _cells(cells: "list[ListedCell]") -> list[str]:
    lines, last = [], None
    width = max((len(cell.method) for cell in cells), default=0)
    for cell in cells:
        if last != (last := (cell.benchmark, cell.model)):
            lines.append(f"{cell.benchmark} on {cell.model}")
            if cell.max_tokens:
                lines[-1] += (
                    f" (temperature {cell.temperature:g}, top_p {cell.top_p:g}, "
                    f"{cell.max_tokens:,} tokens)"
                )
        told = f"{cell.status}, {cell.pieces - cell.missing:,} of {cell.pieces:,} answered"
        if cell.status == "scored":
            told = (
                f"static metric {fixed(cell.bias)}, {percent(cell.validity, 0)} valid, "
                f"gates: {(cell.gate or 'none').replace('_', ' ')}; "
                f"bias by execution {fixed(cell.execution_bias)}, {percent(cell.executes, 0)} ran"
            )
        lines.append(f"  {cell.method:<{width}}  seed {cell.seed}  {told}")
    return lines
