"""The occupancy grid, laid out as in nav_msgs/OccupancyGrid."""

from dataclasses import dataclass

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array

UNKNOWN, FREE, OCCUPIED = -1, 0, 100


@dataclass(frozen=True, eq=False)
class Grid:
    cells: Array  # (rows, columns) int8; row 0 has the lowest y.
    origin: tuple[float, float]  # The outer corner of cell (0, 0), metres.
    resolution: float  # Metres per cell.

    def scaled(self, factor: float) -> "Grid":
        return Grid(self.cells, (factor * self.origin[0], factor * self.origin[1]), factor * self.resolution)


def area_mask(grid: Grid, area: shapely.Geometry) -> Array:
    """The cells whose centres are in the area.

    A scanline fill: OpenCV's takes in every cell that an edge touches, and shapely's test of each cell is slow.
    """
    rows, columns = grid.cells.shape
    points, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(area)), return_index=True)
    x, y = ((points - grid.origin) / grid.resolution - 0.5).T
    above = np.arange(rows)[:, None] < y
    row, edge = np.nonzero((above[:, 1:] != above[:, :-1]) & (ring[1:] == ring[:-1]))
    crossing = x[edge] + (row - y[edge]) * np.diff(x)[edge] / np.diff(y)[edge]
    toggles = np.zeros((rows, columns + 1), np.uint8)
    np.bitwise_xor.at(toggles, (row, np.ceil(crossing).clip(0, columns).astype(int)), 1)
    return np.bitwise_xor.accumulate(toggles[:, :-1], axis=1).view(bool)
