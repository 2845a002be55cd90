"""The `four-fifths` script: the same audit, gated on the plain rule."""

import sys

from evenhand.cli.audit import DEFAULT_FLAGS, AuditFlags
from evenhand.cli.output import DEFAULT_OUTPUT, GATE_FAILED, Output


def command(
    *, input: str, options: AuditFlags = DEFAULT_FLAGS, output: Output = DEFAULT_OUTPUT
) -> int:
    """Apply the plain four-fifths rule to scored candidates, and exit with 1 if it fails.

    Every group is compared with the highest rate of all. Here --min-share is 0 unless given, and
    leaves smaller groups out of the rule.

    Parameters
    ----------
    input
        A JSON list or JSONL of records with `score`, `groups` and, optionally, `recommendation`.
    """
    output = output.prepare(input)
    options = output.complete(options)
    if "min_share" not in options.model_fields_set:
        options = options.model_copy(update={"min_share": 0.0})

    from evenhand.audits.impact.run import run_audit

    result = run_audit(input, options)
    status = output.deliver(result)
    fails = result.four_fifths.large_groups.any_below
    outcome = {True: "FAIL", False: "PASS", None: "undefined, as there is no ratio"}[fails]
    print(f"Plain four-fifths rule: {outcome}", file=sys.stderr if output.as_json else sys.stdout)
    return GATE_FAILED if fails else status
