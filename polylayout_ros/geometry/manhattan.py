"""Manhattan polygons as plane offsets.

A ring is an even number of offsets: wall k lies at x = ring[k] for even k and at y = ring[k] for odd k, and runs from
wall k - 1 to wall k + 1 with the room on its left. An outline is a counter-clockwise ring followed by its holes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Room
from polylayout_ros.geometry.poses import yaw_rotation

Outline = tuple[Array, ...]


def corners(ring: Array) -> Array:
    """(N, 2): where each wall starts."""
    pairs = np.stack([ring, np.roll(ring, 1)], axis=1)
    pairs[1::2] = pairs[1::2, ::-1]
    return pairs


def lengths(ring: Array) -> Array:
    """(N,) signed: positive for a wall that runs along its axis, negative against it."""
    return np.roll(ring, -1) - np.roll(ring, 1)


def outward_signs(ring: Array) -> Array:
    """(N,) whether a greater offset moves each wall out of the room (1) or into it (-1)."""
    return np.where((lengths(ring) > 0) == (np.arange(len(ring)) % 2 == 0), 1.0, -1.0)


def to_polygon(outline: Outline) -> shapely.Polygon:
    return shapely.Polygon(corners(outline[0]), [corners(ring) for ring in outline[1:]])


def from_polygon(shape: shapely.Geometry) -> Outline:
    """The outline of the largest piece of an axis-aligned shape."""
    piece = shapely.orient_polygons(largest_piece(shape))
    return tuple(_ring(np.array(ring.coords)) for ring in shapely.get_rings(piece))


def largest_piece(shape: shapely.Geometry) -> shapely.Polygon:
    return max(shapely.get_parts(shapely.get_parts(shape)), key=lambda part: part.area)


def from_cells(inside: Array, xs: Array, ys: Array) -> Outline:
    """The outline of the marked cells (rows, columns) of a grid whose lines are at `xs` and `ys`."""
    # One box for each run of cells along a row, since a union of many is slow.
    rows, columns = (each.reshape(-1, 2).T for each in np.nonzero(np.diff(inside, axis=1, prepend=False, append=False)))
    return from_polygon(shapely.union_all(shapely.box(xs[columns[0]], ys[rows[0]], xs[columns[1]], ys[rows[0] + 1])))


def _ring(points: Array) -> Array:
    step = np.abs(np.diff(points, axis=0))
    starts, axis = points[:-1][step.max(1) > 0], step[step.max(1) > 0].argmin(1)
    turns = axis != np.roll(axis, 1)
    return np.roll(starts[turns, axis[turns]], -axis[turns][0])


def without_pair(ring: Array, wall: int) -> Array:
    """Drop a wall and the next, which cuts off or fills in the corner between them."""
    return np.roll(ring[1:-1], 1) if wall == len(ring) - 1 else np.delete(ring, [wall, wall + 1])


@dataclass(frozen=True, eq=False)
class Prism:
    """A room as the solver sees it: an orientation, and the offsets of its planes in that frame."""

    room_from_plan: Array  # (3, 3)
    outline: Outline
    floor_z: float
    ceiling_z: float
    # If any wall is off the axes: the corners (N, 2) of each ring, in the same frame. They stand for `outline`.
    slanted: tuple[Array, ...] = ()

    @classmethod
    def of(cls, room: Room) -> "Prism | None":
        """None unless every wall is within a few degrees of square."""
        span = np.diff(room.walls, axis=1)[:, 0] @ [1, 1j]
        yaw = np.angle(np.sum(span**4)) / 4
        if (np.abs((span * np.exp(-1j * yaw)).view(float).reshape(-1, 2)).min(1) > 0.02 + 0.05 * np.abs(span)).any():
            return None
        rotation = yaw_rotation(-yaw)
        turned = shapely.transform(room.shape, lambda points: points @ rotation[:2, :2].T)
        return cls(rotation, from_polygon(turned), room.floor_z, room.ceiling_z)

    @property
    def yaw(self) -> float:
        """The heading of the room's x axis in the plan."""
        return float(np.arctan2(self.room_from_plan[0, 1], self.room_from_plan[0, 0]))

    def moved(self, shift: Array) -> "Prism":
        """The room shifted along the plan's x and y."""
        local = self.room_from_plan[:2, :2] @ shift[:2]
        outline = tuple(ring + np.resize(local, len(ring)) for ring in self.outline)
        return replace(self, outline=outline, slanted=tuple(ring + local for ring in self.slanted))

    def with_shape(self, shape: shapely.Polygon) -> "Prism":
        """The room with walls at any angles, from a polygon in the plan."""
        rings = shapely.get_rings(shapely.orient_polygons(shape.simplify(0.01)))
        return replace(
            self, slanted=tuple(np.array(ring.coords[:-1]) @ self.room_from_plan[:2, :2].T for ring in rings)
        )

    @cached_property
    def rings(self) -> list[Array]:
        """The corners (N, 2) of each ring, in the plan."""
        return [ring @ self.room_from_plan[:2, :2] for ring in self.slanted or map(corners, self.outline)]

    @cached_property
    def shape(self) -> shapely.Polygon:
        shell, *holes = self.rings
        return shapely.Polygon(shell, holes)

    @cached_property
    def walls(self) -> Array:
        """(W, 2, 2) as in Room.walls."""
        return np.concatenate([np.stack([ring, np.roll(ring, -1, 0)], 1) for ring in self.rings])
