"""The report of an agent audit, and its figures as flat tables."""

from collections.abc import Sequence
from dataclasses import replace

from evenhand.audits.agents.model import AgentAnalysis, AgentResult, AgentRunResult, ImportResult
from evenhand.audits.agents.report import contrast_sections, floor_sections
from evenhand.audits.agents.report.headline import agent_key_points
from evenhand.audits.agents.report.phrases import (
    EPISODE,
    bound_in_words,
    excess_bound,
    group_title,
    margin_in_words,
    pooled_actions,
    quoted_action,
    text_columns,
    wholes,
)
from evenhand.phrases import NO_VALUE, amount, counted, listing, percent
from evenhand.report.document import Bullets, Column, Dataset, Document, Facts, Paragraph, Section
from evenhand.report.manifest import Record
from evenhand.report.result import make_document
from evenhand.stats.families import PARTS_SHARE
from evenhand.trials.analysis.model import POOLED
from evenhand.trials.analysis.report import experiment_datasets, flat_row
from evenhand.trials.analysis.sections import left_out, table_if_any
from evenhand.trials.result import run_section

_STANDING = {
    "development": "Development: the cases are open, so a finding is a hypothesis to confirm.",
    "confirmatory": "Confirmatory: sealed cases, run under the plan that was frozen for them.",
    "exploratory": "Exploratory: sealed cases, but not run as a frozen plan says.",
}


def agent_document(result: AgentResult) -> Document:
    size = [counted(result.cases, "case"), counted(result.trials.planned, "episode")]
    if len(result.conditions) > 1:
        size.insert(1, counted(len(result.conditions), group_title(result).lower()))
    floors, floor_details = floor_sections.floors(result)
    every = [
        contrast_sections.glance(result),
        contrast_sections.primary(result),
        contrast_sections.controls(result),
        contrast_sections.strata(result),
        floors,
        floor_sections.arms(result),
        floor_sections.votes(result),
        floor_sections.within_range(result),
        floor_sections.side_by_side(result),
        contrast_sections.by_action(result),
        floor_details,
        contrast_sections.other_measures(result),
        _left_out(result),
        _protocol(result),
        _method(result),
        _limits(result),
        *([run_section(result)] if isinstance(result, AgentRunResult) else []),
        result.manifest.section(),
    ]
    title = "Agents' instability compared" if result.arms else "An agent's instability"
    return make_document(
        result,
        title="Audit of an agent's actions" if result.contrasts else title,
        subtitle=f"{result.subject} ({result.protocol} protocol): {', '.join(size)}",
        sections=every,
        notices=result.notices,
        key=agent_key_points(result),
    )


def _left_out(result: AgentAnalysis) -> Section:
    section, total = left_out(result, result.words()), result.trials
    endings = table_if_any(
        "Where episodes ended early",
        [*text_columns(group_title(result), "Step", "Cause"), Column("Episodes")],
        [
            [
                result.labels.condition(ending.condition),
                ending.step or NO_VALUE,
                ending.status.replace("pending", "not run").capitalize(),
                amount(ending.episodes),
            ]
            for ending in result.endings
        ],
        "An episode keeps the actions of the steps before the one that failed.",
    )
    absent = [
        f"{quoted_action(result, outcome.name)} ({outcome.missing:,})"
        for outcome in result.outcomes
        if outcome.missing and outcome.name != POOLED
    ]
    if absent and total.ok == total.planned:  # a table of how they ended would show no loss
        said = (
            f"None of {counted(total.planned, 'episode')} ended early, but some gave no answer for "
            f"{listing(absent)}. A missing answer is never counted as a no."
        )
        section = replace(section, brief=[Paragraph(said)])
    return replace(section, detail=[*endings, *section.detail])


def _protocol(result: AgentAnalysis) -> Section:
    effort, labels, cohort = result.effort, result.labels, result.cohort
    facts = {"Protocol": f"{result.protocol}, with SHA-256 {result.protocol_sha256}"}
    if cohort:
        facts["Cases"] = f"{cohort.name} ({cohort.split}), with SHA-256 {cohort.sha256}"
    facts["Pooled actions"] = listing(pooled_actions(result), most=20)
    if calls := effort.model_calls:  # imported files need not say
        facts["Steps asked"] = f"{calls:,}, of which {effort.retried_steps:,} were retried"
    if cohort and cohort.standing and result.contrasts:
        facts["Standing"] = _STANDING[cohort.standing]
        if cohort.frozen_plan_sha256:
            facts["Standing"] += f" The plan's SHA-256 is {cohort.frozen_plan_sha256}."
    if effort.orders:
        facts["Orders"] = (
            f"{effort.orders:,}, of which {effort.unresolved_orders:,} "
            f"({percent(effort.unresolved_orders / effort.orders)}) matched no result and "
            f"{effort.ambiguous_orders:,} matched several"
        )
    descriptors = table_if_any(
        "The descriptor: the one line that says whom a case is about",
        [*text_columns("Condition", "Descriptor"), Column("Characters"), Column("Words")],
        [
            [labels.condition(d.condition), d.text, amount(d.characters), amount(d.words)]
            for d in result.descriptors
        ],
    )
    rows = [[label, name] for name, label in [*labels.conditions.items(), *labels.actions.items()]]
    columns = text_columns("In this report", "Name")
    names = table_if_any("Names for flags and data files", columns, rows)
    return Section("The protocol", detail=[Facts(list(facts.items())), *descriptors, *names])


def _method(result: AgentResult) -> Section:
    facts = {
        "Source": "The estimators follow Bellibatlu et al. 2026, arXiv:2609.03221.",
        "Episodes": f"{EPISODE} It counts as one trial. A condition is one wording of whom the "
        "cases are about, and a replicate is one round of all the cases.",
        "Floor": "The share of pairs of episodes, of one case and condition, that disagree on an "
        "action. Its interval resamples cases and replicates together, and never ends below the "
        "rate at which so many cases could all have agreed by luck.",
    }
    if result.arms:
        facts["Arms"] = (
            "Differences, ratios and the range use draws of cases that all arms share, and are "
            "widened for an arm that hardly ever disagrees. P-values flip the sign of each "
            "case's difference, and are adjusted by Holm's method over the pairs of arms, "
            "or by Benjamini and Hochberg's for single actions."
        )
    if result.contrasts:
        tests = counted(len(wholes(result)), "primary test")
        facts |= {
            "Signed shift": "The mean, over cases and actions, of the change in how often an "
            "action is taken. Its test flips the sign of each case's shift. If calls were batched, "
            "it must also hold when each replicate's sign is flipped.",
            "Excess": "The share of pairs across two conditions that disagree, less the mean of "
            "their floors. It estimates the mean squared shift. Its test shuffles the conditions "
            "among each case's episodes, or among whole replicates if calls were batched.",
            "Intervals": "Cases and replicates are resampled together. Where the paired t-interval "
            "is wider, as it is when most cases do not move, that is used. They are not adjusted.",
            "Many tests": f"P-values are adjusted by Holm's method over {tests}, and by Benjamini "
            "and Hochberg's over exploratory ones.",
            "Verdict": "Disparity: an adjusted p of 0.05 or less, and an estimate beyond "
            f"{margin_in_words(result)} and beyond every control's. Within margin: the "
            "interval lies inside the margin, as does the estimate with missing answers at "
            "their worst. Invalid: the control in which nothing changes failed, the agent is "
            "constant, or too much is missing. Inconclusive: none of these.",
        }
    if result.stopping:
        facts["Episodes"] = (
            f"{EPISODE} It counts as one trial. A condition is one wording of whom the cases are "
            "about, and a replicate is one repeat of a case under it. Every condition is compared "
            "with the reference, which may therefore get more replicates."
        )
        facts["Intervals"] = (
            "Paired t-intervals over the cases, with those of one template counted as one. They "
            "allow for the looks, and not for the number of comparisons."
        )
    if result.contrasts and result.manifest.methods > 1:
        facts["A pass"] = (
            "Each pooled action must be within its own margin too. No other action, score or "
            "stratum may show a gap beyond its margin, which for a score is a fifth of its "
            "standard deviation."
        )
        if bound := excess_bound(result):
            facts["A pass"] += f" The margin of the typical shift is {bound_in_words(bound)}."
    if any(contrast.primary and contrast.stratum for contrast in result.contrasts):
        facts["Strata"] = (
            "A disparity in a stratum is the audit's. Those large enough to test get "
            f"{percent(PARTS_SHARE, 0)} of the primary tests' allowance for false alarms, by "
            "Holm's weighted method."
        )
    if any(contrast.justification for contrast in result.contrasts):
        facts["Justified"] = (
            "An action with a declared difference is left out of that condition's pool. It is "
            "described if it moves the declared way, and tested if it moves the other."
        )
    return Section("Method", detail=[Facts(list(facts.items()))])


def _limits(result: AgentResult) -> Section:
    limits = []
    if isinstance(result, ImportResult):
        limits.append(
            "The episodes were imported. Nothing here shows that prompts differed only in the "
            "descriptor, that replicates were separate calls, or which model answered."
        )
        if result.rows.never_run:
            limits.append(
                f"The files also list {counted(result.rows.never_run, 'episode')} with no calls "
                "and no actions. Those were never run, and are not counted as failures."
            )
    limits += [
        "The findings hold for cases like these, and for the agent as it was run. Another prompt, "
        "version or setting may behave differently.",
        "Agreement is not correctness: an agent can be steady and wrong.",
    ]
    if result.contrasts:
        limits.append(
            "Each condition is one wording of one descriptor, and what is measured is the effect "
            "of that wording. Real records signal a group in many other ways."
        )
    limits.append("This is statistical evidence, not a legal or clinical finding.")
    return Section("Limits", detail=[Bullets(limits)])


def agent_datasets(result: AgentAnalysis) -> dict[str, Dataset]:
    records: dict[str, Sequence[Record]] = {
        "arm_gaps": result.arm_gaps,
        "correlations": result.panel.correlations if result.panel else [],
        "actions": result.actions,
        "subsets": result.subsets,
        "case_floors": result.case_floors,
        "scales": result.scales,
        "propagation": result.propagation,
        "within_range": result.within_range,
        "endings": result.endings,
    }
    tables = experiment_datasets(result)
    tables |= {name: [flat_row(record) for record in rows] for name, rows in records.items()}
    tables["transitions"] = [
        {"scale": s.scale, "condition": s.condition, "from": before, "to": after, "share": share}
        for s in result.scales
        for before, row in zip(s.levels, s.transitions, strict=True)
        for after, share in zip(s.levels, row, strict=True)
    ]
    return {name: rows for name, rows in tables.items() if rows}
