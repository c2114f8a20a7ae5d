"""Floor scans for maps that were saved before the network knew the floor itself. They show no headroom or drop."""

from typing import Any

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import (
    AT_OBJECT,
    AT_WALL,
    BLOCKED,
    DOORWAY,
    FLOOR,
    FLOOR_BORDER,
    OBJECT,
    OPEN,
    WALL,
    Evidence,
)

COLUMNS, ROWS = 128, 160
LEAST_FLOOR_RAD = 0.01
# Probabilities. Nothing clears a wall that was put into a doorway, so a little doubt is enough to put none.
LIKELY_OBJECT, MAYBE_DOORWAY = 0.45, 0.2
ABOVE_FOOT_RAD = 0.1  # Where to ask whether a wall is a doorway.
BLUR_ROWS = 9  # Over which the network's masks rise at an edge.


def format_2_scan(evidence: Evidence, plan_from_camera: Array) -> dict[str, Any]:
    """From a keyframe of format 1. The floor is what lies below the empty room's walls, up to the first object."""
    rotation, scan = plan_from_camera[:3, :3], evidence.scan
    place = np.linspace(0, len(scan.normal) - 1, COLUMNS)
    x, y, z = (scan.rays[FLOOR_BORDER] @ rotation.T).T
    azimuth, foot = (np.interp(place, np.arange(len(x)), a) for a in (np.unwrap(np.arctan2(y, x)), np.arcsin(z)))

    def rays_at(elevation: Array) -> Array:
        across = np.cos(elevation)
        parts = np.broadcast_arrays(across * np.cos(azimuth), across * np.sin(azimuth), np.sin(elevation))
        return (np.stack(parts, axis=-1) @ rotation).astype(np.float32)

    elevation = np.linspace(*_elevation_span(evidence.intrinsics, rotation), ROWS)
    seen = evidence.seen_along(rays_at(elevation[:, None]))
    in_image = seen.sum(0) > 0.9
    # An edge is at half the peak, so that a faint object, such as a thin leg, does not seem further than it is.
    peak = cv2.dilate(seen[OBJECT], np.ones((BLUR_ROWS, 1), np.uint8))
    is_object = in_image & (peak > LIKELY_OBJECT) & (seen[OBJECT] > peak / 2)
    first = elevation[in_image.argmax(0)]
    lowest = np.where(is_object.any(0), elevation[is_object.argmax(0)] - np.diff(elevation[:2]) / 2, np.pi / 2)
    end = np.minimum(lowest, foot)
    above_foot = (elevation[:, None] > foot) & (elevation[:, None] < foot + ABOVE_FOOT_RAD)
    is_doorway = (seen[DOORWAY] * above_foot).max(0) > MAYBE_DOORWAY
    is_wall = (scan.precision[WALL, np.rint(place).astype(int)] > 0) & ~is_doorway
    # In a column of the scan that has no floor, the wall's foot is only where the image begins.
    lacks_foot = np.interp(place, np.arange(len(x)), scan.precision[FLOOR] == 0) > 0
    no_floor = lacks_foot | ~in_image.any(0) | (end < first + LEAST_FLOOR_RAD)
    ending = np.select([no_floor, lowest < foot, is_wall], [BLOCKED, AT_OBJECT, AT_WALL], OPEN)
    return {"rays": rays_at(np.stack([first, end, lowest.clip(None, 1.4)])), "ending": ending.astype(np.uint8)}


def _elevation_span(intrinsics: Array, plan_from_camera: Array) -> tuple[float, float]:
    """Of the image, from points on its upper and lower edge."""
    edges = (np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 1)]) - intrinsics[2:]) / intrinsics[:2]
    rays = np.column_stack([edges, np.ones(len(edges))])
    elevation = np.arcsin(rays @ plan_from_camera[2] / np.linalg.norm(rays, axis=1))
    return float(elevation.min()), float(elevation.max())
