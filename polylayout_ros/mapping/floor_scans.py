"""Floor scans as planar scans. They end at a wall's foot, so they are sharp at jambs, and they go on through doors."""

import numpy as np

from polylayout_ros.floorplan.floor_scan import FloorRanges, PlacedScan
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import AT_WALL, BLOCKED, HEADROOMS
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.top_view import FARTHEST, TRUSTED_SIGMA

UNDER_TABLES = GridSettings(robot_height=HEADROOMS[0])


def planar_floor_scan(scan: PlacedScan, mounts: Array, floor_z: float) -> PlanarScan:
    floor = FloorRanges.of(*scan.corrected(mounts[scan.mount]), floor_z, UNDER_TABLES)
    ranges, sigma, ending = floor.far.clip(0, FARTHEST), floor.sigma[::2].clip(0, FARTHEST), floor.ending[::2]
    # Each column's wall runs along the chord between the ends of the columns to either side.
    ends = np.pad(ranges * np.exp(1j * floor.azimuth), 3, "edge")
    outward = np.exp(1j * np.angle(ends[6::2] - ends[:-6:2])) * -1j
    return PlanarScan(
        floor.origin,
        floor.azimuth[::2],
        ranges[::2],
        sigma,
        (ending == AT_WALL) & (ranges[::2] < FARTHEST),
        np.column_stack([outward.real, outward.imag]),
        (ending != BLOCKED) / (1 + (sigma / TRUSTED_SIGMA) ** 2),
    )
