"""Clustering by average linkage."""

import numpy as np

from polylayout_ros.geometry.arrays import Array


def link(affinity: Array, sizes: Array, least: float) -> Array:
    """A cluster for each of K groups. The two with the most affinity per pair of members are joined, if over `least`.

    `affinity` (K, K) is symmetric, and summed over the pairs of two groups' members.
    """
    home, affinity, sizes = np.arange(len(affinity)), affinity.copy(), sizes.copy()
    np.fill_diagonal(affinity, -np.inf)
    while (mean := affinity / np.outer(sizes, sizes)).max() > least:
        kept, joined = sorted(np.unravel_index(mean.argmax(), mean.shape))
        affinity[kept] = affinity[:, kept] = affinity[kept] + affinity[joined]
        affinity[joined] = affinity[:, joined] = -np.inf
        sizes[kept] += sizes[joined]
        home[home == joined] = kept
    return np.unique(home, return_inverse=True)[1]
