"""What the user has said of rooms: a label for a camera, or an outline."""

from collections.abc import Sequence
from dataclasses import dataclass

import shapely

from polylayout_ros.geometry.frame import Region
from polylayout_ros.rooms.planar_scan import PlanarScan

UNNAMED = "\0"  # Starts the label of a region that has no name.


@dataclass(frozen=True)
class RoomLabels:
    of_views: list[str | None]  # The room that each camera stands in.
    areas: dict[str, shapely.Geometry]  # By label.

    @classmethod
    def of(cls, given: Sequence[str | None], scans: Sequence[PlanarScan], regions: Sequence[Region]) -> "RoomLabels":
        """A camera with no `given` label takes that of the region that it stands in."""
        areas = {region.name or f"{UNNAMED}{index}": region.area for index, region in enumerate(regions)}
        of_views = [
            label or next((name for name, area in areas.items() if shapely.contains_xy(area, *scan.origin)), None)
            for label, scan in zip(given, scans, strict=True)
        ]
        return cls(of_views, areas)


def shown_label(label: str | None) -> str | None:
    return None if label is None or label.startswith(UNNAMED) else label
