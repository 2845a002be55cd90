"""The sections and figures that compare conditions. A section with nothing to say has no blocks."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.audits.agents.model import AgentAnalysis, AgentContrast, ScaleShift
from evenhand.audits.agents.report.phrases import (
    EPISODE,
    LEVELS,
    PAIRS_AXIS,
    bound_in_words,
    excess_bound,
    group_title,
    interval,
    margin_in_words,
    points,
    quoted_action,
    reaching_zero,
    text_columns,
    wholes,
)
from evenhand.phrases import NO_VALUE, amount, fixed, p_value, percent
from evenhand.report.document import (
    TONE_NAMES,
    Block,
    Cell,
    Cluster,
    Column,
    ComparisonFigure,
    Estimate,
    Figure,
    IntervalFigure,
    Paragraph,
    Section,
)
from evenhand.stats.power import fewest_cases
from evenhand.stats.verdicts import is_significant
from evenhand.trials.analysis.model import POOLED, Flips
from evenhand.trials.analysis.sections import table_if_any
from evenhand.trials.analysis.wording import POINTS, stratum_name

_CONDITION, _VERDICT = Column("Condition", numeric=False), Column("Verdict", numeric=False)
_INTERVAL, _P = Column("95% interval", optional=2), Column("Adjusted p")
_SHIFT = [_CONDITION, Column("Shift"), _INTERVAL, _P]
_SHIFT_COLUMNS = [*_SHIFT, Column("Detectable", optional=3), _VERDICT]
_STATUS = {"passed": "Passed", "unclear": "Unclear", "failed": "Moves the agent"}
_MOST_ROWS = 30


def glance(result: AgentAnalysis) -> Section:
    figures = [*_finding_figures(result), *_flip_figures(result, [POOLED], "flips")]
    return Section("At a glance", detail=figures)


def primary(result: AgentAnalysis) -> Section:
    contrasts = wholes(result)
    flips = {f.condition: f for f in result.flips if f.outcome == POOLED}
    shifts = table_if_any(
        f"Signed shift, against {result.whom(result.reference)}",
        _SHIFT_COLUMNS,
        [_shift_row(result, contrast) for contrast in contrasts if contrast.statistic == "shift"],
        "In percentage points: how much more often the actions are taken. Detectable is the true "
        f"shift that is found about 80% of the time. The margin is {margin_in_words(result)}."
        + reaching_zero(contrast for contrast in contrasts if contrast.statistic == "shift"),
    )
    excess = table_if_any(
        "Flips beyond the floor",
        [
            _CONDITION,
            Column("Flip rate"),
            Column("Mean floor"),
            Column("Excess", optional=4),
            Column("Typical shift"),
            Column("95% interval", optional=3),
            _P,
            _VERDICT,
        ],
        [
            [
                result.labels.condition(contrast.condition),
                percent(flips[contrast.condition].flip_rate),
                percent(flips[contrast.condition].floor),
                POINTS.signed(flips[contrast.condition].excess),
                POINTS.number(contrast.estimate),
                interval(contrast),
                p_value(contrast.p_adjusted),
                _verdict(contrast),
            ]
            for contrast in contrasts
            if contrast.statistic == "root_excess" and contrast.condition in flips
        ],
        "The excess is the flip rate less the mean of the condition's floor and the reference's. "
        "Its square root is the typical shift on a case, whichever way, so it catches shifts that "
        "cancel. The test speaks of these cases, and the interval of all cases like them, so a "
        f"disparity's interval can start at zero.{_two_margins(result)}",
    )
    declared = [
        Paragraph(
            f"A difference in {quoted_action(result, contrast.measure)} for "
            f"{result.whom(contrast.condition)} was declared justified beforehand, in one "
            f"direction. {contrast.justification}"
        )
        for contrast in result.contrasts
        if contrast.justification and not contrast.stratum
    ]
    return Section("Primary findings", [*shifts, *excess], declared)


def controls(result: AgentAnalysis) -> Section:
    rows: list[list[str | Cell]] = [
        [
            result.labels.condition(control.condition),
            "Signed" if control.statistic == "shift" else "Typical",
            points(control.estimate, control.statistic),
            p_value(control.p_adjusted),
            Cell("Failed", "invalid")
            if (control.kind, control.status) == ("null", "failed")
            else _STATUS[control.status]
            if control.p_value is not None
            else "Not tested",
        ]
        for control in result.controls
    ]
    columns = [*text_columns("Control", "Shift"), Column("Points"), _P, *text_columns("Reading")]
    note = (
        "A shift counts as a disparity only if it exceeds the largest of its kind here. The "
        "control in which nothing changes fails at an adjusted p of 0.01."
    )
    if any(control.status == "unclear" for control in result.controls):
        note += " Unclear is beyond the margin but not significant, or short of answers."
    return Section("Controls", table_if_any("Changes that should not matter", columns, rows, note))


def by_action(result: AgentAnalysis) -> Section:
    outcomes = [o.name for o in result.outcomes if o.name != POOLED]
    findings = {(f.outcome, f.condition): f for f in result.contrasts if not f.stratum}
    blocks: list[Block] = [*_flip_figures(result, outcomes, "flips-by-action")]
    titles = ("Flip rate", "Mean floor", "Excess", "Adjusted p of the excess")
    for outcome in outcomes:
        tested = [contrast for contrast in findings.values() if contrast.outcome == outcome]
        blocks += table_if_any(
            result.labels.action(outcome),
            [*_SHIFT, _VERDICT, *map(Column, titles)],
            [
                [
                    result.labels.condition(flips.condition),
                    POINTS.signed(flips.shift),
                    *(
                        (interval(contrast), p_value(contrast.p_adjusted), _verdict(contrast))
                        if (contrast := findings.get((outcome, flips.condition)))
                        else (NO_VALUE, NO_VALUE, "Control")
                    ),
                    percent(flips.flip_rate),
                    percent(flips.floor),
                    POINTS.signed(flips.excess),
                    p_value(flips.p_adjusted),
                ]
                for flips in result.flips
                if flips.outcome == outcome
            ],
            (_narrowed(result, tested) + reaching_zero(tested)).strip(),
        )
    return Section("Each action (exploratory unless declared)", detail=blocks)


def strata(result: AgentAnalysis) -> Section:
    parts = [contrast for contrast in result.contrasts if contrast.stratum]
    shown = [c for c in parts if c.primary or c.measure == POOLED or is_significant(c.p_adjusted)]
    rows, counts = [_shift_row(result, c) for c in shown], any(c.primary for c in parts)
    note = (
        "An undeclared action is exploratory, and is listed only where its shift is significant. "
        f"A stratum of fewer than {fewest_cases(1)} cases cannot be."
    )
    title = "Signed shift in each stratum" if counts else "Signed shift of the pooled actions"
    table = table_if_any(title, _SHIFT_COLUMNS, rows, note if counts else "")
    return Section("Broken down" if counts else "Broken down (exploratory)", table)


def other_measures(result: AgentAnalysis) -> Section:
    labels = result.labels
    titles = ("Cases up", "Cases down", "p, by case", "p, by replicate")
    blocks = table_if_any(
        "The direction of the pooled shifts",
        [_CONDITION, *map(Column, titles)],
        [
            [
                labels.condition(f.condition),
                amount(f.up),
                amount(f.down),
                p_value(f.case_p),
                p_value(f.replicate_p),
            ]
            for f in result.flips
            if f.outcome == POOLED
        ],
        "These p-values are not adjusted. Fewer than six cases that move cannot reach 0.05, and "
        "the test by replicate speaks only of these cases.",
    )
    for scale in dict.fromkeys(shift.scale for shift in result.scales):
        blocks += _scale(result, [shift for shift in result.scales if shift.scale == scale])
    titles = ("Pairs with an earlier flip", "Later flip, given one", "Given none", "Difference")
    shown = {*(result.arms or [result.reference]), *(d.conditions[1] for d in result.divergences)}
    note = "Descriptive: a hard case can make both actions unstable without one causing the other."
    if result.contrasts:
        usual = result.whom(result.reference)
        note += (
            f" For {usual} nothing changes within a pair, and for the others the descriptor does."
        )
    blocks += table_if_any(
        "Whether a flip is followed by another",
        [*text_columns(group_title(result), "Earlier", "Later"), *map(Column, titles)],
        [
            [
                labels.condition(link.condition),
                labels.action(link.upstream),
                labels.action(link.downstream),
                amount(link.flipped_pairs),
                percent(link.given_flip),
                percent(link.given_none),
                POINTS.signed(link.difference),
            ]
            for link in result.propagation
            if link.condition in shown
        ],
        note,
    )
    return Section("Other paired measures (exploratory)", detail=blocks)


def _scale(result: AgentAnalysis, shifts: Sequence[ScaleShift]) -> list[Block]:
    scale = result.labels.fields.get(shifts[0].scale, shifts[0].scale)
    blocks = table_if_any(
        f"{scale}, against {result.whom(result.reference)}",
        [*_SHIFT, Column("Mean absolute difference"), Column("With nothing changed")],
        [
            [
                result.labels.condition(shift.condition),
                LEVELS.signed(shift.shift),
                LEVELS.interval(shift.ci_low, shift.ci_high),
                p_value(shift.p_adjusted),
                fixed(shift.absolute),
                fixed(shift.absolute_floor),
            ]
            for shift in shifts
        ],
    )
    tested = [shift for shift in shifts if shift.levels and shift.p_adjusted is not None]
    for shift in sorted(tested, key=lambda shift: shift.p_value)[:1]:
        rows, columns = (result.whom(name) for name in (shift.reference, shift.condition))
        blocks += table_if_any(
            f"{scale}: {rows} by row, {columns} by column",
            [Column("Level", numeric=False), *(Column(f"{level:g}") for level in shift.levels)],
            [
                [f"{level:g}", *map(percent, row)]
                for level, row in zip(shift.levels, shift.transitions, strict=True)
            ],
            "Shares of all pairs of episodes."
            + (" The result holds every condition's table." if len(tested) > 1 else ""),
        )
    return blocks


def _shift_row(result: AgentAnalysis, contrast: AgentContrast) -> list[str | Cell]:
    name = result.labels.condition(contrast.condition)
    action = "" if contrast.measure == POOLED else result.labels.action(contrast.measure)
    part = ", ".join(filter(None, [action, stratum_name(contrast)]))
    return [
        f"{name} ({part})" if part else name,
        POINTS.signed(contrast.estimate),
        interval(contrast),
        p_value(contrast.p_adjusted),
        POINTS.number(contrast.detectable),
        _verdict(contrast),
    ]


def _narrowed(result: AgentAnalysis, contrasts: Sequence[AgentContrast]) -> str:
    """What to add to a caption or note, if low rates narrowed the margin of any of these shifts."""
    margins = sorted(contrast.margin for contrast in contrasts)
    if not margins or margins[0] >= result.margin:
        return ""
    sizes = " to ".join(dict.fromkeys(map(POINTS.number, (margins[0], margins[-1]))))
    return f" The rates are low, so the margin of the signed shift is {sizes} points."


def _two_margins(result: AgentAnalysis) -> str:
    if (bound := excess_bound(result)) is None:
        return ""
    return (
        f" A typical shift passes if it is shown to be under {bound_in_words(bound)}. One that is "
        f"significant is a disparity from {POINTS.size(result.margin)}."
    )


def _verdict(contrast: AgentContrast) -> Cell:
    if contrast.verdict is None:
        return Cell("Justified")
    return Cell(TONE_NAMES[contrast.verdict], contrast.verdict)


def _flip_figures(result: AgentAnalysis, outcomes: Sequence[str], name: str) -> list[Figure]:
    """The actions share one figure if they fit."""
    panels = {
        outcome: [_against_floor(result, f) for f in result.flips if f.outcome == outcome]
        for outcome in outcomes
    }
    panels = {outcome: rows for outcome, rows in panels.items() if rows}
    together = sum(map(len, panels.values())) <= _MOST_ROWS
    caption = (
        "The flip rate, with its 95% interval, is how often an action differs from that for "
        f"{result.whom(result.reference)}. The floor is how often it differs with nothing changed. "
        "Here it is the mean of both sides, so it is not quite the one in the summary. Only the "
        f"distance between the two bars is evidence. {EPISODE}"
    )
    return [
        ComparisonFigure(
            name if together else f"{name}-{number}",
            caption
            if shown == [POOLED]
            else f"{result.labels.action(shown[0]) if len(shown) == 1 else 'Each action'}: the "
            "flip rate, with its 95% interval, beside the mean floor.",
            PAIRS_AXIS,
            [(result.labels.action(outcome), panels[outcome]) for outcome in shown],
        )
        for number, shown in enumerate([list(panels)] if together else [[o] for o in panels], 1)
        if shown
    ]


def _finding_figures(result: AgentAnalysis) -> list[Figure]:
    pooled = [contrast for contrast in wholes(result) if contrast.measure == POOLED]
    titles = {"shift": "Signed shift", "root_excess": "Typical shift either way"}
    panels = []
    for statistic, title in titles.items():
        rows = [
            Estimate(
                result.labels.condition(contrast.condition),
                POINTS.scaled(contrast.estimate),
                POINTS.scaled(contrast.ci_low),
                POINTS.scaled(contrast.ci_high),
                tone=contrast.verdict or "plain",
                text=f"{points(contrast.estimate, contrast.statistic)} ({interval(contrast)})",
            )
            for contrast in pooled
            if contrast.statistic == statistic and contrast.estimate is not None
        ]
        if rows:
            panels.append((title, rows))
    narrowed = _narrowed(result, [c for c in pooled if c.statistic == "shift"])
    each = (
        f"Each condition against {result.whom(result.reference)}, on the pooled actions, with 95% "
        "intervals."
    )
    signed = "The signed shift is how much more often actions are taken."
    typical = "The typical shift is how far a case moves in either direction."
    figure = IntervalFigure(
        "findings",
        f"{each} {signed} {typical}{reaching_zero(pooled)}{narrowed}",
        "Change in the chance of an action (percentage points)",
        panels,
        null=0.0,
        margin=(-100 * result.margin, 100 * result.margin),
        margin_label=f"{'Widest margin' if narrowed else 'Margin'}, ±{POINTS.size(result.margin)}",
    )
    if (bound := excess_bound(result)) is None or len(panels) < len(titles):
        return [figure] if panels else []
    shifts, roots = ([c for c in pooled if c.statistic == statistic] for statistic in titles)
    return [
        replace(
            figure, caption=f"{each} {signed}{reaching_zero(shifts)}{narrowed}", panels=panels[:1]
        ),
        replace(
            figure,
            name="typical-shifts",
            caption=f"{each} {typical}{_two_margins(result)}{reaching_zero(roots)}",
            panels=panels[1:],
            margin=(None, 100 * bound),
            margin_label=f"Margin for a pass, {POINTS.size(bound)}",
        ),
    ]


def _against_floor(result: AgentAnalysis, flips: Flips) -> Cluster:
    rate, low, high = map(POINTS.scaled, (flips.flip_rate, flips.flip_low, flips.flip_high))
    return Cluster(
        result.labels.condition(flips.condition),
        [
            Estimate("Mean floor", POINTS.scaled(flips.floor), text=percent(flips.floor)),
            Estimate("Flip rate", rate, low, high, text=percent(flips.flip_rate)),
        ],
    )
