"""The floor plan that Nav2 drives on: free only where floor was seen or driven over."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely

from polylayout_ros.cache import Cache
from polylayout_ros.floorplan.fusion import LIKELY_FREE
from polylayout_ros.floorplan.raster import Extent, Slices, cell_of, corners, crop, distance_to, line_mask, path_mask
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import WIDEST_MARGIN, rasterise_walls
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid, area_mask
from polylayout_ros.geometry.layout import Layout, Room

NEAR_WALL = 1.0  # Metres. Further from a measured wall, floor may have ended at one that no room has.
NEAR_FLOOR = 0.4  # Metres. An occupied cell is no further than this from a room or from free floor.
DOORWAY_DEPTH = 0.4  # Metres to each side of a door's middle, within which its wall may have been seen.


class Plans(NamedTuple):
    """Two grids with the same bounds."""

    floor_plan: Grid  # Walls and obstacles.
    walls: Grid  # The building without its furniture.


def rasterise(
    layout: Layout, settings: GridSettings, previous: Grid | None = None, storey: int = 0, cache: Cache | None = None
) -> Plans | None:
    """Draw one storey. The bounds stay those of `previous` for as long as everything fits in them.

    With nothing to draw the result is None, or all unknown if there is a `previous` to replace.
    """
    cache, tiles = cache or Cache(), (layout.seen_cells or {}).get(storey, ())
    walls = rasterise_walls(layout, settings, previous, storey, cache, [corners(tile) for tile in tiles])
    if walls is None:
        return None
    if layout.seen_cells is None:  # Panoramas and true layouts have no floor scans.
        return Plans(with_keepouts(walls, layout, storey), walls)

    plan = Grid(np.full_like(walls.cells, UNKNOWN), walls.origin, walls.resolution)
    for tile in tiles:
        column, row = cell_of(plan, np.add(tile.origin, tile.resolution / 2))
        target = plan.cells[max(row, 0) :, max(column, 0) :][: tile.cells.shape[0], : tile.cells.shape[1]]
        if min(row, column) >= 0 and target.shape == tile.cells.shape:  # Else it is a stray, which is not drawn.
            target[:] = tile.cells

    # Solved walls are sharper than any one scan. They free no cell in which floor was not seen.
    anchors, extent = path_mask(plan, [path[:, :2] for path in layout.paths], cache), Extent.of(plan)
    for room in layout.rooms_on(storey).values():
        where, indoors, measured, beside = cache(_room_masks, room, extent, settings)
        anchors[where] |= indoors
        plan.cells[where][measured & (walls.cells[where] == OCCUPIED)] = OCCUPIED
        plan.cells[where][beside & (plan.cells[where] == LIKELY_FREE)] = FREE
    plan.cells[plan.cells == LIKELY_FREE] = UNKNOWN
    plan.cells[(walls.cells == OCCUPIED) & (plan.cells == FREE)] = UNKNOWN  # Where a wall is only guessed.
    _open_given_doors(plan, walls, layout, storey)
    _drop_overshoots(plan, anchors)
    return Plans(with_keepouts(plan, layout, storey), walls)


def with_keepouts(grid: Grid, layout: Layout, storey: int) -> Grid:
    """With each cell occupied that a forbidden area touches."""
    if not (keepouts := [each.polygon for each in layout.keepouts if each.storey == storey]):
        return grid
    cells = grid.cells.copy()
    for polygon in keepouts:
        where, part = crop(grid, polygon, grid.resolution)
        cells[where][area_mask(part, shapely.Polygon(polygon).buffer(grid.resolution / 2**0.5))] = OCCUPIED
    return Grid(cells, grid.origin, grid.resolution)


def _open_given_doors(plan: Grid, walls: Grid, layout: Layout, storey: int) -> None:
    """The user's word holds against a wall that is seen there, such as an automatic door, but not an object."""
    rooms = layout.rooms_on(storey)
    if not (doors := [door for door in layout.doors if door.given and door.open and door.rooms[0] in rooms]):
        return
    objects = [shapely.Polygon(each.polygon).buffer(0) for each in layout.obstacles if each.storey == storey]
    for door in doors:
        doorway = shapely.LineString(door.ends).buffer(DOORWAY_DEPTH, cap_style="flat")
        where, part = crop(plan, door.ends, DOORWAY_DEPTH)
        cells = area_mask(part, doorway - shapely.union_all([each for each in objects if each.intersects(doorway)]))
        plan.cells[where][cells] = walls.cells[where][cells]


def _room_masks(room: Room, extent: Extent, settings: GridSettings) -> tuple[Slices, Array, Array, Array]:
    """Near a room: its floor, the cells that its measured stretches of wall can occupy, and the floor beside those."""
    resolution = extent.resolution
    reach = max(settings.wall_thickness, WIDEST_MARGIN) + resolution
    where, part = crop(extent.blank, room.polygon, reach + resolution)
    stretches = room.walls if room.seen_walls is None else room.seen_walls
    to_measured, to_any = (distance_to(line_mask(part, walls), resolution) for walls in (stretches, room.walls))
    beside = area_mask(part, room.shape) & (to_measured < np.minimum(to_any + 1.5 * resolution, NEAR_WALL))
    return where, area_mask(part, room.shape.buffer(-0.1)), to_measured < reach + 1e-6, beside


def _drop_overshoots(plan: Grid, anchors: Array) -> None:
    """What joins no room and no driven path was seen through a window, or is from a view that overshot a wall."""
    is_free = plan.cells == FREE
    count, parts = cv2.connectedComponents(is_free.view(np.uint8), connectivity=4)
    is_kept = np.zeros(count, bool)
    is_kept[parts[anchors]] = True
    floor = is_kept.take(parts) & is_free
    square = np.ones((2 * int(np.ceil(NEAR_FLOOR / plan.resolution)) + 1,) * 2, np.uint8)
    is_near = cv2.dilate((floor | anchors).view(np.uint8), square).view(bool)
    plan.cells[~floor & (is_free | ~is_near)] = UNKNOWN
