"""layout.json: the layout without loss. docs/formats.md describes the keys."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from shapely.geometry import mapping

from polylayout_ros.config import validated
from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.checksums import entries_of
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import (
    Door,
    Layout,
    MountError,
    NextView,
    Obstacle,
    Partition,
    Room,
    WallQuality,
    Window,
)

FORMAT = 1

Length = Annotated[float, Field(ge=-1e8, le=1e8)]
Point = tuple[Length, Length]
Row = tuple[float, float, float, float]


def _distinct(ends: tuple[Point, Point]) -> tuple[Point, Point]:
    if ends[0] == ends[1]:
        raise ValueError("both ends are the same point")
    return ends


Ends = Annotated[tuple[Point, Point], AfterValidator(_distinct)]
Ring = Annotated[list[Point], Field(min_length=3)]


def write_layout(layout: Layout, path: Path | str) -> None:
    document = {"format": FORMAT, **asdict(replace(layout, seen_cells=None))}
    del document["seen_cells"]
    document["checksums"] = list(entries_of(layout))
    for room in document["rooms"].values():
        del room["seen_walls"]
        for wall in room["quality"]:
            wall["sigma"] = wall["sigma"] if math.isfinite(wall["sigma"]) else None
    write_atomically(Path(path), json.dumps(document, default=_plain, ensure_ascii=False, allow_nan=False) + "\n")


def layout_file(path: Path) -> Path:
    """The file, given it or the folder that `polylayout map` wrote it to."""
    return path / "layout.json" if path.is_dir() else path


def read_layout(path: Path | str) -> Layout:
    """Read a layout.json, or a truth.json, which has the same form."""
    return validated(_LayoutEntry, _document(path), str(path)).record()


def read_edited_layout(path: Path) -> tuple[Layout, list[str] | None]:
    """The layout, and its checksums as it was written. A room whose corners no longer match its `quality` has none."""
    entry = validated(_EditedLayoutEntry, _document(path), str(path))
    return entry.record(), entry.checksums


def _document(path: Path | str) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _plain(value: Any) -> Any:
    return mapping(value) if isinstance(value, shapely.Geometry) else value.tolist()


def _oriented(ring: Ring, counter_clockwise: bool) -> Array:
    """Without repeated corners, and in the direction that puts the room on each wall's left."""
    corners = np.array(ring)
    corners = corners[(corners != np.roll(corners, -1, axis=0)).any(axis=1)]
    return corners if shapely.LinearRing(ring).is_ccw == counter_clockwise else corners[::-1]


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _QualityEntry(_Entry):
    sigma: float | None
    seen: float
    contradicted: bool = False
    given: bool = False

    def record(self) -> WallQuality:
        return WallQuality(math.inf if self.sigma is None else self.sigma, self.seen, self.contradicted, self.given)


def _geometry(geojson: dict[str, Any]) -> shapely.Geometry:
    geometry = shapely.from_geojson(json.dumps(geojson), on_invalid="ignore")
    if geometry is None:
        raise ValueError("it is not a GeoJSON geometry")
    return geometry


class _RoomEntry(_Entry):
    polygon: Ring
    floor_z: Length
    ceiling_z: Length
    holes: list[Ring] | None = None
    name: str | None = None
    storey: int = 0
    quality: list[_QualityEntry] = []
    seen_floor: Annotated[Any, AfterValidator(_geometry)] | None = None
    partial: bool = False
    ceiling_seen: bool | None = None

    @model_validator(mode="after")
    def _is_a_room(self) -> "_RoomEntry":
        shape = shapely.Polygon(self.polygon, self.holes)
        if not shape.is_valid:
            raise ValueError(f"the polygon is not simple: {shapely.is_valid_reason(shape)}")
        if self.ceiling_z <= self.floor_z:
            raise ValueError("ceiling_z must be above floor_z")
        if self.quality and len(self.quality) != (walls := len(self.record().walls)):
            self._on_mismatch(f"quality has {len(self.quality)} entries for {walls} walls; mend or delete it")
        if self.quality and not shape.exterior.is_ccw:
            self._on_mismatch("the polygon must be counter-clockwise to match quality")
        return self

    def _on_mismatch(self, cause: str) -> None:
        raise ValueError(cause)

    def record(self, partial: bool = False) -> Room:
        converted: dict[str, Any] = {
            "polygon": _oriented(self.polygon, counter_clockwise=True),
            "holes": tuple(_oriented(hole, counter_clockwise=False) for hole in self.holes or ()),
            "quality": tuple(wall.record() for wall in self.quality),
            "partial": self.partial or partial,
            # A true layout's ceiling is known. An older file of a mapped one does not say, so it claims nothing.
            "ceiling_seen": not self.quality if self.ceiling_seen is None else self.ceiling_seen,
        }
        return Room(**dict(self) | converted)


class _EditedRoomEntry(_RoomEntry):
    def _on_mismatch(self, cause: str) -> None:
        self.quality = []


class _DoorEntry(_Entry):
    rooms: Annotated[list[str | None], Field(min_length=1, max_length=2)]
    ends: Ends
    open: bool = True
    height: Annotated[Length, Field(gt=0)] = Door.height
    crossed: bool = False
    id: str | None = None
    given: bool = False

    def record(self) -> Door:
        sides = [*sorted(self.rooms, key=lambda room: room is None), None]
        converted: dict[str, Any] = {"rooms": tuple(sides[:2]), "ends": np.array(self.ends)}
        return Door(**dict(self) | converted)


class _WindowEntry(_Entry):
    room: str
    ends: Ends
    sill: Length
    height: Annotated[Length, Field(gt=0)]

    def record(self) -> Window:
        return Window(self.room, np.array(self.ends), self.sill, self.height)


class _PartitionEntry(_Entry):
    room: str
    ends: Ends
    thickness: Annotated[Length, Field(gt=0)] = Partition.thickness

    def record(self) -> Partition:
        return Partition(self.room, np.array(self.ends), self.thickness)


class _ObstacleEntry(_Entry):
    polygon: Ring
    storey: int = 0
    heights: tuple[Length, Length] | None = None

    def record(self) -> Obstacle:
        return Obstacle(_oriented(self.polygon, counter_clockwise=True), self.storey, self.heights)


class _LayoutEntry(_Entry):
    format: Literal[1] = 1
    rooms: Mapping[str, _RoomEntry]
    doors: list[_DoorEntry] = []
    windows: list[_WindowEntry] = []
    partitions: list[_PartitionEntry] = []
    obstacles: list[_ObstacleEntry] = []
    keepouts: list[_ObstacleEntry] = []
    paths: list[list[tuple[Length, Length, Length]]] = []
    mounts: dict[str, MountError] = {}
    next_view: NextView | None = None
    world_from_plan: tuple[Row, Row, Row, Row] | None = None

    # Only truth files have these.
    doors_to_unvisited_rooms: list[_DoorEntry] = []
    path: list[Point] = []
    partial: bool = False

    @model_validator(mode="after")
    def _openings_name_rooms(self) -> "_LayoutEntry":
        doors = [door.record() for door in self.doors + self.doors_to_unvisited_rooms]
        named = [door.rooms[0] for door in doors] + [door.rooms[1] for door in doors if door.rooms[1] is not None]
        for room in named + [window.room for window in self.windows] + [each.room for each in self.partitions]:
            if room not in self.rooms:
                raise ValueError(f"a door, window or partition names the room {room!r}, which is not in rooms")
        return self

    def record(self) -> Layout:
        paths = [np.reshape(path, (-1, 3)) for path in self.paths]
        if self.path:
            floor_z = min((room.floor_z for room in self.rooms.values()), default=0.0)
            paths.append(np.insert(np.array(self.path), 2, floor_z, axis=1))
        return Layout(
            rooms={room_id: room.record(self.partial) for room_id, room in self.rooms.items()},
            doors=tuple(door.record() for door in self.doors + self.doors_to_unvisited_rooms),
            windows=tuple(window.record() for window in self.windows),
            paths=tuple(paths),
            mounts=self.mounts,
            next_view=self.next_view,
            world_from_plan=np.array(self.world_from_plan or np.eye(4)),
            obstacles=tuple(obstacle.record() for obstacle in self.obstacles),
            partitions=tuple(partition.record() for partition in self.partitions),
            keepouts=tuple(keepout.record() for keepout in self.keepouts),
        )


class _EditedLayoutEntry(_LayoutEntry):
    rooms: Mapping[str, _EditedRoomEntry]
    checksums: list[str] | None = None
