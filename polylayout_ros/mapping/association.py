"""After a solve: which old room each new one is, and which keyframes each room keeps."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from polylayout_ros.mapping.state import MappedRoom, MapState
from polylayout_ros.mapping.tracking.keyframes import KeyframeSettings, most_redundant, viewpoint

ROOM_AREA = 30.0  # See KeyframeSettings.per_room.


def replace_rooms(state: MapState, old: dict[str, MappedRoom], new: list[MappedRoom]) -> None:
    """A new room takes the id and name of the old one that it shares the most columns with."""
    shared = [[_shared_columns(room, before) for before in old.values()] for room in new]
    pairs = zip(*linear_sum_assignment(np.reshape(shared, (len(new), len(old))), maximize=True), strict=True)
    old_ids = {row: list(old)[column] for row, column in pairs if shared[row][column]}
    rooms = {room_id: room for room_id, room in state.rooms.items() if room_id not in old}
    for index, room in enumerate(new):
        if index in old_ids:
            rooms[old_ids[index]] = replace(room, name=old[old_ids[index]].name)
        else:
            state.rooms_made += 1
            rooms[str(state.rooms_made)] = room
    state.rooms = dict(sorted(rooms.items(), key=lambda item: int(item[0])))


def retire_keyframes(state: MapState, numbers: list[int], settings: KeyframeSettings) -> None:
    """Cap the keyframes that mostly see each room, and those that see none."""
    home: dict[int, tuple[int, str | None]] = dict.fromkeys(numbers, (0, None))
    for room_id, room in state.rooms.items():
        for number in room.columns.keys() & home.keys():
            home[number] = max(home[number], (int(room.columns[number].sum()), room_id), key=lambda claim: claim[0])
    for owner in {room_id for _, room_id in home.values()}:
        own = [number for number in numbers if home[number][1] == owner]
        area = 0.0 if owner is None else state.rooms[owner].solved.prism.shape.area
        excess = len(own) - round(settings.per_room * max(1.0, area / ROOM_AREA))
        if excess > 0:
            state.retire({own[k] for k in most_redundant(viewpoint(state.history.poses[own], settings), excess)})


def _shared_columns(a: MappedRoom, b: MappedRoom) -> int:
    return sum(int((own & b.columns[number]).sum()) for number, own in a.columns.items() if number in b.columns)
