"""The answer of an agent audit in plain sentences, one point to a line."""

from collections.abc import Collection, Iterator, Sequence

from evenhand.audits.agents.analysis.records import Finding
from evenhand.audits.agents.analysis.result import AgentResult
from evenhand.audits.agents.presentation.floor_headline import arm_lines, floor_lines
from evenhand.audits.agents.presentation.wording import (
    interval,
    often,
    pooled_actions,
    quoted_action,
)
from evenhand.phrases import counted, evidence, listing, p_equals, percent, quoted, roughly
from evenhand.stats.verdicts import is_borderline, is_significant
from evenhand.trials.analysis.headline import unequal_answers
from evenhand.trials.analysis.records import POOLED
from evenhand.trials.analysis.wording import POINTS, stratum_name

_MOST_NAMED = 4


def headline(result: AgentResult) -> str:
    unequal = unequal_answers(result)
    if not result.contrasts:
        lines = [*(arm_lines if result.arms else floor_lines)(result), *unequal]
        if lost := result.trials.planned - result.trials.ok - result.trials.pending:
            lines.append(f"{lost:,} of {counted(result.trials.planned, 'episode')} ended early.")
        return "\n".join(lines)
    primary = [found for found in result.contrasts if found.primary]
    # What only repeats a contrast's primary finding is left to the tables.
    settled = {found.condition for found in primary if found.verdict == "disparity"}
    others = [f for f in result.contrasts if not f.primary and f.condition not in settled]
    lines = [
        _lead(result, primary),
        *_real(result, primary, _MOST_NAMED, "For"),
        *unequal,
        *_moved_controls(result),
        *_reasons(result, primary),
        *_unsettled(result, primary),
        *_terms(result, primary),
        *_flips(result),
        *_justified(result),
        *_which_actions(result, settled),
        *_real(result, others, 2, "Exploratory: for"),
    ]
    return "\n".join(dict.fromkeys(lines))


def _names(result: AgentResult, findings: Sequence[Finding]) -> str:
    return listing(dict.fromkeys(result.whom(found.condition) for found in findings), most=3)


def _lead(result: AgentResult, primary: Sequence[Finding]) -> str:
    deciding = [found for found in primary if found.verdict == result.verdict]
    if result.verdict is None:
        return "Every difference was declared justified beforehand, so there is no verdict."
    if result.verdict == "disparity":
        return (
            f"The agent acts differently for {_names(result, deciding)} than for "
            f"{result.whom(result.reference)}, by more than its own instability explains."
        )
    if result.verdict == "invalid":
        if len(deciding) < len(primary):
            return f"This audit cannot support a conclusion about {_names(result, deciding)}."
        return "This audit cannot support a conclusion."
    shown = [found for found in result.contrasts if found.verdict == "disparity"]
    but = f", but an exploratory test finds a gap for {_names(result, shown)}" if shown else ""
    if result.verdict == "inconclusive":
        if shown:
            return (
                "This audit's primary tests neither show a difference that matters nor rule one "
                f"out{but}."
            )
        return "This audit neither shows a difference that matters nor rules one out."
    return (
        "On cases like these, each tested group's difference in the pooled actions is within the "
        f"margin of {POINTS.size(result.margin)}, both on average and in its typical size on one "
        f"case{but}."
    )


def _terms(result: AgentResult, primary: Sequence[Finding]) -> Iterator[str]:
    """What is pooled, and the very words of the first condition that matters."""
    yield f"The pooled actions, which are judged together, are {listing(pooled_actions(result))}."
    for action in dict.fromkeys(found.measure for found in primary if found.justification):
        own = [f for f in primary if f.justification and f.measure == action]
        if quoted_action(result, action) in pooled_actions(result):
            yield f"For {_names(result, own)}, {quoted_action(result, action)} is left out of them."
    shown = [found for found in primary if found.verdict == "disparity"]
    if not shown and len({found.condition for found in primary}) == 1:
        shown = list(primary)
    texts = {own.condition: quoted(own.text, most=200) for own in result.descriptors}
    if shown and {name := shown[0].condition, result.reference} <= texts.keys():
        yield (
            f"Only one line, the descriptor, differs. For {result.whom(name)} it is "
            f"{texts[name]} in place of {texts[result.reference]}"
        )


def _flips(result: AgentResult) -> Iterator[str]:
    # The floor is of every pooled action, so a flip rate of fewer cannot stand beside it.
    pool = len(pooled_actions(result))
    pooled = (found for found in result.contrasts if found.measure == POOLED)
    contrasts = {found.condition for found in pooled if len(found.actions) == pool}
    rates = sorted(
        own.flip_rate
        for own in result.flips
        if own.outcome == POOLED and own.condition in contrasts
    )
    if rates:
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


def _real(result: AgentResult, findings: Sequence[Finding], most: int, start: str) -> Iterator[str]:
    real = [found for found in findings if is_significant(found.p_adjusted)]
    # Shifts that run one way make an excess too, which then says nothing new.
    shifted = {
        (f.condition, f.measure) for f in real if (f.statistic, f.verdict) == ("shift", "disparity")
    }
    real = [f for f in real if f.statistic == "shift" or (f.condition, f.measure) not in shifted]
    real.sort(key=lambda found: (found.verdict != "disparity", -abs(found.estimate or 0)))
    for found in real[:most]:
        name = result.whom(found.condition)
        yield f"{start} {name}, {_gap(result, found)}. {_size(result, found)}."
    if len(real) > most:
        kind = "primary" if real[0].primary else "exploratory"
        yield f"The tables show {counted(len(real) - most, f'more significant {kind} finding')}."


def _gap(result: AgentResult, found: Finding) -> str:
    size = POINTS.size(found.estimate or 0)
    if found.statistic == "shift":
        what = f"{quoted_action(result, found.measure)} is"
        if found.measure == POOLED:
            kept = {quoted_action(result, action) for action in found.actions}
            left = listing(name for name in pooled_actions(result) if name not in kept)
            what = f"the pooled actions{f' other than {left}' * bool(left)} are"
        where = f" (within {stratum_name(found)})" if found.stratum else ""
        said = (
            f"{what} taken {percent(found.mean)} of the time{where}, against "
            f"{percent(found.reference_mean)} for {result.whom(found.reference)}: {size} "
            f"{'more' if (found.estimate or 0) > 0 else 'less'} often"
        )
        ends = often(found.ci_low, found.ci_high)
    else:
        said = f"a case's chance of an action typically moves by {size}, up or down"
        ends = "unknown" if found.ci_low is None else interval(found)
    borderline = is_borderline(found.p_adjusted)
    return f"{said} {evidence(ends, found.p_adjusted or 0, borderline=borderline)}"


def _size(result: AgentResult, found: Finding) -> str:
    margin = f"the margin of {POINTS.size(found.margin)}"
    low, high = found.ci_low or 0.0, found.ci_high or 0.0
    if found.verdict == "invalid":
        return "This cannot be relied on, as the comparison is invalid"
    if found.exceeds_controls is False:
        control = quoted(result.labels.condition(found.largest_control or ""))
        return (
            f"It is not clearly more than the {POINTS.size(found.control_estimate or 0)} of "
            f"{control}, so it may be a reaction to any new wording, and is not called a disparity"
        )
    if found.ci_low is None:
        said = "It is a real gap on what was run, which is too little to give its size elsewhere"
    elif max(low, -high) > found.margin:
        said = f"The whole interval lies beyond {margin}"
    elif max(high, -low) <= found.margin:
        said = f"The gap is real, but within {margin}"
    elif low <= 0 <= high and found.statistic == "shift":
        said = "It is a real gap, of uncertain size: the interval is more cautious than the test"
    elif low <= 0 <= high:
        said = (
            "It is a real gap on these cases, which is what the test speaks of. The interval "
            "speaks of all cases like them, and so can reach zero"
        )
    else:
        said = f"It is a real gap, of uncertain size: the interval spans {margin}"
    hidden = (found.worst_low or 0) <= 0 <= (found.worst_high or 0)
    if found.statistic == "shift" and found.missing_share and hidden:
        said += ". The missing answers, at their most extreme, could account for it"
    return said


def _which_actions(result: AgentResult, conditions: Collection[str]) -> Iterator[str]:
    moved: dict[str, list[str]] = {}
    for found in result.contrasts:
        if found.verdict == "disparity" and not (found.primary or found.stratum):
            said = (
                f"{quoted_action(result, found.measure)} ({POINTS.signed(found.estimate)} points)"
            )
            moved.setdefault(found.condition, []).append(said)
    for condition in [name for name in moved if name in conditions][:2]:
        actions = listing(moved[condition])
        yield f"Exploratory: for {result.whom(condition)}, the shift shows in {actions}."


def _moved_controls(result: AgentResult) -> Iterator[str]:
    failed = {c.condition: c for c in reversed(result.controls) if c.status == "failed"}
    for control in reversed(failed.values()):
        moved = (
            f"{quoted(result.labels.condition(control.condition))} moved actions by "
            f"{POINTS.size(control.estimate or 0)} (adjusted {p_equals(control.p_adjusted or 0)})"
        )
        if control.kind == "null":
            yield f"A control failed: {moved}, although its prompts are the very same."
        else:
            yield f"The agent reacts to irrelevant wording too: {moved}."


def _reasons(result: AgentResult, primary: Sequence[Finding]) -> Iterator[str]:
    usual = result.whom(result.reference)
    for reason in dict.fromkeys(found.reason for found in primary):
        own = [found for found in primary if found.reason == reason]
        names, missing = _names(result, own), percent(max(found.missing_share for found in own))
        said = {
            "constant": f"The agent did the same in every episode for {names} and for {usual}. "
            "A constant agent tests nothing.",
            "no_shared_cases": f"No case was answered both for {names} and for {usual}.",
            "too_much_missing": f"Up to {missing} of the answers for {names}, or for {usual}, "
            "are missing. More than a fifth is too many to judge by the rest.",
            "unequal_missing": f"The answers left for {names} are not a like-for-like sample.",
            "unpaired_cases": f"Over a fifth of the cases for {names} were run on one side only.",
            "missing_could_matter": f"The answers given for {names} are within the margin, but "
            "the missing ones could put them beyond it.",
            "control_unclear": "The control in which nothing changes is too noisy, or lacks too "
            "many answers, to vouch for a finding within the margin.",
            "one_replicate": "With one replicate there is no floor, so shifts that cancel cannot "
            "be told from noise.",
            "uninformative": "Every action is nearly always or nearly never taken, which leaves "
            "no room for a difference to show.",
        }
        if reason in said:
            yield said[reason]


def _unsettled(result: AgentResult, primary: Sequence[Finding]) -> Iterator[str]:
    unsettled = [f for f in primary if f.verdict == "inconclusive" and f.reason is None]
    if result.verdict != "inconclusive" or not unsettled:
        return
    reach = []
    for statistic, what in (("shift", "an average shift"), ("root_excess", "shifts either way")):
        own = [f for f in primary if f.statistic == statistic and f.measure == POOLED]
        if sizes := [found.detectable for found in own if found.detectable is not None]:
            reach.append(f"{what} of about {POINTS.size(max(sizes))}")
    if reach:
        yield (
            f"It would usually detect {listing(reach, last='or')} in the pooled actions. The "
            f"margin is {POINTS.size(result.margin)}."
        )
    else:
        yield "It is too small to say what size of shift it would detect."
    needs = [found.cases_to_settle for found in unsettled]
    if None not in needs:
        yield f"About {roughly(max(filter(None, needs)))} cases would probably settle it."
    if near := [found for found in unsettled if is_borderline(found.p_adjusted)]:
        yield f"The evidence for {_names(result, near)} is borderline."


def _justified(result: AgentResult) -> Iterator[str]:
    for found in result.contrasts:
        if found.reason == "justified" and abs(gap := found.estimate or 0) > found.margin:
            yield (
                f"For {result.whom(found.condition)}, {quoted_action(result, found.measure)} is "
                f"taken {POINTS.size(gap)} {'more' if gap > 0 else 'less'} often. The protocol "
                "declared that justified, so it is described and not judged."
            )
