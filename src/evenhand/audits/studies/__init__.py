"""A user's own experiment: run it, analyse it, and plan its size."""

from typing import TYPE_CHECKING

from evenhand.exports import lazy_exports

if TYPE_CHECKING:
    from evenhand.audits.studies.analysis import analyze
    from evenhand.audits.studies.planning import plan
    from evenhand.audits.studies.running import preview, run

__all__ = ["analyze", "plan", "preview", "run"]
__getattr__ = lazy_exports(
    __name__,
    {"analyze": ".analysis", "plan": ".planning", "preview": ".running", "run": ".running"},
)
