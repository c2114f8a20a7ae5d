from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ideal_world import camera_pose, evidence, spin, two_rooms

from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.mapping.settings import read_settings
from polylayout_ros.solver import starts
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.solve import Context, solve

KNOWN_FLOOR = Context(floor_is_known=True)


def observations(truth, *spots):
    poses = [camera_pose(*pose, 1.4, 0.4 * (-1) ** round(pose[2])) for spot in spots for pose in spin(*spot, 6)]
    return [Observation(evidence(truth, pose), pose) for pose in poses]


def disturbed(room, shift=0.15):
    prism = Prism.of(room)
    outline = (prism.outline[0] + shift * np.array([1, -1, 1, 1]),)
    return replace(prism, room_from_plan=yaw_rotation(0.005), outline=outline, ceiling_z=room.ceiling_z + 0.2)


def assert_found(solved, room, tolerance=0.02):
    assert solved.prism.shape.hausdorff_distance(room.shape) < tolerance
    assert (solved.prism.floor_z, solved.prism.ceiling_z) == pytest.approx((0, room.ceiling_z), abs=tolerance)


@pytest.fixture(scope="module")
def uneven():
    truth = two_rooms((2.5, 3.0))
    return truth, [observations(truth, (1.2, 1), (2.6, 2)), observations(truth, (5.6, 1), (7, 2))]


@pytest.mark.parametrize("sharing", ["none", "orientation", "auto"])
def test_rooms_keep_ceilings_that_differ(uneven, sharing):
    truth, views = uneven
    solved, _ = solve(list(map(disturbed, truth.rooms.values())), views, SolverSettings(sharing=sharing), KNOWN_FLOOR)
    for found, room in zip(solved, truth.rooms.values(), strict=True):
        assert_found(found, room)
    assert (solved[0].prism.yaw == solved[1].prism.yaw) == (sharing != "none")


def test_ceilings_are_one_when_told_to_be_or_when_they_agree(uneven):
    truth, views = uneven
    forced, _ = solve(list(map(disturbed, truth.rooms.values())), views, SolverSettings(sharing="heights"), KNOWN_FLOOR)
    assert forced[0].prism.ceiling_z == forced[1].prism.ceiling_z
    even = two_rooms()
    views = [observations(even, (2, 1.5)), observations(even, (6, 1.5))]
    agreed, _ = solve(list(map(disturbed, even.rooms.values())), views, SolverSettings(), KNOWN_FLOOR)
    assert agreed[0].prism.ceiling_z == agreed[1].prism.ceiling_z


def test_an_unknown_floor_is_estimated(uneven):
    truth, views = uneven
    (solved,), _ = solve([replace(disturbed(truth.rooms["a"]), floor_z=-0.15)], views[:1], SolverSettings(), Context())
    assert_found(solved, truth.rooms["a"])


@pytest.mark.parametrize("start", starts.FROM_CAMERAS)
def test_the_papers_starts_and_topology_reach_the_room(uneven, start):
    truth, views = uneven
    cameras = np.array([observation.plan_from_camera[:2, 3] for observation in views[0]])
    first = Prism(np.eye(3), starts.FROM_CAMERAS[start](cameras), 0.0, 3.0)
    settings = SolverSettings(steps=15, damping=0.1, simplify_area=0.5, split=True, perimeter_weight=5e-4)
    (solved,), _ = solve([first], views[:1], settings, KNOWN_FLOOR)
    assert_found(solved, truth.rooms["a"], 0.05)
    assert len(solved.prism.walls) == 4


def test_the_papers_costs_alone_refine_a_room(uneven):
    truth, views = uneven
    paper = read_settings(Path(__file__).parents[2] / "config/paper.yaml").solver.model_copy(update={"split": False})
    (solved,), _ = solve([disturbed(truth.rooms["a"])], views[:1], paper, KNOWN_FLOOR)
    assert_found(solved, truth.rooms["a"], 0.05)


def test_the_featuremetric_cost_alone_refines_a_room(uneven):
    truth, views = uneven
    room, start = truth.rooms["a"], replace(disturbed(truth.rooms["a"]), room_from_plan=np.eye(3))
    errors = []
    for weight in (0, 30):
        settings = SolverSettings(
            evidence_weight=0, edge_weight=0, feature_weight=weight, feature_partners=9, steps=10, damping=0.1
        )
        (solved,), _ = solve([start], views[:1], settings, KNOWN_FLOOR)
        errors.append(solved.prism.shape.hausdorff_distance(room.shape))
    assert errors[0] > 0.15
    assert errors[1] < 0.02


def test_a_wall_that_no_view_faces_is_reported_as_unsure(uneven):
    truth, pose = uneven[0], camera_pose(1, 1.5, 0)
    view = Observation(evidence(truth, pose), pose)
    (solved,), _ = solve([Prism.of(truth.rooms["a"])], [[view]], SolverSettings(), KNOWN_FLOOR)
    x = solved.prism.walls.mean(1)[:, 0]
    assert solved.wall_sigma[x.argmax()] < 0.1
    assert solved.wall_sigma[x.argmin()] > 0.5
