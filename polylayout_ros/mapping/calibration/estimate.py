"""All six errors of one camera's mount.

Vanishing points do not depend on the delay, and neither depends on yaw or height. So solving for them in that order
gives what solving for them together would. The joint solve then refines pitch, roll, height and yaw.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.geometry.poses import heading
from polylayout_ros.mapping.calibration.capture import Capture, corrected_views
from polylayout_ros.mapping.calibration.delay import fit_delay
from polylayout_ros.mapping.calibration.parallax import fit_parallax
from polylayout_ros.mapping.calibration.vanishing import fit_vanishing_points
from polylayout_ros.rooms.heights import guess_floor
from polylayout_ros.solver.mounts import (
    BY_PARALLAX,
    DELAY,
    HEIGHT,
    LOG_FOCAL,
    PITCH,
    ROLL,
    YAW,
    chance_of_error,
    rounded,
)

FEWEST_CAPTURES, MOST_CAPTURES = 4, 96
YAW_BIAS, SCALE_BIAS = np.radians(1.5), 0.06  # Of parallax: the network puts far walls a little near, or far.
SURE = 0.95
ONE_PEAK, SHARP_PEAK = 0.15, 0.07  # Deviations of parallax. Past the first, it may have matched different walls.
BIAS = np.array([np.radians(0.1), np.radians(0.1), 0, 0, 0.005, 0.01])  # What no number of images averages away.


class Estimate(NamedTuple):
    mount: Array  # (6,) corrected only as far as the images determine it.
    likeliest: Array  # (6,) the same with the best guess of yaw and height, however unsure.
    sigma: Array  # (6,)
    is_off: bool  # Whether parallax has corrected the yaw or the height.
    is_sharp: bool  # Whether it would have, for any gross error.
    height: float  # Of the camera above the floor, as reported.


def estimate_mount(captures: Sequence[Capture], mount: Array, known: Array, floor_z: float | None) -> Estimate | None:
    """From one camera's captures in time order, if there are enough; and its mount (6,) so far, with its deviations."""
    if len(captures) < FEWEST_CAPTURES:
        return None
    captures = captures[:: (len(captures) - 1) // MOST_CAPTURES + 1]
    found, sigma, by_lines = np.zeros(6), np.ones(6), [PITCH, ROLL, LOG_FOCAL]
    fit = fit_vanishing_points(captures, mount[by_lines])
    found[by_lines], sigma[by_lines] = fit.errors, fit.sigma
    found[DELAY], sigma[DELAY] = fit_delay(captures, fit)
    sigma = np.hypot(sigma, BIAS)
    # The first views of a resumed drive or of a storey must not undo what many others have shown.
    stands = DELAY + np.flatnonzero(sigma[DELAY:] > 2 * known[DELAY:])
    found[stands], sigma[stands] = mount[stands], known[stands]
    believed = rounded(chance_of_error(found, sigma) * found)

    views = unstack(batch := corrected_views(captures, np.tile(believed, (len(captures), 1))))
    turns = [heading(a.plan_from_camera) - heading(b.plan_from_camera) for a, b in zip(views, captures, strict=True)]
    floor = guess_floor(batch, []) if floor_z is None else floor_z
    height = float(np.median(batch.camera_z) - floor)
    parallax = fit_parallax(views, fit.headings + turns, floor)
    found[YAW], sigma[YAW] = parallax.yaw, np.hypot(parallax.yaw_sigma, YAW_BIAS)
    if floor_z is not None:  # Else the floor is found with the rooms, and takes up any error.
        scale = np.exp(parallax.log_scale)
        found[HEIGHT] = height * (scale - 1)
        sigma[HEIGHT] = abs(height) * scale * np.hypot(parallax.scale_sigma, SCALE_BIAS)
    # The solver knows these two better, once it has a start from which it can find them.
    doubt = max(parallax.yaw_sigma, parallax.scale_sigma)
    is_off = (chance_of_error(found - mount, sigma) > SURE) & (doubt < ONE_PEAK)
    likeliest = believed.copy()
    likeliest[BY_PARALLAX], believed[BY_PARALLAX] = found[BY_PARALLAX], np.where(is_off, found, mount)[BY_PARALLAX]
    return Estimate(believed, likeliest, sigma, bool(is_off[BY_PARALLAX].any()), doubt < SHARP_PEAK, height)
