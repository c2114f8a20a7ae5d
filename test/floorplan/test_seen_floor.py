"""The floor plan is free only where floor was seen or driven over."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import centres, index, reachable, value_at
from ideal_world import TOUR, IdealMapper, base_pose, box, camera_pose, line, perceived, spin, two_rooms

from polylayout_ros.evaluation.plans import true_floor
from polylayout_ros.floorplan.floor_scan import FloorRanges
from polylayout_ros.floorplan.laser import laser_scan
from polylayout_ros.floorplan.navigation import goal_in_room
from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.perception.evidence import BLOCKED, ON_DROP, ON_GLASS, ON_PERSON, ON_ROBOT

ROOM = Layout({"a": box(0, 0, 6, 4)})
CRATE = [(3, 1.5, 0), (3.6, 2.5, 0.8)]
LOOK_ROUND = spin(1.5, 2) + line((1.5, 2), (0.6, 2))


def furnished(*furniture, height=0.3, **settings):
    mapper = IdealMapper(ROOM, height, **settings)
    mapper.perceiver.furniture = list(furniture)
    return mapper


def plans_of(mapper):
    return rasterise(mapper.update(), mapper.settings.grid)


def near_face(plan):
    return {value_at(plan, (x, 2)) for x in (2.98, 3.03, 3.08)}


@pytest.mark.parametrize("height", [0.15, 0.4, 1.0])
def test_an_object_is_occupied_and_what_it_hides_is_unknown(height):
    mapper = furnished(CRATE, height=height).drive(spin(0.7, 2))
    plan, walls = plans_of(mapper)
    assert OCCUPIED in near_face(plan)
    assert [value_at(plan, point) for point in [(2.4, 2), (3.45, 2), (4.5, 2)]] == [FREE, UNKNOWN, UNKNOWN]
    assert near_face(walls) == {FREE}
    outlines = [shapely.Polygon(obstacle.polygon) for obstacle in mapper.layout.obstacles]
    assert all(outline.exterior.is_ccw for outline in outlines)
    assert shapely.union_all(outlines).hausdorff_distance(shapely.LineString([(3.05, 1.5), (3.05, 2.5)])) < 0.45


@pytest.mark.parametrize(("robot_height", "is_free"), [(0.4, True), (1.2, False)])
def test_floor_under_a_table_is_free_only_for_a_robot_that_fits(robot_height, is_free):
    table_top = [(2.5, 1.2, 0.7), (3.5, 2.8, 0.75)]
    plan, _ = plans_of(furnished(table_top, grid={"robot_height": robot_height}).drive(LOOK_ROUND))
    assert (value_at(plan, (3, 2)) == FREE) == is_free


@pytest.mark.parametrize("height", [0.3, 1.0])
def test_a_drop_is_occupied_all_over(height):
    plan, _ = plans_of(furnished([(2.5, 1.5, 0), (3.6, 2.5, 0.001), ON_DROP], height=height).drive(spin(0.6, 2)))
    assert [value_at(plan, (x, 2)) for x in (2.3, 2.7, 3, 3.3)] == [FREE, OCCUPIED, OCCUPIED, OCCUPIED]


def test_glass_is_occupied_and_the_floor_behind_it_is_not_free():
    plan, _ = plans_of(furnished([(3, 0, 0), (3.01, 4, 2), ON_GLASS]).drive(spin(1.5, 2)))
    assert OCCUPIED in near_face(plan)
    assert value_at(plan, (4, 2)) == UNKNOWN


def test_a_person_is_in_the_laser_scan_but_leaves_nothing_in_the_plan():
    mapper, scans = furnished().drive(spin(1.5, 2)), []
    mapper.update()
    mapper.perceiver.furniture = [[(3, 1.8, 0), (3.3, 2.2, 1.7), ON_PERSON]]
    mapper.on_floor_scan = lambda frame, scan: scans.append(laser_scan(scan, frame.world_from_base))
    plan, _ = plans_of(mapper.drive(line((0.9, 2), (2, 2))))
    assert near_face(plan) == {FREE}
    assert not mapper.layout.obstacles
    assert 0.9 < np.nanmin(scans[0].ranges) < 2.2


def test_the_floor_is_seen_over_the_robots_own_deck():
    plan, _ = plans_of(furnished([(1.3, 1.8, 0.2), (1.8, 2.2, 0.22), ON_ROBOT]).drive(spin(1.5, 2)))
    assert near_face(plan) == {FREE}


def test_floor_is_free_through_a_door():
    plan, _ = plans_of(IdealMapper(two_rooms(), 0.3).drive(spin(1, 1.5) + line((1, 1.5), (2.3, 1.5))))
    assert reachable(plan, (3, 1.5))[index(plan, (5, 1.5))]


def test_a_later_view_clears_what_has_gone_and_marks_what_has_come_in_bounded_memory():
    mapper = furnished(CRATE)
    for furniture in ([CRATE], [], [CRATE]):
        mapper.perceiver.furniture = furniture
        plan, _ = plans_of(mapper.drive(spin(1.5, 2)))
        assert OCCUPIED in near_face(plan) if furniture else near_face(plan) == {FREE}
        assert bool(mapper.layout.obstacles) == bool(furniture)
        assert len(mapper.state.floor_scans) == 12


def test_an_object_that_is_put_on_the_driven_path_is_occupied():
    mapper = furnished().drive(line((5, 2), (1, 2)))
    assert near_face(plans_of(mapper).floor_plan) == {FREE}
    mapper.perceiver.furniture = [CRATE]
    assert OCCUPIED in near_face(plans_of(mapper.drive(spin(1, 2) + line((1, 2), (2.2, 2)))).floor_plan)


@pytest.mark.parametrize("pitch", [-0.1, 0.02, 0.1, 0.2])
def test_beside_a_wall_no_column_sees_floor_beyond_it(pitch):
    pose = camera_pose(1, 0.3, -0.2, 0.5, pitch)
    scan = FloorRanges.of(perceived(ROOM, pose).floor_scan, pose, 0.0, GridSettings())
    ends = (complex(*scan.origin) + scan.far * np.exp(1j * scan.azimuth))[scan.ending != BLOCKED]
    assert shapely.contains_xy(ROOM.rooms["a"].shape.buffer(0.5), ends.real, ends.imag).all()


def test_a_wrong_room_frees_nothing():
    mapper = IdealMapper(two_rooms(), 0.3).drive(spin(2, 1.5))
    layout = replace(mapper.update(), rooms={"1": box(-2, -2, 12, 6)}, doors=())
    plan = rasterise(layout, mapper.settings.grid).floor_plan
    assert shapely.contains_xy(true_floor(two_rooms(), 0.2), *centres(plan, plan.cells == FREE).T).all()


@pytest.mark.parametrize(("walls", "is_free"), [([0, 1, 2, 3], True), ([0, 2, 3], False)])
def test_floor_within_two_deviations_of_a_far_wall_is_free_only_if_that_wall_is_measured(walls, is_free):
    """Skirting of the floor's colour makes a wall look further off, by more than one deviation."""
    layout = furnished(height=0.5).drive(spin(1, 2)).update()
    room = ROOM.rooms["a"]
    layout = replace(layout, rooms={"1": replace(room, seen_walls=room.walls[walls])})
    plan = rasterise(layout, GridSettings()).floor_plan
    assert (value_at(plan, (5.68, 2)) == FREE) == is_free
    assert value_at(plan, (5.2, 2)) == FREE
    assert set(np.unique(plan.cells)) == {UNKNOWN, FREE, OCCUPIED}


def test_walls_that_are_too_far_to_measure_are_not_occupied():
    mapper = IdealMapper(Layout({"corridor": box(-30, 0, 30, 2)}), 0.3).drive(spin(0, 1))
    plan, _ = plans_of(mapper)
    assert value_at(plan, (0, 2.03)) == OCCUPIED
    middle = plan.cells[index(plan, (0, 1))[0]]
    assert set(middle) == {FREE, UNKNOWN}


def test_the_robot_is_on_free_floor_as_it_enters_a_room_that_is_not_solved_yet():
    mapper = IdealMapper(two_rooms(), 0.3).drive(spin(2, 1.5))
    for pose in line((2, 1.5), (6, 1.5)):
        plan, _ = plans_of(mapper.drive([pose]))
        assert reachable(plan, (2, 1.5))[index(plan, pose[:2])]


def test_the_plan_follows_a_corrected_trajectory_and_survives_saving(tmp_path):
    mapper = furnished(CRATE).drive(LOOK_ROUND)
    mapper.update()
    poses = base_pose(0, 5, 0) @ np.array([base_pose(*pose) for pose in LOOK_ROUND])
    mapper.correct_trajectory(0.5 * np.arange(1, len(poses) + 1), poses)
    plan, _ = plans_of(mapper)
    assert OCCUPIED in {value_at(plan, (x, 7)) for x in (2.98, 3.03, 3.08)}
    assert centres(plan, plan.cells != UNKNOWN)[:, 1].min() > 4.5

    mapper.save(tmp_path / "saved.map")
    fresh = furnished()
    fresh.load(tmp_path / "saved.map")
    assert np.array_equal(plans_of(fresh).floor_plan.cells, plan.cells)


def test_a_room_goal_keeps_away_from_furniture():
    mapper = furnished([(2.5, 1.5, 0), (3.5, 2.5, 0.8)]).drive(LOOK_ROUND)
    plan, _ = plans_of(mapper)
    goal = goal_in_room(replace(mapper.layout, paths=()), "1", plan, mapper.settings.grid)
    assert shapely.box(2.5, 1.5, 3.5, 2.5).distance(shapely.Point(goal.x, goal.y)) > 0.5


def test_each_image_gives_a_laser_scan_in_the_base_frame():
    mapper, scans = furnished([(1, 3, 0), (1.6, 3.4, 0.5)]), []
    mapper.on_floor_scan = lambda frame, scan: scans.append(laser_scan(scan, frame.world_from_base))
    mapper.drive([(1, 1, np.pi / 2), (1, 2, 0)]).flush()
    mapper.update()
    towards_crate, along_room = scans
    right, left = np.interp([-0.15, 0.15], towards_crate.angles, towards_crate.ranges)
    assert (right, left) == pytest.approx(np.array([2, 3]) / np.cos(0.15), rel=0.06)
    assert along_room.range_max < 5
    assert np.isposinf(along_room.ranges[len(along_room.ranges) // 2])


def test_a_whole_tour_frees_both_rooms_and_no_wall():
    plan, _ = plans_of(IdealMapper(two_rooms(), 0.3).drive(TOUR))
    assert reachable(plan, (2, 1.5))[index(plan, (7.5, 2.5))]
    assert {value_at(plan, (4.06, y)) for y in (0.3, 0.8, 2.2, 2.7)} == {OCCUPIED}
