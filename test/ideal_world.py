"""Buildings seen by a perfect network, for testing the geometry apart from perception.

The evidence is computed from the true layout, by the code that makes training labels.
"""

from copy import deepcopy
from dataclasses import replace

import floor_plans
import numpy as np
import shapely
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from polylayout_ros.export.checksums import entries_of
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.poses import level_from_camera, rigid, yaw_rotation
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.perception.evidence import (
    DOORWAY,
    HEADROOMS,
    OBJECT,
    ON_FLOOR,
    ON_OBJECT,
    ON_WALL,
    Evidence,
    KeyframeEvidence,
)
from polylayout_ros.perception.floor_scans import floor_scans
from polylayout_ros.perception.network import Prediction
from polylayout_ros.perception.scans import scan_prediction
from polylayout_ros.training.labels import LabelImages, label_image, room_of

CAMERA = Camera(640, 480, 400, 400, 319.5, 239.5)
BASE_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0.0]])
ROWS, COLUMNS = 72, 96
_KNOWN = {}


def box(left, bottom, right, top, ceiling_z=2.5):
    return floor_plans.box_room(left, bottom, right, top, ceiling_z=ceiling_z)


def two_rooms(ceilings=(2.5, 2.5)):
    """Two rooms of 4 x 3 m, with a wall of 0.12 m and a door of 0.8 m between them."""
    layout = floor_plans.two_rooms()
    rooms = zip(layout.rooms.items(), ceilings, strict=True)
    return replace(layout, rooms={name: replace(room, ceiling_z=ceiling_z) for (name, room), ceiling_z in rooms})


def base_pose(x, y, yaw, z=0.0):
    return rigid(yaw_rotation(yaw), [x, y, z])


def camera_pose(x, y, yaw, height=1.0, pitch=0.0):
    cos, sin = np.cos(pitch), np.sin(pitch)
    return base_pose(x, y, yaw, height) @ rigid(BASE_FROM_OPTICAL @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]])


def spin(x, y, count=12):
    return [(x, y, yaw) for yaw in np.arange(count) * 2 * np.pi / count]


def line(start, end, step=0.2):
    yaw = np.arctan2(end[1] - start[1], end[0] - start[0])
    count = int(np.hypot(*np.subtract(end, start)) / step) + 2
    return [(x, y, yaw) for x, y in np.linspace(start, end, count)]


TOUR = spin(2, 1.5) + line((2, 1.5), (6, 1.5)) + spin(6, 1.5)


def evidence(*arguments, **options):
    return perceived(*arguments, **options).evidence


def perceived(truth, pose, reported=None, furniture=()):
    """What a perfect network makes of the view from `pose`, if it is told that the camera is tilted as `reported`."""
    reported = pose if reported is None else reported
    # Many tests take the same views.
    key = *entries_of(truth), pose.tobytes(), level_from_camera(reported).tobytes(), repr(furniture)
    if key not in _KNOWN:
        _KNOWN[key] = _perceived(truth, pose, reported, furniture)
    result = deepcopy(_KNOWN[key])
    if len(_KNOWN) > 1000:
        del _KNOWN[next(iter(_KNOWN))]
    return result


def _perceived(truth, pose, reported, furniture):
    room, blank = room_of(truth.rooms, pose), LabelImages(*np.zeros((3, ROWS, COLUMNS), np.uint8))
    labels = label_image(truth.rooms, list(truth.doors), room, pose, CAMERA.unit_intrinsics, blank, 0.7)
    beyond = label_image(truth.rooms, list(truth.doors), room, pose, CAMERA.unit_intrinsics, blank, 0)
    rays = CAMERA.resized(COLUMNS, ROWS).pixel_rays() @ pose[:3, :3].T
    points, far_points = (
        pose[:3, 3] + rays * each.log_depth.float().exp().numpy()[..., None] for each in (labels, beyond)
    )

    gaps = shapely.MultiLineString([door.ends for door in truth.doors]).buffer(0.15, cap_style="flat")
    doorway = (
        shapely.contains_xy(gaps, points[..., 0], points[..., 1])
        & (points[..., 2] < 2)
        & (labels.face[2] > 0.5).numpy()
    )
    classes, ground, headroom = doorway * DOORWAY, np.zeros((7, ROWS, COLUMNS)), np.full((ROWS, COLUMNS), np.inf)
    ground[ON_FLOOR], ground[ON_WALL] = beyond.face[0], 1 - beyond.face[0]
    for low, high, *kind in furniture:
        crossings = (np.reshape([low, high], (2, 1, 1, 3)) - pose[:3, 3]) / (far_points - pose[:3, 3] + 1e-9)
        enters, leaves = crossings.min(0).max(-1), crossings.max(0).min(-1)
        hidden = (enters > 0) & (enters < leaves.clip(None, 1))
        classes[hidden], ground[:, hidden] = OBJECT, np.eye(7)[kind or [ON_OBJECT]].T
        headroom[shapely.contains_xy(shapely.box(*low[:2], *high[:2]), *far_points.T[:2]).T] = low[2] or np.inf
    seen = functional.one_hot(torch.tensor(classes), 5).permute(2, 0, 1).numpy().astype(np.uint8) * 255

    facing = labels.facing.float()
    prediction = Prediction(
        (labels.face.float() * 0.9 + 0.05).log()[None] - 20 * (labels.face == 0),
        torch.stack([facing.cos(), facing.sin()])[None],
        labels.log_depth.float()[None, None],
        torch.full((1, 1, ROWS, COLUMNS), -4.0),
        torch.zeros(0),
        torch.tensor(ground + 1e-6).log().float()[None],
        torch.tensor(np.where(headroom < np.reshape(HEADROOMS, (-1, 1, 1)), 9, -9)).float()[None],
        18 * labels.out_of_range.float()[None, None] - 9,
        torch.zeros(0),
        (),
    )
    view = [torch.tensor(a[None]).float() for a in (level_from_camera(reported), CAMERA.unit_intrinsics)]
    (scan,), (floor_scan,) = scan_prediction(prediction, *view), floor_scans(prediction, *view)
    prism = Prism.of(truth.rooms[room])
    lines = segments(prism.room_from_plan if prism else np.eye(3), pose)
    return KeyframeEvidence(
        Evidence(CAMERA.unit_intrinsics, scan, lines, seen, maps(labels, points)), floor_scan, np.eye(4)
    )


def segments(room_from_world, pose):
    """Thirty short lines along the room's axes, here and there in front of the camera."""
    random = np.random.default_rng(0)
    starts = random.uniform([-1.2, -1, 2.5], [1.2, 1, 4], (30, 3)) + 0.01 * np.sin(pose[:3, 3])
    ends = np.stack([starts, starts + 0.7 * np.tile(room_from_world @ pose[:3, :3], (10, 1))], axis=1)
    return (ends[..., :2] / ends[..., 2:]).astype(np.float32)


def maps(labels, points):
    """Edge maps that are right, and features that depend only on the point (rows, columns, 3) that a pixel shows."""
    scales = []
    for stride in (4, 2, 1):
        edge = (functional.avg_pool2d(labels.edge_distance.float()[None], stride) / (3 * stride)).clamp_max(1)
        waves = torch.tensor(points).float().permute(2, 0, 1) * 4 / stride
        features = functional.avg_pool2d(torch.cat([waves.sin(), waves.cos()]), stride) / 3**0.5
        scales.append(torch.cat([features, torch.ones_like(edge), edge, torch.ones_like(edge)]).half().numpy())
    return tuple(scales)


class IdealPerceiver:
    """For frames that carry, in place of an image, the pose that they were really taken from."""

    batch_size, device, damping = 5, torch.device("cpu"), np.full((3, 6), 0.316)

    def __init__(self, truth):
        self.truth = truth
        self.furniture = []  # The lower and upper corner of each box, and its ground class if it is no object.

    def perceive(self, frames):
        return [perceived(self.truth, frame.load_image(), frame.world_from_camera, self.furniture) for frame in frames]


class NoisyPerceiver(IdealPerceiver):
    """Errs as the network does: in each image's scale, in waves across it, in tilt, and now and then grossly."""

    def __init__(self, truth, seed):
        super().__init__(truth)
        self.random = np.random.default_rng(seed)

    def perceive(self, frames):
        return [result._replace(evidence=self.spoilt(result.evidence)) for result in super().perceive(frames)]

    def spoilt(self, evidence):
        random, scan = self.random, evidence.scan
        columns = np.linspace(0, 1, len(scan.normal))
        error = random.normal(0, 0.1) + random.normal(0, 0.03) * np.sin(2 * np.pi * (columns + random.random()))
        wardrobe = (random.random() < 0.15) * (np.abs(columns - random.random()) < 0.12)  # Taken for a nearer wall.
        tilt = Rotation.from_rotvec(random.normal(0, np.radians(0.3), 3)).as_matrix()
        scan = replace(
            scan,
            rays=scan.rays @ tilt,
            log_distance=scan.log_distance + error + random.normal(0, 0.01, scan.log_distance.shape) - 0.3 * wardrobe,
            precision=scan.precision / 2,
            normal=scan.normal + random.normal(0, 0.05, scan.normal.shape),
        )
        return replace(evidence, scan=scan)


class Robot:
    """Makes the frames that an IdealPerceiver reads, half a second apart."""

    def __init__(self, height=1.0):
        self.height, self.clock = height, 0.0

    def frames(self, poses, reported_from_true=None, world_from_odom=None, room=None, pitch_error=0.0):
        """One at each true (x, y, yaw)."""
        error = np.eye(4) if reported_from_true is None else reported_from_true
        for x, y, yaw in poses:
            true, base = camera_pose(x, y, yaw, self.height, pitch_error), error @ base_pose(x, y, yaw)
            self.clock += 0.5
            pose = error @ camera_pose(x, y, yaw, self.height)
            yield Frame("view", CAMERA, pose, true.copy, room, self.clock, "camera", base, base[2, 3], world_from_odom)


class IdealMapper(Mapper):
    """A real Mapper with a perfect network, on a robot."""

    def __init__(self, truth, height=1.0, file=None, **settings):
        settings = Settings.model_validate({"device": "cpu", "keyframes": {"queue": 999}} | settings)
        super().__init__(settings, IdealPerceiver(truth), file)
        self.robot = Robot(height)

    def drive(self, *arguments, **options):
        """See Robot.frames."""
        for frame in self.robot.frames(*arguments, **options):
            self.offer(frame)
        return self
