"""A trinary Nav2 map, read as its map server reads it."""

from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, Field

from polylayout_ros.config import validated
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, Grid
from polylayout_ros.sources.documents import read_yaml


class _Description(BaseModel, allow_inf_nan=False):
    image: Path
    resolution: float = Field(gt=0)
    origin: tuple[float, float, float]
    negate: bool
    occupied_thresh: float
    free_thresh: float


def read_nav2_map(path: Path) -> Grid:
    description = validated(_Description, read_yaml(path), str(path))
    image, (x, y, yaw) = path.parent / description.image, description.origin
    if yaw:
        raise InputError(f"{path}: the yaw of its origin must be 0, as Nav2 ignores it")
    if (pixels := cv2.imread(str(image), cv2.IMREAD_GRAYSCALE)) is None:
        raise InputError(f"{image}, which {path} names, is missing or is not an image")
    occupancy = (pixels if description.negate else 255 - pixels)[::-1] / 255
    kinds = [occupancy >= description.occupied_thresh, occupancy <= description.free_thresh]
    return Grid(np.select(kinds, [OCCUPIED, FREE], UNKNOWN).astype(np.int8), (x, y), description.resolution)
