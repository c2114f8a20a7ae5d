"""Keeps the mounts of a growing map up to date."""

from collections import Counter
from dataclasses import replace

import numpy as np

from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.poses import inverse
from polylayout_ros.mapping.calibration.capture import Capture
from polylayout_ros.mapping.calibration.estimate import FEWEST_CAPTURES, Estimate, estimate_mount
from polylayout_ros.mapping.state import MapState
from polylayout_ros.solver.mounts import DELAY

GROWTH, MOST_BETWEEN = 1.3, 100  # An estimate is made again once the views have grown by this factor, or this number.


class Calibrator:
    """Knows when each camera is due for an estimate."""

    def __init__(self) -> None:
        self._views: Counter[str] = Counter()  # By camera.
        self._estimated_at: Counter[str] = Counter()

    def count(self, sensor: str) -> None:
        self._views[sensor] += 1

    def is_due(self, sensor: str, is_urgent: bool = False) -> bool:
        views, before = self._views[sensor], self._estimated_at[sensor]
        return views > before and (is_urgent or views >= min(GROWTH * before + FEWEST_CAPTURES, before + MOST_BETWEEN))

    def start_again(self) -> None:
        """For when the last estimates rest on views that were wrong."""
        self._estimated_at.clear()

    def estimate(self, state: MapState, sensor: str, floor_z: float | None, held: list[Capture]) -> Estimate | None:
        """From the camera's keyframes on the current storey, and from later captures that are `held` out of the map."""
        self._estimated_at[sensor], storey = self._views[sensor], state.history.storey
        numbers = [n for n, each in state.keyframes.items() if each.sensor == sensor and state.storey_of(n) == storey]
        index, captures = state.mount_of(sensor), [*map(state.capture, numbers), *held]
        return estimate_mount(captures, state.mounts[index], state.mount_sigmas[index], floor_z)


def apply_estimate(state: MapState, sensor: str, found: Estimate) -> None:
    index, mounts, sigmas = state.mount_of(sensor), state.mounts.copy(), state.mount_sigmas.copy()
    mounts[index], sigmas[index, DELAY:] = found.mount, found.sigma[DELAY:]
    state.set_mounts(mounts, sigmas)
    if found.is_off or found.is_sharp:
        state.with_parallax |= {sensor}


def note_setup(state: MapState, frame: Frame, known_delay: float) -> None:
    """A setup (14,) is what a user changes to put a mount right: base_from_camera, the focal length and the delay."""
    base_from_camera = inverse(frame.world_from_robot) @ frame.world_from_camera
    setup = np.r_[base_from_camera[:3].ravel(), frame.camera.unit_intrinsics[0], known_delay]
    if frame.sensor in state.setups and not np.allclose(state.setups[frame.sensor], setup, atol=1e-4):
        _start_afresh(state, frame.sensor)
    state.setups[frame.sensor] = setup


def _start_afresh(state: MapState, sensor: str) -> None:
    """For a camera whose setup has changed: its past is put right for good, and its mount starts again from zero."""
    index, unmounted = state.mount_of(sensor), state.mount_of(None)
    mount = state.mounts[index]
    for number, keyframe in state.keyframes.items():
        if keyframe.sensor == sensor:
            evidence, pose = state.capture(number).corrected(mount)
            offset = inverse(state.history.poses[number]) @ pose
            scan = keyframe.floor_scan and state.keyframe_scan(number).corrected(mount)[0]
            state.keyframes[number] = replace(
                keyframe, evidence=evidence, camera_from_upright=offset, sensor=None, floor_scan=scan
            )
    for number, placed in state.floor_scans.items():
        if placed.mount == index:
            scan, pose = placed.corrected(mount)
            state.floor_scans[number] = replace(placed, scan=scan, plan_from_camera=pose, mount=unmounted)
    state.clear_mount(sensor)
