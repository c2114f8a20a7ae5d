"""What is kept of an image. It is all in the camera's frame, so it outlives corrections to the pose."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array

COLUMNS = 64
SURFACES = FLOOR, CEILING, WALL = range(3)
BORDERS = FLOOR_BORDER, CEILING_BORDER = range(3, 5)
SEEN_CLASSES = STRUCTURE, OBJECT, DOORWAY, WINDOW, CLOSED_DOOR = range(5)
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
    maps: tuple[Array, ...] = ()  # See Prediction.maps; float16, and kept only if a cost reads them.

    @property
    def is_finite(self) -> bool:
        arrays = self.intrinsics, self.segments, *vars(self.scan).values(), *self.maps
        return all(np.isfinite(array).all() for array in arrays)

    def seen_along(self, rays: Array) -> Array:
        """The probability of each of SEEN_CLASSES along rays (A, B, 3), as (5, A, B); zero outside the image."""
        position = rays[..., :2] / rays[..., 2:].clip(1e-3) * self.intrinsics[:2] + self.intrinsics[2:]
        pixels = (position.clip(-1, 2) * self.seen.shape[:0:-1] - 0.5).astype(np.float32)
        return (
            np.array([cv2.remap(layer, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR) for layer in self.seen]) / 255
        )


class BlankImageError(InputError):
    pass


class KeyframeEvidence(NamedTuple):
    evidence: Evidence
    camera_from_upright: Array  # (4, 4) the quarter turns that the image was given.
