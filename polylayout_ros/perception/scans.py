"""Reduce the network's dense prediction to a scan.

Walls are vertical, so a vertical column of the empty room has three numbers: where the floor ends, where the ceiling
begins, and how far the wall is. Shapes: B images, E elevations, C columns.
"""

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.perception.evidence import COLUMNS, WALL, Scan
from polylayout_ros.perception.network import Prediction, level_rays

ELEVATIONS = 160
STEEPEST_RAD = 1.3
BORDER_NOISE_RAD = 0.002
DEPTH_NOISE = 0.01


def scan_prediction(prediction: Prediction, level_from_camera: Tensor, intrinsics: Tensor) -> list[Scan]:
    fields = scan_fields(prediction, level_from_camera, intrinsics)
    return [Scan(*values) for values in zip(*(field.cpu().numpy() for field in fields), strict=True)]


def scan_fields(prediction: Prediction, level_from_camera: Tensor, intrinsics: Tensor) -> tuple[Tensor, ...]:
    """The fields of B scans, still on the prediction's device."""
    azimuth, elevation = column_angles(level_from_camera, intrinsics, COLUMNS, ELEVATIONS)
    dense = prediction.face, prediction.normal, prediction.log_depth, prediction.log_spread, prediction.out_of_range
    sampled, in_image, forward = resampled(torch.cat(dense, dim=1), azimuth, elevation, level_from_camera, intrinsics)
    face, normal, log_depth, log_spread, out_of_range = sampled.split([3, 2, 1, 1, 1], dim=1)
    # Stray probability far from a border would add up to a shift of it.
    share = ((face.softmax(1) - 0.05) / 0.9).clamp(0, 1) * in_image[:, None]  # (B, 3, E, C)

    weight = share**4 / log_spread.exp()
    weight = weight / weight.sum(2, keepdim=True).clamp_min(1e-6)
    surface_elevation, log_distance = _surfaces(weight, elevation, log_depth - forward[:, None].log())
    spread = (weight * log_spread.exp()).sum(2) + DEPTH_NOISE
    surface_precision = ((share.sum(2) - 1) / 8).clamp(0, 1) / spread

    floor, floor_precision = _border(share[:, 0], in_image, elevation)
    ceiling, ceiling_precision = _border(share[:, 1].flip(1), in_image.flip(1), elevation.flip(1))
    elevations = torch.cat([surface_elevation, floor[:, None], ceiling[:, None]], dim=1)
    precision = torch.cat([surface_precision, floor_precision[:, None], ceiling_precision[:, None]], dim=1)
    precision[:, WALL:] *= (weight[:, WALL, None] * out_of_range).sum(2) <= 0
    wall_normal = functional.pad(-(weight[:, WALL, None] * normal).sum(2).mT, (0, 1)) @ level_from_camera
    return (
        _directions(azimuth[:, None], elevations) @ level_from_camera[:, None],
        log_distance,
        precision,
        wall_normal,
    )


def column_angles(level_from_camera: Tensor, intrinsics: Tensor, columns: int, rows: int) -> tuple[Tensor, Tensor]:
    """Evenly spaced azimuths (B, C) and elevations (B, E) that cover each image."""
    x, y, z = level_rays(level_from_camera, intrinsics, 48, 48).flatten(2).unbind(1)
    elevation = z.asin().clamp(-STEEPEST_RAD, STEEPEST_RAD)
    azimuth = torch.atan2(y, x).clamp(-STEEPEST_RAD, STEEPEST_RAD)

    def spaced(angles: Tensor, count: int) -> Tensor:
        low, high = angles.aminmax(dim=1, keepdim=True)
        return low + (high - low) * torch.linspace(0, 1, count, device=angles.device)

    return spaced(azimuth, columns), spaced(elevation, rows)


def resampled(
    dense: Tensor, azimuth: Tensor, elevation: Tensor, level_from_camera: Tensor, intrinsics: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Images (B, D, ...) as (B, D, E, C). Also, as (B, E, C): what is in the image, and each ray's forward part."""
    rays = _directions(azimuth[:, None], elevation[:, :, None]) @ level_from_camera[:, None]
    forward = rays[..., 2].clamp_min(1e-3)
    grid = 2 * (rays[..., :2] / forward[..., None] * intrinsics[:, None, None, :2] + intrinsics[:, None, None, 2:]) - 1
    sampled = functional.grid_sample(dense, grid, padding_mode="border", align_corners=False)
    return sampled, grid.abs().amax(-1) < 0.99, forward


def _directions(azimuth: Tensor, elevation: Tensor) -> Tensor:
    across = elevation.cos()
    return torch.stack(torch.broadcast_tensors(across * azimuth.cos(), across * azimuth.sin(), elevation.sin()), dim=-1)


def _surfaces(weight: Tensor, elevation: Tensor, log_distance: Tensor) -> tuple[Tensor, Tensor]:
    """One point (elevation and log distance, each (B, 3, C)) that stands for each surface of each column."""

    def log_slant(angle: Tensor) -> Tensor:
        # Distance times slant is the same all over a surface: its height, or for a wall its range.
        return torch.cat([angle[:, :WALL].sin().abs(), angle[:, WALL:].cos()], dim=1).clamp_min(1e-3).log()

    angles = elevation[:, None, :, None].expand(-1, 3, -1, 1)
    middle = (weight * angles).sum(2)
    return middle, (weight * (log_distance + log_slant(angles))).sum(2) - log_slant(middle)


def _border(share: Tensor, in_image: Tensor, elevation: Tensor) -> tuple[Tensor, Tensor]:
    """Where a surface that starts at row 0 ends, to a fraction of a row, and the precision of that; each (B, C)."""
    step = elevation[:, 1:2] - elevation[:, :1]
    rank = in_image.cumsum(1)
    rows = (rank == 0).sum(1) + share.sum(1)
    starts_on_it = (share * (rank == 1)).sum(1) > 0.9
    ends_off_it = (share * (rank == rank[:, -1:])).sum(1) < 0.1
    blur = (share * (1 - share)).sum(1) * step.abs()
    return elevation[:, :1] + (rows - 0.5) * step, (starts_on_it & ends_off_it) / (BORDER_NOISE_RAD + blur)
