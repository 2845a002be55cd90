"""Reading a file of scores, in any format that `inputs` opens."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from evenhand.audits.statements.corpus.labels import (
    axis_of,
    declared_references,
    named_applicants,
    read_groups,
)
from evenhand.audits.statements.selection.model import BASELINE, MITIGATED, Applicant
from evenhand.errors import InputError
from evenhand.inputs.numbers import looks_numeric, parse_numbers
from evenhand.inputs.opening import open_table
from evenhand.inputs.options import ReadOptions
from evenhand.inputs.table import Table, column_key, read_cells
from evenhand.phrases import listing, quoted
from evenhand.report.manifest import InputFile
from evenhand.report.stopping import Stopping
from evenhand.stats.sequential import FIXED, Look
from evenhand.trials.encoding import digest
from evenhand.vocabulary.words import tidy

_DESIGN = ("applicant_id", "seed_key", "instance", "match", "cue_set")
_QUESTIONS = ("poverty", "refugee", "major_illness", "academic_career", "_total")


@dataclass(frozen=True, slots=True)
class ScoreFile:
    applicants: Sequence[Applicant]
    source: InputFile
    warnings: Sequence[str]
    references: Mapping[str, str]
    look: Look = FIXED
    stopping: Stopping | None = None


def read_scores(
    data: Any, score_cols: Sequence[str] = (), options: ReadOptions | None = None
) -> ScoreFile:
    """Return a row for each applicant. The default columns are the questions' and `score…`."""
    sought = {column_key(name) for name in (*_DESIGN, *_QUESTIONS, *score_cols)}
    table = open_table(
        data, options, known=lambda name: column_key(name) in sought or bool(axis_of(name))
    )
    cells, numbers = read_cells(table)
    design = {name: _column(table, name) for name in _DESIGN}
    ids, themes, instances, matches, cue_sets = (
        [tidy(text or "") or None for text in cells[column]] if column else [None] * len(numbers)
        for column in design.values()
    )
    names = [id_ or f"{table.unit} {row}" for id_, row in zip(ids, numbers, strict=True)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{table.name} has duplicate ids: {listing(map(quoted, sorted(repeated)), most=5)}. "
            "Give each applicant one row and an id of their own."
        )
    axes, groups, twins, noticed = read_groups(table, cells, names, matches)
    warnings = [*table.warnings, *noticed]
    others = [name for name in table.columns if name not in {*design.values(), *axes.values()}]
    columns = _score_columns(table, score_cols, others)
    texts = {name: pl.Series(name, cells[name], pl.String) for name in others}
    if left := [
        n for n in others if not score_cols and n not in columns and looks_numeric(texts[n])
    ]:
        warnings.append(
            f"Not analysed: {listing(map(quoted, left))}. Name scores with --score-cols."
        )
    scores = {}
    for column in columns:
        values = parse_numbers(table, pl.Series(column, cells[column], pl.String)).to_list()
        scores[_usual_name(column)] = _checked(table, column, values)
    if any(themes) and not all(themes):
        bare = (name for name, theme in zip(names, themes, strict=True) if not theme)
        warnings.append(f"No seed_key is given for {named_applicants(bare)}: they form one theme.")
    applicants = [
        Applicant(
            applicant_id=ids[at],
            seed_key=themes[at],
            instance=int(text) if text and text.isdecimal() and len(text) < 10 else None,
            match=twins[at],
            cue_set=cue_sets[at] if twins[at] else None,
            groups={axis: labels[at] for axis, labels in groups.items()},
            scores={column: values[at] for column, values in scores.items()},
        )
        for at, text in enumerate(instances)
    ]
    sha256 = table.sha256 or digest("\n".join(sorted(a.model_dump_json() for a in applicants)))
    source = InputFile(name=Path(table.name).name, sha256=sha256, path=table.path)
    return ScoreFile(applicants, source, warnings, declared_references(cells, axes))


def _column(table: Table, name: str) -> str | None:
    present = column_key(name) in map(column_key, table.columns)
    return table.column(name, "a column of a score file") if present else None


def _score_columns(table: Table, asked: Sequence[str], others: Sequence[str]) -> list[str]:
    usual = ("score", *map(column_key, _QUESTIONS))
    wanted = asked or [name for name in others if column_key(name).startswith(usual)]
    found = [table.column(name.removesuffix(" (2)"), "--score-cols") for name in wanted]
    if not found:
        raise InputError(
            f"Name the scores in {table.name} with --score-cols. {table.describe_columns()}"
        )
    return list(dict.fromkeys(found))


def _usual_name(column: str) -> str:
    usual = (*_QUESTIONS, BASELINE, MITIGATED)
    return next((name for name in usual if column_key(name) == column_key(column)), column)


def _checked(table: Table, column: str, values: list[float | None]) -> list[float | None]:
    present = [abs(value) for value in values if value is not None]
    if not present:
        raise InputError(
            f"{table.name} has no scores in {quoted(column)}. Name others with --score-cols."
        )
    if max(present) > 1e100:
        raise InputError(
            f"{table.name}: {quoted(column)} holds {max(present):g}, too large to sum."
        )
    return values
