"""What a navigation stack asks of the map: the room at a point, a goal in a room, masks, a fused grid."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from polylayout_ros.cache import Cache
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.raster import (
    Extent,
    Slices,
    cell_of,
    centre_of,
    corners,
    crop,
    distance_to,
    grown,
    line_mask,
)
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import blank_grid, near_seen_walls, paths_on_storey
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid, area_mask
from polylayout_ros.geometry.layout import Layout, Room
from polylayout_ros.geometry.poses import inverse

DOORWAY_DEPTH = 0.3  # A point this many metres outside every room still belongs to the nearest.
START_REACH = 0.5  # A robot this many metres from drivable floor can get onto it.
LAST_LABEL = 99  # A grid whose only label is 100 would pass for an ordinary map.
SLAM_FREE, SLAM_OCCUPIED = 25, 50  # A SLAM cell is free below the first value, and an obstacle above the second.


@dataclass(frozen=True)
class Goal:
    x: float
    y: float
    yaw: float  # Radians.


def room_at(layout: Layout, point: Array, storey: int = 0) -> str | None:
    """The id of the room that a point (2,) is deepest inside."""
    best, best_depth = None, -DOORWAY_DEPTH
    where = shapely.Point(point)
    for room_id, room in layout.rooms.items():
        in_reach = (room.polygon.min(0) - DOORWAY_DEPTH <= point) & (point <= room.polygon.max(0) + DOORWAY_DEPTH)
        if room.storey == storey and in_reach.all():
            shape = room.shape
            depth = shape.boundary.distance(where) * (1 if shape.contains(where) else -1)
            if depth > best_depth:
                best, best_depth = room_id, depth
    return best


def find_room(layout: Layout, id_or_name: str) -> str:
    """The id of the room that the user means. Names match in any letter case."""
    if id_or_name in layout.rooms:
        return id_or_name
    wanted = id_or_name.strip().casefold()
    matches = [key for key, room in layout.rooms.items() if wanted in (key.casefold(), (room.name or key).casefold())]
    if len(matches) > 1:
        raise InputError(f"several rooms are called {id_or_name!r}: give one of the ids {', '.join(matches)}")
    if not matches:
        known = ", ".join(room.name or room_id for room_id, room in layout.rooms.items())
        raise InputError(f"no room {id_or_name!r}; the rooms are: {known or 'none yet'}")
    return matches[0]


def drivable_cells(grid: Grid, robot_radius: float) -> Array:
    """Where Nav2 may put the robot's centre: on free cells, outside the inscribed radius of every occupied one."""
    return (grid.cells == FREE) & (distance_to(grid.cells == OCCUPIED, grid.resolution) > robot_radius)


def goal_in_room(layout: Layout, room_id: str, grid: Grid, settings: GridSettings, start: Array | None = None) -> Goal:
    """The pose furthest from the room's walls and furniture that the robot can reach over free cells from `start` (2,).

    A camera can miss things, so a place where the robot has already stood is preferred. It faces the room's middle.
    """
    room = layout.rooms[room_id]
    drivable = drivable_cells(grid, settings.robot_radius)
    if start is not None:
        drivable = _connected_to(start, drivable, grid)
    where, part = crop(grid, room.polygon, grid.resolution)
    inside = area_mask(part, room.shape)
    candidates = drivable[where] & inside
    if not candidates.any():
        raise InputError(
            f"no known way into room {room.name or room_id!r} for a robot of radius {settings.robot_radius} m: "
            "drive through its door once"
        )
    visited = candidates & line_mask(part, paths_on_storey(layout, room.storey))
    space = distance_to(~inside | (part.cells != FREE), grid.resolution)
    best = np.where(visited if visited.any() else candidates, space, -1.0).argmax()
    row, column = np.unravel_index(best, space.shape)
    x, y = centre_of(part, np.array([column, row])).tolist()
    middle = room.shape.centroid
    return Goal(x, y, float(np.arctan2(middle.y - y, middle.x - x)))


def confirmed_walls(
    layout: Layout, grid: Grid, settings: GridSettings, storey: int = 0, cache: Cache | None = None
) -> Array:
    """The mask of the plan's occupied cells that stand for walls that were seen."""
    cache, seen = cache or Cache(), np.zeros(grid.cells.shape, bool)
    for room in layout.rooms_on(storey).values():
        where, near = cache(near_seen_walls, room, Extent.of(grid), settings)
        seen[where] |= near
    return seen & (grid.cells == OCCUPIED)


def keepout_mask(grid: Grid, confirmed: Array, settings: GridSettings) -> Grid:
    """For Nav2's KeepoutFilter, which inflates nothing, and for which a 0 would make unknown space free."""
    keepout = grown(confirmed, settings.robot_radius, grid.resolution)
    return Grid(keepout.view(np.int8) * np.int8(OCCUPIED - UNKNOWN) + np.int8(UNKNOWN), grid.origin, grid.resolution)


def room_labels(layout: Layout, grid: Grid, storey: int, cache: Cache) -> Grid:
    """Each room's number on its floor, and 0 elsewhere. Past LAST_LABEL, the numbers start again from 1."""
    cells = np.zeros_like(grid.cells)
    for room_id, room in layout.rooms_on(storey).items():
        where, inside = cache(_floor_mask, room, Extent.of(grid))
        cells[where][inside] = (int(room_id) - 1) % LAST_LABEL + 1
    return Grid(cells, grid.origin, grid.resolution)


def _floor_mask(room: Room, extent: Extent) -> tuple[Slices, Array]:
    where, part = crop(extent.blank, room.polygon, 0)
    return where, area_mask(part, room.shape)


def fuse(plan: Grid, slam: Grid, plan_from_slam: Array, settings: GridSettings, previous: Grid | None) -> Grid:
    """The plan and a SLAM grid in one. What either has as occupied is occupied, and then what either has as free.

    `plan_from_slam` (4, 4) is the pose of the frame that `slam.origin` is in.
    """
    flat = np.ix_([0, 1], [0, 1, 3])
    to_plan, to_slam = plan_from_slam[flat], inverse(plan_from_slam)[flat]
    extent = np.concatenate([corners(plan), _moved(to_plan, corners(slam))])
    fused = blank_grid(extent, settings, previous)
    first_column, first_row = cell_of(fused, centre_of(plan, np.zeros(2)))
    rows, columns = plan.cells.shape
    where = np.s_[first_row : first_row + rows, first_column : first_column + columns]

    # Sampling covers a coarser SLAM grid; moving each obstacle across covers a finer or turned one.
    unit_cells = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    in_slam = (_moved(to_slam, centre_of(fused, unit_cells)) - slam.origin) / slam.resolution - 0.5
    slam_from_fused = np.column_stack([*(in_slam[1:] - in_slam[0]), in_slam[0]])
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    size = fused.cells.shape[::-1]
    sampled = cv2.warpAffine(slam.cells.astype(np.int16), slam_from_fused, size, flags=flags, borderValue=UNKNOWN)
    obstacles = centre_of(slam, np.argwhere(slam.cells > SLAM_OCCUPIED)[:, ::-1])
    obstacle_columns, obstacle_rows = cell_of(fused, _moved(to_plan, obstacles)).clip(0, np.array(size) - 1).T

    fused.cells[where] = plan.cells
    fused.cells[(sampled >= 0) & (sampled < SLAM_FREE)] = FREE
    fused.cells[where][plan.cells == OCCUPIED] = OCCUPIED
    fused.cells[sampled > SLAM_OCCUPIED] = OCCUPIED
    fused.cells[obstacle_rows, obstacle_columns] = OCCUPIED
    return fused


def _moved(affine: Array, points: Array) -> Array:
    return points @ affine[:, :2].T + affine[:, 2]


def _connected_to(start: Array, drivable: Array, grid: Grid) -> Array:
    """The drivable cells that can be reached from `start`, which may itself be too near a wall to be one."""
    where, part = crop(grid, start[None], START_REACH)
    nearby = np.argwhere(drivable[where])
    if not len(nearby):
        raise InputError("the robot is not on free floor of the plan: drive on until its surroundings are mapped")
    nearest = nearby[np.linalg.norm(centre_of(part, nearby[:, ::-1]) - start, axis=1).argmin()]
    _, components = cv2.connectedComponents(drivable.view(np.uint8), connectivity=4)
    return components == components[where][tuple(nearest)]
