"""CameraInfo messages and calibration files."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from polylayout_ros.config import validated
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.sources.calibration_files import read_calibration_document
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.lens import Lens

# Drivers send any number of terms under any of the radial names, or under none.
RADIAL_MODELS = {"", "plumb_bob", "rational_polynomial", "radtan", "brown_conrady"}
FISHEYE_MODELS = {"equidistant", "fisheye", "kannala_brandt"}


@dataclass(frozen=True, eq=False)
class Calibration:
    lens: Lens
    frame: str  # The TF frame that CameraInfo names, if any.
    frame_from_camera: Array  # (4, 4): the identity, but for stereo cameras.
    base_from_camera: Array | None = None  # (4, 4), in RTAB-Map's files.
    imu_from_camera: Array | None = None  # (4, 4), in ORB-SLAM3's inertial settings.


def is_rectified_topic(topic: str) -> bool:
    return re.search(r"(^|[/_])rect(ified)?($|[/_])", topic) is not None


def from_camera_info(msg: Any, rectified: bool, image_topic: str) -> Calibration:
    """Read a sensor_msgs/CameraInfo of ROS 2 or of ROS 1, which has upper-case matrix names."""
    matrices = tuple(tuple(map(float, getattr(msg, name))) for name in ("dkrp" if hasattr(msg, "k") else "DKRP"))
    sizes, roi = (msg.width, msg.height, msg.binning_x, msg.binning_y), msg.roi
    window, frame = (roi.x_offset, roi.y_offset, roi.width, roi.height), msg.header.frame_id.lstrip("/")
    return _from_fields(matrices, sizes, window, msg.distortion_model, frame, rectified, image_topic)


@lru_cache(16)  # A driver sends the same with every image.
def _from_fields(
    matrices: tuple[tuple[float, ...], ...],
    sizes: tuple[int, ...],
    window: tuple[int, ...],
    model: str,
    frame: str,
    rectified: bool,
    image_topic: str,
) -> Calibration:
    values: dict[str, Any] = dict(zip("dkrp", map(list, matrices), strict=True))
    values.update(zip(("width", "height", "binning_x", "binning_y"), sizes, strict=True))
    roi = _Roi(**dict(zip(_Roi.model_fields, window, strict=True)))
    info = _Info.model_construct(roi=roi, distortion_model=model, **values)
    # A right camera that is stamped with the left one's frame has its baseline in P. So has an OAK-D's left camera,
    # which is where its frame says.
    return info.calibration(rectified, frame, has_offset=_is_left(frame) and not _is_left(image_topic))


def _is_left(name: str) -> bool:
    return re.findall(r"left|right|infra[12]", name)[-1:] in (["left"], ["infra1"])


def read_calibration(path: Path, rectified: bool) -> Calibration:
    """Read a file of camera_calibration, OpenCV, ORB-SLAM or RTAB-Map, or `ros2 topic echo` of a CameraInfo."""
    info = validated(_Info, read_calibration_document(path), str(path))
    try:
        return info.calibration(rectified)
    except Unusable as problem:
        raise InputError(f"{path}: {problem}") from None


def _matrix(file_key: str, message_key: str) -> AliasChoices:
    return AliasChoices(AliasPath(file_key, "data"), file_key, message_key, message_key.upper())


_Pose = Annotated[list[float], Field(min_length=12, max_length=16)]  # The rows of a 3 x 4 or 4 x 4 matrix.


class _Roi(BaseModel):
    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


class _Info(BaseModel):
    width: int = Field(validation_alias=AliasChoices("image_width", "width"))
    height: int = Field(validation_alias=AliasChoices("image_height", "height"))
    k: list[float] = Field(validation_alias=_matrix("camera_matrix", "k"), min_length=9, max_length=9)
    d: list[float] = Field(validation_alias=_matrix("distortion_coefficients", "d"))
    r: list[float] = Field([0.0] * 9, validation_alias=_matrix("rectification_matrix", "r"), min_length=9, max_length=9)
    p: list[float] = Field([0.0] * 12, validation_alias=_matrix("projection_matrix", "p"), min_length=12, max_length=12)
    # Some releases of camera_calibration call it camera_model.
    distortion_model: str = Field("", validation_alias=AliasChoices("distortion_model", "camera_model"))
    binning_x: int = 0
    binning_y: int = 0
    roi: _Roi = _Roi()
    base: _Pose | None = Field(None, validation_alias=_matrix("local_transform", "base_from_camera"))
    imu: _Pose | None = Field(None, validation_alias=_matrix("imu_from_camera", "imu_from_camera"))

    def calibration(self, rectified: bool, frame: str = "", has_offset: bool = False) -> Calibration:
        use_p = rectified and self.p[0] != 0
        fx, fy, cx, cy = [self.p[at] for at in (0, 5, 2, 6)] if use_p else [self.k[at] for at in (0, 4, 2, 5)]
        if not (fx > 0 and fy > 0 and self.width > 0 and self.height > 0):
            raise Unusable(
                "uncalibrated",
                "the camera is uncalibrated: its CameraInfo has no focal length or size; "
                "run camera_calibration, or set calibration_file",
            )
        if min(abs(cx / self.width - 0.5), abs(cy / self.height - 0.5)) > 0.15:
            raise Unusable(
                "wrong size",
                f"the principal point ({cx:.0f}, {cy:.0f}) is far from the middle of the {self.width} x {self.height} "
                "image, so the calibration is for another resolution; calibrate the camera in this mode",
            )
        camera = self._windowed(Camera(self.width, self.height, fx, fy, cx, cy))
        lens = Lens(camera) if rectified else self._distorting(camera)
        base, imu = (np.reshape([*pose[:12], 0, 0, 0, 1], (4, 4)) if pose else None for pose in (self.base, self.imu))
        return Calibration(lens, frame, self._frame_from_camera(use_p, has_offset), base, imu)

    def _windowed(self, full: Camera) -> Camera:
        """Crop to the region of interest and then bin, as image_geometry does."""
        roi, across, down = self.roi, max(self.binning_x, 1), max(self.binning_y, 1)
        width, height = (roi.width or full.width) // across, (roi.height or full.height) // down
        cx, cy = full.cx - roi.x_offset, full.cy - roi.y_offset
        return Camera(width, height, full.fx / across, full.fy / down, cx / across, cy / down)

    def _distorting(self, camera: Camera) -> Lens:
        model = self.distortion_model.strip().lower().replace(" ", "_")
        if model in FISHEYE_MODELS and not any(self.d[4:]):
            return Lens(camera, tuple(self.d[:4]), fisheye=True)
        if not any(self.d) or (model in RADIAL_MODELS and len(self.d) <= 14):
            return Lens(camera, tuple(self.d[:14]))
        raise Unusable(
            "unknown distortion",
            f"the distortion model '{self.distortion_model}' with {len(self.d)} terms is unknown; "
            "use plumb_bob, rational_polynomial or equidistant, or rectified images",
        )

    def _frame_from_camera(self, rectified: bool, has_offset: bool) -> Array:
        rectified_from_raw = np.reshape(self.r, (3, 3))
        if not abs(rectified_from_raw @ rectified_from_raw.T - np.eye(3)).max() < 1e-3:
            rectified_from_raw = np.eye(3)  # Drivers of single cameras leave R zero.
        baseline = -self.p[3] / self.p[0] if has_offset and self.p[0] > 0 else 0.0
        if rectified:
            return rigid(rectified_from_raw.T, rectified_from_raw[0] * baseline)
        return rigid(np.eye(3), rectified_from_raw[0] * baseline)
