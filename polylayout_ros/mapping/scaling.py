"""Is a photo set in metres? Structure from motion gives no scale, but the network knows roughly how far walls are.

Between two views of one wall, the wall comes nearer by as many metres as the camera moves towards it in units.
"""

from collections.abc import Sequence

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.perception.evidence import WALL
from polylayout_ros.solver.carving import OUTWARD
from polylayout_ros.solver.orientation import Mounts, common_yaw, view_yaws
from polylayout_ros.solver.packing import Sight

FEWEST_SLICES = 10
RANGE_SIGMA = 0.1  # Of the network's distance to a wall, as a share of it.
NEIGHBOURS = 9  # Only views this near in rank are likely to share a wall.
SCALES = np.geomspace(1e-4, 1e3, 240)
FEWEST_PAIRS, LEAST_SHARE = 6, 0.3
METRE_FAVOUR = 1.6  # Views of different walls agree by chance at some scale, so another unit must win clearly.


def metres_per_unit(sights: Sequence[Sight]) -> float | None:
    """Roughly, for views in a z-up world; None if they have moved too little to tell."""
    yaws, weights, _ = view_yaws(sights, Mounts.exact())
    room_from_plan = yaw_rotation(-common_yaw(yaws, weights))
    poses = np.array([sight.plan_from_camera for sight in sights])
    centres = poses[:, :3, 3] @ room_from_plan[:2].T
    distances = np.array([_wall_distances(sight, room_from_plan) for sight in sights])

    apart = np.linalg.norm(centres[:, None] - centres, axis=-1)
    reach = np.sort(apart, axis=1)[:, : max(NEIGHBOURS, len(sights) // 3) + 1].max(1)
    first, second = np.nonzero(np.triu(apart <= reach, 1))
    moved = (centres[second] - centres[first]) @ OUTWARD.T
    nearer = distances[first] - distances[second]
    noise = RANGE_SIGMA * np.hypot(distances[first], distances[second])
    moved, nearer, noise = (values[np.isfinite(nearer)] for values in (moved, nearer, noise))

    # A pair is evidence on a scale if it shows a clear change, or if that scale says that it should.
    expected = SCALES[:, None] * moved
    telling = (np.abs(nearer) > 2 * noise) | (np.abs(expected) > 2 * noise)
    agrees = telling & (np.abs(expected - nearer) < 1.5 * noise) & (np.abs(nearer) > noise)
    best = np.argmax(
        agrees.sum(1) / (telling.sum(1) + FEWEST_PAIRS) * np.where(np.abs(np.log(SCALES)) < 0.3, METRE_FAVOUR, 1)
    )
    if agrees[best].sum() < max(FEWEST_PAIRS, LEAST_SHARE * telling[best].sum()):
        return None
    return float(np.median(nearer[agrees[best]] / moved[agrees[best]]))


def _wall_distances(sight: Sight, room_from_plan: Array) -> Array:
    """(4,) metres to the main wall in each of the OUTWARD directions; NaN where there is none in view."""
    scan, room_from_camera = sight.evidence.scan, room_from_plan @ sight.plan_from_camera[:3, :3]
    points = scan.rays[WALL] * np.exp(scan.log_distance[WALL, :, None]) @ room_from_camera[:2].T @ OUTWARD.T
    facing = (scan.normal @ room_from_camera[:2].T @ OUTWARD.T > 0.8) & (scan.precision[WALL, :, None] > 0)
    return np.array(
        [np.median(d[own]) if own.sum() >= FEWEST_SLICES else np.nan for d, own in zip(points.T, facing.T, strict=True)]
    )
