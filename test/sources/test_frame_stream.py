"""Live messages: late, looping, on two clocks, uncalibrated or broken."""

from dataclasses import replace

import bag_messages as bags
import cv2
import numpy as np
import pytest
from bag_messages import CAMERA, MOUNT, OPTICAL, camera_info, image, picture, pose_at, tf

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.motion import exposed_pose
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.sources import stream as stream_module
from polylayout_ros.sources.settings import SourceSettings
from polylayout_ros.sources.stream import FrameStream

PICTURE = picture()
VGA = Camera(640, 480, 500.0, 500.0, 319.5, 239.5)


def make_stream(info=None, mount=MOUNT, **settings):
    stream = FrameStream(SourceSettings(**settings))
    stream.add_tf(tf(0.0, *mount), static=True)
    stream.add_camera_info(info or camera_info())
    return stream


def move(stream, stamp, parent="map", **pose):
    stream.add_tf(tf(stamp, (parent, "base_footprint", pose_at(**pose))), static=False)


def take(stream, msg):
    move(stream, stream_module.stamp_of(msg))
    stream.add_image(msg)
    return stream.poll(wait=False)


def test_image_waits_for_its_transform():
    stream = make_stream()
    move(stream, 1.0)
    stream.add_image(image(PICTURE, 1.05), room="hall")
    assert stream.poll() == []
    move(stream, 1.1, yaw=0.1)
    [frame] = stream.poll()
    assert frame.world_from_base == pytest.approx(pose_at(yaw=0.05))
    assert (frame.room, frame.sensor, frame.world_from_odom) == ("hall", OPTICAL, None)
    assert (stream.seen, stream.drops, stream.poll()) == (1, {}, [])


def test_image_whose_transform_never_comes_is_dropped_with_both_times():
    stream = make_stream()
    move(stream, 1.0)
    for stamp in (2.0, 8.0):
        stream.add_image(image(PICTURE, stamp))
        assert stream.poll() == []
    assert stream.drops == {"TF late": 1}
    assert "2.00 s" in stream.advice["TF late"] and "1.00 s" in stream.advice["TF late"]


def test_queue_is_bounded():
    stream, msg = make_stream(), image(PICTURE)
    for index in range(stream_module.MAX_WAITING_IMAGES + 20):
        stream.add_image(replace(msg, header=bags.header(1 + index / 1000, OPTICAL)))
    assert stream.drops == {"no TF chain": 20}


@pytest.mark.parametrize("image_first", [False, True])
def test_looping_bag_clears_moving_tf_and_keeps_static(image_first):
    stream = make_stream()
    for offset in (0.0, 5.0):
        frames = []
        for stamp in range(100, 131):
            steps = [lambda at: move(stream, at, x=at, y=offset), lambda at: stream.add_image(image(PICTURE, at))]  # noqa: B023
            for step in steps[::-1] if image_first else steps:
                step(stamp)
                frames += stream.poll()
        assert [tuple(frame.world_from_base[:2, 3]) for frame in frames] == [(x, offset) for x in range(100, 131)]
        stream.add_image(image(PICTURE, 130.5))
    assert stream.drops == {"time jump": 1}


def test_two_clocks_are_named_and_the_latest_pose_is_not_used():
    stream = make_stream()
    move(stream, 25.0)
    stream.add_image(image(PICTURE, 1.7e9))
    stream.add_image(image(PICTURE, 0.0))
    assert stream.poll() == []
    assert stream.drops == {"two clocks": 1, "no stamp": 1}
    assert all(part in stream.advice["two clocks"] for part in ("25.00", "1700000000.00", "use_sim_time"))


def test_broken_chain_names_the_frames():
    stream = make_stream(mount=MOUNT[::2])
    assert take(stream, image(PICTURE)) == []
    assert all(f"'{name}'" in stream.advice["no TF chain"] for name in ("map", OPTICAL, "camera_link"))


def test_pose_is_not_invented_across_a_long_gap_unless_nothing_moved():
    stream = make_stream()
    for stamp, x in ((1.0, 0.0), (4.0, 0.0), (7.0, 1.0)):
        move(stream, stamp, x=x)
    for stamp in (2.0, 5.0):
        stream.add_image(image(PICTURE, stamp))
    assert [frame.stamp for frame in stream.poll()] == [2.0]
    assert stream.drops == {"TF gap": 1}


def test_odom_stands_in_until_a_map_frame_appears():
    stream, frames = make_stream(), []
    for stamp in range(1, 6):
        move(stream, stamp, parent="odom")
        stream.add_image(image(PICTURE, stamp))
        frames += stream.poll()
        assert len(frames) == (stamp if stamp > 3 else 0)
    assert stream.world_frame == "odom" and "odom" in stream.notes["world frame"]
    stream.add_tf(tf(6.0, ("map", "odom", pose_at(x=2)), ("odom", "base_footprint", pose_at())), static=False)
    stream.add_image(image(PICTURE, 6.0))
    assert stream.poll()[0].world_from_odom == pytest.approx(pose_at(x=2))
    assert stream.world_frame == "map" and "world frame" not in stream.notes


def test_base_link_gives_no_floor_height():
    stream = make_stream(mount=MOUNT[1:])
    stream.add_tf(tf(1.0, ("map", "base_link", pose_at(z=0.3))), static=False)
    stream.add_image(image(PICTURE))
    [frame] = stream.poll()
    assert (frame.floor_z, frame.world_from_base[2, 3]) == (None, 0.3)


def test_pose_far_from_the_first_is_refused_but_a_far_origin_is_not():
    stream = make_stream()
    for stamp, x in enumerate([5e6, 6e6, 5e6 + 1], 1):
        move(stream, stamp, x=x)
        stream.add_image(image(PICTURE, stamp))
    assert [frame.stamp for frame in stream.poll()] == [1, 3]
    assert "1000.0 km" in stream.advice["too far"]


@pytest.mark.parametrize("pitch_deg", [0, 15, 45, -30])
def test_a_body_frame_is_given_optical_axes_and_that_is_noted(pitch_deg):
    pitched = rigid(cv2.Rodrigues(np.radians([0.0, pitch_deg, 0.0]))[0])
    stream = make_stream(mount=[MOUNT[0], ("base_link", "camera_link", pitched)])
    [frame] = take(stream, image(PICTURE, frame="camera_link"))
    assert frame.world_from_camera[:3, 2] == pytest.approx(pitched[:3, 0])
    assert "'camera_link' is taken to have x forward" in stream.notes["camera"]


def test_a_known_delay_is_taken_off_the_stamp_and_a_frame_carries_its_motion():
    stream = make_stream(camera_delay=0.25)
    for stamp in np.arange(0.5, 5, 0.5):
        move(stream, stamp, yaw=0.4 * stamp)
    stream.add_image(image(PICTURE, 3.0))
    [frame] = stream.poll()
    assert frame.world_from_base == pytest.approx(pose_at(yaw=1.1))
    earlier = exposed_pose(frame.world_from_camera, frame.load_motion(), 0.5)
    assert earlier == pytest.approx(pose_at(yaw=-0.2) @ frame.world_from_camera, abs=1e-5)


def test_uncalibrated_camera_is_reported_and_recovers():
    stream = make_stream(camera_info(Camera(0, 0, 0, 0, 0, 0), k=np.zeros(9), r=np.zeros(9), p=np.zeros(12)))
    assert take(stream, image(PICTURE)) == []
    assert "uncalibrated" in stream.advice["uncalibrated"]
    stream.add_camera_info(camera_info(frame=f"/{OPTICAL}", r=np.zeros(9), p=np.zeros(12)))
    stream.add_camera_info(camera_info(k=np.full(9, np.nan)))
    frames = take(stream, image(PICTURE, 2.0, frame="")) + take(stream, image(PICTURE, 3.0, frame=f"/{OPTICAL}"))
    assert [(frame.sensor, frame.camera) for frame in frames] == [(OPTICAL, CAMERA)] * 2


def test_camera_without_camera_info_does_not_hold_up_another():
    stream = make_stream()
    move(stream, 1.0)
    stream.add_image(image(PICTURE), camera="/rear/image_raw")
    stream.add_image(image(PICTURE))
    assert len(stream.poll()) == 1
    assert stream.poll(wait=False) == []
    assert "/rear/image_raw" in stream.advice["no CameraInfo"]


@pytest.mark.parametrize(
    ("model", "terms", "focal"),
    [
        ("plumb_bob", [], 500),
        ("plumb_bob", [-0.3, 0.1, 0.002, 0.001], 500),
        ("plumb_bob", [0.2, 0.1, 0.002, 0.001, 0.05], 500),
        ("plumb_bob", [0.5, 0.1, 0, 0, 0, 0.8, 0.2, 0.01], 400),
        ("plumb_bob", [-0.45, 0, 0, 0, 0], 400),
        ("", [-0.3, 0.1, 0, 0, 0], 500),
        ("equidistant", [0.02, -0.01, 0, 0], 190),
        ("equidistant", [0, 0, 0, 0], 190),
    ],
)
def test_known_lens_puts_a_point_within_half_a_pixel_and_leaves_no_border(model, terms, focal):
    camera, point = replace(VGA, fx=focal, fy=focal), np.array([[[0.4, -0.25, 1.0]]])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    spot = project(point, np.zeros(3), np.zeros(3), camera.matrix, np.array(terms or [0] * 4, float))[0].ravel()
    grid = np.dstack(np.meshgrid(np.arange(640), np.arange(480)))
    rgb = np.full((480, 640, 3), 200, np.uint8)
    rgb[..., 0] = 255 * np.exp(-((grid - spot) ** 2).sum(-1) / 8)
    [frame] = take(make_stream(camera_info(camera, model=model, d=terms)), image(rgb))
    found, view = frame.load_image(), frame.camera
    moments = cv2.moments(found[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    assert np.linalg.norm(centre - view.project(point).ravel()) < 0.5
    assert (found[..., 1] == 200).all()
    assert 55 < np.degrees(np.arctan(view.cx / view.fx) + np.arctan((view.width - view.cx) / view.fx)) <= 121
    assert view.width * view.height <= 640 * 480


def test_right_camera_gets_its_baseline_only_in_the_left_frame():
    projection = np.c_[CAMERA.matrix, [-CAMERA.fx * 0.1, 0, 0]].ravel()
    offsets = []
    for name in ("left_optical", "right_optical"):
        stream = make_stream(
            camera_info(frame=name, p=projection), [*MOUNT, (OPTICAL, name, np.eye(4))], rectified=True
        )
        offsets.append(take(stream, image(PICTURE, frame=name))[0].world_from_camera[1, 3])
    assert offsets == pytest.approx([-0.1, 0.0])


@pytest.mark.parametrize(
    ("info", "msg", "reason"),
    [
        (camera_info(model="double_sphere", d=[0.1, 0.6]), image(PICTURE), "unknown distortion"),
        (camera_info(d=[np.nan] * 5), image(PICTURE), "uncalibrated"),
        (camera_info(width=320, height=240), image(PICTURE), "wrong size"),
        (None, image(PICTURE[:90]), "wrong size"),
        (None, replace(image(PICTURE), encoding="32FC1"), "depth image"),
        (None, bags.compressed(PICTURE, ros_format="16UC1; compressedDepth png"), "depth image"),
        (None, replace(image(PICTURE), encoding="hsv8"), "unknown encoding"),
        (None, replace(image(PICTURE), width=100_000, height=75_000), "image size"),
        (None, replace(bags.compressed(PICTURE), data=np.arange(99, dtype=np.uint8)), "broken image"),
    ],
)
def test_unusable_image_is_counted_with_one_line(info, msg, reason):
    stream = make_stream(info)
    assert take(stream, msg) == []
    assert stream.drops == {reason: 1} and "\n" not in stream.advice[reason]


@pytest.mark.parametrize("msg", [image(PICTURE), image(PICTURE, encoding="nv21"), bags.compressed(PICTURE)])
def test_image_cut_short_fails_when_loaded(msg):
    [frame] = take(make_stream(), replace(msg, data=msg.data[: len(msg.data) // 2]))
    with pytest.raises(InputError):
        frame.load_image()


def test_twelve_bit_camera_is_not_black():
    msg = image(PICTURE, encoding="rgb16")
    [frame] = take(make_stream(), replace(msg, data=(msg.data.view(np.uint16) >> 4).view(np.uint8)))
    assert (frame.load_image() == PICTURE).all()


def test_bad_transform_is_ignored_and_reported():
    stream = make_stream()
    move(stream, 1.0, x=2.0)
    move(stream, 2.0, x=np.nan)
    assert stream.lookup("/map", "base_link") == pytest.approx(pose_at(x=2.0, z=0.05))
    assert stream.lookup("map", "base_link", 2.0) is None
    assert "'base_footprint'" in stream.advice["bad TF"]


def test_messages_of_rclpy_take_the_same_path():
    msgs = pytest.importorskip("sensor_msgs.msg")
    info = msgs.CameraInfo(width=CAMERA.width, height=CAMERA.height, k=CAMERA.matrix.ravel())
    raw = msgs.Image(width=160, height=120, step=480, encoding="rgb8", data=PICTURE.tobytes())
    png = msgs.CompressedImage(format="png", data=bags.compressed(PICTURE, suffix=".png").data.tobytes())
    for msg in (raw, png):
        msg.header.frame_id, msg.header.stamp.sec = OPTICAL, 1
        assert (take(make_stream(info), msg)[0].load_image() == PICTURE).all()
