"""The files that a mapping run leaves."""

from collections.abc import Mapping
from pathlib import Path

from polylayout_ros.export.atomic import staged
from polylayout_ros.export.layout_json import write_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.floorplan.occupancy import rasterise
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout


def write_storeys(layout: Layout, settings: GridSettings, folder: Path) -> None:
    """The outputs of a layout with rooms. The first storey's map is in the folder, and the others in storey_N/."""
    storeys = sorted({room.storey for room in layout.rooms.values()})
    grids = {storey: grid for storey in storeys if (grid := rasterise(layout, settings, storey=storey))}
    write_outputs(layout, grids.pop(storeys[0]), folder, grids)


def write_outputs(layout: Layout, grid: Grid, folder: Path, other_storeys: Mapping[int, Grid] | None = None) -> None:
    """layout.json, map.yaml, map.pgm and plan.png: all of them, or none."""
    from polylayout_ros.export.drawing import draw_plan  # matplotlib would slow the node's start.

    with staged(folder) as drafts:
        write_layout(layout, drafts / "layout.json")
        write_nav2_map(grid, drafts)
        draw_plan(layout, drafts / "plan.png")
        for storey, other in (other_storeys or {}).items():
            write_nav2_map(other, drafts / f"storey_{storey}")
