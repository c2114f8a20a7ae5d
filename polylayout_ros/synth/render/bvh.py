"""Bounding volume hierarchies, built on the CPU by the surface area heuristic."""

from typing import Any

import numba
import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.records import NODE

_BINS = 12
_NO_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}


def build_tree(low: Array, high: Array, leaf_size: int) -> tuple[Array, Array]:
    """The nodes over boxes (N, 3), root first, and the order in which the leaves expect the boxes."""
    boxes = np.ascontiguousarray(np.hstack([low, -high]), np.float32)  # With -high, a union is one minimum.
    nodes, order = np.zeros(2 * len(boxes), NODE), np.arange(len(boxes))
    return nodes[: _split_all(boxes, leaf_size, nodes, order)], order


@numba.njit(cache=True)
def _split_all(boxes: Array, leaf_size: int, nodes: Array, order: Array) -> int:
    nodes[0].count = len(boxes)
    bounds, bins = np.empty(6, np.float32), np.empty((_BINS, 7), np.float32)
    index, used = 0, 1
    while index < used:
        node = nodes[index]
        index += 1
        members = order[node.first : node.first + node.count]
        bounds.fill(np.inf)
        for member in members:
            _include(bounds, boxes[member])
        for axis in range(3):
            node.low[axis], node.high[axis] = bounds[axis], -bounds[3 + axis]
        if node.count > leaf_size:
            left = _partition(boxes, members, bins)
            nodes[used].first, nodes[used].count = node.first, left
            nodes[used + 1].first, nodes[used + 1].count = node.first + left, node.count - left
            node.first, node.count = used, 0
            used += 2
    return used


@numba.njit(inline="always")
def _include(bounds: Array, box: Array) -> None:
    for side in range(6):
        bounds[side] = min(bounds[side], box[side])


@numba.njit
def _partition(boxes: Array, members: Array, bins: Array) -> int:
    """Move the left child's members to the front, and count them."""
    best_cost, best_axis, best_cut = np.inf, -1, 0.0
    for axis in range(3):
        cost, cut = _best_cut(boxes, members, axis, bins)
        if cost < best_cost:
            best_cost, best_axis, best_cut = cost, axis, cut
    left = 0
    for index, member in enumerate(members):
        if best_axis >= 0 and boxes[member, best_axis] - boxes[member, 3 + best_axis] < best_cut:
            members[index], members[left] = members[left], member
            left += 1
    return left if 0 < left < len(members) else len(members) // 2


@numba.njit(**_NO_REFERENCE_COUNTS)
def _best_cut(boxes: Array, members: Array, axis: int, bins: Array) -> tuple[float, float]:
    """The cost and place (as low + high) of the best cut. A row of `bins` is a box and a count."""
    first, last = np.inf, -np.inf
    for member in members:
        centre = boxes[member, axis] - boxes[member, 3 + axis]
        first, last = min(first, centre), max(last, centre)
    step = (last - first) / _BINS + 1e-9
    for row in bins:
        row.fill(np.inf)
        row[6] = 0
    for member in members:
        row = bins[min(int((boxes[member, axis] - boxes[member, 3 + axis] - first) / step), _BINS - 1)]
        _include(row, boxes[member])
        row[6] += 1
    best_cost, best_cut = np.inf, 0.0
    for cut in range(1, _BINS):
        if bins[cut, 6]:
            cost = _cost(bins[:cut]) + _cost(bins[cut:])
            if cost < best_cost:
                best_cost, best_cut = cost, first + cut * step
    return best_cost, best_cut


@numba.njit(**_NO_REFERENCE_COUNTS)
def _cost(bins: Array) -> float:
    x0 = y0 = z0 = x1 = y1 = z1 = np.inf
    count = 0.0
    for row in bins:
        if row[6]:
            x0, y0, z0 = min(x0, row[0]), min(y0, row[1]), min(z0, row[2])
            x1, y1, z1 = min(x1, row[3]), min(y1, row[4]), min(z1, row[5])
            count += row[6]
    x, y, z = x0 + x1, y0 + y1, z0 + z1
    return count * (x * y + y * z + z * x)
