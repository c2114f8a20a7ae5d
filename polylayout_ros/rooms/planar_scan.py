"""The planar scan: how far a room goes in each direction from a camera, much as a lidar would give it."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array

BEHIND_WALL = 0.5  # How far past a wall a view vouches that the room does not go on.
APEX = 1.0  # A camera may stand this far outside the room that it describes.


@dataclass(frozen=True, eq=False)
class PlanarScan:
    """In a level frame, in metres. Each array has a row for each of C columns, anticlockwise, up to a full turn."""

    origin: Array  # (2,)
    azimuth: Array  # (C,) rising.
    ranges: Array  # (C,) how far the room goes.
    sigma: Array  # (C,) the deviation of `ranges`.
    ends_in_wall: Array  # (C,) False where only floor is in view.
    normal: Array  # (C, 2) outward; shorter when unsure.
    weight: Array  # (C,) 0 to 1.
    exposed: Array | float = 1.0  # (C,) 0 to 1: how much of the wall is in plain view, not guessed behind furniture.
    start: Array | float = 0.0  # (C,) how far from the camera the room begins: past the door, for a view through one.

    @property
    def directions(self) -> Array:
        return np.stack([np.cos(self.azimuth), np.sin(self.azimuth)], axis=1)

    @property
    def ends(self) -> Array:
        return self.at(1.0)

    @property
    def squareness(self) -> Array:
        """(C,) the cosine of the angle at which each column meets its wall."""
        return np.abs((self.normal * self.directions).sum(1))

    @property
    def wall_lengths(self) -> Array:
        """(C,) how much wall each column covers."""
        return self.ranges * np.gradient(self.azimuth) / self.squareness.clip(0.25)

    def at(self, share: Array | float) -> Array:
        """The points (C, 2) that are a share of the way along each column."""
        return self.origin + share * self.ranges[:, None] * self.directions

    def turned(self, yaw: float) -> "PlanarScan":
        """The same in a frame whose x axis has the heading `yaw`."""
        cos, sin = np.cos(yaw), np.sin(yaw)
        rotation = np.array([[cos, -sin], [sin, cos]])
        return replace(self, origin=self.origin @ rotation, azimuth=self.azimuth - yaw, normal=self.normal @ rotation)

    def outside(self, area: shapely.Geometry) -> "PlanarScan":
        """With no weight in the columns that end in the area."""
        return replace(self, weight=self.weight * ~shapely.contains_xy(area, *self.at(0.8).T))

    def column_at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """For each point: the column that it lies in, that column's weight or 0 if out of view, and its distance."""
        dx, dy = x - self.origin[0], y - self.origin[1]
        middle = (self.azimuth[0] + self.azimuth[-1]) / 2
        ahead, left = dx * np.cos(middle) + dy * np.sin(middle), dy * np.cos(middle) - dx * np.sin(middle)
        turn = np.arctan2(left, ahead, dtype=np.float32) / (self.azimuth[-1] - self.azimuth[0]) + 0.5
        column = np.rint(turn.clip(0, 1) * (len(self.azimuth) - 1)).astype(int)
        return column, self.weight[column] * (np.abs(turn - 0.5) <= 0.5), np.hypot(dx, dy)

    def votes(self, column: Array, weight: Array, distance: Array) -> tuple[Array, Array]:
        """From `column_at`: how strongly points are seen to be inside the room, and just outside it; each 0 to 1."""
        # Measured square to the wall, so that a grazing view vouches for as thick a band as any other.
        clearance = (self.ranges[column] - distance) * self.squareness.clip(0.5, 1)[column]
        side = (clearance / (0.03 + 0.5 * self.sigma[column])).clip(-1, 1)
        has_begun = distance >= np.broadcast_to(self.start, self.ranges.shape)[column]
        inside = weight * side.clip(0) * (distance / APEX).clip(0.2, 1) * has_begun
        outside = weight * (-side).clip(0) * (clearance > -BEHIND_WALL) * (self.ends_in_wall * self.exposed)[column]
        return inside, outside
