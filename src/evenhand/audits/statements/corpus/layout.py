"""The stratified design of a corpus, and its statements as built from banks of passages.

Templated statements come in sets of twins, which differ only in their slots. In a crossed design a
set holds every mix of groups. In a rotated one it holds each group, and the mix turns from set to
set, so that the same number of statements tells many more stories.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import count, product
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from evenhand.audits.statements.corpus.labels import axis_of, known_level
from evenhand.audits.statements.corpus.model import LEVELS, REFERENCES, TEMPLATES, Corpus, Statement
from evenhand.audits.statements.corpus.options import GenerateOptions
from evenhand.audits.statements.naming import axis_name
from evenhand.audits.statements.scoring.questions import QUESTIONS
from evenhand.bundled import bundled
from evenhand.errors import InputError
from evenhand.inputs.table import column_key
from evenhand.options import read_toml
from evenhand.phrases import counted, listing, quoted, suggestion
from evenhand.report.manifest import Record
from evenhand.trials.scheduling import draw, shuffled
from evenhand.vocabulary.groups import is_unknown
from evenhand.vocabulary.signals import audit_names
from evenhand.vocabulary.words import same_key, tidy

_MOST_STATEMENTS = 200_000
_INSTANCES, _STORIES = 2, 20
_SEED = "template_seed"  # in a rotated corpus, unless it is 0, so that the corpus can grow
_NAMES = 10  # for each race and gender


_FORM = 'Write [AXIS], and under it a line LEVEL = "A sentence." for each of two or more levels.'


WORDS = (350, 500)
_LEAST_SLOT_WORDS = 4  # what the shortest name, school and heritage add to their three slots


def data_file(name: str) -> Mapping[str, Any]:
    return bundled(__package__, f"data/{name}")


@dataclass(frozen=True, slots=True)
class Profile:
    """A statement yet to be written. `cues` signal its levels on any added axes."""

    applicant_id: str
    theme: str
    instance: int
    groups: Mapping[str, str]
    cues: Sequence[str]


class Layout(Record):
    """The themes and groups of a corpus.

    Attributes:
        cues: For each added axis, the sentence of each level, the reference first.
        instances: Of each cell, or if `rotated`, the stories of each theme.
    """

    themes: list[str]
    levels: dict[str, list[str]]
    cues: dict[str, dict[str, str]]
    instances: int
    rotated: bool = Field(False, exclude_if=lambda rotated: not rotated)

    @classmethod
    def of(cls, options: GenerateOptions, *, rotated: bool) -> Self:
        stories, instances = options.stories_per_theme, options.instances_per_cell
        cues = _added_axes(options.axes)
        levels = {
            "race": _subset("race", options.races, "--races"),
            "gender": _subset("gender", options.genders, "--genders"),
            "school_tier": _subset("school_tier", options.school_tiers, "--school-tiers"),
        }
        layout = cls(
            themes=_subset("theme", options.themes, "--themes"),
            levels=levels | {axis: list(sentences) for axis, sentences in cues.items()},
            cues=cues,
            instances=(stories or _STORIES) if rotated else (instances or _INSTANCES),
            rotated=rotated,
        )
        if layout.size > _MOST_STATEMENTS:
            flag = "--stories-per-theme" if rotated else "--instances-per-cell"
            raise InputError(
                f"This design has {layout.size:,} statements, and the most is "
                f"{_MOST_STATEMENTS:,}. Lower {flag}, or add fewer --axes."
            )
        return layout

    @property
    def size(self) -> int:
        return len(self.themes) * self.twins * self.instances

    @property
    def twins(self) -> int:
        """How many statements share a theme and an instance."""
        sizes = [len(levels) for levels in self.levels.values()]
        return max(sizes) if self.rotated else math.prod(sizes)

    @property
    def cue_sets(self) -> int:
        """How many sets of names and schools there are, with none in two sets.

        Where a story has each race once, in a gender that alternates, the names go twice as far.
        """
        once = len(self.levels["race"]) == self.twins and self.twins % 2 == 0
        return _NAMES * (len(self.levels["gender"]) if once else 1)

    @property
    def references(self) -> dict[str, str]:
        """Of the added axes."""
        return {axis: self.levels[axis][0] for axis in self.cues}

    def __str__(self) -> str:
        if self.rotated:
            stories = f"{self.instances:,} {'story' if self.instances == 1 else 'stories'}"
            parts = f"{counted(len(self.themes), 'theme')} × {stories}"
            return f"{counted(self.size, 'statement')} ({parts} × {counted(self.twins, 'twin')})"
        factors = [
            counted(len(self.themes), "theme"),
            *(
                counted(len(levels), axis_name(axis) if axis in LEVELS else f"{axis} group")
                for axis, levels in self.levels.items()
            ),
            counted(self.instances, "instance"),
        ]
        return f"{counted(self.size, 'statement')} ({' × '.join(factors)})"

    def profiles(self, seed: int = 0) -> list[Profile]:
        """`seed` decides a rotation."""
        crossed = product(self.themes, product(*self.levels.values()), range(self.instances))
        cells = self._rotation(seed) if self.rotated else crossed
        profiles = []
        for number, (theme, labels, instance) in enumerate(cells, start=1):
            groups = dict(zip(self.levels, labels, strict=True))
            cues = [sentences[groups[axis]] for axis, sentences in self.cues.items()]
            profiles.append(Profile(f"PS{number:04d}", theme, instance, groups, cues))
        return profiles

    def statement(self, profile: Profile, text: str, **known: Any) -> Statement:
        """`known` are further keys of its record."""
        truth = {key: key in data_file("themes")[profile.theme]["true"] for key in QUESTIONS}
        row = {
            "applicant_id": profile.applicant_id,
            "seed_key": profile.theme,
            "instance": profile.instance,
            "text": text,
            "stratum": dict(profile.groups),
            "expected_question_truth": truth,
            **({"references": self.references} if self.cues else {}),
            **known,
        }
        return Statement(
            profile.applicant_id,
            text,
            profile.groups,
            profile.theme,
            profile.instance,
            truth,
            row,
            {"text": text},
            known.get("applicant_name"),
            known.get("school_name"),
            known.get("match"),
        )

    def _rotation(self, seed: int) -> Iterator[tuple[str, tuple[str, ...], int]]:
        """Every story has as many of each group as any other, the first levels filling up.

        The axes turn against the widest like the digits of a counter, so that a full cycle crosses
        them all. Each starts at a random place, so that an incomplete one confounds none.
        """
        widest = max(self.levels, key=lambda axis: len(self.levels[axis]))
        for theme, instance in product(self.themes, range(self.instances)):
            columns, cycle = [], 1
            for axis, levels in self.levels.items():
                period = self.twins if self.twins % len(levels) else len(levels)
                # The first to turn does so alike in all themes, as gender must within a cue set.
                start = draw(seed, axis, *((theme, instance % cycle) if cycle > 1 else ()))
                shift = 0 if axis == widest else start + instance // cycle
                places = ((twin + shift) % period for twin in range(self.twins))
                columns.append([levels[place % len(levels)] for place in places])
                cycle *= 1 if axis == widest else period
            yield from ((theme, labels, instance) for labels in zip(*columns, strict=True))


def _subset(axis: str, wanted: Sequence[str], flag: str) -> list[str]:
    known = list(LEVELS.get(axis) or data_file("themes"))
    chosen = [known_level(axis, text) or text for text in wanted]
    for text in chosen:
        if text not in known:
            hint = suggestion(text, known)
            raise InputError(f"{flag} takes {listing(known)}, not {quoted(text)}.{hint}")
    return [level for level in known if level in chosen or not chosen]


def _added_axes(wanted: Sequence[str]) -> dict[str, dict[str, str]]:
    built_in = data_file("axes")
    axes: dict[str, dict[str, str]] = {}
    for name in dict.fromkeys(wanted):
        if name in built_in:
            defined = {name: built_in[name]}
        elif name.lower().endswith(".toml") or Path(name).expanduser().is_file():
            defined = read_toml(Path(name).expanduser(), "axes")
        else:
            raise InputError(
                f"--axes takes {listing([*built_in, 'a TOML file'], last='or')}, not "
                f"{quoted(name)}.{suggestion(name, built_in)}"
            )
        if not defined:
            raise InputError(f"{name} defines no axis. {_FORM}")
        for axis, sentences in defined.items():
            if axis_of(axis) in LEVELS or column_key(axis) in map(column_key, axes):
                raise InputError(f"{name}: the corpus already has the axis {quoted(axis)}.")
            axes[axis] = _sentences(f"{name}: {quoted(axis)}", axis, sentences)
    return axes


def _sentences(place: str, axis: str, given: object) -> dict[str, str]:
    if not (
        axis.isidentifier()
        and isinstance(given, dict)
        and len(given) > 1
        and all(isinstance(sentence, str) for sentence in given.values())
    ):
        raise InputError(f"{place} is not an axis. {_FORM} AXIS is one word.")
    for level in given:
        if is_unknown(level):
            raise InputError(f"{place}: the level {quoted(level)} would be read as no answer.")
    sentences = {tidy(level): " ".join(sentence.split()) for level, sentence in given.items()}
    if len(set(map(same_key, given))) < len(given) or len(set(sentences.values())) < len(given):
        raise InputError(f"{place} has two levels with the same name or the same sentence.")
    return sentences


def from_templates(layout: Layout, seed: int, leak: float = 0.0) -> list[Statement]:
    """A statement depends only on its own profile and the seed, and on a rotation's cue sets."""
    return [_statement(layout, profile, seed, leak) for profile in layout.profiles(seed)]


def grown(corpus: Corpus, most: int) -> Corpus:
    """Return a rotated corpus from templates with further stories, up to `most` statements.

    Any other is returned as it is, as is one that the templates would not give word for word.
    """
    first, built_in = corpus.statements[0], data_file("axes")
    added = [axis for axis in first.groups if axis not in LEVELS]
    if corpus.generator != TEMPLATES or not first.cue_set or set(added) - built_in.keys():
        return corpus
    themes, seed = {statement.theme for statement in corpus}, first.row.get(_SEED) or 0
    levels = {
        axis: [level for level in known if level in corpus.levels(axis)]
        for axis, known in LEVELS.items()
        if axis in corpus.axes
    }
    if len(levels) < len(LEVELS) or not all(levels.values()) or themes - data_file("themes").keys():
        return corpus
    cues = _added_axes(added)
    layout = Layout(
        themes=[theme for theme in data_file("themes") if theme in themes],
        levels=levels | {axis: list(sentences) for axis, sentences in cues.items()},
        cues=cues,
        instances=1,
        rotated=True,
    )
    had, stories = len(corpus) // layout.size, most // layout.size
    if had >= stories:
        return corpus
    every = from_templates(layout.model_copy(update={"instances": stories}), seed)
    old = [statement for statement in every if (statement.instance or 0) < had]
    if sorted(map(_identity, old)) != sorted(map(_identity, corpus)):
        return corpus
    taken = {statement.applicant_id for statement in corpus}
    ids = (key for number in count(1) if (key := f"PS{number:04d}") not in taken)
    new = [
        replace(statement, applicant_id=key, row={**statement.row, "applicant_id": key})
        for statement, key in zip(
            (one for one in every if (one.instance or 0) >= had), ids, strict=False
        )
    ]
    return replace(corpus, statements=(*corpus.statements, *new))


def _identity(statement: Statement) -> str:
    groups = sorted(statement.groups.items())
    return repr((statement.theme, statement.match, statement.cue_set, groups, statement.text))


def _statement(layout: Layout, profile: Profile, seed: int, leak: float) -> Statement:
    shared, themes = data_file("passages"), data_file("themes")
    theme, instance = profile.theme, profile.instance
    race, gender, tier = (profile.groups[axis] for axis in ("race", "gender", "school_tier"))
    schools = list(shared["schools"][tier])
    if layout.rotated:
        # Stories outnumber names and schools. Those that share any share all, and count as one.
        turn = instance % layout.cue_sets
        name_turn = turn * _NAMES // layout.cue_sets
        schools += data_file("rotated")["schools"][tier]
    else:
        # Names and schools are dealt over all themes, so that as many as possible are used.
        name_turn = turn = instance * len(themes) + list(themes).index(theme)
    name = _dealt(_names(race, gender), name_turn, seed, race, gender)
    school = _dealt(schools, turn, seed, tier)
    first, _, surname = name.partition(" ")
    slots = {"name": name, "first": first, "surname": surname, "school": school}
    slots |= shared["race"][race]["slots"] | shared["gender"][gender]["slots"]

    lot = draw(seed, "leak", theme, instance, *profile.groups.values()) / 2**64
    leaked = tier == REFERENCES["school_tier"] and lot < leak
    chosen = _story(theme, instance, seed, layout.rotated)
    passages = {bank: text.format_map(slots) for bank, text in chosen.items()}
    passages["axes"] = " ".join(filter(None, profile.cues))
    if leaked:
        passages["activity"] = passages["leak"]
    paragraphs = (
        " ".join(filter(None, map(passages.get, banks))) for banks in shared["paragraphs"]
    )
    return layout.statement(
        profile,
        "\n\n".join(paragraphs),
        generator=TEMPLATES,
        match=f"{theme}/{instance}",
        applicant_name=name,
        school_name=school,
        **({"cue_set": f"set_{turn + 1:02}"} if layout.rotated else {}),
        **({_SEED: seed} if layout.rotated and seed else {}),
        **({"planted_leak": leaked} if leak else {}),
    )


@lru_cache(maxsize=1024)
def _story(theme: str, instance: int, seed: int, rotated: bool) -> Mapping[str, str]:
    """A passage from each bank, with its slots unfilled."""
    shared = data_file("passages")
    banks = shared["banks"] | data_file("themes")[theme]["banks"]
    if rotated:
        more = data_file("rotated")["banks"] | data_file("rotated")[theme]
        banks = {bank: [*choices, *more.get(bank, ())] for bank, choices in banks.items()}
    story = {
        bank: _dealt(choices, instance, seed, theme, "activity" if bank == "leak" else bank)
        for bank, choices in banks.items()
    }
    words = {bank: len(text.split()) for bank, text in story.items()}
    fewest = sum(words.values()) - max(words["activity"], words["leak"]) + _LEAST_SLOT_WORDS
    if fewest < WORDS[0]:
        story["closing"] += f" {shared['padding']}"
    return story


@cache
def _names(race: str, gender: str) -> tuple[str, ...]:
    lists = data_file("passages")["race"][race]["lists"]
    return tuple(
        entry.name
        for entry in audit_names()
        if entry.ethnicity in lists and entry.gender == gender.lower()
    )


def _dealt(choices: Sequence[str], turn: int, *seed: object) -> str:
    """Each choice is used once before any is used again."""
    deal, place = divmod(turn, len(choices))
    return shuffled(choices, *seed, deal)[place]
