"""Standard deviations from the normal equations."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.raycast import CEILING_PLANE
from polylayout_ros.solver.problem import CEILING_OFFSET, FLOOR_OFFSET, YAW
from polylayout_ros.solver.step import HELD, Linearised, Problem

# Views of one wall repeat the network's errors, which the equations take as independent. Fitted on generated drives.
# A room's walls then get the scatter of their scans too.
INFLATION, SHARED_ERROR = 2.0, 0.02
PLACE = 1.0  # Metres: the side of a square whose views are one place.
PLACE_SIGMA, PLACE_SHARE = 0.015, 0.025  # Their error for a wall: metres, and a share of its distance.
MOUNT_BIAS = np.array([np.radians(0.05), np.radians(0.05), 0.006, np.radians(0.15)])
UNSEEN_SIGMA = 1.0  # Metres: all that can be said of a plane that no view constrains.


class Equations(NamedTuple):
    """What the host needs of a step: the fields of Linearised, Views and Table."""

    hessian: Array
    view_hessian: Array
    view_columns: Array
    standoffs: Array
    room: Array
    mount: Array
    centre: Array
    room_columns: Array
    mount_columns: Array

    @staticmethod
    def tensors(problem: Problem, system: Linearised) -> tuple[Tensor, ...]:
        views, table = problem.views, problem.table
        own = system.hessian, system.view_hessian, system.view_columns, system.standoffs
        return *own, views.room, views.mount, views.centre, table.rooms, table.mounts

    def wall_sigmas(self) -> Array:
        """(R, W) in metres, with all that the rooms share."""
        variance = _variances(self.hessian, np.arange(len(self.hessian)) != HELD)[self.room_columns[:, 5:]]
        return np.sqrt(INFLATION**2 * variance + SHARED_ERROR**2).clip(None, UNSEEN_SIGMA)

    def mount_sigmas(self) -> Array:
        """(M, 4), in radians and metres.

        Parallax is only as good as the number of places, since all the views from one share their error for each wall.
        """
        keys = np.column_stack([self.room, self.mount, np.rint(self.centre[:, :2] / PLACE).astype(int)])
        first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]
        by_plane = _sums(self.view_hessian, place.ravel(), len(first))[:, CEILING_OFFSET:]
        shared = PLACE_SIGMA**2 + (PLACE_SHARE * self.standoffs[first, CEILING_PLANE:, None]) ** 2
        held = by_plane[..., CEILING_OFFSET:] + np.eye(by_plane.shape[1]) / shared
        lost = by_plane.swapaxes(1, 2) @ np.linalg.solve(held, by_plane)
        hessian, columns = self.hessian.copy(), self.view_columns[first]
        np.subtract.at(hessian, (columns[:, :, None], columns[:, None]), lost)
        return np.hypot(np.sqrt(_variances(hessian, np.arange(len(hessian)) != HELD)[self.mount_columns]), MOUNT_BIAS)

    def own_information(self) -> Array:
        """(R, 3): one over the variance of each room's yaw, floor and ceiling, from its own views alone."""
        free = np.insert(self.room_columns, [3] * 4, HELD, axis=1) != HELD
        variances = _variances(_sums(self.view_hessian, self.room, len(free)), free)
        return 1 / variances[:, [YAW, FLOOR_OFFSET, CEILING_OFFSET]]


def _sums(hessians: Array, group: Array, count: int) -> Array:
    return np.tensordot(np.eye(count)[group], hessians, (0, 0))


def _variances(hessian: Array, free: Array) -> Array:
    prior = np.eye(hessian.shape[-1]) / UNSEEN_SIGMA**2
    covariance = np.linalg.inv(hessian * (free[..., None] & free[..., None, :]) + prior)
    return covariance.diagonal(0, -2, -1).clip(1e-12, UNSEEN_SIGMA**2)
