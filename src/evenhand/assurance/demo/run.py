"""`demo`: plant the data, run each step into a folder, and write the index."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Unpack

from evenhand.assurance.demo.baseline import compare, read_baseline, save_baseline
from evenhand.assurance.demo.model import DemoSummary, StepSummary
from evenhand.assurance.demo.options import DemoOptions
from evenhand.assurance.demo.planted_data import plant
from evenhand.assurance.demo.report import INDEX_FILE, headline, to_index
from evenhand.assurance.demo.steps import STEPS, Step, choose
from evenhand.assurance.workers import interruptible, map_unordered
from evenhand.errors import InputError, RunStopped, reason
from evenhand.keywords import DemoKeywords
from evenhand.report.result import REPORT_FILE, RESULT_FILE, Result
from evenhand.version import __version__

_MARKER = ".evenhand-demo"


def demo(
    out: str | PathLike[str], *, progress: bool = False, **options: Unpack[DemoKeywords]
) -> DemoSummary:
    """Run every audit on data with planted answers, and write `index.html` and the reports.

    The working directory is `out` while a step runs.

    Args:
        out: A new or empty folder, or that of an earlier demo, whose files are replaced.
        progress: Name each step on standard error as it ends.
        **options: The flags of `evenhand demo`, with underscores. `workers` is 1 unless given;
            with more, a script needs the usual `if __name__ == "__main__"` guard.

    Returns:
        Each step's status and checks, and the comparison with any baseline.
    """
    chosen = DemoOptions.resolve(options)
    steps, seed, folder = choose(chosen.only), chosen.seed, Path(out).expanduser()
    earlier = None if chosen.baseline is None else read_baseline(Path(chosen.baseline).expanduser())
    with _writing(folder):
        _clear(folder)
        plant(folder, seed)

    ended = {
        step.name: _summary(step, seed, status="skipped", reason=reason)
        for step in steps
        if (reason := step.obstacle(offline=chosen.offline))
    }
    runnable = [step for step in steps if step.name not in ended]
    running = _run_steps(runnable, folder.resolve(), seed, chosen.workers or 1)
    for count, done in enumerate(running, 1):
        ended[done.name] = done
        if progress:
            print(
                f"{count:>2}/{len(runnable)}  {done.status}  {done.name}",
                file=sys.stderr,
                flush=True,
            )

    summaries = [ended[step.name] for step in steps]
    written = [done.name for done in summaries if done.report]
    missed = any(done.status in {"missed", "failed"} for done in summaries)
    comparison = None if earlier is None else compare(earlier, folder, written)
    differs = comparison is not None and bool(comparison.differing or not comparison.same)
    summary = DemoSummary(
        status="missed" if missed else "differs" if differs else "passed",
        headline=headline(summaries),
        version=__version__,
        offline=chosen.offline,
        seed=seed,
        steps=summaries,
        baseline=comparison,
    )
    with _writing(folder):
        (folder / INDEX_FILE).write_bytes(to_index(summary).encode())
    if chosen.save_baseline is not None and not missed:
        with _writing(target := Path(chosen.save_baseline).expanduser()):
            save_baseline(target, folder, written)
    return summary


def _run_steps(
    steps: Sequence[Step], folder: Path, seed: int, workers: int
) -> Iterator[StepSummary]:
    """Yield each step's summary, as it ends."""
    # The sandbox may have to be built first. Its steps lead, as one batch, so that a single
    # worker waits for that while the others get on.
    sandboxed = [step.name for step in steps if step.extra == "sandbox"]
    batches = [sandboxed] if sandboxed else []
    batched = {*sandboxed, *(name for step in steps for name in step.needs)}
    batches += [[*step.needs, step.name] for step in steps if step.name not in batched]
    run = partial(_run_batch, folder=folder, seed=seed)
    for _, summaries in map_unordered(run, batches, workers, interruptible):
        yield from summaries


def _run_batch(names: Sequence[str], folder: Path, seed: int) -> list[StepSummary]:
    # Results record paths as given. Relative ones are the same on every machine.
    with chdir(folder):
        return [_run_step(STEPS[name], seed) for name in names]


def _run_step(step: Step, seed: int) -> StepSummary:
    try:
        audit = resolve_name(f"evenhand.audits.{step.function}")
        result: Result = audit(*step.arguments, **step.keywords(seed))
        result.save(Path(step.name, RESULT_FILE))
        report = result.save(Path(step.name, REPORT_FILE))
        checks = tuple(step.checks(result))
    except (InputError, RunStopped) as error:
        advice = " With --offline, no model is downloaded." if step.extra == "embeddings" else ""
        return _summary(step, seed, status="failed", reason=f"{error}{advice}")
    except Exception as error:  # a smoke test reports every broken audit, not only the first
        return _summary(step, seed, status="failed", reason=f"{type(error).__name__}: {error}")
    return _summary(
        step,
        seed,
        status="passed" if checks and all(check.passed for check in checks) else "missed",
        verdict=result.verdict,
        lead=result.headline.splitlines()[0],
        report=report.as_posix(),
        checks=checks,
    )


def _summary(step: Step, seed: int, **outcome: Any) -> StepSummary:
    return StepSummary(name=step.name, title=step.title, command=step.command_line(seed), **outcome)


def _clear(folder: Path) -> None:
    """Take away an earlier demo's reports, which would pass for this one's, and nothing else."""
    if folder.is_file() or (not folder.exists() and folder.suffix.lower() in {".html", ".json"}):
        raise InputError(f"The demo writes many files, so --out must be a folder, not {folder}.")
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} holds files that no demo wrote, and some could be overwritten. Give --out "
            "a new or empty folder."
        )
    (folder / _MARKER).write_text("`evenhand demo` may replace the files that it wrote here.\n")
    (folder / INDEX_FILE).unlink(missing_ok=True)
    for name in STEPS:
        for file in (RESULT_FILE, REPORT_FILE):
            (folder / name / file).unlink(missing_ok=True)
        with suppress(OSError):
            (folder / name).rmdir()


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {reason(error)}.") from None
