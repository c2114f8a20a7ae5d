"""The PolyLayout paper's choice of images (section 7.4, equation 9): favour those that see what others have not."""

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.render.renderer import View
from polylayout_ros.synth.site import Site

_SPACING = 0.25
_REPEAT_PENALTY = 10.0  # The paper's eta.


def choose_by_coverage(site: Site, candidates: list[View], count: int, dice: Dice) -> list[View]:
    points, normals = _surface_grid(site)
    gains = np.stack([_facing(site, view, points, normals) for view in candidates])
    novelty = np.ones(len(points))
    chosen: list[int] = []
    for _ in range(count):
        weights = gains @ novelty + 1e-300
        weights[chosen] = 0
        chosen += dice.choices(range(len(candidates)), weights.tolist())
        novelty[gains[chosen[-1]] > 0] /= _REPEAT_PENALTY
    return [candidates[index] for index in chosen]


def _steps(start: float, end: float) -> Array:
    return np.arange(start + _SPACING / 2, end, _SPACING)


def _surface_grid(site: Site) -> tuple[Array, Array]:
    """Points (N, 3) on the floor, ceiling and walls, and the axis of each one's normal."""
    left, bottom, right, top = site.shape.bounds
    x, y = np.meshgrid(_steps(left, right), _steps(bottom, top))
    floor = np.stack([x, y], axis=-1)[shapely.contains_xy(site.shape, x, y)]
    layers = [(floor, height, 2) for height in (0, site.height)]
    for wall in site.walls:
        line = np.reshape([wall.at(along, 0.001) for along in _steps(0, wall.length)], (-1, 2))
        layers += [(line, height, wall.axis) for height in _steps(0, site.height)]
    points = np.concatenate([np.column_stack([xy, np.full(len(xy), height)]) for xy, height, _ in layers])
    return points, np.concatenate([np.full(len(xy), axis) for xy, _, axis in layers])


def _facing(site: Site, view: View, points: Array, normals: Array) -> Array:
    """The cosine at which the view sees each point, or 0 if it is out of frame or behind a wall."""
    camera, position = view.camera, view.building_from_camera[:3, 3]
    across, down, ahead = view.building_from_camera[:3, :3].T @ (points - position).T
    in_frame = (np.abs(across) * camera.fx < ahead * camera.width / 2) & (
        np.abs(down) * camera.fy < ahead * camera.height / 2
    )
    indices = np.flatnonzero(in_frame)
    rays = points[indices] - position
    cosines = np.abs(rays[np.arange(len(rays)), normals[indices]]) / np.linalg.norm(rays, axis=1)
    for wall in site.walls:
        along, out = wall.locate(position)
        closing, sideways = rays[:, :2] @ (wall.direction[1], -wall.direction[0]), rays[:, :2] @ wall.direction
        crossing = along * closing + out * sideways  # Where the ray meets the wall's line, times `closing`.
        cosines[(out > 0) & (closing > out) & (crossing > 0) & (crossing < wall.length * closing)] = 0
    facing = np.zeros(len(points))
    facing[indices] = cosines
    return facing
