"""Which room each column of each scan belongs to.

The network describes one room per image, closed at its doors. Two views of a room therefore share floor, while a view
of the next room lies just behind the first one's walls. Views are clustered by the balance of the two.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy import sparse

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.priors import WIDEST_DOOR
from polylayout_ros.rooms.archways import closed_at, find_archways
from polylayout_ros.rooms.carving import DOUBT
from polylayout_ros.rooms.labels import RoomLabels
from polylayout_ros.rooms.linkage import link
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.raster import Raster

CELL = 0.16
NOBODY = -1
WALL_REPULSION = 3.0
SWALLOWED_SHARE = 0.5  # A cluster with this much of its floor inside a larger one is a misreading of that one.
OPENNESS, NEVER_CLOSED = 3.0, 150.0  # At a border: how many votes see floor for each that sees a wall.
OPEN_DOUBT = 0.15
OPEN_SHARE = 0.5  # Clusters with more of their border open than this are one room.
PROBES = (0.5, 0.65, 0.8, 0.9)  # Along a column: where to ask whose floor it crosses.


@dataclass(frozen=True, eq=False)
class Segmentation:
    raster: Raster
    owner: Array  # (rows, columns) the room whose floor each cell is, or NOBODY.
    columns: Array  # (V, C) the room that each column ends in.
    labels: list[str | None]  # One per room.

    def owner_at(self, points: Array) -> Array:
        return self.owner[self.raster.index(points)]


def segment(scans: list[PlanarScan], yaw: float, labels: RoomLabels) -> Segmentation:
    raster = Raster.around(scans, CELL)
    archways = find_archways(scans, yaw)
    inside, outside = _vote_matrices([closed_at(scan, archways) for scan in scans], raster)
    crossing = inside @ outside.T
    affinity = (inside @ inside.T - WALL_REPULSION * (crossing + crossing.T)).toarray()
    home = _mend(link(affinity, np.ones(len(scans)), 0), inside, outside, raster)
    # Blurred, so that the spot on which a camera stands belongs to the room that it sees.
    owner = _strongest(_blurred(_totals(home, inside), raster))
    cameras = np.array([scan.origin for scan in scans])
    home, owner, names = _follow_labels(home, owner, cameras, labels, inside, raster)

    columns = np.repeat(home[:, None], len(scans[0].ranges), axis=1)
    for scan, own in zip(scans, columns, strict=True):
        crossed = owner[raster.index(np.array([scan.at(share) for share in PROBES]))]
        elsewhere = (crossed[-1] != NOBODY) & ((crossed == crossed[-1]).sum(0) >= len(PROBES) - 1)
        own[elsewhere] = crossed[-1, elsewhere]
    return Segmentation(raster, owner, columns, names)


def _vote_matrices(scans: list[PlanarScan], raster: Raster) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Each view's votes for inside and for just outside, (V, cells)."""
    cells = np.arange(np.prod(raster.shape)).reshape(raster.shape)
    windows, votes = zip(*map(raster.votes, scans), strict=True)
    columns = np.concatenate([cells[window].ravel() for window in windows])
    rows = np.repeat(np.arange(len(scans)), [patch[0].size for patch in votes])
    inside, outside = (
        sparse.csr_matrix((values[values > 0], (rows[values > 0], columns[values > 0])), (len(scans), cells.size))
        for values in np.concatenate([patch.reshape(2, -1) for patch in votes], axis=1)
    )
    return inside, outside


def _totals(home: Array, votes: sparse.csr_matrix) -> Array:
    """Votes summed by cluster, (clusters, cells)."""
    return (sparse.csr_matrix((np.ones(len(home)), (home, np.arange(len(home))))) @ votes).toarray()


def _mend(home: Array, inside: sparse.csr_matrix, outside: sparse.csr_matrix, raster: Raster) -> Array:
    """Join clusters of which one lies inside the other, or which meet where no view has seen a wall."""
    while True:
        floor, beyond = _totals(home, inside), _totals(home, outside)
        mass = floor.sum(1)
        swallowed = floor @ (floor > beyond + DOUBT / 2).T / (mass[:, None] + 1e-9) * (mass[:, None] < mass)
        unclosed_length, open_length, length = _borders(_blurred(floor, raster), _blurred(beyond, raster))
        reasons = [
            swallowed / SWALLOWED_SHARE,
            unclosed_length / WIDEST_DOOR,
            open_length / (OPEN_SHARE * length + CELL),
        ]
        score = np.max(reasons, axis=0)
        joined, kept = np.unravel_index(np.argmax(score), score.shape)
        if score[joined, kept] <= 1:
            return home
        home = np.unique(np.where(home == joined, kept, home), return_inverse=True)[1]


def _borders(floor: Array, beyond: Array) -> Array:
    """For each pair of K clusters, the metres of border that no view closes, that are open, and in all: (3, K, K)."""
    owner = _strongest(floor).ravel()
    cells = np.arange(owner.size).reshape(floor.shape[1:])
    pairs = np.hstack([[cells[1:].ravel(), cells[:-1].ravel()], [cells[:, 1:].ravel(), cells[:, :-1].ravel()]])
    pairs = pairs[:, (owner[pairs[0]] != owner[pairs[1]]) & (owner[pairs].min(0) != NOBODY)]
    seen, walled = (votes.reshape(len(votes), -1)[owner[pairs], pairs[::-1]].sum(0) for votes in (floor, beyond))
    metres = np.zeros((len(floor), len(floor), 3))
    kinds = [seen > NEVER_CLOSED * walled + OPEN_DOUBT, seen > OPENNESS * walled + OPEN_DOUBT, np.ones_like(seen)]
    np.add.at(metres, tuple(owner[pairs]), CELL * np.column_stack(kinds))
    return metres.transpose(2, 0, 1) + metres.T


def _strongest(floor: Array) -> Array:
    return np.where(floor.max(0) > 1e-3, floor.argmax(0), NOBODY)


def _blurred(votes: Array, raster: Raster) -> Array:
    return np.array([cv2.GaussianBlur(row.reshape(raster.shape), (0, 0), 1.5) for row in votes])


def _follow_labels(
    home: Array,
    owner: Array,
    cameras: Array,
    labels: RoomLabels,
    inside: sparse.csr_matrix,
    raster: Raster,
) -> tuple[Array, Array, list[str | None]]:
    """Join the clusters that have one label, and divide those that have several."""
    standing_in = owner[raster.index(cameras)]
    label_of = np.array(labels.of_views, object)
    rooms: dict[str | int, int] = {}
    new_home, new_owner = home.copy(), owner.copy()
    x, y = np.broadcast_arrays(*raster.centres)
    for cluster in range(home.max() + 1):
        views, cells = home == cluster, owner == cluster
        names = _credible_labels(label_of[views & (standing_in == cluster)], labels.of_views)
        keys: Sequence[str | int] = names if names else [cluster]
        numbers = np.array([rooms.setdefault(key, len(rooms)) for key in keys])
        new_home[views] = new_owner[cells] = numbers[0]
        if len(names) < 2:
            continue
        claims = []
        for name, number in zip(names, numbers, strict=True):
            own = views & (label_of == name)
            new_home[own] = number
            distance = np.hypot(x[cells] - cameras[own, :1], y[cells] - cameras[own, 1:]).min(0)
            seen = np.asarray(inside[own].sum(0)).reshape(raster.shape)[cells] > 0
            claims.append(-distance + 2 * seen + 100 * shapely.contains_xy(labels.areas.get(name), x[cells], y[cells]))
        new_owner[cells] = numbers[np.argmax(claims, axis=0)]
    return new_home, new_owner, [name if isinstance(name, str) else None for name in rooms]


def _credible_labels(here: Array, everywhere: Sequence[str | None]) -> list[str]:
    """The commonest label among a cluster's cameras, and any other that is no stray from a room elsewhere."""
    total = Counter(everywhere)
    counts = Counter(label for label in here if label is not None).most_common()
    return [name for rank, (name, count) in enumerate(counts) if rank == 0 or count > max(1, total[name] / 3)]
