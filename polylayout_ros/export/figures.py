"""Lengths and areas as they are printed.

A figure ends at the coarsest decimal place at which rounding moves it by no more than its standard deviation. It is
approximate if anything that it rests on is unsure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Room, Window, outward_normals

MARK = "≈"
UNSURE = 0.1  # Metres of deviation. What was not seen has at least this much, whatever the solver says.
LENGTH_DECIMALS, AREA_DECIMALS = 2, 1  # Of an exact figure.
FOOT, INCH_STEPS, SQUARE_FEET_STEPS = 0.3048, (12, 6, 3), (10, 5)  # The finest step of each is 1.
# Metres. A layout has no deviations for these, so they are about the usual errors on generated drives.
CEILING_SIGMA, ASSUMED_CEILING_SIGMA, DOOR_SIGMA, WINDOW_SIGMA = 0.02, 0.4, 0.08, 0.35
LEAST_SHIFT = 0.1  # A figure that moves by less than this share of what a wall does is not bounded by it.
IN_LINE = 0.05  # Metres. Any corner this near to a side of the bounding box may be the one that sets it.


@dataclass(frozen=True)
class Figure:
    value: float
    decimals: int
    is_approximate: bool
    sigma: float
    is_area: bool

    @classmethod
    def of(cls, value: float, deviations: ArrayLike, weights: ArrayLike = 1, is_area: bool = False) -> "Figure":
        """`deviations` are metres, of each thing that it rests on; it changes by `weights` for each metre of those."""
        sigma = float(np.linalg.norm(np.multiply(deviations, weights)))
        finest = AREA_DECIMALS if is_area else LENGTH_DECIMALS
        # Never coarser than whole units, nor so coarse that no digit is left.
        decimals = next((n for n in range(finest) if 10.0**-n <= min(2 * sigma, value)), finest)
        return cls(value, decimals, bool(np.asarray(deviations).max() >= UNSURE), sigma, is_area)

    def text(self, mark: str = MARK, feet: bool = False) -> str:
        return mark * self.is_approximate + (self._in_feet() if feet else f"{self.value:.{self.decimals}f}")

    def with_unit(self, mark: str = MARK, feet: bool = False) -> str:
        length, area = ("", " ft²") if feet else (" m", " m²")
        return self.text(mark, feet) + (area if self.is_area else length)

    def _in_feet(self) -> str:
        unit, steps = (FOOT**2, SQUARE_FEET_STEPS) if self.is_area else (FOOT / 12, INCH_STEPS)
        step = next((step for step in steps if step * unit <= min(2 * self.sigma, self.value)), 1)
        rounded = round(self.value / unit / step) * step
        if self.is_area:
            return str(rounded)
        return f"{rounded // 12}'" + (f'{rounded % 12}"' if step < 12 else "")


def wall_length(room: Room, wall: int) -> Figure:
    """It rests on the walls at its two ends, and on the wall itself unless those are parallel."""
    span = room.walls[wall, 1] - room.walls[wall, 0]
    length = float(np.linalg.norm(span))
    end = int(np.flatnonzero(_previous_walls(room) == wall)[0])
    shifts = (_corner_shifts(room, end) - _corner_shifts(room, wall)) @ span / max(length, 1e-9)
    return Figure.of(length, _deviations(room, shifts))


def overall_length(rooms: Sequence[Room], direction: Array) -> Figure:
    """How far the rooms reach along a unit vector (2,)."""
    places = np.concatenate([room.polygon for room in rooms]) @ direction
    deviations = []
    for side in (places.min(), places.max()):
        corners = [(room, k) for room in rooms for k in np.flatnonzero(abs(room.polygon @ direction - side) < IN_LINE)]
        own = [_deviations(room, _corner_shifts(room, int(corner)) @ direction) for room, corner in corners]
        deviations.append(max(own, key=lambda each: each @ each))
    return Figure.of(float(np.ptp(places)), np.concatenate(deviations))


def floor_area(rooms: Sequence[Room]) -> Figure:
    """It rests on every wall, and on a long one more."""
    area = shapely.union_all([room.shape.buffer(0) for room in rooms]).area
    walls = np.concatenate([room.walls for room in rooms])
    lengths = np.linalg.norm(walls[:, 1] - walls[:, 0], axis=1)
    return Figure.of(area, np.concatenate([_deviations(room) for room in rooms]), lengths, is_area=True)


def ceiling_height(room: Room) -> Figure:
    sigma = CEILING_SIGMA * bool(room.quality) if room.ceiling_seen else ASSUMED_CEILING_SIGMA
    return Figure.of(room.ceiling_z - room.floor_z, sigma)


def opening_width(room: Room, source: Door | Window, width: float) -> Figure:
    return Figure.of(width, (DOOR_SIGMA if isinstance(source, Door) else WINDOW_SIGMA) * bool(room.quality))


def legend_note(rooms: Sequence[Room], mark: str = MARK) -> str | None:
    """None if every figure is exact."""
    if not any(room.quality or not room.ceiling_seen for room in rooms):
        return None
    return f"Figures are rounded to what is known. {mark.strip()} marks one that rests on something unsure or not seen."


def _deviations(room: Room, shifts: Array | float = 1.0) -> Array:
    """(W,) metres, of something that moves by `shifts` (W,) for each metre that a wall does."""
    quality = room.quality
    sigmas = [wall.sigma if wall.is_known and not wall.contradicted else max(wall.sigma, UNSURE) for wall in quality]
    # A wall counts in full or not at all, and for more where it meets another at a shallow angle.
    sizes = np.abs(shifts)
    return np.where(sizes > LEAST_SHIFT, sigmas or np.zeros(len(room.walls)), 0) * np.maximum(sizes, 1)


def _corner_shifts(room: Room, corner: int) -> Array:
    """(W, 2): how the start of wall `corner` moves for each metre that a wall moves out."""
    meeting = [_previous_walls(room)[corner], corner]
    shifts = np.zeros((len(room.walls), 2))
    shifts[meeting] = np.linalg.pinv(outward_normals(room.walls[meeting]), rcond=1e-3).T
    return shifts


def _previous_walls(room: Room) -> Array:
    """(W,) the wall that ends where each one starts."""
    starts = np.cumsum([len(ring) for ring in (room.polygon, *room.holes)])[:-1]
    return np.concatenate([np.roll(ring, 1) for ring in np.split(np.arange(len(room.walls)), starts)])
