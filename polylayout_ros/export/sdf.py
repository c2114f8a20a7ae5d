"""The layout as a Gazebo world of boxes, which every physics engine can collide with."""

import math
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import shapely

from polylayout_ros.export.mesh import Wall, partition_walls, room_walls
from polylayout_ros.export.plan import room_label
from polylayout_ros.geometry.layout import Door, Layout, Room
from polylayout_ros.geometry.priors import THICKEST_WALL

THICKNESS = 0.05  # Behind each face; thin enough not to reach through a wall into the next room.
WALL_RGBA, FLOOR_RGBA, DOOR_RGBA = "0.9 0.89 0.86 1", "0.6 0.52 0.4 1", "0.55 0.33 0.14 1"


def sdf_text(layout: Layout) -> str:
    root = Element("sdf", {"version": "1.7", "xmlns:polylayout": "urn:polylayout"})
    world = SubElement(root, "world", name="polylayout")
    sun = SubElement(world, "light", name="sun", type="directional")
    _add_values(sun, cast_shadows="false", diffuse="0.8 0.8 0.8 1", direction="-0.5 0.3 -0.8")
    for index, (room_id, room) in enumerate(layout.rooms.items()):
        # Gazebo uses model names in topics and scopes, so the user's text goes in an element of its own.
        model = SubElement(world, "model", name=f"room_{index}")
        SubElement(model, "polylayout:name").text = room_label(room_id, room)
        SubElement(model, "polylayout:ceiling_seen").text = str(room.ceiling_seen).lower()
        _add_values(model, static="true")
        link = SubElement(model, "link", name="structure")
        _add_floor(link, room)
        for wall in room_walls(layout, room_id) + partition_walls(layout, room_id):
            _add_wall(link, wall)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_floor(link: Element, room: Room) -> None:
    """It reaches under the walls, so that doorways have a floor."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(room.shape))[:4]
    along, across = corners[1] - corners[0], corners[2] - corners[1]
    pose = [*corners.mean(axis=0), room.floor_z - THICKNESS / 2, 0, 0, math.atan2(along[1], along[0])]
    size = [math.hypot(*along) + THICKEST_WALL, math.hypot(*across) + THICKEST_WALL, THICKNESS]
    _add_box(link, "floor", pose, size, FLOOR_RGBA)


def _add_wall(link: Element, wall: Wall) -> None:
    pieces = [("wall", span, WALL_RGBA) for span in wall.solid_spans()]
    for gap in wall.openings:
        if isinstance(gap.source, Door) and not gap.source.open:
            pieces.append(("door", np.array([gap.start, gap.end, gap.bottom, gap.top]), DOOR_RGBA))
    yaw = math.atan2(wall.direction[1], wall.direction[0])
    for kind, (start, end, bottom, top), colour in pieces:
        middle = wall.ends[0] + (start + end) / 2 * wall.direction - THICKNESS / 2 * wall.inward
        _add_box(link, kind, [*middle, (bottom + top) / 2, 0, 0, yaw], [end - start, THICKNESS, top - bottom], colour)


def _add_box(link: Element, kind: str, pose: Iterable[float], size: Iterable[float], colour: str) -> None:
    name = f"{kind}_{len(link) // 2}"
    for role in ("collision", "visual"):
        part = SubElement(link, role, name=f"{name}_{role}")
        _add_values(part, pose=_numbers(pose))
        _add_values(SubElement(SubElement(part, "geometry"), "box"), size=_numbers(size))
        if role == "visual":
            _add_values(SubElement(part, "material"), ambient=colour, diffuse=colour)


def _add_values(parent: Element, **values: str) -> None:
    for tag, text in values.items():
        SubElement(parent, tag).text = text


def _numbers(values: Iterable[float]) -> str:
    return " ".join(str(round(float(value), 6)) for value in values)
