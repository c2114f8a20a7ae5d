"""Registering planar scans to each other. Their poses are given, so each has one unknown: its scale."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from polylayout_ros.rooms.planar_scan import PlanarScan

STRIDE, NEIGHBOURS, ROUNDS = 8, 16, 3  # Neighbouring columns err together, so few are needed.
PAIR_WEIGHT = 0.4  # Against the scale that a scan has from its own floor and ceiling.
NORMAL_LENGTH = 2.0  # Metres. With normals this long as more coordinates, neighbours face the same way.


def register(scans: list[PlanarScan], tolerance: float) -> list[PlanarScan]:
    """Point-to-line ICP of all the scans at once. `tolerance` is in metres."""
    columns = np.s_[STRIDE // 2 :: STRIDE]
    used = np.array([(scan.weight * scan.ends_in_wall)[columns] > 0 for scan in scans])
    view = np.nonzero(used)[0]
    if len(view) <= NEIGHBOURS:
        return scans
    arms, normal, sigma = (
        np.array(values)[:, columns][used]
        for values in zip(*((scan.ends - scan.origin, scan.normal, scan.sigma) for scan in scans), strict=True)
    )
    origin, stretch = np.array([scan.origin for scan in scans])[view], np.zeros(len(scans))
    prior = 1 + np.array([np.max(scan.ranges / scan.sigma) for scan in scans]) ** 2
    for _ in range(ROUNDS):
        ends = origin + arms * (1 + stretch[view, None])
        places = np.hstack([ends, NORMAL_LENGTH * normal])
        apart, nearest = KDTree(places).query(places, NEIGHBOURS)
        a, rank = np.nonzero(view[nearest] != view[:, None])
        b = nearest[a, rank]
        across, variance = (normal[a] + normal[b]) / 2, sigma[a] ** 2 + sigma[b] ** 2
        miss = ((ends[a] - ends[b]) * across).sum(1)
        weight = PAIR_WEIGHT * np.exp(-0.5 * apart[a, rank] ** 2 / (variance + 2 * tolerance**2)) / (variance + miss**2)
        slopes = np.concatenate([(arms[a] * across).sum(1), -(arms[b] * across).sum(1)])
        jacobian = sparse.csr_matrix((slopes, (np.tile(np.arange(len(a)), 2), view[np.r_[a, b]])), (len(a), len(scans)))
        hessian = (jacobian.T @ jacobian.multiply(weight[:, None])).toarray() + np.diag(prior)
        stretch -= np.linalg.solve(hessian, jacobian.T @ (weight * miss) + prior * stretch)
    return [replace(scan, ranges=scan.ranges * (1 + own)) for scan, own in zip(scans, stretch, strict=True)]
