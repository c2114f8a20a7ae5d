"""Loop closure: moving the trail and its keyframes after the poses were put right.

A planar pose is (x, y, yaw), and positions are complex numbers while they are being turned.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.mapping.atlas import Atlas
from polylayout_ros.mapping.jumps import Jump
from polylayout_ros.mapping.trail import JOINED, STAMP, YAW, X, Y, wrapped
from polylayout_ros.solver.levels import guess_ceilings, guess_floor
from polylayout_ros.solver.orientation import Mounts
from polylayout_ros.solver.topview import Sweep, sweeps_of

NEGLIGIBLE, NEGLIGIBLE_RAD = 0.02, np.radians(0.2)
REVISIT = 2.0  # Metres from an earlier part of the trail at which a loop may have been closed on it.
MOST_WITNESSES = 200
STEADY_DRIFT_FAVOUR = 1.01  # The likeliest account, drift all the way, wins a near tie.
TURN_COSTS = (0.0, 0.15)  # Metres of driving that drift as much as a radian of turning; robots differ.
WALL_BLUR = 0.08


def planar(rows: Array) -> Array:
    return rows[:, [X, Y, YAW]]


def follow_path(rows: Array, stamps: Array, world_from_base: Array) -> Array:
    """The trail's planar poses (N, 3), moved onto a corrected trajectory.

    The corrections are interpolated rather than the poses, since the trail knows the way between them better.
    """
    poses = planar(rows)
    # A bag that has looped has used its stamps before.
    start = np.flatnonzero(np.r_[True, np.diff(rows[:, STAMP]) < -1])[-1]
    times, own = np.maximum.accumulate(rows[start:, STAMP]), poses[start:]
    usable = np.flatnonzero((stamps >= times[0] - 0.05) & (stamps <= times[-1] + 0.05))
    if not len(usable):
        return poses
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


def explain_jump(atlas: Atlas, rows: Array, jump: Jump, mounts: Mounts, floor_z: float | None) -> Array:
    """The planar poses of the trail up to a jump, in whichever account of it makes the keyframes agree best."""
    rows = rows[: jump.step + 1]
    poses, turn = planar(rows), float(np.arctan2(jump.new_from_old[1, 0], jump.new_from_old[0, 0]))
    position = poses[:, 0] + 1j * poses[:, 1]
    moved = position * np.exp(1j * turn) + complex(*jump.new_from_old[:2, 3])
    starts = sorted(_loop_starts(rows, position, moved[-1]))
    accounts = [_spread(rows, start, moved[-1], turn, cost) for start in starts for cost in TURN_COSTS]
    accounts.append(poses)  # The robot slipped just now, or was carried.
    accounts.append(np.stack([moved.real, moved.imag, poses[:, 2] + turn], axis=1))  # The whole map frame moved.

    storey = atlas.journey.storey
    numbers = [number for number in atlas.keyframes if atlas.storey_of(number) == storey]
    numbers = numbers[:: -(len(numbers) // MOST_WITNESSES + 1)]
    if not numbers:
        return poses
    sights = [atlas.sight(number) for number in numbers]
    floor_z = guess_floor(sights, mounts, []) if floor_z is None else floor_z
    sweeps = sweeps_of(sights, mounts, floor_z, guess_ceilings(sights, mounts, floor_z))
    steps = atlas.journey.steps[numbers]
    scores = np.array([_sharpness(_moved_sweeps(sweeps, steps, poses, account)) for account in accounts])
    scores[: len(TURN_COSTS)] *= STEADY_DRIFT_FAVOUR
    return accounts[int(np.argmax(scores))]


def move(atlas: Atlas, poses: Array) -> None:
    """Put the trail's first rows at new planar poses, and their keyframes with them."""
    journey = atlas.journey
    old = planar(journey.trail.rows[: len(poses)])
    change = np.abs(np.column_stack([poses[:, :2] - old[:, :2], wrapped(poses[:, 2] - old[:, 2])]))
    matters = (change > [NEGLIGIBLE, NEGLIGIBLE, NEGLIGIBLE_RAD]).any(1)
    journey.trail.move(np.where(matters[:, None], poses, old))
    for number, step in enumerate(journey.steps):
        if 0 <= step < len(poses) and matters[step]:
            journey.poses[number] = _new_from_old(old[step], poses[step]) @ journey.poses[number]
            if number in atlas.keyframes:
                atlas.unsolved.add(number)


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


def _moved_sweeps(sweeps: Sequence[Sweep], steps: Array, old: Array, new: Array) -> list[Sweep]:
    moved = []
    for top, step in zip(sweeps, steps, strict=True):
        if 0 <= step < len(old):
            turned = replace(top, origin=top.origin - old[step, :2]).turned(old[step, 2] - new[step, 2])
            top = replace(turned, origin=turned.origin + new[step, :2])
        moved.append(top)
    return moved


def _sharpness(sweeps: Sequence[Sweep]) -> float:
    """How well the sweeps' walls coincide, in place and in direction."""
    walls = np.concatenate([np.column_stack([top.ends, top.normal, top.weight])[top.ends_in_wall] for top in sweeps])
    first, second = KDTree(walls[:, :4]).query_pairs(4 * WALL_BLUR, output_type="ndarray").T
    a, b = walls[first], walls[second]
    across = ((a[:, :2] - b[:, :2]) * a[:, 2:4]).sum(1)
    return float((a[:, 4] * b[:, 4] * np.exp(-0.5 * (across / WALL_BLUR) ** 2)).sum())
