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
        return cls(*torch.as_tensor(links, device=device))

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


def cast_walls(offsets: Tensor, rings: Rings, origin: Tensor, rays: Tensor) -> Hit:
    """The first wall that each ray leaves the room by. A camera outside thus sees in through the near wall."""
    with torch.no_grad():
        walls = offsets[:, FIRST_WALL:]
        # Walls alternate between x and y, so a last dimension of two lines them up with the rays' x and y.
        offset, start, end = (
            values.unflatten(1, (-1, 2))[:, None]
            for values in (walls, walls.gather(1, rings.previous), walls.gather(1, rings.following))
        )
        direction, centre = rays[:, :, None, :2], origin[:, None, None, :2]
        distance = (offset - centre) / nonzero(direction)
        along = centre.flip(-1) + distance * direction.flip(-1)
        span = end - start
        leaving = direction * torch.stack([span[..., 0], -span[..., 1]], dim=-1) > 0
        struck = leaving & (distance > 0) & ((along - (start + end) / 2).abs() <= span.abs() / 2 + 1e-5)
        nearest, wall = torch.where(struck, distance, NO_HIT).flatten(2).min(2)
    plane = wall + FIRST_WALL
    return Hit(torch.where(nearest < NO_HIT, reach(offsets, plane, origin, rays), NO_HIT), plane)


def cast(offsets: Tensor, rings: Rings, origin: Tensor, rays: Tensor) -> Hit:
    """The first plane of any kind. Offsets (V, 2 + W), origins (V, 3) and rays (V, N, 3) are in the room's frame."""
    wall = cast_walls(offsets, rings, origin, rays)
    level = (rays[..., 2] > 0).long()
    to_level = reach(offsets, level, origin, rays).abs()
    first = (to_level < wall.distance) & (wall.distance < NO_HIT)
    return Hit(torch.where(first, to_level, wall.distance), torch.where(first, level, wall.plane))
