"""Deciding when a stored plan stands, although its command would now plan something else.

A plan differs from the stored one either because the user changed something, which is refused, or
because Evenhand changed a default, a bundled text or a warning. Then the stored plan is resumed.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from evenhand.errors import InputError
from evenhand.report.manifest import InputFile
from evenhand.trials.batch_log import batches_out
from evenhand.trials.design import Design
from evenhand.trials.encoding import digest, encode, plain
from evenhand.trials.folder import STORE_FILE
from evenhand.trials.options import RunOptions
from evenhand.trials.plan import Change, Plan, changes
from evenhand.trials.stored import reading

# These say how calls are made, or name the systems, which a plan identifies for itself.
_OUTSIDE_THE_RECIPE = {
    *("concurrency", "cluster", "timeout", "retries", "max_calls", "dry_run", "generate_only"),
    *("max_cost", "price", "batch", "batch_wait"),
    *("system", "base_url", "api_key_env", "fresh", "base_urls", "api_key_envs", "show_examples"),
}
# Where in a recipe Evenhand's own sentences stand, whatever the user gave.
_OWN_WORDING = [
    *((key,) for key in ("warnings", "notes", "prompts")),
    *(("corpus", "outline", key) for key in ("warnings", "limits")),
]
# What the first release did not record, though the user may have given it.
_UNRECORDED = [
    ("margin_given",),
    ("extra_keys",),
    ("reading",),
    ("screening", "reading"),
    ("choosing", "reading"),
    ("screening", "waive_crossings"),
    ("waive_crossings",),
]
_PROSE = re.compile(r"\S+\s+\S+\s+\S+\s+\S|^[0-9a-f]{64}$")


@dataclass(frozen=True, slots=True)
class Command:
    """What the user gave, as opposed to what Evenhand supplied.

    Attributes:
        given: The options that were set outright. `offered` names all that could have been.
        inputs: The SHA-256 of each of the user's files.
        stage: Which of the experiment's stages is meant.
    """

    given: Mapping[str, Any]
    offered: frozenset[str]
    inputs: Sequence[str]
    stage: int = 0

    @classmethod
    def of(cls, options: RunOptions, inputs: Sequence[InputFile]) -> Self:
        given = options.model_dump(mode="json", exclude_unset=True, exclude=_OUTSIDE_THE_RECIPE)
        named = (Path(name).expanduser() for name in options.input_files())
        hashes = [*(_sha256(path) for path in named if path.exists()), *(f.sha256 for f in inputs)]
        return cls(dict(sorted(given.items())), frozenset(type(options).model_fields), hashes)

    def at(self, stage: int) -> Self:
        return replace(self, stage=stage)

    def record(self) -> dict[str, str]:
        """What a store keeps of the command that began it: two hashes, and no path or text."""
        command = digest(encode([self.given, self.inputs, self.stage]))
        return {"command_sha256": command, "software_sha256": _software_sha256()}


@dataclass(frozen=True, slots=True)
class Frozen:
    """A stored plan that stands, the design rebuilt from it, and what would now differ."""

    folder: Path
    plan: Plan
    design: Design[Any]
    changes: Sequence[Change]


def find_frozen(
    design: Design[Any], systems: Mapping[str, Any], command: Command, home: Path, *, nearby: bool
) -> Frozen | None:
    """Return the run that `command` began, if Evenhand has since come to plan it differently.

    Args:
        systems: The identity of each role's system.
        nearby: Whether the name of `home` ends in a hash that such a change would alter.
    """
    homes = [home]
    if nearby and not home.exists() and (stem := re.fullmatch(r"(.+[-_])[0-9a-f]+", home.name)):
        homes = sorted(one for one in home.parent.glob("*") if one.name.startswith(stem[1]))
    for folder in (one for one in homes if (one / STORE_FILE).is_file()):
        # What is wrong with a store that cannot be read is said when the run opens it.
        with suppress(InputError), reading(folder / STORE_FILE) as (store, plan):
            same_systems = all(plan.systems.get(role) == one for role, one in systems.items())
            paid_for = store.answered() or batches_out(store)
            if plan.kind != design.kind or not same_systems or not paid_for:
                continue
            origin, now = store.fact("origin"), command.record()
            if origin and (origin["command_sha256"] != now["command_sha256"] or origin == now):
                continue
            differing = list(changes(plan.recipe, plain(design.recipe())))
            unexplained = [c for c in differing if not design.corrects(c.path, c.before, c.now)]
            if origin or _not_the_users(unexplained, plan, command, defaults=folder == home):
                return Frozen(folder, plan, type(design).from_recipe(store.recipe()), differing)
    return None


def _not_the_users(
    differing: Sequence[Change], plan: Plan, command: Command, *, defaults: bool
) -> bool:
    """Whether nothing in the command accounts for these changes.

    A store of the first release has no record of its command, so this has to be inferred. A flag
    that was left out looks like a changed default, and takes its stored value if `defaults`.
    """
    spaced = any(isinstance(v, str) and _PROSE.search(v) for v in command.given.values())
    own_text = bool(command.inputs) or spaced
    unplaced = command.given.keys() - set(_keys(plan.recipe))

    def excused(change: Change) -> bool:
        if any(change.path[: len(start)] == start for start in (*_OWN_WORDING, *_UNRECORDED)):
            return True
        if all(isinstance(v, str) and _PROSE.search(v) for v in (change.before, change.now)):
            return not own_text
        if command.given.keys() & set(change.path) or not defaults:
            return False
        return not own_text and (change.path[-1] in command.offered or not unplaced)

    return all(map(excused, differing))


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value[:1]:
            yield from _keys(inner)


@cache
def _software_sha256() -> str:
    return _sha256(Path(__file__).parents[1])


def _sha256(path: Path) -> str:
    """Of a file, or of all the files in a folder."""
    total = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and "__pycache__" not in file.parts:
            with suppress(OSError), file.open("rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()
