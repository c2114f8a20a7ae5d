"""What comes out of the mapper. Lengths are metres in the plan frame, whose z is up."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.priors import USUAL_WALL


@dataclass(frozen=True)
class WallQuality:
    sigma: float  # Standard deviation of the wall's position.
    seen: float  # The share of its length that was seen, 0 to 1.
    contradicted: bool = False  # The robot has stood where the wall is drawn.
    given: bool = False  # The user has put it there.

    @property
    def is_seen(self) -> bool:
        return self.seen >= 0.5

    @property
    def is_known(self) -> bool:
        """Whether to draw the wall as a fact rather than as a guess."""
        return self.is_seen or self.given


def outward_normals(walls: Array) -> Array:
    """Unit vectors (W, 2) out of the room, for walls (W, 2, 2) that have it on their left."""
    span = walls[:, 1] - walls[:, 0]
    return span[:, ::-1] * [1, -1] / np.linalg.norm(span, axis=1, keepdims=True).clip(1e-9)


@dataclass(frozen=True, eq=False)
class Room:
    polygon: Array  # (N, 2) inner wall faces, counter-clockwise; the first corner is not repeated.
    floor_z: float
    ceiling_z: float
    holes: tuple[Array, ...] = ()  # Each (M, 2), clockwise.
    name: str | None = None
    storey: int = 0
    quality: tuple[WallQuality, ...] = ()  # One for each of `walls`, or none in a true layout.
    seen_floor: shapely.Geometry | None = None  # The part of the floor that was in view; None means all of it.
    partial: bool = False  # In a true layout: only partly visited, so not scored.
    seen_walls: Array | None = None  # (N, 2, 2) the stretches of wall that were measured. Not in layout.json.
    ceiling_seen: bool = True  # If not, `ceiling_z` is assumed.

    @cached_property
    def shape(self) -> shapely.Polygon:
        return shapely.Polygon(self.polygon, self.holes)

    @cached_property
    def walls(self) -> Array:
        """(W, 2, 2) start and end of each wall, outline first and then holes. The room is on a wall's left."""
        return np.concatenate([np.stack([ring, np.roll(ring, -1, 0)], 1) for ring in (self.polygon, *self.holes)])


@dataclass(frozen=True, eq=False)
class Door:
    """A door, or any other gap in a wall that reaches the floor."""

    rooms: tuple[str, str | None]  # None: the far side is not mapped.
    ends: Array  # (2, 2) the two jambs, midway through the wall.
    open: bool = True
    height: float = 2.0  # Above the floor.
    crossed: bool = False  # The robot has driven through.
    id: str | None = None  # Lasts for as long as the door does. None in a true layout.
    given: bool = False  # The user has added it.


@dataclass(frozen=True, eq=False)
class Window:
    room: str
    ends: Array  # (2, 2) on the wall's inner face.
    sill: float  # Above the floor.
    height: float  # From the sill up.


@dataclass(frozen=True, eq=False)
class Partition:
    """A wall that closes no room, such as a screen. It is taken to reach the ceiling."""

    room: str
    ends: Array  # (2, 2) of its middle line.
    thickness: float = USUAL_WALL  # Assumed, not measured.

    @cached_property
    def shape(self) -> shapely.Polygon:
        return shapely.LineString(self.ends).buffer(self.thickness / 2, cap_style="flat")

    @cached_property
    def walls(self) -> Array:
        """(4, 2, 2) its faces, as in Room.walls."""
        ring = shapely.get_coordinates(shapely.orient_polygons(self.shape, exterior_cw=True))
        return np.stack([ring[:-1], ring[1:]], 1)


@dataclass(frozen=True, eq=False)
class Obstacle:
    """Anything but a wall that is in a robot's way."""

    polygon: Array  # (N, 2) counter-clockwise.
    storey: int = 0
    heights: tuple[float, float] | None = None  # In a true layout: of its underside and top, above the floor.


@dataclass(frozen=True)
class MountError:
    """How a camera really is, against what TF, its stamps and its CameraInfo say."""

    pitch_deg: float  # Positive: it looks higher.
    roll_deg: float  # Positive: it is turned clockwise, seen from behind.
    height: float
    yaw_deg: float = 0.0  # Positive: it looks further left.
    delay: float = 0.0  # Seconds from an image's exposure to its stamp.
    focal_scale: float = 1.0
    sigma: dict[str, float] = field(default_factory=dict)  # The deviation of each of the above, by its name.


@dataclass(frozen=True)
class NextView:
    """The least-seen wall, and where to stand to see it."""

    room: str
    wall: int  # An index into the room's `walls`.
    x: float
    y: float
    yaw: float  # Radians.


Record = TypeVar("Record", WallQuality, Room, Door, Window, NextView, Obstacle, Partition)


@dataclass(frozen=True, eq=False)
class Layout:
    rooms: dict[str, Room] = field(default_factory=dict)  # By id.
    doors: tuple[Door, ...] = ()
    windows: tuple[Window, ...] = ()
    paths: tuple[Array, ...] = ()  # Each (N, 3): a stretch that the robot's base drove with no jump in its pose.
    mounts: dict[str, MountError] = field(default_factory=dict)  # By camera frame.
    next_view: NextView | None = None
    world_from_plan: Array = field(default_factory=lambda: np.eye(4))  # Identity when the input is z-up metres.
    obstacles: tuple[Obstacle, ...] = ()
    # By storey: tiles of what the floor scans saw, if there were any: see floorplan.fusion. Not in layout.json.
    seen_cells: dict[int, tuple[Grid, ...]] | None = None
    partitions: tuple[Partition, ...] = ()
    keepouts: tuple[Obstacle, ...] = ()  # Areas that the user has forbidden.

    def rooms_on(self, storey: int) -> dict[str, Room]:
        return {room_id: room for room_id, room in self.rooms.items() if room.storey == storey}

    @property
    def storeys(self) -> list[int]:
        """Those that have rooms, in order."""
        return sorted({room.storey for room in self.rooms.values()})

    def scaled(self, factor: float) -> "Layout":
        """Every length times `factor`, in the same place in the world."""

        def grown(record: Record, *lengths: str) -> Record:
            return replace(record, **{name: factor * getattr(record, name) for name in lengths})

        rooms = {
            room_id: replace(
                grown(room, "polygon", "floor_z", "ceiling_z"),
                holes=tuple(factor * hole for hole in room.holes),
                quality=tuple(grown(wall, "sigma") for wall in room.quality),
                seen_walls=None if room.seen_walls is None else factor * room.seen_walls,
                seen_floor=shapely.transform(room.seen_floor, lambda points: factor * points),
            )
            for room_id, room in self.rooms.items()
        }
        return Layout(
            rooms,
            tuple(grown(door, "ends", "height") for door in self.doors),
            tuple(grown(window, "ends", "sill", "height") for window in self.windows),
            tuple(factor * path for path in self.paths),
            self.mounts,
            self.next_view and grown(self.next_view, "x", "y"),
            self.world_from_plan @ np.diag([1 / factor] * 3 + [1]),
            tuple(grown(obstacle, "polygon") for obstacle in self.obstacles),
            self.seen_cells and {k: tuple(tile.scaled(factor) for tile in own) for k, own in self.seen_cells.items()},
            tuple(grown(partition, "ends") for partition in self.partitions),
            tuple(grown(keepout, "polygon") for keepout in self.keepouts),
        )
