"""Mapping a folder of panoramas."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.panorama.layout.floor import with_seen_floor
from polylayout_ros.panorama.layout.outlines import close_rooms
from polylayout_ros.panorama.layout.reconstruction import Reconstruction, read_columns, reconstruct
from polylayout_ros.panorama.layout.refinement import refine_rooms
from polylayout_ros.panorama.layout.visibility import observed_rooms
from polylayout_ros.panorama.networks.model import SHIPPED, load_model
from polylayout_ros.panorama.placing import place_panoramas
from polylayout_ros.panorama.poses.heights import apparent_height, usual_ceiling
from polylayout_ros.panorama.views import Panorama, perceive_panoramas, poses_of
from polylayout_ros.progress import SILENT, Progress
from polylayout_ros.rooms.heights import USUAL_CAMERA_HEIGHT
from polylayout_ros.rooms.layout import build_layout
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.sources.tour_links import Link

NO_ROOM = "it cannot be joined to the others, and shows no room by itself"
CONTRADICTED = 1.4  # The network's own sense of height is seldom out by this factor.


@dataclass(frozen=True, eq=False)
class Part:
    """The plan of one group of panoramas. The first of them is above its origin, and the floor is at z = 0."""

    layout: Layout
    poses: dict[str, Array]  # See Panorama.pose; by image name.


@dataclass(frozen=True, eq=False)
class PanoramaMap:
    parts: list[Part]  # The main one comes first.
    camera_height: float  # The usual one.
    left_out: dict[str, str]  # The cause and cure, by image name.
    notes: dict[str, str]


def map_panoramas(
    paths: Sequence[Path],
    settings: Settings,
    links: Sequence[Link] = (),
    weights: Path = SHIPPED,
    progress: Progress = SILENT,
) -> PanoramaMap:
    """The settings have the camera's height, or the ceiling's."""
    model, height = load_model(weights), settings.camera_height or USUAL_CAMERA_HEIGHT
    panoramas, unusable = perceive_panoramas(paths, height, settings, progress)
    if not panoramas:
        raise InputError(f"{paths[0]} cannot be used, nor can any other: {unusable[paths[0].name]}")
    if settings.ceiling_height:
        for _ in range(2):  # The ceiling that is read depends a little on the height.
            columns = read_columns(model, [panorama.strip for panorama in panoramas])
            height *= settings.ceiling_height / usual_ceiling(columns, height)
            panoramas = [panorama.at_height(height) for panorama in panoramas]
    notes = _contradiction(panoramas, height)
    progress.stage("Placing", 1)
    panoramas, columns, groups = place_panoramas(model, panoramas, links)
    parts = []
    for group in progress.track("Drawing", groups):
        found = reconstruct(model, columns, group)
        if found and (layout := layout_of(found := found.adjusted(), panoramas, settings)).rooms:
            parts.append(Part(layout, poses_of(found.views, found.cameras, panoramas)))
    if not parts:
        raise InputError("no room was found: the panoramas show too little of any floor and walls")
    missing = [path.name for path in paths if not any(path.name in part.poses for part in parts)]
    return PanoramaMap(parts, height, {name: unusable.get(name, NO_ROOM) for name in missing}, notes)


def layout_of(found: Reconstruction, panoramas: Sequence[Panorama], settings: Settings) -> Layout:
    own = [(panoramas[view], found.cameras.plan_from_aligned(index)) for index, view in enumerate(found.views)]
    crops = TopView.batch(
        [crop.evidence for each, _ in own for crop in each.crops],
        np.array([pose @ crop.plan_from_camera for each, pose in own for crop in each.crops]),
    )
    rooms = refine_rooms(close_rooms(found, np.array([each.height for each, _ in own])), unstack(crops))
    layout = build_layout(observed_rooms(found, rooms, crops), settings.grid.robot_radius)
    scans = [(scan, pose @ rigid(turn, [0, 0, each.height])) for each, pose in own for scan, turn in each.floor_scans]
    return with_seen_floor(layout, scans, settings.grid)


def _contradiction(panoramas: Sequence[Panorama], height: float) -> dict[str, str]:
    apparent = apparent_height([crop for panorama in panoramas for crop in panorama.crops])
    if abs(np.log(apparent / height)) < np.log(CONTRADICTED):
        return {}
    return {
        "height": f"the images look as if taken from about {apparent:.1f} m, not {height:.2f} m. "
        "Check the height that you gave: every length depends on it"
    }
