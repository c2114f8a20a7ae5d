"""The vanishing-point cost (Eq. 5 of the paper): line segments must point along the room's axes."""

import torch

from polylayout_ros.solver.problem import Placed, Residuals, Views


def vanishing_cost(views: Views, placed: Placed, cap: float) -> Residuals:
    """The distance from a segment's end to the line from its middle to the nearest vanishing point, up to `cap`."""
    end, other = views.segments.unbind(1)  # Each (V, 2, L).
    middle = (end + other) / 2
    (half_x, half_y), (x, y) = (end - middle).split(1, dim=1), middle.split(1, dim=1)
    # Row k of room_from_camera is the room's axis k as the camera sees it. The ways to them are (V, 3, L).
    axis_x, axis_y, axis_z = placed.room_from_camera.split(1, dim=2)
    way_x, way_y = axis_x - x * axis_z, axis_y - y * axis_z
    scale = (way_x * way_x + way_y * way_y + 1e-12).rsqrt()
    distances = (half_y * way_x - half_x * way_y) * scale
    by_x, by_y = (half_y - distances * way_x * scale) * scale, (-half_x - distances * way_y * scale) * scale

    size = distances.detach().abs()
    nearest = 1 - (size - size.amin(1, keepdim=True)).sign()
    nearest = nearest / nearest.sum(1, keepdim=True)  # One for that axis, or shared in a tie.
    value, by_x, by_y = ((nearest * each).sum(1, keepdim=True) for each in (distances, by_x, by_y))
    gradient = placed.room_from_camera @ torch.cat([by_x, by_y, -x * by_x - y * by_y], dim=1)
    # Vanishing points do not move when the camera does, so only the turns count.
    by_pose = placed.pose_from_wrench[..., :3] @ torch.linalg.cross(gradient, nearest, dim=1)
    return Residuals(value[:, 0], (value[:, 0].abs() < cap).to(value.dtype), (by_pose,))
