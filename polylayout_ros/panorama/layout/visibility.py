"""Which floor and walls of each closed room the panoramas saw, and where they saw through a wall."""

from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array, take
from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.geometry.priors import NARROWEST_DOOR
from polylayout_ros.geometry.sightlines import COLUMNS, NO_WALL, as_complex, as_points, column_at
from polylayout_ros.panorama.layout.outlines import chained_walls
from polylayout_ros.panorama.layout.reconstruction import PAST_WALL, Reconstruction
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.rooms.wall_evidence import SPACING, ObservedRoom, WallEvidence, collect_wall_evidence
from polylayout_ros.solver.sharing import SolvedRoom

REFINEMENT_REACH = 0.6  # Metres by which the solver may have moved a wall from its chain.
FAINT = 0.02  # The weight of a look at a wall that is too far or too slanting to count.
IN_ROOM = 0.4  # A camera this near a room stands in it, or in its door.
UNSURE_WALL = 0.25  # Metres. Floor is not taken as seen up to a wall whose deviation is greater.


def observed_rooms(found: Reconstruction, rooms: list[SolvedRoom], crops: TopView) -> dict[str, ObservedRoom]:
    """The batch of crops is in the plan's frame. Rooms are numbered in the order of the first panorama in each."""
    observed: dict[str, ObservedRoom] = {}
    cameras = shapely.points(as_points(found.cameras.positions))
    for room in sorted(rooms, key=lambda room: int(np.argmax([*shapely.contains(room.prism.shape, cameras), True]))):
        shape, chained = room.prism.shape, chained_walls(room.prism.walls, found.chains, REFINEMENT_REACH)
        views = take(crops, shapely.dwithin(shape, shapely.points(crops.plan_from_camera[:, :2, 3]), IN_ROOM))
        evidence = _with_columns(collect_wall_evidence(room.prism, views), found, room.prism.walls, chained)
        visited = shapely.dwithin(shape, cameras, IN_ROOM).any()
        if not visited and SPACING * np.sum(evidence.doorway > 0.5) < NARROWEST_DOOR:
            continue  # With no way in, it was seen through glass or in a mirror.
        floor = _seen_floor(found, chained, visited)
        evidence = replace(evidence, seen_floor=floor.intersection(shape).buffer(0))
        observed[str(len(observed) + 1)] = ObservedRoom(room, evidence)
    return observed


def _with_columns(by_crops: WallEvidence, found: Reconstruction, walls: Array, chained: Array) -> WallEvidence:
    """The crops stop at doors. The columns go through them, which is the better proof that they are open."""
    positions, turns = (values[:, None] for values in found.cameras)
    rays = as_complex(by_crops.points) - positions  # (N, P) to each point along the walls.
    distance, outward = np.abs(rays).clip(1e-3), (rays / as_complex(outward_normals(walls))[by_crops.wall]).real
    column = np.arange(len(rays))[:, None], column_at(np.angle(rays / turns))
    reach, shown = np.abs(found.marks.points - positions)[column], found.chains.wall_of_column[column]
    stopped = (shown == chained[by_crops.wall]) & (shown != NO_WALL)
    at_door = np.abs(found.entries[column] - distance) < PAST_WALL + 0.15 * distance
    passed = ~stopped & (shown != NO_WALL) & at_door & (reach > distance + PAST_WALL)
    weight = (outward / distance) ** 2 / (1 + (distance / 3) ** 2)
    share = (passed * weight).sum(0) / (((stopped | passed) * weight).sum(0) + FAINT)
    seen = stopped.any(0) | (passed.any(0) & (chained[by_crops.wall] != NO_WALL))
    return replace(
        by_crops,
        seen=seen,
        measured=seen,
        doorway=np.where(by_crops.seen, (share + by_crops.doorway) / 2, share),
        # A door's two faces add up their witnesses, so a panorama counts only on its own side.
        witnesses=np.maximum(by_crops.witnesses, (passed & (outward > 0) & (weight > FAINT)).sum(0)),
    )


def _seen_floor(found: Reconstruction, chained: Array, visited: bool) -> shapely.Geometry:
    """The fans from the cameras to a room's walls. One look in from outside may be a mirror, and frees nothing."""
    chains, positions = found.chains, found.cameras.positions[:, None]
    own = found.unblocked & np.isin(chains.wall_of_column, chained[chains.lines.sigma[chained] < UNSURE_WALL])
    if not visited and own.any(1).sum() < 2:
        return shapely.Polygon()
    arms = found.marks.points - positions
    arms = arms * (1 + (2 * found.marks.sigma).clip(0, 0.2) / np.abs(arms))  # The polygon says where the floor ends.
    edges = np.exp(1j * np.array([1, -1]) * np.pi / COLUMNS)  # Of a column, clockwise.
    outlines = (positions[..., None] + (arms * own)[..., None] * edges).reshape(len(arms), -1)[own.any(1)]
    fans = shapely.simplify(shapely.make_valid(shapely.polygons(as_points(outlines)), method="structure"), 0.03)
    # Closing fills the slivers that single columns leave.
    return shapely.union_all(fans).buffer(0.1, quad_segs=2).buffer(-0.1, quad_segs=2).simplify(0.02)
