"""Poses, walls and junctions of a plan whose frame is not the truth's."""

import numpy as np
import pytest
from floor_plans import two_rooms

from polylayout_ros.evaluation.scores import summarise
from polylayout_ros.evaluation.tours import TourTruth, WallGraph
from polylayout_ros.geometry.poses import aimed, rigid, yaw_rotation

POSES = {"a": aimed(np.array([2, 1.5, 1.5]), 0.3), "b": aimed(np.array([6, 1.5, 1.5]), 2)}
TRUTH = TourTruth(two_rooms(), POSES)


def test_the_truth_in_another_frame_scores_in_full():
    poses = {name: rigid(yaw_rotation(np.radians(40))) @ pose for name, pose in POSES.items()}
    scores = summarise([TRUTH.score_layout(two_rooms(yaw_deg=40), poses)])
    assert [scores[name] for name in ("placed", "segment_f1", "junction_f1", "iou")] == pytest.approx([100] * 4)
    assert [scores[name] for name in ("position_error", "heading_error")] == pytest.approx([0, 0], abs=1e-9)


def test_only_walls_in_sight_are_sought():
    assert len(TourTruth(two_rooms(), {"a": POSES["a"]}).visible.ends) == 5


def test_a_doubled_wall_is_false_and_a_far_one_is_missed_with_its_corners():
    ends, junctions = TRUTH.visible
    ends = np.concatenate([ends, ends[1:2] - 0.1])
    ends[0] -= 2.1j
    scores = summarise([TRUTH.score_walls(WallGraph(ends, junctions), POSES)])
    assert (scores["segment_precision"], scores["segment_recall"]) == pytest.approx((700 / 9, 700 / 8))
    assert scores["junction_precision"] == scores["junction_recall"] == 75


def test_a_misplaced_camera_and_one_that_is_left_out():
    scores = summarise([TRUTH.score_walls(TRUTH.visible, POSES | {"b": rigid(np.eye(3), [0.4, 0, 0]) @ POSES["b"]})])
    assert scores["position_error"] == pytest.approx(0.2)
    assert summarise([TRUTH.score_walls(TRUTH.visible, {"a": POSES["a"]})])["placed"] == 50
