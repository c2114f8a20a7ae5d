"""Settings of the solver. config/paper.yaml has the paper's."""

from typing import Literal

from pydantic import Field

from polylayout_ros.config import SettingsGroup
from polylayout_ros.perception.evidence import ALL_CHANNELS, EDGE_CHANNELS


class SolverSettings(SettingsGroup):
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the steps run, whatever the network's device. They are so small that a CPU is the faster."""

    start: Literal["evidence", "hull", "cuboid", "circle"] = "evidence"
    """A room's first polygon: carved from the top view, or drawn round its cameras."""

    sharing: Literal["none", "orientation", "heights", "auto"] = "auto"
    """What rooms have in common. `heights` adds floor and ceiling; `auto` shares whatever agrees."""

    steps: int = Field(4, ge=0, le=100)
    """The most Levenberg-Marquardt steps at each of the three scales."""

    damping: float = Field(1e-3, ge=0)
    """Levenberg-Marquardt's lambda; 0 takes the values learned with the network."""

    evidence_weight: float = Field(0.15, ge=0)
    """Weight of each column of the network's scan; under 1, since neighbouring columns err together."""

    feature_weight: float = Field(0.0, ge=0)
    """Weight of the featuremetric cost."""

    feature_points: int = Field(128, ge=1, le=1024)
    """Points per view in the featuremetric cost."""

    feature_partners: int = Field(3, ge=1, le=64)
    """How many other views are warped into each view."""

    edge_weight: float = Field(10.0, ge=0)
    """Weight of the edge cost."""

    edge_points: int = Field(8, ge=1, le=100)
    """Points on each edge of a room in the edge cost."""

    vanishing_weight: float = Field(2e5, ge=0)
    """Weight of the vanishing-point cost."""

    vanishing_cap: float = Field(0.003, gt=0)
    """A segment whose end is further than this from its vanishing line, in focal lengths, is ignored."""

    perimeter_weight: float = Field(0.0, ge=0)
    """Weight of each room's squared perimeter, which reins in unseen walls; off at the finest scale."""

    separate_rooms: bool = True
    """Keep the two faces of a wall a plausible thickness apart."""

    simplify_area: float = Field(0.02, ge=0)
    """A settled corner smaller than this is removed, in square metres."""

    split: bool = False
    """Split long walls between scales, so that the polygon can grow new corners."""

    @property
    def map_channels(self) -> int:
        """How many of the last channels of the network's maps the costs read."""
        return ALL_CHANNELS if self.feature_weight else EDGE_CHANNELS if self.edge_weight else 0
