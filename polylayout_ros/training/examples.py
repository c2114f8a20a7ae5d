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
from safetensors.torch import save
from torch import Tensor

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.network import PATCH, Network
from polylayout_ros.perception.perceiver import half_precision, prepare
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.sources.scenes import TRUTH, open_scene
from polylayout_ros.sources.settings import SourceSettings
from polylayout_ros.training.labels import UNKNOWN, Labels, label_image, room_of
from polylayout_ros.training.recipes import Recipe

FEWEST_VIEWS, MOST_VIEWS = 3, 5  # Of a room, for the solver's stage.


class Batch(NamedTuple):
    images: Tensor  # (B, H, W, 3) bytes.
    world_from_camera: Tensor  # (B, 4, 4)
    intrinsics: Tensor  # (B, 4)
    labels: Labels
    tokens: Tensor | None


@dataclass(frozen=True)
class Scene:
    folder: Path
    file: Path  # Its images and labels.
    tokens: Path | None


def true_rooms(folder: Path) -> dict[str, Prism]:
    rooms = {}
    for name, room in read_layout(folder / TRUTH).rooms.items():
        if (prism := Prism.of(room)) is None:
            raise InputError(f"{folder / TRUTH}: the walls of room {name!r} do not meet at right angles")
        rooms[name] = prism
    return rooms


def cache_scene(folder: Path, cache: Path, recipe: Recipe, network: Network | None) -> Scene:
    """Write what is not yet in `cache`. With a network, that includes its encoder's tokens."""
    truth = (folder / TRUTH).read_bytes()
    key = hashlib.sha256(f"{folder.resolve()} {recipe.tokens}".encode() + truth).hexdigest()[:16]
    scene = Scene(
        folder,
        cache / f"{key}.labels-{recipe.through_share:g}",
        cache / f"{key}.{_digest(network)}" if network else None,
    )
    if not scene.file.exists():
        write_atomically(scene.file, save(_labelled_images(folder, recipe)))
    if network and scene.tokens and not scene.tokens.exists():
        device = network.mean.device
        with safe_open(scene.file, "pt") as file, torch.inference_mode(), half_precision(device):
            tokens = [network.encode(network.normalise(part.to(device))) for part in file.get_tensor("images").split(8)]
        write_atomically(scene.tokens, save({"tokens": torch.cat(tokens).bfloat16().cpu()}))
    return scene


def _digest(network: Network) -> str:
    """Tokens are of use only with the encoder that made them."""
    weight = next(parameter for name, parameter in network.encoder.named_parameters() if name.endswith("qkv.weight"))
    return "tokens-" + hashlib.sha256(weight.detach().half().cpu().numpy().tobytes()).hexdigest()[:8]


def _labelled_images(folder: Path, recipe: Recipe) -> dict[str, Tensor]:
    rooms, doors = true_rooms(folder), list(read_layout(folder / TRUTH).doors)
    examples = []
    for frame in open_scene(folder, SourceSettings()).frames:
        if (room := room_of(rooms, frame.world_from_camera)) is None:
            continue
        prepared = prepare(frame, NetworkSettings(tokens=recipe.tokens))
        size = [8 * side // PATCH for side in prepared.pixels.shape[1::-1]]
        seen_file = (folder / "seen" / frame.name).with_suffix(".png")
        seen = cv2.imread(str(seen_file), cv2.IMREAD_GRAYSCALE) if seen_file.exists() else None
        seen = np.full((1, 1), UNKNOWN, np.uint8) if seen is None else seen
        seen = cv2.resize(seen, size, interpolation=cv2.INTER_NEAREST_EXACT)
        labels = label_image(
            rooms, doors, room, prepared.world_from_camera, prepared.intrinsics, seen, recipe.through_share
        )
        examples.append(
            {
                "images": torch.tensor(prepared.pixels),
                "world_from_camera": torch.tensor(prepared.world_from_camera).float(),
                "intrinsics": torch.tensor(prepared.intrinsics).float(),
                "room": torch.tensor(list(rooms).index(room)),
                **labels._asdict(),
            }
        )
    if len({example["images"].shape for example in examples}) != 1:
        raise InputError(f"{folder}: training needs images of one shape that were taken inside the true rooms")
    return {name: torch.stack([example[name] for example in examples]) for name in examples[0]}


class Examples:
    """Random batches from cached scenes."""

    def __init__(self, scenes: Sequence[Scene], device: torch.device) -> None:
        self.device = device
        self.images: list[tuple[Scene, int]] = []
        self.alike: dict[tuple[int, ...], list[tuple[Scene, int]]] = {}  # By the images' shape.
        self.rooms: list[tuple[Scene, int, list[int]]] = []
        self.shapes: dict[Scene, tuple[int, ...]] = {}
        for scene in scenes:
            with safe_open(scene.file, "pt") as file:
                room, self.shapes[scene] = (
                    file.get_tensor("room").numpy(),
                    tuple(file.get_slice("images").get_shape()[1:]),
                )
            own = [(scene, index) for index in range(len(room))]
            self.images += own
            self.alike.setdefault(self.shapes[scene], []).extend(own)
            views = [(scene, int(number), np.flatnonzero(room == number).tolist()) for number in np.unique(room)]
            self.rooms += [entry for entry in views if len(entry[2]) >= FEWEST_VIEWS]

    def draw_images(self, count: int, random: np.random.Generator) -> Batch:
        pool = self.alike[self.shapes[self.images[random.integers(len(self.images))][0]]]
        return self._read([pool[index] for index in random.integers(len(pool), size=count)])

    def draw_rooms(self, count: int, random: np.random.Generator) -> Iterator[tuple[Prism, Batch]]:
        if not self.rooms:
            raise InputError(f"the solver's stage needs a room with at least {FEWEST_VIEWS} images")
        for index in random.integers(len(self.rooms), size=count):
            scene, room, views = self.rooms[index]
            chosen = random.permutation(views)[:MOST_VIEWS]
            yield list(true_rooms(scene.folder).values())[room], self._read([(scene, int(view)) for view in chosen])

    def _read(self, images: list[tuple[Scene, int]]) -> Batch:
        columns: dict[str, list[Tensor]] = {}
        for scene, index in images:
            for path in filter(None, (scene.file, scene.tokens)):
                with safe_open(path, "pt") as file:
                    for name in file.keys():  # noqa: SIM118 (it is not a dict)
                        columns.setdefault(name, []).append(file.get_slice(name)[index : index + 1])
        read = {name: torch.cat(parts).to(self.device) for name, parts in columns.items()}
        labels = Labels(*(read[name] for name in Labels._fields))
        return Batch(read["images"], read["world_from_camera"], read["intrinsics"], labels, read.get("tokens"))
