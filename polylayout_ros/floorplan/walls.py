"""The building without its furniture, as a grid: closed except at doors, and free where a room's floor was in view."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components

from polylayout_ros.cache import Cache
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.raster import Extent, Slices, corners, crop, grown, line_mask, path_mask
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid, area_mask
from polylayout_ros.geometry.layout import Layout, Room

BORDER = 0.5  # Metres of grid kept beyond the walls and the footprint.
GUESS_REACH = 0.5  # An unseen wall is drawn within this many metres of free floor.
DOOR_REACH = 1.0  # A wall further than this many metres from a door is not the door's wall.
WIDEST_MARGIN = 0.15  # Metres that a wall is moved into its room, however unsure it is.
WIDE_OPENING, JAMB_DOUBT = 2.0, 0.15  # Metres; and the share of such an opening, at each end, that is not cut.
STRAY = 100.0  # Metres from all the rest of a map.
HALF_STOREY = 1.5  # A path further than this many metres from a storey's floor is on another storey.


@dataclass(eq=False)
class _Layers:
    """The masks that add up to a plan, each the size of the grid."""

    driven: Array  # The middle of the driven path.
    footprint: Array
    indoors: Array
    free: Array
    walls: Array
    guessed_walls: Array
    doorways: Array


class _Gap(NamedTuple):
    where: Slices
    cells: Array
    joins_rooms: bool


def rasterise_walls(
    layout: Layout,
    settings: GridSettings,
    previous: Grid | None = None,
    storey: int = 0,
    cache: Cache | None = None,
    also_covers: Sequence[Array] = (),
) -> Grid | None:
    """As `plan.rasterise`. The grid `also_covers` some sets of points (N, 2)."""
    rooms = layout.rooms_on(storey)
    paths = paths_on_storey(layout, storey) if rooms else []
    if not (parts := [*(room.polygon for room in rooms.values()), *paths, *also_covers]):
        return None if previous is None else blank_grid(corners(previous), settings, previous)
    kept = _not_stray(parts, settings)
    rooms, paths = dict(compress(rooms.items(), kept)), list(compress(paths, kept[len(rooms) :]))
    cache = cache or Cache()
    doors = [door for door in layout.doors if (door.open or door.crossed) and door.rooms[0] in rooms]
    low, high = _box([*compress(parts, kept), *(door.ends for door in doors)])
    border = settings.clearance + settings.wall_thickness + BORDER
    grid = blank_grid(np.array([low - border, high + border]), settings, previous)

    driven = path_mask(grid, paths, cache)
    footprint = grown(driven, settings.clearance, grid.resolution)
    layers = _Layers(driven, footprint, *np.zeros((5, *grid.cells.shape), bool))
    extent = Extent.of(grid)
    gaps = []
    for door in doors:
        room, beyond = rooms[door.rooms[0]], None if door.rooms[1] is None else rooms.get(door.rooms[1])
        gaps.append(cache(_door_gap, door.ends, door.crossed, room, beyond, extent, settings))
    for gap in gaps:
        layers.doorways[gap.where] |= gap.cells
    for room in rooms.values():
        where = cache(_surroundings, room, extent, settings)[0]
        masks = cache(_room_masks, room, extent, driven[where], layers.doorways[where], settings)
        for layer, mask in zip((layers.indoors, layers.free, layers.guessed_walls, layers.walls), masks, strict=True):
            layer[where] |= mask
    for gap in gaps:
        if gap.joins_rooms:
            layers.free[gap.where] |= gap.cells
            jambs = cache(_jambs, gap.cells, footprint[gap.where], settings)
            layers.walls[gap.where] |= jambs & ~layers.indoors[gap.where]
    for partition in layout.partitions:
        if partition.room in rooms:
            where, part = crop(extent.blank, partition.ends, partition.thickness + grid.resolution)
            layers.walls[where] |= area_mask(part, partition.shape) | line_mask(part, [partition.ends])

    free = layers.free | footprint
    walls = layers.walls | (layers.guessed_walls & grown(free, GUESS_REACH, grid.resolution))
    grid.cells[free] = FREE
    grid.cells[walls & ~layers.doorways & ~footprint] = OCCUPIED
    return grid


def floor_height(layout: Layout, storey: int) -> float:
    return float(np.median([room.floor_z for room in layout.rooms_on(storey).values()] or [0.0]))


def paths_on_storey(layout: Layout, storey: int) -> list[Array]:
    """The driven stretches of a storey that has rooms, each (N, 2)."""
    floor_z = floor_height(layout, storey)
    return [path[:, :2] for path in layout.paths if len(path) and abs(path[len(path) // 2, 2] - floor_z) < HALF_STOREY]


def _not_stray(parts: list[Array], settings: GridSettings) -> Array:
    """Which sets of points to draw: all if they fit one grid, else the largest group. A bad pose may leave strays."""
    if settings.allows(*(np.ptp(_box(parts), axis=0) + 2 * settings.growth) / settings.resolution):
        return np.ones(len(parts), bool)
    boxes = shapely.envelope([shapely.multipoints(part) for part in parts])
    group = connected_components(shapely.dwithin(boxes[:, None], boxes[None], STRAY))[1]
    return group == np.bincount(group, shapely.area(boxes)).argmax()


def _box(parts: Sequence[Array]) -> Array:
    """The least and the greatest corner (2, 2) around some sets of points."""
    return np.transpose([(values.min(), values.max()) for values in np.concatenate(parts).T])


def blank_grid(points: Array, settings: GridSettings, previous: Grid | None) -> Grid:
    """An unknown grid that holds points (N, 2), and that covers `previous` too if it can."""
    step = settings.step
    low = np.floor((points.min(0) - settings.growth) / step)
    high = np.ceil((points.max(0) + settings.growth) / step)
    if previous is not None and previous.resolution == settings.resolution:
        old_low, _, old_high, _ = np.round(corners(previous) / step)
        if (points / step > old_low - 0.5).all() and (points / step < old_high + 0.5).all():
            low, high = old_low, old_high
        if settings.allows(*np.maximum(high, old_high) - np.minimum(low, old_low)):
            low, high = np.minimum(low, old_low), np.maximum(high, old_high)
    columns, rows = high - low
    if not settings.allows(columns, rows):
        raise InputError(
            f"a floor plan of {columns * step:.0f} x {rows * step:.0f} m is too large at {settings.resolution} m a "
            "cell: check that poses are in metres, or raise grid.resolution or grid.max_cells"
        )
    x, y = (low * step).tolist()
    return Grid(np.full((int(rows), int(columns)), UNKNOWN, np.int8), (x, y), settings.resolution)


def near_seen_walls(room: Room, extent: Extent, settings: GridSettings) -> tuple[Slices, Array]:
    """The cells that the room's measured walls can occupy, as opposed to its guessed ones."""
    where, part = _surroundings(room, extent, settings)
    walls = room.walls[[wall.is_known for wall in room.quality]] if room.quality else room.walls
    return where, grown(line_mask(part, walls), settings.wall_thickness + 2 * part.resolution, part.resolution)


def _margins(room: Room) -> Array:
    return np.minimum([wall.sigma for wall in room.quality] or np.zeros(len(room.walls)), WIDEST_MARGIN)


def _surroundings(room: Room, extent: Extent, settings: GridSettings) -> tuple[Slices, Grid]:
    return crop(extent.blank, room.polygon, settings.clearance + settings.wall_thickness + 2 * extent.resolution)


def _room_masks(
    room: Room, extent: Extent, driven: Array, doorways: Array, settings: GridSettings
) -> tuple[Array, ...]:
    """Within its surroundings: the room's floor, the free part of that, all its walls, and those that were seen."""
    part = _surroundings(room, extent, settings)[1]
    # Each wall is moved in by its standard deviation, so that an error seldom frees a real wall.
    doubtful = shapely.union_all(shapely.buffer(shapely.linestrings(room.walls), _margins(room), cap_style="square"))
    inside = area_mask(part, room.shape.difference(doubtful))
    free = inside if room.seen_floor is None else inside & area_mask(part, room.seen_floor)

    # Where the robot has brushed a wall, the wall bends round its footprint, so that the room stays closed.
    driven = driven & inside & ~grown(doorways, settings.clearance, part.resolution)
    floor = inside | grown(driven, settings.clearance, part.resolution)
    walls = grown(floor | area_mask(part, room.shape), settings.wall_thickness, part.resolution) & ~floor
    return inside, free, walls, walls & near_seen_walls(room, extent, settings)[1]


def _door_gap(
    ends: Array, crossed: bool, room: Room, beyond: Room | None, extent: Extent, settings: GridSettings
) -> _Gap:
    outline = _gap_corners(_safe_ends(ends, room), crossed, [room, beyond] if beyond else [room], settings)
    where, part = crop(extent.blank, outline, 2 * settings.clearance)
    return _Gap(where, area_mask(part, shapely.Polygon(outline)), beyond is not None)


def _jambs(gap: Array, footprint: Array, settings: GridSettings) -> Array:
    """The lining of a door between two rooms, so that it does not open into the space between them."""
    return grown(gap | footprint & grown(gap, 2 * settings.clearance, settings.resolution), 0.0, settings.resolution)


def _safe_ends(ends: Array, room: Room) -> Array:
    """Open leaves and glass panels beside a wide opening look like more of it, so its outer parts stay shut.

    An end in a corner of the room has no jamb to mistake. A true layout, which has no `quality`, is taken as it is.
    """
    span = ends[1] - ends[0]
    if np.hypot(*span) < WIDE_OPENING or not room.quality:
        return ends
    has_jamb = np.linalg.norm(ends[:, None] - room.polygon, axis=-1).min(1) > 0.25
    return ends + JAMB_DOUBT * np.outer(has_jamb * [1, -1], span)


def _gap_corners(ends: Array, crossed: bool, rooms: list[Room], settings: GridSettings) -> Array:
    """The corners (4, 2) of the rectangle that a door cuts through the drawn walls of both its rooms."""
    middle, span = ends.mean(0), ends[1] - ends[0]
    heading = np.arctan2(span[1], span[0])
    along, across = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
    half_width = max(np.hypot(*span) / 2, settings.clearance if crossed else 0.0)

    depths = [0.0]
    for room in rooms:
        walls = room.walls
        runs = walls[:, 1] - walls[:, 0]
        parallel = np.abs(runs @ along) > np.abs(runs @ across)
        distances = np.where(parallel, shapely.distance(shapely.linestrings(walls), shapely.Point(middle)), np.inf)
        nearest = distances.argmin()
        if distances[nearest] < DOOR_REACH:
            (start, _), run = walls[nearest], runs[nearest]
            face = (start + run * ((middle - start) @ along) / (run @ along) - middle) @ across
            inward, thickness = np.sign(run @ along), max(settings.wall_thickness, 1.5 * settings.resolution)
            depths += [face + inward * _margins(room)[nearest], face - inward * thickness]
    near, far = min(depths) - settings.resolution, max(depths) + settings.resolution
    outline = np.array([[-half_width, near], [half_width, near], [half_width, far], [-half_width, far]])
    return middle + outline @ np.stack([along, across])
