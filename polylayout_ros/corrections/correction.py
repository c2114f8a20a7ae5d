"""A correction names places rather than rooms, since the rooms under it may yet be joined or divided."""

from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array


class Kind(Enum):
    """Beside each: what its `points` and `area` are. The names are saved."""

    SPLIT = "split a room"  # The line, with the new `room` on its left; the room that it was.
    MERGE = "merged rooms"  # Those rooms.
    MOVE_WALL = "moved a wall"  # Its ends before and after; its room.
    OUTLINE = "drew a room"  # Its floor.
    REMOVE_ROOM = "removed a room"  # Its floor.
    ADD_DOOR = "added a door"  # The jambs.
    REMOVE_DOOR = "removed a door"  # The jambs.
    ADD_PARTITION = "added a partition"  # Its ends.
    REMOVE_PARTITION = "removed a partition"  # Its ends.
    FORBID = "forbade an area"  # That area.
    ALLOW = "allowed an area"  # One that was forbidden.


@dataclass(frozen=True, eq=False)
class Correction:
    kind: Kind
    storey: int
    points: Array = field(default_factory=lambda: np.zeros((0, 2)))  # (N, 2) in the layout.
    area: shapely.Geometry = field(default_factory=shapely.Polygon)
    room: str | None = None  # The id of the room that it makes.
    name: str | None = None  # That room's.
    heights: tuple[float, float] = (0.0, 0.0)  # Of an outline's floor and ceiling; of a door's sill and top.
    is_open: bool = True  # Of a door.
    id: int = 0  # Counted from 1. Those from one edited file share one.

    @property
    def place(self) -> Array:
        """(2,)"""
        return self.points.mean(0) if len(self.points) else np.array(self.area.centroid.coords[0])

    def moved(self, new_from_old: Array) -> "Correction":
        def move(points: Array) -> Array:
            return points @ new_from_old[:2, :2].T + new_from_old[:2, 3]

        return replace(self, points=move(self.points), area=shapely.transform(self.area, move))

    def __str__(self) -> str:
        x, y = self.place
        return f"{self.id}: {self.kind.value} at ({x:.2f}, {y:.2f})" + f" on storey {self.storey}" * (self.storey > 0)
