"""The dimensioned floor plan, to scale on A4, or on A3 for a large building. Each storey gets a panel."""

from pathlib import Path

import numpy as np
import shapely

from polylayout_ros.errors import InputError
from polylayout_ros.export.annotations import annotate
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.figures import FOOT, floor_area, legend_note
from polylayout_ros.export.plan import Plan, levelling_turn, plan_title, solid_faces, storey_plans
from polylayout_ros.export.sheet import DOOR, GREY, GUESS, INK, PATH, WINDOW, Sheet, View, text_width
from polylayout_ros.export.style import PLAIN, Style
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Window
from polylayout_ros.geometry.priors import USUAL_WALL

FLOORS = ("#f6f1e7", "#e9f1f5", "#edf3e7", "#f7ecea", "#efecf5", "#e7f3f0")
OBSTACLE, KEEPOUT = "#c4b5a5", "#f0b8b0"
SOLID = {"Wall": INK, "Partition": GREY, "Obstacle": OBSTACLE, "Keep out": KEEPOUT}  # In the legend.
SCALES = [int(step * 10**power) for power in range(1, 9) for step in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 8)][3:]
A4, A3 = (297.0, 210.0), (420.0, 297.0)
MARGIN, FOOTER, BORDER = 22.0, 24.0, 10.0  # Millimetres, as is every length here but the layout's own.
SCALE_WIDTH = 80.0


def draw_plan(layout: Layout, path: Path | str, style: Style = PLAIN) -> None:
    """Write a PNG, SVG or PDF, by the suffix."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a plan can be drawn as .png, .svg or .pdf")
    write_atomically(Path(path), _sheet(layout, style).encoded(kind))


def _sheet(layout: Layout, style: Style) -> Sheet:
    plans = storey_plans(layout)
    if not plans:
        sheet = Sheet(*A4)
        sheet.text(np.divide(A4, 2), "No rooms have been mapped", 14, GREY)
        return sheet
    turn = levelling_turn(layout)
    corners = np.concatenate([room.polygon for room in layout.rooms.values()]) @ turn.T
    (width, height), scale = _paper(np.ptp(corners, axis=0) + 2 * USUAL_WALL)
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2 * 1000 / scale
    sheet = Sheet(width, height * len(plans))
    for index, plan in enumerate(plans):
        base = index * height
        view = View(turn, 1000 / scale, np.array([width / 2, base + (height + FOOTER) / 2]) - middle, style.feet)
        _draw_building(sheet, plan, view)
        annotate(sheet, plan, view)
        _draw_title(sheet, plan, plan_title(plans, plan, style.title) or "Floor plan", style.feet, width, base)
        _draw_legend(sheet, plan, np.array([BORDER, base + 7.5]))
        _draw_scale(sheet, view, f"1:{scale} on {'A4' if max(width, height) == A4[0] else 'A3'}", width, base)
    return sheet


def _paper(extent_m: Array) -> tuple[tuple[float, float], int]:
    """The sheet's size, and the denominator of the largest usual scale that fits on it."""

    def scale_on(size: tuple[float, float]) -> int:
        needed = (1000 * extent_m / (np.subtract(size, 2 * MARGIN) - [0, FOOTER])).max()
        return next((scale for scale in SCALES if scale >= needed), SCALES[-1])

    long, short = A4 if min(scale_on(A4), scale_on(A4[::-1])) <= 150 else A3
    size = min([(long, short), (short, long)], key=scale_on)
    return size, scale_on(size)


def _draw_building(sheet: Sheet, plan: Plan, view: View) -> None:
    for index, entry in enumerate(plan.rooms):
        sheet.area(view.shape(entry.room.shape), FLOORS[index % len(FLOORS)])
    sheet.area(view.shape(plan.keepouts), KEEPOUT)
    sheet.area(view.shape(plan.obstacles), OBSTACLE)
    sheet.area(view.shape(plan.guessed_walls), "white", GUESS, hatch="//////")
    sheet.area(view.shape(plan.seen_walls), INK)
    sheet.area(view.shape(plan.partitions), GREY)
    # The faces too, since rooms that touch or overlap leave no space for a wall's body.
    for state, colour, dashes in ((False, GUESS, "dashed"), (True, INK, "solid")):
        walls = [wall for room in plan.rooms for wall, seen in zip(room.walls, room.seen, strict=True) if seen == state]
        sheet.lines([view(face) for wall in walls for face in solid_faces(wall)], colour, 0.7, linestyles=dashes)
    for opening in plan.openings:
        _draw_opening(sheet, view(opening.corners), opening.source)
    sheet.lines([view(path) for path in plan.paths], PATH, 0.7, alpha=0.55, capstyle="round")


def _draw_opening(sheet: Sheet, corners: Array, source: Door | Window) -> None:
    """No swing is drawn, since which way a door opens is not measured."""
    middle = [(corners[:2] + corners[[3, 2]]) / 2]
    if isinstance(source, Window):
        sheet.area(shapely.Polygon(corners), "#e3f1fb", WINDOW)
        sheet.lines(middle, WINDOW)
    else:
        sheet.area(shapely.Polygon(corners), "white")
        sheet.lines(corners[[[1, 2], [3, 0]]], DOOR, 1.0)
        sheet.lines(middle, DOOR, 0.6 if source.open else 1.8, linestyles="dashed" if source.open else "solid")


def _draw_title(sheet: Sheet, plan: Plan, title: str, feet: bool, width: float, base: float) -> None:
    rooms = [entry.room for entry in plan.rooms]
    count = f"{len(rooms)} room{'s' * (len(rooms) > 1)}"
    unit = "feet and inches" if feet else "metres"
    summary = f"{count}, {floor_area(rooms).with_unit(feet=feet)}. Lengths in {unit}, between inner wall faces."
    sheet.lines([[(BORDER, base + FOOTER + 2), (width - BORDER, base + FOOTER + 2)]], INK, 0.6)
    sheet.text(
        (BORDER, base + 21.5),
        title,
        min(13, (width - 2 * BORDER - SCALE_WIDTH) / text_width(title, 1)),
        ha="left",
        weight="bold",
    )
    sheet.text((BORDER, base + 16), summary, 7.5, GREY, ha="left")
    if note := legend_note(rooms):
        sheet.text((BORDER, base + 11.7), note, 6.5, GREY, ha="left")


def _draw_legend(sheet: Sheet, plan: Plan, at: Array) -> None:
    entries: dict[str, Door | Window | None] = {"Wall": None}
    if not all(seen for entry in plan.rooms for seen in entry.seen):
        entries["Wall not seen"] = None
    for source in (opening.source for opening in plan.openings):
        entries["Window" if isinstance(source, Window) else "Doorway" if source.open else "Closed door"] = source
    if not plan.partitions.is_empty:
        entries["Partition"] = None
    if not plan.obstacles.is_empty:
        entries["Obstacle"] = None
    if not plan.keepouts.is_empty:
        entries["Keep out"] = None
    if plan.paths:
        entries["Driven path"] = None
    for name, sample in entries.items():
        corners = at + np.array([[0, -0.8], [6, -0.8], [6, 0.8], [0, 0.8]])
        if sample:
            _draw_opening(sheet, corners, sample)
        elif name == "Driven path":
            sheet.lines([[at, at + np.array([6, 0])]], PATH, 0.9)
        elif name in SOLID:
            sheet.area(shapely.Polygon(corners), SOLID[name])
        else:
            sheet.area(shapely.Polygon(corners), "white", GUESS, hatch="//////")
        sheet.text(at + np.array([7.5, 0]), name, 6.5, GREY, ha="left")
        at = at + np.array([10 + text_width(name, 6.5), 0])


def _draw_scale(sheet: Sheet, view: View, caption: str, width: float, base: float) -> None:
    """The scale bar, and an arrow along the map's x axis."""
    lengths = [step * 10.0**power for power in range(-1, 9) for step in (1, 2, 5)]
    unit, mm_per_unit = ("ft", FOOT * view.mm_per_m) if view.feet else ("m", view.mm_per_m)
    size = max(length for length in lengths if length * mm_per_unit <= 50)
    right, y = width - BORDER - 24, base + 17
    marks = np.linspace(right - size * mm_per_unit, right, 5 if f"{size:e}"[0] == "2" else 6)
    for index in range(len(marks) - 1):
        sheet.area(shapely.box(marks[index], y, marks[index + 1], y + 1.4), "white" if index % 2 else INK, INK)
    sheet.text((marks[0], y + 3.8), "0", 7)
    sheet.text((right, y + 3.8), f"{size:g} {unit}", 7)
    sheet.text((right, y - 2.8), caption, 6.5, GREY, ha="right")
    centre = np.array([width - BORDER - 7, base + 18])
    arrow = np.array([[5, 0], [-4, 2], [-2, 0], [-4, -2]]) @ view.turn.T + centre
    sheet.area(shapely.Polygon(arrow), INK)
    sheet.text(centre - np.array([0, 7]), "map x", 6.5, GREY)
