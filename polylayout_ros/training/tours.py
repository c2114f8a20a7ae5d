"""Folders of panoramas with truth: their strips, written once, and what each column should say."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import BODY_FROM_OPTICAL, yaw_rotation
from polylayout_ros.geometry.sightlines import COLUMNS, Sightlines, Walls
from polylayout_ros.panorama.networks.matching import Pose
from polylayout_ros.panorama.sphere import WIDTH, nearest_alignment
from polylayout_ros.panorama.strips import LEFT, Strip, unroll
from polylayout_ros.perception.perceiver import Perceiver
from polylayout_ros.sources.panoramas import find_panoramas, load_panorama, read_poses
from polylayout_ros.sources.scenes import TRUTH

BLANKED_SHARE = 0.2


class ColumnLabels(NamedTuple):
    """Each is (N, C, ...) for N panoramas; see Columns for the first five."""

    log_range: Tensor
    faces_x: Tensor
    entry: Tensor  # Metres.
    log_extent: Tensor
    log_rise: Tensor
    points: Tensor  # Complex, in the building's frame.
    walls: Tensor  # See Sightlines.

    def select(self, views: list[int]) -> "ColumnLabels":
        return ColumnLabels(*(field[views] for field in self))


@dataclass(frozen=True, eq=False)
class Tour:
    """The building's frame is the world's, turned so that the walls are along its axes."""

    file: Path  # The strips.
    labels: ColumnLabels
    walls: Walls
    poses: Pose  # (N,) building_from_aligned.
    covisibility: Tensor  # (N, N)

    def overlapping(self, count: int, random: np.random.Generator, without: Sequence[int] = ()) -> list[int]:
        """Some views, each of which likely overlaps an earlier one."""
        views: list[int] = []
        while len(views) < min(count, len(self.covisibility) - len(without)):
            odds = self.covisibility.numpy()[views].max(0, initial=1e-3).clip(0, 0.3).astype(float) ** 2
            odds[[*views, *without]] = 0
            views.append(int(random.choice(len(odds), p=odds / odds.sum())))
        return views

    def strips(self, views: list[int]) -> Strip:
        with safe_open(self.file, "pt") as file:
            return Strip(*(file.get_tensor(name)[views] for name in Strip._fields))


def read_tour(folder: Path, cache: Path, perceiver: Perceiver) -> Tour:
    truth, poses = read_layout(folder / TRUTH), read_poses(folder)
    key = hashlib.sha256(str(folder.resolve()).encode() + (folder / TRUTH).read_bytes()).hexdigest()[:16]
    network = hashlib.sha256(perceiver.network.decoder.evidence.weight.cpu().numpy().tobytes()).hexdigest()[:8]
    file, walls = cache / f"{key}.strips-{network}", Walls.of(truth)
    building_from_world = walls.normals[0].conjugate()
    if not file.exists():
        write_atomically(file, save(_strips(folder, truth, np.angle(building_from_world), perceiver)))
    with safe_open(file, "pt") as opened:
        headings = opened.get_tensor("headings").numpy()
    centres = np.array([poses[path.name][:3, 3] for path in find_panoramas(folder)])
    views = [walls.cast(complex(x, y), heading) for (x, y, _), heading in zip(centres, headings, strict=True)]
    ceilings = np.array([truth.rooms[room].ceiling_z for room in walls.rooms])
    labels = [
        _labels(view, walls, ceilings - z, building_from_world) for view, z in zip(views, centres[:, 2], strict=True)
    ]
    return Tour(
        file,
        ColumnLabels(*map(torch.stack, zip(*labels, strict=True))),
        walls,
        Pose(
            torch.tensor((np.exp(1j * headings) * building_from_world).round(), dtype=torch.complex64),
            torch.tensor([view.position * building_from_world for view in views], dtype=torch.complex64),
        ),
        torch.tensor([[view.covisibility(other) for other in views] for view in views]),
    )


def _strips(folder: Path, truth: Layout, building_yaw: float, perceiver: Perceiver) -> dict[str, Tensor]:
    """Straightened by their true poses, with the heading of each aligned frame in the world."""
    poses, floor_z = read_poses(folder), next(iter(truth.rooms.values())).floor_z
    strips, headings = [], []
    for path in find_panoramas(folder):
        world_from_panorama = poses[path.name][:3, :3] @ BODY_FROM_OPTICAL[:3, :3].T
        aligned_from_panorama = nearest_alignment(yaw_rotation(building_yaw) @ world_from_panorama)
        height = float(poses[path.name][2, 3] - floor_z)
        strips.append(unroll(load_panorama(path, WIDTH), aligned_from_panorama, height, perceiver)[0])
        x, y, _ = world_from_panorama @ aligned_from_panorama[0]
        headings.append(np.arctan2(y, x))
    stacked = {name: torch.stack(parts) for name, *parts in zip(Strip._fields, *strips, strict=True)}
    return {**stacked, "headings": torch.tensor(headings)}


def _labels(view: Sightlines, walls: Walls, rises: np.ndarray, building_from_world: complex) -> ColumnLabels:
    extent = np.abs(walls.ends[view.walls, ::-1] - view.points[:, None])
    lengths = np.log(np.abs(view.points - view.position)), view.entries, np.log(extent + 0.1), np.log(rises[view.walls])
    log_range, entry, log_extent, log_rise = (torch.tensor(values).float() for values in lengths)
    faces_x = torch.tensor(np.abs((walls.normals[view.walls] * np.exp(-1j * view.heading)).real) > 0.7)
    points = torch.tensor(view.points * building_from_world, dtype=torch.complex64)
    return ColumnLabels(log_range, faces_x, entry, log_extent, log_rise, points, torch.tensor(view.walls))


def varied(strip: Strip, labels: ColumnLabels, random: np.random.Generator) -> tuple[Strip, ColumnLabels]:
    """The same panoramas, perhaps mirrored, each turned by quarter turns, in a building of another size and hue."""
    if random.random() < 0.5:
        scan = strip.scan.flip(-1)
        scan[:, LEFT] *= -1
        strip = Strip(strip.tokens.flip(-1), strip.pixels.flip(-1), scan, strip.height)
        labels = ColumnLabels(*(field.flip(1) for field in labels._replace(log_extent=labels.log_extent.flip(-1))))
    turns, log_scale = random.integers(4, size=len(strip.height)), random.normal(0, 0.08)

    def turned(field: Tensor, dimension: int, columns: int = COLUMNS) -> Tensor:
        return torch.stack(
            [own.roll(int(turn) * columns // 4, dimension) for own, turn in zip(field, turns, strict=True)]
        )

    labels = ColumnLabels(*(turned(field, 0) for field in labels))
    scale = float(np.exp(log_scale))
    tokens, pixels, scan = (turned(field, -1, field.shape[-1]) for field in strip[:3])
    # The network would learn a few hundred buildings by heart, from their colours and from all that the tokens hold.
    blanked = torch.tensor(random.random(tokens.shape[1]) < BLANKED_SHARE)
    tokens[:, blanked] = tokens[:, blanked].mean((2, 3), keepdim=True)
    colours = torch.tensor(random.permutation(3))
    pixels[:, :6] = pixels[:, torch.cat([colours, colours + 3])]
    return Strip(tokens, pixels, scan, strip.height * scale), labels._replace(
        log_range=labels.log_range + log_scale,
        faces_x=labels.faces_x ^ torch.tensor(turns % 2 == 1)[:, None],
        entry=labels.entry * scale,
        log_extent=labels.log_extent + log_scale,
        log_rise=labels.log_rise + log_scale,
    )
