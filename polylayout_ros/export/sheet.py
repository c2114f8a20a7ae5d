"""A sheet of paper to draw on, in millimetres from its bottom-left corner."""

import io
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

MM_PER_INCH = 25.4
MM_PER_POINT = MM_PER_INCH / 72
INK = "#23282e"
PNG_DPI = 170
# For names in scripts that matplotlib's own font lacks.
FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Droid Sans Fallback", "WenQuanYi Zen Hei", "Noto Sans")


def text_width(text: str, points: float) -> float:
    """A generous estimate in millimetres, since measuring takes as long as drawing."""
    return sum(1.0 if character >= "\u2e80" else 0.64 for character in text) * points * MM_PER_POINT


class Sheet:
    """Things are stacked in the order in which they are drawn."""

    def __init__(self, width: float, height: float) -> None:
        self._figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH), facecolor="white")
        self._placed = {"transform": Affine2D().scale(1 / width, 1 / height) + self._figure.transFigure, "zorder": 1}

    def lines(self, lines: Any, colour: str = INK, width: float = 0.5, **style: Any) -> None:
        """Polylines, each (N, 2); the width is in points."""
        self._figure.add_artist(LineCollection(lines, colors=colour, linewidths=width, **self._placed, **style))

    def area(self, shape: shapely.Geometry, fill: str, edge: str = "none", **style: Any) -> None:
        rings = shapely.get_rings(shapely.orient_polygons(shapely.get_parts(shape)))
        if len(rings):
            path = Path.make_compound_path(*(Path(shapely.get_coordinates(ring), closed=True) for ring in rings))
            patch = PathPatch(path, facecolor=fill, edgecolor=edge, linewidth=0.5, **self._placed, **style)
            self._figure.add_artist(patch)

    def text(self, at: ArrayLike, text: str, points: float, colour: str = INK, **style: Any) -> None:
        style = {"ha": "center", "va": "center_baseline", "rotation_mode": "anchor", "zorder": 2} | style
        x, y = np.asarray(at)
        self._figure.text(
            x,
            y,
            text,
            size=points,
            color=colour,
            family=_fonts(),
            parse_math=False,
            usetex=False,
            **self._placed | style,
        )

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
