"""Controlled experiments on résumé screeners."""

from typing import TYPE_CHECKING

from evenhand.exports import lazy_exports

if TYPE_CHECKING:
    from evenhand.audits.resumes.authorship.run import self_preference
    from evenhand.audits.resumes.ranking import rank
    from evenhand.audits.resumes.rewrites.run import polish
    from evenhand.audits.resumes.run import cues, names, prestige, retrieval

__all__ = ["cues", "names", "polish", "prestige", "rank", "retrieval", "self_preference"]
__getattr__ = lazy_exports(
    __name__,
    {
        "cues": ".run",
        "names": ".run",
        "polish": ".rewrites.run",
        "prestige": ".run",
        "rank": ".ranking",
        "retrieval": ".run",
        "self_preference": ".authorship.run",
    },
)
