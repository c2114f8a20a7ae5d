"""From solved rooms and their wall evidence to the Layout that users get."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.cache import Cache
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, NextView, Partition, Room, WallQuality, Window, outward_normals
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.sightlines import as_complex
from polylayout_ros.geometry.steps import StepGrid, Steps
from polylayout_ros.rooms.faces import boxes_near
from polylayout_ros.rooms.openings import find_doors, find_windows
from polylayout_ros.rooms.wall_evidence import SPACING, ObservedRoom

VIEWING_DISTANCE = 2.0


def build_layout(
    rooms: Mapping[str, ObservedRoom],
    robot_radius: float,
    driven: Mapping[int, StepGrid] | None = None,
    current_storey: int = 0,
    cache: Cache | None = None,
    assumed_ceilings: Collection[str] = (),
) -> Layout:
    """Rooms, doors, windows and the next view. `driven` has the steps of a robot, by storey."""
    cache = cache or Cache()
    built, doors = {}, list[Door]()
    windows: list[Window] = []
    for storey in sorted({room.storey for room in rooms.values()}):
        here = {room_id: room for room_id, room in rooms.items() if room.storey == storey}
        steps = (driven or {}).get(storey, StepGrid())
        found = find_doors(here, steps, cache)
        gaps = np.reshape([door.ends for door in found if door.crossed], (-1, 2, 2))
        bounds = shapely.bounds([room.solved.prism.shape for room in here.values()])
        near_gaps = boxes_near(bounds[:, None], np.hstack([gaps.min(1), gaps.max(1)]), 4 * robot_radius)
        for (room_id, room), box, near in zip(here.items(), bounds.tolist(), near_gaps, strict=True):
            touched = cache(_touched_walls, room.solved.prism, steps.near(box, robot_radius), gaps[near], robot_radius)
            built[room_id] = cache(_room, room, touched, room_id not in assumed_ceilings)
            windows += cache(find_windows, room.wall_evidence, room_id)
        doors += found
    doors = [replace(door, id=str(number)) for number, door in enumerate(doors, 1)]
    here = {room_id: room for room_id, room in rooms.items() if room.storey == current_storey}
    partitions = tuple(cache(Partition, room_id, ends) for room_id, room in rooms.items() for ends in room.partitions)
    view = next(next_views(here, robot_radius), None)
    return Layout(built, tuple(doors), tuple(windows), next_view=view, partitions=partitions)


def _touched_walls(room: Prism, steps: Sequence[Steps], gaps: Array, robot_radius: float) -> frozenset[int]:
    """Those that the robot has stood on, other than in the doors (D, 2, 2) that it went through."""
    reach = 0.7 * robot_radius  # A little slack, for a robot that really does hug a wall.
    places, (start, end) = as_complex(Steps.joined(steps).ends[:, 1]), as_complex(room.walls).T[..., None]
    along = ((places - start) / (end - start + 1e-12)).real.clip(0, 1)
    wall, place = np.nonzero(np.abs(start + along * (end - start) - places) <= reach)
    doorways = shapely.MultiLineString(list(gaps)).buffer(3 * robot_radius)
    return frozenset(wall[~shapely.contains_xy(doorways, places.real[place], places.imag[place])].tolist())


def _room(room: ObservedRoom, touched: Collection[int], ceiling_seen: bool) -> Room:
    prism, evidence = room.solved.prism, room.wall_evidence
    seen = np.bincount(evidence.wall, evidence.measured) / np.bincount(evidence.wall)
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
