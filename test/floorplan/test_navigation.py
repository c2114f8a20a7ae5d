from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import box_room, centres, index, reachable, turned, two_rooms, value_at

from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.navigation import confirmed_walls, find_room, fuse, goal_in_room, keepout_mask, room_at
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import rasterise_walls
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout, Room, WallQuality
from polylayout_ros.geometry.poses import rigid, yaw_rotation

SETTINGS = GridSettings()
SEEN, UNSEEN = WallQuality(0.01, 1.0), WallQuality(1.0, 0.0)
EAST_WALL_GUESSED = Layout({"a": box_room(0, 0, 4, 3, quality=(SEEN, UNSEEN, SEEN, SEEN))})


def test_the_room_at_a_point():
    points = [(2, 1), (6, 1), (4.02, 1.5), (4.1, 1.5), (2, 5)]
    layout = two_rooms(17)
    assert [room_at(layout, turned(point, 17)) for point in points] == ["a", "b", "a", "b", None]
    assert room_at(layout, turned((2, 1), 17), storey=1) is None


def test_rooms_are_found_by_id_or_name():
    names = {"1": "Küche", "2": "bed", "3": "bed"}
    layout = Layout({room_id: box_room(0, 0, 1, 1, name=name) for room_id, name in names.items()})
    assert [find_room(layout, text) for text in ("2", " KÜCHE ")] == ["2", "1"]
    with pytest.raises(InputError, match="ids 2, 3"):
        find_room(layout, "bed")
    with pytest.raises(InputError, match="Küche, bed"):
        find_room(layout, "attic")


def test_the_goal_of_a_room_whose_centroid_is_outside_it_is_well_inside():
    room = Room(np.array([[0, 0], [6, 0], [6, 1.2], [1.2, 1.2], [1.2, 6], [0, 6]]), 0.0, 2.5)
    layout = Layout({"L": room})
    goal = goal_in_room(layout, "L", rasterise_walls(layout, SETTINGS), SETTINGS)
    assert room.shape.buffer(-0.55).contains(shapely.Point(goal.x, goal.y))


def test_the_goal_is_reachable_and_where_the_robot_has_stood():
    layout = two_rooms(17, paths=[[[2, 1.5], [4.5, 1.5], [4.8, 0.7], [7, 0.7]]], crossed=True)
    grid = rasterise_walls(layout, SETTINGS)
    goal = goal_in_room(layout, "b", grid, SETTINGS, start=turned([0.1, 0.1], 17))
    point = shapely.Point(goal.x, goal.y)
    assert reachable(grid, turned([2, 1.5], 17))[index(grid, (goal.x, goal.y))]
    assert layout.rooms["b"].shape.buffer(-0.6).contains(point)
    assert shapely.LineString(layout.paths[0][:, :2]).distance(point) < 0.07


def test_there_is_no_goal_behind_a_closed_door_or_from_off_the_plan():
    layout = two_rooms(open=False)
    grid = rasterise_walls(layout, SETTINGS)
    with pytest.raises(InputError, match="no known way into room 'b'"):
        goal_in_room(layout, "b", grid, SETTINGS, start=np.array([2, 1.5]))
    with pytest.raises(InputError, match="not on free floor"):
        goal_in_room(layout, "b", grid, SETTINGS, start=np.array([-90, 1.5]))


def test_the_keepout_mask_grows_seen_walls_and_frees_nothing():
    grid = rasterise_walls(EAST_WALL_GUESSED, SETTINGS)
    mask = keepout_mask(grid, confirmed_walls(EAST_WALL_GUESSED, grid, SETTINGS), SETTINGS)
    assert set(np.unique(mask.cells)) == {-1, 100}
    assert [value_at(mask, point) for point in [(0.17, 1.5), (0.3, 1.5), (4.03, 1.5)]] == [100, -1, -1]


@pytest.mark.parametrize("yaw", [0, 17, 45])
def test_the_keepout_mask_leaves_a_crossed_door_open(yaw):
    layout = two_rooms(yaw, door_width=0.3, crossed=True)
    grid = rasterise_walls(layout, SETTINGS)
    mask = keepout_mask(grid, confirmed_walls(layout, grid, SETTINGS), SETTINGS)
    start, end = turned([[2, 1.5], [6, 1.5]], yaw)
    costmap = replace(grid, cells=np.where(mask.cells == 100, -1, grid.cells))
    assert reachable(costmap, start)[index(grid, end)]


@pytest.mark.parametrize(("resolution", "yaw"), [(0.05, 0), (0.02, 30), (0.2, 30)])
def test_fusion_keeps_what_either_map_has_as_occupied(resolution, yaw):
    side = round(24 / resolution)
    cells = np.where(np.random.default_rng(0).random((side, side)) < 0.002, 100, 0).astype(np.int8)
    slam = Grid(cells, (-12.0, -12.0), resolution)
    plan_from_slam = rigid(yaw_rotation(np.radians(yaw)), [1, 2, 0])
    plan = rasterise_walls(EAST_WALL_GUESSED, SETTINGS)

    fused = fuse(plan, slam, plan_from_slam, SETTINGS, None)
    obstacles = turned(centres(slam, cells == 100), yaw) + np.array([1, 2])
    assert all(value_at(fused, point) == 100 for point in [*obstacles, *centres(plan, plan.cells == 100)])
    assert (fused.cells != -1).sum() * 0.05**2 == pytest.approx(24**2, rel=0.01)
    again = fuse(plan, slam, plan_from_slam, SETTINGS, fused)
    assert again.origin == fused.origin
    assert np.array_equal(again.cells, fused.cells)
