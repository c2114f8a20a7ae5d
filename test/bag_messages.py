"""ROS messages built with rosbags, pictures in every encoding, and a small drive to put in a bag."""

from dataclasses import dataclass

import cv2
import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import rigid, yaw_rotation

STORE = get_typestore(Stores.ROS2_HUMBLE)
CAMERA = Camera(160, 120, 125.0, 125.0, 79.5, 59.5)
OPTICAL = "camera_optical_frame"
BODY_FROM_OPTICAL = rigid(Rotation.from_quat([-0.5, 0.5, -0.5, 0.5]).as_matrix())
ENCODINGS = [
    *(f"{order}{bits}" for order in ("rgb", "bgr", "rgba", "bgra", "mono") for bits in (8, 16)),
    *(f"bayer_{order}{bits}" for order in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)),
    *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24", "8UC1", "8UC3", "8UC4"),
]


@dataclass(frozen=True)
class Recorded:
    topic: str
    time: float  # When the recorder got it.
    msg: object


def message(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def header(stamp, frame):
    return message("std_msgs/Header", message("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9)), frame)


def pose_at(x=0.0, y=0.0, z=0.0, yaw=0.0):
    return rigid(yaw_rotation(yaw), [x, y, z])


def tf(stamp, *edges):
    """Each edge is (parent, child, parent_from_child)."""
    transforms = []
    for parent, child, pose in edges:
        turn = message("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist())
        moved = message("geometry_msgs/Transform", message("geometry_msgs/Vector3", *pose[:3, 3].tolist()), turn)
        transforms.append(message("geometry_msgs/TransformStamped", header(stamp, parent), child, moved))
    return message("tf2_msgs/TFMessage", transforms)


def camera_info(camera=CAMERA, stamp=1.0, frame=OPTICAL, model="plumb_bob", d=(), **changes):
    roi = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.array(d, float), camera.matrix.ravel(), np.eye(3).ravel(), np.c_[camera.matrix, np.zeros(3)].ravel()
    info = message(
        "sensor_msgs/CameraInfo", header(stamp, frame), camera.height, camera.width, model, *matrices, 0, 0, roi
    )
    for name, value in changes.items():
        setattr(info, name, value)
    return info


def picture(camera=CAMERA, phase=0.0):
    """Smooth RGB waves that differ in each channel, so that swapped channels and shifted pixels show."""
    x, y, _ = np.moveaxis(camera.pixel_rays(), -1, 0)
    waves = np.stack([np.sin(11 * x + phase), np.sin(12 * y + 2 * phase), np.cos(8 * (x - y) + phase)], axis=-1)
    return (128 + 95 * waves).astype(np.uint8)


def samples_of(rgb, encoding):
    """The picture as a camera with that encoding lays it out, (rows, ...)."""
    encoding = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}.get(encoding, encoding)
    if encoding.startswith(("yu", "uy", "nv")):
        return _yuv(rgb, encoding)
    order = encoding.rstrip("168")
    if order == "mono":
        samples = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    elif order.startswith("bayer"):
        samples = np.empty(rgb.shape[:2], np.uint8)
        for (row, column), colour in zip(np.ndindex(2, 2), order[-4:], strict=True):
            samples[row::2, column::2] = rgb[row::2, column::2, "rgb".index(colour)]
    else:
        samples = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)[..., ["rgba".index(colour) for colour in order]]
    return samples.astype(np.uint16) * 256 + 37 if encoding.endswith("16") else samples


def _yuv(rgb, encoding):
    bt601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
    y, u, v = np.moveaxis((rgb @ bt601.T + [16, 128, 128]).round().astype(np.uint8), -1, 0)
    chroma = np.stack([v, u] if encoding == "nv21" else [u, v], axis=-1)
    if encoding.startswith("nv"):
        return np.vstack([y, (chroma if encoding == "nv24" else chroma[::2, ::2]).reshape(-1, y.shape[1])])
    pairs = [chroma[:, ::2].reshape(y.shape), y]
    return np.stack(pairs if encoding in ("yuv422", "uyvy") else pairs[::-1], axis=-1)


def image(rgb, stamp=1.0, frame=OPTICAL, encoding="rgb8", padding=0, big_endian=False):
    samples = samples_of(rgb, encoding)
    samples = np.ascontiguousarray(samples.byteswap() if big_endian else samples)
    rows = np.pad(samples.reshape(len(samples), -1).view(np.uint8), [(0, 0), (0, padding)])
    fields = *rgb.shape[:2], encoding, int(big_endian), rows.shape[1], rows.ravel()
    return message("sensor_msgs/Image", header(stamp, frame), *fields)


def compressed(rgb, stamp=1.0, frame=OPTICAL, stored="bgr8", suffix=".jpg", ros_format="rgb8; jpeg compressed bgr8"):
    options = [cv2.IMWRITE_JPEG_QUALITY, 95] if suffix == ".jpg" else []
    data = cv2.imencode(suffix, np.ascontiguousarray(samples_of(rgb, stored)), options)[1]
    return message("sensor_msgs/CompressedImage", header(stamp, frame), ros_format, data.ravel())


MOUNT = [
    ("base_footprint", "base_link", pose_at(z=0.05)),
    ("base_link", "camera_link", pose_at(x=0.1, z=0.15)),
    ("camera_link", OPTICAL, BODY_FROM_OPTICAL),
]
MAP_FROM_ODOM = pose_at(1.0, -2.0, 0.5, yaw=0.4)


def odom_from_base(elapsed):
    return pose_at(0.3 * elapsed, -0.1 * elapsed, yaw=0.2 * elapsed)


def small_drive(images=6, start=100.0):
    """A plain drive: JPEG images at 2 Hz, between TF samples at 10 Hz."""
    drive = [Recorded("/tf_static", start, tf(start, *MOUNT))]
    for elapsed in np.arange(5 * images + 1) / 10:
        edges = ("map", "odom", MAP_FROM_ODOM), ("odom", "base_footprint", odom_from_base(elapsed))
        drive.append(Recorded("/tf", start + elapsed, tf(start + elapsed, *edges)))
    for index in range(images):
        stamp = start + 0.25 + index / 2
        drive.append(Recorded("/camera/camera_info", stamp, camera_info(stamp=stamp)))
        drive.append(Recorded("/camera/image_raw/compressed", stamp, compressed(picture(phase=index), stamp)))
    return drive


def write_bag(path, drive, sqlite=False, compression=None):
    """Write a ROS 2 bag; `compression` is FILE, MESSAGE or STORAGE."""
    plugin = rosbag2.StoragePlugin.SQLITE3 if sqlite else rosbag2.StoragePlugin.MCAP
    writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for entry in sorted(drive, key=lambda entry: entry.time):
            kind = entry.msg.__msgtype__
            if entry.topic not in connections:
                connections[entry.topic] = writer.add_connection(entry.topic, kind, typestore=STORE)
            writer.write(connections[entry.topic], round(entry.time * 1e9), STORE.serialize_cdr(entry.msg, kind))
    return path
