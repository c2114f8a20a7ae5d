"""What a robot that runs all day meets: standing still, laps, stairs, loop closures and restarts."""

import io
import os
import signal
import time
import zipfile

import numpy as np
import pytest
from ideal_world import TOUR, IdealMapper, base_pose, box, line, spin, two_rooms

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import inverse
from polylayout_ros.mapping import mapper as mapper_module

THERE_AND_BACK = TOUR + line((6, 1.5), (2, 1.5)) + spin(2, 1.5)


def worst_wall_error(layout, truth):
    assert len(layout.rooms) == len(truth.rooms)
    return max(
        min(room.shape.hausdorff_distance(f.shape) for f in layout.rooms.values()) for room in truth.rooms.values()
    )


def test_a_parked_robot_costs_one_keyframe_and_no_solves():
    noise = np.random.default_rng(0).normal([2, 1.5, 0], 1e-3, (10_000, 3))
    mapper = IdealMapper(two_rooms()).drive(noise[:1])
    mapper.update()
    mapper.drive(noise)
    assert mapper.stats.keyframes == 1
    assert not mapper.stale


def test_keyframes_are_capped_and_still_cover_every_wall():
    truth = Layout({"a": box(0, 0, 4, 3)})
    mapper = IdealMapper(truth, keyframes={"per_room": 12})
    for spot in [(1, 1), (3, 1), (3, 2), (1, 2)]:
        layout = mapper.drive(spin(*spot)).update()
    assert mapper.stats.keyframes == 12
    assert all(wall.seen > 0.8 for wall in layout.rooms["1"].quality)
    assert mapper.drive(spin(1, 1)).waiting == (0, 0)


def test_laps_do_not_lengthen_the_path():
    lap = line((1, 1.5), (3, 1.5)) + line((3, 1.5), (1, 1.5))
    mapper = IdealMapper(two_rooms())
    early = sum(map(len, mapper.drive(lap * 100).update().paths))
    assert sum(map(len, mapper.drive(lap * 100).update().paths)) <= early + 2


def test_a_full_queue_drops_and_counts_and_the_view_is_taken_later():
    mapper = IdealMapper(two_rooms(), keyframes={"queue": 4}).drive(spin(2, 1.5))
    assert mapper.stats.drops == {"busy": 8}
    mapper.update()
    assert mapper.drive(spin(2, 1.5)).waiting[0] == 4


def test_a_failed_solve_keeps_the_last_layout_and_the_keyframes(monkeypatch):
    def out_of_memory(*_):
        raise RuntimeError("out of memory")

    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    before = mapper.update()
    with monkeypatch.context() as patch:
        patch.setattr(mapper_module, "update_rooms", out_of_memory)
        with pytest.raises(RuntimeError):
            mapper.drive(TOUR).update()
    assert mapper.layout is before
    assert worst_wall_error(mapper.update(), two_rooms()) < 0.05


@pytest.mark.parametrize("by_lift", [False, True])
def test_an_upper_storey_is_not_drawn_over_the_lower(by_lift):
    mapper = IdealMapper(two_rooms()).drive(spin(2, 1.5))
    lower = mapper.update().rooms["1"]
    if by_lift:
        mapper.new_storey()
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
    with pytest.raises(InputError, match="repeats its stamps"):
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


@pytest.fixture
def saved(tmp_path):
    mapper = IdealMapper(two_rooms()).drive(TOUR[:20])
    mapper.update()
    mapper.rename("1", "Küche <&>")
    mapper.save(tmp_path / "map.npz")
    return mapper, tmp_path / "map.npz"


def test_a_resumed_run_ends_where_an_unbroken_one_does(saved):
    unbroken, path = saved
    resumed = IdealMapper(two_rooms())
    resumed.load(path)
    assert np.array_equal(resumed.layout.rooms["1"].polygon, unbroken.layout.rooms["1"].polygon)
    ends = [mapper.drive(spin(3.4, 1.5) + TOUR[19:]).update() for mapper in (unbroken, resumed)]
    assert worst_wall_error(*ends) < 0.02
    assert ends[1].rooms["1"].name == "Küche <&>"
    assert len(ends[1].doors) == 1


def test_a_map_frame_that_no_longer_fits_is_refused_and_nothing_is_overwritten(saved):
    _, path = saved
    content, mapper = path.read_bytes(), IdealMapper(two_rooms())
    mapper.load(path)
    before = mapper.layout
    mapper.drive(spin(2, 1.5) + spin(1.2, 1), base_pose(3.5, 0.6, np.pi / 2))
    for attempt in (mapper.update, lambda: mapper.save(path)):
        with pytest.raises(InputError, match="does not fit"):
            attempt()
    assert mapper.layout is before
    assert path.read_bytes() == content


def test_damage_anywhere_in_a_saved_map_is_refused_and_the_file_is_kept(saved):
    mapper, path = saved
    sound, random = path.read_bytes(), np.random.default_rng(0)
    last_member = max(member.header_offset for member in zipfile.ZipFile(io.BytesIO(sound)).infolist())
    places = random.integers(1000, last_member, 12)
    for content in [
        b"",
        b"notes",
        *(sound[:n] for n in places),
        *(sound[:n] + b"\xa5" * 300 + sound[n + 300 :] for n in places),
    ]:
        path.write_bytes(content)
        for attempt in (mapper.load, mapper.save):
            with pytest.raises(InputError, match="damaged"):
                attempt(path)
        assert path.read_bytes() == content
    assert list(mapper.layout.rooms) == ["1"]


def test_a_newer_format_is_refused_and_kept(saved):
    mapper, path = saved
    np.savez(path, format=99)
    for attempt in (mapper.load, mapper.save):
        with pytest.raises(InputError, match="format 99"):
            attempt(path)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_hundred_kills_while_saving_never_cost_the_map(saved):
    mapper, path = saved
    for pause in np.random.default_rng(0).uniform(0, 0.04, 100):
        if (child := os.fork()) == 0:
            try:
                for _ in range(1000):
                    mapper.save(path)
            finally:
                os._exit(0)
        time.sleep(pause)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        assert len(mapper_module.storage.read_map(path).keyframes) == mapper.stats.keyframes
