"""How far the scans of a solved wall lie from it.

The solver takes its columns as independent, but views from one place repeat the network's errors. So each place counts
as one measurement, whose deviation is the scatter of its scans. That is wide where the network is in doubt.
"""

from dataclasses import replace

import numpy as np

from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.uncertainty import PLACE

# A column that ends further off than these metres, and this share of its range, saw something else.
NEAR, NEAR_SHARE = 0.25, 0.2
LEAST_SCATTER = 0.01  # Metres.
FEWEST_COLUMNS = 3


def with_scatter(room: SolvedRoom, scans: PlanarScan) -> SolvedRoom:
    """The room, with its walls' deviations widened by a batch of its scans."""
    walls, shown = room.prism.walls, scans.ends_in_wall & (scans.weight > 0)
    places = scans.places(PLACE)
    outward, span = outward_normals(walls), walls[:, 1] - walls[:, 0]
    per_metre = span / np.square(span).sum(1, keepdims=True).clip(1e-9)
    along, miss = (axis @ scans.ends[shown].T - (axis * walls[:, 0]).sum(1)[:, None] for axis in (per_metre, outward))
    miss = np.where(
        (along >= 0) & (along <= 1) & (outward @ scans.normal[shown].T > 0.3), np.abs(miss), np.inf
    )  # (W, N)
    least = miss.min(0)
    used = least < NEAR + NEAR_SHARE * scans.ranges[shown]

    index, size = (places[np.nonzero(shown)[0]] * len(walls) + miss.argmin(0))[used], (places.max() + 1) * len(walls)
    count, squares = np.bincount(index, minlength=size), np.bincount(index, least[used] ** 2 + LEAST_SCATTER**2, size)
    information = np.where(count >= FEWEST_COLUMNS, count / squares.clip(1e-9), 0).reshape(-1, len(walls)).sum(0)
    return replace(room, wall_sigma=np.hypot(room.wall_sigma, np.where(information > 0, information, np.inf) ** -0.5))
