"""One drive, rewritten in every form that users bring.

    python test/input_forms.py PLAIN_BAG OUT_DIR [FORM ...]

writes OUT_DIR/FORM/ and prints each form's input path and source settings as a line of JSON. The plain bag has
/tf, /tf_static, and one pinhole camera's CompressedImage and CameraInfo, as `bag_messages.small_drive` does.
An uncompressed form takes about 1 MB for each VGA image.
"""

import copy
import json
import sys
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import bag_messages as bags
import cv2
import numpy as np
import photo_forms
import yaml
from bag_messages import Recorded
from photo_forms import BARREL, through_lens
from rosbags import rosbag2
from rosbags.convert import convert

from polylayout_ros.geometry.camera import Camera
from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings


@dataclass(frozen=True)
class Form:
    path: Path  # What to give to `polylayout map`.
    settings: dict = field(default_factory=dict)  # The source settings that it needs.
    is_grey: bool = False


class Drive:
    """A plain bag, taken apart."""

    def __init__(self, path):
        self.path = Path(path)
        with rosbag2.Reader(self.path) as reader:
            self.all = [
                Recorded(connection.topic, time / 1e9, bags.STORE.deserialize_cdr(raw, connection.msgtype))
                for connection, time, raw in reader.messages()
            ]
        self.tf = [entry for entry in self.all if hasattr(entry.msg, "transforms")]
        self.images = [entry for entry in self.all if hasattr(entry.msg, "format")]
        info = next(entry.msg for entry in self.all if hasattr(entry.msg, "k"))
        self.camera = Camera(info.width, info.height, *info.k[[0, 4, 2, 5]].tolist())
        self.frame = info.header.frame_id

    def filmed(self, info=None, change=None, encode=None, topic="/camera/image_raw", frame=None, which=slice(None)):
        """The camera's messages, with another CameraInfo, pictures put through `change`, or another encoder."""
        info, encode, messages = info or bags.camera_info(self.camera), encode or bags.compressed, []
        for entry in self.images[which]:
            rgb = cv2.cvtColor(cv2.imdecode(entry.msg.data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
            msg = encode(np.ascontiguousarray(change(rgb)) if change else rgb)
            msg.header = replace(entry.msg.header, frame_id=frame or self.frame)
            messages.append(Recorded(topic + "/compressed" * hasattr(msg, "format"), entry.time, msg))
            messages.append(Recorded(f"{Path(topic).parent}/camera_info", entry.time, replace(info, header=msg.header)))
        return messages

    def with_tf(self, folder, messages, **settings):
        return Form(bags.write_bag(folder / "bag", self.tf + messages), settings)


def encoded(drive, folder, encode, is_grey=False):
    return replace(drive.with_tf(folder, drive.filmed(encode=encode)), is_grey=is_grey)


def distorted(drive, folder, model, terms):
    lens, change = through_lens(drive.camera, model, terms)
    return drive.with_tf(folder, drive.filmed(bags.camera_info(lens, model=model, d=terms), change))


def rectified(drive, folder, topic, **settings):
    """K and D describe the raw lens, and must not be used."""
    raw = replace(drive.camera, fx=1.2 * drive.camera.fx, fy=1.2 * drive.camera.fy)
    info = bags.camera_info(drive.camera, d=BARREL, k=raw.matrix.ravel())
    return drive.with_tf(folder, drive.filmed(info, topic=topic), **settings)


def windowed(drive, folder, binning, margin):
    """`margin` is the share that is cropped off the left and the top."""
    camera = drive.camera
    left, top = 2 * round(margin * camera.width / 2), 2 * round(margin * camera.height / 2)
    width, height = camera.width - left, camera.height - top
    roi = bags.message("sensor_msgs/RegionOfInterest", left, top, height, width, False)
    info = bags.camera_info(camera, binning_x=binning, binning_y=binning, roi=roi)
    return drive.with_tf(folder, drive.filmed(info, lambda rgb: _shrunk(rgb[top:, left:], binning)))


def _shrunk(rgb, factor):
    return cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def downscaled(drive, folder):
    return drive.with_tf(folder, drive.filmed(change=partial(_shrunk, factor=2)))


def _rolled_messages(drive, quarters, **options):
    camera = drive.camera
    for _ in range(quarters):
        camera = Camera(camera.height, camera.width, camera.fy, camera.fx, camera.cy, camera.width - 1 - camera.cx)
    mount = bags.tf(1.0, (drive.frame, "rolled", bags.pose_at(yaw=quarters * np.pi / 2)))
    filmed = drive.filmed(bags.camera_info(camera), partial(np.rot90, k=quarters), frame="rolled", **options)
    return [Recorded("/tf_static", drive.all[0].time, mount), *filmed]


def rolled(drive, folder, quarters):
    return drive.with_tf(folder, _rolled_messages(drive, quarters))


def body_frame(drive, folder):
    mount = bags.tf(1.0, (drive.frame, "gazebo_camera", np.linalg.inv(bags.BODY_FROM_OPTICAL)))
    messages = [Recorded("/tf_static", drive.all[0].time, mount), *drive.filmed(frame="gazebo_camera")]
    return drive.with_tf(folder, messages, body_axes=True)


def two_cameras(drive, folder):
    """They take the pictures in turn, and the second is upside down."""
    messages = drive.filmed(topic="/one/image_raw", which=slice(0, None, 2))
    messages += _rolled_messages(drive, 2, topic="/two/image_raw", which=slice(1, None, 2))
    return drive.with_tf(folder, messages, image_topics=["/one/image_raw", "/two/image_raw"])


def calibration_file(drive, folder):
    lens, change = through_lens(drive.camera, "plumb_bob", BARREL)
    images = [entry for entry in drive.filmed(change=change) if hasattr(entry.msg, "format")]
    path = photo_forms.write_calibration(folder / "camera.yaml", lens, BARREL)
    return drive.with_tf(folder, images, calibration_file=str(path))


def stored(drive, folder, bare=None, **options):
    bag = bags.write_bag(folder / "bag", drive.all, **options)
    if bare:
        (bag / "metadata.yaml").unlink()
    return Form(next(bag.iterdir()) if bare == "file" else bag)


def split(drive, folder):
    bag, half = folder / "bag", len(drive.all) // 2
    metadata = yaml.safe_load((bags.write_bag(bag, drive.all) / "metadata.yaml").read_text())
    (bag / "bag.mcap").unlink()
    for name, part in (("bag_0", drive.all[:half]), ("bag_1", drive.all[half:])):
        (bags.write_bag(folder / name, part) / f"{name}.mcap").rename(bag / f"{name}.mcap")
    metadata["rosbag2_bagfile_information"] |= {"relative_file_paths": ["bag_0.mcap", "bag_1.mcap"], "files": []}
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    return Form(bag)


def ros1(drive, folder):
    storage = {"dst_storage": "mcap", "dst_version": 9, "compress": "lz4", "compress_mode": "file"}
    filters = {f"{verb}_{noun}": [] for verb in ("include", "exclude") for noun in ("topics", "msgtypes")}
    convert([drive.path], folder / "drive.bag", default_typestore=bags.STORE, typestore=None, **storage, **filters)
    return Form(folder / "drive.bag")


def _renamed_frames(drive, rename):
    messages = copy.deepcopy(drive.all)
    for entry in messages:
        for stamped in getattr(entry.msg, "transforms", [entry.msg]):
            stamped.header.frame_id = rename(stamped.header.frame_id)
            if hasattr(stamped, "child_frame_id"):
                stamped.child_frame_id = rename(stamped.child_frame_id)
    return messages


def namespaced(drive, folder):
    """With prefixed frames, and beside a second robot whose TF has the same names."""
    messages = [replace(entry, topic=f"/robot1{entry.topic}") for entry in _renamed_frames(drive, "robot1/{}".format)]
    other = [
        Recorded("/robot2/tf", at.time, bags.tf(at.time, ("robot1/map", "robot1/odom", np.eye(4)))) for at in drive.tf
    ]
    return Form(bags.write_bag(folder / "bag", messages + other))


def no_map_frame(drive, folder):
    messages = _renamed_frames(drive, lambda name: {"map": "odom", "odom": "wheels"}.get(name, name))
    return Form(bags.write_bag(folder / "bag", messages))


def reordered(drive, folder, shuffle):
    """Shuffled, or else with the images first, then CameraInfo and TF, and static TF last."""
    order = sorted(drive.all, key=lambda entry: (not hasattr(entry.msg, "format"), entry.topic))
    places = np.random.default_rng(0).permutation(len(order)) if shuffle else range(len(order))
    messages = [replace(entry, time=1.0 + place / 100) for entry, place in zip(order, places, strict=True)]
    return Form(bags.write_bag(folder / "bag", messages))


def with_depth(drive, folder):
    depth = replace(bags.image(np.zeros((16, 16, 3), np.uint8), encoding="mono16"), encoding="16UC1")
    extra = drive.filmed(encode=lambda _: replace(depth), topic="/camera/range/image_raw")
    return Form(bags.write_bag(folder / "bag", drive.all + extra))


def photo_set(drive, folder, write):
    return Form(write(list(open_recording(drive.path, SourceSettings()).frames), folder))


def _compressed_as(stored, suffix, ros_format):
    encode = partial(bags.compressed, stored=stored, suffix=suffix, ros_format=ros_format)
    return partial(encoded, encode=encode, is_grey="mono" in stored)


FORMS = {
    **{
        name: partial(encoded, encode=partial(bags.image, encoding=name), is_grey=name.startswith(("mono", "8UC1")))
        for name in bags.ENCODINGS
    },
    "padded_big_endian": partial(encoded, encode=partial(bags.image, encoding="bgr16", padding=3, big_endian=True)),
    "png": _compressed_as("bgr8", ".png", "bgr8; png compressed bgr8"),
    "png16": _compressed_as("bgr16", ".png", "rgb16; png compressed bgr16"),
    "tiff": _compressed_as("bgr8", ".tiff", "rgb8; tiff compressed bgr8"),
    "jpeg_of_cv_bridge": _compressed_as("bgr8", ".jpg", "jpg"),
    "jpeg_stored_as_rgb": _compressed_as("rgb8", ".jpg", "rgb8; jpeg compressed "),
    "jpeg_mono": _compressed_as("mono8", ".jpg", "mono8; jpeg compressed "),
    "png_bayer": _compressed_as("bayer_grbg8", ".png", "bayer_grbg8; png compressed "),
    "plumb_bob": partial(distorted, model="plumb_bob", terms=BARREL),
    "pincushion": partial(distorted, model="plumb_bob", terms=(0.12, 0.0, 0.0, 0.0)),
    "rational_polynomial": partial(distorted, model="rational_polynomial", terms=(0.3, 0.05, 0, 0, 0, 0.55, 0.1, 0.01)),
    "equidistant": partial(distorted, model="equidistant", terms=(0.03, -0.01, 0.0, 0.0)),
    "rectified_by_topic": partial(rectified, topic="/camera/image_rect_color"),
    "rectified_by_setting": partial(rectified, topic="/camera/image", rectified=True),
    "binning": partial(windowed, binning=2, margin=0.0),
    "roi": partial(windowed, binning=1, margin=0.05),
    "roi_and_binning": partial(windowed, binning=2, margin=0.05),
    "downscaled": downscaled,
    "portrait": partial(rolled, quarters=1),
    "upside_down": partial(rolled, quarters=2),
    "body_frame": body_frame,
    "two_cameras": two_cameras,
    "calibration_file": calibration_file,
    "sqlite": partial(stored, sqlite=True),
    "zstd_file": partial(stored, sqlite=True, compression="FILE"),
    "zstd_message": partial(stored, compression="MESSAGE"),
    "zstd_chunks": partial(stored, compression="STORAGE"),
    "bare_mcap": partial(stored, bare="file"),
    "bare_db3": partial(stored, bare="file", sqlite=True),
    "no_metadata": partial(stored, bare="folder"),
    "split": split,
    "ros1": ros1,
    "namespaced": namespaced,
    "no_map_frame": no_map_frame,
    "images_first": partial(reordered, shuffle=False),
    "shuffled": partial(reordered, shuffle=True),
    "with_depth": with_depth,
    **{name: partial(photo_set, write=write) for name, write in photo_forms.WRITERS.items()},
}


def write_form(name, drive, folder):
    folder.mkdir(parents=True)
    return FORMS[name](drive, folder)


if __name__ == "__main__":
    plain = Drive(sys.argv[1])
    for form_name in sys.argv[3:] or FORMS:
        form = write_form(form_name, plain, Path(sys.argv[2], form_name))
        print(json.dumps({"form": form_name, "input": str(form.path), "source": form.settings}))
