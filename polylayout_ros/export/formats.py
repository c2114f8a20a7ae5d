"""Every export format, by suffix. Each one's library is imported only when it is used."""

from pathlib import Path

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.style import PLAIN, Style
from polylayout_ros.geometry.layout import Layout

DRAWINGS = (".png", ".svg", ".pdf")
SUFFIXES = (*DRAWINGS, ".dxf", ".geojson", ".glb", ".gltf", ".ply", ".sdf", ".world", ".json")


def export_layout(layout: Layout, path: Path, style: Style = PLAIN) -> None:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the suffix chooses the format, and must be one of {' '.join(SUFFIXES)} .yaml")
    if path.name.lower() in ("layout.json", "truth.json"):
        raise InputError(f"{path}: .json exports a benchmark prediction, which is not a layout; choose another name")
    check_has_rooms(layout)
    if suffix in DRAWINGS:
        from polylayout_ros.export.drawing import draw_plan

        draw_plan(layout, path, style)
    else:
        write_atomically(path, _encoded(layout, suffix, style))


def check_has_rooms(layout: Layout) -> None:
    if not layout.rooms:
        raise InputError("the layout has no rooms, so there is nothing to export")


def _encoded(layout: Layout, suffix: str, style: Style) -> bytes | str:
    if suffix == ".dxf":
        from polylayout_ros.export.dxf import dxf_bytes

        return dxf_bytes(layout, style)
    if suffix == ".geojson":
        from polylayout_ros.export.geojson import geojson_text

        return geojson_text(layout)
    if suffix in (".sdf", ".world"):
        from polylayout_ros.export.sdf import sdf_text

        return sdf_text(layout)
    from polylayout_ros.export import models

    if suffix == ".json":
        return models.prediction_text(layout)
    return models.ply_bytes(layout) if suffix == ".ply" else models.gltf_bytes(layout, binary=suffix == ".glb")
