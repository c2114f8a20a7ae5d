"""Rigid transforms as (4, 4) arrays, named `target_from_source` so that neighbours match in a product."""

import numpy as np
from numpy.typing import ArrayLike

from polylayout_ros.geometry.arrays import Array


def rigid(rotation: ArrayLike, translation: ArrayLike = 0.0) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def inverse(a_from_b: Array) -> Array:
    rotation = a_from_b[:3, :3].T
    return rigid(rotation, -rotation @ a_from_b[:3, 3])


def transform(a_from_b: Array, points_b: Array) -> Array:
    """Move points (..., 3) from frame b to frame a."""
    return points_b @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def yaw_rotation(yaw_rad: float) -> Array:
    """A turn about z, (3, 3)."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
