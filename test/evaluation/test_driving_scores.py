"""Scores of floor plans whose faults are known."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import box_room, two_rooms

from polylayout_ros.evaluation.driving import plan_scores, true_furniture
from polylayout_ros.evaluation.plans import room_scores
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import rasterise_walls
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, area_mask
from polylayout_ros.geometry.layout import Layout, Obstacle, WallQuality, Window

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
    perfect = {"drivable_wall": 0, "path_joined": 1, "free_but_blocked": 0, "false_occupied": 0, "seen_floor_free": 1}
    assert scores() == pytest.approx(perfect, abs=0.02)
    assert scores(robot_height=1)["free_but_blocked"] == pytest.approx(2 / 24, abs=0.01)


def test_each_fault_shows_in_its_own_score():
    assert scores(shapely.box(5, -1, 7, 1))["drivable_wall"] == pytest.approx(2 - 2 * 0.22, abs=0.15)
    assert scores(shapely.box(4, 0, 4.1, 3), OCCUPIED)["path_joined"] == pytest.approx(0.45, abs=0.05)
    assert scores(shapely.box(0, 0, 2, 3), UNKNOWN)["seen_floor_free"] == pytest.approx(0.75, abs=0.02)
    assert scores(shapely.box(5, 1, 6, 2), OCCUPIED)["false_occupied"] == pytest.approx(1 / 23, abs=0.005)


def test_free_drops_and_drivable_glass_are_counted():
    stairwell = Obstacle(np.array([[7, 0], [8, 0], [8, 2], [7, 2]]), heights=(-2.0, 0.0))
    truth = replace(TRUTH, obstacles=(stairwell,), windows=(Window("a", np.array([[0.0, 0], [4, 0]]), 0.0, 2.0),))
    plan = rasterise_walls(TRUTH, GridSettings())
    plan.cells[area_mask(plan, shapely.box(7, 0, 8, 1.5))] = UNKNOWN
    plan.cells[area_mask(plan, shapely.box(1, -1, 2.44, 1))] = FREE
    samples = plan_scores(plan, truth, 0.22, 0.4)
    assert [np.mean(samples[name]) for name in ("free_drop", "drivable_glass")] == pytest.approx([0.25] * 2, abs=0.03)


@pytest.mark.parametrize(("seen", "count"), [(1.0, 1), (0.0, 0)])
def test_a_wall_across_a_corridor_is_false_only_if_it_is_called_seen(seen, count):
    found = replace(box_room(0, 0, 20, 2), quality=(WallQuality(0.05, seen),) * 4)
    assert room_scores(Layout({"1": found}), Layout({"a": box_room(0, 0, 60, 2)}))["false_seen_walls"] == [count]


def test_a_footprint_with_no_width_is_no_furniture():
    assert true_furniture(Layout(obstacles=(Obstacle(np.array([[0.0, 0.0], [1.0, 0.0]])),)), 1.0).is_empty
