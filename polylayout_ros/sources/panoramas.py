"""Folders of equirectangular images, and the poses.json that goes with them."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.threads import decoding_threads
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.full_sphere import levelled, padded
from polylayout_ros.sources.gpano import Area, read_tags, tagged_area, tagged_tilt
from polylayout_ros.sources.photos import name_order, photo_size
from polylayout_ros.sources.pixels import decode_file
from polylayout_ros.sources.projections import THUMBNAIL_WIDTH, is_photograph, other_projection, thumbnail

POSES = "poses.json"
SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
NARROWEST = 512  # Pixels.
MOST_PANORAMAS = 150
# Degrees that a partial panorama must cover. With less height, rooms come out merged or too large.
LEAST_AROUND, LEAST_BELOW, LEAST_ABOVE = 345, 40, 30
CAMERA_HEIGHTS, CEILING_HEIGHTS = (0.5, 2.5), (1.8, 8.0)  # Metres.
_RAW_SUFFIXES = (".insp", ".dng", ".heic", ".heif", ".avif", ".exr", ".hdr")
_EXPORT = "export it as one equirectangular image"
_SLOW_WIDTH = 4096  # Pixels, above which an image is slow to decode.
_MOST_THREADS = 4  # Each holds a whole image.


class _Header(NamedTuple):
    width: int
    height: int
    area: Area | None  # None if it has no tags that fit.

    @property
    def is_two_to_one(self) -> bool:
        return abs(self.width / self.height - 2) <= 0.02


def check_heights(camera: float | None, ceiling: float | None) -> None:
    if (camera is None) == (ceiling is None):
        raise InputError("give either --camera-height or --ceiling-height: it is the plan's only scale")
    for what, metres, (lowest, highest) in (("camera", camera, CAMERA_HEIGHTS), ("ceiling", ceiling, CEILING_HEIGHTS)):
        if metres is not None and not lowest <= metres <= highest:
            raise InputError(f"the {what}'s height must be {lowest} to {highest} metres, not {metres:g}")


def find_panoramas(folder: Path) -> list[Path]:
    """The images of a folder, or of its `images`, in name order. Any that is no panorama is refused."""
    paths, to_decode = _image_files(folder), dict[Path, _Header]()
    for path in paths:
        header = _checked_header(path)
        # Large images with the same size and tags were exported alike, so the first stands for all.
        if not (header.area and header.width > _SLOW_WIDTH and header in to_decode.values()):
            to_decode[path] = header
    with ThreadPoolExecutor(min(_MOST_THREADS, decoding_threads())) as pool:
        list(pool.map(_check_pixels, to_decode, to_decode.values()))
    return paths


def load_panorama(path: Path, width: int) -> Array:
    """The full sphere as RGB bytes (width / 2, width, 3), black where nothing was captured.

    If its tags give a large tilt, it is turned upright; the centre keeps its heading.
    """
    size, tags = photo_size(path), read_tags(path)
    # Twice the width, so that it is the filter of `padded` that decides the sharpness.
    sphere = padded(_decode(path, 2 * width), tagged_area(tags, *size) or Area(), width)
    return levelled(sphere, tagged_tilt(tags))


def _image_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    folder = folder / "images" if (folder / "images").is_dir() else folder
    files = sorted(folder.glob("[!.]*"), key=lambda path: name_order(path.name))
    paths = [path for path in files if path.suffix.lower() in SUFFIXES]
    for path in files:
        if path.suffix.lower() in _RAW_SUFFIXES and path.stem not in {other.stem for other in paths}:
            raise InputError(f"{path} cannot be read: export it as an equirectangular JPEG or PNG")
    if not paths:
        raise InputError(f"{folder} holds no image ({', '.join(SUFFIXES)})")
    if len(paths) > MOST_PANORAMAS:
        raise InputError(f"{folder} has {len(paths)} images, past the limit of {MOST_PANORAMAS}; map it in parts")
    return paths


def _checked_header(path: Path) -> _Header:
    (width, height), tags = photo_size(path), read_tags(path)
    if (projection := tags.get("ProjectionType", "equirectangular")).lower() != "equirectangular":
        raise InputError(f"{path} is tagged with the projection {projection!r}: {_EXPORT}")
    header = _Header(width, height, tagged_area(tags, width, height))
    if header.area:
        _check_area(path, header.area)
    elif not header.is_two_to_one:
        _check_pixels(path, header)  # They may tell the cause better.
        cure = "its GPano tags do not fit it" if "FullPanoWidthPixels" in tags else "move it out of the folder"
        raise InputError(
            f"{path} is {width} x {height}, so it is not a 360 x 180 degree panorama, "
            f"which is twice as wide as it is high: {cure}"
        )
    if width < NARROWEST:
        raise InputError(f"{path} is only {width} pixels wide, and a panorama needs at least {NARROWEST}")
    return header


def _check_pixels(path: Path, header: _Header) -> None:
    grey, aspect = thumbnail(_decode(path, THUMBNAIL_WIDTH)), header.width / header.height
    is_whole = header.area is None or header.area.height > 0.99
    if is_whole and (kind := other_projection(grey, aspect)):
        raise InputError(f"{path} is {kind}: {_EXPORT}")
    if header.area is None and header.is_two_to_one and is_photograph(grey):
        raise InputError(
            f"{path} seems to be an ordinary photograph, as its left and right edges do not meet: "
            "move it out of the folder"
        )


def _check_area(path: Path, area: Area) -> None:
    if (degrees := 360 * area.width) < LEAST_AROUND:
        raise InputError(f"{path} covers {degrees:.0f} of 360 degrees: a panorama must go all the way round")
    top, bottom = 90 - 180 * area.top, 90 - 180 * (area.top + area.height)
    if bottom > -LEAST_BELOW or top < LEAST_ABOVE:
        raise InputError(
            f"{path} reaches from {bottom:+.0f} to {top:+.0f} degrees of elevation: to show the walls and their foot, "
            f"it must reach from {-LEAST_BELOW:+} to {LEAST_ABOVE:+}"
        )


def _decode(path: Path, least_width: int) -> Array:
    """RGB bytes. A large JPEG is shrunk as it is decoded, which is several times as fast."""
    try:
        with Image.open(path) as image:
            if image.format in ("JPEG", "MPO") and image.width >= 2 * least_width:
                image.draft("RGB", (least_width, 1))
                return np.asarray(image.convert("RGB"))
        return decode_file(np.fromfile(path, np.uint8))
    except (Unusable, OSError):
        raise InputError(f"{path}: the image is damaged or cut short, and cannot be decoded") from None


def read_pose_file(folder: Path) -> dict[str, Array]:
    """world_from_camera (4, 4) by image name. The camera's optical axis goes through the image's centre."""
    try:
        return {
            name: np.reshape(pose, (4, 4)).astype(float)
            for name, pose in json.loads((folder / POSES).read_bytes()).items()
        }
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{folder / POSES} must be JSON with a 4 x 4 matrix for each image's name") from None


def read_poses(folder: Path) -> dict[str, Array]:
    """Those of a folder of panoramas, each of which must have one."""
    poses = read_pose_file(folder)
    for path in _image_files(folder):
        if path.name not in poses:
            raise InputError(f"{folder / POSES} has no pose for {path.name}")
    return poses
