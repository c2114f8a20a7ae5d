"""Registration, partitions, slanted walls, and what stays the same from one update to the next."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import shapely
from ideal_world import TOUR, IdealMapper, NoisyPerceiver, box, line, spin, two_rooms

from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.floorplan.raster import cell_of
from polylayout_ros.geometry.frame import Region
from polylayout_ros.geometry.grid import OCCUPIED
from polylayout_ros.geometry.layout import Door, Layout, Room
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.mapping.association import with_lasting_ids
from polylayout_ros.mapping.layout import layout_of
from polylayout_ros.mapping.storage import decode_map, encode_map
from polylayout_ros.rooms.registration import register
from polylayout_ros.rooms.wall_evidence import collect_wall_evidence
from polylayout_ros.synth.walls import rings_of

CHAMFERED = shapely.Polygon([(0, 0), (6, 0), (6, 2), (3.5, 5), (0, 5)])
ROUND_END = shapely.box(0, 0, 4, 5).union(shapely.Point(4, 2.5).buffer(2.5, quad_segs=8))
LOOK_ROUND = spin(1.5, 1.5) + spin(3.5, 2) + spin(2, 3.5)


def one_room(shape):
    polygon, holes = rings_of(shape)
    return Layout({"a": Room(polygon, 0.0, 2.5, holes)})


def reopened(mapper):
    return layout_of(decode_map(encode_map(mapper.state), "test.map"), mapper.settings.grid)


def test_registration_takes_out_each_scans_own_error_of_scale():
    mapper = IdealMapper(two_rooms()).drive(spin(1.2, 1) + spin(2.8, 2))
    mapper.perceive()
    scans = mapper.state.top_views(mapper.state.keyframes).scan(0, 2.5)
    errors = np.random.default_rng(0).normal(1, 0.08, (len(scans.origin), 1))
    spoilt = replace(scans, ranges=scans.ranges * errors, sigma=0.08 * scans.ranges)
    left = np.median(register(spoilt, 0.3).ranges / scans.ranges, axis=1)
    assert np.std(left) < np.std(errors) / 2


@pytest.mark.parametrize(("shape", "most_walls", "error"), [(CHAMFERED, 5, 0.12), (ROUND_END, 9, 0.3)])
def test_walls_off_the_axes_are_given_as_they_are_and_are_saved(shape, most_walls, error):
    mapper = IdealMapper(one_room(shape)).drive(LOOK_ROUND)
    (room,) = mapper.update().rooms.values()
    assert len(room.walls) <= most_walls
    assert shapely.hausdorff_distance(room.shape.boundary, shape.boundary, 0.02) < error
    assert all(wall.is_seen for wall in room.quality)
    assert np.array_equal(reopened(mapper).rooms["1"].polygon, room.polygon)


def test_a_slanted_room_stays_while_its_neighbour_is_solved():
    truth = Layout({"a": one_room(CHAMFERED).rooms["a"], "b": box(-4.12, 0, -0.12, 5)})
    mapper = IdealMapper(truth).drive(LOOK_ROUND)
    before = mapper.update().rooms["1"]
    after = mapper.drive(spin(-2, 2.5)).update().rooms
    assert np.array_equal(after["1"].polygon, before.polygon)
    assert after["2"].shape.area == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_a_square_room_no_slanted_wall_and_no_partition(seed):
    mapper = IdealMapper(truth := Layout({"a": box(0, 0, 6, 5)}), 0.3)
    mapper.perceiver = NoisyPerceiver(truth, seed)
    layout = mapper.drive(LOOK_ROUND).update()
    assert mapper.state.rooms["1"].solved.prism.slanted == ()
    assert layout.partitions == ()


@pytest.mark.parametrize("sign", [1, -1], ids=["as drawn", "turned round"])
def test_a_screen_that_points_at_an_archway_is_a_partition_and_divides_nothing(sign):
    stubs = shapely.box(5, 0, 5.12, 7).difference(shapely.box(4, 2.2, 6, 4.8))
    floor = shapely.box(0, 0, 10, 7).difference(stubs).difference(shapely.box(0.5, 3.44, 3.8, 3.56))
    truth = one_room(shapely.transform(floor, lambda xy: sign * xy))
    stops = sign * np.array([(2, 1.6), (4.4, 3), (4.4, 4), (2, 5.4), (4.4, 4), (7.5, 3.5)])
    path = [pose for start, end in pairwise(stops) for pose in line(start, end, 0.3)]
    mapper = IdealMapper(truth).drive(spin(*stops[0]) + path + spin(*stops[5]) + spin(*stops[3]))
    layout = mapper.update()
    assert sorted(room.shape.area for room in layout.rooms.values()) == pytest.approx([34.2, 35], abs=0.8)
    (screen,) = layout.partitions
    assert layout.rooms[screen.room].shape.contains(screen.shape)
    assert np.sort(sign * screen.ends, axis=0) == pytest.approx(np.array([[0.5, 3.5], [3.8, 3.5]]), abs=0.3)
    walls = rasterise(layout, mapper.settings.grid).walls
    assert walls.cells[tuple(cell_of(walls, screen.ends.mean(0))[::-1])] == OCCUPIED
    assert np.array_equal(reopened(mapper).partitions[0].ends, screen.ends)


def test_a_name_stays_with_the_larger_part_though_the_smaller_was_seen_more():
    mapper = IdealMapper(Layout({"hall": box(0, 0, 9, 3)})).drive(spin(1, 1) + spin(1, 2) + spin(2, 1.5) + spin(6, 1.5))
    mapper.update()
    mapper.rename("1", "lounge")
    mapper.set_regions([Region(shapely.box(0, 0, 3, 3)), Region(shapely.box(3, 0, 9, 3))])
    rooms = mapper.update().rooms
    assert (rooms["1"].name, rooms["1"].shape.area) == ("lounge", pytest.approx(18, abs=1))
    assert rooms["2"].name is None

    mapper.rename("1", "")
    mapper.rename("2", "porch")
    mapper.set_regions([Region(shapely.box(0, 0, 9, 3))])
    assert [room.name for room in mapper.update().rooms.values()] == ["porch"]


def test_a_door_keeps_its_id_as_the_room_beyond_is_mapped_and_in_a_saved_map():
    mapper, ids = IdealMapper(two_rooms()), set()
    for part in np.array_split(TOUR, 8):
        ids |= {door.id for door in mapper.drive(part).update().doors}
    assert ids == {"1"}

    (door,) = mapper.layout.doors
    lone = replace(door, rooms=(door.rooms[0], None))
    assert with_lasting_ids(mapper.state, [lone])[0].rooms == door.rooms
    other = Door(("1", None), np.array([[1, -0.06], [1.8, -0.06]]))
    assert [each.id for each in with_lasting_ids(mapper.state, [other])] == ["2"]
    moved = replace(door, ends=door.ends + np.array([0, 2]))  # As by a loop closure.
    assert [each.id for each in with_lasting_ids(mapper.state, [other, moved])] == ["2", "1"]
    mapper.state.doors = mapper.state.doors[::-1]
    assert [each.id for each in reopened(mapper).doors] == ["2"]


def test_a_door_that_was_driven_through_joins_two_rooms_that_stop_short_of_it():
    mapper = IdealMapper(two_rooms()).drive(TOUR)
    mapper.update()
    state, short = mapper.state, Prism.of(box(5.3, 0, 8.12, 3))
    evidence = collect_wall_evidence(short, state.top_views(state.keyframes))
    state.rooms["2"] = replace(state.rooms["2"], solved=state.rooms["2"].solved.reshaped(short), wall_evidence=evidence)
    assert [{*door.rooms} for door in layout_of(state, mapper.settings.grid).doors] == [{"1", "2"}]
