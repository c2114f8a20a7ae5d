"""What a floor scan says of a place where a wall may be. Shapes: P points."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.checks.agreement import BEYOND_WALL, SAME_WALL
from polylayout_ros.rooms.planar_scan import PlanarScan

WALL, OPEN_FLOOR = 1, -1
NARROWEST = 3  # Columns. Anything narrower is noise.


class Places(NamedTuple):
    """Where some scans' floor ended at a wall."""

    points: Array  # (P, 2)
    normals: Array  # (P, 2)
    sigmas: Array  # (P,)

    @classmethod
    def of(cls, *scans: PlanarScan) -> "Places":
        parts = ((scan.ends, scan.normal, scan.sigma) for scan in scans)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def subset(self, chosen: Array) -> "Places":
        return Places(*(values[chosen] for values in self))

    def shown_by(self, scan: PlanarScan) -> Array:
        """(P,): WALL, OPEN_FLOOR, or 0 where the scan does not say."""
        column, weight, distance = scan.column_at(*self.points.T)
        squareness = np.abs(((self.points - scan.origin) * self.normals).sum(1)) / distance.clip(1e-3)
        doubt = np.hypot(self.sigmas, scan.sigma[column])
        is_at = scan.ends_in_wall[column] & (np.abs(scan.ranges[column] - distance) * squareness < SAME_WALL + doubt)
        clear = minimum_filter1d((scan.ranges - 2 * scan.sigma) * (scan.weight > 0), NARROWEST)
        is_past = (clear[column] - distance) * squareness > BEYOND_WALL + 2 * self.sigmas
        return np.select([is_past & (weight > 0), is_at & (weight > 0)], [OPEN_FLOOR, WALL], 0)
