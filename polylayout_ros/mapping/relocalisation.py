"""Is the robot localised in the frame of a saved map? It is if it sees what was saved from the same spots.

Scans are compared with scans rather than with rooms, since the network repeats its errors from one viewpoint. A wrong
frame displaces two opposite walls or all four, so a room in which only one is out of place has changed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from polylayout_ros.geometry.arrays import Array, unstack
from polylayout_ros.mapping.state import MapState
from polylayout_ros.rooms.heights import median_heights
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.rooms.top_view import TopView

SAME_SPOT = 1.5  # Metres between two cameras.
SAME_WALL, MOST_SIGMA = 0.1, 0.2  # Metres between two ends: the first, and the deviation up to the second.
SAME_FACING = np.cos(np.radians(20))
FIT_SHARE, MISFIT_SHARE = 0.5, 0.3  # Of the columns that could be compared, those that agree.
CHANGED_SHARE = 0.7  # The same for a fit, once the walls that face one way are left out.
FACINGS = 12  # Votes are kept by the direction that their wall faces.
NO_VOTE = np.zeros((FACINGS, 2, 2, 2))
MARGIN = 0.5  # Whole images' worth of columns by which a share must be passed.


class Relocaliser:
    """Holds a new drive apart from the saved map, and compares the two."""

    def __init__(self, saved: MapState) -> None:
        self.drive = saved.continuation()
        self._saved_scans: dict[int, PlanarScan] = {}
        self._votes: dict[int, Array] = {}  # By keyframe of the drive; see `_compare`.

    @property
    def drive_alone(self) -> MapState:
        """The drive as a map of its own, yet to be solved."""
        return replace(self.drive, unsolved=set(self.drive.keyframes))

    def fits(self, saved: MapState) -> bool | None:
        """None if the drive so far does not show that either way."""
        drive = self.drive
        if drive.keyframes and not saved.rooms_on(drive.history.storey):
            # Nothing can clash on a storey that was saved empty, but an unknown one may be a frame at another height.
            return True if drive.history.storey < saved.history.storey_count else None
        while drive.unsolved:  # Those that are new, or that a loop closure has moved.
            number = drive.unsolved.pop()
            self._votes[number] = self._vote(saved, number)
        return verdict(self._votes[number] for number in drive.keyframes)

    def _vote(self, saved: MapState, number: int) -> Array:
        storey = self.drive.storey_of(number)
        near = keyframes_near(saved, self.drive.history.poses[number], storey)
        if not near or not (rooms := saved.rooms_on(storey)):
            return NO_VOTE
        heights = median_heights([room.solved.prism for room in rooms.values()])
        missing = [n for n in near if n not in self._saved_scans]
        self._saved_scans |= _scans(saved, missing, heights)
        return _compare(_scans(self.drive, [number], heights)[number], [self._saved_scans[n] for n in near])


def _scans(state: MapState, numbers: Sequence[int], heights: tuple[float, float]) -> dict[int, PlanarScan]:
    return dict(zip(numbers, unstack(state.top_views(numbers).scan(*heights)), strict=True)) if numbers else {}


def votes_on_map(
    views: Sequence[TopView], state: MapState, heights: tuple[float, float], before: float = np.inf
) -> Array:
    """Each view's vote, for `verdict`, by the keyframes of the current storey from `before` a row of the trajectory.

    `heights` are those of the floor and ceiling.
    """
    near = [keyframes_near(state, view.plan_from_camera, state.history.storey) for view in views]
    near = [[number for number in own if state.history.rows[number] < before] for own in near]
    scans = _scans(state, list(set().union(*near)), heights)
    return np.array(
        [_compare(view.scan(*heights), [scans[n] for n in own]) for view, own in zip(views, near, strict=True)]
    )


def keyframes_near(state: MapState, plan_from_camera: Array, storey: int) -> list[int]:
    distance = np.linalg.norm(state.history.poses[:, :2, 3] - plan_from_camera[:2, 3], axis=1)
    near = np.flatnonzero((distance < SAME_SPOT) & (state.history.storeys == storey)).tolist()
    return [number for number in near if number in state.keyframes]


def verdict(votes: Iterable[Array]) -> bool | None:
    """Whether the views that gave these votes fit the map; None if they do not show that either way."""
    by_facing = sum(votes, NO_VOTE)
    whole = by_facing.sum(0, keepdims=True)
    without_one_wall = whole - sum(np.roll(by_facing, shift, axis=0) for shift in range(FACINGS // 4))

    def lead(votes: Array, share: float) -> float:
        # The least eigenvalue is that of the direction in which the fit is worst, or least seen.
        return float(np.linalg.eigvalsh(votes[:, 1] - share * votes[:, 0])[:, 0].max())

    if max(lead(whole, FIT_SHARE), lead(without_one_wall, CHANGED_SHARE)) > MARGIN:
        return True
    # The opposite wall has only to confirm it.
    is_misfit = lead(whole, MISFIT_SHARE) < -MARGIN and lead(without_one_wall, MISFIT_SHARE) < -MARGIN / 5
    return False if is_misfit else None


def _compare(scan: PlanarScan, others: list[PlanarScan]) -> Array:
    """(FACINGS, 2, 2, 2): the columns whose direction another scan has in view, and those that end on its wall.

    A wall fixes the frame only along its normal n, so each column counts as the matrix n nT.
    """
    compared, agreed = np.zeros((2, len(scan.ranges)), bool)
    for other in others:
        column, weight, _ = other.column_at(*scan.ends.T)
        shown, normal = (weight > 0) & other.ends_in_wall[column], _unit(other.normal[column])
        gap = np.abs(((other.ends[column] - scan.ends) * normal).sum(1))
        faces_alike = (normal * _unit(scan.normal)).sum(1) > SAME_FACING
        compared |= shown
        agreed |= shown & faces_alike & (gap < SAME_WALL + np.minimum(scan.sigma, MOST_SIGMA))
    weight = scan.ends_in_wall * np.sqrt(scan.weight) / len(scan.weight)
    facing = np.floor(np.angle(scan.normal @ [1, 1j]) / (2 * np.pi) * FACINGS) % FACINGS == np.arange(FACINGS)[:, None]
    return np.einsum("fc,kc,ci,cj->fkij", facing, weight * [compared, agreed], scan.normal, scan.normal)


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
