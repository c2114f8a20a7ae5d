"""The vanishing-point cost (Eq. 5 of the paper): line segments must point along the room's axes."""

import torch
from torch.nn import functional

from polylayout_ros.solver.problem import Placed, Residuals, Views


def vanishing_cost(views: Views, placed: Placed, cap: float) -> Residuals:
    """The distance from a segment's end to the line from its middle to the nearest vanishing point, up to `cap`."""
    ends = functional.pad(views.segments, (0, 1), value=1.0)
    end, middle = ends[:, :, :1], ends.mean(2, keepdim=True)
    # Row k of room_from_camera is the room's axis k as the camera sees it.
    lines = torch.linalg.cross(*torch.broadcast_tensors(middle, placed.room_from_camera[:, None]))  # (V, L, 3, 3)
    norm = (lines[..., :2].square().sum(-1, keepdim=True) + 1e-12).sqrt()
    distances = (lines * end).sum(-1, keepdim=True) / norm
    by_line = (end - distances * functional.pad(lines[..., :2], (0, 1)) / norm) / norm

    axis = functional.one_hot(distances[..., 0].abs().argmin(2), 3).to(lines.dtype)
    value = (axis * distances[..., 0]).sum(2)
    gradient = torch.linalg.cross((axis[..., None] * by_line).sum(2), middle[:, :, 0]) @ placed.room_from_camera.mT
    by_rotation = torch.linalg.cross(gradient, axis)
    by_turn = by_rotation @ placed.mount_axes
    jacobian = torch.cat([by_rotation, functional.pad(by_turn[..., :2], (0, 1)), by_turn[..., 2:]], dim=-1)
    return Residuals(
        value, (value.abs() < cap).to(value.dtype), functional.pad(jacobian, (0, placed.offsets.shape[1] + 1))
    )
