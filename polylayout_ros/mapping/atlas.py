"""Everything that the mapper knows."""

import copy
from dataclasses import dataclass, field, replace

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.intake import Journey
from polylayout_ros.mapping.keyframes import Keyframe
from polylayout_ros.mapping.survey import Survey
from polylayout_ros.solver.packing import Sight
from polylayout_ros.solver.sharing import SolvedRoom


@dataclass(frozen=True, eq=False)
class MappedRoom:
    solved: SolvedRoom
    survey: Survey
    slices: dict[int, Array]  # By the number of each keyframe that sees the room: which slices (C,) do.
    storey: int
    label: str | None = None  # From the room labels.
    name: str | None = None  # Given by the user; it wins.
    frozen: bool = False


@dataclass(eq=False)
class Atlas:
    journey: Journey = field(default_factory=Journey)
    keyframes: dict[int, Keyframe] = field(default_factory=dict)  # By their row in the journey.
    rooms: dict[str, MappedRoom] = field(default_factory=dict)
    unsolved: set[int] = field(default_factory=set)  # Keyframes that are new, or have moved, since the last solve.
    rooms_made: int = 0  # Ids are never used twice.
    sensors: list[str | None] = field(default_factory=list)
    mounts: Array = field(default_factory=lambda: np.zeros((0, 3)))  # One for each of `sensors`; see State.mounts.
    # A photo set is mapped in a levelled and roughly scaled frame; `scale` then makes its lengths exact.
    world_from_plan: Array = field(default_factory=lambda: np.eye(4))
    scale: float = 1.0

    def add(self, number: int, keyframe: Keyframe) -> None:
        if keyframe.sensor not in self.sensors:
            self.sensors.append(keyframe.sensor)
            self.mounts = np.concatenate([self.mounts, np.zeros((1, 3))])
        self.keyframes[number] = keyframe
        self.unsolved.add(number)

    def forget(self, numbers: set[int]) -> None:
        self.unsolved -= numbers
        self.keyframes = {number: keyframe for number, keyframe in self.keyframes.items() if number not in numbers}
        for room in self.rooms.values():
            for number in numbers & room.slices.keys():
                del room.slices[number]

    def snapshot(self) -> "Atlas":
        """A copy that later frames do not change; edits to rooms still show in both."""
        journey, keyframes, unsolved = copy.deepcopy(self.journey), dict(self.keyframes), set(self.unsolved)
        return replace(self, journey=journey, keyframes=keyframes, unsolved=unsolved, sensors=list(self.sensors))

    def storey_of(self, number: int) -> int:
        return int(self.journey.storeys[number])

    def sight(self, number: int) -> Sight:
        keyframe = self.keyframes[number]
        pose = self.journey.poses[number] @ keyframe.camera_from_upright
        return Sight(keyframe.evidence, pose, mount=self.sensors.index(keyframe.sensor))
