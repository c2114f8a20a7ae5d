"""Archways. The network sees through an opening whose top is out of view, so a wide one must be found from above.

It is a gap in a thin wall: a line of wall that is seen from both sides, breaks off, and goes on.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.priors import NARROWEST_ARCHWAY, WIDEST_ARCHWAY
from polylayout_ros.rooms.carving import CELL, wall_support
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster

SHORTEST_STUB = 0.4
FACE_SLACK = 0.3  # How far apart the two faces of a thin wall may seem.
SIDE_REACH = 0.9  # A corner shows as a wall that runs off this far from the gap's end.
SURE = 0.28
IN_ARCHWAY = 0.6  # A camera nearer than this is taken to be in the room that it looks into.


def find_archways(scans: list[PlanarScan], yaw: float) -> Array:
    """The ends (N, 2, 2) of the archways in walls that are square to `yaw`."""
    # That a wall is there matters more here than just where, so distant views count for more than usual.
    turned = [replace(scan.turned(yaw), weight=np.sqrt(scan.weight)) for scan in scans]
    raster = Raster.around(turned, CELL)
    support = wall_support(turned, raster)
    in_x = _gaps(support[0::2], support[1::2].max(0))
    in_y = _gaps(support[1::2].transpose(0, 2, 1), support[0::2].max(0).T)[..., ::-1]
    return (np.concatenate([in_x, in_y]) * CELL + raster.corner) @ [
        [np.cos(yaw), np.sin(yaw)],
        [-np.sin(yaw), np.cos(yaw)],
    ]


def _gaps(faces: Array, crossing: Array) -> Array:
    """Gaps, as (column, row) of each end, in walls that run along the raster's columns."""
    slack, stub, side = (round(metres / CELL) for metres in (FACE_SLACK, SHORTEST_STUB, SIDE_REACH))
    widened = ndimage.maximum_filter1d(faces, 2 * slack + 1, axis=2)
    thin = ndimage.binary_opening(widened.min(0) > SURE, np.ones((stub, 1)))
    gaps = []
    for column in np.flatnonzero(thin.any(0)):
        rows = np.flatnonzero(thin[:, column])
        for low, high in np.column_stack([rows[:-1], rows[1:]])[np.diff(rows) * CELL > NARROWEST_ARCHWAY]:
            sides = slice(max(0, column - side), column + side + 1)
            # A corridor's mouth is a gap in a thin wall too, but it has corners.
            corners = crossing[np.r_[max(0, low - slack) : low + slack, high - slack : high + 1], sides] > SURE
            if (
                (high - low) * CELL < WIDEST_ARCHWAY
                and corners.mean(1).max() < 0.4
                and thin[low:high, sides].any(1).mean() < 0.4
            ):
                stubs = np.r_[low - stub + 1 : low + 1, high : high + stub]
                gaps.append((faces[:, stubs, column].sum(), column, low, high))
    # Neighbouring columns give the same gap; the one with the most wall on it stands for them.
    kept: list[tuple[int, int, int]] = []
    for _, column, low, high in sorted(gaps, reverse=True):
        if not any(abs(column - other) <= 2 * slack and low < top and bottom < high for other, bottom, top in kept):
            kept.append((int(column), low, high))
    return np.reshape([[(column, low), (column, high)] for column, low, high in kept], (-1, 2, 2))


def closed_at(scan: PlanarScan, archways: Array) -> PlanarScan:
    """The scan that the network would have given had it seen the archways as doors."""
    for start, end in archways:
        span = end - start
        across = span[::-1] * [1, -1] / np.linalg.norm(span)
        standoff = (start - scan.origin) @ across
        approach = scan.directions @ across
        distance = standoff / np.where(approach * standoff > 0, approach, np.nan)
        along = (scan.origin + distance[:, None] * scan.directions - start) @ span / (span @ span)
        through = (distance < scan.ranges) & (np.abs(along - 0.5) < 0.5 + FACE_SLACK / np.linalg.norm(span))
        if abs(standoff) < IN_ARCHWAY:
            scan = replace(scan, start=np.where(through, distance, scan.start))
        else:
            scan = replace(
                scan,
                ranges=np.where(through, distance, scan.ranges),
                sigma=np.where(through, CELL, scan.sigma),
                ends_in_wall=scan.ends_in_wall | through,
                normal=np.where(through[:, None], np.sign(standoff) * across, scan.normal),
                weight=np.where(through, 0.5 * (scan.weight > 0), scan.weight),
            )
    return scan
