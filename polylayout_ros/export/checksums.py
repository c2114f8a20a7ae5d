"""A checksum for each entry of a layout.json, by which a user's edits are told from what was written."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from polylayout_ros.geometry.layout import Layout


class Entry(NamedTuple):
    kind: str
    key: str  # Its id, if it has one.
    record: Any

    @classmethod
    def named_by(cls, checksum: str) -> "Entry":
        """With no record."""
        kind, _, rest = checksum.partition(" ")
        return cls(kind, rest.rpartition(" ")[0], None)


def entries_of(layout: Layout) -> dict[str, Entry]:
    """By checksum, such as `door 3 9f86d081`. Only what a user can correct counts, and only to the millimetre."""
    return {f"{entry.kind} {entry.key} {zlib.crc32(content):08x}": entry for entry, content in _contents(layout)}


def _contents(layout: Layout) -> Iterator[tuple[Entry, bytes]]:
    for key, room in layout.rooms.items():
        yield Entry("room", key, room), _rounded(room.polygon, *room.holes, room.floor_z, room.ceiling_z, room.storey)
        yield Entry("name", key, room.name), (room.name or "").encode(errors="replace")
    for door in layout.doors:
        yield Entry("door", door.id or "", door), _rounded(door.ends, door.open, door.height)
    for window in layout.windows:
        yield Entry("window", "", window), _rounded(window.ends, window.sill, window.height)
    for partition in layout.partitions:
        yield Entry("partition", "", partition), _rounded(partition.ends)
    for kind, areas in (("obstacle", layout.obstacles), ("keepout", layout.keepouts)):
        for area in areas:
            yield Entry(kind, "", area), _rounded(area.polygon, area.storey)


def _rounded(*values: Any) -> bytes:
    return np.rint(1000 * np.concatenate([np.ravel(value) for value in values])).astype("<i8").tobytes()
