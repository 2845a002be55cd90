"""Write the figures of docs/methods/calibration.md from a full run.

uv run --extra sandbox evenhand calibrate --out scorecard.json
uv run python docs/make_scorecard.py scorecard.json
"""

import sys
from pathlib import Path
from textwrap import fill

from evenhand import load_result
from evenhand.assurance.calibration.report import TITLES
from evenhand.report.document import Table

PAGE = Path(__file__).parent / "methods" / "calibration.md"
MARK = "<!-- docs/make_scorecard.py writes the rest of this page. -->"
HEADER = ["| Scenario | Runs | Figure | Evenhand | Nominal | Naive |", "|---|--:|---|--:|--:|--:|"]


def method(section, rows):
    (table,) = (block for block in section.blocks if isinstance(block, Table))
    lines, notes, seen = [*HEADER], {}, set()
    for row, cells in zip(rows, table.cells(), strict=True):
        name, figure, runs, found, nominal, naive, _ = (cell.text for cell in cells)
        start = "| |" if name in seen else f"| `{name}`: {row.description} | {runs}"
        found = f"**{found}**" if row.status == "missed" else found
        lines.append(f"{start} | {figure} | {found} | {nominal} | {naive} |")
        seen.add(name)
        if row.note:
            notes[f"`{name}`: {row.note}"] = None
    return [f"### {section.title}", wrapped(table.note), "\n".join(lines), *map(wrapped, notes)]


def wrapped(text):
    return fill(text, 100, break_on_hyphens=False)


def render(result):
    report = result.document()
    parts = [report.lead, "\n".join(f"- {point}" for point in report.points)]
    sections = {section.title: section for section in report.sections}
    for name, title in TITLES.items():
        parts += method(sections[title], [row for row in result.rows if row.method == name])
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    opening, _ = PAGE.read_text(encoding="utf-8").split(MARK)
    PAGE.write_text(f"{opening}{MARK}\n\n{render(load_result(sys.argv[1]))}", encoding="utf-8")
