"""The furniture meshes and textures in assets.npz. Their credits are in ASSETS.md."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.bvh import build_tree
from polylayout_ros.synth.render.records import NODE, TEXTURE_LEVELS, TEXTURE_SIZE, TRIANGLE

_FILE = Path(__file__).with_name("assets.npz")
Size = tuple[float, float, float]


class Use(IntEnum):
    """What a material covers."""

    OTHER, FLOOR, WALL, CEILING, CLOTH, WOOD, GROUND, FOLIAGE, FACADE = range(9)


@dataclass(frozen=True)
class Model:
    """A mesh. At yaw 0 its front faces -y."""

    index: int
    name: str  # In lower case.
    category: str
    size: Size  # Width, depth and height, in metres.
    elevation: float  # Of its underside, where it hangs on a wall.

    @property
    def has_flat_top(self) -> bool:
        return self.is_named("table", "desk", "cabinet", "chest", "drawer", "dresser", "board", "machine", "stool")

    def is_named(self, *words: str) -> bool:
        return any(word in self.name for word in words)


class Catalogue:
    """The models, sorted by where they go."""

    def __init__(self, models: list[Model]):
        fittings = [model for model in models if model.category == "Doors and windows"]
        loose = [model for model in models if model.category != "Doors and windows"]
        standing = [model for model in loose if model.elevation <= 0.25]
        lamps = "ceiling", "hanging light", "pendant", "fluorescent", "track l"
        self.doors = [model for model in fittings if model.is_named("door") and model.size[1] < 0.4]
        self.windows = [model for model in fittings if model.is_named("window") and model.size[1] < 0.4]
        self.ceiling = [model for model in loose if model.is_named(*lamps)]
        self.hanging = [model for model in loose if model.elevation > 0.25 and not model.is_named(*lamps)]
        self.people = [model for model in loose if model.category == "Characters"]
        self.walkers = [m for m in self.people if m.size[2] > 1.5 and not m.is_named("horse", "mannequin")]
        self.small = [model for model in standing if max(model.size) <= 0.65]
        self.big = [m for m in standing if max(m.size) > 0.65 and m.size[2] < 2.4 and m.category != "Characters"]
        self.beds = [model for model in loose if model.is_named("bed") and max(model.size[:2]) > 1.8]
        self.seats = [model for model in self.big if model.is_named("chair", "table", "sofa", "desk", "couch")]
        self.chairs = [model for model in self.seats if model.is_named("chair") and max(model.size[:2]) < 0.8]
        self._loose = loose

    def named(self, *words: str) -> list[Model]:
        return [model for model in self._loose if model.is_named(*words)]


class Meshes:
    """Every mesh's triangles and tree, in two arrays that fill as meshes are first used."""

    def __init__(self) -> None:
        with np.load(_FILE) as data:
            self._vertices = np.split(data["v"], np.cumsum(data["nv"])[:-1])
            self._faces = np.split(data["f"], np.cumsum(data["nf"])[:-1])
            self._paints = np.split(data["c"], np.cumsum(data["nf"])[:-1])
            columns = (data[key].tolist() for key in ("name", "cat", "size", "elev"))
            models = [
                Model(index, name.lower(), category, tuple(size), elevation)
                for index, (name, category, size, elevation) in enumerate(zip(*columns, strict=True))
            ]
        self.catalogue = Catalogue(models)
        self.cube = self._add_cube()
        self._starts = np.cumsum([0, *map(len, self._faces)]).tolist()
        self.triangles = np.zeros(self._starts[-1], TRIANGLE)
        self.nodes = np.zeros(2 * self._starts[-1], NODE)
        self._built: set[int] = set()

    def root(self, model: Model) -> int:
        """The index of the model's tree in `nodes`."""
        if model.index not in self._built:
            self._build(model)
            self._built.add(model.index)
        return 2 * self._starts[model.index]

    def corners(self, root: int) -> Array:
        """(T, 3, 3): the triangles of the mesh with that `root`, in the unit cube that stands on its origin."""
        index = self._starts.index(root // 2)
        return (self._vertices[index] / 1023 - [0.5, 0.5, 0])[self._faces[index]]

    def _add_cube(self) -> Model:
        """A box that can stand at any yaw. Part 255 always takes its solid's material."""
        sides = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
        self._vertices.append(np.indices((2, 2, 2)).reshape(3, -1).T * 1023)
        self._faces.append(np.array(sides)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))
        self._paints.append(np.full((12, 4), 255))
        return Model(len(self._faces) - 1, "cube", "", (1, 1, 1), 0)

    def _build(self, model: Model) -> None:
        start, size = self._starts[model.index], np.array(model.size, np.float32)
        a, b, c = self.corners(2 * start).swapaxes(0, 1)
        low, high = np.minimum(np.minimum(a, b), c) - 1e-4, np.maximum(np.maximum(a, b), c) + 1e-4
        nodes, order = build_tree(low * size, high * size, leaf_size=4)  # Areas count at the mesh's real size.
        nodes["low"] /= size
        nodes["high"] /= size
        nodes["first"] += np.where(nodes["count"], start, 2 * start).astype(np.uint32)
        self.nodes[2 * start : 2 * start + len(nodes)] = nodes
        triangles, paints = self.triangles[start : start + len(order)], self._paints[model.index][order]
        triangles["corner"], triangles["edge_a"], triangles["edge_b"] = a[order], (b - a)[order], (c - a)[order]
        triangles["colour"], triangles["part"] = paints[:, :3], paints[:, 3]


class Textures:
    """The images, laid out as in Scene.textures, and the indices of each kind."""

    def __init__(self) -> None:
        with np.load(_FILE) as data:
            files = np.split(data["jpg"], np.cumsum(data["nj"])[:-1])
        self.images = np.stack([with_halvings(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR))) for file in files])
        small = thumbnails(self.images)
        contrast, (red, green, blue) = small.std((1, 2)).mean(1), small.mean((1, 2)).T / 255
        brown = (red > 1.3 * blue) & (red > 1.08 * green) & (green > blue) & (green > 0.5 * red)
        self.plain: list[int] = np.flatnonzero(contrast < 14).tolist()
        self.wood: list[int] = np.flatnonzero((contrast < 16) & brown).tolist()
        self.art: list[int] = np.flatnonzero(contrast > 22).tolist()


def thumbnails(images: Array) -> Array:
    """The smallest halving of each."""
    size = TEXTURE_SIZE >> (TEXTURE_LEVELS - 1)
    return images[..., :size, -2 * size : -size, :]


def with_halvings(bgr: Array) -> Array:
    strip = np.zeros((TEXTURE_SIZE, 2 * TEXTURE_SIZE, 3), np.uint8)
    level, left = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), 0
    for _ in range(TEXTURE_LEVELS):
        size = len(level)
        strip[:size, left : left + size] = level
        level, left = cv2.resize(level, (size // 2, size // 2), interpolation=cv2.INTER_AREA), left + size
    return strip


meshes = cache(Meshes)
textures = cache(Textures)
