"""Reading the network's maps at points of a room. Image positions run from 0 to 1."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.raycast import cast_walls
from polylayout_ros.solver.problem import Placed

BORDER_PX = 2
OCCLUSION_TOLERANCE = 1e-3


class Projection(NamedTuple):
    position: Tensor  # (V, N, 2)
    by_point: Tensor  # (V, N, 2, 3) its change per metre, in the room's frame.
    visible: Tensor  # (V, N) in front of the camera, and not behind another wall of the room.


def project(placed: Placed, intrinsics: Tensor, points: Tensor) -> Projection:
    """Points (V, N, 3) on the room's surface into each view."""
    rays = points - placed.centre[:, None]
    in_camera = rays @ placed.room_from_camera
    depth = in_camera[..., 2:].clamp_min(0.05)
    focal, plane = intrinsics[:, None, :2], in_camera[..., :2] / depth
    axes = placed.room_from_camera.mT[:, None]
    by_point = (axes[..., :2, :] - plane[..., None] * axes[..., 2:, :]) * (focal / depth)[..., None]
    unblocked = cast_walls(placed.offsets, placed.rings, placed.centre, rays).distance > 1 - OCCLUSION_TOLERANCE
    return Projection(plane * focal + intrinsics[:, None, 2:], by_point, unblocked & (in_camera[..., 2] > 0.05))


def sample(maps: Tensor, position: Tensor) -> Tensor:
    """Maps (V, K, rows, columns) at positions (V, ..., 2), bilinearly: (V, ..., K)."""
    grid = 2 * position.flatten(1, -2)[:, None] - 1
    values = functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
    return values[:, :, 0].mT.unflatten(1, position.shape[1:-1])


def sample_with_slope(maps: Tensor, position: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Values (V, N, K), central differences (V, N, K, 2), and which positions (V, N) are clear of the border."""
    pixel = position.new_tensor([1 / maps.shape[3], 1 / maps.shape[2]])
    steps = torch.diag(pixel)
    values = sample(maps, position[:, :, None] + torch.cat([0 * steps[:1], steps, -steps]))
    slope = (values[:, :, 1:3] - values[:, :, 3:]).mT / (2 * pixel)
    return values[:, :, 0], slope, ((position - 0.5).abs() < 0.5 - BORDER_PX * pixel).all(-1)
