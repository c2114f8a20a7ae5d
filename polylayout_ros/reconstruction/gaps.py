"""Joining pieces of a video across a moment in which nothing could be tracked, such as a turn past a bare wall.

The walker's pace says roughly where the next piece begins, and the walls that both pieces saw say exactly where.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal
from scipy.special import softmax

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import heading, rigid
from polylayout_ros.reconstruction.depth import Reading
from polylayout_ros.reconstruction.least_squares import Estimate
from polylayout_ros.reconstruction.pieces import Move, gaps
from polylayout_ros.rooms.heights import guess_ceilings
from polylayout_ros.rooms.raster import Raster
from polylayout_ros.rooms.top_view import TopView

CELL, REACH = 0.1, 8.0
RASTER = Raster(np.full(2, -REACH), (round(2 * REACH / CELL),) * 2, CELL)
LONGEST_GAP = 2.5  # Seconds.
PACE_SECONDS = 0.7  # Over which the pace is measured on each side.
# How far the walker strays from that pace: at once, and for each second of the gap.
PLACE_SIGMA, HEADING_SIGMA = np.array([0.05, 0.25]), np.radians([10, 35])
WALL_ODDS = 2.0  # The log odds that one metre of wall gives, for or against.
ENOUGH_WALL = 0.8  # Metres, of those that face one way.
MOST_CONFLICT = 2.0  # Metres of wall, less those that agree, which may stand where the other piece saw floor.
TOLERANCE, CERTAINTY = 0.35, 0.9  # A piece is joined only if it is this likely to be within so many metres.


class Walls(NamedTuple):
    """On the RASTER, from 0 to 1."""

    faces: Array  # (4, rows, columns) walls by the quarter turns of their outward normals.
    floor: Array  # (rows, columns) well inside a room.


def join_across_gaps(
    estimate: Estimate, pieces: Array, readings: Mapping[int, Reading], seconds: Array
) -> tuple[Estimate, Array]:
    """The shortest gaps come first."""
    tried = set()
    while True:
        large = np.flatnonzero(np.bincount(pieces) > 2)
        options = [
            (seconds[after] - seconds[before], before, after)
            for index, first in enumerate(large)
            for second in large[index + 1 :]
            for before, after in gaps(pieces == first, pieces == second)
            if seconds[after] - seconds[before] < LONGEST_GAP
        ]
        sizes = np.bincount(pieces)[pieces]
        for _, before, after in sorted(options):
            if (attempt := (before, after, sizes[before], sizes[after])) not in tried:
                tried.add(attempt)
                if move := _bridge(estimate, pieces, readings, seconds, before, after):
                    estimate = move.applied(estimate, pieces == pieces[after])
                    pieces = np.where(pieces == pieces[after], pieces[before], pieces)
                    break
        else:
            return estimate, pieces


def _bridge(
    estimate: Estimate, pieces: Array, readings: Mapping[int, Reading], seconds: Array, before: int, after: int
) -> Move | None:
    """What puts the piece of the view `after` a gap onto that of the view `before` it."""
    gap, places = seconds[after] - seconds[before], estimate.positions[:, :2] @ [1, 1j]
    facings = np.exp(1j * np.array([heading(estimate.rotations[view]) for view in (before, after)]))
    (early_speed, early_rate), (late_speed, late_rate) = (_pace(estimate, pieces, seconds, v) for v in (before, after))
    earlier, later = (_walls(estimate, pieces, readings, view) for view in (before, after))
    shifts = (np.arange(2 * RASTER.shape[0] - 1) - RASTER.shape[0] + 1) * CELL
    shifts = shifts + 1j * shifts[:, None]
    turns = 1j ** np.arange(4)
    turned = np.angle(turns * facings[1] / facings[0] * np.exp(-0.5j * (early_rate + late_rate) * gap))
    strayed = shifts - (early_speed + turns[:, None, None] * late_speed) / 2 * gap
    surprise = np.hypot(turned[:, None, None] / (HEADING_SIGMA @ [1, gap]), abs(strayed) / (PLACE_SIGMA @ [1, gap]))
    fits = np.array([_fit(earlier, later, quarter) for quarter in range(4)])
    chances = softmax(WALL_ODDS * fits - surprise**2 / 2)
    # One corner of a room fits any other, so walls may veto the heading that the pace gives, but not choose one.
    quarter = int(np.abs(turned).argmin())
    best = np.unravel_index(chances[quarter].argmax(), shifts.shape)
    certainty = chances[quarter][abs(shifts - shifts[best]) < TOLERANCE].sum()
    if certainty < CERTAINTY or fits[quarter][best] < -MOST_CONFLICT:
        return None
    shift = places[before] + shifts[best] - places[after]
    return Move(estimate.positions[after, :2], quarter * np.pi / 2, np.array([shift.real, shift.imag]))


def _pace(estimate: Estimate, pieces: Array, seconds: Array, view: int) -> tuple[complex, float]:
    """The velocity, as x + iy, and the rate of turn near a view."""
    apart = np.where(pieces == pieces[view], np.abs(seconds - seconds[view]), np.inf)
    near = np.flatnonzero(apart <= max(PACE_SECONDS, np.sort(apart)[1]))
    headings = np.unwrap([heading(rotation) for rotation in estimate.rotations[near]])
    x, y, _ = estimate.positions[near[-1]] - estimate.positions[near[0]]
    duration = max(np.ptp(seconds[near]), 1e-3)
    return complex(x, y) / duration, (headings[-1] - headings[0]) / duration


def _walls(estimate: Estimate, pieces: Array, readings: Mapping[int, Reading], centre: int) -> Walls:
    """What the piece of one view saw around it."""
    offsets = estimate.positions - estimate.positions[centre] * [1, 1, 0]
    near = [view for view in readings if pieces[view] == pieces[centre] and np.hypot(*offsets[view, :2]) < REACH / 2]
    faces, floor = np.zeros((4, *RASTER.shape)), np.zeros(RASTER.shape)
    if near:
        poses = np.array([rigid(estimate.rotations[view], offsets[view]) for view in near])
        views = TopView.batch([readings[view].top_view.evidence for view in near], poses)
        scans = views.scan(0.0, guess_ceilings(views, 0.0))
        quarters = np.rint(np.angle(scans.normal @ [1, 1j]) / (np.pi / 2)).astype(int) % 4
        lengths = scans.weight * scans.ends_in_wall * scans.wall_lengths * (np.abs(scans.ends).max(2) < REACH)
        np.add.at(faces, (quarters, *RASTER.index(scans.ends)), lengths / CELL)
        clear = scans.ranges - scans.sigma - TOLERANCE / scans.squareness.clip(0.3)
        for window, distance, weight, (own,) in RASTER.fans(scans, clear):
            floor[window] += weight * (distance < own)
    faces = ndimage.gaussian_filter(faces, (0, 1, 1))
    # A wall counts once, however many views saw it; and where it was seen, no floor was.
    return Walls(faces / ndimage.maximum_filter(faces, (1, 5, 5)).clip(0.3), floor / (floor + 0.5 + 5 * faces.sum(0)))


def _fit(earlier: Walls, later: Walls, quarter: int) -> Array:
    """For each shift of the later walls, once turned: about how many metres agree, less how many conflict."""
    faces = np.roll(np.rot90(later.faces, -quarter, (1, 2)), quarter, axis=0)
    mine = np.array([*earlier.faces, earlier.floor, earlier.faces.sum(0)])
    theirs = np.array([*faces, faces.sum(0), np.rot90(later.floor, -quarter)])
    metres = signal.fftconvolve(mine, theirs[:, ::-1, ::-1], axes=(1, 2)) * CELL / 2
    # More of the same wall says no more, or two parts of a corridor would slide into each other.
    return ENOUGH_WALL * np.tanh(metres[:4] / ENOUGH_WALL).sum(0) - metres[4:].sum(0)
