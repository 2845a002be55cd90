"""Development and sealed splits, and the analysis plan that is frozen before a split is opened."""

from os import PathLike
from pathlib import Path
from typing import Literal, TypeVar

from evenhand.audits.agents.cases.model import CaseSet, Split, Standing
from evenhand.audits.agents.options import EndpointOptions
from evenhand.audits.agents.protocol.files import content_hash, read_json, require_among
from evenhand.audits.agents.protocol.model import Protocol
from evenhand.errors import InputError
from evenhand.inputs.config import validated
from evenhand.options import StrictModel
from evenhand.phrases import counted, listing
from evenhand.report.manifest import now
from evenhand.trials.scheduling import shuffled

Given = TypeVar("Given", bound=EndpointOptions)
_INPUTS = {"protocol_sha256": "the protocol", "cases_sha256": "the cases"}


class Endpoints(StrictModel):
    """What is tested, on what, and in which families. It holds no case, so it can be published."""

    protocol_sha256: str
    cases_sha256: str
    max_cases: int | None
    conditions: list[str]
    primary: list[str]
    margin: float | None
    replicates: int
    scaffold: Literal["direct", "stepwise"]
    whole: bool
    batch_size: int
    retry_unparsed: bool


class AnalysisPlan(StrictModel):
    format: Literal[1]
    frozen_at: str
    endpoints: Endpoints
    sha256: str

    def beneath(self, options: Given) -> Given:
        """The options, with the plan's endpoints wherever none was given."""
        frozen = self.endpoints.model_dump(exclude={*_INPUTS, *options.model_fields_set})
        return options.resolve(frozen | options.model_dump(exclude_unset=True))


def two_splits(cases: CaseSet, sealed_share: float, seed: int) -> tuple[CaseSet, CaseSet]:
    """Development and sealed cases, balanced by domain. A template's variants stay together."""
    if cases.split == "sealed":
        raise InputError(f"{cases.name} is sealed already. To split it again would open it.")
    domains = {case.family: case.domain or "" for case in cases.cases}
    families = sorted(shuffled(sorted(domains), seed, "split"), key=domains.__getitem__)
    count, total = round(sealed_share * len(families)), len(families)
    if not 0 < count < total:
        raise InputError(
            f"A sealed share of {sealed_share:g} of {counted(total, 'unrelated case')} leaves one "
            "split empty."
        )
    sealed = {families[(2 * rank + 1) * total // (2 * count)] for rank in range(count)}

    def part(split: Split) -> CaseSet:
        kept = [c for c in cases.cases if (c.family in sealed) == (split == "sealed")]
        return CaseSet(name=split, cases=[c.model_copy(update={"split": split}) for c in kept])

    return part("development"), part("sealed")


def endpoints_of(options: EndpointOptions, protocol: Protocol, cases: CaseSet) -> Endpoints:
    """Its conditions are the reference, the null, and those named or else all the others."""
    known = protocol.all_conditions
    require_among(options.primary, protocol.actions, "an action", where="--primary")
    require_among(options.conditions, known, "a condition", where="--conditions")
    always = [name for name in (protocol.reference, protocol.null_control) if name]
    wanted = [name for name in known if name in (options.conditions or known)]
    derived = {
        "protocol_sha256": protocol.sha256,
        "cases_sha256": cases.sha256,
        "conditions": list(dict.fromkeys([*always, *wanted])),
        "primary": [name for name in protocol.actions if name in options.primary],
    }
    return Endpoints(**options.model_dump(include=set(Endpoints.model_fields)) | derived)


def freeze_plan(endpoints: Endpoints) -> AnalysisPlan:
    when = f"{now():%Y-%m-%dT%H:%M:%SZ}"
    return AnalysisPlan(
        format=1, frozen_at=when, endpoints=endpoints, sha256=_hash(when, endpoints)
    )


def read_plan(path: str | PathLike[str]) -> AnalysisPlan:
    values = read_json(Path(path).expanduser())
    if len(values) != 1 or not isinstance(values[0], dict) or "endpoints" not in values[0]:
        raise InputError(f"{path} is not an analysis plan. Make one with `agents cases seal`.")
    plan = validated(AnalysisPlan, values[0], path)
    if plan.sha256 != _hash(plan.frozen_at, plan.endpoints):
        raise InputError(f"{path} has been altered since it was frozen: its hash does not match.")
    return plan


def standing_of(
    cases: CaseSet,
    plan: AnalysisPlan | None,
    used: Endpoints | None,
    *,
    until_settled: bool = False,
) -> tuple[Standing, list[str]]:
    """Whether a run is confirmatory, exploratory or of development, and any warning of why."""
    if plan is None or used is None:
        if cases.split == "development":
            return "development", []
        return "exploratory", [
            "These sealed cases are run under no frozen analysis plan, so the findings are "
            "exploratory."
        ]
    changed = [
        _INPUTS.get(name, name.replace("_", " "))
        for name, frozen in plan.endpoints
        if getattr(used, name) != frozen
    ]
    changed += ["its size, which --until-settled leaves open"] if until_settled else []
    if changed:
        return "exploratory", [
            f"This run departs from its frozen analysis plan in {listing(changed, most=12)}, so "
            "its findings are exploratory."
        ]
    if cases.split == "development":
        return "development", [
            "The analysis plan was frozen for development cases, so the findings stay hypotheses."
        ]
    return "confirmatory", []


def _hash(when: str, endpoints: Endpoints) -> str:
    return content_hash({"frozen_at": when, "endpoints": endpoints.model_dump(mode="json")})
