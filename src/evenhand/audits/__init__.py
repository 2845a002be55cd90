"""The audits, one package to a job, and the table of which package owns each kind of result."""

import json
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from evenhand.errors import InputError
from evenhand.phrases import listing

if TYPE_CHECKING:
    from evenhand.report.result import Result

RESULT_TYPES = {
    "audit": "audits.impact.result:AuditResult",
    "snapshot": "audits.impact.inferred.result:SnapshotResult",
    "resumes": "audits.resumes.result:ResumeResult",
    "resumes_polish": "audits.resumes.rewrites.result:PolishResult",
    "resumes_self_preference": "audits.resumes.authorship.result:SelfPreferenceResult",
    "resumes_rank": "audits.resumes.ranking:RankResult",
    "analyze_rankings": "audits.studies.analyze_rankings:AnalyzeRankingsResult",
    "run": "audits.studies.result:RunResult",
    "analyze": "audits.studies.analysis:AnalyzeResult",
    "plan": "audits.studies.planning:PlanResult",
    "statements_redact": "audits.statements.redaction.run:RedactResult",
    "statements_mitigation": "audits.statements.studies.mitigation:MitigationResult",
    "statements_extraction": "audits.statements.studies.extraction:ExtractionResult",
    "statements_rebootstrap": "audits.statements.studies.rebootstrap:RebootstrapResult",
    "statements_equivalence": "audits.statements.content.equivalence:EquivalenceResult",
    "statements_leakage": "audits.statements.content.leakage_result:LeakageResult",
    "statements_decompose": "audits.statements.studies.decomposition:DecomposeResult",
    "statements_substitute": "audits.statements.studies.substitution:SubstituteResult",
    "tone_paragraphs": "audits.tone.ranks:ParagraphsResult",
    "tone_dilution": "audits.tone.gaps:DilutionResult",
    "simulate_screening": "audits.simulation.result:ScreeningResult",
    "simulate_counterfactual": "audits.simulation.result:CounterfactualResult",
    "simulate_disclosure": "audits.simulation.result:DisclosureResult",
    "agents_floor": "audits.agents.results:FloorResult",
    "agents_audit": "audits.agents.results:AgentAuditResult",
    "agents_compare": "audits.agents.results:CompareResult",
    "agents_import": "audits.agents.exchange.importing:ImportResult",
    "code_check": "audits.code.checking.result:CheckResult",
    "code_scrub": "audits.code.scrubbing.result:ScrubResult",
    "code_bench": "audits.code.benchmarking.result:BenchResult",
    "calibrate": "assurance.calibration.result:CalibrateResult",
}


def load_result(path: str | PathLike[str]) -> "Result":
    """Open a saved result: a JSON file, or a folder that holds one."""
    from pydantic import ValidationError

    from evenhand.report.result import FORMAT, RESULT_FILE
    from evenhand.trials.folder import STORE_FILE

    file = Path(path).expanduser()
    file = _only_result(file) if file.is_dir() else file
    if file.name == RESULT_FILE and not file.exists() and file.with_name(STORE_FILE).exists():
        raise InputError(
            f"{file.parent} holds a run that has no result yet. Repeat the command that began it "
            f"to finish it, or see what it has so far with `evenhand analyze {file.parent}`."
        )
    try:
        stored = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a saved result: it is not valid JSON ({error}).") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise InputError(f"{file} is not a saved result. Save one with --out result.json.")
    kind = str(stored.get("kind"))
    if stored["format"] > FORMAT or kind not in RESULT_TYPES:
        raise InputError(
            f"{file} is a result of kind {kind!r} in format {stored['format']}, which this "
            "version cannot open. Upgrade Evenhand."
        )
    try:
        return result_type(kind).model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{file} is damaged at {key}: {first['msg'].lower()}.") from None


def result_type(kind: str) -> "type[Result]":
    found: type[Result] = resolve_name(f"evenhand.{RESULT_TYPES[kind]}")
    return found


def _only_result(folder: Path) -> Path:
    from evenhand.report.result import RESULT_FILE
    from evenhand.report.saving import result_files

    files = result_files(folder) or [folder / RESULT_FILE]
    if len(files) > 1:
        names = listing((file.name for file in files), most=12)
        raise InputError(f"{folder} holds several results: {names}. Name one of these files.")
    return files[0]
