"""Stairs up and down, and open drops."""

import numpy as np
import shapely

from polylayout_ros.synth import materials
from polylayout_ros.synth.furniture import Furnisher
from polylayout_ros.synth.materials import Material
from polylayout_ros.synth.render.records import BOX, Seen
from polylayout_ros.synth.shell import SKIN
from polylayout_ros.synth.site import Site
from polylayout_ros.synth.walls import Bounds, Wall, grown, rectangles

_LANDING = 0.8  # Kept clear before the first step.
_TRIES = 40


def stairs(room: Furnisher) -> None:
    """A flight or a drop, if one fits; the first in a room mostly goes down."""
    for weights in ((65, 25, 10), (10, 10, 80))[: room.dice.pick((1, 1, 2))]:
        build = room.dice.choices((_flight_down, _open_drop, _flight_up), weights)[0]
        if place := _place(room.site, is_wide=build is _open_drop):
            build(room, *place)
            room.site.sights.append(place[0].at(0.3, place[1] / 2))


def _place(site: Site, is_wide: bool) -> tuple[Wall, float] | None:
    """The flight's right side, from its first step on, and its width. It runs along a wall, or up to one."""
    dice = site.dice
    for _ in range(_TRIES):
        wall, length = dice.pick([wall for wall in site.walls if not wall.is_slanted]), dice.uniform(1.3, 3.8)
        width = min(dice.uniform(1.5, 7) if is_wide else dice.pick((0.9, 1.1, dice.uniform(1, 2.6))), wall.length)
        (dx, dy), way = wall.direction, dice.random()
        if is_wide or way < 0.4:
            along = dice.pick((0, wall.length - width, dice.uniform(0, wall.length - width)))
            line = Wall(wall.at(along, length), (dy, -dx), length, False)
        elif way < 0.7:
            line = Wall(wall.at(dice.pick((1, dice.random())) * (wall.length - length), 0), (dx, dy), length, False)
        else:
            line = Wall(wall.at(length, width), (-dx, -dy), length, False)
        if site.is_free(line.bounds((-_LANDING, 0), (0, width)), (0, 1.9)) and site.claim(
            line.bounds((0, length), (0, width)), (0, site.height)
        ):
            site.reserve(line.bounds((-_LANDING, 0), (0, width)), (0, 1.9))
            return line, width
    return None


def _flight_down(room: Furnisher, line: Wall, width: float) -> None:
    depth = _steps(room, line, width, -1)
    _dig(room, line.bounds((0, line.length), (0, width)), depth, room.decor.floor)
    _guard(room, line, width)


def _open_drop(room: Furnisher, line: Wall, width: float) -> None:
    """A sunken floor, a loading dock or the edge of a gallery."""
    dice = room.dice
    ground = room.decor.floor if dice.chance(0.5) else materials.floor(dice)
    _dig(room, line.bounds((0, line.length), (0, width)), dice.pick((0.2, 0.5, 1.1, 2.8)), ground)


def _flight_up(room: Furnisher, line: Wall, width: float) -> None:
    _steps(room, line, width, 1)


def _steps(room: Furnisher, line: Wall, width: float, sign: int) -> float:
    """Returns the height of the flight."""
    site, dice = room.site, room.dice
    going, rise, is_open = dice.uniform(0.24, 0.32), dice.uniform(0.15, 0.2), sign > 0 and dice.chance(0.25)
    tread = room.decor.floor if dice.chance(0.5) else materials.furniture(dice)
    riser, nosing = (dice.pick((tread, materials.trim(dice), materials.plain(dice))) for _ in range(2))
    starts = np.arange(0, line.length - 0.05, going)
    for number, start in enumerate(starts.tolist(), 1):
        along, top = (start, min(start + going, line.length)), sign * number * rise
        edge = (along[0], along[0] + 0.04) if sign > 0 else (along[1] - 0.04, along[1])
        site.panel(line, along, (0, width), (top - 0.04, top), tread)
        site.panel(line, edge, (0, width), (top - 0.03, top + 0.002), nosing)
        if not is_open:
            site.panel(line, along, (0, width), (min(0, top - 1), top - 0.04) if sign < 0 else (0, top - 0.04), riser)
    return (len(starts) + 1) * rise


def _dig(room: Furnisher, bounds: Bounds, depth: float, ground: Material) -> None:
    site, hole = room.site, shapely.box(*bounds)
    for solid in [solid for solid in site.solids if solid.root == BOX and solid.high[2] == 0]:
        site.solids.remove(solid)
        for tile in rectangles(shapely.box(*solid.low[:2], *solid.high[:2]).difference(hole)):
            site.box(tile, (solid.low[2], 0), solid.material, solid.seen)
    site.box(bounds, (-depth - SKIN, -depth), ground, Seen.STRUCTURE)
    for side in rectangles(shapely.box(*grown(bounds, 0.002)).difference(hole)):
        site.box(side, (-depth, -0.002), room.decor.wall, Seen.STRUCTURE)
    site.drops.append((bounds, depth))


def _guard(room: Furnisher, line: Wall, width: float) -> None:
    """A railing, a parapet or nothing, on the sides of a stairwell that no wall guards."""
    site, dice = room.site, room.dice
    style, paint = dice.pick(("railing", "railing", "parapet", "none")), materials.trim(dice)
    (dx, dy), spacing = line.direction, dice.pick((0.12, 0.12, 0.6))
    sides = line, Wall(line.at(line.length, 0), (-dy, dx), width, False)
    for side in (*sides, Wall(line.at(line.length, width), (-dx, -dy), line.length, False)):
        if style == "none" or not site.is_inside(side.at(side.length / 2, 0), 0.1):
            continue
        if style == "parapet":
            site.panel(side, (0, side.length), (0, 0.08), (0, 1), room.decor.wall)
            continue
        site.panel(side, (0, side.length), (0, 0.05), (0.92, 0.97), paint)
        for post in np.linspace(0, side.length - 0.03, round(side.length / spacing) + 2).tolist():
            site.panel(side, (post, post + 0.03), (0.01, 0.04), (0, 0.92), paint)
