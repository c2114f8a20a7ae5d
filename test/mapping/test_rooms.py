"""Finding rooms and doors, given perfect evidence and evidence with the errors of a network."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from ideal_world import TOUR, IdealMapper, NoisyPerceiver, base_pose, box, line, spin, two_rooms

from polylayout_ros.evaluation.scores import score, summarise
from polylayout_ros.geometry.frame import Region
from polylayout_ros.geometry.layout import Door, Layout, Room
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.rooms.wall_evidence import collect_wall_evidence


def scores(layout, truth):
    return summarise([score(layout, truth)])


def names(layout):
    return [room.name for room in sorted(layout.rooms.values(), key=lambda room: room.shape.centroid.x)]


@pytest.mark.parametrize("height", [0.2, 1.4])
def test_two_rooms_and_their_door_are_found_with_no_labels(height):
    layout = IdealMapper(two_rooms(), height).drive(TOUR).update()
    assert scores(layout, two_rooms())["floor_iou"] > 97
    (door,) = layout.doors
    assert set(door.rooms) == set(layout.rooms)
    assert door.open
    assert door.crossed
    assert door.ends[np.argsort(door.ends[:, 1])] == pytest.approx(two_rooms().doors[0].ends, abs=0.12)
    first, second = (room.shape for room in layout.rooms.values())
    assert 0.05 < first.distance(second) < 0.2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("height", [0.3, 1.4])
def test_rooms_and_their_door_are_found_in_noisy_evidence_at_once_or_bit_by_bit(height, seed):
    mapper = IdealMapper(two_rooms(), height)
    mapper.perceiver = NoisyPerceiver(two_rooms(), seed)
    for part in np.array_split(TOUR, 1 + 4 * (seed % 2)):
        layout = mapper.drive(part).update()
    assert len(layout.rooms) == 2
    assert scores(layout, two_rooms())["floor_iou"] > 93
    assert [set(door.rooms) for door in layout.doors] == [set(layout.rooms)]


def test_ids_and_names_last_as_the_map_grows_and_only_rooms_in_view_are_solved():
    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    assert list(mapper.update().rooms) == ["1"]
    mapper.rename("1", "kitchen")
    for start in range(12, len(TOUR), 5):
        layout = mapper.drive(TOUR[start : start + 5]).update()
    assert names(layout) == ["kitchen", None]
    assert layout.rooms["1"].shape.centroid.x == pytest.approx(2, abs=0.03)
    after = mapper.drive(line((6, 1.5), (7.2, 2.2))).update()
    assert np.array_equal(after.rooms["1"].polygon, layout.rooms["1"].polygon)


def test_labels_name_the_rooms_and_a_wrong_one_moves_no_wall():
    def mapped(stray):
        mapper = IdealMapper(two_rooms())
        for index, pose in enumerate(TOUR):
            mapper.drive([pose], room=stray if index == 3 else "a" if pose[0] < 4.06 else "b")
        return mapper.update()

    right = mapped("a")
    assert names(right) == ["a", "b"]
    for stray in ("b", "nowhere"):
        wrong = mapped(stray)
        assert names(wrong) == ["a", "b"]
        assert all(room.shape.hausdorff_distance(wrong.rooms[key].shape) < 0.05 for key, room in right.rooms.items())


def test_a_label_border_with_no_wall_stays_open():
    hall = Layout({"hall": box(0, 0, 8, 3)})
    mapper = IdealMapper(hall).drive(TOUR)
    mapper.set_regions([Region(shapely.box(0, 0, 4, 3), "dining"), Region(shapely.box(4, 0, 8, 3), "living")])
    layout = mapper.update()
    assert names(layout) == ["dining", "living"]
    assert [room.shape.area for room in layout.rooms.values()] == pytest.approx([12, 12], abs=0.8)
    assert sum(np.linalg.norm(np.diff(door.ends, axis=0)) for door in layout.doors if door.open) > 2.7


def test_ids_survive_a_renumbered_label_grid_and_a_merge_leaves_one_room():
    left, right = shapely.box(0, 0, 4, 3), shapely.box(4, 0, 8, 3)
    mapper = IdealMapper(Layout({"hall": box(0, 0, 8, 3)})).drive(TOUR)
    centres = []
    for areas in ([left, right], [right, left]):
        mapper.set_regions([Region(area) for area in areas])
        centres.append({key: round(room.shape.centroid.x) for key, room in mapper.update().rooms.items()})
    assert centres[0] == centres[1]
    assert sorted(centres[0].values()) == [2, 6]
    mapper.set_regions([Region(left.union(right))])
    (merged,) = mapper.update().rooms.values()
    assert merged.shape.area == pytest.approx(24, abs=0.5)


def test_the_core_of_a_ring_corridor_is_a_hole():
    ring = Room(box(0, 0, 9, 7).polygon, 0.0, 2.5, (box(1.6, 1.6, 7.4, 5.4).polygon[::-1],))
    corners = [(0.8, 0.8), (8.2, 0.8), (8.2, 6.2), (0.8, 6.2)]
    lap = [pose for k in range(4) for pose in spin(*corners[k], 8) + line(corners[k], corners[(k + 1) % 4], 0.35)]
    (found,) = IdealMapper(Layout({"ring": ring})).drive(lap).update().rooms.values()
    assert len(found.holes) == 1
    assert found.shape.symmetric_difference(ring.shape).area < 1.5


def test_a_wing_at_another_angle_gets_its_own_yaw():
    turn = yaw_rotation(np.radians(25))[:2, :2]
    wing = Room(box(-2, -1.5, 2, 1.5).polygon @ turn.T + [6.8, 1.5], 0.0, 2.5)
    truth = Layout({"main": box(0, 0, 4, 3), "wing": wing})
    layout = IdealMapper(truth).drive(spin(2, 1.5) + spin(6.8, 1.5)).update()
    assert scores(layout, truth)["floor_iou"] > 97


def test_a_pose_jump_through_a_wall_opens_no_door():
    closed = Layout(two_rooms().rooms)
    layout = IdealMapper(closed).drive(spin(3.2, 1.5) + spin(5.2, 1.5)).update()
    assert len(layout.rooms) == 2
    assert layout.doors == ()


def test_a_doorway_seen_from_one_place_opens_no_wall():
    mirror = Layout({"a": box(0, 0, 4, 3)}, (Door(("a", None), np.array([[4.06, 1.1], [4.06, 1.9]])),))
    mapper = IdealMapper(mirror).drive(spin(2, 1.5))
    assert mapper.update().doors == ()
    (door,) = mapper.drive(spin(1.2, 0.8) + spin(2.6, 2.3)).update().doors
    assert door.rooms == ("1", None)


def test_unseen_walls_and_floor_are_told_apart_and_a_place_to_look_from_is_given():
    layout = IdealMapper(Layout({"a": box(0, 0, 5, 3)})).drive([(1.5, 1.5, yaw) for yaw in (-0.6, 0, 0.6)]).update()
    (room,) = layout.rooms.values()
    x = room.walls.mean(1)[:, 0]
    front, back = room.quality[x.argmax()], room.quality[x.argmin()]
    assert front.seen > 0.95
    assert back.seen < 0.05
    assert back.sigma > 5 * front.sigma
    assert room.seen_floor.contains(shapely.Point(4, 1.5))
    assert not room.seen_floor.contains(shapely.Point(1.3, 2.7))
    assert layout.next_view.wall == x.argmin()
    assert np.cos(layout.next_view.yaw) < -0.9


def test_an_error_in_the_cameras_pitch_is_measured_and_undone():
    layout = IdealMapper(two_rooms(), 0.2).drive(TOUR, pitch_error=np.radians(1)).update()
    assert layout.mounts["camera"].pitch_deg == pytest.approx(1, abs=0.1)
    assert scores(layout, two_rooms())["floor_iou"] > 95


def test_a_map_far_from_the_origin_is_as_good():
    far = base_pose(4e5, -5e6, 0.3)
    layout = IdealMapper(two_rooms()).drive(TOUR, far).update()
    assert [room.shape.area for room in layout.rooms.values()] == pytest.approx([12, 12], abs=0.4)


def test_a_frozen_room_stays_and_a_deleted_one_can_be_mapped_again():
    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    before = mapper.update().rooms["1"].polygon
    mapper.freeze("1", True)
    layout = mapper.drive(spin(1, 1) + spin(6, 1.5)).update()
    assert np.array_equal(layout.rooms["1"].polygon, before)
    assert list(layout.rooms) == ["1", "2"]
    mapper.delete("2")
    assert list(mapper.update().rooms) == ["1"]
    assert list(mapper.drive(spin(6, 1.5)).update().rooms) == ["1", "3"]


def test_a_corridor_longer_than_any_view_is_one_room():
    truth = Layout({"a": box(0, 0, 40, 1.6)})
    mapper, poses = IdealMapper(truth), spin(1, 0.8) + line((1, 0.8), (39, 0.8), 0.4) + spin(39, 0.8)
    for start in range(0, len(poses), 30):
        layout = mapper.drive(poses[start : start + 30]).update()
    assert scores(layout, truth)["floor_iou"] > 98


def test_an_archway_that_every_view_sees_through_still_parts_two_rooms():
    ring = [
        [0, 0],
        [4, 0],
        [4, 1.5],
        [4.12, 1.5],
        [4.12, 0],
        [8, 0],
        [8, 6],
        [4.12, 6],
        [4.12, 4.5],
        [4, 4.5],
        [4, 6],
        [0, 6],
    ]
    one_space = Layout({"both": Room(np.array(ring), 0.0, 2.5)})
    layout = IdealMapper(one_space).drive(spin(2, 3) + line((2, 3), (6, 3)) + spin(6, 3)).update()
    assert sorted(room.shape.area for room in layout.rooms.values()) == pytest.approx([23.3, 24], abs=0.5)
    (door,) = layout.doors
    assert sorted(door.ends[:, 1]) == pytest.approx([1.5, 4.5], abs=0.15)


def test_a_room_that_was_wrongly_divided_heals_though_its_halves_stand_apart():
    hall = Layout({"hall": box(0, 0, 10, 3)})
    mapper = IdealMapper(hall).drive(spin(2, 1.5) + spin(8, 1.5))
    mapper.update()
    state, whole = mapper.state, mapper.state.rooms["1"]
    for room_id, half in (("1", box(0, 0, 4.3, 3)), ("2", box(5.7, 0, 10, 3))):
        places = state.history.poses[:, :2, 3]
        own = {n: columns for n, columns in whole.columns.items() if shapely.contains_xy(half.shape, *places[n])}
        evidence = collect_wall_evidence(Prism.of(half), state.top_views(own))
        solved = replace(whole.solved, prism=Prism.of(half))
        state.rooms[room_id] = replace(whole, solved=solved, wall_evidence=evidence, columns=own)

    layout = mapper.drive([(3, 1, np.pi)] * 3).update()  # This view shows nothing of the other half.
    assert [room.shape.area for room in layout.rooms.values()] == pytest.approx([30], abs=0.5)
