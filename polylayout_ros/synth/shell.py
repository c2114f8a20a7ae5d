"""A room's floor, ceiling, walls, doors and windows.

Each room has its own thin skin, so rooms may touch and each side of a wall has its own paint.
"""

import math
from dataclasses import dataclass, fields, replace

from polylayout_ros.geometry.layout import Door
from polylayout_ros.synth import materials
from polylayout_ros.synth.assets import meshes
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.glazing import glass_leaf, glaze_wall
from polylayout_ros.synth.materials import ENDLESS, Material
from polylayout_ros.synth.openings import WIDEST_LEAF, Gap
from polylayout_ros.synth.render.records import STRIPES, TILES, Seen
from polylayout_ros.synth.site import Site, footprint
from polylayout_ros.synth.walls import Span, Wall

SKIN = 2e-4
_WINDOW_RECESS = 0.13


@dataclass(frozen=True)
class Decor:
    floor: Material
    ceiling: Material
    wall: Material
    trim: Material
    dado: Material
    dado_height: float  # Each of these sizes is 0 if the room has no such thing.
    skirting_height: float
    cornice_height: float
    casing_width: float

    @staticmethod
    def random(dice: Dice) -> "Decor":
        wall = materials.wall(dice)
        return Decor(
            floor=materials.floor(dice),
            ceiling=wall if dice.chance(0.15) else materials.ceiling(dice),
            wall=wall,
            trim=materials.trim(dice),
            dado=materials.wall(dice),
            dado_height=dice.uniform(0.8, 1.3) * dice.chance(0.15),
            skirting_height=dice.uniform(0.05, 0.16) * dice.chance(0.75),
            cornice_height=dice.uniform(0.04, 0.14) * dice.chance(0.3),
            casing_width=dice.uniform(0.03, 0.1) * dice.chance(0.8),
        )

    def varied(self, other: "Decor", dice: Dice, share: float) -> "Decor":
        """With about this share of its choices taken from the other."""
        return replace(self, **{f.name: getattr(other, f.name) for f in fields(self) if dice.chance(share)})


def build_shell(site: Site, decor: Decor, room_id: str) -> None:
    for tile in site.tiles:
        site.box(tile, (-SKIN, 0), decor.floor, Seen.STRUCTURE)
        if site.has_roof:
            site.box(tile, (site.height, site.height + SKIN), decor.ceiling, Seen.STRUCTURE)
    for gap in site.gaps:
        if isinstance(gap.opening, Door):
            _door(site, gap, decor, swings_in=gap.opening.rooms[1] == room_id)
        elif gap.is_glass:
            _line_gap(site, gap, gap.depth, decor, 0, decor.floor)
            glaze_wall(site, gap)
        else:
            _window(site, gap, decor)
    for wall in site.walls:
        paint = materials.wall(site.dice) if site.dice.chance(0.12) else decor.wall
        _cover(site, wall, SKIN, (0, site.height), paint)
        _cover(site, wall, 0.015, (0, decor.skirting_height), decor.trim)
        _cover(site, wall, 0.008, (0, decor.dado_height), decor.dado)
        _cover(site, wall, 0.04, (site.height - decor.cornice_height, site.height), decor.trim)
        if site.dice.chance(0.05) and site.height > 2.4 and site.has_roof:
            bulkhead = site.height - site.dice.uniform(0.15, 0.35), site.height
            site.panel(wall, (0, wall.length), (0, site.dice.uniform(0.2, 0.6)), bulkhead, decor.ceiling)


def _cover(site: Site, wall: Wall, thickness: float, heights: Span, material: Material) -> None:
    """Clad a wall between two heights, around its doors and windows."""
    (bottom, top), start = heights, 0.0
    pieces = []
    for gap in sorted((gap for gap in site.gaps if gap.wall == wall), key=lambda gap: gap.along):
        pieces.append(((start, gap.along[0]), heights))
        pieces.append((gap.along, (bottom, min(top, gap.heights[0]))))
        pieces.append((gap.along, (max(bottom, gap.heights[1]), top)))
        start = gap.along[1]
    pieces.append(((start, wall.length + thickness * wall.ends_outward), heights))
    for along, piece_heights in pieces:
        if along[0] < along[1] and piece_heights[0] < piece_heights[1]:
            site.panel(wall, along, (0, thickness), piece_heights, material, Seen.STRUCTURE)


def _line_gap(site: Site, gap: Gap, depth: float, decor: Decor, casing: float, underside: Material) -> None:
    """The four faces inside a gap, and the casing around it."""
    (start, end), (bottom, top), inside = gap.along, gap.heights, (-depth, 0.0)
    lining = decor.trim if casing else decor.wall
    pieces = [
        ((start - SKIN, start), inside, gap.heights, lining),
        ((end, end + SKIN), inside, gap.heights, lining),
        *([(gap.along, inside, (top, top + SKIN), lining)] if site.has_roof or top < site.height else []),
        (gap.along, inside, (bottom - SKIN, bottom), underside),
    ]
    if casing:
        left, right, proud = max(start - casing, 0), min(end + casing, gap.wall.length), (0.0, 0.018)
        pieces.append(((left, start), proud, gap.heights, lining))
        pieces.append(((end, right), proud, gap.heights, lining))
        pieces.append(((left, right), proud, (top, top + casing), lining))
    for along, out, heights, material in pieces:
        site.panel(gap.wall, along, out, heights, material, Seen.STRUCTURE)


def _door(site: Site, gap: Gap, decor: Decor, swings_in: bool) -> None:
    has_leaf = gap.width <= WIDEST_LEAF
    casing = decor.casing_width if has_leaf or site.dice.chance(0.4) else 0.0
    _line_gap(site, gap, gap.depth, decor, casing, decor.floor)
    leaf = decor.trim if site.dice.chance(0.6) else materials.furniture(site.dice)
    is_glass = any(other.is_glass and _adjoins(gap, other) for other in site.gaps)
    if not gap.is_passage and not is_glass:
        _closed_leaf(site, gap, leaf)
    elif not gap.is_passage and swings_in:
        glass_leaf(site, gap.wall, gap.along, -gap.depth, gap.heights[1], Seen.CLOSED_DOOR)
    elif has_leaf and swings_in and site.dice.chance(0.6 * site.has_roof):
        _open_leaf(site, gap, None if is_glass else leaf)
    site.reserve(gap.wall.bounds(gap.along, (-0.1, 0.9 if gap.is_passage else 0.6)), gap.heights)


def _adjoins(a: Gap, b: Gap) -> bool:
    return a.wall == b.wall and abs(a.middle - b.middle) < (a.width + b.width) / 2 + 0.1


def _closed_leaf(site: Site, gap: Gap, material: Material) -> None:
    dice, back = site.dice, -min(gap.depth, site.dice.uniform(0.02, 0.08))
    site.panel(gap.wall, gap.along, (back, back + 0.01), gap.heights, material, Seen.CLOSED_DOOR)
    if dice.chance(0.45):
        model, origin = dice.pick(meshes().catalogue.doors), (*gap.wall.at(gap.middle, back + 0.04), 0)
        site.mesh(model, origin, gap.wall.yaw, (gap.width, 0.08, gap.heights[1]), material, Seen.CLOSED_DOOR)
    else:
        handle = dice.pick((gap.along[0] + 0.05, gap.along[1] - 0.17))
        site.panel(
            gap.wall, (handle, handle + 0.12), (back, back + 0.07), (1, 1.03), materials.cloth(dice), Seen.CLOSED_DOOR
        )


def _open_leaf(site: Site, gap: Gap, material: Material | None) -> None:
    """Swung a right angle or more, so that it never narrows the door. With no material it is of glass."""
    dice, side = site.dice, site.dice.sign()
    swing = math.radians(dice.pick((90, dice.uniform(90, 130), dice.uniform(160, 175))))
    hinge = gap.middle + side * (gap.width / 2 + 0.03)
    centre = gap.wall.at(hinge - side * math.cos(swing) * gap.width / 2, 0.04 + math.sin(swing) * gap.width / 2)
    yaw, size = gap.wall.yaw - side * swing, (gap.width, 0.04, gap.heights[1] - 0.02)
    bounds = footprint(centre, yaw, size)
    blocks_a_door = any(
        _overlap(bounds, other.wall.bounds(other.along, (0, 0.9))) for other in site.gaps if other is not gap
    )
    leaves_a_way = site.is_free(gap.wall.bounds(gap.along, (0, gap.width + 0.75)), (0, 1))
    if (leaves_a_way or swing > 2.7) and not blocks_a_door and site.claim(bounds, gap.heights):
        if material is None:
            line = Wall(centre, (math.cos(yaw), math.sin(yaw)), gap.width, False)
            glass_leaf(site, line, (-gap.width / 2, gap.width / 2), 0, size[2], Seen.OBJECT)
            return
        model = dice.pick(meshes().catalogue.doors) if dice.chance(0.3) else meshes().cube
        site.mesh(model, (*centre, 0.01), yaw, size, material)


def _overlap(a: tuple[float, ...], b: tuple[float, ...]) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def _window(site: Site, gap: Gap, decor: Decor) -> None:
    dice, wall, (sill, top) = site.dice, gap.wall, gap.heights
    _line_gap(site, gap, _WINDOW_RECESS, decor, decor.casing_width, decor.trim)
    site.panel(
        wall, gap.along, (-_WINDOW_RECESS, 0.01 - _WINDOW_RECESS), gap.heights, materials.daylight(dice), Seen.WINDOW
    )
    site.reserve(wall.bounds(gap.along, (-0.1, 0.15)), (sill + 0.2, top))
    if dice.chance(0.7):
        model, origin = dice.pick(meshes().catalogue.windows), (*wall.at(gap.middle, -0.06), sill)
        site.mesh(model, origin, wall.yaw, (gap.width, 0.08, top - sill), materials.furniture(dice), Seen.WINDOW)
    if dice.chance(0.5):
        fabric = materials.cloth(dice).patterned(STRIPES, dice.uniform(0.03, 0.08), ENDLESS)
        heights = dice.pick((0.03, sill)), min(site.height - 0.01, top + dice.uniform(0.1, 0.6))
        (start, end), drawn = gap.along, dice.uniform(0.15, 0.55) * gap.width
        site.panel(wall, (max(0, start - 0.2), start + drawn), (0.04, 0.12), heights, fabric)
        site.panel(wall, (end - drawn, min(wall.length, end + 0.2)), (0.04, 0.121), heights, fabric)
    elif dice.chance(0.3):
        blind = materials.trim(dice)._replace(emission=dice.uniform(0, 1.2)).patterned(TILES, ENDLESS, 0.05, 0.015)
        site.panel(wall, gap.along, (-0.02, 0.01), (dice.uniform(sill, top), top), blind, Seen.WINDOW)
