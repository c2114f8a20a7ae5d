"""Point features, as one cue to where two panoramas stand.

They are found on the sides of a cube that is square to the building. From any place, a wall then looks the same but
for its size, so upright SIFT matches over wide baselines. Shapes: K features, M matches, T directions.
"""

from typing import NamedTuple

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import aimed, yaw_rotation
from polylayout_ros.panorama.sphere import crop

SIDE_CAMERA = Camera(400, 300, 130, 130, 199.5, 149.5)
SIDES = np.array([aimed(np.zeros(3), quarter * np.pi / 2)[:3, :3] for quarter in range(4)])
STEEPEST = 0.6  # The sine of an elevation. The patterns of floors and ceilings match anywhere.
PER_SIDE, CONTRAST = 300, 0.012
RATIO = 0.92  # Of the distances to the nearest descriptor and to the next.
RAY_SIGMA, LOG_SIZE_SIGMA = 0.008, 0.2
MOST_SIGMAS = 5  # Off its plane by more, a match would count for under 4e-6.
LEAST_PARALLAX, SAME_SPOT = 0.06, 0.02  # Radians.
SLOPE_COST = 3.0  # In matches. Most cameras are at one height.
_AZIMUTHS, _SLOPES = np.meshgrid(
    np.radians(np.arange(0, 360, 3)), [-0.45, -0.3, -0.18, -0.08, 0, 0.08, 0.18, 0.3, 0.45]
)
_DIRECTIONS = np.stack([np.cos(_AZIMUTHS), np.sin(_AZIMUTHS), _SLOPES], axis=-1).reshape(-1, 3).astype(np.float32)
_DIRECTIONS /= np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


class Side(NamedTuple):
    rays: Array  # (K, 3) unit vectors in the aligned frame.
    sizes: Array  # (K,) on its wall, for each metre that the feature is away.
    descriptors: Array  # (K, 128) unit vectors.


class Baseline(NamedTuple):
    """Where `a` stands as seen from `b`, but for the distance."""

    support: float  # In effect, how many matches agree. By chance it reaches about 4.
    quarters: int  # The turn of b_from_a.
    direction: complex
    points: Array  # (2, M) complex: the matches from above, in the frames of `a` and `b`, if those are one metre apart.


def find_features(image: Array, aligned_from_panorama: Array) -> list[Side]:
    grey = cv2.createCLAHE(3, (16, 8)).apply(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    return [_side(crop(grey, SIDE_CAMERA, aligned_from_panorama.T @ view), view) for view in SIDES]


def find_baseline(a: list[Side], b: list[Side]) -> Baseline:
    return max((_baseline(a, b, quarters) for quarters in range(4)), key=lambda each: each.support)


def _side(image: Array, aligned_from_camera: Array) -> Side:
    sift = cv2.SIFT.create(0, 3, CONTRAST)
    # A keypoint comes once for each of its orientations.
    found = sorted({each.pt: each for each in sift.detect(image)}.values(), key=lambda k: -k.response * k.size**0.5)
    rays = SIDE_CAMERA.rays(np.reshape([each.pt for each in found], (-1, 2))) @ aligned_from_camera.T
    lengths = np.linalg.norm(rays, axis=1)
    kept = np.flatnonzero(np.abs(rays[:, 2]) < STEEPEST * lengths)[:PER_SIDE]
    upright = [found[k] for k in kept]
    for each in upright:
        each.angle = 0
    descriptors = sift.compute(image, upright)[1] if upright else np.zeros((0, 128), np.float32)
    return Side(
        (rays / lengths[:, None])[kept].astype(np.float32),
        (np.array([each.size for each in upright]) / lengths[kept]).astype(np.float32),
        np.sqrt(descriptors / descriptors.sum(1)[:, None].clip(1)),
    )


def _baseline(a: list[Side], b: list[Side], quarters: int) -> Baseline:
    """With the rotation known, the direction is found by trying all."""
    parts = []
    for own, other in zip(a, b[quarters:] + b[:quarters], strict=True):
        mine, theirs = _mutual_nearest(own.descriptors @ other.descriptors.T)
        parts.append((own.rays[mine], other.rays[theirs], own.sizes[mine] / other.sizes[theirs]))
    rays_a, rays_b, further_from_b = map(np.concatenate, zip(*parts, strict=True))
    turned = rays_a @ yaw_rotation(quarters * np.pi / 2).T.astype(np.float32)
    cos_a, cos_b, triple = (_DIRECTIONS @ rays.T for rays in (turned, rays_b, np.cross(turned, rays_b)))  # (T, M)
    # Few directions are near the plane of a match's rays, and on the side where those meet. The rest get no support.
    near = np.flatnonzero((np.abs(triple) < 2**0.5 * MOST_SIGMAS * RAY_SIGMA) & (cos_a < cos_b))
    tried, match = np.divmod(near, len(turned))
    angle_a, angle_b = (np.arccos(cos.take(near).clip(-0.9998, 0.9998)) for cos in (cos_a, cos_b))
    sin_a, sin_b, parallax = np.sin(angle_a), np.sin(angle_b), angle_a - angle_b
    off_plane = triple.take(near) / np.hypot(sin_a, sin_b)
    misfit = (off_plane / RAY_SIGMA) ** 2 + (np.log(sin_a / sin_b / further_from_b[match]) / LOG_SIZE_SIGMA) ** 2
    meet = (parallax > LEAST_PARALLAX) & ((turned * rays_b).sum(1)[match] > np.cos(parallax) - SAME_SPOT)
    fits, share = np.exp(-misfit / 2) * meet, 1 / (turned @ turned.T > np.cos(SAME_SPOT)).sum(1)
    support = np.bincount(tried, fits * share[match], len(_DIRECTIONS)) - SLOPE_COST * np.abs(_DIRECTIONS[:, 2])
    best = support.argmax()
    level, agree = complex(*_DIRECTIONS[best, :2]), (tried == best) & (fits > 0.3)
    ranges = np.array([sin_b[agree], sin_a[agree]]) / np.sin(parallax[agree]) / abs(level)
    points = ranges * (np.array([rays_a, rays_b])[:, match[agree], :2] @ [1, 1j])
    return Baseline(float(support[best]), quarters, level / abs(level), points)


def _mutual_nearest(similarity: Array) -> tuple[Array, Array]:
    if min(similarity.shape) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    own, nearest = np.arange(len(similarity)), similarity.argmax(1)
    best = similarity[own, nearest]
    is_mutual = best >= similarity.max(0)[nearest]
    similarity[own, nearest] = 0
    kept = is_mutual & (1 - best < RATIO**2 * (1 - similarity.max(1)))
    return own[kept], nearest[kept]
