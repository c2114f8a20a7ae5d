"""From what the mapper knows to the Layout that users get."""

import numpy as np
import shapely

from polylayout_ros.geometry.layout import Layout, MountError, NextView, Room, WallQuality, Window
from polylayout_ros.mapping.atlas import Atlas, MappedRoom
from polylayout_ros.mapping.openings import find_doors, find_windows
from polylayout_ros.mapping.survey import SPACING
from polylayout_ros.mapping.trail import Trail

VIEWING_DISTANCE = 2.0


def describe(atlas: Atlas, trail: Trail, robot_radius: float) -> Layout:
    """`trail` is the atlas's, as it stood at one moment."""
    paths = {storey: trail.stretches(storey) for storey in range(max(1, len(atlas.journey.storey_heights)))}
    rooms, doors = {}, []
    windows: list[Window] = []
    for storey in sorted({room.storey for room in atlas.rooms.values()}):
        here = {room_id: room for room_id, room in atlas.rooms.items() if room.storey == storey}
        found = find_doors(here, paths[storey])
        driven = np.concatenate([np.zeros((0, 3)), *paths[storey]])[:, :2]
        gaps = shapely.MultiLineString([door.ends for door in found if door.crossed]).buffer(3 * robot_radius)
        spots = shapely.STRtree(shapely.points(driven[~shapely.contains_xy(gaps, *driven.T)]))
        for room_id, room in here.items():
            rooms[room_id] = _room(room, spots, robot_radius)
            windows += find_windows(room_id, room.survey)
        doors += found
    mounts = {
        sensor: MountError(float(np.degrees(pitch)), float(np.degrees(roll)), float(height))
        for sensor, (pitch, roll, height) in zip(atlas.sensors, atlas.mounts, strict=True)
        if sensor is not None
    }
    journey = atlas.journey
    # After a lift, storeys have one height, and only the current one's paths can be told apart.
    heights = journey.storey_heights
    shown = [
        path
        for storey, own in paths.items()
        if storey == journey.storey or heights.count(heights[storey]) == 1
        for path in own
    ]
    return Layout(rooms, tuple(doors), tuple(windows), tuple(shown), mounts, _next_view(atlas, robot_radius))


def _room(room: MappedRoom, spots: shapely.STRtree, robot_radius: float) -> Room:
    prism, survey = room.solved.prism, room.survey
    seen = np.bincount(survey.wall, survey.seen) / np.bincount(survey.wall)
    # A little slack, for a robot that really does hug a wall.
    touched = spots.query(shapely.linestrings(prism.walls), "dwithin", 0.7 * robot_radius)[0]
    quality = tuple(
        WallQuality(float(sigma), float(share), wall in touched)
        for wall, (sigma, share) in enumerate(zip(room.solved.wall_sigma, seen, strict=True))
    )
    shell, *holes = prism.rings
    name = room.name or room.label
    return Room(
        shell, float(prism.floor_z), float(prism.ceiling_z), tuple(holes), name, room.storey, quality, survey.seen_floor
    )


def _next_view(atlas: Atlas, robot_radius: float) -> NextView | None:
    """Face the wall of which the most metres are unseen, from floor that has been seen."""
    unseen = [
        (float(metres), room_id, wall)
        for room_id, room in atlas.rooms.items()
        for wall, metres in enumerate(np.bincount(room.survey.wall, SPACING * ~room.survey.seen))
        if room.storey == atlas.journey.storey
    ]
    if not unseen:
        return None
    _, room_id, wall = max(unseen)
    survey, (start, end) = atlas.rooms[room_id].survey, atlas.rooms[room_id].solved.prism.walls[wall]
    floor = survey.seen_floor.buffer(-1.5 * robot_radius)
    if floor.is_empty:
        return None
    missing = survey.points[(survey.wall == wall) & ~survey.seen]
    target = missing.mean(0) if len(missing) else (start + end) / 2
    inward = (end - start)[::-1] * [-1, 1] / np.linalg.norm(end - start)
    x, y = shapely.shortest_line(floor, shapely.Point(target + VIEWING_DISTANCE * inward)).coords[0]
    return NextView(room_id, wall, x, y, float(np.arctan2(target[1] - y, target[0] - x)))
