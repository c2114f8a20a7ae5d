"""The node's subscriptions. A callback only queues: whatever needs decoding is posted to the worker."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nav_msgs.msg import OccupancyGrid, Path
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Int32, String
from tf2_msgs.msg import TFMessage

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.ros.clicks import Clicks
from polylayout_ros.ros.labels import CurrentRoomLabels
from polylayout_ros.ros.messages import grid_from, trajectory_from
from polylayout_ros.ros.qos import MatchedSubscription, Option, profile
from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import AllSettings
from polylayout_ros.sources.labels import regions_from_grid
from polylayout_ros.sources.stream import FrameStream

QUIET = 1.0  # Seconds with no image, after which frames are no longer held for a change of label.


@dataclass
class CameraTopics:
    image: str
    info: str
    last_heard: float = field(default_factory=time.monotonic)


class Inputs:
    def __init__(self, node: Node, settings: AllSettings, stream: FrameStream, session: Session) -> None:
        self.stream = stream
        self.active = self.paused = False
        self.latest: Frame | None = None
        self.cameras = [_camera_topics(node, name) for name in settings.source.image_topics or ["camera/image_raw"]]
        self._node, self._settings, self._session = node, settings, session
        self._labels = CurrentRoomLabels(settings.node.label_guard)
        # Messages that wait for the pose of their frame, by input, each with the job that takes both.
        self._unplaced: dict[str, tuple[Any, Callable[[Any, Array], None]]] = {}

        self._fixed = [
            node.create_subscription(TFMessage, "tf", partial(self._on_tf, False), profile(1000)),
            node.create_subscription(TFMessage, "tf_static", partial(self._on_tf, True), profile(100, latched=True)),
        ]
        self._matched = [self._follow(options, depth=1) for options in self._optional_inputs()]
        for camera in self.cameras:
            self._subscribe_to(camera)
        self.clicks = Clicks(node, stream)
        self.discover()

    def discover(self) -> None:
        for subscription in self._matched:
            subscription.refresh()

    def tick(self) -> None:
        """Pass on whatever was waiting for TF, or for an image that is not coming."""
        silence = time.monotonic() - max(camera.last_heard for camera in self.cameras)
        self._poll(wait=silence < self._settings.source.max_tf_wait)
        if silence > QUIET:
            self.flush()
        self.clicks.tick()
        for name, (message, job) in list(self._unplaced.items()):
            world_from_frame = self.stream.lookup(self.stream.world_frame, self._frame_of(message))
            if world_from_frame is not None:
                del self._unplaced[name]
                self._session.post(name, partial(job, message, world_from_frame))

    def flush(self) -> None:
        """Offer the mapper every frame that has a pose."""
        self._poll()
        for frame in self._labels.flush():
            self._session.mapper.offer(frame)
        self._session.mapper.flush()

    def position(self) -> Array | None:
        """Where the robot is now, (2,), or else where its camera is."""
        frames = [self._settings.source.base_frame, *([self.latest.sensor] if self.latest else [])]
        poses = (self.stream.lookup(self.stream.world_frame, frame) for frame in frames)
        return next((pose[:2, 3] for pose in poses if pose is not None), None)

    def problems(self) -> dict[str, str]:
        """What is wrong with the subscriptions just now, by subject."""
        problems = {f"type of {each.options[0].topic}": each.problem for each in self._matched if each.problem}
        for name, (message, _) in self._unplaced.items():
            problems[name] = f"the {name} waits for TF from '{self._frame_of(message)}' to '{self.stream.world_frame}'"
        for camera in self.cameras:
            silence = time.monotonic() - camera.last_heard
            if silence > self._settings.node.silence_timeout:
                problems[f"silence on {camera.image}"] = self._silence_advice(camera, silence)
            elif self.stream.seen and not (
                self.stream.is_calibrated(camera.image) or self._node.count_publishers(camera.info)
            ):
                problems[f"silence on {camera.info}"] = f"nothing publishes {camera.info}: set camera_info:=TOPIC"
        return problems

    def close(self) -> None:
        for subscription in self._fixed:
            self._node.destroy_subscription(subscription)
        for matched in self._matched:
            matched.close()
        self.clicks.close()

    def _subscribe_to(self, camera: CameraTopics) -> None:
        on_image, on_info = partial(self._on_image, camera), partial(self._on_camera_info, camera)
        forms = [Option(camera.image, Image, on_image), Option(camera.image, CompressedImage, on_image)]
        self._matched.append(self._follow([*forms, Option(f"{camera.image}/compressed", CompressedImage, on_image)]))
        # A driver may send its CameraInfo only once: at its start, before the graph shows it, or latched.
        self._fixed.append(self._node.create_subscription(CameraInfo, camera.info, on_info, profile(1, reliable=False)))
        self._matched.append(self._follow([Option(camera.info, CameraInfo, on_info)], depth=1, only_latched=True))

    def _follow(self, options: list[Option], depth: int = 10, only_latched: bool = False) -> MatchedSubscription:
        return MatchedSubscription(self._node, options, depth, only_latched)

    def _optional_inputs(self) -> list[list[Option]]:
        rooms, slam_map, path = map(self._node.resolve_topic_name, ["rooms", "~/slam_map", "~/corrected_path"])
        return [
            [
                Option(rooms, OccupancyGrid, self._on_room_grid),
                Option(rooms, String, self._on_current_room),
                Option(rooms, Int32, self._on_current_room),
            ],
            [Option(slam_map, OccupancyGrid, partial(self._on_placed, "SLAM map", self._set_slam_map))],
            [Option(path, Path, partial(self._on_placed, "corrected path", self._correct_trajectory))],
        ]

    def _silence_advice(self, camera: CameraTopics, silence: float) -> str:
        topics = self._node.get_topic_names_and_types()
        image_types = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}
        own = self._node.resolve_topic_name("~/debug_image")
        published = [name for name, types in topics if image_types & set(types) and self._node.count_publishers(name)]
        if camera.image in published or f"{camera.image}/compressed" in published:
            cure = "its publisher is silent, or large best-effort images are being lost (see fastdds_large_images.xml)"
        elif others := [name for name in published if name != own]:
            cure = f"set image:= to one of {', '.join(others[:5])}"
        else:
            cure = "start the camera, and check image:= and ROS_DOMAIN_ID"
        return f"no images on {camera.image} for {silence:.0f} s: {cure}"

    def _frame_of(self, message: Any) -> str:
        return message.header.frame_id or self.stream.world_frame

    def _poll(self, wait: bool = True) -> None:
        for frame in self.stream.poll(wait):
            self.latest = frame
            for labelled in self._labels.push(frame):
                self._session.mapper.offer(labelled)

    def _on_tf(self, static: bool, message: TFMessage) -> None:
        self.stream.add_tf(message, static)

    def _on_camera_info(self, camera: CameraTopics, message: CameraInfo) -> None:
        self.stream.add_camera_info(message, camera.image)

    def _on_image(self, camera: CameraTopics, message: Image | CompressedImage) -> None:
        camera.last_heard = time.monotonic()
        if self.active and not self.paused:
            self.stream.add_image(message, camera.image)
            self._poll()

    def _on_current_room(self, message: String | Int32) -> None:
        self._poll()
        self._labels.announce(message.data)

    def _on_room_grid(self, message: OccupancyGrid) -> None:
        self._labels.announce("")  # The grid replaces any current room.
        self._on_placed("room grid", self._set_regions, message)

    def _on_placed(self, name: str, job: Callable[[Any, Array], None], message: OccupancyGrid | Path) -> None:
        self._unplaced[name] = message, job

    # These three run on the worker.

    def _set_regions(self, message: OccupancyGrid, world_from_frame: Array) -> None:
        self._session.mapper.set_regions(regions_from_grid(message, world_from_frame))

    def _set_slam_map(self, message: OccupancyGrid, world_from_frame: Array) -> None:
        grid, frame_from_grid = grid_from(message)
        self._session.set_slam_grid(grid, world_from_frame @ frame_from_grid)

    def _correct_trajectory(self, message: Path, world_from_frame: Array) -> None:
        if message.poses:
            stamps, frame_from_base = trajectory_from(message)
            self._session.mapper.correct_trajectory(stamps, world_from_frame @ frame_from_base)


def _camera_topics(node: Node, name: str) -> CameraTopics:
    """CameraInfo is beside the image, wherever that was remapped to, unless it has a remapping of its own."""
    image = node.resolve_topic_name(name)
    default_info = _info_beside(node.resolve_topic_name(name, only_expand=True))
    info = node.resolve_topic_name(default_info)
    return CameraTopics(image, _info_beside(image) if info == default_info else info)


def _info_beside(image_topic: str) -> str:
    return image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
