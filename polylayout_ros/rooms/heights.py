"""The heights of floor and ceiling: first guesses, and which ceilings are still a guess once solved."""

from collections.abc import Sequence

import numpy as np

from polylayout_ros.geometry.arrays import Array, weighted_median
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


def guess_floor(views: Sequence[TopView], known: Sequence[Prism]) -> float:
    """The floor of the rooms known so far, else the one that the network's own scale implies."""
    if known:
        return median_heights(known)[0]
    camera_z, drop, weight = _floors(views)
    weight = weight / (1 + weight * LOG_SCALE_SIGMA**2)
    floor_z = weighted_median(camera_z - drop, weight) if weight.any() else camera_z[0] - USUAL_CAMERA_HEIGHT
    return min(floor_z, float(camera_z.min()) - 0.05)


def guess_ceilings(views: Sequence[TopView], floor_z: float) -> Array:
    """The ceiling's height (V,) for each view, agreed among the views that look at the same place."""
    poses = np.array([view.plan_from_camera for view in views])
    values, weights, wall_tops = np.array([_ceiling(view, floor_z) for view in views]).T
    spots = poses[:, :2, 3] + poses[:, :2, 2]
    guesses = []
    for near in 1 / (1 + (np.linalg.norm(spots[:, None] - spots, axis=-1) / NEIGHBOURHOOD) ** 4):
        lowest = max(floor_z + LOWEST_CEILING, np.quantile(wall_tops[near > 0.5], 0.8) - 0.3)
        usual = max(floor_z + USUAL_CEILING, lowest + 0.4, poses[:, 2, 3].max() + 0.3)
        guesses.append(weighted_median(np.append(values, usual), np.append(weights * near * (values > lowest), 1)))
    return np.array(guesses)


def is_ceiling_seen(room: SolvedRoom, scans: Sequence[Scan], columns: Sequence[Array]) -> bool:
    """Whether the room's own views measured it. `columns` (C,) are those of each scan that end in the room.

    The solver's information is not proof enough, since it also grows where a ceiling is only pushed out of view.
    """
    borders = sum((scan.precision[CEILING_BORDER, own] > 0).sum() for scan, own in zip(scans, columns, strict=True))
    # A ceiling at the solver's limit is held there, whatever the views say.
    is_free = room.prism.ceiling_z - room.prism.floor_z > LOWEST_CEILING + 0.01
    return bool(is_free and borders >= FEWEST_BORDER_COLUMNS and room.information[CEILING] >= SURE_CEILING**-2)


def _floors(views: Sequence[TopView]) -> Array:
    """(3, V): each camera's z, how far below it the network puts the floor, and the weight of that."""
    return np.array([(view.camera_z, view.floor.distance, view.floor.information) for view in views]).T


def _ceiling(view: TopView, floor_z: float) -> tuple[float, float, float]:
    """One view's height of the ceiling, its weight, and the height up to which the view sees wall."""
    log_scale, scale_weight = view.log_scale(floor_z)
    scale, by_ceiling = np.exp(log_scale), view.ceiling.information
    return (
        view.camera_z + scale * view.ceiling.distance,
        by_ceiling * scale_weight / (by_ceiling + scale_weight),
        view.camera_z + scale * view.wall_top,
    )
