"""Doors and windows, from the rooms' surveys and the driven path.

Driving through a wall proves a door. Sight alone must come from several places and must not be denied from the other
side, since pictures, screens and mirrors can look like doorways.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Window
from polylayout_ros.mapping.atlas import MappedRoom
from polylayout_ros.mapping.survey import SPACING, Survey

THICKEST_WALL = 0.6
HALF_WALL = 0.06  # Where the far face is not known.
NARROWEST_DOOR, USUAL_DOOR, NARROWEST_WINDOW = 0.55, 0.8, 0.4
DOOR_SHARE, LONE_DOOR_SHARE = 0.45, 0.65
FEWEST_WITNESSES = 2
PROOF_OF_LEAVING = 0.4  # Metres that the robot must get past a wall; less may be an error in the wall.
CLEARANCE = 0.15  # The robot's middle was at least this far from a jamb.


@dataclass(frozen=True, eq=False)
class _Faces:
    """The surveys of one storey, joined; each array has a row per wall point."""

    room: Array
    wall: Array  # Numbered over all rooms.
    points: Array
    outward: Array
    behind: Array  # The row of the point on the wall's other face, or -1.
    doorway: Array  # Agreed between both faces, as are the next two.
    closed_door: Array
    witnesses: Array
    door_top: Array


def find_doors(rooms: Mapping[str, MappedRoom], paths: Sequence[Array]) -> list[Door]:
    """The doors of one storey."""
    ids, faces = list(rooms), _faces(list(rooms.values()))
    crossed = _crossed(faces, [room.solved.prism.shape for room in rooms.values()], paths)
    likely = faces.doorway + faces.closed_door > DOOR_SHARE
    doors: list[Door] = []
    used = np.zeros(len(crossed), bool)
    # Crossed doors first: a door is found from each of its faces, and only the first counts.
    for run in sorted(_runs(likely | crossed, faces.wall), key=lambda run: (not crossed[run].any(), -len(run))):
        driven = bool(crossed[run].any())
        if used[run].mean() > 0.3 or not (driven or _convincing(faces, run)):
            continue
        backed = run[faces.behind[run] >= 0]
        behind = faces.behind[backed] if 2 * len(backed) >= len(run) or crossed[backed].any() else backed[:0]
        used[run] = used[behind] = True
        depth = (
            np.median(np.linalg.norm(faces.points[behind] - faces.points[backed], axis=1)) / 2
            if len(behind)
            else HALF_WALL
        )
        width = len(run) * SPACING
        ends = _ends(faces, run, width if width >= NARROWEST_DOOR else USUAL_DOOR) + depth * faces.outward[run[0]]
        other = ids[np.bincount(faces.room[behind]).argmax()] if len(behind) else None
        is_open = driven or bool(faces.doorway[run].sum() > 2 * faces.closed_door[run].sum())
        doors.append(
            Door((ids[faces.room[run[0]]], other), ends, is_open, float(np.median(faces.door_top[run])), driven)
        )
    return doors


def find_windows(room_id: str, survey: Survey) -> Iterator[Window]:
    for run in _runs(survey.window[:, 0] > 0.5, survey.wall):
        sill, top = np.median(survey.window[run, 1:], axis=0)
        if len(run) * SPACING >= NARROWEST_WINDOW and top > sill:
            yield Window(room_id, survey.points[run[[0, -1]]], float(sill), float(top - sill))


def _faces(rooms: list[MappedRoom]) -> _Faces:
    def joined(name: str) -> Array:
        return np.concatenate([getattr(room.survey, name) for room in rooms])

    room = np.repeat(np.arange(len(rooms)), [len(item.survey.wall) for item in rooms])
    span = np.concatenate([np.diff(item.solved.prism.walls, axis=1)[item.survey.wall, 0] for item in rooms])
    outward = span[:, ::-1] * [1, -1] / np.linalg.norm(span, axis=1, keepdims=True).clip(1e-9)
    points, seen = joined("points"), joined("seen")
    # With direction as two more coordinates, the nearest point that faces the other way is the one behind.
    distance, behind = KDTree(np.hstack([points, outward])).query(
        np.hstack([points, -outward]), distance_upper_bound=THICKEST_WALL
    )
    behind = np.where(np.isfinite(distance), behind, -1)
    offset = points[behind] - points
    square = np.abs(offset[:, 0] * outward[:, 1] - offset[:, 1] * outward[:, 0]) < 2 * SPACING
    behind[~square | ((offset * outward).sum(1) < -0.05) | (room[behind] == room)] = -1

    other_seen = (behind >= 0) & seen[behind]
    doorway, closed_door = (
        (share * seen + share[behind] * other_seen) / np.maximum(1, seen.astype(int) + other_seen)
        for share in (joined("doorway"), joined("closed_door"))
    )
    witnesses = joined("witnesses") + joined("witnesses")[behind] * other_seen
    wall = joined("wall") + room * (joined("wall").max() + 1)
    return _Faces(room, wall, points, outward, behind, doorway, closed_door, witnesses, joined("door_top"))


def _crossed(faces: _Faces, shapes: list[shapely.Polygon], paths: Sequence[Array]) -> Array:
    """The wall points that the robot drove over on its way out of a room, or into it."""
    crossed = np.zeros(len(faces.points), bool)
    lines = np.array([shapely.LineString(path[:, :2]) for path in paths if len(path) > 1], object)
    tree = shapely.STRtree(lines)
    for room, shape in enumerate(shapes):
        own = np.flatnonzero(faces.room == room)
        near = shapely.clip_by_rect(lines[tree.query(shape.buffer(1))], *shape.buffer(2).bounds)
        outside = shapely.line_merge(shapely.union_all(shapely.difference(near, shape)))
        for excursion in shapely.get_parts(outside):
            points = shapely.points(shapely.get_coordinates(excursion))
            depth = shapely.distance(points, shape)
            if len(depth) and depth.max() > PROOF_OF_LEAVING:
                for x, y in shapely.get_coordinates(points[depth < 1e-6]):
                    distance = np.linalg.norm(faces.points[own] - [x, y], axis=1)
                    crossed[own[(distance < CLEARANCE) & (faces.wall[own] == faces.wall[own[distance.argmin()]])]] = (
                        True
                    )
    return crossed


def _runs(marked: Array, wall: Array) -> list[Array]:
    """The rows of each stretch of marked points on one wall. A gap of a point or two does not end a stretch."""
    rows = np.flatnonzero(marked | ndimage.binary_closing(marked, np.ones(3)))
    return np.split(rows, np.flatnonzero((np.diff(rows) > 1) | (np.diff(wall[rows]) != 0)) + 1) if len(rows) else []


def _convincing(faces: _Faces, run: Array) -> bool:
    needed = DOOR_SHARE if (faces.behind[run] >= 0).mean() > 0.5 else LONE_DOOR_SHARE
    return bool(
        len(run) * SPACING >= NARROWEST_DOOR
        and np.mean(faces.doorway[run] + faces.closed_door[run]) > needed
        and np.median(faces.witnesses[run]) >= FEWEST_WITNESSES
    )


def _ends(faces: _Faces, run: Array, width: float) -> Array:
    along = faces.outward[run[0], ::-1] * [-1, 1]
    return faces.points[run].mean(0) + np.outer([-width / 2, width / 2], along)
