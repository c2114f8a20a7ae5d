"""The network through ONNX Runtime: against torch's, and how its export is kept."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from polylayout_ros.errors import InputError
from polylayout_ros.perception import network, onnx_network
from polylayout_ros.perception.onnx_export import traced
from polylayout_ros.perception.onnx_network import OnnxNetwork, export_file, load_onnx_network
from polylayout_ros.perception.perceiver import Perceiver
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.perception.weights import SHIPPED

pytestmark = pytest.mark.skipif(not onnx_network.HAS_ONNX, reason="ONNX Runtime has no build for this Python")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def perceiver():
    perceiver = Perceiver(NetworkSettings(precision="full"), CPU)
    assert isinstance(perceiver.runner, OnnxNetwork)
    return perceiver


@pytest.fixture
def exports(monkeypatch, tmp_path):
    """An empty cache, and a tiny graph in place of the network's. Lists the exports that are made."""
    graph, made = traced(torch.nn.Linear(32, 32), (torch.zeros(1, 32),), {"x": [0]}), []

    def export(weights):
        made.append(weights)
        time.sleep(0.1)
        return graph

    monkeypatch.setattr(onnx_network, "CACHE", tmp_path / "cache/networks")
    monkeypatch.setattr(onnx_network, "export_network", export)
    return made


@pytest.mark.parametrize(("count", "rows", "columns"), [(1, 18, 24), (3, 9, 9), (1, 2, 40), (2, 13, 4)])
def test_one_export_gives_what_torch_does_at_any_shape(perceiver, count, rows, columns):
    torch.manual_seed(0)
    images = torch.randint(256, (count, 14 * rows, 14 * columns, 3), dtype=torch.uint8)
    inputs = images, torch.linalg.qr(torch.randn(count, 3, 3)).Q, 0.4 + torch.rand(count, 4) / 5
    found, expected = (each.tokens_and_prediction(*inputs) for each in (perceiver.runner, perceiver.network))
    torch.testing.assert_close(found, expected, atol=3e-3, rtol=0)
    torch.testing.assert_close(perceiver.project(expected[0]), perceiver.network.decoder.project(expected[0]))
    assert perceiver.damping == pytest.approx(perceiver.network.damping.numpy())


def test_the_exportable_pooling_is_the_one_that_was_trained_with():
    images = torch.rand(2, 3, 42, 70)
    torch.testing.assert_close(network._four_per_patch(images), functional.adaptive_avg_pool2d(images, (12, 20)))


def test_other_weights_or_libraries_get_another_export(tmp_path, monkeypatch):
    tuned = tmp_path / "tuned.safetensors"
    tuned.write_bytes(SHIPPED.read_bytes())
    assert export_file(tuned) == export_file(SHIPPED)
    save_file(load_file(SHIPPED) | {"damping_logits": torch.ones(3, 6)}, tuned)
    files = {export_file(SHIPPED), export_file(tuned)}
    monkeypatch.setattr(onnx_network, "version", lambda _: "99")
    assert len(files | {export_file(SHIPPED)}) == 3


def test_starts_at_the_same_time_export_once(exports):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: OnnxNetwork(SHIPPED, 1), range(3)))
    assert exports == [SHIPPED]


@pytest.mark.parametrize("suffix", [".onnx", ".data"])
@pytest.mark.parametrize("length", [0, 40])
def test_an_export_that_was_cut_short_is_made_again(exports, length, suffix):
    OnnxNetwork(SHIPPED, 1)
    os.truncate(export_file(SHIPPED).with_suffix(suffix), length)
    for _ in range(2):
        OnnxNetwork(SHIPPED, 1)
    assert len(exports) == 2


def test_an_export_is_found_again_in_a_linked_folder(exports, tmp_path):
    (tmp_path / "other_disk").mkdir()
    (tmp_path / "cache").symlink_to(tmp_path / "other_disk")
    for _ in range(2):
        OnnxNetwork(SHIPPED, 1)
    assert len(exports) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(exports, tmp_path, caplog):
    (tmp_path / "cache").touch()  # Permissions would not stop root.
    assert OnnxNetwork(SHIPPED, 1).session.get_inputs()
    assert "set XDG_CACHE_HOME" in caplog.text


def test_an_export_is_read_where_no_lock_can_be_made(exports):
    OnnxNetwork(SHIPPED, 1)
    lock = export_file(SHIPPED).with_suffix(".lock")
    lock.unlink(missing_ok=True)
    lock.mkdir()
    OnnxNetwork(SHIPPED, 1)
    assert len(exports) == 1


def test_an_exporter_that_fails_leaves_the_network_to_torch(exports, monkeypatch, caplog):
    monkeypatch.setattr(onnx_network, "export_network", None)
    assert load_onnx_network.__wrapped__(SHIPPED, 1) is None
    assert "torch runs the network" in caplog.text


def test_the_wrong_weights_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_network, "CACHE", tmp_path)
    save_file({"weight": torch.zeros(3)}, tmp_path / "other.safetensors")
    for name, cause in [("other.safetensors", "does not hold weights"), ("missing", "cannot read")]:
        with pytest.raises(InputError, match=cause):
            Perceiver(NetworkSettings(weights=str(tmp_path / name)), CPU)
