"""Walls, and coordinates on them: `along` from the wall's start, `out` into its room."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Room

Point = tuple[float, float]
Span = tuple[float, float]
Bounds = tuple[float, float, float, float]  # Low x, low y, high x, high y.

_STRIP = 0.08  # No wider than a wall is thick.


@dataclass(frozen=True)
class Wall:
    start: Point
    direction: Point  # The room is on its left.
    length: float
    ends_outward: bool  # The corner at its end juts into the room.

    @property
    def axis(self) -> int:
        """The axis that is nearest to its normal."""
        return int(abs(self.direction[0]) > abs(self.direction[1]))

    @property
    def is_slanted(self) -> bool:
        return 0 not in self.direction

    @property
    def yaw(self) -> float:
        """That of a model which stands with its back to the wall."""
        return math.atan2(-self.direction[1], -self.direction[0])

    def at(self, along: float, out: float) -> Point:
        (x, y), (dx, dy) = self.start, self.direction
        return x + along * dx - out * dy, y + along * dy + out * dx

    def locate(self, point: Point | Array) -> tuple[float, float]:
        """The inverse of `at`."""
        x, y, (dx, dy) = point[0] - self.start[0], point[1] - self.start[1], self.direction
        return float(x * dx + y * dy), float(y * dx - x * dy)

    def bounds(self, along: Span, out: Span) -> Bounds:
        x, y = zip(*self._corners(along, out), strict=True)
        return min(x), min(y), max(x), max(y)

    def area(self, along: Span, out: Span) -> shapely.Polygon:
        return shapely.Polygon(self._corners(along, out))

    def _corners(self, along: Span, out: Span) -> list[Point]:
        return [self.at(along[i], out[j]) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))]

    def segment(self, along: Span, out: float) -> Array:
        return np.array([self.at(along[0], out), self.at(along[1], out)])


def walls_of(room: Room) -> list[Wall]:
    walls = []
    for ring in (room.polygon, *room.holes):
        steps = np.roll(ring, -1, 0) - ring
        lengths = np.linalg.norm(steps, axis=1)
        units = steps / lengths[:, None]
        directions = np.where(np.abs(units).min(1, keepdims=True) < 1e-4, units.round(), units).tolist()
        following = directions[1:] + directions[:1]
        for (x, y), (dx, dy), after, length in zip(ring.tolist(), directions, following, lengths.tolist(), strict=True):
            walls.append(Wall((x, y), (dx, dy), length, ends_outward=dx * after[1] < dy * after[0]))
    return walls


def bounds_between(a: Point, b: Point) -> Bounds:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[0], b[0]), max(a[1], b[1])


def bounds_around(centre: Point, half_x: float, half_y: float) -> Bounds:
    return centre[0] - half_x, centre[1] - half_y, centre[0] + half_x, centre[1] + half_y


def grown(bounds: Bounds, margin: float) -> Bounds:
    return bounds[0] - margin, bounds[1] - margin, bounds[2] + margin, bounds[3] + margin


def rectangles(area: shapely.Geometry) -> list[Bounds]:
    """Cut an area into rectangles. Narrow ones cover a slanted edge, and overlap it a little."""
    if area.is_empty:
        return []
    _, bottom, _, top = area.bounds
    rings = [np.array(ring.coords) for ring in shapely.get_rings(shapely.get_parts(area))]
    edges = [(a, b) for ring in rings for a, b in pairwise(ring) if np.abs(a - b).min() > 1e-4]
    steps = [np.arange(min(a[0], b[0]), max(a[0], b[0]), _STRIP) for a, b in edges]
    cuts = np.unique(np.concatenate([shapely.get_coordinates(area)[:, 0], *steps]))
    strips = [shapely.box(a, bottom, b, top) for a, b in pairwise(cuts)]
    return [part.bounds for part in shapely.get_parts(shapely.intersection(area, strips)) if part.area > 1e-9]


def rings_of(shape: shapely.Polygon) -> tuple[Array, tuple[Array, ...]]:
    """A Room's polygon and holes, with no corner in the middle of a wall."""
    shape = shapely.orient_polygons(shape.normalize().simplify(1e-9))
    return np.array(shape.exterior.coords[:-1]), tuple(np.array(ring.coords[:-1]) for ring in shape.interiors)
