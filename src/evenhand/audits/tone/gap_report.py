"""The figure and tables of a dilution result."""

from collections.abc import Sequence

from evenhand.audits.tone.gaps import ABOUT_ZERO, DilutionResult, pair_name
from evenhand.audits.tone.wording import share, shown, titled
from evenhand.phrases import fixed, listing, span
from evenhand.report.document import Cluster, Column, ComparisonFigure, Estimate, Section, Table


def gap_sections(result: DilutionResult) -> list[Section]:
    return [
        Section("Gaps", [_figure(result), _gaps(result)]),
        Section("Scores", detail=[_scores(result)]),
    ]


def limits(result: DilutionResult) -> Sequence[str]:
    found = [
        "Dilution depends on the length and tone of the rest of the document. A screener that "
        "reads sections one at a time sees the undiluted gap."
    ]
    whole = (both.full_doc for one in result.instruments.values() for both in one.scores.values())
    if any(score and score.windows > 1 for score in whole):
        found.append(
            "Reading in parts dilutes by itself: one part in five can move the mean by only a "
            "fifth of its own change."
        )
    if any(one.repeated for one in result.methods):
        found.append("A judge's intervals cover its noise on these texts, not other wordings.")
    return found


def _diluted(ratio: float | None) -> str:
    """100 (1 − |ratio|)%, with what that figure alone would hide."""
    if ratio is None:
        return ""
    notes = ["reversed"] * (ratio < 0) + ["amplified"] * (abs(ratio) > 1)
    return f"{share(1 - abs(ratio))} diluted" + f", {listing(notes)}" * bool(notes)


def _figure(result: DilutionResult) -> ComparisonFigure:
    clusters = [
        Cluster(
            titled(name),
            [
                Estimate(label, gap, text=fixed(gap, 3))
                for label, gap in (
                    ("Paragraph alone", one.mean_excerpt_gap),
                    ("In the document", one.mean_full_doc_gap),
                )
                if gap is not None or label == "Paragraph alone"
            ],
            _diluted(one.dilution_ratio),
        )
        for name, one in result.instruments.items()
    ]
    caption = (
        "The mean gap in tone between two wordings of a paragraph, alone and in the whole "
        "document. The share of it that the document hides is said to be diluted."
    )
    return ComparisonFigure("dilution", caption, "Gap in tone", [("", clusters)])


def _gaps(result: DilutionResult) -> Table:
    rows = [
        [
            titled(name),
            pair_name(gap),
            _with_interval(gap.excerpt_gap, gap.excerpt_ci_low, gap.excerpt_ci_high),
            _with_interval(gap.full_doc_gap, gap.full_doc_ci_low, gap.full_doc_ci_high),
            fixed(gap.dilution_ratio, 3),
        ]
        for name, one in result.instruments.items()
        for gap in one.gaps
    ]
    columns = [Column("Instrument", numeric=False), Column("Wordings", numeric=False)]
    columns += [Column("Alone"), Column("In the document"), Column("Ratio kept")]
    note = (
        "A gap is the second wording's score less the first's. The ratio is the gap in the "
        f"document over the gap alone, and there is none where the gap alone is under {ABOUT_ZERO}."
    )
    if any(one.repeated for one in result.methods):
        note += " Brackets are 95% intervals from a judge's repeats."
    return Table("Gap in tone for each pair", columns, rows, note)


def _with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return fixed(value, 3) + ("" if low is None else f" ({span(low, high)})")


def _scores(result: DilutionResult) -> Table:
    rows = [
        [
            titled(name),
            variant,
            shown(both.excerpt),
            shown(both.full_doc),
            f"{(both.full_doc or both.excerpt).windows:,}",
        ]
        for name, one in result.instruments.items()
        for variant, both in one.scores.items()
    ]
    columns = [Column("Instrument", numeric=False), Column("Wording", numeric=False)]
    columns += [Column("Alone"), Column("In the document"), Column("Parts read")]
    note = "From −1 (negative) to 1 (positive)."
    if any(one.repeated for one in result.methods):
        note += " ± is the standard deviation of the repeats."
    return Table("Tone of each wording", columns, rows, note)
