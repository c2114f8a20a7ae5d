"""The edge cost (Eq. 4 of the paper): the room's edges must fall where the edge map is 0."""

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import CEILING_PLANE, FIRST_WALL, FLOOR_PLANE, Rings
from polylayout_ros.solver.costs.lookup import project, sample_with_slope
from polylayout_ros.solver.problem import Placed, Residuals, Views, chain


def edge_cost(views: Views, placed: Placed, scale: int, points_per_edge: int) -> Residuals:
    by_offset = _edge_points(placed.rings, points_per_edge, placed.offsets.dtype)
    points = torch.einsum("vnap,vp->vna", by_offset, placed.offsets)
    seen = project(placed, views.intrinsics, points)
    values, slope, in_image = sample_with_slope(views.maps[scale][:, -2:], seen.position)
    edge, confidence = values.unbind(-1)
    gradient = (slope[:, :, 0, :, None] * seen.by_point).sum(2)
    real = (placed.rings.previous != placed.rings.following).repeat_interleave(3 * points_per_edge, dim=1)
    jacobian = chain(placed, points, gradient, (gradient[..., None] * by_offset).sum(2))
    return Residuals(edge, confidence * (real & seen.visible & in_image), jacobian)


def _edge_points(rings: Rings, count: int, dtype: torch.dtype) -> Tensor:
    """Points on each wall's foot, top and end, as linear maps (V, W * 3 * count, 3, 2 + W) of the offsets."""
    views, walls = rings.previous.shape
    pick = torch.eye(FIRST_WALL + walls, dtype=dtype, device=rings.previous.device)
    share = ((torch.arange(count, dtype=dtype, device=pick.device) + 0.5) / count)[:, None]
    start, end = (pick[FIRST_WALL + link][:, :, None] for link in rings)
    floor, ceiling = pick[FLOOR_PLANE].expand(count, -1), pick[CEILING_PLANE].expand(count, -1)

    between = torch.lerp(start, end, share)
    along = torch.cat([between, between, end.expand_as(between)], dim=2)
    across = pick[FIRST_WALL:, None].expand_as(along)
    up = torch.cat([floor, ceiling, torch.lerp(floor, ceiling, share)]).expand_as(along)
    is_x = (torch.arange(walls, device=pick.device) % 2 == 0)[:, None, None]
    points = torch.stack([torch.where(is_x, across, along), torch.where(is_x, along, across), up], dim=3)
    return points.reshape(views, -1, 3, FIRST_WALL + walls)
