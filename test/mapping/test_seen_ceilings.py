"""Which ceilings count as seen, and what becomes of the others."""

from dataclasses import replace

import numpy as np
import pytest
from ideal_world import IdealMapper, box, camera_pose, evidence, spin

from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.mapping.layout import layout_of
from polylayout_ros.mapping.storage import decode_map, encode_map
from polylayout_ros.perception.evidence import COLUMNS
from polylayout_ros.rooms.heights import is_ceiling_seen
from polylayout_ros.solver.sharing import CEILING, SolvedRoom, group


def solved(ceiling_z, sigma):
    return SolvedRoom(Prism.of(box(0, 0, 4, 3, ceiling_z)), np.full(4, 0.02), np.array([1, 1, sigma**-2]))


@pytest.mark.parametrize(("ceiling_z", "seen"), [(2.3, True), (5.0, False), (1.5, False)])
def test_a_ceiling_is_seen_unless_out_of_view_or_too_low_to_solve_and_a_saved_map_agrees(ceiling_z, seen):
    mapper = IdealMapper(Layout({"a": box(0, 0, 4, 3, ceiling_z)})).drive(spin(1.2, 1) + spin(2.8, 2))
    (room,) = mapper.update().rooms.values()
    assert room.ceiling_seen is seen
    assert (abs(room.ceiling_z - ceiling_z) < 0.05) == seen
    state = decode_map(encode_map(mapper.state), "test.map")
    for reopened in (state, replace(state, scale=2.0)):
        assert layout_of(reopened, mapper.settings.grid).rooms["1"].ceiling_seen is seen


@pytest.mark.parametrize(("sigma", "columns", "seen"), [(0.01, 40, True), (0.01, 5, False), (0.1, 40, False)])
def test_it_takes_both_a_border_in_the_rooms_own_columns_and_a_sure_height(sigma, columns, seen):
    scan = evidence(Layout({"a": box(0, 0, 4, 3)}), camera_pose(0.3, 1.5, 0)).scan
    own = abs(np.arange(COLUMNS) - COLUMNS / 2) < columns / 2
    assert is_ceiling_seen(solved(2.5, sigma), [scan], [own]) is seen


@pytest.mark.parametrize(
    ("sigmas", "heights"), [((0.01, 0.07), (3, 3)), ((0.01, 0.02), (3, 2.4)), ((0.07, 0.07), (3, 2.4))]
)
def test_an_unsure_ceiling_takes_the_height_of_a_sure_one(sigmas, heights):
    _, shared = group(np.array([3, 2.4]), np.array(sigmas) ** -2, CEILING, "auto")
    assert shared == pytest.approx(heights, abs=0.02)
