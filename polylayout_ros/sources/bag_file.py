"""Reading the few message types that mapping needs from ROS 2 and ROS 1 bags."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from polylayout_ros.errors import InputError

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
SUFFIXES = (".mcap", ".db3", ".bag")


class Entry(NamedTuple):
    topic: str
    msg: Any
    size: int  # Bytes.


def bag_parts(path: Path) -> list[Path]:
    """What to open for the bag at `path`; empty if it is not a bag."""
    if path.name == "metadata.yaml":
        return [path.parent]
    if not path.is_dir():
        return [path] if path.suffix in SUFFIXES else []
    if (path / "metadata.yaml").exists():
        return [path]
    # A recorder that is killed leaves its files without metadata.yaml, and ROS 1 never writes one.
    if files := sorted(file for file in path.iterdir() if file.suffix in SUFFIXES and not file.name.startswith(".")):
        return files
    inner = sorted(file.parent for file in path.glob("*/metadata.yaml"))
    if len(inner) > 1:
        raise InputError(f"{path} holds several bags; choose one of {', '.join(bag.name for bag in inner)}")
    return inner


class BagFile(ExitStack):
    """An open bag, with one place to read from. Use it in a `with` block.

    The standard definitions decode it, so the bag needs none of its own, and its other types are never parsed.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        with self._reading(), ExitStack() as opened:
            self._readers: list[Any] = [
                opened.enter_context(rosbag1.Reader(part) if _is_ros1(part) else rosbag2.Reader(part))
                for part in bag_parts(path)
            ]
            self.push(opened.pop_all())
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for reader in self._readers:
            for connection in reader.connections:
                self.types[_absolute(connection.topic)] = connection.msgtype
                self.counts[_absolute(connection.topic)] += connection.msgcount

    def topics(self, types: Collection[str]) -> list[str]:
        """Those that hold messages of one of the types."""
        return sorted(topic for topic, msgtype in self.types.items() if msgtype in types and self.counts[topic])

    def read(self, topics: Collection[str], containing: bytes = b"") -> Iterator[Entry]:
        """Messages in the order of recording. `containing` skips, undecoded, those without these bytes."""
        parts = [_read_part(reader, topics, containing) for reader in self._readers]
        with self._reading():
            for _, entry in heapq.merge(*parts, key=lambda timed: timed[0]):
                yield entry

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A damaged file can fail in rosbags, SQLite or any of the decompressors.
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            cure = "if recording was cut short, try `mcap recover` or `ros2 bag reindex`"
            raise InputError(f"cannot read the bag {self.path}: {cause}; {cure}") from None


def _read_part(reader: Any, topics: Collection[str], containing: bytes) -> Iterator[tuple[int, Entry]]:
    connections = [connection for connection in reader.connections if _absolute(connection.topic) in topics]
    decode = _decoder(ros1=isinstance(reader, rosbag1.Reader))
    for connection, time, raw in reader.messages(connections) if connections else ():
        if not containing or containing in bytes(raw):
            yield time, Entry(_absolute(connection.topic), decode(raw, connection.msgtype), len(raw))


@cache
def _decoder(ros1: bool) -> Any:
    if not ros1:
        return get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
    store = get_typestore(Stores.ROS1_NOETIC)
    for name in TF_TYPES:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store.deserialize_ros1


def _is_ros1(part: Path) -> bool:
    return part.suffix == ".bag" and not part.is_dir()


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")
