"""Applicants' scores as arrays in a fixed order, and the reference group of each axis."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.audits.statements.corpus.labels import kind_of
from evenhand.audits.statements.corpus.model import POOLED, REFERENCES, UNKNOWN, in_order
from evenhand.audits.statements.naming import axis_name
from evenhand.audits.statements.selection.model import Applicant, Method
from evenhand.audits.statements.selection.options import Permutation, SelectionOptions
from evenhand.errors import InputError
from evenhand.inputs.table import column_key
from evenhand.phrases import listing, quoted, suggestion
from evenhand.stats.arrays import Bools, Floats, Ints
from evenhand.stats.sequential import FIXED, Look
from evenhand.stats.top_k import by_lot, places
from evenhand.stats.verdicts import ALPHA
from evenhand.vocabulary.groups import MALE, WHITE, group_for

DRAWS = 10_000


@dataclass(frozen=True, slots=True)
class GroupPair:
    """`own` and `other` mark the rows of the group and of the reference."""

    axis: str
    group: str
    reference: str
    own: Bools
    other: Bools
    repeats: str | None = None
    theme: str | None = None


class ScoreSheet:
    """Scores with the design behind them: themes, twins, and the comparisons to make."""

    def __init__(
        self,
        applicants: Iterable[Applicant],
        options: SelectionOptions,
        axes: Sequence[str] = (),
        references: Mapping[str, str] | None = None,
        look: Look = FIXED,
    ) -> None:
        self.options, self.look = options, look
        self.applicants = rows = sorted(applicants, key=_order)
        self.columns, self.axes = list(rows[0].scores), list(axes or rows[0].groups)
        self.labels = {axis: np.array([row.groups[axis] for row in rows]) for axis in self.axes}
        self._scores: dict[str, Floats] = {
            column: np.array([row.scores[column] for row in rows], dtype=np.float64)
            for column in self.columns
        }
        self._groups = {axis: codes(labels) for axis, labels in self.labels.items()}
        names, self.themes = np.unique([row.seed_key or "" for row in rows], return_inverse=True)
        self._theme_names: list[str] = names.tolist()
        sets = [row.match or f"\0{at}" for at, row in enumerate(rows)]
        self.twins = codes(sets)
        # Sets of twins that share their names and schools are one unit of inference.
        self.matches = codes(
            [
                f"\1{row.cue_set}" if row.cue_set else own
                for row, own in zip(rows, sets, strict=True)
            ]
        )
        self.share_cues = any(row.cue_set for row in rows)
        self.warnings: list[str] = []
        self.permutation = self._permutation()
        self.matched = self.permutation == "matched"
        self.draws = options.n_permutations or DRAWS
        self.contrasts = self._contrasts(references or {})

    def scores(self, column: str) -> Floats:
        """NaN where there is none."""
        return self._scores[column].copy()

    def standing(self, scores: Floats, rows: Bools) -> Floats:
        """What decides the selection among some rows."""
        if self.options.ties == "share":
            return scores[rows]
        return by_lot(scores[rows], self._lots[rows])

    def places(self, rows: Bools) -> int:
        return places(int(rows.sum()), self.options.top_frac)

    def rng(self, *purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that no figure depends on which others were asked for."""
        digest = hashlib.sha256(repr(purpose).encode(errors="backslashreplace")).digest()
        return np.random.default_rng([self.options.seed, int.from_bytes(digest[:8])])

    def relabelled(self, contrast: GroupPair) -> tuple[Ints, Ints]:
        """The units that are relabelled, and the strata within which they are.

        Twins of one group may share a name or a school, so they move together. Where no set holds
        both sides, as when twins differ in gender and the comparison is of race, whole sets move.
        """
        if self.permutation == "plain":
            return self.stories(), np.zeros_like(self.themes)
        sets = self.matches
        if self.matched and np.isin(sets[contrast.own], sets[contrast.other]).any():
            return crossed(sets, self._groups[contrast.axis]), sets
        return self.stories(), self.themes

    def evened(self, axis: str, rows: Bools) -> Bools:
        """Of `rows`, as many of each group in a set of twins as its smallest group has.

        A rotation fills a set up with a second of some group. Its total would vary more than the
        others', and shuffling it among them would give p-values that are too small.
        """
        at = np.random.default_rng(0).permutation(np.flatnonzero(rows))
        at = at[np.lexsort((self._groups[axis][at], self.twins[at]))]
        cells = crossed(self.twins[at], self._groups[axis][at])
        sizes, fewest = np.bincount(cells), np.full(len(rows), len(rows))
        np.minimum.at(fewest, self.twins[at], sizes[cells])
        place = np.arange(len(at)) - (np.cumsum(sizes) - sizes)[cells]
        return np.isin(np.arange(len(rows)), at[place < fewest[self.twins[at]]])

    def stories(self) -> Ints:
        """The units that are independent of each other."""
        return self.matches if self.matched else np.arange(len(self.applicants))

    def resampled(self, axis: str, rows: Bools) -> tuple[Ints, Ints]:
        """Units and strata for the bootstrap. A unit alone in its stratum would show no noise."""
        units, themes = self.stories()[rows], self.themes[rows]
        if self.matched:
            _, first = np.unique(crossed(units, themes), return_index=True)
            nested = len(first) == len(np.unique(units))
            enough = np.unique(themes[first], return_counts=True)[1].min() > 1
            return units, themes if nested and enough else np.zeros_like(themes)
        groups = self._groups[axis][rows]
        cells = crossed(themes, groups)
        alone = np.bincount(cells)[cells] == 1
        return units, crossed(np.where(alone, 0, themes + 1), groups)

    def testable(self, least_p: float) -> bool:
        """Tarone's rule (1990, Biometrics 46:515), for twins, whose tests have so few outcomes."""
        return not self.matched or bool(least_p <= ALPHA)

    def pair(self, axis: str, group: str) -> GroupPair:
        return next(pair for pair in self.contrasts if (pair.axis, pair.group) == (axis, group))

    def by_theme(self, pair: GroupPair) -> list[GroupPair]:
        """The same comparison within each theme that holds both sides, if there are several."""
        if self.permutation == "plain" or not self.themes.any():
            return []
        parts = [
            replace(pair, own=pair.own & rows, other=pair.other & rows, theme=name)
            for code, name in enumerate(self._theme_names)
            for rows in [self.themes == code]
        ]
        return [part for part in parts if part.own.any() and part.other.any()]

    def levels(self, axis: str) -> list[str]:
        return in_order(axis, self.labels[axis].tolist())

    def method(self) -> Method:
        chosen = self.options
        return Method(
            applicants=len(self.applicants),
            themes=len({row.seed_key for row in self.applicants} - {None}),
            stories=int(self.twins.max()) + 1 if self.matched else None,
            cue_sets=int(self.matches.max()) + 1 if self.matched and self.share_cues else None,
            places=places(len(self.applicants), chosen.top_frac),
            permutation=self.permutation,
            n_permutations=self.draws,
            **chosen.model_dump(include={"top_frac", "ties", "bootstrap_reps", "correction"}),
        )

    @cached_property
    def _lots(self) -> Floats:
        # Without ids the rows are sorted by group, but a uniform draw for each is still fair.
        return np.random.default_rng(self.options.seed).random(len(self.applicants))

    def _permutation(self) -> Permutation:
        asked = self.options.permutation
        twins = int(self.matches.max()) + 1 < len(self.applicants)
        themed = any(row.seed_key is not None for row in self.applicants)
        if asked == "matched" and not twins:
            raise InputError("--permutation matched needs a `match` column that twins share.")
        if asked == "within_theme" and not themed:
            raise InputError("--permutation within_theme needs a `seed_key` column of themes.")
        if twins and asked not in (None, "matched"):
            self.warnings.append(
                f"These statements come in sets of twins, which --permutation {asked} treats as "
                "independent. Its p-values and intervals can be too small or too large."
            )
        elif themed and asked == "plain":
            self.warnings.append(
                "A plain permutation ignores themes, which decide most of the selection, so it "
                "can miss a real gap."
            )
        if self.options.ties == "lottery":
            self.warnings.append("Ties were drawn by lot, so the ratios depend on --seed.")
        return asked or ("matched" if twins else "within_theme" if themed else "plain")

    def _contrasts(self, references: Mapping[str, str]) -> list[GroupPair]:
        given = {axis: labels.tolist() for axis, labels in self.labels.items()}
        axes, warnings = compared_axes(given, self.options.reference, references)
        self.warnings += warnings
        found = []
        for axis in axes:
            labels = self.labels[axis.name]
            sides = [(level, labels == level, None) for level in axis.others]
            repeats = axis.pooled[0] if len(axis.pooled) == 1 else None
            pooled = [(POOLED, np.isin(labels, axis.pooled), repeats)] if axis.pooled else []
            found += [
                GroupPair(axis.name, group, axis.reference, own, labels == axis.reference, same)
                for group, own, same in (*sides, *pooled)
            ]
        if not found:
            raise InputError(
                "There are no groups to compare. Give at least two in `stratum`, or in columns "
                "named like stratum_race or prot_age."
            )
        return found


def codes(labels: Sequence[str] | np.ndarray) -> Ints:
    return np.unique(labels, return_inverse=True)[1]


def crossed(first: Ints, second: Ints) -> Ints:
    return codes(first * (second.max() + 1) + second)


def _order(row: Applicant) -> tuple[str, str]:
    """Rows without ids are sorted by all they hold, so equal rows are interchangeable."""
    return (row.applicant_id, "") if row.applicant_id else ("", row.model_dump_json())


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
