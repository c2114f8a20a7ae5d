"""The last word on overlaps: the solver pushes rooms apart, and whatever it could not is cut away here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.priors import SMALLEST_ROOM_M2, THINNEST_WALL
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.topology import simplify

SLIVER = 0.01


def without_overlaps(rooms: Sequence[SolvedRoom], settled: Sequence[SolvedRoom]) -> list[SolvedRoom | None]:
    """Smaller rooms, which are seen from nearer, keep their shape. None stands for a room of which nothing is left."""
    kept = [room.prism.shape for room in settled]
    result: list[SolvedRoom | None] = [None] * len(rooms)
    for index in np.argsort([room.prism.shape.area for room in rooms]):
        result[index] = room = _cut(rooms[index], kept)
        if room:
            kept.append(room.prism.shape)
    return result


def _cut(room: SolvedRoom, others: list[shapely.Polygon]) -> SolvedRoom | None:
    prism, shape = room.prism, room.prism.shape
    clashing = [other for other in others if other.intersects(shape)]
    if not clashing:
        return room if shape.area > SMALLEST_ROOM_M2 else None
    if prism.slanted:
        rest = shape.difference(shapely.union_all(clashing).buffer(THINNEST_WALL, join_style="mitre"))
        return room.reshaped(prism.with_shape(manhattan.largest_piece(rest))) if rest.area > SMALLEST_ROOM_M2 else None
    rest = own = manhattan.to_polygon(prism.outline)
    for other in clashing:
        turned = shapely.transform(other, lambda points: points @ prism.room_from_plan[:2, :2].T)
        for part in shapely.get_parts(turned.buffer(THINNEST_WALL, join_style="mitre").intersection(own)):
            rest = rest.difference(_squared(part))
    if rest.area <= SMALLEST_ROOM_M2:
        return None
    outline = manhattan.from_polygon(rest)
    tidied = tuple(simplify(ring, np.ones(len(ring), bool), SLIVER) for ring in outline)
    neat = replace(prism, outline=tidied)
    cut = (
        neat
        if neat.shape.is_valid and not any(map(neat.shape.intersects, clashing))
        else replace(prism, outline=outline)
    )
    return room.reshaped(cut)


def _squared(part: shapely.Geometry) -> shapely.Geometry:
    """An axis-aligned shape that covers the part, as boxes between the x of its corners."""
    if part.area == 0:
        return shapely.Polygon()
    _, bottom, _, top = part.bounds
    xs = np.unique(shapely.get_coordinates(part)[:, 0])
    strips = shapely.get_parts(shapely.intersection(part, shapely.box(xs[:-1], bottom, xs[1:], top)))
    return shapely.union_all(shapely.envelope(strips[shapely.area(strips) > 0]))
