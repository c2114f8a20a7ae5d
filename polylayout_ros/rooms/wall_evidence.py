"""What the keyframes show of a solved room: how much of its floor and walls, and which parts of them are openings.

Every view's classes are projected onto the wall itself, where doors and windows stand still while
misreadings move about. Shapes: P points along the walls, H heights.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from scipy import sparse

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.evidence import CLOSED_DOOR, DOORWAY, OBJECT, WINDOW, seen_classes
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.sharing import SolvedRoom

SPACING = 0.05
HEIGHTS = np.arange(0.1, 3.0, 0.15)
DOOR_HEIGHTS = HEIGHTS < 1.85
WINDOW_HEIGHTS = (HEIGHTS > 1.1) & (HEIGHTS < 1.9)
SEEN_FLOOR_REACH = 10.0
WITNESS_SPACING = 0.5  # Metres. Views from one square of this size are one witness.
MEASURABLE_SIGMA = 0.4  # Metres, of one view's distance from a wall.


@dataclass(frozen=True, eq=False)
class WallEvidence:
    """Each array has a row for each of P points, SPACING apart along the walls."""

    wall: Array  # The wall that the point is on.
    points: Array  # (P, 2)
    seen: Array  # Whether any view saw the wall itself here, or saw through where one is drawn.
    doorway: Array  # The share of views, by weight, that saw an open door or no wall at all.
    closed_door: Array  # Likewise.
    door_top: Array  # Metres above the floor.
    window: Array  # (P, 3): the share of views, then the heights of sill and scan.
    witnesses: Array  # How many views from different places saw a door here.
    seen_floor: shapely.Geometry
    measured: Array  # Whether it was `seen` with its foot or top in view, at a range that the camera can measure.

    def measured_stretches(self) -> Array:
        """(N, 2, 2): the first and last point of each run of measured points on one wall."""
        starts = np.flatnonzero(np.diff(np.where(self.measured, self.wall, -1), prepend=-2))
        runs = np.column_stack([starts, np.append(starts[1:], len(self.wall)) - 1])
        return self.points[runs[self.measured[starts]]]


@dataclass(frozen=True, eq=False)
class ObservedRoom:
    solved: SolvedRoom
    wall_evidence: WallEvidence
    storey: int = 0
    label: str | None = None  # From the room labels.
    name: str | None = None  # Given by the user; it wins.
    partitions: Array = field(default_factory=lambda: np.zeros((0, 2, 2)))  # (N, 2, 2) their middle lines.

    @cached_property
    def outward(self) -> Array:
        """(P, 2) at each point of the wall evidence."""
        return outward_normals(self.solved.prism.walls)[self.wall_evidence.wall]


def collect_wall_evidence(room: Prism, views: TopView) -> WallEvidence:
    """From a batch of views."""
    wall, points, outward = _wall_points(room)
    scans = views.scan(room.floor_z, room.ceiling_z)
    view, point, weight, through, is_sharp = _sightings(views, scans, points, outward)
    projected = _project(views, view, points[point], room.floor_z + HEIGHTS)  # (5, H, N)
    # A view from in or near a door describes the next room, and so shows no wall where the door is.
    total = projected.sum(0)
    projected *= ~through
    projected[DOORWAY] += total * through
    by_point = sparse.csr_matrix((weight.astype(np.float32), (point, np.arange(len(point)))), (len(points), len(point)))
    classes = np.array([(by_point @ each.T).T for each in projected], float)  # (5, H, P)

    in_view = (total - projected[OBJECT]).max(0) > 0.5
    seen, measured = (np.bincount(point, each, len(points)) > 0 for each in (in_view, in_view & is_sharp))
    place = scans.places(WITNESS_SPACING)
    shows_door = _shares(projected, DOOR_HEIGHTS)[[DOORWAY, CLOSED_DOOR]].sum(0) > 0.5
    witnessed = np.unique((place[view] * len(points) + point)[shows_door]) % len(points)

    visible = classes.sum(0) - classes[OBJECT] + 1e-6
    is_door, is_window = classes[[DOORWAY, CLOSED_DOOR]].sum(0) / visible > 0.5, classes[WINDOW] / visible > 0.5
    heights, half_step = HEIGHTS[:, None], (HEIGHTS[1] - HEIGHTS[0]) / 2
    sill, top_z = np.where(is_window, heights, HEIGHTS[-1]).min(0), (is_window * heights).max(0)
    doorway, closed_door = _shares(classes, DOOR_HEIGHTS)[[DOORWAY, CLOSED_DOOR]]
    return WallEvidence(
        wall,
        points,
        seen,
        doorway,
        closed_door,
        ((is_door * heights).max(0) + half_step).clip(HEIGHTS[DOOR_HEIGHTS][-1], room.ceiling_z - room.floor_z),
        np.stack([_shares(classes, WINDOW_HEIGHTS)[WINDOW], sill - half_step, top_z + half_step], axis=1),
        np.bincount(witnessed, minlength=len(points)),
        _seen_floor(room, scans),
        measured,
    )


def _wall_points(room: Prism) -> tuple[Array, Array, Array]:
    """Each point's wall (P,), position (P, 2) and outward direction (P, 2)."""
    start, span = room.walls[:, 0], np.diff(room.walls, axis=1)[:, 0]
    length = np.linalg.norm(span, axis=1)
    counts = np.maximum(np.round(length / SPACING), 1).astype(int)
    wall = np.repeat(np.arange(len(counts)), counts)
    share = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    return wall, start[wall] + share[:, None] * span[wall], outward_normals(room.walls)[wall]


def _sightings(views: TopView, scans: PlanarScan, points: Array, outward: Array) -> tuple[Array, ...]:
    """Each time that a view shows a wall point: the two, how well, if it sees past it, and if it measures it."""
    column, weight, distance = scans.column_at(*points.T)
    standoff = (points * outward).sum(1) - scans.origin @ outward.T
    view, point = ahead = np.nonzero((weight > 0) & (standoff > 0.15 * distance.clip(1e-6)))
    column, distance, standoff = column[ahead], distance[ahead], standoff[ahead]
    ranges, sigma, squareness = scans.ranges.take(column), scans.sigma.take(column), standoff / distance.clip(1e-6)
    past, slack = (ranges - distance) * squareness, 0.25 + 2 * np.minimum(sigma, 0.1 * distance)
    facing = np.einsum("nk,nk->n", scans.normal.reshape(-1, 2).take(column, 0), outward.take(point, 0)) > 0.3
    found = scans.ends_in_wall.take(column) & (np.abs(past) < slack) & facing
    through = past > slack + 0.3 * facing
    is_sharp = views.has_border.take(column) & (sigma / ranges.clip(0.01) * standoff < MEASURABLE_SIGMA)
    weight, shown = squareness**2 / (1 + (distance / 3) ** 2), np.flatnonzero(found | through)
    return tuple(each[shown] for each in (view, point, weight, through, is_sharp))


def _project(views: TopView, view: Array, points: Array, heights: Array) -> Array:
    """The probability of each seen class above each point (N, 2) in its view (N,), as (5, H, N)."""
    poses = views.plan_from_camera[view, :3]
    arms = np.column_stack([points, np.full(len(points), heights[0])]) - poses[:, :, 3]
    lowest = np.einsum("nk,nkj->jn", arms, poses[:, :, :3]).astype(np.float32, order="C")
    up = poses[:, 2, :3].T.astype(np.float32, order="C")
    rays = lowest[:, None] + (heights - heights[0]).astype(np.float32)[:, None] * up[:, None]
    return seen_classes(views.evidence, np.bincount(view, minlength=len(views.evidence)).tolist(), rays)


def _shares(classes: Array, heights: Array) -> Array:
    """Classes (5, H, N) as shares (5, N) of what furniture did not hide at some heights. Little in view counts less."""
    votes = heights.astype(classes.dtype) @ classes
    return votes / (votes.sum(0) - 0.7 * votes[OBJECT] + 0.02 * heights.sum())


def _seen_floor(room: Prism, scans: PlanarScan) -> shapely.Geometry:
    # A column that ends in a wall has seen the floor up to the solved wall, even if it fell a little short.
    reach = scans.ranges + scans.ends_in_wall * (0.25 + np.minimum(2 * scans.sigma, 0.1 * scans.ranges))
    arms = (reach * (scans.weight > 0)).clip(0.01, SEEN_FLOOR_REACH)[..., None] * scans.directions
    fans = shapely.simplify(shapely.polygons(scans.origin[:, None] + np.pad(arms, ((0, 0), (1, 0), (0, 0)))), 0.03)
    # Closing fills the slivers between neighbouring fans.
    floor = shapely.union_all(shapely.make_valid(fans)).buffer(0.1, quad_segs=2).buffer(-0.1, quad_segs=2)
    return floor.simplify(0.02).intersection(room.shape).buffer(0)
