"""polylayout trial"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    seed: Annotated[int, typer.Option(min=0, help="The first building.")] = 2_000_000,
    count: Annotated[int, typer.Option(min=1, help="How many buildings.")] = 1,
    camera_height: Annotated[float | None, typer.Option(help="In metres. [default: random]")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="Simulated time for exploring.")] = 400,
    config: Annotated[Path | None, typer.Option(help="The mapper's settings in YAML.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for each building's map files.")] = None,
) -> None:
    """Have a simulated robot, which knows only the floor plan, explore generated buildings and visit their rooms.

    For example: polylayout trial --count 5 --camera-height 0.3
    """
    from polylayout_ros.config import validated
    from polylayout_ros.floorplan.files import write_outputs
    from polylayout_ros.mapping.mapper import Mapper
    from polylayout_ros.mapping.settings import read_settings
    from polylayout_ros.synth.building import build
    from polylayout_ros.synth.settings import SynthSettings
    from polylayout_ros.trials.mission import run_trial

    settings, outcomes = read_settings(config), []
    synth = validated(SynthSettings, {"width": 448, "camera_height": camera_height}, "options")
    for number in range(seed, seed + count):
        mapper = Mapper(settings)
        outcomes.append(outcome := run_trial(build(number), synth, mapper, seconds))
        hits = ["a wall"] * outcome.hit_wall + ["furniture"] * outcome.hit_furniture
        rooms = f"{outcome.rooms_reached} of {outcome.rooms} rooms"
        print(f"{number}: {rooms} in {outcome.metres:.0f} m; hit {' and '.join(hits) or 'nothing'}", flush=True)
        if out is not None and mapper.layout.rooms:
            write_outputs(mapper.layout, settings.grid, out / str(number))
    print(
        f"Reached {sum(each.rooms_reached for each in outcomes)} of {sum(each.rooms for each in outcomes)} rooms. "
        f"Of {count} trials, {sum(each.hit_wall for each in outcomes)} hit a wall "
        f"and {sum(each.hit_furniture for each in outcomes)} hit furniture."
    )
