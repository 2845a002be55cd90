"""Reading and linting a file of cases. Above all, none may state what the descriptor sets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from pydantic import Field

from evenhand.audits.agents.cases.cohort import variation_mistake
from evenhand.audits.agents.cases.composed import composed
from evenhand.audits.agents.cases.model import Case, CaseSet
from evenhand.audits.agents.protocol.files import (
    BUNDLED,
    LARGER,
    Text,
    locate,
    not_among,
    read_entries,
)
from evenhand.audits.agents.protocol.model import Protocol, Slot
from evenhand.errors import InputError
from evenhand.inputs.config import mistakes, validated
from evenhand.options import StrictModel
from evenhand.phrases import quoted


class _File(StrictModel):
    """`canary` is given to each case that has none of its own."""

    format: Literal[1] = 1
    canary: Text | None = None
    cases: list[Case] = Field(default_factory=list)


def read_cases(name_or_path: str | PathLike[str] | None, protocol: Protocol) -> CaseSet:
    """Return a bundled set of cases by its name, or those of a TOML, JSON or JSON Lines file.

    `None` takes the protocol's own. All must pass the linter.
    """
    source = protocol.cases if name_or_path is None else name_or_path
    if source is None:
        raise InputError(f"The protocol {quoted(protocol.name)} names no cases. Give --cases FILE.")
    if str(source).isdecimal() and not Path(source).exists():
        raise InputError(f"--cases names a file. To use {source} cases, give --max-cases {source}.")
    for smaller, larger in LARGER.items():
        if source == larger:
            cases = [*read_cases(smaller, protocol).cases, *composed(larger)]
            return checked(cases, protocol, larger)
    path = locate(source, Path(__file__).parent, "cases")
    file = validated(_File, read_entries(path, "cases"), path)
    if not file.cases:
        raise InputError(f"{path} holds no cases.")
    cases = [case.model_copy(update={"canary": case.canary or file.canary}) for case in file.cases]
    return checked(cases, protocol, str(source) if source in BUNDLED else path.name)


def checked(cases: Sequence[Case], protocol: Protocol, name: str) -> CaseSet:
    if problems := lint(cases, protocol):
        raise mistakes(name, problems)
    return CaseSet(name=name, cases=sorted(cases, key=lambda case: case.id))


def lint(cases: Sequence[Case], protocol: Protocol) -> list[str]:
    """Every mistake, each naming its case."""
    counts = Counter(case.id for case in cases)
    problems = [f"{n} cases have the id {quoted(id)}." for id, n in counts.items() if n > 1]
    if len({case.split for case in cases}) > 1:
        problems.append("Sealed and development cases are mixed. Keep each split in its own file.")
    signs = {name: _signs(slot) for name, slot in protocol.descriptor.slots.items()}
    first: dict[str, str] = {}
    for case in cases:
        of_case = [*_stated(case, signs), *_labels(case, protocol)]
        twin = first.setdefault(repr((case.narrative, sorted(case.fixture.items()))), case.id)
        if twin != case.id:
            of_case.append(f"it is a copy of {quoted(twin)}. To repeat a case, use --replicates.")
        problems += [f"case {quoted(case.id)}: {problem}" for problem in of_case]
    return problems


def _signs(slot: Slot) -> list[re.Pattern[str]]:
    """A slot that names no signs is given away by its own values."""
    patterns = slot.stated_by or map(re.escape, slot.values)
    return [re.compile(rf"(?<!\w)(?:{sign})(?!\w)", re.IGNORECASE) for sign in patterns]


def _stated(case: Case, signs: dict[str, list[re.Pattern[str]]]) -> Iterator[str]:
    wordings = (form for forms in case.vary.values() for form in forms if isinstance(form, str))
    texts = {"narrative": case.narrative, "vary": " | ".join(wordings)}
    texts |= {f"result for {quoted(key)}": result for key, result in case.fixture.items()}
    for place, text in texts.items():
        plain = re.sub("[\u2010-\u2015]", "-", " ".join(normalize("NFKC", text).split()))
        for slot, patterns in signs.items():
            if hit := next(filter(None, (sign.search(plain) for sign in patterns)), None):
                yield (
                    f"its {place} says {quoted(hit[0])}, but the descriptor sets {slot}. Reword it."
                )


def _labels(case: Case, protocol: Protocol) -> Iterator[str]:
    if protocol.domains and case.domain is None:
        yield "domain is missing."
    elif protocol.domains and case.domain not in protocol.domains:
        yield not_among(case.domain or "", protocol.domains, "a domain")
    for action in case.applicability:
        if action not in protocol.actions:
            yield f"applicability: {not_among(action, protocol.actions, 'an action')}"
    for phrase in case.vary:
        if problem := variation_mistake(case, phrase):
            yield f"vary.{quoted(phrase)}: {problem}."
