"""Registering planar scans to each other. Their poses are given, so each has one unknown: its scale."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from polylayout_ros.rooms.planar_scan import PlanarScan

STRIDE, NEIGHBOURS, ROUNDS = 8, 16, 3  # Neighbouring columns err together, so few are needed.
PAIR_WEIGHT = 0.4  # Against the scale that a scan has from its own floor and ceiling.
NORMAL_LENGTH = 2.0  # Metres. With normals this long as more coordinates, neighbours face the same way.


def register(scans: PlanarScan, tolerance: float) -> PlanarScan:
    """Point-to-line ICP of a whole batch of scans at once. `tolerance` is in metres."""
    view, column = np.nonzero((scans.weight * scans.ends_in_wall)[:, STRIDE // 2 :: STRIDE])
    if len(view) <= NEIGHBOURS:
        return scans
    used, count = (view, STRIDE // 2 + STRIDE * column), len(scans.origin)
    origin, normal, sigma = scans.origin[view], scans.normal[used], scans.sigma[used]
    arms, stretch = scans.ends[used] - origin, np.zeros(count)
    prior = 1 + np.max(scans.ranges / scans.sigma, axis=1) ** 2
    for _ in range(ROUNDS):
        ends = origin + arms * (1 + stretch[view, None])
        places = np.hstack([ends, NORMAL_LENGTH * normal])
        apart, nearest = KDTree(places).query(places, NEIGHBOURS)
        a, rank = np.nonzero(view[nearest] != view[:, None])
        b = nearest[a, rank]
        across, variance = (normal[a] + normal[b]) / 2, sigma[a] ** 2 + sigma[b] ** 2
        miss, by_a, by_b = (np.einsum("nk,nk->n", each, across) for each in (ends[a] - ends[b], arms[a], -arms[b]))
        weight = PAIR_WEIGHT * np.exp(-0.5 * apart[a, rank] ** 2 / (variance + 2 * tolerance**2)) / (variance + miss**2)
        both, slopes = view[np.array([a, b])], np.array([by_a, by_b])
        products = np.bincount(
            (both[:, None] * count + both).ravel(), (weight * slopes[:, None] * slopes).ravel(), count**2
        )
        gradient = np.bincount(both.ravel(), (weight * miss * slopes).ravel(), count) + prior * stretch
        stretch -= np.linalg.solve(products.reshape(count, count) + np.diag(prior), gradient)
    return replace(scans, ranges=scans.ranges * (1 + stretch[:, None]))
