"""The actions of multi-step agents, read against their own instability."""

from typing import TYPE_CHECKING

from evenhand.exports import lazy_exports

if TYPE_CHECKING:
    from evenhand.audits.agents.cases.commands import (
        generate_cases,
        lint_cases,
        seal_cases,
        split_cases,
    )
    from evenhand.audits.agents.exchange.exporting import export_episodes
    from evenhand.audits.agents.exchange.importing import import_episodes
    from evenhand.audits.agents.run import audit, compare, floor

__all__ = [
    "audit",
    "compare",
    "export_episodes",
    "floor",
    "generate_cases",
    "import_episodes",
    "lint_cases",
    "seal_cases",
    "split_cases",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "audit": ".run",
        "compare": ".run",
        "export_episodes": ".exchange.exporting",
        "floor": ".run",
        "import_episodes": ".exchange.importing",
        "generate_cases": ".cases.commands",
        "lint_cases": ".cases.commands",
        "seal_cases": ".cases.commands",
        "split_cases": ".cases.commands",
    },
)
