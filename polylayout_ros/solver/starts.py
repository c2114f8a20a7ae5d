"""First polygons that need only the cameras' positions (sections 3.4 and 5.2 of the paper)."""

import numpy as np
import shapely

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Outline

HULL_MARGIN = 3.0
CIRCLE_MARGIN = 1.0


def hull(cameras: Array) -> Outline:
    """The concave hull of positions (V, 2), grown and traced in cells of one metre."""
    shape = shapely.concave_hull(shapely.multipoints(cameras), ratio=0.5).buffer(HULL_MARGIN)
    left, bottom, right, top = shape.bounds
    xs, ys = np.arange(left, right + 1), np.arange(bottom, top + 1)
    inside = shapely.contains_xy(shape, xs[:-1] + 0.5, ys[:-1, None] + 0.5)
    return manhattan.from_cells(inside, xs, ys)[:1]


def cuboid(cameras: Array) -> Outline:
    return (np.concatenate([cameras.max(0) + HULL_MARGIN, cameras.min(0) - HULL_MARGIN]),)


def circle(cameras: Array) -> Outline:
    """A staircase through four points on each quarter of a circle round the cameras."""
    centre = cameras.mean(0)
    radius = np.linalg.norm(cameras - centre, axis=1).max() + CIRCLE_MARGIN
    angle = (np.arange(4) + 0.5) * np.pi / 8
    half = radius * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return manhattan.from_polygon(shapely.union_all(shapely.box(*(centre - half).T, *(centre + half).T)))


FROM_CAMERAS = {"hull": hull, "cuboid": cuboid, "circle": circle}
