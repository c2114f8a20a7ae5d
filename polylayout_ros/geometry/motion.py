"""How a camera moved around the stamp of an image, so that the pose can be put right if the stamp turns out late.

A motion is (T, 6): for each of DELAYS, where the camera was that long before the stamp, as a rotation vector and a
translation in the camera's frame at the stamp.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import inverse

DELAYS = np.arange(-10, 11) / 10  # Seconds.
STILL = np.zeros((len(DELAYS), 6), np.float32)


def motion_from(fixed_from_camera: Sequence[Array | None]) -> Array:
    """From a pose for each of DELAYS. Where TF does not reach yet, or no longer, the camera keeps its velocity."""
    known = [k for k, pose in enumerate(fixed_from_camera) if pose is not None]
    if len(known) < 2 or (stamped := fixed_from_camera[len(DELAYS) // 2]) is None:
        return STILL
    poses = inverse(stamped) @ np.array([fixed_from_camera[k] for k in known])
    values = np.hstack([Rotation.from_matrix(poses[:, :3, :3]).as_rotvec(), poses[:, :3, 3]])
    return _interpolated(DELAYS[known], values, DELAYS).astype(np.float32)


def exposed_pose(plan_from_camera: Array, motion: Array, delay: float) -> Array:
    """The pose (4, 4) at the exposure, from that at a stamp which is late by `delay`."""
    return exposed_poses(plan_from_camera[None], motion[None], np.array([delay]))[0]


def exposed_poses(plan_from_camera: Array, motions: Array, delays: Array) -> Array:
    """The same for V cameras."""
    if not delays.any():
        return plan_from_camera
    values = np.einsum("vt,vtk->vk", _interpolated(DELAYS, np.eye(len(DELAYS)), delays), motions)
    stamped_from_exposed = np.tile(np.eye(4), (len(values), 1, 1))
    stamped_from_exposed[:, :3] = np.dstack([Rotation.from_rotvec(values[:, :3]).as_matrix(), values[:, 3:]])
    return plan_from_camera @ stamped_from_exposed


def in_frame(motion: Array, camera_from_other: Array) -> Array:
    """The same motion for another frame (4, 4) at the camera's centre."""
    return (motion.reshape(-1, 2, 3) @ camera_from_other[:3, :3]).reshape(-1, 6).astype(np.float32)


def _interpolated(times: Array, values: Array, at: Array) -> Array:
    """Linear, and on past both ends."""
    before = (np.searchsorted(times, at) - 1).clip(0, len(times) - 2)
    share = (at - times[before]) / (times[before + 1] - times[before])
    return values[before] + share[:, None] * (values[before + 1] - values[before])
