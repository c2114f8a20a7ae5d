"""Everything that the mapper knows. `schema.py` says how it is saved."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from polylayout_ros.corrections.correction import Correction
from polylayout_ros.floorplan.floor_scan import PlacedScan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.calibration.capture import Capture
from polylayout_ros.mapping.tracking.keyframes import Keyframe
from polylayout_ros.mapping.tracking.pose_history import NO_ROW, RELEASED, PoseHistory
from polylayout_ros.rooms.top_view import TopView, top_views
from polylayout_ros.rooms.wall_evidence import ObservedRoom
from polylayout_ros.solver.mounts import BY_PARALLAX, SOLVED, USUAL_ERROR, Mounts, without_noise
from polylayout_ros.solver.observation import Observation

# What one keyframe says of the solver's part of a mount.
KEYFRAME_MOUNT_SIGMA = np.array([np.radians(0.3), np.radians(0.3), 0.03, np.radians(0.5)])
NOTABLE = np.array([np.radians(0.5), np.radians(0.5), 0.015, np.radians(0.5), 0.02, 0.015])  # A change of a mount.


@dataclass(frozen=True, eq=False, kw_only=True)
class MappedRoom(ObservedRoom):
    columns: dict[int, Array]  # By the number of each keyframe that sees the room: which columns (C,) do.
    frozen: bool = False


class KnownDoor(NamedTuple):
    """Where a door was last found."""

    storey: int
    rooms: tuple[str, str | None]
    middle: Array  # (2,)


@dataclass(eq=False)
class MapState:
    history: PoseHistory = field(default_factory=PoseHistory)
    keyframes: dict[int, Keyframe] = field(default_factory=dict)  # By the number of their pose in the history.
    rooms: dict[str, MappedRoom] = field(default_factory=dict)
    unsolved: set[int] = field(default_factory=set)  # Keyframes that are new, or have moved, since the last solve.
    rooms_made: int = 0  # Ids are never used twice.
    sensors: list[str | None] = field(default_factory=list)
    mounts: Array = field(default_factory=lambda: np.zeros((0, 6)))  # One for each of `sensors`; see solver.mounts.
    mount_sigmas: Array = field(default_factory=lambda: np.zeros((0, 6)))
    setups: dict[str, Array] = field(default_factory=dict)  # By sensor: what its mount is the error of; see note_setup.
    # A photo set is mapped in a levelled and roughly scaled frame; `scale` then makes its lengths exact.
    world_from_plan: Array = field(default_factory=lambda: np.eye(4))
    scale: float = 1.0
    # The latest from near each pose of the history, by that pose's number, oldest first. They outlive the keyframes.
    floor_scans: dict[int, PlacedScan] = field(default_factory=dict)
    doors: tuple[KnownDoor, ...] = ()  # Every door that there has been. Its id is its place here, counted from 1.
    outdated: set[int] = field(default_factory=set)  # Poses that have seen a change: their next view is a keyframe.
    corrections: tuple[Correction, ...] = ()  # In the layout's lengths, which are `scale` times the plan's.
    corrections_made: int = 0
    # Sensors whose yaw and height parallax has fixed or corrected. Not saved, as the next estimate shows it again.
    with_parallax: frozenset[str] = frozenset()

    def copy(self) -> "MapState":
        """A draft to change. Keyframes and rooms are immutable, and so are shared."""
        return replace(
            self,
            history=copy.deepcopy(self.history),
            keyframes=dict(self.keyframes),
            rooms=dict(self.rooms),
            unsolved=set(self.unsolved),
            outdated=set(self.outdated),
            sensors=list(self.sensors),
            setups=dict(self.setups),
            floor_scans=dict(self.floor_scans),
        )

    def continuation(self) -> "MapState":
        """An empty map with this one's frame, storeys and cameras, which `extend` can later append."""
        history = PoseHistory(storey=self.history.storey, storey_heights=list(self.history.storey_heights))
        return MapState(
            history,
            sensors=list(self.sensors),
            mounts=self.mounts,
            mount_sigmas=self.mount_sigmas,
            setups=dict(self.setups),
            world_from_plan=self.world_from_plan,
            scale=self.scale,
        )

    def extend(self, later: "MapState") -> None:
        first = len(self.history.poses)
        first_row = self.history.extend(later.history)
        for number, keyframe in later.keyframes.items():
            self.add(first + number, keyframe)
        for number, scan in later.floor_scans.items():
            row = NO_ROW if scan.row == NO_ROW else first_row + scan.row
            mount = self.mount_of(later.sensors[scan.mount])
            earlier_rows = tuple(first_row + each for each in scan.earlier_rows)
            self.floor_scans[first + number] = replace(scan, row=row, mount=mount, earlier_rows=earlier_rows)

    def add(self, number: int, keyframe: Keyframe) -> None:
        self.mount_of(keyframe.sensor)
        self.keyframes[number] = keyframe
        self.unsolved.add(number)

    def mount_of(self, sensor: str | None) -> int:
        if sensor not in self.sensors:
            self.sensors.append(sensor)
            self.mounts = np.concatenate([self.mounts, np.zeros((1, 6))])
            self.mount_sigmas = np.concatenate([self.mount_sigmas, [USUAL_ERROR]])
        return self.sensors.index(sensor)

    def set_mounts(self, mounts: Array, sigmas: Array) -> bool:
        """Returns whether any has changed so much that all that camera's keyframes must be solved again."""
        change = np.abs(mounts - self.mounts)
        changed = {sensor for sensor, own in zip(self.sensors, change, strict=True) if (own > NOTABLE).any()}
        self.unsolved.update(number for number, keyframe in self.keyframes.items() if keyframe.sensor in changed)
        self.mounts, self.mount_sigmas = mounts, sigmas
        return bool(changed)

    def clear_mount(self, sensor: str) -> None:
        self.with_parallax -= {sensor}
        own = np.array([[each == sensor] for each in self.sensors])
        self.mounts, self.mount_sigmas = np.where(own, 0, self.mounts), np.where(own, USUAL_ERROR, self.mount_sigmas)

    def set_floor_scan(self, number: int, scan: PlacedScan) -> None:
        """A keyframe's, or that of a later look from near its pose, which takes the place of the earlier one."""
        self.floor_scans.pop(number, None)
        self.floor_scans[number] = scan

    def retire(self, numbers: set[int]) -> None:
        """Drop keyframes, but remember that their views have been had."""
        self.unsolved -= numbers
        self.keyframes = {number: keyframe for number, keyframe in self.keyframes.items() if number not in numbers}
        for room_id, room in self.rooms.items():
            if not numbers.isdisjoint(room.columns):
                kept = {number: own for number, own in room.columns.items() if number not in numbers}
                self.rooms[room_id] = replace(room, columns=kept)

    def forget(self, numbers: set[int]) -> None:
        """Drop keyframes, so that their views are taken afresh."""
        self.retire(numbers)
        self.outdated -= numbers
        self.floor_scans = {number: scan for number, scan in self.floor_scans.items() if number not in numbers}
        self.history.storeys[list(numbers)] = RELEASED

    def thin_trajectory(self) -> None:
        self.history.trajectory.thin([*self.history.rows, *(scan.row for scan in self.floor_scans.values())])

    def storey_of(self, number: int) -> int:
        return int(self.history.storeys[number])

    def rooms_on(self, storey: int) -> dict[str, MappedRoom]:
        return {room_id: room for room_id, room in self.rooms.items() if room.storey == storey}

    def capture(self, number: int) -> Capture:
        keyframe = self.keyframes[number]
        return Capture(keyframe.evidence, self.history.poses[number] @ keyframe.camera_from_upright, keyframe.motion)

    def keyframe_scan(self, number: int) -> PlacedScan:
        """The floor scan that a keyframe was taken with."""
        keyframe, row = self.keyframes[number], int(self.history.rows[number])
        assert keyframe.floor_scan is not None
        pose, mount = self.capture(number).plan_from_camera, self.sensors.index(keyframe.sensor)
        return PlacedScan(keyframe.floor_scan, pose, mount, keyframe.floor_z, row, None, keyframe.motion)

    def observation(self, number: int) -> Observation:
        index = self.sensors.index(self.keyframes[number].sensor)
        return self.capture(number).observation(self.mounts[index], index)

    def top_views(self, numbers: Iterable[int]) -> TopView:
        """A batch of at least one, with the mounts as they are known so far."""
        return top_views([self.observation(number) for number in numbers], Mounts.exact(self.mounts[:, SOLVED]))

    @property
    def sure_mounts(self) -> Array:
        return without_noise(self.mounts, self.mount_sigmas)

    def mount_prior(self, resting: Iterable[int], estimate: bool) -> Mounts:
        """The mounts so far. The keyframes that are `resting`, and not in this solve, hold them near there."""
        sensors = [self.sensors.index(self.keyframes[number].sensor) for number in resting]
        held = np.bincount(np.array(sensors, int), minlength=len(self.sensors))[:, None] / KEYFRAME_MOUNT_SIGMA**2
        value, weight = self.mounts[:, SOLVED], held + USUAL_ERROR[SOLVED] ** -2
        free = np.array([[estimate and sensor is not None] * 4 for sensor in self.sensors])
        # Any sooner, the solver would turn and scale the whole map to suit one wall that is wrong.
        free[:, BY_PARALLAX] &= np.array([[sensor in self.with_parallax] for sensor in self.sensors])
        return Mounts(value, value * held / weight, np.where(free, weight, np.inf), self.mount_sigmas[:, SOLVED])

    def known_floor(self, numbers: Iterable[int], storey: int, given_z: float | None) -> float | None:
        """A storey's floor from the user's `given_z` for the first, else from the footprint at some keyframes."""
        if given_z is not None:
            heights = self.history.storey_heights or [0.0]
            return given_z + heights[storey] - heights[0]
        floors = [z for number in numbers if (z := self.keyframes[number].floor_z) is not None]
        return float(np.median(floors)) if floors else None

    def rooms_floor(self, storey: int) -> float | None:
        floors = [room.solved.prism.floor_z for room in self.rooms_on(storey).values()]
        return float(np.median(floors)) if floors else None

    @property
    def is_in_world_frame(self) -> bool:
        """Whether a robot's poses can be used in this map as they are."""
        return self.scale == 1 and np.array_equal(self.world_from_plan, np.eye(4))
