"""The solver moves each wall onto the crops' evidence, which has the ceiling's border where the floor's is hidden."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.mapping.overlaps import without_overlaps
from polylayout_ros.solver.orientation import Mounts
from polylayout_ros.solver.packing import Sight
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.solve import Context, solve
from polylayout_ros.solver.topology import repair
from polylayout_ros.solver.topview import sweeps_of

NEAR_WALL, NEAR_SHARE = 0.5, 0.1  # A slice that ends within these metres and this share of its length is the room's.


def polish(rooms: list[SolvedRoom], crops: Sequence[Sight]) -> list[SolvedRoom]:
    """Crops are in the plan's frame. A room that has no camera in it only gives way to the others."""
    sights = {room: own for room in rooms if (own := _sights(room.prism, crops))}
    if not sights:
        return rooms
    solved = solve(
        [room.prism for room in sights], list(sights.values()), SolverSettings(), Context(floor_is_known=True)
    )[0]
    moved = [_along_axes(room) or start for start, room in zip(sights, solved, strict=True)]
    kept = list(filter(None, without_overlaps(moved, [])))
    return kept + list(filter(None, without_overlaps([room for room in rooms if room not in sights], kept)))


def _sights(room: Prism, crops: Sequence[Sight]) -> list[Sight]:
    own = [crop for crop in crops if shapely.contains_xy(room.shape, *crop.plan_from_camera[:2, 3])]
    return [
        replace(
            crop,
            columns=shapely.dwithin(shapely.points(top.ends), room.shape.boundary, NEAR_WALL + NEAR_SHARE * top.reach),
            inside=False,
        )
        for crop, top in zip(own, sweeps_of(own, Mounts.exact(), room.floor_z, room.ceiling_z), strict=True)
    ]


def _along_axes(room: SolvedRoom) -> SolvedRoom | None:
    """The solver turns rooms by a hair; each wall goes back to its axis about its middle."""
    middles = [(ring + np.roll(ring, -1, 0)) / 2 for ring in room.prism.rings]
    outline = tuple(middle[np.arange(len(middle)), np.arange(len(middle)) % 2] for middle in middles)
    if repair(outline) is not outline:
        return None
    return replace(room, prism=replace(room.prism, room_from_plan=np.eye(3), outline=outline))
