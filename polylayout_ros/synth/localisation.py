"""Where a robot is, and where it says that it is. A planar pose is x, y and unwrapped yaw."""

import math
from dataclasses import dataclass

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import inverse, rigid, yaw_rotation
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.routes import Tour
from polylayout_ros.synth.settings import SynthSettings

_TF_PERIOD = 0.1
_FIRST_IMAGE = 0.23  # Between two transforms, as on a real robot.
_WAIT_AT_END = 3.0  # The loop closes halfway through.


@dataclass(frozen=True, eq=False)
class Track:
    """Between two of its times the robot moves linearly, so interpolated TF is exact."""

    times: Array  # (N,) seconds
    true_poses: Array  # (N, 3) planar, in the map.
    map_from_odom: Array  # (N, 4, 4)
    odom_from_base: Array  # (N, 4, 4)
    image_times: Array
    closure_time: float
    floor_z: float

    def map_from_base(self, time: float) -> Array:
        """The true pose."""
        return planar_pose(_interpolated(time, self.times, self.true_poses), self.floor_z)


def planar_pose(pose: Array, z: float = 0.0) -> Array:
    return rigid(yaw_rotation(pose[2]), [pose[0], pose[1], z])


def localise(tour: Tour, map_from_building: Array, settings: SynthSettings, dice: Dice) -> Track:
    times = np.arange(0, tour.times[-1] + _WAIT_AT_END, _TF_PERIOD)
    true_poses = _interpolated(times, tour.times, tour.poses)
    true_poses[:, :2] = true_poses[:, :2] @ map_from_building[:2, :2].T + map_from_building[:2, 3]
    true_poses[:, 2] += math.atan2(map_from_building[1, 0], map_from_building[0, 0])
    start, closure = planar_pose(true_poses[0]), len(times) - round(_WAIT_AT_END / 2 / _TF_PERIOD)
    odom_from_base = inverse(start) @ np.stack([planar_pose(pose) for pose in _drifted(true_poses, settings, dice)])
    map_from_odom = np.repeat(start[None], len(times), axis=0)
    map_from_odom[closure:] = planar_pose(true_poses[-1]) @ inverse(odom_from_base[-1])
    map_from_odom[:, 2, 3] = floor_z = float(map_from_building[2, 3])

    # Noise is drawn for each image and held around it, since interpolation would average some of it away.
    image_times = np.arange(_FIRST_IMAGE, times[-1], 1 / settings.rate)
    noise = np.array([[dice.gauss(0, settings.pose_noise) for _ in "xy"] for _ in image_times])
    nearest_image = np.round((times - _FIRST_IMAGE) * settings.rate).astype(int).clip(0, len(image_times) - 1)
    map_from_odom[:, :2, 3] += noise[nearest_image]
    return Track(times, true_poses, map_from_odom, odom_from_base, image_times, float(times[closure]), floor_z)


def _interpolated(at: float | Array, times: Array, poses: Array) -> Array:
    return np.stack([np.interp(at, times, column) for column in poses.T], axis=-1)


def _drifted(poses: Array, settings: SynthSettings, dice: Dice) -> Array:
    """Dead reckoning whose error grows with the motion, and ends just as large as the settings ask."""
    steps = np.diff(poses, axis=0, prepend=poses[:1])
    moves = steps[:, 0] + 1j * steps[:, 1]
    motion = np.cumsum(np.abs(moves) + 0.1 * np.abs(steps[:, 2]))
    progress = motion / motion[-1]
    yaw_error = progress * math.radians(settings.drift_degrees)
    error = np.cumsum(moves * (np.exp(1j * yaw_error) - 1))
    error += progress * (settings.drift * np.exp(1j * dice.uniform(0, math.tau)) - error[-1])
    return poses + np.column_stack([error.real, error.imag, yaw_error])
