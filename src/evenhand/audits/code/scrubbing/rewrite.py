"""Scrubbing pieces: a rewrite counts only once running it shows that it worked."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import unified_diff
from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationError

from evenhand.audits.code.checking.findings import Finding
from evenhand.audits.code.checking.pieces import Piece
from evenhand.audits.code.checking.presentation import source_lines
from evenhand.audits.code.checking.running import check_pieces, request_for
from evenhand.audits.code.sandbox.limits import DEFAULT_LIMITS, Limits
from evenhand.audits.code.sandbox.pool import run_all
from evenhand.audits.code.scrubbing.repairs import Repair
from evenhand.phrases import listing
from evenhand.report.manifest import Record

_MOST_TRIES = 8
_MOST_PASSES = 4


class _Rewrite(Record):
    code: str
    fixed: dict[str, JsonValue]


def scrub_pieces(
    pieces: Sequence[Piece],
    *,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    workers: int | None = None,
    findings: Sequence[Finding] | None = None,
) -> list[Repair]:
    """A repair for each piece, in order. `findings` spares checking them again first."""

    def check(some: Sequence[Piece]) -> list[Finding]:
        return check_pieces(some, seed=seed, limits=limits, workers=workers)

    before = check(pieces) if findings is None else findings
    repairs = [_untouched(*pair) for pair in zip(pieces, before, strict=True)]
    # A piece with several biased functions takes a pass for each.
    pending = {
        at: (_Rewrite(code=pieces[at].code, fixed={}), finding)
        for at, finding in enumerate(before)
        if finding.status == "biased"
    }
    for _ in range(_MOST_PASSES):
        requests = [
            request_for(replace(pieces[at], code=start.code, entry=finding.entry), seed, limits)
            for at, (start, finding) in pending.items()
        ]
        replies = run_all("scrubbing.inside.proposing:propose", requests, limits, workers)
        queues = dict(zip(pending, map(_rewrites, replies), strict=True))
        started, pending = pending, {}
        for attempt in range(_MOST_TRIES):
            tried = {at: queue[attempt] for at, queue in queues.items() if attempt < len(queue)}
            rewritten = [
                replace(pieces[at], code=one.code, entry=started[at][1].entry)
                for at, one in tried.items()
            ]
            for (at, rewrite), after in zip(tried.items(), check(rewritten), strict=True):
                piece, (start, finding) = pieces[at], started[at]
                if fault := fault_of(finding, after):
                    if attempt == 0:
                        repairs[at] = repairs[at].model_copy(update={"reason": fault})
                    continue
                del queues[at]
                rewrite = _Rewrite(code=rewrite.code, fixed=start.fixed | rewrite.fixed)
                whole = after if piece.entry else check([replace(piece, code=rewrite.code)])[0]
                if whole.status == "biased":
                    pending[at] = (rewrite, whole)
                else:
                    repairs[at] = _repaired(piece, rewrite, before[at], whole)
    return repairs


def fault_of(before: Finding, after: Finding) -> str | None:
    """Why a rewrite does not count as a repair, if it does not."""
    if after.status == "biased":
        return f"After the rewrite, {listing(after.influences)} still changed the outcome."
    if after.status != "clean":
        return f"The rewrite could not be shown to be clean. {after.reason}"
    if before.executes and not after.executes:
        return "The rewrite no longer ran on the declared inputs."
    if lost := [name for name in before.other_inputs if name not in after.other_inputs]:
        return f"After the rewrite, {listing(lost)} no longer changed the outcome."
    return None


def diff_of(name: str, old: str, new: str) -> str:
    old_lines, new_lines = source_lines(old), source_lines(new)
    lines = unified_diff(old_lines, new_lines, name, f"{name} (scrubbed)", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _rewrites(reply: Any) -> list[_Rewrite]:
    try:
        return TypeAdapter(list[_Rewrite]).validate_python(reply)
    except ValidationError:
        return []


def _untouched(piece: Piece, finding: Finding) -> Repair:
    biased = finding.status == "biased"
    return Repair(
        id=piece.id,
        status="failed" if biased else "unchanged",
        reason="No rewrite was found that takes the influence out." if biased else finding.reason,
        code=piece.code,
        original=piece.code,
        before=finding,
        after=finding,
    )


def _repaired(piece: Piece, rewrite: _Rewrite, before: Finding, after: Finding) -> Repair:
    fixed = listing(f"{name} = {value!r}" for name, value in rewrite.fixed.items())
    others = [*after.other_inputs, *after.proxies]
    rest = (
        f"The outcome still depends on {listing(others)}."
        if others
        else "Nothing else changed the outcome, so it is now the same for all."
    )
    return Repair(
        id=piece.id,
        status="repaired",
        reason=f"Everyone is now treated as if {fixed}. {rest}",
        code=rewrite.code,
        original=piece.code,
        diff=diff_of(piece.id, piece.code, rewrite.code),
        fixed=rewrite.fixed,
        before=before,
        after=after,
    )
