"""Is a photo set in metres? Structure from motion gives no scale, but the network knows roughly how big rooms are.

Points matched between images are triangulated in the poses' unit, and compared with the network's distances.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.perception.evidence import CEILING, FLOOR, WALL, Evidence
from polylayout_ros.perception.network import STRUCTURE
from polylayout_ros.perception.perceiver import Perceiver
from polylayout_ros.perception.segments import grey_thumbnail

MOST_IMAGES, MOST_PAIRS = 1000, 12
LEAST_PARALLAX_RAD, MOST_MISS_RAD = np.radians(3), np.radians(0.2)
AGREEMENT = 0.2  # In log ratio.
FEWEST_POINTS, FEWEST_PAIRS = 8, 2


def metres_per_unit(frames: Sequence[Frame], perceiver: Perceiver) -> float | None:
    """Roughly, for frames in a z-up world; None if too few points can be triangulated."""
    frames = frames[:: len(frames) // MOST_IMAGES + 1]
    poses = np.array([frame.world_from_camera for frame in frames])
    pairs = _pairs(poses)
    features = cache(lambda view: _features(frames[view]))
    looks = dict(
        zip(views := sorted({*np.ravel(pairs)}), perceiver.look([frames[view] for view in views]), strict=True)
    )
    estimates = []
    for first, second in pairs:
        if isinstance(look := looks[first], InputError) or isinstance(looks[second], InputError):
            continue
        rays, distance = _triangulate(features(first), features(second), poses[second, :3, 3] - poses[first, :3, 3])
        ratios = _log_distance(look.evidence, poses[first] @ look.camera_from_upright, rays) - np.log(distance)
        if (estimate := _consensus(ratios[np.isfinite(ratios)], FEWEST_POINTS)) is not None:
            estimates.append(estimate)
    estimate = _consensus(np.array(estimates), FEWEST_PAIRS)
    return None if estimate is None else float(np.exp(estimate))


def _consensus(values: Array, fewest: int) -> float | None:
    """The middle of the densest cluster, if that holds most of the values."""
    near = np.abs(values[:, None] - values) < AGREEMENT
    if len(values) < fewest or near.sum(1).max() < max(fewest, 0.6 * len(values)):
        return None
    return float(np.median(values[near[near.sum(1).argmax()]]))


def _pairs(poses: Array) -> list[tuple[int, int]]:
    """Views that look the same way from a modest distance apart."""
    centres, forward = poses[:, :3, 3], poses[:, :3, 2]
    apart = np.linalg.norm(centres[:, None] - centres, axis=-1)
    if not (moved := apart > 1e-6).any():
        return []
    merit = np.where(moved, forward @ forward.T - 0.3 * apart / np.median(apart[moved]), -np.inf)
    best = np.argsort(-merit.max(1))
    pairs = {
        (min(view, other), max(view, other)): None for view, other in zip(best, merit.argmax(1)[best], strict=True)
    }
    return list(pairs)[:MOST_PAIRS]


def _features(frame: Frame) -> tuple[Array, Array]:
    """Unit rays (N, 3) in the world, and their descriptors."""
    grey, camera = grey_thumbnail(frame.load_image(), frame.camera)
    points, descriptors = cv2.ORB.create(1000, fastThreshold=8).detectAndCompute(grey, None)
    rays = camera.rays(np.reshape([point.pt for point in points], (-1, 2))) @ frame.world_from_camera[:3, :3].T
    return rays / np.linalg.norm(rays, axis=1, keepdims=True), descriptors


def _triangulate(first: tuple[Array, Array], second: tuple[Array, Array], baseline: Array) -> tuple[Array, Array]:
    """The first view's rays (N, 3) to the points that both see, and the distances (N,) along them."""
    if not len(first[0]) or not len(second[0]):
        return np.zeros((0, 3)), np.zeros(0)
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first[1], second[1])
    a, b = first[0][[m.queryIdx for m in matches]], second[0][[m.trainIdx for m in matches]]
    normal = np.cross(a, b)
    sine = np.linalg.norm(normal, axis=1).clip(1e-9)
    along_a, along_b = ((np.cross(baseline, ray) * normal).sum(1) / sine**2 for ray in (b, a))
    sound = (sine > LEAST_PARALLAX_RAD) & (
        np.abs(normal @ baseline) / sine < MOST_MISS_RAD * np.minimum(along_a, along_b)
    )
    return a[sound], along_a[sound]


def _log_distance(evidence: Evidence, world_from_camera: Array, rays: Array) -> Array:
    """The network's log distance along rays (N, 3) of the world; not finite where they meet anything but structure."""
    scan, rotation = evidence.scan, world_from_camera[:3, :3]
    points = scan.rays[: WALL + 1] @ rotation.T * np.exp(scan.log_distance)[..., None]
    ranges = np.linalg.norm(points[WALL, :, :2], axis=1)
    column = (rays[:, :2] @ (points[WALL, :, :2] / ranges[:, None]).T).argmax(1)
    level = np.where(rays[:, 2] > 0, CEILING, FLOOR)
    to_level = np.where(scan.precision[level, column] > 0, np.abs(points[level, column, 2] / rays[:, 2]), np.inf)
    to_wall = np.where(scan.precision[WALL, column] > 0, ranges[column] / np.linalg.norm(rays[:, :2], axis=1), np.inf)

    in_camera = rays @ rotation
    position = in_camera[:, :2] / in_camera[:, 2:] * evidence.intrinsics[:2] + evidence.intrinsics[2:]
    x, y = (position.clip(0, 0.999) * evidence.seen.shape[:0:-1]).astype(int).T
    return np.where(evidence.seen[STRUCTURE, y, x] > 80, np.log(np.minimum(to_level, to_wall)), np.inf)
