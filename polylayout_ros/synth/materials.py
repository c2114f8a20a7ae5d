"""Random paints, floors, fabrics and pictures."""

import colorsys
from typing import NamedTuple

from polylayout_ros.synth.assets import Use, textures
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.render.records import BRICKS, DIAMONDS, PLAIN, PLANKS, STRIPES, TILES

ENDLESS = 9.0  # A cell that is longer than any surface.


class Material(NamedTuple):
    """A row of records.MATERIAL."""

    colour: tuple[float, float, float]  # sRGB, 0 to 1.
    texture: int = 0
    texture_scale: float = 1.0  # Repeats per metre.
    texture_mix: float = 0.0  # Positive: the texture's share of the colour. Negative: its grain alone, this strong.
    emission: float = 0.0
    gloss: float = 0.0
    pattern: int = PLAIN
    cell_u: float = 1.0  # The pattern's cell, in metres.
    cell_v: float = 1.0
    joint: float = 0.006  # The width of the lines between cells.
    use: Use = Use.OTHER  # Which photographs may stand in for it.

    def patterned(self, pattern: int, cell_u: float, cell_v: float, joint: float = 0.006) -> "Material":
        return self._replace(pattern=pattern, cell_u=cell_u, cell_v=cell_v, joint=joint)


def _colour(
    dice: Dice, saturation: float = 0.6, darkest: float = 0.15, brightest: float = 0.95
) -> tuple[float, float, float]:
    hue = dice.uniform(0.03, 0.16) if dice.chance(0.55) else dice.random()
    return colorsys.hsv_to_rgb(hue, saturation * dice.random() ** 1.5, dice.uniform(darkest, brightest))


def cloth(dice: Dice) -> Material:
    return Material(
        _colour(dice), dice.pick(textures().plain), dice.uniform(0.5, 3), dice.pick((0, -0.8, 1)), use=Use.CLOTH
    )


def wood(dice: Dice) -> Material:
    return cloth(dice)._replace(texture=dice.pick(textures().wood), texture_mix=1, use=Use.WOOD)


def _paint(dice: Dice, coloured: float, textured: float) -> Material:
    return cloth(dice)._replace(
        colour=_colour(dice, 0.55, 0.5) if dice.chance(coloured) else _colour(dice, 0.1, 0.8),
        texture_mix=dice.pick((-0.7, 0.4, 1)) if dice.chance(textured) else -dice.uniform(0, 0.15),
        use=Use.OTHER,
    )


def wall(dice: Dice) -> Material:
    paint, width = _paint(dice, coloured=0.55, textured=0.25)._replace(use=Use.WALL), dice.uniform(0.08, 0.6)
    if dice.chance(0.2):
        pattern = dice.pick((TILES, TILES, BRICKS, STRIPES))
        return paint.patterned(pattern, width, dice.pick((width, width / 2.5, ENDLESS)))
    return paint


def ceiling(dice: Dice) -> Material:
    paint = _paint(dice, coloured=0.15, textured=0.08)._replace(use=Use.CEILING)
    return paint.patterned(TILES, dice.pick((0.6, 1.2)), 0.6, 0.02) if dice.chance(0.25) else paint


def trim(dice: Dice) -> Material:
    return wood(dice) if dice.chance(0.3) else _paint(dice, coloured=0.15, textured=0.08)


def floor(dice: Dice) -> Material:
    gloss = dice.uniform(0, 0.1) * dice.chance(0.4)
    if dice.chance(0.4):
        boards = wood(dice)._replace(gloss=gloss, use=Use.FLOOR)
        return boards.patterned(PLANKS, dice.uniform(0.8, 2), dice.uniform(0.07, 0.2), 0.003)
    ground, width = (
        cloth(dice)._replace(texture_mix=dice.pick((-0.6, -1.2, 0.6, 1)), gloss=gloss, use=Use.FLOOR),
        dice.uniform(0.15, 0.7),
    )
    return ground.patterned(dice.pick((TILES, TILES, BRICKS, DIAMONDS)), width, width) if dice.chance(0.4) else ground


def hard_floor(dice: Dice) -> Material:
    """As often as not, one that misleads: polished, dark or boldly patterned."""
    ground, kind = floor(dice), dice.random()
    if kind < 0.12:
        ground = ground._replace(colour=_colour(dice, brightest=0.25), texture_mix=-0.6, use=Use.OTHER)
    elif kind < 0.22:
        ground = ground._replace(texture=dice.pick(textures().art), texture_mix=dice.pick((-1.5, 0.6, 1)))
    return ground._replace(gloss=dice.uniform(0.08, 0.25)) if dice.chance(0.25) else ground


def white(dice: Dice) -> Material:
    return Material(_colour(dice, 0.06, 0.85))


def plain(dice: Dice) -> Material:
    return Material(_colour(dice, dice.pick((0.05, 0.05, 0.9))))


def outdoor(dice: Dice, use: Use) -> Material:
    """Ground, foliage or a facade."""
    material = cloth(dice)._replace(texture=dice.randrange(len(textures().images)), texture_mix=-1.3, use=use)
    if use is Use.FOLIAGE or (use is Use.GROUND and dice.chance(0.4)):
        green = colorsys.hsv_to_rgb(dice.uniform(0.14, 0.36), dice.uniform(0.4, 0.9), dice.uniform(0.25, 0.6))
        return material._replace(colour=green)
    return material


def furniture(dice: Dice) -> Material:
    return wood(dice) if dice.chance(0.35) else cloth(dice)


def art(dice: Dice) -> Material:
    return Material(_colour(dice), dice.pick(textures().art), dice.uniform(0.5, 2), 1)


def screen(dice: Dice) -> Material:
    """Dark glass, or a lit picture."""
    return (
        art(dice)._replace(emission=dice.uniform(0.2, 1)) if dice.chance(0.3) else Material((0.1, 0.1, 0.1), gloss=0.05)
    )


def mirror(dice: Dice) -> Material:
    return Material((0.1, 0.1, 0.1), gloss=dice.uniform(0.75, 0.95))


def daylight(dice: Dice) -> Material:
    """The view from a window."""
    texture = dice.randrange(len(textures().images))
    return Material((1, 1, 1), texture, dice.uniform(0.2, 1), dice.uniform(0, 0.9), dice.uniform(1.2, 6))


def lamp(dice: Dice) -> Material:
    return Material((1, 1, 1), emission=dice.uniform(1.2, 6))
