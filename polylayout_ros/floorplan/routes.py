"""A route graph on the floor plan: a node in each room and on both sides of each door, joined over free floor.

A camera can miss things, so routes keep to where the robot has driven wherever they can. A cell is a (column, row).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
import shapely
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import dijkstra

from polylayout_ros.errors import InputError
from polylayout_ros.export.route_graph import RouteGraph
from polylayout_ros.floorplan.navigation import drivable_cells
from polylayout_ros.floorplan.raster import centre_of, corners, crop, distance_to, grown, line_mask
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import paths_on_storey
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import FREE, Grid, area_mask
from polylayout_ros.geometry.layout import Door, Layout, Room

DOOR_DEPTH, DOOR_REACH = 0.5, 1.0  # Metres: from a door to the node on each side; and by which that may move.
UNDRIVEN_COST = 10.0  # Of a metre of floor that was only seen, where a metre that was driven costs 1.
STRAIGHT = 1.5  # Cells by which an edge may leave its route.

Cell = tuple[int, int]


def route_graph(layout: Layout, plan: Grid, settings: GridSettings, storey: int = 0) -> RouteGraph:
    floor = _Floor(plan, paths_on_storey(layout, storey), settings.robot_radius)
    rooms = layout.rooms_on(storey)
    doors = [door for door in layout.doors if (door.open or door.crossed) and door.rooms[0] in rooms]
    stops: dict[Cell, dict[str, str]] = {}
    sides: dict[Door, list[Cell]] = defaultdict(list)
    routes: list[list[Cell]] = []
    for room_id, room in rooms.items():
        own = {floor.beside(door, room): door for door in doors if room_id in door.rooms}
        names = {"room": room_id, "name": room.name or room_id}
        for cell, door in own.items():
            if cell is not None:
                stops[cell] = {"class": "door", **names} | ({"door": door.id} if door.id else {})
                sides[door].append(cell)
        if (middle := floor.middle_of(room)) is not None:
            stops[middle] = stops.get(middle, {}) | {"class": "room", **names}
            routes += floor.routes([middle, *filter(None, own)], room.polygon)
    for door, cells in sides.items():
        routes += floor.routes(cells, door.ends)
    # The robot may have passed between two rooms where no door was found.
    routes += floor.routes(_one_of_each_part(list(stops), routes), corners(plan))

    edges = {edge for chain in _chains(routes, set(stops)) for edge in pairwise(floor.straightened(chain))}
    if not edges:
        raise InputError(f"the floor plan has no route between rooms for a robot of radius {settings.robot_radius} m")
    number = {cell: index for index, cell in enumerate(sorted({cell for edge in edges for cell in edge}))}
    return RouteGraph(
        centre_of(plan, np.array(list(number))),
        [stops.get(cell, {}) for cell in number],
        sorted({(min(number[a], number[b]), max(number[a], number[b])) for a, b in edges if a != b}),
    )


class _Floor:
    def __init__(self, plan: Grid, paths: list[Array], robot_radius: float) -> None:
        self._plan, self._space = plan, distance_to(plan.cells != FREE, plan.resolution)
        drivable, driven = drivable_cells(plan, robot_radius), line_mask(plan, paths)
        # Unknown cells may hide furniture, so elsewhere all of the robot must be on free floor.
        self._passable = drivable & ((self._space > robot_radius) | grown(driven, 0, plan.resolution))
        self._driven = driven
        self._cost = np.where(driven, 1, UNDRIVEN_COST + 1 / self._space.clip(plan.resolution))
        # With no ties, routes that go the same way share their cells.
        self._cost += 0.01 * np.random.default_rng(0).random(driven.shape)

    def middle_of(self, room: Room) -> Cell | None:
        """The place with the most space round it."""
        cells = self._cells_in(room.shape)
        return self._best(cells, -self._space[cells[:, 1], cells[:, 0]])

    def beside(self, door: Door, room: Room) -> Cell | None:
        middle, (along_x, along_y) = door.ends.mean(0), np.diff(door.ends, axis=0)[0]
        across = DOOR_DEPTH * np.array([-along_y, along_x]) / max(np.hypot(along_x, along_y), 1e-9)
        target = min(middle + across, middle - across, key=lambda point: room.shape.distance(shapely.Point(point)))
        cells = self._cells_in(room.shape & shapely.Point(target).buffer(DOOR_REACH))
        return self._best(cells, np.linalg.norm(centre_of(self._plan, cells) - target, axis=1))

    def routes(self, stops: list[Cell], outline: Array) -> Iterator[list[Cell]]:
        """The cheapest between each two stops, if there is one near the outline (N, 2)."""
        if len(stops) < 2:
            return
        where = crop(self._plan, outline, DOOR_DEPTH + DOOR_REACH + self._plan.resolution)[0]
        passable, corner = self._passable[where], np.array([where[1].start, where[0].start])
        index = [int(np.ravel_multi_index((stop - corner)[::-1], passable.shape)) for stop in stops]
        before = dijkstra(_steps(passable, self._cost[where]), False, index, return_predecessors=True)[1]
        for start, end in combinations(range(len(stops)), 2):
            route = [index[end]]
            while before[start, route[-1]] >= 0:
                route.append(before[start, route[-1]])
            if len(route) > 1:
                cells = np.column_stack(np.unravel_index(route, passable.shape)[::-1]) + corner
                yield list(map(tuple, cells.tolist()))

    def straightened(self, chain: Sequence[Cell]) -> list[Cell]:
        """Douglas-Peucker, except that no edge may leave the passable cells."""
        cells = np.array(chain)
        miss = shapely.distance(shapely.points(cells), shapely.LineString(cells[[0, -1]]))
        line = np.rint(np.linspace(cells[0], cells[-1], 4 * len(cells))).astype(int)
        if len(chain) == 2 or (miss.max() <= STRAIGHT and self._passable[line[:, 1], line[:, 0]].all()):
            return [chain[0], chain[-1]]
        split = 1 + int(miss[1:-1].argmax())
        return self.straightened(chain[: split + 1])[:-1] + self.straightened(chain[split:])

    def _cells_in(self, area: shapely.Geometry) -> Array:
        """Those that are passable, (N, 2)."""
        if not area.area:
            return np.zeros((0, 2), int)
        where, part = crop(self._plan, shapely.get_coordinates(area), 0)
        return np.argwhere(self._passable[where] & area_mask(part, area))[:, ::-1] + [where[1].start, where[0].start]

    def _best(self, cells: Array, penalty: Array) -> Cell | None:
        """The one with the least penalty, among those that were driven if any was."""
        if not len(cells):
            return None
        column, row = cells[np.lexsort((penalty, ~self._driven[cells[:, 1], cells[:, 0]]))[0]].tolist()
        return column, row


def _steps(passable: Array, cost: Array) -> sparse.csr_array:
    """The cost of each step between neighbouring cells, by their flat indices. No step cuts a corner."""
    index, parts = np.arange(passable.size).reshape(passable.shape), []
    first, last, whole = np.s_[:-1], np.s_[1:], np.s_[:]
    square = passable[1:, 1:] & passable[1:, :-1] & passable[:-1, 1:] & passable[:-1, :-1]
    for a, b, is_diagonal in [
        ((whole, first), (whole, last), False),
        ((first, whole), (last, whole), False),
        ((first, first), (last, last), True),
        ((first, last), (last, first), True),
    ]:
        is_step = square if is_diagonal else passable[a] & passable[b]
        parts.append((np.hypot(1, is_diagonal) * (cost[a] + cost[b])[is_step], index[a][is_step], index[b][is_step]))
    weights, starts, ends = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((weights, (starts.astype(np.int32), ends.astype(np.int32))), (passable.size,) * 2)


def _one_of_each_part(stops: list[Cell], routes: list[list[Cell]]) -> list[Cell]:
    parts = DisjointSet(stops)
    for route in routes:
        parts.merge(route[0], route[-1])
    return [min(part) for part in parts.subsets()]


def _chains(routes: list[list[Cell]], stops: set[Cell]) -> set[tuple[Cell, ...]]:
    """The routes, cut at the stops and wherever they meet or part, so that a shared stretch is there only once."""
    neighbours: dict[Cell, set[Cell]] = defaultdict(set)
    for a, b in (step for route in routes for step in pairwise(route)):
        neighbours[a].add(b)
        neighbours[b].add(a)
    chains = set()
    for route in routes:
        cuts = [index for index, cell in enumerate(route) if cell in stops or len(neighbours[cell]) != 2]
        chains |= {min(chain := tuple(route[start : end + 1]), chain[::-1]) for start, end in pairwise(cuts)}
    return chains
