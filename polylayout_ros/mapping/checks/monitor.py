"""Watches a robot's views as they come, and decides which of them the map may have.

A view goes into the map at once, and is taken back if later ones show a fault. While a fault lasts, views are held
here instead.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import heading
from polylayout_ros.mapping.calibration.calibrator import Calibrator, apply_estimate
from polylayout_ros.mapping.checks.agreement import BREAK, FEWEST_VIEWS, SPAN, Agreement, Comparison
from polylayout_ros.mapping.checks.faults import FROZEN, SLIPPED, Fault, Turns, height_fault, is_frozen, mount_fault
from polylayout_ros.mapping.checks.recent import RecentView, median_heights_of, sights_of, top_views_of
from polylayout_ros.mapping.relocalisation import verdict, votes_on_map
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.mapping.state import MapState
from polylayout_ros.mapping.tracking.trajectory import NO_STOREY
from polylayout_ros.mapping.views import View, add_view, take_back

ROBOT = None  # In place of a camera's name, for a fault of the poses.
FITTED_VIEWS = 10  # After a slip, the last so many must fit the map.
FEWEST_BEFORE = SPAN // 2  # Views before a slip. Fewer may all be misread, and later ones outvote them anyway.
MOST_HELD = 200
# Shares of the way between two cameras by which their walls may differ: for drift; and for an unknown yaw and height.
SLACK, UNCALIBRATED_SLACK = 0.1, 0.3


class Check(Enum):
    MOVEMENT = auto()  # The image changes when the pose does.
    TURNS = auto()  # The walls keep their heading as the robot turns.
    SCALE = auto()  # The floor is about as far down as the network thinks.
    PARALLAX = auto()  # The camera travels as the poses say.
    WALLS = auto()  # Each view sees the walls where the last ones did.


class LeftOut(NamedTuple):
    """A stretch of the drive that added nothing, in seconds from its first view."""

    fault: Fault
    check: Check
    start: float
    end: float | None = None  # None while it lasts.

    def __str__(self) -> str:
        until = "on" if self.end is None else f"to {self.end:.0f} s"
        return f"from {self.start:.0f} s {until}, {self.fault.advice}"


@dataclass
class _Slip:
    before: list[RecentView]
    after: list[RecentView]  # In the map frame as it is now.
    has_jumped: bool = False


class Monitor:
    def __init__(self, settings: Settings, state: MapState) -> None:
        self.faults: dict[str | None, LeftOut] = {}  # Those that last, by camera or ROBOT.
        self.past_faults: list[LeftOut] = []
        self.recent_agreement, self.agreement = Agreement(), Agreement()  # The second is of the whole drive.
        self.edits = 0  # How often views have been taken back, or given back.
        self._settings, self._calibrator = settings, Calibrator()
        self._first_row = state.history.trajectory.count
        self._first_stamp: float | None = None
        self._seconds = 0.0  # From there to the last view.
        self._views: list[RecentView] = []
        self._new: set[RecentView] = set()  # Since the last review.
        self._first_cut = FEWEST_BEFORE
        self._last_views: dict[str, RecentView] = {}  # By camera.
        self._passed: set[tuple[str | None, Check]] = set()
        self._slip = _Slip([], [])

    @property
    def trusts_path(self) -> bool:
        """While no camera agrees with the poses, nothing vouches for them."""
        return ROBOT not in self.faults and not (self.faults and self.faults.keys() >= self._last_views.keys())

    @property
    def held(self) -> list[RecentView]:
        return [view for view in self._views if view.is_held]

    def offer(self, offered: View, state: MapState) -> bool:
        """Add a view to the map, unless there is a fault. Returns whether it was added."""
        view = RecentView(offered)
        sensor, last, self._seconds = view.sensor, self._last_views.get(view.sensor), self._seconds_at(view)
        self._last_views[sensor] = view
        if last is not None and (frozen := is_frozen(last.capture, view.capture)) is not None:
            if frozen:
                self._fail(sensor, Check.MOVEMENT, FROZEN, state, last)
            else:
                self._pass(sensor, Check.MOVEMENT)
        view.is_held = self._is_barred(sensor)
        if not view.is_held:
            view.replaced = add_view(state, offered, self._settings.keyframes.travel)
        elif sensor not in self.faults and len(self._slip.after) < MOST_HELD:
            self._slip.after.append(view)
        self._views.append(view)
        self._new.add(view)
        self._calibrator.count(sensor)
        return not view.is_held

    def note_jump(self, new_from_old: Array, state: MapState) -> bool:
        """The map frame has jumped. Returns whether the past should follow, which it must not after a slip."""
        self.review(state)
        self.forget_views()
        self._last_views = {sensor: view.moved(new_from_old) for sensor, view in self._last_views.items()}
        if ROBOT not in self.faults:
            return True
        self._slip = _Slip(self._slip.before, [view.moved(new_from_old) for view in self._slip.after], True)
        if self._doubt_at_slip(state) < 0:
            self._pass(ROBOT, Check.WALLS)
        return False

    def forget_views(self) -> None:
        """For when the next views cannot be compared with the last."""
        self._views, self._first_cut = [], FEWEST_BEFORE

    def review(self, state: MapState) -> None:
        """Check the views that have come since the last time."""
        if not self._new:
            return
        for sensor in self._last_views:
            self._check_turns(sensor, state)
            self._check_scale(sensor, state)
        if ROBOT not in self.faults:
            self._look_for_slip(state)
        if ROBOT in self.faults:
            self._look_for_recovery(state)
        if (excess := len(self._views) - 2 * SPAN) > 0:
            self._views, self._first_cut = self._views[excess:], SPAN
        self._new.clear()

    def calibrate(self, state: MapState, is_urgent: bool = False) -> None:
        """Estimate the mounts that are due. Views that are held may show a wrong mount too, or that it is mended."""
        for sensor in [sensor for sensor in self._last_views if self._calibrator.is_due(sensor, is_urgent)]:
            if sensor in self.faults:
                held = self.held if self.faults[sensor].check is Check.PARALLAX else []
            else:
                held = self._slip.after if ROBOT in self.faults else []
            captures = [view.capture for view in held if view.sensor == sensor]
            found = self._calibrator.estimate(state, sensor, self._last_views[sensor].placed.floor_z, captures)
            if found is not None and self._mends_slip(sensor, found.likeliest, state):
                found = found._replace(mount=found.likeliest, is_off=True)
            if fault := mount_fault(found):
                self._fail(sensor, Check.PARALLAX, fault, state)
            elif found is not None:
                if self._settings.estimate_mount:
                    apply_estimate(state, sensor, found)
                if found.is_sharp:
                    self._pass(sensor, Check.PARALLAX)

    def _mends_slip(self, sensor: str, mount: Array, state: MapState) -> bool:
        """Walls that agree only under a guess of the mount confirm that guess."""
        if ROBOT not in self.faults or self._slip.has_jumped or self._doubt_at_slip(state) < BREAK / 2:
            return False
        mounts = state.mounts.copy()
        mounts[state.mount_of(sensor)] = mount
        return self._doubt_at_slip(replace(state, mounts=mounts)) < 0

    def _check_turns(self, sensor: str, state: MapState) -> None:
        def turns() -> Turns:
            cameras = [heading(view.plan_from_camera) for view in top_views_of(own, state)]
            return Turns.of(np.array(cameras), np.array([sight.heading for sight in sights_of(own, state)]))

        if not (own := self._views_of(sensor)):
            return
        if (found := turns()).are_right:
            self._pass(sensor, Check.TURNS)
        elif found.fault and sensor not in self.faults:
            self.calibrate(state, is_urgent=True)  # A long delay looks much the same.
            if fault := turns().fault:
                self._fail(sensor, Check.TURNS, fault, state)

    def _check_scale(self, sensor: str, state: MapState) -> None:
        """The network may misjudge the size of one odd room, so only a camera's first views are held to this."""
        own = self._views_of(sensor)
        if own and (floor_z := own[-1].placed.floor_z) is not None and (sensor, Check.SCALE) not in self._passed:
            if fault := height_fault(top_views_of(own, state), floor_z):
                self._fail(sensor, Check.SCALE, fault, state)
            elif len(own) >= SPAN:
                self._pass(sensor, Check.SCALE)

    def _look_for_slip(self, state: MapState) -> None:
        if len(views := [view for view in self._views if not view.is_held]) < 2:
            return
        comparison = self._compare(views, state)
        each = {view: comparison.with_earlier(k) for k, view in enumerate(views) if k}
        self.recent_agreement = Agreement.total(each.values())
        self.agreement = Agreement.total([self.agreement, *(own for view, own in each.items() if view in self._new)])
        if (cut := comparison.find_break(self._first_cut)) is not None:
            self._slip = _Slip(views[max(0, cut - SPAN) : cut - 1], views[cut - 1 :])
            self._fail(ROBOT, Check.WALLS, SLIPPED, state, views[cut - 1])

    def _look_for_recovery(self, state: MapState) -> None:
        # A wrong mount parts the walls too, as the robot first turns or first travels.
        self.calibrate(state, is_urgent=len(self._slip.after) < 2 * SPAN)
        if ROBOT not in self.faults:
            return
        if not self._slip.has_jumped and self._doubt_at_slip(state) < BREAK / 2:
            self._give_back(state)
        elif views := [view for view in self.held if view.sensor not in self.faults][-FITTED_VIEWS:]:
            is_past_slip = views[0] not in self._slip.after[:SPAN]
            heights = median_heights_of(views, state)
            if is_past_slip and verdict(votes_on_map(top_views_of(views, state), state, heights)):
                self._pass(ROBOT, Check.WALLS)

    def _doubt_at_slip(self, state: MapState) -> float:
        """The worst among the cuts that might have been it."""
        before, after = self._slip.before, self._slip.after[: SPAN + FEWEST_VIEWS]
        comparison = self._compare(before + after, state)
        return max(comparison.across(len(before) + k).doubt for k in range(1, min(len(after), SPAN // 2)))

    def _compare(self, views: list[RecentView], state: MapState) -> Comparison:
        is_calibrated = all((sensor, Check.PARALLAX) in self._passed for sensor in self._last_views)
        return Comparison(sights_of(views, state), SLACK if is_calibrated else UNCALIBRATED_SLACK)

    def _fail(
        self, sensor: str | None, check: Check, fault: Fault, state: MapState, since: RecentView | None = None
    ) -> None:
        """Take back a camera's views, or the ROBOT's. By default all, unless the check was once passed."""
        if sensor in self.faults:
            return
        if since is None and sensor is not None and (sensor, check) in self._passed:
            since = self._views[0] if self._views else self._last_views[sensor]
        row = self._first_row if since is None else since.placed.row
        self.faults[sensor] = LeftOut(fault, check, 0.0 if since is None else self._seconds_at(since))
        views = [view for view in self._views if view.placed.row >= row and sensor in (ROBOT, view.sensor)]
        take_back(state, sensor, row, [view.replaced for view in views if view.replaced and not view.is_held])
        for view in views:
            view.is_held = True
        if not self.trusts_path:
            state.history.trajectory.set_storey(row, NO_STOREY)
        if sensor is not ROBOT and ROBOT in self.faults and self.faults[ROBOT].start >= self.faults[sensor].start:
            del self.faults[ROBOT]  # What looked like a slip was this.
        self.edits += 1
        self._calibrator.start_again()

    def _pass(self, sensor: str | None, check: Check) -> None:
        """A fault ends when the check that found it is passed."""
        self._passed.add((sensor, check))
        if sensor in self.faults and self.faults[sensor].check is check:
            self.past_faults.append(self.faults.pop(sensor)._replace(end=self._seconds))
            self._views = [view for view in self._views if not view.is_held or self._is_barred(view.sensor)]
            self.edits += 1

    def _give_back(self, state: MapState) -> None:
        """There was no slip."""
        del self.faults[ROBOT]
        state.history.trajectory.set_storey(self._slip.after[0].placed.row, state.history.storey)
        for view in self._slip.after:
            if view.sensor not in self.faults:
                view.is_held, view.replaced = False, add_view(state, view.view, self._settings.keyframes.travel)
        self.edits += 1

    def _views_of(self, sensor: str) -> list[RecentView]:
        """While the camera has a fault, only those since it began."""
        return [view for view in self._views if view.sensor == sensor and (view.is_held or sensor not in self.faults)]

    def _is_barred(self, sensor: str) -> bool:
        return sensor in self.faults or ROBOT in self.faults

    def _seconds_at(self, view: RecentView) -> float:
        stamp = view.placed.stamp or 0.0
        self._first_stamp = stamp if self._first_stamp is None else self._first_stamp
        return stamp - self._first_stamp
