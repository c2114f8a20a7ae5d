"""Real steps of both stages, on small images."""

import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from ideal_world import CAMERA, camera_pose, two_rooms
from safetensors.torch import load_file

from polylayout_ros.errors import InputError
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.perception.weights import SHIPPED
from polylayout_ros.training import arrivals
from polylayout_ros.training.examples import Examples, cache_scene
from polylayout_ros.training.labels import LabelImages, label_image
from polylayout_ros.training.loop import train
from polylayout_ros.training.recipes import Recipe, Stage
from polylayout_ros.training.task import Job

WEIGHTS = SHIPPED.name
RECIPE = Recipe(
    tokens=108,
    stages=[
        Stage(loss="dense", tune="decoder", steps=2, batch=2, rate=1e-3),
        Stage(loss="solver", tune="maps", steps=2, batch=1, rate=1e-3),
    ],
)


def changed(folder):
    before, after = load_file(SHIPPED), load_file(folder / WEIGHTS)
    assert all(value.isfinite().all() for value in after.values())
    return {".".join(name.split(".")[:2]) for name in before if not torch.equal(before[name], after[name])}


@pytest.fixture
def job(photo_scene, tmp_path):
    return Job([photo_scene], tmp_path / "out", tmp_path / "cache", RECIPE, SHIPPED, torch.device("cpu"))


def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(job, tmp_path):
    assert train(job)
    assert {"decoder.evidence", "decoder.map_heads", "damping_logits"} <= changed(job.out)
    assert "encoder.blocks" not in changed(job.out)
    stopped = replace(job, out=tmp_path / "stopped")
    assert not train(replace(stopped, seconds=0))
    assert train(stopped)
    torch.testing.assert_close(load_file(stopped.out / WEIGHTS), load_file(job.out / WEIGHTS))
    with pytest.raises(InputError, match="another recipe"):
        train(replace(job, recipe=Recipe(stages=RECIPE.stages[::-1])))


def test_the_encoder_can_learn_too(job):
    stages = [stage.model_copy(update={"tune": "all", "steps": 1}) for stage in RECIPE.stages]
    assert train(replace(job, recipe=Recipe(tokens=48, stages=stages)))
    assert "encoder.blocks" in changed(job.out)


def test_scenes_that_appear_during_a_run_are_labelled_and_a_bad_one_is_named(job, photo_scene, tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "LOOK_SECONDS", 0.05)
    data = tmp_path / "data"

    def appear(name, *left_out):
        shutil.copytree(photo_scene, tmp_path / name, ignore=shutil.ignore_patterns(*left_out))
        return (tmp_path / name).rename(data / name)

    def next_scenes(watcher):
        for _ in range(2000):
            if scenes := watcher.take():
                return [scene.folder for scene in scenes if scene.file.exists()]
            time.sleep(0.05)
        return []

    data.mkdir()
    with arrivals.Arrivals(replace(job, scenes=[appear("first")], followed=[data])) as watcher:
        second = appear("second")
        assert next_scenes(watcher) == watcher.taken == [second]
        appear("broken", "sparse")
        with pytest.raises(InputError, match="broken"):
            next_scenes(watcher)


def test_a_mirrored_batch_is_that_of_the_mirrored_building(job):
    scene = cache_scene(job.scenes[0], job.cache, RECIPE, None)
    batch = Examples([scene], job.device).read([(scene, 0)]).mirrored()
    ((name, room),) = read_layout(scene.folder / "truth.json").rooms.items()
    rooms = {name: replace(room, polygon=room.polygon[::-1] * [1, -1])}
    blank = LabelImages(*np.zeros((3, *batch.labels.seen.shape[1:]), np.uint8))
    expected = label_image(rooms, [], name, batch.world_from_camera[0], batch.intrinsics[0].numpy(), blank, 0.7)
    assert (batch.labels.log_depth[0] - expected.log_depth).abs().max() < 0.01
    assert (batch.labels.facing[0] - expected.facing).float().cos().mean() > 0.99


def test_two_processes_train_together(photo_scene, tmp_path):
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(RECIPE.model_dump()))
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    arguments = ["train", photo_scene, "--out", tmp_path, "--recipe", tmp_path / "recipe.yaml", "--device", "cpu"]
    done = subprocess.run([*torchrun, "-m", "polylayout_ros", *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("stage 2, step 2 of 2") == 1
    assert "decoder.evidence" in changed(tmp_path)


@pytest.mark.parametrize(("x", "through_share", "depth"), [(1, 0.7, 3), (1, 0, 7.12), (3.7, 0.7, 4.42)])
def test_labels_stop_at_a_door_unless_the_camera_is_in_it(x, through_share, depth):
    truth = two_rooms()
    blank = LabelImages(*np.zeros((3, 48, 64), np.uint8))
    labels = label_image(
        truth.rooms, list(truth.doors), "a", camera_pose(x, 1.5, 0), CAMERA.unit_intrinsics, blank, through_share
    )
    assert labels.log_depth[24, 32].exp().item() == pytest.approx(depth, rel=2e-3)
    assert labels.facing[24, 32].cos().item() == pytest.approx(-1, abs=1e-3)
