"""The floor plan for CAD programs, in metres."""

import io

import ezdxf
import shapely
from ezdxf.enums import TextEntityAlignment
from ezdxf.layouts.layout import Modelspace

from polylayout_ros.export.figures import floor_area, legend_note
from polylayout_ros.export.plan import Plan, dimensioned_walls, plan_title, storey_plans, turned_square
from polylayout_ros.export.style import Style
from polylayout_ros.geometry.layout import Door, Layout

# AutoCAD's colour numbers.
LAYERS = {
    "ROOMS": 8,
    "WALLS": 7,
    "WALLS-UNSEEN": 9,
    "PARTITIONS": 251,
    "DOORS": 30,
    "WINDOWS": 150,
    "OBSTACLES": 33,
    "KEEPOUTS": 1,
    "NAMES": 7,
    "DIMENSIONS": 8,
    "PATH": 191,
    "LEGEND": 8,
}
TEXT_HEIGHT = 0.2
MARK = "ca. "  # The usual CAD fonts have no ≈.
# Lengths in metres, with architects' ticks.
DIMENSION_STYLE = {"dimtxt": 0.12, "dimtsz": 0.04, "dimdec": 2, "dimzin": 0, "dimdsep": ord("."), "dimgap": 0.03}
DIMENSION_STYLE |= {"dimexo": 0.03, "dimexe": 0.05, "dimtad": 1}


def dxf_bytes(layout: Layout, style: Style) -> bytes:
    layout = layout if style.map_axes else turned_square(layout)
    # Later versions are UTF-8, which GDAL, and so QGIS, reads as Windows-1252.
    document = ezdxf.new("R2004", units=ezdxf.units.M)
    document.dimstyles.new("PLAN", dxfattribs=DIMENSION_STYLE)
    plans = storey_plans(layout)
    for plan in plans:
        prefix = f"STOREY{plan.storey}-" if len(plans) > 1 else ""
        layers = {name: {"layer": prefix + name} for name in LAYERS}
        for name, colour in LAYERS.items():
            document.layers.add(prefix + name, color=colour)
        _add_building(document.modelspace(), plan, layers)
        _add_annotations(document.modelspace(), plan, layers, style.feet)
        _add_legend(document.modelspace(), plan, layers, plan_title(plans, plan, style.title))
    if plans:
        left, bottom, right, top = shapely.total_bounds([room.shape for room in layout.rooms.values()])
        document.set_modelspace_vport(1.2 * max(right - left, top - bottom), ((left + right) / 2, (bottom + top) / 2))
    text = io.StringIO()
    document.write(text)
    return document.encode(text.getvalue())


def _add_building(space: Modelspace, plan: Plan, layers: dict[str, dict[str, str]]) -> None:
    shapes = [("ROOMS", entry.room.shape) for entry in plan.rooms]
    shapes += [("WALLS", plan.seen_walls), ("WALLS-UNSEEN", plan.guessed_walls)]
    shapes += [("PARTITIONS", plan.partitions), ("OBSTACLES", plan.obstacles), ("KEEPOUTS", plan.keepouts)]
    for opening in plan.openings:
        shapes.append(("DOORS" if isinstance(opening.source, Door) else "WINDOWS", shapely.Polygon(opening.corners)))
    for layer, shape in shapes:
        for ring in shapely.get_rings(shapely.get_parts(shape)):
            space.add_lwpolyline(ring.coords[:-1], close=True, dxfattribs=layers[layer])
    for path in plan.paths:
        space.add_lwpolyline(path.tolist(), dxfattribs=layers["PATH"])


def _add_annotations(space: Modelspace, plan: Plan, layers: dict[str, dict[str, str]], feet: bool) -> None:
    for entry in plan.rooms:
        x, y = entry.centre.tolist()
        for rise, text in ((0.8, _literal(entry.label)), (-0.8, floor_area([entry.room]).with_unit(MARK, feet))):
            line = space.add_text(text, height=TEXT_HEIGHT, dxfattribs=layers["NAMES"])
            line.set_placement((x, y + rise * TEXT_HEIGHT), align=TextEntityAlignment.MIDDLE_CENTER)
        for wall, length in dimensioned_walls(entry):
            if wall.length > 0.5:
                # Left to right, or the figure would be upside down.
                is_forward = wall.direction @ [1, 0.01] > 0
                start, end = (wall.ends if is_forward else wall.ends[::-1]).tolist()
                # A CAD program measures "<>" itself, so in metres it is only told how to round.
                space.add_aligned_dim(
                    start,
                    end,
                    0.25 if is_forward else -0.35,
                    text=length.text(MARK, feet) if feet else f"{MARK * length.is_approximate}<>",
                    dimstyle="PLAN",
                    override={"dimdec": length.decimals},
                    dxfattribs=layers["DIMENSIONS"],
                ).render()


def _add_legend(space: Modelspace, plan: Plan, layers: dict[str, dict[str, str]], title: str) -> None:
    rooms = [entry.room for entry in plan.rooms]
    left, bottom, _, top = shapely.total_bounds([room.shape for room in rooms])
    if title:
        line = space.add_text(_literal(title), height=1.5 * TEXT_HEIGHT, dxfattribs=layers["LEGEND"])
        line.set_placement((left, top + 2 * TEXT_HEIGHT))
    if note := legend_note(rooms, MARK):
        line = space.add_text(note, height=DIMENSION_STYLE["dimtxt"], dxfattribs=layers["LEGEND"])
        line.set_placement((left, bottom - 2 * TEXT_HEIGHT))


def _literal(text: str) -> str:
    """Escape what DXF text reads as a code: ^I, %%d and \\U+00B0."""
    text = text.replace("^", "^ ").replace("\\U+", "\\U+005CU+")
    return text.replace("%", "%%%") if "%%" in text else text
