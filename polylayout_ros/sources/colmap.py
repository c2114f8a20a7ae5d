"""COLMAP models, text or binary."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import inverse
from polylayout_ros.sources.documents import read_rows
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.lens import Lens
from polylayout_ros.sources.photos import Photo, in_name_order
from polylayout_ros.sources.tf_buffer import Sample

MODEL_FOLDERS = ("sparse", "sparse/0", "colmap/sparse/0", ".")
RADIAL_MODELS = {"SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV"}
FISHEYE_MODELS = {"SIMPLE_FISHEYE", "FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE", "OPENCV_FISHEYE"}

# Cameras by id; and each image's name, camera id and camera_from_world.
_Model = tuple[dict[int, Any], list[tuple[str, int, Array]]]


def find_model(folder: Path) -> Path | None:
    models = [folder / name for name in MODEL_FOLDERS]
    return next(
        (model for model in models if any((model / f"cameras.{kind}").exists() for kind in ("bin", "txt"))), None
    )


def read_colmap(folder: Path, model: Path) -> list[Photo]:
    read = _read_binary if (model / "cameras.bin").exists() else _read_text
    try:
        cameras, images = read(model)
        lenses = {camera_id: _lens(camera) for camera_id, camera in cameras.items()}
    except (ValueError, RuntimeError, IndexError, MemoryError, Unusable) as error:
        raise InputError(f"cannot read the COLMAP model in {model}: {' '.join(str(error).split())}") from None
    photos = []
    for name, camera_id, camera_from_world in images:
        if camera_id not in lenses:
            raise InputError(f"{model}: {name} was taken by camera {camera_id}, which is not among the cameras")
        name = name.replace("\\", "/")
        photos.append(Photo(name, folder / "images" / name, lenses[camera_id], inverse(camera_from_world)))
    return in_name_order(photos)


def _read_binary(model: Path) -> _Model:
    import pycolmap  # Slow to import, and bags do not need it.

    reconstruction = pycolmap.Reconstruction(str(model))
    posed = [image for image in reconstruction.images.values() if image.has_pose]
    images = [(image.name, image.camera_id, image.cam_from_world().matrix()) for image in posed]
    return {camera_id: copy(camera) for camera_id, camera in reconstruction.cameras.items()}, images


def _read_text(model: Path) -> _Model:
    """pycolmap loses images that no line of points follows, which is how scripts often write them."""
    import pycolmap

    cameras, images = {}, []
    for number, line in read_rows(model / "cameras.txt"):
        with _expecting("ID MODEL WIDTH HEIGHT PARAMS...", model / "cameras.txt", number):
            camera_id, kind, width, height, *params = line.split()
            camera = pycolmap.Camera(model=kind, width=int(width), height=int(height), params=list(map(float, params)))
            cameras[int(camera_id)] = camera
    for number, line in read_rows(model / "images.txt"):
        fields = line.split(maxsplit=9)
        if line.rsplit(maxsplit=1)[-1].lstrip("-").isdigit() and len(line.split()) % 3 == 0:
            continue  # Points: X Y ID, over and over.
        with _expecting("ID QW QX QY QZ TX TY TZ CAMERA_ID NAME", model / "images.txt", number):
            w, x, y, z, *translation = map(float, fields[1:8])
            pose = Sample("camera", translation, (x, y, z, w))
            if fault := pose.fault():
                raise InputError(f"{model / 'images.txt'}, line {number}: {fault}")
            images.append((fields[9], int(fields[8]), pose.matrix()))
    return cameras, images


@contextmanager
def _expecting(fields: str, path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, TypeError):
        raise InputError(f"{path}, line {number}: expected {fields}") from None


def _lens(camera: Any) -> Lens:
    model = camera.model.name
    if model not in RADIAL_MODELS | FISHEYE_MODELS:
        raise ValueError(f"the camera model {model} is not supported; run `colmap image_undistorter` first")
    if not camera.verify_params():
        raise ValueError(f"the camera model {model} takes {camera.params_info}")
    values = dict(zip(camera.params_info.split(", "), camera.params.tolist(), strict=True))
    values.setdefault("k1", values.get("k", 0.0))
    names = "k1 k2 k3 k4" if model in FISHEYE_MODELS else "k1 k2 p1 p2 k3 k4 k5 k6"
    # COLMAP puts the first pixel's centre at (0.5, 0.5).
    cx, cy = values["cx"] - 0.5, values["cy"] - 0.5
    pinhole = Camera(camera.width, camera.height, camera.focal_length_x, camera.focal_length_y, cx, cy)
    return Lens(pinhole, tuple(values.get(name, 0.0) for name in names.split()), model in FISHEYE_MODELS)
