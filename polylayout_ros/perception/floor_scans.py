"""Reduce the network's ground classes to a floor scan, by walking up each vertical column from the robot's feet.

Shapes: B images, H headrooms, E elevations, C columns.
"""

import torch
from torch import Tensor

from polylayout_ros.perception import evidence
from polylayout_ros.perception.evidence import GROUND_CLASSES, ON_DROP, ON_FLOOR, ON_OBJECT, ON_ROBOT, FloorScan
from polylayout_ros.perception.network import Prediction
from polylayout_ros.perception.scans import column_angles, resampled

COLUMNS, ELEVATIONS = 128, 160
SURE, LIKELY = 0.65, 0.4  # Probabilities of clear floor. Between the two lies the doubt about where it ends.
DROP_CAUTION = 3.0  # How many times over the chance of a drop counts towards that doubt.
LEAST_FLOOR_RAD = 0.01
EDGE_ROWS = 3  # Over which one class gives way to the next.
ENDING_OF = dict.fromkeys((ON_FLOOR, ON_OBJECT, ON_ROBOT), evidence.AT_OBJECT) | {
    evidence.ON_WALL: evidence.AT_WALL,
    evidence.ON_GLASS: evidence.AT_WALL,
    evidence.ON_PERSON: evidence.AT_PERSON,
    ON_DROP: evidence.AT_DROP,
}


def floor_scans(prediction: Prediction, level_from_camera: Tensor, intrinsics: Tensor) -> list[FloorScan]:
    azimuth, elevation = column_angles(level_from_camera, intrinsics, COLUMNS, ELEVATIONS)
    dense = torch.cat([prediction.ground.softmax(1), prediction.covered.sigmoid()], dim=1)
    sampled, in_image, _ = resampled(dense, azimuth, elevation, level_from_camera, intrinsics)
    # Elevations come last from here on.
    ground, covered = sampled.mT.contiguous().split([prediction.ground.shape[1], prediction.covered.shape[1]], dim=1)
    in_image, rows = in_image.mT[:, None], torch.arange(ELEVATIONS, device=dense.device)

    first = _first(in_image & (ground[:, ON_ROBOT, None] < 1 - SURE))
    floor = ground[:, ON_FLOOR, None] + ground[:, ON_ROBOT, None] * (rows < first + EDGE_ROWS)
    clear = torch.where(rows < first, 1, floor * (1 - covered) * in_image)  # (B, H, C, E)
    end = _falls_below(clear, LIKELY)
    sure = _falls_below(clear - DROP_CAUTION * ground[:, ON_DROP, None] * (rows >= first), SURE)
    is_unfit = floor * covered + ground[:, ON_DROP, None] > 0.5
    behind = _first((rows > end + 1) & ~(is_unfit & in_image))
    behind = torch.where(behind > end + 2, behind - 1, end)
    lowest = _first(in_image & (ground[:, ON_OBJECT, None] > 0.5)) - 0.5

    ending = _endings(ground, covered, in_image, end)
    step = (elevation[:, 1] - elevation[:, 0])[:, None, None]
    ending[(end - first)[..., 0] * step < LEAST_FLOOR_RAD] = evidence.BLOCKED
    start, overhead, ends, behinds = (
        elevation[:, :1, None] + step * row[..., 0] for row in (first, lowest, end, behind)
    )
    overhead[lowest[..., 0] > ELEVATIONS - 1] = torch.pi / 2
    fields = level_from_camera, azimuth, start[:, 0], overhead[:, 0], ends, behinds, (end - sure)[..., 0] * step, ending
    return [FloorScan(*values) for values in zip(*(field.cpu().numpy() for field in fields), strict=True)]


def _endings(ground: Tensor, covered: Tensor, in_image: Tensor, end: Tensor) -> Tensor:
    """(B, H, C): by the likeliest ground class just above each `end` (B, H, C, 1)."""
    above = (end.ceil().long() + torch.arange(EDGE_ROWS, device=end.device)).clamp_max(ELEVATIONS - 1)
    classes = ground[:, :, None].take_along_dim(above[:, None], dim=4).sum(4)
    classes[:, ON_FLOOR] *= covered.take_along_dim(above, dim=3).mean(3)  # Floor ends in floor only for its headroom.
    endings = torch.tensor([ENDING_OF[kind] for kind in GROUND_CLASSES], dtype=torch.uint8, device=end.device)
    leaves_image = ~in_image.take_along_dim(above, dim=3).all(3) | (end[..., 0] > ELEVATIONS - EDGE_ROWS)
    return endings[classes.max(1).indices].masked_fill(leaves_image, evidence.OPEN)


def _first(mask: Tensor) -> Tensor:
    """The first row (..., 1) at which a mask (..., E) holds, or E."""
    found, row = mask.max(-1, keepdim=True)
    return torch.where(found, row, mask.shape[-1])


def _falls_below(values: Tensor, level: float) -> Tensor:
    """The first row (..., 1), to a fraction, at which values (..., E) do."""
    row = _first(values < level).clamp(1, values.shape[-1] - 1)
    before, after = values.gather(-1, row - 1), values.gather(-1, row)
    return row - 1 + ((before - level) / (before - after).clamp_min(1e-6)).clamp(0, 1)
