"""The walls that no square outline holds: partitions, and walls off a room's axes. Points are complex numbers."""

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.sightlines import as_complex, as_points
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.rooms.spaces import Spaces
from polylayout_ros.rooms.wall_map import CELL

NORMAL_SIGMA = np.radians(7)  # Of the network's normals.


def find_partitions(room: Prism, spaces: Spaces, settings: RoomSettings) -> Array:
    """The middle lines (N, 2, 2) of the walls that stand on the room's floor, and close no room."""
    points, facing, is_solid = spaces.wall_points
    inside = shapely.contains_xy(room.shape.buffer(-settings.wall_tolerance), points.real, points.imag)
    # The front of a wardrobe has floor on one side only.
    sides = points + np.outer([1, -1], 2 * settings.wall_tolerance * np.sqrt(facing))
    own = is_solid & inside & (spaces.walls.clear[spaces.cells_at(as_points(sides))] > 0.5).all(0)
    walls = _straight_walls(points[own], facing[own], settings)
    half = np.diff(walls) / 2
    skew = np.angle((half * np.exp(-1j * room.yaw)) ** 4) / 4
    half = half * np.exp(-1j * skew * (np.abs(skew) < 2 * NORMAL_SIGMA))  # Right angles are the prior.
    return as_points(walls.mean(1, keepdims=True) + half * [-1, 1])


def with_slanted_walls(room: Prism, spaces: Spaces, settings: RoomSettings) -> Prism:
    """Put each straight wall that is clearly off the room's axes in place of the steps along it."""
    # The network bends walls, and views from one place bend them alike.
    if np.ptp(spaces.scans.origin, axis=0).max() < settings.shortest_wall:
        return room
    (points, facing, _), tolerance = spaces.wall_points, settings.wall_tolerance
    outline, turn, spots = room.shape.exterior, np.exp(1j * room.yaw), shapely.points(as_points(points))
    is_square = np.abs(np.angle(facing**2 / turn**4)) / 4 < NORMAL_SIGMA
    own = ~is_square & shapely.dwithin(outline, spots, 5 * tolerance)
    if not len(walls := _straight_walls(points[own], facing[own], settings)):
        return room

    # Each would replace the stretch of outline between the `places` that are nearest to its ends.
    total, places = outline.length, shapely.line_locate_point(outline, shapely.points(as_points(walls)))
    backwards = np.diff(places) % total > total / 2
    walls, places = (np.where(backwards, pairs[:, ::-1], pairs) for pairs in (walls, places))
    stretch, span = np.diff(places)[:, 0] % total, np.diff(walls)[:, 0] / turn
    square = shapely.line_locate_point(outline, spots[is_square & shapely.dwithin(outline, spots, tolerance)])
    seen_square = CELL * ((square - places[:, :1]) % total < stretch[:, None]).sum(1)
    is_off = np.minimum(np.abs(span.real), np.abs(span.imag)) > tolerance
    kept = is_off & (seen_square < stretch / 4) & (stretch > np.abs(span) - tolerance)
    if not kept.any() or (ring := _spliced(outline, walls[kept], places[kept], settings.shortest_wall)) is None:
        return room
    shape = shapely.Polygon(as_points(ring), room.rings[1:])
    return room.with_shape(shape) if shape.is_valid and shape.exterior.is_ccw else room


def _straight_walls(points: Array, facing: Array, settings: RoomSettings) -> Array:
    """The ends (N, 2) of the segments that points on walls lie along."""
    walls, tolerance = [], settings.wall_tolerance
    # Each point proposes the line through itself. The one that most others lie on is fitted to those.
    offsets, left = points - points[:, None], np.ones(len(points), bool)
    alike = np.abs(np.angle(facing / facing[:, None])) / 2 < 3 * NORMAL_SIGMA
    agree = alike & (np.abs((offsets / np.sqrt(facing[:, None])).real) < tolerance / 2)
    agree &= np.abs(offsets) < settings.shortest_wall
    while (support := (agree & left).sum(1) * left).max(initial=0) * CELL > settings.shortest_wall / 2:
        seed = int(support.argmax())
        middle, direction = points[seed], 1j * np.sqrt(facing[seed])
        for _ in range(3):
            local = (points - middle) / direction
            own = _unbroken(local.real, left & alike[seed] & (np.abs(local.imag) < tolerance / 2), seed, 2 * tolerance)
            middle = points[own].mean()
            direction = np.exp(0.5j * np.angle(np.sum((points[own] - middle) ** 2)))
        along = ((points[own] - middle) / direction).real
        if np.ptp(along) >= settings.shortest_wall:
            walls.append(middle + direction * np.array([along.min(), along.max()]))
        left &= ~(alike[seed] & (np.abs(offsets[own]).min(0) < 1.5 * tolerance))  # With the wall's other face.
    return np.reshape(walls, (-1, 2))


def _unbroken(along: Array, on_line: Array, seed: int, widest_gap: float) -> Array:
    """Those of the points on a line that the seed reaches with no wider gap."""
    on_line[seed] = True
    marks = np.sort(along[on_line])
    run = np.searchsorted(marks[1:][np.diff(marks) > widest_gap], along, "right")
    return on_line & (run == run[seed])


def _spliced(outline: shapely.LinearRing, walls: Array, places: Array, reach: float) -> Array | None:
    """The corners of the ring with the walls (N, 2) in it, or None unless each meets its neighbours within reach."""
    corners, total = as_complex(np.array(outline.coords)), outline.length
    distances, stretch = np.r_[0, np.cumsum(np.abs(np.diff(corners)))], np.diff(places)[:, 0] % total
    marks = np.unique([*distances, *places.flat])
    parts = np.column_stack([marks[:-1], marks[1:]])
    is_replaced = ((parts.mean(1, keepdims=True) - places[:, 0]) % total < stretch).any(1)
    is_remnant = (np.diff(marks) < reach / 2) & np.isin(parts, places).any(1)
    parts = parts[~is_replaced & ~is_remnant]
    order = np.argsort(np.r_[parts.mean(1), (places[:, 0] + stretch / 2) % total])
    starts, ends = np.concatenate([np.interp(parts, distances, corners), walls])[order].T
    next_starts, next_ends = np.roll(starts, -1), np.roll(ends, -1)
    before, after = ((np.array([starts, ends]) - next_starts) / (next_ends - next_starts)).imag
    meetings = starts + (ends - starts) * before / (before - after + 1e-12)
    detour = np.maximum(np.abs(meetings - ends), np.abs(meetings - next_starts)) - np.abs(next_starts - ends)
    return meetings if (detour < reach).all() else None
