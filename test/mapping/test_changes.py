"""The building changes between laps."""

import floor_plans
import pytest
from floor_plans import leads, value_at
from ideal_world import TOUR, IdealMapper, base_pose, box, line, spin, two_rooms

from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.geometry.grid import FREE, OCCUPIED
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.status import Mode
from polylayout_ros.mapping.storage import decode_map, encode_map

LARGE, SMALL = Layout({"a": box(0, 0, 6, 4)}), Layout({"a": box(0, 0, 4.6, 4)})
LAP = spin(1.5, 1.5) + spin(3, 2.5)


def mapped(truth, route):
    mapper = IdealMapper(truth).drive(route)
    mapper.update()
    mapper.rename("1", "hall")
    return mapper


def lap(mapper, truth, route=LAP, *arguments):
    mapper.perceiver.truth = truth
    return mapper.drive(route, *arguments).update()


def plan_of(mapper):
    return rasterise(mapper.layout, mapper.settings.grid).floor_plan


def assert_is(layout, truth):
    assert [(room_id, room.name) for room_id, room in layout.rooms.items()] == [("1", "hall")]
    assert layout.rooms["1"].shape.hausdorff_distance(truth.rooms["a"].shape) < 0.06


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(("before", "after"), [(LARGE, SMALL), (SMALL, LARGE)], ids=["added", "removed"])
def test_a_wall_comes_or_goes(before, after, is_resumed):
    mapper = mapped(before, LAP)
    if is_resumed:
        mapper.start(decode_map(encode_map(mapper.state), "saved"))
    assert_is(lap(mapper, after, LAP * 2), after)
    assert (mapper.mode, mapper.stats.left_out) == (Mode.MAPPING, ())
    assert value_at(plan_of(mapper), (4.65, 2)) == (OCCUPIED if after is SMALL else FREE)


def test_one_odd_frame_changes_nothing():
    mapper = mapped(LARGE, LAP)
    rooms = dict(mapper.state.rooms)
    for _ in range(3):
        lap(mapper, SMALL, LAP[:1])
        lap(mapper, LARGE, LAP[1:])
    assert mapper.state.rooms == rooms


def test_poses_that_are_all_displaced_are_no_change():
    mapper = mapped(LARGE, LAP)
    keyframes = dict(mapper.state.keyframes)
    mapper._monitor.review = lambda state: None  # As for a slip that goes unnoticed.
    lap(mapper, LARGE, [(x + 0.9, y, yaw) for x, y, yaw in LAP] * 2, base_pose(-0.9, 0, 0))
    assert keyframes.items() <= mapper.state.keyframes.items()


def test_a_frozen_room_stays_until_it_is_thawed_though_the_plan_has_the_new_wall():
    mapper = mapped(LARGE, LAP)
    mapper.freeze("1", True)
    assert_is(lap(mapper, SMALL, LAP * 2), LARGE)
    assert value_at(plan_of(mapper), (4.65, 2)) == OCCUPIED
    mapper.freeze("1", False)
    assert_is(mapper.update(), SMALL)


def test_a_door_that_was_driven_through_is_shut_and_opened_again():
    mapper, near = mapped(two_rooms(), TOUR), spin(2, 1.5) + line((1, 1.5), (2.6, 1.5)) + spin(2, 1.5)
    walled_up = lap(mapper, floor_plans.two_rooms(door_width=0), near)
    assert not any(door.open for door in walled_up.doors)
    assert not leads(plan_of(mapper), (2, 1.5), (6, 1.5))
    (door,) = lap(mapper, two_rooms(), near + TOUR).doors
    assert (door.id, door.open, list(mapper.layout.rooms)) == ("1", True, ["1", "2"])
    assert leads(plan_of(mapper), (2, 1.5), (6, 1.5))


def test_furniture_that_has_gone_is_cleared_though_the_views_of_it_are_not_taken_again():
    mapper, route = IdealMapper(LARGE), spin(1, 1, 4) + spin(1, 2.6, 4)
    mapper.perceiver.furniture = [([4, 1.5, 0], [4.5, 2.5, 0.8])]
    lap(mapper, LARGE, spin(2, 2) + line((2, 1.2), (2, 1.3)) + spin(1.8, 3.2))
    mapper.perceiver.furniture = []
    assert value_at(plan_of(mapper), (4.05, 2)) == OCCUPIED
    lap(mapper, LARGE, route)
    assert value_at(plan_of(mapper), (4.05, 2)) == OCCUPIED
    for _ in range(3):
        mapper.robot.clock += 10
        lap(mapper, LARGE, route)
    assert value_at(plan_of(mapper), (4.05, 2)) == FREE
