"""What the network should say of an image, from the true layout and the image's pose."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely
import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Room
from polylayout_ros.geometry.poses import heading
from polylayout_ros.geometry.raycast import FIRST_WALL, NO_HIT
from polylayout_ros.perception.evidence import WALL_RANGE
from polylayout_ros.perception.network import level_rays
from polylayout_ros.solver.packing import CPU, tensor

UNKNOWN = 255  # In `seen` and `ground`.
IN_DOORWAY = 0.6  # Metres. From nearer than this, neither the foot nor the top of a door is in view.
SUBROWS = 3  # Rays per pixel, one above the other: range rests on where borders lie within a pixel.


class Labels(NamedTuple):
    """Each is (..., rows, columns), at the resolution of a Prediction."""

    face: Tensor  # (3, ...) the share of the pixel that is floor, ceiling and wall; all 0 where there is no label.
    facing: Tensor  # The heading of the wall's normal in the level frame.
    log_depth: Tensor
    edge_distance: Tensor  # Pixels to the nearest edge of the layout.
    out_of_range: Tensor  # Whether no wall is within WALL_RANGE on the pixel's bearing.
    seen: Tensor  # One of SEEN_CLASSES, or UNKNOWN.
    ground: Tensor  # One of GROUND_CLASSES, or UNKNOWN.
    headroom: Tensor  # Centimetres, where `ground` is the floor.


class LabelImages(NamedTuple):
    """Those that cannot be worked out from a layout: bytes (rows, columns), each from the folder of its name."""

    seen: Array
    ground: Array
    headroom: Array


class _Surface(NamedTuple):
    plane: Tensor
    depth: Tensor
    facing: Tensor
    wall_range: Tensor


def label_image(
    rooms: dict[str, Room],
    doors: list[Door],
    room: str,
    pose: Array,
    intrinsics: Array,
    images: LabelImages,
    through_share: float,
) -> Labels:
    """For a camera at `pose` (world_from_camera) in `room`. The images set the resolution."""
    rows, columns = images.seen.shape
    rays = level_rays(torch.eye(3)[None], tensor([intrinsics], CPU), SUBROWS * rows, columns)[0].permute(1, 2, 0)
    rays = rays / rays[..., 2:] @ tensor(pose[:3, :3].T, CPU)
    surface, classes = _surface(rooms[room], pose, rays), torch.tensor(images.seen)
    middle = slice(SUBROWS // 2, None, SUBROWS)
    for door in doors:
        if door.open and room in door.rooms and (beyond := door.rooms[door.rooms[0] == room]) in rooms:
            through = _through(door, rooms[room].floor_z, pose, rays, surface)
            share = through.any(0).float().mean()
            near = shapely.LineString(door.ends).distance(shapely.Point(pose[:2, 3])) < IN_DOORWAY
            if share > through_share or near:
                far = _surface(rooms[beyond], pose, rays)
                far = far._replace(plane=far.plane + 1000 * (far.plane >= FIRST_WALL))
                surface = _Surface(*(torch.where(through, new, old) for new, old in zip(far, surface, strict=True)))
                if share > 0.7:  # With so little of its frame in view, nothing shows that it is a doorway.
                    classes[through[middle]] = UNKNOWN

    face = functional.one_hot(surface.plane.clamp_max(FIRST_WALL), 3) * (surface.depth < NO_HIT)[..., None]
    return Labels(
        face.unflatten(0, (rows, SUBROWS)).half().mean(1).permute(2, 0, 1).contiguous(),
        (surface.facing[middle] - heading(pose)).half(),
        surface.depth[middle].clamp(0.1, 2 * WALL_RANGE).log().half(),
        _edge_distance(surface.plane[middle].numpy()),
        surface.wall_range[middle] > WALL_RANGE,
        classes,
        torch.tensor(images.ground),
        torch.tensor(images.headroom),
    )


def label_outdoors(images: LabelImages) -> Labels:
    """No pixel has a face."""
    blank = torch.zeros(images.seen.shape).half()
    unknown, ground, headroom = map(torch.tensor, (np.full_like(images.seen, UNKNOWN), *images[1:]))
    return Labels(blank.expand(3, -1, -1), blank, blank, blank + 99, blank.bool(), unknown, ground, headroom)


def room_of(rooms: dict[str, Room], pose: Array) -> str | None:
    """The room that a camera is in; in a doorway, the one that it faces."""
    position = shapely.Point(pose[:2, 3])
    ahead = shapely.Point(pose[:2, 3] + 0.3 * pose[:2, 2])
    near = [(room.shape.distance(position), room.shape.distance(ahead), name) for name, room in rooms.items()]
    near = [(distance > 0, distance_ahead, name) for distance, distance_ahead, name in near if distance < 0.3]
    return min(near)[2] if near else None


def _surface(room: Room, pose: Array, rays: Tensor) -> _Surface:
    """Walls may be at any angle. One that is seen from behind is not there."""
    x, y, z = rays.unbind(-1)
    depth, wall = torch.full_like(x, NO_HIT), torch.zeros_like(x, dtype=torch.long)
    starts, spans = room.walls[:, 0] - pose[:2, 3], room.walls[:, 1] - room.walls[:, 0]
    for number, ((start_x, start_y), (span_x, span_y)) in enumerate(zip(starts.tolist(), spans.tolist(), strict=True)):
        if (standoff := start_x * span_y - start_y * span_x) > 0:
            across, along = x * span_y - y * span_x, start_x * y - start_y * x
            nearer = (along >= -1e-5) & (along <= across + 1e-5) & (standoff < depth * across)
            depth, wall = torch.where(nearer, standoff / across, depth), torch.where(nearer, number, wall)
    level = (torch.where(z < 0, room.floor_z, room.ceiling_z) - pose[2, 3]) / z
    plane = torch.where((level > 0) & (level < depth), (z >= 0).long(), FIRST_WALL + wall)
    facing = tensor(np.arctan2(spans[:, 0], -spans[:, 1]), CPU)[wall]
    return _Surface(plane, torch.where(plane < FIRST_WALL, level, depth), facing, depth * torch.hypot(x, y))


def _through(door: Door, floor_z: float, pose: Array, rays: Tensor, surface: _Surface) -> Tensor:
    """The rays that leave the room by this door."""
    start, span = door.ends[0] - pose[:2, 3], door.ends[1] - door.ends[0]
    across = rays[..., 0] * span[1] - rays[..., 1] * span[0]
    distance = (start[0] * span[1] - start[1] * span[0]) / across
    along = (start[0] * rays[..., 1] - start[1] * rays[..., 0]) / across
    height = pose[2, 3] + distance * rays[..., 2] - floor_z
    at_wall = (surface.plane >= FIRST_WALL) & ((distance - surface.depth) * across.abs() < 0.3 * np.hypot(*span))
    return at_wall & (distance > 0) & (along > 0) & (along < 1) & (height < door.height)


def _edge_distance(plane: Array) -> Tensor:
    plane = plane.astype(np.float32)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    # The pixels on both sides of an edge are marked, and each is half a pixel from it.
    smooth = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, cross) == 0
    return torch.tensor(cv2.distanceTransform(smooth.astype(np.uint8), cv2.DIST_L2, 5).clip(0, 99) + 0.5).half()
