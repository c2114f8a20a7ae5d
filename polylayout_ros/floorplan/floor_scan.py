"""A floor scan in the plan: where it was taken, and its directions as ranges."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.motion import exposed_pose
from polylayout_ros.perception.evidence import BLOCKED, HEADROOMS, FloorScan
from polylayout_ros.solver.mounts import DELAY, LOG_FOCAL, corrected_poses

ENDING_SIGMA_RAD = 0.004  # Of the elevation at which the floor ends, where the network has no doubt.
RANGE_NOISE = 0.02  # A share of the range, for the camera's height.


class FloorRanges(NamedTuple):
    """A floor scan from above, in metres. Each array has a row for each column, anticlockwise."""

    origin: Array  # (2,)
    camera_height: float
    azimuth: Array
    near: Array  # Where the floor comes into view.
    far: Array  # Where it ends, for this robot.
    behind: Array  # Up to where a drop or an overhang was seen to go on.
    sigma: Array  # Of `far`. It grows with the square of the range, and is greater the lower the camera is.
    ending: Array
    headroom_slope: Array  # At a distance d, nothing is in the way below camera_height + d * this.

    @classmethod
    def of(cls, scan: FloorScan, plan_from_camera: Array, floor_z: float, settings: GridSettings) -> "FloorRanges":
        height = max(plan_from_camera[2, 3] - floor_z, 0.01)
        level = np.searchsorted(HEADROOMS[:-1], settings.height_for(height))
        elevation = np.stack([scan.first, scan.end[level], scan.behind[level], scan.lowest.clip(None, 1.4)])
        across = np.cos(elevation)
        rays = np.stack([across * np.cos(scan.azimuth), across * np.sin(scan.azimuth), np.sin(elevation)], axis=-1)
        rays = rays @ (scan.level_from_camera @ plan_from_camera[:3, :3].T)
        first, end, behind, lowest = np.arctan2(rays[..., 2], np.hypot(rays[..., 0], rays[..., 1]))

        def on_floor(elevation: Array) -> Array:
            return height / np.tan((-elevation).clip(1e-3, np.pi / 2))

        far, ending = on_floor(end), scan.ending[level]
        sigma = np.hypot(far - on_floor(end - np.hypot(ENDING_SIGMA_RAD, scan.sigma[level])), RANGE_NOISE * far)
        azimuth = np.unwrap(np.arctan2(rays[1, :, 1], rays[1, :, 0]))
        near = np.where(ending == BLOCKED, np.inf, on_floor(first))
        return cls(plan_from_camera[:2, 3], height, azimuth, near, far, on_floor(behind), sigma, ending, np.tan(lowest))


@dataclass(frozen=True, eq=False)
class PlacedScan:
    scan: FloorScan
    plan_from_camera: Array  # (4, 4) as reported, before any correction of the mount.
    mount: int
    floor_z: float | None  # None where it is that of the rooms.
    row: int  # Of the trajectory; -1 for a photograph.
    stamp: float | None
    motion: Array  # See geometry.motion.
    earlier_rows: tuple[int, ...] = ()  # Those of the last few scans from the same pose, whose place it has taken.

    def corrected(self, mount: Array) -> tuple[FloorScan, Array]:
        """The scan and plan_from_camera, with all the errors of a mount (6,) put right."""
        pose = exposed_pose(self.plan_from_camera, self.motion, mount[DELAY])
        return self.scan.refocused(np.exp(mount[LOG_FOCAL])), corrected_poses(pose[None], mount[None])[0]

    def moved(self, new_from_old: Array) -> "PlacedScan":
        return replace(self, plan_from_camera=new_from_old @ self.plan_from_camera)
