"""From records to the solver's tensors, and back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.evidence import MAP_UNIT
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.problem import Views
from polylayout_ros.solver.step import HELD, Table


@dataclass(frozen=True)
class Groups:
    """For each room, the number of the orientation, floor and ceiling that it has; negative for one that is held."""

    orientation: Array
    floor: Array
    ceiling: Array


def tensor(values: ArrayLike, device: torch.device) -> Tensor:
    """A copy in float32, sent without waiting for the device's earlier work."""
    return torch.as_tensor(np.array(values), dtype=torch.float32).to(device, non_blocking=True)


def pack_views(
    observations: Sequence[Sequence[Observation]], pivot: Array, device: torch.device, map_channels: int = 0
) -> Views:
    """`observations` has a list for each room."""
    flat = [observation for room in observations for observation in room]
    evidence = [observation.evidence for observation in flat]
    poses = np.array([observation.plan_from_camera for observation in flat])
    longest = max(len(item.segments) for item in evidence)
    return Views(
        room=torch.tensor([index for index, room in enumerate(observations) for _ in room], device=device),
        mount=torch.tensor([observation.mount for observation in flat], device=device),
        plan_from_camera=tensor(poses[:, :3, :3], device),
        centre=tensor(poses[:, :3, 3] - pivot, device),
        intrinsics=tensor([item.intrinsics for item in evidence], device),
        segments=tensor([padded(item.segments, longest) for item in evidence], device),
        rays=tensor([item.scan.rays for item in evidence], device),
        log_distance=tensor([item.scan.log_distance for item in evidence], device),
        precision=tensor([observation.evidence.scan.precision * observation.columns for observation in flat], device),
        normal=tensor([item.scan.normal for item in evidence], device),
        maps=_pack_maps(flat, map_channels, device) if map_channels else (),
    )


def _pack_maps(observations: Sequence[Observation], channels: int, device: torch.device) -> tuple[Tensor, ...]:
    # Positions in a map run from 0 to 1, so those of a differently shaped camera can be stretched to fit.
    fullest = max((each.evidence.maps for each in observations), key=lambda maps: len(maps[0]) if maps else 0)
    stacks = []
    for scale, model in enumerate(fullest):
        stack = torch.zeros(len(observations), *model[-channels:].shape, device=device)
        for index, observation in enumerate(observations):
            if observation.inside and observation.evidence.maps:  # The maps describe the room that the camera is in.
                kept = torch.tensor(observation.evidence.maps[scale][None, -channels:], device=device)
                own = kept.float() if kept.is_floating_point() else kept / MAP_UNIT
                own = own if own.shape[2:] == model.shape[1:] else functional.interpolate(own, model.shape[1:])
                stack[index, -own.shape[1] :] = own[0]
        stacks.append(stack)
    return tuple(stacks)


def padded(rows: Array, length: int) -> Array:
    return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), rows.dtype)])


def pack_offsets(rooms: Sequence[Prism], device: torch.device) -> Tensor:
    planes = [np.concatenate([[room.floor_z, room.ceiling_z], *room.outline]) for room in rooms]
    return tensor([padded(offsets, max(map(len, planes))) for offsets in planes], device)


def unpack_rooms(room_from_plan: Tensor, offsets: Tensor, like: Sequence[Prism]) -> list[Prism]:
    rooms = []
    rotations, planes = (values.detach().cpu().double().numpy() for values in (room_from_plan, offsets))
    for rotation, (floor_z, ceiling_z, *walls), model in zip(rotations, planes, like, strict=True):
        outline = np.split(np.array(walls), np.cumsum([len(ring) for ring in model.outline]))[:-1]
        rooms.append(Prism(rotation, tuple(outline), float(floor_z), float(ceiling_z)))
    return rooms


def make_table(walls: Sequence[int], groups: Groups, free_mounts: Array, level: bool, device: torch.device) -> Table:
    """Number the parameters. `walls` counts each room's; `free_mounts` is (M, 4); a level room turns about z only."""
    size = HELD + 1

    def number(group: Array) -> Array:
        nonlocal size
        names, columns = np.unique(group, return_inverse=True)
        columns = np.where(group < 0, HELD, size + columns.reshape(group.shape) - (names < 0).sum())
        size += int((names >= 0).sum())
        return columns

    def each(free: Array) -> Array:
        return number(np.where(free, np.arange(free.size).reshape(free.shape), -1))

    tilt = np.full_like(groups.orientation, -1) if level else groups.orientation
    shared = [number(group) for group in (tilt, tilt, groups.orientation, groups.floor, groups.ceiling)]
    rooms = np.column_stack([*shared, each(np.arange(max(walls)) < np.array(walls)[:, None])])
    mounts = each(free_mounts)
    return Table(torch.as_tensor(rooms, device=device), torch.as_tensor(mounts, device=device), size)
