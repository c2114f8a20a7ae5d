"""COLMAP models, text or binary."""

from pathlib import Path
from typing import Any

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import inverse, rigid
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.lens import Lens
from polylayout_ros.sources.photos import Photo, in_name_order

MODEL_FOLDERS = ("sparse", "sparse/0", "colmap/sparse/0", ".")
RADIAL_MODELS = {"SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV"}
FISHEYE_MODELS = {"SIMPLE_FISHEYE", "FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE", "OPENCV_FISHEYE"}


def find_model(folder: Path) -> Path | None:
    models = [folder / name for name in MODEL_FOLDERS]
    return next(
        (model for model in models if any((model / f"cameras.{kind}").exists() for kind in ("bin", "txt"))), None
    )


def read_colmap(folder: Path, model: Path) -> list[Photo]:
    import pycolmap  # Slow to import, and bags do not need it.

    try:
        reconstruction = pycolmap.Reconstruction(str(model))
        lenses = {camera_id: _lens(camera) for camera_id, camera in reconstruction.cameras.items()}
    except (ValueError, RuntimeError, IndexError, MemoryError, Unusable) as error:
        raise InputError(f"cannot read the COLMAP model in {model}: {' '.join(str(error).split())}") from None
    photos = []
    for image in reconstruction.images.values():
        pose = image.cam_from_world().matrix() if image.has_pose else None
        world_from_camera = None if pose is None else inverse(rigid(pose[:, :3], pose[:, 3]))
        name = image.name.replace("\\", "/")
        photos.append(Photo(name, folder / "images" / name, lenses[image.camera_id], world_from_camera))
    return in_name_order(photos)


def _lens(camera: Any) -> Lens:
    model = camera.model.name
    if model not in RADIAL_MODELS | FISHEYE_MODELS:
        raise ValueError(f"the camera model {model} is not supported; run `colmap image_undistorter` first")
    values = dict(zip(camera.params_info.split(", "), camera.params.tolist(), strict=True))
    values.setdefault("k1", values.get("k", 0.0))
    names = "k1 k2 k3 k4" if model in FISHEYE_MODELS else "k1 k2 p1 p2 k3 k4 k5 k6"
    # COLMAP puts the first pixel's centre at (0.5, 0.5).
    cx, cy = values["cx"] - 0.5, values["cy"] - 0.5
    pinhole = Camera(camera.width, camera.height, camera.focal_length_x, camera.focal_length_y, cx, cy)
    return Lens(pinhole, tuple(values.get(name, 0.0) for name in names.split()), model in FISHEYE_MODELS)
