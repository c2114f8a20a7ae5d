"""The dense evidence cost: the layout must explain each column of the network's scan.

The network's distances are trusted up to one scale per view. Borders with the floor and ceiling are pure directions,
and they, with parallax, fix that scale. Arrays (V, 5, C) have a row for each of a scan's SURFACES and BORDERS.
"""

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.raycast import CEILING_PLANE, FIRST_WALL, FLOOR_PLANE, NO_HIT, first_walls, nonzero
from polylayout_ros.perception.evidence import CEILING_BORDER, FLOOR_BORDER, WALL
from polylayout_ros.solver.problem import Placed, Residuals, Views, chain

NEAREST = 0.05  # Metres; a nearer plane is no constraint.
LEVEL_SURFACE_WEIGHT = 0.1  # A floor or ceiling has one height, however many columns see it.
OUT_OF_VIEW_PRECISION = 20.0
WRONG_WAY_WEIGHT = 0.05  # A wall that faces the wrong way is still drawn to the evidence, faintly.


def evidence_cost(views: Views, placed: Placed, tolerance: float) -> Residuals:
    """Cauchy-robust residuals; `tolerance` is where the loss levels off, in standard deviations."""
    rays = (placed.room_from_camera @ views.rays.flatten(2)).unflatten(2, views.rays.shape[2:])  # (V, 3, 5, C)
    hit = first_walls(placed.offsets, placed.rings, placed.centre, rays[:, :, WALL])
    wall, ones = hit.plane[:, None], torch.ones_like(views.precision)
    plane = torch.cat([torch.full_like(wall, FLOOR_PLANE), torch.full_like(wall, CEILING_PLANE), wall, wall, wall], 1)
    axis = functional.pad((wall & 1).expand(-1, 3, -1), (0, 0, WALL, 0), value=2)[:, None]
    standoffs = placed.standoffs
    standoff = nonzero(standoffs.gather(1, plane.flatten(1)).view_as(plane))
    towards = rays.gather(1, axis)[:, 0]
    distance = standoff / nonzero(towards)
    valid, distance = distance > NEAREST, distance.clamp(NEAREST, NO_HIT)

    # A surface is off by the log of the layout's distance over the network's. A border is off by the angle at which its
    # ray misses the line where the wall meets the floor or ceiling.
    by_level = 1 / distance[:, FLOOR_BORDER:]
    rise = standoffs[:, :FIRST_WALL, None] * by_level
    miss = rise - rays[:, 2, FLOOR_BORDER:]
    too_far = distance[:, :FLOOR_BORDER].log() - views.log_distance - placed.log_scale[:, None, None]
    value = torch.cat([too_far, miss], dim=1)
    slope = (torch.cat([ones[:, :FLOOR_BORDER], -rise], dim=1) / standoff)[:, None]
    gradient = torch.zeros_like(rays).scatter_(1, axis, slope)
    gradient[:, 2, FLOOR_BORDER:] = by_level
    by_offset = rays.new_zeros(*standoffs.shape, *plane.shape[1:]).scatter_(1, plane[:, None], slope)
    by_offset[:, FLOOR_PLANE, FLOOR_BORDER], by_offset[:, CEILING_PLANE, CEILING_BORDER] = by_level.unbind(1)
    by_scale = functional.pad(-ones[:, :FLOOR_BORDER], (0, 0, 0, 2)).flatten(1)[:, None]
    by_pose = chain(placed, (distance[:, None] * rays).flatten(2), gradient.flatten(2))

    normal = (placed.room_from_camera @ views.normal).gather(1, axis[:, :, WALL])
    agreement = (normal * towards[:, WALL, None].sign()).clamp(0, 1)
    trust = (hit.distance[:, None] < NO_HIT) * (WRONG_WAY_WEIGHT + (1 - WRONG_WAY_WEIGHT) * agreement**2)
    trust = functional.pad(trust.expand(-1, 3, -1), (0, 0, WALL, 0), value=LEVEL_SURFACE_WEIGHT)
    precision = torch.cat([views.precision[:, :FLOOR_BORDER], _border_precision(views, miss)], dim=1)
    weight = valid * trust * precision**2 / (1 + (value * precision / tolerance) ** 2)
    return Residuals(value.flatten(1), weight.flatten(1), (by_pose, by_offset.flatten(2), by_scale))


def _border_precision(views: Views, miss: Tensor) -> Tensor:
    """A wall that runs out of the image has no border there, but the floor or ceiling must then be out of view too."""
    level, wall, border = views.precision.split([2, 1, 2], dim=1)
    in_view = torch.stack([miss[:, 0] > 0, miss[:, 1] < 0], dim=1)
    return torch.where((level + border == 0) & (wall > 0) & in_view, OUT_OF_VIEW_PRECISION, border)
