"""What a robot that runs all day meets: standing still, laps, stairs, loop closures and bad poses."""

import numpy as np
import pytest
from ideal_world import TOUR, IdealMapper, base_pose, box, line, spin, two_rooms

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import inverse
from polylayout_ros.mapping import mapper as mapper_module
from polylayout_ros.mapping.storage import encode_map

THERE_AND_BACK = TOUR + line((6, 1.5), (2, 1.5)) + spin(2, 1.5)


def worst_wall_error(layout, truth):
    assert len(layout.rooms) == len(truth.rooms)
    return max(
        min(room.shape.hausdorff_distance(f.shape) for f in layout.rooms.values()) for room in truth.rooms.values()
    )


def test_a_parked_robot_costs_one_keyframe_and_no_solves():
    noise = np.random.default_rng(0).normal([2, 1.5, 0], 1e-3, (10_000, 3))
    mapper = IdealMapper(two_rooms()).drive(noise[:3])
    mapper.update()
    rooms = dict(mapper.state.rooms)
    for part in np.array_split(noise, 20):
        mapper.drive(part).update()
    assert mapper.state.rooms == rooms
    assert mapper.stats.keyframes == len(mapper.state.floor_scans) == 1


def test_keyframes_are_capped_and_still_cover_every_wall():
    truth = Layout({"a": box(0, 0, 4, 3)})
    mapper = IdealMapper(truth, keyframes={"per_room": 12})
    for spot in [(1, 1), (3, 1), (3, 2), (1, 2)]:
        layout = mapper.drive(spin(*spot)).update()
    assert mapper.stats.keyframes == 12
    assert all(wall.seen > 0.8 for wall in layout.rooms["1"].quality)
    mapper.drive(spin(1, 1)).perceive()
    assert mapper.stats.keyframes == 12


def test_a_revisit_that_is_queued_does_not_stand_in_for_a_keyframe():
    mapper = IdealMapper(two_rooms()).drive([(1, 1.5, 0)] * 20)
    mapper.update()
    mapper.drive([(1.4, 1.5, 0), (1.8, 1.5, 0)]).update()
    assert mapper.stats.keyframes == 2


def test_laps_do_not_lengthen_the_path():
    lap = line((1, 1.5), (3, 1.5)) + line((3, 1.5), (1, 1.5))
    mapper = IdealMapper(two_rooms()).drive(line((6, 1.5), (1, 1.5)) + spin(1, 1.5))
    early = sum(map(len, mapper.drive(lap * 100).update().paths))
    size = len(encode_map(mapper.state))
    assert sum(map(len, mapper.drive(lap * 100).update().paths)) <= early + 2
    assert len(encode_map(mapper.state)) == pytest.approx(size, rel=0.002)
    assert [door.crossed for door in mapper.layout.doors] == [True]  # That was only on the first lap.


def test_a_thinned_trajectory_still_takes_its_keyframes_along():
    lap = line((1, 1.5), (3, 1.5)) + line((3, 1.5), (1, 1.5))
    mapper = IdealMapper(two_rooms()).drive(spin(1, 1.5) + lap * 120 + TOUR, None, np.eye(4))
    mapper.update()
    trajectory, shift = mapper.state.history.trajectory, base_pose(1, 0.8, 0)
    assert len(trajectory.rows) < trajectory.count
    layout = mapper.drive(spin(6, 1.5), shift, shift).update()
    assert [room.shape.centroid.x for room in layout.rooms.values()] == pytest.approx([3, 7.12], abs=0.05)


def test_a_full_queue_drops_and_counts_and_the_view_is_taken_later():
    mapper = IdealMapper(two_rooms(), keyframes={"queue": 4}).drive(spin(2, 1.5))
    assert mapper.stats.drops == {"busy": 8}
    mapper.update()
    assert mapper.drive(spin(2, 1.5)).queued == 4


def test_a_failed_solve_keeps_the_last_layout_and_the_keyframes(monkeypatch):
    def out_of_memory(*_):
        raise RuntimeError("out of memory")

    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    before = mapper.update()
    with monkeypatch.context() as patch:
        patch.setattr(mapper_module, "update_unsolved", out_of_memory)
        with pytest.raises(RuntimeError):
            mapper.drive(TOUR).update()
    assert mapper.layout is before
    assert worst_wall_error(mapper.update(), two_rooms()) < 0.05


@pytest.mark.parametrize("by_lift", [False, True])
def test_an_upper_storey_is_not_drawn_over_the_lower(by_lift):
    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    lower = mapper.update().rooms["1"]
    if by_lift:
        mapper.set_storey()
    layout = mapper.drive(spin(2, 1.5) * 2, base_pose(0.5, 0, 0, 0 if by_lift else 3)).update()
    assert np.array_equal(layout.rooms["1"].polygon, lower.polygon)
    assert (layout.rooms["2"].storey, layout.rooms["2"].floor_z) == (1, 0 if by_lift else 3)


def drifted():
    """A drive whose reported pose ends 0.5 m and 5 degrees out; and the last error."""
    mapper, poses = IdealMapper(two_rooms()), np.array(THERE_AND_BACK)
    steps = np.diff(poses[:, :2] @ [1, 1j], prepend=poses[0, :2] @ [1, 1j])
    share = np.cumsum(np.abs(steps)) / np.abs(steps).sum()
    turn = np.radians(5) * share
    reckoned = poses[0, :2] @ [1, 1j] + np.cumsum(steps * np.exp(1j * turn)) + (0.3 + 0.4j) * share
    for index, pose in enumerate(poses):
        error = base_pose(reckoned[index].real, reckoned[index].imag, pose[2] + turn[index]) @ inverse(base_pose(*pose))
        mapper.drive([pose], error, np.eye(4))
        if index % 25 == 0:
            mapper.update()
    return mapper, error


@pytest.mark.parametrize("smear", [(), (0.25,), (0.3, 0.75)])
def test_a_jump_in_the_map_frame_is_spread_along_the_path(smear):
    mapper, error = drifted()
    assert mapper.update().rooms
    here = base_pose(*THERE_AND_BACK[-1])
    reported = error @ here
    for share in (*smear, 1, 1):  # TF interpolates across the jump.
        x, y = (1 - share) * reported[:2, 3] + share * here[:2, 3]
        left = base_pose(x, y, THERE_AND_BACK[-1][2] + (1 - share) * np.radians(5)) @ inverse(here)
        layout = mapper.drive(THERE_AND_BACK[-1:], left, left @ inverse(error)).update()
    assert worst_wall_error(layout, two_rooms()) < 0.06
    assert len(layout.doors) == 1


def test_keyframes_and_the_path_follow_a_corrected_trajectory():
    mapper, _ = drifted()
    stamps = 0.5 * np.arange(1, len(THERE_AND_BACK) + 1)
    poses = np.array([base_pose(*pose) for pose in THERE_AND_BACK])
    with pytest.raises(InputError, match="share a stamp"):
        mapper.correct_trajectory(0 * stamps, poses)
    mapper.correct_trajectory(stamps[::3], poses[::3])
    layout = mapper.update()
    assert worst_wall_error(layout, two_rooms()) < 0.06
    assert np.concatenate(layout.paths)[:, 1] == pytest.approx(1.5, abs=0.03)
    assert len(layout.doors) == 1


def test_a_map_frame_that_moves_as_a_whole_takes_the_rooms_with_it():
    mapper = IdealMapper(two_rooms()).drive(TOUR, None, np.eye(4))
    ids = list(mapper.update().rooms)
    shift = base_pose(1, 0.8, 0.3)
    layout = mapper.drive(spin(6, 1.5), shift, shift).update()
    assert list(layout.rooms) == ids
    assert layout.rooms[ids[0]].shape.area == pytest.approx(12, abs=0.4)
    centres = sorted(room.shape.centroid.x for room in layout.rooms.values())
    assert centres == pytest.approx([(shift @ [x, 1.5, 0, 1])[0] for x in (2, 6.12)], abs=0.05)


def test_a_jump_that_a_corrected_path_has_foretold_is_not_shared_out_again():
    mapper = IdealMapper(two_rooms()).drive(TOUR, None, np.eye(4))
    mapper.update()
    shift = base_pose(1, 0, 0)
    mapper.correct_trajectory(0.5 * np.arange(1, len(TOUR) + 1), shift @ np.array([base_pose(*pose) for pose in TOUR]))
    layout = mapper.drive(TOUR[-1:] * 3, shift, shift).update()
    assert sorted(room.shape.centroid.x for room in layout.rooms.values()) == pytest.approx([3, 7.12], abs=0.05)


def test_a_robot_that_is_carried_to_another_room_and_stays_loses_no_frame():
    mapper = IdealMapper(two_rooms()).drive(spin(1, 1.5) + spin(7, 1.5))
    assert worst_wall_error(mapper.update(), two_rooms()) < 0.05
    assert (mapper.stats.keyframes, mapper.stats.drops) == (24, {})


@pytest.mark.parametrize("place", [0, 20, len(TOUR)])
def test_a_pose_outlier_is_dropped_wherever_it_comes(place):
    mapper = IdealMapper(two_rooms()).drive(TOUR[:place]).drive(TOUR[:1], base_pose(9, 4, 0)).drive(TOUR[place:])
    mapper.flush(is_last=True)
    assert worst_wall_error(mapper.update(), two_rooms()) < 0.05
    assert mapper.stats.drops == {"pose outlier": 1}


def test_offering_frames_never_touches_the_map():
    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    mapper.update()
    before = encode_map(mapper.state)
    mapper.drive(TOUR).drive(spin(2, 1.5) * 2, base_pose(0, 0, 0, 3))
    assert encode_map(mapper.state) == before
    assert mapper.update().rooms["3"].storey == 1
