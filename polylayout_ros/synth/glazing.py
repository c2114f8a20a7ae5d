"""Glass walls, doors and screens: panes, and the little that gives them away."""

import numpy as np

from polylayout_ros.synth import materials
from polylayout_ros.synth.openings import Gap
from polylayout_ros.synth.render.records import Seen
from polylayout_ros.synth.site import Pane, Site
from polylayout_ros.synth.walls import Span, Wall


def glaze_wall(site: Site, gap: Gap) -> None:
    site.sights.append(gap.wall.at(gap.middle, 0))
    site.reserve(gap.wall.bounds(gap.along, (-0.1, 0.15)), (0.9, gap.heights[1]))
    if gap.wall.direction > (0, 0):  # Of the two rooms, one builds it.
        glaze(site, gap.wall, gap.along, -gap.depth, gap.heights, Seen.WINDOW)


def glaze(site: Site, wall: Wall, along: Span, out: float, heights: Span, seen: Seen) -> None:
    """Panes in a frame, which may be no more than a channel along the floor and the joints between them."""
    dice, (start, end), (bottom, top) = site.dice, along, heights
    clear, band = dice.uniform(0.75, 0.98), dice.uniform(0.6, 1.3)
    tint = clear * dice.uniform(0.88, 1), clear, clear * dice.uniform(0.93, 1.02)
    frosted = band, band + dice.pick((0, 0, 0, 0.06, dice.uniform(0.1, 0.9)))
    corners = (*wall.at(start, out), bottom), (*wall.at(end, out), top)
    site.panes.append(Pane(*corners, seen, tint, dice.uniform(0.04, 0.16), frosted))

    frame, half = dice.pick((materials.plain, materials.trim))(dice), dice.pick((0.004, 0.012, 0.025, 0.035))
    depth = out - max(half, 0.008), out + max(half, 0.008)
    for rail in ((bottom, bottom + dice.uniform(0.035, 0.12)), (top - 0.04, top)):
        site.panel(wall, along, depth, rail, frame, seen)
    for post in np.linspace(start + half, end - half, round((end - start) / dice.uniform(0.8, 1.8) + 0.5) + 1):
        site.panel(wall, (post - half, post + half), depth, heights, frame, seen)


def glass_leaf(site: Site, wall: Wall, along: Span, out: float, height: float, seen: Seen) -> None:
    glaze(site, wall, along, out, (0, height), seen)
    handle, reach = along[0] + 0.08, site.dice.uniform(0.03, 0.5)
    metal = materials.plain(site.dice)
    site.panel(wall, (handle, handle + 0.03), (out - 0.05, out + 0.05), (1 - reach, 1 + reach), metal, seen)
