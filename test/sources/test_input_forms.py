"""The same drive gives the same frames however it was recorded."""

import cv2
import numpy as np
import pytest
from bag_messages import MAP_FROM_ODOM, MOUNT, odom_from_base, picture, small_drive, write_bag
from input_forms import FORMS, Drive, write_form

from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return Drive(write_bag(tmp_path_factory.mktemp("plain") / "bag", small_drive()))


@pytest.fixture(scope="module")
def plain_frames(drive):
    return list(open_recording(drive.path, SourceSettings()).frames)


def test_plain_bag_gives_the_true_poses_and_pictures(plain_frames):
    assert [frame.stamp for frame in plain_frames] == [100.25 + index / 2 for index in range(6)]
    for index, frame in enumerate(plain_frames):
        base = MAP_FROM_ODOM @ odom_from_base(frame.stamp - 100)
        assert frame.world_from_base == pytest.approx(base)
        assert frame.world_from_camera == pytest.approx(np.linalg.multi_dot([base, *(pose for *_, pose in MOUNT)]))
        assert frame.world_from_odom == pytest.approx(MAP_FROM_ODOM)
        assert frame.floor_z == pytest.approx(0.5)
        assert abs(frame.load_image().astype(int) - picture(phase=index)).mean() < 3


def as_seen_by(frame, plain):
    """The plain frame's picture in the other frame's camera, and the share of its field of view that this covers."""
    turn = plain.world_from_camera[:3, :3].T @ frame.world_from_camera[:3, :3]
    table = plain.camera.project(frame.camera.pixel_rays() @ turn.T).astype(np.float32)
    share = np.prod(np.ptp(table, axis=(0, 1)) / [plain.camera.width, plain.camera.height])
    return cv2.remap(plain.load_image(), table, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), share


@pytest.mark.parametrize("name", FORMS)
def test_form_gives_the_plain_frames(name, drive, plain_frames, tmp_path):
    form = write_form(name, drive, tmp_path / "form")
    recording = open_recording(form.path, SourceSettings(**form.settings))
    frames = list(recording.frames)
    assert (recording.count, dict(recording.drops)) == (len(plain_frames), {})
    for frame, plain in zip(frames, plain_frames, strict=True):
        assert frame.world_from_camera[:3, 2:] == pytest.approx(plain.world_from_camera[:3, 2:], abs=1e-6)
        expected, share = as_seen_by(frame, plain)
        if form.is_grey:
            expected = cv2.cvtColor(expected, cv2.COLOR_RGB2GRAY)[..., None]
        image = frame.load_image()
        assert (image.shape, image.dtype) == ((frame.camera.height, frame.camera.width, 3), np.uint8)
        assert share > 0.7
        # A shift of one pixel makes 5.
        assert abs(image.astype(int) - expected).mean() < 3.5
        if recording.from_robot:
            assert (frame.stamp, frame.floor_z) == pytest.approx((plain.stamp, plain.floor_z))
            assert frame.world_from_base == pytest.approx(plain.world_from_base)
