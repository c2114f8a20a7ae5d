"""A seed becomes a furnished building."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import rigid, yaw_rotation
from polylayout_ros.synth.assembly import assemble
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.floor_plans import random_rooms
from polylayout_ros.synth.furniture import Furnisher
from polylayout_ros.synth.given_plans import moved, squared
from polylayout_ros.synth.openings import gaps_of, inner_doors, with_outer_openings
from polylayout_ros.synth.render.records import DOORWAY, Scene, Seen
from polylayout_ros.synth.render.renderer import View
from polylayout_ros.synth.shell import Decor, build_shell
from polylayout_ros.synth.site import Site

_CLUTTER_LEVELS = (0, 0.3, 0.7, 1, 1, 1.4, 1.8)


@dataclass(frozen=True, eq=False)
class Building:
    """All but `truth` is in the building's frame."""

    seed: int
    truth: Layout  # In the world.
    world_from_building: Array
    sites: dict[str, Site]  # By room id.
    scene: Scene

    @cached_property
    def obstacles(self) -> Array:
        """(N, 2, 3) the low and high corner of each object."""
        objects = self.scene.solids[self.scene.solids["seen"] == Seen.OBJECT]
        return np.stack([objects["low"], objects["high"]], axis=1)

    def is_clear(self, position: Array, margin: float) -> bool:
        near = (position > self.obstacles[:, 0] - margin) & (position < self.obstacles[:, 1] + margin)
        return not near.all(axis=1).any()

    def room_at(self, position: Array) -> str:
        """The room that a position is in or, within a doorway, nearer to."""
        point = shapely.Point(position[:2])
        return min(self.sites, key=lambda room_id: self.sites[room_id].shape.distance(point))

    def view(self, camera: Camera, building_from_camera: Array, panoramic: bool = False) -> View:
        position, exits = building_from_camera[:3, 3], []
        for gap in self.sites[self.room_at(position)].gaps:
            if gap.is_passage:
                # A room ends at its wall's face, but for a camera already inside the wall, midway through it.
                out = 0 if gap.wall.locate(position)[1] > 0 else -gap.depth
                x0, y0, x1, y1 = gap.wall.bounds(gap.along, (out, out))
                exits.append(((x0, y0, 0), (x1, y1, gap.heights[1]), gap.wall.axis, (0, 0)))
        return View(camera, building_from_camera, np.array(exits, DOORWAY), panoramic)


def build(seed: int, plan: Layout | None = None) -> Building:
    """Furnish `plan`, or a random floor plan."""
    dice = Dice(seed, "plan")
    if plan is None:
        rooms = random_rooms(dice)
        layout = with_outer_openings(Layout(rooms, inner_doors(rooms, dice, closed_share=0.12)), dice, doors=True)
        shift = [dice.uniform(-10, 10), dice.uniform(-10, 10), 0]
        world_from_building = rigid(yaw_rotation(dice.uniform(0, math.tau)), shift)
    else:
        layout, world_from_building = squared(plan)
        layout = replace(layout, doors=layout.doors or inner_doors(layout.rooms, dice, closed_share=0))
        layout = layout if layout.windows else with_outer_openings(layout, dice, doors=False)
    truth = moved(layout, world_from_building)
    if plan is not None:
        truth = replace(truth, rooms=plan.rooms)
    return Building(seed, truth, world_from_building, *_furnish(layout, seed))


def _furnish(layout: Layout, seed: int) -> tuple[dict[str, Site], Scene]:
    dice = Dice(seed, "style")
    house_decor, variety = Decor.random(dice), dice.pick((0.1, 0.4, 0.7, 1))
    house_clutter, is_office = dice.pick(_CLUTTER_LEVELS), dice.chance(0.3)
    sites, decors = {}, {}
    for room_id, room in layout.rooms.items():
        site = sites[room_id] = Site(room, gaps_of(layout, room_id), Dice(seed, f"room {room_id}"))
        decor = decors[room_id] = house_decor.varied(site.dice, variety)
        clutter = house_clutter if site.dice.chance(0.5) else site.dice.pick(_CLUTTER_LEVELS)
        is_narrow = site.shape.buffer(-1.15).is_empty
        build_shell(site, decor, room_id)
        Furnisher(site, decor, clutter * (0.5 if is_narrow else 1), is_office).furnish()
    return sites, assemble(sites, decors, fill_light=0.04 + 0.36 * dice.random() ** 2, warmth=dice.uniform(-0.1, 0.25))
