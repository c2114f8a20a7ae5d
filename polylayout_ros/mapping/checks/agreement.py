"""How well the scans of a drive agree with one another, and where that stops. Points are complex numbers here.

Two things contradict a wall, and ordinary rooms hardly ever give either: a wall in its place that is not square to it,
and floor seen beyond it. Shapes: V views, C columns of which K are compared.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.polar import polar
from polylayout_ros.perception.evidence import CEILING_BORDER, CLOSED_DOOR, DOORWAY, FLOOR_BORDER, WINDOW, Evidence
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.solver.orientation import quarter_wrapped

COMPARED = np.s_[2::4]
SAME_WALL, BEYOND_WALL = 0.15, 0.3  # Metres, besides the deviations.
SAME_HEADING, SQUARE = np.radians([8, 12])
SURE_NORMAL, FEWEST_COLUMNS = 0.8, 4
OPENING = 0.3  # The share of a column that makes it one.
NEXT_ROOM = 1.5  # Floor that ends so many times as far off as the room does was seen through its door.
SPAN = 16  # Views on either side of a break that are compared.
FEWEST_VIEWS = 3
SAME_FOOT, FOOT_SHARE = 0.1, 0.03  # Metres, and a share of the range.
NEAR = 0.25  # The log of the ratio of two ranges.
# Floor scans go through doors and guess nothing, so they count for more. Fitted on generated drives.
FOOT_WEIGHT, THROUGH_WEIGHT = 2.0, 6.0
BREAK = 1.2  # Whole images' worth of contradictions.


@dataclass(frozen=True, eq=False)
class Sight:
    """One view from above."""

    walls: PlanarScan  # Each normal is square to `heading`.
    floor: PlanarScan
    heading: float  # Of the walls in view, up to quarter turns; NaN if there are too few.

    @classmethod
    def of(cls, evidence: Evidence, scan: PlanarScan, floor: PlanarScan) -> "Sight":
        rays, normal = evidence.scan.rays, scan.normal @ [1, 1j]
        shares = np.linspace(0.05, 0.6, 6)[:, None, None]
        seen = evidence.seen_along(rays[FLOOR_BORDER] + shares * (rays[CEILING_BORDER] - rays[FLOOR_BORDER])).mean(1)
        # The network closes a doorway or not, depending on which room it takes the camera to be in.
        weight = scan.weight**0.25 * scan.ends_in_wall * (np.abs(normal) > SURE_NORMAL) * (seen[DOORWAY] < OPENING)
        heading = np.angle(weight @ normal**4) / 4
        off = quarter_wrapped(np.angle(normal) - heading)
        weight, normal = weight * (np.abs(off) < SQUARE), np.exp(1j * (np.angle(normal) - off))
        walls = replace(scan, weight=weight, normal=np.column_stack([normal.real, normal.imag]))
        # Floor that ends at a door or at glass may well be seen to go on later.
        may_open, wall_range = (
            np.interp(floor.azimuth, scan.azimuth, values, period=2 * np.pi)
            for values in (seen[[DOORWAY, WINDOW, CLOSED_DOOR]].sum(0), scan.ranges)
        )
        is_solid = (may_open < OPENING) | (floor.ranges > NEXT_ROOM * wall_range)
        floor = replace(floor, ends_in_wall=floor.ends_in_wall & is_solid)
        return cls(walls, floor, float(heading) if weight.sum() > FEWEST_COLUMNS else np.nan)


class Agreement(NamedTuple):
    """In whole images' worth of columns."""

    agreed: float = 0.0
    contradicted: float = 0.0

    @classmethod
    def total(cls, parts: Iterable["Agreement"]) -> "Agreement":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def doubt(self) -> float:
        return self.contradicted - self.agreed

    @property
    def share(self) -> float | None:
        return self.agreed / sum(self) if sum(self) else None


class Comparison:
    """Of every view with every other."""

    def __init__(self, sights: Sequence[Sight], share: float) -> None:
        """Two views' walls may differ by a `share` of the way between their cameras."""
        walls, floors = _Stack.of([sight.walls for sight in sights]), _Stack.of([sight.floor for sight in sights])
        slack = share * np.abs(walls.origin[:, None] - walls.origin)[..., None]

        def own(values: Array) -> Array:
            return values[:, None, COMPARED]

        arm, other, in_view = walls.looking_at(walls.ends)
        faces_both = (arm / own(walls.normal)).real > 0
        weight = np.minimum(own(walls.weight), walls.weight[other]) * in_view * faces_both
        gap = ((walls.ends[other] - own(walls.ends)) / walls.normal[other]).real
        turn = np.angle(walls.normal[other] / own(walls.normal))
        is_there = np.abs(gap) < SAME_WALL + np.hypot(own(walls.sigma), walls.sigma[other]) + slack
        is_near = np.abs(np.log(np.abs(arm).clip(1e-3) / walls.ranges[other].clip(1e-3))) < NEAR
        self._agrees = weight * is_there * (np.abs(turn) < SAME_HEADING)
        self._askew = weight * is_near * (np.abs(quarter_wrapped(turn)) > SAME_HEADING)

        arm, other, in_view = floors.looking_at(floors.ends)
        clear = minimum_filter1d((floors.ranges - 2 * floors.sigma) * (floors.weight > 0), 5, axis=1)
        is_passed = clear[other] > np.abs(arm) + BEYOND_WALL + 2 * own(floors.sigma) + slack
        is_at_foot = np.abs(np.abs(arm) - floors.ranges[other]) < SAME_FOOT + FOOT_SHARE * np.abs(arm)
        weight = np.sqrt(floors.weight) * floors.ends_in_wall
        self._through = THROUGH_WEIGHT * own(weight) * in_view * is_passed
        self._same_foot = FOOT_WEIGHT * np.minimum(own(weight), weight[other]) * in_view * is_at_foot

        headings = np.array([sight.heading for sight in sights])
        self._same_heading = np.abs(quarter_wrapped(headings[:, None] - headings)) < SAME_HEADING

    def across(self, cut: int) -> Agreement:
        """Between the views just before one, and those from it on."""
        before, after = np.s_[max(0, cut - SPAN) : cut], np.s_[cut : cut + SPAN]
        return Agreement(*(np.add(self._between(before, after), self._between(after, before)) / 2).tolist())

    def with_earlier(self, view: int) -> Agreement:
        return self._between(np.s_[view : view + 1], np.s_[max(0, view - SPAN) : view])

    def _between(self, views: slice, others: slice) -> Agreement:
        """What the `others` make of the walls of some views. One that agrees is enough."""
        parts = self._agrees, self._same_foot, self._askew, self._through
        agrees, same_foot, askew, through = (each[views, others].max(1) for each in parts)
        # A slanted wall gives a heading that comes and goes. After a slip, the old one is gone for good.
        is_new = (1 - 4 * self._same_heading[views, others].mean(1, keepdims=True)).clip(0)
        contradicted = (agrees == 0) * (askew * is_new + through)
        return Agreement(float((agrees + same_foot).mean(1).sum()), float(contradicted.mean(1).sum()))

    def find_break(self, first: int) -> int | None:
        """The earliest view, from the `first` on, that may be from after the poses went wrong, if they did."""
        cuts = range(first, len(self._agrees) - FEWEST_VIEWS + 1)
        doubts = np.array([self.across(cut).doubt for cut in cuts])
        return cuts[int(np.argmax(doubts > 0.7 * doubts.max()))] if doubts.max(initial=0) > BREAK else None


class _Stack(NamedTuple):
    """Planar scans as arrays (V, C)."""

    origin: Array  # (V,)
    azimuth: Array
    ranges: Array
    sigma: Array
    ends_in_wall: Array
    normal: Array
    weight: Array
    ends: Array

    @classmethod
    def of(cls, scans: Sequence[PlanarScan]) -> "_Stack":
        fields = {name: np.array([getattr(scan, name) for scan in scans]) for name in cls._fields}
        return cls(**fields | {name: fields[name] @ [1, 1j] for name in ("origin", "normal", "ends")})

    def looking_at(self, ends: Array) -> tuple[Array, tuple[Array, Array], Array]:
        """For each view's points (V, C) in each other view, as (V, V, K): the ray, its column, and if it is in view."""
        arm = ends[:, None, COMPARED] - self.origin[:, None]
        first, last = self.azimuth[:, :1], self.azimuth[:, -1:]
        column, in_view, _ = polar(arm.real, arm.imag, first, last, self.azimuth.shape[1])
        return arm, (np.arange(len(first))[:, None], column), in_view
