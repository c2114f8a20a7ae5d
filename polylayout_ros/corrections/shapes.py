"""Joining, cutting and stretching the outlines of rooms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Room, WallQuality, outward_normals
from polylayout_ros.geometry.priors import SMALLEST_ROOM_M2, THICKEST_WALL, THINNEST_WALL

SLIVER = 0.01  # Metres.
SAME_WALL, SAME_HEADING = 0.06, np.cos(np.radians(15))
WALL_DRIFT = 0.6  # Metres that updates may move a wall that a correction still applies to.
FAR = 1e4
GIVEN = WallQuality(0.0, 0.0, given=True)


def grown(shape: shapely.Geometry, margin: float) -> shapely.Geometry:
    return shape.buffer(margin, join_style="mitre", cap_style="flat")


def pieces_of(shape: shapely.Geometry) -> list[shapely.Polygon]:
    """Those that are large enough to be rooms, without slivers, largest first."""
    tidy = grown(grown(grown(shape, SLIVER), -2 * SLIVER), SLIVER).simplify(SLIVER)
    return sorted(
        (part for part in shapely.get_parts(tidy) if part.area > SMALLEST_ROOM_M2), key=lambda part: -part.area
    )


def joined(shapes: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """With the walls between them, but not a narrow niche in any one."""
    closed, *own = (
        grown(grown(each, THICKEST_WALL / 2), -THICKEST_WALL / 2) for each in (shapely.union_all(shapes), *shapes)
    )
    return shapely.union_all([*shapes, closed - shapely.union_all(own)])


def chord(shape: shapely.Geometry, line: Array) -> Array | None:
    """The ends (2, 2) of a line once it is extended to the shape's walls; None if it misses the shape."""
    along = (line[1] - line[0]) / np.linalg.norm(line[1] - line[0])
    parts = shapely.get_parts(shape & shapely.LineString(line[0] + np.outer([-FAR, FAR], along)))
    parts = parts[shapely.length(parts) > 0]
    if not len(parts):
        return None
    ends = shapely.get_coordinates(parts[shapely.distance(parts, shapely.Point(line.mean(0))).argmin()])
    return ends[[(ends @ along).argmin(), (ends @ along).argmax()]]


def halves(shape: shapely.Geometry, ends: Array) -> tuple[shapely.Polygon, shapely.Polygon] | None:
    """To the left and right of a `chord`; None unless it makes two rooms."""
    pieces = pieces_of(shape - shapely.LineString(ends).buffer(THINNEST_WALL / 2, cap_style="square"))
    if len(pieces) != 2:
        return None
    to_left = shapely.Point(ends.mean(0) - THINNEST_WALL * outward_normals(ends[None])[0])
    left, right = sorted(pieces, key=to_left.distance)
    return left, right


def facing_walls(walls: Array, line: Array) -> tuple[Array, Array]:
    """Which walls (W, 2, 2) run as a line (2, 2) does, and beside it; and how far to its right each is."""
    length = np.linalg.norm(line[1] - line[0])
    outward = outward_normals(line[None])[0]
    along = np.sort((walls - line[0]) @ (line[1] - line[0]) / length, axis=1)
    is_beside = np.diff(along.clip(0, length))[:, 0] > np.minimum(np.diff(along)[:, 0], length) / 2 - SLIVER
    return is_beside & (outward_normals(walls) @ outward > SAME_HEADING), (walls.mean(1) - line[0]) @ outward


def with_wall_moved(room: Room, before: Array, after: Array) -> shapely.Geometry | None:
    """The room's floor with the wall that is about `before` (2, 2), or on the way, at `after`. None if it has none."""
    outward = outward_normals(after[None])[0]
    is_facing, offsets = facing_walls(room.walls, after)
    start = float((before[0] - after[0]) @ outward)
    chosen = is_facing & (offsets > min(start, 0) - WALL_DRIFT) & (offsets < max(start, 0) + WALL_DRIFT)
    if not chosen.any():
        return None
    # Only the nearest: the others are steps in the outline that the user has not asked to lose.
    wall = room.walls[np.where(chosen, np.abs(offsets - start), np.inf).argmin()]
    offsets = (wall - after[0]) @ outward
    ends = wall - np.outer(offsets, outward)
    # Past the old wall, so that no sliver of it is left whichever way it leans.
    behind, beyond = (ends + depth * outward for depth in (min(*offsets, 0) - SLIVER, max(*offsets, 0) + SLIVER))
    along = 3 * SLIVER * np.outer([-1, 1], [-outward[1], outward[0]])
    gained, lost = shapely.Polygon([*ends, *behind[::-1]]), shapely.Polygon([*(ends + along), *(beyond + along)[::-1]])
    return (room.shape | gained) - lost


def reshaped(sources: Sequence[Room], shape: shapely.Polygon) -> Room:
    """The first of some rooms with another floor. What they had seen of it stands, and its other walls are given."""
    shell, *holes = (np.array(ring.coords[:-1]) for ring in shapely.get_rings(shapely.orient_polygons(shape)))
    room = replace(sources[0], polygon=shell, holes=tuple(holes))
    old_walls = np.concatenate([each.walls for each in sources])
    old_quality = [quality for each in sources for quality in each.quality or [GIVEN] * len(each.walls)]

    def quality(wall: Array) -> WallQuality:
        is_facing, offsets = facing_walls(old_walls, wall)
        same = np.flatnonzero(is_facing & (np.abs(offsets) < SAME_WALL))
        return min((old_quality[index] for index in same), key=lambda each: each.seen, default=GIVEN)

    seen = [each.walls if each.seen_walls is None else each.seen_walls for each in sources]
    stretches = shapely.get_parts(shapely.linestrings(np.concatenate(seen)) & shape.boundary.buffer(SAME_WALL))
    floors = joined([each.shape if each.seen_floor is None else each.seen_floor for each in sources])
    return replace(
        room,
        quality=tuple(map(quality, room.walls)),
        seen_walls=np.reshape([part.coords[0] + part.coords[-1] for part in stretches if part.length], (-1, 2, 2)),
        seen_floor=(floors & shape).buffer(0),
    )
