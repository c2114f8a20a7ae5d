"""The cheap work that every frame gets: which storey it is on, where the robot drove, and whether it is new."""

import time
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.mapping.jumps import JumpWatch
from polylayout_ros.mapping.keyframes import KeyframeSettings, viewpoint
from polylayout_ros.mapping.trail import Trail
from polylayout_ros.sources.drops import Unusable

STOREY_TOLERANCE = 0.6  # Metres of change in the base's height that are still the same storey.
STEADY_HEIGHT, STEADY_SECONDS = 0.1, 2.0
FARTHEST_FROM_MAP = 500.0


@dataclass(eq=False)
class Journey:
    """Where the robot and its cameras have been."""

    trail: Trail = field(default_factory=Trail)
    storey: int = 0
    storey_heights: list[float] = field(default_factory=list)  # Of the robot's base.
    # One row for every keyframe that there has ever been, so that a retired one is not taken again.
    poses: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))  # plan_from_camera
    steps: Array = field(default_factory=lambda: np.zeros(0, int))  # The row of the trail; -1 for a photograph.
    storeys: Array = field(default_factory=lambda: np.zeros(0, int))  # -1 once the user has deleted its room.


@dataclass(frozen=True, eq=False)
class Admitted:
    number: int  # The row in the journey's poses.
    frame: Frame
    arrived: float = field(default_factory=time.monotonic)


class Intake:
    def __init__(self, settings: KeyframeSettings, journey: Journey) -> None:
        self.settings, self.journey = settings, journey
        self.queue: deque[Admitted] = deque()
        self.watch = JumpWatch()
        self.takes_revisits = False  # Also admit views that an earlier run has had, to check a resumed map by.
        self._first = len(journey.poses)
        self._steady_since = (0.0, np.inf)  # Stamp and height.

    def offer(self, frame: Frame) -> bool:
        """Queue the frame if it shows something new. Raises Unusable."""
        journey, pose = self.journey, frame.world_from_camera
        offsets = journey.poses[:, :3, 3] - pose[:3, 3]
        if not np.isfinite(pose).all() or (len(offsets) and np.abs(offsets).max(1).min() > FARTHEST_FROM_MAP):
            raise Unusable("far pose", f"{frame.name} is over {FARTHEST_FROM_MAP:.0f} m from the map: check the poses")
        jumped = frame.stamp is not None and self._follow(frame, frame.stamp)
        near = (np.abs(offsets).max(1) < self.settings.travel) & (journey.storeys == journey.storey)
        near[: self._first * self.takes_revisits] = False
        apart = np.square(viewpoint(journey.poses[near], self.settings) - viewpoint(pose, self.settings)).sum(1)
        # The first frame after a jump is the evidence that the jump is checked against.
        if self.watch.under_way or ((apart < 1).any() and not jumped):
            return False
        if len(self.queue) >= self.settings.queue:
            raise Unusable(
                "busy", "keyframes come faster than they are solved: drive slower, or raise keyframes.travel"
            )
        self.queue.append(Admitted(len(journey.poses), frame))
        journey.poses = np.concatenate([journey.poses, pose[None]])
        journey.steps = np.append(journey.steps, -1 if frame.stamp is None else journey.trail.pin())
        journey.storeys = np.append(journey.storeys, journey.storey)
        return True

    def new_storey(self) -> None:
        """For a lift, which no pose shows."""
        heights = self.journey.storey_heights
        if heights:
            heights.append(heights[self.journey.storey])
            self.journey.storey = len(heights) - 1

    def _follow(self, frame: Frame, stamp: float) -> bool:
        """Extend the trail. Returns whether the map frame has jumped."""
        world_from_base = frame.world_from_camera if frame.world_from_base is None else frame.world_from_base
        self._choose_storey(stamp, float(world_from_base[2, 3]))
        trail, odom = self.journey.trail, frame.world_from_odom
        jumped = odom is not None and self.watch.has_landed(stamp, odom, world_from_base, trail)
        if not self.watch.under_way:
            trail.add(stamp, world_from_base, self.journey.storey, jumped)
        return jumped

    def _choose_storey(self, stamp: float, height: float) -> None:
        journey = self.journey
        distance = np.abs(np.array(journey.storey_heights) - height)
        if len(distance) and distance[journey.storey] < STOREY_TOLERANCE:
            return
        if len(distance) and distance.min() < STOREY_TOLERANCE:
            journey.storey = int(distance.argmin())
            return
        if abs(height - self._steady_since[1]) > STEADY_HEIGHT or stamp < self._steady_since[0]:
            self._steady_since = (stamp, height)
        if len(distance) and stamp - self._steady_since[0] < STEADY_SECONDS:
            raise Unusable("between storeys", "the robot's height is changing: mapping goes on once it is steady")
        journey.storey = len(distance)
        journey.storey_heights.append(height)
