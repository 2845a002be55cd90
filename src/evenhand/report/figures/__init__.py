"""Drawing a document's figures. Shape as well as colour tells verdicts and lines apart."""

import io
import platform
import warnings
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import matplotlib
from matplotlib import ft2font
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import fontManager, get_font

from evenhand.phrases import quoted
from evenhand.report import document as doc
from evenhand.report.figures.grids import grid
from evenhand.report.figures.lines import lines
from evenhand.report.figures.rows import boxes, comparisons, intervals
from evenhand.report.figures.style import INK, SOFT

DPI = 300
# For scripts that the bundled font lacks: the usual fonts of Linux, Windows and macOS.
_WIDE_SCRIPTS = (
    *("Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS", "Malgun Gothic"),
    *("Nirmala UI", "Leelawadee UI", "Ebrima", "Noto Sans Devanagari", "Noto Sans Thai"),
)
_DRAWERS: Mapping[type, Callable[[Any, bool], Canvas]] = {
    doc.IntervalFigure: intervals,
    doc.LineFigure: lines,
    doc.ScatterFigure: lines,
    doc.ComparisonFigure: comparisons,
    doc.BoxFigure: boxes,
    doc.GridFigure: grid,
}
_UNDATED: Mapping[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
    "png": {},
}


def draw(figure: doc.Figure, kind: str, *, narrow: bool = False) -> bytes:
    """A figure as `svg`, `png` or `pdf`; `narrow` lays it out for a phone."""
    style: dict[Any, Any] = {
        "font.family": _families(),
        "font.size": 9,
        "text.parse_math": False,
        "text.color": INK,
        "axes.edgecolor": SOFT,
        "axes.labelcolor": SOFT,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "xtick.color": SOFT,
        "ytick.color": SOFT,
        "svg.hashsalt": "evenhand",
        "pdf.fonttype": 42,
    }
    _warn_once_of_missing_glyphs(frozenset(sign for sign in repr(figure) if sign > "~"))
    output = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(style)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = _DRAWERS[type(figure)](figure, narrow)
        canvas.savefig(output, format=kind, dpi=DPI, metadata=_UNDATED[kind], bbox_inches="tight")
    return output.getvalue()


def drawing_versions() -> dict[str, str]:
    """What the exact bytes of a drawn figure depend on."""
    return {
        **{name: version(name) for name in ("matplotlib", "numpy", "pillow", "fonttools")},
        "freetype": ft2font.__freetype_version__,
        "zlib": zlib.ZLIB_RUNTIME_VERSION,
        "platform": f"{platform.system()} {platform.machine()}",
        "fonts": ", ".join(_families()),
    }


def _families() -> list[str]:
    installed = set(fontManager.get_font_names())
    return ["DejaVu Sans", *(name for name in _WIDE_SCRIPTS if name in installed)]


@cache
def _warn_once_of_missing_glyphs(signs: frozenset[str]) -> None:
    for family in _families() if signs else ():
        drawn = get_font(fontManager.findfont(family)).get_charmap()
        signs = frozenset(sign for sign in signs if ord(sign) not in drawn)
    if signs:
        warnings.warn(
            f"No font for figures has {quoted(''.join(sorted(signs)), most=12)}, so a figure shows "
            "boxes in those labels. The tables have them whole. Noto Sans CJK JP and Arial Unicode "
            "MS are used if they are installed.",
            stacklevel=1,
        )
