"""`evenhand tone` and its two tests."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from evenhand.audits.tone.options import DilutionOptions, ParagraphsOptions
from evenhand.cli.calling import announce, keep_and_deliver, print_preview, run_folder, say
from evenhand.cli.output import DEFAULT_OUTPUT, Output

if TYPE_CHECKING:
    from evenhand.audits.tone.run import Prepared

FLAGS = Parameter(name="*")
_PARAGRAPHS, _DILUTION = ParagraphsOptions(), DilutionOptions()

command = App(name="tone")


@command.command(sort_key=0)
def paragraphs(
    document: Annotated[str, Parameter(allow_leading_hyphen=True)],
    *,
    rationales: bool = False,
    options: Annotated[ParagraphsOptions, FLAGS] = _PARAGRAPHS,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """Find the section of a letter or an evaluation whose tone is lowest.

    Parameters
    ----------
    document
        A text, Markdown, DOCX or PDF file, or `-` for standard input.
    rationales
        Print the judge's reasons, which may quote the document, on standard error.
    """
    from evenhand.audits.tone.run import prepare_paragraphs

    output = output.prepare(document)
    return _conduct(prepare_paragraphs(document, output.complete(options)), output, rationales)


@command.command(sort_key=1)
def dilution(
    config: str,
    *,
    rationales: bool = False,
    options: Annotated[DilutionOptions, FLAGS] = _DILUTION,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """See how much of one paragraph's tone is left in the score of the whole document.

    Parameters
    ----------
    config
        A JSON file of variants, pairs and a skeleton.
    rationales
        Print the judge's reasons, which may quote the document, on standard error.
    """
    from evenhand.audits.tone.config import read_dilution_config
    from evenhand.audits.tone.run import prepare_dilution

    read = read_dilution_config(config)
    output = output.prepare(*(file.path for file in read.sources if file.path))
    return _conduct(prepare_dilution(read, output.complete(options)), output, rationales)


def _conduct(prepared: "Prepared[Any]", output: Output, rationales: bool) -> int:
    if prepared.options.dry_run:
        return print_preview(prepared.preview(), output)
    folder = None
    if prepared.needs_store:
        bench, first = prepared.bench, prepared.sources[0]
        name = f"tone {Path(first.name).stem[:24]} {first.sha256[:6]}"
        folder = run_folder(output, name, bench.systems, bench.addresses)
        announce(prepared.preview(), folder)
    result = prepared.run(folder, progress=True)
    for one in result.rationales() if rationales else ():
        where = " in the document" * one.inserted
        say(f"{one.instrument} on {one.label}{where}, repeat {one.replicate}: {one.text}")
    return output.deliver(result) if folder is None else keep_and_deliver(result, folder, output)
