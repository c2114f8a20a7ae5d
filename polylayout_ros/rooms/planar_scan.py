"""The planar scan: how far a room goes in each direction from a camera, much as a lidar would give it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.polar import polar

BEHIND_WALL = 0.5  # How far past a wall a view vouches that the room does not go on.


@dataclass(frozen=True, eq=False)
class PlanarScan:
    """In a level frame, in metres. Each array has a row for each of C columns, anticlockwise, up to a full turn.

    It may be a batch of V scans: see geometry.arrays.stack.
    """

    origin: Array  # (2,)
    azimuth: Array  # (C,) rising.
    ranges: Array  # (C,) how far the room goes.
    sigma: Array  # (C,) the deviation of `ranges`.
    ends_in_wall: Array  # (C,) False where only floor is in view.
    normal: Array  # (C, 2) outward; shorter when unsure.
    weight: Array  # (C,) 0 to 1.
    exposed: Array  # (C,) 0 to 1: how much of the wall is in plain view, not guessed behind furniture.
    start: Array  # (C,) how far from the camera the room begins: past the door, for a view through one.

    @cached_property
    def directions(self) -> Array:
        return np.stack([np.cos(self.azimuth), np.sin(self.azimuth)], axis=-1)

    @cached_property
    def ends(self) -> Array:
        return self.at(1.0)

    @cached_property
    def squareness(self) -> Array:
        """(C,) the cosine of the angle at which each column meets its wall."""
        return np.abs(np.einsum("...k,...k", self.normal, self.directions))

    @property
    def wall_lengths(self) -> Array:
        """(C,) how much wall each column covers."""
        return self.ranges * np.gradient(self.azimuth, axis=-1) / self.squareness.clip(0.25)

    def at(self, share: Array | float) -> Array:
        """The points (C, 2) that are a share of the way along each column."""
        return self.origin[..., None, :] + (share * self.ranges)[..., None] * self.directions

    def places(self, spacing: float) -> Array:
        """In a batch: a number (V,) for each scan, which those share that are taken in one square of that side."""
        return np.unique(np.round(self.origin / spacing) @ [1, 1j], return_inverse=True)[1]

    def turned(self, yaw: float) -> "PlanarScan":
        """The same in a frame whose x axis has the heading `yaw`."""
        cos, sin = np.cos(yaw), np.sin(yaw)
        rotation = np.array([[cos, -sin], [sin, cos]])
        return replace(self, origin=self.origin @ rotation, azimuth=self.azimuth - yaw, normal=self.normal @ rotation)

    def outside(self, area: shapely.Geometry) -> "PlanarScan":
        """With no weight in the columns that end in the area."""
        return replace(self, weight=self.weight * ~shapely.contains_xy(area, *np.moveaxis(self.at(0.8), -1, 0)))

    def column_at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """For each point (P,): the column that it lies in, that column's weight or 0 if out of view, and its distance.

        In a batch they are (V, P), and the columns of all scans are numbered in a row, for `ndarray.take`.
        """
        first, last, count = self.azimuth[..., :1], self.azimuth[..., -1:], self.azimuth.shape[-1]
        column, in_view, distance = polar(x - self.origin[..., :1], y - self.origin[..., 1:], first, last, count)
        column += np.arange(0, self.azimuth.size, count).reshape(first.shape)
        return column, self.weight.take(column) * in_view, distance
