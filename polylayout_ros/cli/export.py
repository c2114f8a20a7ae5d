"""`polylayout export`"""

from pathlib import Path
from typing import Annotated

import typer

from polylayout_ros.errors import InputError


def command(
    layout: Annotated[Path, typer.Argument(help="A layout.json, or the folder that holds it.")],
    out: Annotated[list[Path], typer.Argument(help="The files to write. Each one's suffix chooses its format.")],
) -> None:
    """Write a layout as a drawing, a CAD or GIS file, a mesh or a Gazebo world.

    \b
    .pdf .svg .png    a dimensioned floor plan
    .dxf              the same for CAD
    .geojson          rooms, doors and windows as features
    .glb .gltf .ply   a mesh with doors and windows cut out
    .sdf .world       a Gazebo world
    .json             a prediction for the MultiViewRoomLayout benchmark

    Example: polylayout export out/demo plan.pdf house.glb
    """
    from polylayout_ros.export.formats import export_layout
    from polylayout_ros.export.layout_json import layout_file, read_layout

    source = layout_file(layout)
    found = read_layout(source)
    for path in out:
        if path.exists() and path.samefile(source):
            raise InputError(f"{path} is the layout itself; choose another name")
        export_layout(found, path)
        typer.echo(f"Wrote {path}")
