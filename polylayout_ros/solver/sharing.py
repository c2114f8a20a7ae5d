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
    # In plain floats, since there are few groups, and a solve does this for each room of the building.
    groups, means, weights = np.zeros(len(values), int), list[float](), list[float]()
    for index in np.argsort(-information, kind="stable").tolist():
        value, weight = float(values[index]), float(information[index]) + 1e-6
        errors = [quarter_wrapped(value - mean) if kind == ORIENTATION else value - mean for mean in means]
        agreeing = [k for k, error in enumerate(errors) if sharing != "auto" or _agree(kind, error, weight, weights[k])]
        if agreeing:
            groups[index] = best = min(agreeing, key=lambda k: abs(errors[k]))
            weights[best] += weight
            means[best] += errors[best] * weight / weights[best]
        else:
            groups[index] = len(means)
            means.append(value)
            weights.append(weight)
    return groups, np.array(means)[groups]


def _agree(kind: int, error: float, weight: float, group_weight: float) -> bool:
    if kind != CEILING:
        return kind == FLOOR or abs(error) < YAW_TOLERANCE
    # An unsure one was pushed out of view, or the top of a shelf was taken for it. Its deviation does not show that.
    if weight < UNSURE_CEILING**-2 and group_weight >= SURE_CEILING**-2:
        return True
    return abs(error) < HEIGHT_TOLERANCE + AGREEING_SIGMAS * (1 / weight + 1 / group_weight) ** 0.5


def held_by_others(groups: Array, values: Array, information: Array, solving: int) -> tuple[Array, Array]:
    """What the rooms after the first `solving` say of each group, as a mean and a weight on its first member."""
    mean, weight = values[:solving].copy(), np.zeros(solving)
    for name, first in zip(*np.unique(groups[:solving], return_index=True), strict=True):
        others = solving + np.flatnonzero(groups[solving:] == name)
        if information[others].sum() > 0:
            weight[first] = information[others].sum()
            mean[first] = np.average(values[others], weights=information[others])
    return mean, weight
