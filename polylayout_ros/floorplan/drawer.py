"""Drawing the floor plan again after each update of a live map."""

from polylayout_ros.cache import Cache
from polylayout_ros.floorplan.navigation import confirmed_walls, fuse, keepout_mask
from polylayout_ros.floorplan.occupancy import rasterise
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout


class PlanDrawer:
    """Keeps the grid's bounds steady, and draws only the rooms that have changed."""

    def __init__(self, settings: GridSettings) -> None:
        self.slam: tuple[Grid, Array] | None = None  # A SLAM grid to fuse, and plan_from_slam (4, 4).
        self._settings, self._cache = settings, Cache()
        self._plan: Grid | None = None
        self._fused: Grid | None = None

    def draw(self, layout: Layout, storey: int) -> tuple[Grid, Grid] | tuple[None, None]:
        """The floor plan and the keepout mask; neither until there has been a room."""
        settings, cache = self._settings, self._cache
        cache.evict_unused()
        plan = self._plan = rasterise(layout, settings, self._plan, storey, cache)
        if plan is None:
            return None, None
        confirmed = confirmed_walls(layout, plan, settings, storey, cache)
        self._fused = plan if self.slam is None else fuse(plan, confirmed, *self.slam, settings, self._fused)
        return self._fused, keepout_mask(plan, confirmed, settings)

    def forget_bounds(self) -> None:
        self._plan = self._fused = None
