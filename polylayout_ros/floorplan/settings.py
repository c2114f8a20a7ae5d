"""Settings of the floor plan."""

import numpy as np
from pydantic import Field

from polylayout_ros.config import SettingsGroup

MAX_SIDE = 32767  # Cells; Nav2 refuses a longer side.


class GridSettings(SettingsGroup):
    """The occupancy floor plan."""

    resolution: float = Field(0.05, ge=0.005, le=1.0)
    """The side of a cell, in metres."""
    robot_radius: float = Field(0.22, gt=0, le=2.0)
    """Nav2's robot_radius, in metres: this much is kept clear round the driven path."""
    robot_height: float | None = Field(None, gt=0, le=3.0)
    """Floor is free only under this much headroom, in metres. Unset, it is 0.1 m over the camera, and at least 0.4."""
    wall_thickness: float = Field(0.1, gt=0, le=1.0)
    """How thick walls are drawn, outward from their inner face, in metres."""
    growth: float = Field(4.0, ge=0, le=100.0)
    """Spare metres added on each side when the grid must grow, since each resize empties Nav2's obstacle layer."""
    max_cells: int = Field(25_000_000, gt=0)
    """The most cells in a grid; a larger one is refused."""

    @property
    def clearance(self) -> float:
        """Half the width of a gap that stays open when Nav2 inflates it, in metres."""
        return self.robot_radius + self.resolution

    @property
    def step(self) -> float:
        """The resolution as a message carries it, in float32. Nav2 wants the origin to be a multiple of that."""
        return float(np.float32(self.resolution))

    def height_for(self, camera_height: float) -> float:
        """The robot's height, in metres."""
        return self.robot_height or max(0.4, camera_height + 0.1)

    def allows(self, columns: float, rows: float) -> bool:
        """Whether a grid may have that many cells."""
        return columns * rows <= self.max_cells and max(columns, rows) <= MAX_SIDE
