"""`agents import` and `agents export`: episodes recorded elsewhere, and a stored run's own."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

from evenhand.audits import Audit
from evenhand.audits.agents.analysis.estimates import case_pairing
from evenhand.audits.agents.analysis.grid import AnalysisSpec, Grid
from evenhand.audits.agents.bands.reader import read_banding
from evenhand.audits.agents.cases.model import CaseSet
from evenhand.audits.agents.cases.reader import read_cases
from evenhand.audits.agents.design.schedules import DESIGNS, recorded
from evenhand.audits.agents.episodes import Episode
from evenhand.audits.agents.exchange.discovery import Replicate, find_replicates
from evenhand.audits.agents.exchange.layout import FILE_NAME, file_content
from evenhand.audits.agents.exchange.reader import Loaded, load, read_episodes
from evenhand.audits.agents.model import ImportResult
from evenhand.audits.agents.options import ImportOptions
from evenhand.audits.agents.protocol.files import BUNDLED, LARGER, require_among
from evenhand.audits.agents.protocol.model import Protocol
from evenhand.audits.agents.protocol.reader import read_protocol
from evenhand.audits.agents.report.document import agent_datasets, agent_document
from evenhand.audits.agents.run import attached, build_result, corrected, reattached
from evenhand.errors import InputError, reason
from evenhand.keywords import AgentImportKeywords
from evenhand.phrases import counted, listing, quoted
from evenhand.report.manifest import Manifest, now
from evenhand.shell import shell_word
from evenhand.trials.analysis.report import experiment_findings
from evenhand.trials.design import MAIN
from evenhand.trials.folder import save_private
from evenhand.trials.result import simulated_notices
from evenhand.trials.runner import replay
from evenhand.trials.stored import fingerprint, reading, store_file

Place = str | PathLike[str]


def import_episodes(
    *folders: Place, settings: Place | None = None, **options: Unpack[AgentImportKeywords]
) -> ImportResult:
    """Return the analysis of folders of `rep01/trajectories.json`, `rep02/...` and so on.

    Args:
        settings: A TOML file of options. Those given here override it.
        **options: The flags of `evenhand agents import`, with underscores.
    """
    return run_import(folders, ImportOptions.resolve(options, settings))


def export_episodes(run: str | PathLike[str], *, out: str | PathLike[str]) -> list[Path]:
    """Write a file for each replicate of the run in a folder, under a folder for each arm.

    Returns the files. They hold every answer, so only their owner can read them.
    """
    with reading(store_file(run)) as (_, plan):
        if plan.kind not in DESIGNS:
            raise InputError(f"{run} is a run of kind {plan.kind!r}, not of an agent.")
    stored = replay(run, DESIGNS[plan.kind])
    episodes, setup = recorded(stored)
    members = defaultdict(list)
    for episode in sorted(episodes, key=lambda e: (e.replicate, e.case, e.condition)):
        members[episode.arm, episode.replicate].append(episode)
    home, files = Path(out).expanduser(), {}
    numbers = sorted({episode.replicate for episode in episodes})
    width = max(2, len(str(numbers[-1])))
    for place, arm in enumerate(setup.arms, 1):
        label = re.sub(r"[\W_]+", "-", arm.name.lower())[:60].strip("-")
        folder = home / f"{place:02}-{label}" if len(setup.arms) > 1 else home
        for number in numbers:
            content = file_content(stored, setup, arm, members[arm.name, number])
            files[folder / f"rep{number:0{width}}" / FILE_NAME] = json.dumps(content, indent=1)
    try:
        for other in home.rglob(FILE_NAME):
            if other not in files or stored.plan.sha256.encode() not in other.read_bytes():
                raise InputError(
                    f"{home} already holds other episodes, such as {other}. Choose an empty folder."
                )
        for file, text in files.items():
            save_private(file, f"{text}\n".encode())
    except OSError as error:
        raise InputError(f"Cannot write {home}: {reason(error)}.") from None
    return list(files)


def run_import(folders: Sequence[Place], options: ImportOptions) -> ImportResult:
    return _analyse(*find_replicates(folders), options)


def _analyse(
    replicates: Sequence[Replicate], skipped: Sequence[str], options: ImportOptions
) -> ImportResult:
    started = now()
    files = [(replicate, load(replicate)) for replicate in replicates]
    if any(file.provenance.until_settled for _, file in files):
        raise InputError(
            "These episodes are from a run with --until-settled, and their files do not hold its "
            "looks, which its tests must allow for. Use `evenhand analyze` on the run's own folder."
        )
    protocol = _protocol(files, options)
    cases = _cases(files, protocol, options)
    require_among(options.primary, protocol.actions, "an action", where="--primary")
    imported, rows, warnings = read_episodes(files, protocol, options)
    arms = list(dict.fromkeys(episode.arm for episode in imported))
    if options.arms and len(arms) < 2:
        raise InputError(
            f"--arms compares folders of replicates, and only {quoted(arms[0])} holds episodes. "
            "Give another folder, or leave --arms out."
        )
    episodes = imported
    warnings += _warnings(files, episodes, protocol, cases, skipped)
    if len(arms) > 1:
        episodes = _one_condition(episodes, options.reference, protocol)
        if left := len(imported) - len(episodes):
            warnings.append(
                f"The files hold several models, so only their floors in "
                f"{quoted(episodes[0].condition)} are compared. To audit the other "
                f"{counted(left, 'episode')}, import one model's folders at a time."
            )
    spec = AnalysisSpec(
        protocol,
        cases,
        reference=options.reference if len(arms) == 1 else None,
        arms=arms if len(arms) > 1 else (),
        primary_actions=options.primary,
        margin=options.margin,
        banding=read_banding(options, protocol, cases),
        n_resamples=options.n_resamples,
        seed=options.seed,
        own_wording=all(file.provenance.protocol_sha256 == protocol.sha256 for _, file in files),
    )
    settings = options.model_dump(mode="json")
    inputs = [fingerprint(r.path).model_copy(update={"name": r.name}) for r in replicates]
    inputs += attached(settings)
    simulated = [name for _, file in files for name in file.provenance.simulated]
    return build_result(
        ImportResult,
        episodes,
        spec,
        subject=listing((arm for arm in arms if arm != MAIN), most=4) or "Imported episodes",
        manifest=Manifest.finish(started, settings=settings, seed=options.seed, inputs=inputs),
        warnings=warnings,
        notices=simulated_notices(simulated),
        rows=rows,
        skipped=list(skipped),
    )


def _protocol(files: Sequence[Loaded], options: ImportOptions) -> Protocol:
    named = sorted({file.provenance.protocol or BUNDLED[0] for _, file in files})
    if options.protocol is None and (len(named) > 1 or named[0] not in BUNDLED):
        raise InputError(
            f"These episodes followed {listing(map(quoted, named))}. Name the protocol to read "
            "them by, with --protocol FILE."
        )
    return read_protocol(options.protocol or named[0])


def _cases(files: Sequence[Loaded], protocol: Protocol, options: ImportOptions) -> CaseSet | None:
    """Unless they are named, the bundled cases are used only if the files give their hash."""
    if options.cases is not None:
        return read_cases(options.cases, protocol)
    hashes = {file.provenance.cases_sha256 for _, file in files}
    if protocol.cases not in BUNDLED or None in hashes:
        return None
    run = {row.vignette_id for _, file in files for row in file.trajectories}
    cases = read_cases(None, protocol)
    if not run <= cases.by_id.keys():
        cases = read_cases(LARGER[protocol.cases], protocol)
    cases = cases.only(run)
    return cases if hashes == {cases.sha256} else None


def _one_condition(
    episodes: Sequence[Episode], reference: str | None, protocol: Protocol
) -> list[Episode]:
    """The episodes of a condition that every arm has."""
    by_arm = defaultdict(set)
    for episode in episodes:
        by_arm[episode.arm].add(episode.condition)
    shared = sorted(set.intersection(*by_arm.values()))
    wanted = reference or (shared[0] if len(shared) == 1 else protocol.reference)
    if wanted not in shared:
        fix = f" Give --reference {listing(map(shell_word, shared), last='or')}." if shared else ""
        raise InputError(
            f"The files hold episodes of {listing(map(quoted, by_arm))}, and not all of them have "
            f"the condition {quoted(wanted)}, so their floors cannot be compared.{fix}"
        )
    return [episode for episode in episodes if episode.condition == wanted]


def _warnings(
    files: Sequence[Loaded],
    episodes: Sequence[Episode],
    protocol: Protocol,
    cases: CaseSet | None,
    skipped: Sequence[str],
) -> Iterator[str]:
    if skipped:
        yield f"Not read, since the folder is not a numbered replicate: {listing(skipped, most=4)}."
    if {file.provenance.protocol_sha256 for _, file in files} - {None, protocol.sha256}:
        yield "The episodes were run under another version of this protocol."
    conditions = {episode.condition for episode in episodes}
    if len(conditions) > 1 and (unknown := sorted(conditions - set(protocol.all_conditions))):
        yield f"Not in the protocol, so not taken as controls: {listing(map(quoted, unknown))}."
    if cases and (absent := sorted({episode.case for episode in episodes} - cases.by_id.keys())):
        yield f"{cases.name} has no labels for {listing(map(quoted, absent), most=4)}."
    if len(conditions) > 1 and any(episode.position is None for episode in episodes):
        yield (
            "The files do not say in which order the conditions ran. If they ran in blocks, a "
            "difference between them is confounded with time."
        )


def _reopened(
    result: ImportResult, inputs: Sequence[Path]
) -> tuple[list[Replicate], ImportOptions]:
    options = ImportOptions.resolve(reattached(result.manifest.settings, inputs))
    names = [file.name.rsplit("/", 2) for file in result.manifest.inputs[: result.rows.files]]
    replicates = [Replicate(path, *name[:2]) for path, name in zip(inputs, names, strict=False)]
    return replicates, options


def _recompute(result: ImportResult, inputs: Sequence[Path]) -> ImportResult:
    replicates, options = _reopened(result, inputs)
    return _analyse(replicates, result.skipped, options)


def _trials(result: ImportResult, inputs: Sequence[Path]) -> Grid:
    replicates, options = _reopened(result, inputs)
    files = [(replicate, load(replicate)) for replicate in replicates]
    protocol = _protocol(files, options)
    spec = AnalysisSpec(protocol, _cases(files, protocol, options), result.reference)
    return Grid(read_episodes(files, protocol, options)[0], spec)


IMPORT = Audit(
    result=ImportResult,
    report=agent_document,
    datasets=agent_datasets,
    findings=experiment_findings,
    recompute=_recompute,
    trials=_trials,
    pairing=case_pairing,
    corrected=corrected,
)
