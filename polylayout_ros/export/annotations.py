"""The names and dimensions on a floor plan. Lengths are millimetres of paper, but for the layout's own."""

import textwrap

import numpy as np
import shapely

from polylayout_ros.export.figures import ceiling_height, floor_area, overall_length
from polylayout_ros.export.plan import Plan, PlanOpening, PlanRoom, dimensioned_walls
from polylayout_ros.export.sheet import DOOR, GREY, INK, MM_PER_POINT, WINDOW, Sheet, View, text_width
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Window
from polylayout_ros.geometry.priors import USUAL_WALL


def annotate(sheet: Sheet, plan: Plan, view: View) -> None:
    """In order of importance, since a figure that finds no space is left out."""
    for entry in plan.rooms:
        _draw_label(sheet, entry, view)
    lines = _overall_size(sheet, plan, view)
    for opening in plan.openings:
        _draw_width(sheet, opening, view)
    for entry in plan.rooms:
        lines += _wall_lengths(sheet, entry, view)
    sheet.lines(sheet.around_text(lines), GREY, 0.35)


def _draw_label(sheet: Sheet, entry: PlanRoom, view: View) -> None:
    centre, shape = view(entry.centre), view.shape(entry.room.shape).buffer(0)
    across, up = (_free_span(shape, centre, axis) for axis in np.eye(2))
    is_turned = across < min(text_width(entry.label, 7), up / 1.5)
    length, depth = (up, across) if is_turned else (across, up)
    length = max(length - 10, 0.75 * length)
    points = float(np.clip(min(length / max(text_width(entry.label, 1.1), 5 * MM_PER_POINT), depth / 1.5), 4.5, 10))
    names = textwrap.wrap(entry.label, max(8, round(length / text_width("n", points))), max_lines=3, placeholder="…")
    rows = [(name, points, INK, "bold") for name in names]
    rows.append((floor_area([entry.room]).with_unit(feet=view.feet), 0.85 * points, INK, "normal"))
    height = ceiling_height(entry.room).with_unit(feet=view.feet)
    ceiling = [f"ceiling {height}"] + ([] if entry.room.ceiling_seen else ["(assumed)"])
    if depth > 22 and length > text_width(ceiling[0], 0.7 * points):
        rows += [(text, 0.7 * points, GREY, "normal") for text in ceiling]
    step = np.array([1, 0] if is_turned else [0, -1]) * 1.3 * points * MM_PER_POINT
    for index, (text, size, colour, weight) in enumerate(rows):
        at = centre + (index - (len(rows) - 1) / 2) * step
        sheet.text(at, text, size, colour, 90 * is_turned, weight=weight)


def _free_span(shape: shapely.Geometry, centre: Array, axis: Array) -> float:
    """The longest line along `axis`, centred on `centre`, that stays inside."""
    hits = shapely.LineString([centre - 1e3 * axis, centre + 1e3 * axis]) & shape.boundary
    return 0.0 if hits.is_empty else 2 * hits.distance(shapely.Point(centre))


def _draw_width(sheet: Sheet, opening: PlanOpening, view: View) -> None:
    start, end, _, behind = view(opening.corners)
    width = np.linalg.norm(end - start)
    text, angle = opening.width.text(feet=view.feet), _reading_angle(end - start)
    at = (start + end) / 2 + 1.6 * (start - behind) / np.linalg.norm(start - behind)
    if text_width(text, 5.5) < width + 1 and sheet.has_space(at, text, 5.5, angle):
        sheet.text(at, text, 5.5, WINDOW if isinstance(opening.source, Window) else DOOR, angle)


def _wall_lengths(sheet: Sheet, entry: PlanRoom, view: View) -> list[Array]:
    inside = view.shape(entry.room.shape).buffer(-1.5)
    lines = []
    for wall, length in dimensioned_walls(entry):
        ends = view(wall.ends) + view.turn @ wall.inward * (4.4 if wall.openings else 2.6)
        if inside.contains(shapely.Point(ends.mean(axis=0))):
            lines += _dimension(sheet, ends, length.text(feet=view.feet), 6.5 if view.mm_per_m > 6 else 5.5)
    return lines


def _overall_size(sheet: Sheet, plan: Plan, view: View) -> list[Array]:
    corners = view(np.concatenate([entry.room.polygon for entry in plan.rooms]))
    (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
    gap = 7 + USUAL_WALL * view.mm_per_m
    lines = []
    sides = np.array([[[left, top + gap], [right, top + gap]], [[left - gap, bottom], [left - gap, top]]])
    for ends, direction in zip(sides, view.turn, strict=True):
        length = overall_length([entry.room for entry in plan.rooms], direction)
        lines += _dimension(sheet, ends, length.with_unit(feet=view.feet), 8)
    return lines


def _dimension(sheet: Sheet, ends: Array, text: str, points: float) -> list[Array]:
    """Write the text between the ends (2, 2) if it finds space, and return the line and ticks that go with it."""
    length = np.linalg.norm(ends[1] - ends[0])
    slack = length - text_width(text, points) - 1
    if slack < 0:
        return []
    along = (ends[1] - ends[0]) / length
    angle, tick = _reading_angle(along), 0.6 * (along + along[::-1] * [-1, 1])
    for share in (0, -0.2, 0.2, -0.4, 0.4):
        at = ends.mean(axis=0) + share * slack * along
        if sheet.has_space(at, text, points, angle):
            sheet.text(at, text, points, GREY, angle)
            return [ends, *(np.array([end - tick, end + tick]) for end in ends)] if slack > 5 else []
    return []


def _reading_angle(direction: Array) -> float:
    """Degrees, such that text reads from the bottom or from the right."""
    return float((np.degrees(np.arctan2(direction[1], direction[0])) + 80) % 180 - 80)
