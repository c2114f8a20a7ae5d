"""The arrays that the kernels read and write. Lengths are metres in the building's frame, whose axes are its walls'."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

Table = Any  # An array on the host or the device, most often with a dtype from this module.
Record = Any  # One element of such an array.


class Seen(IntEnum):
    """What a pixel shows."""

    STRUCTURE = 0
    OBJECT = 1
    DOORWAY = 2  # Anything beyond an open door of the camera's room.
    WINDOW = 3
    CLOSED_DOOR = 4


class Ground(IntEnum):
    """What a pixel shows to a robot that would drive there, in whichever room that is."""

    FLOOR = 0  # With the rugs and mats on it.
    WALL = 1  # And ceilings, windows, closed doors and the sky.
    OBJECT = 2
    PERSON = 3  # Or an animal.
    DROP = 4  # Anything below the floor.
    GLASS = 5  # Whatever lies beyond.
    ROBOT = 6  # The camera's own.


CLIMB = 0.031  # A robot drives over what is lower than this.
PLAIN, TILES, PLANKS, BRICKS, STRIPES, DIAMONDS = range(6)  # A material's pattern.
BOX = -1  # The `root` of a solid that has no mesh.
NOTHING = -1  # No solid, room or doorway.
TEXTURE_SIZE, TEXTURE_LEVELS = 192, 6
LIGHTS_PER_ROOM = 4
ZONE_SIZE = 0.05
SPILL_REACH = 0.9  # How far a room's light spreads over the floor beyond its door.
TILE_SIZE, TILE_CAPACITY = 16, 48
STACK_DEPTH = 128

_VECTOR = ("f4", (3,))


def _record(**fields: Any) -> np.dtype:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


# A leaf holds `count` items from `first` on. With count 0, `first` and `first + 1` are the children.
NODE = _record(low=_VECTOR, high=_VECTOR, first="u4", count="u4")
TRIANGLE = _record(corner=_VECTOR, edge_a=_VECTOR, edge_b=_VECTOR, colour=("u1", (3,)), part="u1")
# A mesh fills the unit cube that stands on its origin, and is scaled, then turned about z, then moved.
SOLID = _record(
    low=_VECTOR, high=_VECTOR, material="i4", seen="i4", root="i4",
    origin=_VECTOR, cos="f4", sin="f4", inverse_size=_VECTOR, ground="i4",
)  # fmt: skip
MATERIAL = _record(
    colour=_VECTOR, texture="i4", texture_scale="f4", texture_mix="f4", emission="f4", gloss="f4",
    pattern="i4", cell_u="f4", cell_v="f4", joint="f4", use="i4",
)  # fmt: skip
LIGHT = _record(position=_VECTOR, radius="f4", colour=_VECTOR, falloff="f4")
# The light that arrives from further away than bounce rays reach, by direction, and the part that has no source.
AMBIENCE = _record(below=_VECTOR, around=_VECTOR, above=_VECTOR, fill_light="f4")
# A rectangle across an open door. `rooms` are those on the low and high side along `axis`.
DOORWAY = _record(low=_VECTOR, high=_VECTOR, axis="i4", rooms=("i4", (2,)))
# An upright rectangle, from the corner `low` to the opposite one.
RECTANGLE = _record(low=_VECTOR, high=_VECTOR)
# Glass, which casts no shadow. `frosted` is a band of heights.
PANE = _record(low=_VECTOR, high=_VECTOR, seen="i4", tint=_VECTOR, gloss="f4", frosted=("f4", (2,)))
# `sun` is a unit vector towards it. `clouds` is a texture, of which the brightest `cover` shows.
SKY = _record(sun=_VECTOR, sunlight=_VECTOR, horizon=_VECTOR, zenith=_VECTOR, clouds="i4", cover="f4")
ZONE = _record(room="i2", doorway="i2")
# `exits` counts the rows of Canvas.exits in use; `stride` is the spacing of light samples, in pixels.
VIEW = _record(
    origin=_VECTOR, right=_VECTOR, down=_VECTOR, forward=_VECTOR,
    fx="f4", fy="f4", cx="f4", cy="f4", panoramic="i4", stride="i4", exits="i4",
)  # fmt: skip
CANDIDATE = _record(depth="f4", solid="i4")
HIT = _record(depth="f4", solid="i4", face="i4")  # `face` is a mesh's triangle, or the axis of a box's normal.
SAMPLE = _record(point=_VECTOR, normal=_VECTOR, lit="f4", ambient=_VECTOR, sheen=_VECTOR)


class Scene(NamedTuple):
    nodes: Table  # NODE, over `solids`.
    solids: Table
    mesh_nodes: Table  # NODE, over `triangles`.
    triangles: Table
    materials: Table
    textures: Table  # (N, size, 2 * size, 3) bytes: each texture, and its halvings to the right of it.
    lights: Table  # (rooms * LIGHTS_PER_ROOM,)
    ambience: Table  # (rooms,)
    doorways: Table
    zones: Table  # (rows, columns) ZONE, centred on the origin: the nearest room, and any doorway in reach.
    panes: Table
    sky: Table  # (1,)


class Canvas(NamedTuple):
    """One view and its buffers."""

    eye: Table  # (1,) VIEW
    exits: Table  # RECTANGLE: the ways out of the camera's room.
    tiles: Table  # (rows, columns, TILE_CAPACITY) CANDIDATE, nearest first.
    hits: Table  # (height, width)
    seen: Table  # (height, width) bytes
    ground: Table  # (height, width) bytes
    headroom: Table  # (height, width) metres
    samples: Table  # (height / stride, width / stride)
    smooth_samples: Table
    radiance: Table  # (height, width, 3) linear RGB
