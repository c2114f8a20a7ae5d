import numpy as np
import pytest
import shapely
from floor_plans import centres

from polylayout_ros.geometry.grid import Grid, area_mask

BLOBS = shapely.MultiPoint(np.random.default_rng(0).uniform(-3, 3, (40, 2))).buffer(0.6)


@pytest.mark.parametrize("area", [BLOBS, shapely.box(-9, -9, 9, 9) - BLOBS, shapely.Polygon()])
def test_a_cell_belongs_to_the_area_that_holds_its_centre(area):
    grid = Grid(np.zeros((70, 90), np.int8), (-2.0, -1.5), 0.05)
    expected = shapely.contains_xy(area, *centres(grid, grid.cells == 0).T)
    assert np.array_equal(area_mask(grid, area).ravel(), expected)
