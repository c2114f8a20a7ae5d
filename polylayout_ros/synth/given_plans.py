"""Between the world and the building's frame, in which most walls follow the axes and the floor is at z = 0."""

from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import inverse, rigid, transform, yaw_rotation
from polylayout_ros.synth.openings import with_openings_fitted
from polylayout_ros.synth.walls import rings_of

_TOLERANCE = 0.02  # How far a corner may be moved to square a plan, in metres.
_SQUARE_RAD = 0.01
_LOWEST_CEILING = 1.9


def moved(layout: Layout, target_from_source: Array) -> Layout:
    """The layout after a turn about z and a shift."""

    def move(points: Array) -> Array:
        return points @ target_from_source[:2, :2].T + target_from_source[:2, 3]

    rise = float(target_from_source[2, 3])
    rooms = {
        room_id: replace(
            room,
            polygon=move(room.polygon),
            holes=tuple(map(move, room.holes)),
            floor_z=room.floor_z + rise,
            ceiling_z=room.ceiling_z + rise,
        )
        for room_id, room in layout.rooms.items()
    }
    return Layout(
        rooms,
        tuple(replace(door, ends=move(door.ends)) for door in layout.doors),
        tuple(replace(window, ends=move(window.ends)) for window in layout.windows),
        tuple(transform(target_from_source, path) for path in layout.paths),
    )


def squared(plan: Layout) -> tuple[Layout, Array]:
    """The plan in the building's frame, and world_from_building. Where rooms overlap, the earlier keeps the area."""
    world_from_building = _building_frame(plan)
    layout = moved(plan, inverse(world_from_building))
    corners = np.concatenate([ring for room in layout.rooms.values() for ring in (room.polygon, *room.holes)])
    rooms, built = {}, shapely.Polygon()
    for room_id, room in layout.rooms.items():
        if abs(room.floor_z) > _TOLERANCE or room.ceiling_z < _LOWEST_CEILING:
            raise InputError(f"room {room_id} must be on the same floor as the others and {_LOWEST_CEILING} m high")
        shape = shapely.Polygon(_snapped(room.polygon, corners), [_snapped(hole, corners) for hole in room.holes])
        free = max(
            shapely.get_parts(shapely.make_valid(shape).difference(built)), key=shapely.area, default=shapely.Polygon()
        )
        if free.area < 0.5 * shape.area or free.buffer(-0.3).is_empty:
            raise InputError(f"room {room_id} is too small to furnish, or lies inside another")
        built = built.union(free)
        polygon, holes = rings_of(free)
        rooms[room_id] = replace(room, polygon=polygon, holes=holes, floor_z=0.0, partial=False)
    return with_openings_fitted(Layout(rooms, layout.doors, layout.windows)), world_from_building


def _building_frame(plan: Layout) -> Array:
    if not plan.rooms:
        raise InputError("the plan has no rooms")
    walls = np.concatenate([room.walls for room in plan.rooms.values()])
    steps = (walls[:, 1] - walls[:, 0]) @ [1, 1j]
    # The fourth power makes all four directions agree. Slanted walls have no say.
    agree = np.abs(np.angle(steps[:, None] ** 4 / (steps**4 + 1e-30))) < 4 * _SQUARE_RAD
    yaw = np.angle(np.sum(steps[agree[np.argmax(agree @ np.abs(steps))]] ** 4)) / 4
    centre = (walls[:, 0].min(0) + walls[:, 0].max(0)) / 2
    return rigid(yaw_rotation(float(yaw)), [*centre, next(iter(plan.rooms.values())).floor_z])


def _snapped(ring: Array, all_corners: Array) -> Array:
    """Make each wall that is near an axis follow it exactly, and walls that all but coincide do so."""
    ring = np.array(shapely.LinearRing(ring).simplify(1e-3).coords[:-1])
    steps = np.abs(np.roll(ring, -1, 0) - ring)
    for axis, order in ((axis, np.argsort(all_corners[:, axis])) for axis in range(2)):
        values = all_corners[order, axis]
        firsts = values[np.diff(values, prepend=-np.inf) > 2e-4]  # Of each run of equal values.
        ring[:, axis] = firsts[np.searchsorted(firsts, ring[:, axis] + 1e-9) - 1]
    for index in [*range(len(ring)), 0]:
        if steps[index].min() <= _TOLERANCE:
            axis = steps[index].argmin()
            ring[(index + 1) % len(ring), axis] = ring[index, axis]
    return ring
