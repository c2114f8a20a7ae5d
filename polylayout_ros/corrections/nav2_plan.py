"""The floor plan of an edited layout.json, for a user who has no saved map to apply it to."""

from dataclasses import replace
from pathlib import Path

from polylayout_ros.errors import InputError
from polylayout_ros.export.checksums import entries_of
from polylayout_ros.export.layout_json import read_edited_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.floorplan.files import storey_folder
from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.sources.nav2_map import read_nav2_map


def write_edited_plan(path: Path, target: Path, storey: int, settings: GridSettings) -> None:
    """A layout does not say what floor was seen, so that comes from the map.yaml that was written with it."""
    layout, written = read_edited_layout(path)
    new = [entry.record for checksum, entry in entries_of(layout).items() if written and checksum not in written]
    layout = replace(
        layout,
        doors=tuple(replace(door, given=door.given or door in new) for door in layout.doors),
        keepouts=layout.keepouts + tuple(each for each in layout.obstacles if each in new),
    )
    if layout.paths or layout.obstacles:
        if not (beside := storey_folder(path.parent, layout, storey) / "map.yaml").exists():
            raise InputError(f"{beside} is missing: without it, nothing says which floor was seen to be free")
        if target.resolve() == beside.resolve():
            raise InputError(f"{target} is the record of what was seen; choose another name")
        seen = read_nav2_map(beside)
        settings = settings.model_copy(update={"resolution": seen.resolution})
        # An old path would cut through a wall that has been moved across it.
        layout = replace(layout, paths=(), seen_cells={storey: (seen,)})
    plans = rasterise(layout, settings, storey=storey)
    assert plans is not None
    write_nav2_map(plans.floor_plan, target.parent, target.stem)
