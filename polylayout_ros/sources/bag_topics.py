"""Which topics of a bag to read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from polylayout_ros.errors import InputError
from polylayout_ros.sources.bag_file import IMAGE_TYPES, INFO_TYPES, TF_TYPES, BagFile, Entry
from polylayout_ros.sources.calibration import is_rectified_topic
from polylayout_ros.sources.pixels import is_depth
from polylayout_ros.sources.settings import SourceSettings

NOT_A_PHOTO = re.compile(r"(^|[/_])(depth|disparity|confidence)(?!_?cam)|^/(.*/)?polylayout/")
INFRARED = re.compile(r"(^|[/_])(ir|infra\d?|infrared)($|[/_])")


@dataclass(frozen=True)
class Topics:
    cameras: dict[str, str | None]  # Each image topic's CameraInfo topic.
    tf: list[str]
    tf_static: list[str]


def choose_topics(bag: BagFile, settings: SourceSettings) -> Topics:
    images = [_named(bag, name, IMAGE_TYPES) for name in settings.image_topics] or [_only_camera(bag)]
    cameras = {image: None if settings.calibration_file else _info_topic(bag, image) for image in images}
    if settings.tf_topics:
        named = [_named(bag, name, TF_TYPES) for name in settings.tf_topics]
        static = [topic for topic in named if topic.endswith("static")]
        return Topics(cameras, [topic for topic in named if topic not in static], static)
    moving, static = (_tf_topics(bag, images[0], is_static) for is_static in (False, True))
    if not moving and not static:
        raise InputError(f"{bag.path} has no TF, so the images have no poses; record /tf and /tf_static too")
    return Topics(cameras, moving, static)


def _named(bag: BagFile, name: str, types: tuple[str, ...]) -> str:
    topic, present = "/" + name.strip().strip("/"), bag.topics(types)
    for candidate in (topic, f"{topic}/compressed"):
        if candidate in present:
            return candidate
    raise InputError(f"{bag.path} has no such topic as {topic}; of that type it has {', '.join(present) or 'none'}")


def _only_camera(bag: BagFile) -> str:
    images = bag.topics(IMAGE_TYPES)
    photos = [topic for topic in images if not any(is_depth(entry.msg) for entry in _first(bag, topic))]
    if not photos:
        raise InputError(f"{bag.path} has no camera images" + (f", only depth: {', '.join(images)}" if images else ""))
    # Names only break ties: a colour topic may well be /depth_camera/image_raw.
    for unlikely in (NOT_A_PHOTO, INFRARED):
        photos = [topic for topic in photos if not unlikely.search(topic)] or photos
    with_info = {_namespace(topic) for topic in bag.topics(INFO_TYPES)}
    photos = [topic for topic in photos if _namespace(topic) in with_info] or photos
    if len({_stream_name(topic) for topic in photos}) > 1:
        raise InputError(
            f"{bag.path} has several cameras: {', '.join(photos)}; list one or more in the setting image_topics"
        )
    # What is left are forms of one stream. Take the fullest, then colour, then rectified, then uncompressed.
    most = max(bag.counts[topic] for topic in photos)
    full = [topic for topic in photos if bag.counts[topic] >= 0.9 * most]
    return max(full, key=lambda topic: ("color" in topic, is_rectified_topic(topic), -len(topic)))


def _first(bag: BagFile, topic: str) -> Iterator[Entry]:
    return islice(bag.read([topic]), 1)


def _stream_name(topic: str) -> str:
    """The same for a topic, its compressed form, and what image_proc makes of it."""
    return re.sub(r"/image(_raw|_rect|_color|_mono)*$", "/image", topic.removesuffix("/compressed"))


def _namespace(topic: str) -> PurePosixPath:
    return PurePosixPath(topic.removesuffix("/compressed")).parent


def _info_topic(bag: BagFile, image: str) -> str:
    infos = bag.topics(INFO_TYPES)
    candidates = [topic for topic in infos if _namespace(topic) == _namespace(image)]
    if len(candidates) > 1:  # As in /stereo/left_image and /stereo/left_camera_info.
        matching = [topic for topic in candidates if image.startswith(re.sub(r"(camera_)?info$", "", topic))]
        candidates = sorted(matching, key=len)[-1:]
    if not candidates:  # The topics were remapped apart, but their frames still match.
        frames = {entry.msg.header.frame_id for entry in _first(bag, image)}
        candidates = [topic for topic in infos if {entry.msg.header.frame_id for entry in _first(bag, topic)} == frames]
    if len(candidates) != 1:
        found = f"none of {', '.join(infos)} is plainly its own" if infos else "record it"
        raise InputError(f"{bag.path} has no CameraInfo for {image}: {found}, or set calibration_file")
    return candidates[0]


def _tf_topics(bag: BagFile, image: str, static: bool) -> list[str]:
    """The TF topic nearest above the camera, since the robots in one bag often share frame names."""
    topics = [topic for topic in bag.topics(TF_TYPES) if topic.endswith("static") == static]
    for namespace in PurePosixPath(image).parents:
        if (own := str(namespace / ("tf_static" if static else "tf"))) in topics:
            return [own]
    if len(topics) > 1:
        raise InputError(f"{bag.path} has several TF topics: {', '.join(topics)}; list the camera's in tf_topics")
    return topics
