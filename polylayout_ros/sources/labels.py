"""Room labels: one for each image, named polygons, or a grid."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import cv2
import numpy as np
import shapely
from pydantic import ConfigDict, Field, RootModel

from polylayout_ros.config import validated
from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Region
from polylayout_ros.geometry.grid import OCCUPIED
from polylayout_ros.sources.documents import read_json, read_yaml
from polylayout_ros.sources.tf_buffer import Sample

MAX_REGIONS = 1000
MAX_GRID_CELLS = 64_000_000
MIN_ROOM_WIDTH_M = 0.4  # Anything thinner in a label grid is a wall or a speck.


@dataclass(frozen=True)
class Labels:
    """A rooms file. At most one of its three forms is filled."""

    path: Path | None = None
    by_name: dict[str, str | None] = field(default_factory=dict)
    in_order: list[str | None] | None = None
    regions: tuple[Region, ...] = ()

    def for_count(self, count: int) -> list[str | None]:
        """The list form, checked against the number of images; empty if the file has another form."""
        if self.in_order is not None and len(self.in_order) != count:
            raise InputError(f"{self.path} has {len(self.in_order)} labels for {count} images")
        return self.in_order or []

    def for_names(self, names: list[str]) -> tuple[list[str | None], list[str]]:
        """Each image's label, and the keys that name no image. A key may leave off folders and the suffix."""
        if self.in_order is not None:
            return self.for_count(len(names)), []
        spellings = [(spelling, at) for at, name in enumerate(names) for spelling in _spellings(name)]
        uses = Counter(spelling for spelling, _ in spellings)
        index = {spelling: at for spelling, at in spellings if uses[spelling] == 1}
        index |= {_normal(name): at for at, name in enumerate(names)}
        labels: list[str | None] = [None] * len(names)
        unmatched = []
        for key, label in self.by_name.items():
            path = _normal(key)
            at = index.get(path, index.get(path.removeprefix("images/"), index.get(path.removeprefix("rgb/"))))
            if at is None:
                unmatched.append(key)
            else:
                labels[at] = label
        if names and unmatched and len(unmatched) == len(self.by_name):
            raise InputError(f"{self.path} names none of the images: it has {unmatched[0]!r}, and they {names[0]!r}")
        return labels, unmatched


def read_labels(path: Path) -> Labels:
    document = _read(path)
    if isinstance(document, list):
        return Labels(path, in_order=[_label(value, path, index) for index, value in enumerate(document)])
    if not isinstance(document, dict):
        raise InputError(f"{path} must map image names to rooms, list a room for each image, or name polygons")
    if any(isinstance(value, list | dict) for value in document.values()):
        return Labels(path, regions=tuple(_regions(document, path)))
    return Labels(path, by_name={name: _label(value, path, name) for name, value in document.items()})


def read_regions(path: Path | str) -> list[Region]:
    """Named polygons: `kitchen: [[x, y], ...]`, which may be under `rooms:`. A layout.json will do too."""
    return _regions(_read(Path(path)), Path(path))


def regions_from_grid(msg: Any, world_from_grid: Array) -> list[Region]:
    """The rooms of a label OccupancyGrid. `world_from_grid` (4, 4) is the pose of its header's frame."""
    info = msg.info
    if info.width * info.height > MAX_GRID_CELLS:
        raise InputError(f"the room grid is {info.width} x {info.height}, past the limit of {MAX_GRID_CELLS} cells")
    if len(msg.data) != info.width * info.height or not 1e-6 < info.resolution < 1e3:
        raise InputError(
            f"the room grid is broken: {len(msg.data)} cells for {info.width} x {info.height} at {info.resolution} m"
        )
    world_from_origin = world_from_grid @ _origin_pose(info.origin)
    cells = np.asarray(msg.data, np.int8).reshape(info.height, info.width)
    labels = np.unique(cells[cells > 0]).tolist()
    if labels == [OCCUPIED]:
        raise InputError("the room grid holds only -1, 0 and 100, so it is an ordinary map; give each room a label")
    areas = []
    for label in labels:
        areas += _patches(cells == label, MIN_ROOM_WIDTH_M / info.resolution)
        _check_count(len(areas), "the room grid")
    world_from_cell, shift = world_from_origin[:2, :2] * info.resolution, world_from_origin[:2, 3]
    return [Region(shapely.transform(area, lambda xy: xy @ world_from_cell.T + shift)) for area in areas]


def _read(path: Path) -> Any:
    return read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)


def _label(value: Any, path: Path, key: str | int) -> str | None:
    if isinstance(value, bool | list | dict):
        raise InputError(f"{path}: {key}: a room must be a name, a number or null")
    if value is None or (path.suffix.lower() != ".json" and value in ("null", "~")):
        return None
    whole = isinstance(value, float) and value.is_integer()
    return " ".join(unicodedata.normalize("NFC", str(int(value) if whole else value)).split()) or None


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace("\\", "/").removeprefix("./")


def _spellings(name: str) -> set[str]:
    path = PurePosixPath(_normal(name))
    return {path.name, path.stem, str(path.parent / path.stem)}


Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]


class _Polygons(RootModel[dict[str, Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=3)]]]):
    model_config = ConfigDict(allow_inf_nan=False)


def _regions(document: Any, path: Path) -> list[Region]:
    if not isinstance(document, dict):
        raise InputError(f"{path} must give each room's corners, as in `kitchen: [[0, 0], [4, 0], [4, 3], [0, 3]]`")
    inner = document.get("rooms")
    rooms = inner if isinstance(inner, dict) and not isinstance(inner.get("polygon"), list) else document
    _check_count(len(rooms), str(path))
    entries = {key: room if isinstance(room, dict) else {"polygon": room} for key, room in rooms.items()}
    outlines = validated(_Polygons, {key: entry.get("polygon") for key, entry in entries.items()}, str(path)).root
    regions = []
    for key, outline in outlines.items():
        holes = entries[key].get("holes") or []
        rings = validated(_Polygons, {f"{key}.holes.{at}": hole for at, hole in enumerate(holes)}, str(path)).root
        area = shapely.Polygon(outline, list(rings.values()))
        if not area.is_valid:
            raise InputError(
                f"{path}: {key}: list the corners in order round the room: {shapely.is_valid_reason(area)}"
            )
        regions.append(Region(area, _label(entries[key].get("name"), path, key) or key.strip()))
    return regions


def _check_count(rooms: int, origin: str) -> None:
    if rooms > MAX_REGIONS:
        raise InputError(f"{origin} has more than {MAX_REGIONS} rooms, which is the limit")


def _origin_pose(origin: Any) -> Array:
    position, turn = origin.position, origin.orientation
    quaternion = (turn.x, turn.y, turn.z, turn.w)
    pose = Sample("", (position.x, position.y, position.z), quaternion if any(quaternion) else (0, 0, 0, 1))
    if fault := pose.fault():
        raise InputError(f"the room grid's origin is broken: {fault}")
    return pose.matrix()


def _patches(mask: Array, min_width: float) -> list[shapely.Polygon]:
    """The exact outline, in cells, of each connected patch that is wide enough somewhere."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    padded = np.pad(mask[top : top + height, left : left + width], 1).view(np.uint8)
    _, patches, boxes, _ = cv2.connectedComponentsWithStats(padded, connectivity=4)
    side = int(np.clip(round(min_width), 1, max(padded.shape)))
    wide = np.unique(patches[cv2.erode(padded, np.ones((side, side), np.uint8)) > 0])
    _check_count(len(wide), "the room grid")
    outlines = []
    for patch in wide:
        x, y, columns, rows = boxes[patch, :4]
        steps = np.diff((patches[y : y + rows, x - 1 : x + columns + 1] == patch).view(np.int8), axis=1)
        (row, start), (_, end) = np.nonzero(steps > 0), np.nonzero(steps < 0)
        x, y = x + left - 1, y + top - 1
        outlines.append(shapely.union_all(shapely.box(x + start, y + row, x + end, y + row + 1)).simplify(0))
    return outlines
