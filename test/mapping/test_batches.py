"""A batch of views gives what each gives alone, and a path that is followed what one that is read afresh does."""

import numpy as np
import pytest
from ideal_world import TOUR, IdealMapper, two_rooms

from polylayout_ros.geometry.arrays import stack, unstack
from polylayout_ros.geometry.polar import polar
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.geometry.steps import Steps
from polylayout_ros.mapping.floor_scans import planar_floor_scan, planar_floor_scans
from polylayout_ros.mapping.tracking.driven_path import DrivenPath
from polylayout_ros.mapping.tracking.trajectory import Trajectory, X, Y
from polylayout_ros.rooms.top_view import TopView


@pytest.fixture(scope="module")
def state():
    mapper = IdealMapper(two_rooms()).drive(TOUR)
    mapper.perceive()
    return mapper.state


def assert_same(batch, scans):
    assert len(scans) > 10
    for found, expected in zip(unstack(batch), scans, strict=True):
        for name in expected.__dataclass_fields__:
            np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-5, err_msg=name)


def test_top_views(state):
    views = unstack(state.top_views(state.keyframes))
    ceilings = np.linspace(2.2, 2.8, len(views))
    alone = [TopView.of(view.evidence, view.plan_from_camera) for view in views]
    assert_same(stack(views).scan(0, ceilings), [view.scan(0, z) for view, z in zip(alone, ceilings, strict=True)])


def test_floor_scans_with_every_error_of_a_mount(state):
    scans, mounts = list(state.floor_scans.values()), np.array([[0.02, -0.01, 0.03, 0.04, 0.15, 0.05]])
    assert_same(planar_floor_scans(scans, mounts, 0), [planar_floor_scan(scan, mounts, 0) for scan in scans])


@pytest.mark.parametrize("first, last", [(-0.5, 0.6), (2.8, 4.0), (-7.0, -7.0 + 2 * np.pi)])
def test_the_column_of_a_point(first, last):
    azimuth, distance = np.linspace(first, last, 64)[1:-1], np.linspace(0.1, 15, 62)
    column, in_view, found = polar(distance * np.cos(azimuth), distance * np.sin(azimuth), first, last, 64)
    assert column.tolist() == list(range(1, 63)) and in_view.all() and found == pytest.approx(distance, rel=1e-5)
    beside = np.array([first - 0.01, last + 0.01])
    assert polar(np.cos(beside), np.sin(beside), first, last, 64)[1].tolist() == [last - first > 6] * 2


def test_a_path_is_followed_through_jumps_storeys_and_changes_of_its_past():
    trajectory, path, random = Trajectory(), DrivenPath(0), np.random.default_rng(0)
    for step, place in enumerate(np.cumsum(random.uniform(-0.3, 0.4, (300, 2)), axis=0)):
        trajectory.add(step, rigid(np.eye(3), [*place, 0]), int(100 < step < 120), jumped=step % 70 == 0)
        if step == 200:
            trajectory.move(np.pad(trajectory.rows[:50, [X, Y]], ((0, 0), (0, 1))) + 0.1)
        if step == 250:
            trajectory.retract(np.arange(len(trajectory.rows)) % 40 == 0)
        if step % 7 == 0:
            path.follow(trajectory.rows)
            (afresh := DrivenPath(0)).follow(trajectory.rows)
            assert [each.tolist() for each in path.stretches] == [each.tolist() for each in afresh.stretches]
            assert path.steps.squares.keys() == afresh.steps.squares.keys()
            assert all(np.array_equal(own.ends, afresh.steps.squares[k].ends) for k, own in path.steps.squares.items())
    assert len(Steps.joined(path.steps.squares.values()).rows) == sum(map(len, path.stretches)) > 200


def test_driving_on_leaves_the_steps_of_other_places_alone():
    trajectory, path = Trajectory(), DrivenPath(0)
    for step in range(100):
        trajectory.add(step, rigid(np.eye(3), [0.2 * step, 0.5, 0]), 0, jumped=False)
        path.follow(trajectory.rows)
        if step == 50:
            before = path.steps.near((0, 0, 4, 3), 0.5)
    assert before and path.steps.near((0, 0, 4, 3), 0.5) == before
