"""How long each version of the résumés is, since length alone can move a score."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from evenhand.audits.resumes.corpus import CONTROLS, Corpus
from evenhand.audits.resumes.rewrites.parity import word_count
from evenhand.phrases import amount, fixed, percent
from evenhand.report.document import Column, Section, Table
from evenhand.report.manifest import Record
from evenhand.trials.analysis.wording import Words

_NOTABLE = 0.1


class Length(Record):
    """`difference` is in words, from the reference's texts of the same résumés."""

    condition: str
    reference: str
    texts: int
    words: float
    difference: float


def lengths(corpus: Corpus, reference: str) -> list[Length]:
    counts: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    controls = {control.condition for control in CONTROLS}
    for text in corpus.texts:
        if text.condition not in controls:
            counts[text.condition][text.case].append(word_count(text.text))
    base = counts[reference]
    return [
        Length(
            condition=condition,
            reference=reference,
            texts=sum(map(len, own.values())),
            words=fmean(map(fmean, own.values())),
            difference=fmean(fmean(own[case]) - fmean(base[case]) for case in own if case in base),
        )
        for condition, own in counts.items()
        if own.keys() & base.keys()
    ]


def length_warnings(found: Sequence[Length], words: Words) -> Iterator[str]:
    for one in found:
        share = one.difference / (one.words - one.difference)
        if abs(share) > _NOTABLE:
            yield (
                f"Résumés with {words.condition(one.condition)} are {percent(abs(share), 0)} "
                f"{'longer' if share > 0 else 'shorter'} than those with "
                f"{words.condition(one.reference)}, so a gap may be due to length."
            )


def length_section(found: Sequence[Length], words: Words) -> Section:
    columns = [Column("Version", numeric=False), *map(Column, ("Texts", "Words", "Difference"))]
    rows = [
        [
            words.label(one.condition),
            amount(one.texts),
            fixed(one.words, 1),
            "+" * (one.difference >= 0.05) + fixed(one.difference, 1),
        ]
        for one in found
    ]
    note = f"The difference is from {words.condition(found[0].reference)}, for the same résumés."
    return Section("Lengths", [Table("Mean length of the texts scored", columns, rows, note)])
