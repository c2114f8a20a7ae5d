"""Drives, read back from their bags."""

import json
from collections import defaultdict
from itertools import pairwise

import cv2
import numpy as np
import pytest
import shapely
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation, Slerp

from polylayout_ros.evaluation.driving import true_furniture
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.layout import Door, Layout, Room
from polylayout_ros.geometry.poses import inverse, rigid
from polylayout_ros.synth.building import build
from polylayout_ros.synth.generate import generate
from polylayout_ros.synth.render.devices import Cpu
from polylayout_ros.synth.render.renderer import Renderer
from polylayout_ros.synth.routes import CLIMB, ROBOT_RADIUS, plan_tour
from polylayout_ros.synth.settings import SynthSettings

SEED = 11
CHAIN = ["map", "odom", "base_footprint", "base_link", "camera_link", "camera_optical_frame"]


def seconds(header):
    return header.stamp.sec - 1_750_000_000 + header.stamp.nanosec * 1e-9


class Drive:
    def __init__(self, out, plan=None, **settings):
        generate("drives", out, SEED, SynthSettings(**{"width": 32, "rate": 0.5} | settings), plan, "cpu")
        self.folder = out / str(SEED)
        self.truth, self.topics, self.links = read_layout(self.folder / "truth.json"), defaultdict(list), {}
        with AnyReader([self.folder / "bag"]) as reader:
            for connection, _, data in reader.messages():
                self.topics[connection.topic].append(reader.deserialize(data, connection.msgtype))
        for message in self.topics["/tf_static"] + self.topics["/tf"]:
            for link in message.transforms:
                t, q = link.transform.translation, link.transform.rotation
                row = seconds(link.header), t.x, t.y, t.z, q.x, q.y, q.z, q.w
                self.links.setdefault((link.header.frame_id, link.child_frame_id), []).append(row)
        self.images = self.topics["/camera/image_raw/compressed"]
        self.times = [seconds(image.header) for image in self.images]

    def map_from(self, frame, time):
        pose = np.eye(4)
        for link in pairwise(CHAIN[: CHAIN.index(frame) + 1]):
            rows = np.array(self.links[link])
            rotations = Rotation.from_quat(rows[:, 4:])
            rotation = Slerp(rows[:, 0], rotations)(time) if len(rows) > 1 else rotations[0]
            pose = pose @ rigid(rotation.as_matrix(), [np.interp(time, rows[:, 0], xs) for xs in rows[:, 1:4].T])
        return pose

    def position_errors(self):
        return np.array([self.map_from("base_footprint", time)[:3, 3] for time in self.times]) - self.truth.paths[0]

    def image_error(self, index, raised_by_deg=0):
        """How unlike the recorded image a new rendering from its TF pose is."""
        building, info = build(SEED), self.topics["/camera/camera_info"][index]
        camera = Camera(info.width, info.height, *info.k[[0, 4, 2, 5]])
        tilt = rigid(Rotation.from_euler("x", raised_by_deg, degrees=True).as_matrix())
        pose = inverse(building.world_from_building) @ self.map_from(CHAIN[-1], self.times[index]) @ tilt
        radiance = Renderer(building.scene, Cpu()).render(building.view(camera, pose)).radiance[..., 1]
        recorded = cv2.imdecode(self.images[index].data, cv2.IMREAD_COLOR)[..., 1]
        return 1 - np.corrcoef(np.sqrt(radiance.clip(0, 3 * np.median(radiance))).ravel(), recorded.ravel())[0, 1]


@pytest.mark.parametrize("seed", range(8, 16))
def test_the_robot_passes_every_open_door_it_needs_and_touches_nothing(seed):
    building = build(seed)
    tour = plan_tour(building, robot_height=0.4)
    line = shapely.LineString(tour.poses[:, :2])
    for low, high in building.obstacles:
        if low[2] < 0.4 and high[2] > CLIMB:
            assert line.distance(shapely.box(*low[:2], *high[:2])) >= ROBOT_RADIUS
    for site in building.sites.values():
        doorways = [shapely.box(*gap.wall.bounds(gap.along, (-0.01, 0.01))) for gap in site.gaps if gap.is_passage]
        assert line.distance(site.shape.boundary.difference(shapely.union_all(doorways))) >= ROBOT_RADIUS
    assert {name for name, site in building.sites.items() if line.intersects(site.shape)} == tour.rooms
    for door in building.truth.doors:
        assert not door.open or (door.rooms[0] in tour.rooms) == (door.rooms[1] in tour.rooms)
    assert tour.poses[-1, :2] == pytest.approx(tour.poses[0, :2])


def test_tf_gives_the_true_path_and_rooms(tmp_path):
    drive = Drive(tmp_path, camera_height=0.3)
    assert np.diff(drive.times) == pytest.approx(2)
    assert np.abs(drive.position_errors()).max() < 1e-6
    cameras = [drive.map_from(CHAIN[-1], time)[:3, 3] for time in drive.times]
    rooms = json.loads((drive.folder / "room_per_frame.json").read_text())
    for (x, y, z), room in zip(cameras, rooms, strict=True):
        assert z == pytest.approx(0.3)
        inside = [name for name, true in drive.truth.rooms.items() if shapely.contains_xy(true.shape, x, y)]
        assert inside == ([room] if room else [])
    assert set(rooms) - {None} == set(drive.truth.rooms)


def test_the_truth_has_furniture_that_the_robot_avoids_and_the_floor_that_it_saw(tmp_path):
    truth = Drive(tmp_path, camera_height=0.3).truth
    low, tall = (true_furniture(truth, height) for height in (0.4, 1.5))
    assert 0 < low.area < tall.area
    assert low.distance(shapely.MultiPoint(truth.paths[0])) > ROBOT_RADIUS - 0.02
    for room in truth.rooms.values():
        assert 0.2 < room.seen_floor.area / room.shape.area <= 1.001


@pytest.mark.parametrize("pitch_error", [0, 3])
def test_images_are_taken_from_the_tf_pose_raised_by_the_pitch_error(tmp_path, pitch_error):
    drive = Drive(tmp_path, width=128, rate=0.1, pitch_error=pitch_error)
    errors = [sum(drive.image_error(index, pitch_error + extra) for index in range(3)) for extra in (-1, 0, 1)]
    assert np.argmin(errors) == 1
    assert drive.truth.mounts[CHAIN[-1]].pitch_deg == pitch_error


def test_drift_grows_until_the_loop_closes(tmp_path):
    drive = Drive(tmp_path, drift=0.5, drift_degrees=4, corrected_path=True)
    [path] = drive.topics["/corrected_path"]
    before, after = (drive.map_from("base_footprint", seconds(path.header) + shift) for shift in (-0.15, 0.05))
    assert np.linalg.norm(before[:3, 3] - after[:3, 3]) == pytest.approx(0.5)
    assert Rotation.from_matrix((inverse(after) @ before)[:3, :3]).as_rotvec(degrees=True)[2] == pytest.approx(4)
    assert after[:3, 3] == pytest.approx(drive.truth.paths[0][0], abs=1e-6)
    assert np.linalg.norm(drive.position_errors()[0]) < 0.01

    stamps, xs = np.array([(seconds(pose.header), pose.pose.position.x) for pose in path.poses]).T
    assert np.interp(drive.times, stamps, xs) == pytest.approx(drive.truth.paths[0][:, 0], abs=1e-6)


def test_pose_noise_has_the_size_asked_for(tmp_path):
    errors = Drive(tmp_path, width=16, rate=4, pose_noise=0.03).position_errors()
    assert errors[:, :2].std() == pytest.approx(0.03, rel=0.15)


def test_a_room_behind_a_closed_door_is_partial(tmp_path):
    square = np.array([[0.0, 0], [3, 0], [3, 3], [0, 3]])
    rooms = {name: Room(square + np.array([3.1 * index, 0]), 1.0, 3.5) for index, name in enumerate("abc")}
    doors = (
        Door(("a", "b"), np.array([[3.05, 1], [3.05, 2]])),
        Door(("b", "c"), np.array([[6.15, 1], [6.15, 2]]), open=False),
    )
    drive = Drive(tmp_path, Layout(rooms, doors))
    assert [room.partial for room in drive.truth.rooms.values()] == [False, False, True]
    assert [door.crossed for door in drive.truth.doors] == [True, False]
    assert drive.map_from("base_footprint", 1.0)[2, 3] == pytest.approx(1.0)
    assert np.abs(drive.position_errors()).max() < 1e-6
