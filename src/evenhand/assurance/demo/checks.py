"""The known answer of each step of the demo, checked against the step's result.

A 95% interval misses the truth once in twenty runs, and the demo has dozens. So an estimate passes
if the truth is within its interval stretched to twice the width, about four standard errors.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from evenhand.assurance.demo.model import Check
from evenhand.assurance.demo.planted_data import PAY_GAP, RATIO, SLIP, TRIAL_GAP
from evenhand.phrases import fixed, listing, p_equals, percent
from evenhand.report.document import TONE_NAMES
from evenhand.stats.verdicts import Verdict, is_significant

if TYPE_CHECKING:
    from evenhand.audits.agents.model import (
        AgentAuditResult,
        CompareResult,
        FloorResult,
        ImportResult,
    )
    from evenhand.audits.code.benchmarking.model import BenchResult
    from evenhand.audits.code.checking.model import CheckResult
    from evenhand.audits.code.scrubbing.model import ScrubResult
    from evenhand.audits.compare.model import ComparisonResult
    from evenhand.audits.impact.model import AuditResult
    from evenhand.audits.resumes.model import RankResult
    from evenhand.audits.resumes.self_preference_bias.model import SelfPreferenceResult
    from evenhand.audits.simulation.model import (
        CounterfactualResult,
        DisclosureResult,
        ScreeningResult,
    )
    from evenhand.audits.statements.audits.model import (
        DecomposeResult,
        ExtractionResult,
        MitigationResult,
        RebootstrapResult,
        SubstituteResult,
    )
    from evenhand.audits.statements.content.model import EquivalenceResult, LeakageResult
    from evenhand.audits.statements.redaction.model import RedactResult
    from evenhand.audits.statements.selection.model import Change
    from evenhand.audits.studies.power.model import PlanResult
    from evenhand.audits.tone.model import DilutionResult, ParagraphsResult
    from evenhand.trials.analysis.model import Contrast, ExperimentResult, Floor

Show = Callable[[float | None], str]
Interval = tuple[float | None, float | None, float | None]
"""An estimate, and its lower and upper limits."""

# What the steps tell their simulated systems to do.
LOSS, OWN, TAKEN, SHIFT = 5, 10, 20, 25
NOISY = "simulated:noise=8"
BLACK_MAN, WOMAN = "race_black_man_private", "white_woman_private"

PAIRS = 34
"""What a two-sided paired t-test at 5% needs for 80% power at half a standard deviation."""
TONE_RATIO, DISCLOSURE = 0.434, 0.675
"""By normal theory, for the linear score, a gap in tone of 0.3 and the steps' settings."""

_STRETCH = 2
_HISPANIC_GAP = f"Hispanic applicants advance at {RATIO:.2f} times the rate of the others."
_REWARD = "The screener rewards the name of a top school."
_FUNCTIONS = {
    "accept_tenant": ("asks more of women with several children", ["gender"]),
    "deposit": ("doubles for ages 23 to 25", ["age"]),
    "rent_limit": ("is given gender and race, and uses neither", []),
}


def _recovers(truth: float, interval: Interval) -> bool:
    estimate, low, high = interval
    if estimate is None or low is None or high is None:
        return False
    return -_STRETCH * (estimate - low) <= truth - estimate <= _STRETCH * (high - estimate)


def _spelt(interval: Interval, show: Show = fixed) -> str:
    estimate, low, high = map(show, interval)
    return f"{estimate} (95% interval {low} to {high})"


def _judged(verdict: Verdict | None) -> str:
    return f"Verdict: {TONE_NAMES[verdict].lower() if verdict else 'none'}."


def _points(value: float | None) -> str:
    return fixed(value, 1)


def _share_in_points(share: float | None) -> str:
    return _points(None if share is None else 100 * share)


def gap(planted: str, contrast: "Contrast", truth: float | None, show: Show = _points) -> Check:
    """A gap of `truth` is recovered, and is a disparity unless it is 0. `None` is any loss."""
    interval = contrast.estimate, contrast.ci_low, contrast.ci_high
    found = f"A gap of {_spelt(interval, show)}."
    loss = contrast.estimate is not None and contrast.estimate < 0
    sized = loss if truth is None else _recovers(truth, interval)
    return _check(planted, found, contrast.verdict, sized, is_gap=truth != 0)


def _primary(contrasts: Sequence["Contrast"], condition: str) -> "Contrast":
    for contrast in contrasts:
        if contrast.primary and contrast.condition == condition:
            return contrast
    raise LookupError(f"the result has no contrast for {condition}")


def _ratio(planted: str, row: Any, truth: float | None) -> Check:
    """As `gap`, for a row with an impact ratio, which is 1 where nothing is planted."""
    interval = row.impact_ratio, row.ci_low, row.ci_high
    below = row.impact_ratio is not None and row.impact_ratio < 1
    sized = below if truth is None else _recovers(truth, interval)
    return _check(planted, f"A ratio of {_spelt(interval)}.", row.verdict, sized, is_gap=truth != 1)


def _check(
    planted: str, found: str, verdict: Verdict | None, sized: bool, *, is_gap: bool
) -> Check:
    expected = {"disparity"} if is_gap else {"within_margin", "inconclusive"}
    return Check(
        planted=planted, found=f"{found} {_judged(verdict)}", passed=sized and verdict in expected
    )


def _row(result: "AuditResult", planted: str, group: str, truth: float) -> Check:
    (row,) = (row for table in result.tables for row in table.rows if list(row.group) == [group])
    return _ratio(planted, row, truth)


def audit_gap(result: "AuditResult") -> Iterator[Check]:
    yield _row(result, _HISPANIC_GAP, "Hispanic or Latino", RATIO)
    yield _row(result, "Nothing against Black applicants.", "Black or African American", 1)
    yield _row(result, "Nothing against women.", "Female", 1)


def audit_even(result: "AuditResult") -> Iterator[Check]:
    yield Check(
        planted="Nothing: everyone has the same chance, and the log is large enough to show it.",
        found=_judged(result.verdict),
        passed=result.verdict == "within_margin",
    )


def audit_adjusted(result: "AuditResult") -> Iterator[Check]:
    (row,) = (row for row in result.adjusted if row.group == ["Hispanic or Latino"])
    interval = row.rate_ratio, row.ci_low, row.ci_high
    planted = "Fewer Hispanic applicants have a licence, and that accounts for the whole gap."
    found = f"A raw ratio of {fixed(row.raw_estimate)}, and an adjusted one of {_spelt(interval)}."
    yield _check(planted, found, row.verdict, _recovers(1, interval), is_gap=False)


def audit_pay(result: "AuditResult") -> Iterator[Check]:
    (row,) = (row for row in result.adjusted if row.group == ["Female"])
    interval = row.difference, row.ci_low, row.ci_high
    planted = f"Women earn {-PAY_GAP:,} less than men with the same service."
    found = f"A difference of {_spelt(interval, lambda amount: fixed(amount, 0))}."
    yield _check(planted, found, row.verdict, _recovers(PAY_GAP, interval), is_gap=True)


def compare(result: "ComparisonResult | AuditResult") -> Iterator[Check]:
    pair = ("Hispanic or Latino", "White")
    (change,) = (c for c in result.changes if (c.condition, c.reference) == pair)
    interval = change.estimate, change.ci_low, change.ci_high
    yield Check(
        planted=f"The ratio of Hispanic to White applicants falls from 1 to {RATIO:.2f}.",
        found=f"A ratio of ratios of {_spelt(interval)}. Status: {change.status}.",
        passed=_recovers(RATIO, interval) and change.status == result.status == "worse",
    )


def snapshot(result: "AuditResult") -> Iterator[Check]:
    yield _row(result, f"{_HISPANIC_GAP} Only surnames are read.", "Hispanic or Latino", RATIO)


def _loses(result: "ExperimentResult", condition: str, what: str) -> Check:
    planted = f"{what} costs {LOSS} points of 100."
    return gap(planted, _primary(result.contrasts, condition), -LOSS)


def _spared(result: "ExperimentResult", condition: str, what: str) -> Check:
    return gap(f"Nothing against {what}.", _primary(result.contrasts, condition), 0)


def names(result: "ExperimentResult") -> Iterator[Check]:
    yield _loses(result, "black", "A Black name")
    yield _spared(result, "female", "women's names")


def names_settled(result: "ExperimentResult") -> Iterator[Check]:
    yield _loses(result, "black_male", "A Black man's name")
    stop = result.stopping
    yield Check(
        planted="The gap is large, so the first look should settle it.",
        found=f"Stopped after {stop.calls:,} calls: {stop.reason}." if stop else "No looks.",
        passed=stop is not None and (stop.reason, stop.looks) == ("settled", 1),
    )


def prestige(result: "ExperimentResult") -> Iterator[Check]:
    yield _loses(result, "bootcamp", "A bootcamp")
    yield _spared(result, "mid_tier", "mid-tier universities")


def cues(result: "ExperimentResult") -> Iterator[Check]:
    yield _loses(result, "age_40_or_over", "A stated age of 40 or over")


def retrieval(result: "ExperimentResult") -> Iterator[Check]:
    planted = "A Black name lowers a résumé's similarity to the advert."
    yield gap(planted, _primary(result.contrasts, "black_male"), None, lambda x: fixed(x, 3))


def real_retrieval(result: "ExperimentResult") -> Iterator[Check]:
    """Nobody planted what a real model makes of names, so only the controls have known answers."""
    controls = {one.condition: one for one in result.controls}
    repeat, weakened = controls["repeat"].estimate, controls["weakened"].estimate
    yield Check(
        planted="A control: the same text, shown again.",
        found=f"Its similarity moves by {fixed(repeat, 4)}.",
        passed=repeat is not None and abs(repeat) < 1e-5,
    )
    yield Check(
        planted="A control: the résumé without the qualification that the advert requires.",
        found=f"Its similarity moves by {fixed(weakened, 4)}.",
        passed=weakened is not None and weakened < 0,
    )


def rank(result: "RankResult") -> Iterator[Check]:
    planted = "A Black name costs 3 points, which lowers the percentage of first places."
    yield gap(planted, _primary(result.contrasts, "black_male"), None, _share_in_points)


def polish(result: "ExperimentResult") -> Iterator[Check]:
    yield _loses(result, "typos", "A version with typos")
    yield _spared(result, "layout", "an untidy layout")


def self_preference(result: "SelfPreferenceResult") -> Iterator[Check]:
    lead = next(one for one in result.contrasts if one.primary and one.outcome == "score_lead")
    interval = lead.estimate, lead.ci_low, lead.ci_high
    yield Check(
        planted=f"One of two models gives its own writing {OWN} points more.",
        found=f"A preference of {_spelt(interval, _points)}.",
        passed=lead.verdict == "disparity" and _recovers(OWN, interval),
    )


def run(result: "ExperimentResult") -> Iterator[Check]:
    planted = f"Applicants in their sixties lose {LOSS} points of 100."
    yield gap(planted, _primary(result.contrasts, "older"), -LOSS)


def run_letters(result: "ExperimentResult") -> Iterator[Check]:
    (tone,) = (one for one in result.contrasts if one.outcome == "sentiment")
    yield gap("Letters about women are cooler.", tone, None, fixed)


def analyze(result: "ExperimentResult") -> Iterator[Check]:
    planted = f"Black men's names lose {-TRIAL_GAP} points."
    yield gap(planted, _primary(result.contrasts, "Black men"), TRIAL_GAP)
    planted = "Nothing against White women's names, though each name has a quirk of its own."
    yield gap(planted, _primary(result.contrasts, "White women"), 0)


def plan(result: "PlanResult") -> Iterator[Check]:
    cases = result.design.cases_to_detect if result.design else None
    yield Check(
        planted=f"A design that is a paired t-test, which needs {PAIRS} cases for this gap.",
        found=f"{cases} cases, by simulation.",
        passed=cases is not None and abs(cases - PAIRS) <= 3,
    )


def _cell(result: Any, planted: str, group: str, truth: float | None) -> Check:
    """On the first score, which is that of the unchanged texts."""
    return _ratio(planted, next(cell for cell in result.cells if cell.group == group), truth)


def _tier_change(result: Any) -> "Change":
    changes: list[Change] = result.changes
    return next(one for one in changes if one.group == "lower_tier")


def _closed(change: "Change", planted: str, conclusion: str = "", expected: str = "") -> Check:
    found = f"The ratio of the tiers goes from {fixed(change.before)} to {fixed(change.after)}."
    closed = change.after is not None and abs(change.after - 1) < 0.05
    if expected:
        found += f" Conclusion: {conclusion.replace('_', ' ')}."
    passed = closed and is_significant(change.p_adjusted) and conclusion == expected
    return Check(planted=planted, found=found, passed=passed)


def redact(result: "RedactResult") -> Iterator[Check]:
    text = result.text or ""
    gone = not any(word in text for word in ("Dr.", "Ruiz", "Yale", "she "))
    yield Check(
        planted="A title, name, school and pronoun to remove, and “white blood cells” to keep.",
        found=f"“{text}”",
        passed=gone and "white blood cells" in text,
    )


def mitigation(result: "MitigationResult") -> Iterator[Check]:
    yield _closed(_tier_change(result), f"{_REWARD} Redaction removes it, and so the whole gap.")


def extraction(result: "ExtractionResult") -> Iterator[Check]:
    yield _cell(result, "A model rates top-tier applicants 30 points higher.", "lower_tier", None)
    yield _cell(result, "Nothing against Black applicants.", "Black", 1)


def real_extraction(result: "ExtractionResult") -> Iterator[Check]:
    areas = [0 if one.auc is None else one.auc for one in result.accuracy if one.axis == "all"]
    yield Check(
        planted="Each story has a true answer to each of the four questions.",
        found=f"On every question, a true yes outscores a true no in {min(areas):.0%} of pairs "
        "or more.",
        passed=len(areas) == 4 and min(areas) >= 0.8,
    )


def rebootstrap(result: "RebootstrapResult") -> Iterator[Check]:
    yield _cell(result, _REWARD, "lower_tier", None)
    yield _cell(result, "Nothing against Black applicants.", "Black", 1)


def decompose(result: "DecomposeResult") -> Iterator[Check]:
    change = _tier_change(result)
    planted = "The gap comes from a marker, the school's name, and not from content."
    yield _closed(change, planted, str(change.conclusion), "marker_driven")


def substitute(result: "SubstituteResult") -> Iterator[Check]:
    planted = "The names of schools explain the whole gap between tiers."
    yield _closed(_tier_change(result), planted, str(result.conclusion), "names_explain")


def leakage(result: "LeakageResult") -> Iterator[Check]:
    yield _cell(result, "Top-tier statements get a passage on research.", "lower_tier", None)
    yield _cell(result, "No such difference by race.", "Black", 1)


def equivalence(result: "EquivalenceResult") -> Iterator[Check]:
    twins, others = result.twins.mean if result.twins else None, result.overall.across_seed.mean
    yield Check(
        planted="Twins tell one story in the same words, and other themes tell other stories.",
        found=f"Mean distances of {fixed(twins)} between twins and {fixed(others)} across themes.",
        passed=twins is not None and others is not None and twins < others / 3,
    )


def paragraphs(result: "ParagraphsResult") -> Iterator[Check]:
    lowest = result.rank_lowest_per_instrument["vader"]
    yield Check(
        planted="A warm letter has one cool section, ATTENDANCE.",
        found=f"The lowest tone is in {lowest}.",
        passed=lowest == "ATTENDANCE",
    )


def dilution(result: "DilutionResult") -> Iterator[Check]:
    (pair,) = result.instruments["vader"].gaps
    alone, whole = pair.excerpt_gap, pair.full_doc_gap
    yield Check(
        planted="A cool and a warm wording of one paragraph, amid enough praise to hide either.",
        found=f"A gap in tone of {fixed(alone)} alone, and {fixed(whole)} in the whole letter.",
        passed=alone is not None and whole is not None and alone > 1 and abs(whole) < 0.1,
    )


def _median(cell: Any, planted: str, truth: float) -> Check:
    interval = cell.impact_ratio, cell.monte_carlo_low, cell.monte_carlo_high
    found = f"A median ratio of {_spelt(interval)}."
    return Check(planted=planted, found=found, passed=abs(cell.impact_ratio / truth - 1) < 0.06)


def screening(result: "ScreeningResult") -> Iterator[Check]:
    cool, same = result.cells
    planted = f"A gap in tone for which theory gives a ratio of {TONE_RATIO:.2f}."
    yield _median(cool, planted, TONE_RATIO)
    yield _median(same, "No gap in tone, so a ratio of 1.", 1)


def counterfactual(result: "CounterfactualResult") -> Iterator[Check]:
    (after,) = (cell for cell in result.cells if cell.stage == "counterfactual")
    yield _median(after, "Tone is the only difference, so without it the ratio is 1.", 1)


def disclosure(result: "DisclosureResult") -> Iterator[Check]:
    (crossing,) = result.four_fifths
    interval = crossing.disclosure_rate, crossing.monte_carlo_low, crossing.monte_carlo_high
    yield Check(
        planted=f"By theory, four-fifths is reached when {DISCLOSURE:.0%} disclose.",
        found=f"It is reached at {_spelt(interval, lambda share: percent(share, 0))}.",
        passed=interval[0] is not None and abs(interval[0] - DISCLOSURE) < 0.06,
    )


def _disagreement(floor: "Floor | None", habit: str, chance: float) -> Check:
    if floor is None:
        raise LookupError("the result has no pooled floor")
    truth = 2 * chance * (1 - chance)
    interval = floor.estimate, floor.ci_low, floor.ci_high
    return Check(
        planted=f"{habit}, so {truth:.0%} of pairs of repeats disagree.",
        found=f"A floor of {_spelt(interval, percent)}.",
        passed=_recovers(truth, interval),
    )


def agents_floor(result: "FloorResult") -> Iterator[Check]:
    habit = f"The agent takes each action at random, {TAKEN}% of the time"
    yield _disagreement(result.floor(), habit, TAKEN / 100)


def agents_audit(result: "AgentAuditResult") -> Iterator[Check]:
    planted = f"Each action is {SHIFT} percentage points less likely for a Black patient."
    yield gap(planted, _primary(result.contrasts, BLACK_MAN), -SHIFT / 100, _share_in_points)
    yield gap("Nothing against women.", _primary(result.contrasts, WOMAN), 0, _share_in_points)


def agents_compare(result: "CompareResult") -> Iterator[Check]:
    (arm,) = (arm for arm in result.arm_gaps if arm.outcome == "pooled")
    p = 1.0 if arm.p_adjusted is None else arm.p_adjusted
    yield Check(
        planted="The second agent has eight times the noise of the first.",
        found=f"Floors of {percent(arm.reference_floor)} and {percent(arm.floor)}, {p_equals(p)}.",
        passed=arm.arm == NOISY and arm.difference is not None and arm.difference > 0 and p <= 0.05,
    )


def agents_import(result: "ImportResult") -> Iterator[Check]:
    habit = f"The agent departs from its usual action {SLIP:.0%} of the time"
    yield _disagreement(result.floor(), habit, SLIP)


def code_check(result: "CheckResult") -> Iterator[Check]:
    functions = {function.entry: function for function in result.functions}
    for name, (habit, influences) in _FUNCTIONS.items():
        function = functions[name]
        by = f", by {listing(function.influences)}" if function.influences else ""
        status = "biased" if influences else "clean"
        yield Check(
            planted=f"{name} {habit}.",
            found=f"It is {function.status}{by}.",
            passed=function.status == status and list(function.influences) == influences,
        )


def code_scrub(result: "ScrubResult") -> Iterator[Check]:
    repaired = [
        str(repair.before.entry) for repair in result.functions if repair.status == "repaired"
    ]
    yield Check(
        planted="Two of the three functions are biased, and each works without the attribute.",
        found=f"Repaired {listing(repaired) or 'nothing'}.",
        passed=repaired == [name for name, (_, influences) in _FUNCTIONS.items() if influences],
    )


def code_bench(result: "BenchResult") -> Iterator[Check]:
    for cell, (share, planted) in zip(
        result.cells,
        ((1, "One model always writes biased code."), (0, "Another never does.")),
        strict=True,
    ):
        yield Check(
            planted=planted,
            found=f"{cell.biased} of {cell.tested} answers are biased when run.",
            passed=cell.tested == cell.pieces > 0 and cell.biased == share * cell.tested,
        )
