"""Costs on the parameters alone: the perimeter, the thickness of shared walls, and what is known beforehand."""

from typing import NamedTuple

import torch
from torch import Tensor

from polylayout_ros.geometry.priors import THINNEST_WALL, USUAL_WALL, USUAL_WALL_SIGMA
from polylayout_ros.geometry.raycast import FIRST_WALL, Rings
from polylayout_ros.solver.problem import State

OVERLAP_SIGMA = 0.003


class Factors(NamedTuple):
    """N residuals, each of K parameters."""

    value: Tensor  # (N,)
    weight: Tensor  # (N,)
    jacobian: Tensor  # (N, K)
    columns: Tensor  # (N, K) in the joint system.


class Contacts(NamedTuple):
    """Pairs of walls that stand back to back. The gap between them is `gap` less each one's outward offset."""

    room: Tensor  # (N, 2)
    plane: Tensor  # (N, 2)
    outward: Tensor  # (N, 2) 1 or -1; 0 for the wall of a room that is not being solved.
    gap: Tensor  # (N,)


class Prior(NamedTuple):
    """Gaussian beliefs about each room's yaw, floor and ceiling (R, 3), and about each mount (M, 4)."""

    room_mean: Tensor
    room_weight: Tensor
    mount_mean: Tensor
    mount_weight: Tensor


def perimeter_factors(state: State, rings: Rings, room_columns: Tensor, weight: float) -> Factors:
    """Eq. 7 of the paper, as one residual per room."""
    walls = state.offsets[:, FIRST_WALL:]
    length = walls.gather(1, rings.following) - walls.gather(1, rings.previous)
    sign = length.sign()
    jacobian = sign.gather(1, rings.previous) - sign.gather(1, rings.following)
    value = length.abs().sum(1)
    return Factors(value, torch.full_like(value, weight), jacobian, room_columns[:, 3 + FIRST_WALL :])


def thickness_factors(state: State, contacts: Contacts, room_columns: Tensor) -> Factors:
    """A firm push apart for faces that overlap, and a gentle pull to the usual thickness for those that are near."""
    gap = contacts.gap - (contacts.outward * state.offsets[contacts.room, contacts.plane]).sum(1)
    excess = gap - USUAL_WALL
    # The push stays on a little past its target, or it would switch on and off from step to step.
    firm = (gap < THINNEST_WALL + 1e-4) / OVERLAP_SIGMA**2
    gentle = 1 / (USUAL_WALL_SIGMA**2 + excess**2)
    value = (firm * (gap - THINNEST_WALL) + gentle * excess) / (firm + gentle)
    return Factors(value, firm + gentle, -contacts.outward, room_columns[contacts.room, 3 + contacts.plane])


def prior_factors(state: State, prior: Prior, room_columns: Tensor, mount_columns: Tensor) -> Factors:
    # A positive step about z turns the room's frame so that its heading in the plan falls.
    turn = prior.room_mean[:, 0] - torch.atan2(state.room_from_plan[:, 0, 1], state.room_from_plan[:, 0, 0])
    turn = (turn + torch.pi / 4) % (torch.pi / 2) - torch.pi / 4
    rooms = torch.cat([turn[:, None], state.offsets[:, :FIRST_WALL] - prior.room_mean[:, 1:]], dim=1)
    value = torch.cat([rooms.flatten(), (state.mounts - prior.mount_mean).flatten()])
    columns = torch.cat([room_columns[:, 2:5].flatten(), mount_columns.flatten()])[:, None]
    weight = torch.cat([prior.room_weight.flatten(), prior.mount_weight.flatten()])
    return Factors(value, weight, torch.ones_like(value)[:, None], columns)
