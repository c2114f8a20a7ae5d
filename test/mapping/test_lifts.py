"""A lift changes no pose, so the user says which storey the robot is on."""

import numpy as np
import pytest
import shapely
from ideal_node import IdealNode
from ideal_world import TOUR, box, spin, two_rooms

from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.navigation import goal_in_room
from polylayout_ros.geometry.grid import FREE
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.status import Mode
from polylayout_ros.sources.nav2_map import read_nav2_map

STOREYS = [two_rooms(), Layout({"loft": box(-1, -1.5, 5.5, 4.2)})]
ROUTES = [TOUR, spin(2, 1.5) + spin(2.5, 2.5)]


def ride(node, to, said=None):
    node.mapper.perceiver.truth = STOREYS[to]
    node.session.edit(lambda mapper: mapper.set_storey(to if said is None else said))


@pytest.fixture
def node():
    with IdealNode() as node:
        node.drive(ROUTES[0])
        ride(node, 1)
        yield node.drive(ROUTES[1])


def assert_shows(node, storey):
    snapshot, floor = node.session.snapshot, shapely.union_all([room.shape for room in STOREYS[storey].rooms.values()])
    plan, here = snapshot.plans.floor_plan, node.mapper.state.rooms_on(storey)
    assert (snapshot.storey, len(here)) == (storey, len(STOREYS[storey].rooms))
    assert (snapshot.plans.walls.cells == FREE).sum() * plan.resolution**2 == pytest.approx(floor.area, rel=0.15)
    assert set(np.unique(snapshot.room_labels.cells)) == {0, *map(int, here)}
    for room_id in here:
        goal = goal_in_room(snapshot.layout, room_id, plan, node.mapper.settings.grid)
        assert floor.contains(shapely.Point(goal.x, goal.y))


def test_up_down_and_up_again_gives_two_storeys_with_the_right_plan_at_each_stop(node):
    rooms = node.rooms
    for storey in (0, 1):
        ride(node, storey)
        assert_shows(node, storey)
        node.drive(ROUTES[storey])
        assert (node.mapper.mode, node.rooms) == (Mode.MAPPING, rooms)
        assert_shows(node, storey)
    assert node.mapper.state.history.storey_count == 2


def test_the_node_writes_each_storeys_map_where_the_command_does(node, tmp_path):
    node.session.write_files(tmp_path)
    for place, storey in zip((tmp_path, tmp_path / "storey_1"), STOREYS, strict=True):
        walls = read_nav2_map(place / "walls.yaml")
        area = sum(room.shape.area for room in storey.rooms.values())
        assert (walls.cells == FREE).sum() * walls.resolution**2 == pytest.approx(area, rel=0.15)


def test_a_wrong_storey_spoils_nothing_and_can_be_put_right(node):
    lower = node.mapper.layout.rooms["1"].polygon
    ride(node, 1, said=0)
    node.drive(ROUTES[1])
    assert node.mapper.mode is Mode.LOST
    assert np.array_equal(node.mapper.layout.rooms["1"].polygon, lower)
    ride(node, 1)
    assert node.drive(ROUTES[1]).mapper.mode is Mode.MAPPING
    assert not node.problems


@pytest.mark.parametrize("storey", [-1, 3])
def test_a_storey_that_cannot_be_is_refused(node, storey):
    with pytest.raises(InputError, match="give 0 to 1, or 2 for a new one"):
        node.mapper.set_storey(storey)
    assert_shows(node, 1)
