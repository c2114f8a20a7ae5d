"""Which rooms have an orientation, a floor or a ceiling in common (section 3.6 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.solver.orientation import quarter_wrapped

SHARED = ORIENTATION, FLOOR, CEILING = range(3)
YAW_TOLERANCE = np.radians(4)
HEIGHT_TOLERANCE = 0.04
AGREEING_SIGMAS = 2.0
SURE_CEILING, UNSURE_CEILING = 0.03, 0.05  # Metres of deviation.


@dataclass(frozen=True, eq=False)
class SolvedRoom:
    prism: Prism
    wall_sigma: Array  # (W,) metres.
    # (3,) what this room's own views have told the solver of each of SHARED: one over the variance.
    information: Array = field(default_factory=lambda: np.zeros(3))

    def reshaped(self, prism: Prism) -> "SolvedRoom":
        """Each new wall has the deviation of the old one that is nearest to it."""
        if prism is self.prism:
            return self
        nearest = shapely.STRtree(shapely.linestrings(self.prism.walls)).nearest(shapely.points(prism.walls.mean(1)))
        return replace(self, prism=prism, wall_sigma=self.wall_sigma[nearest])


def shared_values(rooms: Sequence[Prism]) -> Array:
    """(R, 3) yaw, floor and ceiling."""
    return np.array([(room.yaw, room.floor_z, room.ceiling_z) for room in rooms]).reshape(-1, 3)


def group(values: Array, information: Array, kind: int, sharing: str) -> tuple[Array, Array]:
    """The group (N,) of each estimate of one of SHARED, and that group's value (N,)."""
    if sharing == "none" or (sharing == "orientation" and kind != ORIENTATION):
        return np.arange(len(values)), values
    groups, means, weights = np.zeros(len(values), int), np.zeros(0), np.zeros(0)
    for index in np.argsort(-information, kind="stable"):
        weight = information[index] + 1e-6
        error = values[index] - means
        if kind == ORIENTATION:
            error, tolerance = quarter_wrapped(error), np.full(len(means), YAW_TOLERANCE)
        else:
            tolerance = HEIGHT_TOLERANCE + AGREEING_SIGMAS * np.sqrt(1 / weight + 1 / weights)
        agrees = (np.abs(error) < tolerance) | (sharing != "auto") | (kind == FLOOR)
        if kind == CEILING and weight < UNSURE_CEILING**-2:
            # It was only pushed out of view, or the top of a shelf was taken for it. Its deviation does not show that.
            agrees |= weights >= SURE_CEILING**-2
        if agrees.any():
            groups[index] = best = np.argmin(np.where(agrees, np.abs(error), np.inf))
            weights[best] += weight
            means[best] += error[best] * weight / weights[best]
        else:
            groups[index] = len(means)
            means, weights = np.append(means, values[index]), np.append(weights, weight)
    return groups, means[groups]


def held_by_others(groups: Array, values: Array, information: Array, solving: int) -> tuple[Array, Array]:
    """What the rooms after the first `solving` say of each group, as a mean and a weight on its first member."""
    mean, weight = values[:solving].copy(), np.zeros(solving)
    for name, first in zip(*np.unique(groups[:solving], return_index=True), strict=True):
        others = solving + np.flatnonzero(groups[solving:] == name)
        if information[others].sum() > 0:
            weight[first] = information[others].sum()
            mean[first] = np.average(values[others], weights=information[others])
    return mean, weight
