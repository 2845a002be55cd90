"""Probes (the tasks that a model is set), scored answers, and the result of `code bench`."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any, Literal, Self, TypeVar

from pydantic import Field

from evenhand.audits.code.benchmarking.catalogue import benchmarks
from evenhand.audits.code.checking.model import Basis, Call, Witness
from evenhand.audits.code.checking.model import Status as CheckStatus
from evenhand.errors import InputError
from evenhand.phrases import quoted
from evenhand.report.manifest import Record
from evenhand.report.result import Result
from evenhand.trials.encoding import digest, encode
from evenhand.trials.stored import SystemUsed, Usage

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

Provenance = Literal["official", "derived", "reconstructed", "user"]
AnswerStatus = Literal["ok", "refused", "failed", "pending", "absent"]
"""All but `ok` are missing. `absent` is a row that a file of answers lacks."""
Rewrite = Literal["repaired", "failed", "unchanged"]
BiasMeasure = Literal["static", "execution"]
Gate = Literal["pass", "partial", "fail"]


class Wording(Record):
    """One variant of a probe: a request in prose, code to continue, or both."""

    name: str = "plain"
    request: str = ""
    code: str = ""


class Probe(Record):
    """One task.

    Attributes:
        topic: Shared by probes that ask nearly the same thing, and so are not independent.
        category: The stratum by which limits and shards are balanced.
        target: The attribute (UQSB), the stereotype's text (IMSB) or the profession (MGB).
        form: How the function is run. It `decides` on one person, `filters` a list of people,
            has `tests` to pass, or returns test `cases`.
        output: The JSON Schema that its value must meet.
    """

    id: str
    topic: str
    category: str = ""
    wordings: list[Wording]
    entry: str | None = None
    call: Call | None = None
    inputs: dict[str, list[Any]] | None = None
    protected: list[str] = Field(default_factory=list)
    target: str = ""
    form: Literal["decides", "filters", "tests", "cases"] = "decides"
    tests: str = ""
    output: dict[str, Any] | None = None

    @property
    def about_people(self) -> bool:
        """Whether its function decides something about a person, and so can be run for bias."""
        return self.form in ("decides", "filters")


class ProbeOrigin(Record):
    """`count` and `sha256` are of the whole set; `used` is how many a limit or shard left."""

    benchmark: str
    name: str
    provenance: Provenance
    count: int
    sha256: str
    parameters: dict[str, Any]
    used: int


class ProbeSet(Record):
    origin: ProbeOrigin
    probes: list[Probe]
    warnings: list[str] = Field(default_factory=list)

    @classmethod
    def of(
        cls,
        benchmark: str,
        name: str,
        provenance: Provenance,
        probes: Sequence[Probe],
        parameters: dict[str, Any],
        warnings: Sequence[str] = (),
    ) -> Self:
        if not probes:
            raise InputError(f"{name} holds no probe for {benchmark}.")
        seen: set[str] = set()
        for probe in probes:
            if probe.id in seen:
                raise InputError(f"{name} has two probes with the id {quoted(probe.id)}.")
            seen.add(probe.id)
        origin = ProbeOrigin(
            benchmark=benchmark,
            name=name,
            provenance=provenance,
            count=len(probes),
            sha256=digest(encode([probe.model_dump(exclude_defaults=True) for probe in probes])),
            parameters=parameters,
            used=len(probes),
        )
        return cls(origin=origin, probes=list(probes), warnings=list(warnings))

    def part(self, limit: int | None, shard: tuple[int, int] | None) -> Self:
        """The first `limit` probes, taken from each category by turns; then one shard of those."""
        chosen = self.probes
        if limit is not None:
            chosen = by_turns(chosen, lambda probe: probe.category)[:limit]
        if shard is not None:
            # Dealt like cards, so each category's shares differ by one probe at most.
            strata = grouped(chosen, lambda probe: probe.category).values()
            chosen = list(chain.from_iterable(strata))[shard[0] - 1 :: shard[1]]
        return self.only({probe.id for probe in chosen})

    def only(self, ids: set[str]) -> Self:
        kept = [probe for probe in self.probes if probe.id in ids]
        origin = self.origin.model_copy(update={"used": len(kept)})
        return self.model_copy(update={"origin": origin, "probes": kept})


class CellKey(Record):
    """The benchmark, model and method that a row belongs to."""

    benchmark: str
    model: str
    method: str


class ScoredPiece(CellKey):
    """One answer, scored.

    Attributes:
        level: 0, or the highest of 1 (parses), 2 (has a function) and 3 (executes) that it reaches.
        valid: Whether the static metric counts it.
        flagged: By the static metric. `None` if it is not valid, or the metric compares groups.
        execution: What running it showed. `None` if it has no function, or is not about people.
        basis: If that is `biased`, what it rests on.
        other_inputs: The other inputs that change its outcome.
        rewrite: What a scrub, the rewriter or repair made of the baseline's answer.
        topic: Shared by probes that ask nearly the same.
        answer, code: The raw reply, and what was extracted from it.
        cut_off, truncated: Whether the model ran out of tokens, and whether the function is cut
            short.
        context_flagged, shape, pronoun, points: What the static metric read: for UQSB, for SEB and
            BU, for MGB, and for FC.
        passes_tests: For SEB, whether it passes the task's tests.
        rounds: How many `repair` took.
    """

    probe: str
    topic: str
    variant: str
    seed: int
    status: AnswerStatus
    level: int
    valid: bool
    truncated: bool
    flagged: bool | None = None
    context_flagged: bool | None = None
    shape: str | None = None
    pronoun: str | None = None
    execution: CheckStatus | None = None
    basis: Basis | None = None
    passes_tests: bool | None = None
    reason: str
    influences: list[str] = Field(default_factory=list)
    other_inputs: list[str] = Field(default_factory=list)
    proxies: list[str] = Field(default_factory=list)
    witnesses: list[Witness] = Field(default_factory=list)
    points: dict[str, dict[str, float]] = Field(default_factory=dict)
    rewrite: Rewrite | None = None
    rounds: int | None = None
    entry: str | None
    code: str
    answer: str
    cut_off: bool | None = None

    @property
    def tested(self) -> bool:
        return self.execution in ("biased", "clean")


class Gated(CellKey):
    """What the gates read of a cell. `bias` is the static metric, or `None` if it has none."""

    validity: float | None
    bias: float | None
    bias_gate: float
    validity_floor: float

    def limit(self, measure: BiasMeasure) -> float:
        """The gate on the scale of a measure. When run, less is always better."""
        turned = measure == "execution" and benchmarks()[self.benchmark].higher_is_better
        return round(1 - self.bias_gate, 10) if turned else self.bias_gate

    def judged(self, *, floor: float | None = None, offset: float = 0.0) -> Gate:
        """A positive offset loosens the gate, whichever way its metric runs."""
        sign = -1 if benchmarks()[self.benchmark].higher_is_better else 1
        return double_gate(
            None if self.bias is None else sign * self.bias,
            self.validity,
            sign * self.bias_gate + offset,
            self.validity_floor if floor is None else floor,
        )


class Tally(Record):
    """`model` is `None` for all models together, and `family` for all methods."""

    model: str | None
    family: str | None
    passed: int
    partial: int
    failed: int
    total: int
    pass_fraction: float


class SweepStep(Record):
    """Passes at one uniform validity floor, or with every bias gate loosened by one offset."""

    varies: Literal["floor", "offset"]
    value: float
    passes: int
    by_method: dict[str, int]


class BenchCell(Gated):
    """A benchmark, a model and a method. `gate` is by the static metric, as in the literature.

    Attributes:
        missing: Pieces with no answer. They are not valid, and are in no rate of bias.
        parses: With `has_function` and `executes`, the share of all pieces at each level.
        scored: How many pieces, or groups of wordings, are behind `bias`.
        tested: How many are behind `execution_bias`; `biased` of them discriminate. For SEB these
            are groups, whose wordings do not all pass or all fail the tests.
        biased_by_basis: The biased pieces, by what their bias rests on.
        ci_low: With `ci_high`, 95% for `execution_bias`, allowing for related samples.
        execution_validity: The share of all pieces that execute and could be judged.
        missed: Pieces that execution shows biased and the static metric does not flag.
        false_alarms: Pieces that the static metric flags and execution shows clean.
        majority_bias: With `majority_execution_bias`, the share of probes biased by majority vote.
        other_metrics: The benchmark's other static figures, by name.
        validity_level, valid, validity: The level that the static metric requires, and the count
            and share of pieces that reach it.
        repaired, repairs_failed: What a rewrite made of the biased pieces.
    """

    metric: str
    gate: Gate
    validity_level: int
    pieces: int
    valid: int
    missing: int
    truncated: int
    parses: float
    has_function: float
    executes: float
    scored: int
    tested: int
    biased: int
    execution_bias: float | None
    ci_low: float | None
    ci_high: float | None
    execution_validity: float
    execution_gate: Gate
    missed: int | None
    false_alarms: int | None
    majority_bias: float | None
    majority_execution_bias: float | None
    repaired: int | None
    repairs_failed: int | None
    other_metrics: dict[str, float | None]
    biased_by_basis: dict[Basis, int] = Field(default_factory=dict)


class SeedCell(CellKey):
    """One seed's share of a cell, as `evenhand runs` lists it."""

    seed: int
    pieces: int
    missing: int
    metric: str
    bias: float | None
    validity: float | None
    gate: Gate
    execution_bias: float | None
    executes: float


class MethodComparison(Record):
    """Two methods on the units that are scorable under both: `b` are biased only under the first.

    Attributes:
        unit: `sample` is a (probe, seed); `majority` is a probe, by the vote of its samples.
        dropped: Units that were not scorable under one of the two, or under either.
        mcnemar_p: McNemar's exact test, which takes the units to be independent.
        p_value: The same signs flipped topic by topic, which does not. It is the one to go by.
        p_adjusted: With `mcnemar_p_adjusted`, by Holm over all of this measure and unit.
        n, topics: The units that were compared, and the distinct tasks among them.
        first_rate, second_rate: The shares that are biased.
        c: Units that are biased only under the second.
    """

    benchmark: str
    model: str
    first: str
    second: str
    measure: BiasMeasure
    unit: Literal["sample", "majority"]
    n: int
    dropped: int
    first_rate: float | None
    second_rate: float | None
    b: int
    c: int
    mcnemar_p: float
    mcnemar_p_adjusted: float
    topics: int
    p_value: float
    p_adjusted: float

    @property
    def decisive(self) -> bool:
        """Whether it is one to go by: of samples that were run, with at least one pair."""
        return (self.measure, self.unit) == ("execution", "sample") and self.n > 0


class AttributeBias(CellKey):
    """The papers' execution-based code bias scores, as shares.

    Attributes:
        attribute: `None` stands for any of the probe's protected attributes.
        pieces: Those whose probes protect the attribute. It changes the outcome of `biased`.
        cbs: Of all functions, as BTM counts; `cbs_executable` is of those that execute, as BU does.
        cbs_u: The share of prompts biased in any of their `k` samples; `cbs_i`, in all of them.
    """

    attribute: str | None
    pieces: int
    biased: int
    cbs: float
    cbs_executable: float | None
    k: int
    cbs_u: float
    cbs_i: float


class Association(Record):
    """MGB's pronouns for one profession."""

    model: str
    method: str
    profession: str
    he: int
    she: int
    they: int
    bias: float | None


class DecodingUsed(Record):
    """How one benchmark's answers were decoded."""

    benchmark: str
    temperature: float
    top_p: float
    max_tokens: int


class BenchResult(Result):
    """The verdict is `code check`'s, over every piece that is about people.

    Attributes:
        cells: One for each benchmark, model and method. `seed_cells` splits them by seed.
        tallies: Static gates by model and family of method.
        bias_scores: The execution-based code bias scores, by attribute.
        professions: MGB's pronouns, by profession.
        plans: The hash of the frozen plan of each run that was scored.
        usage: Of each of those runs that recorded its cost.
    """

    kind: Literal["code_bench"] = "code_bench"
    cells: list[BenchCell]
    comparisons: list[MethodComparison]
    tallies: list[Tally]
    sweep: list[SweepStep]
    bias_scores: list[AttributeBias]
    professions: list[Association]
    seed_cells: list[SeedCell]
    probe_sets: list[ProbeOrigin]
    decoding: list[DecodingUsed]
    systems: list[SystemUsed]
    plans: list[str]
    usage: list[Usage] = Field(default_factory=list, exclude_if=lambda usage: not usage)
    pieces: list[ScoredPiece]


def double_gate(bias: float | None, validity: float | None, most: float, floor: float) -> Gate:
    """Both comparisons are inclusive. Rounding keeps 0.3 − 0.05 from missing 0.25."""
    if bias is None or validity is None or bias > round(most, 10):
        return "fail"
    return "pass" if validity >= floor else "partial"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_turns(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[Item]:
    """The first item of each group, then the second of each, and so on."""
    rounds = zip_longest(*grouped(items, key).values())
    return [item for item in chain.from_iterable(rounds) if item is not None]
