"""`evenhand statements redact`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from evenhand.audits.statements.redaction.options import RedactOptions
from evenhand.cli.command import audit_command
from evenhand.cli.output import Output, refuse_overwriting, say
from evenhand.errors import InputError
from evenhand.phrases import printable

if TYPE_CHECKING:
    from evenhand.audits.statements.redaction.model import RedactResult


@audit_command
def redact(
    file: Annotated[
        str | None, Parameter(alias=("--corpus", "--document"), allow_leading_hyphen=True)
    ] = None,
    *,
    show: int = 1,
    options: RedactOptions,
    output: Output,
) -> int:
    """Remove names, schools and other markers, and show what changed.

    `--out X.txt` writes the redacted text and `--out X.jsonl` the redacted corpus. A folder gets
    that beside the report, which holds no applicant text.

    Parameters
    ----------
    file
        A document (text, Markdown, DOCX or PDF; `-` for standard input), or a corpus or table.
    show
        How many texts to show with their edits.
    """
    from evenhand.audits.statements.redaction.run import is_corpus, run_redaction

    suffix = ".jsonl" if is_corpus(file, options) else ".txt"
    if options.writes_texts(output.out):
        target: Path | None = Path(str(output.out)).expanduser()
        if not str(output.out).lower().endswith(suffix):
            kind = "corpus" if suffix == ".jsonl" else "text"
            raise InputError(
                f"Cannot write a redacted {kind} to {output.out}: end the name in {suffix}."
            )
        output = output.model_copy(update={"out": None})
    elif target := (folder := output.folder()) and folder / f"redacted{suffix}":
        refuse_overwriting(target, [file] if file else [])

    result = run_redaction(file, options)
    if target is not None:
        _write(result, target)
    if not output.as_json:
        _show_changes(result, show)
    status = output.deliver(result)
    if target is not None:
        say(f"Wrote {target}")
    return status


def _write(result: "RedactResult", target: Path) -> None:
    from evenhand.trials.folder import save_private

    if result.corpus is not None:
        result.corpus.save(target)
        return
    save_private(target, f"{result.text}\n".encode(errors="replace"))


def _show_changes(result: "RedactResult", most: int) -> None:
    """Braces mark each edit, so that the view needs no colour."""
    from rich.console import Console
    from rich.text import Text

    def safe(text: str) -> str:
        return "\n".join(map(printable, text.expandtabs(4).split("\n")))

    console = Console(highlight=False)
    for label, original, redaction in result.changes()[: max(most, 0)]:
        view, at = Text(), 0
        for edit in redaction.edits:
            view.append(safe(original[at : edit.start]) + "{")
            view.append(safe(original[edit.start : edit.end]), "red")
            view.append(" → ").append(safe(edit.replacement), "bold green").append("}")
            at = edit.end
        view.append(safe(original[at:]))
        title = Text(f"Edits to {printable(label)}" if label else "Edits", "bold")
        console.print(title, view, "", sep="\n", width=min(console.width, 100))
        if result.corpus is None:
            console.print(Text("Redacted", "bold"))
            console.print(Text(safe(redaction.text)), "", sep="\n", soft_wrap=True)
