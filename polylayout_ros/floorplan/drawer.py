"""Drawing the floor plan again after each update of a live map."""

from polylayout_ros.cache import Cache
from polylayout_ros.floorplan.navigation import confirmed_walls, fuse, keepout_mask, room_labels
from polylayout_ros.floorplan.plan import Plans, rasterise, with_keepouts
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

    def draw(self, layout: Layout, storey: int) -> tuple[Plans, Grid, Grid] | tuple[None, None, None]:
        """The plans, the keepout mask and the room labels; none until something has been seen."""
        settings, cache = self._settings, self._cache
        cache.evict_unused()
        if (plans := rasterise(layout, settings, self._plan, storey, cache)) is None:
            return None, None, None
        self._plan = plan = plans.floor_plan
        self._fused = plan if self.slam is None else fuse(plan, *self.slam, settings, self._fused)
        keepout = keepout_mask(plans.walls, confirmed_walls(layout, plans.walls, settings, storey, cache), settings)
        keepout = with_keepouts(keepout, layout, storey)
        return plans._replace(floor_plan=self._fused), keepout, room_labels(layout, plans.walls, storey, cache)

    def forget_bounds(self) -> None:
        self._plan = self._fused = None
