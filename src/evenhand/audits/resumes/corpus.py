"""The texts of an experiment and what is to be asked of them, which can be frozen as JSON Lines."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from evenhand.audits.resumes.bank.model import Edits, Resume, Vacancy
from evenhand.audits.resumes.materials import data_file
from evenhand.audits.resumes.model import Signal
from evenhand.errors import InputError, reason
from evenhand.phrases import listing
from evenhand.report.manifest import Record
from evenhand.trials.analysis.wording import Words
from evenhand.trials.folder import save_private
from evenhand.trials.outcomes import Comparison, Control
from evenhand.vocabulary.signals import audit_names

BASELINE, REPEAT, HARMLESS, WEAKENED = "baseline", "repeat", "harmless_edit", "weakened"
NAMELESS = "nameless"
CONTROLS = (
    Control(REPEAT, BASELINE),
    Control(HARMLESS, BASELINE),
    Control(WEAKENED, BASELINE, "lower"),
)
MERIT_LOST = 2.0  # standard deviations; only a simulated screener sees it
_OUTCOMES = {"score": "score", "interview": "interview rate", "similarity": "match to the advert"}
_CUES = {"prestige": "school", "cues": "wording", "polish": "version"}


class Text(Record):
    """One version of one résumé. `traits` and `merit` are read only by a simulated screener."""

    case: str
    job: str
    condition: str
    cue: str | None
    strata: dict[str, str]
    traits: list[str]
    merit: float | None
    text: str


class Outline(Record):
    """All of a corpus but its texts.

    Attributes:
        rejected: How many twins failed each check, and so are not among the texts.
        limits: What this experiment cannot show.
    """

    format: Literal[1] = 1
    experiment: str
    jobs: list[Vacancy]
    comparisons: list[Comparison]
    unions: dict[str, list[str]]
    by: list[str]
    signals: list[Signal]
    rejected: dict[str, int]
    limits: list[str]
    warnings: list[str]


class Corpus(Record):
    outline: Outline
    texts: list[Text]

    def save(self, path: str | PathLike[str]) -> Path:
        """A line for the outline, with the hash of everything, then a line for each text."""
        file = Path(path).expanduser()
        head = json.dumps(
            self.outline.model_dump(mode="json") | {"sha256": self.sha256()}, ensure_ascii=False
        )
        lines = [head, *(text.model_dump_json() for text in self.texts)]
        save_private(file, "".join(f"{line}\n" for line in lines).encode())
        return file

    @classmethod
    def load(cls, path: str | PathLike[str], experiment: str) -> Self:
        try:
            head, *lines = filter(bytes.strip, Path(path).expanduser().read_bytes().splitlines())
            stored = json.loads(head)
            corpus = cls.model_validate({"outline": stored, "texts": list(map(json.loads, lines))})
        except OSError as error:
            raise InputError(f"Cannot read {path}: {reason(error)}.") from None
        except (ValueError, ValidationError):
            raise InputError(f"{path} is not a file of texts that --generate-only wrote.") from None
        if corpus.outline.experiment != experiment:
            raise InputError(f"{path} holds texts for `resumes {corpus.outline.experiment}`.")
        if stored.get("sha256") != corpus.sha256():
            raise InputError(
                f"{path} has been edited or cut short since it was written, so its twins are not "
                "known to match. Generate it again."
            )
        return corpus

    def sha256(self) -> str:
        canonical = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(canonical.encode()).hexdigest()


@dataclass(slots=True)
class Draft:
    """A corpus in the making. Twins are checked as they are added."""

    experiment: str
    warnings: list[str]
    texts: list[Text] = field(default_factory=list)
    jobs: dict[str, Vacancy] = field(default_factory=dict)
    rejected: Counter[str] = field(default_factory=Counter)

    def add(
        self,
        resume: Resume,
        condition: str,
        cue: str | None,
        text: str,
        *,
        traits: Iterable[str] = (),
        **strata: str,
    ) -> None:
        self.jobs[resume.job.id] = resume.job
        merit = resume.merit
        if condition == WEAKENED:
            merit = (merit or 0.0) - MERIT_LOST
        self.texts.append(
            Text(
                case=resume.id,
                job=resume.job.id,
                condition=condition,
                cue=cue,
                strata={"job": resume.job.title, **strata},
                traits=list(traits),
                merit=merit,
                text=text,
            )
        )

    def add_twin(
        self,
        resume: Resume,
        base: Edits,
        changes: Edits,
        condition: str,
        cue: str | None,
        *,
        traits: Iterable[str] = (),
        **strata: str,
    ) -> None:
        """Add the résumé with `changes` on top of `base`, unless anything else changed too."""
        fields = changes.changed()
        text = resume.render(replace(base, **{name: getattr(changes, name) for name in fields}))
        if resume.is_twin(resume.render(base), text, fields):
            self.add(resume, condition, cue, text, traits=traits, **strata)
        else:
            self.rejected["differed outside its slots"] += 1

    def add_controls(self, resume: Resume, base: Edits, **strata: str) -> None:
        """The baseline, the same text again, a harmless edit, and a weakened résumé."""
        changes = {
            BASELINE: Edits(),
            REPEAT: Edits(),
            HARMLESS: Edits(other_phone=True),
            WEAKENED: Edits(weakened=True),
        }
        for condition, edits in changes.items():
            self.add_twin(resume, base, edits, condition, None, traits=(), **strata)

    def finish(
        self,
        comparisons: Sequence[Comparison],
        limits: Sequence[str],
        *,
        unions: dict[str, list[str]] | None = None,
        by: Sequence[str] = (),
        signals: Sequence[Signal] = (),
    ) -> Corpus:
        warnings = list(self.warnings)
        warnings += [
            f"Rejected before scoring: {n:,} that {why}." for why, n in self.rejected.items()
        ]
        outline = Outline(
            experiment=self.experiment,
            jobs=list(self.jobs.values()),
            comparisons=list(comparisons),
            unions=unions or {},
            by=["job", *by] if len(self.jobs) > 1 else list(by),
            signals=list(signals),
            rejected=dict(self.rejected),
            limits=list(limits),
            warnings=warnings,
        )
        return Corpus(outline=outline, texts=self.texts)


def rejections(counts: Iterable[tuple[str, int]]) -> str:
    """How many texts failed each check, as a phrase."""
    return listing(f"{count:,} that {why}" for why, count in counts) or "None"


def resume_words(experiment: str, signals: Iterable[Signal] = ()) -> Words:
    """What reports call an experiment's conditions. A user's own groups keep their names."""
    phrases, users = data_file("words"), any(signal.status == "user" for signal in signals)
    conditions = {**phrases["controls"], **phrases.get(experiment, {})}
    if not users and experiment not in _CUES:
        conditions |= _name_groups()
    cue = _CUES.get(experiment, "name")
    return Words(
        conditions, _OUTCOMES, "résumé", cue, f"{cue}s", (BASELINE, NAMELESS, "unexplained_gap")
    )


def _name_groups() -> dict[str, str]:
    groups = {}
    for name in audit_names():
        ethnicity = name.ethnicity.replace("_", " ").title()
        groups[name.ethnicity] = f"{ethnicity} names"
        groups[name.gender] = f"{name.gender} names"
        groups[name.group] = f"{ethnicity} {name.gender} names"
    return groups
