"""Notices walls and doors that have come or gone.

The floor is the witness: it now ends at a wall where it was seen to go on, or the other way round. Views are compared
with keyframes from about the same spot, since the network repeats its errors there. Shapes: V views, P points.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_opening

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.priors import WIDEST_DOOR
from polylayout_ros.mapping.changes.forgetting import forget
from polylayout_ros.mapping.changes.places import NARROWEST, OPEN_FLOOR, WALL, Places
from polylayout_ros.mapping.checks.agreement import SAME_WALL, SPAN
from polylayout_ros.mapping.checks.recent import RecentView, heights_of, median_heights_of, sights_of, top_views_of
from polylayout_ros.mapping.floor_scans import planar_floor_scan
from polylayout_ros.mapping.relocalisation import keyframes_near, verdict, votes_on_map
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.tracking.keyframes import Keyframe
from polylayout_ros.mapping.views import View, renew_keyframe
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.solver.mounts import rounded

WITNESSES = 3  # By so many must the views that show a change outnumber those that deny it.
SWEEP = 8  # So many views in a row differ only by the network's noise.
LEAST_WEIGHT = 0.3
MOST_SUSPECTS = 48


@dataclass(eq=False)
class _Suspect:
    """A view that contradicts older keyframes."""

    recent: RecentView
    number: int  # Of its pose.
    floor_z: float
    places: Places
    shows: Array  # (P,) WALL or OPEN_FLOOR.
    lead: Array  # (P,) the views around it that agree, less those that do not; 0 for good once it is settled.

    @property
    def row(self) -> int:
        return self.recent.placed.row


class ChangeWatch:
    def __init__(self) -> None:
        self._recent: deque[RecentView] = deque(maxlen=2 * SPAN)
        self._suspects: deque[_Suspect] = deque(maxlen=MOST_SUSPECTS)
        self._sweep: deque[PlanarScan] = deque(maxlen=SWEEP)
        self._floors: dict[tuple[Keyframe, bytes], PlanarScan] = {}
        self._votes: dict[tuple[RecentView, int], Array] = {}

    def offer(self, view: View, number: int, state: MapState) -> None:
        """A robot's view that the map has taken, at the pose with that number."""
        self._recent.append(RecentView(view))
        if (floor_z := view.floor_scan.floor_z) is None:
            floor_z = round(heights_of(list(self._recent)[-SWEEP:], state)[0], 2)
        scan = planar_floor_scan(view.floor_scan, state.mounts, floor_z)
        for suspect in self._suspects:
            suspect.lead += (suspect.lead > 0) * suspect.shows * suspect.places.shown_by(scan)
        self._sweep.append(scan)
        before = self._recent[-len(self._sweep)].placed.row
        near = keyframes_near(state, view.plan_from_camera, state.history.storey)
        near = [number for number in near if state.keyframes[number].floor_scan]
        if ((rows := state.history.rows[near]) < before).any():
            places, shows = _contradictions(scan, self._floors_of(near, floor_z, state), rows, before)
            if len(shows):
                lead = np.sum([shows * places.shown_by(each) for each in self._sweep], axis=0).clip(1)
                self._suspects.append(_Suspect(self._recent[-1], number, floor_z, places, shows, lead))

    def offer_keyframes(self, state: MapState, first: int) -> None:
        """Those from a number on, which were held apart until they fitted the map."""
        for number, keyframe in state.keyframes.items():
            if number >= first and keyframe.sensor is not None and state.storey_of(number) == state.history.storey:
                self.offer(
                    View(keyframe, state.history.poses[number], state.keyframe_scan(number), None), number, state
                )

    def review(self, state: MapState) -> bool:
        """Put into the map each change that has enough witnesses. Returns whether there was any.

        A wrong pose moves every wall, and a change only some. So the views since a change must fit the map.
        """
        ripe, has_changed = [suspect for suspect in self._suspects if suspect.lead.max() >= WITNESSES], False
        votes = self._votes_since(ripe[0].row, state) if ripe else {}
        for suspect in ripe:
            if (fits := verdict(vote for view, vote in votes.items() if view.placed.row >= suspect.row)) is not None:
                is_sure = suspect.lead >= WITNESSES
                suspect.lead[is_sure] = 0
                if fits:
                    self._accept(suspect, is_sure, state)
                    has_changed = True
        self._suspects = deque((each for each in self._suspects if each.lead.any()), MOST_SUSPECTS)
        return has_changed

    def _floors_of(self, numbers: list[int], floor_z: float, state: MapState) -> list[PlanarScan]:
        """Of keyframes. The next view will want much the same ones."""
        mounts = rounded(state.mounts)
        keys = {(state.keyframes[n], np.append(mounts, floor_z).tobytes()): n for n in numbers}
        self._floors = {
            key: self._floors.get(key) or planar_floor_scan(state.keyframe_scan(n), mounts, floor_z)
            for key, n in keys.items()
        }
        return list(self._floors.values())

    def _votes_since(self, row: int, state: MapState) -> dict[RecentView, Array]:
        """Of the recent views from a row on, by the keyframes from before it."""
        views = [view for view in self._recent if view.placed.row >= row]
        if new := [view for view in views if (view, row) not in self._votes]:
            votes = votes_on_map(top_views_of(new, state), state, median_heights_of(views, state), row)
            self._votes |= zip(((view, row) for view in new), votes, strict=True)
        self._votes = {(view, row): self._votes[view, row] for view in views}
        return {view: vote for (view, _), vote in self._votes.items()}

    def _accept(self, suspect: _Suspect, is_sure: Array, state: MapState) -> None:
        places, shows = self._with_rest_of_wall(suspect.places.subset(is_sure), suspect.shows[is_sure], state)
        forget(state, places, shows, suspect.row, suspect.floor_z)
        for other in self._suspects:
            if other.number in state.outdated and other.row > state.history.rows[other.number]:
                renew_keyframe(state, other.number, other.recent.view)

    def _with_rest_of_wall(self, places: Places, shows: Array, state: MapState) -> tuple[Places, Array]:
        """A wall that has gone takes its doors with it, and a new one goes on behind furniture."""
        steps = np.arange(-2 * WIDEST_DOOR, 2 * WIDEST_DOOR, SAME_WALL)
        along = places.points[:, None] + steps[:, None] * (places.normals[:, None, ::-1] * [1, -1])
        beside = Places(along.reshape(-1, 2), *(values.repeat(len(steps), axis=0) for values in places[1:]))
        sights = sights_of([each.recent for each in self._suspects], state)
        is_open, is_wall = (
            np.any([beside.shown_by(scan) == what for scan in scans], axis=0)
            for what, scans in ((OPEN_FLOOR, [each.floor for each in sights]), (WALL, [each.walls for each in sights]))
        )
        same = shows.repeat(len(steps))
        rest = np.flatnonzero(is_open.astype(int) * OPEN_FLOOR + is_wall * WALL == same)
        rest = rest[np.unique(np.round(beside.points[rest] / (SAME_WALL / 2)), axis=0, return_index=True)[1]]
        return Places(*map(np.concatenate, zip(places, beside.subset(rest), strict=True))), np.r_[shows, same[rest]]


def _contradictions(scan: PlanarScan, others: list[PlanarScan], rows: Array, before: int) -> tuple[Places, Array]:
    """The places at which a scan shows something new, and what it shows.

    Of the `others`, whose rows of the trajectory are `rows` (V,), some from `before` a row must show the opposite.
    Any that agrees must be later than them all.
    """
    scans = [scan, *(other for other, row in zip(others, rows, strict=True) if row < before)]
    is_wall = np.concatenate([each.ends_in_wall & (each.weight > LEAST_WEIGHT) for each in scans])
    places = Places.of(*scans)
    shows = places.shown_by(scan) * is_wall
    shows[len(scan.ranges) :] = shows[len(scan.ranges) :].clip(None, 0)
    shown = places.subset(shows != 0)
    said = np.zeros((len(others), len(shows)), int)
    said[:, shows != 0] = [shown.shown_by(other) * shows[shows != 0] for other in others]
    last_denial = np.where(said < 0, rows[:, None], -1).max(0)
    first_assent = np.where(said > 0, rows[:, None], before).min(0, initial=before)
    is_new = binary_opening((said < 0).any(0) & (last_denial < first_assent), np.ones(NARROWEST))
    return places.subset(is_new), shows[is_new]
