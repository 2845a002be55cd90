"""What the two audits of texts share: how they open a corpus, and what they say of it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from evenhand.audits.statements.companions import stored_runs
from evenhand.audits.statements.content.options import TextOptions
from evenhand.audits.statements.corpus.model import TEMPLATES, Corpus
from evenhand.audits.statements.corpus.naming import SYNTHETIC, TWINS, is_synthetic
from evenhand.audits.statements.corpus.reading import read_corpus
from evenhand.errors import InputError
from evenhand.phrases import counted
from evenhand.report.document import Paragraph
from evenhand.report.result import Result


class TextResult(Result):
    """`stories` is the number of sets of twins, where the statements come in such sets."""

    statements: int
    stories: int | None
    generator: str | None

    @property
    def stem(self) -> str:
        return self.kind.removeprefix("statements_")

    def companions(self, folder: Path) -> dict[str, bytes | None]:
        return stored_runs(folder)

    def notices(self, themes: Iterable[str | None]) -> list[str]:
        """Only a corpus that was made for a test has twins."""
        return [SYNTHETIC] if self.stories or is_synthetic(self.generator, themes) else []

    def subtitle(self) -> str:
        twins = f" in {counted(self.stories, 'set')} of twins" if self.stories else ""
        written = f", written {'from' if self.generator == TEMPLATES else 'by'} {self.generator}"
        size = counted(self.statements, "statement")
        return f"{self.manifest.inputs[0].name}: {size}{twins}{written * bool(self.generator)}"

    def terms(self) -> list[Paragraph]:
        theme = "A theme is the kind of story that a statement tells."
        return [Paragraph(f"{theme} {TWINS}" if self.stories else theme)]


def open_corpus(data: Any, options: TextOptions) -> Corpus:
    if data is None and options.corpus is None:
        raise InputError(
            "Name the statements with --corpus FILE. To make some, use "
            "`evenhand statements generate --out corpus.jsonl`."
        )
    source = options.corpus if data is None else data
    corpus = read_corpus(source, text_cols=options.text_cols, options=options)
    if not any(len(corpus.levels(axis)) > 1 for axis in corpus.axes):
        raise InputError(
            f"{corpus.source.name} has no groups to compare. Give at least two in `stratum`, or "
            "in a column named like stratum_race or prot_age."
        )
    return corpus
