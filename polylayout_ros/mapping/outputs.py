"""The four files that a mapping run leaves."""

from pathlib import Path

from polylayout_ros.export.layout_json import write_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout


def write_outputs(layout: Layout, grid: Grid, folder: Path) -> None:
    """layout.json, map.yaml, map.pgm and plan.png."""
    from polylayout_ros.export.drawing import draw_plan  # matplotlib would slow the node's start.

    write_layout(layout, folder / "layout.json")
    write_nav2_map(grid, folder)
    draw_plan(layout, folder / "plan.png")
