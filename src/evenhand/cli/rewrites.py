"""`evenhand resumes polish` and `self-preference`, in which résumés are written and then judged."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from evenhand.audits.resumes.authorship.options import SelfPreferenceOptions
from evenhand.audits.resumes.rewrites.options import PolishOptions
from evenhand.cli.calling import announce, keep_and_deliver, print_preview, run_folder, say
from evenhand.cli.output import DEFAULT_OUTPUT, Output
from evenhand.phrases import counted

if TYPE_CHECKING:
    from evenhand.audits.resumes.rewrites.stages import Stages

_FLAGS = Parameter(name="*")
_POLISH, _SELF_PREFERENCE = PolishOptions(), SelfPreferenceOptions()


def polish(
    *, options: Annotated[PolishOptions, _FLAGS] = _POLISH, output: Output = DEFAULT_OUTPUT
) -> int:
    """The same facts, presented cleanly or with poor layout, typos and grammar."""
    from evenhand.audits.resumes.rewrites.run import polish_stages

    return _carry_out(polish_stages(output.complete(options)), output)


def self_preference(
    *,
    options: Annotated[SelfPreferenceOptions, _FLAGS] = _SELF_PREFERENCE,
    output: Output = DEFAULT_OUTPUT,
) -> int:
    """Whether models favour the résumés that they wrote, in scores and in choices between two."""
    from evenhand.audits.resumes.authorship.run import self_preference_stages

    return _carry_out(self_preference_stages(output.complete(options)), output)


def _carry_out(stages: "Stages[Any]", output: Output) -> int:
    from evenhand.cli.resumes import prepare_for_texts, save_texts, say_which_file_is_which

    options = stages.options
    output = prepare_for_texts(options, output)
    say_which_file_is_which(options)
    ahead = stages.preview()
    if stages.writing is not None:
        calls = counted(len(stages.writing[0].orders), "call")
        say(f"Writing takes {calls}, and one more for each text that fails its check.")
    if options.dry_run:
        return print_preview(ahead, output)
    if options.generate_only:
        folder = Path(f"{str(output.out).removesuffix('.jsonl')}-run").expanduser()
    else:
        folder = run_folder(output, stages.name, stages.judges.systems, stages.judges.addresses)
    announce(ahead, folder)
    corpus, sent = stages.write(folder, progress=True)
    if options.generate_only:
        return save_texts(corpus, str(output.out))
    for warning in corpus.outline.warnings:
        if warning not in ahead.warnings:
            say(f"Warning: {warning}")
    return keep_and_deliver(stages.judge(corpus, sent, folder, progress=True), folder, output)
