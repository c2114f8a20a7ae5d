"""One storey's part of the trajectory, in the forms that the layout needs."""

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.steps import StepGrid, Steps
from polylayout_ros.mapping.tracking.trajectory import JOINED, NUMBER, STOREY, X, Y, Z


class DrivenPath:
    """Works only on the rows that are new, unless the past has changed."""

    def __init__(self, storey: int) -> None:
        self.stretches: list[Array] = []  # Each unbroken run (N, 3).
        self.steps = StepGrid()
        self._storey, self._known = storey, np.zeros((0, 8))

    def follow(self, rows: Array) -> None:
        """Catch up with the `rows` of a Trajectory."""
        first = len(self._known) if np.array_equal(rows[: len(self._known)], self._known) else 0
        own = first + np.flatnonzero(rows[first:, STOREY] == self._storey)
        is_joined = rows[own, JOINED].astype(bool)
        ends = rows[:, X : Y + 1][np.column_stack([own - is_joined, own])]
        (self.steps.add if first else self.steps.replace)(Steps(ends, rows[own, NUMBER].astype(int)))

        stretches = self.stretches if first else []
        onward, *later = np.split(rows[own, X : Z + 1], np.flatnonzero(~is_joined))
        if len(onward):
            stretches = [*stretches[:-1], np.concatenate([*stretches[-1:], onward])]
        self.stretches, self._known = stretches + later, rows.copy()
