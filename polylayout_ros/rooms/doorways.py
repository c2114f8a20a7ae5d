"""Views through doors. From near an opening the network describes the room beyond, right up to the camera.

Other views have seen that opening as a wall. Where a column crosses such a wall, its room begins.
"""

from dataclasses import replace

import cv2
import numpy as np

from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster

CELL = 0.12
DISTANCES = np.arange(0, 4, CELL / 2)  # Along a column. From further off, an opening is seen closed.
SURE_WALL = 0.6  # Views' worth of votes.
LEAST_ROOM = 1.0  # Metres that a column must go on past a wall, or that is just its own end, misjudged.


def past_doorways(scans: list[PlanarScan]) -> list[PlanarScan]:
    raster = Raster.around(scans, CELL)
    # Twice a normal's angle is the same for both faces of a wall, and is opposite for a wall at right angles.
    field = np.zeros((*raster.shape, 2), np.float32)
    for scan in scans:
        doubled = (scan.normal @ [1, 1j]) ** 2 * scan.weight * scan.ends_in_wall * scan.wall_lengths / CELL
        np.add.at(field, raster.index(scan.ends), np.column_stack([doubled.real, doubled.imag]))
    walls = cv2.GaussianBlur(field, (0, 0), 0.8) @ [2, 2j]

    trimmed = []
    for scan in scans:
        crossed = walls[raster.index(scan.origin + DISTANCES[:, None, None] * scan.directions)]
        strength = np.abs(crossed) * (np.cos(np.angle(crossed) - 2 * scan.azimuth) > -0.5)
        strength *= DISTANCES[:, None] < np.minimum(0.7 * scan.ranges, scan.ranges - LEAST_ROOM)
        trimmed.append(replace(scan, start=DISTANCES[strength.argmax(0)] * (strength.max(0) > SURE_WALL)))
    return trimmed
