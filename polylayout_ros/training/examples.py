"""Scenes with truth, turned once into files of images, labels and tokens."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.network import PATCH, Network
from polylayout_ros.perception.perceiver import half_precision, prepare
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.sources.scenes import TRUTH, open_scene
from polylayout_ros.sources.settings import SourceSettings
from polylayout_ros.training.augmentation import jittered
from polylayout_ros.training.labels import UNKNOWN, LabelImages, Labels, label_image, label_outdoors, room_of
from polylayout_ros.training.recipes import Recipe

FEWEST_VIEWS, MOST_VIEWS = 3, 5  # Of a room, for the solver's stage.
LARGEST_ROOM_M2 = 100  # Likewise: in a hall, so few views seldom overlap.
NO_ROOM = -1


class Batch(NamedTuple):
    images: Tensor  # (B, H, W, 3) bytes.
    world_from_camera: Array  # (B, 4, 4)
    intrinsics: Tensor  # (B, 4)
    labels: Labels
    tokens: Tensor | None

    def mirrored(self) -> "Batch":
        """The same views of the building's mirror image."""
        poses = self.world_from_camera * [[1], [-1], [1], [1]] * [-1, 1, 1, 1]
        fx, fy, cx, cy = self.intrinsics.T
        labels = Labels(*(label.flip(-1) for label in self.labels._replace(facing=-self.labels.facing)))
        intrinsics = torch.stack([fx, fy, 1 - cx, cy], dim=1)
        return Batch(self.images.flip(2), poses, intrinsics, labels, None)

    def varied(self, is_mirrored: bool) -> "Batch":
        """So that no image is seen twice. Cached tokens cannot be varied."""
        if self.tokens is not None:
            return self
        batch = self.mirrored() if is_mirrored else self
        return batch._replace(images=jittered(batch.images))


@dataclass(frozen=True)
class Scene:
    folder: Path
    file: Path  # Its images and labels.
    tokens: Path | None


def cache_scene(folder: Path, cache: Path, recipe: Recipe, network: Network | None) -> Scene:
    """Write what is not yet in `cache`. With a network, that includes its encoder's tokens."""
    truth = (folder / TRUTH).read_bytes()
    key = hashlib.sha256(f"{folder.resolve()} {recipe.tokens}".encode() + truth).hexdigest()[:16]
    scene = Scene(
        folder,
        cache / f"{key}.examples-{recipe.through_share:g}",
        cache / f"{key}.{_digest(network)}" if network else None,
    )
    if not scene.file.exists():
        write_atomically(scene.file, save(_labelled_images(folder, recipe)))
    if network and scene.tokens and not scene.tokens.exists():
        device = network.mean.device
        with safe_open(scene.file, "pt") as file, torch.inference_mode(), half_precision(device):
            parts = file.get_tensor("images").split(32 if device.type == "cuda" else 1)  # One fits a CPU's cache.
            tokens = [network.encode(network.normalise(part.to(device))) for part in parts]
        write_atomically(scene.tokens, save({"tokens": torch.cat(tokens).bfloat16().cpu()}))
    return scene


def _digest(network: Network) -> str:
    """Tokens are of use only with the encoder that made them."""
    weight = next(parameter for name, parameter in network.encoder.named_parameters() if name.endswith("qkv.weight"))
    return "tokens-" + hashlib.sha256(weight.detach().half().cpu().numpy().tobytes()).hexdigest()[:8]


def _labelled_images(folder: Path, recipe: Recipe) -> dict[str, Tensor]:
    truth, examples = read_layout(folder / TRUTH), []
    for frame in open_scene(folder, SourceSettings()).frames:
        if (room := room_of(truth.rooms, frame.world_from_camera)) is None and truth.rooms:
            continue
        prepared = prepare(frame, NetworkSettings(tokens=recipe.tokens), with_segments=False)
        size = [8 * side // PATCH for side in prepared.pixels.shape[1::-1]]
        images = LabelImages(*(_label_image(folder / kind / frame.name, size) for kind in LabelImages._fields))
        view = prepared.world_from_camera, prepared.intrinsics, images, recipe.through_share
        labels = label_outdoors(images) if room is None else label_image(truth.rooms, list(truth.doors), room, *view)
        examples.append(
            {
                "images": torch.tensor(prepared.pixels),
                "world_from_camera": torch.tensor(prepared.world_from_camera).float(),
                "intrinsics": torch.tensor(prepared.intrinsics).float(),
                "room": torch.tensor(NO_ROOM if room is None else list(truth.rooms).index(room)),
                **labels._asdict(),
            }
        )
    if len({example["images"].shape for example in examples}) != 1:
        raise InputError(f"{folder}: training needs images of one shape that were taken inside the true rooms")
    return {name: torch.stack([example[name] for example in examples]) for name in examples[0]}


def _label_image(photo: Path, size: list[int]) -> Array:
    path = photo.with_suffix(".png")
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) if path.exists() else np.full((1, 1), UNKNOWN, np.uint8)
    if image is None:
        raise InputError(f"{path} is not an image")
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)


class Examples:
    """Random batches from cached scenes."""

    def __init__(self, scenes: Sequence[Scene], device: torch.device) -> None:
        self.device = device
        self.images: list[tuple[Scene, int]] = []
        self.alike: dict[tuple[int, ...], list[tuple[Scene, int]]] = {}  # By the images' shape.
        self.rooms: list[tuple[Scene, Prism, list[int]]] = []
        self.tensors: dict[Scene, dict[str, Tensor]] = {}  # Memory-mapped.
        self.add(scenes)

    def add(self, scenes: Sequence[Scene]) -> None:
        for scene in scenes:
            self.tensors[scene] = load_file(scene.file) | (load_file(scene.tokens) if scene.tokens else {})
            room = self.tensors[scene]["room"].numpy()
            own = [(scene, index) for index in range(len(room))]
            self.images += own
            self.alike.setdefault(self._shape(scene), []).extend(own)
            for number, true_room in enumerate(read_layout(scene.folder / TRUTH).rooms.values()):
                views, prism = np.flatnonzero(room == number).tolist(), Prism.of(true_room)
                if prism and len(views) >= FEWEST_VIEWS and true_room.shape.area < LARGEST_ROOM_M2:
                    self.rooms.append((scene, prism, views))

    def draw_images(self, count: int, random: np.random.Generator) -> Batch:
        pool = self.alike[self._shape(self.images[random.integers(len(self.images))][0])]
        batch = self.read([pool[index] for index in random.integers(len(pool), size=count)])
        return batch.varied(random.random() < 0.5)

    def draw_rooms(self, count: int, random: np.random.Generator) -> Iterator[tuple[Prism, Batch]]:
        if not self.rooms:
            raise InputError(f"the solver's stage needs a right-angled room with at least {FEWEST_VIEWS} images")
        for index in random.integers(len(self.rooms), size=count):
            scene, room, views = self.rooms[index]
            chosen = random.permutation(views)[:MOST_VIEWS]
            yield room, self.read([(scene, int(view)) for view in chosen]).varied(False)

    def read(self, images: list[tuple[Scene, int]]) -> Batch:
        """As they are cached. Nothing here waits for a GPU, so it overlaps the step before."""
        read = {}
        for name, model in self.tensors[images[0][0]].items():
            stacked = torch.empty(
                len(images), *model.shape[1:], dtype=model.dtype, pin_memory=self.device.type == "cuda"
            )
            read[name] = torch.stack([self.tensors[scene][name][index] for scene, index in images], out=stacked)
        poses = read.pop("world_from_camera").numpy()
        read = {name: values.to(self.device, non_blocking=True) for name, values in read.items()}
        labels = Labels(*(read[name] for name in Labels._fields))
        return Batch(read["images"], poses, read["intrinsics"], labels, read.get("tokens"))

    def _shape(self, scene: Scene) -> tuple[int, ...]:
        return self.tensors[scene]["images"].shape[1:]
