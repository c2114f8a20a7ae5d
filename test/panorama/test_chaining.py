"""From true MOIS and true point maps to walls, rooms and a floor plan."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import flooded, index, two_rooms, value_at
from ideal_tours import ideal
from ideal_world import camera_pose, evidence

from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import rasterise_walls
from polylayout_ros.geometry.arrays import take
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN
from polylayout_ros.geometry.layout import Layout, Room
from polylayout_ros.geometry.sightlines import NO_WALL, Walls, column_at
from polylayout_ros.panorama.layout.outlines import close_rooms
from polylayout_ros.panorama.layout.visibility import observed_rooms
from polylayout_ros.panorama.poses.bundle_adjustment import Cameras
from polylayout_ros.rooms.layout import build_layout
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.floor_plans import random_rooms
from polylayout_ros.synth.openings import inner_doors

L_SHAPE = Layout({"l": Room(np.array([[0, 0], [8, 0], [8, 2], [2, 2], [2, 8], [0, 8.0]]), 0.0, 2.5)})


NO_CROPS = take(TopView.batch([evidence(L_SHAPE, camera_pose(1, 1, 0))], camera_pose(1, 1, 0)[None]), [])


def layout_of(found):
    return build_layout(observed_rooms(found, close_rooms(found, 1.5), NO_CROPS), 0.22)


def test_a_ray_goes_through_an_open_door_and_stops_at_a_closed_one():
    ahead = column_at(np.array(0.01))
    through, stopped = (Walls.of(two_rooms(open=is_open)).cast(2 + 1.5j, 0) for is_open in (True, False))
    assert (through.points[ahead].real, through.entries[ahead]) == pytest.approx((8.12, 2.12), abs=1e-3)
    assert (stopped.points[ahead].real, stopped.entries[ahead]) == pytest.approx((4, 0))


def test_every_visible_wall_and_corner_of_200_buildings_is_recovered():
    for seed in range(1_000_000, 1_000_200):
        dice = Dice(seed, "plan")
        rooms = random_rooms(dice)
        truth, random = Layout(rooms, inner_doors(rooms, dice, 0.12)), np.random.default_rng(seed)
        floor = shapely.union_all([room.shape.buffer(-0.3) for room in rooms.values()])
        spots = random.uniform(floor.bounds[:2], floor.bounds[2:], (500, 2))
        found, shown = ideal(truth, spots[shapely.contains_xy(floor, *spots.T)][:5] @ [1, 1j])
        walls, chains = Walls.of(truth), found.chains

        assert np.array_equal(shown == NO_WALL, chains.wall_of_column == NO_WALL)
        pairs = np.unique([chains.wall_of_column[shown != NO_WALL], shown[shown != NO_WALL]], axis=1)
        true = pairs[1]
        assert len(true) == len(set(true)) == len(chains.room)
        np.testing.assert_allclose(chains.lines.offsets, (walls.ends[true, 0] / walls.normals[true]).real, atol=1e-6)
        following = np.where(chains.clockwise == NO_WALL, NO_WALL, true[chains.clockwise])
        assert np.array_equal(following, np.where(np.isin(walls.clockwise[true], true), walls.clockwise[true], NO_WALL))
        assert np.array_equal(chains.room[:, None] == chains.room, walls.rooms[true, None] == walls.rooms[true])


def test_adjustment_brings_misplaced_cameras_and_their_walls_back():
    found, _ = ideal(two_rooms(), [1 + 1j, 3 + 2j, 4.05 + 1.5j, 6 + 1j])
    error = np.array([0, 0.12 - 0.05j, -0.08 + 0.1j, 0.1 + 0.1j])
    moved = replace(
        found,
        cameras=Cameras(found.cameras.positions + error, found.cameras.turns),
        marks=found.marks._replace(points=found.marks.points + error[:, None]),
    ).adjusted()
    assert np.abs(moved.cameras.positions - found.cameras.positions).max() < 0.02
    assert np.abs(moved.chains.ends - found.chains.ends).max() < 0.02


def test_two_rooms_and_their_door_make_a_plan_to_drive_on():
    layout = layout_of(ideal(two_rooms(), [2 + 1.5j, 6 + 1.2j])[0])
    for room, true in zip(layout.rooms.values(), two_rooms().rooms.values(), strict=True):
        assert room.shape.hausdorff_distance(true.shape) < 1e-3
        assert room.ceiling_z == pytest.approx(2.5)
    (door,) = layout.doors
    assert door.open and door.ends.mean(0) == pytest.approx([4.06, 1.5], abs=0.06)
    grid = rasterise_walls(layout, GridSettings())
    assert value_at(grid, (4.06, 1.5)) == value_at(grid, (7.5, 2.5)) == FREE
    assert flooded(grid, (2, 1.5))[index(grid, (6, 1.5))] and not flooded(grid, (2, 1.5))[index(grid, (-1, 1.5))]


def test_two_rooms_that_were_taken_for_one_are_parted_by_the_wall_between_them():
    found, _ = ideal(two_rooms(), [2 + 1.5j, 6 + 1.2j])
    chains = replace(found.chains, room=0 * found.chains.room, clockwise=np.full(8, NO_WALL))
    layout = layout_of(replace(found, chains=chains))
    assert [room.shape.area for room in layout.rooms.values()] == pytest.approx([12, 12], abs=0.1)
    assert value_at(rasterise_walls(layout, GridSettings()), (4.06, 0.5)) == OCCUPIED


def test_one_look_through_a_door_neither_opens_it_nor_frees_the_room_beyond():
    layout = layout_of(ideal(two_rooms(), [2 + 1.5j])[0])
    grid = rasterise_walls(layout, GridSettings())
    assert [value_at(grid, (x, 1.5)) for x in (2, 4.04, 6)] == [FREE, OCCUPIED, UNKNOWN]


def test_a_room_whose_far_end_is_hidden_stays_open_there():
    found, _ = ideal(L_SHAPE, [2.6 + 0.8j])
    assert (found.chains.clockwise == NO_WALL).any()
    layout = layout_of(found)
    (room,) = layout.rooms.values()
    assert any(wall.seen == 0 and wall.sigma > 0.5 for wall in room.quality)
    grid = rasterise_walls(layout, GridSettings())
    assert [value_at(grid, point) for point in ((0.5, 4), (1.7, 4))] == [FREE, UNKNOWN]
