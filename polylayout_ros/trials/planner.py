"""Planning by Nav2's rules with `allow_unknown: false`."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from polylayout_ros.floorplan.navigation import drivable_cells
from polylayout_ros.floorplan.raster import centre_of, distance_to
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, OCCUPIED, Grid

# Nav2's stock inflation layer, and NavFn's costs.
INFLATION_RADIUS, COST_SCALING = 0.7, 3.0
NEUTRAL_COST, INSCRIBED_COST = 50, 0.8 * 252
START_TOLERANCE = 0.25  # Metres from the robot to a cell that it can plan from.


class Planner:
    """The cheapest paths from one place over one plan."""

    def __init__(self, plan: Grid, start: Array, robot_radius: float) -> None:
        drivable = drivable_cells(plan, robot_radius)
        rows, columns = np.nonzero(drivable)
        self.points = centre_of(plan, np.column_stack([columns, rows]))
        self.free_around = distance_to(plan.cells != FREE, plan.resolution)[drivable]  # Metres.
        self.metres = np.full(len(rows), np.inf)  # To each of `points`, with inflation's costs as more metres.
        away = np.linalg.norm(self.points - start, axis=1)
        if len(away) and away.min() < START_TOLERANCE:
            clearance = distance_to(plan.cells == OCCUPIED, plan.resolution)[drivable]
            inflation = np.exp(-COST_SCALING * (clearance - robot_radius)) * (clearance < INFLATION_RADIUS)
            graph = _graph(drivable, 1 + INSCRIBED_COST / NEUTRAL_COST * inflation) * plan.resolution
            self.metres, self._previous = dijkstra(graph, False, away.argmin(), return_predecessors=True)

    def path_to(self, goal: Array, tolerance: float) -> Array | None:
        """(N, 2) to the reachable cell nearest a goal, if there is one within the tolerance."""
        away = np.where(np.isfinite(self.metres), np.linalg.norm(self.points - goal, axis=1), np.inf)
        if not away.min(initial=np.inf) <= tolerance:
            return None
        cells = [away.argmin()]
        while self._previous[cells[-1]] >= 0:
            cells.append(self._previous[cells[-1]])
        return self.points[cells[::-1]]


def _graph(drivable: Array, cost: Array) -> sparse.csr_matrix:
    numbers = np.full(np.add(drivable.shape, 2), -1)
    rows, columns = np.nonzero(drivable)
    numbers[rows, columns] = cells = np.arange(len(rows))
    steps = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
    neighbours = numbers[rows + steps[:, :1], columns + steps[:, 1:]]
    linked = neighbours >= 0
    weights = np.hypot(*steps.T)[:, None] * (cost + cost[neighbours]) / 2
    edges = np.broadcast_to(cells, linked.shape)[linked], neighbours[linked]
    return sparse.csr_matrix((weights[linked], edges), shape=(len(cells),) * 2)
