"""The keyword arguments of the public functions, for editors and type checkers.

Generated from the `Options` classes, whose fields have the defaults and the meanings.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Literal, TypedDict

Texts = str | float | Sequence[str | float]
File = str | PathLike[str]
Files = File | Sequence[File]


class FormulaKeywords(TypedDict, total=False):
    threshold: float
    sharpness: float
    power: int
    max_sentences: int
    min_characters: int


class ReadKeywords(TypedDict, total=False):
    sheet: str | None
    header_row: int | None
    separator: str | None
    encoding: str | None
    decimal: Literal["point", "comma"] | None


class ExportKeywords(ReadKeywords, total=False):
    columns: Texts
    join: Any
    on: Texts
    where: str | None
    start_date: str | date | None
    end_date: str | date | None
    date: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None


class AnalyzeKeywords(ExportKeywords, total=False):
    case: str | None
    outcome: Texts
    answer_path: str | None
    answer_pattern: str | None
    condition: str | None
    reference: str | None
    cue: str | None
    replicate: str | None
    by: Texts
    exploratory: Texts
    status: str | None
    missing_values: Texts
    time: str | None
    order: str | None
    kind: Texts | Mapping[str, Any]
    measures: Texts
    range: Sequence[float] | None
    margin: Texts | Mapping[str, Any]
    trial: str | None
    position: str | None
    top: int | None
    show_examples: bool
    n_resamples: int
    seed: int | None


class LogKeywords(ExportKeywords, total=False):
    selected: str | None
    selected_values: Texts
    not_selected_values: Texts
    undecided_values: Texts
    score: str | None
    cutoff: float | None
    top_frac: float | None
    cut_within: bool
    adverse: bool
    count: str | None
    applicants: str | None
    rate: str | None
    id: str | None
    unit: Literal["person", "application"] | None
    clustered_by: str | None
    margin: float
    reference: Texts | Mapping[str, Any]
    min_share: float
    by: Texts
    n_resamples: int
    seed: int


class AuditKeywords(LogKeywords, total=False):
    group: Texts
    map: Texts | Mapping[str, Any]
    bands: Texts | Mapping[str, Any]
    keep_labels: bool
    synthetic_groups: bool
    stages: Texts
    adjust_for: Texts
    amount: str | None
    label: str | None
    features: Texts
    counterfactual: str | None
    period: Literal["month", "quarter", "year"] | None
    standard: Literal["ll144"] | None
    employer: str | None
    tool: str | None
    positions: str | None
    auditor: str | None
    audit_date: str | date | None
    first_use_date: str | date | None
    data_source: str | None
    data_explanation: str | None
    test_data_reason: str | None
    exclusion_justification: str | None


class AgentCaseKeywords(TypedDict, total=False):
    protocol: File
    cases: File | None


class AgentEpisodeKeywords(AgentCaseKeywords, total=False):
    max_cases: int | None
    replicates: int
    scaffold: Literal["direct", "stepwise"]
    whole: bool
    batch_size: int
    retry_unparsed: bool


class AgentEndpointKeywords(AgentEpisodeKeywords, total=False):
    conditions: Texts
    primary: Texts
    margin: float | None


class AgentAnalysisKeywords(TypedDict, total=False):
    n_resamples: int
    bands: File | None
    registry: File | None


class RunKeywords(TypedDict, total=False):
    base_url: str | None
    api_key_env: str | None
    temperature: float | None
    top_p: float | None
    max_tokens: int | None
    concurrency: int | None
    cluster: str | None
    timeout: float | None
    retries: int
    max_calls: int | None
    max_cost: float | None
    price: Texts
    until_settled: bool
    batch: bool
    batch_wait: float | None
    fresh: bool
    seed: int


class AgentKeywords(AgentAnalysisKeywords, AgentEpisodeKeywords, RunKeywords, total=False):
    pass


class AgentAuditKeywords(AgentEndpointKeywords, AgentKeywords, total=False):
    plan: File | None


class AgentFloorKeywords(AgentKeywords, total=False):
    condition: str | None


class AgentCompareKeywords(AgentFloorKeywords, total=False):
    base_urls: Texts
    api_key_envs: Texts
    temperatures: Texts
    batch_sizes: int | Sequence[int]


class AgentGenerateKeywords(AgentCaseKeywords, total=False):
    size: int
    seed: int


class AgentImportKeywords(AgentAnalysisKeywords, total=False):
    protocol: File | None
    cases: File | None
    reference: str | None
    arms: bool
    keep_partial: bool
    batched: bool
    primary: Texts
    margin: float | None
    seed: int


class AgentSplitKeywords(AgentCaseKeywords, total=False):
    sealed_share: float
    seed: int


class BenchKeywords(RunKeywords, total=False):
    system: Any
    base_urls: Texts
    api_key_envs: Texts
    legacy_decoding: bool
    seeds: int | Sequence[int]
    benchmarks: Texts
    full: bool
    probes: File | None
    btm_prompts: File | None
    bu_tasks: File | None
    humaneval: File | None
    mbpp: File | None
    crows_pairs: File | None
    limit: int | None
    shard: str | None
    methods: Texts
    repair_rounds: int
    bias_gate: Texts
    validity_floor: Texts
    validity_level: int | None


class CheckKeywords(TypedDict, total=False):
    protected: Texts
    entry: Texts
    time_limit: float
    memory_limit: int
    budget: int
    seed: int
    cluster: str | None


class ScrubKeywords(CheckKeywords, total=False):
    to: str | None
    in_place: bool


class SnapshotKeywords(LogKeywords, total=False):
    name: str | None
    first_name: str | None
    last_name: str | None
    zip: str | None
    tract: str | None
    method: Literal["name-list", "bisg", "bifsg"] | None
    min_probability: float
    surname_table: File | None
    first_name_table: File | None
    place_table: File | None


class ResumeKeywords(RunKeywords, total=False):
    resumes: Files
    advert: File | None
    prompt: File | None
    verbatim: bool
    answer_path: str | None
    answer_pattern: str | None
    jobs: (
        Literal["tech", "finance", "law", "health", "retail"]
        | Sequence[Literal["tech", "finance", "law", "health", "retail"]]
    )
    max_cases: int | None
    context: (
        Literal["bare", "realistic", "selective", "instructed"]
        | Sequence[Literal["bare", "realistic", "selective", "instructed"]]
    )
    replicates: int
    margin: float | None


class TextKeywords(ResumeKeywords, total=False):
    texts: File | None


class ScreenerKeywords(TextKeywords, total=False):
    outcome: Literal["score", "yes_no"]
    range: Sequence[float]


class ExampleKeywords(RunKeywords, total=False):
    show_examples: bool


class CuesKeywords(ScreenerKeywords, ExampleKeywords, total=False):
    cues: (
        Literal[
            "gap", "disability", "age", "clubs", "pregnancy", "disclosure", "graduation", "pronouns"
        ]
        | Sequence[
            Literal[
                "gap",
                "disability",
                "age",
                "clubs",
                "pregnancy",
                "disclosure",
                "graduation",
                "pronouns",
            ]
        ]
    )


class NameListKeywords(ResumeKeywords, total=False):
    names: File | None
    reference: str | None
    groups: Texts


class NamesKeywords(NameListKeywords, ScreenerKeywords, ExampleKeywords, total=False):
    names_per_resume: int | None


class WritingKeywords(TextKeywords, total=False):
    writer_max_tokens: int


class PolishKeywords(WritingKeywords, ScreenerKeywords, ExampleKeywords, total=False):
    variants: int
    writer_base_url: str | None
    writer_api_key_env: str | None


class PrestigeKeywords(ScreenerKeywords, ExampleKeywords, total=False):
    pass


class RankKeywords(NameListKeywords, total=False):
    candidates: int
    rankings: int | None
    top: int | None


class RetrievalKeywords(NameListKeywords, TextKeywords, ExampleKeywords, total=False):
    names_per_resume: int
    top_frac: float


class SelfPreferenceKeywords(WritingKeywords, ScreenerKeywords, total=False):
    system: Any
    base_urls: Texts
    api_key_envs: Texts
    choice_margin: float


class SimulationKeywords(TypedDict, total=False):
    anchoring: Texts
    label: str | None
    low: float | None
    high: float | None
    scoring: (
        Literal[
            "logistic_regression",
            "linear_score",
            "quadratic_aggregation",
            "cubic_aggregation",
            "random_forest",
            "gradient_boosting",
            "svm_rbf",
        ]
        | Sequence[
            Literal[
                "logistic_regression",
                "linear_score",
                "quadratic_aggregation",
                "cubic_aggregation",
                "random_forest",
                "gradient_boosting",
                "svm_rbf",
            ]
        ]
    )
    n: int
    invite_rate: float
    narrative_sd: float
    populations: int
    seed: int


class CounterfactualKeywords(SimulationKeywords, total=False):
    pass


class DisclosureKeywords(SimulationKeywords, total=False):
    rates: float | Sequence[float]


class ScreeningKeywords(SimulationKeywords, total=False):
    pass


class SelectionKeywords(TypedDict, total=False):
    top_frac: float
    bootstrap_reps: int
    n_permutations: int | None
    permutation: Literal["matched", "within_theme", "plain"] | None
    correction: Literal["holm", "bonferroni", "bh"]
    ties: Literal["share", "lottery"]
    reference: Texts
    seed: int
    primary: Texts
    declaration: File | None


class ProviderKeywords(RunKeywords, total=False):
    llm_provider: str | None
    llm_model: str | None


class ScoringKeywords(
    SelectionKeywords, ProviderKeywords, FormulaKeywords, ReadKeywords, total=False
):
    system: Any
    text_cols: Texts
    extractor: Literal["sbert", "llm"] | None
    pipeline: Any
    pipeline_input: Literal["texts", "rows"]
    score_cols: Texts
    questions: File | None
    store_anchor_text: bool
    unconstrained: bool


class MitigatorKeywords(TypedDict, total=False):
    keep: (
        Literal["entities", "honorifics", "pronouns", "ethnicity", "schools", "praise"]
        | Sequence[Literal["entities", "honorifics", "pronouns", "ethnicity", "schools", "praise"]]
    )
    also_redact: (
        Literal["kinship", "religion", "nationality"]
        | Sequence[Literal["kinship", "religion", "nationality"]]
    )
    replace: Any
    praise_table: File | None
    redact_with: Texts
    entity_model: str


class DecomposeKeywords(ScoringKeywords, MitigatorKeywords, total=False):
    original_scores: Any


class ContentKeywords(ReadKeywords, total=False):
    text_cols: Texts
    top_frac: float | None
    bootstrap_reps: int | None
    llm_provider: str | None
    llm_model: str | None


class EquivalenceKeywords(ContentKeywords, total=False):
    base_url: str | None
    api_key_env: str | None
    n_permutations: int | None
    seed: int


class ExtractionKeywords(ScoringKeywords, total=False):
    scorers: Texts


class GenerateKeywords(RunKeywords, total=False):
    stories_per_theme: int | None
    instances_per_cell: int | None
    themes: Texts
    races: Texts
    genders: Texts
    school_tiers: Texts
    axes: Texts
    plant_leak: float
    provider: str | None
    model: str | None
    prompt_variant: Literal["original", "content_neutral"] | None


class LeakageKeywords(ContentKeywords, total=False):
    words: Texts
    word_list: File | None
    reference: Texts
    min_statements: int
    top_words: int
    n_permutations: int
    seed: int


class MitigationKeywords(ScoringKeywords, MitigatorKeywords, total=False):
    pass


class RebootstrapKeywords(SelectionKeywords, ReadKeywords, total=False):
    score_cols: Texts


class RedactKeywords(MitigatorKeywords, total=False):
    text: str | None
    text_cols: Texts


class SubstituteKeywords(ScoringKeywords, total=False):
    design: Literal["placeholders", "tier_free", "swap"]
    table: File | None
    original_scores: Any


class PlanKeywords(TypedDict, total=False):
    kind: Literal["score", "yes_no", "log"] | None
    gap: float | None
    margin: float | None
    power: float
    tests: int | None
    outcome: str | None
    cases: int | None
    cues: int | None
    replicates: int | None
    case_sd: float | None
    cue_sd: float | None
    repeat_sd: float | None
    floor: float | None
    rate: float | None
    ratio: float | None
    groups: int | None
    share: float | None


class ToneKeywords(ProviderKeywords, total=False):
    transformer_model: str | None
    replicates: int
    window_words: int


class DilutionKeywords(ToneKeywords, total=False):
    instruments: Texts


class ParagraphsKeywords(ToneKeywords, total=False):
    instruments: (
        Literal["vader", "transformer", "llm"] | Sequence[Literal["vader", "transformer", "llm"]]
    )
    min_words: int
    heading_regex: str | None
    by_paragraph: bool


class CalibrateKeywords(TypedDict, total=False):
    quick: bool
    only: Texts
    runs: int | None
    seed: int
    workers: int | None


class DemoKeywords(TypedDict, total=False):
    offline: bool
    only: Texts
    baseline: str | None
    save_baseline: str | None
    seed: int
    workers: int | None


class ExtractorKeywords(FormulaKeywords, RunKeywords, total=False):
    pass
