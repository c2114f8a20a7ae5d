"""polylayout train"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    data: Annotated[list[Path], typer.Argument(help="Scenes with a truth.json, or folders of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the weights and the checkpoint.")],
    recipe: Annotated[
        str, typer.Option(help="cpu, gpu, fine-tune, panoramas, panoramas-adapt, or a YAML file.")
    ] = "fine-tune",
    start: Annotated[str, typer.Option(help="Weights to start from: shipped, none, or a file.")] = "shipped",
    cache: Annotated[
        Path | None, typer.Option(help="For labels and tokens, 1.6 MB an image. [default: OUT/cache]")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Stop after this long; run again to go on.")] = None,
    follow: Annotated[
        int, typer.Option(min=0, metavar="N", help="Take in scenes that are still being rendered, on N processes.")
    ] = 0,
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda")] = "auto",
) -> None:
    """Train the network on scenes with truth. A run that was stopped goes on from its checkpoint.

    For example: polylayout train my_scenes --out out/tuned
    """
    from functools import partial

    from polylayout_ros.config import validated
    from polylayout_ros.panorama.networks import model
    from polylayout_ros.perception import weights
    from polylayout_ros.perception.perceiver import choose_device
    from polylayout_ros.sources.documents import read_yaml
    from polylayout_ros.sources.scenes import find_scenes
    from polylayout_ros.training.loop import train
    from polylayout_ros.training.recipes import RECIPES, Recipe
    from polylayout_ros.training.task import Job

    steps = RECIPES.get(recipe) or validated(Recipe, read_yaml(Path(recipe)), recipe)
    shipped = model.SHIPPED if steps.is_for_panoramas else weights.SHIPPED
    job = Job(
        find_scenes(data),
        out,
        cache or out / "cache",
        steps,
        {"shipped": shipped, "none": None}.get(start, Path(start)),
        choose_device(device),
        float("inf") if minutes is None else 60 * minutes,
        partial(print, flush=True),
        data if follow else (),
        follow,
    )
    written = train(job)
    print(f"Wrote {written}" if written else "Out of time. Run the same command again to go on.")
