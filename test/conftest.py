import sys
from functools import lru_cache
from unittest import mock

import numpy as np
import pytest

from polylayout_ros.cli.main import main
from polylayout_ros.geometry.layout import Layout


@pytest.fixture(scope="session", autouse=True)
def read_each_image_once():
    """Many tests map the same images. The real network's answer for each is kept, at 6 MB an image."""
    from polylayout_ros.perception.onnx_network import OnnxNetwork

    run = OnnxNetwork.run

    @lru_cache(200)
    def kept(network, *inputs):
        return run(network, *(np.frombuffer(data, dtype).reshape(shape) for data, dtype, shape in inputs))

    def once(network, *inputs):
        return kept(network, *((each.tobytes(), each.dtype, each.shape) for each in inputs))

    with mock.patch.object(OnnxNetwork, "run", once):
        yield


@pytest.fixture(scope="session")
def photo_scene(tmp_path_factory):
    """One furnished room of 5 x 4 x 2.6 m in ten rendered photographs, with its truth. Do not change it."""
    from ideal_world import box

    from polylayout_ros.synth.generate import generate
    from polylayout_ros.synth.settings import SynthSettings

    folder = tmp_path_factory.mktemp("scenes")
    plan = Layout({"study": box(0, 0, 5, 4, 2.6)})
    generate("scenes", folder, 1_000_003, SynthSettings(camera_height=1.5), plan, "cpu")
    return folder / "1000003"


@pytest.fixture(scope="session")
def demo_drive():
    from demo_drive import DemoDrive

    return DemoDrive()


@pytest.fixture
def polylayout(monkeypatch, capsys):
    """Run the command in this process; returns what it printed, or its error line."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["polylayout", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or capsys.readouterr().out

    return run
