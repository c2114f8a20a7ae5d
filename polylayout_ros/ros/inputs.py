"""The node's subscriptions. A callback only queues, or decodes a video packet; the rest is posted to the worker."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from nav_msgs.msg import OccupancyGrid, Path
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Int32, String
from tf2_msgs.msg import TFMessage

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.ros.cameras import CameraTopics, camera_topics
from polylayout_ros.ros.clicks import Clicks
from polylayout_ros.ros.messages import grid_from, trajectory_from
from polylayout_ros.ros.pose_graph import GRAPH_TYPE, NEW_NODE_TYPE, GraphStamps
from polylayout_ros.ros.qos import MatchedSubscription, Option, profile, subscribe_in_bulk
from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import AllSettings
from polylayout_ros.sources.bag_file import GRID_TYPE, INFO_TYPE, ROOM_TYPES
from polylayout_ros.sources.bag_topics import RANGE_TYPES
from polylayout_ros.sources.current_room import CurrentRoomLabels
from polylayout_ros.sources.labels import regions_from_grid
from polylayout_ros.sources.packets import VideoTopics
from polylayout_ros.sources.stream import FrameStream, stamp_of

QUIET = 1.0  # Seconds with no image, after which frames are no longer held for a change of label.
ONE_STAMP = (
    "corrected paths whose poses share a stamp are ignored; RTAB-Map streams those, and sends one that can be used "
    "when its publish_map service is called with {global_map: true, optimized: true, graph_only: true}"
)


class Inputs:
    def __init__(self, node: Node, settings: AllSettings, stream: FrameStream, session: Session) -> None:
        self.stream = stream
        self.active = self.paused = False
        self.latest: Frame | None = None
        self.cameras = [camera_topics(node, name) for name in settings.source.image_topics or ["camera/image_raw"]]
        self._node, self._settings, self._session = node, settings, session
        self._labels = CurrentRoomLabels(settings.node.label_guard)
        self._videos = VideoTopics()
        # Messages that wait for the pose of their frame, by input, each with the job that takes both.
        self._unplaced: dict[str, tuple[Any, Callable[[Any, Array], None]]] = {}

        self._fixed = [
            subscribe_in_bulk(node, TFMessage, "tf", partial(self._on_tf, False), profile(1000)),
            node.create_subscription(TFMessage, "tf_static", partial(self._on_tf, True), profile(100, latched=True)),
        ]
        self._matched = [MatchedSubscription(node, options) for options in self._optional_inputs()]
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
            if time.monotonic() - camera.last_heard > self._settings.node.silence_timeout:
                problems[f"silence on {camera.image}"] = camera.silence_advice(self._node)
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
        node, on_info = self._node, partial(self._on_camera_info, camera)
        forms = camera.forms(partial(self._on_image, camera))
        self._matched.append(MatchedSubscription(node, forms, patience=self._settings.node.silence_timeout))
        # A driver may send its CameraInfo only once: at its start, before the graph shows it, or latched.
        self._fixed.append(node.create_subscription(CameraInfo, camera.info, on_info, profile(1, reliable=False)))
        self._matched.append(MatchedSubscription(node, [Option(camera.info, INFO_TYPE, on_info)], only_latched=True))

    def _optional_inputs(self) -> list[list[Option]]:
        rooms, slam_map, path = map(self._node.resolve_topic_name, ["rooms", "~/slam_map", "~/corrected_path"])
        graph = GraphStamps()
        return [
            [Option(rooms, kind, self._on_room) for kind in ROOM_TYPES],
            [Option(slam_map, GRID_TYPE, partial(self._on_placed, "SLAM map", self._set_slam_map))],
            [
                Option(path, "nav_msgs/msg/Path", self._on_path, depth=10),  # Paths of no use may follow a good one.
                Option(path, GRAPH_TYPE, lambda message: self._on_path(graph.path(message))),
            ],
            [Option(path.rpartition("/")[0] + "/new_node_event", NEW_NODE_TYPE, graph.add, depth=100)],
        ]

    def _note_unused_ranges(self) -> None:
        topics = self._node.get_topic_names_and_types()
        ranges = [name for name, types in topics if set(RANGE_TYPES) & set(types)]
        own = self._node.resolve_topic_name("~/scan")
        self.stream.note_unused([name for name in ranges if name != own and self._node.count_publishers(name)])

    def _frame_of(self, message: Any) -> str:
        return message.header.frame_id or self.stream.world_frame

    def _poll(self, wait: bool = True) -> None:
        for frame in self.stream.poll(wait):
            if self.latest is None:
                self._note_unused_ranges()
            self.latest = frame
            for labelled in self._labels.push(frame):
                self._session.mapper.offer(labelled)

    def _on_tf(self, static: bool, message: TFMessage) -> None:
        self.stream.add_tf(message, static)

    def _on_camera_info(self, camera: CameraTopics, message: CameraInfo) -> None:
        self.stream.add_camera_info(message, camera.image)

    def _on_image(self, camera: CameraTopics, message: Any) -> None:
        camera.last_heard = time.monotonic()
        if self.paused or not self.active:
            self._videos.flush(camera.image)  # A video must start again at a key frame.
            return
        for image in self._videos.images(message, camera.image):
            self.stream.add_image(image, camera.image)
        self._poll()

    def _on_room(self, message: OccupancyGrid | String | Int32) -> None:
        if isinstance(message, OccupancyGrid):
            self._labels.announce("")  # The grid replaces any current room.
            self._on_placed("room grid", self._set_regions, message)
        else:
            self._poll()
            self._labels.announce(message.data)

    def _on_path(self, message: Path) -> None:
        if len({stamp_of(pose) for pose in message.poses}) == 1:
            self.stream.notes["corrected path"] = ONE_STAMP
        else:
            self._on_placed("corrected path", self._correct_trajectory, message)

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
