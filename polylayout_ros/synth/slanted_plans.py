"""Floor plans with walls off the axes: cut corners, bays and whole buildings on a skewed plot."""

from dataclasses import replace

import shapely

from polylayout_ros.geometry.layout import Room
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.floor_plans import random_rooms
from polylayout_ros.synth.walls import Wall, rings_of, walls_of

_CLEAR = 0.6  # Metres between a changed wall and any other room.


def slanted_rooms(dice: Dice) -> dict[str, Room]:
    rooms = random_rooms(dice)
    if dice.chance(0.2):
        shear = [[1, 0], [dice.sign() * dice.uniform(0.12, 0.45), 1]]
        return {
            name: _shaped(room, shapely.transform(room.shape, lambda xy: xy @ shear)) for name, room in rooms.items()
        }
    for name in [*rooms, *rooms]:
        room, others = rooms[name], shapely.union_all([other.shape for key, other in rooms.items() if key != name])
        for wall in dice.choices(walls_of(room), k=6):
            change = dice.pick((_cut_corner, _bay, _splay))(wall, dice)
            shape = room.shape.symmetric_difference(change, grid_size=1e-6)
            is_whole = isinstance(shape, shapely.Polygon) and len(shape.interiors) == len(room.holes)
            is_simple = (
                abs(abs(shape.area - room.shape.area) - change.area) < 1e-3 and change.area < room.shape.area / 4
            )
            if (
                wall.length > 2
                and not wall.is_slanted
                and is_whole
                and is_simple
                and not change.dwithin(others, _CLEAR)
            ):
                rooms[name] = _shaped(room, shape)
                break
    return rooms


def _shaped(room: Room, shape: shapely.Polygon) -> Room:
    polygon, holes = rings_of(shape.simplify(1e-4))
    return replace(room, polygon=polygon, holes=holes)


def _cut_corner(wall: Wall, dice: Dice) -> shapely.Polygon:
    return shapely.Polygon(
        [wall.start, wall.at(dice.uniform(0.2, 0.6) * wall.length, 0), wall.at(0, dice.uniform(0.7, 2))]
    )


def _bay(wall: Wall, dice: Dice) -> shapely.Polygon:
    start, end = dice.uniform(0.1, 0.25) * wall.length, dice.uniform(0.75, 0.9) * wall.length
    depth, side = dice.uniform(0.5, 1.1), dice.uniform(0.2, 0.33) * (end - start)
    return shapely.Polygon(
        [wall.at(*at) for at in ((start, 0), (start + side, -depth), (end - side, -depth), (end, 0))]
    )


def _splay(wall: Wall, dice: Dice) -> shapely.Polygon:
    """The whole wall swings outwards about one end."""
    return shapely.Polygon([wall.start, wall.at(wall.length, 0), wall.at(0, -dice.uniform(0.15, 0.6) * wall.length)])
