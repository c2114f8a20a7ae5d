"""A room's first polygon, carved from its scans. Everything is in the room's frame.

Peaks in the wall votes propose lines, and a minimum cut chooses the cells between them. Corners are then removed for as
long as that lowers the energy, whose unit is a square metre of floor that is surely misplaced.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Outline
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster
from polylayout_ros.rooms.settings import RoomSettings

CELL = 0.08
UNSEEN_GAIN = 0.02  # Per square metre: an unseen corner is more likely room than not.
SEEN_SHARE = 0.08  # What a wall that was seen costs, as a share of one that was not.
OUTWARD = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])


@dataclass(frozen=True)
class Energy:
    """Running sums, from which the energy of any polygon on the raster's lines follows in a few look-ups."""

    gain: Array  # (rows + 1, columns + 1) of taking in the cells below and left of each crossing.
    walls: Array  # (4, rows + 1, columns + 1) cost of a wall that faces each of OUTWARD, up to each crossing.
    corner: float

    def of(self, rings: Array) -> Array:
        """Rings (..., N) whose offsets are line numbers."""
        x, y = rings[..., 0::2], rings[..., 1::2]
        y_before, x_after = np.roll(y, 1, -1), np.roll(x, -1, -1)
        facing_x, facing_y = np.where(y > y_before, 0, 2), np.where(x_after < x, 1, 3)
        walls = np.abs(self.walls[facing_x, y, x] - self.walls[facing_x, y_before, x])
        walls += np.abs(self.walls[facing_y, y, x_after] - self.walls[facing_y, y, x])
        return (walls + 2 * self.corner - self.gain[y, x] + self.gain[y_before, x]).sum(-1)


def carve(scans: PlanarScan, floor: Callable[[Raster], Array], settings: RoomSettings) -> list[Outline]:
    """The outlines that best explain a batch of scans, largest first.

    `floor` gives any other votes that the cells of a raster are in this room, and -1 where they are in another.
    """
    raster = Raster.around(scans, CELL)
    inside, outside = raster.total_votes(scans)
    known = floor(raster)
    inside, doubt = np.maximum(inside, known), 1.5 * settings.doubt
    gain = (inside - outside + UNSEEN_GAIN * doubt) / (inside + outside + doubt)
    gain[known < 0] = -1
    support = _wall_support(scans, raster, doubt)
    cost = CELL * settings.unseen_wall_cost * (1 - (1 - SEEN_SHARE) * support)
    energy = Energy(
        cv2.integral(gain.astype(float) * CELL**2),
        np.stack([np.cumsum(cost[facing], axis=facing % 2) for facing in range(4)]),
        settings.corner_cost * settings.unseen_wall_cost,
    )
    xs, ys = _lines(gain, support[0::2]), _lines(gain.T, support[1::2].transpose(0, 2, 1))
    pieces, count = ndimage.label(_minimum_cut(energy, xs, ys))
    outlines = []
    for piece in range(1, count + 1):
        shell, *holes = (_pruned(ring.astype(int), energy) for ring in manhattan.from_cells(pieces == piece, xs, ys))
        holes = [hole for hole in holes if energy.of(hole) < 0 and manhattan.to_polygon((shell, hole)).is_valid]
        outlines.append(tuple(ring * CELL + np.resize(raster.corner, len(ring)) for ring in (shell, *holes)))
    return sorted(outlines, key=lambda outline: -manhattan.to_polygon(outline).area)


def _wall_support(scans: PlanarScan, raster: Raster, doubt: float) -> Array:
    """(4, rows + 1, columns + 1), 0 to 1: is a wall with each facing seen on the line that leads to each crossing?"""
    density = np.zeros((4, raster.shape[0] + 1, raster.shape[1] + 1), np.float32)
    used = (scans.weight > 0) & scans.ends_in_wall
    agreement = OUTWARD @ scans.normal[used].T
    weight = (scans.weight * scans.exposed * scans.wall_lengths)[used] * agreement.max(0).clip(0, 1) ** 2 / CELL
    np.add.at(density, (agreement.argmax(0), *raster.index(scans.ends[used] + CELL / 2)), weight.astype(np.float32))
    density = np.array([cv2.GaussianBlur(own, (0, 0), 1) * 2.5 for own in density])
    return density / (density + 2 * doubt)


def _lines(gain: Array, support: Array) -> Array:
    """The columns of the raster at which a wall may stand: where walls are seen, or the room's floor ends."""
    change = np.abs(np.diff(gain, axis=1, prepend=0, append=0)).sum(0)
    score = np.convolve((support**2).sum((0, 1)) + change / 2, [0.25, 0.5, 0.25], "same")
    peaks = np.flatnonzero((score >= np.roll(score, 1)) & (score > np.roll(score, -1)) & (score > 0.5))
    floor = np.flatnonzero(gain.max(0) > 0.3)
    return np.unique([0, gain.shape[1], *peaks, *floor[:1], *(floor[-1:] + 1)])


def _minimum_cut(energy: Energy, xs: Array, ys: Array) -> Array:
    """Which cells between the lines to take, for the least energy with corners left out of it."""
    gain = np.diff(np.diff(energy.gain[np.ix_(ys, xs)], axis=0), axis=1)
    source, sink = gain.size, gain.size + 1
    cell = np.arange(gain.size).reshape(gain.shape)
    padded = np.pad(cell, 1, constant_values=sink)
    walls = energy.walls[:, ys][:, :, xs]
    edges = [
        (np.full_like(cell, source), cell, gain.clip(0)),
        (cell, np.full_like(cell, sink), (-gain).clip(0)),
        (cell, padded[1:-1, 2:], np.diff(walls[0], axis=0)[:, 1:]),
        (cell, padded[2:, 1:-1], np.diff(walls[1], axis=1)[1:]),
        (cell, padded[1:-1, :-2], np.diff(walls[2], axis=0)[:, :-1]),
        (cell, padded[:-2, 1:-1], np.diff(walls[3], axis=1)[:-1]),
    ]
    tails, heads, capacity = (np.concatenate([part.ravel() for part in parts]) for parts in zip(*edges, strict=True))
    graph = sparse.csr_matrix(((capacity * 1e4).astype(np.int32), (tails, heads)), shape=(sink + 1, sink + 1))
    spare = (graph - csgraph.maximum_flow(graph, source, sink).flow) > 0
    return np.isin(cell, csgraph.breadth_first_order(spare, source, return_predecessors=False))


def _pruned(ring: Array, energy: Energy) -> Array:
    """Remove corners, and slide walls by a line, for as long as that lowers the energy."""
    orientation = manhattan.to_polygon((ring,)).exterior.is_ccw
    limit = np.array(energy.gain.shape[::-1]) - 1
    while True:
        fewer = [manhattan.without_pair(ring, wall) for wall in range(len(ring))] if len(ring) > 4 else []
        steps = np.concatenate([np.eye(len(ring), dtype=int), -np.eye(len(ring), dtype=int)])
        slid = (ring + steps).clip(0, np.resize(limit, len(ring)))
        changes = np.r_[energy.of(np.array(fewer)) if fewer else (), energy.of(slid)] - energy.of(ring)
        for index in np.argsort(changes, kind="stable"):
            candidate = fewer[index] if index < len(fewer) else slid[index - len(fewer)]
            if not changes[index] <= -1e-6:  # NaN would never end the loop.
                return ring
            shape = manhattan.to_polygon((candidate,))
            if shape.is_valid and shape.exterior.is_ccw == orientation:
                (ring,) = manhattan.from_polygon(shape)
                ring = (ring if orientation else np.roll(ring[::-1], 1)).astype(int)
                break
        else:
            return ring
