"""Orientation from line segments alone, before there is any polygon (section 3.4 of the paper)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.raycast import Rings
from polylayout_ros.perception.evidence import WALL, Evidence
from polylayout_ros.solver.costs.vanishing import vanishing_cost
from polylayout_ros.solver.factors import Prior
from polylayout_ros.solver.mounts import Mounts
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.packing import CPU, Groups, make_table, pack_cameras, pack_segments, tensor, to_host
from polylayout_ros.solver.problem import State, Views, place, rotation_from_vector
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.step import Problem, lm_step

NETWORK_YAW_SIGMA = np.radians(3)

Angle = TypeVar("Angle", Array, float)


@torch.inference_mode()
def align(views: Views, room_from_plan: Array, mounts: Mounts, caps: Array, prior: Prior | None) -> State:
    """Turn each room to its vanishing points, with a tighter cap at each step. Without a prior, rooms may tilt."""
    count, device = len(room_from_plan), views.centre.device
    held = np.full(count, -1)
    free_mounts = np.isfinite(mounts.weight) & [True, True, False, False]
    table = make_table([0] * count, Groups(np.arange(count), held, held), free_mounts, prior is not None, device)
    offsets, log_scale = torch.zeros(count, 2, device=device), torch.zeros(len(views.room), device=device)
    state = State(tensor(room_from_plan, device), offsets, tensor(mounts.value, device), log_scale)
    rings, damping = no_walls(count, device), tensor(np.full((3, 6), 1e-3), device)
    for cap in caps:
        settings = SolverSettings(evidence_weight=0, edge_weight=0, vanishing_cap=cap, vanishing_weight=2 / cap**2)
        state = lm_step(Problem(views, rings, table, settings, damping, prior), state, scale=0)
    to_host(*state)  # Raises if it is not finite.
    return state


def find_axes(segments: Array, world_from_camera: Array, starts: Array) -> tuple[Array, float]:
    """The building's axes as rows (3, 3), and how well they fit views' segments: the best of some starts (S, 3, 3)."""
    count = len(starts)
    views = Views(
        torch.arange(count).repeat_interleave(len(segments)),
        torch.zeros(count * len(segments), dtype=torch.long),
        tensor(np.concatenate([world_from_camera] * count), CPU),
        torch.zeros(count * len(segments), 3),
        segments=pack_segments([*segments] * count, CPU),
    )
    caps = np.geomspace(0.05, 0.002, 12)
    state = align(views, starts, Mounts.exact(), caps, None)
    misses = vanishing_cost(views, place(views, no_walls(count, CPU), state), caps[-1]).value.abs() / caps[-1]
    fits = ((1 - misses).clamp_min(0) * views.segments.any(1).any(1)).reshape(count, -1).sum(1)
    return state.room_from_plan[fits.argmax()].double().numpy(), float(fits.max())


def no_walls(count: int, device: torch.device) -> Rings:
    return Rings(*torch.zeros(2, count, 0, dtype=torch.long, device=device))


def view_yaws(observations: Sequence[Observation], mounts: Mounts) -> tuple[Array, Array, Mounts]:
    """Each view's own estimate (V,) of the walls' heading, how much wall it saw (V,), and the mounts' tilt."""
    votes = np.array([heading_vote(each.evidence, each.plan_from_camera) for each in observations])
    yaw, zeros = np.angle(votes) / 4, np.zeros(len(observations))
    prior = mounts.prior(
        np.stack([yaw, zeros, zeros], 1), np.stack([zeros + NETWORK_YAW_SIGMA**-2, zeros, zeros], 1), CPU
    )
    start = rotation_from_vector(torch.as_tensor(np.stack([zeros, zeros, -yaw], axis=1))).numpy()
    views = pack_cameras([[observation] for observation in observations], np.zeros(3), CPU)
    state = align(views, start, mounts, np.geomspace(0.01, 0.002, 5), prior)
    yaw = torch.atan2(state.room_from_plan[:, 0, 1], state.room_from_plan[:, 0, 0]).numpy()
    return yaw, np.abs(votes), replace(mounts, value=state.mounts.double().numpy())


def heading_vote(evidence: Evidence, plan_from_camera: Array) -> complex:
    """Four times the heading of the walls in view, as a complex number whose size is the confidence."""
    scan = evidence.scan
    x, y, _ = plan_from_camera[:3, :3] @ scan.normal.T
    return complex(np.mean((x + 1j * y) ** 4 * (scan.precision[WALL] > 0)))


def common_yaw(yaws: Array, weights: Array) -> float:
    """The heading, up to quarter turns, that most of the weight agrees on."""
    difference = quarter_wrapped(yaws[:, None] - yaws)
    yaw = yaws[np.argmax(np.exp(-0.5 * (difference / np.radians(2)) ** 2) @ weights)]
    for width in np.radians([2, 1, 1]):
        error = quarter_wrapped(yaws - yaw)
        near = weights * np.exp(-0.5 * (error / width) ** 2)
        yaw = yaw + near @ error / (near.sum() + 1e-12)
    return float(quarter_wrapped(yaw))


def quarter_wrapped(angle: Angle) -> Angle:
    """Into -45 to 45 degrees: a quarter turn changes no Manhattan room."""
    return (angle + np.pi / 4) % (np.pi / 2) - np.pi / 4
