"""What the solver is given of a keyframe."""

from dataclasses import dataclass, field

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import COLUMNS, Evidence


@dataclass(frozen=True, eq=False)
class Observation:
    """One keyframe's view of one room."""

    evidence: Evidence
    plan_from_camera: Array  # (4, 4) as reported, before any correction of the mount.
    columns: Array = field(default_factory=lambda: np.ones(COLUMNS, bool))  # (C,) those that end in this room.
    mount: int = 0
    inside: bool = True  # False for a camera that looks in through a door.
