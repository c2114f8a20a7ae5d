"""The node's publishers. The map's are latched, and speak only when something has changed."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.time import Time
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from polylayout_ros import msg
from polylayout_ros.cache import Cache
from polylayout_ros.export.overlay import draw_overlay
from polylayout_ros.floorplan.floor_scan import FloorRanges
from polylayout_ros.floorplan.laser import laser_scan
from polylayout_ros.floorplan.navigation import room_at
from polylayout_ros.floorplan.walls import floor_height
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.ros.markers import marker_array
from polylayout_ros.ros.messages import grid_message, image_message, layout_message, scan_message
from polylayout_ros.ros.qos import LATCHED, profile
from polylayout_ros.ros.session import Snapshot


class Outputs:
    def __init__(self, node: Node, world_frame: Callable[[], str]) -> None:
        self._node, self._world_frame = node, world_frame
        self._markers = node.create_publisher(MarkerArray, "~/markers", LATCHED)
        self._floor_plan = node.create_publisher(OccupancyGrid, "~/floor_plan", LATCHED)
        self._walls = node.create_publisher(OccupancyGrid, "~/walls", LATCHED)
        self._scan = node.create_publisher(LaserScan, "~/scan", profile(10))
        self._keepout = node.create_publisher(OccupancyGrid, "~/keepout_mask", LATCHED)
        self._room_labels = node.create_publisher(OccupancyGrid, "~/room_labels", LATCHED)
        self._layout = node.create_publisher(msg.Layout, "~/layout", LATCHED)
        self._current_room = node.create_publisher(String, "~/current_room", LATCHED)
        self._debug_image = node.create_publisher(Image, "~/debug_image", profile(1))
        self._active = False
        self._lock = threading.Lock()  # The worker publishes while the executor may deactivate.
        self._shown = Snapshot(Layout())
        self._shown_frame = ""
        self._messages = Cache()
        self._shown_room: str | None = None
        # A thread of its own, so that the debug image keeps moving during a solve.
        self._painter = ThreadPoolExecutor(1, "debug_image")
        self._painting: Future[None] | None = None
        self._painted: Frame | None = None

    def set_active(self, active: bool) -> None:
        with self._lock:
            self._active = active

    def header(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._world_frame())

    def publish_map(self, snapshot: Snapshot) -> None:
        """Called on the worker."""
        with self._lock:
            if not self._active:
                return
            header = self.header()
            shown = self._shown if header.frame_id == self._shown_frame else Snapshot(Layout())
            floor_z = floor_height(snapshot.layout, snapshot.storey)
            publishers = self._floor_plan, self._walls, self._keepout, self._room_labels
            for publisher, grid, old in zip(publishers, snapshot.grids, shown.grids, strict=True):
                if grid is not None and not _same_grid(grid, old):
                    publisher.publish(grid_message(grid, header, floor_z))
            if snapshot.layout is not shown.layout or snapshot.storey != shown.storey:
                self._messages.evict_unused()
                self._markers.publish(marker_array(snapshot.layout, header, self._messages))
                self._layout.publish(layout_message(snapshot.layout, header, snapshot.storey, self._messages))
            self._shown, self._shown_frame = snapshot, header.frame_id

    def publish_scan(self, frame: Frame, scan: FloorRanges) -> None:
        """Called on the worker. A LaserScan needs a level frame, so there is none without a base in TF."""
        with self._lock:
            if self._active and frame.base and frame.world_from_base is not None:
                header = Header(stamp=_stamp_of(frame), frame_id=frame.base)
                self._scan.publish(scan_message(laser_scan(scan, frame.world_from_base), header))

    def publish_current_room(self, snapshot: Snapshot, position: Array | None) -> None:
        room_id = None if position is None else room_at(snapshot.layout, position, snapshot.storey)
        name = "" if room_id is None else snapshot.layout.rooms[room_id].name or room_id
        if name != self._shown_room:
            self._shown_room = name
            self._current_room.publish(String(data=name))

    def publish_debug_image(self, layout: Layout, frame: Frame | None) -> None:
        """Draw the layout over a new frame, if anyone is looking. A broken image is skipped."""
        is_busy = self._painting is not None and not self._painting.done()
        if frame is None or frame is self._painted or is_busy or not self._debug_image.get_subscription_count():
            return
        self._painted, self._painting = frame, self._painter.submit(self._paint, layout, frame)

    def close(self) -> None:
        self.set_active(False)
        self._painter.shutdown()
        for publisher in vars(self).values():
            if isinstance(publisher, Publisher):
                self._node.destroy_publisher(publisher)

    def _paint(self, layout: Layout, frame: Frame) -> None:
        picture = draw_overlay(frame.load_image(), frame.camera, frame.world_from_camera, layout)
        self._debug_image.publish(image_message(picture, Header(stamp=_stamp_of(frame), frame_id=frame.sensor)))


def _stamp_of(frame: Frame) -> Any:
    return Time(nanoseconds=round((frame.stamp or 0) * 1e9)).to_msg()


def _same_grid(grid: Grid, other: Grid | None) -> bool:
    return other is not None and grid.origin == other.origin and np.array_equal(grid.cells, other.cells)
