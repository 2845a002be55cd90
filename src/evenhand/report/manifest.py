"""What a result was computed from, and by what: enough to compute it again."""

import os
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from evenhand.report.document import Facts, Section
from evenhand.report.options import Layout
from evenhand.version import METHODS, __version__

_LIBRARIES = ("numpy", "polars", "scipy")


class Record(BaseModel):
    """A frozen part of a result. JSON has no NaN, so none is let in."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


GIVEN_TEXT = "the text given"
"""The name of an input that was passed as a value, as with `--text`."""


class InputFile(Record):
    """`path` is as the user gave it. A data frame has none, and is hashed by its counts."""

    name: str
    sha256: str
    path: str | None = None

    @property
    def file_name(self) -> str:
        """The result may come from another system; Windows paths split at either slash."""
        name = PureWindowsPath(self.path or self.name).name
        return "input" if name in {"", ".."} else name

    def places(self, folder: Path, allowed: Callable[[Path], bool] | None = None) -> list[Path]:
        """The files that could be this input of a result that is saved in `folder`.

        Places that are not `allowed` are not looked at.
        """
        if self.path is None:
            return []
        recorded = Path(os.path.expanduser(self.path))  # noqa: PTH111 (pathlib raises on "~$a.xlsx")
        bases = (Path(), folder, folder.resolve().parent)
        places = [base / name for name in (recorded, self.file_name) for base in bases]
        # A run that shares its folder with others is kept in runs/NAME.
        places.append(folder.joinpath(*PureWindowsPath(self.path).parts[-3:]))
        return list(filter(os.path.isfile, filter(allowed, dict.fromkeys(places))))


class FlowStep(Record):
    """How many rows remain after a step on the way from those received to those analysed."""

    step: str
    rows: int


class Presentation(Record):
    """The layout and letterhead of a saved report, as `ReportOptions` defines them.

    `logo` is the picture itself, a PNG in base 64.
    """

    layout: Layout = "full"
    firm: str = ""
    logo: str = Field(default="", pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2,3}={1,2})?$")
    privilege_legend: str = ""
    independence_statement: str = ""
    signature: tuple[str, ...] = ()


class Manifest(Record):
    versions: dict[str, str]
    methods: int = 1
    """The version of the statistical methods."""
    settings: dict[str, Any]
    seed: int
    started: datetime
    finished: datetime
    inputs: list[InputFile]
    outputs: dict[str, str] = {}
    """SHA-256 of each file saved beside the result, by its path within the folder."""
    renderers: dict[str, str] = {}
    """The software that wrote those files, on which their exact bytes depend."""
    presentation: Presentation | None = None

    @classmethod
    def finish(
        cls,
        started: datetime,
        *,
        settings: Mapping[str, Any],
        seed: int,
        inputs: Sequence[InputFile],
        versions: Mapping[str, str] | None = None,
    ) -> Self:
        """The manifest of work that ends now. `versions` names any further software it used."""
        loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        usual = {"evenhand": __version__, "python": platform.python_version(), **loaded}
        return cls(
            versions=usual | dict(versions or {}),
            methods=METHODS,
            settings=dict(settings),
            seed=seed,
            started=started,
            finished=now(),
            inputs=list(inputs),
        )

    def section(self) -> Section:
        given = (
            f"{name} = {_shown(value)}"
            for name, value in self.settings.items()
            if value is not None and value is not False and value not in ([], {})
        )
        facts = [
            *((f"SHA-256 of {file.name}", file.sha256) for file in self.inputs),
            ("Settings", "; ".join(given)),
            ("Computed", f"{self.finished:%Y-%m-%d %H:%M:%S} UTC"),
            ("Software", ", ".join(f"{name} {number}" for name, number in self.versions.items())),
        ]
        if self.methods > 1:
            facts.append(("Version of the methods", str(self.methods)))
        return Section("Manifest", detail=[Facts(facts)])


def now() -> datetime:
    """The time in UTC, to the second."""
    return datetime.now(UTC).replace(microsecond=0)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(item)}" for key, item in value.items()) + "}"
    return ", ".join(map(_shown, value)) if isinstance(value, list) else str(value)
