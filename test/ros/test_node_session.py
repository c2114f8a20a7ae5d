"""What the node's worker does when a job fails. Sessions need no ROS."""

import numpy as np
import pytest
import torch
from ideal_node import IdealNode, rooms_in
from ideal_world import TOUR


@pytest.fixture
def node(tmp_path):
    with IdealNode(tmp_path / "maps/home.map") as node:
        yield node.drive(TOUR[: len(TOUR) // 3])


def test_running_out_of_memory_keeps_the_last_good_plan_and_mapping_goes_on(node, monkeypatch):
    def out_of_memory(frames):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory.\nTried to allocate 2 GiB")

    rest = TOUR[len(TOUR) // 3 :]
    with monkeypatch.context() as patch:
        patch.setattr(node.mapper.perceiver, "perceive", out_of_memory)
        node.drive(rest)
    assert node.problems == {"solve": "solve failed: OutOfMemoryError: CUDA out of memory."}
    assert node.published[-1].layout.rooms
    assert np.array_equal(node.published[-1].plans.walls.cells, node.published[0].plans.walls.cells)

    node.drive(rest)
    assert node.problems == {}
    assert len(node.published[-1].layout.rooms) == 2


def test_a_save_that_fails_at_exit_is_logged(node, tmp_path, caplog):
    (tmp_path / "maps/home.map").mkdir()
    node.close()
    assert "autosave failed" in caplog.text and "home.map" in caplog.text


def test_with_default_settings_the_map_outlives_the_node(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    with IdealNode() as node:
        node.drive(TOUR)
    (saved,) = tmp_path.glob("polylayout/*.map")
    assert rooms_in(saved) == ["1", "2"]


def test_files_that_cannot_all_be_written_are_all_left_as_they_were(node, tmp_path):
    (tmp_path / "out/plan.png").mkdir(parents=True)
    (tmp_path / "out/layout.json").write_text("yesterday's")
    with pytest.raises(OSError, match="is a folder"):
        node.session.write_files(tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"layout.json", "plan.png"}
    assert (tmp_path / "out/layout.json").read_text() == "yesterday's"
