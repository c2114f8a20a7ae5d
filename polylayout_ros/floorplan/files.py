"""The files that a mapping run leaves."""

from collections.abc import Mapping
from pathlib import Path

from polylayout_ros.export.atomic import staged
from polylayout_ros.export.layout_json import write_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.floorplan.plan import Plans, rasterise
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.layout import Layout


def write_storeys(layout: Layout, settings: GridSettings, folder: Path) -> None:
    """The outputs of a layout with rooms. The first storey's maps are in the folder, and the others in storey_N/."""
    storeys = sorted({room.storey for room in layout.rooms.values()})
    plans = {storey: own for storey in storeys if (own := rasterise(layout, settings, storey=storey))}
    write_outputs(layout, plans.pop(storeys[0]), folder, plans)


def write_outputs(layout: Layout, plans: Plans, folder: Path, other_storeys: Mapping[int, Plans] | None = None) -> None:
    """layout.json, plan.png, and the Nav2 maps `map` and `walls`: all of them, or none."""
    from polylayout_ros.export.drawing import draw_plan  # matplotlib would slow the node's start.

    with staged(folder) as drafts:
        write_layout(layout, drafts / "layout.json")
        draw_plan(layout, drafts / "plan.png")
        for place, own in [(".", plans), *((f"storey_{k}", own) for k, own in (other_storeys or {}).items())]:
            write_nav2_map(own.floor_plan, drafts / place)
            write_nav2_map(own.walls, drafts / place, "walls")
