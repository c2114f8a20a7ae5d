"""The union of every part's settings. Config files and ROS parameters use these names."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from polylayout_ros.config import SettingsGroup, validated
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.mapping.tracking.keyframes import KeyframeSettings
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.sources.documents import read_yaml
from polylayout_ros.sources.settings import SourceSettings

NODE_ONLY = ("node", "use_sim_time")


class Settings(SettingsGroup):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the network runs; `auto` takes a GPU if there is one."""

    floor_z: float | None = None
    """The floor's height in the world, in metres. Unset, it is that of base_footprint, or else it is estimated."""

    camera_height: float | None = Field(None, gt=0)
    """For a photo set with no metric scale: how high above the floor the camera mostly was, in metres."""

    ceiling_height: float | None = Field(None, gt=0)
    """For a photo set with no metric scale: how high most of the ceiling is above the floor, in metres."""

    estimate_mount: bool = True
    """Correct constant errors in the delay, yaw, pitch, roll, height and focal length of a robot's camera."""

    source: SourceSettings = Field(default_factory=SourceSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    keyframes: KeyframeSettings = Field(default_factory=KeyframeSettings)
    rooms: RoomSettings = Field(default_factory=RoomSettings)
    solver: SolverSettings = Field(default_factory=SolverSettings)
    grid: GridSettings = Field(default_factory=GridSettings)

    @model_validator(mode="after")
    def _one_source_of_scale(self) -> "Settings":
        if sum(value is not None for value in (self.floor_z, self.camera_height, self.ceiling_height)) > 1:
            raise ValueError("give only one of floor_z, camera_height and ceiling_height")
        return self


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
        if group in values and not (isinstance(values[group], dict) and (name or isinstance(value, dict))):
            raise InputError(f"{path}: {group} is given both as a value and as a group")
        if name or isinstance(value, dict):
            values[group] = {**values.get(group, {}), **({name: value} if name else value)}
        elif value not in ("", "~", "null"):  # YAML scalars arrive as text.
            values[group] = value
    return values
