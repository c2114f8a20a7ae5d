"""Planar bundle adjustment (section 4.6): cameras and walls move together until each column's point is on its wall.

Places are complex numbers in the plan. Shapes: N panoramas, C columns, W walls.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.geometry.priors import THICKEST_WALL, USUAL_WALL, USUAL_WALL_SIGMA
from polylayout_ros.geometry.sightlines import NO_WALL
from polylayout_ros.panorama.walls import Chains, Lines, Marks

ROUNDS = 6
# How far a camera may move: in x and y (metres), in the log of its height, and in heading (radians).
CAMERA_SIGMA = np.array([0.25, 0.25, 0.02, np.radians(0.15)])


class Cameras(NamedTuple):
    """A point p of a panorama's aligned frame is at turn * p + position; each is (N,)."""

    positions: Array
    turns: Array  # Longer than 1 for a camera that was higher than it was said to be.

    def plan_from_aligned(self, view: int) -> Array:
        return rigid(
            yaw_rotation(np.angle(self.turns[view])), [self.positions[view].real, self.positions[view].imag, 0]
        )


def adjust(chains: Chains, marks: Marks, cameras: Cameras) -> tuple[Chains, Marks, Cameras]:
    """The first camera stays where it is."""
    count, lines = len(cameras.positions), chains.lines
    arms = marks.points - cameras.positions[:, None]
    rows, misses, sigma = map(
        np.concatenate, zip(_column_rows(chains, marks, arms), _thickness_rows(chains, count), strict=True)
    )
    prior = np.concatenate([np.tile(CAMERA_SIGMA**-2, count), np.full(len(lines.offsets), 1e-3)])
    prior[:2] = 1e12
    step = np.zeros(len(prior))
    for _ in range(ROUNDS):
        weighted = rows.T / (sigma[:, 0] ** 2 + (misses + rows @ step) ** 2) / sigma[:, 1]
        step = -np.linalg.solve(weighted @ rows + np.diag(prior), weighted @ misses)
    shift, growth = step[: 4 * count].view(complex).reshape(count, 2).T
    cameras = Cameras(cameras.positions + shift - shift[0], cameras.turns * (1 + growth))
    marks = marks._replace(points=cameras.positions[:, None] + arms * (1 + growth[:, None]))
    lines = replace(Lines.fit(marks, chains.wall_of_column), offsets=lines.offsets + step[4 * count :])
    return replace(chains, lines=lines), marks, cameras


def _column_rows(chains: Chains, marks: Marks, arms: Array) -> tuple[Array, Array, Array]:
    """The Jacobian, the miss, and the deviation and redundancy (rows, 2) of each column that shows a wall."""
    view, column = np.nonzero(chains.wall_of_column != NO_WALL)
    wall, row = chains.wall_of_column[view, column], np.arange(len(view))
    normal, walls = chains.lines.normals[wall], len(chains.room)
    by_camera = np.zeros((len(view), len(arms), 2), complex)
    by_camera[row, view] = np.column_stack([normal, normal * arms[view, column].conj()])
    rows = np.hstack([by_camera.reshape(len(view), -1).view(float), -np.eye(walls)[wall]])
    # One panorama's columns on one wall err together.
    together = np.sqrt(np.bincount(view * walls + wall)[view * walls + wall])
    misses = (marks.points[view, column] / normal).real - chains.lines.offsets[wall]
    return rows, misses, np.column_stack([marks.sigma[view, column], together])


def _thickness_rows(chains: Chains, cameras: int) -> tuple[Array, Array, Array]:
    """The same for walls that stand back to back, which ties rooms together where their door shows little."""
    lines = chains.lines
    thickness = -lines.offsets[:, None] - lines.offsets
    shared = np.minimum(lines.spans[:, None, 1], -lines.spans[:, 0]) - np.maximum(
        lines.spans[:, None, 0], -lines.spans[:, 1]
    )
    facing_away = np.abs(lines.normals[:, None] + lines.normals) < 0.5
    near = np.abs(thickness - USUAL_WALL) < THICKEST_WALL
    wall, other = np.nonzero(np.triu(facing_away & near & (shared > 0.5) & (chains.room[:, None] != chains.room)))
    units = np.eye(len(thickness))
    rows = np.hstack([np.zeros((len(wall), 4 * cameras)), -units[wall] - units[other]])
    return rows, thickness[wall, other] - USUAL_WALL, np.tile([USUAL_WALL_SIGMA, 1], (len(wall), 1))
