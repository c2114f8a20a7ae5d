"""An observation seen from above.

The network's distances are right only up to one scale for each image. A top view is all that follows from the image and
its pose without that scale. The heights of floor and ceiling then give the scale, and with it a planar scan.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array, stack, take, weighted_medians
from polylayout_ros.perception.evidence import (
    BORDERS,
    CEILING,
    CEILING_BORDER,
    FLOOR,
    FLOOR_BORDER,
    LOG_SCALE_SIGMA,
    OBJECT,
    WALL,
    Evidence,
    Scan,
    seen_classes,
)
from polylayout_ros.rooms.planar_scan import PlanarScan
from polylayout_ros.solver.mounts import Mounts
from polylayout_ros.solver.observation import Observation

FARTHEST = 15.0  # Metres; nothing further is believed.
TRUSTED_SIGMA = 0.25  # A column with a range this unsure has half a vote.
PLAIN_VIEW, LEAST_EXPOSED = 0.6, 0.5  # Shares of a column of wall that furniture does not hide.
SUSPICION = 0.3
CORRELATED_SAMPLES = 8  # So many samples of a height err together.


class Level(NamedTuple):
    """How far the floor is below a camera, or the ceiling above it, at the network's scale."""

    log_distance: Array
    weight: Array  # The sum of its samples' weights.

    @property
    def distance(self) -> Array:
        return np.exp(self.log_distance)

    @property
    def information(self) -> Array:
        """One over the variance of `log_distance`; 0 if it is hardly in view."""
        return self.weight / CORRELATED_SAMPLES * (self.weight > 1)

    def log_scale(self, true_distance: Array | float) -> tuple[Array, Array]:
        """The log of the scale that makes it that far, and one over the variance of that."""
        distance = np.maximum(np.abs(true_distance), 0.02)
        # A centimetre of error in either height is always there, and it is much for a low camera.
        variance = CORRELATED_SAMPLES / (self.weight + 1e-6) + (0.01 / distance) ** 2 + 0.01**2
        return np.log(distance) - self.log_distance, 1 / variance


@dataclass(frozen=True, eq=False)
class TopView:
    """Lengths are at the network's scale. The arrays are those of a PlanarScan, and it too may be a batch."""

    evidence: Any  # Evidence, or an array of it.
    plan_from_camera: Array  # (4, 4) with the mount's error put right.
    floor: Level
    ceiling: Level
    wall_top: Array  # How far above the camera most columns still show wall.
    azimuth: Array
    log_ranges: Array
    precision: Array  # (C,) one over the deviation of `log_ranges`.
    ends_in_wall: Array
    has_border: Array  # (C,) whether the wall's foot or top is in view.
    normal: Array
    exposed: Array

    @classmethod
    def of(cls, evidence: Evidence, plan_from_camera: Array) -> "TopView":
        return take(cls.batch([evidence], plan_from_camera[None]), 0)

    @classmethod
    def batch(cls, evidence: Sequence[Evidence], plan_from_camera: Array) -> "TopView":
        scans, camera_from_plan = stack([each.scan for each in evidence]), plan_from_camera[:, :3, :3].swapaxes(1, 2)
        rays, ends_in_wall = scans.rays @ camera_from_plan[:, None], scans.precision[:, WALL] > 0
        floor, ceiling = (_height_samples(scans, rays[..., 2], level) for level in (FLOOR, CEILING))
        tops = np.exp(ceiling[0][:, -ends_in_wall.shape[1] :]) * ends_in_wall

        def furthest(values: Array) -> Array:
            """Of the last surface in view."""
            return np.where(ends_in_wall, values[:, WALL], values[:, FLOOR])

        return cls(
            np.array(evidence),
            plan_from_camera,
            Level(weighted_medians(*floor), floor[1].sum(1, dtype=float)),
            Level(weighted_medians(*ceiling), ceiling[1].sum(1, dtype=float)),
            np.quantile(tops, 0.7, axis=1),
            np.unwrap(np.arctan2(rays[:, WALL, :, 1], rays[:, WALL, :, 0])),
            furthest(scans.log_distance) + _log_cosine(furthest(rays[..., 2])),
            furthest(scans.precision),
            ends_in_wall,
            (scans.precision[:, BORDERS] > 0).any(1),
            scans.normal @ camera_from_plan[..., :2],
            _exposed(evidence, scans.rays),
        )

    @property
    def camera_z(self) -> Array:
        return self.plan_from_camera[..., 2, 3]

    def log_scale(self, floor_z: float) -> tuple[Array, Array]:
        """The log of true distance over the network's, by the floor alone, and one over its variance."""
        return _fuse(self.floor.log_scale(self.camera_z - floor_z), 0.0, LOG_SCALE_SIGMA**-2)

    def scan(self, floor_z: float, ceiling_z: Array | float) -> PlanarScan:
        """Scaled by the floor, and by the ceiling as far as that agrees."""
        log_scale, information = self.log_scale(floor_z)
        by_ceiling, weight = self.ceiling.log_scale(ceiling_z - self.camera_z)
        surprise = (by_ceiling - log_scale) ** 2 / (1 / information + 1 / weight)
        fused = _fuse((log_scale, information), by_ceiling, weight / (1 + surprise / 4) ** 2)
        log_scale, information = (each[..., None] for each in fused)
        ranges = np.exp(self.log_ranges + log_scale)
        # A view whose scale needed much correcting has probably misread something.
        sigma = ranges * np.sqrt(1 / (self.precision**2 + 1e-3) + 1 / information + (SUSPICION * log_scale) ** 2)
        return PlanarScan(
            self.plan_from_camera[..., :2, 3],
            self.azimuth,
            ranges.clip(0, FARTHEST),
            sigma,
            self.ends_in_wall & (ranges < FARTHEST),
            self.normal,
            (self.precision > 0) / (1 + (sigma / TRUSTED_SIGMA) ** 2),
            self.exposed,
            np.zeros_like(ranges),
        )


def top_views(observations: Sequence[Observation], mounts: Mounts) -> TopView:
    """A batch."""
    return TopView.batch([observation.evidence for observation in observations], mounts.true_poses(observations))


def _height_samples(scans: Scan, up: Array, level: int) -> tuple[Array, Array]:
    """Logs (V, 2C) of how far the FLOOR or CEILING is, by its depth and then by its border; their weights.

    `up` (V, 5, C) is the vertical part of each of the scans' rays.
    """
    border, sign = (FLOOR_BORDER, -1) if level == FLOOR else (CEILING_BORDER, 1)
    up, log_distance, precision = (each.swapaxes(0, 1) for each in (up, scans.log_distance, scans.precision))
    rise, border_rise = np.maximum(sign * up[level], 1e-3), np.maximum(sign * up[border], 1e-3)
    log_range = log_distance[WALL] + _log_cosine(up[WALL])
    values = [log_distance[level] + np.log(rise), log_range + np.log(border_rise) - _log_cosine(border_rise)]
    border_variance = 1 / (precision[WALL] ** 2 + 1e-9) + 1 / ((precision[border] * border_rise) ** 2 + 1e-9)
    return np.hstack(values), np.hstack([0.25 * precision[level] ** 2, 1 / border_variance])


def _exposed(evidence: Sequence[Evidence], rays: Array) -> Array:
    foot, top = (rays[:, border].reshape(-1, 3).T.copy()[:, None] for border in BORDERS)
    along = foot + np.linspace(0.05, 0.95, 10, dtype=np.float32)[:, None] * (top - foot)
    hidden = seen_classes(evidence, [rays.shape[2]] * len(rays), along, [OBJECT])[0].mean(0).reshape(len(rays), -1)
    return np.clip((1 - hidden) / PLAIN_VIEW, LEAST_EXPOSED, 1)


def _fuse(first: tuple[Array, Array], value: Array | float, information: Array | float) -> tuple[Array, Array]:
    """Two estimates, each a value and one over its variance, as one."""
    total = first[1] + information
    return (first[0] * first[1] + value * information) / total, total


def _log_cosine(sine: Array) -> Array:
    return 0.5 * np.log(np.maximum(1 - sine**2, 1e-6))
