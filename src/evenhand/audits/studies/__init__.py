"""A user's own experiment: run it, analyse it, and plan its size."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

from evenhand.exports import lazy_exports

if TYPE_CHECKING:
    from evenhand.audits.studies.analyze import analyze
    from evenhand.audits.studies.planning import plan
    from evenhand.audits.studies.running import preview, run

__all__ = ["analyze", "plan", "preview", "run"]
__getattr__ = lazy_exports(
    __name__, {"analyze": ".analyze", "plan": ".planning", "preview": ".running", "run": ".running"}
)


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Importing the module `analyze` would otherwise hide the function of that name."""
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
