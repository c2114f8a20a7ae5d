"""The networks in order, and then Layout Chaining: from strips to cameras and walls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.sightlines import COLUMNS, NO_WALL
from polylayout_ros.panorama.layout.chaining import Field, chain
from polylayout_ros.panorama.layout.neighbourhoods import Neighbourhood, neighbourhoods
from polylayout_ros.panorama.networks.columns import Columns
from polylayout_ros.panorama.networks.matching import Pose, offset_sigma
from polylayout_ros.panorama.networks.model import Model
from polylayout_ros.panorama.networks.mois import SLOTS
from polylayout_ros.panorama.networks.multiview import Geometry
from polylayout_ros.panorama.poses.bundle_adjustment import Cameras, adjust
from polylayout_ros.panorama.poses.placement import Group
from polylayout_ros.panorama.strips import Strip
from polylayout_ros.panorama.walls import Chains, Marks
from polylayout_ros.perception.perceiver import half_precision
from polylayout_ros.solver.packing import CPU

# Chaining averages over a wall's columns, so only some need ask, and only some of another panorama's be asked about.
ANCHOR_STRIDE, TARGET_STRIDE = 2, 4
STRIPS_AT_ONCE = 8
PAST_WALL = 0.4  # Metres that a ray must go on, to have gone through a wall rather than to have misjudged it.
SAME_SPOT = 0.04  # Metres along a wall.


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Of the N panoramas that could be placed, in the aligned frame of the first."""

    views: list[int]  # Which ones.
    cameras: Cameras
    marks: Marks
    chains: Chains
    entries: Array  # (N, C) metres to the door by which each column enters its wall's room; 0 if it starts there.
    rises: Array  # (N, C) metres from the camera up to the ceiling of that room.

    @cached_property
    def unblocked(self) -> Array:
        """(N, C): the columns that show a wall, less those that would have to pass through one that is better seen."""
        walls, lines, (points, _, sigma) = self.chains.wall_of_column, self.chains.lines, self.marks
        clear = walls != NO_WALL
        for wall, (normal, offset) in enumerate(zip(lines.normals, lines.offsets, strict=True)):
            start, end = self.cameras.positions[:, None] / normal - offset, points / normal - offset
            crosses = (start.real * end.real < 0) & (np.abs(end.real) > PAST_WALL) & (walls != wall)
            share = start.real / np.where(crosses, (start - end).real, 1)
            crossing = (start + share * (end - start)).imag[crosses]
            near = np.abs(crossing[:, None] - end.imag[walls == wall]) < SAME_SPOT
            clear[crosses] &= ~(near & (sigma[walls == wall] < sigma[crosses][:, None])).any(1)
        return clear

    def adjusted(self) -> "Reconstruction":
        chains, marks, cameras = adjust(self.chains, self.marks, self.cameras)
        return replace(self, cameras=cameras, marks=marks, chains=chains)


@torch.inference_mode()
def read_columns(model: Model, strips: list[Strip]) -> Columns:
    batches = (strips[start : start + STRIPS_AT_ONCE] for start in range(0, len(strips), STRIPS_AT_ONCE))
    with half_precision(CPU):
        return Columns.joined([model.columns(Strip(*map(torch.stack, zip(*own, strict=True))))[0] for own in batches])


@torch.inference_mode()
def reconstruct(model: Model, columns: Columns, group: Group) -> Reconstruction | None:
    """None if no wall is found."""
    prior = Geometry(columns.select(group.views), group.poses)
    near = neighbourhoods(group.poses.shift.numpy(), prior.points.numpy())
    with half_precision(CPU):
        geometry = _corrected(model, prior, near)
        fields = dict(each for own in near for each in _fields(model, prior, geometry, own))
    marks = marks_of(geometry)
    cameras = Cameras(*(part.numpy().astype(complex) for part in (geometry.poses.shift, geometry.poses.turn)))
    if (chains := chain([fields[view] for view in sorted(fields)], marks, cameras.positions)) is None:
        return None
    better = geometry.columns
    return Reconstruction(
        group.views.tolist(), cameras, marks, chains, entries_of(better), better.log_rise.exp().numpy()
    )


def marks_of(geometry: Geometry) -> Marks:
    points, normals = (part.numpy().astype(complex) for part in (geometry.points, geometry.normals))
    return Marks(points, normals, offset_sigma(geometry.columns).numpy())


def entries_of(columns: Columns) -> Array:
    return (torch.minimum(columns.log_entry, columns.log_range).exp() * (columns.through > 0)).numpy()


def _corrected(model: Model, prior: Geometry, near: Sequence[Neighbourhood]) -> Geometry:
    """The geometry branch. The first camera stays where it is."""
    parts, nudges = [], torch.zeros_like(prior.poses.shift)
    for views, is_own in near:
        own = prior.select(views)
        better = model.geometry(own)
        nudge = better.poses.shift - own.poses.shift
        nudges[views[is_own]] = (nudge - nudge.mean())[is_own]
        parts.append(better.columns.select(is_own))
    order = np.argsort(np.concatenate([views[is_own] for views, is_own in near]))
    return Geometry(Columns.joined(parts).select(order), Pose(prior.poses.turn, prior.poses.shift + nudges - nudges[0]))


def _fields(model: Model, prior: Geometry, geometry: Geometry, near: Neighbourhood) -> Iterator[tuple[int, Field]]:
    """The semantic branch, for each of a neighbourhood's own panoramas."""
    geometry = geometry.select(near.views)
    tokens = model.mois.encode(prior.columns.tokens[near.views], geometry)
    every = torch.arange(tokens.shape[:2].numel()).view(-1, COLUMNS)
    sampled = every - every % TARGET_STRIDE + TARGET_STRIDE // 2
    for view, own in zip(near.views[near.is_own], every[near.is_own], strict=True):
        targets, target_of_column = torch.where(torch.isin(every, own), every, sampled).unique(return_inverse=True)
        logits = model.mois(tokens, geometry, own[::ANCHOR_STRIDE], targets).repeat_interleave(ANCHOR_STRIDE, 0)
        slots = torch.nn.functional.pad(logits[..., :SLOTS], (0, 1)).softmax(-1)[..., :SLOTS]
        answers = (255.5 * torch.cat([slots, logits[..., SLOTS:].sigmoid()], dim=-1)).byte()
        yield int(view), Field(near.views, answers[:, target_of_column].numpy())
