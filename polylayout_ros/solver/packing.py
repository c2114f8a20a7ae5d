"""From records to the solver's tensors, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.evidence import COLUMNS, Evidence
from polylayout_ros.solver.problem import Views
from polylayout_ros.solver.step import HELD, Table


@dataclass(frozen=True, eq=False)
class Sight:
    """One keyframe's view of one room."""

    evidence: Evidence
    plan_from_camera: Array  # (4, 4) as reported, before any correction of the mount.
    columns: Array = field(
        default_factory=lambda: np.ones(COLUMNS, bool)
    )  # (C,) which slices of the scan end in this room.
    mount: int = 0
    inside: bool = True  # False for a camera that looks in through a door.


@dataclass(frozen=True)
class Groups:
    """For each room, the number of the orientation, floor and ceiling that it has; negative for one that is held."""

    orientation: Array
    floor: Array
    ceiling: Array


def tensor(values: ArrayLike, device: torch.device) -> Tensor:
    return torch.as_tensor(np.array(values), dtype=torch.float32, device=device)


def pack_views(sights: Sequence[Sequence[Sight]], pivot: Array, device: torch.device, with_maps: bool = False) -> Views:
    """`sights` has a list for each room."""
    flat = [sight for room in sights for sight in room]
    evidence = [sight.evidence for sight in flat]
    poses = np.array([sight.plan_from_camera for sight in flat])
    longest = max(len(item.segments) for item in evidence)
    return Views(
        room=torch.tensor([index for index, room in enumerate(sights) for _ in room], device=device),
        mount=torch.tensor([sight.mount for sight in flat], device=device),
        plan_from_camera=tensor(poses[:, :3, :3], device),
        centre=tensor(poses[:, :3, 3] - pivot, device),
        intrinsics=tensor([item.intrinsics for item in evidence], device),
        segments=tensor([_padded(item.segments, longest) for item in evidence], device),
        rays=tensor([item.scan.rays for item in evidence], device),
        log_distance=tensor([item.scan.log_distance for item in evidence], device),
        precision=tensor([sight.evidence.scan.precision * sight.columns for sight in flat], device),
        normal=tensor([item.scan.normal for item in evidence], device),
        maps=_pack_maps(flat, device) if with_maps else (),
    )


def _pack_maps(sights: Sequence[Sight], device: torch.device) -> tuple[Tensor, ...]:
    # Positions in a map run from 0 to 1, so those of a differently shaped camera can be stretched to fit.
    size_of = next((sight.evidence.maps for sight in sights if sight.evidence.maps), ())
    stacks = []
    for scale, model in enumerate(size_of):
        stack = torch.zeros(len(sights), *model.shape, device=device)
        for index, sight in enumerate(sights):
            if sight.inside and sight.evidence.maps:  # The maps describe the room that the camera is in.
                own = torch.tensor(sight.evidence.maps[scale], device=device)[None].float()
                stack[index] = own if own.shape[1:] == model.shape else functional.interpolate(own, model.shape[1:])
        stacks.append(stack)
    return tuple(stacks)


def _padded(rows: Array, length: int) -> Array:
    return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), rows.dtype)])


def pack_offsets(rooms: Sequence[Prism], device: torch.device) -> Tensor:
    planes = [np.concatenate([[room.floor_z, room.ceiling_z], *room.outline]) for room in rooms]
    return tensor([_padded(offsets, max(map(len, planes))) for offsets in planes], device)


def unpack_rooms(room_from_plan: Tensor, offsets: Tensor, like: Sequence[Prism]) -> list[Prism]:
    rooms = []
    rotations, planes = (values.detach().cpu().double().numpy() for values in (room_from_plan, offsets))
    for rotation, (floor_z, ceiling_z, *walls), model in zip(rotations, planes, like, strict=True):
        outline = np.split(np.array(walls), np.cumsum([len(ring) for ring in model.outline]))[:-1]
        rooms.append(Prism(rotation, tuple(outline), float(floor_z), float(ceiling_z)))
    return rooms


def make_table(walls: Sequence[int], groups: Groups, free_mounts: Array, level: bool, device: torch.device) -> Table:
    """Number the parameters. `walls` counts each room's; `free_mounts` is (M, 3); a level room turns about z only."""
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
