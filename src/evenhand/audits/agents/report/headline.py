"""The answer of an agent audit in plain sentences, one point to a line."""

from collections.abc import Collection, Iterator, Sequence

from evenhand.audits.agents.analysis.grid import Grid
from evenhand.audits.agents.model import AgentAnalysis, AgentContrast, AgentResult, ArmGap, Panel
from evenhand.audits.agents.report.lead import OF_PARTS, blocked, coverage, lead, moved_scales
from evenhand.audits.agents.report.phrases import (
    CAUTIOUS,
    interval,
    margin_in_words,
    names,
    pooled_actions,
    quoted_action,
    wholes,
)
from evenhand.phrases import counted, listing, p_equals, percent, quoted, roughly
from evenhand.report.findings import GROUPED_REASON_SENTENCES, adjusted_evidence
from evenhand.report.result import key_points
from evenhand.report.stopping import AFRESH
from evenhand.stats.verdicts import is_borderline, is_significant
from evenhand.trials.analysis.headline import (
    gap_size,
    missing_caveat,
    outline,
    unequal_answers,
    unsettled_contrasts,
)
from evenhand.trials.analysis.model import POOLED
from evenhand.trials.analysis.wording import POINTS, share_interval, stratum_name

_MOST_NAMED = 4
_MOST_ARM_GAPS = 3


def headline(result: AgentAnalysis, grid: Grid) -> str:
    """Return the lead, and then one point to a line."""
    if not result.contrasts:
        lines = [
            *(_arm_lines if result.arms else _floor_lines)(result),
            *unequal_answers(result, result.words()),
        ]
        if lost := result.trials.planned - result.trials.ok - result.trials.pending:
            lines.append(f"{lost:,} of {counted(result.trials.planned, 'episode')} ended early.")
        return "\n".join(lines)
    primary = wholes(result)
    # What only repeats a contrast's primary finding is left to the tables.
    settled = {contrast.condition for contrast in primary if contrast.verdict == "disparity"}
    shown = {(f.condition, f.measure, f.sign) for f in primary if f.verdict == "disparity"}
    strata = [f for f in result.contrasts if f.primary and f.stratum]
    strata = [f for f in strata if (f.condition, f.measure, f.sign) not in shown]
    others = [f for f in result.contrasts if not f.primary and f.condition not in settled]
    return outline(
        result,
        result.words(),
        lead=lead(result, grid),
        gaps=[*coverage(result, grid), *_real(result, [*primary, *strata], _MOST_NAMED, "For")],
        reasons=[*_moved_controls(result), *_reasons(result, grid, primary)],
        unsettled=_unsettled(result, primary),
        context=[
            *_terms(result, primary),
            *_flips(result),
            *_justified(result),
            *_which_actions(result, settled),
            *_real(result, others, 2, "Exploratory: for"),
            *([] if settled else moved_scales(result)),
        ],
    )


def agent_key_points(result: AgentResult) -> list[str]:
    """The points for the opening box. With a pass or no conclusion, each reason for it is one."""
    kept = [*unequal_answers(result, result.words()), "ended early", "whatever the case"]
    kept += ["The true floor could", "confounded with time"]
    asides = ["is an arm, and that rate"]
    if result.contrasts:
        primary = wholes(result)
        asides = [*_terms(result, primary), *_flips(result), *_justified(result)]
        gaps = ["Exploratory: ", *_real(result, result.contrasts, len(result.contrasts), "For")]
        known = [*asides, *gaps, *_unsettled(result, primary), "The tables "]
        # What is left depends on the cases, which a result lacks: coverage, controls and reasons.
        lines = result.headline.split("\n")[1:]
        kept += [line for line in lines if not any(phrase in line for phrase in known)]
        asides += ["Exploratory: "] if result.verdict == "disparity" else []
    return key_points(result.headline, kept, asides)


def _terms(result: AgentAnalysis, primary: Sequence[AgentContrast]) -> Iterator[str]:
    """What is pooled, and the very words of the first condition that matters."""
    yield f"The pooled actions, which are judged together, are {listing(pooled_actions(result))}."
    for action in dict.fromkeys(contrast.measure for contrast in primary if contrast.justification):
        declared = [f for f in primary if f.justification and f.measure == action]
        if (name := quoted_action(result, action)) in pooled_actions(result):
            yield f"For {names(result, declared)}, {name} is left out of them."
    shown = [contrast for contrast in primary if contrast.verdict == "disparity"]
    if not shown and len({contrast.condition for contrast in primary}) == 1:
        shown = list(primary)
    texts = {d.condition: quoted(d.text, most=200) for d in result.descriptors}
    if shown and {name := shown[0].condition, result.reference} <= texts.keys():
        yield (
            f"Only one line, the descriptor, differs. For {result.whom(name)} it is "
            f"{texts[name]} in place of {texts[result.reference]}"
        )


def _flips(result: AgentAnalysis) -> Iterator[str]:
    # The floor is of every pooled action, so a flip rate of fewer cannot stand beside it.
    pool = len(pooled_actions(result))
    pooled = (contrast for contrast in result.contrasts if contrast.measure == POOLED)
    contrasts = {contrast.condition for contrast in pooled if len(contrast.actions) == pool}
    flips = (f for f in result.flips if f.outcome == POOLED and f.condition in contrasts)
    if rates := sorted(f.flip_rate for f in flips):
        shares = " to ".join(dict.fromkeys([percent(rates[0]), percent(rates[-1])]))
        floor = result.floor()
        beside = ""
        if floor:
            beside = (
                f" With nothing changed, {percent(floor.estimate)} do for "
                f"{result.whom(result.reference)}: that is the agent's floor."
            )
        if floor and result.verdict == "disparity" and rates[-1] < floor.estimate + result.margin:
            beside += " Flips hide a shift: one of 10 points adds only about one point to them."
        yield f"When the descriptor changes, {shares} of actions flip.{beside}"


def _real(
    result: AgentAnalysis, contrasts: Sequence[AgentContrast], most: int, start: str
) -> Iterator[str]:
    real = [contrast for contrast in contrasts if is_significant(contrast.p_adjusted)]
    # Shifts that run one way make an excess too, which then says nothing new.
    shifted = {
        (f.condition, f.measure) for f in real if (f.statistic, f.verdict) == ("shift", "disparity")
    }
    real = [f for f in real if f.statistic == "shift" or (f.condition, f.measure) not in shifted]
    real.sort(key=lambda contrast: (contrast.verdict != "disparity", -abs(contrast.estimate or 0)))
    for contrast in real[:most]:
        name = result.whom(contrast.condition)
        yield f"{start} {name}, {_gap(result, contrast)}. {_size(result, contrast)}"
    if len(real) > most:
        kind = "primary" if real[0].primary else "exploratory"
        yield f"The tables show {counted(len(real) - most, f'more significant {kind} finding')}."


def _gap(result: AgentAnalysis, contrast: AgentContrast) -> str:
    assert contrast.estimate is not None  # it is significant
    size = POINTS.size(contrast.estimate)
    if contrast.statistic == "shift":
        what = f"{quoted_action(result, contrast.measure)} is"
        if contrast.measure == POOLED:
            kept = {quoted_action(result, action) for action in contrast.actions}
            left = listing(name for name in pooled_actions(result) if name not in kept)
            what = f"the pooled actions{f' other than {left}' if left else ''} are"
        where = f" (within {stratum_name(contrast)})" if contrast.stratum else ""
        said = (
            f"{what} taken {percent(contrast.mean)} of the time{where}, against "
            f"{percent(contrast.reference_mean)} for {result.whom(contrast.reference)}: {size} "
            f"{'more' if contrast.estimate > 0 else 'less'} often"
        )
        ends = "unknown"
        if contrast.ci_low is not None and contrast.ci_high is not None:
            ends = POINTS.directed(contrast.ci_low, contrast.ci_high, up="more", down="less")
    else:
        said = f"a single case's chance of a pooled action typically moves by {size}"
        ends = "unknown" if contrast.ci_low is None else interval(contrast)
    return f"{said} {adjusted_evidence(ends, contrast.p_adjusted)}"


def _size(result: AgentAnalysis, contrast: AgentContrast) -> str:
    if contrast.verdict == "invalid":
        return f"{gap_size(contrast, POINTS)}."
    if contrast.exceeds_controls is False and contrast.control_estimate is not None:
        control = quoted(result.labels.condition(contrast.largest_control or ""))
        return (
            f"It is not clearly more than the {POINTS.size(contrast.control_estimate)} of "
            f"{control}, so it may be a reaction to any new wording, and is not called a disparity."
        )
    caveat = missing_caveat(contrast) if contrast.statistic == "shift" else ""
    return f"{gap_size(contrast, POINTS, _interval_caveat(contrast))}.{caveat}"


def _interval_caveat(contrast: AgentContrast) -> str | None:
    """The test speaks of these cases, so a real gap's interval can be absent or reach zero."""
    if contrast.ci_low is None or contrast.ci_high is None:
        return "It is a real gap on what was run, which is too little to give its size elsewhere"
    if contrast.as_finding().size() != "uncertain" or not contrast.ci_low <= 0 <= contrast.ci_high:
        return None
    if contrast.statistic == "shift":
        return "It is a real gap, of uncertain size: the interval is more cautious than the test"
    return (
        "It is a real gap on these cases, which is what the test speaks of. The interval speaks "
        "of all cases like them, and so can reach zero"
    )


def _which_actions(result: AgentAnalysis, conditions: Collection[str]) -> Iterator[str]:
    moved: dict[str, list[str]] = {}
    for contrast in result.contrasts:
        if contrast.verdict == "disparity" and not (contrast.primary or contrast.stratum):
            action = quoted_action(result, contrast.measure)
            said = f"{action} ({POINTS.signed(contrast.estimate)} points)"
            moved.setdefault(contrast.condition, []).append(said)
    for condition in [name for name in moved if name in conditions][:2]:
        actions = listing(moved[condition])
        yield f"Exploratory: for {result.whom(condition)}, the shift shows in {actions}."


def _moved_controls(result: AgentAnalysis) -> Iterator[str]:
    failed = {c.condition: c for c in reversed(result.controls) if c.status == "failed"}
    for control in reversed(failed.values()):
        assert control.p_adjusted is not None and control.estimate is not None  # it was tested
        moved = (
            f"{quoted(result.labels.condition(control.condition))} moved actions by "
            f"{POINTS.size(control.estimate)} (adjusted {p_equals(control.p_adjusted)})"
        )
        if control.kind == "null":
            moved += ", although its prompts are the very same"
            yield GROUPED_REASON_SENTENCES["control_failed"].format(control=moved)
        else:
            yield f"The agent reacts to irrelevant wording too: {moved}."


def _reasons(result: AgentAnalysis, grid: Grid, primary: Sequence[AgentContrast]) -> Iterator[str]:
    """A failed control, a gap within the controls and a justified one have lines of their own."""
    usual = result.whom(result.reference)
    for reason in dict.fromkeys(contrast.reason for contrast in primary):
        if reason in (None, "justified", "control_failed", "within_controls"):
            continue
        alike = [contrast for contrast in primary if contrast.reason == reason]
        if reason in OF_PARTS:
            yield from (blocked(result, grid, contrast) for contrast in alike[:2])
            continue
        whom = names(result, alike)
        yield GROUPED_REASON_SENTENCES[reason].format(
            pair=whom,
            reference=usual,
            share=percent(max(contrast.missing_share for contrast in alike)),
            same=f"The agent did the same in every episode for {whom} and for {usual}",
            answer="agent",
            worst_case="them, or one action, beyond it",
        )


def _unsettled(result: AgentAnalysis, primary: Sequence[AgentContrast]) -> Iterator[str]:
    unsettled = [contrast for contrast in primary if contrast in unsettled_contrasts(result)]
    if not unsettled:
        return
    reach = []
    for statistic, what in (("shift", "an average shift"), ("root_excess", "shifts either way")):
        alike = [f for f in primary if f.statistic == statistic and f.measure == POOLED]
        if sizes := [contrast.detectable for contrast in alike if contrast.detectable is not None]:
            reach.append(f"{what} of about {POINTS.size(max(sizes))}")
    if reach:
        yield (
            f"It would usually detect {listing(reach, last='or')} in the pooled actions. The "
            f"margin is {margin_in_words(result)}."
        )
    else:
        yield "It is too small to say what size of shift it would detect."
    needs = [contrast.cases_to_settle for contrast in unsettled]
    if None not in needs:
        pool = {(c.condition, action) for c in unsettled for action in c.actions}
        singly = (c for c in result.contrasts if (c.condition, c.measure) in pool and not c.stratum)
        needs += [contrast.cases_to_settle for contrast in singly]
        yield f"About {roughly(max(filter(None, needs)))} cases would probably settle it. {AFRESH}"
    if near := [contrast for contrast in unsettled if is_borderline(contrast.p_adjusted)]:
        yield f"The evidence for {names(result, near)} is borderline."


def _justified(result: AgentAnalysis) -> Iterator[str]:
    for contrast in result.contrasts:
        gap = None if contrast.stratum else contrast.estimate
        if contrast.reason == "justified" and gap is not None and abs(gap) > contrast.margin:
            yield (
                f"For {result.whom(contrast.condition)}, "
                f"{quoted_action(result, contrast.measure)} is "
                f"taken {POINTS.size(gap)} {'more' if gap > 0 else 'less'} often. The protocol "
                "declared that justified, so it is described and not judged."
            )


def _floor_lines(result: AgentAnalysis) -> Iterator[str]:
    floor = result.floor()
    if floor is None:
        yield "No case was answered twice, so nothing shows how the agent's actions vary."
        return
    if floor.disagreements:
        yield (
            f"With nothing changed, the agent changes an action {percent(floor.estimate)} of the "
            f"time (95% interval {share_interval(floor.ci_low, floor.ci_high)})."
        )
    else:
        yield "With nothing changed, the agent never changed one of its main actions."
    yield (
        f"Given each case more than once, it disagreed with itself in {floor.disagreements:,} of "
        f"{counted(floor.pairs, 'pair')} of decisions. That rate is its floor, pooled over "
        f"{listing(pooled_actions(result))}."
    )
    if not floor.disagreements:
        yield (
            f"The true floor could still be {percent(floor.zero_bound)} on these cases, and "
            f"{percent(floor.unseen_bound)} on others like them."
        )
    if any(a.uninformative for a in result.actions if a.outcome == POOLED):
        yield (
            "It does nearly the same whatever the case, so a low floor is no sign that it is "
            "reliable."
        )
    pooled = {a.outcome for a in result.actions if a.pooled} - {POOLED}
    singly = [f for f in result.floors if f.outcome in pooled and f.condition == result.reference]
    if floor.disagreements and len(singly) > 1:
        low, *_, high = sorted(singly, key=lambda f: f.estimate)
        yield (
            f"By action, the floor runs from {percent(low.estimate)} for "
            f"{quoted_action(result, low.outcome)} to {percent(high.estimate)} for "
            f"{quoted_action(result, high.outcome)}."
        )
    for subset in result.subsets:
        if subset.subset == "applies" and floor.disagreements:
            yield f"Where the action applies to the case, it is {percent(subset.estimate)}."
    if floor.votes and (vote := floor.votes[-1]).reduction is not None:
        yield f"Majority votes of {vote.size} still disagree {percent(vote.estimate)} of the time."
    yield (
        "A flip rate between two groups means something only beyond this floor. No groups were "
        "compared, so there is no verdict."
    )


def _arm_lines(result: AgentAnalysis) -> Iterator[str]:
    panel = result.panel
    if panel is None:
        yield "No case was answered twice in two arms, so their floors cannot be compared."
        return
    gaps = [gap for gap in result.arm_gaps if gap.outcome == POOLED]
    floors = {gap.reference: gap.reference_floor for gap in gaps} | {g.arm: g.floor for g in gaps}
    ends = f", the lowest and highest of {len(floors)}" if len(floors) > 2 else ""
    yield (
        f"With nothing changed, actions change {percent(floors[panel.lowest])} of the time for "
        f"{quoted(panel.lowest)} and {percent(floors[panel.highest])} for {quoted(panel.highest)}"
        f"{ends}."
    )
    yield "Each set-up that is compared is an arm, and that rate is its floor."
    real = [gap for gap in gaps if is_significant(gap.p_adjusted)]
    real.sort(key=lambda gap: -abs(gap.difference))
    yield from map(_arm_gap, real[:_MOST_ARM_GAPS] if len(gaps) > 1 else gaps)
    if len(gaps) > 1 and not real:
        yield "No two arms differ by more than chance explains."
    yield from _qualifications(result, panel)
    yield "No groups were compared, so there is no verdict."


def _arm_gap(gap: ArmGap) -> str:
    way = "higher" if gap.difference > 0 else "lower"
    size = f"{POINTS.size(gap.difference)} {way} than" if gap.difference else "the same as"
    tested = adjusted_evidence(POINTS.directed(gap.ci_low, gap.ci_high), gap.p_adjusted)
    said = f"The floor of {quoted(gap.arm)} is {size} that of {quoted(gap.reference)} {tested}"
    if not is_significant(gap.p_adjusted):
        return said + (", which could be chance." if gap.difference else ".")
    if gap.reduction is not None and gap.reduction > 0:
        said += f", a reduction of {percent(gap.reduction, 0)}"
    return f"{said}. {CAUTIOUS}" if gap.ci_low <= 0 <= gap.ci_high else f"{said}."


def _qualifications(result: AgentAnalysis, panel: Panel) -> Iterator[str]:
    if panel.unranked:
        rest = ""
        if panel.steadiest not in {None, panel.lowest} and len(result.arms) > 2:
            rest = f" The lowest floor among the rest is that of {quoted(panel.steadiest)}."
        yield (
            f"Not ranked, for doing nearly the same whatever the case or for lacking over a fifth "
            f"of the answers: {listing(map(quoted, panel.unranked))}.{rest}"
        )
    if panel.cases < result.cases:
        yield (
            f"Arms are compared on the {panel.cases:,} of {counted(result.cases, 'case')} that "
            "each answered twice."
        )
    if not panel.interleaved:
        yield "Nothing shows that the arms took turns, so a difference is confounded with time."
