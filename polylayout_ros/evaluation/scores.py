"""All scores of a scene, and of a set of scenes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from polylayout_ros.evaluation.paper import pixel_scores, shape_scores
from polylayout_ros.evaluation.plans import (
    Samples,
    door_scores,
    false_free_share,
    partial_wall_errors,
    room_scores,
    scored_rooms,
)
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import transform

IN_METRES = ("wall_error", "wall_sigma", "drivable_wall", "chamfer", "depth_rmse", "position_error", "segment_error")
IN_DEGREES = ("heading_error",)
COUNTED = ("false_openings", "false_seen_walls")
MEDIANS = ("wall_error", "wall_sigma")


def score(layout: Layout, truth: Layout, frames: Sequence[Frame] = (), grid: Grid | None = None) -> Samples:
    """The pixel scores need the frames, and the share of false free cells needs the grid."""
    in_place = np.array_equal(layout.world_from_plan, np.eye(4))
    layout = layout if in_place else _in_world(layout)
    found, true = list(layout.rooms.values()), scored_rooms(truth)
    if not true:  # Only the walls of a partial truth can be scored.
        return {"wall_error": partial_wall_errors(layout, truth)}
    samples = room_scores(layout, truth) | shape_scores(found, true) | pixel_scores(found, true, frames)
    if truth.doors:
        samples |= door_scores(layout, truth)
    if grid is not None and in_place:
        samples["false_free"] = [false_free_share(grid, truth)]
    return samples


def summarise(scenes: Iterable[Samples]) -> dict[str, float]:
    """Pool the samples of each score: a percentage unless it is IN_METRES, IN_DEGREES or COUNTED."""
    pooled: Samples = {}
    for samples in scenes:
        for name, values in samples.items():
            pooled.setdefault(name, []).extend(values)
    summary = {}
    for name, values in pooled.items():
        if values:
            value = np.median(values) if name in MEDIANS else np.sum(values) if name in COUNTED else np.mean(values)
            summary[name] = float(value) * (1 if name in IN_METRES + IN_DEGREES + COUNTED else 100)
    for kind in ("room", "door", "segment", "junction"):
        if (recall := summary.get(f"{kind}_recall")) is not None:
            precision = summary.get(f"{kind}_precision", 0.0)
            summary[f"{kind}_f1"] = 2 * recall * precision / (recall + precision) if recall else 0.0
    return summary


def _in_world(layout: Layout) -> Layout:
    """A levelled layout, back in the truth's frame; what tilt there is between the two is dropped."""

    def moved(xy: Array, z: float) -> Array:
        return transform(layout.world_from_plan, np.column_stack([xy, np.full(len(xy), z)]))

    rooms = {}
    for name, room in layout.rooms.items():
        middle = (room.floor_z + room.ceiling_z) / 2
        floor_z, ceiling_z = (float(moved(room.polygon, z)[:, 2].mean()) for z in (room.floor_z, room.ceiling_z))
        shell, *holes = (moved(ring, middle)[:, :2] for ring in (room.polygon, *room.holes))
        rooms[name] = replace(room, polygon=shell, holes=tuple(holes), floor_z=floor_z, ceiling_z=ceiling_z)
    doors = [replace(door, ends=moved(door.ends, layout.rooms[door.rooms[0]].floor_z)[:, :2]) for door in layout.doors]
    return Layout(rooms, tuple(doors))
