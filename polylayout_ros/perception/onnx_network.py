"""The network on a CPU in float32, through ONNX Runtime. It is exported once, and later starts read the export."""

import hashlib
import logging
import shutil
from contextlib import ExitStack, suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from polylayout_ros.config import CACHE_HOME
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.network import FEATURE_CHANNELS, Prediction
from polylayout_ros.perception.onnx_export import export_network

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CACHE = CACHE_HOME / "networks"
LOG = logging.getLogger(__name__)
HAS_ONNX = all(find_spec(name) for name in ("onnx", "onnxruntime"))
# With the weights, these decide what is in an export.
SOURCES = "network.py", "weights.py", "onnx_export.py", "evidence.py"
LIBRARIES = "torch", "timm", "onnx"


class OnnxNetwork:
    def __init__(self, weights: Path, threads: int) -> None:
        self.session = _exported_session(weights, threads)

    def tokens_and_prediction(
        self, images: Tensor, level_from_camera: Tensor, intrinsics: Tensor, with_maps: bool = True
    ) -> tuple[Tensor, Prediction]:
        """As Network's."""
        # One image at a time, as ONNX Runtime keeps the memory of its largest batch.
        inputs = zip(images, level_from_camera, intrinsics, strict=True)
        results = [self.run(*(value[None].numpy() for value in own)) for own in inputs]
        tokens, *outputs = (torch.from_numpy(np.concatenate(parts)) for parts in zip(*results, strict=True))
        dense, maps = outputs[: -len(FEATURE_CHANNELS)], outputs[-len(FEATURE_CHANNELS) :]
        return tokens, Prediction._make([*dense, tuple(maps) if with_maps else ()])

    def run(self, *inputs: Array) -> list[Array]:
        return self.session.run(
            None, {each.name: value for each, value in zip(self.session.get_inputs(), inputs, strict=True)}
        )


@cache
def load_onnx_network(weights: Path, threads: int) -> OnnxNetwork | None:
    """Once per process. None where ONNX Runtime cannot be used."""
    try:
        return OnnxNetwork(weights, threads) if HAS_ONNX else None
    except InputError:
        raise
    except Exception as error:  # A later torch may lose this exporter, which must not stop a robot.
        LOG.warning(f"torch runs the network, more slowly, since its export to ONNX failed: {error!r:.200}")
        return None


def open_session(graph: Path | bytes, threads: int) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # It takes memory of its own, and saves no time.
    options.log_severity_level = 4  # Errors are raised anyway.
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def export_file(weights: Path) -> Path:
    key = hashlib.sha256(weights.read_bytes())
    for name in SOURCES:
        key.update(Path(__file__).with_name(name).read_bytes())
    key.update(" ".join(map(version, LIBRARIES)).encode())
    return CACHE / f"{key.hexdigest()[:16]}.onnx"


def _exported_session(weights: Path, threads: int) -> "InferenceSession":
    file = export_file(weights)
    with ExitStack() as lock:
        with suppress(OSError):  # Where there can be no lock, there is no writer to wait for.
            CACHE.mkdir(parents=True, exist_ok=True)
            lock.enter_context(FileLock(file.with_suffix(".lock")))
        with suppress(Exception):  # Missing or cut short. ONNX Runtime's errors have no base class of their own.
            return open_session(file, threads)
        graph = export_network(weights)
        try:
            _write_export(graph, file)
        except OSError as error:
            LOG.warning(
                f"cannot write to {CACHE} ({error.strerror}), so each start exports the network again: "
                "set XDG_CACHE_HOME to a folder that can be written"
            )
        return open_session(graph, threads)


def _write_export(graph: bytes, file: Path) -> None:
    """The weights go in a file of their own, which is mapped and not parsed: that saves 60 MB and half the loading."""
    import onnx

    weights = file.with_suffix(".data")
    weights.unlink(missing_ok=True)  # onnx would append to it.
    onnx.save(onnx.load_from_string(graph), file, save_as_external_data=True, location=weights.name)
    shutil.copymode(file, weights)  # onnx lets only its owner read it.
