"""Changes to a polygon between steps (section 3.5 of the paper). Everything is in the room's frame."""

from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Outline, Prism
from polylayout_ros.geometry.priors import LOWEST_CEILING

CAMERA_MARGIN = 0.1
SETTLED_STEP = 0.05
SPLIT_LENGTH = 1.0
MOST_WALLS = 30


def tidy(room: Prism, before: Prism, cameras: Array, simplify_area: float, valid: Outline) -> Prism:
    """Push out, simplify and repair a room that one step has moved from `before`. Cameras are (V, 3).

    If nothing is left of it, it gets the last outline that was `valid`.
    """
    settled = [np.abs(new - old) < SETTLED_STEP for new, old in zip(room.outline, before.outline, strict=True)]
    room = push_out(room, cameras)
    outline = tuple(simplify(ring, still, simplify_area) for ring, still in zip(room.outline, settled, strict=True))
    return replace(room, outline=repair(outline) or valid)


def push_out(room: Prism, cameras: Array, margin: float = CAMERA_MARGIN) -> Prism:
    """Move the nearest wall past each camera that is outside; both walls, at a corner."""
    if not len(cameras):
        return room
    ring = room.outline[0].copy()
    for camera in cameras[~shapely.contains_xy(manhattan.to_polygon((ring,)), *cameras.T[:2])]:
        axis, outward = np.arange(len(ring)) % 2, manhattan.outward_signs(ring)
        start, end = np.roll(ring, 1), np.roll(ring, -1)
        beyond = outward * (camera[axis] - ring)
        aside = camera[1 - axis] - np.clip(camera[1 - axis], np.minimum(start, end), np.maximum(start, end))
        distance = np.hypot(beyond, aside)
        moved = (distance <= distance.min() + 1e-9) & (beyond >= 0)
        ring[moved] = (camera[axis] + outward * margin)[moved]
    floor_z = min(room.floor_z, cameras[:, 2].min() - margin)
    ceiling_z = max(room.ceiling_z, cameras[:, 2].max() + margin, floor_z + LOWEST_CEILING)
    return replace(room, outline=(ring, *room.outline[1:]), floor_z=floor_z, ceiling_z=ceiling_z)


def simplify(ring: Array, settled: Array, smallest_area: float) -> Array:
    """Drop the least important pair of settled walls, again and again."""
    while len(ring) > 4:
        length = np.abs(manhattan.lengths(ring))
        area = np.where(settled & np.roll(settled, -1), length * np.roll(length, -1), np.inf)
        # A jog that is too small to be seen slides along its wall and never settles, so its neighbours decide.
        is_jog = (length < SETTLED_STEP) & np.roll(settled, 1) & np.roll(settled, -1)
        area[is_jog | np.roll(is_jog, -1)] = 0
        # A wall of no length makes both its pairs free; dropping the shorter neighbour keeps the better-seen offset.
        wall = int(np.argmin(area + 1e-9 * (length + np.roll(length, -1))))
        if area[wall] >= smallest_area:
            break
        ring, settled = manhattan.without_pair(ring, wall), manhattan.without_pair(settled, wall)
    return ring


def repair(outline: Outline) -> Outline | None:
    """The largest valid piece of an outline, or None if nothing is left of it."""
    shape = manhattan.to_polygon(outline)
    if shape.is_valid and shape.exterior.is_ccw:
        return outline
    valid = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return manhattan.from_polygon(valid) if valid.area > 0.01 else None


def split(ring: Array) -> Array:
    """Halve the longest wall with a cross wall of no length, until all are short or there are too many."""
    while len(ring) < MOST_WALLS:
        length = np.abs(manhattan.lengths(ring))
        wall = int(length.argmax())
        if length[wall] < SPLIT_LENGTH:
            break
        ring = np.insert(ring, wall + 1, [(ring[wall - 1] + ring[(wall + 1) % len(ring)]) / 2, ring[wall]])
    return ring
