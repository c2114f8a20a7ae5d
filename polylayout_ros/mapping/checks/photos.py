"""The checks that a photo set can have. Its images are in no order of time, so they pass or fail together."""

from collections.abc import Sequence

import numpy as np

from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.geometry.poses import heading
from polylayout_ros.mapping.calibration.capture import Capture
from polylayout_ros.mapping.calibration.estimate import MOST_CAPTURES, estimate_mount
from polylayout_ros.mapping.checks.faults import Fault, Turns, height_fault, mount_fault
from polylayout_ros.mapping.state import MapState
from polylayout_ros.solver.mounts import USUAL_ERROR
from polylayout_ros.solver.orientation import heading_vote

CLEAR_WALLS = 0.3  # The size of a heading's vote.
ONE_HEADING = 0.5  # That of the mean of all the votes.


def has_one_heading(state: MapState) -> bool:
    """Whether the images show clear walls that are square to one another, which they would not be by chance."""
    return bool(abs(_votes([state.capture(number) for number in _sample(state)]).mean()) > ONE_HEADING)


def photos_fault(state: MapState, floor_z: float | None) -> Fault | None:
    if not (numbers := _sample(state)):
        return None
    captures = [state.capture(number) for number in numbers]
    votes = _votes(captures)
    walls = np.where(np.abs(votes) > CLEAR_WALLS, np.angle(votes) / 4, np.nan)
    return (
        Turns.of(np.array([heading(each.plan_from_camera) for each in captures]), walls).fault
        or (None if floor_z is None else height_fault(unstack(state.top_views(numbers)), floor_z))
        or mount_fault(estimate_mount(captures, np.zeros(6), USUAL_ERROR, floor_z))
    )


def _sample(state: MapState) -> list[int]:
    numbers = [number for number, keyframe in state.keyframes.items() if keyframe.sensor is None]
    return numbers[:: len(numbers) // MOST_CAPTURES + 1]


def _votes(captures: Sequence[Capture]) -> Array:
    return np.array([heading_vote(each.evidence, each.plan_from_camera) for each in captures])
