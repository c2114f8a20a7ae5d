"""The delay of an image's stamp. A late image makes the walls seem to turn whenever the robot does."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from polylayout_ros.geometry.motion import DELAYS
from polylayout_ros.mapping.calibration.capture import Capture
from polylayout_ros.mapping.calibration.vanishing import VanishingFit
from polylayout_ros.solver.orientation import quarter_wrapped

CANDIDATES = np.linspace(DELAYS[0], DELAYS[-1], 201)
NEIGHBOURS = 12  # In the order of the drive, since headings drift, and wings of a building differ.
HEADING_SIGMA = np.radians(0.7)  # Of a localiser.
OUTLIER = 0.01  # The likelihood of a pair that sees walls at different angles, where a perfect one has 1.


def fit_delay(captures: Sequence[Capture], fit: VanishingFit) -> tuple[float, float]:
    """The delay in seconds, and its deviation, which is wide unless the rate of turn has varied."""
    turns = [np.interp(CANDIDATES, DELAYS, each.motion[:, :3] @ each.plan_from_camera[2, :3]) for each in captures]
    headings, order = fit.headings[:, None] + turns, np.arange(len(captures))[:, None]
    first, second = np.nonzero(np.triu(cdist(order, order) <= NEIGHBOURS, 1))
    variance = HEADING_SIGMA**2 + fit.heading_sigma**2
    misses = quarter_wrapped(headings[first] - headings[second]) ** 2 / (variance[first] + variance[second])[:, None]
    # An image is one measurement, however many pairs it is in.
    posterior = softmax(np.log(OUTLIER + np.exp(-misses / 2)).sum(0) / NEIGHBOURS)
    delay = posterior @ CANDIDATES
    return float(delay), float(np.sqrt(posterior @ (CANDIDATES - delay) ** 2))
