"""A sheet of paper to draw on, in millimetres from its bottom-left corner."""

import io
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import yaw_rotation

MM_PER_INCH = 25.4
MM_PER_POINT = MM_PER_INCH / 72
INK, GREY, GUESS, DOOR, WINDOW, PATH = "#23282e", "#68727d", "#9aa3ad", "#d9822b", "#2f8fd0", "#8f7ad1"
PNG_DPI = 170
# For names in scripts that matplotlib's own font lacks.
FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Droid Sans Fallback", "WenQuanYi Zen Hei", "Noto Sans")


def text_width(text: str, points: float) -> float:
    """A generous estimate in millimetres, since measuring takes as long as drawing."""
    return sum(1.0 if character >= "\u2e80" else 0.64 for character in text) * points * MM_PER_POINT


@dataclass(frozen=True, eq=False)
class View:
    """From the plan's metres to a panel's millimetres."""

    turn: Array  # (2, 2)
    mm_per_m: float
    shift: Array
    feet: bool  # For the figures.

    def __call__(self, points: Array) -> Array:
        return points @ self.turn.T * self.mm_per_m + self.shift

    def shape(self, shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shape, self)


class Sheet:
    """Things are stacked in the order in which they are drawn."""

    def __init__(self, width: float, height: float) -> None:
        self._figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH), facecolor="white")
        self._placed: dict[str, Any] = {
            "transform": Affine2D().scale(1 / width, 1 / height) + self._figure.transFigure,
            "zorder": 1,
        }
        self._text_boxes: list[shapely.Polygon] = []

    def lines(self, lines: Any, colour: str = INK, width: float = 0.5, **style: Any) -> None:
        """Polylines, each (N, 2); the width is in points."""
        self._figure.add_artist(LineCollection(lines, colors=colour, linewidths=width, **self._placed, **style))

    def area(self, shape: shapely.Geometry, fill: str, edge: str = "none", **style: Any) -> None:
        rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(shape)))
        if len(rings):
            path = Path.make_compound_path(*(Path(shapely.get_coordinates(ring), closed=True) for ring in rings))
            patch = PathPatch(path, facecolor=fill, edgecolor=edge, linewidth=0.5, **self._placed, **style)
            self._figure.add_artist(patch)

    def text(
        self, at: ArrayLike, text: str, points: float, colour: str = INK, angle: float = 0.0, **style: Any
    ) -> None:
        """Centred on `at`, unless `style` aligns it otherwise; the angle is in degrees."""
        x, y = np.asarray(at)
        font: dict[str, Any] = {"size": points, "color": colour, "family": _fonts(), "parse_math": False}
        placing = {"ha": "center", "va": "center_baseline", "rotation": angle, "rotation_mode": "anchor", "zorder": 2}
        self._figure.text(x, y, text, {**font, **self._placed, **placing, **style}, usetex=False)
        self._text_boxes.append(_text_box(at, text, points, angle))

    def has_space(self, at: ArrayLike, text: str, points: float, angle: float) -> bool:
        return not shapely.intersects(_text_box(at, text, points, angle), self._text_boxes).any()

    def around_text(self, lines: list[Array]) -> list[Array]:
        """The lines, broken where text has been written."""
        boxes = shapely.STRtree(self._text_boxes)
        whole = map(shapely.LineString, lines)
        broken = [line - shapely.union_all(boxes.geometries[boxes.query(line, "intersects")]) for line in whole]
        return [shapely.get_coordinates(part) for line in broken for part in shapely.get_parts(line)]

    def encoded(self, kind: str) -> bytes:
        """As a png, svg or pdf file. Text stays text in the last two."""
        file = io.BytesIO()
        options: dict[str, Any] = {"dpi": PNG_DPI, "pil_kwargs": {"compress_level": 2}} if kind == "png" else {}
        with mpl.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "savefig.bbox": None}):
            self._figure.savefig(file, format=kind, **options)
        return file.getvalue()


@cache
def _fonts() -> list[str]:
    installed = set(fontManager.get_font_names())
    return ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed), "sans-serif"]


def _text_box(at: ArrayLike, text: str, points: float, angle: float) -> shapely.Polygon:
    half = np.array([text_width(text, points) / 2 + 0.3, 0.55 * points * MM_PER_POINT])
    corners = half * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
    return shapely.Polygon(corners @ yaw_rotation(np.radians(angle))[:2, :2].T + at)
