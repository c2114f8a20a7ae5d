"""Line segments, which fix the building's orientation and the camera's tilt."""

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera

DETECTION_SIDE_PX = 640
SHORTEST_PX = 20


def detect_segments(image: Array, camera: Camera, count: int) -> Array:
    """The `count` longest segments of an RGB image, (count, 2, 2) on the plane z = 1, padded with zeros."""
    shrink = min(1.0, DETECTION_SIDE_PX / max(camera.width, camera.height))
    small = camera.resized(round(camera.width * shrink), round(camera.height * shrink))
    grey = cv2.resize(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (small.width, small.height), interpolation=cv2.INTER_AREA
    )
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(grey)[0]
    ends = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
    length = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    longest = np.argsort(-length)[: min(count, int((length > SHORTEST_PX).sum()))]
    segments = np.zeros((count, 2, 2), np.float32)
    segments[: len(longest)] = small.rays(ends[longest])[..., :2]
    return segments
