"""Fitting doors, windows and partitions to rooms whose walls have been corrected."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import shapely

from polylayout_ros.corrections.shapes import facing_walls
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Room, outward_normals
from polylayout_ros.geometry.priors import USUAL_WALL

REACH = 1.0  # Metres from an opening to its wall.


class Face(NamedTuple):
    room: str
    ends: Array  # (2, 2) of the opening, on the face of that room's wall.
    outward: Array  # (2,)


def faces_at(rooms: Mapping[str, Room], ends: Array) -> list[Face]:
    """The nearest wall on each side of an opening (2, 2), if there is one; the nearer first."""
    is_near = shapely.dwithin(
        np.array([room.shape for room in rooms.values()], object), shapely.LineString(ends), REACH
    )
    near = dict(compress(rooms.items(), is_near))

    def nearest(line: Array) -> Iterator[tuple[float, Face]]:
        for room_id, room in near.items():
            is_facing, offsets = facing_walls(room.walls, line)
            for index in np.flatnonzero(is_facing & (np.abs(offsets) < REACH)):
                wall = room.walls[index]
                on_wall = shapely.get_coordinates(shapely.shortest_line(shapely.LineString(wall), shapely.points(ends)))
                yield abs(offsets[index]), Face(room_id, on_wall[::2], outward_normals(wall[None])[0])

    sides = [min(found, key=lambda each: each[0]) for line in (ends, ends[::-1]) if (found := list(nearest(line)))]
    faces = [face for _, face in sorted(sides, key=lambda each: each[0])]
    # The opposite wall of a narrow room is not the other face of this one.
    is_behind = len(faces) == 2 and (faces[1].ends - faces[0].ends).mean(0) @ faces[0].outward > -USUAL_WALL
    return faces[: 1 + (is_behind and faces[0].room != faces[1].room)]


def fitted_door(rooms: Mapping[str, Room], door: Door) -> Door | None:
    """Midway through the nearest wall; None if there is none."""
    match faces_at(rooms, door.ends):
        case [near, far]:
            depth = (far.ends - near.ends).mean(0) @ near.outward
            return replace(door, rooms=(near.room, far.room), ends=near.ends + depth / 2 * near.outward)
        case [near]:
            return replace(door, rooms=(near.room, None), ends=near.ends + USUAL_WALL / 2 * near.outward)
    return None


def refitted(layout: Layout, rooms: Mapping[str, Room], changed: Collection[str]) -> Layout:
    """With the openings and partitions of the `changed` rooms fitted to those of their storey, or dropped."""
    doors = [
        fitted
        for door in layout.doors
        for fitted in ([door] if {*door.rooms}.isdisjoint(changed) else _fitted_parts(rooms, door))
    ]
    windows = [each for each in layout.windows if each.room not in changed] + [
        replace(each, room=face.room, ends=face.ends)
        for each in layout.windows
        if each.room in changed
        for face in faces_at(rooms, each.ends)[:1]
    ]
    partitions = [each for each in layout.partitions if each.room not in changed] + [
        replace(each, room=room_id)
        for each in layout.partitions
        if each.room in changed and (room_id := room_around(rooms, each.ends.mean(0)))
    ]
    return replace(layout, doors=tuple(doors), windows=tuple(windows), partitions=tuple(partitions))


def _fitted_parts(rooms: Mapping[str, Room], door: Door) -> list[Door]:
    """A wide opening may now lead to several rooms."""
    line = shapely.LineString(door.ends)
    corners = shapely.points(np.concatenate([np.zeros((0, 2)), *(room.polygon for room in rooms.values())]))
    cuts = np.sort(
        [0, *shapely.line_locate_point(line, corners[shapely.dwithin(line, corners, USUAL_WALL)]), line.length]
    )
    points = shapely.get_coordinates(shapely.line_interpolate_point(line, cuts))
    spans = [points[k : k + 2] for k in np.flatnonzero(np.diff(cuts) > 2 * USUAL_WALL)]
    parts = list(filter(None, (fitted_door(rooms, replace(door, ends=ends)) for ends in spans)))
    if len({frozenset(part.rooms) for part in parts}) < 2:
        return list(filter(None, [fitted_door(rooms, door)])) or parts
    return [replace(part, id=f"{door.id}{'abcdefgh'[k % 8] * (k > 0)}") for k, part in enumerate(parts)]


def room_around(rooms: Mapping[str, Room], point: Array) -> str | None:
    return next((room_id for room_id, room in rooms.items() if shapely.contains_xy(room.shape, *point)), None)


def is_in_way(ends: Array, other: Array) -> bool:
    """Whether two openings, each (2, 2), take up the same bit of wall."""
    band = shapely.LineString(ends).buffer(REACH / 2, cap_style="flat")
    runs_alike = abs(outward_normals(ends[None])[0] @ outward_normals(other[None])[0]) > 0.7
    return bool(runs_alike and (band & shapely.LineString(other)).length > USUAL_WALL)
