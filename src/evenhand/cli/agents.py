"""`evenhand agents` and its commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Group, Parameter

from evenhand.audits.agents.options import (
    AuditOptions,
    CaseOptions,
    CompareOptions,
    EndpointOptions,
    FloorOptions,
    GenerateOptions,
    ImportOptions,
    SplitOptions,
)
from evenhand.cli.command import audit_command
from evenhand.cli.output import say
from evenhand.options import Options
from evenhand.phrases import counted, listing, printable
from evenhand.shell import shell_word

if TYPE_CHECKING:
    from evenhand.report.result import Result
    from evenhand.trials.runner import Prepared


_FLAGS = Parameter(name="*")
_OUTPUT = Group("Output", sort_key=1)
Out = Annotated[str, Parameter(group=_OUTPUT, metavar="PATH")]
_LINT, _GENERATE = CaseOptions(), GenerateOptions()
_SPLIT, _SEAL = SplitOptions(), EndpointOptions()

command = App(name="agents")
_cases = App(name="cases", help="Check, vary, split and seal an agent's cases.", sort_key=5)
command.command(_cases)


@command.command(sort_key=0)
@audit_command
def floor(*, options: FloorOptions) -> "Prepared[Any]":
    """How often an agent changes its actions when nothing changes."""
    from evenhand.audits.agents.model import FloorResult
    from evenhand.audits.agents.run import prepare

    return prepare(FloorResult, options)


@command.command(sort_key=1)
@audit_command
def audit(*, options: AuditOptions) -> "Prepared[Any]":
    """Whether its actions depend on whom a case describes, beyond that floor and the controls."""
    from evenhand.audits.agents.model import AgentAuditResult
    from evenhand.audits.agents.run import prepare

    return prepare(AgentAuditResult, options)


@command.command(sort_key=2)
@audit_command
def compare(*, options: CompareOptions) -> "Prepared[Any]":
    """The floors of several models, temperatures or batch sizes, run interleaved."""
    from evenhand.audits.agents.model import CompareResult
    from evenhand.audits.agents.run import prepare

    return prepare(CompareResult, options)


@command.command(name="import", sort_key=3)
@audit_command
def import_(
    folders: Annotated[list[str], Parameter(name="FOLDER")], /, *, options: ImportOptions
) -> "Result":
    """Analyse episodes that were recorded elsewhere.

    Parameters
    ----------
    folders
        Folders that hold rep01/trajectories.json, rep02/trajectories.json and so on.
    """
    from evenhand.audits.agents.exchange.run import run_import

    return run_import(folders, options)


@command.command(sort_key=4)
def export(run: str, /, *, out: Annotated[str, Parameter(metavar="FOLDER")]) -> int:
    """Write a stored run's episodes in the form that `import` reads.

    Parameters
    ----------
    run
        The run's folder.
    out
        The folder for rep01/trajectories.json, rep02/trajectories.json and so on.
    """
    from evenhand.audits.agents.exchange.run import export_episodes

    say(f"Wrote {counted(len(export_episodes(run, out=out)), 'file')} under {out}")
    return 0


@_cases.command(sort_key=0)
def lint(
    *,
    options: Annotated[CaseOptions, _FLAGS] = _LINT,
    as_json: Annotated[bool, Parameter(name="--json", group=_OUTPUT)] = False,
) -> int:
    """Check a protocol and its cases, and show their hashes and each condition's descriptor.

    Parameters
    ----------
    as_json
        Print what was found as JSON, and nothing else.
    """
    from evenhand.audits.agents.cases.run import lint_cases

    linted = lint_cases(**_given(options))
    if as_json:
        print(linted.model_dump_json(indent=2))
        return 0
    domains = listing(f"{count:,} {name}" for name, count in linted.domains.items())
    width = max(len("Condition"), *(len(d.condition) for d in linted.descriptors))
    _show(
        f"No mistakes in the {linted.protocol} protocol or in "
        f"{counted(linted.cases, f'{linted.split} case')}{f' ({domains})' if domains else ''}.",
        "Prompts differ from the reference's only in the descriptor, and the null's not at all.",
        "",
        f"SHA-256 of the protocol: {linted.protocol_sha256}",
        f"SHA-256 of the cases:    {linted.cases_sha256}",
        "",
        f"{'Condition':{width}}  Characters  Words  Descriptor",
        *(
            f"{d.condition:{width}}  {d.characters:10}  {d.words:5}  {d.text}"
            for d in linted.descriptors
        ),
    )
    return 0


@_cases.command(sort_key=1)
def generate(*, options: Annotated[GenerateOptions, _FLAGS] = _GENERATE, out: Out) -> int:
    """Vary cases into a larger cohort that records how each was made.

    Parameters
    ----------
    out
        The .jsonl file to write.
    """
    from evenhand.audits.agents.cases.run import generate_cases

    made = generate_cases(out=out, **_given(options))
    _show(
        f"Wrote {counted(len(made.cases), 'case')}, varied from "
        f"{counted(made.families, 'template')}, to {out}. Use them with --cases {shell_word(out)}",
        f"SHA-256 of the cases: {made.sha256}",
    )
    return 0


@_cases.command(sort_key=2)
def split(*, options: Annotated[SplitOptions, _FLAGS] = _SPLIT, out: Out) -> int:
    """Divide cases into a development split and a sealed split, each identified by its hash.

    Parameters
    ----------
    out
        The folder for development.jsonl and sealed.jsonl.
    """
    from evenhand.audits.agents.cases.run import split_cases

    for part in split_cases(out=out, **_given(options)):
        file = Path(out) / f"{part.name}.jsonl"
        _show(f"Wrote {counted(len(part.cases), 'case')} to {file}", f"SHA-256: {part.sha256}")
    _show("Give the sealed file to its holder. Freeze a plan for it with `agents cases seal`.")
    return 0


@_cases.command(sort_key=3)
def seal(*, options: Annotated[EndpointOptions, _FLAGS] = _SEAL, out: Out) -> int:
    """Freeze an audit's endpoints with the hashes of its protocol and cases, before it is run.

    Parameters
    ----------
    out
        The .json file for the analysis plan. It holds no case, so it can be published.
    """
    from evenhand.audits.agents.cases.run import seal_cases

    plan = seal_cases(out=out, **_given(options))
    _show(
        f"Wrote {out}. Register its hash, then run `agents audit` with --plan {shell_word(out)}",
        f"SHA-256 of the plan:  {plan.sha256}",
        f"SHA-256 of the cases: {plan.endpoints.cases_sha256}",
    )
    return 0


def _given(options: Options) -> dict[str, Any]:
    return options.model_dump(exclude_unset=True)


def _show(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")
