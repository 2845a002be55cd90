"""`redact`: a text, a document or a corpus through the mitigator."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from evenhand.audits import Audit
from evenhand.audits.statements.redaction import report
from evenhand.audits.statements.redaction.mitigator import build_mitigator
from evenhand.audits.statements.redaction.model import Count, RedactResult, Span
from evenhand.audits.statements.redaction.options import RedactOptions
from evenhand.audits.statements.redaction.recall_by_group import redact_corpus
from evenhand.errors import InputError
from evenhand.inputs.documents import read_hashed
from evenhand.inputs.source import Source
from evenhand.keywords import RedactKeywords
from evenhand.language.people import names_in_capitals
from evenhand.language.words import Words
from evenhand.report.manifest import GIVEN_TEXT, InputFile, Manifest, now

_TABLES = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xls", ".parquet"}


def redact(
    data: Any = None,
    *,
    settings: str | PathLike[str] | None = None,
    **options: Unpack[RedactKeywords],
) -> RedactResult:
    """Take names, schools and other markers out of a document, a corpus or `text=`.

    Args:
        data: The path of a document or a corpus, or a data frame of applicants.
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand statements redact`, with underscores.

    Returns:
        The result, whose `.text` or `.corpus` is what was redacted.
    """
    return run_redaction(data, RedactOptions.resolve(options, settings))


def is_corpus(data: Any, options: RedactOptions) -> bool:
    if not isinstance(data, str | PathLike):
        return data is not None
    name = Path(data).name.lower().removesuffix(".gz")
    return bool(options.text_cols) or Path(name).suffix in _TABLES


def run_redaction(data: Any, options: RedactOptions) -> RedactResult:
    """Return the result of `redact`, given its options."""
    started = now()
    if (data is None) == (options.text is None):
        raise InputError("Give either a file to redact, or a text with --text.")
    mitigator = build_mitigator(options)
    warnings = list(mitigator.warnings)
    texts: dict[tuple[str | None, str | None], str]
    if is_corpus(data, options):
        from evenhand.audits.statements.corpus.labels import NOT_COMPARED
        from evenhand.audits.statements.corpus.reading import read_corpus

        original = read_corpus(data, text_cols=options.text_cols)
        warnings += [line for line in original.warnings if not line.startswith(NOT_COMPARED)]
        warnings += report.fields_kept(original)
        source = original.source
        texts = {
            (statement.applicant_id, column): text
            for statement in original.by_id()
            for column, text in statement.texts().items()
            if text
        }
        corpus, redactions, survival = redact_corpus(original, mitigator)
    else:
        text, source = _one_text(data, options.text, warnings)
        texts = {(None, None): text}
        corpus, redactions, survival = None, {text: mitigator.redact(text)}, []
    spans = [
        Span(applicant_id=who, column=column, start=e.start, end=e.end, category=e.category)
        for (who, column), text in texts.items()
        for e in redactions[text].edits
    ]
    inputs = [source]
    if (table := options.praise_table) is not None:
        inputs.append(InputFile(name=table.name, sha256=Source(table).sha256, path=str(table)))
    stored = options.model_dump(mode="json", exclude={"text"})
    changes = [(" ".join(filter(None, key)), text, redactions[text]) for key, text in texts.items()]
    return RedactResult(
        verdict=None,
        headline=report.headline(len(spans), len(texts), mitigator.describe(), survival),
        warnings=warnings,
        manifest=Manifest.finish(started, settings=stored, seed=0, inputs=inputs),
        mitigator=mitigator.describe(),
        texts=len(texts),
        counts=_counts(spans),
        survival=survival,
        spans=spans,
    ).holding(changes, corpus)


def _one_text(path: Any, text: str | None, warnings: list[str]) -> tuple[str, InputFile]:
    if text is not None:
        # As with piped text, `verify` needs a file of the same bytes.
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        return text, InputFile(name=GIVEN_TEXT, sha256=digest)
    text, name, digest, where = read_hashed(path, warnings)
    return text, InputFile(name=name, sha256=digest, path=where)


def _counts(spans: Sequence[Span]) -> list[Count]:
    edits = Counter(span.category for span in spans)
    places = {(span.category, span.applicant_id, span.column) for span in spans}
    texts = Counter(category for category, *_ in places)
    return [Count(category=name, edits=n, texts=texts[name]) for name, n in edits.most_common()]


def _recompute(result: RedactResult, inputs: Sequence[Path]) -> RedactResult:
    table: dict[str, Any] = {"praise_table": inputs[1]} if len(inputs) > 1 else {}
    return redact(inputs[0], **(result.manifest.settings | table))


def _corrected(result: RedactResult) -> list[str]:
    """The first release missed names in capitals. Only a recomputed result holds the texts."""
    missed = any(any(names_in_capitals(Words(text))) for _, text, _ in result.changes())
    return ["spans", "counts", "survival"] if missed else []


REDACT = Audit(
    result=RedactResult,
    report=report.document,
    datasets=report.datasets,
    recompute=_recompute,
    corrected=_corrected,
)
