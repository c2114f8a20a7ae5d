"""What the user has said of rooms: a label for a camera, or an outline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from polylayout_ros.geometry.arrays import Array, take
from polylayout_ros.geometry.frame import Region
from polylayout_ros.rooms.division import NOBODY
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster

UNNAMED = "\0"  # Starts the label of a region that has no name.


@dataclass(frozen=True)
class RoomLabels:
    of_views: list[str | None]  # The room that each camera stands in.
    areas: dict[str, shapely.Geometry]  # By label.

    @classmethod
    def of(cls, given: Sequence[str | None], cameras: Array, regions: Sequence[Region]) -> "RoomLabels":
        """Each of the cameras (V, 2) with no `given` label takes that of the region that it stands in."""
        areas = {region.name or f"{UNNAMED}{index}": region.area for index, region in enumerate(regions)}
        of_views = [
            label or next((name for name, area in areas.items() if shapely.contains_xy(area, *camera)), None)
            for label, camera in zip(given, cameras, strict=True)
        ]
        return cls(of_views, areas)

    def applied(
        self, owner: Array, raster: Raster, scans: PlanarScan, in_plan: Array
    ) -> tuple[Array, list[str | None]]:
        """Join the rooms that have one label, and divide those that have several. Also gives each room's label.

        `owner` (rows, columns) and the scans are on the raster, whose cells are at `in_plan` (rows, columns, 2).
        """
        cameras, label_of = scans.origin, np.array(self.of_views, object)
        standing_in, result = owner[raster.index(cameras)], np.full_like(owner, NOBODY)
        rooms: dict[str | int, int] = {}
        for room in range(owner.max() + 1):
            cells, names = owner == room, self._credible(label_of[standing_in == room])
            keys: Sequence[str | int] = names if names else [room]
            numbers = np.array([rooms.setdefault(key, len(rooms)) for key in keys])
            claims = []
            for name in names if len(names) > 1 else ():
                own = np.flatnonzero((standing_in == room) & (label_of == name))
                distance = KDTree(cameras[own]).query(raster.points[cells])[0]
                seen = raster.total_votes(take(scans, own))[0, cells] > 0
                claims.append(2 * seen - distance + 100 * shapely.contains_xy(self.areas.get(name), in_plan[cells]))
            result[cells] = numbers[np.argmax(claims, axis=0) if claims else 0]
        return result, [name if isinstance(name, str) else None for name in rooms]

    def _credible(self, here: Array) -> list[str]:
        """The commonest label among a room's cameras, and any other that is no stray from a room elsewhere."""
        total, counts = Counter(self.of_views), Counter(filter(None, here)).most_common()
        return [name for rank, (name, count) in enumerate(counts) if rank == 0 or count > max(1, total[name] / 3)]


def shown_label(label: str | None) -> str | None:
    return None if label is None or label.startswith(UNNAMED) else label
