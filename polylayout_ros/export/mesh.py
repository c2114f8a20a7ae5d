"""Rooms as triangles, with doors and windows cut out. The node's markers use this, so it loads no mesh library."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Room, Window

MAX_OPENING_OFFSET = 1.0  # Metres from a wall's face to the middle of a door in it.


@dataclass(frozen=True, eq=False)
class Opening:
    """A door or window as a rectangle on one wall of a room."""

    source: Door | Window
    start: float  # Metres along the wall.
    end: float
    bottom: float  # z
    top: float


@dataclass(frozen=True, eq=False)
class Wall:
    ends: Array  # (2, 2); the room is on the left.
    bottom: float
    top: float
    openings: tuple[Opening, ...]

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.ends[1] - self.ends[0]))

    @property
    def direction(self) -> Array:
        return (self.ends[1] - self.ends[0]) / max(self.length, 1e-9)

    @property
    def inward(self) -> Array:
        return self.direction[::-1] * [-1, 1]

    def rectangles(self, spans: Array) -> Array:
        """(N, 4) start, end, bottom and top to corners (N, 4, 3), counter-clockwise when seen from the room."""
        along, z = spans[:, [0, 0, 1, 1], None], spans[:, [2, 3, 3, 2], None]
        return np.concatenate([self.ends[0] + along * self.direction, z], axis=-1)

    def outline(self, gap: Opening | None = None) -> Array:
        """The corners (4, 3) of the wall, or of one of its openings."""
        span = (gap.start, gap.end, gap.bottom, gap.top) if gap else (0.0, self.length, self.bottom, self.top)
        return self.rectangles(np.array([span]))[0]

    def solid_spans(self) -> Array:
        """What the openings leave of the wall, as (N, 4) start, end, bottom and top."""
        cuts = np.array([[gap.start, gap.end, gap.bottom, gap.top] for gap in self.openings]).reshape(-1, 4)
        marks = np.unique([0.0, self.length, *cuts[:, :2].flat])
        spans = []
        for start, end in np.column_stack([marks[:-1], marks[1:]]):
            level = self.bottom
            here = cuts[(cuts[:, 0] <= start) & (end <= cuts[:, 1]), 2:]
            for bottom, top in [*sorted(here.tolist()), (self.top, self.top)]:
                if min(end - start, bottom - level) > 1e-6:
                    spans.append((start, end, level, bottom))
                level = max(level, top)
        return np.reshape(spans, (-1, 4))


def room_walls(layout: Layout, room_id: str) -> list[Wall]:
    """The room's `walls`, each with the doors and windows that lie in it."""
    room = layout.rooms[room_id]
    walls = room.walls
    openings: list[list[Opening]] = [[] for _ in walls]
    gaps: list[Door | Window] = [door for door in layout.doors if room_id in door.rooms]
    gaps += [window for window in layout.windows if window.room == room_id]
    for gap in gaps:
        bottom = room.floor_z + (gap.sill if isinstance(gap, Window) else 0.0)
        bottom, top = np.clip([bottom, bottom + gap.height], room.floor_z, room.ceiling_z).tolist()
        for index, start, end in _spans_on_walls(gap.ends, walls):
            openings[index].append(Opening(gap, start, end, bottom, top))
    return [Wall(ends, room.floor_z, room.ceiling_z, tuple(found)) for ends, found in zip(walls, openings, strict=True)]


def wall_triangles(layout: Layout, room_id: str) -> list[Array]:
    """(T, 3, 3) for each of the room's walls, facing the room. T is 0 for a wall that is all opening."""
    return [_quad_triangles(wall.rectangles(wall.solid_spans())) for wall in room_walls(layout, room_id)]


def partition_walls(layout: Layout, room_id: str) -> list[Wall]:
    """The four faces of each of the room's partitions."""
    room, own = layout.rooms[room_id], (each for each in layout.partitions if each.room == room_id)
    return [Wall(ends, room.floor_z, room.ceiling_z, ()) for partition in own for ends in partition.walls]


def partition_triangles(layout: Layout, room_id: str) -> Array:
    """(T, 3, 3), facing the room."""
    return _quad_triangles(np.reshape([wall.outline() for wall in partition_walls(layout, room_id)], (-1, 4, 3)))


def floor_triangles(room: Room) -> Array:
    """(T, 3, 3) at the floor's height, facing up."""
    return level_triangles(room.shape if room.shape.is_valid else room.shape.buffer(0), room.floor_z)


def prism_triangles(shape: shapely.Geometry, bottom: float, top: float) -> Array:
    """(T, 3, 3), closed and facing out."""
    if top <= bottom or shape.is_empty:
        return np.zeros((0, 3, 3))
    rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(shape), exterior_cw=True))
    sides = [Wall(np.array(ends), bottom, top, ()).outline() for ring in rings for ends in pairwise(ring.coords)]
    lid, base = level_triangles(shape, top), level_triangles(shape, bottom)[:, ::-1]
    return np.concatenate([lid, base, _quad_triangles(np.array(sides))])


def level_triangles(shape: shapely.Geometry, z: float) -> Array:
    """(T, 3, 3), facing up."""
    triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(shape))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    return np.insert(corners, 2, z, axis=2)


def _quad_triangles(quads: Array) -> Array:
    """(N, 4, 3) to (2 N, 3, 3)."""
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


def _spans_on_walls(ends: Array, walls: Array) -> list[tuple[int, float, float]]:
    """The index of the nearest wall that runs beside `ends`, and of any in line with it, with the stretch covered."""
    vectors = walls[:, 1] - walls[:, 0]
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    directions = (vectors / np.maximum(lengths, 1e-9))[:, None]
    offsets = ends - walls[:, :1]
    along, across = (offsets * directions).sum(-1), (offsets * directions[..., ::-1] * [-1, 1]).sum(-1)
    spans = np.clip(np.sort(along), 0, lengths)
    beside = (np.ptp(across, axis=1) < 0.5 * np.ptp(along, axis=1)) & (np.ptp(spans, axis=1) > 0.02)
    distances = np.where(beside, abs(across.mean(axis=1)), np.inf)
    nearest = np.flatnonzero(distances <= min(distances.min() + 0.05, MAX_OPENING_OFFSET))
    return [(int(index), float(spans[index, 0]), float(spans[index, 1])) for index in nearest]
