"""How `polylayout bench` reports its checks of a GPU, and the checks themselves where there is one."""

import pytest
import torch

from polylayout_ros.benchmark import devices
from polylayout_ros.benchmark.devices import CHECKS, Comparison, Trial
from polylayout_ros.cli.bench import check_paths


def test_a_path_that_fails_or_differs_is_named_and_hides_no_other(tmp_path, monkeypatch, capsys):
    def broken(_):
        raise RuntimeError("no kernel image")

    checks = {
        "Broken": (broken, 0.1, "m"),
        "Wrong": (lambda _: Comparison(2, 1, 0.2), 0.1, "m"),
        "Undefined": (lambda _: Comparison(2, 1, float("nan")), 0.1, "m"),
        "Right": (lambda _: Comparison(2, 1, 0.01), 0.1, "m"),
    }
    monkeypatch.setattr(devices, "CHECKS", checks)
    assert not check_paths(tmp_path, tmp_path, 1)
    printed = capsys.readouterr()
    results = [row.split("|")[-2].strip() for row in printed.out.strip().splitlines()[2:]]
    assert results == ["failed: RuntimeError", "differs", "differs", "ok"]
    assert "no kernel image" in printed.err

    monkeypatch.setattr(devices, "CHECKS", {"Right": checks["Right"]})
    assert check_paths(tmp_path, tmp_path, 1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", ["Network", "Solver", "Training step"])
def test_a_gpu_agrees_with_the_cpu(name, photo_scene, tmp_path):
    check, most, _ = CHECKS[name]
    assert check(Trial(photo_scene, tmp_path, "cuda", 1)).difference <= most
