"""The dense evidence cost: the layout must explain each column of the network's scan.

The network's distances are trusted up to one scale per view. Borders with the floor and ceiling are pure directions,
and they, with parallax, fix that scale.
"""

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import (
    CEILING_PLANE,
    FLOOR_PLANE,
    NO_HIT,
    Hit,
    cast_walls,
    nonzero,
    plane_axis,
    reach,
)
from polylayout_ros.perception.evidence import FLOOR_BORDER, WALL
from polylayout_ros.solver.problem import Placed, Residuals, Views, chain, plane_pull

NEAREST = 0.05  # Metres; a nearer plane is no constraint.
LEVEL_SURFACE_WEIGHT = 0.1  # A floor or ceiling has one height, however many columns see it.
OUT_OF_VIEW_PRECISION = 20.0
WRONG_WAY_WEIGHT = 0.05  # A wall that faces the wrong way is still drawn to the evidence, faintly.


def evidence_cost(views: Views, placed: Placed, tolerance: float) -> Residuals:
    """Cauchy-robust residuals; `tolerance` is where the loss levels off, in standard deviations."""
    rays = views.rays @ placed.room_from_camera[:, None].mT
    wall = cast_walls(placed.offsets, placed.rings, placed.centre, rays[:, WALL])
    levels = [torch.full_like(wall.plane, plane) for plane in (FLOOR_PLANE, CEILING_PLANE)]
    surfaces = _surfaces(placed, rays[:, :FLOOR_BORDER].flatten(1, 2), torch.cat([*levels, wall.plane], 1), views)
    borders = _borders(placed, rays[:, FLOOR_BORDER:].flatten(1, 2), torch.cat(levels, 1), wall.plane.repeat(1, 2))
    value, valid, jacobian = (torch.cat(parts, dim=1) for parts in zip(surfaces, borders, strict=True))

    trust = _wall_trust(views.normal @ placed.room_from_camera.mT, rays[:, WALL], wall)
    level_trust = torch.full_like(trust, LEVEL_SURFACE_WEIGHT)
    trust = torch.cat([level_trust, level_trust, trust, trust, trust], dim=1)
    precision = torch.cat(
        [views.precision[:, :FLOOR_BORDER].flatten(1), _border_precision(views, borders.value)], dim=1
    )
    return Residuals(value, valid * trust * precision**2 / (1 + (value * precision / tolerance) ** 2), jacobian)


def _surfaces(placed: Placed, rays: Tensor, plane: Tensor, views: Views) -> Residuals:
    """Log of the layout's distance over the network's."""
    distance = reach(placed.offsets, plane, placed.centre, rays)
    valid = distance > NEAREST
    distance = distance.clamp(NEAREST, NO_HIT)
    value = distance.log() - views.log_distance.flatten(1) - placed.log_scale[:, None]
    pull = plane_pull(placed, plane, 1 / nonzero(_standoff(placed, plane)))
    point = placed.centre[:, None] + distance[..., None] * rays
    return Residuals(value, valid, chain(placed, point, *pull, by_scale=-torch.ones_like(value)))


def _borders(placed: Placed, rays: Tensor, level: Tensor, wall: Tensor) -> Residuals:
    """By what angle a border's ray misses the line where its wall meets the floor or ceiling."""
    distance = reach(placed.offsets, wall, placed.centre, rays)
    valid = distance > NEAREST
    distance = distance.clamp(NEAREST, NO_HIT)
    rise = _standoff(placed, level) / distance
    by_level = plane_pull(placed, level, 1 / distance)
    by_wall = plane_pull(placed, wall, -rise / nonzero(_standoff(placed, wall)))
    point = placed.centre[:, None] + distance[..., None] * rays
    return Residuals(
        rise - rays[..., 2], valid, chain(placed, point, by_level[0] + by_wall[0], by_level[1] + by_wall[1])
    )


def _border_precision(views: Views, miss: Tensor) -> Tensor:
    """A wall that runs out of the image has no border there, but the floor or ceiling must then be out of view too."""
    level, wall, border = views.precision.split([2, 1, 2], dim=1)
    miss = miss.unflatten(1, (2, -1))
    in_view = torch.stack([miss[:, 0] > 0, miss[:, 1] < 0], dim=1)
    return torch.where((level == 0) & (border == 0) & (wall > 0) & in_view, OUT_OF_VIEW_PRECISION, border).flatten(1)


def _standoff(placed: Placed, plane: Tensor) -> Tensor:
    """From the camera to each plane, along the plane's axis."""
    return placed.offsets.gather(1, plane) - placed.centre.gather(1, plane_axis(plane))


def _wall_trust(normal: Tensor, rays: Tensor, wall: Hit) -> Tensor:
    """How far the wall that each column hits is the one that the network saw, (V, C)."""
    axis = plane_axis(wall.plane)[..., None]
    agreement = (normal.gather(2, axis) * rays.gather(2, axis).sign())[..., 0].clamp(0, 1)
    return (wall.distance < NO_HIT) * (WRONG_WAY_WEIGHT + (1 - WRONG_WAY_WEIGHT) * agreement**2)
