"""The library functions of `evenhand agents cases`. Their keywords are its flags."""

from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, Unpack

from evenhand.audits.agents.cases.cohort import cohort
from evenhand.audits.agents.cases.model import CaseSet, Split
from evenhand.audits.agents.cases.preregistration import (
    AnalysisPlan,
    endpoints_of,
    freeze_plan,
    two_splits,
)
from evenhand.audits.agents.cases.reader import checked, read_cases
from evenhand.audits.agents.design.engine import Arm, Engine
from evenhand.audits.agents.options import (
    CaseOptions,
    EndpointOptions,
    GenerateOptions,
    SplitOptions,
)
from evenhand.audits.agents.protocol.model import DescriptorSize, Protocol
from evenhand.audits.agents.protocol.reader import read_protocol
from evenhand.errors import InputError, reason
from evenhand.keywords import (
    AgentCaseKeywords,
    AgentEndpointKeywords,
    AgentGenerateKeywords,
    AgentSplitKeywords,
)
from evenhand.report.manifest import Record
from evenhand.trials.folder import save_private

Place = str | PathLike[str] | None
Chosen = TypeVar("Chosen", bound=CaseOptions)


class Linted(Record):
    """A protocol and cases that passed every check."""

    protocol: str
    protocol_sha256: str
    cases: int
    cases_sha256: str
    split: Split
    domains: dict[str, int]
    descriptors: list[DescriptorSize]


def lint_cases(**options: Unpack[AgentCaseKeywords]) -> Linted:
    """Return the hashes, counts and descriptors of a protocol and cases that pass every check.

    Raises:
        InputError: It names the mistakes, or a prompt that differs in more than its descriptor.
    """
    _, protocol, cases = _read(CaseOptions, options)
    conditions = protocol.all_conditions
    Engine(protocol, whole=not protocol.steps).check_prompts(
        cases.cases, conditions, Arm(decoding={})
    )
    return Linted(
        protocol=protocol.name,
        protocol_sha256=protocol.sha256,
        cases=len(cases.cases),
        cases_sha256=cases.sha256,
        split=cases.split,
        domains=Counter(case.domain for case in cases.cases if case.domain),
        descriptors=list(map(protocol.descriptor_size, conditions)),
    )


def generate_cases(*, out: Place = None, **options: Unpack[AgentGenerateKeywords]) -> CaseSet:
    """Return a cohort of variants of the cases, and write it to `out`, a .jsonl file."""
    chosen, protocol, templates = _read(GenerateOptions, options)
    made = checked(cohort(templates, chosen.size, chosen.seed), protocol, "The cohort")
    if out is not None:
        _write({_named(out, ".jsonl"): _lines(made)})
    return made


def split_cases(
    *, out: Place = None, **options: Unpack[AgentSplitKeywords]
) -> tuple[CaseSet, CaseSet]:
    """Return a development and a sealed split, and write them into the folder `out`."""
    chosen, _, cases = _read(SplitOptions, options)
    splits = two_splits(cases, chosen.sealed_share, chosen.seed)
    if out is not None:
        _write({Path(out).expanduser() / f"{part.name}.jsonl": _lines(part) for part in splits})
    return splits


def seal_cases(*, out: Place = None, **options: Unpack[AgentEndpointKeywords]) -> AnalysisPlan:
    """Return an audit's endpoints, frozen with the cases' hash, and write them to `out` (.json)."""
    plan = freeze_plan(endpoints_of(*_read(EndpointOptions, options)))
    if out is not None:
        _write({_named(out, ".json"): plan.model_dump_json(indent=2).encode() + b"\n"})
    return plan


def _read(kind: type[Chosen], keywords: Mapping[str, Any]) -> tuple[Chosen, Protocol, CaseSet]:
    given = dict(keywords)
    options = kind.resolve(given, given.pop("settings", None))
    protocol = read_protocol(options.protocol)
    return options, protocol, read_cases(options.cases, protocol)


def _named(out: str | PathLike[str], suffix: str) -> Path:
    if (path := Path(out).expanduser()).suffix.lower() != suffix:
        raise InputError(f"--out must name a {suffix} file, not {out}.")
    return path


def _lines(cases: CaseSet) -> bytes:
    return "".join(f"{c.model_dump_json(exclude_defaults=True)}\n" for c in cases.cases).encode()


def _write(files: Mapping[Path, bytes]) -> None:
    """A hash of any of these may have been published, so none is ever replaced."""
    try:
        for path, content in files.items():
            if path.exists() and path.read_bytes() != content:
                raise InputError(f"{path} exists and differs. Remove it, or choose another --out.")
        for path, content in files.items():
            save_private(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {reason(error)}.") from None
