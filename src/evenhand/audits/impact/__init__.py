"""Adverse impact in a log of decisions."""

from typing import TYPE_CHECKING

from evenhand.exports import lazy_exports

if TYPE_CHECKING:
    from evenhand.audits.impact.inferred.run import snapshot
    from evenhand.audits.impact.run import audit

__all__ = ["audit", "snapshot"]
__getattr__ = lazy_exports(__name__, {"audit": ".run", "snapshot": ".inferred.run"})
