"""Scenes with truth, for training and evaluation: a photo set or a `bag` folder, beside a truth.json."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from polylayout_ros.errors import InputError
from polylayout_ros.sources.recording import Recording, open_recording
from polylayout_ros.sources.settings import SourceSettings

TRUTH = "truth.json"


def find_scenes(folders: Sequence[Path]) -> list[Path]:
    """Each folder is a scene, or holds scenes."""
    scenes = []
    for folder in folders:
        found = [truth.parent for truth in sorted([*folder.glob(TRUTH), *folder.glob(f"[!.]*/{TRUTH}")])]
        if not found:
            raise InputError(f"{folder} holds no scene with a {TRUTH}")
        scenes += found
    return scenes


def open_scene(folder: Path, settings: SourceSettings, labels: bool = True) -> Recording:
    """With its room labels, if it has any and `labels` allows."""
    if (folder / "bag").exists():
        per_frame = folder / "room_per_frame.json"
        return open_recording(folder / "bag", settings, per_frame if labels and per_frame.exists() else None)
    recording = open_recording(folder, settings)
    return recording if labels else replace(recording, frames=[replace(frame, room=None) for frame in recording.frames])
