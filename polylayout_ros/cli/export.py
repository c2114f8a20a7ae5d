"""`polylayout export`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polylayout_ros.errors import InputError

if TYPE_CHECKING:
    from polylayout_ros.geometry.layout import Layout


def command(
    layout: Annotated[Path, typer.Argument(help="A layout.json, or the folder that holds it.")],
    out: Annotated[list[Path], typer.Argument(help="The files to write. Each one's suffix chooses its format.")],
    title: Annotated[str | None, typer.Option(help="Plans and DXF: the title.")] = None,
    feet: Annotated[bool, typer.Option("--feet", help="Plans and DXF: figures in feet and inches.")] = False,
    driven_path: Annotated[bool, typer.Option("--path/--no-path", help="Show the driven path.")] = True,
    furniture: Annotated[bool, typer.Option(help="Show the obstacles.")] = True,
    map_axes: Annotated[
        bool, typer.Option("--map-axes", help="DXF: keep the layout's coordinates, and do not turn it square.")
    ] = False,
    routes: Annotated[
        bool,
        typer.Option("--routes", help="Make .geojson a graph for Nav2's route server, on the folder's map.yaml."),
    ] = False,
    storey: Annotated[int | None, typer.Option(help="Routes and maps: the storey. [default: the first]")] = None,
    config: Annotated[Path | None, typer.Option(help="Routes and maps: settings in YAML, for the grid.")] = None,
) -> None:
    """Write a layout as a drawing, a CAD or GIS file, a mesh, a Gazebo world or a Nav2 map.

    \b
    .pdf .svg .png    a dimensioned floor plan
    .dxf              the same for CAD
    .geojson          rooms, doors and windows as features
    .glb .gltf .ply   a mesh with doors and windows cut out
    .sdf .world       a Gazebo world
    .yaml             a Nav2 map, with any edits that you have made
    .json             a prediction for the MultiViewRoomLayout benchmark

    Example: polylayout export out/demo plan.pdf house.glb
    """
    from polylayout_ros.export.atomic import write_atomically
    from polylayout_ros.export.formats import export_layout
    from polylayout_ros.export.layout_json import layout_file, read_edited_layout
    from polylayout_ros.export.style import Style

    source = layout_file(layout)
    found = read_edited_layout(source)[0]
    graphs = [path for path in out if routes and path.suffix.lower() == ".geojson"]
    maps = [path for path in out if path.suffix == ".yaml"]
    if routes and not graphs:
        raise InputError("--routes needs a file whose name ends in .geojson")
    if not (routes or maps) and (storey is not None or config):
        raise InputError("--storey and --config apply only to --routes, and to a .yaml map")
    if graphs or maps:
        storey = _chosen_storey(found, storey)
    graph = _route_graph_text(found, source.parent, storey or 0, config) if routes else ""
    shown = replace(found, paths=found.paths if driven_path else (), obstacles=found.obstacles if furniture else ())
    for path in out:
        if path.exists() and path.samefile(source):
            raise InputError(f"{path} is the layout itself; choose another name")
        if path in graphs:
            write_atomically(path, graph)
        elif path in maps:
            _write_map(source, path, storey or 0, config)
        else:
            export_layout(shown, path, Style(title, feet, map_axes))
        typer.echo(f"Wrote {path}")


def _chosen_storey(layout: "Layout", storey: int | None) -> int:
    from polylayout_ros.export.formats import check_has_rooms

    check_has_rooms(layout)
    if storey is not None and storey not in layout.storeys:
        raise InputError(f"the layout has no storey {storey}; it has {', '.join(map(str, layout.storeys))}")
    return layout.storeys[0] if storey is None else storey


def _route_graph_text(layout: "Layout", folder: Path, storey: int, config: Path | None) -> str:
    from polylayout_ros.export.route_graph import route_graph_text
    from polylayout_ros.floorplan.files import storey_folder
    from polylayout_ros.floorplan.routes import route_graph
    from polylayout_ros.mapping.settings import read_settings
    from polylayout_ros.sources.nav2_map import read_nav2_map

    plan = read_nav2_map(storey_folder(folder, layout, storey) / "map.yaml")
    return route_graph_text(route_graph(layout, plan, read_settings(config).grid, storey))


def _write_map(source: Path, path: Path, storey: int, config: Path | None) -> None:
    from polylayout_ros.corrections.nav2_plan import write_edited_plan
    from polylayout_ros.mapping.settings import read_settings

    write_edited_plan(source, path, storey, read_settings(config).grid)
