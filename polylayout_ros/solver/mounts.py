"""Constant errors of a robot's cameras, each the truth less what TF and CameraInfo say.

A mount is a vector of all six. The solver estimates the first four with the rooms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from scipy.special import expit

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.motion import exposed_poses
from polylayout_ros.solver.factors import Prior
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.packing import tensor

PITCH, ROLL, HEIGHT, YAW, DELAY, LOG_FOCAL = range(6)  # Radians, metres and seconds.
SOLVED = slice(4)
BY_PARALLAX = slice(HEIGHT, YAW + 1)
USUAL_ERROR = np.array([np.radians(2), np.radians(2), 0.05, np.radians(3), 0.15, 0.08])  # If there is one at all.
ODDS = 1 / 3  # That there is one, beforehand.
# An error smaller than this changes nothing in a map.
STEPS = np.array([np.radians(0.1), np.radians(0.1), 0.004, np.radians(0.1), 0.002, 0.002])
HELD_SIGMA = np.array(
    [0.005, 1e-4]
)  # Of a height and a yaw that are decided. The height allows for the network's bias.


@dataclass(frozen=True, eq=False)
class Mounts:
    """Errors of pitch, roll, height and yaw for each of M cameras; every field is (M, 4)."""

    value: Array
    mean: Array  # What was believed before this solve.
    weight: Array  # One over the variance of that; infinite for what is held.
    sigma: Array  # Of `value`.

    @classmethod
    def exact(cls, value: Array | None = None) -> "Mounts":
        value = np.zeros((1, 4)) if value is None else value
        return cls(value, value, np.full_like(value, np.inf), np.zeros_like(value))

    def prior(self, room_mean: Array, room_weight: Array, device: torch.device) -> Prior:
        weight = np.where(np.isfinite(self.weight), self.weight, 0)
        return Prior(*(tensor(values, device) for values in (room_mean, room_weight, self.mean, weight)))

    def true_poses(self, observations: Sequence[Observation]) -> Array:
        """plan_from_camera (V, 4, 4) with these errors put right."""
        poses = np.reshape([observation.plan_from_camera for observation in observations], (-1, 4, 4))
        return corrected_poses(poses, self.value[[observation.mount for observation in observations]])

    def decided(self, value: Array, sigma: Array) -> "Mounts":
        """After these estimates. Height and yaw are drawn to zero, as far as the TF may well be right about them."""
        sigma = np.where(np.isfinite(self.weight), sigma, self.sigma)
        mean, weight, chance = self.mean.copy(), self.weight.copy(), chance_of_error(value, sigma)[:, BY_PARALLAX]
        mean[:, BY_PARALLAX] = chance * value[:, BY_PARALLAX]
        weight[:, BY_PARALLAX] += (1 - chance) / HELD_SIGMA**2
        return replace(self, mean=mean, weight=weight, sigma=sigma)


def chance_of_error(estimate: Array, sigma: Array) -> Array:
    """For the first parts of mounts (..., K): the probability that each is really off."""
    variance = np.square(sigma) + 1e-12
    usual = variance + USUAL_ERROR[: estimate.shape[-1]] ** 2
    # Errors follow Student's t with two degrees of freedom: a huge one is rare, but not ruled out.
    if_off = -1.5 * np.log(1 + estimate**2 / usual / 2) - np.log(usual) / 2
    return expit(np.log(ODDS) + if_off + (estimate**2 / variance + np.log(variance)) / 2)


def without_noise(mounts: Array, sigmas: Array) -> Array:
    """(M, 4 or more), with height and yaw only as far as they are surely off."""
    sure = mounts.copy()
    sure[:, BY_PARALLAX] = rounded(chance_of_error(mounts, sigmas) * mounts)[:, BY_PARALLAX]
    return sure


def rounded(mounts: Array) -> Array:
    """(..., K), so that noise in the estimates does not redo work."""
    steps = STEPS[: mounts.shape[-1]]
    return np.rint(mounts / steps) * steps


def corrected_poses(plan_from_camera: Array, mounts: Array) -> Array:
    """Reported poses (V, 4, 4), with each one's errors (V, 4 or more) of pitch, roll, height and yaw put right."""
    if not mounts[:, SOLVED].any():
        return plan_from_camera
    poses, turns = plan_from_camera.copy(), Rotation.from_rotvec(mounts[:, [YAW]] * [0, 0, 1]).as_matrix()
    poses[:, :3, :3] = turns @ poses[:, :3, :3] @ Rotation.from_euler("XZ", mounts[:, [PITCH, ROLL]]).as_matrix()
    poses[:, 2, 3] += mounts[:, HEIGHT]
    return poses


def poses_at_exposure(plan_from_camera: Sequence[Array], motions: Sequence[Array], mounts: Array) -> Array:
    """As `corrected_poses`, with the delay of each mount (V, 6) put right too."""
    return corrected_poses(exposed_poses(np.array(plan_from_camera), np.array(motions), mounts[:, DELAY]), mounts)
