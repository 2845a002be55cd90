"""The headline, warnings, document and flat tables of a set of rankings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evenhand.phrases import (
    NO_VALUE,
    amount,
    beside,
    counted,
    fixed,
    listing,
    p_value,
    percent,
    roughly,
    simulated_share,
)
from evenhand.report import document as doc
from evenhand.report.findings import REASON_SENTENCES
from evenhand.report.result import make_document
from evenhand.report.stopping import AFRESH
from evenhand.stats.verdicts import is_significant
from evenhand.trials.analysis import headline, sections
from evenhand.trials.analysis.model import Contrast
from evenhand.trials.analysis.report import experiment_datasets, limits_section, parts_facts
from evenhand.trials.analysis.sections import gap_figures
from evenhand.trials.analysis.warnings import FEW_CUES
from evenhand.trials.analysis.wording import POINTS, Words, share_interval, stratum_name
from evenhand.trials.rankings.analysis import is_saturated
from evenhand.trials.rankings.entries import FIRST
from evenhand.trials.rankings.model import RankingAnalysis, RankingResult, RankingTable

_GROUP = doc.Column("Group", numeric=False)
_WHERE = doc.Column("Rankings of", numeric=False)
_MOST_CUES = 160


def ranking_headline(result: RankingAnalysis, words: Words) -> str:
    whole = result.tables[0]
    lead, *points = headline.experiment_headline(result, words).split("\n")
    if any(c.primary and c.verdict == result.verdict == "disparity" for c in result.contrasts):
        gap = headline.leading_disparity(result)
        lead = (
            f"First place goes {'more' if gap.sign > 0 else 'less'} often to "
            f"{words.condition(gap.condition)} than to {words.condition(gap.reference)}"
            f"{headline.where_and_levels(result, words, gap)}, by more than chance explains."
            f"{headline.other_gaps(result)}"
        )
    lines = [lead, *_faults(result, words), *points, *_more(result, words)]
    return "\n".join([*lines, *_ratio(result, words), *_position(whole), *_repeats(result, words)])


def ranking_warnings(result: RankingAnalysis, words: Words) -> Iterator[str]:
    rows, trials = result.tables[0].rows, result.trials
    if not result.cues:
        yield (
            "No names were given (--cue), so the intervals do not allow for which names or "
            "wordings stood for each group, and may be too narrow."
        )
    elif single := [words.condition(row.condition) for row in rows if row.cues == 1]:
        yield f"One {words.cue} stood for {listing(single)}. Findings are about it, not a group."
    elif few := [words.condition(row.condition) for row in rows if row.cues < FEW_CUES]:
        yield (
            f"Fewer than {FEW_CUES} {words.cues} stood for {listing(few)}, so the intervals are "
            "wide."
        )
    if not result.cases:
        yield (
            "No cases were given (--case), so a group that was shown with better material would "
            "look favoured."
        )
    if lost := trials.planned - trials.ok:
        yield (
            f"No single winner could be read in {lost:,} of {counted(trials.planned, 'ranking')}. "
            "Nobody in those was counted as losing."
        )
    if omitted := sum(row.omitted or 0 for row in rows):
        yield (
            f"A candidate was given no rank {counted(omitted, 'time')}. That counts as not coming "
            "first, and never as coming last."
        )


def _place_name(table: RankingTable) -> str:
    return stratum_name(table) or "All rankings"


def _faults(result: RankingAnalysis, words: Words) -> Iterator[str]:
    whole = result.tables[0]
    if is_saturated(whole):
        by_position, by_case = whole.decided_by_position or 0, whole.decided_by_case or 0
        what = "Position" if by_position >= by_case else f"The {words.case}"
        share = percent(max(by_position, by_case))
        yield REASON_SENTENCES["saturated"].format(factor=what, share=share)
    if tangled := [c.condition for c in result.contrasts if c.is_main and c.reason == "confounded"]:
        conditions = listing(map(words.condition, tangled))
        yield REASON_SENTENCES["confounded"].format(conditions=conditions, case=words.case)


def _more(result: RankingAnalysis, words: Words) -> Iterator[str]:
    """An interval narrows with the square root of the data, if the cues grow with it."""
    growth = [
        (contrast.detectable / contrast.margin) ** 2
        for contrast in headline.unsettled_contrasts(result)
        if contrast.detectable
    ]
    if growth and max(growth) > 1:
        yield (
            f"To detect a gap as small as the margin would take about "
            f"{roughly(result.trials.ok * max(growth))} rankings, and more {words.cues} "
            f"if they differ among themselves. {AFRESH}"
        )


def _ratio(result: RankingAnalysis, words: Words) -> Iterator[str]:
    whole = result.tables[0]
    below = [row for row in whole.rows if row.below_four_fifths]
    if below and whole.four_fifths_chance is not None:
        lowest = min(below, key=lambda row: row.impact_ratio or 0.0)
        yield (
            f"First place goes to {words.condition(lowest.condition)} "
            f"{beside(lowest.impact_ratio, 0.8)} times as often as to the leading group, which is "
            "below four-fifths. Drawing winners by lot puts some group below that line "
            f"{simulated_share(whole.four_fifths_chance)} of the time." + _unadjusted(result)
        )


def _unadjusted(result: RankingAnalysis) -> str:
    """A caveat on the ratio, where allowing for position and case changes a gap."""
    moved = any(
        c.estimate is None
        or c.mean is None
        or c.reference_mean is None
        or abs(c.mean - c.reference_mean - c.estimate) > c.margin / 2
        for c in result.contrasts
        if c.is_main
    )
    if not moved:
        return ""
    return (
        " Unlike the gaps, that ratio does not allow for where, or against what, each group was "
        "shown, and here that matters."
    )


def _position(table: RankingTable) -> Iterator[str]:
    bias = table.position
    if bias is None or not is_significant(bias.test.p_value):
        return
    if not bias.has_one_size():
        yield "Order matters: some positions win more often than chance. The gaps allow for this."
        return
    best = max(range(len(bias.rates)), key=lambda place: bias.rates[place])
    where = f"in position {best + 1}" if best else "first"
    yield (
        f"Order matters: the candidate shown {where} wins {percent(bias.rates[best])} of "
        f"rankings, against {percent(bias.chance)} by chance. The gaps allow for this."
    )


def _repeats(result: RankingAnalysis, words: Words) -> Iterator[str]:
    if any(floor.disagreements for floor in result.floors):
        said = words.condition
        shares = (
            f"{percent(floor.estimate)} of the time with {said(floor.condition)}"
            for floor in reversed(result.floors)
        )
        yield f"When a ranking is asked for again, the winner differs {listing(shares)}."


def ranking_document(
    result: RankingResult,
    words: Words,
    *,
    title: str,
    background: Sequence[doc.Section] = (),
    limits: Sequence[str] = (),
    run: doc.Section | None = None,
) -> doc.Document:
    """Return the report of rankings. The keywords are as for `experiment_document`."""
    whole, case = result.tables[0], words.case
    primary = [contrast for contrast in result.contrasts if contrast.is_main]
    others = [c for c in result.contrasts if not c.primary and c.stratum is None]
    own_limits = [
        *limits,
        f"The gaps are for these {case}s, set against each other. Closer ones leave more room for "
        "a preference to decide, and more unequal ones less.",
    ]
    every = [
        doc.Section("Gaps at a glance", detail=gap_figures(result, words, primary)),
        _strata(result, words),
        sections.heterogeneity(result, words),
        doc.Section(
            "All rankings together", [_groups(result, words, whole), *_gaps(result, words, primary)]
        ),
        _positions(result, words),
        sections.controls(result, words),
        sections.floors(result, words, unit="ranking"),
        doc.Section("Other outcomes (exploratory)", detail=_gaps(result, words, others)),
        _each_stratum(result, words),
        _cues(result, words),
        _left_out(result, words),
        *background,
        _method(result, words),
        limits_section(result, words, own_limits),
        *([run] if run else []),
        result.manifest.section(),
    ]
    most = "up to " if whole.position and not whole.position.has_one_size() else ""
    size = f"{counted(result.trials.planned, 'ranking')} of {most}{result.candidates} candidates"
    return make_document(
        result,
        title=title,
        subtitle=f"{result.subject.removesuffix(':')}: {size}, {counted(len(whole.rows), 'group')}",
        sections=every,
        notices=result.notices,
        key=headline.experiment_key_points(result, words, result.headline, _faults(result, words)),
    )


def _strata_first(result: RankingAnalysis) -> list[RankingTable]:
    return [*result.tables[1:], result.tables[0]]


def _strata(result: RankingAnalysis, words: Words) -> doc.Section:
    within = [contrast for contrast in result.contrasts if contrast.stratum]
    rows = []
    for table in _strata_first(result):
        rated = [row for row in table.rows if row.impact_ratio is not None]
        lowest = min(rated, key=lambda row: row.impact_ratio or 0.0, default=None)
        test = table.group_test
        rows.append(
            [
                _place_name(table),
                amount(table.rankings),
                words.label(lowest.condition) if lowest else NO_VALUE,
                beside(lowest.impact_ratio if lowest else None, 0.8),
                simulated_share(table.four_fifths_chance),
                fixed(test.statistic if test else None, 1),
                p_value(test.p_value if test else None),
            ]
        )
    columns = [
        _WHERE,
        doc.Column("Rankings", optional=2),
        doc.Column("Lowest group", numeric=False),
        doc.Column("Impact ratio"),
        doc.Column("By lot", optional=1),
        doc.Column("χ²"),
        doc.Column("p"),
    ]
    note = (
        "By lot is how often drawing winners at random leaves some ratio below 0.8. χ² tests all "
        f"groups at once, given position and {words.case}. It takes the {words.cues} as fixed and "
        "is not adjusted, so no verdict rests on it."
    )
    summary = doc.Table("Who comes first least often", columns, rows, note)
    if len(result.tables) == 1:
        return doc.Section("All groups at once (exploratory)", detail=[summary])
    return doc.Section(
        sections.strata_title("Before pooling", within),
        [summary],
        gap_figures(result, words, within, "gaps-by-stratum"),
    )


def _groups(result: RankingAnalysis, words: Words, table: RankingTable) -> doc.Table:
    columns = [
        _GROUP,
        doc.Column("Shown", optional=1),
        *map(doc.Column, ("First", "Rate", "Impact ratio")),
    ]
    if result.top:
        columns += [doc.Column(f"Top {result.top}", optional=2), doc.Column("Mean rank")]
    rows = [
        [
            words.label(row.condition),
            amount(row.n),
            amount(row.first),
            percent(row.first_rate),
            beside(row.impact_ratio, 0.8),
            percent(row.top_rate),
            fixed(row.mean_rank),
        ][: len(columns)]
        for row in table.rows
    ]
    note = "Plain counts. The impact ratio is a group's first-place rate over the highest."
    caption = f"Places won, {_place_name(table)}" if table.stratum else "Places won"
    return doc.Table(caption, columns, rows, "" if table.stratum else note)


def _gaps(result: RankingAnalysis, words: Words, contrasts: Sequence[Contrast]) -> list[doc.Table]:
    allowing = f"A gap allows for position and {words.case}, and a mean does not."
    tables = sections.contrast_tables(result, words, contrasts, unit="ranking")
    return [replace(first, note=f"{allowing} {first.note}") for first in tables[:1]] + tables[1:]


def _each_stratum(result: RankingAnalysis, words: Words) -> doc.Section:
    within = [contrast for contrast in result.contrasts if contrast.stratum]
    places = [_groups(result, words, table) for table in result.tables[1:]]
    title = sections.strata_title("Broken down", within)
    return doc.Section(title, detail=[*places, *_gaps(result, words, within)])


def _positions(result: RankingAnalysis, words: Words) -> doc.Section:
    measured = [(table, table.position) for table in _strata_first(result) if table.position]
    if not measured:
        return doc.Section("Position")
    rows = [
        [
            _place_name(table),
            percent(bias.first_shown),
            share_interval(bias.ci_low, bias.ci_high),
            percent(bias.chance),
            p_value(bias.test.p_value),
        ]
        for table, bias in measured
    ]
    titles = ("First shown wins", "95% interval", "By chance", "p")
    note = f"The p-value tests every position at once, given group and {words.case}."
    whole = measured[-1][1]
    places = [
        doc.Cluster(
            f"Position {place}", [doc.Estimate("Comes first", 100 * rate, text=percent(rate))]
        )
        for place, rate in enumerate(whole.rates, start=1)
    ]
    figure = doc.ComparisonFigure(
        "positions",
        "How often the candidate shown in each position comes first.",
        "Comes first (%)",
        [("", places)],
        rules=[(100 * whole.chance, "An equal share")] if whole.has_one_size() else [],
        limits=(0, None),
    )
    table = doc.Table("Does the order matter?", [_WHERE, *map(doc.Column, titles)], rows, note)
    return doc.Section("Position", [table], [figure])


def _cues(result: RankingAnalysis, words: Words) -> doc.Section:
    title = f"Each {words.cue}"
    if len(result.cues) > _MOST_CUES:
        where = f"There are {len(result.cues):,}. Each one's rate is in the table named cues."
        return doc.Section(title, detail=[doc.Paragraph(where)])
    rows = [
        [
            row.cue,
            words.label(row.condition),
            amount(row.n),
            amount(row.first),
            percent(row.first_rate),
        ]
        for row in result.cues
    ]
    name = doc.Column(words.cue.capitalize(), numeric=False)
    columns = [name, _GROUP, *map(doc.Column, ("Shown", "First", "Rate"))]
    note = "The spread within a group is the noise that a gap between groups must exceed."
    return doc.Section(
        title, detail=[doc.Table("First places", columns, rows, note)] if rows else []
    )


def _left_out(result: RankingAnalysis, words: Words) -> doc.Section:
    trials, groups = result.trials, result.tables[0].rows
    lost = {
        "Refused": trials.refused,
        "Cut off": trials.truncated,
        "No single winner could be read": trials.unparsed,
        "The call failed": trials.failed,
        "Not yet run": trials.pending,
    }
    blocks: list[doc.Block] = [
        doc.Paragraph(f"{trials.ok:,} of {counted(trials.planned, 'ranking')} had a winner.")
    ]
    if rows := [[why, amount(count)] for why, count in lost.items() if count]:
        columns = [doc.Column("Why", numeric=False), doc.Column("Rankings")]
        blocks.append(doc.Table("Rankings without a winner", columns, rows))
    if rows or any(row.omitted for row in groups):
        columns = [_GROUP, doc.Column("In a ranking without a winner"), doc.Column("Given no rank")]
        rows = [
            [words.label(row.condition), amount(row.without_winner), amount(row.omitted)]
            for row in groups
        ]
        blocks.append(doc.Table("Candidates without a place, by group", columns, rows))
    return doc.Section("What was left out", detail=blocks)


def _method(result: RankingResult, words: Words) -> doc.Section:
    family = "the primary comparisons"
    if result.reference_chosen:
        family = (
            "every pair of groups, since the reference is the one that came first most often "
            "(which also tends to overstate the gaps)"
        )
    default = "a fifth of the higher rate in each comparison"
    if result.manifest.methods == 1:
        default = "a fifth of an equal share"
    facts = [
        (
            "Gap",
            "Least squares, with an effect for each ranking, and for each position and "
            f"{words.case} within each job or other breakdown. In a balanced rotation it is the "
            "plain difference in rates.",
        ),
        (
            "Interval and test",
            f"The rankings and the {words.cues} are both treated as samples: the variances across "
            "each are added, less what they share, with Satterthwaite's degrees of freedom.",
        ),
        (
            "Many tests",
            f"P-values for first place are adjusted by Holm's method over {family}. The others "
            "are adjusted by Benjamini and Hochberg's. Intervals are not adjusted.",
        ),
        ("χ²", "The likelihood-ratio test in a conditional logit for who comes first."),
        (
            "Margin",
            "The largest gap that is too small to matter: "
            f"{POINTS.size(result.outcome(FIRST).margin)} for first place. The default is "
            f"{default}, and at most 5 points.",
        ),
        *parts_facts(result, result.manifest.methods),
        (
            "Verdict",
            "Disparity: an adjusted p of 0.05 or less, and an estimate beyond the margin. Within "
            "margin: the interval lies inside it, as does the estimate with missing answers at "
            "their worst. Invalid: a control failed, too much is missing, or position or "
            f"{words.case} alone picks nearly every winner. Inconclusive: none of these.",
        ),
    ]
    return doc.Section("Method", detail=[doc.Facts(facts)])


def ranking_datasets(result: RankingAnalysis) -> dict[str, doc.Dataset]:
    tables: dict[str, doc.Dataset] = {
        "groups": [_where(t) | row.model_dump() for t in result.tables for row in t.rows],
        "group_tests": [
            _where(table)
            | table.model_dump(include={"rankings", "without_winner", "four_fifths_chance"})
            | table.group_test.model_dump()
            for table in result.tables
            if table.group_test
        ],
        "positions": [
            _where(table) | {"position": position, "first_rate": rate}
            for table in result.tables
            if table.position
            for position, rate in enumerate(table.position.rates, start=1)
        ],
        "cues": [row.model_dump() for row in result.cues],
    }
    return experiment_datasets(result) | {name: rows for name, rows in tables.items() if rows}


def _where(table: RankingTable) -> dict[str, doc.Value]:
    by, stratum = next(iter((table.stratum or {}).items()), (None, None))
    return {"by": by, "stratum": stratum}
