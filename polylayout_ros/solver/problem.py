"""The tensors that a solve works on.

Shapes: R rooms, W walls a room (padded), V views, M camera mounts, C scan columns, N residuals a view. A view is one
keyframe's observation of one room. Positions are taken from a pivot among the cameras, about which the rooms turn.
Vectors are columns, as in (V, 3, N): arithmetic is several times faster along a long last axis.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import FIRST_WALL, Rings

# A view's Jacobian has three columns for its room's rotation, four for its mount, the offsets, and its depth scale.
YAW, MOUNT, FLOOR_OFFSET, CEILING_OFFSET = 2, slice(3, 7), 7, 8
ABSENT = torch.zeros(0)  # For what no cost in use reads.


@dataclass(frozen=True)
class Views:
    """What was observed. The scan's fields are those of perception.evidence.Scan, stacked and turned into columns."""

    room: Tensor  # (V,) index
    mount: Tensor  # (V,) index
    plan_from_camera: Tensor  # (V, 3, 3)
    centre: Tensor  # (V, 3)
    intrinsics: Tensor = ABSENT  # (V, 4) see Camera.unit_intrinsics.
    segments: Tensor = ABSENT  # (V, 2, 2, L) end, then x and y.
    rays: Tensor = ABSENT  # (V, 3, 5, C)
    log_distance: Tensor = ABSENT  # (V, 3, C)
    precision: Tensor = ABSENT  # (V, 5, C); 0 in columns that look into another room.
    normal: Tensor = ABSENT  # (V, 3, C)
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
    pose_from_wrench: Tensor  # (V, 3 + 4, 6) see `chain`.
    offsets: Tensor  # (V, 2 + W)
    standoffs: Tensor  # (V, 2 + W) the same from the camera.
    rings: Rings
    log_scale: Tensor  # (V,)


class Residuals(NamedTuple):
    """One cost, linearised: the sum of weight * (value + jacobian @ step) ** 2."""

    value: Tensor  # (V, N)
    weight: Tensor  # (V, N)
    jacobian: tuple[Tensor, ...]  # (V, 3 + 4 + 2 + W + 1, N) in blocks of rows. Last rows that are zero are left out.


def skew(vector: Tensor) -> Tensor:
    """(..., 3) to the matrices (..., 3, 3) of their cross products."""
    identity = torch.eye(3, dtype=vector.dtype, device=vector.device)
    return torch.linalg.cross(*torch.broadcast_tensors(identity, vector[..., None, :]))


def rotation_from_vector(vector: Tensor) -> Tensor:
    """Rotation vectors (..., 3) to matrices (..., 3, 3), by Rodrigues' formula."""
    identity, cross = torch.eye(3, dtype=vector.dtype, device=vector.device), skew(vector)
    angle = (vector.square().sum(-1)[..., None, None] + 1e-12).sqrt()
    return identity + angle.sin() / angle * cross + 2 * ((angle / 2).sin() / angle) ** 2 * cross @ cross


def place(views: Views, rings: Rings, state: State) -> Placed:
    """A mount pitches about the camera's x axis, then rolls about its z axis. Yaw and height go by the plan's z."""
    room_from_plan, mounts = state.room_from_plan[views.room], state.mounts
    x, _, z = torch.eye(3, dtype=mounts.dtype, device=mounts.device)
    turns = rotation_from_vector(torch.stack([mounts[:, :1] * x, mounts[:, 1:2] * z, mounts[:, 3:] * z]))
    pitch, roll, yaw = turns[:, views.mount]
    room_from_nominal = room_from_plan @ yaw @ views.plan_from_camera
    room_from_camera = room_from_nominal @ pitch @ roll
    centre = (room_from_plan @ (views.centre + mounts[views.mount, 2:3] * z)[..., None])[..., 0]

    up = room_from_plan[..., 2]
    none = torch.zeros_like(up)
    by_mount = torch.cat([room_from_nominal[..., 0], none, room_from_camera[..., 2], none, none, -up, up, none], dim=1)
    by_rotation = torch.cat([torch.diag_embed(none + 1), -skew(centre)], dim=2)
    pose_from_wrench = torch.cat([by_rotation, by_mount.view(-1, 4, 6)], dim=1)
    offsets = state.offsets[views.room]
    walls = (offsets.shape[1] - FIRST_WALL) // 2
    standoffs = offsets - torch.cat([centre[:, 2:], centre[:, 2:], centre[:, :2].repeat(1, walls)], dim=1)
    return Placed(
        room_from_camera, centre, pose_from_wrench, offsets, standoffs, rings.select(views.room), state.log_scale
    )


def chain(placed: Placed, arm: Tensor, gradient: Tensor) -> Tensor:
    """The Jacobian (V, 3 + 4, N), by rotation and mount, of residuals that depend on where points of the room lie.

    Turning the room's frame, or turning or lifting the camera, is the same as moving each point the other way. So all
    that a cost must work out is `gradient` (V, 3, N), its change per metre that the point at `arm` (V, 3, N) from the
    camera moves. As with a force, what counts is that and its moment about the camera.
    """
    return placed.pose_from_wrench @ torch.cat([torch.linalg.cross(gradient, arm, dim=1), gradient], dim=1)
