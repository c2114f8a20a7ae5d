"""Which ceilings count as seen."""

from dataclasses import replace

import numpy as np
import pytest
from ideal_world import IdealMapper, box, spin

from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.mapping.layout import layout_of
from polylayout_ros.mapping.storage import decode_map, encode_map
from polylayout_ros.rooms.heights import assumed_ceilings
from polylayout_ros.solver.sharing import SolvedRoom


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


@pytest.mark.parametrize(("sigma", "borders"), [(0.01, 0), (0.01, 5), (0.1, 500)])
def test_it_takes_both_a_border_in_view_and_a_sure_height(sigma, borders):
    assert assumed_ceilings({"a": solved(2.5, sigma)}, {"a": borders}) == {"a"}


def test_a_glimpse_will_do_only_for_a_ceiling_that_another_room_measured():
    rooms = {"sure": solved(3, 0.01), "glimpsed": solved(3, 0.1), "unseen": solved(3, 0.1), "other": solved(2.5, 0.1)}
    assert assumed_ceilings(rooms, {"sure": 200, "glimpsed": 3, "unseen": 0, "other": 3}) == {"unseen", "other"}
