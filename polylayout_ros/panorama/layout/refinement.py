"""The solver moves each wall onto the crops' evidence, which has the ceiling's border where the floor's is hidden."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.rooms.overlaps import without_overlaps
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.solve import Context, solve
from polylayout_ros.solver.topology import repair

NEAR_WALL, NEAR_SHARE = 0.5, 0.1  # A column that ends within these metres and this share of its length is the room's.


def refine_rooms(rooms: list[SolvedRoom], crops: Sequence[TopView]) -> list[SolvedRoom]:
    """Crops are in the plan's frame. A room that has no camera in it only gives way to the others."""
    observations = {room: own for room in rooms if (own := _observations(room.prism, crops))}
    if not observations:
        return rooms
    solved = solve(
        [room.prism for room in observations],
        list(observations.values()),
        SolverSettings(),
        Context(floor_is_known=True),
    )[0]
    moved = [_along_axes(room) or start for start, room in zip(observations, solved, strict=True)]
    kept = list(filter(None, without_overlaps(moved, [])))
    return kept + list(filter(None, without_overlaps([room for room in rooms if room not in observations], kept)))


def _observations(room: Prism, crops: Sequence[TopView]) -> list[Observation]:
    own = [crop for crop in crops if shapely.contains_xy(room.shape, *crop.plan_from_camera[:2, 3])]
    observations = []
    for crop in own:
        scan = crop.scan(room.floor_z, room.ceiling_z)
        near = shapely.dwithin(shapely.points(scan.ends), room.shape.boundary, NEAR_WALL + NEAR_SHARE * scan.ranges)
        observations.append(Observation(crop.evidence, crop.plan_from_camera, near, inside=False))
    return observations


def _along_axes(room: SolvedRoom) -> SolvedRoom | None:
    """The solver turns rooms by a hair; each wall goes back to its axis about its middle."""
    middles = [(ring + np.roll(ring, -1, 0)) / 2 for ring in room.prism.rings]
    outline = tuple(middle[np.arange(len(middle)), np.arange(len(middle)) % 2] for middle in middles)
    if repair(outline) is not outline:
        return None
    return replace(room, prism=replace(room.prism, room_from_plan=np.eye(3), outline=outline))
