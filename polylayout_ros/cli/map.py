"""polylayout map"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from polylayout_ros.mapping.scene import Run


def command(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A bag, or a folder of posed photographs.")],
    out: Annotated[Path, typer.Option(help="The folder for layout.json, map.yaml, map.pgm and plan.png.")],
    floor_z: Annotated[float | None, typer.Option(help="The floor's height in a z-up world, in metres.")] = None,
    rooms: Annotated[Path | None, typer.Option(help="Room labels: JSON per image, or polygons in YAML.")] = None,
    camera_height: Annotated[float | None, typer.Option(help="Scale a photo set by its camera's height.")] = None,
    ceiling_height: Annotated[float | None, typer.Option(help="Or by the height of its ceiling.")] = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="[default: auto]")] = None,
    config: Annotated[Path | None, typer.Option(help="Settings in YAML, with the node's parameter names.")] = None,
) -> None:
    """Map a bag or a photo set.

    For example: polylayout map my_bag --out out/my_map
    """
    import time

    from rich.console import Console
    from rich.progress import Progress

    from polylayout_ros.mapping.settings import read_settings
    from polylayout_ros.sources.recording import open_recording

    started = time.perf_counter()
    settings = read_settings(
        config, floor_z=floor_z, device=device, camera_height=camera_height, ceiling_height=ceiling_height
    )
    recording = open_recording(source, settings.source, rooms)
    out.mkdir(parents=True, exist_ok=True)

    # Only now torch, so that a mistake in the input is named at once.
    from polylayout_ros.export.nav2_map import write_nav2_map
    from polylayout_ros.mapping.mapper import Mapper
    from polylayout_ros.mapping.occupancy import rasterise
    from polylayout_ros.mapping.outputs import write_outputs
    from polylayout_ros.mapping.scene import map_recording

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Mapping", total=recording.count)
        run = map_recording(recording, Mapper(settings), lambda: progress.advance(task))
    storeys = sorted({room.storey for room in run.layout.rooms.values()})
    for storey in storeys:
        grid = rasterise(run.layout, settings.grid, storey=storey)
        assert grid is not None
        if storey == storeys[0]:
            write_outputs(run.layout, grid, out)
        else:
            write_nav2_map(grid, out / f"storey_{storey}")
    _summarise(run)
    print(f"{recording.count} images, {run.keyframes} keyframes, {time.perf_counter() - started:.1f} s. Wrote {out}")


def _summarise(run: "Run") -> None:
    from polylayout_ros.cli.summary import print_rooms

    layout = run.layout
    print_rooms(layout)
    for subject, note in run.notes.items():
        print(f"{subject.capitalize()}: {note}")
    for camera, error in layout.mounts.items():
        print(f"Mount of {camera}: pitch {error.pitch_deg:+.2f}°, roll {error.roll_deg:+.2f}°, {error.height:+.3f} m")
    for reason, count in run.drops.items():
        print(f"Dropped {count} ({reason}): {run.advice[reason]}")
