"""`polylayout view`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polylayout_ros.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from polylayout_ros.geometry.frame import Frame


def command(
    layout: Annotated[Path, typer.Argument(help="A layout.json, or the folder that holds it.")],
    recording: Annotated[Path | None, typer.Option("--input", help="The bag or photo set that was mapped.")] = None,
    overlays: Annotated[Path | None, typer.Option(help="Write the images, with the layout on them, here.")] = None,
    screenshot: Annotated[Path | None, typer.Option(help="Save the 3D view as a .png or .jpg file.")] = None,
    views: Annotated[int, typer.Option(min=1, help="How many images to use, evenly spread.")] = 40,
    config: Annotated[Path | None, typer.Option(help="The settings file that `polylayout map` was given.")] = None,
) -> None:
    """Show a layout and its cameras in 3D, or draw it over the input images.

    No window opens if --overlays or --screenshot is given. The 3D view needs Open3D.

    Example: polylayout view out --input my_bag --overlays out/overlays
    """
    import numpy as np

    from polylayout_ros.export.layout_json import layout_file, read_layout
    from polylayout_ros.export.overlay import draw_overlay, write_image

    found = read_layout(layout_file(layout))
    if not found.rooms:
        raise InputError("the layout has no rooms, so there is nothing to show")
    if overlays and not recording:
        raise InputError("--overlays needs the images; give the bag or photo set with --input")
    cameras = []
    for index, frame in _spread_frames(recording, config, views) if recording else ():
        plan_from_camera = np.linalg.inv(found.world_from_plan) @ frame.world_from_camera
        plan_from_camera[:3, :3] /= np.linalg.norm(plan_from_camera[:3, 0])  # The input's unit need not be the metre.
        cameras.append((frame.camera, plan_from_camera))
        if overlays:
            drawn = draw_overlay(frame.load_image(), frame.camera, plan_from_camera, found)
            write_image(overlays / f"overlay_{index:06d}.jpg", drawn)
    if overlays:
        typer.echo(f"Wrote {len(cameras)} overlays to {overlays}")
    if screenshot or not overlays:
        from polylayout_ros.export.viewer import show

        show(found, cameras, screenshot)


def _spread_frames(path: Path, config: Path | None, count: int) -> "Iterator[tuple[int, Frame]]":
    from polylayout_ros.mapping.settings import read_settings
    from polylayout_ros.perception.threads import cap_threads
    from polylayout_ros.sources.recording import open_recording

    settings = read_settings(config)
    cap_threads(settings.network.threads)
    recording = open_recording(path, settings.source)
    wanted = {place * recording.count // count for place in range(count)}
    return ((index, frame) for index, frame in enumerate(recording.frames) if index in wanted)
