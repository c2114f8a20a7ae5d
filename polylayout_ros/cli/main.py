"""The entry point."""

import importlib
import sys

import typer

from polylayout_ros.errors import InputError

COMMANDS = ("map", "panoramas", "correct", "export", "view", "fetch", "eval", "synth", "train", "trial", "bench")

app = typer.Typer(
    help="Room layouts and Nav2 floor plans from posed camera images.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command(name)(importlib.import_module(f"polylayout_ros.cli.{name}").command)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name != "numba":
            raise
        sys.exit("error: rendering generated buildings needs Numba: pip install numba")
