"""Taking a changed place out of the older views, which keep all else that they saw. Shapes: P points, C columns."""

from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.floorplan.floor_scan import FloorRanges, PlacedScan
from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.mapping.changes.places import WALL, Places
from polylayout_ros.mapping.floor_scans import UNDER_TABLES, planar_floor_scan
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.tracking.trajectory import NUMBER, STOREY, X, Y
from polylayout_ros.perception.evidence import AT_WALL, COLUMNS, OPEN, Evidence, FloorScan
from polylayout_ros.rooms.heights import guess_ceilings
from polylayout_ros.rooms.planar_scan import BEHIND_WALL
from polylayout_ros.rooms.top_view import FARTHEST

RADIUS = 0.15  # Metres round each changed point.
LEAST_LEFT = COLUMNS // 8  # Of a keyframe that is still worth keeping.


def forget(state: MapState, places: Places, shows: Array, before: int, floor_z: float) -> None:
    """Places of the current storey now show (P,) a WALL or OPEN_FLOOR.

    What looked at or through them from `before` a row of the trajectory is cut out, and is to be taken again.
    """

    def news_to(placed: PlacedScan) -> Array:
        """The points (N, 2) that a scan does not show as they are now."""
        return places.points[places.shown_by(planar_floor_scan(placed, state.mounts, floor_z)) != shows]

    history = state.history
    in_range = np.linalg.norm(history.poses[:, :2, 3] - places.points.mean(0), axis=1) < FARTHEST
    near = np.flatnonzero(in_range & (history.storeys == history.storey)).tolist()
    for number in near:
        placed = state.floor_scans.get(number)
        if placed and placed.row < before and (cut := _cut_short(placed, news_to(placed), state, floor_z)):
            state.floor_scans[number] = replace(placed, scan=cut)
            state.outdated.add(number)
    news = {
        number: news_to(state.keyframe_scan(number)) if state.keyframes[number].floor_scan else places.points
        for number in near
        if number in state.keyframes and history.rows[number] < before
    }
    if news:
        _forget_in_keyframes(state, news, floor_z)
    _retract_path(state, places.points[shows == WALL], before)


def _forget_in_keyframes(state: MapState, news: dict[int, Array], floor_z: float) -> None:
    views, empty = state.top_views(news), set()
    scans = unstack(views.scan(floor_z, guess_ceilings(views, floor_z)))
    for (number, points), scan in zip(news.items(), scans, strict=True):
        keyframe = state.keyframes[number]
        is_stale = (scan.weight > 0) & (scan.ranges + BEHIND_WALL > _range_to(points, scan.origin, scan.azimuth))
        cut = keyframe.floor_scan and _cut_short(state.keyframe_scan(number), points, state, floor_z)
        if is_stale.any() or cut:
            evidence = _without(keyframe.evidence, is_stale)
            state.keyframes[number] = replace(keyframe, evidence=evidence, floor_scan=cut or keyframe.floor_scan)
            state.outdated.add(number)
            state.unsolved.add(number)
            if evidence.scan.precision.any(0).sum() < LEAST_LEFT:
                empty.add(number)
    for room in state.rooms.values():
        state.unsolved.update(() if empty.isdisjoint(room.columns) else room.columns)
    state.retire(empty)


def _without(evidence: Evidence, columns: Array) -> Evidence:
    """Its maps have no columns, so they lose all their confidence."""
    scan = replace(evidence.scan, precision=evidence.scan.precision * ~columns)
    return replace(evidence, scan=scan, maps=tuple(map(np.zeros_like, evidence.maps)))


def _cut_short(placed: PlacedScan, points: Array, state: MapState, floor_z: float) -> FloorScan | None:
    """The scan with an open end before the points; None if that is how it is."""
    scan = placed.scan
    floor = FloorRanges.of(*placed.corrected(state.mounts[placed.mount]), floor_z, UNDER_TABLES)
    reach = _range_to(points, floor.origin, floor.azimuth)
    # As a difference, so that it holds whatever the error of the camera's pitch.
    limit = scan.end[0] + np.arctan2(floor.camera_height, floor.far) - np.arctan2(floor.camera_height, reach - RADIUS)
    is_stale = np.isfinite(reach) & np.where(scan.ending == AT_WALL, floor.far + BEHIND_WALL > reach, floor.far > reach)
    is_stale &= (scan.ending == AT_WALL) | (scan.end > limit)
    if not is_stale.any():
        return None
    end = np.where(is_stale, np.minimum(scan.end, limit), scan.end).astype(scan.end.dtype)
    ending = np.where(is_stale, OPEN, scan.ending).astype(scan.ending.dtype)
    return replace(scan, end=end, behind=np.where(is_stale, end, scan.behind), ending=ending)


def _range_to(points: Array, origin: Array, azimuth: Array) -> Array:
    """(C,): how far each column goes before it meets one of the points; infinite if it meets none."""
    place = (points - origin) @ [1, 1j] * np.exp(-1j * azimuth[:, None])
    return np.where((np.abs(place.imag) < RADIUS) & (place.real > 0), place.real, np.inf).min(1, initial=np.inf)


def _retract_path(state: MapState, walls: Array, before: int) -> None:
    """Else the robot's old way through a new wall (P, 2) would make a door in it."""
    rows = state.history.trajectory.rows
    steps = shapely.linestrings(np.stack([rows[:-1, [X, Y]], rows[1:, [X, Y]]], axis=1))
    is_blocked = np.r_[False, shapely.dwithin(shapely.multipoints(walls), steps, RADIUS)]
    state.history.trajectory.retract(
        is_blocked & (rows[:, STOREY] == state.history.storey) & (rows[:, NUMBER] < before)
    )
