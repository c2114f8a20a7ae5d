"""Does the node keep up with a raw 720p camera at 30 Hz? Run it after `source scripts/env.sh`.

The demo drive is the camera: each of its images is enlarged, and sent with its pose until the next is due.
"""

import array
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rclpy
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from polylayout_ros.geometry.frame import Frame
from polylayout_ros.ros.qos import profile
from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings

BAG = Path(__file__).resolve().parents[1] / "demo/drive/bag"
WIDTH, HEIGHT, RATE, REPEATS = 1280, 720, 30, 15


def messages(frame: Frame) -> tuple[TransformStamped, CameraInfo, Image]:
    camera = frame.camera.resized(WIDTH, WIDTH * frame.camera.height // frame.camera.width)
    top = (camera.height - HEIGHT) // 2
    pixels = cv2.resize(frame.load_image(), (camera.width, camera.height))[top : top + HEIGHT]
    matrix = camera.matrix
    matrix[1, 2] -= top
    tf = TransformStamped(header=Header(frame_id="map"), child_frame_id="camera_optical")
    tf.transform.translation = Vector3(**dict(zip("xyz", frame.world_from_camera[:3, 3].tolist(), strict=True)))
    quaternion = Rotation.from_matrix(frame.world_from_camera[:3, :3]).as_quat().tolist()
    tf.transform.rotation = Quaternion(**dict(zip("xyzw", quaternion, strict=True)))
    size = {"header": Header(frame_id="camera_optical"), "width": WIDTH, "height": HEIGHT}
    image = Image(encoding="rgb8", step=3 * WIDTH, data=array.array("B", pixels.tobytes()), **size)
    return tf, CameraInfo(k=matrix.ravel(), **size), image


def play(node: Node) -> list[dict[str, str]]:
    """Returns the node's diagnostics, one for each second."""
    reports: list[dict[str, str]] = []
    node.create_subscription(
        DiagnosticArray, "diagnostics", lambda msg: reports.append({v.key: v.value for v in msg.status[0].values}), 99
    )
    topics = {"tf": TFMessage, "camera/camera_info": CameraInfo, "camera/image_raw": Image}
    publishers = [node.create_publisher(kind, topic, profile(10)) for topic, kind in topics.items()]
    drive = [messages(frame) for frame in open_recording(BAG, SourceSettings()).frames]
    while not reports or not all(publisher.get_subscription_count() for publisher in publishers):
        rclpy.spin_once(node, timeout_sec=0.2)
    started = time.monotonic()
    for count in range(len(drive) * REPEATS):
        time.sleep(max(0.0, started + count / RATE - time.monotonic()))
        tf, info, image = drive[count // REPEATS]
        tf.header.stamp = image.header.stamp = node.get_clock().now().to_msg()
        for publisher, message in zip(publishers, (TFMessage(transforms=[tf]), info, image), strict=True):
            publisher.publish(message)
        rclpy.spin_once(node, timeout_sec=0)
    print(f"sent {count + 1} images in {time.monotonic() - started:.1f} s")
    while time.monotonic() < started + count / RATE + 4:
        rclpy.spin_once(node, timeout_sec=0.2)
    return reports


def main() -> None:
    os.environ.update(ROS_DOMAIN_ID=str(50 + os.getpid() % 50), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    executable = Path(get_package_prefix("polylayout_ros"), "lib/polylayout_ros/mapper_node")
    with tempfile.TemporaryDirectory() as home:
        os.environ["ROS_HOME"] = home
        rclpy.init()
        with subprocess.Popen([executable, "--ros-args", "-p", "floor_z:=0.0"]) as mapper:
            try:
                reports = play(Node("camera"))
            finally:
                mapper.send_signal(signal.SIGINT)
    lags = [float(report["lag seconds"]) for report in reports]
    print(reports[-1], f"lag: median {np.median(lags):.2f} s, worst {max(lags):.2f} s", sep="\n")


if __name__ == "__main__":
    main()
