"""The points along all the walls of a storey, each paired with the one on its wall's other face."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import shapely
from scipy.spatial import KDTree

from polylayout_ros.cache import Cache
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.priors import THICKEST_WALL
from polylayout_ros.rooms.wall_evidence import SPACING, ObservedRoom

FACE_SEARCH = THICKEST_WALL + 0.15  # How far off a wall's other face is sought, as either may be misplaced.


@dataclass(frozen=True, eq=False)
class Faces:
    """The wall evidence of one storey, joined; each array has a row per wall point."""

    room: Array
    wall: Array  # Numbered over all rooms.
    points: Array
    outward: Array
    behind: Array  # The row of the point on the wall's other face, or -1.
    seen: Array  # From either face.
    doorway: Array  # Agreed between both faces, as are the next two.
    closed_door: Array
    witnesses: Array
    door_top: Array


def pair_faces(rooms: list[ObservedRoom], cache: Cache) -> Faces:
    def joined(name: str) -> Array:
        return np.concatenate([getattr(room.wall_evidence, name) for room in rooms])

    counts = np.array([len(item.wall_evidence.wall) for item in rooms])
    room, firsts = np.repeat(np.arange(len(rooms)), counts), np.cumsum(counts) - counts
    bounds, found = shapely.bounds([item.solved.prism.shape for item in rooms]), []
    for item, near in zip(rooms, boxes_near(bounds[:, None], bounds, FACE_SEARCH), strict=True):
        other, row = cache(_behind, item, *compress(rooms, near))
        found.append(np.where(other < 0, -1, firsts[near][other] + row))
    behind, outward = np.concatenate(found), np.concatenate([item.outward for item in rooms])
    points, seen = joined("points"), joined("seen")

    other_seen = (behind >= 0) & seen[behind]
    doorway, closed_door = (
        (share * seen + share[behind] * other_seen) / np.maximum(1, seen.astype(int) + other_seen)
        for share in (joined("doorway"), joined("closed_door"))
    )
    witnesses = joined("witnesses") + joined("witnesses")[behind] * other_seen
    wall = joined("wall") + room * (joined("wall").max() + 1)
    return Faces(
        room, wall, points, outward, behind, seen | other_seen, doorway, closed_door, witnesses, joined("door_top")
    )


def _behind(room: ObservedRoom, *near: ObservedRoom) -> tuple[Array, Array]:
    """For each of a room's wall points, that on the wall's other face: which room has it, or -1, and its row.

    The rooms that are `near` include this one.
    """
    points, outward = room.wall_evidence.points, room.outward
    others = np.concatenate([np.hstack([each.wall_evidence.points, each.outward]) for each in near])
    counts = [len(each.wall_evidence.wall) for each in near]
    close = np.flatnonzero(boxes_near(np.tile(others[:, :2], 2), np.array(room.solved.prism.shape.bounds), FACE_SEARCH))
    # With direction as two more coordinates, the nearest point that faces the other way is the one behind.
    distance, nearest = KDTree(others[close], balanced_tree=False, compact_nodes=False).query(
        np.hstack([points, -outward]), distance_upper_bound=FACE_SEARCH
    )
    behind = close.take(nearest, mode="clip")
    offset, other = others[behind, :2] - points, np.searchsorted(np.cumsum(counts), behind, "right")
    square = np.abs(offset[:, 0] * outward[:, 1] - offset[:, 1] * outward[:, 0]) < 2 * SPACING
    is_found = np.isfinite(distance) & square & ((offset * outward).sum(1) >= -0.05) & (other != near.index(room))
    return np.where(is_found, other, -1), behind - (np.cumsum(counts) - counts)[other]


def boxes_near(boxes: Array, others: Array, margin: float) -> Array:
    """Whether boxes (..., 4), as left, bottom, right and top, come within a margin of each other."""
    across = (boxes[..., 2] >= others[..., 0] - margin) & (boxes[..., 0] <= others[..., 2] + margin)
    return across & (boxes[..., 3] >= others[..., 1] - margin) & (boxes[..., 1] <= others[..., 3] + margin)
