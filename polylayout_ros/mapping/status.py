"""What a mapper says of itself."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

from polylayout_ros.mapping.checks.monitor import LeftOut


class Mode(Enum):
    MAPPING = "mapping"  # Frames extend the map.
    RELOCALISING = "relocalising"  # Frames are kept apart from a loaded map, or a known storey, until they fit it.
    LOST = "lost"  # The same, but so far they contradict it.


ADVICE = {
    Mode.RELOCALISING: "the saved map is extended only once the camera has seen its walls in place: "
    "turn round somewhere that was driven before",
    Mode.LOST: "the saved map does not fit what the camera sees, so the map frame or the storey must have changed: "
    "localise in the frame that it was made in, set the right storey, or start a new map",
}


@dataclass(frozen=True)
class Stats:
    keyframes: int = 0
    solve_seconds: float = 0.0  # Of the last update that had work.
    lag_seconds: float = 0.0  # From the arrival of its oldest keyframe to its end.
    drops: Counter[str] = field(default_factory=Counter)  # Frames, by reason.
    advice: dict[str, str] = field(default_factory=dict)  # The latest cause and cure, by reason.
    agreement: tuple[float | None, ...] = None, None  # The share of compared wall that agrees: lately, and in all.
    left_out: tuple[LeftOut, ...] = ()
    hops: int = 0  # See LoopCloser.
