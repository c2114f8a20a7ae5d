"""Floor scans as planar scans. They end at a wall's foot, so they are sharp at jambs, and they go on through doors."""

from collections.abc import Sequence

import numpy as np

from polylayout_ros.floorplan.floor_scan import FloorRanges, PlacedScan, corrected_scans
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array, stack
from polylayout_ros.geometry.sightlines import as_points
from polylayout_ros.perception.evidence import AT_WALL, BLOCKED, HEADROOMS
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.top_view import FARTHEST, TRUSTED_SIGMA

UNDER_TABLES = GridSettings(robot_height=HEADROOMS[0])


def planar_floor_scan(scan: PlacedScan, mounts: Array, floor_z: float) -> PlanarScan:
    return _planar(FloorRanges.of(*scan.corrected(mounts[scan.mount]), floor_z, UNDER_TABLES))


def planar_floor_scans(scans: Sequence[PlacedScan], mounts: Array, floor_z: float) -> PlanarScan:
    """A batch."""
    floors, poses = corrected_scans(scans, mounts[[scan.mount for scan in scans]])
    return _planar(FloorRanges.of(stack(floors), poses, floor_z, UNDER_TABLES))


def _planar(floor: FloorRanges) -> PlanarScan:
    ranges, sigma, ending = floor.far.clip(0, FARTHEST), floor.sigma[..., ::2].clip(0, FARTHEST), floor.ending[..., ::2]
    # Each column's wall runs along the chord between the ends of the columns to either side.
    ends, columns = ranges * np.exp(1j * floor.azimuth), np.arange(0, ranges.shape[-1], 2)
    chord = ends.take(columns + 3, -1, mode="clip") - ends.take(columns - 3, -1, mode="clip") + 1e-12
    return PlanarScan(
        floor.origin,
        floor.azimuth[..., ::2],
        ranges[..., ::2],
        sigma,
        (ending == AT_WALL) & (ranges[..., ::2] < FARTHEST),
        as_points(-1j * chord / np.abs(chord)),
        (ending != BLOCKED) / (1 + (sigma / TRUSTED_SIGMA) ** 2),
        np.ones_like(sigma),
        np.zeros_like(sigma),
    )
