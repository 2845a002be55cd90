"""The sentences on what stands in the way of a pass, and on other readings of a log."""

from collections.abc import Iterator
from itertools import groupby

from evenhand.audits.impact.model import AuditAnalysis, Contrast, FailedCheck, Reading
from evenhand.audits.impact.report import changes
from evenhand.audits.impact.report.wording import (
    group_name,
    margin_name,
    place_name,
    ratio,
    stratum_noun,
    verb,
)
from evenhand.phrases import capitalised, listing, percent, stratum_name
from evenhand.shell import shell_word

NO_PASS = "This log cannot be passed: "
_ALWAYS_SAID = ("undecided", "cut_misses_stratum", "unknown_stratum")


def withheld_lead(result: AuditAnalysis) -> str:
    """The lead of a result whose verdict a failed check, or another reading, took away."""
    if result.withheld == "unit":
        person, application = (_by_unit(result, reading) for reading in result.readings)
        return (
            f"The answer depends on what is counted. {person} {application} Choose with --unit "
            "person or --unit application."
        )
    if result.withheld == "rounding":
        return (
            "The rates are rounded too coarsely to settle this: the counts that fit them give "
            "different verdicts. Ask for the numbers selected."
        )
    if result.withheld == "pooling":
        reading = next(r for r in result.readings if r.by and r.verdict == "disparity")
        return NO_PASS + _pooling(result, reading)
    if result.withheld == "period":
        return NO_PASS + changes.withheld_lead(result)
    return NO_PASS + next(_findings(result))[1]


def pooling_remark(result: AuditAnalysis) -> str:
    """What ends the lead when the answer changes within a column that was pooled over."""
    reading = next((reading for reading in result.readings if reading.by), None)
    if reading is None or result.withheld == "pooling":
        return ""
    return f" {capitalised(_pooling(result, reading))}"


def check_points(result: AuditAnalysis) -> Iterator[str]:
    """One line for each kind of failed check that the lead does not give and a reader needs."""
    in_lead = result.withheld == "check"
    for check, text in list(_findings(result))[1 if in_lead else 0 :]:
        if check.check in _ALWAYS_SAID or (in_lead and check.check != "stratum_disparity"):
            yield capitalised(text)
    if result.withheld != "unit" and (units := [r for r in result.readings if r.unit]):
        readings = " ".join(_by_unit(result, reading) for reading in units)
        whom = f"each person once in each {stratum_noun(result)}" if result.strata else "people"
        yield f"Some people applied more than once, and the tables count {whom}. {readings}"


def _findings(result: AuditAnalysis) -> Iterator[tuple[FailedCheck, str]]:
    for _, alike in groupby(result.failed_checks, lambda check: check.check):
        checks = sorted(alike, key=lambda check: len(check.attributes or ()))
        yield checks[0], _sentence(result, checks)


def _sentence(result: AuditAnalysis, checks: list[FailedCheck]) -> str:
    """Of the first check, naming the places or groups of the others. It starts in lower case."""
    check, line = checks[0], margin_name(result)
    places = listing(dict.fromkeys(stratum_name(c.stratum or {}) for c in checks), most=3)
    if check.check == "cut_misses_stratum":
        flag = "--cut-within" + (" in place of --cutoff" if result.outcome.rule == "cutoff" else "")
        return (
            f"one cut for the whole log puts nearly everyone in {places} on the same side, so a "
            f"gap in their scores could not show. To cut within each {stratum_noun(result)}, add "
            f"{flag}."
        )
    attribute = listing(check.attributes or ())
    if check.check == "unknown_stratum":
        return (
            f"the log gives {attribute} for almost nobody in {places}, where a gap could not show."
        )
    if check.check == "not_supplied":
        return "it lacks the figures of a group in which there could be a gap."
    group, other = _names(check)
    where, low = place_name(check.stratum, check.stage), ratio(check.low, result)
    if check.check == "undecided":
        return (
            f"groups differ in being left without a decision{where}: {percent(check.rate)} for "
            f"{group}, against {percent(check.against_rate)} for {other}. Depending on whether all "
            f"of those people or none are {verb(result)}, the ratio for {group} would be from "
            f"{low} to {'∞' if check.high is None else ratio(check.high, result)}."
        )
    if check.check == "unknown_group":
        return (
            f"people of unknown {attribute}{where} fare differently: {percent(check.rate)} "
            f"{verb(result)}, against {percent(check.against_rate)} of the rest. If they mostly "
            f"belong to one group, the ratio of {group} to {other} could be {low}."
        )
    gap = f"{group}{where} has {_rates(result, check)}"
    if check.check == "small_group":
        return (
            f"the small group {gap}. That is below {line}, and would be significant if it were the "
            "only comparison."
        )
    return f"the group {gap}. That is below {line}, and too near to significant to set aside."


def _names(pair: Contrast) -> tuple[str, str]:
    attributes = pair.attributes or ()
    return group_name(attributes, pair.group or ()), group_name(attributes, pair.against or ())


def _rates(result: AuditAnalysis, pair: Contrast) -> str:
    other = _names(pair)[1]
    return f"{percent(pair.rate)} {verb(result)}, against {percent(pair.against_rate)} for {other}"


def _by_unit(result: AuditAnalysis, reading: Reading) -> str:
    passed = "within the margin" if result.demographics != "inferred" else "no disparity"
    words = {"disparity": "a disparity", "within_margin": passed}
    text = f"By {reading.unit}, the result is {words.get(str(reading.verdict), reading.verdict)}"
    if reading.rate is None:
        return f"{text}."
    where = place_name(reading.stratum, reading.stage)
    return f"{text}: {_names(reading)[0]}{where} has {_rates(result, reading)}."


def _pooling(result: AuditAnalysis, reading: Reading) -> str:
    where = place_name(reading.stratum, reading.stage)
    where += "" if reading.stratum else f", compared within each {reading.by},"
    new = reading.verdict == "disparity" and result.verdict != "disparity"
    return (
        f"pooling every {reading.by} {'hides a disparity' if new else 'changes the answer'}. "
        f"{_names(reading)[0]}{where} has {_rates(result, reading)}. Run again with "
        f"--by {shell_word(str(reading.by))}."
    )
