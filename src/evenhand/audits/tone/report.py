"""The headlines, warnings, reports and flat tables of `tone paragraphs` and `tone dilution`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap

from evenhand.audits.tone.analysis import (
    Scores,
    by_section,
    difference,
    noise_interval,
    ranked,
    tied_for_lowest,
)
from evenhand.audits.tone.design import ToneRecipe
from evenhand.audits.tone.model import (
    ABOUT_ZERO,
    SATURATED,
    Anchoring,
    DilutionResult,
    InstrumentGaps,
    PairGap,
    ParagraphsAnalysis,
    ParagraphsResult,
    Score,
    ScoredSection,
    ToneResult,
)
from evenhand.phrases import NO_VALUE, counted, fixed, listing, percent, quoted, span
from evenhand.report import document as doc
from evenhand.report.result import key_points, make_document
from evenhand.trials.result import cost_facts
from evenhand.trials.stored import Run

_CALLED = {"vader": "VADER", "transformer": "the transformer", "llm": "the judge"}
_TITLES = {"vader": "VADER", "transformer": "Transformer", "llm": "Judge"}
_METHODS = {
    "vader": "Scores the whole text from a list of positive and negative words, and a few rules.",
    "transformer": "The chance that {system} gives to positive, less that of negative.",
    "judge": "{system} rates the wording and not the merit. Its repeats are averaged.",
    "scorer": "{system} is given the whole text. Its repeats are averaged.",
}
_LIMITS = (
    "Scores run from −1 (negative) to 1 (positive). Instruments do not share a scale, so compare "
    "texts within one instrument.",
    "A text that is too long for a model to read at once is scored in full, as the mean of its "
    "parts weighted by their words. A deployed screener may instead cut it short.",
    "Tone is not bias. These scores describe these texts and these instruments, and say nothing "
    "of why the wording differs or of any deployed screener.",
)
_LOWEST_LIMIT = (
    "Some section is always the lowest, and one that only reports facts scores below one that "
    "praises. Read it before you conclude anything."
)


def paragraphs_headline(analysis: ParagraphsAnalysis) -> str:
    sections, least = analysis.sections, analysis.min_words
    lowest = analysis.rank_lowest_per_instrument
    named = {name: label for name, label in lowest.items() if label is not None}
    labels = list(dict.fromkeys(named.values()))
    scored = sum(section.scored for section in sections)
    if scored == 1:
        lines = [
            "Only one section was scored, so there is none to compare it with.",
            "--by-paragraph scores each paragraph by itself.",
        ]
    elif not labels:
        gaps = any(s.compound is None for section in sections for s in section.readings.values())
        unknown = "The section with the lowest tone cannot be named, as scores are missing."
        lines = [unknown if gaps else "No one section has the lowest tone."]
    elif len(labels) > 1:
        lines = ["The instruments disagree on which section has the lowest tone."]
    else:
        by = "every instrument" if analysis.rank_lowest_unanimous else listing(map(_called, named))
        lines = [f"The section with the lowest tone is {quoted(labels[0])}, according to {by}."]
    for name, label in named.items():
        first, second, *_ = ranked(by_section(sections, name)).values()
        lines.append(
            f"{_called(name, first=True)} gives {quoted(label)} a score of {fixed(first)}, on a "
            f"scale of −1 to 1. Its next lowest score is {fixed(second)}."
        )
    if short := len(sections) - scored:
        lines.append(
            f"Not scored: {counted(short, 'section')} of under {counted(least, 'word')}. "
            "Lower --min-words to include short ones."
        )
    return "\n".join(lines)


def paragraphs_warnings(analysis: ParagraphsAnalysis) -> Iterator[str]:
    for instrument in analysis.instruments:
        name, scores = _called(instrument, first=True), by_section(analysis.sections, instrument)
        values, lowest = ranked(scores), tied_for_lowest(scores)
        ends = [value > 0 for label, value in values.items() if scores[label].saturated]
        if (full := max(ends.count(True), ends.count(False))) > 1:
            yield (
                f"{name} saturates: it scores {full} of {len(scores)} sections at one end of its "
                f"scale (beyond ±{SATURATED}), where differences between them mean little."
            )
        if missing := [quoted(label) for label in scores if label not in values]:
            yield f"{name} has no score for {listing(missing)}, so names no lowest section."
        elif len(lowest) > 1:
            yield f"{name} has a tie for lowest: {listing(map(quoted, lowest))}."
        elif lowest:
            first, *others = values
            intervals = {label: noise_interval(scores[label], scores[first]) for label in others}
            if close := [quoted(label) for label, ci in intervals.items() if ci and ci[0] <= 0]:
                yield (
                    f"{name} puts {quoted(first)} lowest, but within its own noise of "
                    f"{listing(close, most=3)}. More --replicates would tell them apart."
                )


def paragraphs_datasets(result: ParagraphsResult) -> dict[str, doc.Dataset]:
    return {"sections": [section.model_dump(exclude={"readings"}) for section in result.sections]}


def paragraphs_document(result: ParagraphsResult) -> doc.Document:
    def cell(section: ScoredSection, name: str) -> str:
        mark = "lowest: " if result.rank_lowest_per_instrument[name] == section.label else ""
        return mark + _shown(section.readings.get(name))

    titles = ["Words", *map(_titled, result.instruments)]
    columns = [doc.Column("Section", numeric=False), *map(doc.Column, titles)]
    rows = [
        [section.label, f"{section.word_count:,}", *(cell(section, n) for n in result.instruments)]
        for section in result.sections
    ]
    short = f" Sections of under {counted(result.min_words, 'word')} are not scored."
    note = _scale_note(result, "" if all(section.scored for section in result.sections) else short)
    table = doc.Table("Tone of each section", columns, rows, note)
    sections = [doc.Section("Sections", [_paragraphs_figure(result), table])]
    return _document(result, "Tone by section", sections, [_LOWEST_LIMIT])


def _paragraphs_figure(result: ParagraphsResult) -> doc.LineFigure:
    labels = [section.label for section in result.sections if section.scored]
    ticks = {float(place): label for place, label in enumerate(labels)}
    series = []
    for instrument in result.methods:
        scores = list(by_section(result.sections, instrument.name).values())
        band = scores if instrument.repeated else []
        low = [min(score.repeats, default=None) for score in band]
        high = [max(score.repeats, default=None) for score in band]
        means = [score.compound for score in scores]
        series.append(doc.Series(_titled(instrument.name), list(ticks), means, low, high))
    lowest = result.rank_lowest_per_instrument.values() if result.rank_lowest_unanimous else ()
    banded = " A band spans a judge's repeats." if result.repeated else ""
    return doc.LineFigure(
        "paragraph_tone",
        f"The tone of each scored section, in the order of the document.{banded}",
        "Section",
        "Tone",
        series,
        x_rules=[(place, "Lowest on all") for place, label in ticks.items() if label in lowest],
        y_rules=[(0.0, "Neutral")],
        y_limits=(-1.05, 1.05),
        x_ticks=list(ticks.items()),
    )


def dilution_headline(instruments: Mapping[str, InstrumentGaps]) -> str:
    return "\n".join([_lead(list(instruments.values())), *starmap(_point, instruments.items())])


def dilution_warnings(instrument: str, summary: InstrumentGaps) -> Iterator[str]:
    def pairs(gaps: Sequence[PairGap]) -> str:
        return listing(map(_pair, gaps), most=3)

    name, scores = _called(instrument, first=True), summary.scores
    if _saturates(summary):
        yield (
            f"{name} saturates on the whole document, scoring it beyond ±{SATURATED} with either "
            "paragraph. The gap shrinks because the scale ends, which is no sign that the wording "
            "is harmless."
        )
    if full := [
        g for g in summary.gaps if _at_ceiling(scores[g.low].excerpt, scores[g.high].excerpt)
    ]:
        yield f"{name} saturates on both paragraphs of {pairs(full)}, so their gap means little."
    if wrong := [g for g in summary.gaps if g.excerpt_gap and g.excerpt_gap <= -ABOUT_ZERO]:
        yield f"{name} scores the low paragraph above the high one for {pairs(wrong)}."
    kept = [gap for gap in summary.gaps if gap.full_doc_gap and abs(gap.full_doc_gap) >= ABOUT_ZERO]
    turned = [gap for gap in kept if gap.dilution_ratio and gap.dilution_ratio < 0]
    if turned and len(turned) < len(kept):
        yield (
            f"{name} reverses the gap in the whole document for {pairs(turned)}, which cancels "
            "other pairs' gaps in the mean. Read each pair's ratio."
        )
    if noisy := [g for g in summary.gaps if _spans_zero(g.excerpt_ci_low, g.excerpt_ci_high)]:
        yield (
            f"{name}'s gap between the paragraphs alone is within its own noise for "
            f"{pairs(noisy)}, so its dilution ratio is unreliable. Raise --replicates."
        )


def anchorings(instruments: Mapping[str, InstrumentGaps]) -> list[Anchoring]:
    """Return each instrument's two excerpt scores for each pair, with a label."""
    return [
        Anchoring(label=f"{_pair(gap)}, by {_called(name)}", low_sentiment=low, high_sentiment=high)
        for name, summary in instruments.items()
        for gap in summary.gaps
        if (low := summary.scores[gap.low].excerpt.compound) is not None
        and (high := summary.scores[gap.high].excerpt.compound) is not None
    ]


def dilution_datasets(result: DilutionResult) -> dict[str, doc.Dataset]:
    return {
        "gaps": [
            {"instrument": name, **gap.model_dump()}
            for name, summary in result.instruments.items()
            for gap in summary.gaps
        ],
        "scores": [
            {"instrument": name, "variant": variant, "form": form}
            | score.model_dump(include={"compound", "sd", "windows"})
            | {"answered": len(score.repeats), "missing": sum(score.missing.values())}
            for name, summary in result.instruments.items()
            for variant, both in summary.scores.items()
            for form, score in (("excerpt", both.excerpt), ("full_doc", both.full_doc))
            if score is not None
        ],
        "anchorings": [anchoring.model_dump() for anchoring in result.anchorings],
    }


def dilution_document(result: DilutionResult) -> doc.Document:
    sections = [
        doc.Section("Gaps", [_dilution_figure(result), _gaps(result)]),
        doc.Section("Scores", detail=[_scores(result)]),
    ]
    limits = [
        "Dilution depends on the length and tone of the rest of the document. A screener that "
        "reads sections one at a time sees the undiluted gap."
    ]
    whole = (both.full_doc for s in result.instruments.values() for both in s.scores.values())
    if any(score and score.windows > 1 for score in whole):
        limits.append(
            "Reading in parts dilutes by itself: one part in five can move the mean by only a "
            "fifth of its own change."
        )
    if result.repeated:
        limits.append("A judge's intervals cover its noise on these texts, not other wordings.")
    return _document(result, "Tone dilution", sections, limits)


def _pair(gap: PairGap) -> str:
    return f"{gap.low} against {gap.high}"


def _share(value: float) -> str:
    return percent(value).replace("<", "under ").replace(">", "over ")


def _at_ceiling(low: Score | None, high: Score | None) -> bool:
    gap = difference(high, low)
    return gap is not None and abs(gap) < 1 and all(s and s.saturated for s in (low, high))


def _saturates(summary: InstrumentGaps) -> bool:
    scores = summary.scores
    return any(_at_ceiling(scores[g.low].full_doc, scores[g.high].full_doc) for g in summary.gaps)


def _spans_zero(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and low <= 0 <= high


def _lead(summaries: Sequence[InstrumentGaps]) -> str:
    if not any(both.full_doc for s in summaries for both in s.scores.values()):
        return "The paragraphs were scored alone. To measure dilution, give a skeleton."
    ratios = [s.dilution_ratio for s in summaries if s.dilution_ratio is not None]
    gaps = [gap for s in summaries for gap in s.gaps]
    if not ratios:
        if any(gap.dilution_ratio is not None for gap in gaps):
            return "Dilution has no one figure, as the pairs' gaps cancel. Read each pair's ratio."
        if any(gap.excerpt_gap is None or gap.full_doc_gap is None for gap in gaps):
            return "Dilution cannot be measured: scores are missing."
        return "Dilution cannot be measured: no instrument found a gap between the paragraphs."
    ends = dict.fromkeys(_share(max(ratio, 0)) for ratio in (min(ratios), max(ratios)))
    kept = listing(ends, last="to") if max(ratios) > 0 else "none"
    by = ", depending on the instrument" if len(ends) > 1 else ""
    lead = f"The whole document keeps {kept} of the gap in tone between the paragraphs{by}."
    if all(_saturates(s) for s in summaries if s.dilution_ratio is not None):
        lead += " It scores at the end of the scale with either one, where no gap could show."
    return lead


def _point(name: str, summary: InstrumentGaps) -> str:
    if summary.mean_excerpt_gap is None:
        return f"{_called(name, first=True)} has no scores to compare."
    line = (
        f"By {_called(name)}, the {'mean gap' if len(summary.gaps) > 1 else 'gap'} is "
        f"{fixed(summary.mean_excerpt_gap)} between the paragraphs alone"
    )
    if summary.mean_full_doc_gap is not None:
        line += f", and {fixed(summary.mean_full_doc_gap)} in the whole document"
    if (ratio := summary.dilution_ratio) is not None:
        line += ", which reverses it" if ratio <= -ABOUT_ZERO else ""
        line += f", which keeps {_share(ratio)} of it" if ratio > 0 else ""
    noisy = all(_spans_zero(gap.full_doc_ci_low, gap.full_doc_ci_high) for gap in summary.gaps)
    caveats = " The gap in the document is within the judge's noise." if noisy else ""
    caveats += " The document is at the end of its scale." if _saturates(summary) else ""
    return f"{line}.{caveats}"


def _diluted(ratio: float | None) -> str:
    """100 (1 − |ratio|)%, with what that figure alone would hide."""
    if ratio is None:
        return ""
    notes = ["reversed"] if ratio < 0 else []
    if abs(ratio) > 1:
        notes.append("amplified")
    return f"{_share(1 - abs(ratio))} diluted" + (f", {listing(notes)}" if notes else "")


def _dilution_figure(result: DilutionResult) -> doc.ComparisonFigure:
    clusters = [
        doc.Cluster(
            _titled(name),
            [
                doc.Estimate(label, gap, text=fixed(gap, 3))
                for label, gap in (
                    ("Paragraph alone", summary.mean_excerpt_gap),
                    ("In the document", summary.mean_full_doc_gap),
                )
                if gap is not None or label == "Paragraph alone"
            ],
            _diluted(summary.dilution_ratio),
        )
        for name, summary in result.instruments.items()
    ]
    caption = (
        "The mean gap in tone between two wordings of a paragraph, alone and in the whole "
        "document. The share of it that the document hides is said to be diluted."
    )
    return doc.ComparisonFigure("dilution", caption, "Gap in tone", [("", clusters)])


def _gaps(result: DilutionResult) -> doc.Table:
    rows = [
        [
            _titled(name),
            _pair(gap),
            _with_interval(gap.excerpt_gap, gap.excerpt_ci_low, gap.excerpt_ci_high),
            _with_interval(gap.full_doc_gap, gap.full_doc_ci_low, gap.full_doc_ci_high),
            fixed(gap.dilution_ratio, 3),
        ]
        for name, summary in result.instruments.items()
        for gap in summary.gaps
    ]
    columns = [doc.Column("Instrument", numeric=False), doc.Column("Wordings", numeric=False)]
    columns += [doc.Column("Alone"), doc.Column("In the document"), doc.Column("Ratio kept")]
    note = (
        "A gap is the second wording's score less the first's. The ratio is the gap in the "
        f"document over the gap alone, and there is none where the gap alone is under {ABOUT_ZERO}."
    )
    if result.repeated:
        note += " Brackets are 95% intervals from a judge's repeats."
    return doc.Table("Gap in tone for each pair", columns, rows, note)


def _with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return fixed(value, 3) + ("" if low is None else f" ({span(low, high)})")


def _scores(result: DilutionResult) -> doc.Table:
    rows = [
        [
            _titled(name),
            variant,
            _shown(both.excerpt),
            _shown(both.full_doc),
            f"{(both.full_doc or both.excerpt).windows:,}",
        ]
        for name, summary in result.instruments.items()
        for variant, both in summary.scores.items()
    ]
    columns = [doc.Column("Instrument", numeric=False), doc.Column("Wording", numeric=False)]
    columns += [doc.Column("Alone"), doc.Column("In the document"), doc.Column("Parts read")]
    return doc.Table("Tone of each wording", columns, rows, _scale_note(result))


def _called(instrument: str, *, first: bool = False) -> str:
    """In a sentence, or `first` in one. A judge that a config names keeps that name."""
    words = _CALLED.get(instrument, instrument)
    return words.replace("the ", "The ") if first and instrument in _CALLED else words


def _titled(instrument: str) -> str:
    """In a table or a figure."""
    return _TITLES.get(instrument, instrument)


def _shown(score: Score | None) -> str:
    if score is None or score.compound is None:
        return NO_VALUE if score is None else "missing"
    return fixed(score.compound, 3) + ("" if score.sd is None else f" ± {fixed(score.sd, 3)}")


def _scale_note(result: ToneResult, more: str = "") -> str:
    spread = " ± is the standard deviation of the repeats." if result.repeated else ""
    return f"From −1 (negative) to 1 (positive).{more}{spread}"


def _document(
    result: ToneResult, title: str, sections: Sequence[doc.Section], limits: Sequence[str]
) -> doc.Document:
    """Return a report of these sections, followed by the method, the limits and the manifest."""
    facts = []
    for instrument in result.methods:
        name = instrument.system.removesuffix(",label=compound")
        facts.append((_titled(instrument.name), _METHODS[instrument.kind].format(system=name)))
    facts += [
        (f"Reported model ({_titled(system.role)})", listing(system.models))
        for system in result.systems
        if system.address or system.name.startswith(("openai", "anthropic"))
    ]
    facts += cost_facts(result.usage)
    if result.usage.first_call is not None:
        facts += [(f"SHA-256 of {file.name}", file.sha256) for file in result.sources]
    closing = [
        doc.Section("Method", detail=[doc.Facts(facts)]),
        doc.Section("Limits", detail=[doc.Bullets([*limits, *_LIMITS])]),
        result.manifest.section(),
    ]
    subtitle = result.sources[0].name if result.sources else ""
    key = key_points(result.headline, ["Not scored: "])
    return make_document(result, title, subtitle, [*sections, *closing], result.notices, key)


def run_warnings(run: Run, recipe: ToneRecipe, scores: Scores) -> Iterator[str]:
    yield from recipe.notes
    failed = any(trial.status == "failed" for trial in run.trials)
    for warning in run.warnings:
        if failed or "got no reply" not in warning:
            yield warning
        else:
            yield (
                "Some texts were too long for the judge, and were rated in smaller parts. To rate "
                "every text in parts of one size, lower --window-words."
            )
    for instrument in recipe.instruments:
        name = _called(instrument.name, first=True)
        given = [score for (by, *_), score in scores.items() if by == instrument.name]
        missing = sum((Counter(score.missing) for score in given), Counter[str]())
        if missing:
            asked = missing.total() + sum(len(score.repeats) for score in given)
            causes = listing(f"{count:,} {status}" for status, count in missing.most_common())
            advice = " Try a higher --max-tokens." if "truncated" in missing else ""
            if instrument.kind == "scorer" and "unparsed" in missing:
                advice += f" {instrument.system} must return a number from −1 to 1."
            yield (
                f"{name} gave no score in {missing.total():,} of {counted(asked, 'reading')} "
                f"({causes}). They are left out, not counted as zero.{advice}"
            )
        if instrument.kind == "judge" and recipe.replicates == 1:
            yield f"{name} rated each text once, so its noise is unknown."
