"""Random paints, floors, fabrics and pictures."""

import colorsys
from typing import NamedTuple

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.assets import textures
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

    def patterned(self, pattern: int, cell_u: float, cell_v: float, joint: float = 0.006) -> "Material":
        return self._replace(pattern=pattern, cell_u=cell_u, cell_v=cell_v, joint=joint)

    @property
    def mean_albedo(self) -> Array:
        share = max(self.texture_mix, 0)
        return (textures().mean_colours[self.texture] * share + [(1 - share) * part for part in self.colour]) ** 2


def _colour(dice: Dice, saturation: float = 0.6, darkest: float = 0.15) -> tuple[float, float, float]:
    hue = dice.uniform(0.03, 0.16) if dice.chance(0.55) else dice.random()
    return colorsys.hsv_to_rgb(hue, saturation * dice.random() ** 1.5, dice.uniform(darkest, 0.95))


def cloth(dice: Dice) -> Material:
    return Material(_colour(dice), dice.pick(textures().plain), dice.uniform(0.5, 3), dice.pick((0, -0.8, 1)))


def _wood(dice: Dice) -> Material:
    return cloth(dice)._replace(texture=dice.pick(textures().wood), texture_mix=1)


def _paint(dice: Dice, coloured: float, textured: float) -> Material:
    return cloth(dice)._replace(
        colour=_colour(dice, 0.55, 0.5) if dice.chance(coloured) else _colour(dice, 0.1, 0.8),
        texture_mix=dice.pick((-0.7, 0.4, 1)) if dice.chance(textured) else -dice.uniform(0, 0.15),
    )


def wall(dice: Dice) -> Material:
    paint, width = _paint(dice, coloured=0.55, textured=0.25), dice.uniform(0.08, 0.6)
    if dice.chance(0.2):
        pattern = dice.pick((TILES, TILES, BRICKS, STRIPES))
        return paint.patterned(pattern, width, dice.pick((width, width / 2.5, ENDLESS)))
    return paint


def ceiling(dice: Dice) -> Material:
    paint = _paint(dice, coloured=0.15, textured=0.08)
    return paint.patterned(TILES, dice.pick((0.6, 1.2)), 0.6, 0.02) if dice.chance(0.25) else paint


def trim(dice: Dice) -> Material:
    return _wood(dice) if dice.chance(0.3) else _paint(dice, coloured=0.15, textured=0.08)


def floor(dice: Dice) -> Material:
    gloss = dice.uniform(0, 0.1) * dice.chance(0.4)
    if dice.chance(0.4):
        return _wood(dice)._replace(gloss=gloss).patterned(PLANKS, dice.uniform(0.8, 2), dice.uniform(0.07, 0.2), 0.003)
    ground, width = (
        cloth(dice)._replace(texture_mix=dice.pick((-0.6, -1.2, 0.6, 1)), gloss=gloss),
        dice.uniform(0.15, 0.7),
    )
    return ground.patterned(dice.pick((TILES, TILES, BRICKS, DIAMONDS)), width, width) if dice.chance(0.4) else ground


def furniture(dice: Dice) -> Material:
    return _wood(dice) if dice.chance(0.35) else cloth(dice)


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
