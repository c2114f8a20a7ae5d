"""Floor scans and the driven path, fused into cells. Rooms play no part, so no mistake about them can free a cell.

Each cell keeps saturating log odds of being free, added up in time order so that later views can overturn earlier ones.
Cells are in square tiles, and only the tiles whose scans or path have changed are fused again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from polylayout_ros.cache import Cache
from polylayout_ros.floorplan.floor_scan import FloorRanges, PlacedScan
from polylayout_ros.floorplan.raster import Slices, disc
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.votes import VOTE, Votes, cell_votes
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid
from polylayout_ros.geometry.layout import Obstacle
from polylayout_ros.geometry.steps import LONGEST_STEP, SQUARE, StepGrid, Steps, squares_near
from polylayout_ros.solver.mounts import HEIGHT, STEPS, rounded

TILE = 96  # Cells.
FREE_VOTES, OCCUPIED_VOTES = 0.05, 0.7
LIKELY_FREE = 1  # In tiles only: seen as floor, but near a wall that may be nearer than it looked.
SMALLEST_OBSTACLE = 2  # Cells; a smaller one is in the grid, but gets no outline.
SUBCELLS = 4

TileIndex = tuple[int, int]


@dataclass(frozen=True, eq=False)
class _Piece:
    """One scan's votes in one tile."""

    where: Slices
    votes: Votes
    row: int
    earlier_rows: tuple[int, ...]


class FloorFuser:
    """Fuses one storey, again and again as it grows."""

    def __init__(self, settings: GridSettings) -> None:
        self._settings, self._cache = settings, Cache()

    def fuse(
        self, scans: Sequence[PlacedScan], driven: StepGrid, mounts: Array, floor_z: float | None
    ) -> tuple[tuple[Grid, ...], tuple[Obstacle, ...]]:
        """The tiles, and the outlines of objects.

        Scans are in time order. `floor_z` is for scans that have none of their own.
        """
        cache, side = self._cache, TILE * self._settings.step
        cache.evict_unused()
        # The solver's mounts and floor are rounded, or each update would place every scan again.
        mount_of = [tuple(mount) for mount in rounded(mounts).tolist()]
        rooms_floor = None if floor_z is None else round(floor_z / STEPS[HEIGHT]) * STEPS[HEIGHT]

        pieces: dict[TileIndex, list[_Piece]] = defaultdict(list)
        for scan in scans:
            if (z := rooms_floor if scan.floor_z is None else scan.floor_z) is not None:
                for index, piece in cache(self._pieces, scan, mount_of[scan.mount], z).items():
                    pieces[index].append(piece)
        fused, reach = [], self._settings.clearance + 2 * self._settings.step
        for index in sorted(pieces.keys() | cache(_tiles_near, tuple(driven.squares), reach, side)):
            steps = driven.near([side * (index[k] + end) for end in (0, 1) for k in (0, 1)], reach)
            fused.append(cache(self._tile, index, tuple(pieces[index]), steps))
        return tuple(tile for tile, _ in fused if tile), tuple(outline for _, own in fused for outline in own)

    def _pieces(self, scan: PlacedScan, mount: tuple[float, ...], floor_z: float) -> dict[TileIndex, _Piece]:
        ranges = FloorRanges.of(*scan.corrected(np.array(mount)), floor_z, self._settings)
        first, votes = cell_votes(ranges, self._settings)
        beyond = first + votes.free.shape[::-1]
        low, high = first // TILE, (beyond - 1) // TILE
        pieces = {}
        for index in np.ndindex(*high - low + 1):
            corner = (low + index) * TILE
            start, end = np.maximum(first, corner), np.minimum(beyond, corner + TILE)
            own, where = (np.s_[start[1] - y : end[1] - y, start[0] - x : end[0] - x] for x, y in (first, corner))
            if votes.free[own].any():
                part = Votes(*(layer[own].copy() for layer in votes))
                pieces[tuple((low + index).tolist())] = _Piece(where, part, scan.row, scan.earlier_rows)
        return pieces

    def _tile(
        self, index: TileIndex, pieces: Sequence[_Piece], steps: Sequence[Steps]
    ) -> tuple[Grid | None, list[Obstacle]]:
        settings, corner = self._settings, np.array(index) * TILE
        latest = (last_driven := _last_driven(steps, index, settings)).max()
        # Driving over a cell outweighs all that was seen before, but something may have been put there since.
        free, on_object = np.where(last_driven >= 0, 127, 0).astype(np.int8), np.zeros((TILE, TILE), np.int8)
        last_hit, is_sure = np.full((TILE, TILE), -1, np.int32), last_driven >= 0
        for piece in pieces:
            total, hit, objects = free[piece.where], last_hit[piece.where], on_object[piece.where]
            votes = piece.votes.free
            if latest >= piece.row:
                votes = votes * (last_driven[piece.where] < piece.row)
            # Else what has gone, and was seen from where the robot no longer goes, would outlast any number of laps.
            for row in piece.earlier_rows:
                cv2.add(total, votes * ((votes > 0) & (hit < row) & (total < 0)), total)
            cv2.add(total, votes, total)
            cv2.add(objects, piece.votes.on_object, objects)
            is_sure[piece.where] |= piece.votes.is_sure
            hit[votes < 0] = piece.row
        is_free, is_occupied = free > FREE_VOTES * VOTE, free < -OCCUPIED_VOTES * VOTE
        cells = np.select([is_free & is_sure, is_free, is_occupied], [FREE, LIKELY_FREE, OCCUPIED], UNKNOWN)
        x, y, width, height = cv2.boundingRect((cells != UNKNOWN).view(np.uint8))
        origin = tuple(((corner + np.array([x, y])) * settings.step).tolist())
        tile = Grid(cells[y : y + height, x : x + width].astype(np.int8), origin, settings.resolution)
        return tile if width else None, _outlines((cells == OCCUPIED) & (on_object > 0), corner, settings)


def indoors(obstacles: Sequence[Obstacle], rooms: Sequence[shapely.Geometry]) -> tuple[Obstacle, ...]:
    """The edge of a table, taken for its foot, may land beyond the wall behind it."""
    counts = np.array([len(each.polygon) for each in obstacles], int)
    corners = np.concatenate([np.zeros((0, 2)), *(each.polygon for each in obstacles)])
    middles = shapely.points(np.add.reduceat(corners, np.cumsum(counts) - counts) / counts[:, None])
    inside = shapely.STRtree(rooms).query(middles, "within")[0]
    return tuple(obstacles[index] for index in np.unique(inside))


def _tiles_near(squares: Sequence[tuple[int, int]], reach: float, side: float) -> set[TileIndex]:
    """Those that the footprint can reach into from some squares of a StepGrid."""
    boxes = ([SQUARE * (square[k] + end) for end in (0, 1) for k in (0, 1)] for square in squares)
    return {index for box in boxes for index in squares_near(box, reach + LONGEST_STEP, side)}


def _last_driven(steps: Sequence[Steps], index: TileIndex, settings: GridSettings) -> Array:
    """(TILE, TILE): the last row of the trajectory at which the footprint covered each cell; negative if none."""
    places, numbers = Steps.joined(steps).places(settings.resolution)
    footprint = disc(settings.clearance, settings.resolution)
    margin = len(footprint) // 2
    rows = np.full((TILE + 2 * margin,) * 2, -2, np.float32)
    column, row = np.floor(places.T / settings.step).astype(int) - TILE * np.array(index)[:, None] + margin
    within = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < len(rows))
    np.maximum.at(rows.ravel(), (row * len(rows) + column)[within], numbers[within].astype(np.float32))
    return cv2.dilate(rows, footprint)[margin:-margin, margin:-margin]


def _outlines(mask: Array, corner: Array, settings: GridSettings) -> list[Obstacle]:
    joined = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    # A contour runs through the centres of pixels, so each cell is made several, or a thin object would have no area.
    fine = cv2.resize(joined, None, fx=SUBCELLS, fy=SUBCELLS, interpolation=cv2.INTER_NEAREST)
    obstacles = []
    for contour in cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        ring = cv2.approxPolyDP(contour, SUBCELLS / 2, closed=True)[::-1, 0]
        if cv2.contourArea(ring) >= SMALLEST_OBSTACLE * SUBCELLS**2:
            obstacles.append(Obstacle(((ring + 0.5) / SUBCELLS + corner) * settings.step))
    return obstacles
