"""The pinhole camera. Sources remove lens distortion, so nothing past them knows of it."""

from dataclasses import dataclass

import numpy as np

from polylayout_ros.geometry.arrays import Array


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, as in ROS and OpenCV: (0, 0) is the centre of the top-left pixel.

    The camera's frame is optical: x right, y down, z forward.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> Array:
        """K, (3, 3)."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def unit_intrinsics(self) -> Array:
        """(fx, fy, cx, cy) of an image that spans 0 to 1 from edge to edge: the same at every resolution."""
        return np.array([self.fx, self.fy, self.cx + 0.5, self.cy + 0.5]) / ([self.width, self.height] * 2)

    def resized(self, width: int, height: int) -> "Camera":
        fx, fy, cx, cy = (self.unit_intrinsics * ([width, height] * 2)).tolist()
        return Camera(width, height, fx, fy, cx - 0.5, cy - 0.5)

    def rays(self, pixels: Array) -> Array:
        """Pixels (..., 2) to directions (..., 3) with z = 1."""
        xy = (pixels - [self.cx, self.cy]) / [self.fx, self.fy]
        return np.concatenate([xy, np.ones_like(xy[..., :1])], axis=-1)

    def pixel_rays(self) -> Array:
        """The ray of every pixel, (height, width, 3)."""
        return self.rays(np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), axis=-1))

    def project(self, points: Array) -> Array:
        """Points (..., 3) in front of the camera to pixels (..., 2)."""
        return points[..., :2] / points[..., 2:] * [self.fx, self.fy] + [self.cx, self.cy]
