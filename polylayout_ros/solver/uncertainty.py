"""Standard deviations from the normal equations."""

import numpy as np
import torch
from torch import Tensor

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.raycast import CEILING_PLANE, plane_axis
from polylayout_ros.solver.problem import CEILING_OFFSET, FLOOR_OFFSET, YAW, State, place
from polylayout_ros.solver.step import HELD, Linearised, Problem

# Views of one wall repeat the network's errors, which the equations take as independent. Fitted on generated drives.
# A room's walls then get the scatter of their scans too.
INFLATION, SHARED_ERROR = 2.0, 0.02
PLACE = 1.0  # Metres: the side of a square whose views are one place.
PLACE_SIGMA, PLACE_SHARE = 0.015, 0.025  # Their error for a wall: metres, and a share of its distance.
MOUNT_BIAS = np.array([np.radians(0.05), np.radians(0.05), 0.006, np.radians(0.15)])
UNSEEN_SIGMA = 1.0  # Metres: all that can be said of a plane that no view constrains.


def wall_sigmas(problem: Problem, system: Linearised) -> Array:
    """(R, W) in metres, with all that the rooms share."""
    free = torch.arange(problem.table.size, device=system.hessian.device) != HELD
    variance = _variances(system.hessian, free)[problem.table.rooms[:, 5:]]
    return (INFLATION**2 * variance + SHARED_ERROR**2).sqrt().clamp_max(UNSEEN_SIGMA).cpu().numpy()


def mount_sigmas(problem: Problem, system: Linearised, state: State) -> Array:
    """(M, 4), in radians and metres.

    Parallax is only as good as the number of places, since all the views from one share their error for each wall.
    """
    views, device = problem.views, system.hessian.device
    keys = torch.column_stack([views.room, views.mount, (views.centre[:, :2] / PLACE).round().long()])
    places, index = keys.unique(dim=0, return_inverse=True)
    hessians = system.view_hessian.new_zeros(len(places), *system.view_hessian.shape[1:])
    hessians.index_add_(0, index, system.view_hessian)
    columns = system.view_columns.new_zeros(hessians.shape[:2]).index_copy_(0, index, system.view_columns)
    placed = place(views, problem.rings, state)
    planes = torch.arange(CEILING_PLANE, placed.offsets.shape[1], device=device)
    distance = (placed.offsets[:, planes] - placed.centre[:, plane_axis(planes)]).double()
    shared = PLACE_SIGMA**2 + (PLACE_SHARE * distance) ** 2
    prior = torch.diag_embed(1 / shared.new_zeros(len(places), len(planes)).index_copy_(0, index, shared))
    by_plane = hessians[:, CEILING_OFFSET:]
    lost = by_plane.mT @ torch.linalg.solve(by_plane[..., CEILING_OFFSET:] + prior, by_plane)
    hessian = system.hessian.index_put((columns[:, :, None], columns[:, None]), -lost, accumulate=True)
    variance = _variances(hessian, torch.arange(problem.table.size, device=device) != HELD)[problem.table.mounts]
    return np.hypot(variance.sqrt().cpu().numpy(), MOUNT_BIAS)


def own_information(problem: Problem, system: Linearised) -> Array:
    """(R, 3): one over the variance of each room's yaw, floor and ceiling, from its own views alone."""
    columns = problem.table.rooms
    hessians = system.view_hessian.new_zeros(len(columns), *system.view_hessian.shape[1:])
    hessians.index_add_(0, problem.views.room, system.view_hessian)
    free = torch.cat([columns[:, :3], torch.full_like(columns[:, :4], HELD), columns[:, 3:]], dim=1) != HELD
    return (1 / _variances(hessians, free)[:, [YAW, FLOOR_OFFSET, CEILING_OFFSET]]).cpu().numpy()


def _variances(hessian: Tensor, free: Tensor) -> Tensor:
    identity = torch.eye(hessian.shape[-1], dtype=hessian.dtype, device=hessian.device)
    covariance = torch.linalg.inv(hessian * (free[..., None] & free[..., None, :]) + identity / UNSEEN_SIGMA**2)
    return covariance.diagonal(dim1=-2, dim2=-1).clamp(1e-12, UNSEEN_SIGMA**2)
