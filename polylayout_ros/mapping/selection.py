"""Which rooms and keyframes take part in a solve."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from polylayout_ros.geometry.priors import WIDEST_DOOR
from polylayout_ros.mapping.state import MappedRoom, MapState
from polylayout_ros.rooms.heights import median_heights
from polylayout_ros.rooms.initialisation import FEWEST_COLUMNS
from polylayout_ros.rooms.top_view import FARTHEST
from polylayout_ros.rooms.wall_evidence import SPACING

BEYOND_WALL = 0.5  # Metres from an opening to the room on its other side.
UNCLAIMED_FLOOR = 2.0  # Metres that may lie between the halves of a room that was wrongly divided.


def unsolved_groups(state: MapState) -> Iterator[list[int]]:
    """The unsolved keyframes, in groups that are on different storeys or too far apart to see the same floor."""
    numbers = np.array(sorted(state.unsolved), int)
    places = np.column_stack([state.history.poses[numbers, :2, 3], 4 * FARTHEST * state.history.storeys[numbers]])
    count, group = connected_components(cdist(places, places) < 2 * FARTHEST)
    for index in range(count):
        # Solving one group may have retired keyframes of the next.
        if left := [number for number in numbers[group == index].tolist() if number in state.unsolved]:
            yield left


def select_active(state: MapState, new: list[int]) -> tuple[dict[str, MappedRoom], list[int]]:
    """The rooms to solve again for one of the `unsolved_groups`, and the keyframes to solve them from."""
    active = _rooms_touched(state, state.rooms_on(state.storey_of(new[0])), new)
    seeing = (number for room in active.values() for number in room.columns)
    return active, sorted({*new, *_unplaced_near(state, new), *seeing})


def _rooms_touched(state: MapState, rooms: dict[str, MappedRoom], new: list[int]) -> dict[str, MappedRoom]:
    if not rooms:
        return {}
    heights = median_heights([room.solved.prism for room in rooms.values()])
    scans = state.top_views(new).scan(*heights)
    floor, cameras = np.concatenate([scans.at(0.4), scans.at(0.8)]), shapely.multipoints(scans.origin)

    def touched(room: MappedRoom) -> bool:
        shape = room.solved.prism.shape
        seen = shapely.contains_xy(shape, floor[..., 0], floor[..., 1]).sum(1).max() >= FEWEST_COLUMNS
        return bool(seen or shape.distance(cameras) < 0.3 or not room.columns.keys().isdisjoint(new))

    free = {room_id: room for room_id, room in rooms.items() if not room.frozen}
    shapes = [room.solved.prism.shape for room in free.values()]
    active: dict[str, MappedRoom] = {}
    more = {room_id: room for room_id, room in free.items() if touched(room)}
    # Whether rooms with a wide opening between them are really one can be judged only with all of them in hand.
    while more:
        active |= more
        near = shapely.union_all([room.solved.prism.shape for room in more.values()])
        beside = compress(free.items(), shapely.dwithin(shapes, near, UNCLAIMED_FLOOR))
        more = {key: room for key, room in beside if key not in active and _opens_widely_onto(room, near)}
    return active


def _opens_widely_onto(room: MappedRoom, area: shapely.Geometry) -> bool:
    evidence = room.wall_evidence
    is_open = evidence.doorway > 0.5
    distance = shapely.distance(area, shapely.points(evidence.points[is_open]))
    # Further off, only one wall's opening counts, or a corridor's doors would add up to draw in the whole building.
    across_gap = np.bincount(evidence.wall[is_open], distance < UNCLAIMED_FLOOR).max(initial=0)
    return bool(max((distance < BEYOND_WALL).sum(), across_gap) * SPACING > WIDEST_DOOR)


def _unplaced_near(state: MapState, new: list[int]) -> list[int]:
    """Keyframes that fitted no room before, and may now."""
    placed = {number for room in state.rooms.values() for number in room.columns}
    unplaced = np.array(list(state.keyframes.keys() - placed), int)
    positions, storeys = state.history.poses[:, :2, 3], state.history.storeys
    near = cdist(positions[unplaced], positions[new]).min(1) < FARTHEST / 2
    return unplaced[near & (storeys[unplaced] == storeys[new[0]])].tolist()
