"""First guesses at the heights of floor and ceiling."""

from collections.abc import Sequence

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.evidence import CEILING, FLOOR, WALL, Scan
from polylayout_ros.solver.orientation import Mounts
from polylayout_ros.solver.packing import Sight
from polylayout_ros.solver.step import LOG_SCALE_SIGMA
from polylayout_ros.solver.topology import LOWEST_CEILING
from polylayout_ros.solver.topview import heights, scale_from_height, weighted_median

USUAL_CEILING = 2.6  # Metres above the floor, for rooms whose ceiling no view shows.
USUAL_CAMERA_HEIGHT = 1.4
FEWEST_VIEWS, WORST_HEIGHT = 5, 2.5  # The network is seldom out by this factor, and hardly ever in most views.
NEIGHBOURHOOD = 2.5  # Views that look at spots this far apart probably see the same ceiling.


def guess_floor(sights: Sequence[Sight], mounts: Mounts, known: Sequence[Prism]) -> float:
    """The floor of the rooms known so far, else the one that the network's own scale implies."""
    if known:
        return float(np.median([room.floor_z for room in known]))
    scans, poses = [sight.evidence.scan for sight in sights], mounts.true_poses(sights)
    drop, weight = np.array([_distance(scan, pose, FLOOR) for scan, pose in zip(scans, poses, strict=True)]).T
    weight = weight / (1 + weight * LOG_SCALE_SIGMA**2)
    floor_z = weighted_median(poses[:, 2, 3] - drop, weight) if weight.any() else poses[0, 2, 3] - USUAL_CAMERA_HEIGHT
    return min(floor_z, float(poses[:, 2, 3].min()) - 0.05)


def check_floor(sights: Sequence[Sight], floor_z: float) -> None:
    """Refuse a floor that is nowhere near where the images put it, since it sets the size of every room."""
    drop, weight = np.array([_distance(sight.evidence.scan, sight.plan_from_camera, FLOOR) for sight in sights]).T
    height = np.array([sight.plan_from_camera[2, 3] for sight in sights])[weight > 0] - floor_z
    if len(height) >= FEWEST_VIEWS and abs(np.median(np.log(height.clip(1e-3) / drop[weight > 0]))) > np.log(
        WORST_HEIGHT
    ):
        raise InputError(
            f"the camera is {np.median(height):.2f} m above the floor by its poses, but about "
            f"{np.median(drop[weight > 0]):.1f} m by its images: check floor_z, the camera's TF, and the poses' unit"
        )


def guess_ceilings(sights: Sequence[Sight], mounts: Mounts, floor_z: float) -> Array:
    """The ceiling's height (V,) for each view, agreed among the views that look at the same place."""
    poses = mounts.true_poses(sights)
    values, weights, wall_tops = np.array(
        [_ceiling(s.evidence.scan, p, floor_z) for s, p in zip(sights, poses, strict=True)]
    ).T
    spots = poses[:, :2, 3] + poses[:, :2, 2]
    guesses = []
    for near in 1 / (1 + (np.linalg.norm(spots[:, None] - spots, axis=-1) / NEIGHBOURHOOD) ** 4):
        lowest = max(floor_z + LOWEST_CEILING, np.quantile(wall_tops[near > 0.5], 0.8) - 0.3)
        usual = max(floor_z + USUAL_CEILING, lowest + 0.4, poses[:, 2, 3].max() + 0.3)
        guesses.append(weighted_median(np.append(values, usual), np.append(weights * near * (values > lowest), 1)))
    return np.array(guesses)


def _ceiling(scan: Scan, plan_from_camera: Array, floor_z: float) -> tuple[float, float, float]:
    """One view's height of the ceiling, its weight, and the height up to which the view sees wall."""
    log_scale, by_floor = scale_from_height(scan, plan_from_camera, FLOOR, floor_z)
    scale_weight = by_floor + LOG_SCALE_SIGMA**-2
    scale, camera_z = np.exp(log_scale * by_floor / scale_weight), plan_from_camera[2, 3]
    rise, by_ceiling = _distance(scan, plan_from_camera, CEILING)
    tops = np.exp(heights(scan, plan_from_camera, CEILING)[0][-len(scan.normal) :]) * (scan.precision[WALL] > 0)
    return (
        camera_z + scale * rise,
        by_ceiling * scale_weight / (by_ceiling + scale_weight),
        camera_z + scale * np.quantile(tops, 0.7),
    )


def _distance(scan: Scan, plan_from_camera: Array, level: int) -> tuple[float, float]:
    """From the camera to the FLOOR or CEILING at the network's scale, and one over the variance of its log."""
    values, weights = heights(scan, plan_from_camera, level)
    return float(np.exp(weighted_median(values, weights))), float(weights.sum() / 8) * (weights.sum() > 1)
