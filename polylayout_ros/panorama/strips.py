"""What the layout network makes of a panorama, unrolled into a strip round the horizon.

The network sees five ordinary pinhole crops, so that all it knows of photographs carries over. Everything that is
learnt for panoramas starts from the strip, and can so be trained without running the encoder again.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import aimed, level_from_camera
from polylayout_ros.geometry.sightlines import COLUMNS, as_complex, column_azimuths
from polylayout_ros.panorama.sphere import crop, directions, sample
from polylayout_ros.perception.evidence import CEILING_BORDER, FLOOR_BORDER, FloorScan, NotIndoorsError
from polylayout_ros.perception.floor_scans import floor_scans
from polylayout_ros.perception.network import PATCH, Prediction
from polylayout_ros.perception.perceiver import NOT_INDOORS, OUTDOORS_LOGIT, NetworkInput, Perceiver
from polylayout_ros.perception.segments import detect_segments
from polylayout_ros.rooms.heights import guess_ceilings
from polylayout_ros.rooms.top_view import top_views
from polylayout_ros.solver.mounts import Mounts
from polylayout_ros.solver.observation import Observation

ROWS = 72
TOP, BOTTOM = np.pi / 4, np.pi / 4 - ROWS * 2 * np.pi / COLUMNS  # Elevations of the strip's edges.
CROPS, CROP_PATCHES, CROP_PITCH = 5, 20, np.radians(-8)
_SIDE = CROP_PATCHES * PATCH
CROP_CAMERA = Camera(_SIDE, _SIDE, 135, 135, (_SIDE - 1) / 2, (_SIDE - 1) / 2)
_CROP_YAWS = np.arange(CROPS) * 2 * np.pi / CROPS
LOW_PITCH, _LOW_YAWS, _LOW_SIDE = np.radians(-35), np.arange(4) * np.pi / 2 + np.pi / 4, 11 * PATCH
LOW_CAMERA = CROP_CAMERA.resized(_LOW_SIDE, _LOW_SIDE)
_SEGMENTS = 50

# The rows of Strip.scan. Lengths are logs, in camera heights; a normal is along the ray and to its left.
SCAN_ROWS = REACH, DOUBT, ALONG, LEFT, IS_WALL, EXPOSED, FLOOR, FLOOR_TRUST, CEILING, CEILING_TRUST, RISE = range(11)


class Strip(NamedTuple):
    """In the aligned frame. Batches have further dimensions in front."""

    tokens: Tensor  # (192, ROWS / 4, COLUMNS / 4) the encoder's, as the decoder takes them in.
    pixels: Tensor  # (13, ROWS, COLUMNS) bytes: two rows of colour; floor, ceiling, four seen classes; in a crop.
    scan: Tensor  # (SCAN_ROWS, COLUMNS)
    height: Tensor  # () of the camera above the floor, in metres.


def row_elevations(count: int = ROWS) -> Array:
    return TOP + (np.arange(count) + 0.5) * (BOTTOM - TOP) / count


@torch.inference_mode()
def unroll(
    image: Array, aligned_from_panorama: Array, height: float, perceiver: Perceiver
) -> tuple[Strip, list[Observation], list[tuple[FloorScan, Array]]]:
    """The strip, the crops as the solver takes them, and their floor scans. Raises NotIndoorsError."""
    poses = np.array([aimed(np.array([0, 0, height]), yaw, CROP_PITCH) for yaw in _CROP_YAWS])
    crops = [crop(image, CROP_CAMERA, aligned_from_panorama.T @ pose[:3, :3]) for pose in poses]
    tokens, prediction, evidence = perceiver.infer(
        [
            NetworkInput(pixels, CROP_CAMERA.unit_intrinsics, pose, detect_segments(pixels, CROP_CAMERA, _SEGMENTS))
            for pixels, pose in zip(crops, poses, strict=True)
        ]
    )
    if prediction.outdoors.mean() > OUTDOORS_LOGIT:
        raise NotIndoorsError(f"it {NOT_INDOORS}")
    observations = [Observation(own, pose) for own, pose in zip(evidence, poses, strict=True)]
    tokens = perceiver.project(tokens).mT.unflatten(2, (CROP_PATCHES, CROP_PATCHES))
    shares = torch.cat([prediction.face.softmax(1)[:, :2], prediction.seen.softmax(1)[:, 1:]], dim=1)
    rays = directions(column_azimuths(4 * COLUMNS), row_elevations(4 * ROWS)) @ aligned_from_panorama
    colours = cv2.resize(sample(image, rays), (COLUMNS, 2 * ROWS), interpolation=cv2.INTER_AREA)
    pixels = [
        torch.tensor(colours).unflatten(0, (ROWS, 2)).permute(1, 3, 0, 2).flatten(0, 1),
        (255 * _stitched(shares.cpu(), poses, 1)).round().byte(),
    ]
    scan = torch.tensor(_scan(observations, height)).float()
    strip = Strip(_stitched(tokens.cpu(), poses, 4)[:-1].half(), torch.cat(pixels), scan, torch.tensor(height))
    return strip, observations, _floor_scans(prediction, poses, CROP_CAMERA)


@torch.inference_mode()
def look_down(image: Array, aligned_from_panorama: Array, perceiver: Perceiver) -> list[tuple[FloorScan, Array]]:
    """Scans of the floor that is too near for the strip's crops, each with its aligned_from_camera (3, 3)."""
    poses = np.array([aimed(np.zeros(3), yaw, LOW_PITCH) for yaw in _LOW_YAWS])
    crops = [crop(image, LOW_CAMERA, aligned_from_panorama.T @ pose[:3, :3]) for pose in poses]
    inputs = [
        NetworkInput(pixels, LOW_CAMERA.unit_intrinsics, pose, np.zeros((0, 2, 2)))
        for pixels, pose in zip(crops, poses, strict=True)
    ]
    return _floor_scans(perceiver.infer(inputs).prediction, poses, LOW_CAMERA)


def _floor_scans(prediction: Prediction, poses: Array, camera: Camera) -> list[tuple[FloorScan, Array]]:
    views = [level_from_camera(pose) for pose in poses], [camera.unit_intrinsics] * len(poses)
    scans = floor_scans(prediction, *(prediction.ground.new_tensor(np.array(each)) for each in views))
    return list(zip(scans, poses[:, :3, :3], strict=True))


def _nearest_crop(azimuth: Array) -> Array:
    return np.cos(azimuth[:, None] - _CROP_YAWS).argmax(1)


def _stitched(maps: Tensor, poses: Array, stride: int) -> Tensor:
    """The crops' maps (CROPS, D, h, w) as one (D + 1, rows, columns), whose last layer marks what lies in a crop."""
    azimuth = column_azimuths(COLUMNS // stride)
    owner, rays = _nearest_crop(azimuth), directions(azimuth, row_elevations(ROWS // stride))
    strip = torch.empty(maps.shape[1] + 1, *rays.shape[:2])
    for index, pose in enumerate(poses):
        grid = torch.tensor((CROP_CAMERA.project(rays[:, owner == index] @ pose[:3, :3]) + 0.5) * 2 / _SIDE - 1).float()
        values = functional.grid_sample(maps[index, None], grid[None], padding_mode="border", align_corners=False)[0]
        strip[..., owner == index] = torch.cat([values, grid.abs().amax(-1)[None] < 1])
    return strip


def _scan(observations: list[Observation], height: float) -> Array:
    azimuth, unrolled = column_azimuths(), np.zeros((len(SCAN_ROWS), COLUMNS))
    views = top_views(observations, Mounts.exact())
    for index, (view, ceiling_z) in enumerate(zip(unstack(views), guess_ceilings(views, 0.0), strict=True)):
        scan, rays, precision = view.scan(0.0, ceiling_z), view.evidence.scan.rays, view.evidence.scan.precision
        reach, normal = scan.ranges.clip(0.1), as_complex(scan.normal) * np.exp(-1j * scan.azimuth)
        rows = [np.log(reach / height), np.log((scan.sigma / reach).clip(0.01, 1)) / 2 + 1, normal.real, normal.imag]
        rows += [scan.ends_in_wall, view.exposed]
        for border in (FLOOR_BORDER, CEILING_BORDER):
            rise = np.abs(rays[border] @ view.plan_from_camera[2, :3]).clip(0.03, 0.99)
            rows += [-np.log(np.tan(np.arcsin(rise))) * (precision[border] > 0), precision[border] / 500]
        rows.append(np.full_like(reach, np.log(max(ceiling_z / height - 1, 0.1))))
        own = _nearest_crop(azimuth) == index
        unrolled[:, own] = [np.interp(azimuth[own], scan.azimuth, row, period=2 * np.pi) for row in rows]
    return unrolled
