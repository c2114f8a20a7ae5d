"""Which floor a drive's camera had in view, from the rendered depth."""

from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import inverse, transform
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.render.records import Ground
from polylayout_ros.synth.render.renderer import Picture, View

_CELL = 0.1
_REACH = 5.0  # Metres.
_RUG = 0.02  # Floor that is this far under a surface is in view too.


class FloorInView:
    def __init__(self, building: Building) -> None:
        self._world_from_building = building.world_from_building
        left, bottom, right, top = shapely.total_bounds([site.shape for site in building.sites.values()])
        x, y = np.meshgrid(np.arange(left, right, _CELL) + _CELL / 2, np.arange(bottom, top, _CELL) + _CELL / 2)
        self._points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, _RUG)])
        self._seen = np.zeros(x.size, bool)

    def add(self, view: View, picture: Picture) -> None:
        depth = np.where(picture.ground == Ground.GLASS, 0, picture.depth)
        points = transform(inverse(view.building_from_camera), self._points)
        near = np.linalg.norm(self._points[:, :2] - view.building_from_camera[:2, 3], axis=1) < _REACH
        cells = np.flatnonzero(near & (points[:, 2] > 0.01) & ~self._seen)
        pixels = np.rint(view.camera.project(points[cells])).astype(int)
        in_image = ((pixels >= 0) & (pixels < depth.shape[::-1])).all(1)
        cells, (columns, rows) = cells[in_image], pixels[in_image].T
        self._seen[cells] = depth[rows, columns] >= points[cells, 2]

    def marked(self, truth: Layout) -> Layout:
        """With each room's `seen_floor`."""
        centres = self._points[self._seen, :2]
        corners = (centres - _CELL / 2).round(6).T, (centres + _CELL / 2).round(6).T
        floor = shapely.union_all(shapely.box(*corners[0], *corners[1])).simplify(1e-4)
        turn, shift = self._world_from_building[:2, :2], self._world_from_building[:2, 3]
        floor = shapely.transform(floor, lambda points: (points @ turn.T + shift).round(3)).buffer(0)
        rooms = {key: replace(room, seen_floor=(floor & room.shape).buffer(0)) for key, room in truth.rooms.items()}
        return replace(truth, rooms=rooms)
