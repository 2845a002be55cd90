"""Each applicant's scores, from a run or from an earlier score file joined to the corpus."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from typing import Any, Self

from evenhand.audits.statements.audits.design import (
    CHANGED,
    ORIGINAL,
    Scores,
    ScoresById,
    ScoringDesign,
    SubstituteDesign,
)
from evenhand.audits.statements.audits.model import Scoring
from evenhand.audits.statements.audits.options import ScoringOptions
from evenhand.audits.statements.audits.scorers import Scorer
from evenhand.audits.statements.corpus.labels import named_applicants
from evenhand.audits.statements.corpus.model import Corpus
from evenhand.audits.statements.scoring.questions import QUESTIONS, TOTAL
from evenhand.audits.statements.selection.model import (
    BASELINE,
    SCORE,
    STRIPPED,
    SUBSTITUTED,
)
from evenhand.audits.statements.selection.reading import ScoreFile, read_scores
from evenhand.errors import InputError
from evenhand.phrases import listing, quoted
from evenhand.shell import shell_word
from evenhand.trials.runner import replay
from evenhand.trials.stored import Run, reading, store_file

_STATUSES = ("ok", "refused", "truncated", "unparsed", "failed", "pending")
_CAUSES = {
    "refused": "declined to score",
    "truncated": "was cut off on",
    "unparsed": "gave no usable number for",
    "failed": "raised an error or gave no reply for",
    "pending": "has not yet been asked about",
}


@dataclass(frozen=True, slots=True)
class ScoredRun(Scores):
    """One scorer's run over one corpus."""

    run: Run

    @classmethod
    def of(cls, run: Run) -> Self:
        assert isinstance(run.design, ScoringDesign)
        return cls(run.trials, run.design.materials, run.look, run)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        with reading(store_file(path)) as (_, plan):
            designs = {design.kind: design for design in ScoringDesign.__subclasses__()}
        if plan.kind not in designs:
            raise InputError(f"{path} is a run of kind {plan.kind!r}, which scored no statements.")
        return cls.of(replay(path, designs[plan.kind]))

    def score_file(self) -> ScoreFile:
        """Return the stored scores as `rebootstrap` takes them, a column for each version."""
        changed = SUBSTITUTED if isinstance(self.run.design, SubstituteDesign) else STRIPPED
        endings, names = {ORIGINAL: "", CHANGED: changed}, self.names()
        parts = [
            self.scores(version, {name + endings[version]: name for name in names})
            for version in self.materials.texts
        ]
        assert self.run.store is not None
        simulated = [f"{s.name} is a simulated system." for s in self.run.systems if s.simulated]
        warnings, references = [*simulated, *self.warnings()], self.materials.references
        applicants, stopping = self.applicants(*parts), self.run.stopping
        return ScoreFile(applicants, self.run.store, warnings, references, self.look, stopping)

    def record(self) -> Scoring:
        counts = Counter[str](trial.status for trial in self.run.trials)
        return Scoring(
            corpus=self.materials.corpus,
            generator=self.materials.generator,
            scorer=self.materials.asking.settings,
            system=self.run.systems[0],
            trials={"planned": len(self.run.trials)}
            | {status: counts[status] for status in _STATUSES},
            usage=self.run.usage,
            plan_sha256=self.run.plan.sha256,
        )

    def warnings(self, declared: datetime | None = None) -> Iterator[str]:
        yield from self.materials.warnings
        # The run's own summary of failures quotes an error message, which may quote a statement.
        yield from (line for line in self.run.warnings if " got no reply, " not in line)
        yield from self.failures()
        if declared and (first := self.run.usage.first_call) and first < declared:
            yield "Scoring began before the declaration was written, so it was no advance plan."

    def failures(self) -> Iterator[str]:
        lacking = defaultdict(list)
        for trial in sorted(self.run.trials, key=lambda trial: (trial.condition, trial.status)):
            if trial.status != "ok":
                lacking[trial.status, trial.condition].append(trial.case)
        for (status, version), ids in lacking.items():
            which = "the changed text of " if version == CHANGED else ""
            scorer = listing(system.name for system in self.run.systems)
            yield f"{scorer} {_CAUSES[status]} {which}{named_applicants(ids)}."


def read_earlier(data: Any, corpus: Corpus, scorer: Scorer, options: ScoringOptions) -> ScoreFile:
    """Refuse scores that are of other applicants, or plainly from the other extractor."""
    earlier = read_scores(data, options.score_cols, options)
    name, rows = earlier.source.name, {s.applicant_id: s for s in earlier.applicants}
    if None in rows:
        raise InputError(f"{name} needs an applicant_id in every row, to be joined to the corpus.")
    ids = {s.applicant_id for s in corpus}
    strays = [
        f"{named_applicants(stray)} only in {where}"
        for stray, where in (
            (ids - rows.keys(), corpus.source.name),
            (set(map(str, rows)) - ids, name),
        )
        if stray
    ]
    if strays:
        raise InputError(f"The ids do not join: {listing(strays)}. Use the scores of this corpus.")
    if unlike := [
        s.applicant_id
        for s in corpus
        for row in [rows[s.applicant_id]]
        if any(s.groups.get(axis, group) != group for axis, group in row.groups.items())
        or (row.seed_key and s.theme and row.seed_key != s.theme)
    ]:
        raise InputError(
            f"{name} and {corpus.source.name} give different groups or themes for "
            f"{named_applicants(unlike)}. Use the scores of this corpus."
        )
    if scorer.scores:
        matching(earlier, scorer.scores)
    theirs = _extractor_of(earlier)
    if theirs and scorer.variant in {"sbert", "llm"} - {theirs}:
        raise InputError(
            f"The _total in {name} is that of the {theirs} extractor, but {scorer.variant} would "
            f"score the changed texts. Use the same one: --extractor {shell_word(theirs)}."
        )
    return earlier


def matching(earlier: ScoreFile, given: Sequence[str]) -> dict[str, str]:
    """For each of the scorer's scores that the file also has, the file's column."""
    columns = list(earlier.applicants[0].scores)
    matched = {name: name for name in given if name in columns}
    if not matched and list(given) == [SCORE] and (BASELINE in columns or len(columns) == 1):
        matched = {SCORE: BASELINE if BASELINE in columns else columns[0]}
    if not matched:
        raise InputError(
            f"{earlier.source.name} has {listing(map(quoted, columns))}, but the scorer gives "
            f"{listing(map(quoted, given))}. Use the same scorer, or choose with --score-cols."
        )
    return matched


def earlier_scores(earlier: ScoreFile, given: Sequence[str]) -> tuple[dict[str, str], ScoresById]:
    """By column, the scorer's name for it; and the scores. A sole score keeps the file's name."""
    matched = matching(earlier, given)
    names = {(SCORE if column == BASELINE else column): name for name, column in matched.items()}
    return names, {
        str(row.applicant_id): {column: row.scores[matched[name]] for column, name in names.items()}
        for row in earlier.applicants
    }


def _extractor_of(earlier: ScoreFile) -> str | None:
    """The embedding variant totals its scores, and the language model their squares."""
    fits = {"sbert": 1, "llm": 2}
    for row in earlier.applicants:
        *parts, total = (row.scores.get(key) for key in (*QUESTIONS, TOTAL))
        known = [part for part in parts if part is not None]
        if total is not None and len(known) == len(parts):
            fits = {
                name: power
                for name, power in fits.items()
                if math.isclose(sum(part**power for part in known), total, abs_tol=1e-9)
            }
    return next(iter(fits)) if len(fits) == 1 else None
