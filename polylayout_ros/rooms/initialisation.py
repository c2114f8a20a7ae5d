"""The polygons that the joint solve starts from, each with the columns that belong to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array, take, weighted_median
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.rooms.carving import carve
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.rooms.spaces import Spaces
from polylayout_ros.solver import sharing, starts
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.orientation import common_yaw
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.sharing import SolvedRoom

STANDING_MARGIN = 0.2  # A camera nearer than this to a room's edge may as well be in its door.
WARM_START_REACH = 0.1
FEWEST_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class InitialRoom:
    prism: Prism
    label: str | None
    columns: dict[int, Array]  # By the index of each view that sees this room: which columns (C,) do.

    def observations(self, views: Sequence[Observation]) -> list[Observation]:
        """The parts of the views that show this room."""
        core = self.prism.shape.buffer(-STANDING_MARGIN, join_style="mitre")
        inside = shapely.contains_xy(core, [views[v].plan_from_camera[:2, 3] for v in self.columns]).tolist()
        return [
            replace(views[v], columns=own, inside=each)
            for (v, own), each in zip(self.columns.items(), inside, strict=True)
        ]


def room_frames(
    found: Spaces,
    yaws: Array,
    yaw_weights: Array,
    floor_z: float,
    ceilings: Array,
    settled: Sequence[SolvedRoom],
    settings: SolverSettings,
) -> list[Prism]:
    """Each room's heading and heights, with no outline yet, from those of its views (V,)."""
    shares = (found.columns == np.arange(len(found.labels))[:, None, None]).mean(2)
    weights = shares * yaw_weights
    values = [common_yaw(yaws, own) for own in weights] + [room.prism.yaw for room in settled]
    information = [*(weights.sum(1) / np.radians(1) ** 2), *(room.information[sharing.ORIENTATION] for room in settled)]
    room_yaws = sharing.group(np.array(values), np.array(information), sharing.ORIENTATION, settings.sharing)[1]
    return [
        Prism(yaw_rotation(-yaw), (), floor_z, weighted_median(ceilings, share))
        for yaw, share in zip(room_yaws, shares, strict=False)
    ]


def initial_rooms(
    frames: list[Prism],
    found: Spaces,
    settled: shapely.Geometry,
    earlier: Sequence[Prism],
    start: str,
    settings: RoomSettings,
) -> list[InitialRoom]:
    """Outlines for the `room_frames`, clear of the `settled` rooms' floor. `earlier` is the last solution."""
    rooms = []
    for room, (frame, label) in enumerate(zip(frames, found.labels, strict=True)):
        if pieces := _outlines(frame, found, room, settled, start, settings):
            parts = zip(pieces, _divide(pieces, found.scans, found.columns == room), strict=True)
            rooms += [InitialRoom(_warm_start(prism, earlier), label, own) for prism, own in parts if own]
    return sorted(rooms, key=lambda room: min(room.columns))  # So that ids are in the order of the drive.


def _outlines(
    frame: Prism, found: Spaces, room: int, settled: shapely.Geometry, start: str, settings: RoomSettings
) -> list[Prism]:
    """One for each separate part of the room that a camera has been in."""
    turn, weight = frame.room_from_plan[:2, :2], found.scans.weight * (found.columns == room)
    own = take(replace(found.scans, weight=weight), weight.any(1))
    cameras = own.origin
    cameras = cameras[(found.owner[found.cells_at(cameras)] == room) & ~shapely.contains_xy(settled, *cameras.T)]
    if not len(cameras):
        return []
    if start != "evidence":
        outline = starts.FROM_CAMERAS[start](cameras @ turn.T)
        return [replace(frame, outline=outline, ceiling_z=max(frame.ceiling_z, frame.floor_z + starts.HULL_MARGIN))]

    def floor(raster: Raster) -> Array:
        return np.where(raster.mask(settled, turn), -1, found.floor_of(room, raster.points @ turn))

    outlines = carve(own.turned(frame.yaw), floor, settings)
    pieces = [replace(frame, outline=outline) for outline in outlines]
    visited = [piece for piece in pieces if piece.shape.dwithin(shapely.multipoints(cameras), settings.wall_tolerance)]
    return visited or pieces[: found.labels[room] is not None]


def _divide(pieces: list[Prism], scans: PlanarScan, columns: Array) -> list[dict[int, Array]]:
    """Give each of a room's columns (V, C) to the piece that it ends nearest to."""
    columns = columns & (scans.weight > 0)
    nearest = np.zeros(columns.shape, int)
    if len(pieces) > 1:
        ends = shapely.points(scans.at(0.9))
        nearest = np.argmin([shapely.distance(piece.shape, ends) for piece in pieces], axis=0)
    return [
        {view: own for view, own in enumerate(columns & (nearest == piece)) if own.sum() >= FEWEST_COLUMNS}
        for piece in range(len(pieces))
    ]


def _warm_start(room: Prism, earlier: Sequence[Prism]) -> Prism:
    """Where the last solution has the same wall, start from there: the raster is much coarser."""
    if not earlier:
        return room
    known = np.concatenate([prism.walls for prism in earlier]) @ room.room_from_plan[:2, :2].T
    outline = []
    for ring in room.outline:
        corners = manhattan.corners(ring)
        distance = np.abs(np.stack([corners, np.roll(corners, -1, 0)], 1)[:, None] - known).max((2, 3))
        same = known[distance.argmin(1)].mean(1)[np.arange(len(ring)), np.arange(len(ring)) % 2]
        outline.append(np.where(distance.min(1) < WARM_START_REACH, same, ring))
    return replace(room, outline=tuple(outline)) if manhattan.to_polygon(tuple(outline)).is_valid else room
