"""Settings of room finding. docs/method.md has the objectives that they are terms of."""

from pydantic import Field

from polylayout_ros.config import SettingsGroup


class RoomSettings(SettingsGroup):
    wall_tolerance: float = Field(0.3, gt=0, le=2)
    """How far apart two scans may put one wall, in metres."""

    doubt: float = Field(0.1, gt=0, le=1)
    """A probability: so much of one view's vote stands both for and against a wall in every cell."""

    see_through: float = Field(2.0, gt=0, le=10)
    """From nearer than this, in metres, the network may look through a door, and so says less against one."""

    small_room: float = Field(2.5, gt=0, le=10)
    """A space that is smaller than a square of this side needs more wall round it to be a room, in metres."""

    room_cost: float = Field(4.0, ge=0, le=100)
    """How much more the smallest needs, in metres of sure wall."""

    unvisited_cost: float = Field(3.0, ge=0, le=100)
    """How much more a space needs if no camera has been in it, in metres of sure wall."""

    junction_cost: float = Field(7.0, ge=0, le=100)
    """What it takes for a border between rooms to turn or fork in the middle of the floor, in metres of sure wall."""

    steadiness: float = Field(0.15, ge=0, le=1)
    """The share of a sure wall that it takes to split or join the rooms of the last update."""

    unseen_wall_cost: float = Field(0.25, gt=0, le=10)
    """An outline takes in a strip of floor this wide, in metres, to do without a wall that nothing has seen."""

    corner_cost: float = Field(0.8, gt=0, le=10)
    """What a corner of an outline costs, in metres of wall that nothing has seen."""

    shortest_wall: float = Field(1.0, gt=0, le=100)
    """The shortest partition, and the shortest wall off a room's axes, in metres."""
