"""From solved rooms and their wall evidence to the Layout that users get."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.cache import Cache
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, NextView, Partition, Room, WallQuality, Window, outward_normals
from polylayout_ros.rooms.openings import boxes_near, find_doors, find_windows
from polylayout_ros.rooms.wall_evidence import SPACING, ObservedRoom

VIEWING_DISTANCE = 2.0


def build_layout(
    rooms: Mapping[str, ObservedRoom],
    robot_radius: float,
    paths: Mapping[int, Sequence[Array]] | None = None,
    current_storey: int = 0,
    cache: Cache | None = None,
    assumed_ceilings: Collection[str] = (),
) -> Layout:
    """Rooms, doors, windows and the next view. `paths` has the stretches (N, 3) that a robot drove, by storey."""
    cache = cache or Cache()
    built, doors = {}, list[Door]()
    windows: list[Window] = []
    for storey in sorted({room.storey for room in rooms.values()}):
        here = {room_id: room for room_id, room in rooms.items() if room.storey == storey}
        stretches = (paths or {}).get(storey, [])
        found = find_doors(here, stretches, cache)
        driven = np.concatenate([np.zeros((0, 3)), *stretches])[:, :2]
        gaps = np.reshape([door.ends for door in found if door.crossed], (-1, 2, 2))
        for room_id, room in here.items():
            shape = room.solved.prism.shape
            spots = driven[boxes_near(driven, driven, shape, robot_radius)]
            own_gaps = gaps[boxes_near(gaps.min(1), gaps.max(1), shape, 4 * robot_radius)]
            built[room_id] = cache(_room, room, spots, own_gaps, robot_radius, room_id not in assumed_ceilings)
            windows += cache(find_windows, room.wall_evidence, room_id)
        doors += found
    doors = [replace(door, id=str(number)) for number, door in enumerate(doors, 1)]
    here = {room_id: room for room_id, room in rooms.items() if room.storey == current_storey}
    partitions = tuple(Partition(room_id, ends) for room_id, room in rooms.items() for ends in room.partitions)
    view = next(next_views(here, robot_radius), None)
    return Layout(built, tuple(doors), tuple(windows), next_view=view, partitions=partitions)


def _room(room: ObservedRoom, driven: Array, gaps: Array, robot_radius: float, ceiling_seen: bool) -> Room:
    """`driven` (N, 2) is where the robot has been nearby, and `gaps` (D, 2, 2) the doors that it went through."""
    doorways = shapely.MultiLineString(list(gaps)).buffer(3 * robot_radius)
    spots = shapely.STRtree(shapely.points(driven[~shapely.contains_xy(doorways, *driven.T)]))
    prism, evidence = room.solved.prism, room.wall_evidence
    seen = np.bincount(evidence.wall, evidence.measured) / np.bincount(evidence.wall)
    # A little slack, for a robot that really does hug a wall.
    touched = spots.query(shapely.linestrings(prism.walls), "dwithin", 0.7 * robot_radius)[0]
    quality = tuple(
        WallQuality(float(sigma), float(share), wall in touched)
        for wall, (sigma, share) in enumerate(zip(room.solved.wall_sigma, seen, strict=True))
    )
    (shell, *holes), heights = prism.rings, (float(prism.floor_z), float(prism.ceiling_z))
    name, stretches = room.name or room.label, evidence.measured_stretches()
    return Room(
        shell,
        *heights,
        tuple(holes),
        name,
        room.storey,
        quality,
        evidence.seen_floor,
        seen_walls=stretches,
        ceiling_seen=ceiling_seen,
    )


def next_views(rooms: Mapping[str, ObservedRoom], robot_radius: float) -> Iterator[NextView]:
    """Face each wall from floor that has been seen, starting with that of which the most metres are unseen."""
    unseen = [
        (float(metres), room_id, wall)
        for room_id, room in rooms.items()
        for wall, metres in enumerate(np.bincount(room.wall_evidence.wall, SPACING * ~room.wall_evidence.measured))
    ]
    for _, room_id, wall in sorted(unseen, reverse=True):
        evidence, walls = rooms[room_id].wall_evidence, rooms[room_id].solved.prism.walls
        if not (floor := evidence.seen_floor.buffer(-1.5 * robot_radius)).is_empty:
            missing = evidence.points[(evidence.wall == wall) & ~evidence.measured]
            target = missing.mean(0) if len(missing) else walls[wall].mean(0)
            inward = -outward_normals(walls)[wall]
            x, y = shapely.shortest_line(floor, shapely.Point(target + VIEWING_DISTANCE * inward)).coords[0]
            yield NextView(room_id, wall, x, y, float(np.arctan2(target[1] - y, target[0] - x)))
