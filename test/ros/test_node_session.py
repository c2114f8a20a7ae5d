"""What the node's worker does when a job fails. Sessions need no ROS."""

import logging

import numpy as np
import pytest
import torch
from ideal_world import TOUR, IdealMapper, two_rooms

from polylayout_ros.ros.session import Session
from polylayout_ros.ros.settings import settings_from


@pytest.fixture
def published():
    return []


@pytest.fixture
def session(tmp_path, published):
    settings = settings_from({"device": "cpu", "node.map_file": str(tmp_path / "maps/home.map")})
    session = Session(settings, published.append, logging.getLogger())
    session.mapper = IdealMapper(two_rooms()).drive(TOUR[: len(TOUR) // 3])
    session.update()
    return session


def test_running_out_of_memory_keeps_the_last_good_plan_and_mapping_goes_on(session, published, monkeypatch):
    def out_of_memory(frames):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory.\nTried to allocate 2 GiB")

    rest = TOUR[len(TOUR) // 3 :]
    with monkeypatch.context() as patch:
        patch.setattr(session.mapper.perceiver, "look", out_of_memory)
        session.mapper.drive(rest)
        session.update()
    assert session.problems == {"solve": "solve failed: OutOfMemoryError: CUDA out of memory."}
    assert published[-1].layout.rooms
    assert np.array_equal(published[-1].grid.cells, published[0].grid.cells)

    session.mapper.drive(rest)
    session.update()
    assert session.problems == {}
    assert len(published[-1].layout.rooms) == 2


def test_a_save_that_fails_at_exit_is_logged(session, tmp_path, caplog):
    (tmp_path / "maps").write_text("a file where the folder should be")
    assert session.close(timeout=60)
    assert "autosave failed" in caplog.text and "maps" in caplog.text


def test_with_default_settings_the_map_outlives_the_node(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    session = Session(settings_from({"device": "cpu"}), lambda _: None, logging.getLogger())
    session.mapper = IdealMapper(two_rooms()).drive(TOUR)
    session.update()
    assert session.close(timeout=None)
    (saved,) = tmp_path.glob("polylayout/*.map")
    later = IdealMapper(two_rooms())
    later.load(saved)
    assert len(later.layout.rooms) == 2
