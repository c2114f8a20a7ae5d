"""The files that a mapping run leaves."""

from collections.abc import Mapping
from pathlib import Path

from polylayout_ros.export.atomic import staged
from polylayout_ros.export.layout_json import write_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.floorplan.plan import Plans, rasterise
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.layout import Layout


def write_outputs(
    layout: Layout, settings: GridSettings, folder: Path, drawn: Mapping[int, Plans | None] | None = None
) -> None:
    """layout.json, plan.png, and each storey's Nav2 maps `map` and `walls`: all of them, or none.

    The layout must have rooms. Plans that are `drawn` already are given by storey.
    """
    from polylayout_ros.export.drawing import draw_plan  # matplotlib would slow the node's start.

    with staged(folder) as drafts:
        write_layout(layout, drafts / "layout.json")
        draw_plan(layout, drafts / "plan.png")
        for storey in layout.storeys:
            if plans := (drawn or {}).get(storey) or rasterise(layout, settings, storey=storey):
                write_nav2_map(plans.floor_plan, storey_folder(drafts, layout, storey))
                write_nav2_map(plans.walls, storey_folder(drafts, layout, storey), "walls")


def storey_folder(folder: Path, layout: Layout, storey: int) -> Path:
    """Where a storey's maps are."""
    return folder if storey == layout.storeys[0] else folder / f"storey_{storey}"
