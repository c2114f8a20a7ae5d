"""What self-calibration is given of an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.motion import exposed_pose
from polylayout_ros.perception.evidence import Evidence
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.mounts import DELAY, LOG_FOCAL, corrected_poses, poses_at_exposure
from polylayout_ros.solver.observation import Observation


@dataclass(frozen=True, eq=False)
class Capture:
    """An image's evidence, and what the robot reported with it."""

    evidence: Evidence
    plan_from_camera: Array  # (4, 4) of the upright camera.
    motion: Array  # See geometry.motion.

    def observation(self, mount: Array, index: int = 0) -> Observation:
        """With the delay and focal length of a mount (6,) put right. The solver applies the rest, by its `index`."""
        pose = exposed_pose(self.plan_from_camera, self.motion, mount[DELAY])
        return Observation(self.evidence.refocused(np.exp(mount[LOG_FOCAL])), pose, mount=index)

    def corrected(self, mount: Array) -> tuple[Evidence, Array]:
        """The evidence and plan_from_camera, with all of a mount's errors put right."""
        observation = self.observation(mount)
        return observation.evidence, corrected_poses(observation.plan_from_camera[None], mount[None])[0]


def corrected_views(captures: Sequence[Capture], mounts: Array) -> TopView:
    """A batch, with all the errors of each one's mount (V, 6) put right."""
    scales = np.exp(mounts[:, LOG_FOCAL]).tolist()
    poses = poses_at_exposure([each.plan_from_camera for each in captures], [each.motion for each in captures], mounts)
    return TopView.batch([each.evidence.refocused(scale) for each, scale in zip(captures, scales, strict=True)], poses)
