"""The reasons for which images and poses disagree, as far as they can be told apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.calibration.capture import Capture
from polylayout_ros.mapping.calibration.estimate import Estimate
from polylayout_ros.mapping.checks.agreement import SAME_HEADING
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.mounts import HEIGHT, YAW
from polylayout_ros.solver.orientation import quarter_wrapped

FEWEST_TURNS = 6
RIGHT_SHARE, WRONG_SHARE = 0.6, 0.3  # Of turns.
WORST_SCALE, WORST_HEIGHT, WORST_YAW = 1.3, 0.12, np.radians(30)  # Beyond these, an error is no mere tolerance.
FEWEST_VIEWS, WORST_GUESS = 5, 2.5  # The network is seldom out by this factor, and hardly ever in most views.
MOVED = 0.1  # Metres, or radians.


class Fault(NamedTuple):
    reason: str  # A short key to count by.
    advice: str  # The cause and the cure.


FROZEN = Fault("frozen image", "the image stays the same while the robot moves: restart the camera's driver")
NOT_TURNING = Fault(
    "frozen image", "the images do not turn when the poses do: check that the camera is live, and is on this robot"
)
MIRRORED = Fault(
    "mirrored image",
    "the images turn the opposite way to the poses: they are mirrored or upside down, "
    "or the camera's axes are not x right, y down and z forward",
)
UNRELATED = Fault(
    "images disagree with poses",
    "the images do not turn as the poses do: check that the poses are this camera's, that its axes are x right, "
    "y down and z forward, and that the two clocks agree to a second",
)
SLIPPED = Fault(
    "slip or kidnap",
    "the walls stopped agreeing with the poses, as when a robot slips or is carried and its localiser does not notice: "
    "put the localiser right, and mapping goes on",
)


class Turns(NamedTuple):
    """Of the turns from one image to the next: how many there were, and how many the walls followed in each way."""

    total: int
    right: int
    mirrored: int
    frozen: int

    @classmethod
    def of(cls, cameras: Array, walls: Array) -> "Turns":
        """From the headings (V,) in the plan of a camera, and of the walls that it saw, with NaN for none."""
        turn, change = (np.diff(headings[np.isfinite(walls)]) for headings in (cameras, walls))
        tells = np.abs(quarter_wrapped(2 * turn)) > 2 * SAME_HEADING
        follow = (np.abs(quarter_wrapped(change - gain * turn)) < SAME_HEADING for gain in (0, 2, 1))
        return cls(int(tells.sum()), *(int((each & tells).sum()) for each in follow))

    @property
    def are_right(self) -> bool:
        return self.total >= FEWEST_TURNS and self.right >= RIGHT_SHARE * self.total

    @property
    def fault(self) -> Fault | None:
        if self.total < FEWEST_TURNS or self.right >= WRONG_SHARE * self.total:
            return None
        most, fault = max((self.mirrored, MIRRORED), (self.frozen, NOT_TURNING))
        # With no one pattern to point to, it takes longer to be sure.
        return fault if most >= RIGHT_SHARE * self.total else UNRELATED if self.total >= 2 * FEWEST_TURNS else None


def is_frozen(a: Capture, b: Capture) -> bool | None:
    """Whether two captures have one image. None if they do, but from one pose, as is right."""
    # The segments of two exposures never match exactly, while the network's output depends a little on its batch.
    is_same = np.array_equal(a.evidence.segments, b.evidence.segments) and np.allclose(
        a.evidence.scan.rays, b.evidence.scan.rays, atol=0.02
    )
    return None if is_same and np.allclose(a.plan_from_camera, b.plan_from_camera, atol=MOVED) else is_same


def height_fault(views: Sequence[TopView], floor_z: float) -> Fault | None:
    """By the network's own sense of scale, which needs no travel, but is rough."""
    heights = [(view.camera_z - floor_z, view.floor.distance) for view in views if view.floor.information]
    by_poses, by_images = np.reshape(heights, (-1, 2)).T
    if len(heights) < FEWEST_VIEWS or abs(np.median(np.log(by_poses.clip(1e-3) / by_images))) < np.log(WORST_GUESS):
        return None
    return _wrong_height(np.median(by_poses), np.median(by_images))


def mount_fault(estimate: Estimate | None) -> Fault | None:
    """A yaw or height that is past all tolerance."""
    if estimate is None:
        return None
    mount, height = estimate.mount, estimate.height
    if abs(mount[YAW]) > WORST_YAW:
        advice = f"the camera faces {np.degrees(mount[YAW]):+.0f}° from where its poses say"
        return Fault("wrong heading", f"{advice}: check its TF, and that the images are not mirrored")
    seen = height + mount[HEIGHT]
    is_far_off = abs(mount[HEIGHT]) > max(WORST_HEIGHT, (WORST_SCALE - 1) * min(height, seen))
    return _wrong_height(height, seen) if is_far_off else None


def _wrong_height(by_poses: float, by_images: float) -> Fault:
    advice = f"the camera is {by_poses:.2f} m above the floor by its poses, but about {by_images:.2g} m by its images"
    return Fault("wrong height", f"{advice}: check floor_z, the camera's TF, and the poses' unit")
