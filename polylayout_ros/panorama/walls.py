"""Walls in order round each room, and the points that they are fitted to.

Places are complex numbers in the plan. Shapes: N panoramas, C columns, W walls.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array, weighted_median
from polylayout_ros.geometry.sightlines import NO_WALL


class Marks(NamedTuple):
    """Where the columns of all panoramas meet a wall; each is (N, C)."""

    points: Array
    normals: Array  # Out of the room, along an axis.
    sigma: Array  # Metres, across the wall.


@dataclass(frozen=True, eq=False)
class Lines:
    """A wall's own frame has x along its normal and y anticlockwise round the room."""

    normals: Array  # (W,)
    offsets: Array  # (W,) the x of the wall.
    spans: Array  # (W, 2) the least and the greatest y that was seen.
    sigma: Array  # (W,) of the offset.

    @classmethod
    def fit(cls, marks: Marks, wall_of_column: Array) -> "Lines":
        rows = []
        for wall in range(wall_of_column.max() + 1):
            points, normals, sigma = (values[wall_of_column == wall] for values in marks)
            normal = normals[np.argmax((normals[:, None] == normals).sum(1))]
            own, weight = points / normal, sigma**-2.0 * (normals == normal)
            offset = weighted_median(own.real, weight)
            near = np.abs(own.real - offset) <= 3 * sigma
            # Neighbouring columns err together, so many are worth only a few.
            deviation = (weight.sum() / np.sqrt(len(weight))) ** -0.5
            rows.append((normal, offset, (own.imag[near].min(), own.imag[near].max()), deviation))
        return cls(*(np.array([row[field] for row in rows]) for field in range(4)))

    def corners(self, wall: Array, other: Array) -> Array:
        """Where walls at right angles meet."""
        return self.normals[wall] * self.offsets[wall] + self.normals[other] * self.offsets[other]


@dataclass(frozen=True, eq=False)
class Chains:
    wall_of_column: Array  # (N, C), or NO_WALL.
    lines: Lines
    clockwise: Array  # (W,) the wall that each one meets at its clockwise end; NO_WALL where the room is open.
    room: Array  # (W,)

    @cached_property
    def junctions(self) -> Array:
        """(J, 2): a wall, and the next one clockwise."""
        walls = np.flatnonzero(self.clockwise != NO_WALL)
        return np.column_stack([walls, self.clockwise[walls]])

    @cached_property
    def ends(self) -> Array:
        """(W, 2) with the room on the left: at a corner, or as far as an open end was seen."""
        lines, (wall, following) = self.lines, self.junctions.T
        ends = lines.normals[:, None] * (lines.offsets[:, None] + 1j * lines.spans)
        ends[wall, 0] = ends[following, 1] = lines.corners(wall, following)
        return ends
