"""Adding up the votes of planar scans in square cells."""

from dataclasses import dataclass

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.rooms.planar_scan import BEHIND_WALL, PlanarScan


@dataclass(frozen=True)
class Raster:
    """Square cells over some scans, in their frame."""

    corner: Array  # (2,) the outer corner of cell (0, 0).
    shape: tuple[int, int]  # Rows (y) and columns (x).
    cell: float

    @classmethod
    def around(cls, scans: list[PlanarScan], cell: float) -> "Raster":
        points = np.concatenate([np.vstack([scan.ends[scan.weight > 0], scan.origin]) for scan in scans])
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
        cells = np.floor((points - self.corner) / self.cell).astype(int)
        return cells[..., 1].clip(0, self.shape[0] - 1), cells[..., 0].clip(0, self.shape[1] - 1)

    def columns_of(self, scan: PlanarScan) -> tuple[tuple[slice, slice], tuple[Array, Array, Array]]:
        """The window of cells that a scan covers, and `PlanarScan.column_at` there."""
        fan = np.vstack([(scan.ends + 2 * BEHIND_WALL * scan.directions)[scan.weight > 0], scan.origin])
        rows, columns = (slice(cells.min(), cells.max() + 1) for cells in self.index(fan))
        x, y = self.centres
        return (rows, columns), scan.column_at(x[:, columns], y[rows])

    def total_votes(self, scans: list[PlanarScan]) -> Array:
        """(2, rows, columns): inside, and just outside."""
        total = np.zeros((2, *self.shape), np.float32)
        for scan in scans:
            (rows, columns), seen = self.columns_of(scan)
            total[:, rows, columns] += scan.votes(*seen)
        return total
