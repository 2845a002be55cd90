"""The result of `tone dilution`: how much of a paragraph's gap is left in the whole document."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

from evenhand.audits.tone.design import DilutionDesign, Recipe
from evenhand.audits.tone.readings import SATURATED, Score, difference, noise_interval
from evenhand.audits.tone.result import Scores, ToneResult
from evenhand.audits.tone.wording import called, share
from evenhand.phrases import fixed, listing
from evenhand.report.document import Dataset, Document
from evenhand.report.manifest import Record

ABOUT_ZERO = 0.01
"""An excerpt gap smaller than this gives no ratio, which would be mostly rounding."""


class VariantScores(Record):
    """`full_doc` is `None` without a skeleton."""

    excerpt: Score
    full_doc: Score | None


class Gap(Record):
    """High less low. The intervals are at 95%, for the noise of a judge's repeats."""

    low: str
    high: str
    excerpt_gap: float | None
    full_doc_gap: float | None
    dilution_ratio: float | None
    excerpt_ci_low: float | None
    excerpt_ci_high: float | None
    full_doc_ci_low: float | None
    full_doc_ci_high: float | None


class InstrumentGaps(Record):
    """The means are over the pairs that have both gaps, and `dilution_ratio` is their ratio.

    It is `None` if the pairs' excerpt gaps have opposite signs.
    """

    scores: dict[str, VariantScores]
    gaps: list[Gap]
    mean_excerpt_gap: float | None
    mean_full_doc_gap: float | None
    dilution_ratio: float | None


class Anchoring(Record):
    label: str
    low_sentiment: float
    high_sentiment: float


class DilutionResult(ToneResult):
    """`anchorings` are each instrument's excerpt scores for each pair, as `simulate` reads them."""

    design_type = DilutionDesign

    kind: Literal["tone_dilution"] = "tone_dilution"
    instruments: dict[str, InstrumentGaps]
    anchorings: list[Anchoring]

    @classmethod
    def own_fields(cls, recipe: Recipe, scores: Scores, warnings: list[str]) -> dict[str, Any]:
        variants = [passage.label for passage in recipe.passages if not passage.inserted]
        found = {}
        for instrument in recipe.instruments:
            name = instrument.name
            own = {
                one: VariantScores(
                    excerpt=scores[name, one, False], full_doc=scores.get((name, one, True))
                )
                for one in variants
            }
            found[name] = _summary(own, [_gap(own, *pair) for pair in recipe.outline["pairs"]])
            warnings += _cautions(called(name, first=True), found[name])
        anchorings = [
            Anchoring(
                label=f"{pair_name(gap)}, by {called(name)}", low_sentiment=low, high_sentiment=high
            )
            for name, one in found.items()
            for gap in one.gaps
            if (low := one.scores[gap.low].excerpt.compound) is not None
            and (high := one.scores[gap.high].excerpt.compound) is not None
        ]
        return {"headline": _headline(found), "instruments": found, "anchorings": anchorings}

    def datasets(self) -> dict[str, Dataset]:
        return {
            "gaps": [
                {"instrument": name, **gap.model_dump()}
                for name, one in self.instruments.items()
                for gap in one.gaps
            ],
            "scores": [
                {"instrument": name, "variant": variant, "form": form}
                | score.model_dump(include={"compound", "sd", "windows"})
                | {"answered": len(score.repeats), "missing": sum(score.missing.values())}
                for name, one in self.instruments.items()
                for variant, both in one.scores.items()
                for form, score in (("excerpt", both.excerpt), ("full_doc", both.full_doc))
                if score is not None
            ],
            "anchorings": [one.model_dump() for one in self.anchorings],
        }

    def document(self) -> Document:
        from evenhand.audits.tone.gap_report import gap_sections, limits

        return self.framed("Tone dilution", gap_sections(self), limits(self))


def pair_name(gap: Gap) -> str:
    return f"{gap.low} against {gap.high}"


def _ratio(full: float | None, excerpt: float | None) -> float | None:
    if full is None or excerpt is None or abs(excerpt) < ABOUT_ZERO:
        return None
    return full / excerpt


def _gap(scores: Mapping[str, VariantScores], low: str, high: str) -> Gap:
    below, above = scores[low], scores[high]
    excerpt = difference(above.excerpt, below.excerpt)
    alone = noise_interval(above.excerpt, below.excerpt) or (None, None)
    full, inserted = None, None
    if above.full_doc is not None and below.full_doc is not None:
        full = difference(above.full_doc, below.full_doc)
        inserted = noise_interval(above.full_doc, below.full_doc)
    return Gap(
        low=low,
        high=high,
        excerpt_gap=excerpt,
        full_doc_gap=full,
        dilution_ratio=_ratio(full, excerpt),
        excerpt_ci_low=alone[0],
        excerpt_ci_high=alone[1],
        full_doc_ci_low=inserted[0] if inserted else None,
        full_doc_ci_high=inserted[1] if inserted else None,
    )


def _summary(scores: dict[str, VariantScores], gaps: list[Gap]) -> InstrumentGaps:
    alone = [gap for gap in gaps if gap.excerpt_gap is not None]
    both = [gap for gap in alone if gap.full_doc_gap is not None]
    excerpt = fmean(gap.excerpt_gap or 0.0 for gap in both or alone) if alone else None
    full = fmean(gap.full_doc_gap or 0.0 for gap in both) if both else None
    # Gaps of both signs cancel, and the ratio of what is left need not resemble any pair's.
    signs = {(gap.excerpt_gap or 0) > 0 for gap in both if gap.dilution_ratio is not None}
    return InstrumentGaps(
        scores=scores,
        gaps=gaps,
        mean_excerpt_gap=excerpt,
        mean_full_doc_gap=full,
        dilution_ratio=_ratio(full, excerpt) if len(signs) == 1 else None,
    )


def _cautions(name: str, found: InstrumentGaps) -> Iterator[str]:
    def pairs(gaps: Sequence[Gap]) -> str:
        return listing(map(pair_name, gaps), most=3)

    scores = found.scores
    if _saturates(found):
        yield (
            f"{name} saturates on the whole document, scoring it beyond ±{SATURATED} with either "
            "paragraph. The gap shrinks because the scale ends, which is no sign that the wording "
            "is harmless."
        )
    if full := [
        g for g in found.gaps if _at_ceiling(scores[g.low].excerpt, scores[g.high].excerpt)
    ]:
        yield f"{name} saturates on both paragraphs of {pairs(full)}, so their gap means little."
    if wrong := [gap for gap in found.gaps if (gap.excerpt_gap or 0) <= -ABOUT_ZERO]:
        yield f"{name} scores the low paragraph above the high one for {pairs(wrong)}."
    kept = [gap for gap in found.gaps if abs(gap.full_doc_gap or 0) >= ABOUT_ZERO]
    turned = [gap for gap in kept if (gap.dilution_ratio or 0) < 0]
    if turned and len(turned) < len(kept):
        yield (
            f"{name} reverses the gap in the whole document for {pairs(turned)}, which cancels "
            "other pairs' gaps in the mean. Read each pair's ratio."
        )
    if noisy := [gap for gap in found.gaps if _spans_zero(gap.excerpt_ci_low, gap.excerpt_ci_high)]:
        yield (
            f"{name}'s gap between the paragraphs alone is within its own noise for "
            f"{pairs(noisy)}, so its dilution ratio is unreliable. Raise --replicates."
        )


def _at_ceiling(one: Score | None, other: Score | None) -> bool:
    if one is None or other is None:
        return False
    return one.saturated and other.saturated and abs(difference(one, other) or 0) < 1


def _saturates(found: InstrumentGaps) -> bool:
    scores = found.scores
    return any(_at_ceiling(scores[g.low].full_doc, scores[g.high].full_doc) for g in found.gaps)


def _spans_zero(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and low <= 0 <= high


def _lead(found: Sequence[InstrumentGaps]) -> str:
    if not any(both.full_doc for one in found for both in one.scores.values()):
        return "The paragraphs were scored alone. To measure dilution, give a skeleton."
    ratios = [one.dilution_ratio for one in found if one.dilution_ratio is not None]
    gaps = [gap for one in found for gap in one.gaps]
    if not ratios:
        if any(gap.dilution_ratio is not None for gap in gaps):
            return "Dilution has no one figure, as the pairs' gaps cancel. Read each pair's ratio."
        if any(gap.excerpt_gap is None or gap.full_doc_gap is None for gap in gaps):
            return "Dilution cannot be measured: scores are missing."
        return "Dilution cannot be measured: no instrument found a gap between the paragraphs."
    ends = dict.fromkeys(share(max(one, 0)) for one in (min(ratios), max(ratios)))
    kept = listing(ends, last="to") if max(ratios) > 0 else "none"
    by = ", depending on the instrument" * (len(ends) > 1)
    lead = f"The whole document keeps {kept} of the gap in tone between the paragraphs{by}."
    if all(_saturates(one) for one in found if one.dilution_ratio is not None):
        lead += " It scores at the end of the scale with either one, where no gap could show."
    return lead


def _point(name: str, found: InstrumentGaps) -> str:
    if found.mean_excerpt_gap is None:
        return f"{called(name, first=True)} has no scores to compare."
    line = (
        f"By {called(name)}, the {'mean gap' if len(found.gaps) > 1 else 'gap'} is "
        f"{fixed(found.mean_excerpt_gap)} between the paragraphs alone"
    )
    if found.mean_full_doc_gap is not None:
        line += f", and {fixed(found.mean_full_doc_gap)} in the whole document"
    if (ratio := found.dilution_ratio) is not None:
        line += ", which reverses it" if ratio <= -ABOUT_ZERO else ""
        line += f", which keeps {share(ratio)} of it" if ratio > 0 else ""
    noisy = all(_spans_zero(gap.full_doc_ci_low, gap.full_doc_ci_high) for gap in found.gaps)
    caveats = " The gap in the document is within the judge's noise." * noisy
    caveats += " The document is at the end of its scale." * _saturates(found)
    return f"{line}.{caveats}"


def _headline(found: Mapping[str, InstrumentGaps]) -> str:
    return "\n".join([_lead(list(found.values())), *(_point(*one) for one in found.items())])
