"""Casting rays into Manhattan rooms, batched and differentiable.

Shapes: V rooms or views, N rays, W walls. A room's planes are its floor, its ceiling, and then its walls.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from polylayout_ros.geometry.manhattan import Outline

FLOOR_PLANE, CEILING_PLANE, FIRST_WALL = range(3)
NO_HIT = 1e4


class Rings(NamedTuple):
    """How the walls of padded outlines join up; each (V, W). Padding is its own neighbour, so it has no length."""

    previous: Tensor
    following: Tensor

    @classmethod
    def of(cls, outlines: Sequence[Outline], device: torch.device | None = None) -> "Rings":
        width = max(sum(map(len, outline)) for outline in outlines)
        links = np.tile(np.arange(width), (2, len(outlines), 1))
        for room, outline in enumerate(outlines):
            start = 0
            for ring in outline:
                walls = np.arange(start, start + len(ring))
                links[:, room, walls] = np.roll(walls, 1), np.roll(walls, -1)
                start += len(ring)
        return cls(*torch.from_numpy(links).to(device, non_blocking=True))

    def select(self, rooms: Tensor) -> "Rings":
        return Rings(self.previous[rooms], self.following[rooms])


class Hit(NamedTuple):
    """Each (V, N)."""

    distance: Tensor  # In lengths of the ray; NO_HIT if there is none.
    plane: Tensor


def plane_axis(plane: Tensor) -> Tensor:
    return torch.where(plane < FIRST_WALL, 2, plane % 2)


def nonzero(values: Tensor, least: float = 1e-6) -> Tensor:
    """A safe divisor."""
    return torch.where(values.abs() < least, least, values)


def reach(offsets: Tensor, plane: Tensor, origin: Tensor, rays: Tensor) -> Tensor:
    """The distance (V, N) along rays (V, N, 3) from origins (V, 3) to the given planes (V, N)."""
    axis = plane_axis(plane)
    return (offsets.gather(1, plane) - origin.gather(1, axis)) / nonzero(rays.gather(2, axis[..., None])[..., 0])


@torch.no_grad()
def first_walls(offsets: Tensor, rings: Rings, origin: Tensor, rays: Tensor) -> Hit:
    """The first wall that each ray (V, 3, N) leaves the room by. A camera outside sees in through the near wall."""
    # Walls alternate between x and y, so in pairs (V, W / 2, 2, 1) they line up with the rays' x and y.
    walls = (offsets[:, FIRST_WALL:].unflatten(1, (-1, 2)) - origin[:, None, :2]).flatten(1)
    standoff, start, end = (
        values.unflatten(1, (-1, 2, 1)) for values in (walls, *(walls.gather(1, link) for link in rings))
    )
    span = end - start
    faces_camera = standoff * torch.stack([span[:, :, 0], -span[:, :, 1]], dim=2) > 0
    half_length = torch.where(faces_camera, span.abs() / 2 + 1e-5, -1)
    direction = rays[:, None, :2]
    distance = standoff / nonzero(direction)
    beyond_end = (distance * direction.flip(2)).sub_((start + end) / 2).abs_().sub_(half_length)
    # Arithmetic, since a CPU takes several times as long over comparisons and `where`.
    is_missed = torch.maximum(beyond_end, -distance).sign_().clamp_min_(0)
    nearest, wall = torch.maximum(distance, is_missed.mul_(NO_HIT)).flatten(1, 2).min(1)
    return Hit(nearest.clamp_max(NO_HIT), wall + FIRST_WALL)


def cast(offsets: Tensor, rings: Rings, origin: Tensor, rays: Tensor) -> Hit:
    """The first plane of any kind. Offsets (V, 2 + W), origins (V, 3) and rays (V, N, 3) are in the room's frame."""
    nearest, plane = first_walls(offsets, rings, origin, rays.mT)
    to_wall = torch.where(nearest < NO_HIT, reach(offsets, plane, origin, rays), NO_HIT)  # With its gradient.
    level = (rays[..., 2] > 0).long()
    to_level = reach(offsets, level, origin, rays).abs()
    first = (to_level < to_wall) & (nearest < NO_HIT)
    return Hit(torch.where(first, to_level, to_wall), torch.where(first, level, plane))
