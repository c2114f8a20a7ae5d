"""The floor that the panoramas saw, and what stands on it, by the same rule as a robot's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.floorplan.floor_scan import PlacedScan
from polylayout_ros.floorplan.fusion import FloorFuser, indoors
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, UNKNOWN, area_mask
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.motion import STILL
from polylayout_ros.geometry.priors import THICKEST_WALL
from polylayout_ros.geometry.steps import StepGrid
from polylayout_ros.mapping.tracking.pose_history import NO_ROW
from polylayout_ros.perception.evidence import FloorScan


def with_seen_floor(layout: Layout, scans: Sequence[tuple[FloorScan, Array]], settings: GridSettings) -> Layout:
    """Each scan comes with its plan_from_camera.

    With one look at it and no drive to bear it out, floor beyond the rooms may be behind glass or in a mirror.
    """
    placed = [PlacedScan(scan, pose, 0, 0.0, NO_ROW, None, STILL) for scan, pose in scans]
    tiles, obstacles = FloorFuser(settings).fuse(placed, StepGrid(), np.zeros((1, 6)), 0.0)
    rooms = [room.shape for room in layout.rooms.values() if room.seen_floor and not room.seen_floor.is_empty]
    inside = shapely.union_all(rooms).buffer(THICKEST_WALL / 2, join_style="mitre")
    for tile in tiles:
        tile.cells[(tile.cells == FREE) & ~area_mask(tile, inside)] = UNKNOWN
    return replace(layout, seen_cells={0: tiles}, obstacles=indoors(obstacles, rooms))
