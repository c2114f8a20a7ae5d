"""polylayout panoramas"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polylayout_ros.errors import InputError

if TYPE_CHECKING:
    from polylayout_ros.panorama.pipeline import PanoramaMap


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Equirectangular images of one storey.")],
    out: Annotated[Path, typer.Option(help="The folder for layout.json, plan.png, the Nav2 maps and poses.json.")],
    camera_height: Annotated[float | None, typer.Option(help="Of most lenses above the floor, in metres.")] = None,
    ceiling_height: Annotated[float | None, typer.Option(help="Or that of most ceilings.")] = None,
    links: Annotated[Path | None, typer.Option(help="Which adjoin: YAML, or a Marzipano or Pannellum tour.")] = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="[default: auto]")] = None,
    config: Annotated[Path | None, typer.Option(help="Settings in YAML; those under `grid` apply.")] = None,
    weights: Annotated[Path | None, typer.Option(help="A panorama.safetensors from `polylayout train`.")] = None,
) -> None:
    """Map 360 degree panoramas, whose poses need not be known.

    Take one in each room and one in each doorway.

    For example: polylayout panoramas my_flat --camera-height 1.5 --out out/my_flat
    """
    import time

    from polylayout_ros.cli.progress import progress_bar
    from polylayout_ros.mapping.settings import read_settings
    from polylayout_ros.perception.threads import cap_threads
    from polylayout_ros.sources.panoramas import check_heights, find_panoramas
    from polylayout_ros.sources.tour_links import read_links

    started, notes = time.perf_counter(), dict[str, str]()
    check_heights(camera_height, ceiling_height)
    settings = read_settings(config, device=device)
    settings = settings.model_copy(update={"camera_height": camera_height, "ceiling_height": ceiling_height})
    cap_threads(settings.network.threads)
    paths = find_panoramas(folder)
    adjoining = read_links(links, folder, [path.name for path in paths], notes)
    if out.resolve() in (folder.resolve(), paths[0].parent.resolve()):
        raise InputError("--out is the folder of the panoramas, whose files it might overwrite: choose another")
    out.mkdir(parents=True, exist_ok=True)

    # Only now torch, so that a mistake in the input is named at once.
    from polylayout_ros.panorama.files import write_parts
    from polylayout_ros.panorama.networks.model import SHIPPED
    from polylayout_ros.panorama.pipeline import map_panoramas

    with progress_bar() as progress:
        found = map_panoramas(paths, settings, adjoining, weights or SHIPPED, progress)
    write_parts(found, settings.grid, out)
    _summarise(found, notes, out)
    placed = len(found.parts[0].poses)
    print(f"Placed {placed} of {len(paths)} panoramas, {time.perf_counter() - started:.1f} s. Wrote {out}")


def _summarise(found: "PanoramaMap", notes: dict[str, str], out: Path) -> None:
    from polylayout_ros.cli.summary import print_rooms
    from polylayout_ros.panorama.files import part_folder

    print_rooms(found.parts[0].layout)
    for subject, note in (notes | found.notes).items():
        print(f"{subject.capitalize()}: {note}")
    for name, pose in (each for part in found.parts for each in part.poses.items()):
        if abs(pose[2, 3] - found.camera_height) > 0.01:
            print(
                f"{name} seems to be taken from {pose[2, 3]:.2f} m, not {found.camera_height:.3g} m, and is mapped so"
            )
    for number, part in enumerate(found.parts[1:], 2):
        print(f"Mapped apart, in {part_folder(out, number)}: {', '.join(part.poses)}")
    if len(found.parts) > 1:
        print("To join a part, add a panorama in its doorway, or say in links.yaml which panoramas adjoin")
    for name, reason in found.left_out.items():
        print(f"Left out {name}: {reason}")
