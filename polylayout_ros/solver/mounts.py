"""Constant errors in how a robot's cameras sit, which the solver estimates with the rooms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.solver.factors import Prior
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.packing import tensor
from polylayout_ros.solver.problem import mount_rotation


@dataclass(frozen=True, eq=False)
class Mounts:
    """Errors of pitch, roll (radians) and height for each of M cameras; every field is (M, 3)."""

    value: Array
    mean: Array  # What was believed before this solve.
    weight: Array  # One over the variance of that; infinite for what is held.

    @classmethod
    def exact(cls) -> "Mounts":
        return cls(np.zeros((1, 3)), np.zeros((1, 3)), np.full((1, 3), np.inf))

    def prior(self, room_mean: Array, room_weight: Array, device: torch.device) -> Prior:
        weight = np.where(np.isfinite(self.weight), self.weight, 0)
        return Prior(*(tensor(values, device) for values in (room_mean, room_weight, self.mean, weight)))

    def true_poses(self, observations: Sequence[Observation]) -> Array:
        """plan_from_camera (V, 4, 4) with these errors put right."""
        poses = np.reshape([observation.plan_from_camera for observation in observations], (-1, 4, 4))
        return corrected_poses(poses, self.value[[observation.mount for observation in observations]])


def corrected_poses(plan_from_camera: Array, mounts: Array) -> Array:
    """Reported poses (V, 4, 4), with each one's errors (V, 3) of pitch, roll and height put right."""
    poses = plan_from_camera.copy()
    poses[:, :3, :3] = poses[:, :3, :3] @ mount_rotation(torch.as_tensor(mounts)).numpy()
    poses[:, 2, 3] += mounts[:, 2]
    return poses
