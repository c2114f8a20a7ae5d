"""A small TF buffer for the node and for bags. It answers as tf2 does, but refuses to bridge long gaps."""

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from operator import mul
from threading import RLock
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import inverse
from polylayout_ros.sources.drops import Unusable

MAX_SAMPLES = 100_000  # For each frame.
OTHER_CLOCK_S = 3600.0  # Stamps this far apart are not late: they come from different clocks.
STILL_M, STILL_RAD = 0.02, 0.01  # A frame that moves less than this across a gap did not move in it.

LEAP, FASTEST = 0.15, 3.0  # A step is a leap if it is this far, besides this much a second. Radians count as metres.
FLICKER_LEAPS, FLICKER_S = 3, 1.0  # So many leaps back, this near a time, mean that two sources disagree.


class Sample(NamedTuple):
    """A child frame's pose in its parent. Plain floats, since scipy takes longer to call than these do to use."""

    parent: str
    translation: Sequence[float]
    quaternion: Sequence[float]  # x, y, z, w

    def matrix(self) -> Array:
        (tx, ty, tz), (x, y, z, w) = self.translation, self.quaternion
        scale = 2 / (x * x + y * y + z * z + w * w)
        return np.array(
            [
                [1 - scale * (y * y + z * z), scale * (x * y - z * w), scale * (x * z + y * w), tx],
                [scale * (x * y + z * w), 1 - scale * (x * x + z * z), scale * (y * z - x * w), ty],
                [scale * (x * z - y * w), scale * (y * z + x * w), 1 - scale * (x * x + y * y), tz],
                [0.0, 0.0, 0.0, 1.0],
            ]
        )

    def fault(self) -> str | None:
        if not math.hypot(*self.translation) < 1e12:
            return "its translation is not finite"
        if not abs(math.hypot(*self.quaternion) ** 2 - 1) < 0.01:
            return "its quaternion does not have unit length"
        return None


@dataclass
class _History:
    """One frame's samples in time order. A static frame has one sample and no stamps."""

    samples: list[Sample] = field(default_factory=list)
    stamps: list[float] = field(default_factory=list)
    leaps: list[float] = field(default_factory=list)  # Stamps that had one to either side when they came.

    def flickers_at(self, stamp: float) -> bool:
        """Whether the frame leaps to and fro, as nothing can that has a mass."""
        if bisect_right(self.leaps, stamp + FLICKER_S) - bisect_left(self.leaps, stamp - FLICKER_S) <= FLICKER_LEAPS:
            return False
        near = range(max(1, bisect_left(self.stamps, stamp - FLICKER_S)), bisect_right(self.stamps, stamp + FLICKER_S))
        leaps = [leap for at in near if (leap := self.leap_to(at))]
        return sum(sum(map(mul, a, b)) < 0 for a, b in pairwise(leaps)) >= FLICKER_LEAPS

    def leap_to(self, at: int) -> list[float] | None:
        """The step to a sample from the one before, if it is a leap."""
        before, after = self.samples[at - 1 : at + 1]
        sign = math.copysign(1.0, sum(map(mul, before.quaternion, after.quaternion)))
        step = [b - a for a, b in zip(before.translation, after.translation, strict=True)]
        step += [2 * (sign * b - a) for a, b in zip(before.quaternion, after.quaternion, strict=True)]
        return step if math.hypot(*step) > LEAP + FASTEST * (self.stamps[at] - self.stamps[at - 1]) else None

    def parent_at(self, stamp: float | None) -> str:
        return self.samples[-1 if stamp is None else max(bisect_right(self.stamps, stamp) - 1, 0)].parent


class TfBuffer:
    def __init__(self, history_s: float = 30.0, max_gap_s: float = math.inf) -> None:
        self._history_s, self._max_gap_s = history_s, max_gap_s
        self._frames: dict[str, _History] = {}  # By child.
        self._names: set[str] = set()
        self._lock = RLock()

    def __contains__(self, frame: str) -> bool:
        return frame in self._names

    def add(self, child: str, sample: Sample, stamp: float | None) -> None:
        """Store a sample; a stamp of None makes it static."""
        fault = sample.fault() if child and sample.parent not in ("", child) else "it does not name two frames"
        if fault:
            raise Unusable("bad TF", f"the transform '{sample.parent}' -> '{child}' was ignored: {fault}")
        with self._lock:
            self._names.update((child, sample.parent))
            history = self._frames.get(child)
            if stamp is None or history is None or not history.stamps:
                self._frames[child] = _History([sample], [] if stamp is None else [stamp])
                return
            at = bisect_left(history.stamps, stamp)
            if history.stamps[at : at + 1] != [stamp]:
                history.stamps.insert(at, stamp)
                history.samples.insert(at, sample)
                for after in range(max(at, 1), min(at + 2, len(history.stamps))):
                    if history.leap_to(after):
                        insort(history.leaps, stamp)
            # One sample from before the history stays, to interpolate from.
            stale = bisect_left(history.stamps, history.stamps[-1] - self._history_s) - 1
            stale = max(stale, len(history.stamps) - MAX_SAMPLES if self._history_s < math.inf else 0, 0)
            del history.stamps[:stale], history.samples[:stale]
            del history.leaps[: bisect_left(history.leaps, history.stamps[0])]

    def clear_dynamic(self) -> None:
        with self._lock:
            self._frames = {child: history for child, history in self._frames.items() if not history.stamps}

    def newest(self, child: str) -> float | None:
        """The stamp of a moving frame's last sample."""
        history = self._frames.get(child)
        return history.stamps[-1] if history and history.stamps else None

    def lineage(self, frame: str, stamp: float | None = None) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        frames = [frame]
        with self._lock:
            while (history := self._frames.get(frames[-1])) and (parent := history.parent_at(stamp)) not in frames:
                frames.append(parent)
        return frames

    def lookup(self, target: str, source: str, stamp: float | None = None) -> Array:
        """target_from_source, (4, 4). With no stamp, at the last time that the whole chain covers."""
        with self._lock:
            above_source, above_target = self.lineage(source, stamp), self.lineage(target, stamp)
            if above_source[-1] != above_target[-1]:
                raise self._broken_chain(above_target, above_source)
            up = list(takewhile(lambda frame: frame not in above_target, above_source))
            down = list(takewhile(lambda frame: frame not in above_source, above_target))
            if stamp is None:
                stamp = min((time for time in map(self.newest, up + down) if time is not None), default=0.0)
            common_from_source = self._ancestor_from(up, stamp)
            return inverse(self._ancestor_from(down, stamp)) @ common_from_source if down else common_from_source

    def _ancestor_from(self, chain: list[str], stamp: float) -> Array:
        pose = np.eye(4)
        for child in chain:
            pose = self._sample_at(child, stamp).matrix() @ pose
        return pose

    def _sample_at(self, child: str, stamp: float) -> Sample:
        history = self._frames[child]
        stamps, samples = history.stamps, history.samples
        if not stamps:
            return samples[0]
        if not stamps[0] <= stamp <= stamps[-1]:
            raise _out_of_range(f"'{samples[-1].parent}' -> '{child}'", stamps, stamp)
        if history.leaps and history.flickers_at(stamp):
            raise Unusable(
                "TF flicker",
                f"'{samples[-1].parent}' -> '{child}' jumps back and forth: two nodes probably publish it; stop one",
            )
        at = bisect_right(stamps, stamp) - 1
        if stamps[at] == stamp or samples[at].parent != samples[at + 1].parent:
            return samples[at]
        before, after, gap = samples[at], samples[at + 1], stamps[at + 1] - stamps[at]
        if gap > self._max_gap_s and _moved(before, after):
            raise Unusable(
                "TF gap",
                f"'{before.parent}' -> '{child}' moved during a gap of {gap:.1f} s in TF at {stamp:.2f} s; "
                "publish it more often, or raise max_tf_gap",
            )
        return _between(before, after, (stamp - stamps[at]) / gap)

    def _broken_chain(self, above_target: list[str], above_source: list[str]) -> Unusable:
        target, source, root = above_target[0], above_source[0], above_source[-1]
        if not self._names:
            advice = "no TF has arrived; check /tf and /tf_static, and their namespace"
        elif source not in self:
            advice = f"the frame '{source}' is not in TF; publish a static transform to it from the robot's base"
        else:
            advice = (
                f"TF has no chain from '{target}' to '{source}': the frames above '{source}' end at '{root}'; "
                f"publish the missing transform to '{root}', or set map_frame"
            )
        return Unusable("no TF chain", advice, may_pass=True)


def _out_of_range(edge: str, stamps: list[float], stamp: float) -> Unusable:
    late = stamp > stamps[-1]
    nearest = stamps[-1 if late else 0]
    if abs(stamp - nearest) > OTHER_CLOCK_S:
        return Unusable(
            "two clocks",
            f"the image is stamped {stamp:.2f} s but TF {edge} is at {nearest:.2f} s: they use two clocks; "
            "set use_sim_time alike on the camera driver and on every other node",
        )
    if late:
        advice = f"the image is stamped {stamp:.2f} s but TF {edge} ends at {nearest:.2f} s; check its publisher"
        return Unusable("TF late", f"{advice} and use_sim_time", may_pass=True)
    advice = f"the image is stamped {stamp:.2f} s but TF {edge} starts at {nearest:.2f} s; if this lasts, check"
    return Unusable("before TF", f"{advice} the camera's clock and use_sim_time")


def _arc(start: Sequence[float], end: Sequence[float]) -> tuple[float, float]:
    """Half the angle between two rotations, and the sign of `end` that takes the short way round."""
    cosine = sum(a * b for a, b in zip(start, end, strict=True)) / (math.hypot(*start) * math.hypot(*end))
    return math.acos(min(abs(cosine), 1.0)), math.copysign(1.0, cosine)


def _moved(before: Sample, after: Sample) -> bool:
    half_angle, _ = _arc(before.quaternion, after.quaternion)
    return math.dist(before.translation, after.translation) > STILL_M or 2 * half_angle > STILL_RAD


def _between(before: Sample, after: Sample, share: float) -> Sample:
    """Linear in position, slerp in rotation. `Sample.matrix` normalises the quaternion."""
    arc, sign = _arc(before.quaternion, after.quaternion)
    first, second = (math.sin((1 - share) * arc), math.sin(share * arc)) if arc > 1e-6 else (1 - share, share)
    return Sample(
        before.parent,
        [a + share * (b - a) for a, b in zip(before.translation, after.translation, strict=True)],
        [first * a + sign * second * b for a, b in zip(before.quaternion, after.quaternion, strict=True)],
    )
