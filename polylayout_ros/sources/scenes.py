"""Scenes with truth, for training and evaluation: a photo set or a `bag` folder, beside a truth.json."""

from collections.abc import Sequence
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


def open_scene(folder: Path, settings: SourceSettings) -> Recording:
    """With its room labels, if it has any."""
    if not (folder / "bag").exists():
        return open_recording(folder, settings)
    labels = folder / "room_per_frame.json"
    return open_recording(folder / "bag", settings, labels if labels.exists() else None)
