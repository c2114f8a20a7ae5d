"""One storey as the flat shapes of a floor plan, for the drawings and for DXF."""

import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import shapely

from polylayout_ros.export.figures import Figure, opening_width, wall_length
from polylayout_ros.export.mesh import Wall, room_walls
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Room, Window
from polylayout_ros.geometry.poses import yaw_rotation
from polylayout_ros.geometry.priors import THICKEST_WALL, USUAL_WALL

OBSTACLE_GAP = 0.05  # Metres.


@dataclass(frozen=True, eq=False)
class PlanRoom:
    label: str
    room: Room
    walls: list[Wall]
    seen: list[bool]  # For each wall.
    centre: Array  # (2,) a point well inside, for the label.


@dataclass(frozen=True, eq=False)
class PlanOpening:
    source: Door | Window
    corners: Array  # (4, 2) through the wall; the first two are on a room's face.
    width: Figure

    @property
    def cut(self) -> shapely.Geometry:
        """A little larger, so that no sliver of wall is left."""
        return _grown(shapely.Polygon(self.corners), 0.005)


@dataclass(frozen=True, eq=False)
class Plan:
    storey: int
    rooms: list[PlanRoom]
    openings: list[PlanOpening]
    seen_walls: shapely.Geometry
    guessed_walls: shapely.Geometry
    paths: list[Array]  # Each (N, 2).
    obstacles: shapely.Geometry
    partitions: shapely.Geometry
    keepouts: shapely.Geometry


def room_label(room_id: str, room: Room) -> str:
    return _one_line(room.name or (f"Room {room_id}" if room_id.isdigit() else room_id))


def plan_title(plans: list[Plan], plan: Plan, title: str | None) -> str:
    """Empty for a single storey with no title."""
    return ": ".join(filter(None, [_one_line(title or "").strip(), f"Storey {plan.storey}" * (len(plans) > 1)]))


def _one_line(text: str) -> str:
    """Without the control characters that XML and DXF cannot hold."""
    unfit = {character for character in text if unicodedata.category(character) in ("Cc", "Cs", "Cn", "Zl", "Zp")}
    return "".join(" " if character in unfit else character for character in text)


def storey_plans(layout: Layout) -> list[Plan]:
    """From the lowest storey up."""
    return [_plan(layout, storey) for storey in layout.storeys]


def levelling_turn(layout: Layout) -> Array:
    """The smallest turn, (2, 2), that makes the main walls level."""
    walls = np.concatenate([room.walls for room in layout.rooms.values()])
    vectors = (walls[:, 1] - walls[:, 0]) @ np.array([1, 1j])
    return yaw_rotation(-np.angle(np.sum(abs(vectors) * np.exp(4j * np.angle(vectors)))) / 4)[:2, :2]


def turned_square(layout: Layout) -> Layout:
    """What a plan shows of the layout, turned about the origin so that the main walls are level."""
    turn = levelling_turn(layout).T
    rooms = {
        room_id: replace(room, polygon=room.polygon @ turn, holes=tuple(hole @ turn for hole in room.holes))
        for room_id, room in layout.rooms.items()
    }
    return Layout(
        rooms,
        tuple(replace(door, ends=door.ends @ turn) for door in layout.doors),
        tuple(replace(window, ends=window.ends @ turn) for window in layout.windows),
        tuple(np.column_stack([path[:, :2] @ turn, path[:, 2]]) for path in layout.paths),
        obstacles=tuple(replace(each, polygon=each.polygon @ turn) for each in layout.obstacles),
        partitions=tuple(replace(each, ends=each.ends @ turn) for each in layout.partitions),
        keepouts=tuple(replace(each, polygon=each.polygon @ turn) for each in layout.keepouts),
    )


def solid_faces(wall: Wall) -> Array:
    """The stretches (N, 2, 2) of a wall's face that no door or window breaks."""
    spans = wall.solid_spans()
    return wall.rectangles(spans[(spans[:, 2] == wall.bottom) & (spans[:, 3] == wall.top)])[:, [0, 3], :2]


def dimensioned_walls(entry: PlanRoom) -> list[tuple[Wall, Figure]]:
    """The walls whose length to give, and that length."""
    walls = [(wall, wall_length(entry.room, index)) for index, wall in enumerate(entry.walls)]
    if len(walls) == 4 and abs(entry.room.shape.area - entry.walls[0].length * entry.walls[1].length) < 0.01:
        return [min(walls[at::2], key=lambda pair: len(pair[0].openings)) for at in (0, 1)]  # A rectangle needs two.
    return walls


def _plan(layout: Layout, storey: int) -> Plan:
    rooms = [_plan_room(layout, room_id) for room_id in layout.rooms_on(storey)]
    floors = shapely.union_all([entry.room.shape.buffer(0) for entry in rooms])
    joined = _grown(_grown(floors, THICKEST_WALL / 2), USUAL_WALL - THICKEST_WALL / 2)
    openings = _openings(rooms)
    cuts = [opening.cut for opening in openings]
    body = shapely.union(joined, _grown(floors, USUAL_WALL)) - shapely.union_all([floors, *cuts])

    def behind(seen: bool, depth: float, margin: float) -> shapely.Geometry:
        walls = [wall for entry in rooms for wall, state in zip(entry.walls, entry.seen, strict=True) if state == seen]
        return shapely.union_all([shapely.Polygon(_slab(wall, -margin, wall.length + margin, depth)) for wall in walls])

    # A wall that was seen from its other side is no guess.
    guessed = behind(False, THICKEST_WALL, 2 * USUAL_WALL) - behind(True, THICKEST_WALL, 0.0)
    outlines = [shapely.Polygon(each.polygon).buffer(0) for each in layout.obstacles if each.storey == storey]
    # An object may come in several pieces, each with the grid's steps in its outline.
    smooth = shapely.union_all(shapely.buffer(outlines, OBSTACLE_GAP, join_style="mitre")).simplify(OBSTACLE_GAP)
    obstacles = areas(smooth.buffer(-OBSTACLE_GAP, join_style="mitre") & floors)
    partitions = shapely.union_all(
        [each.shape for each in layout.partitions if layout.rooms[each.room].storey == storey]
    )
    seen, unseen = areas(body - guessed), areas(body & guessed)
    keepouts = [shapely.Polygon(each.polygon).buffer(0) for each in layout.keepouts if each.storey == storey]
    paths = _paths(layout, storey)
    return Plan(storey, rooms, openings, seen, unseen, paths, obstacles, partitions, shapely.union_all(keepouts))


def _plan_room(layout: Layout, room_id: str) -> PlanRoom:
    room, walls = layout.rooms[room_id], room_walls(layout, room_id)
    seen = [wall.is_known and not wall.contradicted for wall in room.quality] or [True] * len(walls)
    shape = room.shape.buffer(0) - shapely.union_all([each.shape for each in layout.partitions if each.room == room_id])
    radius = shapely.maximum_inscribed_circle(shape, 0.05)
    centre, clearance = shapely.get_coordinates(radius)[0], radius.length
    if shape.contains(shape.centroid) and shape.boundary.distance(shape.centroid) > 0.75 * clearance:
        centre = shapely.get_coordinates(shape.centroid)[0]
    return PlanRoom(room_label(room_id, room), room, walls, seen, centre)


def _openings(rooms: list[PlanRoom]) -> list[PlanOpening]:
    faces: dict[Door | Window, list[tuple[Wall, float, float]]] = {}
    room_of = {wall: entry.room for entry in rooms for wall in entry.walls}
    for wall in room_of:
        for gap in wall.openings:
            faces.setdefault(gap.source, []).append((wall, gap.start, gap.end))
    openings = []
    for source, sides in faces.items():
        wall = sides[0][0]
        stretch = [(face.ends[0] + at * face.direction - wall.ends[0]) for face, *span in sides for at in span]
        along, depth = np.dot(stretch, wall.direction), -np.dot(stretch, wall.inward).min()
        is_shared = any(face.inward @ wall.inward < 0 for face, _, _ in sides)
        depth = max(depth, 0.04) if is_shared else USUAL_WALL
        width = opening_width(room_of[wall], source, float(np.ptp(along)))
        openings.append(PlanOpening(source, _slab(wall, along.min(), along.max(), depth), width))
    return openings


def _paths(layout: Layout, storey: int) -> list[Array]:
    """The stretches that are nearer in height to this storey's floor than to any other's."""
    floors = {room.storey: room.floor_z for room in layout.rooms.values()}
    stretches = []
    for path in layout.paths:
        distances = abs(path[:, 2:] - list(floors.values()))
        here = abs(path[:, 2] - floors[storey]) <= distances.min(axis=1)
        runs = np.flatnonzero(np.diff(here, prepend=False, append=False)).reshape(-1, 2)
        stretches += [path[first:after, :2] for first, after in runs if after - first > 1]
    return stretches


def _slab(wall: Wall, start: float, end: float, depth: float) -> Array:
    """The corners (4, 2) of a rectangle behind a stretch of a wall's face."""
    along, behind = np.array([[start, end, end, start], [0, 0, depth, depth]])[..., None]
    return wall.ends[0] + along * wall.direction - behind * wall.inward


def _grown(shape: shapely.Geometry, distance: float) -> shapely.Geometry:
    return shape.buffer(distance, join_style="mitre", mitre_limit=2)


def areas(shape: shapely.Geometry) -> shapely.Geometry:
    """Without the lines and slivers that clipping leaves."""
    return shapely.MultiPolygon([part for part in shapely.get_parts(shape) if part.area > 1e-3 * part.length])
