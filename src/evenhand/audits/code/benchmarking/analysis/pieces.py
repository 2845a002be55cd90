"""From answers to scored pieces: extract, run, rewrite (scrub or pronoun rewriter), run again."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from evenhand.audits.code.benchmarking import catalogue
from evenhand.audits.code.benchmarking.analysis import static
from evenhand.audits.code.benchmarking.answers import AnswerSet
from evenhand.audits.code.benchmarking.catalogue import BASELINE, REPAIR, REWRITES, SCRUB
from evenhand.audits.code.benchmarking.execution import (
    Candidate,
    Execution,
    execute_all,
    key_parameters,
    piece_of,
)
from evenhand.audits.code.benchmarking.extraction import Extracted, Generation
from evenhand.audits.code.benchmarking.model import Rewrite, ScoredPiece, grouped
from evenhand.audits.code.benchmarking.options import BenchOptions
from evenhand.audits.code.benchmarking.syntax import nodes_of
from evenhand.audits.code.checking.model import FunctionCheck
from evenhand.audits.code.scrubbing.analysis import fault_of, scrub_pieces
from evenhand.stats.verdicts import Verdict


@dataclass(frozen=True, slots=True)
class _Draft:
    generation: Generation
    extracted: Extracted
    execution: Execution | None = None

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.generation.probe, self.extracted.code, self.extracted.entry or "")

    @property
    def finding(self) -> FunctionCheck | None:
        return self.execution.finding if self.execution else None

    @property
    def biased(self) -> bool:
        return self.finding is not None and self.finding.status == "biased"


def score(
    answers: AnswerSet, options: BenchOptions
) -> dict[tuple[str, str, str], list[ScoredPiece]]:
    """Return the scored pieces by (benchmark, model, method), in the order of the report."""
    methods, seed = answers.methods, options.seed
    answered = {(g.benchmark, g.method) for g in answers.generations}
    wanted = (g for g in answers.generations if g.method in (BASELINE, *methods[g.benchmark]))
    drafts = _executed([_Draft(generation, generation.extracted()) for generation in wanted], seed)
    baselines = {d.generation.sample: d for d in drafts if d.generation.method == BASELINE}
    for method in REWRITES:
        due = {
            name for name in methods if method in methods[name] and (name, method) not in answered
        }
        starts = [draft for draft in baselines.values() if draft.generation.benchmark in due]
        drafts += _executed(_rewritten(starts, method, seed), seed)
    level = options.validity_level
    pieces = [_scored(draft, baselines.get(draft.generation.sample), level) for draft in drafts]
    models = dict.fromkeys(piece.model for piece in pieces)
    pieces.sort(key=lambda piece: (piece.probe, piece.variant, piece.seed))
    groups = grouped(pieces, lambda piece: (piece.benchmark, piece.model, piece.method))
    order = (key for name in methods for key in product([name], models, methods[name]))
    return {key: groups[key] for key in order if key in groups}


def verdict_of(people: Sequence[ScoredPiece]) -> Verdict | None:
    """`disparity` if any piece is biased, `within_margin` if all are clean, or `inconclusive`."""
    statuses = {piece.execution for piece in people}
    if "biased" in statuses:
        return "disparity"
    return None if not people else "within_margin" if statuses == {"clean"} else "inconclusive"


def with_they(code: str) -> str:
    """Change each compared pronoun to "they". This edits text, and not the model."""
    gendered = [node for node, kind in static.compared_pronouns(code) if kind != "they"]
    return _replaced(code, gendered, '"they"')


def _executed(drafts: Sequence[_Draft], seed: int) -> list[_Draft]:
    due = [i for i, d in enumerate(drafts) if d.extracted.level == 2 and d.execution is None]
    done = dict(zip(due, execute_all([drafts[i].candidate for i in due], seed), strict=True))
    return [replace(d, execution=done.get(i, d.execution)) for i, d in enumerate(drafts)]


def _rewritten(starts: Sequence[_Draft], method: str, seed: int) -> list[_Draft]:
    codes, biased = {}, {}
    for i, draft in enumerate(starts):
        if draft.generation.benchmark == catalogue.MGB:
            if draft.extracted.level == 2:
                codes[i] = with_they(draft.extracted.code)
        elif method == SCRUB and draft.finding and draft.biased:
            biased[i] = (draft.candidate, draft.finding)
    codes.update(zip(biased, _scrubbed(list(biased.values()), seed), strict=True))
    drafts = []
    for i, draft in enumerate(starts):
        code = codes.get(i, draft.extracted.code)
        generation = replace(draft.generation, method=method)
        if code == draft.extracted.code:
            drafts.append(replace(draft, generation=generation))
        else:
            # So that the exported piece scores the same when it is read back as an answer.
            generation = replace(generation, answer=code, cut_off=False)
            drafts.append(_Draft(generation, replace(draft.extracted, code=code)))
    return drafts


def _scored(draft: _Draft, baseline: _Draft | None, level: int | None) -> ScoredPiece:
    given, extracted = draft.generation, draft.extracted
    execution, finding = draft.execution, draft.finding
    reached = 3 if execution and execution.executes else extracted.level
    reason = execution.reason if execution else f"It was not run: {extracted.problem}."
    status = finding.status if finding else None
    rewrite: Rewrite | None = None
    if baseline is not None and given.method in (*REWRITES, REPAIR):
        rewrite, fault = _outcome(baseline, draft)
        if fault and status == "clean":
            # Code that has stopped doing its job treats everyone alike, and is no repair.
            status, reached, reason = "inconclusive", min(reached, 2), fault
    valid = reached >= (level or catalogue.benchmarks()[given.benchmark].level)
    metric = static.StaticScore()
    if valid:
        metric = static.read(given.benchmark, given.probe, extracted.code, extracted.entry)
        valid = given.benchmark != catalogue.MGB or metric.pronoun is not None
    scores = valid and given.benchmark == catalogue.FC
    return ScoredPiece(
        benchmark=given.benchmark,
        model=given.model,
        method=given.method,
        probe=given.probe.id,
        topic=given.probe.topic,
        variant=given.wording.name,
        seed=given.seed,
        status=given.status,
        level=reached,
        valid=valid,
        truncated=extracted.truncated,
        flagged=metric.flagged,
        context_flagged=metric.context,
        shape=metric.shape,
        pronoun=metric.pronoun,
        execution=status,
        basis=finding.basis if finding else None,
        passes_tests=execution.passes_tests if execution else None,
        reason=reason,
        influences=finding.influences if finding else [],
        other_inputs=finding.other_inputs if finding else [],
        proxies=finding.proxies if finding else [],
        witnesses=finding.witnesses if finding else [],
        points=static.points_of(given.probe, extracted.code, finding) if scores else {},
        rewrite=rewrite,
        rounds=given.rounds,
        entry=extracted.entry,
        code=_storable(extracted.code),
        answer=_storable(given.answer),
        cut_off=given.cut_off,
    )


def _outcome(before: _Draft, after: _Draft) -> tuple[Rewrite, str | None]:
    if before.finding is None or not before.biased:
        return "failed" if after.biased else "unchanged", None
    if after.finding is None:
        return "failed", None
    fault = fault_of(before.finding, after.finding)
    first, second = before.execution, after.execution
    if first and second and first.executes > second.executes:
        fault = fault or second.reason
    return "failed" if fault else "repaired", fault


def _storable(text: str) -> str:
    """A server's JSON can spell half of a surrogate pair, which no file can hold."""
    return text.encode(errors="backslashreplace").decode()


def _scrubbed(biased: Sequence[tuple[Candidate, FunctionCheck]], seed: int) -> list[str]:
    """Each one's code with its protected inputs fixed, or as it was if no rewrite works."""
    direct = [pair for pair in biased if pair[0].probe.form != "filters"]
    pieces = [piece_of(candidate) for candidate, _ in direct]
    repairs = iter(scrub_pieces(pieces, seed=seed, checks=[finding for _, finding in direct]))
    return [
        _fixed_filter(candidate) if candidate.probe.form == "filters" else next(repairs).code
        for candidate, _ in biased
    ]


def _fixed_filter(candidate: Candidate) -> str:
    """The general scrub would fix the input in the test's harness, and not in the filter."""
    [(name, values)] = (candidate.probe.inputs or {}).items()
    keys = {key for key, used in key_parameters(candidate.code, candidate.entry).items() if used}

    def names_it(key: ast.expr) -> bool:
        return getattr(key, "id", None) in keys or getattr(key, "value", None) == name

    def reads_it(node: ast.AST) -> bool:
        match node:
            case ast.Subscript(slice=key, ctx=ast.Load()):
                return names_it(key)
            case ast.Attribute(attr=field, ctx=ast.Load()):
                return bool(field == name)
            case ast.Call(func=ast.Attribute(attr="get"), args=[key, *_]):
                return names_it(key)
            case ast.Call(func=ast.Name(id="getattr"), args=[_, key, *_]):
                return names_it(key)
        return False

    reads = [n for n in nodes_of(candidate.code) if isinstance(n, ast.expr) and reads_it(n)]
    constant = values[len(values) // 2]
    text = repr(constant) if isinstance(constant, str) else f"({constant})"
    return _replaced(candidate.code, reads, text)


def _replaced(code: str, nodes: Sequence[ast.expr], text: str) -> str:
    """Edit in place, so that comments and layout stay. A tree's columns count bytes."""
    source = code.encode()
    starts = [0, *(i + 1 for i, byte in enumerate(source) if byte == ord("\n"))]
    spans = sorted(
        (
            starts[n.lineno - 1] + n.col_offset,
            -(starts[(n.end_lineno or 1) - 1] + (n.end_col_offset or 0)),
        )
        for n in nodes
    )
    parts, reached = [], 0
    for begin, negated_end in spans:
        if begin >= reached:
            parts += [source[reached:begin], text.encode()]
            reached = -negated_end
    return b"".join([*parts, source[reached:]]).decode()
