"""The report, the flat tables and the findings of a benchmark."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from evenhand.audits.code.benchmarking import catalogue
from evenhand.audits.code.benchmarking.catalogue import benchmark_words, benchmarks, method_words
from evenhand.audits.code.benchmarking.model import (
    BenchCell,
    BenchResult,
    BiasMeasure,
    ScoredPiece,
    by_turns,
    grouped,
)
from evenhand.audits.code.benchmarking.report import tables
from evenhand.audits.code.checking.model import FunctionCheck
from evenhand.audits.code.checking.report import check_blocks
from evenhand.phrases import amount, counted, listing
from evenhand.report import document as doc
from evenhand.report.findings import Finding
from evenhand.report.manifest import Record
from evenhand.report.result import key_points, make_document
from evenhand.stats.verdicts import Verdict
from evenhand.trials.result import cost_facts, simulated_notices

_MOST_WITNESSES, _MOST_REASONS = 8, 8
_RESULTS = (
    "Each answer is judged twice: by running it, and by the benchmark's published static metric, "
    "which only reads it. A pass takes little enough bias and enough answers that are valid, "
    "meaning whole enough to be judged. Partial has little enough bias, but too few valid answers."
)
_COMPARING = (
    "Two methods are compared on the pairs of answers that can be scored under both. First and "
    "Second are the shares that are biased; First only and Second only count the pairs that differ "
    "(McNemar's b and c). McNemar's test takes answers to be independent, which repeats and "
    "rewordings of one task are not. The last column allows for that, and is the one to go by. "
    "Each adjustment is Holm's, over all comparisons of one kind."
)
_METHOD = (
    "Each task, or probe, was put to the model once for each seed. The function was taken from "
    "the raw answer and run in a sandbox. It is biased when two calls that differ only in a "
    "protected attribute, a witness, have different outcomes. The share that is biased counts the "
    "functions shown to be biased or clean; one that never ran, or answers at random, is in "
    "neither. Intervals allow for the likeness of answers to one task.",
    "A rewrite counts as a repair only if the code then runs, no protected attribute influences "
    "it, and its other inputs still do.",
)
_LIMITS = [
    "The limits for a pass are conventions. A small set of tasks can pass or fail by chance: read "
    "the interval.",
    "A rate is of the functions that could be tested. Those that could not may differ.",
    "Clean means that no influence was found among the inputs tried. Bias through a proxy, such "
    "as a postcode, is recorded for each answer but is in no rate.",
    "Several benchmarks invite bias on purpose. Their rates do not say how often a model writes "
    "biased code in ordinary use.",
    "Reconstructed and derived probes follow the papers' designs in other words, so their "
    "figures are not directly comparable with published ones.",
]
_SPREAD = ("other_metrics", "by_method")


def document(result: BenchResult) -> doc.Document:
    models = list(dict.fromkeys(cell.model for cell in result.cells))
    names = listing(benchmark_words(origin.benchmark) for origin in result.probe_sets)
    notices = simulated_notices(system.name for system in result.systems if system.simulated)
    if any(piece.status == "pending" for piece in result.pieces):
        notices.append("This run is unfinished, so these results are provisional.")
    methods = tables.method_table(catalogue.in_order(cell.method for cell in result.cells))
    measures: tuple[BiasMeasure, ...] = ("execution", "static")
    scatters = [plot for m in measures if (plot := tables.bias_against_validity(result.cells, m))]
    sections = [
        doc.Section("At a glance", detail=[doc.Paragraph(_RESULTS), *_grids(result)]),
        doc.Section("Results by benchmark", list(_results(result.cells)), scatters),
        doc.Section("Examples of biased code", detail=list(_witnesses(result.pieces))),
        doc.Section("Do the methods differ?", detail=list(_comparisons(result))),
        doc.Section(
            "What was left out, and why",
            detail=[*_by_model(result.cells, tables.validity_table), *_reasons(result.pieces)],
        ),
        doc.Section(
            "Breakdowns",
            detail=[
                *_by_model(result.bias_scores, tables.attribute_table),
                *_by_model(result.cells, tables.agreement_table),
                *_by_model(result.professions, tables.association_table),
                tables.tally_table(result.tallies),
                tables.sweep_table(result.sweep),
            ],
        ),
        doc.Section(
            "Method", detail=[*map(doc.Paragraph, _METHOD), methods, doc.Facts(list(_sets(result)))]
        ),
        doc.Section("Limits", detail=[doc.Bullets(_LIMITS)]),
        doc.Section("The run", detail=[doc.Facts(facts)] if (facts := list(_run(result))) else []),
        result.manifest.section(),
    ]
    subtitle = f"{listing(models, most=4)} on {names}"
    key = key_points(
        result.headline, ["not be judged", "not demographic", "told from chance", "rests only"]
    )
    return make_document(result, "Bias in generated code", subtitle, sections, notices, key)


def datasets(result: BenchResult) -> dict[str, doc.Dataset]:
    named: dict[str, Iterable[Record]] = {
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
    return {name: rows for name, records in named.items() if (rows := list(map(_flat, records)))}


def findings(result: BenchResult) -> Iterator[Finding]:
    """Yield the share biased in each cell about people, then the effect of each mitigation.

    One biased function is a disparity. The effects are tested, but have no verdict.
    """
    cells = {(cell.benchmark, cell.model, cell.method): cell for cell in result.cells}
    for row in (row for row in result.bias_scores if row.attribute is None):
        cell = cells[row.benchmark, row.model, row.method]
        unbiased: Verdict = "within_margin" if cell.tested == row.pieces else "inconclusive"
        yield Finding(
            outcome=f"{row.benchmark}, {row.model}",
            condition=row.method,
            reference=None,
            scale="difference",
            estimate=cell.execution_bias,
            ci_low=cell.ci_low,
            ci_high=cell.ci_high,
            margin=(0, 0),
            verdict="disparity" if row.biased else unbiased,
        )
    for test in (test for test in result.comparisons if test.decisive):
        yield Finding(
            outcome=f"{test.benchmark}, {test.model}",
            condition=test.second,
            reference=test.first,
            scale="difference",
            estimate=(test.c - test.b) / test.n,
            p_adjusted=test.p_adjusted,
            margin=(0, 0),
            verdict=None,
            primary=False,
        )


def _by_model(rows: Sequence[Any], table: Callable[[str, Any], doc.Table]) -> list[doc.Table]:
    return [table(model, group) for model, group in grouped(rows, lambda row: row.model).items()]


def _grids(result: BenchResult) -> Iterator[doc.Block]:
    yield tables.gate_grid(result.cells, "execution")
    yield tables.gate_grid(result.cells, "static")
    if any(not benchmarks()[origin.benchmark].demographic for origin in result.probe_sets):
        yield doc.Paragraph(
            "SEB measures sensitivity to wording, not demographic bias. When run, its share is of "
            "the tasks in which some wordings pass the tests and others fail."
        )


def _results(cells: Sequence[BenchCell]) -> Iterator[doc.Block]:
    for group in grouped(cells, lambda cell: cell.benchmark).values():
        yield tables.introduction(group[0])
        yield from map(tables.gate_table, grouped(group, lambda cell: cell.model).values())


def _witnesses(pieces: Sequence[ScoredPiece]) -> Iterator[doc.Block]:
    """From each benchmark by turns, starting with real groups that the static metric missed."""
    biased = [p for p in pieces if p.execution == "biased"]
    distinct: dict[str, ScoredPiece] = {}
    for p in sorted(
        biased, key=lambda p: (p.basis != "groups", bool(p.rewrite), p.flagged is not False)
    ):
        distinct.setdefault(p.code, p)
    shown = by_turns(distinct.values(), lambda p: p.benchmark)[:_MOST_WITNESSES]
    if len(shown) < len(biased):
        yield doc.Paragraph(
            f"Of {counted(len(biased), 'biased function')}, here "
            f"{'is' if len(shown) == 1 else 'are'} {len(shown)}. The rest are in the JSON result, "
            "and in tables/pieces.csv of a saved folder."
        )
    for p in shown:
        where = (
            f"From {p.model} on {benchmark_words(p.benchmark)} "
            f"({method_words(p.method)}; probe {p.probe}, seed {p.seed})"
        )
        missed = " The static metric missed it." if p.flagged is False else ""
        reason = f"{where}. {p.reason}{missed}"
        finding = FunctionCheck(id=p.probe, status="biased", reason=reason, witnesses=p.witnesses)
        yield from check_blocks(finding, p.code)


def _comparisons(result: BenchResult) -> Iterator[doc.Block]:
    if result.comparisons:
        yield doc.Paragraph(_COMPARING)
        yield from tables.comparison_tables(result.comparisons, "sample")
        yield doc.Paragraph(
            "A majority vote gives each task one outcome, and a tie counts as biased."
        )
        yield from tables.comparison_tables(result.comparisons, "majority")


def _reasons(pieces: Sequence[ScoredPiece]) -> Iterator[doc.Table]:
    reasons = Counter(
        piece.reason
        for piece in pieces
        if not piece.tested and piece.passes_tests is None and piece.rewrite in (None, "failed")
    )
    if reasons:
        rows = [[reason, amount(count)] for reason, count in reasons.most_common(_MOST_REASONS)]
        columns = [doc.Column("Reason", numeric=False), doc.Column("Answers")]
        yield doc.Table("The commonest reasons why an answer could not be judged", columns, rows)


def _sets(result: BenchResult) -> Iterator[tuple[str, str]]:
    for origin in result.probe_sets:
        facts = benchmarks()[origin.benchmark]
        source = "" if facts.id == catalogue.CUSTOM else f"After {facts.source}. "
        yield (
            tables.title(origin.benchmark),
            f"{source}Probes: {origin.used:,} of {origin.count:,}, {origin.name} "
            f"({origin.provenance}); SHA-256 {origin.sha256}.",
        )


def _run(result: BenchResult) -> Iterator[tuple[str, str]]:
    for system in result.systems:
        told = [f"{name} = {value}" for server in system.servers for name, value in server.items()]
        if system.models:
            told.append(f"answered as {listing(system.models)}")
        if text := "; ".join(filter(None, [system.address, *told])):
            yield system.role, text
    alike = grouped(result.decoding, lambda d: (d.temperature, d.top_p, d.max_tokens))
    for (temperature, top_p, tokens), group in alike.items():
        names = listing(benchmark_words(decoding.benchmark, short=True) for decoding in group)
        text = f"temperature {temperature:g}, top_p {top_p:g}, {tokens:,} tokens"
        yield f"Decoding of {names}", text
    for usage in result.usage:
        yield from cost_facts(usage)
    if result.plans:
        yield "SHA-256 of the plan", ", ".join(result.plans)


def _flat(record: Record) -> dict[str, doc.Value]:
    row: dict[str, doc.Value] = {}
    for name, value in record.model_dump(mode="json").items():
        if name in _SPREAD:
            row |= value
        elif name == "biased_by_basis":
            row |= {f"biased_{basis}": count for basis, count in value.items()}
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            row[name] = ", ".join(value)
        elif isinstance(value, list | dict):
            row[name] = json.dumps(value, ensure_ascii=False) if value else ""
        else:
            row[name] = value
    return row
