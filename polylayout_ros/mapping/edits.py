"""What a user may do to a map. Each function changes the state that it is given, whose layout is `layout`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from polylayout_ros.corrections.correction import Correction, Kind
from polylayout_ros.corrections.edited import IGNORED, edits_in
from polylayout_ros.corrections.overlay import rooms_in
from polylayout_ros.errors import InputError
from polylayout_ros.export.layout_json import read_edited_layout
from polylayout_ros.geometry.layout import Layout, Room
from polylayout_ros.mapping.state import MapState

MAKE_ROOMS = Kind.SPLIT, Kind.MERGE, Kind.OUTLINE


def rename(state: MapState, layout: Layout, room_id: str, name: str | None) -> None:
    if room_id in state.rooms or room_id not in layout.rooms:  # Else it is a room that a correction has made.
        state.rooms[room_id] = replace(state.rooms[room_id], name=name)
    state.corrections = tuple(replace(each, name=name) if each.room == room_id else each for each in state.corrections)


def freeze(state: MapState, layout: Layout, room_id: str, frozen: bool) -> None:
    """A frozen room stays as it is, whatever is seen later. So does all of a room that it was split from."""
    room = layout.rooms[room_id]
    mapped = {key: Room(each.solved.prism.rings[0], 0, 0) for key, each in state.rooms_on(room.storey).items()}
    for key in rooms_in(mapped, room.shape) if _made_by(state, room) else [room_id]:
        state.rooms[key] = replace(state.rooms[key], frozen=frozen)
        state.unsolved.update(() if frozen else state.rooms[key].columns)


def delete(state: MapState, layout: Layout, room_id: str) -> None:
    """Forget a room and the keyframes that saw it. Driving through it again maps it afresh."""
    if makers := _made_by(state, layout.rooms[room_id]):
        raise InputError(f"room {room_id} has its shape from correction {makers[-1].id}: undo that first")
    room, history = state.rooms.pop(room_id), state.history
    inside = shapely.contains_xy(room.solved.prism.shape, *history.poses[:, :2, 3].T)
    retired = set(np.flatnonzero(inside & (history.storeys == room.storey)).tolist()) - state.keyframes.keys()
    state.forget({*room.columns, *retired})


def correct(state: MapState, corrections: Sequence[Correction]) -> list[Correction]:
    """Add corrections that are undone together. Returns them with their id, and with those of their new rooms."""
    state.corrections_made += bool(corrections)
    numbered = []
    for correction in corrections:
        if correction.kind in MAKE_ROOMS and correction.room is None:
            state.rooms_made += 1
            correction = replace(correction, room=str(state.rooms_made))
        numbered.append(replace(correction, id=state.corrections_made))
    state.corrections += tuple(numbered)
    return numbered


def undo(state: MapState, correction_id: int = 0) -> list[Correction]:
    """By default the latest. Returns what was undone."""
    if not state.corrections:
        raise InputError("there is no correction to undo")
    wanted = correction_id or state.corrections[-1].id
    if not (undone := [each for each in state.corrections if each.id == wanted]):
        known = ", ".join(map(str, dict.fromkeys(each.id for each in state.corrections)))
        raise InputError(f"no correction {wanted}; the corrections are: {known}")
    state.corrections = tuple(each for each in state.corrections if each.id != wanted)
    return undone


def apply_layout(state: MapState, layout: Layout, path: Path) -> list[str]:
    """Take on the edits in a layout.json. Returns a line for each."""
    edited, written = read_edited_layout(path)
    try:
        edits = edits_in(edited, written, layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    lines = list(map(str, correct(state, edits.corrections)))
    for room_id, name in edits.names.items():
        rename(state, layout, room_id, name)
        lines.append(f"renamed room {room_id} to {name}" if name else f"took the name from room {room_id}")
    return (lines or [f"{path} has no edit that the map lacks"]) + [IGNORED] * edits.has_ignored


def _made_by(state: MapState, room: Room) -> list[Correction]:
    return [
        each
        for each in state.corrections
        if each.kind in MAKE_ROOMS and each.storey == room.storey and rooms_in({"": room}, each.area)
    ]
