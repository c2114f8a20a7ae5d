"""polylayout eval"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from polylayout_ros.evaluation.plans import Samples
    from polylayout_ros.geometry.layout import Layout
    from polylayout_ros.mapping.settings import Settings

ABLATION_COLUMNS = (
    "paper_iou",
    "chamfer",
    "paper_wall_recall",
    "paper_room_recall",
    "depth_rmse",
    "normal_recall",
    "iou",
)


def command(
    scenes: Annotated[list[Path], typer.Argument(help="Scenes with a truth.json, or folders of them.")],
    layouts: Annotated[Path | None, typer.Option(help="Score LAYOUTS/<scene>/layout.json in place of mapping.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for each scene's layout, and for scores.json.")] = None,
    floor_z: Annotated[float | None, typer.Option(help="The floor's height, in metres.")] = None,
    labels: Annotated[bool, typer.Option(help="Give the mapper the scenes' room labels.")] = True,
    config: Annotated[Path | None, typer.Option(help="Settings in YAML.")] = None,
    ablations: Annotated[Path | None, typer.Option(help="YAML: a name for each set of solver settings to try.")] = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|cuda")] = None,
) -> None:
    """Map scenes and score them against their truth.

    For example: polylayout eval out/scenes --floor-z 0 --ablations config/ablations.yaml
    """
    import json

    from polylayout_ros.evaluation.scores import summarise
    from polylayout_ros.export.atomic import write_atomically
    from polylayout_ros.export.layout_json import read_layout, write_layout
    from polylayout_ros.mapping.settings import read_settings, read_variants
    from polylayout_ros.mapping.variants import DEFAULT, map_variants
    from polylayout_ros.sources.scenes import find_scenes, open_scene

    settings = read_settings(config, floor_z=floor_z, device=device)
    variants = {} if ablations is None else read_variants(ablations, settings.solver)
    results: dict[str, dict[str, Samples]] = {}
    for scene in find_scenes(scenes):
        if layouts is None:
            found = map_variants(open_scene(scene, settings.source, labels), settings, variants)
        else:
            found = {DEFAULT: read_layout(layouts / scene.name / "layout.json")}
        if out is not None:
            write_layout(found[DEFAULT], out / scene.name / "layout.json")
        for variant, samples in _scored(scene, found, settings).items():
            results.setdefault(variant, {})[str(scene)] = samples
        row = summarise([results[DEFAULT][str(scene)]])
        brief = [
            f"{name} {_formatted(name, row[name])}" for name in ("iou", "wall_recall", "wall_error") if name in row
        ]
        print(f"{scene.name}: {', '.join(brief)}", flush=True)

    summaries = {variant: summarise(by_scene.values()) for variant, by_scene in results.items()}
    for name, value in summaries[DEFAULT].items():
        print(f"{name:20} {_formatted(name, value):>8}")
    if variants:
        print("\n" + " | ".join(["", "Variant", *ABLATION_COLUMNS, ""]).strip() + "\n|" + "---|" * 8)
        for variant, row in summaries.items():
            cells = [_formatted(name, row.get(name, float("nan"))) for name in ABLATION_COLUMNS]
            print(" | ".join(["", variant, *cells, ""]).strip())
    if out is not None:
        each = {scene: summarise([samples]) for scene, samples in results[DEFAULT].items()}
        write_atomically(out / "scores.json", json.dumps({"means": summaries, "scenes": each}, indent=1))


def _scored(scene: Path, found: dict[str, "Layout"], settings: "Settings") -> dict[str, "Samples"]:
    from polylayout_ros.evaluation.scores import score
    from polylayout_ros.export.layout_json import read_layout
    from polylayout_ros.mapping.occupancy import rasterise
    from polylayout_ros.sources.scenes import TRUTH, open_scene

    truth, frames = read_layout(scene / TRUTH), list(open_scene(scene, settings.source).frames)
    frames = frames[:: len(frames) // 50 + 1]
    return {name: score(layout, truth, frames, rasterise(layout, settings.grid)) for name, layout in found.items()}


def _formatted(name: str, value: float) -> str:
    from polylayout_ros.evaluation.scores import COUNTED, IN_METRES

    return f"{value:.3f} m" if name in IN_METRES else f"{value:.0f}" if name in COUNTED else f"{value:.2f}"
