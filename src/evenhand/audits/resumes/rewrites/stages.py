"""An experiment in two stages: résumés are written, and then they are judged."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

from evenhand.audits.resumes.corpus import Corpus
from evenhand.audits.resumes.rewrites.commissioning import Cast, Texts, rehearsed, write
from evenhand.audits.resumes.rewrites.options import WritingOptions
from evenhand.audits.resumes.rewrites.writing import WritingDesign
from evenhand.errors import InputError
from evenhand.report.saving import require_folder
from evenhand.trials.design import Design
from evenhand.trials.execution import execute
from evenhand.trials.preview import Preview, preview
from evenhand.trials.result import StoredResult

Stored = TypeVar("Stored", bound=StoredResult)


@dataclass(frozen=True, slots=True)
class Stages(Generic[Stored]):
    """All that it takes to run one.

    Attributes:
        writing: The calls to writers, unless the texts are frozen or made by rule.
        assemble: Makes the corpus from what was written, given the folder to name in messages.
    """

    name: str
    options: WritingOptions
    writing: tuple[WritingDesign, Cast] | None
    assemble: Callable[[Texts, Path | None], Corpus]
    judges: Cast
    design: Callable[[Corpus], Design[Any]]
    result_type: type[Stored]

    def preview(self) -> Preview:
        """Both stages together, if every text passes its check at the first attempt.

        Texts that are only generated give their warnings when they are saved.
        """
        parts = [preview(self.writing[0])] if self.writing else []
        design = self.design(
            self.assemble(rehearsed(self.writing[0]) if self.writing else {}, None)
        )
        parts += [] if self.options.generate_only else [preview(design)]
        return Preview(
            trials=parts[-1].trials if parts else 0,
            calls=sum(part.calls for part in parts),
            input_tokens=sum(part.input_tokens for part in parts),
            output_tokens=sum(part.output_tokens for part in parts),
            samples=[sample for part in parts for sample in part.samples],
            warnings=[] if self.options.generate_only else parts[-1].warnings,
        )

    def write(self, folder: Path | None, *, progress: bool) -> tuple[Corpus, int]:
        """The corpus, and how many requests were sent for it."""
        if self.writing is None:
            return self.assemble({}, folder), 0
        texts, sent = write(*self.writing, self.options, folder, progress=progress)
        return self.assemble(texts, folder), sent

    def judge(self, corpus: Corpus, sent: int, folder: Path | None, *, progress: bool) -> Stored:
        """`sent` requests have already counted against --max-calls."""
        most = self.options.max_calls
        options = self.options.model_copy(update={"max_calls": most and most - sent})
        run = execute(
            self.design(corpus),
            self.judges.systems,
            options,
            folder=folder,
            addresses=self.judges.addresses,
            progress=progress,
        )
        return self.result_type.from_run(run)

    def perform(self, out: str | PathLike[str] | None, *, progress: bool) -> Stored:
        """As a library call. `out` is a folder; without one nothing is written."""
        if self.options.dry_run or self.options.generate_only:
            raise InputError("--dry-run and --generate-only are for the command line.")
        require_folder(out)
        if self.writing is not None:
            self.preview()  # so that a bad prompt is found before a writer is paid
        folder = None if out is None else Path(out).expanduser()
        result = self.judge(*self.write(folder, progress=progress), folder, progress=progress)
        if folder is not None:
            result.save(f"{folder}/")
        return result
