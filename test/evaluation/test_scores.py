"""Scores of layouts whose errors are known."""

from dataclasses import replace

import numpy as np
import pytest
from ideal_world import CAMERA, box, camera_pose, two_rooms

from polylayout_ros.evaluation.scores import score, summarise
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Door, Layout

CUBOID = Layout({"a": box(0, 0, 4, 3)})


def scores(*arguments, **keywords):
    return summarise([score(*arguments, **keywords)])


def test_the_truth_is_perfect():
    result = scores(two_rooms(), two_rooms())
    for name in ("iou", "paper_iou", "wall_recall", "paper_room_recall", "room_f1", "door_f1"):
        assert result[name] == pytest.approx(100)
    assert (result["chamfer"], result["wall_error"], result["overlap"]) == pytest.approx((0, 0, 0), abs=1e-9)


def test_one_wall_half_a_metre_out():
    facing_it = Frame("view", CAMERA, camera_pose(3, 1.5, 0, 1.25), lambda: None)
    result = scores(Layout({"a": box(0, 0, 4.5, 3)}), CUBOID, [facing_it])
    assert (result["iou"], result["paper_iou"]) == pytest.approx((800 / 9, 800 / 9))
    assert (result["wall_recall"], result["paper_wall_recall"], result["paper_room_recall"]) == (75, 75, 0)
    assert (result["depth_rmse"], result["normal_recall"]) == pytest.approx((0.5, 100))
    # Found to true: 7.5 m² at 0.5 m and 5.5 m² at 0.25 m, of 64.5. True to found: 7.5 m² at 0.337 m, of 59.
    assert result["chamfer"] == pytest.approx((3.75 + 1.375) / 64.5 + 7.5 * 0.337 / 59, abs=0.015)


def test_merged_rooms_hide_in_the_papers_iou_but_not_in_ours():
    result = scores(Layout({"both": box(0, 0, 8.12, 3)}), two_rooms())
    assert result["paper_iou"] > 98
    assert result["iou"] < 25
    assert (result["room_f1"], result["door_f1"]) == (0, 0)


def test_a_door_counts_once_and_only_where_it_is():
    (door,) = two_rooms().doors
    extra = (replace(door, ends=door.ends + np.array([0, 0.1])), Door(("a", None), np.array([[0, 1], [0, 2.0]])))
    result = scores(replace(two_rooms(), doors=(door, *extra)), two_rooms())
    assert (result["door_recall"], result["door_precision"], result["false_openings"]) == pytest.approx(
        (100, 100 / 3, 1)
    )


def test_free_cells_outside_the_rooms_are_counted():
    assert scores(CUBOID, CUBOID, grid=Grid(np.zeros((3, 5), np.int8), (0, 0), 1.0))["false_free"] == pytest.approx(20)


def test_nothing_found_scores_zero():
    result = scores(Layout(), two_rooms())
    assert (result["iou"], result["paper_iou"], result["paper_wall_recall"]) == (0, 0, 0)
    assert "chamfer" not in result


def test_a_scaled_layout_is_scored_in_the_worlds_unit():
    assert scores(two_rooms().scaled(2.5), two_rooms())["iou"] == pytest.approx(100)
