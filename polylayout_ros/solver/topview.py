"""Scans seen from above: where each keyframe says that the room is, and where it ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.perception.evidence import CEILING, CEILING_BORDER, FLOOR, FLOOR_BORDER, WALL, Evidence, Scan
from polylayout_ros.perception.network import OBJECT
from polylayout_ros.solver.orientation import Mounts
from polylayout_ros.solver.packing import Sight
from polylayout_ros.solver.step import LOG_SCALE_SIGMA

FARTHEST = 15.0  # Metres; nothing further is believed.
BEHIND_WALL = 0.5  # How far past a wall a view vouches that the room does not go on.
TRUSTED_SIGMA = 0.25  # A slice with a range this unsure has half a vote.
PLAIN_VIEW, LEAST_EXPOSED = 0.6, 0.5  # Shares of a slice of wall that furniture does not hide.
SUSPICION = 0.3
APEX = 1.0  # A camera may stand this far outside the room that it describes.


@dataclass(frozen=True, eq=False)
class Sweep:
    """One scan in a level frame. Each array has one row per slice, anticlockwise."""

    origin: Array  # (2,)
    azimuth: Array  # (C,) rising.
    reach: Array  # (C,) how far the room goes, in metres.
    sigma: Array  # (C,) the deviation of `reach`.
    ends_in_wall: Array  # (C,) False where only floor is in view.
    normal: Array  # (C, 2) outward; shorter when unsure.
    weight: Array  # (C,) 0 to 1.
    exposed: Array  # (C,) 0 to 1: how much of the wall is in plain view rather than guessed behind furniture.
    start: Array  # (C,) how far from the camera the room begins: past the door, for a view through one.

    @property
    def directions(self) -> Array:
        return np.stack([np.cos(self.azimuth), np.sin(self.azimuth)], axis=1)

    @property
    def ends(self) -> Array:
        return self.at(1.0)

    @property
    def squareness(self) -> Array:
        """(C,) the cosine of the angle at which each slice meets its wall."""
        return np.abs((self.normal * self.directions).sum(1))

    @property
    def wall_lengths(self) -> Array:
        """(C,) how much wall each slice covers."""
        return self.reach * np.gradient(self.azimuth) / self.squareness.clip(0.25)

    def at(self, share: float) -> Array:
        """The points (C, 2) that are a share of the way along each slice."""
        return self.origin + share * self.reach[:, None] * self.directions

    def turned(self, yaw: float) -> "Sweep":
        """The same in a frame whose x axis has the heading `yaw`."""
        cos, sin = np.cos(yaw), np.sin(yaw)
        rotation = np.array([[cos, -sin], [sin, cos]])
        return replace(self, origin=self.origin @ rotation, azimuth=self.azimuth - yaw, normal=self.normal @ rotation)

    def look_at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """For each point: the slice that it lies in, that slice's weight or 0 if out of view, and its distance."""
        dx, dy = x - self.origin[0], y - self.origin[1]
        middle = (self.azimuth[0] + self.azimuth[-1]) / 2
        ahead, left = dx * np.cos(middle) + dy * np.sin(middle), dy * np.cos(middle) - dx * np.sin(middle)
        turn = np.arctan2(left, ahead, dtype=np.float32) / (self.azimuth[-1] - self.azimuth[0]) + 0.5
        column = np.rint(turn.clip(0, 1) * (len(self.azimuth) - 1)).astype(int)
        return column, self.weight[column] * (np.abs(turn - 0.5) <= 0.5), np.hypot(dx, dy)

    def votes(self, x: Array, y: Array) -> tuple[Array, Array]:
        """How strongly points are seen to be inside the room, and just outside it; each 0 to 1."""
        column, weight, distance = self.look_at(x, y)
        # Measured square to the wall, so that a grazing view vouches for as thick a band as any other.
        clearance = (self.reach[column] - distance) * self.squareness.clip(0.5, 1)[column]
        side = (clearance / (0.03 + 0.5 * self.sigma[column])).clip(-1, 1)
        inside = weight * side.clip(0) * (distance / APEX).clip(0.2, 1) * (distance >= self.start[column])
        return inside, weight * (-side).clip(0) * (clearance > -BEHIND_WALL) * (self.ends_in_wall * self.exposed)[
            column
        ]


def heights(scan: Scan, plan_from_camera: Array, level: int) -> tuple[Array, Array]:
    """Samples of the log of how far the FLOOR or CEILING is from the camera, at the network's scale, with weights."""
    up = scan.rays @ plan_from_camera[2, :3]
    border = FLOOR_BORDER if level == FLOOR else CEILING_BORDER
    sign = -1 if level == FLOOR else 1
    rise, border_rise = np.maximum(sign * up[level], 1e-3), np.maximum(sign * up[border], 1e-3)
    log_range = scan.log_distance[WALL] + _log_cosine(up[WALL])
    values = [scan.log_distance[level] + np.log(rise), log_range + np.log(border_rise) - _log_cosine(border_rise)]
    border_variance = 1 / (scan.precision[WALL] ** 2 + 1e-9) + 1 / ((scan.precision[border] * border_rise) ** 2 + 1e-9)
    return np.concatenate(values), np.concatenate([0.25 * scan.precision[level] ** 2, 1 / border_variance])


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])


def scale_from_height(scan: Scan, plan_from_camera: Array, level: int, z: float) -> tuple[float, float]:
    """The log scale that puts the FLOOR or CEILING at height z, and the precision squared of that."""
    values, weights = heights(scan, plan_from_camera, level)
    distance = max(abs(z - plan_from_camera[2, 3]), 0.02)
    # A centimetre of error in either height is always there, and it is much for a low camera.
    variance = 8 / (weights.sum() + 1e-6) + (0.01 / distance) ** 2 + 0.01**2
    return float(np.log(distance)) - weighted_median(values, weights), 1 / variance


def sweeps_of(sights: Sequence[Sight], mounts: Mounts, floor_z: float, ceiling_z: ArrayLike) -> list[Sweep]:
    """`ceiling_z` is one height, or one for each sight."""
    ceilings = np.broadcast_to(ceiling_z, len(sights))
    return [
        sweep(sight.evidence, pose, floor_z, z)
        for sight, pose, z in zip(sights, mounts.true_poses(sights), ceilings, strict=True)
    ]


def sweep(evidence: Evidence, plan_from_camera: Array, floor_z: float, ceiling_z: float) -> Sweep:
    """Scale a scan by the floor, and by the ceiling as far as that agrees."""
    scan = evidence.scan
    estimates = [(0.0, LOG_SCALE_SIGMA**-2), scale_from_height(scan, plan_from_camera, FLOOR, floor_z)]
    log_scale, information = _fuse(estimates)
    by_ceiling, weight = scale_from_height(scan, plan_from_camera, CEILING, ceiling_z)
    surprise = (by_ceiling - log_scale) ** 2 / (1 / information + 1 / weight)
    log_scale, information = _fuse([*estimates, (by_ceiling, weight / (1 + surprise / 4) ** 2)])

    rays = scan.rays @ plan_from_camera[:3, :3].T
    ends_in_wall = scan.precision[WALL] > 0
    surface = np.where(ends_in_wall, WALL, FLOOR)
    columns = np.arange(len(surface))
    ray = rays[surface, columns]
    reach = np.exp(scan.log_distance[surface, columns] + log_scale + _log_cosine(ray[:, 2]))
    precision = scan.precision[surface, columns]
    # A view whose scale needed much correcting has probably misread something.
    sigma = reach * np.sqrt(1 / (precision**2 + 1e-3) + 1 / information + (SUSPICION * log_scale) ** 2)
    weight = (precision > 0) / (1 + (sigma / TRUSTED_SIGMA) ** 2)
    azimuth = np.unwrap(np.arctan2(rays[WALL, :, 1], rays[WALL, :, 0]))
    normal = (scan.normal @ plan_from_camera[:3, :3].T)[:, :2]
    return Sweep(
        plan_from_camera[:2, 3],
        azimuth,
        reach.clip(0, FARTHEST),
        sigma,
        ends_in_wall & (reach < FARTHEST),
        normal,
        weight,
        _exposed(evidence),
        np.zeros_like(reach),
    )


def _exposed(evidence: Evidence) -> Array:
    rays, share = evidence.scan.rays, np.linspace(0.05, 0.95, 10)[:, None, None]
    hidden = evidence.seen_along(rays[FLOOR_BORDER] + share * (rays[CEILING_BORDER] - rays[FLOOR_BORDER]))[OBJECT]
    return np.clip((1 - hidden.mean(0)) / PLAIN_VIEW, LEAST_EXPOSED, 1)


def _fuse(estimates: list[tuple[float, float]]) -> tuple[float, float]:
    values, weights = np.array(estimates).T
    return float(values @ weights / weights.sum()), float(weights.sum())


def _log_cosine(sine: Array) -> Array:
    return 0.5 * np.log(np.maximum(1 - sine**2, 1e-6))


@dataclass(frozen=True)
class Raster:
    """Square cells over some sweeps, in their frame."""

    corner: Array  # (2,) the outer corner of cell (0, 0).
    shape: tuple[int, int]  # Rows (y) and columns (x).
    cell: float

    @classmethod
    def around(cls, sweeps: list[Sweep], cell: float) -> "Raster":
        points = np.concatenate([np.vstack([s.ends[s.weight > 0], s.origin]) for s in sweeps])
        corner = np.floor((points.min(0) - BEHIND_WALL) / cell - 1) * cell
        columns, rows = np.ceil((points.max(0) + BEHIND_WALL - corner) / cell + 1).astype(int)
        return cls(corner, (rows, columns), cell)

    @property
    def centres(self) -> tuple[Array, Array]:
        """x (1, columns) and y (rows, 1)."""
        rows, columns = np.ogrid[: self.shape[0], : self.shape[1]]
        return self.corner[0] + (columns + 0.5) * self.cell, self.corner[1] + (rows + 0.5) * self.cell

    def index(self, points: Array) -> tuple[Array, Array]:
        """The row and column of points (..., 2); the nearest cell for those outside."""
        cells = np.floor((points - self.corner) / self.cell).astype(int)
        return cells[..., 1].clip(0, self.shape[0] - 1), cells[..., 0].clip(0, self.shape[1] - 1)

    def votes(self, view: Sweep) -> tuple[tuple[slice, slice], Array]:
        """The window of cells that a sweep covers, and its votes there, (2, rows, columns)."""
        fan = np.vstack([(view.ends + 2 * BEHIND_WALL * view.directions)[view.weight > 0], view.origin])
        rows, columns = (slice(cells.min(), cells.max() + 1) for cells in self.index(fan))
        x, y = self.centres
        return (rows, columns), np.stack(view.votes(x[:, columns], y[rows]))

    def total_votes(self, sweeps: list[Sweep]) -> Array:
        """(2, rows, columns): inside, and just outside."""
        total = np.zeros((2, *self.shape), np.float32)
        for (rows, columns), votes in map(self.votes, sweeps):
            total[:, rows, columns] += votes
        return total
