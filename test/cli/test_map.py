"""The command and map_scene, with the real network."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from polylayout_ros import map_scene
from polylayout_ros.errors import InputError
from polylayout_ros.evaluation.scores import score, summarise
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.settings import Settings, read_settings
from polylayout_ros.offline.recordings import map_recording, mapper_for
from polylayout_ros.offline.scene import map_source
from polylayout_ros.sources.recording import open_recording

ROOT = Path(__file__).parents[2]
STORE = get_typestore(Stores.ROS2_JAZZY)


def test_a_robot_that_knows_only_the_plan_reaches_both_rooms_and_hits_no_wall(polylayout, tmp_path):
    (config := tmp_path / "quick.yaml").write_text("network: {tokens: 192}")
    options = "--seed", 1800, "--camera-height", 0.3, "--seconds", 45, "--config", config
    printed = polylayout("trial", *options, "--out", tmp_path)
    assert "Reached 2 of 2 rooms" in printed and "0 hit a wall" in printed
    assert len(read_layout(tmp_path / "1800/layout.json").rooms) == 2


def scores(layout, scene):
    return summarise([score(layout, read_layout(scene / "truth.json"))])


def test_photographs_give_the_four_files_and_a_summary(polylayout, photo_scene, tmp_path):
    printed = polylayout("map", photo_scene, "--out", tmp_path, "--floor-z", 0)
    maps = {"map.yaml", "map.pgm", "walls.yaml", "walls.pgm"}
    assert {path.name for path in tmp_path.iterdir()} == {"layout.json", "plan.png"} | maps
    assert scores(read_layout(tmp_path / "layout.json"), photo_scene)["iou"] > 95
    assert (cv2.imread(str(tmp_path / "walls.pgm"), 0) == 254).sum() * 0.05**2 == pytest.approx(20, rel=0.1)
    assert "study" in printed
    assert "Floor: given" in printed


def test_the_demo_drive_needs_no_labels():
    result = scores(map_scene(ROOT / "demo/drive/bag"), ROOT / "demo/drive")
    assert result["iou"] > 90
    assert (result["room_f1"], result["false_openings"]) == (100, 0)


def in_another_world(scene, world_from_true, unit=1.0, **settings):
    settings = Settings(**settings)
    recording = open_recording(scene, settings.source)
    poses = [world_from_true @ frame.world_from_camera for frame in recording.frames]
    frames = [
        replace(frame, world_from_camera=rigid(pose[:3, :3], pose[:3, 3] / unit))
        for frame, pose in zip(recording.frames, poses, strict=True)
    ]
    recording = replace(recording, frames=frames)
    layout = map_recording(recording, mapper_for(recording, settings)).layout
    true_from_world = np.linalg.inv(world_from_true) @ np.diag([unit, unit, unit, 1])
    return replace(layout, world_from_plan=true_from_world @ layout.world_from_plan)


def test_gravity_and_the_floor_are_found_in_a_world_of_any_orientation(photo_scene):
    assert np.array_equal(map_scene(photo_scene).world_from_plan, np.eye(4))
    layout = in_another_world(photo_scene, rigid(Rotation.from_rotvec([1.9, -0.7, 0.4]).as_matrix(), [3, -8, 5]))
    assert layout.world_from_plan[2, 2] > np.cos(np.radians(0.5))
    assert scores(layout, photo_scene)["iou"] > 93


def test_an_up_that_cannot_be_right_is_refused(photo_scene):
    with pytest.raises(InputError, match="not upright"):
        in_another_world(photo_scene, rigid(Rotation.from_euler("x", 90, degrees=True).as_matrix(), 9), floor_z=0)


@pytest.mark.parametrize(
    ("convert", "words"),
    [(lambda pose: pose @ np.diag([1, -1, -1, 1]), "OpenCV and OpenGL"), (np.linalg.inv, "inverted")],
)
def test_poses_in_another_convention_are_put_right_and_that_is_said(photo_scene, convert, words):
    recording = open_recording(photo_scene, Settings().source)
    frames = [replace(frame, world_from_camera=convert(frame.world_from_camera)) for frame in recording.frames]
    run = map_recording(replace(recording, frames=frames), mapper_for(recording, Settings(floor_z=0)))
    assert words in run.notes["poses"]
    assert scores(run.layout, photo_scene)["iou"] > 95


def test_photographs_that_are_stored_on_their_sides_give_an_upright_room(photo_scene):
    def on_its_side(frame):
        old, roll = frame.camera, rigid(Rotation.from_euler("z", -90, degrees=True).as_matrix())
        camera = Camera(old.height, old.width, old.fy, old.fx, old.height - 1 - old.cy, old.cx)
        pixels = cv2.rotate(frame.load_image(), cv2.ROTATE_90_CLOCKWISE)
        return replace(frame, camera=camera, world_from_camera=frame.world_from_camera @ roll, load_image=pixels.copy)

    recording = open_recording(photo_scene, Settings().source)
    recording = replace(recording, frames=list(map(on_its_side, recording.frames)))
    assert scores(map_recording(recording, mapper_for(recording, Settings())).layout, photo_scene)["iou"] > 93


def test_darkness_is_no_room(photo_scene):
    recording = open_recording(photo_scene, Settings().source)
    dark = [replace(frame, load_image=lambda: np.zeros((480, 640, 3), np.uint8)) for frame in recording.frames]
    with pytest.raises(InputError, match=r"no room was found.*is it dark"):
        map_recording(replace(recording, frames=dark), Mapper(Settings(floor_z=0)))


def test_a_model_with_no_scale_is_refused_until_a_height_is_given(photo_scene):
    with pytest.raises(InputError, match=r"not in metres.*--camera-height"):
        in_another_world(photo_scene, np.eye(4), unit=3.0)
    for height in ({"camera_height": 1.5}, {"ceiling_height": 2.6}):
        (room,) = in_another_world(photo_scene, np.eye(4), unit=3.0, **height).rooms.values()
        assert room.shape.area == pytest.approx(20, rel=0.06)


def test_eval_scores_a_scene_and_its_ablations(polylayout, photo_scene, tmp_path):
    (tmp_path / "rows.yaml").write_text("one step: {steps: 1, edge_weight: 1}\nno step: none.yaml\n")
    (tmp_path / "none.yaml").write_text("solver: {steps: 0}\n")
    printed = polylayout("eval", photo_scene, "--floor-z", 0, "--out", tmp_path, "--ablations", tmp_path / "rows.yaml")
    means = json.loads((tmp_path / "scores.json").read_text())["means"]
    assert means["default"]["paper_iou"] > 95
    assert means["one step"]["paper_iou"] != means["default"]["paper_iou"]
    assert means["no step"]["paper_iou"] not in (means["default"]["paper_iou"], means["one step"]["paper_iou"])
    assert "| one step |" in printed
    assert f"{means['default']['iou']:.2f}" in polylayout("eval", photo_scene, "--layouts", tmp_path)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("solver: {stepz: 3}", "solver.stepz: unknown key"),
        ("floor_z: low", "floor_z: Input should be a valid number"),
        ("floor_z: 1.6", "a camera is at z = 1.50"),
        ("floor_z: -9", "10.50 m above the floor by its poses"),
        ("floor_z: 0\ncamera_height: 1.5", "only one of"),
        ("- 1", "key: value"),
        ("solver: 3\nsolver.steps: 2", "solver"),
    ],
)
def test_a_bad_config_gets_one_line(polylayout, photo_scene, tmp_path, config, cause):
    (tmp_path / "config.yaml").write_text(config)
    error = polylayout("map", photo_scene, "--out", tmp_path, "--config", tmp_path / "config.yaml")
    assert error.startswith("error: ")
    assert cause in error
    assert "\n" not in error


def test_missing_and_broken_input_gets_one_line(polylayout, photo_scene, tmp_path):
    assert "does not exist" in polylayout("map", tmp_path / "nothing", "--out", tmp_path)
    scene = shutil.copytree(photo_scene, tmp_path / "scene")
    (scene / "images/0003.jpg").write_bytes(b"not a picture")
    assert "0003.jpg" in polylayout("map", scene, "--out", tmp_path / "out")


def test_the_nodes_parameter_file_and_dotted_keys_are_read(tmp_path):
    assert read_settings(ROOT / "config/mapping.yaml") == Settings()
    (tmp_path / "dotted.yaml").write_text("solver.steps: 7\nsolver:\n  split: true\n")
    solver = read_settings(tmp_path / "dotted.yaml").solver
    assert (solver.steps, solver.split) == (7, True)


@pytest.fixture(scope="module")
def two_days(tmp_path_factory):
    """Two bags: the first part of the demo drive, and all of it."""
    folder = tmp_path_factory.mktemp("days")
    with Reader(ROOT / "demo/drive/bag") as reader:
        for name, share in {"monday": 0.3, "tuesday": 1}.items():
            with Writer(folder / name, version=9) as writer:
                links = {c.id: writer.add_connection(c.topic, c.msgtype, typestore=STORE) for c in reader.connections}
                for link, stamp, data in reader.messages():
                    if "image" not in link.topic or stamp - reader.start_time <= share * reader.duration:
                        writer.write(links[link.id], stamp, data)
    return folder


def test_a_saved_map_gives_its_files_again_and_a_second_bag_extends_it(polylayout, two_days, tmp_path):
    home = tmp_path / "home.map"
    polylayout("map", two_days / "monday", "--out", tmp_path / "monday", "--save", home)
    polylayout("map", home, "--out", tmp_path / "again")
    for name in ("layout.json", "map.pgm", "map.yaml"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "monday" / name).read_bytes()
    assert len(map_scene(home).rooms) < 3

    assert f"Wrote {home}" in polylayout("map", two_days / "tuesday", "--resume", home, "--save", home)
    result = scores(map_scene(home), ROOT / "demo/drive")
    assert result["iou"] > 90
    assert (result["room_f1"], result["false_openings"]) == (100, 0)
    assert {path.name for path in tmp_path.iterdir()} == {"home.map", "monday", "again"}


def test_a_recording_in_another_frame_is_refused_and_the_saved_map_is_kept(photo_scene, tmp_path):
    home, settings = tmp_path / "home.map", Settings(floor_z=0)
    map_scene(photo_scene, 0, save=home)
    content, recording = home.read_bytes(), open_recording(photo_scene, settings.source)
    for shift in (1, 8):
        moved = [
            replace(f, world_from_camera=rigid(np.eye(3), [shift, 0, 0]) @ f.world_from_camera)
            for f in recording.frames
        ]
        with pytest.raises(InputError, match="saved map"):
            map_source(replace(recording, frames=moved), settings, save=home, resume=home)
    assert home.read_bytes() == content


def test_a_scaled_photo_set_is_saved_with_its_frame_and_no_robot_resumes_it(polylayout, photo_scene, tmp_path):
    layout = map_scene(photo_scene, ceiling_height=5.2, save=tmp_path / "big.map")
    for again in (map_scene(tmp_path / "big.map"), map_scene(photo_scene, resume=tmp_path / "big.map")):
        assert again.world_from_plan == pytest.approx(layout.world_from_plan)
        assert again.rooms["1"].shape.area == pytest.approx(80, rel=0.06)
    error = polylayout("map", ROOT / "demo/drive/bag", "--resume", tmp_path / "big.map", "--out", tmp_path)
    assert "levelled or scaled" in error


def test_mistakes_with_saved_maps_get_one_line_and_cost_no_file(polylayout, photo_scene, tmp_path):
    notes, saved = tmp_path / "notes.map", ROOT / "test/mapping/saved/format_1_demo.map"
    notes.write_text("not a map")
    for arguments, cause in [
        ([photo_scene], "give --out DIR"),
        ([photo_scene, "--save", notes], "is not a saved map"),
        ([photo_scene, "--resume", tmp_path / "missing.map", "--out", tmp_path], "No such file"),
        ([notes, "--out", tmp_path], "is not a saved map"),
        ([saved, "--resume", saved, "--out", tmp_path], "cannot extend another"),
        ([saved, "--rooms", notes, "--out", tmp_path], "has its rooms already"),
    ]:
        assert cause in polylayout("map", *arguments)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(notes, "not a map")]


def test_help_imports_nothing_heavy():
    check = "import sys, polylayout_ros.cli.main; print({'numpy', 'torch', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


def test_with_no_encoder_and_no_network_the_error_names_the_cure(photo_scene, tmp_path):
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "polylayout_ros", "map", photo_scene, "--out", tmp_path]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines() == ["error: cannot download the encoder: run `polylayout fetch` once while online"]
