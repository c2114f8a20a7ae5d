"""The floor plan that Nav2 drives on: closed except at doors, and free only where the floor was seen or driven."""

from dataclasses import dataclass

import numpy as np
import shapely
from pydantic import Field

from polylayout_ros.config import SettingsGroup
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid
from polylayout_ros.geometry.layout import Door, Layout, Room
from polylayout_ros.mapping.raster import area_mask, corners, crop, grown, line_mask

MAX_SIDE = 32767  # Cells; Nav2 refuses a longer side.
BORDER = 0.5  # Metres of grid kept beyond the walls and the footprint.
GUESS_REACH = 0.5  # An unseen wall is drawn within this many metres of free floor.
DOOR_REACH = 1.0  # A wall further than this many metres from a door is not the door's wall.
WIDEST_MARGIN = 0.15  # Metres that a wall is moved into its room, however unsure it is.
WIDE_OPENING, JAMB_DOUBT = 2.0, 0.15  # Metres; and the share of such an opening, at each end, that is not cut.
HALF_STOREY = 1.5  # A path further than this many metres from a storey's floor is on another storey.


class GridSettings(SettingsGroup):
    """The occupancy floor plan."""

    resolution: float = Field(0.05, ge=0.005, le=1.0)
    """The side of a cell, in metres."""
    robot_radius: float = Field(0.22, gt=0, le=2.0)
    """Nav2's robot_radius, in metres: this much is kept clear round the driven path."""
    wall_thickness: float = Field(0.1, gt=0, le=1.0)
    """How thick walls are drawn, outward from their inner face, in metres."""
    growth: float = Field(4.0, ge=0, le=100.0)
    """Spare metres added on each side when the grid must grow, since each resize empties Nav2's obstacle layer."""
    max_cells: int = Field(25_000_000, gt=0)
    """The most cells in a grid; a larger one is refused."""

    @property
    def clearance(self) -> float:
        """Half the width of a gap that stays open when Nav2 inflates it, in metres."""
        return self.robot_radius + self.resolution


@dataclass(eq=False)
class _Layers:
    """The masks that add up to a plan, each the size of the grid."""

    trail: Array  # The middle of the driven path.
    footprint: Array
    indoors: Array
    free: Array
    walls: Array
    guessed_walls: Array
    doorways: Array


def rasterise(layout: Layout, settings: GridSettings, previous: Grid | None = None, storey: int = 0) -> Grid | None:
    """Draw one storey. The bounds stay those of `previous` for as long as everything fits in them.

    With no rooms the result is None, or all unknown if there is a `previous` to replace.
    """
    rooms = {room_id: room for room_id, room in layout.rooms.items() if room.storey == storey}
    if not rooms:
        return None if previous is None else blank_grid(corners(previous), settings, previous)
    paths = paths_on_storey(layout, storey)
    doors = [door for door in layout.doors if (door.open or door.crossed) and door.rooms[0] in rooms]
    points = np.concatenate([room.polygon for room in rooms.values()] + paths + [door.ends for door in doors])
    border = settings.clearance + settings.wall_thickness + BORDER
    grid = blank_grid(np.array([points.min(0) - border, points.max(0) + border]), settings, previous)

    trail = line_mask(grid, paths)
    footprint = grown(trail, settings.clearance, grid.resolution)
    layers = _Layers(trail, footprint, *np.zeros((5, *grid.cells.shape), bool))
    gaps = [_gap(door, rooms, settings) for door in doors]
    for gap in gaps:
        where, part = crop(grid, gap, 0.0)
        layers.doorways[where] |= area_mask(part, shapely.Polygon(gap))
    for room in rooms.values():
        _draw_room(room, grid, layers, settings)
    for door, gap in zip(doors, gaps, strict=True):
        if door.rooms[1] in rooms:
            _draw_passage(gap, grid, layers, settings)

    free = layers.free | footprint
    walls = layers.walls | (layers.guessed_walls & grown(free, GUESS_REACH, grid.resolution))
    grid.cells[free] = FREE
    grid.cells[walls & ~layers.doorways & ~footprint] = OCCUPIED
    return grid


def floor_height(layout: Layout, storey: int) -> float:
    return float(np.median([room.floor_z for room in layout.rooms.values() if room.storey == storey] or [0.0]))


def paths_on_storey(layout: Layout, storey: int) -> list[Array]:
    """The driven stretches of a storey that has rooms, each (N, 2)."""
    floor_z = floor_height(layout, storey)
    return [path[:, :2] for path in layout.paths if len(path) and abs(np.median(path[:, 2]) - floor_z) < HALF_STOREY]


def blank_grid(points: Array, settings: GridSettings, previous: Grid | None) -> Grid:
    """An unknown grid that holds points (N, 2), and that is never smaller than `previous`."""
    # Nav2 wants the origin to be a multiple of the resolution as the message carries it, in float32.
    step = float(np.float32(settings.resolution))
    low = np.floor((points.min(0) - settings.growth) / step)
    high = np.ceil((points.max(0) + settings.growth) / step)
    if previous is not None and previous.resolution == settings.resolution:
        old_low, _, old_high, _ = np.round(corners(previous) / step)
        if (points / step > old_low - 0.5).all() and (points / step < old_high + 0.5).all():
            low, high = old_low, old_high
        low, high = np.minimum(low, old_low), np.maximum(high, old_high)
    columns, rows = high - low
    if not (columns * rows <= settings.max_cells and max(columns, rows) <= MAX_SIDE):
        raise InputError(
            f"a floor plan of {columns * step:.0f} x {rows * step:.0f} m is too large at {settings.resolution} m a "
            "cell: check that poses are in metres, or raise grid.resolution or grid.max_cells"
        )
    x, y = (low * step).tolist()
    return Grid(np.full((int(rows), int(columns)), UNKNOWN, np.int8), (x, y), settings.resolution)


def near_seen_walls(room: Room, grid: Grid, settings: GridSettings) -> Array:
    """The cells that the room's measured walls can occupy, as opposed to its guessed ones."""
    walls = room.walls[[wall.is_seen for wall in room.quality]] if room.quality else room.walls
    return grown(line_mask(grid, walls), settings.wall_thickness + 2 * grid.resolution, grid.resolution)


def _margins(room: Room) -> Array:
    return np.minimum([wall.sigma for wall in room.quality] or np.zeros(len(room.walls)), WIDEST_MARGIN)


def _draw_room(room: Room, grid: Grid, layers: _Layers, settings: GridSettings) -> None:
    where, part = crop(grid, room.polygon, settings.clearance + settings.wall_thickness + 2 * grid.resolution)
    # Each wall is moved in by its standard deviation, so that an error seldom frees a real wall.
    doubtful = shapely.union_all(shapely.buffer(shapely.linestrings(room.walls), _margins(room), cap_style="square"))
    inside = area_mask(part, room.shape.difference(doubtful))
    layers.indoors[where] |= inside
    layers.free[where] |= inside if room.seen_floor is None else inside & area_mask(part, room.seen_floor)

    # Where the robot has brushed a wall, the wall bends round its footprint, so that the room stays closed.
    trail = layers.trail[where] & inside & ~grown(layers.doorways[where], settings.clearance, grid.resolution)
    floor = inside | grown(trail, settings.clearance, grid.resolution)
    walls = grown(floor | area_mask(part, room.shape), settings.wall_thickness, grid.resolution) & ~floor
    layers.guessed_walls[where] |= walls
    layers.walls[where] |= walls & near_seen_walls(room, part, settings)


def _draw_passage(gap: Array, grid: Grid, layers: _Layers, settings: GridSettings) -> None:
    """Free a door between two rooms, and line it with jambs so that it does not open into the space between them."""
    where, part = crop(grid, gap, 2 * settings.clearance)
    passage = area_mask(part, shapely.Polygon(gap))
    layers.free[where] |= passage
    passage |= layers.footprint[where] & grown(passage, 2 * settings.clearance, grid.resolution)
    layers.walls[where] |= grown(passage, 0.0, grid.resolution) & ~layers.indoors[where]


def _safe_ends(door: Door, room: Room) -> Array:
    """Open leaves and glass panels beside a wide opening look like more of it, so its outer parts stay shut.

    An end in a corner of the room has no jamb to mistake. A true layout, which has no `quality`, is taken as it is.
    """
    span = door.ends[1] - door.ends[0]
    if np.hypot(*span) < WIDE_OPENING or not room.quality:
        return door.ends
    has_jamb = np.linalg.norm(door.ends[:, None] - room.polygon, axis=-1).min(1) > 0.25
    return door.ends + JAMB_DOUBT * np.outer(has_jamb * [1, -1], span)


def _gap(door: Door, rooms: dict[str, Room], settings: GridSettings) -> Array:
    """The corners (4, 2) of the rectangle that a door cuts through the drawn walls of both its rooms."""
    ends = _safe_ends(door, rooms[door.rooms[0]])
    middle, span = ends.mean(0), ends[1] - ends[0]
    heading = np.arctan2(span[1], span[0])
    along, across = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
    half_width = max(np.hypot(*span) / 2, settings.clearance if door.crossed else 0.0)

    depths = [0.0]
    for room in (rooms[room_id] for room_id in door.rooms if room_id in rooms):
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
