"""Rooms as the spaces between walls: a multicut of the floor, whose energy is in metres of sure wall.

A border between two rooms gains what wall runs along it, and costs what open floor it crosses. A room costs more if it
is small, or if no camera has been in it, and so does a border that turns or forks in open floor.
Shapes: K pieces of floor.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.rooms.wall_map import CELL, WallMap

NOBODY = -1
ALONG = np.array([[[0, 1, 0]] * 3, np.transpose([[0, 1, 0]] * 3)])  # A wall that faces along x runs along y.
SIDES: tuple[Any, ...] = (np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:], np.s_[:-1])  # The cells to its two sides.
QUADRANTS = round(0.5 / CELL) * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])  # A smaller step is no corner.
JUNCTION_REACH, STRAIGHTENING_ROUNDS = round(2.0 / CELL), 2  # Straightening one corner may leave another.
BORDER_PRIOR = 0.025  # What a metre of border costs where nothing was seen.


def divide(walls: WallMap, cameras: Array, earlier: Array, settings: RoomSettings) -> Array:
    """The room (rows, columns) of each cell, or NOBODY. `earlier` is the same from the last update."""
    piece = _pieces(walls)
    if piece.max() == NOBODY:
        return piece
    cost, touch = _border_costs(piece, walls.wall, earlier, settings.steadiness)
    area = np.bincount(piece[piece != NOBODY]) * CELL**2
    visited = np.isin(np.arange(len(area)), piece[walls.raster.index(cameras)])
    room = _joined(cost.copy(), touch.copy(), area.copy(), visited.copy(), settings)

    def energy(room: Array) -> float:
        own = _room_costs(np.bincount(room, area), np.bincount(room, visited) > 0, settings)[np.unique(room)]
        return float(cost[room != room[:, None]].sum() / 2 + own.sum())

    # The floor scans of a low camera overshoot, so floor is open only as far as the scans show no wall on it either.
    is_open = walls.clear * (1 - walls.wall.max(0).clip(0)) ** 2
    price = settings.junction_cost * ndimage.minimum_filter(is_open, np.ptp(QUADRANTS) + 1)
    for _ in range(STRAIGHTENING_ROUNDS):
        if not (corners := _corners(room, piece, price)):
            break
        for place in corners:
            room = _straightened(room, piece, touch, place, price, energy)
    return np.where(piece == NOBODY, NOBODY, np.unique(room, return_inverse=True)[1][piece])


def _pieces(walls: WallMap) -> Array:
    """Cut the floor along each wall, and straight on from its ends to the next wall across, where a door may be."""
    cuts = walls.ridges.any(0)
    for own, across, along in zip(walls.ridges, walls.ridges[::-1], ALONG, strict=True):
        runs = ndimage.label(own | ~across, along)[0]
        cuts |= np.isin(runs, runs[own & ndimage.binary_opening(ndimage.binary_dilation(own, along.T), along)])
    piece = ndimage.label(ndimage.binary_opening(walls.indoors & ~cuts, np.ones((2, 2))))[0] - 1
    nearest = ndimage.distance_transform_cdt(piece == NOBODY, return_distances=False, return_indices=True)
    return np.where(walls.indoors, piece[tuple(nearest)], NOBODY)


def _border_costs(piece: Array, wall: Array, earlier: Array, steadiness: float) -> tuple[Array, Array]:
    """What it costs (K, K) to put two pieces in different rooms, and whether they touch."""
    cost, touch = np.zeros((2, piece.max() + 1, piece.max() + 1))
    for own, (a, b) in zip(wall, SIDES, strict=True):
        border = (piece[a] != piece[b]) & (np.minimum(piece[a], piece[b]) != NOBODY)
        was_one = np.where(earlier[a] == earlier[b], 1, -1) * (np.minimum(earlier[a], earlier[b]) != NOBODY)
        pairs = piece[a][border], piece[b][border]
        np.add.at(cost, pairs, CELL * (BORDER_PRIOR + steadiness * was_one - np.maximum(own[a], own[b]))[border])
        touch[pairs] = 1
    return cost + cost.T, touch + touch.T > 0


def _joined(cost: Array, touch: Array, area: Array, visited: Array, settings: RoomSettings) -> Array:
    """The room (K,) of each piece, by greedy additive edge contraction."""
    room = np.arange(len(area))
    while True:
        # Size counts only once the rooms have grown, or every piece would be small enough to join across a wall.
        if (saving := cost * touch).max() <= 0:
            own = _room_costs(area, visited, settings)
            saving = (cost + np.maximum.outer(own, own)) * touch
        kept, joined = np.unravel_index(saving.argmax(), saving.shape)
        if saving[kept, joined] <= 0:
            return room
        for table in (cost, touch):
            table[kept] = table[:, kept] = table[kept] + table[joined]
        touch[joined] = touch[:, joined] = touch[kept, kept] = False
        area[kept] += area[joined]
        visited[kept] |= visited[joined]
        room[room == joined] = kept


def _room_costs(area: Array, visited: Array, settings: RoomSettings) -> Array:
    return settings.room_cost * (1 - area / settings.small_room**2).clip(0) + settings.unvisited_cost * ~visited


def _straightened(
    room: Array, piece: Array, touch: Array, place: Array, price: Array, energy: Callable[[Array], float]
) -> Array:
    """A door runs straight from wall to wall. At a `place` where borders turn or fork, try one straight border, and
    one room fewer.

    That is how a screen that points at an archway is told from a wall with a door. `price` is for each cell.
    """
    near, around = (
        tuple(map(slice, (place - reach).clip(0), place + reach + 1)) for reach in (np.ptp(QUADRANTS), JUNCTION_REACH)
    )
    centres = np.array(ndimage.center_of_mass(piece != NOBODY, piece, np.arange(len(room))))
    options, touched = [room], piece[near][piece[near] != NOBODY]
    if len(np.unique(room[piece[around][piece[around] != NOBODY]])) > 2:  # Else it is a step in a door.
        options += [np.where(room == a, b, room) for a, b in combinations(np.unique(room[touched]), 2)]
    for half in (centres < place).T:
        part = connected_components(touch & (room == room[:, None]) & (half == half[:, None]))[1]
        side = half ^ ~np.isin(part, part[touched])  # The rest of a half is reached only through the other.
        options.append(np.where(np.isin(room, room[touched]), room.max() + 1 + side, room))
    # A corner that has only moved a little is not gone.
    return min(options, key=lambda each: energy(each) + _corner_prices(each, piece[around], price[around]).max())


def _corners(room: Array, piece: Array, price: Array) -> list[Array]:
    """The (row, column) of each place where borders turn or fork, at some price."""
    patches = ndimage.label(_corner_prices(room, piece, price) > CELL, np.ones((3, 3)))[0]
    return [np.median(cells, axis=1).astype(int) for cells in ndimage.value_indices(patches, ignore_value=0).values()]


def _corner_prices(room: Array, piece: Array, price: Array) -> Array:
    """The price of each cell in which a border turns or forks; else 0."""
    owner = np.where(piece == NOBODY, NOBODY, room[piece])
    padded, (rows, columns) = np.pad(owner, reach := QUADRANTS.max(), constant_values=NOBODY), owner.shape
    a, b, c, d = around = np.array([padded[row:, column:][:rows, :columns] for row, column in reach + QUADRANTS])
    is_straight, on_border = (a == b) & (c == d) | (a == d) & (b == c), ndimage.morphological_gradient(owner, 3) > 0
    return price * (on_border & ~is_straight & (around.min(0) != NOBODY))
