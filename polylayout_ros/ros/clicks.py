"""Points from RViz's Publish Point tool, which wait here for the correction that they are meant for."""

import time
from collections import deque

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.node import Node
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import transform
from polylayout_ros.ros.markers import clicks_array
from polylayout_ros.ros.qos import LATCHED, profile
from polylayout_ros.sources.stream import FrameStream

PATIENCE = 120.0  # Seconds after the last click, when they are all forgotten.
MOST_CLICKS = 200


class Clicks:
    def __init__(self, node: Node, stream: FrameStream) -> None:
        self._node, self._stream = node, stream
        self._points: deque[PointStamped] = deque(maxlen=MOST_CLICKS)
        self._last_click = 0.0
        self._subscription = node.create_subscription(PointStamped, "clicked_point", self._on_click, profile(10))
        self._publisher = node.create_publisher(MarkerArray, "~/clicks", LATCHED)

    def take(self, count: int | None) -> Array:
        """(N, 2) in the map frame: the last so many, or all. None is left, whatever comes of it."""
        clicks, world = list(self._points)[-count if count else 0 :], self._stream.world_frame
        self._clear()
        points = []
        for click in clicks:
            if (world_from_frame := self._stream.lookup(world, click.header.frame_id or world)) is None:
                raise InputError(f"no TF from '{click.header.frame_id}' to '{world}': make that RViz's fixed frame")
            points.append(transform(world_from_frame, np.array([click.point.x, click.point.y, click.point.z]))[:2])
        return np.reshape(points, (-1, 2))

    def tick(self) -> None:
        if self._points and time.monotonic() > self._last_click + PATIENCE:
            self._clear()

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
        self._node.destroy_publisher(self._publisher)

    def _on_click(self, click: PointStamped) -> None:
        self._points.append(click)
        self._last_click = time.monotonic()
        self._show()

    def _clear(self) -> None:
        self._points.clear()
        self._show()

    def _show(self) -> None:
        world = self._stream.world_frame
        places = [(Header(frame_id=click.header.frame_id or world), click.point) for click in self._points]
        self._publisher.publish(clicks_array(places))
