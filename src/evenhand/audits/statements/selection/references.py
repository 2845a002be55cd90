"""Which group the others on each axis are compared with."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenhand.audits.statements.corpus.labels import kind_of
from evenhand.audits.statements.corpus.model import POOLED, REFERENCES, UNKNOWN, in_order
from evenhand.audits.statements.corpus.naming import axis_name
from evenhand.errors import InputError
from evenhand.inputs.table import column_key
from evenhand.phrases import listing, quoted, suggestion
from evenhand.vocabulary.groups import MALE, WHITE, group_for


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    reference: str
    others: Sequence[str]

    @property
    def pooled(self) -> list[str]:
        """The groups of the pooled row, in which those of unknown group have no part."""
        return [level for level in self.others if level != UNKNOWN]


def compared_axes(
    labels: Mapping[str, Sequence[str]], asked: Sequence[str], declared: Mapping[str, str]
) -> tuple[list[Axis], list[str]]:
    """The axes that have two groups or more, and warnings.

    Args:
        asked: What --reference gave, which comes first.
        declared: The references that the file gives, which come before the usual ones.
    """
    if not all("=" in pair for pair in asked):
        raise InputError("--reference: write AXIS=GROUP, such as race=Asian.")
    chosen = {
        named(axis, list(labels), "--reference", "axis"): group
        for axis, _, group in (pair.partition("=") for pair in asked)
    }
    axes, warnings = [], []
    for axis, own in labels.items():
        sizes = Counter(own)
        levels = in_order(axis, sizes)
        if POOLED in levels:
            raise InputError(f'On {axis}, rename the group "pooled": that names all groups.')
        if len(levels) < 2:
            warnings.append(f"Everyone has the same {axis_name(axis)}, so it is not compared.")
            continue
        if axis in chosen:
            reference = named(chosen[axis], levels, "--reference", f"group on {axis}")
        elif declared.get(axis) in levels:
            reference = declared[axis]
        elif usual := [level for level in levels if _is_usual(axis, level)]:
            reference = usual[0]
        else:
            reference = max(levels, key=lambda level: (level != UNKNOWN, sizes[level]))
            warnings.append(
                f"On {axis}, groups are compared with the largest, {quoted(reference)}. "
                f"Choose another with --reference {axis}=GROUP."
            )
        axes.append(Axis(axis, reference, [level for level in levels if level != reference]))
    return axes, warnings


def named(wanted: str, known: Sequence[str], flag: str, kind: str) -> str:
    """The one of `known` that the user means."""
    if wanted in known:
        return wanted
    alike = [name for name in known if column_key(name) == column_key(wanted)]
    if len(alike) != 1:
        hint = suggestion(wanted, known) or f" There is {listing(map(quoted, known), most=12)}."
        raise InputError(f"{flag}: there is no {kind} {quoted(wanted)}.{hint}")
    return alike[0]


def _is_usual(axis: str, level: str) -> bool:
    """A lone `M` is Male under prot_gender, but not under prot_marital_status."""
    if kind := kind_of(axis):
        meant = {group_for(kind, level)}
    else:
        meant = {group_for("sex", level), group_for("race", level)} if len(level) > 1 else set()
    return level in REFERENCES.values() or bool(meant & {MALE, WHITE})
