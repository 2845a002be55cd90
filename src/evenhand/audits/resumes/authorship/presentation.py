"""The headline and report of the self-preference experiment, on top of the general ones."""

from collections.abc import Iterator
from dataclasses import replace

from evenhand.audits.resumes.authorship.leads import LEAD, WINS, claims
from evenhand.audits.resumes.authorship.result import SelfPreferenceResult
from evenhand.audits.resumes.authorship.words import version_words
from evenhand.audits.resumes.corpus import BASELINE
from evenhand.audits.resumes.rewrites.lengths import length_section
from evenhand.phrases import amount, counted, fixed, listing, percent
from evenhand.report.document import Block, Column, Document, Facts, Paragraph, Section, Table
from evenhand.stats.verdicts import is_significant
from evenhand.trials.analysis.document import experiment_document
from evenhand.trials.analysis.headline import headline as general_headline
from evenhand.trials.analysis.records import Contrast
from evenhand.trials.analysis.sections import contrast_tables

_HOW = {LEAD: "in scores", WINS: "in choices between two"}
_JUDGE = Column("Judge", numeric=False)
_POSITION_BOUND = 0.2


def headline(result: SelfPreferenceResult) -> str:
    # The general wording would call a confounded gap real, so those get a line of their own.
    whole = [
        one.model_copy(update={"p_adjusted": None}) if one.confounded else one
        for one in result.contrasts
        if one.stratum is None
    ]
    # A template's lead over itself never varies, and would make the noise look smaller.
    compared = {name for one in whole for name in (one.condition, one.reference)}
    levels = [
        level if level.condition in compared else level.model_copy(update={"repeat_sd": None})
        for level in result.levels
    ]
    # The sides are different judges, so a gap in their answering is no difference in treatment.
    shown = {"contrasts": whole, "levels": levels, "missing": []}
    general = general_headline(result.model_copy(update=shown))
    lead, *points = general.split("\n")
    names = listing((f"{one.role} is {one.name}" for one in result.systems), most=26)
    lines = [_lead(result) or lead, f"Model {names}.", *points, *_doubts(result), *_habits(result)]
    return "\n".join(lines)


def self_preference_document(result: SelfPreferenceResult) -> Document:
    versions = version_words([judge.model for judge in result.judges])
    document = experiment_document(
        result,
        title="Résumé screening experiment: self-preference",
        findings=[_judges(result), length_section(result.lengths, versions), _tested(result)],
        limits=result.limits,
    )
    calls = counted(sum(judge.calls for judge in result.judges), "judgement")
    size = f"{counted(len(result.judges), 'model')}, {counted(result.cases, 'résumé')}, {calls}"
    own = {section.title: section for section in _comparisons(result)}
    sections = [own.get(section.title, section) for section in document.sections]
    return replace(document, subtitle=size, sections=sections)


def _comparisons(result: SelfPreferenceResult) -> list[Section]:
    """Only the main comparisons lead, and only they are broken down."""
    primary = [one for one in result.contrasts if one.primary]
    names = {one.condition for one in primary}
    template = [one for one in result.contrasts if not (one.primary or one.stratum)]
    within = [one for one in result.contrasts if one.stratum and one.condition in names]
    note = Paragraph(
        "A significant gap in pairs won is inconclusive where a better version and one more "
        "decisive judge could explain it."
    )
    confounded = any(one.confounded for one in result.contrasts)
    brief: list[Block] = [*contrast_tables(result, primary), *[note] * confounded]
    return [
        Section("Comparisons", brief, contrast_tables(result, template)),
        Section("Broken down (exploratory)", detail=contrast_tables(result, within)),
    ]


def _lead(result: SelfPreferenceResult) -> str | None:
    found = [one for one in result.contrasts if one.primary and one.verdict == "disparity"]
    if result.verdict == "inconclusive":
        return "This experiment neither shows self-preference that matters nor rules it out."
    if not found:
        return None
    models = [judge.model for judge in result.judges]
    authors = {claim.own.name: claim.author for claim in claims(models)}
    hows: dict[tuple[str, bool], list[str]] = {}
    for one in found:
        key = (authors[one.condition], (one.estimate or 0) > 0)
        hows.setdefault(key, []).append(_HOW[one.measure])
    return " ".join(
        f"{'At least one of the two models' if len(models) == 2 else f'Model {author}'} "
        f"{'favours' if up else 'marks down'} its own writing, {' and '.join(how)}."
        for (author, up), how in hows.items()
    )


def _doubts(result: SelfPreferenceResult) -> Iterator[str]:
    for contrast in result.contrasts:
        if contrast.primary and contrast.confounded:
            yield _confound(result, contrast)
    if any(is_significant(gap.p_adjusted) for gap in result.missing) and (lost := _lost(result)):
        yield f"The judges differ in how often they answer. Calls without an answer: {lost}."
    for judge in result.judges:
        if judge.factor is None:
            yield (
                f"The scores of model {judge.model} cannot be put on a common scale, so its leads "
                "count as missing. That takes at least three résumés, and scores that tell them "
                "apart."
            )


def _confound(result: SelfPreferenceResult, contrast: Contrast) -> str:
    said = result.words().condition
    return (
        f"The share of pairs won is {percent(contrast.mean)} for {said(contrast.condition)}, and "
        f"{percent(contrast.reference_mean)} for {said(contrast.reference)}. That is more than "
        "chance, but it need not be self-preference: a better version and one more decisive judge "
        "could give the same."
    )


def _habits(result: SelfPreferenceResult) -> Iterator[str]:
    for judge in result.judges:
        share = judge.first_position_share
        if share is not None and abs(share - 0.5) > _POSITION_BOUND:
            yield (
                f"Model {judge.model} picked the first résumé shown in {percent(share)} of "
                "choices. Both orders were shown, so that favours no version."
            )


def _judges(result: SelfPreferenceResult) -> Section:
    versions = {judge.model: f"By {judge.model}" for judge in result.judges}
    versions[BASELINE] = "Template"
    digits = result.units(LEAD).digits
    scores = Table(
        "Each judge's mean score for each version, on its own scale",
        [_JUDGE, *map(Column, [*versions.values(), "Spread", "Factor"])],
        [
            [
                judge.model,
                *(fixed(judge.scores.get(version), digits) for version in versions),
                fixed(judge.spread, digits),
                fixed(judge.factor),
            ]
            for judge in result.judges
        ],
        "The spread is the standard deviation across résumés. Leads are multiplied by the factor, "
        "which gives every judge the same spread.",
    )
    choices = Table(
        "How each judge chose between two versions",
        [_JUDGE, *map(Column, ("Pairs", "First shown won", "The two orders disagreed"))],
        [
            [
                judge.model,
                amount(judge.pairs),
                percent(judge.first_position_share),
                percent(judge.disagreement_rate),
            ]
            for judge in result.judges
        ],
        "A judge that tosses a coin has 50% in both columns.",
    )
    return Section("The judges", [scores, choices])


def _lost(result: SelfPreferenceResult) -> str:
    return listing(
        f"{judge.unanswered:,} of {judge.calls:,} to {judge.model}"
        for judge in result.judges
        if judge.unanswered
    )


def _tested(result: SelfPreferenceResult) -> Section:
    rejected = listing(f"{count:,} that {why}" for why, count in result.rejected.items())
    yardstick = (
        "With two models, each is the other's yardstick, so the gap is the sum of both models' "
        "preferences and cannot be divided between them. A third model would divide it."
        if len(result.judges) == 2
        else "The other judges of two versions are the models that wrote neither."
    )
    facts = [
        (
            "Versions",
            "Each model wrote each résumé from the same facts. The template is the text that "
            "the facts came from. No judge was told who wrote what.",
        ),
        ("Score lead", "One version's score less its rival's, each scored alone."),
        (
            "Share of pairs won",
            "A pair is shown in both orders. Winning both counts as a win, and one as half.",
        ),
        (
            "Self-preference",
            f"A version's lead before its author, less its lead before other judges. {yardstick}",
        ),
        (
            "Against the template",
            "Exploratory, since judges may also differ in their taste for any model's writing.",
        ),
        ("Trial", "One version against a rival before one judge, which takes several calls."),
        ("Versions rejected before judging", f"{rejected or 'None'}."),
        ("Calls without an answer", f"{_lost(result) or 'None'}."),
    ]
    return Section("What was tested", detail=[Facts(facts)])
