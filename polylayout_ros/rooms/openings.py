"""Doors and windows, from the rooms' wall evidence and the driven path.

Driving through a wall proves a door. A door that was only seen must be seen from several places, and the views of the
wall's other face must agree, since pictures, screens and mirrors can look like doorways.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from polylayout_ros.cache import Cache
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Window, outward_normals
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.priors import NARROWEST_DOOR, NARROWEST_WINDOW, THICKEST_WALL, USUAL_DOOR, USUAL_WALL
from polylayout_ros.rooms.wall_evidence import SPACING, ObservedRoom, WallEvidence

FACE_SEARCH = THICKEST_WALL + 0.15  # How far off a wall's other face is sought, as either may be misplaced.
DOOR_SHARE, CLOSED_DOOR_SHARE = 0.45, 0.4
LONE_DOOR_SHARE = 0.8  # For an open door with no mapped room behind it.
FEWEST_WITNESSES = 2
PROOF_OF_LEAVING = 0.4  # Metres that the robot must get past a wall; less may be an error in the wall.
BLIND_CORNER = 0.45
UNMAPPED_FLOOR = 2.0  # Metres that may lie between two rooms, where the robot drove from one into the other.

CLEARANCE = 0.15  # The robot's middle was at least this far from a jamb.


@dataclass(frozen=True, eq=False)
class _Faces:
    """The wall evidence of one storey, joined; each array has a row per wall point."""

    room: Array
    wall: Array  # Numbered over all rooms.
    points: Array
    outward: Array
    behind: Array  # The row of the point on the wall's other face, or -1.
    seen: Array  # From either face.
    doorway: Array  # Agreed between both faces, as are the next two.
    closed_door: Array
    witnesses: Array
    door_top: Array


def find_doors(rooms: Mapping[str, ObservedRoom], paths: Sequence[Array], cache: Cache) -> list[Door]:
    """The doors of one storey."""
    ids, faces = list(rooms), _faces(list(rooms.values()))
    steps = np.concatenate([np.zeros((0, 2, 2)), *(np.stack([path[:-1, :2], path[1:, :2]], axis=1) for path in paths)])
    low, high = steps.min(1), steps.max(1)
    crossings = []
    for room in rooms.values():
        near = boxes_near(low, high, room.solved.prism.shape, 2 * PROOF_OF_LEAVING)
        crossings.append(cache(_crossed, room.wall_evidence, room.solved.prism, steps[near]))
    crossed = np.concatenate(crossings)
    faces, likely = _joined_by_path(faces, crossed), faces.doorway + faces.closed_door > DOOR_SHARE
    doors: list[Door] = []
    used = np.zeros(len(crossed), bool)
    # Crossed doors first: a door is found from each of its faces, and only the first counts.
    for run in sorted(
        _runs(_to_corners(likely | crossed, faces), faces.wall), key=lambda run: (not crossed[run].any(), -len(run))
    ):
        driven = bool(crossed[run].any())
        if used[run].mean() > 0.3 or (used & crossed)[run].any() or not (driven or _convincing(faces, run)):
            continue
        backed = run[faces.behind[run] >= 0]
        behind = faces.behind[backed] if 2 * len(backed) >= len(run) or crossed[backed].any() else backed[:0]
        used[run] = used[behind] = True
        depth = (
            np.median(np.linalg.norm(faces.points[behind] - faces.points[backed], axis=1)) / 2
            if len(behind)
            else USUAL_WALL / 2
        )
        width = len(run) * SPACING
        ends = _ends(faces, run, width if width >= NARROWEST_DOOR else USUAL_DOOR) + depth * faces.outward[run[0]]
        other = ids[np.bincount(faces.room[behind]).argmax()] if len(behind) else None
        is_open = driven or _looks_open(faces, run)
        doors.append(
            Door((ids[faces.room[run[0]]], other), ends, is_open, float(np.median(faces.door_top[run])), driven)
        )
    return doors


def find_windows(evidence: WallEvidence, room_id: str) -> list[Window]:
    windows = []
    for run in _runs(evidence.window[:, 0] > 0.5, evidence.wall):
        sill, top = np.median(evidence.window[run, 1:], axis=0)
        if len(run) * SPACING >= NARROWEST_WINDOW and top > sill:
            windows.append(Window(room_id, evidence.points[run[[0, -1]]], float(sill), float(top - sill)))
    return windows


def _faces(rooms: list[ObservedRoom]) -> _Faces:
    def joined(name: str) -> Array:
        return np.concatenate([getattr(room.wall_evidence, name) for room in rooms])

    room = np.repeat(np.arange(len(rooms)), [len(item.wall_evidence.wall) for item in rooms])
    outward = np.concatenate([outward_normals(item.solved.prism.walls)[item.wall_evidence.wall] for item in rooms])
    points, seen = joined("points"), joined("seen")
    # With direction as two more coordinates, the nearest point that faces the other way is the one behind.
    distance, behind = KDTree(np.hstack([points, outward]), balanced_tree=False, compact_nodes=False).query(
        np.hstack([points, -outward]), distance_upper_bound=FACE_SEARCH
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
    return _Faces(
        room, wall, points, outward, behind, seen | other_seen, doorway, closed_door, witnesses, joined("door_top")
    )


def boxes_near(low: Array, high: Array, shape: shapely.Geometry, margin: float) -> Array:
    """Which boxes, with corners (N, 2), come within a margin of a shape's bounds."""
    left, bottom, right, top = shape.bounds
    across = (high[:, 0] >= left - margin) & (low[:, 0] <= right + margin)
    return across & (high[:, 1] >= bottom - margin) & (low[:, 1] <= top + margin)


def _crossed(evidence: WallEvidence, room: Prism, steps: Array) -> Array:
    """The wall points that the robot's steps (S, 2, 2) went over on its way out of a room, or into it."""
    shape = room.shape
    crossed, outline, lines = np.zeros(len(evidence.points), bool), shape.boundary, shapely.linestrings(steps)
    outside = shapely.difference(lines[shapely.dwithin(outline, lines, 2 * PROOF_OF_LEAVING)], shape)
    points, step = shapely.get_coordinates(outside, return_index=True)
    if not len(points):
        return crossed
    # The steps of one excursion share their ends.
    point = np.unique(points.round(6), axis=0, return_inverse=True)[1].ravel()
    ends = sparse.csr_matrix((np.ones(len(step)), (point, step)))
    excursion = csgraph.connected_components(ends @ ends.T)[1][point]
    depth = shapely.distance(shapely.points(points), outline)
    for crossing in points[(depth < 1e-6) & np.isin(excursion, excursion[depth > PROOF_OF_LEAVING])]:
        distance = np.linalg.norm(evidence.points - crossing, axis=1)
        crossed |= (distance < CLEARANCE) & (evidence.wall == evidence.wall[distance.argmin()])
    return crossed


def _runs(marked: Array, wall: Array) -> list[Array]:
    """The rows of each stretch of marked points on one wall. A gap of up to 0.3 m does not end a stretch."""
    rows = np.flatnonzero(marked | ndimage.binary_closing(marked, np.ones(7)))
    return np.split(rows, np.flatnonzero((np.diff(rows) > 1) | (np.diff(wall[rows]) != 0)) + 1) if len(rows) else []


def _to_corners(marked: Array, faces: _Faces) -> Array:
    """Where an opening between two rooms runs up to a corner, no view can tell its last bit from the side wall."""
    marked = marked.copy()
    for run in _runs(~faces.seen & ~marked & (faces.behind >= 0), faces.wall):
        beside = np.array([run[0] - 1, run[-1] + 1]) % len(marked)
        same_wall = faces.wall[beside] == faces.wall[run[0]]
        marked[run] = len(run) * SPACING < BLIND_CORNER and same_wall.sum() == 1 and marked[beside[same_wall]].all()
    return marked


def _joined_by_path(faces: _Faces, crossed: Array) -> _Faces:
    """A room may stop short of the door that the robot left it by. The wall that it crossed next is the other face."""
    rows, behind = np.flatnonzero(crossed), faces.behind.copy()
    if len(lone := rows[behind[rows] < 0]):
        offset = faces.points[rows] - faces.points[lone, None]
        opposite = (faces.outward[lone] @ faces.outward[rows].T < -0.5) & (faces.room[lone, None] != faces.room[rows])
        distance = np.where(opposite, np.linalg.norm(offset, axis=2), np.inf)
        behind[lone] = np.where(distance.min(1) < UNMAPPED_FLOOR, rows[distance.argmin(1)], -1)
    return replace(faces, behind=behind)


def _convincing(faces: _Faces, run: Array) -> bool:
    if len(run) * SPACING < NARROWEST_DOOR:
        return False
    if not _looks_open(faces, run):  # It opens no wall, so one clear look will do.
        return bool(np.median(faces.closed_door[run]) > CLOSED_DOOR_SHARE)
    needed = DOOR_SHARE if (faces.behind[run] >= 0).mean() > 0.5 else LONE_DOOR_SHARE
    return bool(np.median(faces.doorway[run]) > needed and np.median(faces.witnesses[run]) >= FEWEST_WITNESSES)


def _looks_open(faces: _Faces, run: Array) -> bool:
    return bool(faces.doorway[run].sum() > 2 * faces.closed_door[run].sum())


def _ends(faces: _Faces, run: Array, width: float) -> Array:
    along = faces.outward[run[0], ::-1] * [-1, 1]
    return faces.points[run].mean(0) + np.outer([-width / 2, width / 2], along)
