"""Drawing on a Grid. A mask is a (rows, columns) bool array; a cell belongs to a shape that holds its centre."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import cv2
import numpy as np

from polylayout_ros.cache import Cache
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import UNKNOWN, Grid

Slices = tuple[slice, slice]


class Extent(NamedTuple):
    """Where a grid lies, without its cells."""

    shape: tuple[int, ...]
    origin: tuple[float, float]
    resolution: float

    @classmethod
    def of(cls, grid: Grid) -> "Extent":
        return cls(grid.cells.shape, grid.origin, grid.resolution)

    @property
    def blank(self) -> Grid:
        """A grid that takes no memory, to measure by."""
        return Grid(np.broadcast_to(np.int8(UNKNOWN), self.shape), self.origin, self.resolution)


def cell_of(grid: Grid, points: Array) -> Array:
    """Points (..., 2) to their (column, row), which may be off the grid."""
    return np.floor((points - np.array(grid.origin)) / grid.resolution).astype(np.int32)


def centre_of(grid: Grid, cells: Array) -> Array:
    """(column, row) pairs (..., 2) to points."""
    return (cells + 0.5) * grid.resolution + np.array(grid.origin)


def corners(grid: Grid) -> Array:
    """The four outer corners, (4, 2)."""
    rows, columns = grid.cells.shape
    return np.array([[0, 0], [columns, 0], [columns, rows], [0, rows]]) * grid.resolution + np.array(grid.origin)


def crop(grid: Grid, points: Array, margin: float) -> tuple[Slices, Grid]:
    """The part of the grid within `margin` metres of the box round points (N, 2), and where it lies in the grid."""
    size = grid.cells.shape[::-1]
    low = cell_of(grid, points.min(0) - margin).clip(0, size)
    high = (cell_of(grid, points.max(0) + margin) + 1).clip(0, size)
    where = np.s_[low[1] : high[1], low[0] : high[0]]
    x, y = centre_of(grid, low - 0.5).tolist()
    return where, Grid(grid.cells[where], (x, y), grid.resolution)


def line_mask(grid: Grid, lines: Iterable[Array]) -> Array:
    """The cells along polylines, each (N, 2), joined side to side. A line of one point marks its cell."""
    mask = np.zeros(grid.cells.shape, np.uint8)
    if len(lines := [line if len(line) > 1 else line.repeat(2, 0) for line in lines]):
        cells, ends = cell_of(grid, np.concatenate(lines)), list(accumulate(map(len, lines), initial=0))
        cv2.polylines(mask, [cells[a:b] for a, b in pairwise(ends)], isClosed=False, color=1, lineType=cv2.LINE_4)
    return mask.view(bool)


def path_mask(grid: Grid, paths: Sequence[Array], cache: Cache) -> Array:
    """As `line_mask`, for a robot's stretches. Only the last of those grows, so the others are drawn once."""
    past = np.concatenate([np.zeros((0, 2)), *paths[:-1]])
    return cache(_joined_lines_mask, Extent.of(grid), past, tuple(map(len, paths[:-1]))) | line_mask(grid, paths[-1:])


def _joined_lines_mask(extent: Extent, points: Array, lengths: Sequence[int]) -> Array:
    return line_mask(extent.blank, np.split(points, np.cumsum(lengths, dtype=int))[:-1])


def distance_to(mask: Array, resolution: float) -> Array:
    """Metres from each cell to the nearest cell of the mask."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * resolution


def grown(mask: Array, radius: float, resolution: float) -> Array:
    """The cells within `radius` metres of the mask, and at least its eight neighbours."""
    return cv2.dilate(np.ascontiguousarray(mask).view(np.uint8), disc(radius, resolution)).view(bool)


@lru_cache
def disc(radius: float, resolution: float) -> Array:
    """A kernel for `cv2.dilate`."""
    reach = max(radius / resolution, 1.5) + 1e-6
    steps = np.arange(-int(reach), int(reach) + 1)
    return (np.hypot(steps, steps[:, None]) <= reach).view(np.uint8)
