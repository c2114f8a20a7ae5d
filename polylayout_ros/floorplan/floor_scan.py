"""How far the floor really runs in each column of one image, and what ends it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import DOORWAY, FLOOR, FLOOR_BORDER, OBJECT, WALL, Evidence

COLUMNS, ROWS = 128, 160
# What ends the floor. In a BLOCKED column none is in view, as something is nearer than the image's lower edge.
ENDINGS = OPEN, AT_WALL, AT_OBJECT, BLOCKED = range(4)
ENDING_SIGMA_RAD = np.array([0.004, 0.004, 0.006, 0.0])  # By ending: of the elevation at which the floor ends.
RANGE_NOISE = 0.02  # A share of the range, for the camera's height.
LEAST_FLOOR_RAD = 0.01
# Probabilities. Nothing clears a wall that was put into a doorway, so a little doubt is enough to put none.
LIKELY_OBJECT, MAYBE_DOORWAY = 0.45, 0.2
ABOVE_FOOT_RAD = 0.1  # Where to ask whether a wall is a doorway.
BLUR_ROWS = 9  # Over which the network's masks rise at an edge.


class FloorRanges(NamedTuple):
    """A floor scan from above, in metres. Each array has a row for each column, anticlockwise."""

    origin: Array  # (2,)
    camera_height: float
    azimuth: Array
    near: Array  # Where the floor comes into view.
    far: Array  # Where it ends.
    sigma: Array  # Of `far`. It grows with the square of the range, and is greater the lower the camera is.
    ending: Array
    headroom_slope: Array  # At a distance d, nothing is in the way below camera_height + d * this.


@dataclass(frozen=True, eq=False)
class FloorScan:
    """In the camera's frame, so that it follows corrections of the pose, the mount and the floor's height."""

    rays: Array  # (3, C, 3) unit rays: to the nearest floor in view, to its end, and to the lowest part of any object.
    ending: Array  # (C,) one of ENDINGS.

    @classmethod
    def of(cls, evidence: Evidence, plan_from_camera: Array) -> "FloorScan":
        """The floor is what lies below the empty room's walls, up to the first object."""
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
        return cls(rays_at(np.stack([first, end, lowest.clip(None, 1.4)])), ending.astype(np.uint8))

    def ranges(self, plan_from_camera: Array, floor_z: float) -> FloorRanges:
        rays, height = self.rays @ plan_from_camera[:3, :3].T, max(plan_from_camera[2, 3] - floor_z, 0.01)
        first, end, lowest = np.arcsin(rays[..., 2].clip(-1, 1))

        def on_floor(elevation: Array) -> Array:
            return height / np.tan((-elevation).clip(1e-3, np.pi / 2))

        far = on_floor(end)
        sigma = np.hypot(far - on_floor(end - ENDING_SIGMA_RAD[self.ending]), RANGE_NOISE * far)
        azimuth = np.unwrap(np.arctan2(rays[1, :, 1], rays[1, :, 0]))
        near = np.where(self.ending == BLOCKED, np.inf, on_floor(first))
        return FloorRanges(plan_from_camera[:2, 3], height, azimuth, near, far, sigma, self.ending, np.tan(lowest))


@dataclass(frozen=True, eq=False)
class PlacedScan:
    scan: FloorScan
    plan_from_camera: Array  # (4, 4) as reported, before any correction of the mount.
    mount: int
    floor_z: float | None  # None where it is that of the rooms.
    row: int  # Of the trajectory; -1 for a photograph.
    stamp: float | None

    def moved(self, new_from_old: Array) -> "PlacedScan":
        return replace(self, plan_from_camera=new_from_old @ self.plan_from_camera)


def _elevation_span(intrinsics: Array, plan_from_camera: Array) -> tuple[float, float]:
    """Of the image, from points on its upper and lower edge."""
    edges = (np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 1)]) - intrinsics[2:]) / intrinsics[:2]
    rays = np.column_stack([edges, np.ones(len(edges))])
    elevation = np.arcsin(rays @ plan_from_camera[2] / np.linalg.norm(rays, axis=1))
    return float(elevation.min()), float(elevation.max())
