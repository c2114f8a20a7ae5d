"""From chains of walls to polygons. A room that is open is closed round the floor that was seen, with unseen walls."""

from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array, take, weighted_median
from polylayout_ros.geometry.manhattan import Outline, Prism
from polylayout_ros.geometry.priors import LOWEST_CEILING
from polylayout_ros.geometry.sightlines import COLUMNS, NO_WALL, as_complex, as_points
from polylayout_ros.panorama.layout.reconstruction import Reconstruction
from polylayout_ros.panorama.walls import Chains
from polylayout_ros.rooms.carving import CELL, carve
from polylayout_ros.rooms.overlaps import without_overlaps
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.rooms.top_view import FARTHEST
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.topology import repair
from polylayout_ros.solver.uncertainty import UNSEEN_SIGMA

SNAP = 3 * CELL
GLIMPSE = 20  # Columns. Less of a room, from one place, may as well be a mirror or a window.
SURE_BEYOND = 0.35  # Metres. So may a room that is seen only through openings, and with a greater deviation.
PARTITION, SHORTEST_PARTITION, SURE_WALL = 0.1, 0.5, 0.06  # Metres: its thickness, its length and its deviation.


def close_rooms(found: Reconstruction, camera_heights: Array | float) -> list[SolvedRoom]:
    """The best seen first, since a later room gives way to an earlier one. The floor is at z = 0."""
    chains, shown = found.chains, found.unblocked
    room_of_column = np.where(shown, chains.room[chains.wall_of_column], -1)
    rooms: list[SolvedRoom] = []
    for number in np.argsort(-np.bincount(room_of_column[shown], 1 / found.marks.sigma[shown])).tolist():
        own = room_of_column == number
        if own.any(1).sum() < 2 and own.sum() < GLIMPSE:
            continue
        if np.mean(found.entries[own] > 0) > 0.5 and np.median(found.marks.sigma[own]) > SURE_BEYOND:
            continue
        outline = _ring(chains, number) or _carved(found, own, [room.prism.shape for room in rooms])
        ceiling_z = weighted_median((found.rises.T + camera_heights).T[own], np.where(found.entries[own] > 0, 0.1, 1))
        for piece in _partitioned(outline, found) if outline else []:
            prism = Prism(np.eye(3), piece, 0.0, max(ceiling_z, LOWEST_CEILING))
            walls = chained_walls(prism.walls, chains)
            room = SolvedRoom(prism, np.where(walls == NO_WALL, UNSEEN_SIGMA, chains.lines.sigma[walls]))
            rooms += filter(None, without_overlaps([room], rooms))
    return rooms


def chained_walls(walls: Array, chains: Chains, within: float = SNAP) -> Array:
    """For each wall (W, 2, 2) of a polygon, the chained wall that it lies along, or NO_WALL."""
    lines = chains.lines
    start, end = as_complex(walls).T[..., None] / lines.normals
    shared = np.minimum(end.imag, lines.spans[:, 1] + CELL) - np.maximum(start.imag, lines.spans[:, 0] - CELL)
    along = (np.abs(start.real - lines.offsets) < within) & (end.imag - start.imag > np.abs(end.real - start.real))
    return np.where((shared * along).max(1) > 0, (shared * along).argmax(1), NO_WALL)


def _partitioned(outline: Outline, found: Reconstruction) -> list[Outline]:
    """Two rooms whose outer walls are in line can be taken for one. A well-seen wall inside cuts it again."""
    lines, shape = found.chains.lines, manhattan.to_polygon(outline)
    columns = np.bincount(found.chains.wall_of_column[found.unblocked], minlength=len(lines.offsets))
    corners = lines.normals[:, None] * (lines.offsets[:, None] + [0, PARTITION] + 1j * lines.spans)
    bodies = shapely.envelope(shapely.multipoints(as_points(corners)))
    inside = (
        shapely.area(shapely.intersection(bodies, shape.buffer(-SNAP, join_style="mitre")))
        > PARTITION * SHORTEST_PARTITION
    )
    if not (cutting := inside & (columns >= GLIMPSE) & (lines.sigma < SURE_WALL)).any():
        return [outline]
    # Shrinking and growing again closes the slits that are left at a partition's ends.
    rest = shape.difference(shapely.union_all(bodies[cutting])).buffer(-SNAP, join_style="mitre")
    return [
        manhattan.from_polygon(part.buffer(SNAP, join_style="mitre"))
        for part in shapely.get_parts(rest)
        if part.area > 0
    ]


def _ring(chains: Chains, room: int) -> Outline | None:
    """The outline of a room whose walls all meet."""
    walls = np.flatnonzero(chains.room == room)
    if (chains.clockwise[walls] == NO_WALL).any():
        return None
    shape = shapely.build_area(shapely.multilinestrings(as_points(chains.ends[walls])))
    is_sound = isinstance(shape, shapely.Polygon) and shape.is_valid and shape.area > 0
    forwards = (np.diff(chains.ends[walls])[:, 0] / chains.lines.normals[walls]).imag > 0
    return manhattan.from_polygon(shape) if is_sound and forwards.all() else None


def _carved(found: Reconstruction, own: Array, others: list[shapely.Polygon]) -> Outline | None:
    chains, taken = found.chains, shapely.union_all(others)
    arms = found.marks.points - found.cameras.positions[:, None]
    normals, offsets, sigma = (
        values[chains.wall_of_column] for values in (chains.lines.normals, chains.lines.offsets, chains.lines.sigma)
    )
    # Each ray ends on its chained wall, unless it meets that so slantwise that this says little.
    stretch = (offsets - (found.cameras.positions[:, None] / normals).real) / (arms / normals).real.clip(1e-3)
    arms = arms * np.where(np.abs(stretch - 1) < 0.4, stretch, 1)
    scans = planar_scans(found.cameras.positions, arms, normals, sigma, own, found.entries)
    pieces = carve(scans, lambda raster: -1.0 * raster.mask(taken, np.eye(2)), RoomSettings())
    if not pieces:
        floor = np.concatenate([each.ends[scans.weight > 0] for each in (scans, replace(scans, ranges=scans.start))])
        box = shapely.envelope(shapely.multipoints(floor))
        pieces = [manhattan.from_polygon(box)] if box.area > CELL else []
    return repair(_snapped(pieces[0], chains)) if pieces else None


def _snapped(outline: Outline, chains: Chains) -> Outline:
    """Carving works on a raster; the chains know better where each wall is."""
    exact = (chains.lines.normals * chains.lines.offsets).view(float).reshape(-1, 2).sum(1)
    walls = [chained_walls(Prism(np.eye(3), (ring,), 0, 0).walls, chains) for ring in outline]
    return tuple(np.where(own == NO_WALL, ring, exact[own]) for ring, own in zip(outline, walls, strict=True))


def planar_scans(
    positions: Array, arms: Array, normals: Array, sigma: Array, used: Array, entries: Array
) -> PlanarScan:
    """A batch: a full turn for each panorama with a `used` column. Arrays are (N, C), and `arms` go to the walls."""
    anticlockwise = np.arange(COLUMNS, -1, -1) % COLUMNS
    arms, normals, sigma, used, entries = (values[:, anticlockwise] for values in (arms, normals, sigma, used, entries))
    scans = PlanarScan(
        as_points(positions),
        np.unwrap(np.angle(arms)),
        np.abs(arms).clip(0, 2 * FARTHEST),
        sigma.clip(0, 0.1),
        ends_in_wall=used,
        normal=as_points(normals),
        weight=used.astype(float),
        exposed=np.ones(used.shape),
        start=entries,
    )
    return take(scans, used.any(1))
