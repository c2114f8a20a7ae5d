"""The union of every part's settings. Config files and ROS parameters use these names."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from polylayout_ros.config import SettingsGroup, validated
from polylayout_ros.errors import InputError
from polylayout_ros.mapping.keyframes import KeyframeSettings
from polylayout_ros.mapping.occupancy import GridSettings
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.sources.documents import read_yaml
from polylayout_ros.sources.settings import SourceSettings


class Settings(SettingsGroup):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the network and the solver run; `auto` takes a GPU if there is one."""

    floor_z: float | None = None
    """The floor's height in the world, in metres. Unset, it is that of base_footprint, or else it is estimated."""

    estimate_mount: bool = True
    """Estimate a constant error in the pitch, roll and height of a robot's camera."""

    source: SourceSettings = Field(default_factory=SourceSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    keyframes: KeyframeSettings = Field(default_factory=KeyframeSettings)
    solver: SolverSettings = Field(default_factory=SolverSettings)
    grid: GridSettings = Field(default_factory=GridSettings)


def read_settings(path: Path | str | None, **overrides: Any) -> Settings:
    """Settings from a YAML file, plain or in the node's form. Overrides that are None are left out."""
    values = {} if path is None else _values(Path(path))
    values |= {key: value for key, value in overrides.items() if value is not None}
    return validated(Settings, values, "settings" if path is None else str(path))


def _values(path: Path) -> dict[str, Any]:
    document = read_yaml(path) or {}
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold `key: value` lines")
    for entry in document.values():
        if isinstance(entry, dict) and isinstance(parameters := entry.get("ros__parameters"), dict):
            document = {key: value for key, value in parameters.items() if key.split(".")[0] not in NODE_ONLY}
    values: dict[str, Any] = {}
    for key, value in document.items():
        group, _, name = key.partition(".")
        if name or isinstance(value, dict):
            values[group] = {**values.get(group, {}), **({name: value} if name else value)}
        elif value != "":
            values[group] = value
    return values


NODE_ONLY = ("node", "use_sim_time")
