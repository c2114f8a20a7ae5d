"""Equirectangular images: cutting pinhole views from them, and finding which way the building stands.

A panorama's frame has x through the image's centre, y to the left and z through its top. The aligned frame has the same
origin, with z truly up and x along the walls that are nearest to the image's centre.
"""

import cv2
import numpy as np
import torch

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import aimed, yaw_rotation
from polylayout_ros.perception.segments import detect_segments
from polylayout_ros.solver.orientation import find_axes, quarter_wrapped

WIDTH = 1024  # Pixels; larger images are shrunk to this.
_LINE_CAMERA = Camera(384, 384, 163, 163, 191.5, 191.5)
_LINE_VIEWS = np.array([aimed(np.zeros(3), turn * np.pi / 2)[:3, :3] for turn in range(4)])
_SEGMENTS = 100


def directions(azimuth: Array, elevation: Array) -> Array:
    """Unit rays (E, A, 3) for every pair of A azimuths and E elevations."""
    across = np.cos(elevation)[:, None]
    parts = across * np.cos(azimuth), across * np.sin(azimuth), np.sin(elevation)[:, None]
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def sample(image: Array, rays: Array) -> Array:
    """The image's colours along rays (rows, columns, 3) in the panorama's frame."""
    x, y, z = np.moveaxis(rays.astype(np.float32), -1, 0)
    height, width = image.shape[:2]
    column = (0.5 - np.arctan2(y, x) / (2 * np.pi)) * width - 0.5
    row = (0.5 - np.arctan2(z, np.hypot(x, y)) / np.pi) * height - 0.5
    return cv2.remap(image, column, row.clip(0, height - 1), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def crop(image: Array, camera: Camera, panorama_from_camera: Array) -> Array:
    return sample(image, camera.pixel_rays() @ panorama_from_camera.T)


@torch.inference_mode()
def straighten(image: Array) -> Array | None:
    """aligned_from_panorama (3, 3), from vanishing points; None if the image has no edge at all."""
    segments = np.array(
        [detect_segments(crop(image, _LINE_CAMERA, view), _LINE_CAMERA, _SEGMENTS) for view in _LINE_VIEWS]
    )
    if not segments.any():
        return None
    starts = np.array([yaw_rotation(yaw) for yaw in np.radians(np.arange(0, 90, 15))])
    return nearest_alignment(find_axes(segments, _LINE_VIEWS, starts)[0])


def nearest_alignment(axes: Array) -> Array:
    """From the building's axes in the panorama's frame, as rows in any order, to aligned_from_panorama."""
    vertical = np.abs(axes[:, 2]).argmax()
    up, side = axes[vertical] * np.sign(axes[vertical, 2]), axes[vertical - 1]
    level_from_panorama = np.array([side, np.cross(up, side), up])
    heading = np.arctan2(level_from_panorama[1, 0], level_from_panorama[0, 0])
    return yaw_rotation(float(quarter_wrapped(heading) - heading)) @ level_from_panorama
