"""Where the robot's base has been."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.geometry.steps import LONGEST_STEP

STAMP, X, Y, Z, YAW, STOREY, JOINED, NUMBER = range(8)
SPACING, SPACING_RAD = 0.1, np.radians(10)
FASTEST = 3.0  # Metres a second.
POSE_NOISE = 0.1
RECENT_ROWS = 2000  # These are never thinned, since they may yet be found wrong.
LEAD_ROWS = 10  # Kept to each side of a new stretch, so that a way through a door stays whole.
UNTIMED = 1e12  # A stamp after any clock's, so that a robot's rows start afresh and its corrected path leaves these be.
NO_STOREY = -1  # Of a row that is not trusted. It frees no cell and makes no door.
RETRACTED = -2  # Nor does one that a later lap repeats, or where a wall now stands.


class Trajectory:
    """Each row is STAMP, X, Y, Z, YAW, STOREY, whether it is JOINED to the row before by driving, and its NUMBER.

    Keyframes and scans name their rows by number, which stays the same when earlier rows are dropped.
    """

    def __init__(self, rows: Array | None = None) -> None:
        self._buffer = np.zeros((0, 8)) if rows is None else rows  # Has spare rows, so that appending is cheap.
        self._length = len(self._buffer)
        self._thinned_at = 0
        self._latest: Array | None = None  # The last pose given, which may have been too near a row to be kept.

    @property
    def rows(self) -> Array:
        return self._buffer[: self._length]

    @property
    def count(self) -> int:
        """How many rows there have ever been."""
        return int(self.rows[-1, NUMBER]) + 1 if self._length else 0

    def index(self, numbers: Array | int) -> Array:
        """Where in `rows` those with these numbers are. A negative number stays so."""
        return np.where(np.less(numbers, 0), -1, np.searchsorted(self.rows[:, NUMBER], numbers))

    def add(self, stamp: float, world_from_base: Array, storey: int, jumped: bool) -> None:
        yaw = np.arctan2(world_from_base[1, 0], world_from_base[0, 0])
        row, latest = np.array([stamp, *world_from_base[:3, 3], yaw, storey, True, 0]), self._latest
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

    def add_untimed(self, stretches: Iterable[Array], z: float, storey: int) -> None:
        """Runs of places (N, 2), each a few centimetres from the last."""
        for stretch in stretches:
            for index, place in enumerate(stretch):
                self.add(UNTIMED, rigid(np.eye(3), [*place, z]), storey, jumped=index == 0)

    def pin(self) -> int:
        """Keep the last pose given, and return its row's number; -1 if there is none."""
        if self._latest is not None and self._latest[STAMP] != self.rows[-1, STAMP]:
            self._append(self._latest)
        return self.count - 1

    def extend(self, later: "Trajectory") -> int:
        """Returns how much the numbers of the later rows have grown."""
        first = self.pin() + 1
        self._buffer, self._latest = np.concatenate([self.rows, later.rows + first * np.eye(8)[NUMBER]]), later._latest
        self._length = len(self._buffer)
        return first

    def move(self, poses: Array) -> None:
        """Replace x, y and yaw (N, 3) of the first N rows."""
        self.rows[: len(poses), [X, Y, YAW]] = poses
        if len(poses) == len(self.rows):
            self._latest = self.rows[-1].copy()

    def set_storey(self, first: int, storey: int) -> None:
        """Of the rows from the number `first` on."""
        self.pin()
        self.rows[self.rows[:, NUMBER] >= first, STOREY] = storey
        self._latest = self.rows[-1].copy()

    def retract(self, marked: Array) -> None:
        """The rows that are `marked` (N,) no longer say where the robot can drive."""
        self.rows[marked, STOREY] = RETRACTED
        self.rows[marked | np.r_[False, marked[:-1]], JOINED] = False

    def thin(self, needed: Iterable[int]) -> None:
        """Drop old laps that later ones repeat, but for the rows whose numbers are `needed`."""
        rows, old = self.rows, self.rows[:-RECENT_ROWS]
        self._thinned_at = self.count
        # As complex numbers, which sort far faster than rows do. Each storey has its own band of x.
        places = np.floor(old[:, [X, Y]] / (2 * SPACING)) @ [1, 1j] + 1e9 * old[:, STOREY]
        from_end, place = np.unique(places[::-1], return_index=True, return_inverse=True)[1:]
        is_repeated = np.arange(len(old))[::-1] - from_end[place[::-1]] > 2 * LEAD_ROWS
        marked = ndimage.minimum_filter1d(is_repeated | (old[:, STOREY] == RETRACTED), 2 * LEAD_ROWS + 1)
        self.retract(np.r_[marked & (old[:, STOREY] != NO_STOREY), np.zeros(len(rows) - len(old), bool)])
        is_needed = np.isin(rows[:, NUMBER], [*needed, self.count - 1])
        self._buffer = rows[(rows[:, STOREY] != RETRACTED) | is_needed]
        self._length = len(self._buffer)

    @property
    def is_due_for_thinning(self) -> bool:
        return len(self.rows) > RECENT_ROWS and self.count >= self._thinned_at + RECENT_ROWS // 4

    def _append(self, row: Array) -> None:
        if self._length == len(self._buffer):
            self._buffer = np.concatenate([self._buffer, np.zeros((self._length + 64, 8))])
        self._buffer[self._length] = [*row[:NUMBER], self.count]
        self._length += 1


def wrapped(angle: Array) -> Array:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _apart(a: Array, b: Array) -> bool:
    return bool(np.hypot(*(a - b)[[X, Y]]) >= SPACING or abs(wrapped(a[YAW] - b[YAW])) >= SPACING_RAD)


def _drivable(a: Array, b: Array) -> bool:
    seconds = b[STAMP] - a[STAMP]
    # Frames of two cameras may arrive a little out of order.
    reach = min(LONGEST_STEP, POSE_NOISE + FASTEST * abs(seconds))
    return bool(seconds > -1 and a[STOREY] == b[STOREY] and np.hypot(*(a - b)[[X, Y]]) <= reach)
