"""H.264 and H.265 topics, decoded into images.

A picture depends on the packets before it, so each packet is decoded as it comes. Only the conversion to RGB waits
for a keyframe of the mapper's, and a video topic takes no more memory than a raw one.
"""

import re
from dataclasses import dataclass
from itertools import count
from threading import Lock
from types import SimpleNamespace
from typing import Any

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.threads import decoding_threads
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.pixels import check_size, format_of, to_rgb

VIDEO_TYPES = {  # With their fields, since a bag need not hold them.
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp\nstring frame_id\n"
    "uint8[] data\nstring format",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header\nint32 width\nint32 height\n"
    "string encoding\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}
# Publishers give the codec's name or the encoder's, such as libx264 or hevc_nvenc.
CODECS = {"h264": r"[hx]\.?264|\bavc", "hevc": r"[hx]\.?265|hevc"}
CODEC_NAMES = {"h264": "H.264", "hevc": "H.265"}
MOST_HELD = 32  # Packets. No decoder holds back so many pictures to put them in order.
_CONVERTING = Lock()  # A picture keeps its converter, and both the mapper and the debug image may ask for it.


@dataclass(frozen=True, eq=False)
class VideoImage:
    """What became of one packet."""

    header: Any
    picture: Any  # An av.VideoFrame; or the Unusable that says why there is none.
    layout: str = ""  # The ROS encoding of a single channel that was stored as luma, or empty.

    def size(self) -> tuple[int, int]:
        if isinstance(self.picture, Unusable):
            raise self.picture
        check_size(self.picture.width, self.picture.height)
        return self.picture.width, self.picture.height

    @property
    def nbytes(self) -> int:
        return 0 if isinstance(self.picture, Unusable) else sum(plane.buffer_size for plane in self.picture.planes)

    def rgb(self) -> Array:
        if not self.layout:
            with _CONVERTING:
                return self.picture.to_ndarray(format="rgb24", threads=1)
        luma = self.picture.planes[0]
        return to_rgb(np.frombuffer(luma, np.uint8).reshape(-1, luma.line_size)[:, : luma.width], self.layout)


def header_of(msg: Any) -> Any:
    return msg.header if hasattr(msg, "header") else SimpleNamespace(stamp=msg.timestamp, frame_id=msg.frame_id)


def is_video(msg: Any) -> bool:
    return hasattr(msg, "timestamp") or hasattr(msg, "pts") or _codec(msg) is not None


def _codec(msg: Any) -> str | None:
    return next((codec for codec, pattern in CODECS.items() if re.search(pattern, format_of(msg).lower())), None)


class VideoTopics:
    """Give it each camera's messages in the order of publishing, which need not be that of their stamps."""

    def __init__(self) -> None:
        self._decoders: dict[str, _Decoder] = {}  # By topic.

    def images(self, msg: Any, topic: str) -> list[Any]:
        """A still image as it is; for a packet, a VideoImage for each picture that is now decoded or given up."""
        if not is_video(msg):
            return [msg]
        name, codec = format_of(msg), _codec(msg)
        if codec is None:
            advice = f"{topic} is video in the format '{name}', which is not supported; use H.264, H.265 or images"
            return [VideoImage(header_of(msg), Unusable("unknown encoding", advice))]
        if topic not in self._decoders or self._decoders[topic].codec != codec:
            # ffmpeg_image_transport writes "codec;pixel format;the encoder's input;the camera's encoding".
            single = re.match(r"[^;]*;(?:nv12|yuv420p);(mono|bayer_[rgb]{4})8", name)
            self._decoders[topic] = _Decoder(codec, topic, single[1] if single else "")
        return self._decoders[topic].decode(msg)

    def flush(self, topic: str) -> list[VideoImage]:
        """The pictures that are still held at the end of a topic."""
        return self._decoders.pop(topic).decode(None) if topic in self._decoders else []


class _Decoder:
    def __init__(self, codec: str, topic: str, layout: str) -> None:
        import av  # Slow to import, and few cameras need it.

        self.codec, self._av, self._layout = codec, av, layout
        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.thread_count = decoding_threads()
        self._numbers = count()
        self._held: dict[int, Any] = {}  # The header of each packet whose picture is yet to come, by its number.
        self._has_key_frame = False
        self._advice = (
            f"{topic} is {CODEC_NAMES[codec]} video, which decodes only from a key frame on, so a few drops at the "
            "start are normal; otherwise have the encoder send key frames with their headers, or use raw or JPEG images"
        )

    def decode(self, msg: Any) -> list[VideoImage]:
        """None ends the stream."""
        number = next(self._numbers)
        if msg is not None:
            self._held[number] = header_of(msg)
        images = []
        for picture in self._pictures(msg, number):
            if picture.key_frame:
                images += self._give_up(before=picture.pts)
            self._has_key_frame = (self._has_key_frame or picture.key_frame) and not picture.is_corrupt
            if self._has_key_frame and picture.pts in self._held:
                images.append(VideoImage(self._held.pop(picture.pts), picture, self._layout))
        return images + self._give_up(before=number if msg is None else number - MOST_HELD)

    def _pictures(self, msg: Any, number: int) -> list[Any]:
        packet = None
        if msg is not None:
            packet = self._av.Packet(bytes(msg.data) or b"\0")  # An empty one would end the stream.
            packet.pts = number
        try:
            return self._context.decode(packet)
        except self._av.FFmpegError:
            self._has_key_frame = False
            return []

    def _give_up(self, before: int) -> list[VideoImage]:
        lost = [self._held.pop(number) for number in list(self._held) if number < before]
        return [VideoImage(header, Unusable("no key frame", self._advice)) for header in lost]
