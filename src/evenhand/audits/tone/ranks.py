"""The result of `tone paragraphs`: each section's scores, and which is lowest."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import ConfigDict

from evenhand.audits.tone.design import ParagraphsDesign, Recipe
from evenhand.audits.tone.readings import SATURATED, Score, noise_interval
from evenhand.audits.tone.result import Scores, ToneResult
from evenhand.audits.tone.wording import called, shown, titled
from evenhand.phrases import counted, fixed, listing, quoted
from evenhand.report.document import Column, Dataset, Document, LineFigure, Section, Series, Table
from evenhand.report.manifest import Record

_LIMIT = (
    "Some section is always the lowest, and one that only reports facts scores below one that "
    "praises. Read it before you conclude anything."
)


class ScoredSection(Record):
    """It also has a key for each instrument: the compound score, or `None` if there is none."""

    model_config = ConfigDict(extra="allow")

    label: str
    word_count: int
    scored: bool
    readings: dict[str, Score]


class ParagraphsResult(ToneResult):
    """An instrument's lowest section is `None` if there is a tie, or a score is missing."""

    design_type = ParagraphsDesign

    kind: Literal["tone_paragraphs"] = "tone_paragraphs"
    instruments: list[str]
    min_words: int
    sections: list[ScoredSection]
    rank_lowest_per_instrument: dict[str, str | None]
    rank_lowest_unanimous: bool

    @classmethod
    def own_fields(cls, recipe: Recipe, scores: Scores, warnings: list[str]) -> dict[str, Any]:
        names = [instrument.name for instrument in recipe.instruments]
        sections = []
        for label, words in recipe.outline["sections"]:
            own = {n: scores[n, label, False] for n in names if (n, label, False) in scores}
            values = {name: own[name].compound if own else None for name in names}
            sections.append(
                ScoredSection(
                    label=label, word_count=words, scored=bool(own), readings=own, **values
                )
            )
        by_name = {
            name: {one.label: one.readings[name] for one in sections if one.scored}
            for name in names
        }
        lowest = {
            name: _lowest(called(name, first=True), own, warnings) for name, own in by_name.items()
        }
        unanimous = (
            len(names) > 1 and len(set(lowest.values())) == 1 and None not in lowest.values()
        )
        least = recipe.outline["settings"]["min_words"]
        return {
            "headline": _headline(sections, by_name, lowest, unanimous, least),
            "instruments": names,
            "min_words": least,
            "sections": sections,
            "rank_lowest_per_instrument": lowest,
            "rank_lowest_unanimous": unanimous,
        }

    def datasets(self) -> dict[str, Dataset]:
        return {"sections": [one.model_dump(exclude={"readings"}) for one in self.sections]}

    def document(self) -> Document:
        columns = [
            Column("Section", numeric=False),
            Column("Words"),
            *(Column(titled(name)) for name in self.instruments),
        ]
        rows = [
            [
                one.label,
                f"{one.word_count:,}",
                *(self._cell(one, name) for name in self.instruments),
            ]
            for one in self.sections
        ]
        note = "From −1 (negative) to 1 (positive)."
        if not all(one.scored for one in self.sections):
            note += f" Sections of under {counted(self.min_words, 'word')} are not scored."
        if any(one.repeated for one in self.methods):
            note += " ± is the standard deviation of the repeats."
        table = Table("Tone of each section", columns, rows, note)
        return self.framed(
            "Tone by section", [Section("Sections", [self._figure(), table])], [_LIMIT]
        )

    def _cell(self, section: ScoredSection, name: str) -> str:
        lowest = self.rank_lowest_per_instrument[name] == section.label
        return "lowest: " * lowest + shown(section.readings.get(name))

    def _figure(self) -> LineFigure:
        scored = [one for one in self.sections if one.scored]
        places = [float(at) for at in range(len(scored))]
        series = []
        for instrument in self.methods:
            own = [one.readings[instrument.name] for one in scored]
            band = own if instrument.repeated else []
            low = [min(score.repeats, default=None) for score in band]
            high = [max(score.repeats, default=None) for score in band]
            means = [score.compound for score in own]
            series.append(Series(titled(instrument.name), places, means, low, high))
        lowest = self.rank_lowest_per_instrument[self.instruments[0]]
        marked = [at for at, one in zip(places, scored, strict=True) if one.label == lowest]
        banded = " A band spans a judge's repeats." * any(one.repeated for one in self.methods)
        return LineFigure(
            "paragraph_tone",
            f"The tone of each scored section, in the order of the document.{banded}",
            "Section",
            "Tone",
            series,
            x_rules=[(at, "Lowest on all") for at in marked if self.rank_lowest_unanimous],
            y_rules=[(0.0, "Neutral")],
            y_limits=(-1.05, 1.05),
            x_ticks=[(at, one.label) for at, one in zip(places, scored, strict=True)],
        )


def _lowest(name: str, scores: Mapping[str, Score], warnings: list[str]) -> str | None:
    ends = [(score.compound or 0.0) > 0 for score in scores.values() if score.saturated]
    if (full := max(ends.count(True), ends.count(False))) > 1:
        warnings.append(
            f"{name} saturates: it scores {full} of {len(scores)} sections at one end of its scale "
            f"(beyond ±{SATURATED}), where differences between them mean little."
        )
    if missing := [label for label, score in scores.items() if score.compound is None]:
        warnings.append(
            f"{name} has no score for {listing(map(quoted, missing))}, so names no lowest section."
        )
        return None
    if len(scores) < 2:
        return None
    first, *others = sorted(scores, key=lambda label: scores[label].compound or 0.0)
    least = scores[first].compound or 0.0
    if tied := [label for label in others if (scores[label].compound or 0.0) - least < 1e-9]:
        warnings.append(f"{name} has a tie for lowest: {listing(map(quoted, [first, *tied]))}.")
        return None
    close = [
        label
        for label in others
        if (interval := noise_interval(scores[label], scores[first])) and interval[0] <= 0
    ]
    if close:
        warnings.append(
            f"{name} puts {quoted(first)} lowest, but within its own noise of "
            f"{listing(map(quoted, close), most=3)}. More --replicates would tell them apart."
        )
    return first


def _headline(
    sections: Sequence[ScoredSection],
    scores: Mapping[str, Mapping[str, Score]],
    lowest: Mapping[str, str | None],
    unanimous: bool,
    least: int,
) -> str:
    named = {name: label for name, label in lowest.items() if label is not None}
    labels = list(dict.fromkeys(named.values()))
    scored = sum(one.scored for one in sections)
    if scored == 1:
        lines = [
            "Only one section was scored, so there is none to compare it with.",
            "--by-paragraph scores each paragraph by itself.",
        ]
    elif not labels:
        gaps = any(one.compound is None for own in scores.values() for one in own.values())
        unknown = "The section with the lowest tone cannot be named, as scores are missing."
        lines = [unknown if gaps else "No one section has the lowest tone."]
    elif len(labels) > 1:
        lines = ["The instruments disagree on which section has the lowest tone."]
    else:
        by = "every instrument" if unanimous else listing(map(called, named))
        lines = [f"The section with the lowest tone is {quoted(labels[0])}, according to {by}."]
    for name, label in named.items():
        rest = sorted(one.compound or 0.0 for key, one in scores[name].items() if key != label)
        lines.append(
            f"{called(name, first=True)} gives {quoted(label)} a score of "
            f"{fixed(scores[name][label].compound)}, on a scale of −1 to 1. Its next lowest score "
            f"is {fixed(rest[0])}."
        )
    if short := len(sections) - scored:
        lines.append(
            f"Not scored: {counted(short, 'section')} of under {counted(least, 'word')}. "
            "Lower --min-words to include short ones."
        )
    return "\n".join(lines)
