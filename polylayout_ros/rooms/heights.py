"""The heights of floor and ceiling: first guesses, and which ceilings are still a guess once solved."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from polylayout_ros.geometry.arrays import Array, weighted_median, weighted_medians
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.priors import LOWEST_CEILING, USUAL_CEILING
from polylayout_ros.perception.evidence import CEILING_BORDER, COLUMNS, LOG_SCALE_SIGMA, Scan
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.sharing import CEILING, SURE_CEILING, SolvedRoom

USUAL_CAMERA_HEIGHT = 1.4
NEIGHBOURHOOD = 2.5  # Views that look at spots this far apart probably see the same ceiling.
FEWEST_BORDER_COLUMNS = COLUMNS // 4  # In all views together, of a ceiling that counts as seen.


def median_heights(rooms: Sequence[Prism]) -> tuple[float, float]:
    """Of floor and ceiling."""
    floor_z, ceiling_z = np.median([(room.floor_z, room.ceiling_z) for room in rooms], axis=0)
    return float(floor_z), float(ceiling_z)


def guess_floor(views: TopView, known: Sequence[Prism]) -> float:
    """The floor of the rooms known so far, else the one that the network's own scale implies for a batch of views."""
    if known:
        return median_heights(known)[0]
    camera_z, weight = views.camera_z, views.floor.information / (1 + views.floor.information * LOG_SCALE_SIGMA**2)
    floors = camera_z - views.floor.distance
    floor_z = weighted_median(floors, weight) if weight.any() else camera_z[0] - USUAL_CAMERA_HEIGHT
    return min(floor_z, float(camera_z.min()) - 0.05)


def guess_ceilings(views: TopView, floor_z: float) -> Array:
    """The ceiling's height (V,) for each of a batch of views, agreed among those that look at the same place."""
    log_scale, scale_weight = views.log_scale(floor_z)
    values, wall_tops = views.camera_z + np.exp(log_scale) * [views.ceiling.distance, views.wall_top]
    weights = views.ceiling.information * scale_weight / (views.ceiling.information + scale_weight)
    spots = views.plan_from_camera[:, :2, 3] + views.plan_from_camera[:, :2, 2]
    near = 1 / (1 + (cdist(spots, spots, "sqeuclidean") / NEIGHBOURHOOD**2) ** 2)

    # The 80th percentile, among each view's neighbours, of the height up to which they see wall.
    tops, rank = np.sort(np.where(near > 0.5, wall_tops, np.inf)), 0.8 * ((near > 0.5).sum(1) - 1)
    below, above = (tops[np.arange(len(rank)), whole(rank).astype(int)] for whole in (np.floor, np.ceil))
    lowest = np.maximum(floor_z + LOWEST_CEILING, below + rank % 1 * (above - below) - 0.3)
    usual = np.maximum(max(floor_z + USUAL_CEILING, views.camera_z.max() + 0.3), lowest + 0.4)
    return weighted_medians(
        np.column_stack([np.broadcast_to(values, near.shape), usual]),
        np.column_stack([weights * near * (values > lowest[:, None]), np.ones_like(usual)]),
    )


def is_ceiling_seen(room: SolvedRoom, scans: Sequence[Scan], columns: Sequence[Array]) -> bool:
    """Whether the room's own views measured it. `columns` (C,) are those of each scan that end in the room.

    The solver's information is not proof enough, since it also grows where a ceiling is only pushed out of view.
    """
    borders = sum((scan.precision[CEILING_BORDER, own] > 0).sum() for scan, own in zip(scans, columns, strict=True))
    # A ceiling at the solver's limit is held there, whatever the views say.
    is_free = room.prism.ceiling_z - room.prism.floor_z > LOWEST_CEILING + 0.01
    return bool(is_free and borders >= FEWEST_BORDER_COLUMNS and room.information[CEILING] >= SURE_CEILING**-2)
