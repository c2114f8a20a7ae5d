"""The mapper, which the node and the command line both drive."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame, Region
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping import closure, storage
from polylayout_ros.mapping.atlas import Atlas
from polylayout_ros.mapping.describing import describe
from polylayout_ros.mapping.intake import Admitted, Intake
from polylayout_ros.mapping.keyframes import Keyframe
from polylayout_ros.mapping.resuming import fits_saved_rooms
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.mapping.updating import known_floor, mounts_of, unsolved_groups, update_rooms
from polylayout_ros.perception.perceiver import BlankImageError, Perceiver, choose_device
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.solve import Context
from polylayout_ros.sources.drops import Tally, Unusable

DESCRIBE_EVERY = 5  # Rows of the trail: about half a metre, so that a door shows soon after it is driven through.
MISFIT = (
    "the saved map does not fit what the camera sees, so the map frame must have changed: "
    "localise in the frame that it was made in, or reset and save under another name"
)


@dataclass(frozen=True)
class Stats:
    keyframes: int
    drops: Counter[str]  # Frames, by reason.
    advice: dict[str, str]  # The latest cause and cure, by reason.
    solve_seconds: float  # Of the last update.
    lag_seconds: float  # From the arrival of its oldest keyframe to its end.


class Mapper:
    """Posed frames in, a layout out.

    `offer`, `set_regions` and the properties are quick, and may be used from any thread. Everything else belongs to
    one worker thread.
    """

    layout: Layout  # The last good one.
    _regions_used: tuple[Region, ...]
    _resumed: Atlas | None  # The map as it was loaded, until new keyframes are seen to fit it.
    _misfit: bool  # They were seen not to.
    _follows_path: bool  # A corrected trajectory has come.

    def __init__(self, settings: Settings, keep_maps: bool = False) -> None:
        self.settings = settings
        self.device = choose_device(settings.device)
        self.interrupted = threading.Event()  # Once set, an update does no more than it has begun.
        self.perceiver = Perceiver(settings.network, self.device, keep_maps or settings.solver.reads_maps)
        self._context = Context(learned_damping=self.perceiver.network.damping.cpu().numpy(), device=self.device)
        self._lock = threading.Lock()  # Guards the intake and the journey.
        self._tally = Tally()
        self._regions: tuple[Region, ...] = ()
        self._solve_seconds = self._lag_seconds = 0.0
        self._start(Atlas())

    def offer(self, frame: Frame) -> bool:
        """Note where the robot is, and queue the frame if it shows something new."""
        with self._lock:
            try:
                return self._intake.offer(frame)
            except Unusable as problem:
                self._tally.drop(problem)
                return False

    def update(self) -> Layout:
        """Run the network on the queued frames, and solve the rooms that they see."""
        started = time.monotonic()
        oldest = self._intake.queue[0].arrived if self._intake.queue else started
        self.perceive()
        atlas = self._atlas
        self._changed = False
        if self._may_extend():
            self._close_loops()
            if self._regions is not self._regions_used:
                self._regions_used = self._regions
                atlas.unsolved.update(atlas.keyframes)
            self._solve(atlas, self.settings)
            self._describe()
        self._solve_seconds, self._lag_seconds = time.monotonic() - started, time.monotonic() - oldest
        return self.layout

    def perceive(self) -> None:
        """Turn the frames queued so far into keyframes, without solving."""
        queue, size = self._intake.queue, 2 * self.perceiver.batch_size
        for _ in range(-(-len(queue) // size)):
            if self.interrupted.is_set():
                return
            batch = [queue.popleft() for _ in range(min(size, len(queue)))]
            try:
                self._add_keyframes(batch)
            finally:  # What did not become a keyframe must not keep later frames from that spot out.
                self._release([item.number for item in batch if item.number not in self._atlas.keyframes])

    def solve_afresh(self, solver: SolverSettings) -> Layout:
        """What other settings make of the keyframes so far. The map itself is not changed."""
        atlas = replace(
            self._atlas.snapshot(), rooms={}, unsolved=set(self._atlas.keyframes), mounts=0 * self._atlas.mounts
        )
        self._solve(atlas, self.settings.model_copy(update={"solver": solver}))
        return describe(atlas, atlas.journey.trail, self.settings.grid.robot_radius)

    @property
    def stale(self) -> bool:
        """Whether an update would change anything."""
        if self._misfit:
            return False
        moved = self._resumed is None and len(self._atlas.journey.trail.rows) >= self._described + DESCRIBE_EVERY
        return bool(self._intake.queue) or self._changed or moved

    @property
    def waiting(self) -> tuple[int, int]:
        """How many frames await the network, and how many keyframes await a solve."""
        return len(self._intake.queue), len(self._atlas.unsolved)

    @property
    def storey(self) -> int:
        return self._atlas.journey.storey

    @property
    def stats(self) -> Stats:
        with self._lock:
            return Stats(
                len(self._atlas.keyframes),
                self._tally.drops.copy(),
                dict(self._tally.advice),
                self._solve_seconds,
                self._lag_seconds,
            )

    def set_regions(self, regions: Sequence[Region]) -> None:
        """Outlines of rooms, which win over the mapper's own."""
        if tuple(regions) != self._regions:
            self._regions, self._changed = tuple(regions), True

    def correct_trajectory(self, stamps: Array, world_from_base: Array) -> None:
        """Move the past onto SLAM's optimised poses (N, 4, 4), each with its own stamp (N,) in seconds."""
        if len(np.unique(stamps)) < len(stamps):
            raise InputError("the corrected path repeats its stamps, so its poses cannot be placed in time")
        self.perceive()
        with self._lock:
            trail = self._atlas.journey.trail
            if trail.pin() >= 0 and len(stamps) and self._resumed is None:
                closure.move(self._atlas, closure.follow_path(trail.rows, stamps, world_from_base))
                self._follows_path = self._changed = True

    def rename(self, room_id: str, name: str) -> None:
        self._atlas.rooms[room_id] = replace(self._atlas.rooms[room_id], name=name)
        self._describe()

    def freeze(self, room_id: str, frozen: bool) -> None:
        """A frozen room stays as it is, whatever is seen later."""
        room = self._atlas.rooms[room_id] = replace(self._atlas.rooms[room_id], frozen=frozen)
        if not frozen:
            self._atlas.unsolved.update(room.slices)
            self._changed = True

    def delete(self, room_id: str) -> None:
        """Forget a room and the keyframes that saw it. Driving through it again maps it afresh."""
        numbers = set(self._atlas.rooms.pop(room_id).slices)
        self._atlas.forget(numbers)
        self._release(list(numbers))
        self._describe()

    def new_storey(self) -> None:
        with self._lock:
            self._intake.new_storey()
        self._describe()

    def reset(self) -> None:
        self._start(Atlas())

    def load(self, path: Path) -> None:
        """Resume a saved map. It is extended only once new keyframes are seen to fit it."""
        resumed = storage.read_map(path)
        self._start(resumed.snapshot())
        self._resumed, self._intake.takes_revisits = resumed, True

    def save(self, path: Path) -> None:
        if self._misfit:
            raise InputError(MISFIT)
        with self._lock:
            # Until a resumed map is seen to fit, what came since may be in another frame.
            snapshot = (self._resumed or self._atlas).snapshot()
            if self._resumed is None:
                snapshot.journey.storeys[[item.number for item in self._intake.queue]] = -1
        storage.save_atlas(snapshot, path)

    def _start(self, atlas: Atlas) -> None:
        with self._lock:
            self._atlas, self._intake = atlas, Intake(self.settings.keyframes, atlas.journey)
        self._regions_used = self._regions
        self._resumed = None
        self._misfit = self._follows_path = False
        self._changed = bool(atlas.unsolved)
        self._describe()

    def _add_keyframes(self, batch: list[Admitted]) -> None:
        for item, look in zip(batch, self.perceiver.look([item.frame for item in batch]), strict=True):
            if isinstance(look, InputError):
                with self._lock:
                    self._tally.drop(
                        Unusable("blank image" if isinstance(look, BlankImageError) else "broken image", str(look))
                    )
            else:
                sensor = None if item.frame.stamp is None else item.frame.sensor
                self._atlas.add(item.number, Keyframe(*look, item.frame.room, sensor, item.frame.floor_z))

    def _solve(self, atlas: Atlas, settings: Settings) -> None:
        for group in unsolved_groups(atlas):
            if (fresh := [number for number in group if number in atlas.unsolved]) and not self.interrupted.is_set():
                update_rooms(atlas, fresh, self._regions_used, settings, self._context)

    def _release(self, numbers: list[int]) -> None:
        with self._lock:
            self._atlas.journey.storeys[numbers] = -1

    def _may_extend(self) -> bool:
        if self._resumed is not None and not self._misfit:
            verdict = fits_saved_rooms(
                self._atlas, sorted(self._atlas.keyframes.keys() - self._resumed.keyframes.keys())
            )
            self._misfit = verdict is False
            if verdict:
                self._resumed, self._intake.takes_revisits = None, False
        if self._misfit:
            raise InputError(MISFIT)
        return self._resumed is None

    def _close_loops(self) -> None:
        atlas, jumps = self._atlas, self._intake.watch.jumps
        while jumps:
            jump = jumps.popleft()
            if not self._follows_path:  # A corrected path knows better.
                floor_z = known_floor(atlas, list(atlas.keyframes)[-8:], self.storey, self.settings)
                poses = closure.explain_jump(
                    atlas, atlas.journey.trail.rows, jump, mounts_of(atlas, set(), False), floor_z
                )
                with self._lock:
                    closure.move(atlas, poses)

    def _describe(self) -> None:
        with self._lock:
            journey = self._atlas.journey
            self._described = len(journey.trail.rows)
            trail = replace(journey.trail)
        self.layout = describe(self._atlas, trail, self.settings.grid.robot_radius)
