"""The cheap work that every frame gets, on the caller's thread. It never touches the map: it queues events for it."""

import threading
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from polylayout_ros.floorplan.floor_scan import PlacedScan
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.motion import STILL
from polylayout_ros.mapping.tracking.jumps import JumpWatch
from polylayout_ros.mapping.tracking.keyframes import FAMILIAR_REACH, KeyframeSettings, viewpoint
from polylayout_ros.mapping.tracking.outliers import OutlierFilter
from polylayout_ros.mapping.tracking.pose_history import RELEASED, PoseHistory
from polylayout_ros.rooms.top_view import FARTHEST
from polylayout_ros.sources.drops import Tally, Unusable


@dataclass(frozen=True, eq=False)
class Event:
    """What one frame tells the map."""

    stamp: float | None  # None for a photograph, which is on no trajectory.
    world_from_base: Array  # (4, 4)
    new_from_old: Array | None = None  # (4, 4) if the map frame has just jumped.
    frame: Frame | None = None  # Only if it is worth the network's time.
    revisits: int | None = None  # The number of an earlier pose from which the frame looks again. Else it is new.
    motion: Array = field(default_factory=lambda: STILL)  # The frame's.
    arrived: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, eq=False)
class Coverage:
    """What the worker tells the intake of the map."""

    views: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))  # Poses that need no other keyframe near them.
    numbers: Array = field(default_factory=lambda: np.zeros(0, int))  # Of those poses.
    reach: Array = field(default_factory=lambda: np.zeros(0))  # Of each: 1, or FAMILIAR_REACH.
    stamps: Mapping[int, float | None] = field(default_factory=dict)  # By number: when the floor was last scanned.
    places: Array = field(default_factory=lambda: np.zeros((0, 2)))  # Of all keyframes.

    @classmethod
    def of(cls, history: PoseHistory, scans: Mapping[int, PlacedScan], held: Sequence[PlacedScan]) -> "Coverage":
        """Views that are `held` out of the map get negative numbers, so that a fault does not flood the network."""
        numbers = np.flatnonzero(np.isin(history.storeys, history.distinct_storeys))
        others = {-1 - index: scan for index, scan in enumerate(held)}
        revisited = [number for number, scan in scans.items() if scan.earlier_rows]
        return cls(
            np.concatenate([history.poses[numbers], *(scan.plan_from_camera[None] for scan in held)]),
            np.array([*numbers, *others], int),
            np.where(np.isin([*numbers, *others], revisited), FAMILIAR_REACH, 1),
            {number: scan.stamp for number, scan in {**scans, **others}.items()},
            history.poses[history.storeys != RELEASED, :2, 3],
        )


def batches(events: list[Event], size: int) -> list[list[Event]]:
    """Split events so that no part has over `size` frames."""
    starts = [0, *[index for index, event in enumerate(events) if event.frame][size::size]]
    return [events[start:end] for start, end in pairwise([*starts, len(events)]) if end > start]


class Intake:
    """Safe on any thread."""

    def __init__(self, keyframes: KeyframeSettings, grid: GridSettings) -> None:
        self._settings, self._grid = keyframes, grid
        self._lock = threading.Lock()
        self._tally = Tally()
        self.restart()

    def restart(self) -> None:
        """Drop what is queued, for another map."""
        with self._lock:
            self._coverage = Coverage()
            self._events: deque[Event] = deque()
            self._queued = np.zeros((0, 4, 4))  # The poses of the events' frames.
            self._is_new = np.zeros(0, bool)  # For each of those: whether it is to be a keyframe, and no revisit.
            self._outliers, self._jumps = OutlierFilter(self._tally), JumpWatch()

    def offer(self, frame: Frame) -> None:
        with self._lock:
            try:
                self._check_pose(frame)
            except Unusable as problem:
                self._tally.drop(problem)
            else:
                self._admit([frame] if frame.stamp is None else self._outliers.push(frame))

    def flush(self, is_last: bool) -> None:
        with self._lock:
            self._admit(self._outliers.flush())
            if is_last:
                self._outliers.reject_held()

    def peek(self) -> list[Event]:
        """The events stay queued until they are acknowledged, so that their views are not taken twice meanwhile."""
        with self._lock:
            return list(self._events)

    def acknowledge(self, count: int, coverage: Coverage) -> None:
        """The first `count` events are in the map, which now has this coverage."""
        with self._lock:
            done = sum(self._events.popleft().frame is not None for _ in range(count))
            self._queued, self._is_new, self._coverage = self._queued[done:], self._is_new[done:], coverage

    @property
    def queued(self) -> int:
        """How many frames await the network."""
        return len(self._queued)

    def drop(self, problem: Unusable) -> None:
        with self._lock:
            self._tally.drop(problem)

    def drops(self) -> tuple[Counter[str], dict[str, str]]:
        """See Tally."""
        with self._lock:
            return self._tally.drops.copy(), dict(self._tally.advice)

    def _check_pose(self, frame: Frame) -> None:
        parts = frame.world_from_camera, frame.world_from_base, frame.world_from_odom, frame.floor_z, frame.stamp
        if not all(np.isfinite(part).all() for part in parts if part is not None):
            raise Unusable("far pose", f"the pose of {frame.name} is not finite: check the localiser")
        place = frame.world_from_camera[:2, 3]
        offsets = np.concatenate([self._coverage.places, self._queued[:, :2, 3]]) - place
        if len(offsets) and (gap := np.sqrt(np.square(offsets).sum(1).min())) > 2 * FARTHEST:
            size = offsets.max(0).clip(0) - offsets.min(0).clip(None, 0) + 2 * (FARTHEST + self._grid.growth)
            if not self._grid.allows(*size / self._grid.resolution):
                raise Unusable(
                    "far pose",
                    f"{frame.name} is {gap:.0f} m from the map, too far for one floor plan: "
                    "check the poses, or raise grid.max_cells",
                )

    def _admit(self, frames: list[Frame]) -> None:
        for frame in frames:
            jump = None
            if frame.stamp is not None and frame.world_from_odom is not None:
                jump = self._jumps.push(frame.stamp, frame.world_from_odom, frame.world_from_robot)
            if self._jumps.under_way:
                continue
            # The first frame after a jump is the evidence that the jump is checked against.
            is_wanted, revisits = (True, None) if jump is not None else self._judge(frame)
            if is_wanted and self.queued >= self._settings.queue:
                advice = "keyframes come faster than they are solved: drive slower, or raise keyframes.travel"
                self._tally.drop(Unusable("busy", advice))
                is_wanted = False
            event = Event(frame.stamp, frame.world_from_robot, jump)
            if is_wanted:
                event = replace(event, frame=frame, revisits=revisits, motion=frame.load_motion())
                self._queued = np.concatenate([self._queued, frame.world_from_camera[None]])
                self._is_new = np.append(self._is_new, revisits is None)
            self._events.append(event)

    def _judge(self, frame: Frame) -> tuple[bool, int | None]:
        """Whether the network should see a frame, and which earlier pose it revisits, if it is not new."""
        coverage, settings = self._coverage, self._settings
        if self._same_view(self._queued[self._is_new], frame.world_from_camera) is not None:
            return False, None
        if (view := self._same_view(coverage.views, frame.world_from_camera, coverage.reach)) is None:
            return True, None
        number = int(coverage.numbers[view])
        is_old = (
            frame.stamp is not None
            and abs(frame.stamp - (coverage.stamps.get(number) or -np.inf)) >= settings.revisit_period
        )
        has_room = 2 * self.queued < settings.queue  # New views come first.
        return is_old and has_room and self._same_view(self._queued, frame.world_from_camera) is None, number

    def _same_view(self, views: Array, pose: Array, reach: Array | float = 1.0) -> int | None:
        """The nearest of some poses that are near enough, for their reach, to make this one redundant."""
        settings, reach = self._settings, np.broadcast_to(reach, len(views))
        near = np.flatnonzero(np.abs(views[:, :3, 3] - pose[:3, 3]).max(1) < reach * settings.travel)
        apart = np.square(viewpoint(views[near], settings) - viewpoint(pose, settings)).sum(1)
        apart[apart >= reach[near] ** 2] = np.inf
        return int(near[apart.argmin()]) if np.isfinite(apart).any() else None
