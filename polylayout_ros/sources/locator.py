"""Where the camera and the robot were, from TF."""

import math
from dataclasses import dataclass

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import BODY_FROM_OPTICAL, inverse
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.settings import SourceSettings
from polylayout_ros.sources.tf_buffer import TfBuffer

MAX_REACH_M = 1000.0  # From the first pose. The map's own origin may be anywhere, as with UTM.


@dataclass(frozen=True, eq=False)
class Placement:
    world_from_sensor: Array
    sensor_from_optical: Array
    world_from_base: Array | None
    floor_z: float | None
    world_from_odom: Array | None
    base: str  # The frame of `world_from_base`, or empty.
    smooth_frame: str  # One that does not jump, if there is any.


class Locator:
    """Chooses the world frame, and vets the poses in it."""

    def __init__(self, tf: TfBuffer, settings: SourceSettings, map_wait_s: float) -> None:
        self._tf, self._settings, self._map_wait_s = tf, settings, map_wait_s
        self.world_frame = settings.map_frame.lstrip("/")
        self.has_no_map = False  # `world_frame` is a stand-in.
        self.is_body_frame: dict[str, bool] = {}  # By camera.
        self.first_position: Array | None = None
        self._first_asked: float | None = None

    def locate(self, sensor: str, stamp: float) -> Placement:
        settings, lineage = self._settings, self._tf.lineage(sensor, stamp)
        self._choose_world(lineage, stamp)
        world_from_sensor = self._tf.lookup(self.world_frame, sensor, stamp)

        def world_from(frame: str | None) -> Array | None:
            try:
                return None if frame is None else self._tf.lookup(self.world_frame, frame, stamp)
            except Unusable:
                return None

        base_frame = self._known(settings.footprint_frame, lineage)
        base = footprint = world_from(base_frame)
        if footprint is None:
            base_frame = self._known(settings.base_frame, lineage)
            base = world_from(base_frame)
        odom = self._known(settings.odom_frame, lineage)
        odom = odom if odom in lineage else None
        if sensor not in self.is_body_frame:
            level_from_sensor = world_from_sensor if base is None else inverse(base) @ world_from_sensor
            self.is_body_frame[sensor] = settings.body_axes or _is_body_frame(sensor, level_from_sensor)
        self._check_reach(world_from_sensor[:3, 3])
        floor_z = None if footprint is None else float(footprint[2, 3])
        return Placement(
            world_from_sensor,
            BODY_FROM_OPTICAL if self.is_body_frame[sensor] else np.eye(4),
            base,
            floor_z,
            world_from(odom),
            "" if base is None else base_frame or "",
            odom or self.world_frame,
        )

    def _known(self, name: str, lineage: list[str]) -> str | None:
        """The frame of that name, with the prefix (`robot1/`) of the camera's own frames if TF has one."""
        name = name.lstrip("/")
        prefixed = [f"{frame.rpartition('/')[0]}/{name}" for frame in lineage if "/" in frame]
        candidates = [frame for frame in [*prefixed, name] if frame in self._tf]
        return min(candidates, key=lambda frame: frame not in lineage, default=None)

    def _choose_world(self, lineage: list[str], stamp: float) -> None:
        if map_frame := self._known(self._settings.map_frame, lineage):
            if self.has_no_map:
                self.first_position = None
            self.world_frame, self.has_no_map = map_frame, False
            return
        if self._settings.map_frame != "map" or self.has_no_map:
            return
        # SLAM starts after odometry, so give its frame time to appear.
        stand_ins = [self._known(name, lineage) for name in ("world", self._settings.odom_frame)]
        if stand_in := next((frame for frame in stand_ins if frame in lineage), None):
            now = max([stamp, *filter(None, map(self._tf.newest, lineage))])
            self._first_asked = min(now, self._first_asked or math.inf)
            if now - self._first_asked >= self._map_wait_s:
                self.world_frame, self.has_no_map = stand_in, True

    def _check_reach(self, position: Array) -> None:
        if self.first_position is None:
            self.first_position = position
        distance = float(np.linalg.norm(position - self.first_position))
        if distance > MAX_REACH_M:
            raise Unusable(
                "too far",
                f"the camera is {distance / 1000:.1f} km from its first pose, past the limit of "
                f"{MAX_REACH_M / 1000:g} km; check the localiser",
            )


def _is_body_frame(sensor: str, level_from_sensor: Array) -> bool:
    """Read as optical, a body frame looks straight up, or steeply up and on its side if the camera is pitched."""
    _, y_up, z_up = level_from_sensor[2, :3]
    if "optical" in sensor.lower():
        return False
    if z_up < -math.sin(math.radians(70)):
        raise Unusable(
            "body frame",
            f"the images' frame '{sensor}' has its z axis straight down, so it is a body frame, not an optical one; "
            "stamp them with a child frame turned by rpy (-pi/2, 0, -pi/2), or set body_axes to true",
        )
    return bool(z_up > math.sin(math.radians(70)) or (z_up > math.sin(math.radians(30)) and abs(y_up) < 0.1))
