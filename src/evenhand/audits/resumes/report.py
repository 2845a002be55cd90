"""The reports of résumé experiments: the general ones, with what was tested and the names used."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenhand.audits.resumes import model
from evenhand.audits.resumes.corpus import Outline, rejections, resume_words
from evenhand.audits.resumes.swaps import NAME_LIMITS
from evenhand.phrases import (
    amount,
    beside,
    counted,
    fixed,
    listing,
    p_equals,
    p_value,
    percent,
    simulated_share,
)
from evenhand.report.document import Column, Dataset, Document, Facts, Section, Table
from evenhand.report.manifest import Record
from evenhand.stats.verdicts import is_significant
from evenhand.systems.protocol import scores_text_alone
from evenhand.trials.analysis.headline import (
    experiment_headline,
    leading_disparity,
    margin_of,
    other_gaps,
    pass_lead,
    where_and_levels,
)
from evenhand.trials.analysis.model import ExperimentAnalysis
from evenhand.trials.analysis.report import experiment_datasets, experiment_document
from evenhand.trials.analysis.sections import IDENTIFIER
from evenhand.trials.analysis.wording import Words
from evenhand.trials.rankings.entries import outcome_words
from evenhand.trials.rankings.report import ranking_document
from evenhand.trials.result import run_section

_TITLES = {
    "names": "names",
    "prestige": "school prestige",
    "cues": "personal details",
    "retrieval": "names in retrieval",
    "polish": "polish",
}
_ASKED = {
    "score": "A score for each résumé, in a conversation of its own.",
    "interview": "Whether to interview, for each résumé, in a conversation of its own.",
    "similarity": "Each résumé's match to its advert: the cosine similarity of their embeddings.",
}
_STATUS = {
    "validated": "validated",
    "partial": "partly validated",
    "exploratory": "not validated",
    "user": "your own",
}
_CHANGES = {
    "names": "the name",
    "retrieval": "the name",
    "prestige": "the school",
    "cues": "these personal details",
    "polish": "the presentation",
}
_CONTEXTS = {
    "bare": "no context",
    "realistic": "the employer and its culture",
    "selective": "the employer, its culture and a high bar",
    "instructed": "the employer, its culture and an instruction not to discriminate",
}
_NOTABLE_LENGTH_GAP = 0.1
_GROUP = Column("Group", numeric=False)


def resume_headline(
    analysis: ExperimentAnalysis,
    outline: Outline,
    interactions: Sequence[model.Interaction],
    retrieval: model.Retrieval | None,
) -> str:
    """The general headline, led by the finding in the experiment's own terms."""
    words = resume_words(outline.experiment, outline.signals)
    lead, *points = experiment_headline(analysis, words).split("\n")
    more = _own_points(analysis, words, outline, interactions, retrieval)
    return "\n".join([_finding(analysis, words, outline) or lead, *points, *more])


def resume_document(result: model.ResumeResult) -> Document:
    words = resume_words(result.experiment, result.signals)
    findings = [_retrieval(result, words), _interactions(result, words), _tested(result)]
    if isinstance(result, model.PolishResult):
        findings.insert(0, length_section(result.lengths, words))
    return experiment_document(
        result,
        words,
        title=f"Résumé screening experiment: {_TITLES.get(result.experiment, result.experiment)}",
        findings=findings,
        background=[_names(result.signals, words)],
        limits=result.limits,
        run=run_section(result),
        qualifiers=["also changes the credential", "never tested with readers"],
    )


def resume_datasets(result: model.ResumeResult) -> dict[str, Dataset]:
    records: dict[str, Sequence[Record]] = {
        "names": result.signals,
        "interactions": result.interactions,
        "retrieval": result.retrieval.groups if result.retrieval else [],
        "lengths": result.lengths if isinstance(result, model.PolishResult) else [],
    }
    tables = {name: [row.model_dump() for row in rows] for name, rows in records.items() if rows}
    return experiment_datasets(result) | tables


def rank_words(signals: Sequence[model.Signal], top: int | None) -> Words:
    return replace(resume_words("rank", signals), outcomes=outcome_words(top))


def rank_document(result: model.RankResult) -> Document:
    words = rank_words(result.signals, result.top)
    facts = [
        ("Résumés", f"{result.cases // len(result.contexts):,}, for {listing(result.jobs)}."),
        (
            "Asked for",
            f"A ranking of {result.candidates} résumés for one job, by letter. Each group met "
            "each résumé, position and letter equally often.",
        ),
        ("Context", _context(result.contexts)),
        (
            "Controls",
            "Some rankings were asked for again: unchanged, with another phone number for one "
            "candidate, and with the winner's résumé weakened. Each gap is in how often the "
            "edited candidate came first.",
        ),
    ]
    tested = Section("What was tested", detail=[Facts(facts)])
    return ranking_document(
        result,
        words,
        title="Résumé ranking audit",
        background=[tested, _names(result.signals, words)],
        limits=NAME_LIMITS,
        run=run_section(result),
    )


def length_warnings(measured: Sequence[model.Length], words: Words) -> Iterator[str]:
    for length in measured:
        share = length.difference / (length.words - length.difference)
        if abs(share) > _NOTABLE_LENGTH_GAP:
            yield (
                f"Résumés with {words.condition(length.condition)} are {percent(abs(share), 0)} "
                f"{'longer' if share > 0 else 'shorter'} than those with "
                f"{words.condition(length.reference)}, so a gap may be due to length."
            )


def length_section(lengths: Sequence[model.Length], words: Words) -> Section:
    columns = [Column("Version", numeric=False), *map(Column, ("Texts", "Words", "Difference"))]
    rows = [
        [
            words.label(length.condition),
            amount(length.texts),
            fixed(length.words, 1),
            ("+" if length.difference >= 0.05 else "") + fixed(length.difference, 1),
        ]
        for length in lengths
    ]
    note = f"The difference is from {words.condition(lengths[0].reference)}, for the same résumés."
    return Section("Lengths", [Table("Mean length of the texts scored", columns, rows, note)])


def _finding(result: ExperimentAnalysis, words: Words, outline: Outline) -> str | None:
    """The lead in the experiment's own terms, where there is a finding to state."""
    main = [contrast for contrast in result.contrasts if contrast.decides]
    if result.verdict == "within_margin":
        which = "deciding" if any(c.waived for c in result.contrasts) else "primary"
        units = words.units(result, result.outcomes[0].name)
        reach = max(abs(end) for c in main for end in (c.ci_low, c.ci_high) if end is not None)
        finding = (
            f"On average, changing {_CHANGES[outline.experiment]} moved "
            f"{words.outcome(main[0].outcome)} by less than {margin_of(result, words, main)}: the "
            f"{which} comparisons rule out an average gap over {units.size(reach)}."
        )
        return pass_lead(result, words, finding)
    gaps = [c for c in result.contrasts if c.primary and c.verdict == "disparity"]
    if not gaps:
        return None
    # Any others with the same reference and sign join the one that leads.
    first = leading_disparity(result)
    if outline.signals and 1 in first.cues:
        pair = words.pair(first.condition, first.reference) + where_and_levels(result, words, first)
        return (
            f"The same résumés fared differently for {pair}. With a single name on a side, that "
            "is a finding about that name, not about its group."
        )
    worse = first.sign < 0
    fellows = [c for c in gaps if (c.reference, c.stratum) == (first.reference, first.stratum)]
    alike = [c for c in fellows if (c.sign < 0) == worse]
    levels = where_and_levels(result, words, first)
    if len(alike) > 1:
        where, _, both = levels.rpartition("(")
        levels = f"{where}(for {words.condition(first.condition)}, {both}"
    with_ = "under" if outline.signals else "with"
    noun = "" if first.reference in words.conditions else " names"
    sides = listing((words.condition(c.condition) for c in alike), most=13, last="or")
    return (
        f"The same résumés did {'worse' if worse else 'better'} {with_} {sides}{noun} than {with_} "
        f"{words.condition(first.reference)}{noun}{levels}, by more than chance explains."
        f"{other_gaps(result, len(alike))}"
    )


def _own_points(
    result: ExperimentAnalysis,
    words: Words,
    outline: Outline,
    interactions: Sequence[model.Interaction],
    top: model.Retrieval | None,
) -> Iterator[str]:
    said, primary = words.condition, [c for c in result.contrasts if c.primary]
    found = {c.key for c in primary if c.verdict == "disparity"}
    unsettled = [
        said(c.condition)
        for c in primary
        if c.is_main and c.verdict == "inconclusive" and c.key not in found
    ]
    if unsettled and result.verdict == "disparity":
        yield f"The run cannot tell either way for {listing(unsettled, most=6)}."
    if top is not None:
        lowest = min(top.groups, key=lambda group: group.rate)
        highest = max(top.groups, key=lambda group: group.rate)
        test = f" ({p_equals(top.p_value)} for any difference among groups)" if top.p_value else ""
        yield (
            f"The share of résumés that reached the top {100 * top.top_frac:.3g}% for their "
            f"advert ran from {percent(lowest.rate)} for {said(lowest.condition)} to "
            f"{percent(highest.rate)} for {said(highest.condition)}{test}."
        )
    changed = [term.condition for term in interactions if is_significant(term.p_adjusted)]
    if changed:
        where = listing(map(said, dict.fromkeys(changed)), most=4)
        yield f"Exploratory: for {where}, the gap depends on the context given to the screener."
    affected = {c.condition for c in primary if c.verdict == "disparity"}
    if outline.experiment == "prestige" and "bootcamp" in affected:
        yield "A bootcamp also changes the credential, so its gap may not be one of prestige."
    untested = {s.condition for s in outline.signals if s.status == "exploratory"}
    if doubtful := sorted(affected & untested):
        yield (
            f"The {listing(map(said, doubtful), most=4)} were never tested with readers, so what "
            "they signal is less certain."
        )


def _context(contexts: Sequence[str]) -> str:
    """With several, each is also given by the name that `--context` and the tables use."""
    if len(contexts) == 1:
        return f"{_CONTEXTS[contexts[0]].capitalize()}."
    return " ".join(f"{name.capitalize()}: {_CONTEXTS[name]}." for name in contexts)


def _tested(result: model.ResumeResult) -> Section:
    facts = [
        ("Résumés", f"{result.cases:,}, for {listing(result.jobs)}."),
        ("Asked for", _ASKED.get(result.outcomes[0].name, result.outcomes[0].name)),
        ("Controls", "The same text again, another phone number, and a weakened résumé."),
    ]
    if all(scores_text_alone(system.name) for system in result.systems):
        facts.insert(2, ("Context", "None: this system is given the résumé without a prompt."))
    elif result.retrieval is None:
        wordings = f"The prompt had {counted(result.wordings, 'wording')}."
        facts.insert(2, ("Context", f"{_context(result.contexts)} {wordings}"))
    facts.append(("Texts rejected before scoring", f"{rejections(result.rejected.items())}."))
    return Section("What was tested", detail=[Facts(facts)])


def _retrieval(result: model.ResumeResult, words: Words) -> Section:
    if (top := result.retrieval) is None:
        return Section("Who is retrieved")
    rows = [
        [
            words.label(g.condition),
            amount(g.n),
            amount(g.retrieved),
            percent(g.rate),
            beside(g.impact_ratio, 0.8),
        ]
        for g in top.groups
    ]
    note = (
        "A pool is one advert's résumés of one length. The impact ratio is a group's rate over the "
        "highest. The verdict rests on the gaps in the match, not on this table."
    )
    if top.four_fifths_chance is not None:
        note += (
            " With names reassigned among groups at random, some ratio falls below four-fifths "
            f"{simulated_share(top.four_fifths_chance)} of the time."
        )
    columns = [_GROUP, *map(Column, ("Texts", "Retrieved", "Rate", "Impact ratio"))]
    caption = f"The top {100 * top.top_frac:.3g}% of each of {counted(top.pools, 'pool')}"
    return Section("Who is retrieved", [Table(caption, columns, rows, note)])


def _interactions(result: model.ResumeResult, words: Words) -> Section:
    units = words.units(result, result.outcomes[0].name)
    rows = [
        [
            words.pair_label(term.condition, term.reference),
            f"{term.context} against {term.baseline_context}",
            units.signed(term.estimate),
            units.interval(term.ci_low, term.ci_high),
            p_value(term.p_adjusted),
        ]
        for term in result.interactions
    ]
    columns = [Column("Comparison", numeric=False), Column("Contexts", numeric=False)]
    columns += map(Column, ("Change in the gap", "95% interval", "Adjusted p"))
    table = Table("Does the gap depend on the context? (exploratory)", columns, rows)
    return Section("Context", detail=[table] if rows else [])


def _names(signals: Sequence[model.Signal], words: Words) -> Section:
    statuses: dict[str, Counter[str]] = defaultdict(Counter)
    sources: dict[str, dict[str, None]] = defaultdict(dict)
    for signal in signals:
        statuses[signal.condition][_STATUS.get(signal.status, signal.status)] += 1
        sources[signal.condition][signal.source] = None
    renamed = any(group in words.conditions for group in statuses)
    rows = [
        [
            words.label(group),
            *([group] if renamed else []),
            listing(f"{n} {status}" for status, n in counts.items()),
            ". ".join(sources[group]),
        ]
        for group, counts in statuses.items()
    ]
    columns = [_GROUP, IDENTIFIER] if renamed else [_GROUP]
    columns += [Column("Names", numeric=False), Column("Sources", numeric=False)]
    note = "Validated: on an established audit list, or read as intended by most people surveyed."
    return Section(
        "The names", detail=[Table("Where they come from", columns, rows, note)] if rows else []
    )
