"""A room under construction: the solids in it so far, and the space that is spoken for."""

import math
from typing import NamedTuple

import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Room
from polylayout_ros.synth import materials
from polylayout_ros.synth.assets import Model, Size, meshes
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.materials import Material
from polylayout_ros.synth.openings import Gap
from polylayout_ros.synth.render.records import BOX, Ground, Seen
from polylayout_ros.synth.walls import Bounds, Point, Span, Wall, bounds_around, grown, rectangles, walls_of

_OVERLAP = 0.03  # Neighbours may share this much of their bounds.
_SEAM = 5e-4  # Slanted panels overlap by this much, to leave no crack.


class Solid(NamedTuple):
    """A row of records.SOLID, with the material itself in place of its index."""

    low: Size
    high: Size
    material: Material
    seen: Seen
    root: int = BOX
    origin: Size = (0, 0, 0)
    cos: float = 1
    sin: float = 0
    inverse_size: Size = (1, 1, 1)
    ground: Ground = Ground.OBJECT  # If it is `seen` as an object.


class Pane(NamedTuple):
    """A row of records.PANE."""

    low: Size
    high: Size
    seen: Seen
    tint: Size
    gloss: float
    frosted: Span


def mesh_solid(model: Model, origin: Size, yaw: float, size: Size, material: Material, seen: Seen) -> Solid:
    x0, y0, x1, y1 = footprint(origin[:2], yaw, size)
    low, high = (x0, y0, origin[2]), (x1, y1, origin[2] + size[2])
    root, inverse_size = meshes().root(model), (1 / size[0], 1 / size[1], 1 / size[2])
    ground = Ground.PERSON if model.category == "Characters" else Ground.OBJECT
    return Solid(low, high, material, seen, root, origin, math.cos(yaw), math.sin(yaw), inverse_size, ground)


class Site:
    def __init__(self, room: Room, gaps: list[Gap], dice: Dice, has_roof: bool = True):
        self.dice, self.gaps, self.has_roof = dice, gaps, has_roof
        self.shape, self.height, self.walls = room.shape, room.ceiling_z, walls_of(room)
        self.tiles = rectangles(self.shape)
        self.solids: list[Solid] = []
        self.panes: list[Pane] = []
        self.drops: list[tuple[Bounds, float]] = []  # Holes in the floor, and their depths.
        self.sights: list[Point] = []  # Places that training views should face more often than others.
        self._outline = grown(self.shape.bounds, 0.001)
        self._claims: list[tuple[float, ...]] = []
        for outside in rectangles(self.shape.envelope.difference(self.shape)):
            self.reserve(grown(outside, _OVERLAP - 0.001), (-1, self.height))

    def reserve(self, bounds: Bounds, heights: Span) -> None:
        self._claims.append((*grown(bounds, -_OVERLAP), heights[0] + _OVERLAP, heights[1] - _OVERLAP))

    def is_free(self, bounds: Bounds, heights: Span) -> bool:
        (x0, y0, x1, y1), (z0, z1), (left, bottom, right, top) = bounds, heights, self._outline
        if x0 < left or y0 < bottom or x1 > right or y1 > top or z1 > self.height + 0.001:
            return False
        return not any(
            x0 < c[2] and x1 > c[0] and y0 < c[3] and y1 > c[1] and z0 < c[5] and z1 > c[4] for c in self._claims
        )

    def claim(self, bounds: Bounds, heights: Span) -> bool:
        """Reserve the space if it is free."""
        if is_free := self.is_free(bounds, heights):
            self.reserve(bounds, heights)
        return is_free

    def is_inside(self, point: Point | Array, margin: float) -> bool:
        return self.shape.contains(shapely.box(*bounds_around((point[0], point[1]), margin, margin)))

    def spot(self, margin: float) -> Point:
        """A random place at least `margin` from the walls, or failing that the room's middle."""
        left, bottom, right, top = self.shape.bounds
        for _ in range(30):
            point = self.dice.uniform(left + margin, right - margin), self.dice.uniform(bottom + margin, top - margin)
            if self.is_inside(point, margin):
                return point
        return shapely.maximum_inscribed_circle(self.shape, 0.05).coords[0]

    def box(self, bounds: Bounds, heights: Span, material: Material, seen: Seen = Seen.OBJECT) -> Solid:
        self.solids.append(Solid((*bounds[:2], heights[0]), (*bounds[2:], heights[1]), material, seen))
        return self.solids[-1]

    def panel(
        self, wall: Wall, along: Span, out: Span, heights: Span, material: Material, seen: Seen = Seen.OBJECT
    ) -> Solid:
        """A box in a wall's coordinates."""
        if not wall.is_slanted:
            return self.box(wall.bounds(along, out), heights, material, seen)
        origin = *wall.at(sum(along) / 2, sum(out) / 2), heights[0] - _SEAM
        size = abs(along[1] - along[0]) + 2 * _SEAM, abs(out[1] - out[0]) + _SEAM, heights[1] - heights[0] + 2 * _SEAM
        return self.mesh(meshes().cube, origin, wall.yaw, size, material, seen)

    def mesh(
        self, model: Model, origin: Size, yaw: float, size: Size, material: Material, seen: Seen = Seen.OBJECT
    ) -> Solid:
        self.solids.append(mesh_solid(model, origin, yaw, size, material, seen))
        return self.solids[-1]

    def place(self, model: Model, origin: Size, yaw: float, size: Size | None = None) -> Solid | None:
        """Add a piece of furniture if there is space for it."""
        size = size or model.size
        if not self.claim(footprint(origin[:2], yaw, size), (origin[2], origin[2] + size[2])):
            return None
        return self.mesh(model, origin, yaw, size, materials.furniture(self.dice))


def footprint(centre: Point, yaw: float, size: Size) -> Bounds:
    cos, sin = abs(math.cos(yaw)), abs(math.sin(yaw))
    return bounds_around(centre, (cos * size[0] + sin * size[1]) / 2, (sin * size[0] + cos * size[1]) / 2)
