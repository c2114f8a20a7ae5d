"""An observation seen from above.

The network's distances are right only up to one scale for each image. A top view is all that follows from the image and
its pose without that scale. The heights of floor and ceiling then give the scale, and with it a planar scan.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polylayout_ros.geometry.arrays import Array, weighted_median
from polylayout_ros.perception.evidence import (
    CEILING,
    CEILING_BORDER,
    FLOOR,
    FLOOR_BORDER,
    LOG_SCALE_SIGMA,
    OBJECT,
    WALL,
    Evidence,
    Scan,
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

    log_distance: float
    weight: float  # The sum of its samples' weights.

    @property
    def distance(self) -> float:
        return float(np.exp(self.log_distance))

    @property
    def information(self) -> float:
        """One over the variance of `log_distance`; 0 if it is hardly in view."""
        return self.weight / CORRELATED_SAMPLES * (self.weight > 1)

    def log_scale(self, true_distance: float) -> tuple[float, float]:
        """The log of the scale that makes it that far, and one over the variance of that."""
        distance = max(abs(true_distance), 0.02)
        # A centimetre of error in either height is always there, and it is much for a low camera.
        variance = CORRELATED_SAMPLES / (self.weight + 1e-6) + (0.01 / distance) ** 2 + 0.01**2
        return float(np.log(distance)) - self.log_distance, 1 / variance


@dataclass(frozen=True, eq=False)
class TopView:
    """Lengths are at the network's scale. The arrays are those of a PlanarScan."""

    evidence: Evidence
    plan_from_camera: Array  # (4, 4) with the mount's error put right.
    floor: Level
    ceiling: Level
    wall_top: float  # How far above the camera most columns still show wall.
    azimuth: Array
    log_ranges: Array
    precision: Array  # (C,) one over the deviation of `log_ranges`.
    ends_in_wall: Array
    normal: Array
    exposed: Array

    @classmethod
    def of(cls, evidence: Evidence, plan_from_camera: Array) -> "TopView":
        scan, rotation = evidence.scan, plan_from_camera[:3, :3]
        rays, ends_in_wall = scan.rays @ rotation.T, scan.precision[WALL] > 0
        floor, ceiling = (_height_samples(scan, rays[..., 2], level) for level in (FLOOR, CEILING))
        last = np.where(ends_in_wall, WALL, FLOOR), np.arange(len(ends_in_wall))  # The furthest surface in view.
        return cls(
            evidence,
            plan_from_camera,
            Level(weighted_median(*floor), float(floor[1].sum())),
            Level(weighted_median(*ceiling), float(ceiling[1].sum())),
            float(np.quantile(np.exp(ceiling[0][-len(ends_in_wall) :]) * ends_in_wall, 0.7)),
            np.unwrap(np.arctan2(rays[WALL, :, 1], rays[WALL, :, 0])),
            scan.log_distance[last] + _log_cosine(rays[last][:, 2]),
            scan.precision[last],
            ends_in_wall,
            (scan.normal @ rotation.T)[:, :2],
            _exposed(evidence),
        )

    @property
    def camera_z(self) -> float:
        return float(self.plan_from_camera[2, 3])

    def log_scale(self, floor_z: float) -> tuple[float, float]:
        """The log of true distance over the network's, by the floor alone, and one over its variance."""
        return _fuse((0.0, LOG_SCALE_SIGMA**-2), self.floor.log_scale(self.camera_z - floor_z))

    def scan(self, floor_z: float, ceiling_z: float) -> PlanarScan:
        """Scaled by the floor, and by the ceiling as far as that agrees."""
        log_scale, information = self.log_scale(floor_z)
        by_ceiling, weight = self.ceiling.log_scale(ceiling_z - self.camera_z)
        surprise = (by_ceiling - log_scale) ** 2 / (1 / information + 1 / weight)
        log_scale, information = _fuse((log_scale, information), (by_ceiling, weight / (1 + surprise / 4) ** 2))
        ranges = np.exp(self.log_ranges + log_scale)
        # A view whose scale needed much correcting has probably misread something.
        sigma = ranges * np.sqrt(1 / (self.precision**2 + 1e-3) + 1 / information + (SUSPICION * log_scale) ** 2)
        return PlanarScan(
            self.plan_from_camera[:2, 3],
            self.azimuth,
            ranges.clip(0, FARTHEST),
            sigma,
            self.ends_in_wall & (ranges < FARTHEST),
            self.normal,
            (self.precision > 0) / (1 + (sigma / TRUSTED_SIGMA) ** 2),
            self.exposed,
        )


def top_views(observations: Sequence[Observation], mounts: Mounts) -> list[TopView]:
    poses = mounts.true_poses(observations)
    return [TopView.of(observation.evidence, pose) for observation, pose in zip(observations, poses, strict=True)]


def _height_samples(scan: Scan, up: Array, level: int) -> tuple[Array, Array]:
    """Logs (2C,) of how far the FLOOR or CEILING is, by its depth and then by its border with the wall; their weights.

    `up` (5, C) is the vertical part of each of the scan's rays.
    """
    border, sign = (FLOOR_BORDER, -1) if level == FLOOR else (CEILING_BORDER, 1)
    rise, border_rise = np.maximum(sign * up[level], 1e-3), np.maximum(sign * up[border], 1e-3)
    log_range = scan.log_distance[WALL] + _log_cosine(up[WALL])
    values = [scan.log_distance[level] + np.log(rise), log_range + np.log(border_rise) - _log_cosine(border_rise)]
    border_variance = 1 / (scan.precision[WALL] ** 2 + 1e-9) + 1 / ((scan.precision[border] * border_rise) ** 2 + 1e-9)
    return np.concatenate(values), np.concatenate([0.25 * scan.precision[level] ** 2, 1 / border_variance])


def _exposed(evidence: Evidence) -> Array:
    rays, share = evidence.scan.rays, np.linspace(0.05, 0.95, 10)[:, None, None]
    hidden = evidence.seen_along(rays[FLOOR_BORDER] + share * (rays[CEILING_BORDER] - rays[FLOOR_BORDER]))[OBJECT]
    return np.clip((1 - hidden.mean(0)) / PLAIN_VIEW, LEAST_EXPOSED, 1)


def _fuse(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Two estimates, each a value and one over its variance, as one."""
    information = first[1] + second[1]
    return (first[0] * first[1] + second[0] * second[1]) / information, information


def _log_cosine(sine: Array) -> Array:
    return 0.5 * np.log(np.maximum(1 - sine**2, 1e-6))
