"""Mapping a whole recording: a bag, or a folder of posed photographs."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import inverse
from polylayout_ros.mapping.levelling import find_plan_frame, rough_up
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.settings import Settings, read_settings
from polylayout_ros.sources.recording import Recording, open_recording

SOLVE_EVERY = 200  # Keyframes. Solving as they come keeps time and memory in step with the number of rooms.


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
) -> Layout:
    """Map a bag or a photo set, as `polylayout map` does. Raises InputError for input that cannot be used."""
    settings = read_settings(config, floor_z=floor_z, device=None if device == "auto" else device)
    return map_recording(open_recording(path, settings.source, rooms), settings).layout


def map_recording(recording: Recording, settings: Settings, on_frame: Callable[[], None] = lambda: None) -> Run:
    mapper = Mapper(settings)
    mapper.set_regions(recording.regions)
    frames: Iterable[Frame] = recording.frames
    world_from_plan = np.eye(4)
    if not recording.from_robot:
        frames = list(frames)
        world_from_plan = _plan_frame(frames, settings)
        frames = [replace(f, world_from_camera=inverse(world_from_plan) @ f.world_from_camera) for f in frames]

    has_footprint = has_labels = False
    for frame in frames:
        has_footprint |= frame.floor_z is not None
        has_labels |= frame.room is not None
        mapper.offer(frame)
        queued, unsolved = mapper.waiting
        if queued >= min(settings.keyframes.queue, 20):
            mapper.update() if unsolved >= SOLVE_EVERY else mapper.perceive()
        on_frame()
    layout, stats = mapper.update(), mapper.stats
    if not layout.rooms:
        cause = next(iter(stats.advice.values()), "the images show too little of any floor and walls")
        raise InputError(f"no room was found: {cause}")

    notes = recording.notes | {
        "floor": floor_source(settings, has_footprint),
        "rooms": "from the labels"
        if has_labels or recording.regions
        else "found by the mapper, as there are no labels",
    }
    if not np.array_equal(world_from_plan, np.eye(4)):
        notes["frame"] = "the input is not z-up, so the layout is levelled; world_from_plan leads back"
    layout = replace(layout, world_from_plan=world_from_plan)
    return Run(layout, stats.keyframes, recording.drops + stats.drops, recording.advice | stats.advice, notes)


def floor_source(settings: Settings, has_footprint: bool) -> str:
    if settings.floor_z is not None:
        return f"given, at z = {settings.floor_z:g}"
    return f"from {settings.source.footprint_frame}" if has_footprint else "estimated; floor_z would be more accurate"


def _plan_frame(frames: list[Frame], settings: Settings) -> Array:
    if settings.floor_z is None:
        return find_plan_frame(frames)
    lowest = min(frame.world_from_camera[2, 3] for frame in frames)
    if lowest <= settings.floor_z:
        raise InputError(f"floor_z is {settings.floor_z:g}, but a camera is at z = {lowest:.2f}, not above it")
    if rough_up(frames)[2] < -0.5:
        raise InputError("floor_z needs a world whose z is up, but the cameras hang upside down in it: leave it out")
    return np.eye(4)
