"""From a layout.json that the user has edited to the corrections that make a map match it.

The file's checksums say what the user has touched, so an old file undoes nothing that has been mapped since.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from polylayout_ros.corrections.correction import Correction, Kind
from polylayout_ros.corrections.openings import fitted_door, room_around
from polylayout_ros.corrections.overlay import corrected
from polylayout_ros.corrections.requests import simple_polygon
from polylayout_ros.corrections.shapes import pieces_of
from polylayout_ros.errors import InputError
from polylayout_ros.export.checksums import Entry, entries_of
from polylayout_ros.geometry.layout import Layout, Room
from polylayout_ros.geometry.priors import SMALLEST_ROOM_M2

IGNORED = "windows, and obstacles that were taken out, stay as the camera sees them"


class Edits(NamedTuple):
    corrections: list[Correction]
    names: dict[str, str | None]  # By the id of each room that is renamed.
    has_ignored: bool  # See IGNORED.


def edits_in(edited: Layout, written: Collection[str] | None, current: Layout) -> Edits:
    """`written` has the checksums of the file as it was written. With None, it is compared with the `current` layout.

    The correction that draws a new room has no `room` yet.
    """
    if not np.allclose(edited.world_from_plan, current.world_from_plan):
        raise InputError("its world_from_plan is not this map's, so it is the layout of another")
    known, given = entries_of(current), entries_of(edited)
    written = known if written is None else written
    new = [entry for checksum, entry in given.items() if checksum not in written and checksum not in known]
    gone = [known.get(checksum) or Entry.named_by(checksum) for checksum in written if checksum not in given]

    corrections = [_outline(entry, current) for entry in new if entry.kind == "room"]
    drawn = corrected(current, corrections, 0.0)  # A room that another has swallowed, and its door, need no removing.
    corrections += _removals(gone, edited, drawn)
    drawn = corrected(current, corrections, 0.0)
    corrections += (_addition(entry, edited, drawn) for entry in new if entry.kind not in ("room", "name", "window"))
    names = {key: name for kind, key, name in new if kind == "name" and _is_known(key, edited.rooms[key], current)}
    has_ignored = any(entry.kind == "window" for entry in new + gone) or any(entry.kind == "obstacle" for entry in gone)
    return Edits(corrections, names, has_ignored)


def _is_known(room_id: str, room: Room, current: Layout) -> bool:
    known = current.rooms.get(room_id)
    return known is not None and known.storey == room.storey and known.shape.intersects(room.shape)


def _outline(entry: Entry, current: Layout) -> Correction:
    key, room = entry.key, entry.record
    if room.storey not in current.storeys:
        raise InputError(f"room {key} is on storey {room.storey}, which the map does not have")
    if len(pieces_of(room.shape)) != 1:
        raise InputError(f"room {key} must be one piece of over {SMALLEST_ROOM_M2} m²")
    heights = room.floor_z, room.ceiling_z
    if _is_known(key, room, current):
        return Correction(Kind.OUTLINE, room.storey, area=room.shape, room=key, heights=heights)
    name = room.name or (None if key.isdigit() else key)
    return Correction(Kind.OUTLINE, room.storey, area=room.shape, name=name, heights=heights)


def _removals(gone: list[Entry], edited: Layout, drawn: Layout) -> Iterator[Correction]:
    doors = {door.id: door for door in drawn.doors}
    for kind, key, record in gone:
        if kind == "room" and key not in edited.rooms and (room := drawn.rooms.get(key)):
            yield Correction(Kind.REMOVE_ROOM, room.storey, area=room.shape)
        elif kind == "door" and (door := doors.get(key)):
            yield Correction(Kind.REMOVE_DOOR, drawn.rooms[door.rooms[0]].storey, door.ends)
        elif kind == "keepout" and record:
            yield Correction(Kind.ALLOW, record.storey, area=simple_polygon(record.polygon))
        elif kind == "partition" and record and (room := drawn.rooms.get(record.room)):
            yield Correction(Kind.REMOVE_PARTITION, room.storey, record.ends)
        elif kind == "partition" and not record and any(each.room in edited.rooms for each in drawn.partitions):
            raise InputError("a partition that you changed has since been mapped again: write the files anew")


def _addition(entry: Entry, edited: Layout, drawn: Layout) -> Correction:
    record = entry.record
    if entry.kind in ("obstacle", "keepout"):
        if record.storey not in drawn.storeys:
            raise InputError(f"a new {entry.kind} is on storey {record.storey}, which the map does not have")
        return Correction(Kind.FORBID, record.storey, area=simple_polygon(record.polygon))
    storey = edited.rooms[record.room if entry.kind == "partition" else record.rooms[0]].storey
    rooms, (x, y) = drawn.rooms_on(storey), record.ends.mean(0)
    if entry.kind == "partition":
        if room_around(rooms, record.ends.mean(0)) is None:
            raise InputError(f"the partition at ({x:.2f}, {y:.2f}) is in no room")
        return Correction(Kind.ADD_PARTITION, storey, record.ends)
    if fitted_door(rooms, record) is None:
        raise InputError(f"the door at ({x:.2f}, {y:.2f}) is along no wall of a room")
    return Correction(Kind.ADD_DOOR, storey, record.ends, heights=(0.0, record.height), is_open=record.open)
