"""The edge cost (Eq. 4 of the paper): the room's edges must fall where the edge map is 0.

Shapes: each wall has S points on its foot, on its top and on its end. A view reads N of them all.
"""

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.raycast import FIRST_WALL
from polylayout_ros.solver.costs.lookup import image_positions, project, sample_with_slope
from polylayout_ros.solver.problem import Placed, Residuals, Views, chain

MOST_EDGES = 8  # As many as a view of three walls shows. Reading those of every wall would cost with their square.


def edge_cost(views: Views, placed: Placed, scale: int, points_per_edge: int) -> Residuals:
    shares = _shares(points_per_edge, placed.offsets)
    arms = _edge_points(placed, shares)
    chosen = _nearest_in_view(placed, views.intrinsics, arms, MOST_EDGES * points_per_edge)
    arms = arms.flatten(2).gather(2, chosen[:, None].expand(-1, 3, -1))
    seen = project(placed, views.intrinsics, arms)
    values, slope, in_image = sample_with_slope(views.maps[scale][:, -2:], seen.position)
    edge, confidence = values.unbind(1)
    gradient = seen.by_point(slope[:, 0])

    wall = chosen // shares.shape[1]
    along, up = shares[:, chosen - wall * shares.shape[1]]
    previous, following = (link.gather(1, wall) for link in placed.rings)
    is_y = (wall & 1)[:, None]
    by_across, by_along, by_up = gradient.gather(1, is_y)[:, 0], gradient.gather(1, 1 - is_y)[:, 0], gradient[:, 2]
    by_walls = gradient.new_zeros(*placed.rings.previous.shape, wall.shape[1]).scatter_add_(
        1,
        torch.stack([wall, previous, following], 1),
        torch.stack([by_across, by_along * (1 - along), by_along * along], 1),
    )
    jacobian = chain(placed, arms, gradient), torch.stack([by_up * (1 - up), by_up * up], dim=1), by_walls
    return Residuals(edge, confidence * ((previous != following) & seen.visible & in_image), jacobian)


def _shares(count: int, like: Tensor) -> Tensor:
    """(2, 3S): how far along its wall each point is, and how far up."""
    share = (torch.arange(count, dtype=like.dtype, device=like.device) + 0.5) / count
    ones = torch.ones_like(share)
    return torch.cat([share, share, ones, 0 * ones, ones, share]).view(2, -1)


def _edge_points(placed: Placed, shares: Tensor) -> Tensor:
    """(V, 3, W, 3S) from the camera to each point."""
    floor, ceiling, walls = placed.standoffs[..., None].split([1, 1, placed.offsets.shape[1] - FIRST_WALL], dim=1)
    start, end = (walls.gather(1, link[..., None]) for link in placed.rings)
    along = start + shares[0] * (end - start)
    across = walls.expand_as(along)
    x, y = (torch.stack([a[:, 0::2], b[:, 1::2]], dim=2).flatten(1, 2) for a, b in ((across, along), (along, across)))
    return torch.stack([x, y, (floor + shares[1] * (ceiling - floor)).expand_as(x)], dim=1)


@torch.no_grad()
def _nearest_in_view(placed: Placed, intrinsics: Tensor, arms: Tensor, count: int) -> Tensor:
    """(V, N) indices among the points of all walls. Those in the image come first, if they are on a real wall."""
    position, depth = image_positions(placed, intrinsics, arms.flatten(2))
    is_outside = functional.relu((position - 0.5).abs().amax(1) - 0.5).sign()
    is_padding = (placed.rings.previous == placed.rings.following).repeat_interleave(arms.shape[3], dim=1)
    rank = depth[:, 0] + 1e3 * (is_outside + is_padding)
    return rank.topk(min(count, rank.shape[1]), largest=False, sorted=False).indices
