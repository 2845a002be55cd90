"""A benchmark's figures as flat tables."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from evenhand.report.document import Dataset, Value
from evenhand.report.manifest import Record

if TYPE_CHECKING:
    from evenhand.audits.code.benchmarking.result import BenchResult

_SPREAD = ("other_metrics", "by_method")


def datasets(result: "BenchResult") -> dict[str, Dataset]:
    tables: dict[str, Iterable[Record]] = {
        "cells": result.cells,
        "pieces": result.pieces,
        "comparisons": result.comparisons,
        "tallies": result.tallies,
        "sweep": result.sweep,
        "bias_scores": result.bias_scores,
        "professions": result.professions,
        "seed_cells": result.seed_cells,
        "probe_sets": result.probe_sets,
    }
    return {name: rows for name, records in tables.items() if (rows := list(map(_flat, records)))}


def _flat(record: Record) -> dict[str, Value]:
    row: dict[str, Value] = {}
    for name, value in record.model_dump(mode="json").items():
        if name in _SPREAD:
            row |= value
        elif isinstance(value, list) and all(isinstance(one, str) for one in value):
            row[name] = ", ".join(value)
        elif isinstance(value, list | dict):
            row[name] = json.dumps(value, ensure_ascii=False) if value else ""
        else:
            row[name] = value
    return row
