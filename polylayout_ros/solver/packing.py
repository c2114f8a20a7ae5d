"""From records to the solver's tensors, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.arrays import Array, stack
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.perception.evidence import MAP_UNIT
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.problem import Views
from polylayout_ros.solver.step import HELD, Table

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Groups:
    """For each room, the number of the orientation, floor and ceiling that it has; negative for one that is held."""

    orientation: Array
    floor: Array
    ceiling: Array


def tensor(values: ArrayLike, device: torch.device) -> Tensor:
    """A copy in float32, sent without waiting for the device's earlier work."""
    return torch.from_numpy(np.array(values, np.float32, order="C")).to(device, non_blocking=True)


def indices(values: ArrayLike, device: torch.device) -> Tensor:
    return torch.from_numpy(np.array(values, np.int64)).to(device, non_blocking=True)


def to_host(*tensors: Tensor) -> list[Array]:
    """In float64 or int64, all in one wait for the device. Raises if any is not finite."""
    flat = torch.cat([each.detach().flatten().double() for each in tensors]).cpu().numpy()
    if not np.isfinite(flat).all():
        raise FloatingPointError("a step of the solver is not finite")
    parts = np.split(flat, np.cumsum([each.numel() for each in tensors[:-1]], dtype=int))
    return [
        part.reshape(each.shape).astype(float if each.is_floating_point() else int, copy=False)
        for part, each in zip(parts, tensors, strict=True)
    ]


def pack_cameras(observations: Sequence[Sequence[Observation]], pivot: Array, device: torch.device) -> Views:
    """All that the vanishing points need. `observations` has a list for each room."""
    flat = [observation for room in observations for observation in room]
    poses = np.array([observation.plan_from_camera for observation in flat])
    return Views(
        room=indices([index for index, room in enumerate(observations) for _ in room], device),
        mount=indices([observation.mount for observation in flat], device),
        plan_from_camera=tensor(poses[:, :3, :3], device),
        centre=tensor(poses[:, :3, 3] - pivot, device),
        segments=pack_segments([observation.evidence.segments for observation in flat], device),
    )


def pack_views(
    observations: Sequence[Sequence[Observation]], pivot: Array, device: torch.device, map_channels: int = 0
) -> Views:
    flat = [observation for room in observations for observation in room]
    scans = stack([observation.evidence.scan for observation in flat])
    return replace(
        pack_cameras(observations, pivot, device),
        intrinsics=tensor([observation.evidence.intrinsics for observation in flat], device),
        rays=tensor(np.moveaxis(scans.rays, -1, 1), device),
        log_distance=tensor(scans.log_distance, device),
        precision=tensor(scans.precision * np.array([observation.columns for observation in flat])[:, None], device),
        normal=tensor(np.moveaxis(scans.normal, -1, 1), device),
        maps=_pack_maps(flat, map_channels, device) if map_channels else (),
    )


def pack_segments(segments: Sequence[Array], device: torch.device) -> Tensor:
    """Each view's (L, 2, 2), as in Views."""
    longest = max(map(len, segments))
    return tensor(np.moveaxis(np.array([padded(own, longest) for own in segments]), 1, -1), device)


def _pack_maps(observations: Sequence[Observation], channels: int, device: torch.device) -> tuple[Tensor, ...]:
    # Positions in a map run from 0 to 1, so those of a differently shaped camera can be stretched to fit.
    fullest = max((each.evidence.maps for each in observations), key=lambda maps: len(maps[0]) if maps else 0)
    stacks = []
    for scale, model in enumerate(fullest):
        maps = np.zeros((len(observations), *model[-channels:].shape), np.int8)
        for index, observation in enumerate(observations):
            if observation.inside and observation.evidence.maps:  # The maps describe the room that the camera is in.
                own = observation.evidence.maps[scale][-channels:]
                own = own if own.dtype == np.int8 else np.rint(MAP_UNIT * own)
                if own.shape[1:] != model.shape[1:]:
                    own = functional.interpolate(tensor(own[None], CPU), model.shape[1:])[0].numpy()
                maps[index, -len(own) :] = own
        stacks.append(torch.from_numpy(maps).to(device, non_blocking=True).float().mul_(1 / MAP_UNIT))
    return tuple(stacks)


def padded(rows: Array, length: int) -> Array:
    missing = length - len(rows)
    return np.concatenate([rows, np.zeros((missing, *rows.shape[1:]), rows.dtype)]) if missing else rows


def pack_offsets(rooms: Sequence[Prism], device: torch.device) -> Tensor:
    planes = [np.concatenate([[room.floor_z, room.ceiling_z], *room.outline]) for room in rooms]
    return tensor([padded(offsets, max(map(len, planes))) for offsets in planes], device)


def unpack_rooms(room_from_plan: Array, offsets: Array, like: Sequence[Prism]) -> list[Prism]:
    rooms = []
    for rotation, (floor_z, ceiling_z, *walls), model in zip(room_from_plan, offsets, like, strict=True):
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
    return Table(indices(rooms, device), indices(mounts, device), size)
