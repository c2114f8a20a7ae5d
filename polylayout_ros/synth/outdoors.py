"""Places that are no room at all: fields, woods, yards and streets."""

import math

import numpy as np

from polylayout_ros.geometry.layout import Room
from polylayout_ros.synth import materials
from polylayout_ros.synth.assets import Use, meshes
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.render.records import Seen
from polylayout_ros.synth.shell import SKIN
from polylayout_ros.synth.site import Site
from polylayout_ros.synth.walls import Wall, bounds_around

_HALF_SIDE, _HORIZON = 20.0, 2000.0  # Metres: of the square in which cameras stand, and of the ground.


def open_ground(dice: Dice) -> dict[str, Room]:
    return {"ground": Room(_HALF_SIDE * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), 0.0, 30.0)}


def landscape(site: Site) -> None:
    dice, catalogue = site.dice, meshes().catalogue
    site.box(bounds_around((0, 0), _HORIZON, _HORIZON), (-SKIN, 0), materials.outdoor(dice, Use.GROUND), Seen.STRUCTURE)
    for level in range(1, dice.randrange(4)):  # Roads and lawns.
        halves = dice.sample([dice.uniform(1, 6), dice.pick((10, 200))], 2)
        ground = materials.outdoor(dice, Use.GROUND)
        site.box(bounds_around(site.spot(8), *halves), (0, 0.003 * level), ground, Seen.STRUCTURE)
    houses = dice.pick((0, 0, 4, 14, 25))
    for _ in range(houses):
        _house(site)
    for _ in range(dice.pick((0, 30, 80, 250) if houses else (20, 80, 250))):
        _plant(site, dice.uniform(7, 45), dice.pick((dice.uniform(0.8, 3), dice.uniform(4, 14))))
    for _ in range(dice.pick((0, 25))):  # Hills and far woods.
        _plant(site, dice.uniform(150, 400), dice.uniform(15, 70), spread=3)
    for _ in range(dice.randint(3, 12)):
        model = dice.pick(
            dice.pick((catalogue.walkers, catalogue.people, catalogue.named("street lamp", "fence", "bin")))
        )
        site.place(model, (*site.spot(1), 0), dice.uniform(0, math.tau))
    site.place(dice.pick(catalogue.walkers), (*site.spot(1), 0), 0)


def _plant(site: Site, distance: float, height: float, spread: float = 1) -> None:
    """A pot plant, made large and sunk so that its pot is underground."""
    dice, bearing = site.dice, site.dice.uniform(0, math.tau)
    model, width = dice.pick(meshes().catalogue.named("plant", "bonsai")), height * dice.uniform(0.6, 1.2) * spread
    origin = distance * math.cos(bearing), distance * math.sin(bearing), -0.6 * height
    if distance > width + 6:  # So that the middle stays clear for a camera.
        site.mesh(model, origin, bearing, (width, width, 1.6 * height), materials.outdoor(dice, Use.FOLIAGE))


def _house(site: Site) -> None:
    dice = site.dice
    (x, y), width, storeys = site.spot(0), dice.uniform(5, 16), dice.pick((1, 2, 2, 3, 5, 9))
    centre = 2 * x + math.copysign(width / 2, x), 2 * y + math.copysign(width / 2 + 3, y)
    bounds, pane, frame = bounds_around(centre, width / 2, width / 2), materials.screen(dice), materials.white(dice)
    site.box(bounds, (0, 3 * storeys), materials.outdoor(dice, Use.FACADE))
    site.box(bounds_around(centre, *[width / 2 + 0.4] * 2), (3 * storeys, 3 * storeys + 0.3), materials.cloth(dice))
    spacing, glass = dice.uniform(1.8, 3.2), dice.uniform(0.8, 1.6)
    for dx, dy in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        face = Wall((centre[0] - (dx + dy) * width / 2, centre[1] + (dx - dy) * width / 2), (dx, dy), width, False)
        for start in np.arange(0.7, width - glass, spacing).tolist():
            for sill in range(1, 3 * storeys, 3):
                site.panel(face, (start - 0.1, start + glass + 0.1), (0, 0.04), (sill - 0.1, sill + 1.5), frame)
                site.panel(face, (start, start + glass), (0, 0.05), (sill, sill + 1.4), pane._replace(emission=0))
