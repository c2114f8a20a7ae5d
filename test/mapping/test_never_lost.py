"""Ways in which a map could be lost or damaged, each through the node's worker."""

import io
import time
import zipfile

import numpy as np
import pytest
import torch
from floor_plans import value_at
from ideal_node import IdealNode, contents, full_disk, rooms_in
from ideal_world import TOUR, base_pose, spin

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.grid import FREE
from polylayout_ros.ros import session as session_module


@pytest.fixture(scope="module")
def two_rooms_saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "home.map"
    with IdealNode(path) as node:
        node.drive(TOUR)
    return path.read_bytes()


@pytest.fixture
def home(tmp_path, two_rooms_saved):
    (tmp_path / "home.map").write_bytes(two_rooms_saved)
    return tmp_path / "home.map"


@pytest.fixture
def small_home(tmp_path):
    """One room from three views, for tests that read it many times."""
    with IdealNode(tmp_path / "home.map") as node:
        node.drive(spin(2, 1.5)[:3])
    return tmp_path / "home.map"


@pytest.mark.parametrize("files_that_fit", [0, 1])
@pytest.mark.parametrize("service", ["reset", "load"])
def test_a_reset_or_load_that_cannot_be_saved_changes_nothing(home, service, files_that_fit):
    with IdealNode(home) as node:
        node.session.edit(lambda mapper: mapper.rename("1", "kitchen"))
        before = contents(home.parent)
        with full_disk(files_that_fit), pytest.raises(OSError, match="No space"):
            node.reset() if service == "reset" else node.load(None)
        assert contents(home.parent) == before
        assert node.mapper.layout.rooms["1"].name == "kitchen"
    assert rooms_in(home) == ["1", "2"]


def test_a_reset_keeps_a_copy_with_what_was_not_yet_autosaved(home):
    with IdealNode(home) as node:
        node.session.edit(lambda mapper: mapper.rename("1", "kitchen"))
        node.reset()
        (copy,) = home.parent.glob("home.*.map")
        assert rooms_in(home) == node.rooms == []
        node.load(copy)
        assert node.mapper.layout.rooms["1"].name == "kitchen"


def test_a_map_file_has_one_writer(home, tmp_path):
    (tmp_path / "link.map").symlink_to(home)
    with IdealNode(home), IdealNode(tmp_path / "other.map") as other:
        for attempt in (lambda: IdealNode(home), lambda: IdealNode(tmp_path / "link.map"), lambda: other.save(home)):
            with pytest.raises(InputError, match="another program is writing"):
                attempt()
    with IdealNode(home) as next_day:
        assert next_day.rooms == ["1", "2"]


def test_an_edit_to_a_map_that_was_just_loaded_lasts(home):
    with IdealNode(home) as node:
        node.session.edit(lambda mapper: mapper.delete("2"))
        node.save(None)
        node.load(None)
        node.drive(spin(1.2, 1))
        assert node.rooms == ["1"]
        assert not node.problems


@pytest.mark.parametrize("shift", [(0.6, 0, 0), (0, 2, 0), (0, 5, 0), (0, -8, 0), (30, 0, 0), (0, 0, 0, 3)])
def test_a_drive_in_another_frame_never_joins_a_saved_map(home, shift):
    with IdealNode(home) as node:
        node.drive(TOUR, base_pose(*shift))
        assert node.rooms == ["1", "2"]
        assert [room.shape.centroid.x for room in node.mapper.layout.rooms.values()] == pytest.approx(
            [2, 6.12], abs=0.05
        )
    assert rooms_in(home) == ["1", "2"]


def test_evidence_that_is_not_finite_costs_only_its_keyframe(tmp_path):
    with IdealNode(tmp_path / "home.map") as node:
        with node.spoiling_one_keyframe():
            node.drive(spin(2, 1.5))
        node.drive(TOUR[12:])
        assert not node.problems
        assert [room.shape.area for room in node.mapper.layout.rooms.values()] == pytest.approx([12, 12], abs=0.4)
        assert node.mapper.stats.drops == {"network output": 1}


def test_a_step_that_is_not_finite_is_a_failure_and_not_convergence(tmp_path, monkeypatch):
    def singular(matrix, vector):
        return torch.return_types.linalg_solve_ex((vector * np.nan, 1))

    monkeypatch.setattr(torch.linalg, "solve_ex", singular)
    with IdealNode(tmp_path / "home.map") as node:
        assert not node.drive(spin(2, 1.5)).rooms
        assert "not finite" in node.problems["solve"]


def test_a_failed_solve_is_tried_again_while_the_robot_is_parked(tmp_path, monkeypatch):
    monkeypatch.setattr(session_module, "RETRY_PERIOD", 0)
    with IdealNode(tmp_path / "home.map") as node:
        with node.failing_solves():
            node.drive(spin(2, 1.5)[:2] * 2)
        assert "solve" in node.problems
        node.tick()
        assert (node.rooms, node.problems) == (["1"], {})


@pytest.mark.parametrize(("metres", "frames"), [(100, 1), (260, 1), (260, 12)])
def test_a_wild_pose_adds_no_room_and_stops_no_plan(tmp_path, metres, frames):
    with IdealNode(tmp_path / "home.map") as node:
        node.drive(spin(2, 1.5)).drive(spin(2, 1.5)[:frames], base_pose(metres, metres, 0)).drive(TOUR[12:])
        assert (len(node.rooms), node.problems) == (2, {})
        assert value_at(node.session.snapshot.plans.floor_plan, (7, 2)) == FREE
    with IdealNode(tmp_path / "home.map") as restarted:
        assert value_at(restarted.session.snapshot.plans.floor_plan, (7, 2)) == FREE


@pytest.mark.parametrize("stamps_match", [False, True])
def test_one_corrected_path_does_not_turn_loop_closure_off(tmp_path, stamps_match):
    with IdealNode(tmp_path / "home.map") as node:
        node.drive(TOUR, None, np.eye(4))
        stamps, poses = 0.5 * np.arange(1, len(TOUR) + 1), np.array([base_pose(*pose) for pose in TOUR])
        node.session.post("path", lambda: node.mapper.correct_trajectory(stamps + 1e9 * (not stamps_match), poses))
        node.session.update()
        shift = base_pose(1, 0.8, 0)
        node.drive(spin(6, 1.5), shift, shift)
        assert [room.shape.centroid.x for room in node.mapper.layout.rooms.values()] == pytest.approx(
            [3, 7.12], abs=0.05
        )
        assert ("use_sim_time" in node.problems.get("path", "")) != stamps_match


def test_automatic_copies_are_pruned_and_no_file_that_the_user_named_is(small_home):
    named_like_a_copy = small_home.with_name("home.1700000000.123.map")
    named_like_a_copy.write_bytes(small_home.read_bytes())
    with IdealNode(small_home) as node:
        node.load(None)
        (loaded_by_name,) = set(small_home.parent.glob("home.*.map")) - {named_like_a_copy}
        node.load(loaded_by_name)
        for _ in range(30):
            node.load(None)
    copies = set(small_home.parent.glob("home.*.map"))
    assert copies > {named_like_a_copy, loaded_by_name}
    assert 20 <= len(copies) - 2 <= 21


def test_the_files_of_old_runs_are_pruned_but_not_the_largest_or_one_that_was_resumed(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    paths = []
    for run, poses in enumerate([spin(2, 1.5)[:6], *[spin(2, 1.5)[:1] * 3] * 25]):
        monkeypatch.setattr(time, "strftime", lambda *_, run=run: f"2027-01-01-00-00-{run:02}")
        with IdealNode() as node:
            node.drive(poses)
        paths.append(max(tmp_path.glob("polylayout/*.map")))
        if run == 1:
            IdealNode(paths[1]).close()
    assert sorted(tmp_path.glob("polylayout/*.map")) == paths[:2] + paths[-20:]


def test_damage_to_any_byte_of_the_zips_directory_is_named_or_harmless(small_home):
    sound = small_home.read_bytes()
    start = zipfile.ZipFile(io.BytesIO(sound)).start_dir
    for place in range(start, len(sound)):
        small_home.write_bytes(sound[:place] + bytes([sound[place] ^ 0x01]) + sound[place + 1 :])
        try:
            assert rooms_in(small_home) == ["1"]
        except InputError as error:
            assert str(error).startswith(f"{small_home} is damaged")
