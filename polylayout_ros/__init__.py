"""Room layouts and Nav2 floor plans from posed camera images."""

from pkgutil import extend_path
from typing import Any

# Lets a source checkout find the generated .msg and .srv subpackages in a sourced workspace.
__path__ = extend_path(__path__, __name__)
__all__ = ["map_scene"]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and `polylayout --help` must not wait for it.
    if name == "map_scene":
        from polylayout_ros.offline.scene import map_scene

        return map_scene
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
