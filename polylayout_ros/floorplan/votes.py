"""The inverse sensor model: what one floor scan says of each cell."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from polylayout_ros.floorplan.floor_scan import FloorRanges
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.polar import polar
from polylayout_ros.perception.evidence import AT_DROP, AT_OBJECT, AT_WALL

VOTE = 30  # One clear, near view of a cell, in the units of an int8 that saturates at about four.
HIT_VOTES = 4.0  # Against a cell in which the floor ends: a thing is far more often overlooked than imagined.
HIT_DEPTH = 0.15  # Metres behind the floor's end that count as occupied. What lies further is hidden, and unknown.
TRUSTED_SIGMA = 0.15  # Metres. An end that is this unsure has half its votes.
TRUSTED_RANGE, FARTHEST = 6.0, 8.0  # Metres. Floor this far has half a vote, since small things go unseen; then none.
SHARP_RANGE, CORNER_COLUMNS = 5.0, 15  # Beyond so many metres, the network rounds a corner off over so many columns.
LIKELY, SURE = 1, 2  # Deviations short of a wall.
# Shares of a robot's height. One whose camera looks down on a table has at most the first under it.
TABLE_SHARE, WHOLE_SHARE = 0.6, 0.99


class Votes(NamedTuple):
    """Each is (rows, columns)."""

    free: Array  # int8
    on_object: Array  # int8: positive where the floor ends at an object, negative at a wall.
    is_sure: Array  # Free even if the wall is much nearer than it looks, as with skirting of the floor's colour.


def cell_votes(scan: FloorRanges, settings: GridSettings) -> tuple[Array, Votes]:
    """The (column, row) of the first cell that a scan covers, and the votes from there."""
    reach = np.where(np.isfinite(scan.near), np.maximum(scan.far + HIT_DEPTH, scan.behind).clip(0, FARTHEST), 0)
    fan = np.vstack([reach[:, None] * np.column_stack([np.cos(scan.azimuth), np.sin(scan.azimuth)]), [0, 0]])
    first, last = (np.floor((scan.origin + end) / settings.step).astype(int) for end in (fan.min(0), fan.max(0)))
    x, y = ((np.arange(first[k], last[k] + 1) + 0.5) * settings.step - scan.origin[k] for k in (0, 1))
    column, in_view, distance = polar(x, y[:, None], scan.azimuth[0], scan.azimuth[-1], len(reach))
    in_view &= distance < reach[column]

    is_floor = (distance > scan.near[column]) & (distance < _floor_range(scan, LIKELY)[column])
    free = is_floor * _headroom_weight(scan, column, distance, settings) / (1 + (distance / TRUSTED_RANGE) ** 2)
    # A person hides floor, but is no part of the plan.
    side = np.select([np.isin(scan.ending, [AT_OBJECT, AT_DROP]), scan.ending == AT_WALL], [1, -1], 0)
    hit = (side / (1 + (scan.sigma / TRUSTED_SIGMA) ** 2))[column] * (distance > scan.far[column] - settings.step / 2)
    free, on_object = (np.rint(VOTE * in_view * v).astype(np.int8) for v in (free - HIT_VOTES * np.abs(hit), hit))
    return first, Votes(free, on_object, (free > 0) & (distance < _floor_range(scan, SURE)[column]))


def _floor_range(scan: FloorRanges, deviations: float) -> Array:
    """(C,) so many deviations short of a wall, or one of any other end. Far away, also short of the walls beside."""
    at_wall = scan.ending == AT_WALL
    # The deviation is really of an angle, so it is the inverse of the range that grows evenly with it.
    ranges = scan.far / (1 + np.where(at_wall, deviations, 1) * scan.sigma / (scan.far - scan.sigma).clip(1e-3))
    beside = minimum_filter1d(np.where(at_wall, ranges, np.inf), CORNER_COLUMNS)
    return np.minimum(ranges, beside.clip(SHARP_RANGE))


def _headroom_weight(scan: FloorRanges, column: Array, distance: Array, settings: GridSettings) -> Array:
    """How sure it is, from 0 to 1, that the robot fits above some floor. Floor under a table is seen, but not free.

    One image does not say how far along its ray an object is. One that ends the floor most likely stands there, so
    the floor before it counts by the share of the robot that is seen to fit. One that overhangs may be anywhere.
    """
    share = (scan.camera_height + distance * scan.headroom_slope[column]) / settings.height_for(
        float(scan.camera_height)
    )
    least = np.select([scan.ending == AT_OBJECT, scan.headroom_slope < 0], [0, TABLE_SHARE], WHOLE_SHARE)[column]
    return ((share - least) / (1 - least)).clip(0, 1)
