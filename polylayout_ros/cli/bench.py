"""polylayout bench"""

from pathlib import Path
from typing import Annotated

import typer

from polylayout_ros.errors import InputError

CASES = ["1x480", "2x480", "5x480", "50x480", "1x1080", "5x1080"]
COLUMNS = (
    "Case",
    "Views",
    "Baseline",
    "map_scene",
    "Ratio",
    "From pixels",
    "Images",
    "Network",
    "Solve",
    "Keyframe",
    "Command",
    "MB",
    "From float32 (m)",
)


def command(
    cases: Annotated[list[str] | None, typer.Argument(help=f"ROOMSxHEIGHT. [default: {' '.join(CASES)}]")] = None,
    work: Annotated[Path, typer.Option(help="Where the generated scenes are kept.")] = Path("out/bench"),
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda")] = "auto",
    repeats: Annotated[int, typer.Option(min=1, help="Runs to take the median of; one past 10 rooms.")] = 3,
) -> None:
    """Time the product beside the paper's bare encoder, in seconds. docs/results.md explains the columns."""
    import re

    import torch

    from polylayout_ros.benchmark import make_scene, measure
    from polylayout_ros.perception.perceiver import choose_device

    on_gpu = choose_device(device).type == "cuda"
    print(f"{torch.cuda.get_device_name() if on_gpu else 'CPU'}, {torch.get_num_threads()} threads\n")
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    for case in cases or CASES:
        if not (match := re.fullmatch(r"([1-9]\d*)x(480|720|1080)", case)):
            raise InputError(f"{case!r} is no case: write rooms and an image height of 480, 720 or 1080, as in 5x480")
        rooms, height = map(int, match.groups())
        t = measure(make_scene(work, rooms, height), device, repeats if rooms <= 10 else 1)
        seconds = (
            t.baseline,
            t.library,
            t.library / t.baseline,
            t.from_pixels,
            t.images,
            t.network,
            t.solve,
            t.keyframe,
            t.command,
        )
        cells = [
            case,
            str(t.views),
            *(f"{value:.3g}" for value in seconds),
            f"{t.command_megabytes:.0f}",
            f"{t.disagreement:.3f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
