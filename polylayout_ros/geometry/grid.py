"""The occupancy grid, laid out as in nav_msgs/OccupancyGrid."""

from dataclasses import dataclass

from polylayout_ros.geometry.arrays import Array

UNKNOWN, FREE, OCCUPIED = -1, 0, 100


@dataclass(frozen=True, eq=False)
class Grid:
    cells: Array  # (rows, columns) int8; row 0 has the lowest y.
    origin: tuple[float, float]  # The outer corner of cell (0, 0), metres.
    resolution: float  # Metres per cell.

    def scaled(self, factor: float) -> "Grid":
        return Grid(self.cells, (factor * self.origin[0], factor * self.origin[1]), factor * self.resolution)
