"""The occupancy grid as the files that Nav2's map server loads."""

from pathlib import Path

import numpy as np
import yaml

from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.geometry.grid import FREE, OCCUPIED, Grid

OCCUPIED_GREY, FREE_GREY, UNKNOWN_GREY = 0, 254, 205


def write_nav2_map(grid: Grid, folder: Path | str, name: str = "map") -> None:
    """Write NAME.pgm and NAME.yaml."""
    cells = grid.cells[::-1]  # An image's top row has the highest y.
    pixels = np.full(cells.shape, UNKNOWN_GREY, np.uint8)
    pixels[cells == FREE], pixels[cells == OCCUPIED] = FREE_GREY, OCCUPIED_GREY
    rows, columns = cells.shape
    description = {
        "image": f"{name}.pgm",
        "mode": "trinary",
        "resolution": float(grid.resolution),
        "origin": [*map(float, grid.origin), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,  # Unknown's grey reads as 0.19608, so the usual 0.25 would load it as free.
    }
    write_atomically(Path(folder, f"{name}.pgm"), b"P5\n%d %d\n255\n" % (columns, rows) + pixels.tobytes())
    write_atomically(
        Path(folder, f"{name}.yaml"), yaml.safe_dump(description, sort_keys=False, default_flow_style=None)
    )
