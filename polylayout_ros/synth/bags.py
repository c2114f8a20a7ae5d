"""The ROS 2 messages of a drive, written to a bag. Times are seconds since the drive began."""

from typing import Any

import numpy as np
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera

CAMERA_FRAME = "camera_optical_frame"
_START_NS = 1_750_000_000 * 10**9
_LATCHED_TOPICS = ("/tf_static", "/corrected_path")


class Recorder:
    def __init__(self, writer: Writer):
        self._writer, self._store = writer, get_typestore(Stores.ROS2_HUMBLE)
        self._connections: dict[str, Connection] = {}

    def transforms(self, topic: str, time: float, parent_from_child: dict[tuple[str, str], Array]) -> None:
        stamped = [
            self._new(
                "geometry_msgs/TransformStamped",
                self._header(time, parent),
                child,
                self._pose(pose, "Transform", "Vector3"),
            )
            for (parent, child), pose in parent_from_child.items()
        ]
        self._write(topic, time, self._new("tf2_msgs/TFMessage", stamped))

    def image(self, time: float, camera: Camera, jpeg: bytes) -> None:
        header = self._header(time, CAMERA_FRAME)
        info = self._new(
            "sensor_msgs/CameraInfo",
            header=header,
            height=camera.height,
            width=camera.width,
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=camera.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=(camera.matrix @ np.eye(3, 4)).ravel(),
            binning_x=0,
            binning_y=0,
            roi=self._new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
        )
        image = self._new(
            "sensor_msgs/CompressedImage", header, "rgb8; jpeg compressed bgr8", np.frombuffer(jpeg, "u1")
        )
        self._write("/camera/camera_info", time, info)
        self._write("/camera/image_raw/compressed", time, image)

    def corrected_path(self, time: float, map_from_base_at: dict[float, Array]) -> None:
        poses = [
            self._new("geometry_msgs/PoseStamped", self._header(stamp, "map"), self._pose(pose, "Pose", "Point"))
            for stamp, pose in map_from_base_at.items()
        ]
        self._write("/corrected_path", time, self._new("nav_msgs/Path", self._header(time, "map"), poses))

    def _new(self, kind: str, *values: Any, **named_values: Any) -> Any:
        return self._store.types[kind.replace("/", "/msg/")](*values, **named_values)

    def _header(self, time: float, frame: str) -> Any:
        return self._new(
            "std_msgs/Header", self._new("builtin_interfaces/Time", *divmod(_stamp_ns(time), 10**9)), frame
        )

    def _pose(self, pose: Array, kind: str, position_kind: str) -> Any:
        rotation = self._new("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
        return self._new(f"geometry_msgs/{kind}", self._new(f"geometry_msgs/{position_kind}", *pose[:3, 3]), rotation)

    def _write(self, topic: str, time: float, message: Any) -> None:
        kind = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._store, offered_qos_profiles=[_qos(latched=topic in _LATCHED_TOPICS)]
            )
        self._writer.write(self._connections[topic], _stamp_ns(time), self._store.serialize_cdr(message, kind))


def _stamp_ns(time: float) -> int:
    return _START_NS + round(time * 1e9)


def _qos(latched: bool) -> Qos:
    forever = QosTime(*divmod(2**63 - 1, 10**9))
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=1 if latched else 100,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE,
        deadline=forever,
        lifespan=forever,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=forever,
        avoid_ros_namespace_conventions=False,
    )
