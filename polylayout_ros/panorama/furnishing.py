"""From closed rooms to a Layout: which floor and walls were seen, and where the doors and windows are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.sightlines import COLUMNS, NO_WALL, as_complex, as_points, column_at
from polylayout_ros.mapping.atlas import Atlas, MappedRoom
from polylayout_ros.mapping.describing import describe
from polylayout_ros.mapping.survey import Survey, survey
from polylayout_ros.panorama.closing import chained_walls
from polylayout_ros.panorama.reconstruction import Reconstruction
from polylayout_ros.solver.orientation import Mounts
from polylayout_ros.solver.packing import Sight
from polylayout_ros.solver.sharing import SolvedRoom

PAST_WALL = 0.4  # Metres that a ray must go on, to have gone through a wall rather than to have misjudged it.
IN_ROOM = 0.4  # A camera this near a room stands in it, or in its door.
UNSURE_WALL = 0.25  # Metres. Floor is not taken as seen up to a wall whose deviation is greater.


def furnish(
    found: Reconstruction, rooms: dict[int, SolvedRoom], crops: Sequence[Sequence[Sight]], robot_radius: float
) -> Layout:
    """`crops` are those of each placed panorama, in its aligned frame."""
    atlas, cameras = Atlas(), shapely.points(as_points(found.cameras.positions))
    first_visit = {
        number: np.argmax([*shapely.dwithin(cameras, room.prism.shape, 0), True]) for number, room in rooms.items()
    }
    for number in sorted(rooms, key=first_visit.__getitem__):
        room = rooms[number]
        inside = shapely.dwithin(cameras, room.prism.shape, IN_ROOM)
        sights = [sight for view in np.flatnonzero(inside).tolist() for sight in placed(crops[view], found, view)]
        surveyed = _with_columns(survey(room.prism, sights, Mounts.exact()), found, room, number)
        surveyed = replace(surveyed, seen_floor=_seen_floor(found, room, number, inside))
        atlas.rooms[str(len(atlas.rooms) + 1)] = MappedRoom(room, surveyed, {}, 0)
    return describe(atlas, atlas.journey.trail, robot_radius)


def placed(crops: Sequence[Sight], found: Reconstruction, view: int) -> list[Sight]:
    return [
        replace(crop, plan_from_camera=found.cameras.plan_from_aligned(view) @ crop.plan_from_camera) for crop in crops
    ]


def _with_columns(by_crops: Survey, found: Reconstruction, room: SolvedRoom, number: int) -> Survey:
    """The crops stop at doors. The columns go through them, which is the better proof that they are open."""
    walls = room.prism.walls
    span = np.diff(as_complex(walls))[by_crops.wall, 0]
    rays = as_complex(by_crops.points) - found.cameras.positions[:, None]  # (N, P)
    distance, across = np.abs(rays).clip(1e-3), (1j * rays * np.abs(span) / span).real
    column = np.arange(len(rays))[:, None], column_at(np.angle(rays / found.cameras.turns[:, None]))
    reach, shown = (
        np.abs(found.marks.points - found.cameras.positions[:, None])[column],
        found.chains.wall_of_column[column],
    )
    own_wall = chained_walls(walls, found.chains, number)[by_crops.wall]
    stopped = (shown == own_wall) & (shown != NO_WALL)
    at_door = np.abs(found.entries[column] - distance) < PAST_WALL + 0.15 * distance
    passed = ~stopped & (shown != NO_WALL) & at_door & (reach > distance + PAST_WALL)
    passed &= (across > 0) != (found.chains.room[shown] == number)
    weight = (across / distance) ** 2 / (1 + (distance / 3) ** 2)
    votes = ((stopped | passed) * weight).sum(0)
    share = (passed * weight).sum(0) / (votes + 0.02)
    return replace(
        by_crops,
        seen=stopped.any(0) | (passed.any(0) & (own_wall != NO_WALL)),
        doorway=np.where(by_crops.seen, (share + by_crops.doorway) / 2, share),
        witnesses=np.maximum(by_crops.witnesses, (passed & (across > 0) & (weight > 0.02)).sum(0)),
    )


def _seen_floor(found: Reconstruction, room: SolvedRoom, number: int, inside: Array) -> shapely.Geometry:
    """The fans from the cameras to the room's walls. A single look in from outside may be a mirror, and frees nothing."""
    chains, positions = found.chains, found.cameras.positions[:, None]
    wall = chains.wall_of_column
    own = (wall != NO_WALL) & (chains.room[wall] == number) & (chains.lines.sigma[wall] < UNSURE_WALL)
    if not inside.any() and own.any(1).sum() < 2:
        return shapely.Polygon()
    arms = found.marks.points - positions
    arms = arms * (1 + (2 * found.marks.sigma).clip(0, 0.2) / np.abs(arms))  # The polygon says where the floor ends.
    edges = np.exp(1j * np.array([-1.1, 1.1]) * np.pi / COLUMNS)
    corners = np.concatenate([np.zeros((*arms.shape, 1)), arms[..., None] * edges], axis=-1) + positions[..., None]
    fans = []
    for view in np.flatnonzero(own.any(1)):
        outline = np.where(own[view, :, None], corners[view, :, :0:-1], corners[view, :, :1]).ravel()
        fans.append(shapely.Polygon(as_points(outline)).simplify(0.03, preserve_topology=False).buffer(0))
    return (
        shapely.union_all(fans)
        .buffer(0.1, quad_segs=2)
        .buffer(-0.1, quad_segs=2)
        .simplify(0.02)
        .intersection(room.prism.shape)
        .buffer(0)
    )
