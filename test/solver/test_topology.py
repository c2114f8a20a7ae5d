import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.raycast import CEILING_PLANE, FIRST_WALL, FLOOR_PLANE, Rings, cast
from polylayout_ros.solver import starts, topology

BOX = np.array([4.0, 3, 0, 0])
L_SHAPE = np.array([5.0, 2, 3, 4, 0, 0])
seeded = settings(derandomize=True, deadline=None, max_examples=60)
rings = st.integers(2, 8).flatmap(lambda n: st.lists(st.integers(-40, 40), min_size=2 * n, max_size=2 * n))
rings = rings.map(lambda ring: np.array(ring) / 8)
cameras = st.lists(st.tuples(*[st.integers(-60, 60)] * 2), min_size=1, max_size=12).map(lambda xy: np.array(xy) / 7)


def area(ring):
    return manhattan.to_polygon((ring,)).area


@seeded
@given(rings)
def test_any_ring_is_repaired_to_a_valid_counter_clockwise_one(ring):
    if outline := topology.repair((ring,)):
        shape = manhattan.to_polygon(outline)
        assert shape.is_valid
        assert shape.exterior.is_ccw
        assert manhattan.to_polygon(manhattan.from_polygon(shape)).equals(shape)


@seeded
@given(rings)
def test_splitting_keeps_the_shape_and_simplifying_undoes_it(ring):
    if outline := topology.repair((ring,)):
        ring = manhattan.from_polygon(manhattan.to_polygon(outline))[0]
        halves = topology.split(ring)
        assert len(halves) >= topology.MOST_WALLS or np.abs(manhattan.lengths(halves)).max() < 1
        merged = topology.simplify(halves, np.ones(len(halves), bool), 1e-6)
        assert len(merged) == len(ring)
        assert manhattan.to_polygon((merged,)).equals(manhattan.to_polygon((ring,)))


@seeded
@given(cameras, st.sampled_from(list(starts.FROM_CAMERAS.values())))
def test_each_start_holds_its_cameras(positions, start):
    room = topology.push_out(Prism(np.eye(3), start(positions), 0, 2), np.pad(positions, ((0, 0), (0, 1))))
    assert shapely.contains_xy(shapely.make_valid(room.shape), *positions.T).all()


def test_a_small_corner_goes_only_once_it_has_settled():
    notched = np.array([4, 2.7, 3.7, 3, 0, 0])
    assert area(topology.simplify(notched, np.ones(6, bool), 0.5)) == 12
    assert len(topology.simplify(notched, np.array([1, 0, 0, 1, 1, 1], bool), 0.5)) == 6


@pytest.mark.parametrize(
    ("camera", "ring"), [((4.5, 1), [4.6, 3, 0, 0]), ((-1, 3.5), [4, 3.6, -1.1, 0]), ((1, 1), BOX)]
)
def test_push_out_moves_the_nearest_walls(camera, ring):
    room = topology.push_out(Prism(np.eye(3), (BOX,), 0, 2), np.array([[*camera, 2.2]]))
    assert room.outline[0] == pytest.approx(ring)
    assert (room.floor_z, room.ceiling_z) == pytest.approx((0, 2.3))


def test_rays_stop_at_the_nearest_plane_and_pass_beside_a_corner():
    offsets, origin = torch.tensor([[0, 2.5, *L_SHAPE]]).float(), torch.tensor([[1.0, 3, 1]])
    rays = torch.tensor([[[1.0, 0, 0], [1, -0.6, 0], [0, 0.1, -1], [0, 0.1, 1]]])
    hit = cast(offsets, Rings.of([(L_SHAPE,)]), origin, rays)
    assert hit.plane.tolist() == [[FIRST_WALL + 2, FIRST_WALL, FLOOR_PLANE, CEILING_PLANE]]
    assert hit.distance[0].tolist() == pytest.approx([2, 4, 1, 1.5])


def test_a_camera_outside_sees_in_through_the_near_wall():
    offsets = torch.tensor([[0, 2.5, *BOX]]).float()
    hit = cast(offsets, Rings.of([(BOX,)]), torch.tensor([[-1.0, 1, 1]]), torch.tensor([[[1.0, 0, 0]]]))
    assert hit.distance.item() == pytest.approx(5)


def test_a_jog_too_small_to_be_seen_goes_even_while_it_slides():
    jogged, sliding = np.array([0, 0, 6, 3, 3, 3.03]), np.array([1, 1, 1, 1, 0, 1], bool)
    assert len(topology.simplify(jogged, sliding, 0.02)) == 4
    assert len(topology.simplify(np.array([0, 0, 6, 3, 3, 3.13]), sliding, 0.02)) == 6
