"""The last views that the network read, whether the map has them or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polylayout_ros.floorplan.floor_scan import PlacedScan
from polylayout_ros.geometry.arrays import Array, stack, unstack
from polylayout_ros.mapping.calibration.capture import Capture, corrected_views
from polylayout_ros.mapping.checks.agreement import Sight
from polylayout_ros.mapping.floor_scans import planar_floor_scans
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.views import Replaced, View
from polylayout_ros.rooms.heights import guess_ceilings, guess_floor
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.mounts import rounded


@dataclass(eq=False)
class RecentView:
    view: View
    is_held: bool = False  # Out of the map.
    replaced: Replaced | None = None
    # Made when needed, and again if the mount changes.
    mount: Array | None = None
    top_view: TopView | None = None
    sight: Sight | None = None

    @property
    def sensor(self) -> str:
        return self.view.keyframe.sensor or ""

    @property
    def placed(self) -> PlacedScan:
        return self.view.floor_scan

    @property
    def capture(self) -> Capture:
        return Capture(self.view.keyframe.evidence, self.placed.plan_from_camera, self.placed.motion)

    def moved(self, new_from_old: Array) -> "RecentView":
        pose, placed = new_from_old @ self.view.plan_from_camera, self.placed.moved(new_from_old)
        return RecentView(replace(self.view, plan_from_camera=pose, floor_scan=placed), self.is_held)


def top_views_of(views: Sequence[RecentView], state: MapState) -> list[TopView]:
    mounts = rounded(state.mounts)
    if stale := [view for view in views if view.top_view is None or (view.mount != mounts[view.placed.mount]).any()]:
        own = mounts[[view.placed.mount for view in stale]]
        for view, mount, top in zip(
            stale, own, unstack(corrected_views([view.capture for view in stale], own)), strict=True
        ):
            view.mount, view.top_view, view.sight = mount, top, None
    return [view.top_view for view in views if view.top_view]


def heights_of(views: Sequence[RecentView], state: MapState) -> tuple[float, Array]:
    """Of the floor, and of the ceiling (V,) above each view."""
    top_views, floor_z = stack(top_views_of(views, state)), views[-1].placed.floor_z
    if floor_z is None:
        floor_z = guess_floor(top_views, [room.solved.prism for room in state.rooms_on(state.history.storey).values()])
    return floor_z, guess_ceilings(top_views, floor_z)


def median_heights_of(views: Sequence[RecentView], state: MapState) -> tuple[float, float]:
    """Of the floor and the ceiling."""
    floor_z, ceilings = heights_of(views, state)
    return floor_z, float(np.median(ceilings))


def sights_of(views: Sequence[RecentView], state: MapState) -> list[Sight]:
    top_views = top_views_of(views, state)
    if new := [k for k, view in enumerate(views) if view.sight is None]:
        floor_z, ceilings = heights_of(views, state)
        scans = stack([top_views[k] for k in new]).scan(floor_z, ceilings[new])
        floors = planar_floor_scans([views[k].placed for k in new], state.mounts, floor_z)
        for k, scan, floor in zip(new, unstack(scans), unstack(floors), strict=True):
            views[k].sight = Sight.of(top_views[k].evidence, scan, floor)
    return [view.sight for view in views if view.sight]
