"""Where the robot's base has been."""

import numpy as np

from polylayout_ros.geometry.arrays import Array

STAMP, X, Y, Z, YAW, STOREY, JOINED = range(7)
SPACING, SPACING_RAD = 0.1, np.radians(10)
LONGEST_STEP = 1.0  # Metres between two frames; further, and the way between them is not known.
FASTEST = 3.0  # Metres a second.
POSE_NOISE = 0.1
RECENT_ROWS = 2000
NO_STOREY = -1  # Of a row that is not trusted. It frees no cell and makes no door.


class Trajectory:
    """Each row is STAMP, X, Y, Z, YAW, STOREY, and JOINED: whether the robot drove there from the row before."""

    def __init__(self, rows: Array | None = None) -> None:
        self._buffer = np.zeros((0, 7)) if rows is None else rows  # Has spare rows, so that appending is cheap.
        self._count = len(self._buffer)
        self._latest: Array | None = None  # The last pose given, which may have been too near a row to be kept.

    @property
    def rows(self) -> Array:
        return self._buffer[: self._count]

    def add(self, stamp: float, world_from_base: Array, storey: int, jumped: bool) -> None:
        yaw = np.arctan2(world_from_base[1, 0], world_from_base[0, 0])
        row, latest = np.array([stamp, *world_from_base[:3, 3], yaw, storey, True]), self._latest
        if latest is not None and not jumped and _drivable(latest, row):
            if _apart(self.rows[-1], row):
                if latest[STAMP] - self.rows[-1, STAMP] > 1:  # It has been parked: note when it set off.
                    self.pin()
                self._append(row)
        else:
            self.pin()
            row[JOINED] = False
            self._append(row)
        self._latest = row

    def pin(self) -> int:
        """Keep the last pose given, and return its row's number; -1 if there is none."""
        if self._latest is not None and self._latest[STAMP] != self.rows[-1, STAMP]:
            self._append(self._latest)
        return len(self.rows) - 1

    def extend(self, later: "Trajectory") -> None:
        self.pin()
        self._buffer, self._latest = np.concatenate([self.rows, later.rows]), later._latest
        self._count = len(self._buffer)

    def move(self, poses: Array) -> None:
        """Replace x, y and yaw (N, 3) of the first N rows."""
        self.rows[: len(poses), [X, Y, YAW]] = poses
        if len(poses) == len(self.rows):
            self._latest = self.rows[-1].copy()

    def set_storey(self, first: int, storey: int) -> None:
        """Of the rows from the `first` on."""
        self.pin()
        self.rows[first:, STOREY] = storey
        self._latest = self.rows[-1].copy()

    def stretches(self, storey: int) -> list[Array]:
        """Each unbroken run (N, 3) on a storey, less old laps that only repeat an earlier one."""
        rows = self.rows[self.rows[:, STOREY] == storey]
        cells = np.floor(rows[:, [X, Y]] / (2 * SPACING)).astype(np.int64) @ [1 << 28, 1]
        joined = rows[1:, JOINED] > 0
        hops = np.flatnonzero(joined & (cells[1:] != cells[:-1]))
        first = np.unique(np.sort([cells[hops], cells[hops + 1]], axis=0), axis=1, return_index=True)[1]
        repeats = np.delete(hops, first)
        joined[repeats[repeats < len(rows) - RECENT_ROWS]] = False
        runs = np.split(rows[:, [X, Y, Z]], np.flatnonzero(~joined) + 1)
        starts = np.r_[0, np.flatnonzero(~joined) + 1]
        return [
            run
            for run, start in zip(runs, starts, strict=True)
            if len(run) and (np.ptp(cells[start : start + len(run)]) or not rows[start, JOINED])
        ]

    def driven(self, storey: int, spacing: float) -> Array:
        """(N, 3): x and y of places on a storey at most `spacing` apart, and the row by which each was reached."""
        rows = self.rows
        own = np.flatnonzero(rows[:, STOREY] == storey)
        ends = rows[own][:, [X, Y]]
        steps = (ends - rows[own - 1][:, [X, Y]]) * rows[own, JOINED, None]
        counts = np.maximum(np.ceil(np.linalg.norm(steps, axis=1) / spacing), 1).astype(int)
        which = np.repeat(np.arange(len(own)), counts)
        back = (np.arange(len(which)) - (np.cumsum(counts) - counts)[which]) / counts[which]
        return np.column_stack([ends[which] - back[:, None] * steps[which], own[which]])

    def _append(self, row: Array) -> None:
        if self._count == len(self._buffer):
            self._buffer = np.concatenate([self._buffer, np.zeros((self._count + 64, 7))])
        self._buffer[self._count] = row
        self._count += 1


def wrapped(angle: Array) -> Array:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _apart(a: Array, b: Array) -> bool:
    return bool(np.hypot(*(a - b)[[X, Y]]) >= SPACING or abs(wrapped(a[YAW] - b[YAW])) >= SPACING_RAD)


def _drivable(a: Array, b: Array) -> bool:
    seconds = b[STAMP] - a[STAMP]
    # Frames of two cameras may arrive a little out of order.
    reach = min(LONGEST_STEP, POSE_NOISE + FASTEST * abs(seconds))
    return bool(seconds > -1 and a[STOREY] == b[STOREY] and np.hypot(*(a - b)[[X, Y]]) <= reach)
