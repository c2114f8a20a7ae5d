"""Furniture from above, in bands of height, so that a robot may fit under a table but not through its legs."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Obstacle
from polylayout_ros.geometry.manhattan import largest_piece
from polylayout_ros.geometry.poses import transform
from polylayout_ros.synth.assets import meshes
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.render.records import BOX, CLIMB, Seen

_BANDS = (CLIMB, 0.2, 0.4, 0.6, 0.9, 1.2, 2.0)  # Metres above the floor.
_CELL = 0.01


def furniture_footprints(building: Building) -> tuple[Obstacle, ...]:
    """In the world. A drop is among them, with heights below the floor."""
    solids, obstacles = building.scene.solids, []
    low, high = solids["low"][:, 2], solids["high"][:, 2]
    objects = solids[(solids["seen"] == Seen.OBJECT) & (low < _BANDS[-1]) & (high > CLIMB)]
    outlines = [each for solid in objects for each in (_box(solid) if solid["root"] == BOX else _mesh(solid))]
    for site in building.sites.values():
        outlines += [(np.array(shapely.box(*at).exterior.coords[:-1]), (-depth, 0.0)) for at, depth in site.drops]
    for outline, heights in outlines:
        polygon = transform(building.world_from_building, np.insert(outline, 2, 0, axis=1))[:, :2]
        obstacles.append(Obstacle(polygon.round(3), heights=(round(heights[0], 3), round(heights[1], 3))))
    return tuple(obstacles)


Outlines = Iterator[tuple[Array, tuple[float, float]]]


def _box(solid: np.void) -> Outlines:
    (left, bottom, low), (right, top, high) = solid["low"].tolist(), solid["high"].tolist()
    yield np.array([[left, bottom], [right, bottom], [right, top], [left, top]]), (low, high)


def _mesh(solid: np.void) -> Outlines:
    cos, sin = solid["cos"], solid["sin"]
    corners = meshes().corners(solid["root"]) / solid["inverse_size"] @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]
    corners += solid["origin"]
    lowest, highest = corners[..., 2].min(1), corners[..., 2].max(1)
    origin = corners[..., :2].min((0, 1)) - 2 * _CELL
    cells = np.rint((corners[..., :2] - origin) / _CELL).astype(np.int32)
    for low, high in pairwise(_BANDS):
        if not (inside := (lowest < high) & (highest > low)).any():
            continue
        mask = np.zeros(cells.max((0, 1))[::-1] + 3, np.uint8)
        for triangle in cells[inside]:
            cv2.fillConvexPoly(mask, triangle, 1)
        heights = max(low, float(lowest[inside].min())), min(high, float(highest[inside].max()))
        for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            points = contour[:, 0] * _CELL + origin
            # The buffer gives a sheet, which is a line from above, some area.
            shape = shapely.LineString([*points, points[0]]).buffer(_CELL / 2, quad_segs=1).simplify(_CELL / 2)
            yield np.array(largest_piece(shape).exterior.coords[:-1])[::-1], heights
