"""Which old room or door each new one is, and which keyframes each room keeps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door
from polylayout_ros.mapping.state import KnownDoor, MappedRoom, MapState
from polylayout_ros.mapping.tracking.keyframes import KeyframeSettings, most_redundant, viewpoint

ROOM_AREA = 30.0  # See KeyframeSettings.per_room.
SAME_DOOR = 1.0  # Metres that a door may move and keep its id; three times that if it still joins the same two rooms.


def replace_rooms(state: MapState, old: dict[str, MappedRoom], new: list[MappedRoom]) -> None:
    """Each old room's id and name go to its larger part. A name also outlives a merge with a room that has none."""
    shared = np.reshape(
        [[_shared_floor(room, before) for before in old.values()] for room in new], (len(new), len(old))
    )
    pairs = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
    old_ids = {row: list(old)[column] for row, column in pairs if shared[row, column]}
    names = {row: old[room_id].name for row, room_id in old_ids.items()}
    for (room_id, before), own in zip(old.items(), shared.T, strict=True):
        if room_id not in old_ids.values() and own.any():
            names[own.argmax()] = names.get(own.argmax()) or before.name
    rooms = {room_id: room for room_id, room in state.rooms.items() if room_id not in old}
    for index, room in enumerate(new):
        state.rooms_made += index not in old_ids
        rooms[old_ids.get(index, str(state.rooms_made))] = replace(room, name=names.get(index))
    state.rooms = dict(sorted(rooms.items(), key=lambda item: int(item[0])))


def retire_keyframes(state: MapState, numbers: list[int], settings: KeyframeSettings) -> None:
    """Cap the keyframes that mostly see each room, and those that see none. Outdated ones go first."""
    home: dict[int, tuple[int, str | None]] = dict.fromkeys(numbers, (0, None))
    for room_id, room in state.rooms.items():
        for number in room.columns.keys() & home.keys():
            home[number] = max(home[number], (int(room.columns[number].sum()), room_id), key=lambda claim: claim[0])
    for owner in {room_id for _, room_id in home.values()}:
        own = [number for number in numbers if home[number][1] == owner]
        area = 0.0 if owner is None else state.rooms[owner].solved.prism.shape.area
        excess = len(own) - round(settings.per_room * max(1.0, area / ROOM_AREA))
        if excess > 0:
            outdated = [number for number in own if number in state.outdated][:excess]
            own, excess = [number for number in own if number not in outdated], excess - len(outdated)
            redundant = most_redundant(viewpoint(state.history.poses[own], settings), excess)
            state.retire({*outdated, *(own[k] for k in redundant)})


def with_lasting_ids(state: MapState, doors: Sequence[Door]) -> tuple[Door, ...]:
    """Each door takes the id of the one that was last there, and the state learns of it.

    One that was driven through keeps its two rooms for as long as they last.
    """
    found = [KnownDoor(state.rooms[door.rooms[0]].storey, door.rooms, door.ends.mean(0)) for door in doors]
    known = list(state.doors)
    apart = cdist(_places(found), _places(known))
    for row, column in np.argwhere((apart > SAME_DOOR) & (apart < 3 * SAME_DOOR)):
        if None not in found[row].rooms and {*found[row].rooms} == {*known[column].rooms}:
            apart[row, column] = SAME_DOOR
    pairs = zip(*linear_sum_assignment(apart.clip(0, 2 * SAME_DOOR)), strict=True)
    places = {row: column for row, column in pairs if apart[row, column] <= SAME_DOOR}
    result = []
    for row, door in enumerate(doors):
        place, (near, far) = places.get(row, len(known)), door.rooms
        if door.crossed and far is None and row in places and near in known[place].rooms:
            far = next((room for room in known[place].rooms if room != near and room in state.rooms), None)
        known[place : place + 1] = [found[row]._replace(rooms=(near, far))]
        result.append(replace(door, id=str(place + 1), rooms=(near, far)))
    state.doors = tuple(known)
    return tuple(result)


def _places(doors: Sequence[KnownDoor]) -> Array:
    return np.reshape([(*door.middle, 10 * SAME_DOOR * door.storey) for door in doors], (-1, 3))


def _shared_floor(new: MappedRoom, old: MappedRoom) -> float:
    """Square metres of the new room. It goes by their columns, which a loop closure takes along, and not by place."""
    shared = sum((own & old.columns[number]).sum() for number, own in new.columns.items() if number in old.columns)
    return float(new.solved.prism.shape.area * shared / sum(own.sum() for own in new.columns.values()))
