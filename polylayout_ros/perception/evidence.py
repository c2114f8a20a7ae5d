"""What is kept of an image. It is all in the camera's frame, so it outlives corrections to the pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import cv2
import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array

COLUMNS = 64
SURFACES = FLOOR, CEILING, WALL = range(3)
BORDERS = FLOOR_BORDER, CEILING_BORDER = range(3, 5)
SEEN_CLASSES = STRUCTURE, OBJECT, DOORWAY, WINDOW, CLOSED_DOOR = range(5)
# What a pixel shows to a robot that would drive there, in whichever room that is.
GROUND_CLASSES = ON_FLOOR, ON_WALL, ON_OBJECT, ON_PERSON, ON_DROP, ON_GLASS, ON_ROBOT = range(7)
HEADROOMS = (0.2, 0.45, 0.8, 1.3, 1.9)  # Metres. The network says of each whether the floor has that much above it.
WALL_RANGE = 30.0  # Metres. Of a wall that is further, the network says only that.
# What ends the floor. In a BLOCKED column none is in view, as something is nearer than the image's lower edge.
ENDINGS = OPEN, AT_WALL, AT_OBJECT, BLOCKED, AT_DROP, AT_PERSON = range(6)
MAP_UNIT = 127  # Maps are kept as int8, in which this stands for 1. Older saved maps have them as float16.
EDGE_CHANNELS, ALL_CHANNELS = 2, 99  # How many of a map's last channels the edge cost reads, and the featuremetric one.
LOG_SCALE_SIGMA = 0.2  # Of the scale by which all of one image's distances may be out.


@dataclass(frozen=True, eq=False)
class Scan:
    """The empty room in C vertical columns: a virtual laser scan, with the floor and ceiling of each column."""

    rays: Array  # (5, C, 3) unit rays to a point on each of SURFACES, then on each of BORDERS.
    log_distance: Array  # (3, C) along the rays of SURFACES, in metres, right up to one scale for the image.
    precision: Array  # (5, C) one over the deviation, in log distance or radians; 0 where there is no such point.
    normal: Array  # (C, 3) the wall's outward direction; shorter when unsure.


@dataclass(frozen=True, eq=False)
class Evidence:
    intrinsics: Array  # (4,) see Camera.unit_intrinsics.
    scan: Scan
    segments: Array  # (L, 2, 2) ends of line segments on the plane z = 1; padded with zeros.
    seen: Array  # (5, rows, columns) bytes: the probability of each of SEEN_CLASSES, times 255.
    maps: tuple[Array, ...] = ()  # See Prediction.maps: the last channels, as far as a cost reads them. See MAP_UNIT.

    @property
    def is_finite(self) -> bool:
        arrays = self.intrinsics, self.segments, *vars(self.scan).values(), *self.maps
        return all(np.isfinite(array).all() for array in arrays)

    def refocused(self, scale: float) -> "Evidence":
        """As it is if the focal length is really `scale` times what the network was told: deeper by as much."""
        if scale == 1:
            return self
        stretch = np.array([1, 1, scale], np.float32)
        rays, normal = self.scan.rays * stretch, self.scan.normal / stretch
        lengths = np.linalg.norm(rays, axis=2)
        normal *= (np.linalg.norm(self.scan.normal, axis=1) / np.linalg.norm(normal, axis=1).clip(1e-6))[:, None]
        scan = Scan(
            rays / lengths[..., None], self.scan.log_distance + np.log(lengths[:3]), self.scan.precision, normal
        )
        return replace(
            self, intrinsics=self.intrinsics * [scale, scale, 1, 1], scan=scan, segments=self.segments / scale
        )

    def seen_along(self, rays: Array) -> Array:
        """The probability of each of SEEN_CLASSES along rays (A, B, 3), as (5, A, B); zero outside the image."""
        return seen_classes([self], [rays.shape[1]], np.moveaxis(rays, 2, 0))


def seen_classes(
    views: Sequence[Evidence], counts: Sequence[int], rays: Array, classes: Sequence[int] = SEEN_CLASSES
) -> Array:
    """As `seen_along`, for some `classes`. The rays (3, A, B) of each view in turn take its count of the B."""
    cameras = np.array([(*view.intrinsics, *view.seen.shape[:0:-1]) for view in views], np.float32).reshape(-1, 6)
    focal, middle, size = cameras.T.repeat(counts, 1).reshape(3, 2, 1, rays.shape[2])
    rays = rays.astype(np.float32, copy=False)
    x, y = (rays[:2] / rays[2].clip(1e-3, np.inf) * focal + middle).clip(-1, 2) * size - 0.5
    seen = np.zeros((len(classes), *x.shape), np.uint8)
    for view, count, end in zip(views, counts, accumulate(counts), strict=True):
        own = np.s_[:, end - count : end]
        for layer, result in zip(classes, seen, strict=True) if count else ():
            result[own] = cv2.remap(view.seen[layer], x[own], y[own], cv2.INTER_LINEAR)
    return seen * np.float32(1 / 255)


@dataclass(frozen=True, eq=False)
class FloorScan:
    """How far the floor really runs in C columns, anticlockwise, for a robot that needs each of the H HEADROOMS.

    It holds directions from the camera, in radians, so it follows corrections of the pose, the mount and the floor.
    """

    level_from_camera: Array  # (3, 3) to the frame that the angles are in.
    azimuth: Array  # (C,)
    first: Array  # (C,) the elevation at which the floor comes into view.
    lowest: Array  # (C,) that of the lowest part of any object.
    end: Array  # (H, C) that at which the floor ends, or has too little headroom.
    behind: Array  # (H, C) that up to which a drop or an overhang goes on; else `end`.
    sigma: Array  # (H, C) of `end`.
    ending: Array  # (H, C) one of ENDINGS.

    def refocused(self, scale: float) -> "FloorScan":
        """See Evidence.refocused. `level_from_camera` is then no rotation: its transpose stretches the rays."""
        return self if scale == 1 else replace(self, level_from_camera=self.level_from_camera * [1, 1, scale])


class BlankImageError(InputError):
    pass


class NotIndoorsError(InputError):
    pass


class KeyframeEvidence(NamedTuple):
    evidence: Evidence
    floor_scan: FloorScan
    camera_from_upright: Array  # (4, 4) the quarter turns that the image was given.
