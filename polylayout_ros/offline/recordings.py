"""Driving the mapper through a whole bag or photo set."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from shapely.affinity import affine_transform

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.checks.photos import has_one_heading, photos_fault
from polylayout_ros.mapping.layout import layout_of
from polylayout_ros.mapping.mapper import Mapper, check_is_for_robots
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.status import ADVICE, Mode
from polylayout_ros.mapping.tracking.loop_closure import HOPPED
from polylayout_ros.mapping.tracking.trajectory import NO_STOREY, STOREY
from polylayout_ros.offline.conventions import better_conventions
from polylayout_ros.offline.levelling import check_z_up, find_plan_frame
from polylayout_ros.offline.scale import rough_scale, scale_error
from polylayout_ros.perception.perceiver import CachingPerceiver, Perceiver, choose_device
from polylayout_ros.sources.recording import Recording

SOLVE_EVERY = 200  # Keyframes. Solving as they come keeps time and memory in step with the number of rooms.
PERCEIVE_EVERY = 1000  # Frames, so that the events of a parked robot do not pile up.
SURELY_NOT_METRES = 1.5  # The network's own sense of scale is seldom out by this factor.
SCALING_ROUNDS = 4
MOST_LEFT_OUT = 0.75  # Of a drive.

OnFrame = Callable[[], None]


class NoRoomError(InputError):
    pass


class DisagreementError(InputError):
    pass


@dataclass(frozen=True)
class Run:
    layout: Layout
    state: MapState
    drops: Counter[str] = field(default_factory=Counter)  # Images, by reason.
    advice: dict[str, str] = field(default_factory=dict)  # Cause and cure, by reason.
    notes: dict[str, str] = field(default_factory=dict)  # Choices made on the user's behalf, by subject.


def mapper_for(recording: Recording, settings: Settings, map_channels: int = 0) -> Mapper:
    """Keyframes keep at least so many channels of the network's maps, even if these settings do not read them."""
    # Photographs may be mapped several times, until their scale is known.
    kind = Perceiver if recording.from_robot else CachingPerceiver
    map_channels = max(map_channels, settings.solver.map_channels)
    return Mapper(settings, kind(settings.network, choose_device(settings.device), map_channels))


def map_recording(
    recording: Recording, mapper: Mapper, resumed: MapState | None = None, on_frame: OnFrame = lambda: None
) -> Run:
    settings, resumed = mapper.settings, resumed or MapState()
    notes: dict[str, str] = {}
    if recording.from_robot:
        if settings.camera_height or settings.ceiling_height:
            raise InputError("camera_height and ceiling_height scale a photo set; a bag's poses are in metres already")
        check_is_for_robots(resumed)
        mapper.start(resumed)
        mapper.set_regions(recording.regions)
        _map_frames(recording.frames, mapper, notes, on_frame)
    else:
        _map_in_any_convention(recording, resumed, mapper, notes, on_frame)
    if recording.regions:
        notes["rooms"] = "from the labels"
    # A photo set's scale is known only after the mapper has built its layout.
    stats, layout = mapper.stats, mapper.layout if mapper.state.scale == 1 else layout_of(mapper.state, settings.grid)
    return Run(
        layout, mapper.state, recording.drops + stats.drops, recording.advice | stats.advice, recording.notes | notes
    )


def _map_frames(frames: Iterable[Frame], mapper: Mapper, notes: dict[str, str], on_frame: OnFrame) -> None:
    has_footprint = has_labels = is_robot = False
    first_row = mapper.state.history.trajectory.count
    batch = min(mapper.settings.keyframes.queue, 2 * mapper.perceiver.batch_size)
    for count, frame in enumerate(frames, 1):
        has_footprint |= frame.floor_z is not None
        is_robot |= frame.stamp is not None
        has_labels |= frame.room is not None
        mapper.offer(frame)
        if mapper.queued >= batch or count % PERCEIVE_EVERY == 0:
            is_due = mapper.mode is Mode.MAPPING and len(mapper.state.unsolved) >= SOLVE_EVERY
            (mapper.update if is_due else mapper.perceive)()
        on_frame()
    mapper.flush(is_last=True)
    mapper.perceive()
    if not is_robot and (fault := photos_fault(mapper.state, mapper.settings.floor_z)):
        raise DisagreementError(f"the images disagree with the poses: {fault.advice}")
    layout = mapper.update()
    if mapper.mode is Mode.RELOCALISING:
        raise InputError(f"the recording cannot be placed in the saved map: {ADVICE[mapper.mode]}")
    _account_for_faults(mapper, first_row, notes)
    if not layout.rooms:
        cause = next(iter(mapper.stats.advice.values()), "the images show too little of any floor and walls")
        raise NoRoomError(f"no room was found: {cause}")
    notes["floor"] = _floor_source(mapper.settings, has_footprint)
    notes["rooms"] = "from the labels" if has_labels else "found by the mapper, as there are no labels"


def _account_for_faults(mapper: Mapper, first_row: int, notes: dict[str, str]) -> None:
    if mapper.stats.hops:
        notes["localiser"] = HOPPED.format(mapper.stats.hops)
    if not (left_out := mapper.stats.left_out):
        return
    notes["left out"] = "; ".join(map(str, left_out))
    trajectory = mapper.state.history.trajectory
    share = np.sum(trajectory.rows[trajectory.index(first_row) :, STOREY] == NO_STOREY) / (trajectory.count - first_row)
    if not mapper.layout.rooms or share > MOST_LEFT_OUT:
        raise DisagreementError(
            f"the images disagree with the poses, and too little is left to map: {notes['left out']}"
        )


def _map_in_any_convention(
    recording: Recording, resumed: MapState, mapper: Mapper, notes: dict[str, str], on_frame: OnFrame
) -> None:
    """Poses that fit badly as their format defines them are tried in the other usual conventions."""
    error: InputError | None = None
    try:
        _map_photos(recording, resumed.copy(), mapper, notes, on_frame)
        if has_one_heading(mapper.state):
            return
    except InputError as failure:
        error = failure
    for name, frames in better_conventions(list(recording.frames)).items():
        notes.clear()
        try:
            _map_photos(replace(recording, frames=frames), resumed.copy(), mapper, notes, lambda: None)
        except DisagreementError as failure:
            error = error or failure
        else:
            notes["poses"] = f"the images agree with them only in another convention, which is used: {name}"
            return
    if error:
        raise error


def _map_photos(
    recording: Recording, resumed: MapState, mapper: Mapper, notes: dict[str, str], on_frame: OnFrame
) -> None:
    """Photographs may come in any frame and unit, so the plan's frame is found first."""
    frames, settings = list(recording.frames), mapper.settings
    has_height = bool(settings.camera_height or settings.ceiling_height)

    def map_from(state: MapState) -> list[Frame]:
        mapper.start(state)
        plan_from_world, in_plan = np.linalg.inv(state.world_from_plan), _in_plan(frames, state.world_from_plan)
        affine = [*plan_from_world[:2, :2].ravel(), *plan_from_world[:2, 3]]
        mapper.set_regions([replace(each, area=affine_transform(each.area, affine)) for each in recording.regions])
        _map_frames(in_plan, mapper, notes, on_frame)
        return in_plan

    if settings.floor_z is not None:
        check_z_up(frames, settings.floor_z)
    if resumed.keyframes and (has_height or (settings.floor_z is not None and not resumed.is_in_world_frame)):
        raise InputError(
            "the resumed map sets the frame and scale: leave out floor_z, camera_height and ceiling_height"
        )
    if resumed.keyframes or settings.floor_z is not None:
        map_from(resumed)
        return

    world_from_level = find_plan_frame(frames, mapper.perceiver)
    if not np.array_equal(world_from_level, np.eye(4)):
        notes["frame"] = "the input is not z-up, so the layout is levelled; world_from_plan leads back"
    scale = rough_scale(_in_plan(frames, world_from_level), mapper.perceiver) or 1.0
    if not has_height:
        if abs(np.log(scale)) > np.log(SURELY_NOT_METRES):
            raise InputError(
                f"the poses are not in metres (one unit looks like {scale:.2g} m): "
                "give --camera-height or --ceiling-height"
            )
        notes["scale"] = "the poses are taken to be in metres; if they are not, give --camera-height"
        map_from(MapState(world_from_plan=world_from_level))
        return

    # Map at a guess of the metres per unit, and again until the height that the user gave comes out about right.
    for _ in range(SCALING_ROUNDS):
        in_plan = map_from(MapState(world_from_plan=world_from_level @ np.diag([1 / scale] * 3 + [1])))
        error = mapper.state.scale = scale_error(mapper.layout, in_plan, settings)
        scale *= error
        if abs(np.log(error)) < 0.1:
            break
    notes["scale"] = f"one unit of the poses is {scale:.4g} m; world_from_plan leads back"


def _in_plan(frames: list[Frame], world_from_plan: Array) -> list[Frame]:
    """`world_from_plan` may scale as well as turn."""
    poses = np.linalg.inv(world_from_plan) @ np.array([frame.world_from_camera for frame in frames])
    poses[:, :3, :3] *= np.linalg.norm(world_from_plan[:3, 0])
    return [replace(frame, world_from_camera=pose) for frame, pose in zip(frames, poses, strict=True)]


def _floor_source(settings: Settings, has_footprint: bool) -> str:
    if settings.floor_z is not None:
        return f"given, at z = {settings.floor_z:g}"
    return f"from {settings.source.footprint_frame}" if has_footprint else "estimated; floor_z would be more accurate"
