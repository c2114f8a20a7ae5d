"""Images in, evidence out."""

from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.poses import inverse, level_from_camera, rigid, yaw_rotation
from polylayout_ros.perception.evidence import (
    MAP_UNIT,
    BlankImageError,
    Evidence,
    KeyframeEvidence,
    NotIndoorsError,
)
from polylayout_ros.perception.floor_scans import floor_scans
from polylayout_ros.perception.network import PATCH, Network, Prediction, input_size, learned_damping
from polylayout_ros.perception.onnx_network import OnnxNetwork, load_onnx_network
from polylayout_ros.perception.scans import scan_prediction
from polylayout_ros.perception.segments import detect_segments
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.perception.threads import cap_threads
from polylayout_ros.perception.weights import merged, read_tensors, trainable_network, weights_file

OUTDOORS_LOGIT = 0.0
NOT_INDOORS = "does not show the inside of a building"


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """A frame made ready for the network: decoded, turned upright and resized."""

    pixels: Array  # (H, W, 3) RGB bytes.
    intrinsics: Array  # (4,) see Camera.unit_intrinsics.
    world_from_camera: Array  # (4, 4) of the upright camera.
    segments: Array  # See Evidence.segments.


class NetworkOutput(NamedTuple):
    tokens: torch.Tensor  # See Network.encode.
    prediction: Prediction
    evidence: list[Evidence]


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be auto, cpu or cuda, not {name!r}")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU: use auto or cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


def half_precision(device: torch.device, enabled: bool = True, training: bool = False) -> torch.autocast:
    """Half precision wherever the hardware makes it faster. Gradients need the range of bfloat16."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16 if training else torch.float16, enabled)
    return torch.autocast("cpu", torch.bfloat16, enabled and _cpu_has_bfloat16())


def use_fastest_attention(network: Network, device: torch.device) -> None:
    """In a CPU's bfloat16, plain products are twice as fast as fused attention; elsewhere they are slower."""
    from timm.layers import Attention

    fused = device.type == "cuda" or not _cpu_has_bfloat16()
    for module in network.modules():
        if isinstance(module, Attention):
            module.fused_attn = fused  # type: ignore[misc]


@cache
def load_network(weights: Path, device: torch.device) -> Network:
    """Each network is loaded once per process."""
    network = merged(trainable_network(weights))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    use_fastest_attention(network, device)
    # The first call loads kernels, which takes seconds on a GPU. Better now than on the first frame.
    with torch.inference_mode(), half_precision(device):
        images = torch.zeros(1, 2 * PATCH, 2 * PATCH, 3, device=device)
        network(images, torch.eye(3, device=device)[None], torch.ones(1, 4, device=device))
    return network


def _fastest_network(weights: Path, precision: str, device: torch.device) -> Network | OnnxNetwork:
    """ONNX Runtime's on a CPU, except that torch's bfloat16 beats its float32."""
    if device.type != "cpu" or (precision == "auto" and _cpu_has_bfloat16()):
        return load_network(weights, device)
    return load_onnx_network(weights, torch.get_num_threads()) or load_network(weights, device)


def prepare(frame: Frame, settings: NetworkSettings, with_segments: bool = True) -> NetworkInput:
    image, camera, world_from_camera = _upright(frame.load_image(), frame.camera, frame.world_from_camera)
    size = input_size(camera.width, camera.height, settings.tokens)
    pixels = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    segments = detect_segments(image, camera, settings.segments) if with_segments else np.zeros((0, 2, 2))
    return NetworkInput(pixels, camera.unit_intrinsics, world_from_camera, segments)


def _upright(image: Array, camera: Camera, world_from_camera: Array) -> tuple[Array, Camera, Array]:
    """Turn the image by quarter turns until its top is up, as the network has always seen it."""
    up_x, up_y, _ = world_from_camera[2, :3]
    for _ in range(round(np.arctan2(-up_x, -up_y) / (np.pi / 2)) % 4):
        image = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE)
        camera = Camera(camera.height, camera.width, camera.fy, camera.fx, camera.height - 1 - camera.cy, camera.cx)
        world_from_camera = world_from_camera @ rigid(yaw_rotation(-np.pi / 2))
    return image, camera, world_from_camera


class Perceiver:
    def __init__(self, settings: NetworkSettings, device: torch.device, map_channels: int = 0) -> None:
        self.settings, self.device, self.map_channels = settings, device, map_channels
        cap_threads(settings.threads)
        self._weights = weights_file(settings.weights)
        stored = read_tensors(self._weights)
        self.runner = _fastest_network(self._weights, settings.precision, device)
        self.batch_size = 32 if device.type == "cuda" else 5
        self.damping = learned_damping(stored["damping_logits"].float()).numpy()  # The solver's.
        self._projection = [stored[f"decoder.project.{part}"].to(device).float() for part in ("weight", "bias")]

    @property
    def network(self) -> Network:
        """In torch. Beside ONNX Runtime, asking for it costs seconds."""
        return load_network(self._weights, self.device)

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        """The encoder's tokens (B, hw, 1152) as the decoder takes them in, (B, hw, 192)."""
        return functional.linear(tokens.float(), *self._projection)

    def perceive(self, frames: Sequence[Frame]) -> list[KeyframeEvidence | InputError]:
        """A frame that gives no evidence gives its error."""
        # OpenCV releases the interpreter, so images are decoded side by side.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            prepared = list(pool.map(self._prepare, frames))
        results: dict[Frame, KeyframeEvidence | InputError] = {}
        by_shape: dict[tuple[int, ...], list[tuple[Frame, NetworkInput]]] = {}
        for frame, image in zip(frames, prepared, strict=True):
            if isinstance(image, InputError):
                results[frame] = image
            else:
                by_shape.setdefault(image.pixels.shape, []).append((frame, image))
        at_once = 1 if isinstance(self.runner, OnnxNetwork) else self.batch_size  # There a batch only takes memory.
        for alike in by_shape.values():
            for start in range(0, len(alike), at_once):
                batch, images = zip(*alike[start : start + at_once], strict=True)
                results.update(zip(batch, self._keyframes(batch, images), strict=True))
        return [results[frame] for frame in frames]

    def _keyframes(
        self, frames: Sequence[Frame], images: Sequence[NetworkInput]
    ) -> Iterator[KeyframeEvidence | InputError]:
        output = self.infer(images)
        floors = floor_scans(output.prediction, *self._cameras(images))
        for k, (frame, logit) in enumerate(zip(frames, output.prediction.outdoors.tolist(), strict=True)):
            camera_from_upright = inverse(frame.world_from_camera) @ images[k].world_from_camera
            if logit > OUTDOORS_LOGIT:
                yield NotIndoorsError(f"{frame.name} {NOT_INDOORS}")
            else:
                yield KeyframeEvidence(output.evidence[k], floors[k], camera_from_upright)

    def _cameras(self, inputs: Sequence[NetworkInput]) -> tuple[torch.Tensor, torch.Tensor]:
        """level_from_camera (B, 3, 3), and unit intrinsics (B, 4)."""
        rotations = self._stacked([level_from_camera(item.world_from_camera) for item in inputs])
        return rotations, self._stacked([item.intrinsics for item in inputs])

    def _stacked(self, arrays: list[Array], dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.as_tensor(np.stack(arrays), dtype=dtype, device=self.device)

    def _prepare(self, frame: Frame) -> NetworkInput | InputError:
        try:
            image = prepare(frame, self.settings)
        except InputError as error:
            return error
        if not image.segments.any():  # The network would still see a room in it.
            return BlankImageError(f"{frame.name} shows no edge at all: is it dark, or is the lens covered?")
        return image

    @torch.inference_mode()
    def infer(self, inputs: Sequence[NetworkInput]) -> NetworkOutput:
        """Inputs of one shape."""
        rotations, intrinsics = self._cameras(inputs)
        images = self._stacked([item.pixels for item in inputs], torch.uint8)
        with half_precision(self.device, self.settings.precision == "auto"):
            tokens, prediction = self.runner.tokens_and_prediction(images, rotations, intrinsics, self.map_channels > 0)
        scans = scan_prediction(prediction, rotations, intrinsics)
        seen = (functional.avg_pool2d(prediction.seen, 2).softmax(1) * 255).round().byte().contiguous().cpu().numpy()
        kept = (scale[:, -self.map_channels :] for scale in prediction.maps)
        maps = [(MAP_UNIT * scale).round().to(torch.int8).contiguous().cpu().numpy() for scale in kept]
        evidence = [
            Evidence(item.intrinsics, scans[k], item.segments, seen[k].copy(), tuple(m[k].copy() for m in maps))
            for k, item in enumerate(inputs)
        ]
        return NetworkOutput(tokens, prediction, evidence)


class CachingPerceiver(Perceiver):
    """Runs the network on each image only once for each direction of gravity, wherever it is later placed."""

    def __init__(self, settings: NetworkSettings, device: torch.device, map_channels: int = 0) -> None:
        super().__init__(settings, device, map_channels)
        self._known: dict[Hashable, KeyframeEvidence | InputError] = {}

    def perceive(self, frames: Sequence[Frame]) -> list[KeyframeEvidence | InputError]:
        keys = [(frame.load_image, *frame.world_from_camera[2, :3].round(3)) for frame in frames]
        new = {key: frame for key, frame in zip(keys, frames, strict=True) if key not in self._known}
        self._known.update(zip(new, super().perceive(list(new.values())), strict=True))
        return [self._known[key] for key in keys]
