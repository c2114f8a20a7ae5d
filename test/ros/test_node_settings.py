from pathlib import Path

import pytest
import yaml

from polylayout_ros.errors import InputError
from polylayout_ros.mapping.settings import Settings, read_settings
from polylayout_ros.ros.settings import AllSettings, parameters_of, settings_from

CHECKOUT = Path(__file__).parents[2]
PARAMETERS = list(parameters_of(AllSettings()))


def test_every_setting_is_a_described_parameter_that_gives_it_back():
    assert [name for name, _, description in PARAMETERS if not description] == []
    assert settings_from({name: value for name, value, _ in PARAMETERS}) == AllSettings()


def test_parameters_reach_the_mapper():
    settings = settings_from({"floor_z": 0, "grid.resolution": 0.1, "node.map_file": "a", "use_sim_time": True})
    assert (settings.mapper.floor_z, settings.mapper.grid.resolution, settings.node.map_file) == (0, 0.1, "a")


@pytest.mark.parametrize(("name", "value"), [("grid", 1), ("device.kind", "cpu"), ("grid.resolution", "fine")])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=f"parameters: {name}: "):
        settings_from({"device": "cpu", name: value})


def test_the_shipped_file_holds_the_defaults_and_suits_the_command_line():
    path = CHECKOUT / "config/mapping.yaml"
    assert AllSettings(**yaml.safe_load(path.read_text())["/**"]["ros__parameters"]) == AllSettings()
    assert read_settings(path) == Settings()
