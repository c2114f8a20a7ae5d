"""Video files, and which of their frames are worth a pose."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.threads import decoding_threads
from polylayout_ros.sources.pixels import decode_file

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".3gp", ".mts", ".ts", ".mpg", ".wmv", ".flv", ".ogv")
WALK = "walk.mp4"
LONG_SIDE = 640  # Pixels. Neither the features nor the network gain from more.
FLOW_SIDE = 160
# The view has changed enough once it has panned, or been deformed, by these shares of the image's long side.
PAN, DEFORMATION = 0.16, 0.05
EARLIEST = 0.6  # The sharpest frame is taken from this share of that change on.
LONGEST_WAIT = 0.7  # Seconds. A bare corridor shows little motion.


@dataclass(frozen=True, eq=False)
class Still:
    """An image that has no pose yet."""

    name: str  # Its file's, or its frame's number from 0.
    seconds: float | None  # From the start of its video.
    image: Array  # (height, width, 3) RGB bytes, upright and at most LONG_SIDE.


class Packed(NamedTuple):
    """An image, compressed so that a long walk's fit in memory."""

    jpeg: Array
    size: tuple[int, int]  # Width and height.

    @classmethod
    def of(cls, image: Array) -> "Packed":
        return cls(cv2.imencode(".jpg", image[..., ::-1])[1], (image.shape[1], image.shape[0]))

    def unpack(self) -> Array:
        return decode_file(self.jpeg)

    def turned(self, quarters: int) -> "Packed":
        """Anticlockwise."""
        return Packed.of(np.rot90(self.unpack(), quarters)) if quarters else self


class _Candidate(NamedTuple):
    still: Still
    flow: Array  # (rows, columns, 2) since the last frame that was taken.
    sharpness: float


def reduced_size(width: int, height: int, long_side: int = LONG_SIDE) -> tuple[int, int]:
    shrink = min(1.0, long_side / max(width, height))
    return round(width * shrink), round(height * shrink)


def count_frames(path: Path) -> int:
    with _opened(path) as container:
        return container.streams.video[0].frames or sum(packet.size > 0 for packet in container.demux(video=0))


def read_video(path: Path, notes: dict[str, str]) -> Iterator[Still]:
    """Every frame, as a player shows it. A file that is cut short gives what it has, and a note."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        scaler, threads = VideoReformatter(), decoding_threads()  # A frame's own scaler would start its threads anew.
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        pixel_aspect, number, start = stream.sample_aspect_ratio or 1, -1, (container.start_time or 0) / av.time_base
        try:
            for number, frame in enumerate(container.decode(stream)):
                width, height = reduced_size(round(frame.width * pixel_aspect), frame.height)
                image = scaler.reformat(
                    frame, width, height, "rgb24", interpolation="AREA", threads=threads
                ).to_ndarray()
                seconds = None if frame.time is None else frame.time - start
                yield Still(str(number), seconds, np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90))))
        except av.FFmpegError as error:
            notes["video"] = f"only its first {number + 1} frames can be decoded: {error.strerror}"
    if number < 0:
        raise InputError(f"{path}: no frame of its {stream.codec_context.name} video can be decoded")


def sharp_frames(stills: Iterable[Still]) -> Iterator[Still]:
    """Few enough to be quick, but with much of each view in the next."""
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    waiting: list[_Candidate] = []
    before, flow, taken_at = None, np.zeros(0), 0.0

    def change(each: _Candidate) -> float:
        pan = each.flow.mean((0, 1))
        deformation = np.linalg.norm(each.flow - pan, axis=2).mean()
        waited = ((each.still.seconds or 0) - taken_at) / LONGEST_WAIT
        return max(float(np.linalg.norm(pan) / PAN + deformation / DEFORMATION) / FLOW_SIDE, waited)

    for still in stills:
        grey = cv2.cvtColor(still.image, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, reduced_size(grey.shape[1], grey.shape[0], FLOW_SIDE), interpolation=cv2.INTER_AREA)
        if before is None or before.shape != small.shape:
            before, flow, waiting, taken_at = small, np.zeros((*small.shape, 2), np.float32), [], still.seconds or 0
            yield still
            continue
        flow, before = flow + optical_flow.calc(before, small, None), small  # type: ignore[call-overload]
        waiting.append(_Candidate(still, flow, cv2.norm(cv2.Laplacian(grey, cv2.CV_16S))))
        while waiting and change(waiting[-1]) > 1:
            ready = [each for each in waiting[:-1] if change(each) > EARLIEST] or waiting[-2:][:1]
            best = max(ready, key=lambda each: each.sharpness)
            later = waiting[[each.still for each in waiting].index(best.still) + 1 :]
            waiting = [each._replace(flow=each.flow - best.flow) for each in later]
            flow, taken_at = flow - best.flow, best.still.seconds or 0
            yield best.still
    yield from (each.still for each in waiting[-1:])


def _opened(path: Path) -> av.container.InputContainer:
    try:
        container = av.open(f"file:{path}")  # Else a name with a colon in it would be taken for a URL.
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be read as a video ({error.strerror}): was it copied whole?") from None
    if not container.streams.video:
        container.close()
        raise InputError(f"{path} has no video track")
    return container
