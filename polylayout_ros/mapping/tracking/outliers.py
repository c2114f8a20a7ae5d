"""Rejecting pose outliers. A robot that is somewhere it cannot have driven to is believed only if it stays there."""

import numpy as np

from polylayout_ros.geometry.frame import Frame
from polylayout_ros.mapping.tracking.trajectory import FASTEST
from polylayout_ros.sources.drops import Tally, Unusable

SLACK = 1.5  # Metres: a localiser's usual corrections, and the spacing of two cameras, are no outliers.
CONFIRM_SECONDS = 1.0
LONGEST_GAP_SECONDS = 2.0  # A longer pause would excuse any pose.


class OutlierFilter:
    """Takes a robot's frames in order, and passes on those that are believed."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._believed: Frame | None = None
        self._held: list[Frame] = []

    def push(self, frame: Frame) -> list[Frame]:
        if self._held and not _within_reach(self._held[-1], frame, np.inf):
            self.reject_held()
        self._held.append(frame)
        follows = self._believed is not None and _within_reach(self._believed, self._held[0], LONGEST_GAP_SECONDS)
        return self._release() if follows or _seconds_between(self._held[0], frame) >= CONFIRM_SECONDS else []

    def flush(self) -> list[Frame]:
        """For when no frame is coming: the very first ones, which nothing contradicts."""
        return self._release() if self._held and self._believed is None else []

    def reject_held(self) -> None:
        for frame in self._held:
            advice = f"the pose of {frame.name} is far from those before and after it: check the localiser"
            self._tally.drop(Unusable("pose outlier", advice))
        self._held = []

    def _release(self) -> list[Frame]:
        frames, self._held, self._believed = self._held, [], self._held[-1]
        return frames


def _seconds_between(a: Frame, b: Frame) -> float:
    # Time runs backward when a bag loops, and two cameras' frames may be a little out of order.
    return abs((a.stamp or 0) - (b.stamp or 0))


def _within_reach(a: Frame, b: Frame, most_seconds: float) -> bool:
    distance = np.linalg.norm((a.world_from_robot - b.world_from_robot)[:3, 3])
    return bool(distance <= SLACK + FASTEST * min(_seconds_between(a, b), most_seconds))
