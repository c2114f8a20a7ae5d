"""What is kept between updates never shows in their results, and does not outlive its room."""

import gc
import weakref

import numpy as np
from ideal_world import TOUR, IdealMapper, two_rooms

from polylayout_ros.floorplan.drawer import PlanDrawer
from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.floorplan.settings import GridSettings


def test_each_update_draws_what_a_fresh_start_would(tmp_path):
    mapper, drawer, plans = IdealMapper(two_rooms()), PlanDrawer(GridSettings()), None
    for part in np.array_split(TOUR, 5):
        layout = mapper.drive(part).update()
        mapper.save(tmp_path / "saved.map")
        fresh = IdealMapper(two_rooms())
        fresh.load(tmp_path / "saved.map")
        before, plans = plans, drawer.draw(layout, 0)[0]
        afresh = rasterise(fresh.layout, GridSettings(), before and before.walls)
        assert all(np.array_equal(one.cells, other.cells) for one, other in zip(plans, afresh, strict=True))


def test_an_untouched_room_is_kept_and_a_replaced_one_is_freed():
    mapper, drawer = IdealMapper(two_rooms()).drive(TOUR), PlanDrawer(GridSettings())
    drawer.draw(mapper.update(), 0)
    first, second = map(weakref.ref, mapper.layout.rooms.values())
    for name in ("kitchen", "galley"):  # A cache lets go of a result one update after its last use.
        mapper.rename("1", name)
        drawer.draw(mapper.layout, 0)
    gc.collect()
    assert first() is None
    assert second() is mapper.layout.rooms["2"]
