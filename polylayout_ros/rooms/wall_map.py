"""The evidence for and against a wall in each cell, from all the registered scans."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster
from polylayout_ros.rooms.settings import RoomSettings

CELL = 0.12
SURE = 4.0  # Log odds. More views add nothing, since they repeat each other's errors.


@dataclass(frozen=True, eq=False)
class WallMap:
    """Arrays are (rows, columns). A first axis of 2 is for the walls that face along x, and along y."""

    raster: Raster
    wall: Array  # (2, ...) from -1 to 1: whether a room ends here, at a wall or a door.
    ridges: Array  # (2, ...) the middle line of each such wall.
    facing: Array  # A unit complex number at twice the angle of the normal, and so the same for both faces.
    is_solid: Array  # Whether the floor was seen to end at a wall here, and not to go on as through a door.
    clear: Array  # The probability that it was seen to go on.
    floor: Array  # How many views' worth of columns crossed the cell. Where a camera stood counts as one.
    indoors: Array  # Whether any reached it.

    @classmethod
    def of(cls, scans: PlanarScan, floor_scans: PlanarScan, settings: RoomSettings) -> "WallMap":
        raster, doubt = Raster.around(scans, CELL), settings.doubt
        ends, feet = _ends(scans, raster), _ends(floor_scans, raster)
        passes, reached = _passes(scans, raster, settings.wall_tolerance, settings.see_through, scans.ranges)
        (open_floor,) = _passes(floor_scans, raster, settings.wall_tolerance, CELL)
        # A floor scan goes on through doors, so it speaks against no wall but those of other floor scans.
        solid = (_along_axes(feet) - open_floor).clip(0)
        hits = _along_axes(ends) + solid
        wall = (np.log((hits + doubt) / (passes / 2 + doubt)) / SURE).clip(-1, 1)
        peaks = [own >= ndimage.maximum_filter1d(own, 5, axis=axis) for own, axis in zip(hits, (1, 0), strict=True)]
        stood = np.zeros(raster.shape, bool)
        stood[raster.index(scans.origin)] = True
        stood = ndimage.maximum_filter(stood, 3)
        return cls(
            raster,
            wall,
            peaks & (wall > doubt),
            np.exp(1j * np.angle(ends + feet)),
            solid.max(0) > doubt,
            open_floor / (np.abs(feet) + open_floor + doubt),
            passes + open_floor + stood,
            ndimage.maximum_filter(reached + open_floor > doubt / 2, 3) | stood,
        )


def _ends(scans: PlanarScan, raster: Raster) -> Array:
    """Views' worth of columns that end in each cell, times their `facing`."""
    ends = np.zeros(raster.shape, np.complex64)
    share = scans.weight * scans.ends_in_wall * scans.exposed * scans.wall_lengths
    votes = (share / CELL * (scans.normal @ [1, 1j]) ** 2).astype(np.complex64)
    np.add.at(ends.ravel(), np.ravel_multi_index(raster.index(scans.ends), raster.shape).ravel(), votes.ravel())
    return ndimage.gaussian_filter(ends, 1) * np.sqrt(2 * np.pi)


def _passes(scans: PlanarScan, raster: Raster, tolerance: float, near: float, *ranges: Array) -> Array:
    """Views' worth of columns that go well past each cell; then of those that reach it, for any other `ranges`."""
    passes, *reached = total = np.zeros((1 + len(ranges), *raster.shape), np.float32)
    clear = scans.ranges - (tolerance + scans.sigma / 2) / scans.squareness.clip(0.3, 1) * scans.ends_in_wall
    for window, distance, weight, (own, *others) in raster.fans(scans, clear, *ranges):
        passes[window] += weight * (distance < own) * np.square((distance / near).clip(0, 1))
        for count, other in zip(reached, others, strict=True):
            count[window] += weight * (distance < other)
    return total


def _along_axes(ends: Array) -> Array:
    """(2, ...): by the fourth power of the cosine, so that a wall lends nothing to a border that runs into it."""
    return (np.abs(ends) + np.stack([ends.real, -ends.real])) ** 2 / (4 * np.abs(ends) + 1e-9)
