from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import box_room, centres, driven, flooded, index, reachable, turned, two_rooms, value_at

from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import rasterise_walls
from polylayout_ros.geometry.layout import Door, Layout, WallQuality

SETTINGS = GridSettings()
YAWS = [0, 17, 45]
SEEN, UNSEEN = WallQuality(0.01, 1.0), WallQuality(1.0, 0.0)


def connected(grid, yaw):
    start, end = turned([[2, 1.5], [6, 1.5]], yaw)
    return reachable(grid, start)[index(grid, end)]


def is_closed(grid, point):
    return (grid.cells[flooded(grid, point)] == 0).all()


@pytest.mark.parametrize("yaw", YAWS)
@pytest.mark.parametrize("wall", [0.12, -0.2, 0.3, 0.6])
def test_a_door_cuts_both_faces_and_the_gap_between_and_opens_nothing_else(yaw, wall):
    grid = rasterise_walls(two_rooms(yaw, wall), SETTINGS)
    assert connected(grid, yaw)
    assert is_closed(grid, turned([2, 1.5], yaw))
    assert set(np.unique(grid.cells)) == {-1, 0, 100}


@pytest.mark.parametrize("yaw", YAWS)
def test_a_narrow_door_survives_inflation_only_once_crossed(yaw):
    assert not connected(rasterise_walls(two_rooms(yaw, door_width=0.3), SETTINGS), yaw)
    assert connected(rasterise_walls(two_rooms(yaw, door_width=0.3, crossed=True), SETTINGS), yaw)


@pytest.mark.parametrize("yaw", YAWS)
def test_driving_beside_a_misplaced_door_does_not_open_the_space_between_the_rooms(yaw):
    grid = rasterise_walls(two_rooms(yaw, wall=0.4, paths=[[[2, 1.95], [6, 1.95]]], crossed=True), SETTINGS)
    assert connected(grid, yaw)
    assert is_closed(grid, turned([2, 1.5], yaw))


@pytest.mark.parametrize("yaw", YAWS)
@pytest.mark.parametrize("settings", [SETTINGS, GridSettings(resolution=0.2, wall_thickness=0.01)])
@pytest.mark.parametrize("door", [{"door_width": 0}, {"open": False}])
def test_a_room_with_no_open_door_is_closed_even_after_a_pose_jump(yaw, settings, door):
    layout = two_rooms(yaw, paths=[[[1, 1.5], [3, 1.5]], [[5, 1.5], [7, 1.5]]], **door)
    grid = rasterise_walls(layout, settings)
    start, end = turned([[2, 1.5], [6, 1.5]], yaw)
    assert is_closed(grid, start)
    assert not flooded(grid, start)[index(grid, end)]


@pytest.mark.parametrize("yaw", YAWS)
def test_walls_are_drawn_outward_so_the_floor_keeps_its_size(yaw):
    room = box_room(0, 0, 4, 3, yaw)
    grid = rasterise_walls(Layout({"a": room}), SETTINGS)
    assert (grid.cells == 0).sum() * 0.05**2 == pytest.approx(12, rel=0.01)
    walls = shapely.points(centres(grid, grid.cells == 100))
    assert not shapely.contains(room.shape.buffer(-1e-6), walls).any()
    assert shapely.distance(room.shape, walls).max() <= 0.1 + 1e-6


@pytest.mark.parametrize("yaw", YAWS)
def test_a_wall_that_the_robot_brushed_bends_round_its_footprint(yaw):
    layout = two_rooms(yaw, door_width=0, paths=[[[2, 0.1], [3.9, 0.1], [3.9, 2]]])
    grid = rasterise_walls(layout, SETTINGS)
    start, end = turned([[3.9, 1], [6, 1.5]], yaw)
    walls = shapely.multipoints(centres(grid, grid.cells == 100))
    assert shapely.LineString(layout.paths[0][:, :2]).distance(walls) > SETTINGS.robot_radius
    assert reachable(grid, start)[index(grid, turned([2, 1.5], yaw))]
    assert is_closed(grid, start)
    assert not flooded(grid, start)[index(grid, end)]


def test_unseen_floor_is_unknown_and_an_unseen_wall_is_drawn_only_near_free_floor():
    room = box_room(0, 0, 6, 3, quality=(UNSEEN, UNSEEN, SEEN, SEEN), seen_floor=shapely.box(-1, -1, 2, 4))
    grid = rasterise_walls(Layout({"a": room}, paths=(driven([[1, 1.5], [4, 1.5]]),)), SETTINGS)
    assert [value_at(grid, point) for point in [(1, 1), (3, 1.5), (3, 2.5), (-0.5, 1)]] == [0, 0, -1, -1]
    assert value_at(grid, (5, 3.03)) == 100  # Seen wall, unseen floor.
    assert value_at(grid, (1, -0.03)) == 100  # Unseen wall, seen floor.
    assert value_at(grid, (5, -0.03)) == value_at(grid, (6.03, 1)) == -1


def test_an_open_door_to_an_unmapped_room_leads_to_unknown():
    door = Door(("a", None), np.array([[4.05, 1.1], [4.05, 1.9]]))
    grid = rasterise_walls(Layout({"a": box_room(0, 0, 4, 3)}, (door,)), SETTINGS)
    assert [value_at(grid, (x, 1.5)) for x in (3.97, 4.03, 4.08, 4.5)] == [0, -1, -1, -1]
    assert value_at(grid, (4.03, 0.9)) == 100


def test_a_pillar_is_closed_off():
    pillar = np.array([[1.5, 1], [1.5, 2], [2.5, 2], [2.5, 1]])
    grid = rasterise_walls(Layout({"a": box_room(0, 0, 4, 3, holes=(pillar,))}), SETTINGS)
    assert value_at(grid, (2, 1.5)) == -1
    assert is_closed(grid, (0.5, 0.5))


def test_bounds_hold_through_jitter_grow_once_and_never_shrink():
    random = np.random.default_rng(0)
    first = grid = rasterise_walls(two_rooms(17), SETTINGS)
    for _ in range(50):
        rooms = {"a": box_room(*(np.array([0, 0, 4, 3]) + random.uniform(-0.03, 0.03, 4)), 17)}
        grid = rasterise_walls(Layout(rooms), SETTINGS, grid)
        assert (grid.origin, grid.cells.shape) == (first.origin, first.cells.shape)
    larger = rasterise_walls(Layout({**rooms, "far": box_room(-30, 20, -26, 23)}), SETTINGS, grid)
    assert value_at(larger, (-28, 21)) == value_at(larger, turned([2, 1.5], 17)) == 0
    after = rasterise_walls(Layout(rooms), SETTINGS, larger)
    assert (after.origin, after.cells.shape) == (larger.origin, larger.cells.shape)
    assert not np.fmod(larger.origin, float(np.float32(0.05))).any()


def test_no_rooms_give_no_grid_or_wipe_the_previous_one():
    assert rasterise_walls(Layout(), SETTINGS) is None
    previous = rasterise_walls(two_rooms(), SETTINGS)
    wiped = rasterise_walls(Layout(), SETTINGS, previous)
    assert (wiped.origin, wiped.cells.shape) == (previous.origin, previous.cells.shape)
    assert (wiped.cells == -1).all()


def test_another_storey_and_its_path_leave_the_plan_unchanged():
    ground = two_rooms(door_width=0)
    upper = box_room(0, 0, 8, 2, floor_z=3.0, ceiling_z=5.5, storey=1)
    both = replace(ground, rooms={**ground.rooms, "up": upper}, paths=(driven([[1, 1], [7, 1]], z=3.0),))
    assert np.array_equal(rasterise_walls(both, SETTINGS).cells, rasterise_walls(ground, SETTINGS).cells)
    assert value_at(rasterise_walls(both, SETTINGS, storey=1), (4.05, 1.8)) == 0


@pytest.mark.parametrize("corner", [(4000, 3000), (2000, 3), (1e30, 1e30)])
def test_a_huge_plan_is_refused_with_the_cure(corner):
    with pytest.raises(InputError, match=r"metres.*grid\.resolution"):
        rasterise_walls(Layout({"a": box_room(0, 0, *corner)}), SETTINGS)


def test_an_unsure_wall_is_thickened_inward_and_its_door_stays_open():
    layout = two_rooms()
    unsure = {key: replace(room, quality=(WallQuality(0.1, 1.0),) * 4) for key, room in layout.rooms.items()}
    grid = rasterise_walls(replace(layout, rooms=unsure), GridSettings())
    assert [value_at(grid, (2, y)) for y in (-0.07, 0.07, 0.13)] == [100, 100, 0]
    assert reachable(grid, (2, 1.5))[index(grid, (6, 1.5))]
    assert not (grid.cells[flooded(grid, (2, 1.5))] == -1).any()


def test_the_ends_of_a_wide_opening_stay_shut_unless_they_are_corners():
    def wall_cells(width):
        layout = two_rooms(door_width=width)
        measured = {key: replace(room, quality=(SEEN,) * 4) for key, room in layout.rooms.items()}
        grid = rasterise_walls(replace(layout, rooms=measured), SETTINGS)
        return [value_at(grid, (4.06, y)) for y in (0.55, 1.5, 2.45)]

    assert wall_cells(2.2) == [100, 0, 100]
    assert wall_cells(3.0) == [0, 0, 0]


def test_a_room_that_a_wild_pose_once_left_far_away_does_not_stop_the_plan():
    layout = two_rooms()
    stray = replace(layout, rooms=layout.rooms | {"c": box_room(260, 260, 263, 263)}, paths=(driven([[261, 261]]),))
    assert np.array_equal(rasterise_walls(stray, GridSettings()).cells, rasterise_walls(layout, GridSettings()).cells)


def test_a_map_that_has_moved_far_as_a_whole_gets_new_bounds():
    before = rasterise_walls(two_rooms(), GridSettings())
    after = rasterise_walls(Layout({"a": box_room(260, 260, 264, 263)}), GridSettings(), before)
    assert value_at(after, (262, 261)) == 0
