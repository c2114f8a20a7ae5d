"""Light the furnished rooms, and pack them into the renderer's arrays."""

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Window
from polylayout_ros.synth.assets import meshes, textures
from polylayout_ros.synth.materials import Material
from polylayout_ros.synth.render import records
from polylayout_ros.synth.render.bvh import build_tree
from polylayout_ros.synth.render.records import LIGHTS_PER_ROOM, NOTHING, SPILL_REACH, ZONE_SIZE, Scene
from polylayout_ros.synth.shell import SKIN, Decor
from polylayout_ros.synth.site import Site
from polylayout_ros.synth.walls import Bounds, grown


def assemble(sites: dict[str, Site], decors: dict[str, Decor], fill_light: float, warmth: float) -> Scene:
    indices: dict[Material, int] = {}
    rows = [
        solid._replace(material=indices.setdefault(solid.material, len(indices)))  # type: ignore[arg-type]
        for site in sites.values()
        for solid in site.solids
    ]
    solids = np.array(rows, records.SOLID)
    # Growing each box by its own hair closes cracks, and decides which of two flush faces is in front.
    growth = SKIN * (0.1 + 0.3 * (np.arange(len(solids))[:, None] * 0.618 % 1))
    solids["low"] -= growth
    solids["high"] += growth
    nodes, order = build_tree(solids["low"], solids["high"], leaf_size=2)
    lights = [_lights(site, warmth) for site in sites.values()]
    ambience = [_ambience(*room, fill_light) for room in zip(decors.values(), lights, strict=True)]
    doorways = _doorways(sites)
    return Scene(
        nodes=nodes,
        solids=solids[order],
        mesh_nodes=meshes().nodes,
        triangles=meshes().triangles,
        materials=np.array(list(indices), records.MATERIAL),
        textures=textures().images,
        lights=np.concatenate(lights).view(records.LIGHT),
        ambience=np.array(ambience, records.AMBIENCE),
        doorways=doorways,
        zones=_zones(list(sites.values()), doorways),
    )


def _lights(site: Site, warmth: float) -> Array:
    """Just inside the windows, and under the ceiling."""
    dice = site.dice
    windows = [gap for gap in site.gaps if isinstance(gap.opening, Window)]
    places = [(*gap.wall.at(gap.middle, 0.5), sum(gap.heights) / 2) for gap in windows][: LIGHTS_PER_ROOM - 1]
    while len(places) < LIGHTS_PER_ROOM:
        places.append((*site.spot(0.45), site.height - dice.uniform(0.45, 1.2)))
    warmth += dice.uniform(-0.06, 0.06)
    colour = np.array([1 + warmth, 1, 1 - warmth]) * dice.uniform(0.6, 1.3) / LIGHTS_PER_ROOM
    falloff = 0.25 * min(1, 30 / site.shape.area)  # A hall's lamps stand for many.
    lights = [(place, dice.uniform(0.1, 0.35), colour * dice.uniform(0.05, 1.8), falloff) for place in places]
    return np.array(lights, records.LIGHT)


def _ambience(decor: Decor, lights: Array, fill_light: float) -> tuple[Array, Array, Array, float]:
    typical_light = 0.2 * lights["colour"].sum(0)
    below, around, above = (
        surface.mean_albedo * (typical_light + fill_light) + 0.5 * fill_light
        for surface in (decor.floor, decor.wall, decor.ceiling)
    )
    return below, around, above, fill_light


def _doorways(sites: dict[str, Site]) -> Array:
    numbers: dict[str | None, int] = {room_id: number for number, room_id in enumerate(sites)}
    rows = []
    for room_id, site in sites.items():
        for gap in site.gaps:
            door, axis = gap.opening, gap.wall.axis
            if isinstance(door, Door) and door.open and gap.wall.at(0, 1)[axis] > gap.wall.start[axis]:
                other = door.rooms[1] if door.rooms[0] == room_id else door.rooms[0]
                x0, y0, x1, y1 = gap.wall.bounds(gap.along, (-gap.depth, -gap.depth))
                rows.append(((x0, y0, 0), (x1, y1, door.height), axis, (numbers[other], numbers[room_id])))
    return np.array(rows, records.DOORWAY)


def _zones(sites: list[Site], doorways: Array) -> Array:
    half_columns, half_rows = np.abs([site.shape.bounds for site in sites]).reshape(-1, 2).max(0) / ZONE_SIZE + 40
    half = np.array([half_columns, half_rows] * 2).astype(int)
    zones = np.zeros((2 * half[1], 2 * half[0]), records.ZONE)

    def cells(bounds: Bounds) -> tuple[slice, slice]:
        left, bottom, right, top = np.round(np.divide(bounds, ZONE_SIZE)).astype(int) + half
        return slice(bottom, top), slice(left, right)

    for margin in (0.3, 0.05, 0):  # So that a cell inside a wall goes to the nearer room.
        for number, site in enumerate(sites):
            for tile in site.tiles:
                zones["room"][cells(grown(tile, margin))] = number
    zones["doorway"] = NOTHING
    for reach in (SPILL_REACH, SPILL_REACH / 2):
        for number, doorway in enumerate(doorways):
            spread = np.where(np.arange(2) == doorway["axis"], reach, reach / 3)
            zones["doorway"][cells((*(doorway["low"][:2] - spread), *(doorway["high"][:2] + spread)))] = number
    return zones
