"""A floor scan as a laser on the robot's base would give it."""

from typing import NamedTuple

import numpy as np

from polylayout_ros.floorplan.floor_scan import ENDING_SIGMA_RAD, FloorRanges
from polylayout_ros.floorplan.votes import FARTHEST
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import OPEN

MOST_SIGMA = 0.2  # Metres. The scan reaches as far as a range is this sure, which depends on the camera's height.
LEAST_REACH = 3.0  # Nav2 reads an infinite range as a hit at `range_max`, and by default marks hits within 2.5 m.


class Laser(NamedTuple):
    angles: Array  # (B,) evenly spaced, anticlockwise from the base's x axis.
    ranges: Array  # (B,) as in REP 117: infinite for clear floor up to `range_max`, NaN where nothing can be said.
    range_max: float


def laser_scan(scan: FloorRanges, world_from_base: Array) -> Laser:
    reach = np.sqrt(MOST_SIGMA * scan.camera_height / ENDING_SIGMA_RAD)
    range_max = float(reach.clip(LEAST_REACH, FARTHEST))
    turn = np.exp(-1j * np.arctan2(world_from_base[1, 0], world_from_base[0, 0]))
    camera = complex(*(scan.origin - world_from_base[:2, 3]))
    ends = (camera + np.minimum(scan.far, 2 * range_max) * np.exp(1j * scan.azimuth)) * turn
    has_floor = np.isfinite(scan.near)
    is_solid = scan.ending != OPEN
    ranges = np.where(np.abs(ends) > range_max, np.inf, np.where(is_solid, np.abs(ends), np.nan))

    # The camera is not at the base's origin, so its columns fall unevenly into beams. Each beam takes the nearest.
    middle = np.exp(1j * scan.azimuth.mean()) * turn
    half_span = np.ptp(scan.azimuth) / 2
    angles = np.linspace(-half_span, half_span, len(ends) // 2)
    beam = np.rint((np.angle(ends / middle) + half_span) / (angles[1] - angles[0])).astype(int)
    used = has_floor & (beam >= 0) & (beam < len(angles))
    beams = np.full(len(angles), np.nan)
    np.fmin.at(beams, beam[used], ranges[used])
    return Laser(angles + np.angle(middle), beams, range_max)
