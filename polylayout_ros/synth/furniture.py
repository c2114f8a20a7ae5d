"""Everything in a room that is not its shell."""

import math
from collections.abc import Callable, Sequence

import shapely

from polylayout_ros.synth import materials
from polylayout_ros.synth.assets import meshes
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.materials import ENDLESS
from polylayout_ros.synth.openings import WIDEST_LEAF
from polylayout_ros.synth.render.records import TILES, Seen
from polylayout_ros.synth.shell import Decor
from polylayout_ros.synth.site import Site, Solid
from polylayout_ros.synth.walls import Point, Span, Wall, bounds_around, bounds_between, grown

_LANE_HALF_WIDTH = 0.36
_THEMES = ("Bedroom", "Living room", "Living room", "Kitchen", "Office", "Bathroom")


class Furnisher:
    """`clutter` is about 1 in a lived-in room."""

    def __init__(self, site: Site, decor: Decor, clutter: float, is_office: bool):
        self.site, self.decor, self.clutter, self.is_office = site, decor, clutter, is_office
        self.dice, self.catalogue = site.dice, meshes().catalogue
        theme = "Office" if is_office and self.dice.chance(0.6) else self.dice.pick(_THEMES)
        self.themed = [model for model in self.catalogue.big if model.category == theme]
        self.tops: list[Solid] = []  # Small things go on these.

    def furnish(self, fittings: Sequence["Fitting"] = ()) -> None:
        site, dice, area = self.site, self.dice, self.site.shape.area
        self._keep_lanes_clear()
        for fit in fittings:
            fit(self)
        if area > 30 and site.has_roof and dice.chance(0.6 if area > 70 else 0.2):
            self._pillars()
        if area > 14 and site.height > 1.9:
            self._divider(Dice(round(area * 1e6), "divider"))
        for wall in site.walls:
            for _ in range(dice.count(wall.length * self.clutter * 2)):
                self._stand_against(wall)
            for _ in range(dice.count(wall.length * (self.clutter + 0.1) * 0.6)):
                self._hang_on(wall)
        for _ in range(dice.count(min(area, 300) * self.clutter * 0.08 * self.is_office)):
            self._workstation()
        for _ in range(dice.count(min(area, 40 + area / 3, 250) * self.clutter * 0.35)):
            self._stand_alone()
        for top in self.tops:
            for _ in range(dice.randrange(3)):
                self._put_on(top)
        self._rug()
        if site.has_roof:
            self._ceiling_fittings()

    def _keep_lanes_clear(self) -> None:
        """Reserve a way from each open door to one place, as the people who live here would."""
        site, hub = self.site, self.site.spot(0.7)
        for gap in site.gaps:
            if gap.is_passage:
                entry, past_leaf = gap.wall.at(gap.middle, 0.6), gap.wall.at(gap.middle, 1.45)
                if gap.width <= WIDEST_LEAF and site.is_inside(past_leaf, _LANE_HALF_WIDTH):
                    site.reserve(grown(bounds_between(entry, past_leaf), _LANE_HALF_WIDTH), (0, 1.9))
                    entry = past_leaf
                bends = (entry[0], hub[1]), (hub[0], entry[1])
                bend = min(bends, key=lambda at: self._length_outside(entry, at, hub))
                for end in (entry, hub):
                    site.reserve(grown(bounds_between(end, bend), _LANE_HALF_WIDTH), (0, 1.9))

    def _length_outside(self, *points: Point) -> float:
        return shapely.LineString(points).difference(self.site.shape).length

    def _pillars(self) -> None:
        site, dice = self.site, self.dice
        half, paint = dice.uniform(0.12, 0.3), self.decor.wall if dice.chance(0.7) else materials.wall(dice)
        left, bottom, right, top = site.shape.bounds
        spacing = (3, 5) if site.shape.area < 300 else (3.5, 12)
        columns, rows = (max(2, round(side / dice.uniform(*spacing))) for side in (right - left, top - bottom))
        for column in range(1, columns):
            for row in range(1, rows):
                centre = left + (right - left) * column / columns, bottom + (top - bottom) * row / rows
                bounds = bounds_around(centre, half, half)
                if site.shape.contains(shapely.box(*grown(bounds, 0.8))) and site.claim(bounds, (0, site.height)):
                    site.box(bounds, (0, site.height), paint)

    def _divider(self, dice: Dice) -> None:
        """At times, a screen that stands out from a wall and looks like one, but stops short of the ceiling."""
        site = self.site
        for _ in range(6 * dice.chance(0.2)):
            wall, reach = dice.pick(site.walls), dice.uniform(1.2, 4.5)
            start, top = dice.uniform(0.25, 0.75) * wall.length, dice.uniform(1.5, min(2.1, site.height - 0.4))
            bounds = wall.bounds((start, start + dice.uniform(0.06, 0.3)), (0, reach))
            if site.is_inside(wall.at(start, reach), 1.0) and site.claim(bounds, (0, top)):
                paint = dice.pick([self.decor.wall, materials.wall(dice), materials.furniture(dice)])
                site.box(bounds, (0, top), paint)
                return

    def _stretch(self, wall: Wall, width: float) -> Span:
        start = self.dice.uniform(0, max(0.0, wall.length - width))
        return start, start + width

    def _stand_against(self, wall: Wall) -> None:
        dice, catalogue = self.dice, self.catalogue
        if self.is_office and dice.chance(0.45):
            self.desk(wall)
        elif dice.chance(0.22 if self.is_office else 0.05):
            self._shelves(wall)
        elif dice.chance(0.18):
            self._cabinet(wall)
        else:
            model = dice.pick(dice.pick([self.themed] * 3 + [catalogue.seats] * 2 + [catalogue.big, catalogue.beds]))
            width, depth, height = (side * dice.uniform(0.9, 1.15) for side in model.size)
            origin = *wall.at(dice.uniform(0, wall.length), depth / 2 + dice.uniform(0.02, 0.12)), 0
            solid = self.site.place(model, origin, wall.yaw, (width, depth, height))
            if solid and height < 1.2 and model.has_flat_top:
                self.tops += [solid] * 2

    def desk(self, wall: Wall) -> None:
        site, dice = self.site, self.dice
        (start, end), depth = self._stretch(wall, dice.uniform(1, min(3, wall.length))), dice.uniform(0.6, 0.9)
        if not site.claim(wall.bounds((start, end), (0, depth)), (0, 0.74)):
            return
        material, middle = materials.furniture(dice), (start + end) / 2
        self.tops += [site.panel(wall, (start, end), (0, depth), (0.7, 0.74), material)] * 3
        for leg in ((start, start + dice.pick((0.04, 0.4))), (end - 0.04, end)):
            site.panel(wall, leg, (0.02, depth - 0.03), (0, 0.7), material)
        if dice.chance(0.6):
            half = dice.uniform(0.22, 0.35)
            site.panel(
                wall, (middle - half, middle + half), (0.2, 0.23), (0.85, 0.85 + 1.15 * half), materials.screen(dice)
            )
            site.panel(wall, (middle - 0.04, middle + 0.04), (0.15, 0.2), (0.74, 0.95), materials.cloth(dice))
        chair = dice.pick(self.catalogue.chairs)
        site.place(chair, (*wall.at(middle, depth + 0.45), 0), wall.yaw + math.pi + dice.gauss(0, 0.4))

    def _workstation(self) -> None:
        """A desk out in the room, at times behind a partition."""
        dice = self.dice
        line = Wall(self.site.spot(0.8), dice.pick(((1, 0), (-1, 0), (0, 1), (0, -1))), dice.uniform(1.2, 2.4), False)
        count = len(self.site.solids)
        self.desk(line)
        partition = line.bounds((0, line.length), (-0.05, 0)), (0, dice.uniform(1.1, 1.6))
        if len(self.site.solids) > count and dice.chance(0.4) and self.site.claim(*partition):
            self.site.box(*partition, materials.cloth(dice))

    def _shelves(self, wall: Wall) -> None:
        site, dice = self.site, self.dice
        (start, end), level = self._stretch(wall, dice.uniform(0.7, 2.2)), dice.pick((0.05, 0.05, 1.2))
        if not site.claim(wall.bounds((start, end), (0, 0.32)), (level, 2.1)):
            return
        material, spacing = materials.furniture(dice), dice.uniform(0.33, 0.5)
        if level < 1:
            for side in (start, end - 0.025):
                site.panel(wall, (side, side + 0.025), (0, 0.325), (0, 2.1), material)
        while level < 2.05:
            site.panel(wall, (start, end), (0, 0.32), (level, level + 0.025), material)
            books = materials.art(dice)._replace(texture_scale=dice.uniform(1, 5))
            books = books.patterned(TILES, dice.uniform(0.03, 0.1), ENDLESS, 0.01)
            first, heights = dice.uniform(start, (start + end) / 2), (level, level + dice.uniform(0.15, 0.3))
            site.panel(wall, (first, dice.uniform(first, end)), (0.02, dice.uniform(0.2, 0.3)), heights, books)
            level += spacing

    def _cabinet(self, wall: Wall) -> None:
        site, dice = self.site, self.dice
        along, depth = self._stretch(wall, dice.uniform(0.5, 2.5)), dice.uniform(0.3, 0.65)
        height = dice.pick((0.5, 0.9, 0.9, dice.uniform(1.2, 2.2)))
        if not site.claim(wall.bounds(along, (0, depth)), (0, height)):
            return
        front = materials.furniture(dice).patterned(
            TILES, dice.uniform(0.35, 0.6), dice.pick((0.3, 0.45, ENDLESS)), 0.012
        )
        site.panel(wall, along, (0, depth), (0.08, height - 0.03), front)
        site.panel(wall, along, (0, depth - 0.05), (0, 0.08), front)
        self.tops.append(site.panel(wall, along, (0, depth + 0.02), (height - 0.03, height), materials.furniture(dice)))
        if height == 0.9 and dice.chance(0.5) and site.claim(wall.bounds(along, (0, 0.33)), (1.45, 2.2)):
            site.panel(wall, along, (0, 0.33), (1.45, 2.2), front)

    def _hang_on(self, wall: Wall) -> None:
        """A lamp, shelf or the like; or a picture, board, screen or mirror."""
        site, dice = self.site, self.dice
        if dice.chance(0.3):
            model = dice.pick(self.catalogue.hanging)
            site.place(
                model, (*wall.at(dice.uniform(0, wall.length), model.size[1] / 2 + 0.01), model.elevation), wall.yaw
            )
            return
        is_large = dice.chance(0.2)
        start, end = self._stretch(wall, dice.uniform(0.6, 2.4) if is_large else dice.uniform(0.2, 1.3))
        height = dice.uniform(0.9, 1.4) if is_large else dice.uniform(0.25, 1)
        bottom = dice.uniform(0.8, max(0.9, min(1.6, site.height - height - 0.1)))
        face = dice.choices((materials.art, materials.trim, materials.screen, materials.mirror), (52, 22, 17, 9))[0]
        if face is materials.mirror and dice.chance(0.3):  # Full length, and so much like a doorway.
            end, bottom, height = start + dice.uniform(0.4, 0.9), dice.uniform(0.1, 0.4), dice.uniform(1.4, 1.7)
        if end <= wall.length and site.claim(wall.bounds((start, end), (0, 0.1)), (bottom, bottom + height)):
            rim = dice.uniform(0.01, 0.07)
            site.panel(wall, (start, end), (0, 0.025), (bottom, bottom + height), materials.furniture(dice))
            site.panel(wall, (start + rim, end - rim), (0, 0.03), (bottom + rim, bottom + height - rim), face(dice))

    def _stand_alone(self) -> None:
        dice, catalogue = self.dice, self.catalogue
        model = dice.pick(dice.pick([catalogue.seats] * 8 + [catalogue.small] * 2 + [self.themed, catalogue.people]))
        yaw = dice.uniform(0, math.tau) if dice.chance(0.5) else dice.randrange(4) * math.pi / 2
        solid = self.site.place(model, (*self.site.spot(0.4), 0), yaw)
        if solid and model.size[2] < 1.2 and model.has_flat_top:
            self.tops += [solid] * 2

    def _put_on(self, top: Solid) -> None:
        site, dice = self.site, self.dice
        x, y = (
            low + dice.uniform(0.2, 0.8) * (high - low) for low, high in zip(top.low[:2], top.high[:2], strict=True)
        )
        if dice.chance(0.7):
            model = dice.pick(self.catalogue.small)
            site.place(model, (x, y, top.high[2]), dice.uniform(0, math.tau))
            return
        bounds = bounds_around((x, y), dice.uniform(0.08, 0.2), dice.uniform(0.08, 0.2))
        heights = top.high[2], top.high[2] + 0.003 + dice.uniform(0, 0.5) ** 2
        if site.is_free(bounds, heights):
            site.box(bounds, heights, dice.pick((materials.art, materials.trim, materials.cloth))(dice))

    def _rug(self) -> None:
        site, dice = self.site, self.dice
        if dice.chance(0.35):
            centre = site.spot(0.7)
            space = min(1.6, 0.9 * site.shape.boundary.distance(shapely.Point(centre)))
            bounds = bounds_around(centre, space * dice.uniform(0.4, 1), space * dice.uniform(0.4, 1))
            if site.shape.contains(shapely.box(*bounds)) and not site.drops:
                site.box(bounds, (0, 0.012), dice.pick((materials.art, materials.cloth))(dice), Seen.STRUCTURE)

    def _ceiling_fittings(self) -> None:
        site, dice = self.site, self.dice
        for _ in range(dice.count(dice.uniform(0, 4) * max(1, site.shape.area / 30))):
            centre = site.spot(0.4)
            if dice.chance(0.4):
                model = dice.pick(self.catalogue.ceiling)
                if site.height - model.size[2] > 1.6:
                    site.place(model, (*centre, site.height - model.size[2]), 0)
            else:
                bounds = bounds_around(centre, *dice.pick(((0.05, 0.05), (0.3, 0.3), (0.3, 0.15), (0.1, 0.35))))
                site.box(bounds, (site.height - 0.015, site.height), materials.lamp(dice), Seen.STRUCTURE)


Fitting = Callable[[Furnisher], None]  # Builds something into a room, before the loose furniture comes.
