"""Floor scans and the driven path, fused into cells. Rooms play no part, so no mistake about them can free a cell.

Each cell keeps saturating log odds of being free, added up in time order so that later views can overturn earlier ones.
Cells are in square tiles, and only the tiles whose scans or path have changed are fused again.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import minimum_filter1d

from polylayout_ros.cache import Cache
from polylayout_ros.floorplan.floor_scan import AT_OBJECT, AT_WALL, FloorRanges, PlacedScan
from polylayout_ros.floorplan.raster import Slices, disc
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid
from polylayout_ros.geometry.layout import Obstacle
from polylayout_ros.solver.mounts import corrected_poses

TILE = 96  # Cells.
VOTE = 30  # One clear, near view of a cell, in the units of an int8 that saturates at about four.
FREE_VOTES, OCCUPIED_VOTES = 0.05, 0.7
HIT_VOTES = 4.0  # Against a cell in which the floor ends: a thing is far more often overlooked than imagined.
HIT_DEPTH = 0.15  # Metres behind the floor's end that count as occupied. What lies further is hidden, and unknown.
TRUSTED_SIGMA = 0.15  # Metres. An end that is this unsure has half its votes.
TRUSTED_RANGE, FARTHEST = 6.0, 8.0  # Metres. Floor this far has half a vote, since small things go unseen; then none.
SHARP_RANGE, CORNER_COLUMNS = 5.0, 15  # Beyond so many metres, the network rounds a corner off over so many columns.
TABLE_SHARE = 0.6  # Of the height of a robot whose camera looks down on a table: the headroom under that.
SMALLEST_OBSTACLE = 2  # Cells; a smaller one is in the grid, but gets no outline.
SUBCELLS = 4
# The solver's mounts and floor are rounded to these, or each update would place every scan again.
HEIGHT_STEP = 0.004
MOUNT_STEPS = np.array([np.radians(0.1), np.radians(0.1), HEIGHT_STEP])

TileIndex = tuple[int, int]


@dataclass(frozen=True, eq=False)
class _Piece:
    """One scan's votes in one tile."""

    where: Slices
    free: Array  # int8
    on_object: Array  # int8: positive where the floor ends at an object, negative at a wall.
    row: int


class FloorFuser:
    """Fuses one storey, again and again as it grows."""

    def __init__(self, settings: GridSettings) -> None:
        self._settings, self._cache = settings, Cache()

    def fuse(
        self, scans: Sequence[PlacedScan], driven: Array, mounts: Array, floor_z: float | None
    ) -> tuple[tuple[Grid, ...], tuple[Obstacle, ...]]:
        """The tiles, and the outlines of objects.

        Scans are in time order. `driven` (N, 3) is x, y and the trajectory's row, at most a cell apart.
        `floor_z` is for scans that have none of their own.
        """
        settings, cache = self._settings, self._cache
        cache.evict_unused()
        mount_of = [tuple(mount) for mount in (np.rint(mounts / MOUNT_STEPS) * MOUNT_STEPS).tolist()]
        rooms_floor = None if floor_z is None else round(floor_z / HEIGHT_STEP) * HEIGHT_STEP

        pieces: dict[TileIndex, list[_Piece]] = defaultdict(list)
        for scan in scans:
            if (z := rooms_floor if scan.floor_z is None else scan.floor_z) is not None:
                for index, piece in cache(self._pieces, scan, mount_of[scan.mount], z).items():
                    pieces[index].append(piece)
        paths = _driven_by_tile(driven, settings)
        fused = [
            cache(self._tile, index, tuple(pieces[index]), paths.get(index, driven[:0]))
            for index in sorted(pieces.keys() | paths.keys())
        ]
        return tuple(tile for tile, _ in fused if tile), tuple(outline for _, own in fused for outline in own)

    def _pieces(self, scan: PlacedScan, mount: tuple[float, ...], floor_z: float) -> dict[TileIndex, _Piece]:
        pose = corrected_poses(scan.plan_from_camera[None], np.array([mount]))[0]
        first, free, on_object = _votes(scan.scan.ranges(pose, floor_z), self._settings)
        low, high = first // TILE, (first + free.shape[::-1] - 1) // TILE
        pieces = {}
        for index in np.ndindex(*high - low + 1):
            corner = (low + index) * TILE
            start, end = np.maximum(first, corner), np.minimum(first + free.shape[::-1], corner + TILE)
            own, where = (np.s_[start[1] - y : end[1] - y, start[0] - x : end[0] - x] for x, y in (first, corner))
            if free[own].any():
                pieces[tuple((low + index).tolist())] = _Piece(where, free[own].copy(), on_object[own].copy(), scan.row)
        return pieces

    def _tile(self, index: TileIndex, pieces: Sequence[_Piece], driven: Array) -> tuple[Grid | None, list[Obstacle]]:
        settings = self._settings
        last_driven = _last_driven(driven, np.array(index) * TILE, settings)
        # Driving over a cell outweighs all that was seen before, but something may have been put there since.
        free, on_object = np.where(last_driven >= 0, 127, 0).astype(np.int8), np.zeros((TILE, TILE), np.int8)
        for piece in pieces:
            votes = piece.free * (last_driven[piece.where] < piece.row) if len(driven) else piece.free
            free[piece.where] = cv2.add(free[piece.where], votes)
            on_object[piece.where] = cv2.add(on_object[piece.where], piece.on_object)
        cells = np.select([free > FREE_VOTES * VOTE, free < -OCCUPIED_VOTES * VOTE], [FREE, OCCUPIED], UNKNOWN)
        corner = np.array(index) * TILE
        x, y, width, height = cv2.boundingRect((cells != UNKNOWN).view(np.uint8))
        origin = tuple(((corner + np.array([x, y])) * settings.step).tolist())
        tile = Grid(cells[y : y + height, x : x + width].astype(np.int8), origin, settings.resolution)
        return tile if width else None, _outlines((cells == OCCUPIED) & (on_object > 0), corner, settings)


def _votes(scan: FloorRanges, settings: GridSettings) -> tuple[Array, Array, Array]:
    """The (column, row) of the first cell that a scan covers, and from there its `free` and `on_object` votes."""
    reach = np.where(np.isfinite(scan.near), np.minimum(scan.far + HIT_DEPTH, FARTHEST), 0)
    fan = np.vstack([reach[:, None] * np.column_stack([np.cos(scan.azimuth), np.sin(scan.azimuth)]), [0, 0]])
    first, last = (np.floor((scan.origin + end) / settings.step).astype(int) for end in (fan.min(0), fan.max(0)))
    x, y = ((np.arange(first[k], last[k] + 1) + 0.5) * settings.step - scan.origin[k] for k in (0, 1))
    middle, span = (scan.azimuth[0] + scan.azimuth[-1]) / 2, scan.azimuth[-1] - scan.azimuth[0]
    place = ((x + 1j * y[:, None]) * np.exp(-1j * middle)).astype(np.complex64)
    distance, across = np.abs(place), np.angle(place) / span + 0.5
    column = np.rint(across.clip(0, 1) * (len(reach) - 1)).astype(np.intp)
    in_view = (np.abs(across - 0.5) <= 0.5) & (distance < reach[column])

    is_floor = (distance > scan.near[column]) & (distance < _sure_range(scan)[column])
    free = is_floor * _room_overhead(scan, column, distance, settings) / (1 + (distance / TRUSTED_RANGE) ** 2)
    side = np.select([scan.ending == AT_OBJECT, scan.ending == AT_WALL], [1, -1], 0)
    hit = (side / (1 + (scan.sigma / TRUSTED_SIGMA) ** 2))[column] * (distance > scan.far[column] - settings.step / 2)
    free, on_object = (np.rint(VOTE * in_view * v).astype(np.int8) for v in (free - HIT_VOTES * np.abs(hit), hit))
    return first, free, on_object


def _sure_range(scan: FloorRanges) -> Array:
    """(C,) one deviation short of the floor's end. Far away, also no further than the walls in the columns beside."""
    ranges = scan.far - scan.sigma
    beside = minimum_filter1d(np.where(scan.ending == AT_WALL, ranges, np.inf), CORNER_COLUMNS)
    return np.minimum(ranges, beside.clip(SHARP_RANGE))


def _room_overhead(scan: FloorRanges, column: Array, distance: Array, settings: GridSettings) -> Array:
    """How sure it is, from 0 to 1, that the robot fits above some floor. Floor under a table is seen, but not free.

    One image does not say how far along its ray an object is. One that ends the floor most likely stands there, so
    the floor before it counts by the share of the robot that is seen to fit. One that overhangs may be anywhere.
    """
    share = (scan.camera_height + distance * scan.headroom_slope[column]) / settings.height_for(scan.camera_height)
    least = np.select([scan.ending == AT_OBJECT, scan.headroom_slope < 0], [0, TABLE_SHARE], 0.99)[column]
    return ((share - least) / (1 - least)).clip(0, 1)


def _driven_by_tile(driven: Array, settings: GridSettings) -> dict[TileIndex, Array]:
    """The (column, row, trajectory row) of the driven cells from which the footprint reaches into each tile."""
    cells = np.column_stack([np.floor(driven[:, :2] / settings.step), driven[:, 2]]).astype(np.int64)
    margin = len(disc(settings.clearance, settings.resolution)) // 2
    steps = np.unique([*range(-margin, margin, TILE), margin])
    touched = np.concatenate([(cells[:, :2] + [x, y]) // TILE for x in steps for y in steps]) @ [1, 1j]
    by_tile = {}
    for index in np.unique(touched):
        near = (touched == index).reshape(len(steps) ** 2, -1).any(0)
        by_tile[int(index.real), int(index.imag)] = cells[near]
    return by_tile


def _last_driven(cells: Array, corner: Array, settings: GridSettings) -> Array:
    """(TILE, TILE): the last row of the trajectory at which the footprint covered each cell; negative if none."""
    footprint = disc(settings.clearance, settings.resolution)
    margin = len(footprint) // 2
    rows = np.full((TILE + 2 * margin,) * 2, -2, np.float32)
    np.maximum.at(rows, tuple((cells[:, :2].astype(int) - corner + margin).T[::-1]), cells[:, 2])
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
