"""Draws the pictures of the README and docs/method.md from a real run on the demo drive.

Usage: python scripts/method_figures.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from polylayout_ros.export.drawing import draw_plan
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.export.overlay import draw_overlay
from polylayout_ros.floorplan.floor_scan import FloorRanges
from polylayout_ros.floorplan.plan import rasterise
from polylayout_ros.floorplan.raster import corners
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, Grid
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import inverse, transform
from polylayout_ros.mapping import update
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.offline.recordings import map_recording
from polylayout_ros.perception.evidence import BLOCKED
from polylayout_ros.perception.perceiver import prepare
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.sources.recording import open_recording

ROOT = Path(__file__).resolve().parents[1]
DRIVE, OUT = ROOT / "demo/drive", ROOT / "docs/method"
TRUTH = read_layout(DRIVE / "truth.json")
SHOWN_FRAME = 30
BLUE, ORANGE, GREEN, GREY, BROWN = "#2f8fd0", "#d9822b", "#3aa35a", "#b8bec6", "#7a4a1e"


def row_of(*titles: str) -> list[Axes]:
    axes = plt.subplots(1, len(titles), figsize=(3.3 * len(titles), 3.5), layout="constrained")[1]
    for own, title in zip(axes, titles, strict=True):
        own.set_title(title, fontsize=9)
        own.set(aspect="equal", xticks=[], yticks=[], frame_on=False)
    return list(axes)


def save(name: str) -> None:
    OUT.mkdir(exist_ok=True)
    plt.savefig(OUT / name, dpi=90, bbox_inches="tight")


def draw_walls(axes: Axes, walls: Array, **style: Any) -> None:
    axes.plot(*walls.T, **style)


def draw_truth(axes: Axes) -> None:
    for room in TRUTH.rooms.values():
        draw_walls(axes, room.walls, color="black", linewidth=0.5)


def draw_grid(axes: Axes, layout: Layout, grid: Grid) -> None:
    (left, bottom), _, (right, top), _ = corners(grid)
    grey = np.select([grid.cells == FREE, grid.cells == OCCUPIED], [254, 0], 205)
    axes.imshow(grey, cmap="gray", origin="lower", extent=(left, right, bottom, top))
    for path in layout.paths:
        axes.plot(*path.T[:2], color=BLUE, linewidth=0.7)
    x, y = np.concatenate([room.polygon for room in layout.rooms.values()]).T
    axes.set(xlim=(x.min() - 0.4, x.max() + 0.4), ylim=(y.min() - 0.4, y.max() + 0.4))


def draw_perception(mapper: Mapper) -> None:
    frame = list(open_recording(DRIVE / "bag", mapper.settings.source).frames)[SHOWN_FRAME]
    prepared = prepare(frame, mapper.settings.network)
    _, prediction, (evidence,) = mapper.perceiver.infer([prepared])
    image, empty, seen, above = row_of(
        "The keyframe",
        "As if empty: floor, ceiling, wall",
        "What is there: object (green), doorway\n(orange), closed door (brown)",
        "Its planar scan, and the true rooms",
    )
    image.imshow(prepared.pixels)
    empty.imshow(prediction.face[0].argmax(0), cmap=ListedColormap([BROWN, "#e8e8e8", GREY]), vmin=0, vmax=2)
    seen.imshow(prediction.seen[0].argmax(0), cmap=ListedColormap([GREY, GREEN, ORANGE, BLUE, BROWN]), vmin=0, vmax=4)
    room = next(
        room for room in TRUTH.rooms.values() if shapely.contains_xy(room.shape, *frame.world_from_camera[:2, 3])
    )
    scan = TopView.of(evidence, prepared.world_from_camera).scan(room.floor_z, room.ceiling_z)
    draw_walls(above, np.stack(np.broadcast_arrays(scan.origin, scan.ends), axis=1), color=BLUE, linewidth=0.4)
    draw_truth(above)
    save("perception.png")


def draw_rooms(steps: dict[str, Any]) -> None:
    (found, *_), _ = steps["room_frames"]
    ends, votes, owners, outlines = row_of(
        "Where the registered scans end",
        "For a wall (red), and against (blue)",
        "The room of each column",
        "Carved (orange), solved (blue), true (black)",
    )
    scans, walls = found.scans, found.walls
    points, shown = scans.ends, scans.weight > 0
    ends.scatter(*points[shown].T, s=1, color="black", alpha=0.3)
    ends.scatter(*scans.origin.T, s=5, color=ORANGE)
    x, y = (walls.raster.points @ found.map_from_plan).transpose(2, 0, 1)
    votes.pcolormesh(x, y, walls.wall.max(0), cmap="bwr", vmin=-1.3, vmax=1.3, shading="gouraud")
    owners.scatter(*points[shown].T, s=2, c=found.columns[shown], cmap="tab10", vmin=0, vmax=9)
    (starts, *_), (solved, _) = steps["solve"]
    for start, room in zip(starts, solved, strict=True):
        draw_walls(outlines, start.walls, color=ORANGE, linewidth=2.2)
        draw_walls(outlines, room.prism.walls, color=BLUE, linewidth=1.2)
    draw_truth(outlines)
    for axes in (votes, owners, outlines):
        axes.set(xlim=ends.get_xlim(), ylim=ends.get_ylim())
    save("rooms.png")


def draw_outputs(mapper: Mapper) -> None:
    walls, plan = row_of(
        "Wall evidence: wall (black), unseen (grey),\nopen door (orange), closed (brown), window (blue)",
        "The grid of walls, and the driven path",
    )
    for room in mapper.state.rooms.values():
        own = room.wall_evidence
        kinds = [own.doorway > 0.5, own.closed_door > 0.4, own.window[:, 0] > 0.5, own.seen]
        walls.scatter(*own.points.T, s=4, c=np.select(kinds, [ORANGE, BROWN, BLUE, "black"], GREY))
    draw_grid(plan, mapper.layout, rasterise(mapper.layout, mapper.settings.grid).walls)
    plan.set(xlim=walls.get_xlim(), ylim=walls.get_ylim())
    save("outputs.png")


def draw_floor(mapper: Mapper) -> None:
    frame = list(open_recording(DRIVE / "bag", mapper.settings.source).frames)[SHOWN_FRAME]
    (keyframe,) = mapper.perceiver.perceive([frame])
    ranges = FloorRanges.of(keyframe.floor_scan, frame.world_from_camera, 0.0, mapper.settings.grid)
    image, above, plan = row_of(
        "The floor ends at a wall (blue),\nor at an object or its overhang (green)",
        "Its floor scan, and the true rooms",
        "The floor plan",
    )
    shown = ranges.ending != BLOCKED
    colours = np.array([GREY, BLUE, GREEN, GREY, BROWN, ORANGE])[ranges.ending[shown]]
    directions = np.column_stack([np.cos(ranges.azimuth), np.sin(ranges.azimuth)])[shown]
    ends = ranges.origin + np.column_stack([ranges.near, ranges.far])[shown, :, None] * directions[:, None]
    image.imshow(frame.load_image())
    in_camera = transform(inverse(frame.world_from_camera), np.insert(ends[:, 1], 2, 0, axis=1))
    image.scatter(*frame.camera.project(in_camera).T, s=3, c=colours)
    draw_walls(above, ends, color=GREY, linewidth=0.4)
    above.scatter(*ends[:, 1].T, s=3, c=colours, zorder=3)
    draw_truth(above)
    draw_grid(plan, mapper.layout, rasterise(mapper.layout, mapper.settings.grid).floor_plan)
    above.set(xlim=plan.get_xlim(), ylim=plan.get_ylim())
    save("floor.png")


def draw_front_page(mapper: Mapper) -> None:
    layout, frames = mapper.layout, list(open_recording(DRIVE / "bag", mapper.settings.source).frames)
    axes = plt.subplot_mosaic("acd;bcd", figsize=(13, 5.4), width_ratios=[1, 1.4, 1.2], layout="constrained")[1]
    for name, frame in (("a", frames[5]), ("b", frames[SHOWN_FRAME])):
        axes[name].imshow(draw_overlay(frame.load_image(), frame.camera, frame.world_from_camera, layout))
    draw_grid(axes["c"], layout, rasterise(layout, mapper.settings.grid).floor_plan)
    with TemporaryDirectory() as folder:
        draw_plan(layout, Path(folder, "plan.png"))
        page = plt.imread(Path(folder, "plan.png"))
    rows, columns = np.nonzero(page[: len(page) * 7 // 8].min(-1) < 0.9)  # The footer is left out.
    axes["d"].imshow(page[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1])
    for own in axes.values():
        own.set_axis_off()
    plt.savefig(ROOT / "docs/demo.png", dpi=110)


def main() -> None:
    mapper, steps = Mapper(Settings()), {}

    def recorded(name: str) -> Any:
        """Keep the arguments and the result of one of the update's steps."""
        step = getattr(update, name)
        return mock.patch.object(update, name, lambda *given: steps.setdefault(name, (given, step(*given)))[1])

    with recorded("room_frames"), recorded("solve"):
        map_recording(open_recording(DRIVE / "bag", mapper.settings.source), mapper)
    draw_perception(mapper)
    draw_rooms(steps)
    draw_outputs(mapper)
    draw_floor(mapper)
    draw_front_page(mapper)


if __name__ == "__main__":
    main()
