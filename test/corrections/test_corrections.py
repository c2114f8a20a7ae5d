"""Each correction reaches the plan, holds while the robot drives on, is saved, and can be undone."""

import numpy as np
import pytest
import shapely
from floor_plans import leads, value_at
from ideal_world import TOUR, IdealMapper, base_pose, box, line, spin, two_rooms

from polylayout_ros.corrections import requests
from polylayout_ros.corrections.correction import Correction, Kind
from polylayout_ros.corrections.overlay import corrected
from polylayout_ros.errors import InputError
from polylayout_ros.export.checksums import entries_of
from polylayout_ros.floorplan.drawer import PlanDrawer
from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.storage import decode_map, encode_map

BACK = spin(6.7, 1) + line((6, 1.5), (2, 1.5)) + spin(1.3, 2)


@pytest.fixture(scope="module")
def saved():
    mapper = IdealMapper(two_rooms()).drive(TOUR)
    mapper.update()
    mapper.rename("1", "hall")
    return encode_map(mapper.state)


def resumed(content):
    mapper = IdealMapper(two_rooms())
    mapper.start(decode_map(content, "saved"))
    return mapper


@pytest.fixture
def mapper(saved):
    return resumed(saved)


def plan_of(mapper):
    return rasterise(mapper.layout, mapper.settings.grid).floor_plan


def areas(mapper):
    return {room_id: room.shape.area for room_id, room in mapper.layout.rooms.items()}


def is_split(mapper):
    assert areas(mapper) == pytest.approx({"1": 8.3, "2": 12, "3": 3.5}, abs=0.3)
    assert [room.name for room in mapper.layout.rooms.values()] == ["hall", None, None]
    assert {frozenset(door.rooms) for door in mapper.layout.doors} == {frozenset("12"), frozenset("13")}
    assert leads(plan_of(mapper), (2, 1.5), (0.7, 1.5))


def is_merged(mapper):
    assert areas(mapper) == pytest.approx({"2": 24.4}, abs=0.4)
    assert (mapper.layout.rooms["2"].name, mapper.layout.doors) == ("hall", ())
    assert value_at(plan_of(mapper), (4.06, 0.4)) == OCCUPIED  # The camera still sees that wall.


def has_moved_wall(mapper):
    assert mapper.layout.rooms["1"].polygon[:, 1].max() == pytest.approx(2.4, abs=0.01)
    assert [wall.given for wall in mapper.layout.rooms["1"].quality].count(True) == 1
    assert (value_at(plan_of(mapper), (2, 2.45)), value_at(plan_of(mapper), (2, 2.75))) == (OCCUPIED, UNKNOWN)


def has_new_door(mapper):
    assert [(door.id, {*door.rooms}, door.given) for door in mapper.layout.doors][1:] == [("c1", {"1", "2"}, True)]
    assert all(value_at(plan_of(mapper), (x, 0.5)) == FREE for x in np.arange(3.8, 4.35, 0.05))


def has_no_door(mapper):
    assert not mapper.layout.doors
    assert value_at(plan_of(mapper), (4.06, 1.5)) == OCCUPIED
    assert not leads(plan_of(mapper), (2, 1.5), (6, 1.5))


def is_forbidden(mapper):
    plans, keepout, _ = PlanDrawer(mapper.settings.grid).draw(mapper.layout, 0)
    assert [value_at(grid, (2.7, 1.5)) for grid in (*plans, keepout)] == [OCCUPIED, FREE, OCCUPIED]


CASES = {
    "split": (requests.split_room, [(1.2, 1), (1.2, 2)], is_split),
    "merge": (requests.merge_rooms, [(6, 1), (2, 1)], is_merged),
    "move": (requests.move_wall, [(2, 2.9), (2, 2.4)], has_moved_wall),
    "add door": (requests.add_door, [(3.95, 0.1), (4.1, 0.9)], has_new_door),
    "remove door": (requests.remove_door, [(4, 1.6)], has_no_door),
    "forbid": (requests.forbid_area, [(2.4, 1), (3, 1), (3, 2), (2.4, 2)], is_forbidden),
}


@pytest.mark.parametrize(("make", "points", "check"), CASES.values(), ids=CASES)
def test_a_correction_holds_and_is_saved_and_can_be_undone(mapper, make, points, check):
    before, cells = entries_of(mapper.layout).keys(), plan_of(mapper).cells
    mapper.correct(make, points)
    check(mapper)
    undoing = resumed(encode_map(mapper.state))
    check(undoing)
    undoing.undo()
    assert entries_of(undoing.layout).keys() == before
    assert np.array_equal(plan_of(undoing).cells, cells)
    keyframes = mapper.stats.keyframes
    mapper.drive(BACK).update()
    assert mapper.stats.keyframes > keyframes
    check(mapper)


@pytest.mark.parametrize(
    ("make", "points", "ids", "cause"),
    [
        (requests.split_room, [(1, 1)], [], "give 2 points"),
        (requests.split_room, [(1, 1), (1, 1)], [], "apart"),
        (requests.split_room, [(0.1, 1), (0.1, 2)], [], "two parts"),
        (requests.split_room, [(20, 1), (20, 2)], [], "in no room"),
        (requests.split_room, [(np.nan, 1), (1, 2)], [], "not finite"),
        (requests.merge_rooms, [], ["1", "HALL"], "both are room 1"),
        (requests.merge_rooms, [], ["1", "attic"], "no room 'attic'"),
        (requests.move_wall, [(2, 1.5), (2, 2)], [], "no wall is within"),
        (requests.move_wall, [(2, 3), (2, -1)], [], "nothing of the room"),
        (requests.move_wall, [(3.9, 0.5), (9, 0.5)], [], "nothing of room 2"),
        (requests.add_door, [(2, 1), (2, 2)], [], "not along one wall"),
        (requests.add_door, [(4, 1), (4, 1.2)], [], "apart"),
        (requests.remove_door, [(1, 1)], [], "no door is within"),
        (requests.remove_door, [], ["7"], "the doors are: 1"),
        (requests.forbid_area, [(1, 1), (2, 2)], [], "give 3 points"),
        (requests.forbid_area, [(1, 1), (2, 2), (2, 1), (1, 2)], [], "in order"),
        (requests.forbid_area, [(1000, 1000), (2000, 1000), (2000, 2000)], [], "give metres"),
    ],
)
def test_a_bad_request_is_answered_and_changes_nothing(mapper, saved, make, points, ids, cause):
    with pytest.raises(InputError, match=cause):
        mapper.correct(make, points, ids)
    assert encode_map(mapper.state) == saved


def test_a_split_whose_opening_is_removed_is_a_wall(mapper):
    mapper.correct(requests.split_room, [(3, 1), (3, 2)])
    mapper.correct(requests.remove_door, ids=["c1"])
    assert value_at(plan_of(mapper), (3, 1.5)) == OCCUPIED
    assert not leads(plan_of(mapper), (2, 1.5), (6, 1.5))


def test_a_second_split_across_the_first_leaves_all_the_floor_open(mapper):
    mapper.correct(requests.split_room, [(1.5, 1), (1.5, 2)])
    mapper.correct(requests.split_room, [(0.5, 1.2), (1, 1.2)])
    assert {frozenset(door.rooms) for door in mapper.layout.doors} == set(map(frozenset, ["12", "13", "14", "34"]))
    walls = rasterise(mapper.layout, mapper.settings.grid).walls
    assert [value_at(walls, place) for place in [(1.5, 0.6), (1.5, 2.2), (0.7, 1.2)]] == [FREE] * 3


def test_a_room_that_a_split_made_takes_a_name_and_is_not_deleted_with_its_other_half(mapper):
    mapper.correct(requests.split_room, [(1.2, 1), (1.2, 2)])
    mapper.rename("3", "nook")
    assert [room.name for room in resumed(encode_map(mapper.state)).layout.rooms.values()] == ["hall", None, "nook"]
    with pytest.raises(InputError, match="correction 1"):
        mapper.delete("3")
    mapper.freeze("3", True)
    assert [room.frozen for room in mapper.state.rooms.values()] == [True, False]


def test_an_earlier_correction_can_be_undone_alone(mapper):
    mapper.correct(requests.remove_door, ids=["1"])
    mapper.correct(requests.move_wall, [(2, 2.9), (2, 2.4)])
    with pytest.raises(InputError, match="the corrections are: 1, 2"):
        mapper.undo(3)
    mapper.undo(1)
    has_moved_wall(mapper)
    assert leads(plan_of(mapper), (2, 1.5), (6, 1.5))


def test_a_wall_that_is_moved_into_the_next_room_takes_its_door_along(mapper):
    mapper.correct(requests.move_wall, [(3.9, 0.5), (5.2, 0.5)])
    assert areas(mapper) == pytest.approx({"1": 15.6, "2": 8.6}, abs=0.3)
    (door,) = mapper.layout.doors
    assert ({*door.rooms}, door.ends[:, 0]) == ({"1", "2"}, pytest.approx(5.23, abs=0.03))


def test_corrections_follow_a_map_frame_that_moves():
    mapper = IdealMapper(two_rooms()).drive(TOUR, None, np.eye(4))
    mapper.update()
    mapper.correct(requests.forbid_area, [(1, 1), (2, 1), (2, 2), (1, 2)])
    shift = base_pose(1, 0.8, 0.3)
    (keepout,) = mapper.drive(spin(6, 1.5), shift, shift).update().keepouts
    assert keepout.polygon.mean(0) == pytest.approx((shift @ [1.5, 1.5, 0, 1])[:2], abs=0.02)


def test_a_split_keeps_its_ids_once_the_mapper_finds_the_wall_itself():
    whole = box(0, 0, 8.12, 3).shape
    split = Correction(Kind.SPLIT, 0, np.array([[4.0, 3], [4, 0]]), whole, "9", "kitchen", id=1)
    layout = corrected(two_rooms(), [split], 0.27)
    assert layout.rooms["9"].shape.equals(two_rooms().rooms["b"].shape)
    assert (layout.rooms["9"].name, [{*door.rooms} for door in layout.doors]) == ("kitchen", [{"a", "9"}])


def test_a_removed_door_stays_shut_once_the_mapper_has_joined_its_rooms():
    removal = Correction(Kind.REMOVE_DOOR, 0, two_rooms().doors[0].ends)
    (partition,) = corrected(Layout({"1": box(0, 0, 8.12, 3)}), [removal], 0.27).partitions
    assert partition.shape.contains(shapely.Point(4.06, 1.5))
