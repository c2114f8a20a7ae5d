"""Generated and given floor plans."""

from itertools import combinations

import numpy as np
import pytest
import shapely

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.layout import Door, Layout, Room, Window
from polylayout_ros.geometry.poses import aimed, inverse, rigid, transform, yaw_rotation
from polylayout_ros.synth.building import build
from polylayout_ros.synth.given_plans import moved
from polylayout_ros.synth.optics import pinhole
from polylayout_ros.synth.render.records import Seen
from polylayout_ros.synth.render.renderer import probe
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.synth.viewpoints import training_views


@pytest.fixture(scope="module")
def truths():
    return [build(seed).truth for seed in range(40)]


def room(x0, y0, x1, y1, floor_z=0.0):
    return Room(np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], float), floor_z, floor_z + 2.5)


def test_rooms_are_manhattan_and_a_wall_apart(truths):
    for truth in truths:
        assert 2 <= len(truth.rooms) <= 6
        steps = np.concatenate([np.diff(room.walls, axis=1)[:, 0] for room in truth.rooms.values()]) @ [1, 1j]
        assert np.abs(np.angle((steps / steps[0]) ** 4)).max() < 1e-6
        assert all(room.shape.is_valid and room.shape.exterior.is_ccw for room in truth.rooms.values())
        assert min(a.shape.distance(b.shape) for a, b in combinations(truth.rooms.values(), 2)) >= 0.08


def test_doors_lie_midway_through_walls_and_open_ones_lead_somewhere(truths):
    for truth in truths:
        for door in truth.doors:
            sides = [truth.rooms[name] for name in door.rooms if name]
            depths = np.array([side.shape.distance(shapely.Point(door.ends.mean(0))) for side in sides])
            assert np.ptp(depths) < 1e-6
            assert 0.04 <= depths.mean() <= 0.15
            assert all(door.height < side.ceiling_z for side in sides)
            assert len(sides) == 2 or not door.open
        assert {name for door in truth.doors if door.rooms[1] for name in door.rooms} == set(truth.rooms)
        for window in truth.windows:
            assert shapely.distance(truth.rooms[window.room].shape.boundary, shapely.points(window.ends)).max() < 1e-6


def test_plans_vary(truths):
    rooms = [room for truth in truths for room in truth.rooms.values()]
    doors = [door for truth in truths for door in truth.doors]
    assert {4, 6, 8} <= {len(room.polygon) for room in rooms}
    assert any(room.holes for room in rooms)
    assert any(room.shape.area > 100 for room in rooms)
    assert any(room.shape.length > 20 and room.shape.buffer(-1.1).is_empty for room in rooms)
    assert any(len({room.ceiling_z for room in truth.rooms.values()}) > 1 for truth in truths)
    assert any(door.rooms[1] and not door.open for door in doors)
    assert any(np.linalg.norm(np.diff(door.ends, axis=0)) > 2 for door in doors)


@pytest.mark.parametrize("thickness", [0, 0.001, 0.2])
def test_a_given_plan_keeps_its_frame_and_gets_a_door_for_each_pair(thickness):
    rooms = {"küche": room(0, 0, 4, 3), "b": room(4 + thickness, 0, 9, 3), "c": room(0, 3 + thickness, 3, 30)}
    plan = moved(Layout(rooms), rigid(yaw_rotation(0.7), [500, -200, 1.5]))
    building = build(0, plan)
    assert building.truth.rooms == plan.rooms
    assert sorted(door.rooms for door in building.truth.doors) == [("küche", "b"), ("küche", "c")]
    for door in building.truth.doors:
        for name in door.rooms:
            distances = shapely.distance(plan.rooms[name].shape, shapely.points(door.ends))
            assert distances == pytest.approx(thickness / 2, abs=1e-6)
        # It is open in the picture too.
        ends = transform(inverse(building.world_from_building), np.column_stack([door.ends, [2.5, 2.5]]))
        across = np.cross(ends[1] - ends[0], [0, 0, 1]) / np.linalg.norm(ends[1] - ends[0])
        pose = aimed(ends.mean(0) - 0.3 * across, np.arctan2(across[1], across[0]))
        assert (probe(building.scene, building.view(pinhole(16, 30), pose))[1] == Seen.DOORWAY).all()
    for view in training_views(building, SynthSettings(width=64)):
        assert probe(building.scene, view)[0].max() < 40


def test_a_plan_rounded_to_millimetres_is_accepted():
    plan = moved(Layout({"a": room(0, 0, 4, 3), "b": room(4, 0, 9, 3)}), rigid(yaw_rotation(0.4)))
    building = build(0, Layout({name: Room(each.polygon.round(3), 0, 2.5) for name, each in plan.rooms.items()}))
    assert [site.shape.area for site in building.sites.values()] == pytest.approx([12, 15], abs=0.02)
    assert len(building.truth.doors) == 1


def test_a_given_plan_may_have_slanted_walls_with_doors_in_them():
    corners = {"a": [[0, 0], [6, 0], [4, 4], [0, 4]], "b": [[6.1, 0], [10, 0], [10, 4], [4.1, 4]]}
    plan = Layout({name: Room(np.array(ring, float), 0, 2.5) for name, ring in corners.items()})
    building = build(0, moved(plan, rigid(yaw_rotation(0.3))), "empty")
    assert building.world_from_building[:3, :3] == pytest.approx(yaw_rotation(0.3), abs=1e-6)
    [door] = building.truth.doors
    ends = transform(inverse(building.world_from_building), np.column_stack([door.ends, [1, 1]]))
    across = np.array([2, 1, 0]) / 5**0.5
    pose = aimed(ends.mean(0) - 0.4 * across, np.arctan2(1, 2))
    assert (probe(building.scene, building.view(pinhole(16, 30), pose))[1] == Seen.DOORWAY).all()
    pose[2, 3] = 2.45  # Over the door, the wall is where the plan has it.
    depth = probe(building.scene, building.view(pinhole(16, 5), pose))[0]
    assert depth == pytest.approx(0.4 - 0.1 / 5**0.5, abs=0.045)  # It may have a cornice.


def test_a_given_open_door_to_nowhere_is_closed():
    building = build(0, Layout({"a": room(0, 0, 4, 3)}, (Door(("a", None), np.array([[1, -0.05], [2, -0.05]])),)))
    assert [door.open for door in building.truth.doors] == [False]


def test_given_openings_are_cut_to_fit_their_walls():
    doors = (Door(("a", "b"), np.array([[4.05, 1], [4.05, 3.5]]), height=2.8),)
    windows = (Window("a", np.array([[1.0, 0], [2, 0]]), sill=1, height=2),)
    building = build(0, Layout({"a": room(0, 0, 4, 3), "b": room(4.1, 0, 9, 5)}, doors, windows))
    [door], [window] = building.truth.doors, building.truth.windows
    assert door.ends == pytest.approx(np.array([[4.05, 1], [4.05, 3]]))
    assert (door.height, window.height) == pytest.approx((2.5, 1.5))
    for view in training_views(building, SynthSettings(width=64, views=20)):
        assert probe(building.scene, view)[0].max() < 40


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (Layout(), "no rooms"),
        (Layout({"a": room(0, 0, 4, 3), "b": room(0, 0, 4, 3, floor_z=3)}), "same floor"),
        (Layout({"a": room(0, 0, 4, 3), "b": room(1, 1, 2, 2)}), "inside another"),
        (Layout({"a": room(0, 0, 0.4, 3)}), "too small"),
        (Layout({"a": room(0, 0, 4, 3)}, (Door(("a", None), np.array([[1, 1.5], [2, 1.5]])),)), "not on any"),
    ],
)
def test_a_plan_that_cannot_be_built_says_why(plan, message):
    with pytest.raises(InputError, match=message):
        build(0, plan)
