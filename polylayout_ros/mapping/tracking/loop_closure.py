"""Loop closure: moving the trajectory and its keyframes after the poses were put right.

A planar pose is (x, y, yaw), and positions are complex numbers while they are being turned.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from polylayout_ros.corrections.correction import Correction
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.tracking.pose_history import NO_ROW, PoseHistory
from polylayout_ros.mapping.tracking.trajectory import JOINED, STAMP, YAW, X, Y, wrapped
from polylayout_ros.rooms.heights import guess_ceilings, guess_floor
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.mounts import BY_PARALLAX, rounded

NEGLIGIBLE, NEGLIGIBLE_RAD = 0.02, np.radians(0.2)
REVISIT = 2.0  # Metres from an earlier part of the trajectory at which a loop may have been closed on it.
MOST_KEYFRAMES = 200
STEADY_DRIFT_FAVOUR = 1.01  # The likeliest hypothesis, drift all the way, wins a near tie.
TURN_COSTS = (0.0, 0.15)  # Metres of driving that drift as much as a radian of turning; robots differ.
WALL_BLUR = 0.08
LONGEST_HOP_SECONDS, HOP_REMAINDER = 120.0, 0.25  # A jump this soon, which leaves this share of the last, undoes it.
HOPPED = "the map frame hopped away and back ({} in all), and the poses between were put right: check the localiser"
PATH_LEAD_SECONDS = 3.0  # By which a corrected path may come before the jump that it explains.


@dataclass(frozen=True, eq=False)
class Jump:
    row: int  # The index of the trajectory's last before it.
    new_from_old: Array  # (4, 4)


class LoopCloser:
    """Corrects one map's past, from jumps of the map frame and from corrected paths. Methods return the rows moved."""

    def __init__(self) -> None:
        self.hops = 0  # Times that the map frame has jumped away and back.
        self._jumps: deque[Jump] = deque()
        self._last: tuple[Jump, Array] | None = None  # The last jump, and the planar poses up to it as they were.
        self._foretold_at = -np.inf  # The stamp at which a path last moved the robot's own pose.

    def note_jump(self, state: MapState, new_from_old: Array) -> int:
        trajectory = state.history.trajectory
        if trajectory.pin() < 0:
            return 0
        row = len(trajectory.rows) - 1
        is_foretold = abs(trajectory.rows[row, STAMP] - self._foretold_at) <= PATH_LEAD_SECONDS
        last, self._last, self._foretold_at = self._last, None, -np.inf
        if last is not None and _undoes(trajectory.rows, Jump(row, new_from_old), last[0]):
            return self._undo_hop(state, *last, new_from_old)
        if not is_foretold:
            self._jumps.append(Jump(row, new_from_old))
            self._last = self._jumps[-1], planar(trajectory.rows[: row + 1])
        return 0

    def close(self, state: MapState, given_floor_z: float | None) -> int:
        """Share out the jumps so far. The keyframes since each are the evidence for how."""
        moved = 0
        while self._jumps:
            floor_z = state.known_floor(list(state.keyframes)[-8:], state.history.storey, given_floor_z)
            moved += _move(state, _explain_jump(state, self._jumps.popleft(), floor_z)).sum()
        return int(moved)

    def follow_path(self, state: MapState, stamps: Array, world_from_base: Array) -> int:
        """Move the past onto poses (N, 4, 4) at stamps (N,). Raises InputError if they cannot be placed in time."""
        if len(np.unique(stamps)) < len(stamps):
            raise InputError("poses share a stamp: each must carry the time at which the robot was there")
        trajectory = state.history.trajectory
        if trajectory.pin() < 0 or not len(stamps):
            return 0
        moved = _move(state, _onto_path(trajectory.rows, stamps, world_from_base))
        self._last = None if moved.any() else self._last
        if moved[-1]:  # TF has yet to show this correction, and its jump must not be shared out again.
            self._foretold_at = trajectory.rows[-1, STAMP]
        return int(moved.sum())

    def thin(self, state: MapState) -> None:
        """Thin the trajectory if it is due, and no jump needs its rows to stay in place."""
        trajectory = state.history.trajectory
        may_hop = self._last is not None and _is_soon(trajectory.rows, self._last[0].row, -1)
        if trajectory.is_due_for_thinning and not (self._jumps or may_hop):
            self._last = None
            state.thin_trajectory()

    def _undo_hop(self, state: MapState, away: Jump, before: Array, new_from_old: Array) -> int:
        """The localiser was wrong for a while, so only the poses from that while move."""
        self.hops += 1
        rows = state.history.trajectory.rows
        if self._jumps:
            self._jumps.pop()
            before = planar(rows[: away.row + 1])
        return int(_move(state, np.concatenate([before, _jumped(planar(rows[away.row + 1 :]), new_from_old)])).sum())


def planar(rows: Array) -> Array:
    return rows[:, [X, Y, YAW]]


def _jumped(poses: Array, new_from_old: Array) -> Array:
    """Planar poses (N, 3) in the frame after a jump."""
    turn = np.arctan2(new_from_old[1, 0], new_from_old[0, 0])
    return np.column_stack([poses[:, :2] @ new_from_old[:2, :2].T + new_from_old[:2, 3], poses[:, 2] + turn])


def _undoes(rows: Array, jump: Jump, earlier: Jump) -> bool:
    here = planar(rows[[jump.row]])
    left, size = (
        np.abs(_jumped(here, each) - here) for each in (earlier.new_from_old @ jump.new_from_old, jump.new_from_old)
    )
    return _is_soon(rows, earlier.row, jump.row) and bool(np.linalg.norm(left) < HOP_REMAINDER * np.linalg.norm(size))


def _is_soon(rows: Array, earlier: int, later: int) -> bool:
    return bool(abs(rows[later, STAMP] - rows[earlier, STAMP]) < LONGEST_HOP_SECONDS)


def _onto_path(rows: Array, stamps: Array, world_from_base: Array) -> Array:
    """The trajectory's planar poses (N, 3), moved onto a corrected path.

    The corrections are interpolated rather than the poses, since the trajectory knows the way between them better.
    """
    poses = planar(rows)
    # A bag that has looped has used its stamps before.
    start = np.flatnonzero(np.r_[True, np.diff(rows[:, STAMP]) < -1])[-1]
    times, own = np.maximum.accumulate(rows[start:, STAMP]), poses[start:]
    usable = np.flatnonzero((stamps >= times[0] - 0.05) & (stamps <= times[-1] + 0.05))
    if not len(usable):
        raise InputError(
            f"its stamps, {stamps.min():.1f} to {stamps.max():.1f} s, are none of the robot's, "
            f"{times[0]:.1f} to {times[-1]:.1f} s: check use_sim_time"
        )
    usable = usable[np.argsort(stamps[usable])]
    stamps, target = stamps[usable], world_from_base[usable]
    then = np.interp(stamps, times, own[:, 0] + 1j * own[:, 1])
    turn = np.unwrap(
        wrapped(np.arctan2(target[:, 1, 0], target[:, 0, 0]) - np.interp(stamps, times, np.unwrap(own[:, 2])))
    )
    shift = target[:, 0, 3] + 1j * target[:, 1, 3] - then
    turns = np.interp(times, stamps, turn)
    pivot = np.interp(times, stamps, then)
    position = pivot + np.interp(times, stamps, shift) + (own[:, 0] + 1j * own[:, 1] - pivot) * np.exp(1j * turns)
    poses[start:] = np.stack([position.real, position.imag, own[:, 2] + turns], axis=1)
    return poses


def _explain_jump(state: MapState, jump: Jump, floor_z: float | None) -> Array:
    """The planar poses of the trajectory up to a jump, in whichever hypothesis of it makes the keyframes agree best."""
    rows = state.history.trajectory.rows[: jump.row + 1]
    poses, turn = planar(rows), float(np.arctan2(jump.new_from_old[1, 0], jump.new_from_old[0, 0]))
    position = poses[:, 0] + 1j * poses[:, 1]
    moved = _jumped(poses, jump.new_from_old)
    starts = sorted(_loop_starts(rows, position, end := complex(*moved[-1, :2])))
    hypotheses = [_spread(rows, start, end, turn, cost) for start in starts for cost in TURN_COSTS]
    hypotheses.append(poses)  # The robot slipped just now, or was carried.
    hypotheses.append(moved)  # The whole map frame moved.

    storey = state.history.storey
    numbers = [number for number in state.keyframes if state.storey_of(number) == storey]
    numbers = numbers[:: -(len(numbers) // MOST_KEYFRAMES + 1)]
    if not numbers:
        return poses
    # Steady drift passes for an error of the camera's yaw or height, so each hypothesis is also tried without those.
    by_tf, scores = state.mounts.copy(), np.zeros(len(hypotheses))
    keyframe_rows = state.history.trajectory.index(state.history.rows[numbers])
    by_tf[:, BY_PARALLAX] = 0
    for mounts in np.unique([rounded(state.mounts), rounded(by_tf)], axis=0):
        scans = _scans(replace(state, mounts=mounts).top_views(numbers), floor_z)
        scores = np.maximum(scores, [_sharpness(_moved_scans(scans, keyframe_rows, poses, own)) for own in hypotheses])
    scores[: len(TURN_COSTS)] *= STEADY_DRIFT_FAVOUR
    return hypotheses[int(np.argmax(scores))]


def _scans(views: TopView, floor_z: float | None) -> list[PlanarScan]:
    floor_z = guess_floor(views, []) if floor_z is None else floor_z
    return unstack(views.scan(floor_z, guess_ceilings(views, floor_z)))


def _move(state: MapState, poses: Array) -> Array:
    """Put the trajectory's first rows at new planar poses, and their keyframes with them. Returns which did move."""
    history = state.history
    old = planar(history.trajectory.rows[: len(poses)])
    change = np.abs(np.column_stack([poses[:, :2] - old[:, :2], wrapped(poses[:, 2] - old[:, 2])]))
    matters = (change > [NEGLIGIBLE, NEGLIGIBLE, NEGLIGIBLE_RAD]).any(1)
    history.trajectory.move(np.where(matters[:, None], poses, old))
    pose_rows = history.trajectory.index(history.rows)
    state.corrections = tuple(
        each.moved(_new_from_old(old[row], poses[row]))
        if 0 <= (row := _anchor(each, history, pose_rows)) < len(poses) and matters[row]
        else each
        for each in state.corrections
    )
    for number, row in enumerate(pose_rows):
        if 0 <= row < len(poses) and matters[row]:
            history.poses[number] = _new_from_old(old[row], poses[row]) @ history.poses[number]
            if number in state.keyframes:
                state.unsolved.add(number)
    scan_rows = history.trajectory.index(np.array([scan.row for scan in state.floor_scans.values()]))
    for (number, scan), row in zip(state.floor_scans.items(), scan_rows, strict=True):
        if 0 <= row < len(poses) and matters[row]:
            state.floor_scans[number] = scan.moved(_new_from_old(old[row], poses[row]))
    return matters


def _anchor(correction: Correction, history: PoseHistory, pose_rows: Array) -> int:
    """The row that a correction moves with: that of the first view from near it, as a later lap may have drifted."""
    distance = np.linalg.norm(history.poses[:, :2, 3] - correction.place, axis=1)
    distance[history.storeys != correction.storey] = np.inf
    near = pose_rows[distance < distance.min(initial=np.inf) + REVISIT / 2]
    return int(near.min()) if len(near) else NO_ROW


def _new_from_old(old: Array, new: Array) -> Array:
    rotation = yaw_rotation(new[2] - old[2])
    return rigid(rotation, np.append(new[:2], 0) - rotation @ np.append(old[:2], 0))


def _loop_starts(rows: Array, position: Array, now: complex) -> set[int]:
    """Where the drift may have begun: at the last jump, or when the robot last left the place that it is now."""
    near = np.abs(position - now) < REVISIT
    visits = np.flatnonzero(near[:-1] & ~near[1:])
    return {int(np.flatnonzero(rows[:, JOINED] == 0)[-1]), *visits[:1].tolist(), *visits[-1:].tolist()}


def _spread(rows: Array, start: int, end: complex, turn: float, turn_cost: float) -> Array:
    """Share a correction of the last pose among the steps since `start`, by their size: heading, then position."""
    poses = planar(rows)
    position = poses[start:, 0] + 1j * poses[start:, 1]
    steps = np.diff(position, prepend=position[0])
    motion = np.abs(steps) + turn_cost * np.abs(wrapped(np.diff(poses[start:, 2], prepend=poses[start, 2])))
    share = np.cumsum(motion) / max(motion.sum(), 1e-6)
    position = position[0] + np.cumsum(steps * np.exp(1j * turn * share))
    position += share * (end - position[-1])
    poses[start:] = np.stack([position.real, position.imag, poses[start:, 2] + turn * share], axis=1)
    return poses


def _moved_scans(scans: Sequence[PlanarScan], rows: Array, old: Array, new: Array) -> list[PlanarScan]:
    moved = []
    for scan, row in zip(scans, rows, strict=True):
        if 0 <= row < len(old):
            turned = replace(scan, origin=scan.origin - old[row, :2]).turned(old[row, 2] - new[row, 2])
            scan = replace(turned, origin=turned.origin + new[row, :2])
        moved.append(scan)
    return moved


def _sharpness(scans: Sequence[PlanarScan]) -> float:
    """How well the scans' walls coincide, in place and in direction."""
    walls = np.concatenate(
        [np.column_stack([scan.ends, scan.normal, scan.weight])[scan.ends_in_wall] for scan in scans]
    )
    first, second = KDTree(walls[:, :4]).query_pairs(4 * WALL_BLUR, output_type="ndarray").T
    a, b = walls[first], walls[second]
    across = ((a[:, :2] - b[:, :2]) * a[:, 2:4]).sum(1)
    return float((a[:, 4] * b[:, 4] * np.exp(-0.5 * (across / WALL_BLUR) ** 2)).sum())
