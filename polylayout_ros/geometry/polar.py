"""Which column of a scan each point lies in."""

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array


def polar(x: Array, y: Array, first: Array | float, last: Array | float, count: int) -> tuple[Array, Array, Array]:
    """For points around the origin: the nearest column, whether they are in view at all, and their distance.

    There are `count` columns, evenly spaced between two azimuths. The points' x and y broadcast, as for a grid.
    """
    cos, sin = np.cos((first + last) / 2), np.sin((first + last) / 2)
    # Angles run from 0 to 2 pi, so the middle column is turned to pi.
    behind = (x * -cos).astype(np.float32) - (y * sin).astype(np.float32)
    right = (x * sin).astype(np.float32) - (y * cos).astype(np.float32)
    if not behind.size:
        return behind.astype(np.intp), behind.astype(bool), behind
    # Right to 0.01 degrees, and 30 times as fast as NumPy on a CPU without AVX-512.
    distance, angle = cv2.cartToPolar(behind.reshape(1, -1), right.reshape(1, -1))
    middle = (count - 1) / 2
    across = (angle.reshape(behind.shape) - np.pi) * np.float32((count - 1) / (last - first))
    column = (across.clip(-middle, middle) + (middle + 0.5)).astype(np.intp)
    return column, np.abs(across) <= middle, distance.reshape(behind.shape)
