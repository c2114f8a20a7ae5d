"""Saving a map, and going on from it."""

import io
import os
import signal
import time
import zipfile

import numpy as np
import pytest
from ideal_node import IdealNode, rooms_in
from ideal_world import TOUR, IdealMapper, base_pose, line, spin, two_rooms

from polylayout_ros.errors import InputError
from polylayout_ros.mapping.map_file import MapFile
from polylayout_ros.mapping.status import Mode
from polylayout_ros.mapping.storage import encode_map
from polylayout_ros.offline.scene import map_scene


@pytest.fixture
def saved(tmp_path):
    mapper = IdealMapper(two_rooms()).drive(TOUR[:20])
    mapper.update()
    mapper.rename("1", "Küche <&>")
    mapper.save(tmp_path / "map.npz")
    return mapper, tmp_path / "map.npz"


@pytest.fixture
def resumed(saved):
    mapper = IdealMapper(two_rooms())
    mapper.load(saved[1])
    return mapper


def centres(layout):
    return [room.shape.centroid.x for room in layout.rooms.values()]


def test_a_resumed_run_ends_where_an_unbroken_one_does(saved, resumed):
    unbroken = saved[0]
    assert np.array_equal(resumed.layout.rooms["1"].polygon, unbroken.layout.rooms["1"].polygon)
    ends = [mapper.drive(spin(3.4, 1.5) + TOUR[19:]).update() for mapper in (unbroken, resumed)]
    for rooms in zip(*(end.rooms.values() for end in ends), strict=True):
        assert rooms[0].shape.hausdorff_distance(rooms[1].shape) < 0.02
    assert ends[1].rooms["1"].name == "Küche <&>"
    assert len(ends[1].doors) == 1


def test_a_drive_that_starts_off_the_map_joins_it_whole_once_it_is_seen_to_fit(resumed):
    assert centres(resumed.drive(spin(6, 1.5)).update()) == pytest.approx([2], abs=0.05)
    assert resumed.mode is Mode.RELOCALISING
    layout = resumed.drive(line((6, 1.5), (2, 1.5)) + spin(2, 1.5)).update()
    assert resumed.mode is Mode.MAPPING
    assert centres(layout) == pytest.approx([2, 6.12], abs=0.05)
    assert [door.crossed for door in layout.doors] == [True]


def test_a_map_frame_that_does_not_fit_changes_nothing_until_the_localiser_mends_it(saved, resumed):
    content, before, wrong = saved[1].read_bytes(), resumed.layout, base_pose(3.5, -0.6, np.pi / 2)
    with pytest.raises(InputError, match="does not fit"):
        resumed.drive(spin(2, 1.5) + spin(1.2, 1), wrong, wrong).update()
    assert resumed.mode is Mode.LOST
    resumed.save(saved[1])
    assert resumed.layout is before
    assert saved[1].read_bytes() == content
    resumed.drive(TOUR[:1] * 3, None, np.eye(4)).update()
    layout = resumed.drive(TOUR, None, np.eye(4)).update()
    assert centres(layout) == pytest.approx([2, 6.12], abs=0.05)


def test_a_storey_that_the_user_starts_on_a_resumed_map_is_mapped(resumed):
    resumed.set_storey()
    assert [room.storey for room in resumed.drive(spin(6, 1.5)).update().rooms.values()] == [0, 1]


def test_a_long_drive_that_never_fitted_is_kept_as_a_map_of_its_own(saved):
    with IdealNode(saved[1]) as node:
        node.drive(TOUR, base_pose(30, 0, 0))
    (copy,) = saved[1].parent.glob("map.*.npz")
    assert rooms_in(saved[1]) == ["1"]
    assert centres(map_scene(copy)) == pytest.approx([32, 36.12], abs=0.05)


def test_saving_over_another_map_keeps_a_copy_of_it(saved):
    content, other = saved[1].read_bytes(), IdealMapper(two_rooms())
    (copy,) = other.save(saved[1])
    assert copy.read_bytes() == content
    assert other.save(saved[1]) == []


def test_a_keyframe_that_was_saved_with_nan_in_it_fails_no_solve(saved):
    mapper, path = saved
    mapper.state.keyframes[0].evidence.scan.log_distance[:] = np.nan
    path.write_bytes(encode_map(mapper.state))
    mapper.load(path)
    assert centres(mapper.drive(TOUR).update()) == pytest.approx([2, 6.12], abs=0.05)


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
def test_a_hundred_kills_while_saving_never_cost_the_map(tmp_path):
    mapper, file = IdealMapper(two_rooms()).drive(TOUR[:3]), MapFile(tmp_path / "home.map")
    mapper.update()
    file.write(mapper.state)
    for pause in np.random.default_rng(0).uniform(0, 0.04, 100):
        if (child := os.fork()) == 0:
            try:
                own = MapFile(file.path)
                state = own.read()
                for _ in range(1000):
                    own.write(state)
            finally:
                os._exit(0)
        time.sleep(pause)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        assert len(file.read().keyframes) == 3
