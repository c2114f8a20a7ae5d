"""How far the scans of a solved wall lie from it.

The solver takes its columns as independent, but views from one place repeat the network's errors. So each place counts
as one measurement, whose deviation is the scatter of its scans. That is wide where the network is in doubt.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.uncertainty import PLACE

# A column that ends further off than these metres, and this share of its range, saw something else.
NEAR, NEAR_SHARE = 0.25, 0.2
LEAST_SCATTER = 0.01  # Metres.
FEWEST_COLUMNS = 3


def with_scatter(room: SolvedRoom, views: Sequence[TopView]) -> SolvedRoom:
    """The room, with its walls' deviations widened."""
    walls, scans = room.prism.walls, [view.scan(room.prism.floor_z, room.prism.ceiling_z) for view in views]
    ends, normals, ranges, shown = (
        np.concatenate(parts)
        for parts in zip(*((s.ends, s.normal, s.ranges, s.ends_in_wall & (s.weight > 0)) for s in scans), strict=True)
    )
    places = np.unique(np.round([scan.origin / PLACE for scan in scans]) @ [1, 1j], return_inverse=True)[1]
    outward, span = outward_normals(walls), walls[:, 1] - walls[:, 0]
    offset = ends[:, None] - walls[:, 0]  # (N, W, 2)
    along, miss = (offset * span).sum(2) / np.square(span).sum(1).clip(1e-9), np.abs((offset * outward).sum(2))
    miss = np.where((along >= 0) & (along <= 1) & (normals @ outward.T > 0.3), miss, np.inf)
    used = shown & (miss.min(1) < NEAR + NEAR_SHARE * ranges)

    index = np.repeat(places, len(scans[0].ranges))[used], miss.argmin(1)[used]
    count, squares = np.zeros((2, places.max() + 1, len(walls)))
    np.add.at(count, index, 1)
    np.add.at(squares, index, np.square(miss.min(1)[used]) + LEAST_SCATTER**2)
    information = np.where(count >= FEWEST_COLUMNS, count / squares.clip(1e-9), 0).sum(0)
    return replace(room, wall_sigma=np.hypot(room.wall_sigma, np.where(information > 0, information, np.inf) ** -0.5))
