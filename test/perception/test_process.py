"""What the network costs a new process: its imports, and its threads. Libraries read their settings as they load."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import polylayout_ros
from polylayout_ros.perception.onnx_network import HAS_ONNX
from polylayout_ros.perception.perceiver import Perceiver
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.synth.walks import write_video

LIBRARIES = "network", "torch", "numpy", "scipy", "opencv"
SCRIPT = """
from polylayout_ros import map_scene
from polylayout_ros.perception.perceiver import NetworkInput, NetworkSettings, Perceiver
import json, sys, time, cv2, numpy as np, scipy.linalg, torch

image = NetworkInput(np.zeros((84, 112, 3), np.uint8), np.ones(4), np.eye(4)[[0, 2, 1, 3]], np.zeros((0, 2, 2)))
square = np.ones((600, 600), np.float32)
works = {
    "network": lambda: perceiver.infer([image]),
    "torch": lambda: torch.tensor(square).exp() @ torch.tensor(square),
    "numpy": lambda: square @ square,
    "scipy": lambda: scipy.linalg.blas.sgemm(1, square, square),
    "opencv": lambda: cv2.resize(square, (2000, 2000), interpolation=cv2.INTER_CUBIC),
}

def other_threads_seconds(work):
    before = time.process_time() - time.thread_time()
    work()
    return time.process_time() - time.thread_time() - before

def while_idle(work):
    work()
    return other_threads_seconds(lambda: time.sleep(0.02))

perceiver = Perceiver(NetworkSettings(precision="full", threads=2), torch.device("cpu"))
idle = {name: sorted(while_idle(work) for _ in range(5))[2] for name, work in works.items()}
perceiver = Perceiver(NetworkSettings(precision="full", threads=1), torch.device("cpu"))
capped = {name: sum(other_threads_seconds(work) for _ in range(5)) for name, work in works.items()}
print(json.dumps({"idle": idle, "capped": capped, "modules": list(sys.modules)}))
"""
# The cap comes first here, as in a command that reads its input before it loads the network.
EARLY_SCRIPT = """
from polylayout_ros.perception.threads import cap_threads
cap_threads(1)
import contextlib, json, os, sys, types, av, threadpoolctl
from polylayout_ros.sources.packets import VideoTopics
from polylayout_ros.sources.video import read_video
with contextlib.suppress(ImportError):
    import pycolmap

def threads():
    return len(os.listdir("/proc/self/task"))

before, topics, pictures = threads(), VideoTopics(), []
in_file = max(threads() for _ in read_video(sys.argv[1], {}))
with av.open(sys.argv[2]) as stream:
    for packet in stream.demux():
        pictures += topics.images(types.SimpleNamespace(header=None, format="h264", data=bytes(packet)), "camera")
in_topic = max(threads() for each in pictures if each.rgb().size)
pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
print(json.dumps({"file": in_file - before, "topic": in_topic - before, "pools": pools}))
"""


def run_afresh(script, *arguments):
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("OMP", "OPENBLAS", "OPENCV"))}
    return json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments], env=plain))


@pytest.fixture(scope="module")
def report():
    Perceiver(NetworkSettings(precision="full"), torch.device("cpu"))  # Makes the export.
    return run_afresh(SCRIPT)


@pytest.mark.skipif(not HAS_ONNX, reason="ONNX Runtime has no build for this Python")
def test_a_later_start_imports_neither_timm_nor_torchvision(report):
    assert not {"timm", "torchvision", "onnx"} & set(report["modules"])


@pytest.mark.parametrize("library", LIBRARIES)
def test_no_thread_spins_after_its_work(report, library):
    assert report["idle"][library] < 0.001


@pytest.mark.parametrize("library", LIBRARIES)
def test_one_setting_keeps_each_library_to_one_thread(report, library):
    assert report["capped"][library] < 0.001


def test_the_cap_reaches_ffmpeg_and_libraries_that_load_later(tmp_path):
    files = tmp_path / "walk.mp4", tmp_path / "topic.h264"
    for file in files:
        write_video(np.zeros((4, 720, 1280, 3), np.uint8), 10, file)
    found = run_afresh(EARLY_SCRIPT, *files)
    assert found["file"] == found["topic"] == 0
    assert set(found["pools"].values()) == {1}


def test_no_numba_kernel_starts_threads_which_the_cap_would_miss():
    sources = Path(polylayout_ros.__file__).parent.rglob("*.py")
    assert not [path for path in sources if re.search(r"\bparallel\W+True|\bprange\b", path.read_text())]
