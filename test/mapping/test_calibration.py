"""Self-calibration on the demo drive, with the real network."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from demo_drive import DemoDrive, assert_is_safe, floor_iou, remounted
from ideal_world import IdealMapper, spin, two_rooms

from polylayout_ros.export.mount_advice import describe_mount, mount_remedy
from polylayout_ros.geometry.layout import MountError
from polylayout_ros.mapping.status import Mode

TOLERANCES = {"delay": 0.02, "yaw_deg": 1, "pitch_deg": 1, "roll_deg": 1, "height": 0.015, "focal_scale": 0.03}


def assert_reports(layout, **errors):
    (found,), expected = layout.mounts.values(), replace(MountError(0, 0, 0), **errors)
    for name, tolerance in TOLERANCES.items():
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=tolerance), name


def test_a_right_mount_raises_no_alarm_and_needs_no_remedy(demo_drive):
    run = demo_drive.map(demo_drive.frames)
    assert_reports(run.layout)
    assert "left out" not in run.notes
    assert [mount_remedy(error) for error in run.layout.mounts.values()] == [None]


@pytest.mark.parametrize(("late", "yaw_deg", "height"), [(0.3, 0, 0), (0, -10, 0), (0, 0, 0.05), (-0.2, 3, -0.05)])
def test_errors_of_delay_yaw_and_height_are_measured_and_put_right(demo_drive, late, yaw_deg, height):
    layout = demo_drive.map(remounted(demo_drive.stamped(late), yaw_deg, height)).layout
    assert_reports(layout, delay=late, yaw_deg=-yaw_deg, height=-height)
    assert floor_iou(layout) > 95
    assert_is_safe(layout)


def test_a_wrong_focal_length_is_measured_and_put_right():
    drive = DemoDrive()
    frames = [replace(f, camera=replace(f.camera, fx=0.85 * f.camera.fx, fy=0.85 * f.camera.fy)) for f in drive.frames]
    layout = drive.map(frames).layout
    assert_reports(layout, focal_scale=1 / 0.85)
    assert floor_iou(layout) > 95


def test_a_turn_on_the_spot_corrects_neither_yaw_nor_height():
    mapper = IdealMapper(two_rooms())
    for frame in remounted(mapper.robot.frames(spin(2, 1.5)), yaw_deg=5, height=0.05):
        mapper.offer(frame)
    error = mapper.update().mounts["camera"]
    assert (error.yaw_deg, error.height) == (0, 0)
    assert error.sigma["yaw_deg"] > 2


def test_live_solves_do_not_move_a_right_mount_on_the_way(demo_drive):
    mapper = demo_drive.mapper()
    for index, frame in enumerate(demo_drive.frames[:72]):
        mapper.offer(frame)
        if index % 8 == 7:
            assert_reports(mapper.update())


def test_a_delay_that_was_measured_stands_on_a_new_storey_until_that_shows_it_too(demo_drive):
    mapper = demo_drive.mapper()
    demo_drive.map(demo_drive.stamped(0.3), mapper)
    mapper.set_storey()
    for frame in islice(demo_drive.stamped(0.3), 4, 12):  # Of a steady turn.
        mapper.offer(frame)
    assert_reports(mapper.update(), delay=0.3)


def test_a_map_that_is_resumed_with_a_mended_urdf_is_not_corrected_twice(demo_drive):
    saved = demo_drive.map(remounted(demo_drive.frames, yaw_deg=10)).state
    mapper = demo_drive.mapper()
    layout = demo_drive.map(demo_drive.frames, mapper, saved).layout
    assert mapper.mode is Mode.MAPPING
    assert_reports(layout)
    assert floor_iou(layout) > 95


def test_the_remedy_is_in_the_terms_of_a_urdf_and_the_config():
    sigma = dict.fromkeys(TOLERANCES, 0.004) | {"roll_deg": 2.0}
    error = MountError(np.degrees(0.05), 1.0, -0.05, np.degrees(0.1), 0.3, 1.1, sigma)
    assert "delay +300 ± 4 ms" in describe_mount(error)
    for step in ('xyz="0 0 -0.050" rpy="0 -0.0500 0.1000"', "camera_delay: 0.300", "fy by 1.100"):
        assert step in mount_remedy(error)
