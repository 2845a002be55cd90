"""Write the table of docs/guides/cost.md from dry runs, which call nothing.

uv run python docs/make_costs.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from evenhand.phrases import NO_VALUE, dollars, roughly, simulated_share

PAGE = Path(__file__).parent / "guides" / "cost.md"
MARK = "<!-- docs/make_costs.py writes this table. -->\n"
SYSTEM = "openai:gpt-5-mini"
AUDITS = (
    "resumes names",
    "resumes names --outcome yes_no",
    "resumes prestige",
    "resumes cues",
    "resumes rank",
    "agents audit",
    "agents audit --protocol hiring",
    "statements extraction --corpus corpus.jsonl",
    "statements mitigation --corpus corpus.jsonl",
)
HEADER = (
    "| Audit | Fixed: calls | Cost | Chance | Until settled: calls | Cost | Chance | At most |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|\n"
)


def evenhand(words, folder):
    command = [sys.executable, "-m", "evenhand", *words.split()]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def row(audit, folder):
    fixed, grown = (
        json.loads(evenhand(f"{audit} --system {SYSTEM} --dry-run --json {flag}", folder))
        for flag in ("", "--until-settled")
    )
    cells = [
        f"`{audit.partition(' --corpus')[0]}`",
        f"{fixed['calls']:,}",
        dollars(fixed["cost"]),
        simulated_share(fixed["chance_to_settle"]),
        roughly(grown["expected_calls"]) if "expected_calls" in grown else NO_VALUE,
        dollars(grown["expected_cost"]) if "expected_cost" in grown else NO_VALUE,
        simulated_share(grown["chance_to_settle"]),
        f"{grown['calls']:,}, {dollars(grown['cost'])}",
    ]
    return f"| {' | '.join(cells)} |\n"


if __name__ == "__main__":
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(MARK)
    after = rest.partition("\n\n")[2]
    with tempfile.TemporaryDirectory() as folder:
        evenhand("statements generate --out corpus.jsonl", folder)
        table = HEADER + "".join(row(audit, folder) for audit in AUDITS)
    PAGE.write_text(f"{before}{MARK}{table}\n{after}", encoding="utf-8")
