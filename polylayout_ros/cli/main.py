"""The entry point."""

import atexit
import gc
import importlib.metadata
import sys
from typing import Annotated

import typer

from polylayout_ros.errors import InputError

COMMANDS = ("map", "panoramas", "correct", "export", "view", "fetch", "eval", "synth", "train", "trial", "bench")
# The libraries that an install may lack, and what to say then.
OPTIONAL = {
    "numba": "rendering generated buildings needs Numba: pip install numba",
    "pycolmap": "videos, images without poses and binary COLMAP models need pycolmap, which is built for Python 3.10 "
    "to 3.14 on x86_64 Linux, Windows and Apple silicon: pip install pycolmap on one of those",
}

app = typer.Typer(
    help="Room layouts and Nav2 floor plans from posed camera images.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command(name)(importlib.import_module(f"polylayout_ros.cli.{name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"polylayout {importlib.metadata.version('polylayout_ros')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def _skip_last_collection() -> None:
    """An exit would spend a second on collecting the objects of torch and matplotlib."""
    if not {"onnx", "triton"} & sys.modules.keys():  # Their nanobind would list what is left as leaks.
        gc.freeze()


def main() -> None:
    atexit.register(_skip_last_collection)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        sys.exit(f"error: {OPTIONAL[error.name]}")
