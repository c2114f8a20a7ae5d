"""Doors and windows, from the rooms' wall evidence and the driven path.

Driving through a wall proves a door. A door that was only seen must be seen from several places, and the views of the
wall's other face must agree, since pictures, screens and mirrors can look like doorways.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial.distance import cdist

from polylayout_ros.cache import Cache
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Window
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.priors import NARROWEST_DOOR, NARROWEST_WINDOW, USUAL_DOOR, USUAL_WALL
from polylayout_ros.geometry.steps import StepGrid, Steps
from polylayout_ros.rooms.faces import Faces, pair_faces
from polylayout_ros.rooms.wall_evidence import SPACING, ObservedRoom, WallEvidence

DOOR_SHARE, CLOSED_DOOR_SHARE = 0.45, 0.4
LONE_DOOR_SHARE = 0.8  # For an open door with no mapped room behind it.
FEWEST_WITNESSES = 2
PROOF_OF_LEAVING = 0.4  # Metres that the robot must get past a wall; less may be an error in the wall.
BLIND_CORNER = 0.45
UNMAPPED_FLOOR = 2.0  # Metres that may lie between two rooms, where the robot drove from one into the other.

CLEARANCE = 0.15  # The robot's middle was at least this far from a jamb.


def find_doors(rooms: Mapping[str, ObservedRoom], driven: StepGrid, cache: Cache) -> list[Door]:
    """The doors of one storey."""
    ids, bounds = list(rooms), shapely.bounds([room.solved.prism.shape for room in rooms.values()])
    faces = pair_faces(list(rooms.values()), cache)
    crossed = np.concatenate(
        [
            cache(_crossed, room.wall_evidence, room.solved.prism, driven.near(box, 2 * PROOF_OF_LEAVING))
            for room, box in zip(rooms.values(), bounds.tolist(), strict=True)
        ]
    )
    faces, likely = _joined_by_path(faces, crossed), faces.doorway + faces.closed_door > DOOR_SHARE
    doors: list[Door] = []
    used = np.zeros(len(crossed), bool)
    # Crossed doors first: a door is found from each of its faces, and only the first counts.
    for run in sorted(
        _runs(_to_corners(likely | crossed, faces), faces.wall), key=lambda run: (not crossed[run].any(), -len(run))
    ):
        is_driven = bool(crossed[run].any())
        if used[run].mean() > 0.3 or (used[run] & crossed[run]).any() or not (is_driven or _convincing(faces, run)):
            continue
        backed = run[faces.behind[run] >= 0]
        behind = faces.behind[backed] if 2 * len(backed) >= len(run) or crossed[backed].any() else backed[:0]
        used[run] = used[behind] = True
        depth = (
            median(np.hypot(*(faces.points[behind] - faces.points[backed]).T).tolist()) / 2
            if len(behind)
            else USUAL_WALL / 2
        )
        width = len(run) * SPACING
        ends = _ends(faces, run, width if width >= NARROWEST_DOOR else USUAL_DOOR) + depth * faces.outward[run[0]]
        other = ids[np.bincount(faces.room[behind]).argmax()] if len(behind) else None
        is_open = is_driven or _looks_open(faces, run)
        doors.append(
            Door((ids[faces.room[run[0]]], other), ends, is_open, median(faces.door_top[run].tolist()), is_driven)
        )
    return doors


def find_windows(evidence: WallEvidence, room_id: str) -> list[Window]:
    windows = []
    for run in _runs(evidence.window[:, 0] > 0.5, evidence.wall):
        sill, top = np.median(evidence.window[run, 1:], axis=0)
        if len(run) * SPACING >= NARROWEST_WINDOW and top > sill:
            windows.append(Window(room_id, evidence.points[run[[0, -1]]], float(sill), float(top - sill)))
    return windows


def _crossed(evidence: WallEvidence, room: Prism, steps: Sequence[Steps]) -> Array:
    """The wall points that the robot's steps went over on its way out of a room, or into it."""
    path, shape = Steps.joined(steps), room.shape
    ends = path.ends[np.argsort(path.rows)]
    shapely.prepare([shape, vicinity := shape.buffer(PROOF_OF_LEAVING)])
    is_inside = shapely.intersects_xy(shape, ends[..., 0], ends[..., 1])  # (S, 2)
    is_far = ~shapely.intersects_xy(vicinity, ends[..., 0], ends[..., 1]).all(1)
    # An excursion goes on for as long as each step starts outside, where the last one ended.
    excursion = np.cumsum(is_inside[:, 0] | (ends[:, 0] != np.roll(ends[:, 1], 1, axis=0)).any(1))
    crosses = (is_inside[:, 0] != is_inside[:, 1]) & np.isin(excursion, excursion[is_far])
    crossings = shapely.get_coordinates(shapely.intersection(shapely.linestrings(ends[crosses]), shape.boundary))
    distance = cdist(crossings, evidence.points)
    return np.any((distance < CLEARANCE) & (evidence.wall == evidence.wall[distance.argmin(1), None]), axis=0)


def _runs(marked: Array, wall: Array) -> list[Array]:
    """The rows of each stretch of marked points on one wall. A gap of up to 0.3 m does not end a stretch."""
    rows = np.flatnonzero(marked | ndimage.binary_closing(marked, np.ones(7)))
    return np.split(rows, np.flatnonzero((np.diff(rows) > 1) | (np.diff(wall[rows]) != 0)) + 1) if len(rows) else []


def _to_corners(marked: Array, faces: Faces) -> Array:
    """Where an opening between two rooms runs up to a corner, no view can tell its last bit from the side wall."""
    marked = marked.copy()
    for run in _runs(~faces.seen & ~marked & (faces.behind >= 0), faces.wall):
        beside = np.array([run[0] - 1, run[-1] + 1]) % len(marked)
        same_wall = faces.wall[beside] == faces.wall[run[0]]
        marked[run] = len(run) * SPACING < BLIND_CORNER and same_wall.sum() == 1 and marked[beside[same_wall]].all()
    return marked


def _joined_by_path(faces: Faces, crossed: Array) -> Faces:
    """A room may stop short of the door that the robot left it by. The wall that it crossed next is the other face."""
    rows, behind = np.flatnonzero(crossed), faces.behind.copy()
    if len(lone := rows[behind[rows] < 0]):
        offset = faces.points[rows] - faces.points[lone, None]
        opposite = (faces.outward[lone] @ faces.outward[rows].T < -0.5) & (faces.room[lone, None] != faces.room[rows])
        distance = np.where(opposite, np.linalg.norm(offset, axis=2), np.inf)
        behind[lone] = np.where(distance.min(1) < UNMAPPED_FLOOR, rows[distance.argmin(1)], -1)
    return replace(faces, behind=behind)


def _convincing(faces: Faces, run: Array) -> bool:
    if len(run) * SPACING < NARROWEST_DOOR:
        return False
    if not _looks_open(faces, run):  # It opens no wall, so one clear look will do.
        return median(faces.closed_door[run].tolist()) > CLOSED_DOOR_SHARE
    needed = DOOR_SHARE if (faces.behind[run] >= 0).mean() > 0.5 else LONE_DOOR_SHARE
    return median(faces.doorway[run].tolist()) > needed and median(faces.witnesses[run].tolist()) >= FEWEST_WITNESSES


def _looks_open(faces: Faces, run: Array) -> bool:
    return bool(faces.doorway[run].sum() > 2 * faces.closed_door[run].sum())


def _ends(faces: Faces, run: Array, width: float) -> Array:
    along = faces.outward[run[0], ::-1] * [-1, 1]
    return faces.points[run].mean(0) + np.outer([-width / 2, width / 2], along)
