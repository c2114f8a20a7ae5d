"""The real network on rendered photographs."""

from dataclasses import fields, replace

import numpy as np
import pytest
import shapely
import torch
from safetensors.torch import save_file

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.perception import weights
from polylayout_ros.perception.evidence import ALL_CHANNELS, EDGE_CHANNELS
from polylayout_ros.perception.perceiver import Perceiver, choose_device
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings


@pytest.fixture(scope="module")
def frames(photo_scene):
    return list(open_recording(photo_scene, SourceSettings()).frames)[:3]


def perceive(frames, map_channels=0, **settings):
    return Perceiver(NetworkSettings(**settings), torch.device("cpu"), map_channels).perceive(frames)


@pytest.mark.parametrize("precision", ["auto", "full"])
def test_scans_end_on_the_true_walls(frames, precision):
    for frame, (evidence, *_) in zip(frames, perceive(frames, precision=precision), strict=True):
        scan = TopView.of(evidence, frame.world_from_camera).scan(0.0, 2.6)
        assert np.median(shapely.distance(shapely.points(scan.ends), shapely.box(0, 0, 5, 4).boundary)) < 0.12


def test_a_camera_on_its_side_gives_the_same_scan(frames):
    frame, camera = frames[0], frames[0].camera
    on_its_side = replace(
        frame,
        camera=Camera(camera.height, camera.width, camera.fy, camera.fx, camera.cy, camera.width - 1 - camera.cx),
        world_from_camera=frame.world_from_camera @ rigid(yaw_rotation(np.pi / 2)),
        load_image=lambda: np.rot90(frame.load_image()).copy(),
    )
    (upright, *_), (turned, _, camera_from_upright) = perceive([frame, on_its_side])
    assert on_its_side.world_from_camera @ camera_from_upright == pytest.approx(frame.world_from_camera)
    assert turned.scan.log_distance == pytest.approx(upright.scan.log_distance, abs=0.02)


@pytest.mark.parametrize(("channels", "most_bytes"), [(EDGE_CHANNELS, 120e3), (ALL_CHANNELS, 400e3)])
def test_a_keyframe_with_its_maps_is_small(frames, channels, most_bytes):
    ((evidence, *_),) = perceive(frames[:1], channels)
    scan = [getattr(evidence.scan, field.name) for field in fields(evidence.scan)]
    assert [maps.shape[1:] for maps in evidence.maps] == [(36, 48), (72, 96), (144, 192)]
    assert sum(array.nbytes for array in (*evidence.maps, *scan, evidence.seen, evidence.segments)) < most_bytes


def test_a_broken_image_costs_only_itself(frames):
    def broken():
        raise InputError("torn")

    first, second = perceive([replace(frames[0], load_image=broken), frames[1]])
    assert str(first) == "torn"
    assert second.evidence.scan.precision.any()


def test_the_wrong_weights_are_named(tmp_path):
    save_file({"weight": torch.zeros(3)}, tmp_path / "other.safetensors")
    for name, cause in [("other.safetensors", "does not hold weights"), ("missing", "cannot read")]:
        with pytest.raises(InputError, match=cause):
            weights.trainable_network(tmp_path / name)
    assert weights.SHIPPED.stat().st_size < 16 * 2**20


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_is_an_error():
    with pytest.raises(InputError, match="no GPU"):
        choose_device("cuda")
