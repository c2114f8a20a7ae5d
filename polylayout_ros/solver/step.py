"""One Levenberg-Marquardt step over all rooms: pure, of fixed shape, and differentiable.

Each view's residuals give small normal equations, from which its depth scale is eliminated. A table of columns then
adds them into one joint system, in which rooms that share a parameter name the same column.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import Rings
from polylayout_ros.perception.evidence import LOG_SCALE_SIGMA
from polylayout_ros.solver.costs.edges import edge_cost
from polylayout_ros.solver.costs.evidence import evidence_cost
from polylayout_ros.solver.costs.features import Samples, feature_cost
from polylayout_ros.solver.costs.vanishing import vanishing_cost
from polylayout_ros.solver.factors import Contacts, Factors, Prior, perimeter_factors, prior_factors, thickness_factors
from polylayout_ros.solver.problem import FLOOR_OFFSET, Placed, Residuals, State, Views, place, rotation_from_vector
from polylayout_ros.solver.settings import SolverSettings

SCALES = 3
EVIDENCE_TOLERANCE = (4.0, 2.5, 1.5)  # Standard deviations, coarse to fine.
HELD = 0  # The column of every parameter that does not move.


class Table(NamedTuple):
    """The column of each parameter in the joint system."""

    rooms: Tensor  # (R, 3 + 2 + W) rotation, floor, ceiling, walls.
    mounts: Tensor  # (M, 4)
    size: int


@dataclass(frozen=True)
class Problem:
    views: Views
    rings: Rings
    table: Table
    settings: SolverSettings
    damping: Tensor  # (3, 6) per scale: rotation, floor, ceiling, walls.
    prior: Prior | None = None
    contacts: Contacts | None = None
    longest_step: float = 0.5  # Metres.


class Linearised(NamedTuple):
    hessian: Tensor  # (size, size) of the joint system.
    gradient: Tensor  # (size,)
    view_columns: Tensor  # (V, P)
    view_hessian: Tensor  # (V, P, P) with the scale eliminated.
    scale_step: Tensor  # (V, P + 1): each scale's step is this times (the view's step, 1).
    standoffs: Tensor  # See Placed.


def lm_step(problem: Problem, state: State, scale: int, samples: Samples | None = None) -> State:
    return stepped(problem, state, linearise(problem, state, scale, samples), scale)


def stepped(problem: Problem, state: State, system: Linearised, scale: int) -> State:
    table = problem.table
    by_kind = problem.damping[scale].to(system.hessian.dtype)
    by_parameter = by_kind[torch.arange(table.rooms.shape[1], device=by_kind.device).clamp_max(5)]
    damping = torch.zeros_like(system.gradient).scatter_reduce(
        0, table.rooms.flatten(), by_parameter.repeat(len(table.rooms)), "mean", include_self=False
    )
    damped = system.hessian + torch.diag((damping * system.hessian.diagonal()).clamp_min(1e-6))
    step = -torch.linalg.solve_ex(damped[1:, 1:], system.gradient[1:]).result
    step = torch.nn.functional.pad(step, (1, 0)).to(state.offsets.dtype)

    # Unlike the paper's, this squash has unit slope at zero: with little damping, doubled steps would never settle.
    turn, shift = step[table.rooms[:, :3]], step[table.rooms[:, 3:]]
    shift = problem.longest_step * torch.tanh(shift / problem.longest_step)
    taken = torch.cat([turn[problem.views.room], step[table.mounts][problem.views.mount], shift[problem.views.room]], 1)
    return State(
        rotation_from_vector(turn) @ state.room_from_plan,
        state.offsets + shift,
        state.mounts + step[table.mounts],
        state.log_scale + (system.scale_step[:, :-1] * taken).sum(1) + system.scale_step[:, -1],
    )


def linearise(problem: Problem, state: State, scale: int, samples: Samples | None = None) -> Linearised:
    views, table = problem.views, problem.table
    # The residual is put before its Jacobian, so one product gives both sides of the equations.
    size = 1 + FLOOR_OFFSET + state.offsets.shape[1] + 1
    normal = state.offsets.new_zeros(len(views.room), size, size, dtype=torch.float64)
    placed = place(views, problem.rings, state)
    for weight, cost in _image_costs(problem, placed, scale, samples):
        rows = torch.cat([cost.value[:, None], *cost.jacobian], dim=1)
        normal[:, : rows.shape[1], : rows.shape[1]].add_((rows * cost.weight[:, None]) @ rows.mT, alpha=weight)
    normal[:, -1, 0] += state.log_scale / LOG_SCALE_SIGMA**2
    normal[:, -1, -1] += 1 / LOG_SCALE_SIGMA**2
    by_step = normal[:, 1:, :-1].roll(-1, 2)  # [H | g], with the scale's row last.
    scale_step = -by_step[:, -1] / normal[:, -1, -1:]
    reduced = by_step[:, :-1] + normal[:, 1:-1, -1:] * scale_step[:, None]

    own = table.rooms[views.room]
    view_columns = torch.cat([own[:, :3], table.mounts[views.mount], own[:, 3:]], dim=1)
    blocks = [(view_columns, reduced)]
    for factors in _factors(problem, state, scale):
        rows = torch.cat([factors.jacobian, factors.value[:, None]], dim=1).double()
        blocks.append((factors.columns, factors.weight[:, None, None] * rows[:, :-1, None] * rows[:, None]))
    joint = _assemble(blocks, table.size)
    scale_step = scale_step.to(state.offsets.dtype)
    return Linearised(joint[:, :-1], joint[:, -1], view_columns, reduced[..., :-1], scale_step, placed.standoffs)


def _image_costs(
    problem: Problem, placed: Placed, scale: int, samples: Samples | None
) -> list[tuple[float, Residuals]]:
    views, settings = problem.views, problem.settings
    costs = []
    if settings.vanishing_weight:
        costs.append((settings.vanishing_weight, vanishing_cost(views, placed, settings.vanishing_cap)))
    if settings.evidence_weight:
        costs.append((settings.evidence_weight, evidence_cost(views, placed, EVIDENCE_TOLERANCE[scale])))
    if settings.edge_weight and views.maps:
        costs.append((settings.edge_weight, edge_cost(views, placed, scale, settings.edge_points)))
    if samples is not None:
        costs.append((settings.feature_weight, feature_cost(views, placed, scale, samples)))
    return costs


def _factors(problem: Problem, state: State, scale: int) -> list[Factors]:
    table, factors = problem.table, []
    if problem.settings.perimeter_weight and scale < SCALES - 1:
        factors.append(perimeter_factors(state, problem.rings, table.rooms, problem.settings.perimeter_weight))
    if problem.contacts is not None:
        factors.append(thickness_factors(state, problem.contacts, table.rooms))
    if problem.prior is not None:
        factors.append(prior_factors(state, problem.prior, table.rooms, table.mounts))
    return factors


def _assemble(blocks: Sequence[tuple[Tensor, Tensor]], size: int) -> Tensor:
    """Add blocks [H | g] (N, K, K + 1) at their columns (N, K) into one matrix (size, size + 1)."""
    joint = blocks[0][1].new_zeros(size * (size + 1))
    for columns, block in blocks:
        index = columns[:, :, None] * (size + 1) + torch.nn.functional.pad(columns, (0, 1), value=size)[:, None]
        joint = joint.index_add(0, index.flatten(), block.flatten())
    return joint.view(size, size + 1)
