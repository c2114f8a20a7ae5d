"""A layout as RViz markers. Seen walls are solid; guessed walls and assumed ceilings have dashed edges."""

import colorsys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from polylayout_ros.cache import Cache
from polylayout_ros.export.mesh import floor_triangles, partition_triangles, wall_triangles
from polylayout_ros.floorplan.walls import floor_height
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Obstacle, Partition, Room, Window
from polylayout_ros.ros.messages import planar_pose, point

Colour = tuple[float, float, float, float]
GUESSED, GUESSED_EDGE, CONTRADICTED = (0.7, 0.7, 0.7, 0.12), (0.9, 0.9, 0.9, 1.0), (1.0, 0.1, 0.1, 1.0)
OPEN_DOOR, CLOSED_DOOR, WINDOW = (0.1, 0.85, 0.3, 1.0), (0.7, 0.4, 0.1, 1.0), (0.3, 0.75, 1.0, 1.0)
TEXT, NEXT_VIEW = (1.0, 1.0, 1.0, 1.0), (1.0, 0.6, 0.0, 1.0)
OBSTACLE, KEEPOUT, CLICK = (0.9, 0.35, 0.6, 1.0), (1.0, 0.85, 0.0, 1.0), (1.0, 0.6, 0.0, 1.0)
LINE_WIDTH, DASH, TEXT_HEIGHT = 0.04, 0.15, 0.4  # Metres.
SPACE_WIDTH = TEXT_HEIGHT / 3  # Given none, RViz takes the space of text that is 1 m high.
LIFT = np.array([0.0, 0.0, 0.01])  # Keeps floors from flickering against the floor plan.


def marker_array(layout: Layout, header: Header, cache: Cache | None = None) -> MarkerArray:
    """One whole snapshot: it first deletes everything, so a late or lossy reader is never left with old markers.

    Messages that share a `cache` share markers, so publish each before making the next.
    """
    cache, markers = cache or Cache(), []
    for room_id, room in layout.rooms.items():
        doors = tuple(door for door in layout.doors if room_id in door.rooms)
        windows, partitions = (
            tuple(each for each in own if each.room == room_id) for own in (layout.windows, layout.partitions)
        )
        markers += cache(_room_markers, room_id, room, doors, windows, partitions)
    markers += [*_opening_markers(layout, cache), _outlines("obstacles", OBSTACLE, layout, layout.obstacles, cache)]
    markers.append(_outlines("keepouts", KEEPOUT, layout, layout.keepouts, cache))
    if view := layout.next_view:
        arrow = _marker("next view", Marker.ARROW, NEXT_VIEW, (0.6, 0.1, 0.1))
        arrow.pose = planar_pose(view.x, view.y, layout.rooms[view.room].floor_z + 0.1, view.yaw)
        markers.append(arrow)
    # RViz shows an error for a list with no points.
    markers = [each for each in markers if each.points or each.type not in (Marker.TRIANGLE_LIST, Marker.LINE_LIST)]
    markers.insert(0, Marker(action=Marker.DELETEALL))
    for number, marker in enumerate(markers):
        marker.header, marker.id, marker.frame_locked = header, number, True
    return MarkerArray(markers=markers)


def clicks_array(places: Sequence[tuple[Header, Point]]) -> MarkerArray:
    markers = [Marker(action=Marker.DELETEALL)]
    for header, place in places:
        marker = _marker("clicks", Marker.SPHERE, CLICK, (0.15, 0.15, 0.15))
        marker.header, marker.id, marker.pose = header, len(markers), planar_pose(place.x, place.y, place.z)
        markers.append(marker)
    return MarkerArray(markers=markers)


def _room_markers(
    room_id: str, room: Room, doors: tuple[Door, ...], windows: tuple[Window, ...], partitions: tuple[Partition, ...]
) -> list[Marker]:
    return list(_draw_room(Layout({room_id: room}, doors, windows, partitions=partitions), room_id))


def _draw_room(layout: Layout, room_id: str) -> Iterator[Marker]:
    room = layout.rooms[room_id]
    # From the id, so that a room keeps its colour; the golden ratio sets consecutive ids far apart.
    rgb = colorsys.hsv_to_rgb(sum(room_id.encode()) * 0.618034 % 1, 0.5, 0.95)
    walls = room.walls
    seen = np.array([wall.is_known for wall in room.quality] or [True] * len(walls))
    contradicted = np.array([wall.contradicted for wall in room.quality] or [False] * len(walls))
    triangles = wall_triangles(layout, room_id)
    bases, tops = (np.insert(walls, 2, z, axis=2) for z in (room.floor_z, room.ceiling_z))
    posts = np.stack([bases[:, 0], tops[:, 0]], axis=1)

    yield _triangles("floors", (*rgb, 0.35), [floor_triangles(room) + LIFT])
    yield _triangles("walls", (*rgb, 0.55), [triangles[index] for index in np.flatnonzero(seen)])
    yield _triangles("partitions", (*rgb, 0.55), [partition_triangles(layout, room_id)])
    yield _triangles("guessed walls", GUESSED, [triangles[index] for index in np.flatnonzero(~seen)])
    yield _lines("edges", (*rgb, 1.0), [tops[seen & room.ceiling_seen], posts[seen | np.roll(seen, 1)]])
    if not room.ceiling_seen:
        yield _lines("assumed ceilings", GUESSED_EDGE, [_dashes(*ends) for ends in tops[seen]])
    yield _lines("guessed walls", GUESSED_EDGE, [_dashes(*ends) for ends in [*bases[~seen], *tops[~seen]]])
    yield _lines("contradicted walls", CONTRADICTED, [bases[contradicted] + LIFT])

    label = _marker("names", Marker.TEXT_VIEW_FACING, TEXT, (SPACE_WIDTH, 0.0, TEXT_HEIGHT))
    middle = room.shape.representative_point()
    label.pose, label.text = planar_pose(middle.x, middle.y, room.ceiling_z + TEXT_HEIGHT), room.name or room_id
    yield label


def _opening_markers(layout: Layout, cache: Cache) -> Iterator[Marker]:
    for is_open, colour in [(True, OPEN_DOOR), (False, CLOSED_DOOR)]:
        doors = [door for door in layout.doors if door.open == is_open]
        frames = [cache(_frame, door.ends, layout.rooms[door.rooms[0]].floor_z, door.height) for door in doors]
        yield _line_list("doors", colour, frames)
    frames = [
        cache(_frame, each.ends, layout.rooms[each.room].floor_z + each.sill, each.height) for each in layout.windows
    ]
    yield _line_list("windows", WINDOW, frames)


def _outlines(namespace: str, colour: Colour, layout: Layout, areas: Sequence[Obstacle], cache: Cache) -> Marker:
    floors = {storey: floor_height(layout, storey) for storey in {each.storey for each in areas}}
    return _line_list(namespace, colour, [cache(_outline, each.polygon, floors[each.storey]) for each in areas])


def _outline(polygon: Array, floor_z: float) -> list[Point]:
    return _sides(np.insert(polygon, 2, floor_z, axis=1) + 2 * LIFT)


def _frame(ends: Array, bottom: float, height: float) -> list[Point]:
    """The four sides of an upright rectangle."""
    return _sides(np.column_stack([ends[[0, 1, 1, 0]], bottom + height * np.array([0, 0, 1, 1])]))


def _sides(corners: Array) -> list[Point]:
    return _points(np.stack([corners, np.roll(corners, -1, axis=0)], axis=1))


def _dashes(start: Array, end: Array) -> Array:
    count = int(np.ceil(np.linalg.norm(end - start) / (2 * DASH)))
    return np.linspace(start, end, 2 * count)


def _triangles(namespace: str, colour: Colour, parts: list[Array]) -> Marker:
    return _marker(namespace, Marker.TRIANGLE_LIST, colour, (1.0, 1.0, 1.0), map(_points, parts))


def _lines(namespace: str, colour: Colour, parts: list[Array]) -> Marker:
    return _line_list(namespace, colour, map(_points, parts))


def _line_list(namespace: str, colour: Colour, parts: Iterable[list[Point]]) -> Marker:
    return _marker(namespace, Marker.LINE_LIST, colour, (LINE_WIDTH, 0.0, 0.0), parts)


def _points(points: Array) -> list[Point]:
    """From (..., 3)."""
    return [point(*xyz) for xyz in points.reshape(-1, 3).tolist()]


def _marker(
    namespace: str, kind: int, colour: Colour, scale: tuple[float, float, float], parts: Iterable[list[Point]] = ()
) -> Marker:
    red, green, blue, alpha = colour
    marker = Marker(ns=namespace, type=kind, color=ColorRGBA(r=red, g=green, b=blue, a=alpha))
    marker.scale.x, marker.scale.y, marker.scale.z = scale
    marker.points = list(chain.from_iterable(parts))
    return marker
