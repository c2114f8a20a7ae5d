"""Which frames are worth the network's time, and which keyframes are worth keeping."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from polylayout_ros.config import SettingsGroup
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.motion import STILL, in_frame
from polylayout_ros.perception.evidence import BlankImageError, Evidence, FloorScan, KeyframeEvidence, NotIndoorsError
from polylayout_ros.sources.drops import Unusable

# A pose that has been revisited stands for views so many times as far off. Else every lap would find a gap to fill.
FAMILIAR_REACH = 1.5
REASONS: dict[type, str] = {BlankImageError: "blank image", NotIndoorsError: "not indoors"}


class KeyframeSettings(SettingsGroup):
    travel: float = Field(0.6, gt=0)
    """A frame this far from every keyframe becomes one, in metres."""

    turn_deg: float = Field(22.0, gt=0, le=180)
    """So does a frame that looks this far away from every keyframe near it, in degrees."""

    revisit_period: float = Field(5.0, gt=0)
    """A view that is this old is taken again for the floor plan, since things move, in seconds."""

    per_room: int = Field(48, ge=2)
    """Keyframes kept for a room; one of over 30 square metres keeps more, in proportion."""

    queue: int = Field(32, ge=1)
    """Frames that may wait for the network; more are dropped and counted."""


@dataclass(frozen=True, eq=False)
class Keyframe:
    """What a frame showed. Its pose, which loop closures change, is in the PoseHistory."""

    evidence: Evidence
    camera_from_upright: Array  # (4, 4) the quarter turns that the image was given.
    label: str | None = None
    sensor: str | None = None  # None for a photograph, which has no mount.
    floor_z: float | None = None
    motion: Array = field(default_factory=STILL.copy)  # Of the upright camera; see geometry.motion.
    floor_scan: FloorScan | None = None  # To compare later views with. An older saved map may have lost it.

    @classmethod
    def of(cls, frame: Frame, motion: Array, result: KeyframeEvidence | InputError) -> tuple["Keyframe", FloorScan]:
        """From what the network made of a frame. Raises Unusable."""
        if isinstance(result, InputError):
            raise Unusable(REASONS.get(type(result), "broken image"), str(result))
        if not (result.evidence.is_finite and np.isfinite(result.floor_scan.end).all()):
            advice = (
                f"the network's output for {frame.name} is not finite: if this lasts, set network.precision to full"
            )
            raise Unusable("network output", advice)
        sensor = None if frame.stamp is None else frame.sensor
        turn = result.camera_from_upright
        motion = in_frame(motion, turn)
        return cls(
            result.evidence, turn, frame.room, sensor, frame.floor_z, motion, result.floor_scan
        ), result.floor_scan


def viewpoint(plan_from_camera: Array, settings: KeyframeSettings) -> Array:
    """Poses (..., 4, 4) as points (..., 6) that are 1 apart when they differ by just enough."""
    chord = 2 * np.sin(np.radians(settings.turn_deg) / 2)
    return np.concatenate([plan_from_camera[..., :3, 3] / settings.travel, plan_from_camera[..., :3, 2] / chord], -1)


def most_redundant(viewpoints: Array, count: int) -> list[int]:
    """The `count` of viewpoints (V, 6) whose loss leaves the rest most evenly spread."""
    # Direction counts for more here: each wall needs some view that faces it.
    spread = viewpoints * [1, 1, 1, 2, 2, 2]
    likeness = 1 / (np.square(spread[:, None] - spread).sum(-1) + 0.1)
    np.fill_diagonal(likeness, 0)
    dropped: list[int] = []
    for _ in range(count):
        dropped.append(int(np.argmax(likeness.sum(1))))
        likeness[dropped[-1]] = likeness[:, dropped[-1]] = 0
    return dropped
