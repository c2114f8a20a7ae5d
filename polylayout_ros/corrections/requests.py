"""From what a user points at to a correction. Each function raises InputError if that makes no sense in the layout."""

from collections.abc import Callable, Sequence

import numpy as np
import shapely

from polylayout_ros.corrections import shapes
from polylayout_ros.corrections.correction import Correction, Kind
from polylayout_ros.corrections.openings import REACH, fitted_door, room_around
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.navigation import find_room
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Room, outward_normals
from polylayout_ros.geometry.priors import NARROWEST_DOOR, SMALLEST_ROOM_M2, THICKEST_WALL

LEAST_MOVE, SHORTEST_LINE = 0.02, 0.1  # Metres.
FARTHEST_POINT = 100.0  # Metres from the rooms. One that is further is in another frame or unit.

# Each takes the layout, the current storey, points (N, 2), and the ids or names of what is meant.
Request = Callable[[Layout, int, Array, Sequence[str]], Correction]


def split_room(layout: Layout, storey: int, points: Array, ids: Sequence[str]) -> Correction:
    rooms = _checked(layout, storey, points, ids, 2, "on the line to split along")
    _check_apart(points, SHORTEST_LINE)
    room = rooms[_room_at(rooms, points.mean(0))]
    if (ends := shapes.chord(room.shape, points)) is None or not (halves := shapes.halves(room.shape, ends)):
        raise InputError(f"that line does not cut the room into two parts of over {SMALLEST_ROOM_M2} m²")
    # The larger part keeps the id and the name.
    return Correction(Kind.SPLIT, storey, ends if halves[0].area < halves[1].area else ends[::-1], room.shape)


def merge_rooms(layout: Layout, storey: int, points: Array, ids: Sequence[str]) -> Correction:
    if len(ids) == 2 and not len(points):
        first, second = (find_room(layout, each) for each in ids)
    else:
        rooms = _checked(layout, storey, points, ids, 2, "one in each room, or two ids")
        first, second = (_room_at(rooms, point) for point in points)
    a, b = layout.rooms[first], layout.rooms[second]
    if first == second:
        raise InputError(f"both are room {first}")
    if a.storey != b.storey or len(shapes.pieces_of(shapes.joined([a.shape, b.shape]))) != 1:
        raise InputError(
            f"rooms {first} and {second} share no wall: if they are over {THICKEST_WALL} m apart, move a wall first"
        )
    return Correction(Kind.MERGE, a.storey, area=a.shape | b.shape, room=first)


def move_wall(layout: Layout, storey: int, points: Array, ids: Sequence[str]) -> Correction:
    rooms = _checked(layout, storey, points, ids, 2, "one on the wall, and one where it should be")
    # Of a wall's two faces, the nearer.
    distance, room, wall = min(
        (
            (shapely.LineString(wall).distance(shapely.Point(points[0])), room, wall)
            for room in rooms.values()
            for wall in room.walls
        ),
        key=lambda each: each[0],
    )
    if distance > REACH:
        raise InputError(f"no wall is within {REACH:g} m of {_text(points[0])}")
    outward = outward_normals(wall[None])[0]
    if abs(offset := (points[1] - wall[0]) @ outward) < LEAST_MOVE:
        raise InputError(f"the wall is at {_text(points[1])} already")
    moved = shapes.with_wall_moved(room, wall, wall + offset * outward)
    if moved is None or len(pieces := shapes.pieces_of(moved)) != 1:
        raise InputError("that would leave nothing of the room, or cut it in two")
    for room_id, other in rooms.items():
        if (
            other is not room
            and other.shape.intersects(pieces[0])
            and len(shapes.pieces_of(other.shape - shapes.grown(pieces[0], shapes.SAME_WALL))) != 1
        ):
            raise InputError(f"that would leave nothing of room {room_id}, or cut it in two")
    return Correction(Kind.MOVE_WALL, storey, np.concatenate([wall, wall + offset * outward]), room.shape)


def add_door(layout: Layout, storey: int, points: Array, ids: Sequence[str]) -> Correction:
    rooms = _checked(layout, storey, points, ids, 2, "one at each jamb")
    _check_apart(points, NARROWEST_DOOR)
    # Clicks are seldom quite in line with the wall.
    walls = shapely.linestrings(np.concatenate([room.walls for room in rooms.values()]))
    distances = shapely.distance(walls[:, None], shapely.points(points)).max(1)
    ends = shapely.get_coordinates(shapely.shortest_line(walls[distances.argmin()], shapely.points(points)))[::2]
    is_on_wall = distances.min() < REACH / 2 and np.linalg.norm(ends[1] - ends[0]) > 0.8 * NARROWEST_DOOR
    if not (is_on_wall and (door := fitted_door(rooms, Door(("", None), ends)))):
        raise InputError(f"{_text(points[0])} and {_text(points[1])} are not along one wall of a room")
    return Correction(Kind.ADD_DOOR, storey, door.ends, heights=(0.0, door.height))


def remove_door(layout: Layout, storey: int, points: Array, ids: Sequence[str]) -> Correction:
    if len(ids) == 1 and not len(points):
        if not (doors := [door for door in layout.doors if door.id == ids[0].strip()]):
            known = ", ".join(str(door.id) for door in layout.doors)
            raise InputError(f"no door {ids[0]!r}; the doors are: {known or 'none yet'}")
    else:
        rooms = _checked(layout, storey, points, ids, 1, "in the door, or its id")

        def distance(door: Door) -> float:
            return shapely.LineString(door.ends).distance(shapely.Point(points[0]))

        doors = sorted(
            (door for door in layout.doors if door.rooms[0] in rooms and distance(door) < REACH), key=distance
        )
        if not doors:
            raise InputError(f"no door is within {REACH:g} m of {_text(points[0])}")
    return Correction(Kind.REMOVE_DOOR, layout.rooms[doors[0].rooms[0]].storey, doors[0].ends)


def forbid_area(layout: Layout, storey: int, points: Array, ids: Sequence[str]) -> Correction:
    if len(ids) == 1 and not len(points):
        room = layout.rooms[find_room(layout, ids[0])]
        return Correction(Kind.FORBID, room.storey, area=shapely.Polygon(room.polygon))
    _checked(layout, storey, points, ids, max(3, len(points)), "or more round the area, or a room's id")
    return Correction(Kind.FORBID, storey, area=simple_polygon(points))


def simple_polygon(corners: Array) -> shapely.Polygon:
    if not (area := shapely.Polygon(corners)).is_valid:
        raise InputError(f"the corners must go round the area in order: {shapely.is_valid_reason(area)}")
    return area


def _checked(layout: Layout, storey: int, points: Array, ids: Sequence[str], count: int, where: str) -> dict[str, Room]:
    """The rooms of the storey."""
    if len(points) != count or ids:
        raise InputError(f"give {count} point{'s' * (count > 1)}, {where}; there are {len(points)}, and {len(ids)} ids")
    if not (rooms := layout.rooms_on(storey)):
        raise InputError("no room is mapped on this storey yet")
    if not np.isfinite(points).all():
        raise InputError("a point is not finite")
    corners = np.concatenate([room.polygon for room in rooms.values()])
    for point in points:
        if np.linalg.norm(corners - point, axis=1).min() > FARTHEST_POINT:
            raise InputError(f"{_text(point)} is far from every room: give metres in the map's frame")
    return rooms


def _check_apart(points: Array, least: float) -> None:
    if np.linalg.norm(points[1] - points[0]) < least:
        raise InputError(f"the two points must be at least {least:g} m apart")


def _room_at(rooms: dict[str, Room], point: Array) -> str:
    if (room_id := room_around(rooms, point)) is None:
        raise InputError(f"{_text(point)} is in no room")
    return room_id


def _text(point: Array) -> str:
    return f"({point[0]:.2f}, {point[1]:.2f})"
