"""What a panorama sees of a floor plan: one ray for each column, through open doors and past all furniture."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Layout

COLUMNS = 256
NO_WALL = -1


def column_azimuths(count: int = COLUMNS) -> Array:
    """Radians to the left of the image's centre. Columns thus run clockwise, seen from above."""
    return np.pi - (np.arange(count) + 0.5) * 2 * np.pi / count


def column_at(azimuth: Array, count: int = COLUMNS) -> Array:
    return np.floor((np.pi - azimuth) * count / (2 * np.pi)).astype(int) % count


def as_complex(points: Array) -> Array:
    """Points (..., 2) as x + iy, so that a turn is a product."""
    return points[..., 0] + 1j * points[..., 1]


def as_points(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1)


class Sightlines(NamedTuple):
    """Places are complex numbers in the plan."""

    position: complex
    heading: float
    points: Array  # (COLUMNS,) where each ray ends.
    walls: Array  # (COLUMNS,) an index into Walls.ends, or NO_WALL on a door's jamb.
    entries: Array  # (COLUMNS,) metres to the door by which the ray enters its wall's room; 0 if it starts there.

    def seen_from(self, other: "Sightlines") -> Array:
        """The column of `other` that shows each of these points, or -1."""
        column = column_at(np.angle(self.points - other.position) - other.heading)
        return np.where((other.walls[column] == self.walls) & (self.walls != NO_WALL), column, -1)

    def covisibility(self, other: "Sightlines") -> float:
        """The share of the two panoramas' columns that the other sees as well."""
        return float(np.mean([self.seen_from(other) >= 0, other.seen_from(self) >= 0]))


@dataclass(frozen=True, eq=False)
class Walls:
    """The W walls of all rooms, and the P pieces that stop a ray once the open doors are cut out."""

    ends: Array  # (W, 2) complex start and end; the room is on the left.
    rooms: Array  # (W,) each wall's room id.
    clockwise: Array  # (W,) the next wall of the room, going clockwise.
    pieces: Array  # (P, 2) complex.
    wall_of_piece: Array  # (P,)

    @classmethod
    def of(cls, layout: Layout) -> "Walls":
        rings = [(name, ring) for name, room in layout.rooms.items() for ring in (room.polygon, *room.holes)]
        ends = as_complex(np.concatenate([room.walls for room in layout.rooms.values()]))
        owners = np.array([name for name, ring in rings for _ in ring])
        firsts = np.cumsum([0] + [len(ring) for _, ring in rings])
        clockwise = np.concatenate([np.roll(np.arange(a, b), 1) for a, b in itertools.pairwise(firsts)])
        lines = shapely.linestrings(as_points(ends))
        cuts: list[list[float]] = [[0, line.length] for line in lines]
        pieces = []
        for door in layout.doors:
            if door.open and door.rooms[1] is not None:
                jambs, faces = shapely.points(door.ends), []
                for room in door.rooms:
                    wall = int(
                        np.where(owners == room, shapely.distance(lines[:, None], jambs).sum(1), np.inf).argmin()
                    )
                    along = shapely.line_locate_point(lines[wall], jambs)
                    cuts[wall] += along.tolist()
                    faces.append(ends[wall, 0] + along * np.diff(ends[wall]) / lines[wall].length)
                pieces += [(NO_WALL, jamb) for jamb in np.transpose(faces)]
        for wall, (start, end) in enumerate(ends):
            pieces += [
                (wall, start + span * (end - start) / abs(end - start)) for span in np.sort(cuts[wall]).reshape(-1, 2)
            ]
        return cls(
            ends, owners, clockwise, np.array([piece for _, piece in pieces]), np.array([wall for wall, _ in pieces])
        )

    @property
    def normals(self) -> Array:
        """(W,) complex, out of the room."""
        span = self.ends[:, 1] - self.ends[:, 0]
        return -1j * span / np.abs(span)

    def cast(self, position: complex, heading: float) -> Sightlines:
        directions = np.exp(1j * (heading + column_azimuths()))
        to_pieces, to_walls = _reach(self.pieces - position, directions), _reach(self.ends - position, directions)
        distance, walls = to_pieces.min(1), self.wall_of_piece[to_pieces.argmin(1)]
        passed = (to_walls < distance[:, None] - 1e-6) & (self.rooms == self.rooms[walls, None])
        return Sightlines(
            position, heading, position + directions * distance, walls, to_walls.max(1, where=passed, initial=0)
        )


def _reach(segments: Array, directions: Array) -> Array:
    """(directions, segments): how far from the origin each ray crosses each segment; infinite if it does not."""
    start, end = segments.T[:, None] / directions[:, None]  # In each ray's own frame, where it is the real axis.
    crosses = (start.imag > 0) != (end.imag > 0)
    reach = start.real - start.imag * (end - start).real / np.where(crosses, (end - start).imag, 1)
    return np.where(crosses & (reach > 0), reach, np.inf)
