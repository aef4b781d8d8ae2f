"""Convergence curves that look alike in every report."""

from collections.abc import Sequence
from typing import Any

from tercel.report.canvas import COLOURS, INK


def line_styles(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A style for each search. Random search, the control, is dark and broken."""
    controls = [name for name in names if name.partition("-")[0] == "random"]
    others = [name for name in names if name not in controls]
    return {
        name: {"color": COLOURS[i % len(COLOURS)], "linestyle": "-." if i >= len(COLOURS) else "-"}
        for i, name in enumerate(others)
    } | {
        name: {"color": INK, "linewidth": 1, "dashes": (4, 2) + (1, 2) * i}
        for i, name in enumerate(controls)
    }
