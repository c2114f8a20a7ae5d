"""polylayout correct"""

from pathlib import Path
from typing import Annotated

import typer

from polylayout_ros.errors import InputError


def command(
    saved: Annotated[Path, typer.Argument(metavar="MAP", help="A saved map, which is changed in place.")],
    edited: Annotated[
        Path | None, typer.Argument(metavar="[LAYOUT]", help="A layout.json of it that you have edited, or its folder.")
    ] = None,
    undo: Annotated[int | None, typer.Option(metavar="ID", help="Undo a correction; 0 for the latest.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the corrected layout and Nav2 maps to this folder.")] = None,
    config: Annotated[Path | None, typer.Option(help="Settings in YAML, for the grid.")] = None,
) -> None:
    """Apply an edited layout.json to a saved map, undo a correction, or list them.

    \b
    polylayout correct home.map out/home/layout.json --out out/corrected
    polylayout correct home.map
    polylayout correct home.map --undo 2
    """
    from polylayout_ros.export.layout_json import layout_file
    from polylayout_ros.floorplan.files import write_outputs
    from polylayout_ros.mapping import edits
    from polylayout_ros.mapping.layout import LayoutBuilder
    from polylayout_ros.mapping.map_file import MapFile
    from polylayout_ros.mapping.settings import read_settings

    if edited is not None and undo is not None:
        raise InputError("give a layout or --undo, not both")
    grid, file = read_settings(config).grid, MapFile(saved)
    state, builder = file.read(), LayoutBuilder(grid)
    if not state.rooms:
        raise InputError(f"{saved} holds no room")
    if edited is not None:
        lines = edits.apply_layout(state, builder.build(state), layout_file(edited))
    elif undo is not None:
        lines = [f"undid {each}" for each in edits.undo(state, undo)]
    else:
        lines = list(map(str, state.corrections)) or ["no corrections"]
    is_changed = edited is not None or undo is not None
    layout = builder.build(state) if is_changed or out else None  # Before the save, as it notes the doors' ids.
    if is_changed:
        file.write(state)
        file.keep()
    typer.echo("\n".join(lines))
    if layout and out:
        write_outputs(layout, grid, out)
        typer.echo(f"Wrote {out}")
