"""Noticing that the map frame has jumped. TF interpolates map to odom, so a jump can be smeared over several frames."""

from collections import deque
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import inverse

JUMP, JUMP_RAD = 0.15, np.radians(2)  # Smaller corrections are localisation's daily work.
SMEAR_SECONDS = 1.2
SETTLED_SECONDS, SETTLED_SHARE = 0.2, 0.5  # A jump is over once the frame moves by under this share of one.


class _Sample(NamedTuple):
    stamp: float
    world_from_odom: Array


class JumpWatch:
    def __init__(self) -> None:
        self.under_way = False  # Poses are then neither old nor new.
        self._recent: deque[_Sample] = deque()

    def push(self, stamp: float, world_from_odom: Array, world_from_base: Array) -> Array | None:
        """If this frame is the first after a jump, the jump: new_from_old (4, 4)."""
        recent = self._recent
        if recent and stamp < recent[-1].stamp - SMEAR_SECONDS:
            recent.clear()
        while not self.under_way and len(recent) > 1 and recent[1].stamp < stamp - SMEAR_SECONDS:
            recent.popleft()
        recent.append(_Sample(stamp, world_from_odom))

        def size_since(sample: _Sample) -> float:
            old_from_new = sample.world_from_odom @ inverse(world_from_odom)
            shift = np.linalg.norm((old_from_new @ world_from_base - world_from_base)[:2, 3])
            return float(max(shift / JUMP, abs(np.arctan2(old_from_new[1, 0], old_from_new[0, 0])) / JUMP_RAD))

        self.under_way = size_since(recent[0]) > 1
        just_before = next(
            (sample for sample in reversed(recent) if sample.stamp <= stamp - SETTLED_SECONDS), recent[0]
        )
        # A frame that keeps on moving must not hold the mapper up for long.
        if not self.under_way or (
            size_since(just_before) > SETTLED_SHARE and stamp - recent[0].stamp < 3 * SMEAR_SECONDS
        ):
            return None
        self._recent, self.under_way = deque([recent[-1]]), False
        return world_from_odom @ inverse(recent[0].world_from_odom)
