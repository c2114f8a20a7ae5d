"""The demo drive as frames, which tests spoil as real robots do. The real network reads each image only once."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from polylayout_ros.evaluation.driving import plan_scores
from polylayout_ros.evaluation.plans import true_floor
from polylayout_ros.evaluation.scores import score, summarise
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.geometry.grid import FREE, area_mask
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.offline.recordings import map_recording
from polylayout_ros.perception.perceiver import CachingPerceiver
from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings

FOLDER = Path(__file__).parents[1] / "demo/drive"
TRUTH, SETTINGS = read_layout(FOLDER / "truth.json"), Settings(device="cpu")


class DemoDrive:
    def __init__(self):
        self._recording = open_recording(FOLDER / "bag", SETTINGS.source)
        self.frames = [replace(frame, load_motion=frame.load_motion().copy) for frame in self._recording.frames]
        self.perceiver = CachingPerceiver(SETTINGS.network, torch.device("cpu"), SETTINGS.solver.map_channels)

    def stamped(self, late):
        """With the poses that TF gives so many seconds after each exposure."""
        images = {frame.name: frame.load_image for frame in self.frames}
        frames = open_recording(FOLDER / "bag", SourceSettings(camera_delay=-late)).frames
        return (replace(frame, load_image=images[frame.name]) for frame in frames if frame.name in images)

    def mapper(self):
        return Mapper(SETTINGS, self.perceiver)

    def map(self, frames, mapper=None, resumed=None):
        return map_recording(replace(self._recording, frames=frames), mapper or self.mapper(), resumed)


def remounted(frames, yaw_deg=0.0, height=0.0):
    """TF has the camera turned and raised by so much."""
    for frame in frames:
        pose = frame.world_from_camera
        turned = yaw_rotation(np.radians(yaw_deg)) @ pose[:3, :3]
        yield replace(frame, world_from_camera=rigid(turned, pose[:3, 3] + [0, 0, height]))


def displaced(frames, error, by_localiser=False):
    """With poses that are out by `error` (4, 4) in the world: by odometry's fault, or else the localiser's."""
    return [
        replace(
            frame,
            world_from_camera=error @ frame.world_from_camera,
            world_from_base=error @ frame.world_from_base,
            world_from_odom=error @ frame.world_from_odom if by_localiser else frame.world_from_odom,
        )
        for frame in frames
    ]


def floor_iou(layout):
    return summarise([score(layout, TRUTH)])["floor_iou"]


def assert_is_safe(layout):
    plan = rasterise(layout, SETTINGS.grid).floor_plan
    assert plan_scores(plan, TRUTH, 0.22, 0.6)["drivable_wall"][0] <= 0.3
    false_free = (plan.cells == FREE) & ~area_mask(plan, true_floor(TRUTH, 0.35).buffer(0.15))
    assert false_free.sum() * plan.resolution**2 <= 0.5
