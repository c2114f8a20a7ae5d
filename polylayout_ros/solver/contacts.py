"""Finding the walls of different rooms that are two faces of one wall."""

from collections.abc import Sequence

import numpy as np
import torch

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.priors import THICKEST_WALL
from polylayout_ros.geometry.raycast import FIRST_WALL
from polylayout_ros.solver.factors import Contacts
from polylayout_ros.solver.packing import indices, tensor

DEEPEST_OVERLAP = 0.6
SHORTEST_CONTACT = 0.4


def facing_pairs(walls: Array, others: Array) -> tuple[Array, Array, Array]:
    """Walls (A, 2, 2) and (B, 2, 2) that stand back to back: an index into each, and the gap between the two."""
    length = np.linalg.norm(walls[:, 1] - walls[:, 0], axis=1)
    along = (walls[:, 1] - walls[:, 0]) / length[:, None].clip(1e-9)
    outward = outward_normals(walls)
    ends = others[None] - walls[:, None, :1]
    start, end = np.einsum("abek,ak->eab", ends, along)
    gap = np.einsum("abek,ak->ab", ends, outward) / 2
    opposed = start - end > 0.995 * np.linalg.norm(others[:, 1] - others[:, 0], axis=1)
    shared = np.minimum(start, length[:, None]) - np.maximum(end, 0)
    first, second = np.nonzero(opposed & (shared > SHORTEST_CONTACT) & (gap > -DEEPEST_OVERLAP) & (gap < THICKEST_WALL))
    return first, second, gap[first, second]


def find_contacts(rooms: Sequence[Prism], fixed: Sequence[Prism], device: torch.device) -> Contacts | None:
    everything = [*rooms, *fixed]
    if len(everything) < 2:
        return None
    walls = [room.walls for room in everything]
    room = np.repeat(np.arange(len(walls)), [len(own) for own in walls])
    plane = np.concatenate([FIRST_WALL + np.arange(len(own)) for own in walls])
    rings = [ring for prism in rooms for ring in prism.outline]
    offset, outward = np.concatenate(rings), np.concatenate([manhattan.outward_signs(ring) for ring in rings])

    first, second, gap = facing_pairs(np.concatenate(walls[: len(rooms)]), np.concatenate(walls))
    keep = room[first] < room[second]
    pairs = np.stack([first, second], axis=1)[keep]
    moves = room[pairs] < len(rooms)
    pairs *= moves  # A fixed wall has no offset.
    return Contacts(
        indices(room[pairs], device),
        indices(plane[pairs], device),
        tensor(outward[pairs] * moves, device),
        tensor(gap[keep] + (outward[pairs] * moves * offset[pairs]).sum(1), device),
    )
