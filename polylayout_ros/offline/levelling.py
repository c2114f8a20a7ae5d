"""Which way is up, in a photo set whose world frame may have any orientation."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.perception.segments import detect_segments
from polylayout_ros.solver.orientation import find_axes

MOST_IMAGES = 24
SEGMENTS = 100
Z_UP_TOLERANCE_RAD = np.radians(1.5)


def rough_up(frames: Sequence[Frame]) -> Array:
    """People hold cameras about upright, and seldom roll them: up is square to the images' x axes."""
    rotations = np.array([frame.world_from_camera[:3, :3] for frame in frames])
    right, mean_up = rotations[:, :, 0], -rotations[:, :, 1].mean(0)
    up = np.linalg.solve(right.T @ right / len(right) + 0.05 * np.eye(3), mean_up)
    return up / max(np.linalg.norm(up), 1e-9)


def sideways_up(frames: Sequence[Frame]) -> Array | None:
    """If the photographs lie on their sides, as a phone stores portraits: the vertical, up to its sign."""
    right, down = np.mean([frame.world_from_camera[:3, :2].T for frame in frames], axis=0)
    # The heading varies from one photograph to the next, so only the vertical axis survives the mean.
    return right / np.linalg.norm(right) if np.linalg.norm(right) > np.linalg.norm(down) + 0.25 else None


def check_z_up(frames: Sequence[Frame], floor_z: float) -> None:
    lowest = min(frame.world_from_camera[2, 3] for frame in frames)
    if lowest <= floor_z:
        raise InputError(f"floor_z is {floor_z:g}, but a camera is at z = {lowest:.2f}, not above it")
    sideways = sideways_up(frames)
    if (rough_up(frames)[2] if sideways is None else abs(sideways[2])) < 0.5:
        raise InputError(
            "floor_z needs a world whose z is up, but the cameras are not upright in this one: leave it out"
        )


@torch.inference_mode()
def find_plan_frame(frames: Sequence[Frame]) -> Array:
    """world_from_plan (4, 4): the identity for a z-up world, else the least turn that levels it."""
    if sideways_up(frames) is not None:
        raise InputError("the photographs lie on their sides: turn them upright, or give z-up poses and --floor-z")
    segments, rotations = [], []
    for frame in frames[:: len(frames) // MOST_IMAGES + 1]:
        try:
            segments.append(detect_segments(frame.load_image(), frame.camera, SEGMENTS))
            rotations.append(frame.world_from_camera[:3, :3])
        except InputError:
            continue  # The mapper counts and reports it.
    up = rough_up(frames)
    if segments:
        level_from_world = _least_turn(up).T
        starts = np.array([yaw_rotation(yaw) @ level_from_world for yaw in np.radians([0, 30, 60])])
        axes = find_axes(np.array(segments), np.array(rotations), starts)
        up = max((*axes, *-axes), key=lambda axis: axis @ up)
    if up[2] > np.cos(Z_UP_TOLERANCE_RAD):
        return np.eye(4)
    centre = np.mean([frame.world_from_camera[:3, 3] for frame in frames], axis=0)
    return rigid(_least_turn(up), centre - _least_turn(up) @ centre)


def _least_turn(up: Array) -> Array:
    """The rotation (3, 3) that takes z to `up`."""
    return Rotation.align_vectors([up], [[0, 0, 1]])[0].as_matrix()
