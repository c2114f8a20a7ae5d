"""What the keyframes show of a solved room: how much of its floor and walls, and which parts of them are openings.

Every view's classes are projected onto the wall itself, where doors and windows stand still while
misreadings move about. Shapes: P points along the walls, H heights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.evidence import BORDERS, CLOSED_DOOR, DOORWAY, OBJECT, WINDOW
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.top_view import TopView
from polylayout_ros.solver.sharing import SolvedRoom

SPACING = 0.05
HEIGHTS = np.arange(0.1, 3.0, 0.15)
DOOR_HEIGHTS = HEIGHTS < 1.85
WINDOW_HEIGHTS = (HEIGHTS > 1.1) & (HEIGHTS < 1.9)
SEEN_FLOOR_REACH = 10.0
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


def collect_wall_evidence(room: Prism, views: Sequence[TopView]) -> WallEvidence:
    wall, points, outward = _wall_points(room)
    scans = [view.scan(room.floor_z, room.ceiling_z) for view in views]
    classes, (seen, measured) = np.zeros((5, len(points), len(HEIGHTS))), np.zeros((2, len(points)), bool)
    places: dict[tuple[float, ...], Array] = {}
    for view, scan in zip(views, scans, strict=True):
        weight, through, is_sharp = _wall_visibility(view, scan, points, outward)
        shown = np.flatnonzero(weight)
        if not len(shown):
            continue
        projected = _project(view, points[shown], room.floor_z + HEIGHTS)
        # A view from in or near a door describes the next room, and so shows no wall where the door is.
        gone = projected[:, through[shown]].sum(0)
        projected[:, through[shown]] = gone * (np.arange(5) == DOORWAY)[:, None, None]
        classes[:, shown] += projected * weight[shown, None]
        in_view = (projected.sum(0) - projected[OBJECT]).max(1) > 0.5
        seen[shown] |= in_view
        measured[shown] |= in_view & is_sharp[shown]
        is_door = _share(projected[[DOORWAY, CLOSED_DOOR]].sum(0), projected, DOOR_HEIGHTS) > 0.5
        places.setdefault(tuple(np.round(scan.origin / 0.5)), np.zeros(len(points), bool))[shown[is_door]] = True

    visible = classes.sum(0) - classes[OBJECT] + 1e-6
    is_door, is_window = classes[[DOORWAY, CLOSED_DOOR]].sum(0) / visible > 0.5, classes[WINDOW] / visible > 0.5
    sill, top_z = np.where(is_window, HEIGHTS, HEIGHTS[-1]).min(1), (is_window * HEIGHTS).max(1)
    half_step = (HEIGHTS[1] - HEIGHTS[0]) / 2
    return WallEvidence(
        wall,
        points,
        seen,
        _share(classes[DOORWAY], classes, DOOR_HEIGHTS),
        _share(classes[CLOSED_DOOR], classes, DOOR_HEIGHTS),
        ((is_door * HEIGHTS).max(1) + half_step).clip(HEIGHTS[DOOR_HEIGHTS][-1], room.ceiling_z - room.floor_z),
        np.stack([_share(classes[WINDOW], classes, WINDOW_HEIGHTS), sill - half_step, top_z + half_step], axis=1),
        sum(places.values(), np.zeros(len(points), int)),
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


def _wall_visibility(view: TopView, scan: PlanarScan, points: Array, outward: Array) -> tuple[Array, Array, Array]:
    """For each wall point (P,): how well a view shows it, whether it sees past it, and whether it measures it."""
    column, weight, distance = scan.column_at(*points.T)
    squareness = ((points - scan.origin) * outward).sum(1) / distance.clip(1e-6)
    past = (scan.ranges[column] - distance) * squareness
    slack = 0.25 + 2 * np.minimum(scan.sigma[column], 0.1 * distance)
    facing = (scan.normal[column] * outward).sum(1) > 0.3
    found = scan.ends_in_wall[column] & (np.abs(past) < slack) & facing
    through = past > slack + 0.3 * facing
    has_border = view.evidence.scan.precision[list(BORDERS)].max(0) > 0
    is_sharp = has_border[column] & (
        scan.sigma[column] / scan.ranges[column].clip(0.01) * distance * squareness < MEASURABLE_SIGMA
    )
    weight = (weight > 0) * (found | through) * (squareness > 0.15) * squareness**2 / (1 + (distance / 3) ** 2)
    return weight, through, is_sharp


def _project(view: TopView, points: Array, heights: Array) -> Array:
    """The probability of each seen class above each point, (5, P, H); zero outside the image."""
    grid = np.dstack(np.broadcast_arrays(points[:, :1], points[:, 1:], heights))
    plan_from_camera = view.plan_from_camera
    return view.evidence.seen_along((grid - plan_from_camera[:3, 3]) @ plan_from_camera[:3, :3])


def _share(votes: Array, classes: Array, heights: Array) -> Array:
    """Votes (P, H) as a share (P,) of all that was not hidden by furniture. Little in view counts against."""
    visible = (classes.sum(0) - 0.7 * classes[OBJECT])[:, heights].sum(1)
    return votes[:, heights].sum(1) / (visible + 0.02 * heights.sum())


def _seen_floor(room: Prism, scans: list[PlanarScan]) -> shapely.Geometry:
    fans = []
    for scan in scans:
        # A column that ends in a wall has seen the floor up to the solved wall, even if it fell a little short.
        reach = (scan.ranges + scan.ends_in_wall * (0.25 + np.minimum(2 * scan.sigma, 0.1 * scan.ranges))) * (
            scan.weight > 0
        )
        ends = scan.origin + reach.clip(0.01, SEEN_FLOOR_REACH)[:, None] * scan.directions
        fans.append(shapely.Polygon([scan.origin, *ends]).simplify(0.03))
    # Closing fills the slivers between neighbouring fans.
    floor = shapely.union_all(shapely.make_valid(fans)).buffer(0.1, quad_segs=2).buffer(-0.1, quad_segs=2)
    return floor.simplify(0.02).intersection(room.shape).buffer(0)
