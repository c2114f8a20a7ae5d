"""The tensors that a solve works on.

Shapes: R rooms, W walls a room (padded), V views, M camera mounts, C scan columns, N residuals a view. A view is one
keyframe's observation of one room. Positions are taken from a pivot among the cameras, about which the rooms turn.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import Rings, plane_axis

# A view's Jacobian has three columns for its room's rotation, four for its mount, the offsets, and its depth scale.
YAW, MOUNT, FLOOR_OFFSET, CEILING_OFFSET = 2, slice(3, 7), 7, 8
ABSENT = torch.zeros(0)  # For what no cost in use reads.


@dataclass(frozen=True)
class Views:
    """What was observed. The scan's fields are those of perception.evidence.Scan, stacked."""

    room: Tensor  # (V,) index
    mount: Tensor  # (V,) index
    plan_from_camera: Tensor  # (V, 3, 3)
    centre: Tensor  # (V, 3)
    intrinsics: Tensor = ABSENT  # (V, 4) see Camera.unit_intrinsics.
    segments: Tensor = ABSENT  # (V, L, 2, 2)
    rays: Tensor = ABSENT  # (V, 5, C, 3)
    log_distance: Tensor = ABSENT  # (V, 3, C)
    precision: Tensor = ABSENT  # (V, 5, C); 0 in columns that look into another room.
    normal: Tensor = ABSENT  # (V, C, 3)
    maps: tuple[Tensor, ...] = ()  # Per scale (V, channels + 3, rows, columns).


class State(NamedTuple):
    """What is solved for."""

    room_from_plan: Tensor  # (R, 3, 3)
    offsets: Tensor  # (R, 2 + W) floor, ceiling, walls.
    mounts: Tensor  # (M, 4) errors of pitch, roll, height and yaw.
    log_scale: Tensor  # (V,) true distance over the network's.


class Placed(NamedTuple):
    """Each view in the frame of its room."""

    room_from_camera: Tensor  # (V, 3, 3)
    centre: Tensor  # (V, 3)
    mount_axes: Tensor  # (V, 3, 3) columns: what pitch, roll and yaw turn about. The last is up.
    offsets: Tensor  # (V, 2 + W)
    rings: Rings
    log_scale: Tensor  # (V,)


class Residuals(NamedTuple):
    """One cost, linearised: the sum of weight * (value + jacobian @ step) ** 2."""

    value: Tensor  # (V, N)
    weight: Tensor  # (V, N)
    jacobian: Tensor  # (V, N, 3 + 4 + 2 + W + 1)


def rotation_from_vector(vector: Tensor) -> Tensor:
    """Rotation vectors (..., 3) to matrices (..., 3, 3), by Rodrigues' formula."""
    identity = torch.eye(3, dtype=vector.dtype, device=vector.device)
    skew = torch.linalg.cross(*torch.broadcast_tensors(identity, vector[..., None, :]))
    angle = (vector.square().sum(-1)[..., None, None] + 1e-12).sqrt()
    return identity + angle.sin() / angle * skew + 2 * ((angle / 2).sin() / angle) ** 2 * skew @ skew


def mount_rotation(mounts: Tensor) -> Tensor:
    """nominal_from_true (M, 3, 3) of each camera: pitch about its x axis, then roll about its z axis."""
    axes = torch.eye(3, dtype=mounts.dtype, device=mounts.device)
    return rotation_from_vector(mounts[:, :1] * axes[0]) @ rotation_from_vector(mounts[:, 1:2] * axes[2])


def place(views: Views, rings: Rings, state: State) -> Placed:
    room_from_plan = state.room_from_plan[views.room]
    turn = rotation_from_vector(torch.nn.functional.pad(state.mounts[:, 3:], (2, 0)))
    room_from_nominal = room_from_plan @ turn[views.mount] @ views.plan_from_camera
    room_from_camera = room_from_nominal @ mount_rotation(state.mounts)[views.mount]
    lift = torch.nn.functional.pad(state.mounts[views.mount, 2:3], (2, 0))
    centre = (room_from_plan @ (views.centre + lift)[..., None])[..., 0]
    axes = torch.stack([room_from_nominal[..., 0], room_from_camera[..., 2], room_from_plan[..., 2]], dim=-1)
    return Placed(room_from_camera, centre, axes, state.offsets[views.room], rings.select(views.room), state.log_scale)


def chain(placed: Placed, point: Tensor, gradient: Tensor, by_offset: Tensor, by_scale: Tensor | None = None) -> Tensor:
    """The Jacobian of residuals that depend on where points of the room lie, as seen from the camera.

    Turning the room's frame, or turning or lifting the camera, is the same as moving each point the other way. So all
    that a cost must work out is `gradient` (V, N, 3), its change per metre that `point` (V, N, 3) moves, and
    `by_offset` (V, N, 2 + W).
    """
    by_rotation = torch.linalg.cross(gradient, point)
    by_turn = torch.linalg.cross(gradient, point - placed.centre[:, None]) @ placed.mount_axes
    by_lift = -gradient @ placed.mount_axes[..., 2:]
    by_scale = torch.zeros_like(by_lift) if by_scale is None else by_scale[..., None]
    return torch.cat([by_rotation, by_turn[..., :2], by_lift, by_turn[..., 2:], by_offset, by_scale], dim=-1)


def plane_pull(placed: Placed, plane: Tensor, slope: Tensor) -> tuple[Tensor, Tensor]:
    """`gradient` and `by_offset` of residuals that change by `slope` (V, N) per metre that `plane` (V, N) moves."""
    axis = plane_axis(plane)
    gradient = slope[..., None] * (axis[..., None] == torch.arange(3, device=plane.device))
    return gradient, slope[..., None] * (plane[..., None] == torch.arange(placed.offsets.shape[1], device=plane.device))
