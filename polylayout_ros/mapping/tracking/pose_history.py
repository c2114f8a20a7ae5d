"""Where the robot and its cameras have been, and on which storey."""

from dataclasses import dataclass, field

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.tracking.trajectory import NO_STOREY, Trajectory
from polylayout_ros.sources.drops import Unusable

STOREY_TOLERANCE = 0.6  # Metres of change in the base's height that are still the same storey.
STEADY_HEIGHT, STEADY_SECONDS = 0.1, 2.0
NO_ROW = RELEASED = -1


@dataclass(eq=False)
class PoseHistory:
    trajectory: Trajectory = field(default_factory=Trajectory)
    storey: int = 0
    storey_heights: list[float] = field(default_factory=list)  # Of the robot's base.
    # One entry for every keyframe that there has ever been, so that a retired one is not taken again.
    poses: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))  # plan_from_camera
    rows: Array = field(default_factory=lambda: np.zeros(0, int))  # Of the trajectory; NO_ROW for a photograph.
    storeys: Array = field(default_factory=lambda: np.zeros(0, int))  # RELEASED once the view may be taken again.
    _steady_since: tuple[float, float] = (0.0, np.inf)  # Stamp and height.

    @property
    def storey_count(self) -> int:
        return max(1, len(self.storey_heights))

    @property
    def distinct_storeys(self) -> list[int]:
        """The current storey, and those that their height tells apart from it. After a lift, several have one."""
        heights = self.storey_heights or [0.0]
        return [k for k, height in enumerate(heights) if k == self.storey or heights.count(height) == 1]

    def track(self, stamp: float, world_from_base: Array, jumped: bool, is_trusted: bool = True) -> None:
        """Extend the trajectory. Raises Unusable between storeys."""
        self._choose_storey(stamp, float(world_from_base[2, 3]))
        self.trajectory.add(stamp, world_from_base, self.storey if is_trusted else NO_STOREY, jumped)

    def add_pose(self, plan_from_camera: Array, row: int) -> int:
        """Returns the new keyframe's number."""
        self.poses = np.concatenate([self.poses, plan_from_camera[None]])
        self.rows = np.append(self.rows, row)
        self.storeys = np.append(self.storeys, self.storey)
        return len(self.poses) - 1

    def holds(self, number: int, plan_from_camera: Array, within: float) -> bool:
        """Whether that is the number of a pose on this storey, and near the one given."""
        is_here = 0 <= number < len(self.poses) and self.storeys[number] == self.storey
        return bool(is_here and np.linalg.norm((self.poses[number] - plan_from_camera)[:3, 3]) <= within)

    def set_storey(self, storey: int) -> None:
        """For a lift, which no pose shows. One past the last is a new storey, once the robot has been on any."""
        if self.storey_heights:
            if storey == self.storey_count:
                self.storey_heights.append(self.storey_heights[self.storey])
            self.storey = storey

    def extend(self, later: "PoseHistory") -> int:
        """Append a history that began with this one's storeys. Returns how much its rows' numbers have grown."""
        first_row = self.trajectory.extend(later.trajectory)
        self.storey, self.storey_heights = later.storey, later.storey_heights
        self.poses = np.concatenate([self.poses, later.poses])
        self.rows = np.concatenate([self.rows, np.where(later.rows == NO_ROW, NO_ROW, first_row + later.rows)])
        self.storeys = np.concatenate([self.storeys, later.storeys])
        return first_row

    def _choose_storey(self, stamp: float, height: float) -> None:
        distance = np.abs(np.array(self.storey_heights) - height)
        if len(distance) and distance[self.storey] < STOREY_TOLERANCE:
            return
        if len(distance) and distance.min() < STOREY_TOLERANCE:
            self.storey = int(distance.argmin())
            return
        if abs(height - self._steady_since[1]) > STEADY_HEIGHT or stamp < self._steady_since[0]:
            self._steady_since = (stamp, height)
        if len(distance) and stamp - self._steady_since[0] < STEADY_SECONDS:
            raise Unusable("between storeys", "the robot's height is changing: mapping goes on once it is steady")
        self.storey = len(distance)
        self.storey_heights.append(height)
