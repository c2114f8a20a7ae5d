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
    def of(cls, scans: list[PlanarScan], floor_scans: list[PlanarScan], settings: RoomSettings) -> "WallMap":
        raster, doubt = Raster.around(scans, CELL), settings.doubt
        ends, passes, reached = _count(scans, raster, settings.wall_tolerance, settings.see_through)
        feet, open_floor, _ = _count(floor_scans, raster, settings.wall_tolerance, CELL)
        # A floor scan goes on through doors, so it speaks against no wall but those of other floor scans.
        solid = (_along_axes(feet) - open_floor).clip(0)
        hits = _along_axes(ends) + solid
        wall = (np.log((hits + doubt) / (passes / 2 + doubt)) / SURE).clip(-1, 1)
        peaks = [own >= ndimage.maximum_filter1d(own, 5, axis=axis) for own, axis in zip(hits, (1, 0), strict=True)]
        stood = np.zeros(raster.shape, bool)
        stood[raster.index(np.array([scan.origin for scan in scans]))] = True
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


def _count(scans: list[PlanarScan], raster: Raster, tolerance: float, near: float) -> tuple[Array, Array, Array]:
    """Views' worth of columns that end in each cell, times their `facing`; that go well past it; and that reach it."""
    ends, (passes, reached) = np.zeros(raster.shape, np.complex64), np.zeros((2, *raster.shape), np.float32)
    for scan in scans:
        share = scan.weight * scan.ends_in_wall * scan.exposed * scan.wall_lengths / CELL
        np.add.at(ends, raster.index(scan.ends), share * (scan.normal @ [1, 1j]) ** 2)
        window, (column, weight, distance) = raster.columns_of(scan)
        margin = (tolerance + scan.sigma / 2) / scan.squareness.clip(0.3, 1) * scan.ends_in_wall
        passes[window] += weight * (distance < (scan.ranges - margin)[column]) * (distance / near).clip(0, 1) ** 2
        reached[window] += weight * (distance < scan.ranges[column])
    return ndimage.gaussian_filter(ends, 1) * np.sqrt(2 * np.pi), passes, reached


def _along_axes(ends: Array) -> Array:
    """(2, ...): by the fourth power of the cosine, so that a wall lends nothing to a border that runs into it."""
    return (np.abs(ends) + np.stack([ends.real, -ends.real])) ** 2 / (4 * np.abs(ends) + 1e-9)
