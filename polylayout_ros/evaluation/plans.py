"""Scores of the floor plan. Rooms are matched one to one, so merged or leaking rooms cannot hide in a union.

Each score is a list of samples, so that a set of scenes can be pooled.
"""

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, Grid
from polylayout_ros.geometry.layout import Door, Layout, Room, WallQuality, outward_normals

Samples = dict[str, list[float]]
NEAR = 0.25  # Metres, for walls and for the middle of a door.
RIGHT_ROOM_IOU = 0.7


def scored_rooms(truth: Layout) -> list[Room]:
    return [room for room in truth.rooms.values() if not room.partial]


def room_scores(layout: Layout, truth: Layout) -> Samples:
    found, true = list(layout.rooms.values()), scored_rooms(truth)
    overlap = np.reshape([[_floor_iou(t, f) for f in found] for t in true], (len(true), len(found)))
    matches = list(zip(*linear_sum_assignment(overlap, maximize=True), strict=True))
    pairs = [(true[t], found[f]) for t, f in matches]
    right = {f for t, f in matches if overlap[t, f] >= RIGHT_ROOM_IOU}
    # A room found where the truth is only partial is neither right nor wrong.
    unscored = shapely.union_all([room.shape for room in truth.rooms.values() if room.partial])
    judged = [f for f, room in enumerate(found) if room.shape.intersection(unscored).area < room.shape.area / 2]
    area = sum(room.shape.area for room in found)
    errors = [_wall_errors(t, f) for t, f in pairs]
    seen = [(error, wall) for own in errors for error, wall in zip(*own, strict=False) if wall.is_seen]
    return {
        "iou": [sum(_iou(t, f) for t, f in pairs) / len(true)],
        "floor_iou": [sum(overlap[match] for match in matches) / len(true)],
        "wall_recall": [sum(sum(_walls_near(t, f)) for t, f in pairs) / sum(len(room.walls) for room in true)],
        "wall_precision": [float(np.mean([hit for t, f in pairs for hit in _walls_near(f, t)] or [False]))],
        "overlap": [1 - shapely.union_all([room.shape for room in found]).area / area if area else 0],
        "room_recall": [1.0] * len(right) + [0.0] * (len(true) - len(right)),
        "room_precision": [f in right for f in judged],
        "wall_error": [error for own, _ in errors for error in own],
        "within_two_sigma": [error <= 2 * wall.sigma for error, wall in seen],
        "wall_sigma": [wall.sigma for _, wall in seen],
        "false_seen_walls": [_false_seen_walls(layout, truth)],
    }


def partial_wall_errors(layout: Layout, truth: Layout) -> list[float]:
    """From the middle of each true wall to the nearest found wall of any room."""
    walls = shapely.union_all([room.shape.boundary for room in layout.rooms.values()])
    return [walls.distance(shapely.Point(wall.mean(0))) for room in truth.rooms.values() for wall in room.walls]


def door_scores(layout: Layout, truth: Layout) -> Samples:
    def middles(doors: tuple[Door, ...]) -> Array:
        return np.reshape([door.ends.mean(0) for door in doors], (-1, 2))

    near = np.linalg.norm(middles(truth.doors)[:, None] - middles(layout.doors), axis=-1) <= NEAR
    matches = [match for match in zip(*linear_sum_assignment(near, maximize=True), strict=True) if near[match]]
    scored = {name for name, room in truth.rooms.items() if not room.partial}
    # An open door with no room behind it leads out of the part that has truth: real, but not sought.
    sought = [t for t, door in enumerate(truth.doors) if scored & set(door.rooms) and (door.rooms[1] or not door.open)]
    gaps = shapely.MultiLineString([door.ends for door in truth.doors])
    return {
        "door_recall": [any(t == match[0] for match in matches) for t in sought],
        "door_precision": [any(f == match[1] for match in matches) for f in range(len(layout.doors))],
        "false_openings": [
            sum(door.open and not gaps.distance(shapely.Point(door.ends.mean(0))) <= 2 * NEAR for door in layout.doors)
        ],
    }


def true_floor(truth: Layout, door_depth: float) -> shapely.Geometry:
    """The rooms, and so many metres to each side of every open door."""
    gaps = [shapely.LineString(door.ends).buffer(door_depth, cap_style="flat") for door in truth.doors if door.open]
    return shapely.union_all([room.shape for room in truth.rooms.values()] + gaps)


def false_free_share(grid: Grid, truth: Layout) -> float:
    """The share of free cells whose middle is in no true room or open door."""
    space = true_floor(truth, NEAR)
    rows, columns = np.nonzero(grid.cells == FREE)
    x, y = (np.column_stack([columns, rows]) * grid.resolution + grid.origin + grid.resolution / 2).T
    return float(1 - shapely.contains_xy(space, x, y).mean()) if len(x) else 0.0


def cell_centres(start: Array, end: Array, longest: float = NEAR) -> Array:
    """The middles (N, D) of the equal cells, no longer than that, between two points (D,)."""
    count = max(1, int(np.ceil(np.linalg.norm(end - start) / longest)))
    return start + np.outer((np.arange(count) + 0.5) / count, end - start)


def _floor_iou(a: Room, b: Room) -> float:
    both = a.shape.intersection(b.shape).area
    return both / (a.shape.area + b.shape.area - both)


def _iou(a: Room, b: Room) -> float:
    both = a.shape.intersection(b.shape).area * max(0, min(a.ceiling_z, b.ceiling_z) - max(a.floor_z, b.floor_z))
    return both / (sum(room.shape.area * (room.ceiling_z - room.floor_z) for room in (a, b)) - both)


def _walls_near(room: Room, other: Room) -> list[bool]:
    """For each wall: is over 90% of it near a wall of the other room?"""
    outline = other.shape.boundary
    along = [cell_centres(*wall) for wall in room.walls]
    return [bool(np.mean(shapely.distance(shapely.points(points), outline) < NEAR) > 0.9) for points in along]


def _wall_errors(true: Room, found: Room) -> tuple[Array, list[WallQuality]]:
    """From each true wall's middle to the nearest found wall, and what is stated of that wall, if anything."""
    distance = shapely.distance(shapely.points(true.walls.mean(1))[:, None], shapely.linestrings(found.walls))
    return distance.min(1), [found.quality[wall] for wall in distance.argmin(1)] if found.quality else []


def _false_seen_walls(layout: Layout, truth: Layout) -> int:
    """Walls that are called seen, though most of each is far from any true wall that faces its way."""
    true = np.concatenate([room.walls for room in truth.rooms.values()])
    true_normals, count = outward_normals(true), 0
    for room in layout.rooms.values():
        for (start, end), normal, quality in zip(room.walls, outward_normals(room.walls), room.quality, strict=False):
            alike = shapely.MultiLineString(list(true[true_normals @ normal > 0.7]))
            distance = np.median(alike.distance(shapely.points(cell_centres(start, end))))
            count += quality.is_seen and not distance <= 2 * (NEAR + quality.sigma)
    return count
