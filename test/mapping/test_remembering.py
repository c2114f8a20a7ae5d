"""What is kept between updates never shows in their results, and does not outlive its room."""

import copy
import gc
import weakref

import numpy as np
from ideal_world import TOUR, IdealMapper, two_rooms

from polylayout_ros.mapping.occupancy import GridSettings, rasterise


def test_each_update_draws_what_a_fresh_start_would(tmp_path):
    mapper, grid = IdealMapper(two_rooms()), None
    for part in np.array_split(TOUR, 5):
        layout = mapper.drive(part).update()
        mapper.save(tmp_path / "saved.map")
        fresh = IdealMapper(two_rooms())
        fresh.load(tmp_path / "saved.map")
        before, grid = grid, rasterise(layout, GridSettings(), grid)
        assert np.array_equal(grid.cells, rasterise(fresh.layout, GridSettings(), before).cells)
    wider = GridSettings(robot_radius=0.5)
    assert np.array_equal(rasterise(layout, wider, grid).cells, rasterise(copy.deepcopy(layout), wider, grid).cells)


def test_an_untouched_room_is_kept_and_a_replaced_one_is_freed():
    mapper = IdealMapper(two_rooms()).drive(TOUR)
    rasterise(mapper.update(), GridSettings())
    first, second = map(weakref.ref, mapper.layout.rooms.values())
    mapper.rename("1", "kitchen")
    rasterise(mapper.layout, GridSettings())
    gc.collect()
    assert first() is None
    assert second() is mapper.layout.rooms["2"]
