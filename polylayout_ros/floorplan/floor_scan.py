"""A floor scan in the plan: where it was taken, and its directions as ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import BLOCKED, HEADROOMS, FloorScan
from polylayout_ros.solver.mounts import LOG_FOCAL, poses_at_exposure

ENDING_SIGMA_RAD = 0.004  # Of the elevation at which the floor ends, where the network has no doubt.
RANGE_NOISE = 0.02  # A share of the range, for the camera's height.


class FloorRanges(NamedTuple):
    """A floor scan from above, in metres. Each array has a row for each column, anticlockwise. It may be a batch."""

    origin: Array  # (2,)
    camera_height: Array
    azimuth: Array
    near: Array  # Where the floor comes into view.
    far: Array  # Where it ends, for this robot.
    behind: Array  # Up to where a drop or an overhang was seen to go on.
    sigma: Array  # Of `far`. It grows with the square of the range, and is greater the lower the camera is.
    ending: Array
    headroom_slope: Array  # At a distance d, nothing is in the way below camera_height + d * this.

    @classmethod
    def of(cls, scan: FloorScan, plan_from_camera: Array, floor_z: float, settings: GridSettings) -> "FloorRanges":
        height = np.maximum(plan_from_camera[..., 2, 3:] - floor_z, 0.01)
        level = np.searchsorted(HEADROOMS[:-1], [settings.height_for(each) for each in height.flat])
        level = level.reshape(*height.shape, 1)
        end, behind, spread, ending = (
            np.take_along_axis(values, level, -2)[..., 0, :]
            for values in (scan.end, scan.behind, scan.sigma, scan.ending)
        )
        elevation = np.stack([scan.first, end, behind, scan.lowest.clip(None, 1.4)])
        plan_from_level = plan_from_camera[..., :3, :3] @ scan.level_from_camera.swapaxes(-1, -2)
        across = np.cos(elevation)
        rays = np.stack([across * np.cos(scan.azimuth), across * np.sin(scan.azimuth), np.sin(elevation)], axis=-2)
        x, y, z = np.moveaxis(plan_from_level @ rays, -2, 0)
        slopes = z / np.sqrt(x * x + y * y + 1e-18)

        def on_floor(slope: Array) -> Array:
            return height / np.maximum(-slope, 1e-3)

        near, far, behind = on_floor(slopes[:3])
        lower = np.tan((np.arctan(slopes[1]) - np.sqrt(ENDING_SIGMA_RAD**2 + spread**2)).clip(-np.pi / 2))
        sigma = np.sqrt((far - on_floor(lower)) ** 2 + (RANGE_NOISE * far) ** 2)
        azimuth, near = np.unwrap(np.arctan2(y[1], x[1])), np.where(ending == BLOCKED, np.inf, near)
        return cls(plan_from_camera[..., :2, 3], height[..., 0], azimuth, near, far, behind, sigma, ending, slopes[3])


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
        (scan,), (pose,) = corrected_scans([self], mount[None])
        return scan, pose

    def moved(self, new_from_old: Array) -> "PlacedScan":
        return replace(self, plan_from_camera=new_from_old @ self.plan_from_camera)


def corrected_scans(scans: Sequence[PlacedScan], mounts: Array) -> tuple[list[FloorScan], Array]:
    """See PlacedScan.corrected. Each scan has its own row of `mounts` (V, 6)."""
    scales = np.exp(mounts[:, LOG_FOCAL]).tolist()
    poses = poses_at_exposure([each.plan_from_camera for each in scans], [each.motion for each in scans], mounts)
    return [each.scan.refocused(scale) for each, scale in zip(scans, scales, strict=True)], poses
