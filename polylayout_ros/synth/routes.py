"""A robot's tour of a building, in the building's frame."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.render.records import CLIMB

ROBOT_RADIUS = 0.22
_CELL = 0.05
_LEAST_CLEARANCE = ROBOT_RADIUS + 0.04  # The rest allows for the grid and for smoothing.
_SIGHT = 5.0  # Floor further than this from every stop calls for another.
_MOST_STOPS = 4  # In one room.
_TURN_RATE = 0.75  # Radians per second.
_TURNING_RADIUS = 0.6  # Of a robot that does not spin, where it has the space.
_SPEEDS = 0.25, 0.7  # Metres per second: a long tour is driven faster.
_USUAL_DRIVING_TIME = 70.0


@dataclass(frozen=True, eq=False)
class Tour:
    times: Array  # (N,) seconds, from 0.
    poses: Array  # (N, 3) x, y and unwrapped yaw.
    rooms: frozenset[str]  # Those that it enters.


class _Floor:
    """The grid cells that the robot can reach, as a graph."""

    def __init__(self, building: Building, robot_height: float):
        shapes = [site.shape for site in building.sites.values()]
        passages = [
            gap.wall.area(gap.along, (-gap.depth - 0.001, 0.001))
            for site in building.sites.values()
            for gap in site.gaps
            if gap.is_passage and (gap.heights[1] > robot_height or gap.heights[1] >= site.height)
        ]
        bottoms, tops = building.obstacles[:, :, 2].T
        low, high = building.obstacles[(bottoms < robot_height) & (tops > CLIMB)].transpose(1, 0, 2)
        free = shapely.union_all(shapes + passages).difference(shapely.union_all(shapely.box(*low.T[:2], *high.T[:2])))
        self.passable = free.buffer(-ROBOT_RADIUS - 0.01)
        left, bottom, right, top = shapely.total_bounds(shapes)
        x, y = np.meshgrid(np.arange(left, right + _CELL, _CELL), np.arange(bottom, top + _CELL, _CELL))
        is_open = shapely.contains_xy(free.buffer(-_LEAST_CLEARANCE), x, y)
        reached = _widest_region(is_open, [shapely.contains_xy(shape, x, y) for shape in shapes])
        self.points = np.column_stack([x[reached], y[reached]])
        self.clearance = _LEAST_CLEARANCE + _CELL * ndimage.distance_transform_edt(reached)[reached]
        self._graph = self._link(reached)

    def _link(self, reached: Array) -> sparse.csr_matrix:
        """Steps to neighbouring cells, which cost more near obstacles."""
        numbers = np.full(np.add(reached.shape, 4), -1)
        rows, columns = np.nonzero(reached)
        numbers[rows, columns] = cells = np.arange(len(rows))
        steps = np.array([(0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1)])
        neighbours = numbers[rows + steps[:, :1], columns + steps[:, 1:]]
        costs = np.hypot(*steps.T)[:, None] * (1 + (0.5 / self.clearance) ** 3)
        linked = neighbours >= 0
        sources = np.broadcast_to(cells, linked.shape)[linked]
        return sparse.csr_matrix((costs[linked], (sources, neighbours[linked])), shape=(len(cells),) * 2)

    def path_to_nearest(self, start: int, goals: list[int]) -> tuple[int, Array]:
        costs, previous = dijkstra(self._graph, directed=False, indices=start, return_predecessors=True)
        cells = [min(goals, key=lambda goal: costs[goal])]
        while cells[-1] != start:
            cells.append(previous[cells[-1]])
        return cells[0], self._smoothed(self.points[cells[::-1]])

    def _smoothed(self, path: Array) -> Array:
        for sigma in (5, 3, 2, 1):
            margin = 4 * sigma  # Mirrored through its ends, the path keeps them.
            padded = np.pad(path, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
            smooth = ndimage.gaussian_filter1d(padded, sigma, axis=0)[margin:-margin]
            if shapely.contains_xy(self.passable, smooth).all():
                return smooth
        return path


def _widest_region(is_open: Array, room_masks: list[Array]) -> Array:
    """The connected open cells that reach the most rooms, and then the most floor."""
    regions, count = ndimage.label(is_open)
    if not count:
        raise InputError("the building has no space for a robot; try another --seed")
    cells = np.stack([np.bincount(regions[mask], minlength=count + 1)[1:] for mask in room_masks])
    return regions == 1 + np.lexsort([cells.sum(0), (cells > 0).sum(0)])[-1]


def plan_tour(building: Building, robot_height: float, spins: bool = True) -> Tour:
    """Visit every room that can be reached, turn on the spot in each if it `spins`, and come back."""
    dice, floor = Dice(building.seed, "tour"), _Floor(building, robot_height)
    stops = {room_id: cells for room_id, site in building.sites.items() if (cells := _stops(site.shape, floor))}
    remaining = [cell for cells in stops.values() for cell in cells]
    start = here = remaining.pop(dice.randrange(len(remaining)))
    poses = [np.array([[*floor.points[start], dice.uniform(0, math.tau)]])]
    poses.append(_spun(poses[-1][-1], dice) if spins else _shunted(poses[-1][-1], math.pi, floor.clearance[here]))
    while remaining or here != start:
        clearance, (here, path) = floor.clearance[here], floor.path_to_nearest(here, remaining or [start])
        onward = _follow(path, yaw=poses[-1][-1, 2])
        if not spins:
            poses.append(_shunted(poses[-1][-1], onward[0, 2] - poses[-1][-1, 2], clearance))
        poses.append(onward[int(not spins) :])
        if here in remaining:
            remaining.remove(here)
            poses += [_spun(poses[-1][-1], dice)] if spins else []
    return _timed(np.concatenate(poses), frozenset(stops))


def _stops(room: shapely.Polygon, floor: _Floor) -> list[int]:
    """Cells from which, between them, nearly all of the room is in sight."""
    inside = np.flatnonzero(shapely.contains_xy(room.buffer(-ROBOT_RADIUS), floor.points))
    if not len(inside):
        return []
    left, bottom, right, top = room.bounds
    grid = np.stack(np.meshgrid(np.arange(left + 0.3, right, 0.7), np.arange(bottom + 0.3, top, 0.7)), axis=-1)
    unseen = grid[shapely.contains_xy(room, grid[..., 0], grid[..., 1])]
    candidates = inside[np.linspace(0, len(inside) - 1, 60).astype(int)]
    pairs = np.stack(np.broadcast_arrays(floor.points[candidates, None], unseen), axis=2)
    distances = np.linalg.norm(pairs[:, :, 0] - pairs[:, :, 1], axis=-1)
    shapely.prepare(room)
    sees = shapely.contains(room, shapely.linestrings(pairs)) & (distances < _SIGHT)
    stops: list[int] = []
    while not stops or (len(stops) < _MOST_STOPS and sees.sum(1).max() > np.clip(0.08 * len(unseen), 3, 45)):
        best = np.argmax((sees * (2 - distances / _SIGHT)).sum(1) * np.minimum(floor.clearance[candidates], 1) ** 0.3)
        stops.append(int(candidates[best]))
        sees &= ~sees[best]
    return stops


def _spun(pose: Array, dice: Dice) -> Array:
    """(1, 3): the pose after a full turn on the spot."""
    return pose + np.array([[0, 0, math.tau * dice.sign()]])


def _shunted(pose: Array, angle: float, clearance: float) -> Array:
    """(N, 3): a three-point turn by up to half a circle, which ends where it began."""
    radius, side = np.clip(clearance - _LEAST_CLEARANCE - _CELL, 0.02, _TURNING_RADIUS), math.copysign(1, angle)
    backward = 2 * math.asin(math.sin(abs(angle) / 2) / 2)
    arcs = np.repeat([(abs(angle) - backward) / 2, -backward, (abs(angle) - backward) / 2], 20) / 20
    yaw = pose[2] + side * np.cumsum(np.abs(arcs))
    moved = np.cumsum(radius * arcs * np.exp(1j * (yaw - side * np.abs(arcs) / 2)))
    return np.column_stack([pose[0] + moved.real, pose[1] + moved.imag, yaw])


def _follow(path: Array, yaw: float) -> Array:
    """Poses that turn from `yaw` to face along the path, and drive it."""
    dx, dy = np.gradient(path, axis=0).T
    return np.column_stack([path, np.unwrap([yaw, *np.arctan2(dy, dx)])[1:]])


def _timed(poses: Array, rooms: frozenset[str]) -> Tour:
    steps = np.diff(poses, axis=0)
    lengths = np.hypot(steps[:, 0], steps[:, 1])
    speed = np.clip(lengths.sum() / _USUAL_DRIVING_TIME, *_SPEEDS)
    durations = np.maximum(lengths / speed, np.abs(steps[:, 2]) / _TURN_RATE)
    return Tour(np.concatenate([[0], np.cumsum(durations)]), poses, rooms)
