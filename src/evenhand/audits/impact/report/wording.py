"""How groups, outcomes and ratios are named in sentences and tables."""

import math
from collections.abc import Mapping, Sequence

from evenhand import phrases
from evenhand.audits.impact import model
from evenhand.inputs.table import column_key
from evenhand.report.document import TONE_NAMES, Cell, Column, Tone
from evenhand.report.manifest import Manifest
from evenhand.stats.rates import FOUR_FIFTHS
from evenhand.stats.verdicts import is_borderline, verdict
from evenhand.vocabulary.groups import SELF_EXPLANATORY

GROUP = Column("Group", numeric=False)
VERDICT = Column("Verdict", numeric=False)
LEFT_OUT_REASONS = {
    "blank": "The decision is blank",
    "pending": "The decision is pending",
    "withdrawn": "The applicant withdrew",
    "cancelled": "The position was cancelled",
    "incomplete": "The file was closed as incomplete",
    "purchased": "A loan that was bought, not applied for",
    "not_supplied": "The table does not say how many were selected",
    "prospect": "A prospect, not an applicant",
    "duplicate": "Marked as a duplicate",
    "undecided": "The decision was named as one to leave out",
    "no_score": "The score is blank",
}


def individuals(result: model.AuditResult) -> int | None:
    """How many different people have a decision, if an id shows that some count more than once."""
    by = column_key(str(result.manifest.settings.get("clustered_by") or ""))
    units = (n for column, n in result.method.clusters.items() if column_key(column) != by)
    return next((n for n in units if n < result.totals.n), None)


def log_name(manifest: Manifest) -> str:
    """The log's first file, and how many were stacked on it: those that no option names."""
    first, *rest = manifest.inputs
    values = [value if isinstance(value, list) else [value] for value in manifest.settings.values()]
    more = sum(all(file.path not in named for named in values) for file in rest)
    return f"{first.name} (with {phrases.counted(more, 'more file')})" if more else first.name


def headcount(n: int, different: int | None) -> str:
    """`2,885 people`, or `2,885 applications from 2,669 people`."""
    everyone = phrases.people(different or n)
    return f"{n:,} applications from {everyone}" if different else everyone


def group_name(attributes: Sequence[str], group: Sequence[str]) -> str:
    """`Female + Asian`, or `veteran (Yes)` where the label means nothing alone."""

    def name(attribute: str, label: str) -> str:
        if label in SELF_EXPLANATORY:
            return label
        return f'"{label}"' if attribute.casefold() == "group" else f"{attribute} ({label})"

    return " + ".join(name(*part) for part in zip(attributes, group, strict=True))


def row_label(attributes: Sequence[str], group: Sequence[str]) -> str:
    """Within a table by one attribute, the label alone is enough."""
    return group[0] if len(group) == 1 else group_name(attributes, group)


def table_name(attributes: Sequence[str]) -> str:
    return " and ".join(attributes)


def verb(result: model.AuditFigures) -> str:
    """What happened to those counted in `selected`."""
    return "flagged" if result.outcome.adverse else "selected"


def by_median(result: model.AuditFigures) -> bool:
    """Whether the rates are scoring rates, as Local Law 144 defines them."""
    return result.outcome.rule == "median" and not result.outcome.fills_blanks_in


def cut_rule(result: model.AuditFigures) -> str:
    """`Selected means "score" at or above 70`, for an outcome that is a cut in the scores."""
    column, threshold = phrases.quoted(result.outcome.column), result.outcome.threshold
    at = f"that of each {stratum_noun(result)}" if threshold is None else f"{threshold:.10g}"
    rules = {
        "median": f"{column} strictly above its median, {at}",
        "cutoff": f"{column} at or above {at}",
        "top_frac": f"the top of {column}, down to {at}",
    }
    if result.outcome.cut_within:
        rules["top_frac"] = f"the top of {column} in each {stratum_noun(result)}"
    meaning = f"{verb(result)} means {rules[result.outcome.rule]}"
    if decisions := result.outcome.fills_blanks_in:
        return f"Where {phrases.quoted(decisions)} is blank, {meaning}"
    return phrases.capitalised(meaning)


def describe_cut(result: model.AuditFigures) -> list[str]:
    outcome = result.outcome
    if result.adjustment and result.adjustment.amount:
        return []
    if outcome.cut_within:
        ties = " People tied at the edge are all in or all out, whichever is nearer to the places."
        return [f"{cut_rule(result)}.{ties if outcome.rule == 'top_frac' else ''}"]
    if outcome.threshold is None or outcome.tied is None:
        return []
    text = cut_rule(result)
    if outcome.rule != "median":
        text += f" (the median is {outcome.median:.10g})"
    tied = f"{phrases.people(outcome.tied)} scored exactly {outcome.threshold:.10g}"
    if outcome.rule != "top_frac":
        return [f"{text}; {tied}."]
    if outcome.tied_share == 1:
        return [f"{text}."]
    share = phrases.percent(outcome.tied_share)
    return [
        f"{text}; {tied} and share the places left, each tied person counting as {share} of one."
    ]


def place_name(stratum: Mapping[str, str] | None, stage: str | None) -> str:
    """` in job A at screen`, or nothing for the whole of a log."""
    place = f" in {phrases.stratum_name(stratum)}" if stratum else ""
    return place + (f" at {stage}" if stage else "")


def within(result: model.AuditFigures) -> str:
    if result.strata is None:
        return ""
    return f", comparing within each {table_name(result.strata.columns)}"


def end_to_end_note(result: model.AuditFigures) -> str:
    """What tells the figures of a whole funnel from those of a stage."""
    return ", from end to end" if result.stages else ""


def min_share(result: model.AuditFigures) -> str:
    """The share under which a group is small: `2%`."""
    return f"{result.method.min_share * 100:g}%"


def margin_name(result: model.AuditFigures) -> str:
    margin = result.method.margin
    return "four-fifths" if margin == float(FOUR_FIFTHS) else f"{margin:g}"


def ratio(value: float | None, result: model.AuditFigures) -> str:
    """Never rounded onto the margin, nor onto the line of the plain rule."""
    lines = (float(FOUR_FIFTHS), result.method.margin)
    return max((phrases.beside(value, line) for line in lines), key=len)


def ratio_span(low: float | None, high: float | None, result: model.AuditFigures) -> str:
    return phrases.span(low, high, lambda value: ratio(value, result))


def ratio_text(judged: model.RatioInterval, result: model.AuditFigures) -> str:
    value, low, high = judged
    text = ratio(value, result)
    return text if low is None else f"{text} ({ratio_span(low, high, result)})"


def gap_evidence(gap: model.SignificantGap, result: model.AuditFigures) -> str:
    limits = ratio_span(gap.ci_low, gap.ci_high, result)
    return phrases.evidence(limits, gap.p_adjusted, borderline=is_borderline(gap.p_adjusted))


def marked(label: str, marks: str) -> str:
    return f"{label} {marks}" if marks else label


def yes_no(flag: bool | None) -> str:
    return phrases.NO_VALUE if flag is None else "yes" if flag else "no"


def gap_elsewhere(
    row: model.ImpactRow | model.StratifiedRow, reference: list[str] | None
) -> model.SignificantGap | None:
    """A row's significant gap, if that is not against the reference beside which it is shown."""
    return row.gap if row.gap and row.gap.against != reference else None


def row_tone(
    result: model.AuditFigures,
    row: model.ImpactRow | model.StratifiedRow,
    reference: list[str] | None,
) -> Tone:
    """The verdict that the row's own ratio and p support. A gap elsewhere is shown apart."""
    if row.group == reference:
        return "reference"
    if row.verdict == "disparity" and gap_elsewhere(row, reference):
        margin = (result.method.margin, math.inf)
        own = verdict(*row.judged, row.p_adjusted, margin=margin)
        inferred = result.demographics == "inferred"
        return "inconclusive" if inferred and own == "within_margin" else own
    return row.verdict or "plain"


def tone_cell(tone: Tone) -> Cell:
    return Cell(TONE_NAMES[tone] or phrases.NO_VALUE, tone)


def stratum_noun(result: model.AuditFigures) -> str:
    """What a stratum is, in the user's words: `job`."""
    return table_name(result.strata.columns) if result.strata else "table"


def signed(value: float | None, digits: int = 1) -> str:
    sign = "+" if value is not None and round(value, digits) > 0 else ""
    return sign + phrases.fixed(value, digits)


def digits_for(spread: float | None) -> int:
    """Decimals that show values on this scale to about three figures."""
    return min(12, max(0, 2 - math.floor(math.log10(spread)))) if spread else 2


def left_out(*counts: tuple[int, str]) -> str:
    """` Left out: 3 people with no score.`, or nothing."""
    reasons = [f"{phrases.people(count)} {why}" for count, why in counts if count]
    return f" Left out: {phrases.listing(reasons)}." if reasons else ""


def pooling(result: model.AuditAnalysis | model.AuditResult) -> str:
    """The caveat that an audit within strata needs, as the diagnostics ignore them."""
    settings = (
        result.manifest.settings if isinstance(result, model.AuditResult) else dict(result.options)
    )
    by = settings.get("by")
    return f" This pools every {phrases.listing(by)}, which can create or hide a gap." if by else ""
