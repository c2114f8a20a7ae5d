"""What hides the edges of a bedroom or a lounge: beds and sofas below, drapes and panels, and worked ceilings above."""

from polylayout_ros.synth import materials
from polylayout_ros.synth.furniture import Furnisher
from polylayout_ros.synth.materials import ENDLESS
from polylayout_ros.synth.openings import Gap
from polylayout_ros.synth.render.records import STRIPES, TILES, Seen
from polylayout_ros.synth.site import Site
from polylayout_ros.synth.walls import Span, Wall

_TRIES = 12


def suites(furnisher: Furnisher) -> None:
    """Beds or sofas, each with its back to a wall."""
    site, dice = furnisher.site, furnisher.dice
    piece = dice.pick((_bed, _sofa))
    for _ in range(dice.pick((1, 2, 2, 3))):
        for wall in dice.choices(site.walls, [wall.length for wall in site.walls], k=_TRIES):
            if piece(furnisher, wall, dice.uniform(0.2, 0.8) * wall.length):
                break


def _bed(furnisher: Furnisher, wall: Wall, middle: float) -> bool:
    site, dice = furnisher.site, furnisher.dice
    half, length, top = dice.uniform(0.5, 1), dice.uniform(1.95, 2.2), dice.uniform(0.45, 0.7)
    along = middle - half, middle + half
    if not site.claim(wall.bounds(along, (0, length)), (0, 1.1)):
        return False
    if dice.chance(0.55):
        size = 2 * half, length - 0.06, dice.uniform(0.8, 1.1)
        origin = *wall.at(middle, length / 2 + 0.03), 0
        site.mesh(dice.pick(furnisher.catalogue.beds), origin, wall.yaw, size, materials.furniture(dice))
    else:  # Its cover hangs to the floor.
        linen = dice.pick((materials.white, materials.cloth, materials.art))(dice)
        site.panel(wall, along, (0.06, length), (0, top), linen)
        for pillow in ((along[0] + 0.08, middle - 0.04), (middle + 0.04, along[1] - 0.08)):
            site.panel(wall, pillow, (0.06, dice.uniform(0.3, 0.5)), (top, top + dice.uniform(0.1, 0.35)), linen)
        runner = dice.uniform(1, 1.4), length - dice.uniform(0.05, 0.3)
        site.panel(wall, (along[0] - 0.01, along[1] + 0.01), runner, (0.2, top + 0.01), materials.cloth(dice))
    wood, has_headboard = materials.furniture(dice), dice.chance(0.7)
    site.panel(wall, along, (0, 0.06), (0, dice.uniform(0.9, 1.5) if has_headboard else top), wood)
    for side in ((along[0] - 0.55, along[0] - 0.05), (along[1] + 0.05, along[1] + 0.55)):
        if site.claim(wall.bounds(side, (0, 0.45)), (0, 0.55)):
            furnisher.tops.append(site.panel(wall, side, (0.02, 0.45), (0, 0.55), wood))
    return True


def _sofa(furnisher: Furnisher, wall: Wall, middle: float) -> bool:
    site, dice, catalogue = furnisher.site, furnisher.dice, furnisher.catalogue
    sofa = dice.pick(catalogue.named("sofa", "couch"))
    if not site.place(sofa, (*wall.at(middle, sofa.size[1] / 2 + dice.uniform(0.02, 0.25)), 0), wall.yaw):
        return False
    table = dice.pick([model for model in catalogue.seats if model.has_flat_top])
    size = dice.uniform(0.7, 1.3), dice.uniform(0.5, 0.7), dice.uniform(0.35, 0.5)
    if top := site.place(table, (*wall.at(middle, sofa.size[1] + 0.8), 0), wall.yaw, size):
        furnisher.tops.append(top)
    return True


def drapes(furnisher: Furnisher) -> None:
    """From floor to ceiling, and often across the whole wall."""
    site, dice = furnisher.site, furnisher.dice
    fabric = dice.pick((materials.cloth, materials.cloth, materials.art, materials.white))(dice)
    for gap in site.gaps:
        wall, reach = gap.wall, dice.pick((0.3, 0.6, ENDLESS))
        if gap.heights[0] == 0 or dice.chance(0.3):
            continue
        start, end = max(0, gap.along[0] - reach), min(wall.length, gap.along[1] + reach)
        if any(other.heights[0] == 0 for other in _gaps_in(site, wall, (start, end))):
            continue
        top, parted = site.height - dice.pick((0, 0, 0.1, 0.25)), dice.uniform(0, 0.5) * gap.width
        for first, last in ((start, gap.middle - parted), (gap.middle + parted, end)):
            while first < last:
                fold = first, min(last, first + dice.uniform(0.05, 0.16))
                site.panel(wall, fold, (0.04, dice.uniform(0.125, 0.2)), (0.02, top), fabric)
                first = fold[1]
        if dice.chance(0.4):
            net = materials.white(dice)._replace(emission=dice.uniform(0.3, 2))
            net = net.patterned(STRIPES, dice.uniform(0.03, 0.1), ENDLESS)
            site.panel(wall, (start, end), (0.03, 0.035), (0.02, top), net)
        if dice.chance(0.5):
            pelmet = dice.pick((fabric, furnisher.decor.ceiling, furnisher.decor.trim))
            site.panel(wall, (start, end), (0, 0.22), (top - dice.uniform(0.1, 0.35), top), pelmet)


def panelling(furnisher: Furnisher) -> None:
    """Stretches of wall in another finish, whose ends look like corners."""
    site, dice = furnisher.site, furnisher.dice
    for wall in site.walls:
        start = dice.uniform(0, 0.7) * wall.length
        along = start, min(wall.length, start + dice.uniform(0.4, 3))
        heights = 0, dice.pick((site.height, site.height, dice.uniform(1, site.height)))
        if dice.chance(0.25) and not _gaps_in(site, wall, along):
            finish = dice.pick((materials.wood, materials.wall, materials.cloth, materials.art))(dice)
            finish = finish.patterned(TILES, dice.uniform(0.3, 1.2), dice.pick((0.6, ENDLESS)), 0.015)
            site.panel(wall, along, (0, 0.02), heights, finish, Seen.STRUCTURE)


def worked_ceiling(furnisher: Furnisher) -> None:
    """Stepped mouldings, a border that may be lit, or beams."""
    site, dice, decor = furnisher.site, furnisher.dice, furnisher.decor
    top, finish = site.height, dice.pick((decor.ceiling, decor.ceiling, decor.trim, materials.white(dice)))
    if dice.chance(0.45):
        size = dice.uniform(0.02, 0.05)
        for wall in site.walls:
            for step in range(1, 4):
                heights = top - (4 - step) * size, top
                site.panel(wall, (0, wall.length), (0, step * size), heights, finish, Seen.STRUCTURE)
    if dice.chance(0.35):
        width, drop = dice.uniform(0.25, 0.7), dice.uniform(0.02, 0.12)
        rim = materials.lamp(dice) if dice.chance(0.4) else decor.trim
        for wall in site.walls:
            if site.is_inside(wall.at(wall.length / 2, 1.0), 0.9):
                site.panel(wall, (0, wall.length), (0, width), (top - drop, top), finish, Seen.STRUCTURE)
                if wall.length > 2 * width:
                    inner = (width, wall.length - width), (width, width + 0.05)
                    site.panel(wall, *inner, (top - drop / 2, top), rim, Seen.STRUCTURE)
    elif dice.chance(0.25):
        finish, spacing = dice.pick((finish, materials.wood(dice))), dice.uniform(0.5, 2)
        half, heights = dice.uniform(0.03, 0.08) * (1 + spacing / 2), (top - dice.uniform(0.06, 0.2), top)
        for left, bottom, right, far in site.tiles:
            for number in range(1, int((right - left) / spacing + 0.7)):
                x = left + number * spacing
                site.box((x - half, bottom, min(x + half, right), far), heights, finish)


def _gaps_in(site: Site, wall: Wall, along: Span) -> list[Gap]:
    return [gap for gap in site.gaps if gap.wall == wall and gap.along[0] < along[1] and along[0] < gap.along[1]]
