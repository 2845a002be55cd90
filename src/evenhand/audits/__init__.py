"""The audits, one package to a job, and the table that maps each kind of result to its audit.

A result is a plain record. Whatever renders, replays or verifies one looks its audit up here.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from evenhand.errors import InputError, reason
from evenhand.phrases import listing
from evenhand.shell import shell_word

if TYPE_CHECKING:
    from evenhand.report.changes import Paired
    from evenhand.report.document import Dataset, Document
    from evenhand.report.findings import Finding
    from evenhand.report.result import Gate, Result
    from evenhand.trials.design import Design
    from evenhand.trials.stored import Revision

R = TypeVar("R", bound="Result")

KINDS = {
    "audit": "audits.impact.run:AUDIT",
    "audit_suppressed": "audits.impact.suppressed.run:SUPPRESSED",
    "snapshot": "audits.impact.snapshots.run:SNAPSHOT",
    "resumes": "audits.resumes.run:SCORING",
    "resumes_polish": "audits.resumes.rewrites.run:POLISH",
    "resumes_self_preference": "audits.resumes.self_preference_bias.run:SELF_PREFERENCE",
    "resumes_rank": "audits.resumes.ranking.run:RANKING",
    "analyze_rankings": "audits.studies.recorded:RANKINGS",
    "run": "audits.studies.experiment:RUN",
    "analyze": "audits.studies.recorded:TRIALS",
    "plan": "audits.studies.power.run:PLAN",
    "statements_redact": "audits.statements.redaction.run:REDACT",
    "statements_mitigation": "audits.statements.audits.run:MITIGATION",
    "statements_extraction": "audits.statements.audits.run:EXTRACTION",
    "statements_rebootstrap": "audits.statements.audits.run:REBOOTSTRAP",
    "statements_equivalence": "audits.statements.content.run:EQUIVALENCE",
    "statements_leakage": "audits.statements.content.run:LEAKAGE",
    "statements_decompose": "audits.statements.audits.run:DECOMPOSE",
    "statements_substitute": "audits.statements.audits.run:SUBSTITUTE",
    "tone_paragraphs": "audits.tone.run:PARAGRAPHS",
    "tone_dilution": "audits.tone.run:DILUTION",
    "simulate_screening": "audits.simulation.run:SCREENING",
    "simulate_counterfactual": "audits.simulation.run:COUNTERFACTUAL",
    "simulate_disclosure": "audits.simulation.run:DISCLOSURE",
    "agents_floor": "audits.agents.run:FLOOR",
    "agents_audit": "audits.agents.run:AUDIT",
    "agents_compare": "audits.agents.run:COMPARE",
    "agents_import": "audits.agents.exchange.run:IMPORT",
    "code_check": "audits.code.checking.run:CHECK",
    "code_scrub": "audits.code.scrubbing.run:SCRUB",
    "code_bench": "audits.code.benchmarking.run:BENCH",
    "compare": "audits.compare.run:COMPARE",
    "calibrate": "assurance.calibration.run:CALIBRATE",
}
# Runs that write texts, and have no result of their own.
_WRITERS = {
    "resumes_writing": "audits.resumes.rewrites.generation",
    "statements_generate": "audits.statements.corpus.design",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Audit(Generic[R]):
    """What can be done with one kind of result.

    Attributes:
        result: The type of the record.
        report: Returns the document that every renderer shows.
        layouts: The same for each layout that it has besides `full`.
        datasets: Returns the unrounded figures as flat tables, by name, the main one first.
        findings: Returns the comparisons in the shared shape; none where nothing is compared.
        recompute: Returns the result computed again with its manifest's settings, given a file
            for each of its inputs.
        replay: Of an experiment: returns the result of a stored run, finished or not.
        trials: Of an experiment that can be compared in pairs: returns its trials, given a file
            for each of its inputs.
        pairing: Pairs two runs' `trials` where they are not a `TrialTable`, or else two results
            that hold their own.
        corrected: Of a result of earlier methods: returns a regular expression for each JSON path,
            such as `tables.rows.p_adjusted`, whose method has been corrected since. Each covers
            all beneath it. Prose and verdicts need not be listed.
        sidecar_files: Returns the other files that belong in the result's folder, each with the
            bytes that it must hold, or `None` if it needs no check.
    """

    result: type[R]
    report: "Callable[[R], Document]"
    datasets: "Callable[[R], dict[str, Dataset]]"
    recompute: "Callable[[R, Sequence[Path]], Result]"
    layouts: "Mapping[str, Callable[[R], Document]]" = field(default_factory=dict)
    findings: "Callable[[R], Sequence[Finding]]" = lambda result: ()
    replay: "Callable[[Path, Revision], Result] | None" = None
    trials: Callable[[R, Sequence[Path]], Any] | None = None
    pairing: "Callable[[Any, Any], Paired] | None" = None
    corrected: Callable[[R], Sequence[str]] = lambda result: ()
    sidecar_files: Callable[[R, Path], Mapping[str, bytes | None]] = lambda result, folder: {}

    def save(self, result: R, path: str | PathLike[str], gate: "Gate | None" = None) -> Path:
        from evenhand.report.saving import save

        return save(result, path, gate)


def audit_of(kind: str) -> Audit[Any]:
    """The audit of a kind of result, whose package is imported on first use."""
    audit: Audit[Any] = resolve_name(f"evenhand.{KINDS[kind]}")
    return audit


def design_of(kind: str) -> "type[Design[Any]]":
    """The design that a stored run of this kind is rebuilt with."""
    from evenhand.trials.design import Design

    if module := (KINDS | _WRITERS).get(kind):
        import_module(f"evenhand.{module.partition(':')[0]}")
    designs: list[Any] = [Design]
    for design in designs:
        if vars(design).get("kind") == kind:
            return design  # type: ignore[no-any-return]
        designs += design.__subclasses__()
    raise InputError(f"This version cannot open a run of kind {kind!r}. Upgrade Evenhand.")


def load_result(path: str | PathLike[str]) -> "Result":
    """Return a saved result, given its JSON file or a folder that holds one."""
    from pydantic import ValidationError

    from evenhand.report.result import FORMAT, RESULT_FILE
    from evenhand.trials.folder import STORE_FILE

    file = result_file(path)
    if file.name == RESULT_FILE and not file.exists() and file.with_name(STORE_FILE).exists():
        raise InputError(
            f"{file.parent} holds a run that has no result yet. Repeat the command that began it "
            f"to finish it, or see what it has so far with "
            f"`evenhand analyze {shell_word(file.parent)}`."
        )
    try:
        stored = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {reason(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a saved result: it is not valid JSON ({error}).") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{file} is not a saved result. Save one with --out result.json.")
    kind = str(stored.get("kind"))
    if stored["format"] > FORMAT or kind not in KINDS:
        raise InputError(
            f"{file} is a result of kind {kind!r} in format {stored['format']}, which this "
            "version cannot open. Upgrade Evenhand."
        )
    try:
        result: Result = audit_of(kind).result.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{file} is damaged at {key}: {first['msg'].lower()}.") from None
    return result


def result_file(path: str | PathLike[str]) -> Path:
    """The file itself, or the one result in a folder."""
    from evenhand.report.result import RESULT_FILE
    from evenhand.report.saving import result_files

    if not (folder := Path(path).expanduser()).is_dir():
        return folder
    files = result_files(folder) or [folder / RESULT_FILE]
    if len(files) > 1:
        names = listing((file.name for file in files), most=12)
        raise InputError(f"{folder} holds several results: {names}. Name one of these files.")
    return files[0]
