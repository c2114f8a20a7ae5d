"""The node's subscriptions, over DDS but with no mapper behind them."""

import time
from types import SimpleNamespace

import bag_messages as bags
import numpy as np
import pytest
from video_messages import encode

pytest.importorskip("polylayout_ros.msg", reason="the ROS package is not built and sourced: run `make ros-test`")

import rclpy
from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Path
from rclpy.duration import Duration
from rclpy.time import Time
from ros_harness import PATIENCE
from sensor_msgs.msg import CompressedImage, Image, LaserScan
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from polylayout_ros.errors import InputError
from polylayout_ros.ros.inputs import Inputs
from polylayout_ros.ros.messages import planar_pose, trajectory_from
from polylayout_ros.ros.pose_graph import GraphStamps
from polylayout_ros.ros.qos import message_class
from polylayout_ros.ros.settings import settings_from
from polylayout_ros.sources.stream import FrameStream


def header(seconds, frame=bags.OPTICAL):
    return Header(frame_id=frame, stamp=Time(seconds=seconds).to_msg())


class Listener:
    """Inputs for a calibrated camera that stands still. It keeps the frames and paths that a mapper would get."""

    def __init__(self, node):
        self.node, self.frames, self.paths = node, [], []
        settings = settings_from({"node.silence_timeout": 0.3})
        mapper = SimpleNamespace(
            offer=self.frames.append, flush=lambda: None, correct_trajectory=lambda *path: self.paths.append(path)
        )
        session = SimpleNamespace(mapper=mapper, post=lambda name, job: job())
        self.inputs = Inputs(node, settings, FrameStream(settings.source), session)
        self.inputs.active, self.stream = True, self.inputs.stream
        self.stream.add_tf(bags.tf(1, ("map", "base_footprint", np.eye(4)), *bags.MOUNT), static=True)
        self.stream.add_camera_info(bags.camera_info(), self.inputs.cameras[0].image)

    def wait(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            meanwhile()
            rclpy.spin_once(self.node, timeout_sec=0.02)

    def advertise(self, topic, message_type):
        publisher = self.node.create_publisher(message_type, topic, 200)
        self.wait(publisher.get_subscription_count, self.inputs.discover)
        return publisher


@pytest.fixture
def listener():
    rclpy.init()
    node = rclpy.create_node("polylayout", namespace="inputs")
    yield Listener(node)
    node.destroy_node()
    rclpy.shutdown()


def test_silent_raw_topic_gives_way_to_the_compressed_one_for_good(listener):
    raw = listener.advertise("camera/image_raw", Image)
    publisher = listener.advertise("camera/image_raw/compressed", CompressedImage)
    data = bags.compressed(bags.picture()).data.tobytes()
    publisher.publish(CompressedImage(header=header(5), format="jpeg", data=data))
    listener.wait(lambda: listener.frames)
    time.sleep(0.4)
    listener.inputs.discover()
    assert (raw.get_subscription_count(), publisher.get_subscription_count()) == (0, 1)


def test_live_video_is_joined_between_key_frames_and_a_lidar_is_noted(listener):
    for topic in ("scan", "~/scan"):
        listener.node.create_publisher(LaserScan, topic, 1)
    publisher = listener.advertise("camera/image_raw/compressed", CompressedImage)
    pictures = [bags.picture(phase=index) for index in range(7)]
    for index, data in encode(pictures)[2:]:
        publisher.publish(CompressedImage(header=header(10 + index), format="h264", data=data))
    listener.wait(lambda: len(listener.frames) == 3)
    for frame, picture in zip(listener.frames, pictures[4:], strict=True):
        assert abs(frame.load_image().astype(int) - picture).mean() < 5
    assert listener.stream.drops == {"no key frame": 2}
    assert listener.stream.notes["not used"].startswith("/inputs/scan;")


def test_images_do_not_overtake_their_transforms_when_the_node_has_fallen_behind(listener):
    images, transforms = (
        listener.advertise("camera/image_raw/compressed", CompressedImage),
        listener.advertise("tf", TFMessage),
    )
    data = bags.compressed(bags.picture()).data.tobytes()
    for stamp in np.arange(10, 100) / 10:
        transform = TransformStamped(header=header(stamp, "map"), child_frame_id="base_footprint")
        transforms.publish(TFMessage(transforms=[transform]))
    for stamp in range(1, 10):
        images.publish(CompressedImage(header=header(stamp), format="jpeg", data=data))
    assert all(publisher.wait_for_all_acked(Duration(seconds=PATIENCE)) for publisher in (images, transforms))
    listener.wait(lambda: len(listener.frames) + listener.stream.drops.total() == 9, listener.inputs.flush)
    assert not listener.stream.drops


def test_streamed_path_of_rtabmap_does_not_replace_a_good_one(listener):
    publisher = listener.advertise("~/corrected_path", Path)
    for stamps in ([1, 2], [3, 3]):
        publisher.publish(Path(header=header(3, "map"), poses=[PoseStamped(header=header(at)) for at in stamps]))
    listener.wait(lambda: "corrected path" in listener.stream.notes)
    listener.inputs.tick()
    assert [list(stamps) for stamps, _ in listener.paths] == [[1, 2]]


def test_pose_graph_takes_the_stamps_of_its_new_node_events():
    stamps = GraphStamps()
    for node, seconds in {1: 10, 2: 12, 3: 12, 4: 13}.items():
        stamps.add(SimpleNamespace(new_node_id=node, stamp=header(seconds).stamp))
    nodes = [SimpleNamespace(node_id=node, pose=planar_pose(node, 0, 0, 0)) for node in range(4)]
    times, poses = trajectory_from(stamps.path(SimpleNamespace(header=header(20, "map"), nodes=nodes)))
    assert (list(times), list(poses[:, 0, 3])) == ([10, 12], [1, 3])


def test_message_package_that_is_not_installed_is_named():
    with pytest.raises(InputError, match="install and source the ROS package absent_msgs"):
        message_class("absent_msgs/msg/Video")
