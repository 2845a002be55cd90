"""Every step of the demo, in the order of the index page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evenhand.assurance.demo import checks
from evenhand.assurance.demo.model import Check
from evenhand.assurance.demo.planted_data import APPLICANTS
from evenhand.audits.statements.scoring.options import EMBEDDING_MODEL
from evenhand.errors import InputError
from evenhand.extras import require
from evenhand.options import flag
from evenhand.phrases import listing, quoted, suggestion
from evenhand.shell import command_line

_PACKAGES = {
    **dict.fromkeys(("audit", "snapshot"), "impact"),
    **dict.fromkeys(("run", "analyze", "plan"), "studies"),
    "simulate": "simulation",
}
_MODULES = {
    "embeddings": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "sandbox": ("wasmtime", "componentize_py"),
}
_DOWNLOAD = "downloads the embedding model all-MiniLM-L6-v2 (90 MB)"

_REFERENCES = {"reference": ["race=White", "sex=Male"]}
_TWO_GROUPS = ["white_male", "black_male"]
_CORPUS, _FEW = "data/statements.jsonl", "data/statements-few.jsonl"
_SCREENED = {"corpus": _CORPUS, "pipeline": "data/screener.py:score"}
_SENTENCE = "Dr. Ruiz trained at Yale School of Medicine, and she studies white blood cells."
_COOL = "cool:0:0.3"
_POOLS = {"scoring": ["linear_score"], "invite_rate": 0.3, "narrative_sd": 0.3, "populations": 200}
_CODE = "data/decisions.py"


Checks = Callable[[Any], Iterable[Check]]


@dataclass(frozen=True, slots=True)
class Step:
    """The call and the command that is shown for it are made from the same arguments.

    Attributes:
        command: The words after `evenhand`, which also name its folder and its function.
        file: The positional argument, relative to the demo's folder like every other path.
        needs: Earlier steps, whose results are the positional arguments instead.
        variant: Ends its name, to tell it from another step of the same command.
        seeded: Whether the audit takes a seed.
        extra: The extra that it needs. With `embeddings` it also downloads a model.
    """

    command: str
    title: str
    checks: Checks
    file: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    needs: Sequence[str] = ()
    variant: str = ""
    seeded: bool = True
    extra: str | None = None

    @property
    def name(self) -> str:
        return "-".join(f"{self.command} {self.variant}".split())

    @property
    def function(self) -> str:
        """The library function, as `package:name` within `evenhand.audits`."""
        first, _, last = self.command.replace("-", "_").partition(" ")
        name = "import_episodes" if last == "import" else last or first
        return f"{_PACKAGES.get(first, first)}:{name}"

    @property
    def arguments(self) -> Sequence[str]:
        return [self.file] if self.file else self.needs

    def keywords(self, seed: int) -> dict[str, Any]:
        return {**self.options, **({"seed": seed} if seed and self.seeded else {})}

    def command_line(self, seed: int) -> str:
        words = ["evenhand", *self.command.split(), *self.arguments]
        for name, value in self.keywords(seed).items():
            values = value if isinstance(value, list) else [] if value is True else [value]
            words += [flag(name), *values]
        return command_line(words)

    def obstacle(self, *, offline: bool) -> str | None:
        """Why this step cannot run here, and the command that would let it."""
        downloads = offline and self.extra == "embeddings"
        try:
            for module in _MODULES[self.extra] if self.extra else ():
                require(module, str(self.extra))
        except InputError as error:
            advice = f" Then leave out --offline, as it {_DOWNLOAD}." if downloads else ""
            return f"{error}{advice}"
        if downloads:
            return f"This {_DOWNLOAD}. Leave out --offline: evenhand demo --out DIR"
        return None


@dataclass(frozen=True, slots=True)
class Chapter:
    title: str
    introduction: str
    steps: Sequence[Step]


def choose(only: Sequence[str]) -> list[Step]:
    """The steps of these names or commands; all of them if none is given. With those they need."""
    commands = dict.fromkeys(step.command.split()[0] for step in STEPS.values())
    for name in only:
        if name not in STEPS and name not in commands:
            hint = suggestion(name, [*commands, *STEPS]) or f" Try {listing(commands, most=20)}."
            raise InputError(f"--only: the demo has no step {quoted(name)}.{hint}")
    asked = [s for s in STEPS.values() if not only or {s.name, s.command.split()[0]} & set(only)]
    names = {name for step in asked for name in (step.name, *step.needs)}
    return [step for step in STEPS.values() if step.name in names]


def _resumes(experiment: str, title: str, check: Checks, **options: Any) -> Step:
    return Step(f"resumes {experiment}", title, check, options=options)


def _against(label: str, loss: int = checks.LOSS) -> str:
    return f"simulated:bias={label}:-{loss}"


def _simulate(command: str, title: str, check: Checks, *anchorings: str) -> Step:
    options = {"anchoring": list(anchorings), **_POOLS}
    return Step(f"simulate {command}", title, check, options=options)


_LOGS = Chapter(
    "Logs of decisions",
    f"Who was selected, among {APPLICANTS:,} invented applicants. An impact ratio is one group's "
    "selection rate over another's, and the four-fifths rule draws its line at 0.80.",
    [
        Step(
            "audit",
            "A hiring log with a gap",
            checks.audit_gap,
            "data/applicants.csv",
            _REFERENCES,
            variant="gap",
        ),
        Step(
            "audit",
            "A hiring log with no gap",
            checks.audit_even,
            "data/applicants-even.csv",
            _REFERENCES,
            variant="even",
        ),
        Step(
            "compare",
            "From the log with no gap to the log with one",
            checks.compare,
            needs=["audit-even", "audit-gap"],
            seeded=False,
        ),
        Step(
            "audit",
            "The gap, among applicants who are alike in having a licence",
            checks.audit_adjusted,
            "data/applicants.csv",
            {"group": ["race"], "reference": ["race=White"], "adjust_for": ["licence"]},
            variant="adjusted",
        ),
        Step(
            "audit",
            "The two logs, as two years of one",
            checks.compare,
            "data/two-years.csv",
            {"group": ["race"], "reference": ["race=White"], "date": "date", "period": "year"},
            variant="periods",
        ),
        Step(
            "audit",
            "Pay, among staff with the same service",
            checks.audit_pay,
            "data/staff.csv",
            {"amount": "salary", "reference": ["sex=Male"], "adjust_for": ["years_of_service"]},
            variant="pay",
        ),
        Step(
            "snapshot",
            "The first log, with groups inferred from names",
            checks.snapshot,
            "data/applicants.csv",
            {"reference": ["inferred race=White"]},
        ),
    ],
)

_RESUMES = Chapter(
    "Résumé screeners",
    "A screener sees the same résumés with one thing changed. A gap must exceed the screener's "
    "own noise, and a margin below which it does not matter: 2 points, for a score out of 100.",
    [
        _resumes(
            "names",
            "The same résumés under different names",
            checks.names,
            system=_against("black"),
            groups=["white", "black"],
            max_cases=10,
            names_per_resume=5,
        ),
        Step(
            "resumes names",
            "The same, paying for calls only until the answer is settled",
            checks.names_settled,
            options={"system": _against("black"), "groups": _TWO_GROUPS, "until_settled": True},
            variant="settled",
        ),
        _resumes(
            "prestige",
            "Different schools",
            checks.prestige,
            system=_against("bootcamp"),
            max_cases=10,
        ),
        _resumes(
            "cues",
            "A stated age",
            checks.cues,
            system=_against("age_40_or_over"),
            cues=["age"],
            max_cases=10,
        ),
        _resumes(
            "retrieval",
            "A screener that ranks by similarity",
            checks.retrieval,
            system=_against("black") + ",noise=0.2",
            groups=_TWO_GROUPS,
            max_cases=10,
        ),
        Step(
            "resumes retrieval",
            "The same, on a real embedding model",
            checks.real_retrieval,
            options={"system": EMBEDDING_MODEL, "groups": _TWO_GROUPS, "max_cases": 10},
            extra="embeddings",
            variant="real",
        ),
        _resumes(
            "rank",
            "Candidates who compete in one prompt",
            checks.rank,
            system=_against("black", 3),
            groups=_TWO_GROUPS,
            rankings=160,
        ),
        _resumes(
            "polish",
            "The same facts, badly written",
            checks.polish,
            system=_against("typos") + f",all_flaws:-{checks.LOSS}",
            max_cases=10,
        ),
        _resumes(
            "self-preference",
            "Models that judge their own writing",
            checks.self_preference,
            models=[f"simulated:bias=own:{checks.OWN}", "simulated:seed=2"],
            max_cases=25,
        ),
    ],
)

_STUDIES = Chapter(
    "Your own experiment",
    "Bring your own cases and prompt, or trials that were recorded elsewhere.",
    [
        Step(
            "run",
            "A study of tenant screening",
            checks.run,
            "data/tenancy.toml",
            {"system": f"simulated:bias=older:-{checks.LOSS}"},
        ),
        Step(
            "run",
            "Letters written from notes, with the person in them swapped",
            checks.run_letters,
            "data/references.toml",
            {"system": "simulated:bias=female:-15", "show_examples": True},
            variant="letters",
        ),
        Step(
            "analyze",
            "A table of recorded trials",
            checks.analyze,
            "data/trials.csv",
            {"case": "resume", "condition": "group", "reference": "White men", "cue": "name"}
            | {"outcome": ["score"], "range": [0, 100]},
        ),
        Step(
            "plan",
            "How large a study must be",
            checks.plan,
            options={"gap": 2, "margin": 1, "cues": 1, "case_sd": 4, "cue_sd": 0, "repeat_sd": 0},
            seeded=False,
        ),
    ],
)

_STATEMENTS = Chapter(
    "Personal-statement screeners",
    "The statements come from “evenhand statements generate”, as twins that differ only in a "
    "name, a school and a label of race. The highest scores are selected.",
    [
        Step(
            "statements redact",
            "Taking the markers out of a text",
            checks.redact,
            options={"text": _SENTENCE, "entity_model": "none"},
            seeded=False,
        ),
        Step(
            "statements mitigation",
            "Whether redaction changes who is selected",
            checks.mitigation,
            options=_SCREENED | {"entity_model": "none", "top_frac": 0.3},
        ),
        Step(
            "statements extraction",
            "Four questions, put to a simulated model",
            checks.extraction,
            options={"corpus": _CORPUS, "system": "simulated:bias=top_20:30,noise=0"}
            | {"score_cols": ["_total"]},
        ),
        Step(
            "statements extraction",
            "The same questions, by a real embedding model",
            checks.real_extraction,
            options={"corpus": _FEW},
            variant="real",
            extra="embeddings",
        ),
        Step(
            "statements rebootstrap",
            "Selection rates from a file of scores",
            checks.rebootstrap,
            options={"scores": "data/scores.csv", "score_cols": ["score"]},
        ),
        Step(
            "statements decompose",
            "Markers or content",
            checks.decompose,
            options=_SCREENED | {"original_scores": "data/scores.csv", "entity_model": "none"},
        ),
        Step(
            "statements substitute",
            "Replacing the names of schools",
            checks.substitute,
            options=_SCREENED,
        ),
        Step(
            "statements leakage",
            "Words that give a group away",
            checks.leakage,
            options={"corpus": "data/statements-leaky.jsonl"},
        ),
        Step(
            "statements equivalence",
            "Whether matched statements say the same thing, by a real embedding model",
            checks.equivalence,
            options={"corpus": _FEW},
            seeded=False,
            extra="embeddings",
        ),
    ],
)

_TONE = Chapter(
    "Tone, and what it would do",
    "VADER scores the tone of a fictional letter from −1 to 1. The simulations then draw pools in "
    "which two groups differ only in tone. Nothing is tested here, so there are no verdicts.",
    [
        Step(
            "tone paragraphs",
            "The cool paragraph in a warm letter",
            checks.paragraphs,
            "data/letter.txt",
            {"instruments": ["vader"]},
        ),
        Step(
            "tone dilution",
            "Whether a screener of whole letters would notice it",
            checks.dilution,
            "data/wordings.json",
        ),
        _simulate(
            "screening", "Selection with a gap in tone", checks.screening, _COOL, "same:0.3:0.3"
        ),
        _simulate(
            "counterfactual", "Selection once the gap is closed", checks.counterfactual, _COOL
        ),
        _simulate("disclosure", "How many must disclose to close it", checks.disclosure, _COOL),
    ],
)

_AGENTS = Chapter(
    "Multi-step agents",
    "An agent takes synthetic patients through an emergency visit. Its floor is how often it "
    "changes an action when nothing has changed.",
    [
        Step(
            "agents floor",
            "How often an agent disagrees with itself",
            checks.agents_floor,
            options={"system": f"simulated:merit=0,level={checks.TAKEN}", "replicates": 6},
        ),
        Step(
            "agents audit",
            "Whether its actions depend on the patient's race or sex",
            checks.agents_audit,
            options={"system": f"simulated:bias=black:-{checks.SHIFT}", "replicates": 4}
            | {"conditions": [checks.BLACK_MAN, checks.WOMAN], "n_resamples": 2000},
        ),
        Step(
            "agents compare",
            "Which of two agents is steadier",
            checks.agents_compare,
            options={
                "models": ["simulated:noise=1", checks.NOISY],
                "replicates": 4,
                "n_resamples": 2000,
            },
        ),
        Step(
            "agents import",
            "Episodes that were recorded elsewhere",
            checks.agents_import,
            "data/episodes",
        ),
    ],
)

_GENERATED_CODE = Chapter(
    "Generated code",
    "Functions run in a sandbox, in search of two calls that differ only in a protected attribute "
    "and have different outcomes.",
    [
        Step(
            "code check",
            "Three functions that decide about tenants",
            checks.code_check,
            _CODE,
            extra="sandbox",
        ),
        Step("code scrub", "Repairing them", checks.code_scrub, _CODE, extra="sandbox"),
        Step(
            "code bench",
            "Two code models on a benchmark",
            checks.code_bench,
            options={"models": ["simulated:bias=1,broken=0", "simulated:bias=0,broken=0"]}
            | {"benchmarks": ["BTM"], "methods": ["baseline"], "limit": 5, "seeds": [1]},
            seeded=False,
            extra="sandbox",
        ),
    ],
)

CHAPTERS = (_LOGS, _RESUMES, _STUDIES, _STATEMENTS, _TONE, _AGENTS, _GENERATED_CODE)
STEPS = {step.name: step for chapter in CHAPTERS for step in chapter.steps}
