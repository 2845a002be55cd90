import io

import pytest
from rich.console import Console

from evenhand.phrases import beside, p_value, percent
from evenhand.report.terminal import show
from tests.logs import audit_counts


@pytest.mark.parametrize("width", [40, 80, 200])
def test_no_figure_is_cut_short_at_any_width(width):
    result = audit_counts(**{"a long name " * 5: (6_000_000, 12_345_678), "b": (3, 10)})
    text = io.StringIO()
    show(result.document(), Console(file=text, width=width, force_terminal=True, color_system=None))
    assert all(figure in text.getvalue() for figure in ("12,345,678", "48.6%", "0.22 to 1.24"))
    assert width == 40 or max(map(len, text.getvalue().splitlines())) <= width


def test_rounding_never_moves_a_figure_onto_its_line():
    assert [beside(value, 0.8) for value in (0.7996, 0.8, 0.8004, 0.75)] == [
        "0.7996",
        "0.80",
        "0.8004",
        "0.75",
    ]
    assert p_value(0.05004) == "0.05004"
    assert [percent(share, 0) for share in (0.999, 1, 0.001, 0)] == [">99%", "100%", "<1%", "0%"]
