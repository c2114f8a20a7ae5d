"""Standard deviations from the normal equations."""

import torch
from torch import Tensor

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.solver.problem import CEILING_OFFSET, FLOOR_OFFSET, YAW
from polylayout_ros.solver.step import HELD, Linearised, Problem

# Views of one wall repeat the network's errors, which the equations take as independent. Fitted on generated drives.
# A room's walls then get the scatter of their scans too.
INFLATION, SHARED_ERROR = 2.0, 0.02
UNSEEN_SIGMA = 1.0  # Metres: all that can be said of a plane that no view constrains.


def wall_sigmas(problem: Problem, system: Linearised) -> Array:
    """(R, W) in metres, with all that the rooms share."""
    free = torch.arange(problem.table.size, device=system.hessian.device) != HELD
    variance = _variances(system.hessian, free)[problem.table.rooms[:, 5:]]
    return (INFLATION**2 * variance + SHARED_ERROR**2).sqrt().clamp_max(UNSEEN_SIGMA).cpu().numpy()


def own_information(problem: Problem, system: Linearised) -> Array:
    """(R, 3): one over the variance of each room's yaw, floor and ceiling, from its own views alone."""
    columns = problem.table.rooms
    hessians = system.view_hessian.new_zeros(len(columns), *system.view_hessian.shape[1:])
    hessians.index_add_(0, problem.views.room, system.view_hessian)
    free = torch.cat([columns[:, :3], torch.full_like(columns[:, :3], HELD), columns[:, 3:]], dim=1) != HELD
    return (1 / _variances(hessians, free)[:, [YAW, FLOOR_OFFSET, CEILING_OFFSET]]).cpu().numpy()


def _variances(hessian: Tensor, free: Tensor) -> Tensor:
    identity = torch.eye(hessian.shape[-1], dtype=hessian.dtype, device=hessian.device)
    covariance = torch.linalg.inv(hessian * (free[..., None] & free[..., None, :]) + identity / UNSEEN_SIGMA**2)
    return covariance.diagonal(dim1=-2, dim2=-1).clamp(1e-12, UNSEEN_SIGMA**2)
