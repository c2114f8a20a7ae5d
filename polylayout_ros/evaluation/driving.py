"""Is a floor plan safe, and of use, for a round robot?"""

import numpy as np
import shapely
from scipy import ndimage

from polylayout_ros.evaluation.plans import NEAR, Samples, cell_centres, true_floor
from polylayout_ros.floorplan.navigation import drivable_cells
from polylayout_ros.floorplan.raster import cell_of
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, Grid, area_mask
from polylayout_ros.geometry.layout import Layout

DOOR_DEPTH = 0.35  # Metres to each side of a door's middle that are floor.
WALL_SPACING = 0.05


def true_furniture(truth: Layout, robot_height: float) -> shapely.Geometry:
    """What the robot does not fit under."""
    low = [each for each in truth.obstacles if each.heights is None or each.heights[0] < robot_height]
    # A footprint with no width has only two distinct corners.
    return shapely.union_all([shapely.Polygon(each.polygon).buffer(0) for each in low if len(each.polygon) > 2])


def plan_scores(plan: Grid, truth: Layout, robot_radius: float, robot_height: float) -> Samples:
    floor, furniture = true_floor(truth, DOOR_DEPTH), true_furniture(truth, robot_height)
    free, drivable = plan.cells == FREE, drivable_cells(plan, robot_radius)
    doors = shapely.MultiLineString([door.ends for door in truth.doors if door.open])
    walls = floor.boundary.difference(doors.buffer(DOOR_DEPTH + WALL_SPACING))
    on_walls = shapely.get_coordinates(shapely.line_interpolate_point(walls, np.arange(0, walls.length, WALL_SPACING)))
    scores = {"drivable_wall": [WALL_SPACING * float(_at(plan, drivable, on_walls).sum())]}
    if glass := [window.ends for window in truth.windows if window.sill == 0]:
        on_glass = np.concatenate([cell_centres(start, end, WALL_SPACING) for start, end in glass])
        scores["drivable_glass"] = _at(plan, drivable, on_glass).tolist()
    if drops := [shapely.Polygon(each.polygon) for each in truth.obstacles if each.heights and each.heights[1] <= 0]:
        scores["free_drop"] = free[area_mask(plan, shapely.union_all(drops))].tolist()
    if truth.paths:
        parts = _at(plan, ndimage.label(drivable)[0], np.concatenate(truth.paths)[:, :2])
        scores["path_joined"] = [np.bincount(parts[parts > 0], minlength=1).max() / len(parts)]
    if truth.obstacles and free.any():
        scores["free_but_blocked"] = [float(1 - area_mask(plan, floor.difference(furniture))[free].mean())]
        open_floor = area_mask(plan, floor.difference(true_furniture(truth, np.inf)).buffer(-NEAR))
        scores["false_occupied"] = [float((plan.cells[open_floor] == OCCUPIED).sum() / max(free.sum(), 1))]
    in_view = shapely.union_all([room.seen_floor for room in truth.rooms.values() if room.seen_floor is not None])
    if (open_floor := area_mask(plan, in_view.difference(furniture))).any():
        scores["seen_floor_free"] = [
            float(free[open_floor].sum() * plan.resolution**2 / in_view.difference(furniture).area)
        ]
    return scores


def _at(grid: Grid, values: Array, points: Array) -> Array:
    """Zero off the grid."""
    return ndimage.map_coordinates(values, cell_of(grid, points).T[::-1], order=0)
