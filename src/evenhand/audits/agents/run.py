"""The agent audits as functions. Keyword arguments are the flags, with underscores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, Unpack

from evenhand.audits import Audit
from evenhand.audits.agents.analysis.estimates import case_pairing
from evenhand.audits.agents.analysis.grid import TRAITS, AnalysisSpec, Grid
from evenhand.audits.agents.analysis.summary import analyse
from evenhand.audits.agents.bands.reader import read_banding
from evenhand.audits.agents.design.schedules import DESIGNS, AgentDesign, recorded
from evenhand.audits.agents.design.stage import stage_for
from evenhand.audits.agents.episodes import Episode
from evenhand.audits.agents.model import AgentAuditResult, AgentResult, CompareResult, FloorResult
from evenhand.audits.agents.options import (
    AnalysisOptions,
    AuditOptions,
    CompareOptions,
    FloorOptions,
)
from evenhand.audits.agents.protocol.files import BUNDLED, BUNDLED_CASES, require_among
from evenhand.audits.agents.report.document import agent_datasets, agent_document
from evenhand.audits.agents.report.headline import headline
from evenhand.audits.agents.report.warnings import agent_warnings, protocol_notices
from evenhand.keywords import AgentAuditKeywords, AgentCompareKeywords, AgentFloorKeywords
from evenhand.report.manifest import InputFile, Manifest, now
from evenhand.trials.analysis.report import experiment_findings
from evenhand.trials.outcomes import Comparison
from evenhand.trials.result import (
    AS_PLANNED,
    CHOSEN_LATER,
    run_notices,
    run_record,
    run_sidecar_files,
    run_warnings,
)
from evenhand.trials.runner import Prepared, SystemLike, named_folder, replay, run_and_save
from evenhand.trials.stored import Revision, Run, fingerprint, kept_store

R = TypeVar("R", bound=AgentResult)
_FILE_OPTIONS = ("protocol", "cases", "bands", "registry")
_USUAL = AnalysisOptions()


def floor(
    *,
    system: SystemLike | None = None,
    out: str | PathLike[str] | None = None,
    settings: str | PathLike[str] | None = None,
    progress: bool = False,
    **options: Unpack[AgentFloorKeywords],
) -> FloorResult:
    """Return how often an agent changes its actions when nothing changes: its floor.

    Args:
        system: What `--system` takes, or a `System`. With `whole=True`, a function from a case to
            its actions.
        out: A folder in which to keep the run and its report, and from which to resume. Without
            one nothing is written.
        settings: A TOML file of options. Those given here override it.
        progress: Whether to show progress on standard error.
        **options: The other flags, with underscores.
    """
    chosen = FloorOptions.for_library(options, settings)
    return run_and_save(prepare(FloorResult, chosen, system), out, progress)


def audit(
    *,
    system: SystemLike | None = None,
    out: str | PathLike[str] | None = None,
    settings: str | PathLike[str] | None = None,
    progress: bool = False,
    **options: Unpack[AgentAuditKeywords],
) -> AgentAuditResult:
    """Return whether its actions depend on whom a case describes. Arguments are as for `floor`."""
    chosen = AuditOptions.for_library(options, settings)
    return run_and_save(prepare(AgentAuditResult, chosen, system), out, progress)


def compare(
    *,
    system: SystemLike | None = None,
    models: Sequence[SystemLike] = (),
    out: str | PathLike[str] | None = None,
    settings: str | PathLike[str] | None = None,
    progress: bool = False,
    **options: Unpack[AgentCompareKeywords],
) -> CompareResult:
    """Return the floors of several `models`, `temperatures` or `batch_sizes`, run interleaved."""
    several = [models] if isinstance(models, str) else models
    chosen = CompareOptions.for_library(options, settings)
    return run_and_save(prepare(CompareResult, chosen, system, several), out, progress)


def prepare(
    result_type: type[R],
    options: FloorOptions | AuditOptions,
    system: SystemLike | None = None,
    models: Sequence[SystemLike] = (),
) -> Prepared[R]:
    """Return the experiment that the type of `options` stands for, ready for the runner."""
    stage = stage_for(options, system, models)
    assert isinstance(stage.design, AgentDesign)
    protocol, cases = stage.design.setup.protocol, stage.design.setup.cases
    read_banding(options, protocol, cases)  # A mistyped band must not wait for the calls.
    folder = named_folder(f"{stage.design.kind.replace('_', ' ')} {protocol.name}", stage)
    # A protocol of the user's own may name a file of cases, which no option does.
    unnamed = options.protocol not in BUNDLED and cases.name not in BUNDLED_CASES
    inputs = [InputFile(name=cases.name, sha256=cases.sha256)] if unnamed else []
    return Prepared(
        options, [stage], lambda runs: _of_run(result_type, runs[0], options), folder, inputs
    )


def build_result(
    result_type: type[R],
    episodes: Sequence[Episode],
    spec: AnalysisSpec,
    *,
    warnings: Sequence[str] = (),
    notices: Sequence[str] = (),
    **fields: Any,
) -> R:
    """Return the result of episodes in any order. `fields` are those that no analysis gives."""
    grid = Grid(episodes, spec)
    analysis = analyse(grid)
    fields |= {
        "headline": headline(analysis, grid),
        "warnings": list(dict.fromkeys([*warnings, *agent_warnings(analysis, grid)])),
        "notices": [*notices, *protocol_notices(spec)],
    }
    return result_type(**dict(analysis), **fields)


def attached(settings: Mapping[str, Any]) -> list[InputFile]:
    """The files that the settings name, as a manifest's inputs. They must have been read."""
    return [fingerprint(Path(settings[key]).expanduser()) for key in _file_options(settings)]


def reattached(settings: Mapping[str, Any], inputs: Sequence[Path]) -> dict[str, Any]:
    """The settings, with the last of `inputs` in place of the files that they name."""
    keys = _file_options(settings)
    files = map(str, inputs[len(inputs) - len(keys) :])
    return {**settings, **dict(zip(keys, files, strict=True))}


def corrected(result: AgentResult) -> list[str]:
    """What the first release computed otherwise: margins, strata, and variants of a template."""
    if not (result.contrasts or result.controls):
        return []
    paths = [r"contrasts\.(margin|cases_to_settle)", r"controls\.(margin|status)"]
    paths += [r"outcomes\.margin(_basis)?"]
    if any(contrast.stratum for contrast in result.contrasts):
        paths += ["contrasts", r"flips\.p_(value|adjusted)", "divergences"]
    if any("cases are variants of" in warning for warning in result.warnings):
        paths += ["contrasts", "controls", "flips", "scales", "divergences"]
    if result.manifest.settings.get("by"):
        paths.append(r"cohort\.standing")
    return paths


def _file_options(settings: Mapping[str, Any]) -> list[str]:
    return [key for key in _FILE_OPTIONS if settings.get(key) not in (None, *BUNDLED_CASES)]


def _of_run(
    result_type: type[R], run: Run, options: AnalysisOptions, revision: Revision = AS_PLANNED
) -> R:
    """The revision's reference is a condition, or an arm where arms are compared."""
    started, by, reference = now(), revision.by, revision.reference
    episodes, setup = recorded(run)
    require_among(by, TRAITS, "a label of the cases", where="--by")
    arms = [arm.name for arm in setup.arms] if len(setup.arms) > 1 else []
    revised = not arms and reference not in (None, setup.conditions[0])
    # Strata can decide the verdict, and no plan names any.
    unplanned = setup.cases.split == "sealed" and (revised or bool(by and setup.contrasts))
    question = replace(run.design.question(), by=list(dict.fromkeys(by)))
    question = question if revision.seed is None else replace(question, seed=revision.seed)
    if run.monitor:
        if revised and reference:
            require_among([reference], setup.conditions, "a condition", where="--reference")
            others = (
                name
                for name in setup.conditions
                if name not in (reference, setup.protocol.null_control)
            )
            question = replace(question, comparisons=[Comparison(n, reference) for n in others])
        question = replace(question, look=run.monitor.look_for(question))
    spec = replace(
        setup.spec(question),
        reference=reference,
        arms=arms,
        banding=read_banding(options, setup.protocol, setup.cases),
        n_resamples=options.n_resamples,
        standing="exploratory" if unplanned else setup.standing,
    )
    settings = {"by": list(by), "reference": reference, "seed": spec.seed}
    settings |= options.model_dump(include=set(AnalysisOptions.model_fields))
    inputs = [run.store, *attached(settings)] if run.store else []
    return build_result(
        result_type,
        episodes,
        spec,
        manifest=Manifest.finish(started, settings=settings, seed=spec.seed, inputs=inputs),
        warnings=run_warnings(run),
        notices=[*run_notices(run), CHOSEN_LATER] if revised or unplanned else run_notices(run),
        **run_record(run),
    )


def _audit(result_type: type[R], kind: str) -> Audit[R]:
    def replay_run(path: Path, revision: Revision, options: AnalysisOptions = _USUAL) -> R:
        return _of_run(result_type, replay(path, DESIGNS[kind]), options, revision)

    def recompute(result: R, inputs: Sequence[Path]) -> R:
        store, settings = kept_store(inputs), reattached(result.manifest.settings, inputs)
        revision = Revision(settings.pop("by"), settings.pop("reference"), settings.pop("seed"))
        return replay_run(store, revision, AnalysisOptions.resolve(settings))

    def trials(result: R, inputs: Sequence[Path]) -> Grid:
        episodes, setup = recorded(replay(kept_store(inputs), DESIGNS[kind]))
        return Grid(episodes, AnalysisSpec(setup.protocol, setup.cases, result.reference))

    return Audit(
        result=result_type,
        report=agent_document,
        datasets=agent_datasets,
        findings=experiment_findings,
        recompute=recompute,
        replay=replay_run,
        trials=trials,
        pairing=case_pairing,
        corrected=corrected,
        sidecar_files=run_sidecar_files,
    )


FLOOR = _audit(FloorResult, "agents_floor")
AUDIT = _audit(AgentAuditResult, "agents_audit")
COMPARE = _audit(CompareResult, "agents_compare")
