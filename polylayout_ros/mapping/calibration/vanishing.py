"""Pitch, roll and focal length from vanishing points. Each image keeps its own heading, so poses hardly matter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.mapping.calibration.capture import Capture
from polylayout_ros.solver.costs.vanishing import vanishing_cost
from polylayout_ros.solver.orientation import NETWORK_YAW_SIGMA, heading_vote, no_walls
from polylayout_ros.solver.packing import CPU, pack_segments, tensor
from polylayout_ros.solver.problem import State, Views, place, rotation_from_vector

CAPS = np.geomspace(0.012, 0.0015, 6)  # See SolverSettings.vanishing_cap.
PRIOR_SIGMA = np.array([np.radians(5), np.radians(5), 0.2])
FOCAL_STEP = 0.003


class VanishingFit(NamedTuple):
    errors: Array  # (3,) pitch, roll, and the log of the focal scale.
    sigma: Array  # (3,)
    headings: Array  # (V,) of the walls in each image, in the plan, up to quarter turns.
    heading_sigma: Array  # (V,)


@torch.inference_mode()
def fit_vanishing_points(captures: Sequence[Capture], errors: Array) -> VanishingFit:
    """Gauss-Newton from the `errors` so far, with each image's heading eliminated."""
    count, segments = len(captures), pack_segments([each.evidence.segments for each in captures], CPU)
    rotations = tensor([each.plan_from_camera[:3, :3] for each in captures], CPU)
    views = Views(torch.arange(count), torch.zeros(count, dtype=torch.long), rotations, torch.zeros(count, 3))
    headings = start = np.angle([heading_vote(each.evidence, each.plan_from_camera) for each in captures]) / 4
    for cap in CAPS:
        turns = rotation_from_vector(tensor(np.outer(-headings, [0, 0, 1]), CPU))
        state = State(turns, torch.zeros(count, 2), tensor([[*errors[:2], 0, 0]], CPU), torch.zeros(count))
        placed = place(views, no_walls(count, CPU), state)
        # Misses are measured in the image as it is, or a longer lens would shrink them all.
        scale, longer = np.exp(errors[2]), np.exp(errors[2] + FOCAL_STEP)
        cost, stepped = (vanishing_cost(replace(views, segments=segments / s), placed, cap) for s in (scale, longer))
        miss = scale * cost.value
        by_focal = (longer * stepped.value - miss) / FOCAL_STEP
        keeps_axis = by_focal.abs() < 1
        weight = (1 - (miss / cap) ** 2).clamp_min(0) ** 2 * keeps_axis * (3 / cap) ** 2  # Tukey's.
        rows = torch.cat([scale * cost.jacobian[0][:, 2:5], by_focal[:, None], miss[:, None]], dim=1)
        normal = ((rows * weight[:, None]) @ rows.mT).double().numpy()  # (V, 5, 5) heading, errors, miss.
        normal[:, 0, 0] += NETWORK_YAW_SIGMA**-2
        normal[:, 0, 4] += (start - headings) * NETWORK_YAW_SIGMA**-2
        by_heading = normal[:, 0, 1:] / normal[:, 0, :1]
        reduced = normal[:, 1:4, 1:] - normal[:, 1:4, :1] * by_heading[:, None]
        covariance = np.linalg.inv(reduced[..., :3].sum(0) + np.diag(PRIOR_SIGMA**-2))
        step = -covariance @ (reduced[..., 3].sum(0) + errors / PRIOR_SIGMA**2)
        errors, headings = errors + step, headings + by_heading @ [*step, 1]
    # The segments of one image err together, so the deviation comes from how far the images differ.
    pulls = (reduced @ [*step, 1]) @ covariance
    return VanishingFit(
        errors, np.sqrt(np.square(pulls).sum(0) + covariance.diagonal()), headings, normal[:, 0, 0] ** -0.5
    )
