"""Scores of floor plans whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import two_rooms

from polylayout_ros.evaluation.driving import plan_scores
from polylayout_ros.floorplan.raster import area_mask
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import rasterise_walls
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN
from polylayout_ros.geometry.layout import Obstacle

TABLE_TOP = Obstacle(np.array([[1, 2], [3, 2], [3, 3], [1, 3]]), heights=(0.7, 0.75))
ROOMS = two_rooms(paths=[np.linspace([2, 1.5], [6, 1.5], 41)])
TRUTH = replace(
    ROOMS,
    rooms={name: replace(room, seen_floor=room.shape) for name, room in ROOMS.rooms.items()},
    obstacles=(TABLE_TOP,),
)


def scores(area=None, value=FREE, robot_height=0.4):
    """Of the true rooms, with one area painted over."""
    plan = rasterise_walls(TRUTH, GridSettings())
    plan.cells[area_mask(plan, area or shapely.Polygon())] = value
    return {name: samples[0] for name, samples in plan_scores(plan, TRUTH, 0.22, robot_height).items()}


def test_a_true_plan_is_perfect_for_a_robot_that_fits_under_the_table():
    perfect = {"drivable_wall": 0, "path_joined": 1, "free_but_blocked": 0, "seen_floor_free": 1}
    assert scores() == pytest.approx(perfect, abs=0.02)
    assert scores(robot_height=1)["free_but_blocked"] == pytest.approx(2 / 24, abs=0.01)


def test_each_fault_shows_in_its_own_score():
    assert scores(shapely.box(5, -1, 7, 1))["drivable_wall"] == pytest.approx(2 - 2 * 0.22, abs=0.15)
    assert scores(shapely.box(4, 0, 4.1, 3), OCCUPIED)["path_joined"] == pytest.approx(0.45, abs=0.05)
    assert scores(shapely.box(0, 0, 2, 3), UNKNOWN)["seen_floor_free"] == pytest.approx(0.75, abs=0.02)
