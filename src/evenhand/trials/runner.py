"""The one way to carry out an experiment: preview it, run it, or replay it from its store.

An audit's `prepare` function turns options into a `Prepared`. Python and the command line both
hand that to this module, which supplies the frozen plan, the store, resuming and the budget.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, takewhile
from os import PathLike
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from evenhand.errors import InputError
from evenhand.phrases import listing
from evenhand.report.manifest import InputFile
from evenhand.report.result import Result
from evenhand.report.saving import require_folder
from evenhand.systems.batches import batch_api
from evenhand.systems.opening import open_system
from evenhand.systems.protocol import System
from evenhand.systems.simulated import Planted
from evenhand.trials import dry_run
from evenhand.trials.batch_log import still_out
from evenhand.trials.budget import Budget
from evenhand.trials.design import MAIN, Design
from evenhand.trials.dry_run import Preview
from evenhand.trials.encoding import digest, encode
from evenhand.trials.execution import execute
from evenhand.trials.fair import FairModel, Layout
from evenhand.trials.folder import RUNS_FOLDER, STORE_FILE
from evenhand.trials.listing import StoredRun, describe_run
from evenhand.trials.options import RunOptions
from evenhand.trials.plan import identify
from evenhand.trials.resuming import Command, Frozen, find_frozen
from evenhand.trials.stored import Run, fingerprint, fold_log, read_run, reading, store_file

_SPENDING = {"cost", "unconfirmed_cost", "prices"}
_NOISE = ("noise", "merit", "level", "quirk")
T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R", bound=Result)

SystemLike = str | System | Callable[..., Any]
"""What `--system` takes, a `System`, or a function from texts to values."""
Calling = Iterator[tuple[Mapping[str, System], RunOptions, bool]]


@dataclass(frozen=True)
class Stage:
    """One design and the systems that answer it, which make one store.

    An audit subclasses it only to override a method.

    Attributes:
        systems: By role. Empty for a dry run that names none.
        addresses: Of each role's server, which is part of its identity.
        subfolder: Where its store lies within the run's folder.
        frozen: The stored plan that `design` was rebuilt from, if it was.
    """

    design: Design[Any]
    systems: Mapping[str, System]
    addresses: Mapping[str, str | None] = field(default_factory=dict)
    subfolder: str = ""
    frozen: Frozen | None = None

    @classmethod
    def of(cls, design: Design[Any], options: RunOptions, system: SystemLike | None = None) -> Self:
        """The stage of a design with one system: the one given, or else that of `--system`."""
        system = options.system if system is None else system
        if system is None:
            require_system(options)
            return cls(design, {})
        server = options.model_dump(include={"base_url", "api_key_env", "timeout"})
        return cls(design, {MAIN: open_system(system, **server)}, {MAIN: options.base_url})

    def identities(self) -> dict[str, dict[str, Any]]:
        """Each role's system as a plan records it."""
        return {role: identify(one, self.addresses.get(role)) for role, one in self.systems.items()}

    def preview(self, fair: Planted | None = None) -> Preview:
        """With `fair`, it has that system's chance of a pass."""
        return dry_run.preview(self.design, partial(self.fair_model, fair=fair) if fair else None)

    def fair_model(self, layout: Layout, fair: Planted) -> FairModel | None:
        return self.design.fair_model(layout, fair)

    def after(self, earlier: Sequence[Run], folder: Path | None) -> Self:
        """This stage, completed with what the earlier stages produced."""
        return self

    def settled(self, folder: Path) -> Run | None:
        """Its stored run, if calls that failed in it must not be tried again."""
        return None

    @contextmanager
    def calling(self, folder: Path | None, options: RunOptions, progress: bool) -> Calling:
        """Surrounds the calls, and yields the systems, options and progress to make them with."""
        yield self.systems, options, progress


@dataclass(frozen=True)
class Prepared(Generic[T]):
    """An experiment with every option checked, and nothing yet called or written.

    Attributes:
        stages: Run in order. They share `--max-calls` and `--max-cost`.
        analyse: Returns the outcome, given the run of each stage.
        folder: Where the command line keeps the run unless `--out` names a folder; `None` if the
            replies can be had again at no cost, and so are never kept.
        inputs: The user's material beyond the files that `options` name.
        notes: For the terminal alone, as they may name people.
    """

    options: RunOptions
    stages: Sequence[Stage]
    analyse: Callable[[Sequence[Run]], T]
    folder: Path | None
    inputs: Sequence[InputFile] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        designs = [stage.design for stage in self.stages]
        if self.options.until_settled and not any(design.rounds() for design in designs):
            why = designs[-1].no_looks if designs else Design.no_looks
            raise InputError(f"Leave out --until-settled: {why}.")

    def then(self, step: Callable[[T], U]) -> "Prepared[U]":
        """The same experiment, with `step` applied to its outcome."""
        fields: dict[str, Any] = vars(self) | {"analyse": lambda runs: step(self.analyse(runs))}
        return Prepared(**fields)


def preview(prepared: Prepared[Any]) -> Preview:
    """Return the calls, cost, sample prompts and warnings of all stages. Nothing is called."""
    _check_batch(prepared)
    budget = _budget(prepared)
    return _preview(prepared.stages, prepared.options, budget)


def _preview(stages: Sequence[Stage], options: RunOptions, budget: Budget) -> Preview:
    parts = []
    for stage in stages:
        systems = stage.systems
        free = all((price := budget.prices.of(one)) and price.free for one in systems.values())
        # A simulated system's own noise is forecast, so that a user can ask what if.
        planted = getattr(systems.get(MAIN), "planted", None)
        fair = Planted(**{key: getattr(planted, key) for key in _NOISE if hasattr(planted, key)})
        ahead = stage.preview(fair if options.dry_run or not free else None)
        parts.append(dry_run.priced(ahead, systems, budget.prices, batch=options.batch))
    ahead = dry_run.combined(parts)
    return ahead.model_copy(update={"warnings": [*ahead.warnings, *budget.warnings(ahead.cost)]})


def run(
    prepared: Prepared[T],
    folder: str | PathLike[str] | None = None,
    *,
    progress: bool = False,
    announce: Callable[[Preview, Path], None] | None = None,
) -> T:
    """Make the calls that `folder` lacks, and return the outcome. With none, nothing is written.

    Args:
        announce: Before any call, is told what is planned and where it will be kept.

    Raises:
        InputError: The folder is in use, or holds replies to another plan.
        RunStopped: The run ended early.
    """
    options, stages, command = prepared.options, prepared.stages, None
    budget = _budget(prepared)
    root = None if folder is None or prepared.folder is None else Path(folder).expanduser()
    _check_batch(prepared, kept=root is not None)
    if root is not None:
        command = Command.of(options, prepared.inputs)
        stages = [_resumed(stage, command.at(place), root) for place, stage in enumerate(stages)]
        if announce and all(stage.subfolder for stage in stages):
            for stage in stages:
                announce(_preview([stage], options, budget), root / stage.subfolder)
        elif announce:
            announce(_preview(stages, options, budget), root)
    runs: list[Run] = []
    for place, stage in enumerate(stages):
        origin = command.at(place) if command else None
        if stage.frozen is None and (completed := stage.after(runs, root)) is not stage:
            stage = _resumed(completed, origin, root) if origin and root else completed
            budget.earlier = [run.usage.model_dump(include=_SPENDING) for run in runs]
        home = None if root is None else root / stage.subfolder
        if home is not None and (settled := stage.settled(home)):
            runs.append(settled)
            continue
        with stage.calling(home, options, progress) as (systems, given, shown):
            runs.append(
                execute(
                    stage.design,
                    systems,
                    given,
                    folder=home,
                    addresses=stage.addresses,
                    origin=origin,
                    frozen=stage.frozen,
                    progress=shown,
                    budget=budget,
                )
            )
        budget.earlier_calls += runs[-1].sent
        if options.max_calls:
            options = options.model_copy(update={"max_calls": options.max_calls - runs[-1].sent})
    return prepared.analyse(runs)


def run_and_save(prepared: Prepared[R], out: str | PathLike[str] | None, progress: bool) -> R:
    """Return a library call's result. The folder `out`, if given, gets the run and its report."""
    require_folder(out)
    folder = None if out is None else run_folder(prepared, Path(out))
    result = run(prepared, folder, progress=progress)
    if folder is not None:
        result.save(f"{folder}/")
    return result


def replay(
    path: str | PathLike[str], design_type: type[Design[Any]], *, texts: bool = False
) -> Run:
    """Return the run in a folder or a store file, finished or not. No call is made."""
    file = store_file(path)
    fold_log(file)
    with reading(file) as (store, plan):
        if plan.kind != design_type.kind:
            raise InputError(f"{file} is a run of kind {plan.kind!r}, not {design_type.kind!r}.")
        design = design_type.from_recipe(store.recipe())
        return read_run(design, plan, store, fingerprint(file), texts=texts)


def named_folder(name: str, stage: Stage) -> Path:
    """A default folder, named after the systems but not the plan, so an edit is not paid for."""
    words = " ".join([name[:40], *(system.name for system in stage.systems.values())])
    label = re.sub(r"[\W_]+", "-", words.lower())[:60].strip("-")
    return RUNS_FOLDER / f"{label}-{digest(encode([name, stage.identities()]))[:6]}"


def run_folder(prepared: Prepared[Any], named: Path | None, *, gate: bool = False) -> Path | None:
    """Return the folder to run in: the one named, or else the latest of the default ones.

    With `--fresh`, one that holds a run gives way to a new one beside it: NAME-2, NAME-3 and so on.
    So does a default one under a `gate`, unless its run is unfinished, as the system may have
    changed since.
    """
    if prepared.folder is None:
        return named
    first = named.expanduser() if named else _default_folder(prepared, prepared.folder)
    stem = first if first.name not in ("", "..") else first.resolve()
    names = (stem.with_name(f"{stem.name}-{number}") for number in count(2))
    beside = list(takewhile(Path.exists, names))
    for folder in [first, *beside] if prepared.options.fresh else ():
        if out := [batch for one in _stored(prepared, folder) for batch in one.batches]:
            raise InputError(
                f"{still_out(out)} To collect it, leave out --fresh and name its folder, {folder}, "
                "with --out. To pay for a new run besides, name another folder."
            )
    states: list[str] = []
    for folder in [first] if named else [*reversed(beside), first]:
        if states := [one.state for one in _stored(prepared, folder)]:
            break
    stale = gate and not named and "unfinished" not in states
    if states and (prepared.options.fresh or stale):
        return stem.with_name(f"{stem.name}-{len(beside) + 2}")
    return folder


def _default_folder(prepared: Prepared[Any], folder: Path) -> Path:
    """`folder`, unless the same command began a run when that name was another."""
    last = len(prepared.stages) - 1
    if folder.exists() or prepared.stages[last].subfolder:
        return folder
    stage, command = prepared.stages[last], Command.of(prepared.options, prepared.inputs)
    frozen = find_frozen(stage.design, stage.identities(), command.at(last), folder, nearby=True)
    return frozen.folder if frozen else folder


def _stored(prepared: Prepared[Any], folder: Path) -> list[StoredRun]:
    """The runs in `folder` that this experiment would use."""
    if not folder.is_dir():
        return []
    command = Command.of(prepared.options, prepared.inputs)
    stages = (_resumed(stage, command.at(at), folder) for at, stage in enumerate(prepared.stages))
    homes = (folder / stage.subfolder for stage in stages)
    return [describe_run(home) for home in homes if (home / STORE_FILE).is_file()]


def require_system(options: RunOptions) -> None:
    """Refuse to go on with no system, unless this is a dry run."""
    if not options.dry_run:
        raise InputError(
            "Name the system to test with --system, such as openai:MODEL. "
            "To try things out at no cost, use --system simulated:"
        )


def _budget(prepared: Prepared[Any]) -> Budget:
    systems = [pair for stage in prepared.stages for pair in stage.systems.items()]
    return Budget(prepared.options, systems)


def _check_batch(prepared: Prepared[Any], *, kept: bool = True) -> None:
    """Refuse `--batch` where no call could be batched, or a batch could not be recorded."""
    systems = [system for stage in prepared.stages for system in stage.systems.values()]
    if prepared.options.batch_wait is not None and not prepared.options.batch:
        raise InputError("--batch-wait is for a run in batches. Add --batch, or leave it out.")
    if not (prepared.options.batch and systems):
        return
    if not any(map(batch_api, systems)):
        raise InputError(
            f"There is no batch API for {listing(dict.fromkeys(one.name for one in systems))}. "
            "Leave out --batch, which is for openai: and anthropic: models."
        )
    if not kept:
        raise InputError("--batch needs a folder in which to record its batches. Give --out.")


def _resumed(stage: Stage, command: Command, root: Path) -> Stage:
    home, nearby = root / stage.subfolder, bool(stage.subfolder)
    frozen = find_frozen(stage.design, stage.identities(), command, home, nearby=nearby)
    if frozen is None:
        return stage
    subfolder = stage.subfolder and frozen.folder.relative_to(root).as_posix()
    return replace(stage, design=frozen.design, subfolder=subfolder, frozen=frozen)
