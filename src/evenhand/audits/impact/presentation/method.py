"""The method and its limits, for a reader of the report."""

from evenhand.audits.impact.presentation.wording import table_name
from evenhand.audits.impact.result import AuditResult
from evenhand.report.document import Bullets, Facts, Section


def method_section(result: AuditResult) -> Section:
    method = result.method
    terms = [
        (
            "Impact ratio",
            "A group's rate of the good outcome over the reference group's. Unless one was named, "
            "the reference has the highest rate among groups that make up at least "
            f"{method.min_share * 100:g}% of the table. Intervals are 95% Miettinen-Nurminen score "
            "intervals, for one comparison at a time.",
        ),
        ("Adjusted p", _adjusted_p(result)),
        (
            "Disparity",
            "Another group's rate is significantly better (adjusted p ≤ 0.05), and the ratio of "
            "the two is below 0.80. The gap is real; it is surely beyond four-fifths only if the "
            "whole interval is.",
        ),
        (
            "Within margin",
            "The whole interval is at or above 0.80, against both the reference and the "
            "best-treated large group, and does not rest on a lucky handful of people.",
        ),
        (
            "Inconclusive",
            "Neither of those. It does not mean that there is no gap. The detectable ratio is the "
            "mildest that a log of this size would find about four times in five; a dash means "
            "that even a ratio of zero could be missed.",
        ),
        (
            "p, mid-p, Holm p",
            "p is Fisher's exact test, two-sided, against the reference (the z test where "
            "counts are fractional). Mid-p counts half of the observed table. Holm p corrects "
            "Fisher's p over all rows, but not for picking the reference. None decides a verdict.",
        ),
        (
            "Standard deviations",
            "The gap to the reference as a pooled two-proportion z. The two-standard-deviation "
            "test asks whether it lies beyond 2, either way. It does not decide a verdict.",
        ),
        (
            "Shortfall",
            "With the total fixed: the good outcomes the group would gain if it and the reference "
            "shared theirs in proportion. To the reference rate: those it needs to match it.",
        ),
        (
            "Swaps and flips",
            "The fewest changes that would move a result across a line. A swap moves one "
            "selection between groups; a flip changes one decision. Flips are counted against "
            "Fisher's p, not the adjusted p.",
        ),
    ]
    if result.outcome.adverse:
        rarer = (
            "Adverse outcome",
            "Verdicts rest on whichever outcome is rarer in the two groups compared. Flag rates of "
            "2% and 15% are far apart, although 85% is more than four-fifths of 98%.",
        )
        terms.insert(1, rarer)
    if result.strata:
        strata = (
            "Within strata",
            f"A stratum is one {table_name(result.strata.columns)}. "
            "Each stratum's comparison is weighted by the Mantel-Haenszel method. There, p is "
            "that method's test, without continuity correction. The exact p sums each stratum's "
            "hypergeometric distribution, and shortfalls are summed too. Breslow-Day, with "
            "Tarone's adjustment, tests whether the odds ratio differs among strata.",
        )
        terms.insert(1, strata)
    return Section("Method", detail=[Facts(terms)])


def _adjusted_p(result: AuditResult) -> str:
    draws = f"{result.method.n_resamples:,} times (seed {result.manifest.seed})"
    how = f"Selections were reshuffled at random {draws}, keeping group sizes and the total"
    statistic = "likelihood-ratio"
    if result.strata:
        how, statistic = f"{how} within each stratum", "Mantel-Haenszel"
        if result.method.test.startswith("normal"):
            how += ", by the normal limit of those reshuffles"
    return (
        f"{how}. The adjusted p is how often the most extreme pair of groups in any table differed "
        f"as much as this pair, by the {statistic} statistic. It allows for the number of "
        "comparisons, and for picking the highest rate as the yardstick."
    )


def limits_section(result: AuditResult) -> Section:
    limits = [
        "This is statistical evidence, not a legal finding or legal advice. The Uniform Guidelines "
        "allow that smaller gaps can count when they are significant in statistical and practical "
        "terms, and that larger ones may not when numbers are small.",
        "A gap in rates does not show its cause, or whether the process is job-related.",
        "Comparing within strata does not ask how people came to be in different strata."
        if result.strata
        else "Pooling different jobs, sites or periods can hide a gap or create one.",
        "The tests take each person's decision to be independent of the others'.",
        "People of unknown group, and people who never applied, may differ from those counted.",
    ]
    return Section("Limits", detail=[Bullets(limits)])
