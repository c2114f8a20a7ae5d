"""Reading the network's maps at points of a room. Image positions run from 0 to 1."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.raycast import first_walls
from polylayout_ros.solver.problem import Placed

BORDER_PX = 2
NEAREST = 0.05  # Metres in front of the camera.
OCCLUSION_TOLERANCE = 1e-3


class Projection(NamedTuple):
    position: Tensor  # (V, 2, N)
    visible: Tensor  # (V, N) in front of the camera, and not behind another wall of the room.
    depth: Tensor  # (V, 1, N)
    intrinsics: Tensor  # (V, 4, 1)
    room_from_camera: Tensor

    def by_point(self, by_position: Tensor) -> Tensor:
        """From a change per unit of position (V, 2, N) to that per metre along the room's axes (V, 3, N)."""
        focal, middle = self.intrinsics.split(2, dim=1)
        by_depth = (by_position * (middle - self.position)).sum(1, keepdim=True)
        return self.room_from_camera @ (torch.cat([by_position * focal, by_depth], dim=1) / self.depth)


def image_positions(placed: Placed, intrinsics: Tensor, arms: Tensor) -> tuple[Tensor, Tensor]:
    """Positions (V, 2, N) and depths (V, 1, N) of the points at `arms` (V, 3, N) from each camera."""
    across, depth = (placed.room_from_camera.mT @ arms).split(2, dim=1)
    depth = depth.clamp_min(NEAREST)
    return across / depth * intrinsics[:, :2, None] + intrinsics[:, 2:, None], depth


def project(placed: Placed, intrinsics: Tensor, arms: Tensor) -> Projection:
    """Points on the room's surface, at `arms` (V, 3, N) from each camera, into its image."""
    position, depth = image_positions(placed, intrinsics, arms)
    unblocked = first_walls(placed.offsets, placed.rings, placed.centre, arms).distance > 1 - OCCLUSION_TOLERANCE
    visible = unblocked & (depth[:, 0] > NEAREST)
    return Projection(position, visible, depth, intrinsics[..., None], placed.room_from_camera)


def sample(maps: Tensor, position: Tensor) -> Tensor:
    """Maps (V, K, rows, columns) at positions (V, 2, N), bilinearly: (V, K, N)."""
    grid = (2 * position - 1).mT[:, None]
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)[:, :, 0]


def sample_with_slope(maps: Tensor, position: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Values (V, K, N), central differences (V, K, 2, N), and which positions (V, N) are clear of the border."""
    # Made on the device, as a copy from the host would wait for it.
    pixel = torch.stack([position.new_full((1,), 1 / size) for size in maps.shape[:1:-1]])
    steps = torch.diag(pixel[:, 0])
    around = position[:, :, None] + torch.cat([0 * pixel, steps, -steps], dim=1)[..., None]
    values = sample(maps, around.flatten(2)).unflatten(2, around.shape[2:])
    slope = (values[:, :, 1:3] - values[:, :, 3:]) / (2 * pixel)
    return values[:, :, 0], slope, ((position - 0.5).abs() + BORDER_PX * pixel).amax(1) < 0.5
