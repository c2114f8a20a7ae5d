"""From scans to the floor of each room, and to the room that each column of each scan shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polylayout_ros.geometry.arrays import Array, concatenate, take
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.geometry.priors import THICKEST_WALL
from polylayout_ros.rooms.division import NOBODY, divide
from polylayout_ros.rooms.labels import RoomLabels
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.registration import register
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.rooms.wall_map import WallMap

SHARES = np.linspace(0, 1, 25)[:-4]  # Along a column: where to ask whose floor it crosses. Its end may overshoot.


@dataclass(frozen=True, eq=False)
class Spaces:
    """The wall map is turned to the heading of most walls. Everything else is in the plan."""

    walls: WallMap
    map_from_plan: Array  # (2, 2)
    owner: Array  # (rows, columns) the room whose floor each cell of the wall map is, or NOBODY.
    labels: list[str | None]  # One per room.
    scans: PlanarScan  # A batch, registered. Each column starts where it enters the room that it ends in.
    columns: Array  # (V, C) that room.

    @classmethod
    def find(
        cls,
        scans: PlanarScan,
        floor_scans: PlanarScan,
        yaw: float,
        labels: RoomLabels,
        earlier: Sequence[Prism],
        settings: RoomSettings,
    ) -> "Spaces":
        """`yaw` is the heading of most walls, and `earlier` the rooms of the last update."""
        registered = register(concatenate(scans, floor_scans).turned(yaw), settings.wall_tolerance)
        scans, floor_scans = (take(registered, part) for part in np.s_[: len(scans.origin), len(scans.origin) :])
        walls, turn = WallMap.of(scans, floor_scans, settings), yaw_rotation(-yaw)[:2, :2]

        in_plan, before = walls.raster.points @ turn, np.full(walls.raster.shape, NOBODY)
        for number, room in enumerate(earlier):
            before[walls.raster.mask(room.shape.buffer(THICKEST_WALL / 2, join_style="mitre"), turn)] = number
        owner = divide(walls, scans.origin, before, settings)
        owner, names = labels.applied(owner, walls.raster, scans, in_plan)

        crossed = owner[walls.raster.index(scans.at(SHARES[:, None, None]))]
        starts = SHARES[(crossed == crossed[-1]).argmax(0)]
        return cls(walls, turn, owner, names, replace(scans, start=starts * scans.ranges).turned(-yaw), crossed[-1])

    @cached_property
    def wall_points(self) -> tuple[Array, Array, Array]:
        """The points (N,) along the middle of each wall, as complex numbers, with their `facing` and `is_solid`."""
        walls, turn = self.walls, self.map_from_plan[0] @ [1, 1j]
        on_wall = np.where(walls.facing.real > 0, *walls.ridges)
        return walls.raster.points[on_wall] @ [1, 1j] * turn, walls.facing[on_wall] * turn**2, walls.is_solid[on_wall]

    def cells_at(self, points: Array) -> tuple[Array, Array]:
        return self.walls.raster.index(points @ self.map_from_plan.T)

    def floor_of(self, room: int, points: Array) -> Array:
        """Views' worth of votes that points (..., 2) are in the room; -1 for those of another."""
        owner = self.owner[cells := self.cells_at(points)]
        return np.select([owner == room, owner == NOBODY], [self.walls.floor[cells], 0], -1)
