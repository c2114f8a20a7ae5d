"""python -m polylayout_ros: the same as the polylayout command."""

from polylayout_ros.cli.main import main

main()
