"""Mapping a whole recording: a bag, or a folder of posed photographs."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from shapely.affinity import affine_transform

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.levelling import check_z_up, find_plan_frame
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.scaling import metres_per_unit
from polylayout_ros.mapping.settings import Settings, read_settings
from polylayout_ros.solver.packing import Sight
from polylayout_ros.sources.recording import Recording, open_recording

SOLVE_EVERY = 200  # Keyframes. Solving as they come keeps time and memory in step with the number of rooms.
SURELY_NOT_METRES = 1.5  # The network's own sense of scale is seldom out by this factor.
SCALE_VIEWS, SCALING_ROUNDS = 60, 4


class NoRoomError(InputError):
    pass


@dataclass(frozen=True)
class Run:
    layout: Layout
    keyframes: int
    drops: Counter[str]  # Images, by reason.
    advice: dict[str, str]  # Cause and cure, by reason.
    notes: dict[str, str]  # Choices made on the user's behalf, by subject.


def map_scene(
    path: Path | str,
    floor_z: float | None = None,
    device: str = "auto",
    *,
    rooms: Path | str | None = None,
    config: Path | str | None = None,
    camera_height: float | None = None,
    ceiling_height: float | None = None,
) -> Layout:
    """Map a bag or a photo set, as `polylayout map` does. Raises InputError for input that cannot be used."""
    settings = read_settings(
        config,
        floor_z=floor_z,
        device=None if device == "auto" else device,
        camera_height=camera_height,
        ceiling_height=ceiling_height,
    )
    return map_recording(open_recording(path, settings.source, rooms), Mapper(settings)).layout


def map_recording(recording: Recording, mapper: Mapper, on_frame: Callable[[], None] = lambda: None) -> Run:
    settings = mapper.settings
    notes: dict[str, str] = {}
    if recording.from_robot:
        if settings.camera_height or settings.ceiling_height:
            raise InputError("camera_height and ceiling_height scale a photo set; a bag's poses are in metres already")
        mapper.set_regions(recording.regions)
        layout = _map_frames(recording.frames, mapper, notes, on_frame)
    else:
        layout = _map_photos(recording, mapper, notes, on_frame)
    notes["rooms"] = "from the labels" if recording.regions else notes["rooms"]
    stats = mapper.stats
    return Run(
        layout, stats.keyframes, recording.drops + stats.drops, recording.advice | stats.advice, recording.notes | notes
    )


def _map_frames(frames: Iterable[Frame], mapper: Mapper, notes: dict[str, str], on_frame: Callable[[], None]) -> Layout:
    has_footprint = has_labels = False
    for frame in frames:
        has_footprint |= frame.floor_z is not None
        has_labels |= frame.room is not None
        mapper.offer(frame)
        queued, unsolved = mapper.waiting
        if queued >= min(mapper.settings.keyframes.queue, 2 * mapper.perceiver.batch_size):
            (mapper.update if unsolved >= SOLVE_EVERY else mapper.perceive)()
        on_frame()
    layout = mapper.update()
    if not layout.rooms:
        cause = next(iter(mapper.stats.advice.values()), "the images show too little of any floor and walls")
        raise NoRoomError(f"no room was found: {cause}")
    notes["floor"] = floor_source(mapper.settings, has_footprint)
    notes["rooms"] = "from the labels" if has_labels else "found by the mapper, as there are no labels"
    return layout


def _map_photos(recording: Recording, mapper: Mapper, notes: dict[str, str], on_frame: Callable[[], None]) -> Layout:
    """Photographs may come in any frame and unit, so the plan's frame is found first."""
    frames, settings = list(recording.frames), mapper.settings
    mapper.perceiver.memory = {}

    def mapped(world_from_plan: Array) -> Layout:
        mapper.reset()
        plan_from_world = np.linalg.inv(world_from_plan)
        affine = [*plan_from_world[:2, :2].ravel(), *plan_from_world[:2, 3]]
        mapper.set_regions(
            [replace(region, area=affine_transform(region.area, affine)) for region in recording.regions]
        )
        layout = _map_frames(_in_plan(frames, world_from_plan), mapper, notes, on_frame)
        return replace(layout, world_from_plan=world_from_plan)

    if settings.floor_z is not None:
        check_z_up(frames, settings.floor_z)
        return mapped(np.eye(4))
    world_from_level = find_plan_frame(frames)
    if not np.array_equal(world_from_level, np.eye(4)):
        notes["frame"] = "the input is not z-up, so the layout is levelled; world_from_plan leads back"
    scale = _rough_scale(_in_plan(frames, world_from_level), mapper)
    if not (settings.camera_height or settings.ceiling_height):
        if scale is not None and abs(np.log(scale)) > np.log(SURELY_NOT_METRES):
            raise InputError(
                f"the poses are not in metres (one unit looks like {scale:.2g} m): "
                "give --camera-height or --ceiling-height"
            )
        notes["scale"] = "the poses are taken to be in metres; if they are not, give --camera-height"
        return mapped(world_from_level)

    layout = _scaled_to_height(
        lambda scale: mapped(world_from_level @ np.diag([1 / scale] * 3 + [1])), scale or 1.0, frames, settings
    )
    metres = 1 / np.linalg.norm(layout.world_from_plan[:3, 0])
    notes["scale"] = f"one unit of the poses is {metres:.4g} m; world_from_plan leads back"
    return layout


def _scaled_to_height(
    mapped: Callable[[float], Layout], scale: float, frames: list[Frame], settings: Settings
) -> Layout:
    """Map at a guess of the metres per unit, and again until the height that the user gave comes out about right."""
    for _ in range(SCALING_ROUNDS):
        layout = mapped(scale)
        room = max(layout.rooms.values(), key=lambda room: room.shape.area)
        if settings.ceiling_height:
            error = settings.ceiling_height / (room.ceiling_z - room.floor_z)
        else:
            cameras = np.median([frame.world_from_camera[2, 3] for frame in _in_plan(frames, layout.world_from_plan)])
            error = settings.camera_height / (cameras - room.floor_z)
        if abs(np.log(error)) < 0.1:
            break
        scale *= error
    return layout.scaled(error)


def _rough_scale(frames: list[Frame], mapper: Mapper) -> float | None:
    sample = frames[:: len(frames) // SCALE_VIEWS + 1]
    sights = [
        Sight(look.evidence, frame.world_from_camera @ look.camera_from_upright)
        for frame, look in zip(sample, mapper.perceiver.look(sample), strict=True)
        if not isinstance(look, InputError)
    ]
    return metres_per_unit(sights) if sights else None


def _in_plan(frames: list[Frame], world_from_plan: Array) -> list[Frame]:
    """`world_from_plan` may scale as well as turn."""
    poses = np.linalg.inv(world_from_plan) @ np.array([frame.world_from_camera for frame in frames])
    poses[:, :3, :3] *= np.linalg.norm(world_from_plan[:3, 0])
    return [replace(frame, world_from_camera=pose) for frame, pose in zip(frames, poses, strict=True)]


def floor_source(settings: Settings, has_footprint: bool) -> str:
    if settings.floor_z is not None:
        return f"given, at z = {settings.floor_z:g}"
    return f"from {settings.source.footprint_frame}" if has_footprint else "estimated; floor_z would be more accurate"
