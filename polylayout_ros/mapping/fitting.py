"""From keyframes to solved rooms: top view, segmentation, first polygons, joint solve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.mapping.doorways import past_doorways
from polylayout_ros.mapping.overlaps import without_overlaps
from polylayout_ros.mapping.segmentation import NOBODY, Segmentation, segment
from polylayout_ros.solver import sharing, starts
from polylayout_ros.solver.carving import carve
from polylayout_ros.solver.levels import check_floor, guess_ceilings, guess_floor
from polylayout_ros.solver.orientation import Mounts, common_yaw, view_yaws
from polylayout_ros.solver.packing import Sight
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.solve import Context, solve
from polylayout_ros.solver.topview import Sweep, sweeps_of, weighted_median

STANDING_MARGIN = 0.2  # A camera nearer than this to a room's edge may as well be in its door.
WARM_START_REACH = 0.1
FEWEST_SLICES = 4


@dataclass(frozen=True, eq=False)
class Fit:
    solved: SolvedRoom
    label: str | None
    slices: dict[int, Array]  # By the index of each view that sees this room: which slices (C,) do.


@dataclass(frozen=True)
class Hints:
    labels: Sequence[str | None]  # The room that each camera stands in, where the user has said.
    areas: dict[str, shapely.Geometry]  # Outlines of rooms, where the user has drawn them.
    floor_z: float | None = None
    earlier: Sequence[Prism] = ()  # The last solution for these rooms.


def fit_rooms(views: list[Sight], hints: Hints, settings: SolverSettings, context: Context) -> tuple[list[Fit], Mounts]:
    """Find and solve the rooms that some views see, other than the context's settled ones."""
    yaws, yaw_weights, mounts = view_yaws(views, context.mounts)
    # The height's error is known only from earlier solves. Without it, rooms do not depend on when those were made.
    mounts = replace(mounts, value=mounts.value * [1, 1, 0])
    known = [*hints.earlier, *(room.prism for room in context.settled)]
    floor_z = guess_floor(views, mounts, known) if hints.floor_z is None else hints.floor_z
    check_floor(views, floor_z)
    ceilings = guess_ceilings(views, mounts, floor_z)
    settled = shapely.union_all([room.prism.shape for room in context.settled])
    shapely.prepare(settled)
    sweeps = [
        replace(top, weight=top.weight * ~shapely.contains_xy(settled, *top.at(0.8).T))
        for top in sweeps_of(views, mounts, floor_z, ceilings)
    ]
    sweeps = past_doorways(sweeps)
    found = segment(sweeps, common_yaw(yaws, yaw_weights), hints.labels, hints.areas)

    share = np.array([(found.slices == room).mean(1) for room in range(len(found.labels))])
    room_yaws = _shared_yaws(yaws, share * yaw_weights, settings, context.settled)
    prisms, members, labels = [], [], []
    for room, label in enumerate(found.labels):
        blank = Prism(yaw_rotation(-room_yaws[room]), (), floor_z, weighted_median(ceilings, share[room]))
        pieces = _starts(blank, sweeps, found, room, settled, settings)
        for prism, slices in zip(pieces, _divide(pieces, sweeps, found.slices == room), strict=True):
            if slices:
                prisms.append(_warmed(prism, hints.earlier))
                members.append(slices)
                labels.append(label)
    if not prisms:
        return [], mounts
    sights = [_sights(prism, slices, views) for prism, slices in zip(prisms, members, strict=True)]
    solved, mounts = solve(prisms, sights, settings, replace(context, mounts=mounts))
    kept = without_overlaps(solved, context.settled) if settings.separate_rooms else solved
    return [Fit(room, label, own) for room, label, own in zip(kept, labels, members, strict=True) if room], mounts


def _shared_yaws(yaws: Array, weights: Array, settings: SolverSettings, settled: Sequence[SolvedRoom]) -> Array:
    """Each room's heading, from those of the views (V,) and their weights for each room (R, V)."""
    values = [common_yaw(yaws, own) for own in weights] + [room.prism.yaw for room in settled]
    information = [*(weights.sum(1) / np.radians(1) ** 2), *(room.information[sharing.ORIENTATION] for room in settled)]
    return sharing.group(np.array(values), np.array(information), sharing.ORIENTATION, settings.sharing)[1]


def _starts(
    blank: Prism,
    sweeps: list[Sweep],
    found: Segmentation,
    room: int,
    settled: shapely.Geometry,
    settings: SolverSettings,
) -> list[Prism]:
    """First outlines for `blank`: one for each separate part of the room that a camera has been in."""
    own = [replace(top, weight=top.weight * (slices == room)) for top, slices in zip(sweeps, found.slices, strict=True)]
    own = [top for top in own if top.weight.any()]
    cameras = np.array([top.origin for top in own]).reshape(-1, 2)
    cameras = cameras[(found.owner_at(cameras) == room) & ~shapely.contains_xy(settled, *cameras.T)]
    if not len(cameras):
        return []
    turn = blank.room_from_plan[:2, :2]
    if settings.start != "evidence":
        outline = starts.FROM_CAMERAS[settings.start](cameras @ turn.T)
        return [replace(blank, outline=outline, ceiling_z=max(blank.ceiling_z, blank.floor_z + starts.HULL_MARGIN))]

    def taken(points: Array) -> Array:
        points = points @ turn
        return ~np.isin(found.owner_at(points), [room, NOBODY]) | shapely.contains_xy(settled, *points.T).T

    pieces = [replace(blank, outline=outline) for outline in carve([top.turned(blank.yaw) for top in own], taken)]
    visited = [piece for piece in pieces if shapely.contains_xy(piece.shape, *cameras.T).any()]
    return visited or pieces[: found.labels[room] is not None]


def _divide(pieces: list[Prism], sweeps: list[Sweep], slices: Array) -> list[dict[int, Array]]:
    """Give each of a room's slices (V, C) to the piece that it ends nearest to."""
    slices = slices & np.array([top.weight > 0 for top in sweeps])
    nearest = np.zeros(slices.shape, int)
    if len(pieces) > 1:
        ends = shapely.points([top.at(0.9) for top in sweeps])
        nearest = np.argmin([shapely.distance(piece.shape, ends) for piece in pieces], axis=0)
    return [
        {view: own for view, own in enumerate(slices & (nearest == piece)) if own.sum() >= FEWEST_SLICES}
        for piece in range(len(pieces))
    ]


def _warmed(room: Prism, earlier: Sequence[Prism]) -> Prism:
    """Where the last solution has the same wall, start from there: the raster is much coarser."""
    if not earlier:
        return room
    known = np.concatenate([prism.walls for prism in earlier]) @ room.room_from_plan[:2, :2].T
    outline = []
    for ring in room.outline:
        corners = manhattan.corners(ring)
        distance = np.abs(np.stack([corners, np.roll(corners, -1, 0)], 1)[:, None] - known).max((2, 3))
        same = known[distance.argmin(1)].mean(1)[np.arange(len(ring)), np.arange(len(ring)) % 2]
        outline.append(np.where(distance.min(1) < WARM_START_REACH, same, ring))
    return replace(room, outline=tuple(outline)) if manhattan.to_polygon(tuple(outline)).is_valid else room


def _sights(room: Prism, slices: dict[int, Array], views: list[Sight]) -> list[Sight]:
    core = room.shape.buffer(-STANDING_MARGIN, join_style="mitre")
    return [
        replace(views[v], columns=columns, inside=bool(shapely.contains_xy(core, *views[v].plan_from_camera[:2, 3])))
        for v, columns in slices.items()
    ]
