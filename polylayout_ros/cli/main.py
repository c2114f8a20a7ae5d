"""The entry point."""

import importlib
import pkgutil
import sys

import typer

from polylayout_ros import cli
from polylayout_ros.errors import InputError

app = typer.Typer(
    help="Room layouts and Nav2 floor plans from posed camera images.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for module in pkgutil.iter_modules(cli.__path__):
    if module.name != "main":
        app.command(module.name)(importlib.import_module(f"polylayout_ros.cli.{module.name}").command)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
