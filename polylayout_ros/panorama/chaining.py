"""Layout Chaining (Algorithm 1): from what every column says of every other, to walls in order round each room.

Places are complex numbers in the plan. Shapes: N panoramas, C columns, W walls.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.sightlines import NO_WALL
from polylayout_ros.solver.topview import weighted_median

SLOTS = 3  # A column's own wall, the next one clockwise, and the one after.
SAME_ROOM = SLOTS  # The index of the field's fourth answer.
SAME_WALL_IOU = 0.5
FEWEST_COLUMNS, SURE = 3, 0.95  # A wall that fewer columns show must be this sure of itself.
LEAST_LINK = 0.3
CORNER_SLACK = 0.3  # Metres, beside the walls' deviations, by which a wall may be seen to run past its corner.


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


def chain(field: Array, marks: Marks) -> Chains | None:
    """`field` (N * C, N * C, SLOTS + 1) is MOIS as bytes, 255 for certain. None if it shows no wall."""
    wall_of_column = _across_views(field[..., 0], _within_views(field[..., 0], marks.normals), marks.normals)
    if wall_of_column.max() == NO_WALL:
        return None
    lines, means = Lines.fit(marks, wall_of_column), _means(wall_of_column)
    answers = np.stack([_mean_rows(field[..., slot], means) @ means.T for slot in range(SLOTS + 1)], axis=-1)
    clockwise = _links(answers, lines)
    weight = np.sqrt(np.bincount(wall_of_column[wall_of_column != NO_WALL]))
    return Chains(wall_of_column, lines, clockwise, _rooms(answers[..., SAME_ROOM], clockwise, weight))


def _iou(masks: Array) -> Array:
    masks = masks.astype(np.float32)
    both, each = masks @ masks.T, masks.sum(1)
    return both / np.maximum(each[:, None] + each - both, 1)


def _renumbered(labels: Array, kept: Array) -> Array:
    numbers = np.full(labels.shape, NO_WALL)
    numbers[kept] = np.unique(labels[kept], return_inverse=True)[1]
    return numbers


def _means(labels: Array) -> sparse.csr_matrix:
    """The matrix that averages the columns of each label."""
    columns = np.flatnonzero(labels != NO_WALL)
    own = labels.ravel()[columns]
    return sparse.csr_matrix((1 / np.bincount(own)[own], (own, columns)), (labels.max() + 1, labels.size))


def _mean_rows(chances: Array, means: sparse.csr_matrix) -> Array:
    """Row by row, so that the bytes of a large field are never all floats at once."""
    rows = np.split(means.indices, means.indptr[1:-1])
    return np.array([chances[own].mean(0) for own in rows]) / 255


def _within_views(same_wall: Array, normals: Array) -> Array:
    """Stage 1: (N, C) a number for each wall in each panorama, from columns that mark out the same columns."""
    count, columns = normals.shape
    labels, kept = np.zeros(normals.shape, int), np.zeros(normals.shape, bool)
    for view in range(count):
        own = slice(view * columns, (view + 1) * columns)
        masks = same_wall[own, own] > 127
        alike = (_iou(masks) > SAME_WALL_IOU) & (normals[view, :, None] == normals[view])
        labels[view], kept[view] = view * columns + connected_components(alike)[1], masks.diagonal()
    return _renumbered(labels, kept)


def _across_views(same_wall: Array, instances: Array, normals: Array) -> Array:
    """Stage 2: (N, C) a number for each wall of the building."""
    if instances.max() == NO_WALL:
        return instances
    means = _means(instances)
    rows, facing = _mean_rows(same_wall, means), np.round(means @ normals.ravel())
    wall = connected_components((_iou(rows > 0.5) > SAME_WALL_IOU) & (facing[:, None] == facing))[1]
    walls, kept = wall[instances], instances != NO_WALL
    columns = np.bincount(walls[kept])
    sureness = np.bincount(walls[kept], same_wall.diagonal()[kept.ravel()] / 255) / columns
    return _renumbered(walls, kept & ((columns >= FEWEST_COLUMNS) | (sureness >= SURE))[walls])


def _links(answers: Array, lines: Lines) -> Array:
    """Stage 3: the likeliest next wall for each, such that they make paths and rings that can be drawn."""
    wall, following = np.meshgrid(*[np.arange(len(answers))] * 2, indexing="ij")
    corner = lines.corners(wall, following)
    overrun = np.maximum(
        (corner / lines.normals[wall]).imag - lines.spans[wall, 0],
        lines.spans[following, 1] - (corner / lines.normals[following]).imag,
    )
    square = np.abs((lines.normals[wall] / lines.normals[following]).real) < 0.5
    possible = square & (overrun < CORNER_SLACK + 4 * (lines.sigma[wall] + lines.sigma[following]))
    # If the wall before this one has it second, or has the next one third, that speaks for the link as well.
    echo = np.maximum((answers[..., 1].T @ answers[..., 2]), answers[..., 2] @ answers[..., 1].T).clip(0, 1)
    gain = np.maximum(answers[..., 1], (answers[..., 1] + echo) / 2) * possible - LEAST_LINK
    following = linear_sum_assignment(gain.clip(0), maximize=True)[1]
    return np.where(gain[np.arange(len(gain)), following] > 0, following, NO_WALL)


def _rooms(same_room: Array, clockwise: Array, weight: Array) -> Array:
    """(W,) a room for each wall: chains are joined for as long as their walls mostly say that they share one."""
    linked = clockwise[:, None] == np.arange(len(clockwise))
    room = connected_components(linked)[1]
    while True:
        members = (room == np.unique(room)[:, None]) * weight
        members = members / members.sum(1, keepdims=True)
        chance = np.triu(members @ (same_room + same_room.T) @ members.T / 2, 1)
        if chance.max() < 0.5:
            return np.unique(room, return_inverse=True)[1]
        kept, merged = np.unique(room)[list(np.unravel_index(chance.argmax(), chance.shape))]
        room[room == merged] = kept
