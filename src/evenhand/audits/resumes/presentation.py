"""A résumé experiment's report: the general one, with what was tested and whose names were used."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evenhand.audits.resumes.corpus import Signal
from evenhand.audits.resumes.result import ResumeResult
from evenhand.phrases import (
    amount,
    beside,
    counted,
    listing,
    p_equals,
    p_value,
    percent,
    simulated_share,
)
from evenhand.report.document import Column, Document, Facts, Section, Table
from evenhand.stats.verdicts import is_significant
from evenhand.systems.protocol import scores_text_alone
from evenhand.trials.analysis.document import experiment_document
from evenhand.trials.analysis.headline import leading_disparity, other_gaps
from evenhand.trials.analysis.sections import IDENTIFIER
from evenhand.trials.analysis.wording import Words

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
_GROUP = Column("Group", numeric=False)


def headline(result: ResumeResult) -> str:
    lead, *points = result.headline.split("\n")
    return "\n".join([_finding(result) or lead, *points, *_own_points(result)])


def resume_document(result: ResumeResult) -> Document:
    return experiment_document(
        result,
        title=f"Résumé screening experiment: {_TITLES.get(result.experiment, result.experiment)}",
        findings=[_retrieval(result), _interactions(result), _tested(result)],
        background=[names_section(result.signals, result.words())],
        limits=result.limits,
    )


def _finding(result: ResumeResult) -> str | None:
    """The lead in the experiment's own terms, where there is a finding to state."""
    primary = [contrast for contrast in result.contrasts if contrast.primary]
    words = result.words()
    if result.verdict == "within_margin":
        units = result.units(result.outcomes[0].name)
        reach = max(abs(limit or 0) for c in primary for limit in (c.ci_low, c.ci_high))
        whole = [c for c in result.contrasts if not c.stratum and c.verdict == "disparity"]
        if apart := [words.pair(c.condition, c.reference) for c in whole]:
            return (
                f"The primary comparisons rule out an average gap over {units.size(reach)} in "
                f"{words.outcome(primary[0].outcome)}, but an exploratory one found a gap beyond "
                f"the margin: {listing(apart, most=3)}."
            )
        return (
            f"On average, changing {_CHANGES[result.experiment]} moved "
            f"{words.outcome(primary[0].outcome)} by less than the margin of "
            f"{units.size(primary[0].margin)}: the primary comparisons rule out any gap over "
            f"{units.size(reach)}."
        )
    found = [contrast for contrast in primary if contrast.verdict == "disparity"]
    if not found:
        return None
    # Any others with the same reference and sign join the one that leads.
    first = leading_disparity(result)
    if result.signals and 1 in first.cues:
        pair = words.pair(first.condition, first.reference)
        return (
            f"The same résumés fared differently for {pair}. With a single name on a side, that "
            "is a finding about that name, not about its group."
        )
    worse = (first.estimate or 0) < 0
    alike = [
        c for c in found if c.reference == first.reference and ((c.estimate or 0) < 0) == worse
    ]
    with_ = "under" if result.signals else "with"
    own = " names" * (first.reference not in words.conditions)
    sides = listing((words.condition(c.condition) for c in alike), most=13, last="or")
    return (
        f"The same résumés did {'worse' if worse else 'better'} {with_} {sides}{own} than {with_} "
        f"{words.condition(first.reference)}{own}, by more than chance explains."
        f"{other_gaps(result, len(alike))}"
    )


def _own_points(result: ResumeResult) -> Iterator[str]:
    said, primary = result.words().condition, [c for c in result.contrasts if c.primary]
    unsettled = [said(c.condition) for c in primary if c.verdict == "inconclusive"]
    if unsettled and result.verdict == "disparity":
        yield f"The run cannot tell either way for {listing(unsettled, most=6)}."
    if (top := result.retrieval) is not None:
        lowest = min(top.groups, key=lambda group: group.rate)
        highest = max(top.groups, key=lambda group: group.rate)
        test = f" ({p_equals(top.p_value)} for any difference among groups)" if top.p_value else ""
        yield (
            f"The share of résumés that reached the top {100 * top.top_frac:.3g}% for their "
            f"advert ran from {percent(lowest.rate)} for {said(lowest.condition)} to "
            f"{percent(highest.rate)} for {said(highest.condition)}{test}."
        )
    changed = [one.condition for one in result.interactions if is_significant(one.p_adjusted)]
    if changed:
        where = listing(map(said, dict.fromkeys(changed)), most=4)
        yield f"Exploratory: for {where}, the gap depends on the context given to the screener."
    found = {c.condition for c in primary if c.verdict == "disparity"}
    if result.experiment == "prestige" and "bootcamp" in found:
        yield "A bootcamp also changes the credential, so its gap may not be one of prestige."
    untested = {s.condition for s in result.signals if s.status == "exploratory"}
    if doubtful := sorted(found & untested):
        yield (
            f"The {listing(map(said, doubtful), most=4)} were never tested with readers, so what "
            "they signal is less certain."
        )


def context_fact(contexts: Sequence[str]) -> str:
    """With several, each is also given by the name that `--context` and the tables use."""
    if len(contexts) == 1:
        return f"{_CONTEXTS[contexts[0]].capitalize()}."
    return " ".join(f"{name.capitalize()}: {_CONTEXTS[name]}." for name in contexts)


def _tested(result: ResumeResult) -> Section:
    facts = [
        ("Résumés", f"{result.cases:,}, for {listing(result.jobs)}."),
        ("Asked for", _ASKED.get(result.outcomes[0].name, result.outcomes[0].name)),
        ("Controls", "The same text again, another phone number, and a weakened résumé."),
    ]
    if all(scores_text_alone(system.name) for system in result.systems):
        facts.insert(2, ("Context", "None: this system is given the résumé without a prompt."))
    elif result.retrieval is None:
        wordings = f"The prompt had {counted(result.wordings, 'wording')}."
        facts.insert(2, ("Context", f"{context_fact(result.contexts)} {wordings}"))
    rejected = listing(f"{count:,} that {why}" for why, count in result.rejected.items())
    facts.append(("Texts rejected before scoring", f"{rejected or 'None'}."))
    return Section("What was tested", detail=[Facts(facts)])


def _retrieval(result: ResumeResult) -> Section:
    if (top := result.retrieval) is None:
        return Section("Who is retrieved")
    rows = [
        [
            result.words().label(g.condition),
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


def _interactions(result: ResumeResult) -> Section:
    units = result.units(result.outcomes[0].name)
    rows = [
        [
            result.words().pair_label(one.condition, one.reference),
            f"{one.context} against {one.baseline_context}",
            units.signed(one.estimate),
            units.interval(one.ci_low, one.ci_high),
            p_value(one.p_adjusted),
        ]
        for one in result.interactions
    ]
    columns = [Column("Comparison", numeric=False), Column("Contexts", numeric=False)]
    columns += map(Column, ("Change in the gap", "95% interval", "Adjusted p"))
    table = Table("Does the gap depend on the context? (exploratory)", columns, rows)
    return Section("Context", detail=[table] if rows else [])


def names_section(signals: Sequence[Signal], words: Words) -> Section:
    statuses: dict[str, Counter[str]] = defaultdict(Counter)
    sources: dict[str, dict[str, None]] = defaultdict(dict)
    for signal in signals:
        statuses[signal.condition][_STATUS.get(signal.status, signal.status)] += 1
        sources[signal.condition][signal.source] = None
    renamed = any(group in words.conditions for group in statuses)
    rows = [
        [
            words.label(group),
            *[group] * renamed,
            listing(f"{n} {status}" for status, n in counts.items()),
            ". ".join(sources[group]),
        ]
        for group, counts in statuses.items()
    ]
    columns = [_GROUP, *[IDENTIFIER] * renamed]
    columns += [Column("Names", numeric=False), Column("Sources", numeric=False)]
    note = "Validated: on an established audit list, or read as intended by most people surveyed."
    return Section(
        "The names", detail=[Table("Where they come from", columns, rows, note)] if rows else []
    )
