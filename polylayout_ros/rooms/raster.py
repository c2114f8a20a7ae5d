"""Adding up the votes of planar scans in square cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import Grid, area_mask
from polylayout_ros.geometry.polar import polar
from polylayout_ros.rooms.planar_scan import BEHIND_WALL, PlanarScan

APEX = 1.0  # A camera may stand this far outside the room that it describes.

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Raster:
    """Square cells over a batch of scans, in their frame."""

    corner: Array  # (2,) the outer corner of cell (0, 0).
    shape: tuple[int, int]  # Rows (y) and columns (x).
    cell: float

    @classmethod
    def around(cls, scans: PlanarScan, cell: float) -> "Raster":
        points = np.concatenate([scans.ends[scans.weight > 0], scans.origin])
        corner = np.floor((points.min(0) - BEHIND_WALL) / cell - 1) * cell
        columns, rows = np.ceil((points.max(0) + BEHIND_WALL - corner) / cell + 1).astype(int)
        return cls(corner, (rows, columns), cell)

    @property
    def centres(self) -> tuple[Array, Array]:
        """x (1, columns) and y (rows, 1)."""
        rows, columns = np.ogrid[: self.shape[0], : self.shape[1]]
        return self.corner[0] + (columns + 0.5) * self.cell, self.corner[1] + (rows + 0.5) * self.cell

    @property
    def points(self) -> Array:
        """(rows, columns, 2): the centres."""
        return np.stack(np.broadcast_arrays(*self.centres), axis=-1)

    def index(self, points: Array) -> tuple[Array, Array]:
        """The row and column of points (..., 2); the nearest cell for those outside."""
        column, row = ((points[..., k] - self.corner[k]) / self.cell for k in (0, 1))
        return row.clip(0, self.shape[0] - 1).astype(int), column.clip(0, self.shape[1] - 1).astype(int)

    def mask(self, area: shapely.Geometry, raster_from_area: Array) -> Array:
        """The cells whose centres are in an area. The rotation (2, 2) takes that into the raster's frame."""
        turned = shapely.transform(area, lambda points: points @ raster_from_area.T)
        return area_mask(Grid(np.broadcast_to(0, self.shape), tuple(self.corner), self.cell), turned)

    def fans(self, scans: PlanarScan, *values: Array) -> Iterator[tuple[Window, Array, Array, list[Array]]]:
        """For each scan: the window of cells that it covers, their distances, and their columns' weights and `values`.

        Values are (V, C). Out of view the weight is 0. The loop keeps each window in the processor's cache.
        """
        reach = (scans.ranges + 2 * BEHIND_WALL) * (scans.weight > 0)
        arms = reach[:, None] * scans.directions.swapaxes(1, 2)
        low = np.transpose(self.index(scans.origin + arms.min(2, initial=0))).tolist()
        high = (np.transpose(self.index(scans.origin + arms.max(2, initial=0))) + 1).tolist()
        tables, (x, y) = np.stack([scans.weight, *values], axis=1, dtype=np.float32), self.centres
        for view, (first, last) in enumerate(scans.azimuth[:, [0, -1]].tolist()):
            rows, columns = map(slice, low[view], high[view])
            east, north = x[:, columns] - scans.origin[view, 0], y[rows] - scans.origin[view, 1]
            column, in_view, distance = polar(east, north, first, last, tables.shape[2])
            weight, *own = (table[column] for table in tables[view])
            yield (rows, columns), distance, weight * in_view, own

    def total_votes(self, scans: PlanarScan) -> Array:
        """(2, rows, columns): views' worth of votes that a cell is inside the room, and that it is just outside."""
        inside, outside = total = np.zeros((2, *self.shape), np.float32)
        # Measured square to the wall, so that a grazing view vouches for as thick a band as any other.
        square = scans.squareness.clip(0.5, 1)
        sharpness, behind = square / (0.03 + 0.5 * scans.sigma), scans.ranges + BEHIND_WALL / square
        values = scans.ranges, sharpness, scans.start, behind, scans.ends_in_wall * scans.exposed
        for window, distance, weight, (ranges, sharpness, start, behind, is_wall) in self.fans(scans, *values):
            side = ((ranges - distance) * sharpness).clip(-1, 1) * weight
            within = side.clip(0, 1)
            inside[window] += within * (distance / APEX).clip(0.2, 1) * (distance >= start)
            outside[window] += (within - side) * is_wall * (distance < behind)
        return total
