"""Properties of the TF buffer on seeded random trees, with scipy as the reference."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from polylayout_ros.geometry.poses import rigid
from polylayout_ros.sources.drops import Unusable
from polylayout_ros.sources.tf_buffer import Sample, TfBuffer

STILL = (0, 0, 0, 1)


def random_tree(rng, frames=7):
    """A buffer, filled in random order, and a function that gives root_from_frame at a time from 1 to 9."""
    edges, samples = {}, []
    for child in range(1, frames):
        parent, is_static = int(rng.integers(child)), rng.random() < 0.3
        stamps = np.zeros(1) if is_static else np.linspace(0, 9, 8) + rng.uniform(0, 0.7, 8)
        turns, shifts = Rotation.from_quat(rng.normal(size=(len(stamps), 4))), rng.normal(size=(len(stamps), 3))
        edges[child] = parent, stamps, turns, shifts
        for stamp, turn, shift in zip(stamps, turns.as_quat(), shifts, strict=True):
            samples.append((f"f{child}", Sample(f"f{parent}", shift, turn), None if is_static else stamp))
    buffer = TfBuffer()
    for index in rng.permutation(len(samples)):
        buffer.add(*samples[index])

    def root_from(frame, time):
        if frame == 0:
            return np.eye(4)
        parent, stamps, turns, shifts = edges[frame]
        turn = turns[0] if len(stamps) == 1 else Slerp(stamps, turns)(time)
        return root_from(parent, time) @ rigid(turn.as_matrix(), [np.interp(time, stamps, axis) for axis in shifts.T])

    return buffer, root_from


@pytest.mark.parametrize("seed", range(20))
def test_lookups_match_the_reference_and_compose(seed):
    rng = np.random.default_rng(seed)
    buffer, root_from = random_tree(rng)
    for time in rng.uniform(1, 9, 8):
        a, b, c = rng.integers(7, size=3)
        a_from_b = buffer.lookup(f"f{a}", f"f{b}", time)
        assert a_from_b == pytest.approx(np.linalg.inv(root_from(a, time)) @ root_from(b, time), abs=1e-9)
        a_from_c = a_from_b @ buffer.lookup(f"f{b}", f"f{c}", time)
        assert a_from_c @ buffer.lookup(f"f{c}", f"f{a}", time) == pytest.approx(np.eye(4), abs=1e-9)


@pytest.mark.parametrize("leap", [{"x": 1.0}, {"yaw": 0.5}])
def test_two_publishers_of_one_transform_are_named_but_one_jump_is_not(leap):
    def buffer(is_away):
        result = TfBuffer()
        for step in range(200):
            x, yaw = (leap.get(name, 0) * is_away(step) for name in ("x", "yaw"))
            result.add("odom", Sample("map", (x, 0, 0), Rotation.from_euler("z", yaw).as_quat()), step / 20)
        return result

    flickering = buffer(lambda step: step % 2 and step < 100)
    with pytest.raises(Unusable, match="'map' -> 'odom' jumps back and forth"):
        flickering.lookup("map", "odom", 2.0)
    assert flickering.lookup("map", "odom", 8.0) == pytest.approx(np.eye(4))
    assert buffer(lambda step: 40 < step < 50).lookup("map", "odom", 1.9) == pytest.approx(np.eye(4))


def sliding(stamps, **options):
    buffer = TfBuffer(**options)
    for stamp in stamps:
        buffer.add("base", Sample("odom", (stamp, 0, 0), STILL), stamp)
    return buffer


@pytest.mark.parametrize(("stamps", "time"), [([1, 2], 0.999), ([1, 2], 2.001), ([1], 1.001)])
def test_it_never_extrapolates(stamps, time):
    with pytest.raises(Unusable):
        sliding(stamps).lookup("odom", "base", time)


def test_latest_is_the_last_time_that_the_whole_chain_covers():
    buffer = sliding([1, 2, 3])
    for stamp in (1, 2.5):
        buffer.add("odom", Sample("map", (0, stamp, 0), STILL), stamp)
    assert buffer.lookup("map", "base")[:2, 3].tolist() == [2.5, 2.5]
    assert buffer.lookup("odom", "base")[0, 3] == 3


def test_old_samples_are_forgotten():
    buffer = sliding(range(1000), history_s=10)
    assert buffer.lookup("odom", "base", 989.5)[0, 3] == 989.5
    with pytest.raises(Unusable, match="starts at"):
        buffer.lookup("odom", "base", 980)


def test_a_loop_of_frames_does_not_hang():
    buffer = sliding([1])
    buffer.add("odom", Sample("base", (0, 0, 0), STILL), 1)
    with pytest.raises(Unusable):
        buffer.lookup("map", "base", 1)


@pytest.mark.parametrize(
    "sample",
    [
        Sample("base", (0, 0, 0), STILL),
        Sample("", (0, 0, 0), STILL),
        Sample("odom", (np.inf, 0, 0), STILL),
        Sample("odom", (0, 0, 0), (0, 0, 0, 0)),
        Sample("odom", (0, 0, 0), (np.nan, 0, 0, 1)),
    ],
)
def test_it_refuses_what_tf2_refuses(sample):
    with pytest.raises(Unusable):
        TfBuffer().add("base", sample, 1.0)
