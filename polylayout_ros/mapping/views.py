"""Putting what the network made of a frame into the map, and taking it back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from polylayout_ros.floorplan.floor_scan import PlacedScan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.tracking.keyframes import FAMILIAR_REACH, Keyframe

MOST_EARLIER = 2  # So that one pose alone, however long the robot is parked there, never clears a sure obstacle.

Replaced = tuple[int, PlacedScan]  # A floor scan whose place a later one took, and its number.


@dataclass(frozen=True, eq=False)
class View:
    keyframe: Keyframe
    plan_from_camera: Array  # (4, 4)
    floor_scan: PlacedScan
    revisits: int | None  # See Event.


def add_view(state: MapState, view: View, travel: float) -> Replaced | None:
    """As a keyframe; or, if it revisits a pose that is not outdated, only as a floor scan. See KeyframeSettings."""
    number = view.revisits
    # The pose that was to be revisited may since have been deleted, or left with a drive that joined the map.
    if number is None or not state.history.holds(number, view.plan_from_camera, FAMILIAR_REACH * travel):
        state.add(number := state.history.add_pose(view.plan_from_camera, view.floor_scan.row), view.keyframe)
    elif number in state.outdated:
        renew_keyframe(state, number, view)
    replaced = state.floor_scans.get(number)
    earlier_rows = (*replaced.earlier_rows, replaced.row)[-MOST_EARLIER:] if replaced else ()
    state.set_floor_scan(number, replace(view.floor_scan, earlier_rows=earlier_rows))
    return None if replaced is None else (number, replaced)


def renew_keyframe(state: MapState, number: int, view: View) -> None:
    """The view takes the place of the one that it revisits. It keeps the number, by which rooms keep their ids."""
    state.history.poses[number], state.history.rows[number] = view.plan_from_camera, view.floor_scan.row
    state.keyframes.pop(number, None)  # They are in time order.
    state.add(number, view.keyframe)
    state.outdated.discard(number)


def take_back(state: MapState, sensor: str | None, row: int, replaced: Sequence[Replaced]) -> None:
    """Forget one camera's views, or with None all views, from a row of the trajectory on.

    `replaced` has the floor scans whose places they took, oldest first.
    """
    wrong = {
        number
        for number, scan in state.floor_scans.items()
        if scan.row >= row and sensor in (None, state.sensors[scan.mount])
    }
    for number in wrong:
        del state.floor_scans[number]
    restored = {number: scan for number, scan in reversed(replaced) if scan.row < row}
    state.floor_scans = dict(sorted((state.floor_scans | restored).items(), key=lambda item: item[1].row))

    forgotten = {number for number in wrong if state.history.rows[number] >= row}
    for room_id, room in list(state.rooms.items()):
        if not room.frozen and not forgotten.isdisjoint(room.columns):
            state.unsolved.update(room.columns)
            if room.columns.keys() <= forgotten:
                del state.rooms[room_id]
    state.forget(forgotten)
    if sensor is not None and all(keyframe.sensor != sensor for keyframe in state.keyframes.values()):
        state.clear_mount(sensor)
