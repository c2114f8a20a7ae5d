"""From what the mapper knows to the Layout that users get."""

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Layout, MountError, NextView, Room, WallQuality, Window, outward_normals
from polylayout_ros.mapping.atlas import Atlas, MappedRoom
from polylayout_ros.mapping.openings import boxes_near, find_doors, find_windows
from polylayout_ros.mapping.remembering import remembered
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
        gaps = np.reshape([door.ends for door in found if door.crossed], (-1, 2, 2))
        for room_id, room in here.items():
            shape = room.solved.prism.shape
            spots = driven[boxes_near(driven, driven, shape, robot_radius)]
            rooms[room_id] = _room(
                room, spots, gaps[boxes_near(gaps.min(1), gaps.max(1), shape, 4 * robot_radius)], robot_radius
            )
            windows += find_windows(room.survey, room_id)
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


@remembered
def _room(room: MappedRoom, driven: Array, gaps: Array, robot_radius: float) -> Room:
    """`driven` (N, 2) is where the robot has been nearby, and `gaps` (D, 2, 2) the doors that it went through."""
    doorways = shapely.MultiLineString(list(gaps)).buffer(3 * robot_radius)
    spots = shapely.STRtree(shapely.points(driven[~shapely.contains_xy(doorways, *driven.T)]))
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
    survey, walls = atlas.rooms[room_id].survey, atlas.rooms[room_id].solved.prism.walls
    floor = survey.seen_floor.buffer(-1.5 * robot_radius)
    if floor.is_empty:
        return None
    missing = survey.points[(survey.wall == wall) & ~survey.seen]
    target = missing.mean(0) if len(missing) else walls[wall].mean(0)
    inward = -outward_normals(walls)[wall]
    x, y = shapely.shortest_line(floor, shapely.Point(target + VIEWING_DISTANCE * inward)).coords[0]
    return NextView(room_id, wall, x, y, float(np.arctan2(target[1] - y, target[0] - x)))
