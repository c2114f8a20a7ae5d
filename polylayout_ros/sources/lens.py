"""Lens distortion, and the pinhole camera that stands in for a lens once it is removed."""

import math
from dataclasses import astuple, dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.pixels import check_size

MAX_TANGENT = math.tan(math.radians(60))  # Wider pinhole images are mostly stretched corners.


@dataclass(frozen=True)
class Lens:
    camera: Camera  # Of the image as it was recorded.
    distortion: tuple[float, ...] = ()  # In OpenCV's order: k1, k2, p1, p2, k3, ..., or k1 to k4 for a fisheye.
    fisheye: bool = False

    def __post_init__(self) -> None:
        camera = self.camera
        if not (all(map(math.isfinite, astuple(camera) + self.distortion)) and camera.fx > 0 and camera.fy > 0):
            raise Unusable("uncalibrated", "the camera is uncalibrated: its intrinsics are zero or not finite")
        check_size(camera.width, camera.height)

    @property
    def is_pinhole(self) -> bool:
        return not self.fisheye and not any(self.distortion)

    @property
    def pinhole(self) -> Camera:
        """The camera of `undistort`'s images."""
        return self.camera if self.is_pinhole else _widest_pinhole(self)

    def undistort(self, image: Array) -> Array:
        if self.is_pinhole:
            return image
        return cv2.remap(image, *_remap_tables(self), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def fitted(self, width: int, height: int) -> "Lens":
        """The same lens for an image that was scaled after calibration."""
        camera = self.camera
        if (width, height) == (camera.width, camera.height):
            return self
        if abs(width * camera.height - height * camera.width) > max(camera.width, camera.height):
            raise Unusable(
                "wrong size",
                f"the image is {width} x {height} but the calibration is for {camera.width} x {camera.height}, "
                "which has another shape; calibrate the camera in this mode",
            )
        return replace(self, camera=camera.resized(width, height))

    def source_pixels(self, view: Camera) -> tuple[Array, Array]:
        """Where each pixel of a pinhole view lies in the recorded image: x and y, each (height, width)."""
        terms = np.zeros(4 if self.fisheye else 14)
        terms[: len(self.distortion)] = self.distortion
        make = cv2.fisheye.initUndistortRectifyMap if self.fisheye else cv2.initUndistortRectifyMap
        return make(self.camera.matrix, terms, np.eye(3), view.matrix, (view.width, view.height), cv2.CV_32FC1)


@lru_cache(maxsize=8)
def _remap_tables(lens: Lens) -> tuple[Array, Array]:
    return lens.source_pixels(lens.pinhole)


@lru_cache(maxsize=256)
def _widest_pinhole(lens: Lens) -> Camera:
    """The widest view with no pixel outside the recorded image, at no more than its resolution.

    OpenCV's own search inverts the distortion, which fails on wide lenses. This one only applies it.
    """
    sides = np.array([_reach(lens, direction) for direction in np.eye(4)])
    left, right, top, bottom = sides * _reach(lens, sides, 1.0)
    source = lens.camera
    width, height = (left + right) * source.fx, (top + bottom) * source.fy
    if min(left, right, top, bottom) < 0.01 or min(width, height) < 16:
        raise Unusable("uncalibrated", "the camera's distortion terms leave no usable image; calibrate it again")
    scale = min(1.0, math.sqrt(source.width * source.height / (width * height)))
    fx, fy = source.fx * scale, source.fy * scale
    return Camera(int(width * scale), int(height * scale), fx, fy, float(left * fx), float(top * fy))


def _reach(lens: Lens, sides: Array, limit: float = MAX_TANGENT) -> float:
    """The largest multiple of `sides` (tangents left, right, up and down) that the lens covers."""
    low, high = 0.0, limit
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if _covers(lens, np.maximum(sides * middle, 1e-3)) else (low, middle)
    return low


def _covers(lens: Lens, sides: Array, samples: int = 33) -> bool:
    left, right, top, bottom = sides
    fx, fy = (samples - 1) / (left + right), (samples - 1) / (top + bottom)
    x, y = lens.source_pixels(Camera(samples, samples, fx, fy, left * fx, top * fy))
    inside = x.min() >= 0 and y.min() >= 0 and x.max() <= lens.camera.width - 1 and y.max() <= lens.camera.height - 1
    # Past the range that it was fitted on, a polynomial folds back into the image.
    return bool(inside and (np.diff(x, axis=1) >= 0).all() and (np.diff(y, axis=0) >= 0).all())
