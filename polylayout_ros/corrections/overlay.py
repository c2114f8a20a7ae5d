"""Laying corrections over a layout, in the order in which they were made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.corrections import shapes
from polylayout_ros.corrections.correction import Correction, Kind
from polylayout_ros.corrections.openings import faces_at, fitted_door, is_in_way, refitted, room_around
from polylayout_ros.corrections.shapes import GIVEN, grown, joined, pieces_of, reshaped
from polylayout_ros.floorplan.walls import HALF_STOREY, floor_height
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, NextView, Obstacle, Partition, Room
from polylayout_ros.geometry.priors import THINNEST_WALL, USUAL_WALL

CLEAN_CUT = 0.05  # The share of a room that may lie across a line along which the mapper has itself divided it.


def corrected(layout: Layout, corrections: Sequence[Correction], clearance: float) -> Layout:
    """`clearance` is the radius of the robot's footprint, in metres. A correction that no longer fits does nothing.

    The next view is left as it is: see `corrected_view`.
    """
    for storey in sorted({each.storey for each in corrections}):
        overlay = _Overlay(layout, storey)
        for correction in corrections:
            if correction.storey == storey:
                overlay.apply(correction)
        layout = overlay.finished(clearance)
    return layout


def corrected_view(view: NextView, mapped: Layout, layout: Layout) -> NextView | None:
    """A view of the `mapped` layout, as one of the corrected. None if its wall is given or gone, or it is barred."""
    storey, place = mapped.rooms[view.room].storey, np.array([view.x, view.y])
    rooms, banned = layout.rooms_on(storey), [each.polygon for each in layout.keepouts if each.storey == storey]
    if room_around(rooms, place) and not any(shapely.contains_xy(shapely.Polygon(each), *place) for each in banned):
        for room_id, room in rooms.items():
            is_facing, offsets = shapes.facing_walls(room.walls, mapped.rooms[view.room].walls[view.wall])
            for wall in np.flatnonzero(is_facing & (np.abs(offsets) < shapes.SAME_WALL)).tolist():
                if not room.quality[wall].given:
                    return replace(view, room=room_id, wall=wall)
    return None


def rooms_in(rooms: Mapping[str, Room], area: shapely.Geometry) -> list[str]:
    """Those that are mostly in an area, or that hold most of it; the one that shares most with it first."""
    shared = {room_id: (room.shape & area).area for room_id, room in rooms.items() if room.shape.intersects(area)}
    chosen = (room_id for room_id, own in shared.items() if 2 * own > min(rooms[room_id].shape.area, area.area))
    return sorted(chosen, key=lambda room_id: -shared[room_id])


class _Overlay:
    """One storey of a layout, as the corrections so far leave it."""

    def __init__(self, layout: Layout, storey: int) -> None:
        self._mapped, self._layout, self._storey = layout, layout, storey
        self._solid: list[Array] = []  # Lines (2, 2) that the user has said are wall.
        self._lost: list[shapely.Geometry] = []  # Floor that the user has said is none.

    @property
    def _rooms(self) -> dict[str, Room]:
        return self._layout.rooms_on(self._storey)

    def apply(self, correction: Correction) -> None:
        steps = {
            Kind.SPLIT: self._split,
            Kind.MERGE: self._merge,
            Kind.MOVE_WALL: self._move_wall,
            Kind.OUTLINE: self._outline,
            Kind.REMOVE_ROOM: self._remove_room,
            Kind.ADD_DOOR: self._add_door,
            Kind.REMOVE_DOOR: self._close,
            Kind.ADD_PARTITION: self._close,
            Kind.REMOVE_PARTITION: self._remove_partition,
            Kind.FORBID: self._forbid,
            Kind.ALLOW: self._allow,
        }
        steps[correction.kind](correction)

    def finished(self, clearance: float) -> Layout:
        """The user's walls count as measured, and no old path may lead through them."""
        layout, rooms = self._layout, self._rooms
        if self._solid or self._lost:
            lines = shapely.linestrings(np.reshape(self._solid, (-1, 2, 2)))
            for room_id, room in rooms.items():
                near = np.reshape(self._solid, (-1, 2, 2))[shapely.dwithin(room.shape, lines, USUAL_WALL * 4)]
                if len(near) and room.seen_walls is not None:
                    rooms[room_id] = replace(room, seen_walls=np.concatenate([room.seen_walls, near]))
            doors = [shapely.LineString(door.ends) for door in layout.doors if door.open and door.rooms[0] in rooms]
            lost = shapely.union_all(self._lost) - shapely.union_all([room.shape for room in rooms.values()])
            barred = shapely.union_all([grown(lost, -shapes.SLIVER), *shapely.buffer(lines, clearance)])
            barred -= shapely.union_all(shapely.buffer(doors, 2 * clearance, cap_style="flat"))
            paths = _paths_outside(layout.paths, barred, floor_height(self._mapped, self._storey))
            layout = replace(layout, rooms=layout.rooms | rooms, paths=paths)
        return layout

    def _split(self, split: Correction) -> None:
        rooms, old = self._rooms, rooms_in(self._rooms, split.area)
        whole = joined([rooms[room_id].shape for room_id in old])
        if (ends := shapes.chord(whole, split.points)) is None or not (halves := shapes.halves(whole, ends)):
            return
        assert split.room is not None
        shares = np.array([(rooms[room_id].shape & halves[0]).area / rooms[room_id].shape.area for room_id in old])
        on_left = [room_id for room_id, share in zip(old, shares, strict=True) if share > 0.5]
        on_right = [room_id for room_id in old if room_id not in on_left]
        if on_left and on_right and np.minimum(shares, 1 - shares).max() < CLEAN_CUT:
            self._join(on_left, split.room, split.name)  # The mapper has since found the wall, and knows it better.
            self._join(on_right, on_right[0], None)
            return
        left, right = (reshaped([rooms[room_id] for room_id in old], half) for half in halves)
        self._replace(old, {old[0]: right, split.room: replace(left, name=split.name)})
        opening = Door((old[0], split.room), ends, height=right.ceiling_z - right.floor_z, id=f"c{split.id}")
        self._layout = replace(self._layout, doors=(*self._layout.doors, opening))

    def _merge(self, merge: Correction) -> None:
        if old := rooms_in(self._rooms, merge.area):
            room_id = self._free_id(merge.room, old)
            self._join(sorted(old, key=lambda each: each != room_id), room_id, merge.name)

    def _join(self, old: list[str], room_id: str, name: str | None) -> None:
        sources = [self._layout.rooms[each] for each in old]
        if len(pieces := pieces_of(joined([room.shape for room in sources]))) == 1:
            room = reshaped(sources, pieces[0]) if len(old) > 1 else sources[0]
            name = name or next(filter(None, (each.name for each in sources)), None)
            self._replace(old, {room_id: replace(room, name=name)})

    def _move_wall(self, move: Correction) -> None:
        before, after = move.points[:2], move.points[2:]
        for room_id in rooms_in(self._rooms, move.area):
            room = self._layout.rooms[room_id]
            if (shape := shapes.with_wall_moved(room, before, after)) is not None and (pieces := pieces_of(shape)):
                self._shift_openings(room_id, before, after[0] - before[0])
                self._replace([room_id], {room_id: reshaped([room], pieces[0])})
                self._lost.append(room.shape - pieces[0])
                self._solid.append(after)
                return
        self._close(replace(move, points=after))  # The mapper has lost the wall.

    def _shift_openings(self, room_id: str, wall: Array, shift: Array) -> None:
        layout = self._layout
        doors = (
            replace(door, ends=door.ends + shift / (1 if door.rooms[1] is None else 2))
            if room_id in door.rooms and is_in_way(wall, door.ends)
            else door
            for door in layout.doors
        )
        windows = (
            replace(each, ends=each.ends + shift) if each.room == room_id and is_in_way(wall, each.ends) else each
            for each in layout.windows
        )
        self._layout = replace(layout, doors=tuple(doors), windows=tuple(windows))

    def _outline(self, outline: Correction) -> None:
        rooms, area = self._rooms, outline.area
        old = [key for key in rooms_in(rooms, area) if key == outline.room or _is_mostly_in(rooms[key], area)]
        room_id = self._free_id(outline.room, old)
        # An earlier outline may have taken this floor from its room, with what was seen of it.
        mapped = [room for room in self._mapped.rooms_on(self._storey).values() if room.shape.intersects(area)]
        blank = Room(np.array(area.exterior.coords[:-1]), *outline.heights, seen_floor=shapely.Polygon())
        before = rooms.get(room_id, replace(blank, ceiling_seen=False, seen_walls=np.zeros((0, 2, 2))))
        room = replace(
            reshaped(mapped or [before], area),
            floor_z=blank.floor_z,
            ceiling_z=blank.ceiling_z,
            ceiling_seen=before.ceiling_seen and abs(before.ceiling_z - blank.ceiling_z) < shapes.SAME_WALL,
            name=outline.name or before.name,
            storey=self._storey,
        )
        self._lost += [rooms[key].shape for key in old]
        self._solid += list(room.walls)
        self._replace(old, {room_id: replace(room, quality=tuple(replace(GIVEN, seen=w.seen) for w in room.quality))})

    def _remove_room(self, removal: Correction) -> None:
        old = [room_id for room_id, room in self._rooms.items() if _is_mostly_in(room, removal.area)]
        self._lost += [self._layout.rooms[room_id].shape for room_id in old]
        self._replace(old, {})

    def _add_door(self, addition: Correction) -> None:
        wanted = Door(("", None), addition.points, addition.is_open, addition.heights[1], given=True)
        if door := fitted_door(self._rooms, wanted):
            self._clear(door.ends)
            earlier = sum((each.id or "").partition(".")[0] == f"c{addition.id}" for each in self._layout.doors)
            door = replace(door, id=f"c{addition.id}" + f".{earlier}" * (earlier > 0))
            self._layout = replace(self._layout, doors=(*self._layout.doors, door))

    def _close(self, wall: Correction) -> None:
        """Wall along a line: a partition, unless a room ends there."""
        self._clear(wall.points)
        self._solid.append(wall.points)
        room_id, faces = room_around(self._rooms, wall.points.mean(0)), faces_at(self._rooms, wall.points)
        if room_id and (wall.kind is Kind.ADD_PARTITION or not faces):
            self._remove_partition(wall)
            self._layout = replace(self._layout, partitions=(*self._layout.partitions, Partition(room_id, wall.points)))
        else:
            self._solid += [face.ends for face in faces]

    def _clear(self, ends: Array) -> None:
        """Take out the doors that are in the way of a line."""
        rooms, layout = self._rooms, self._layout
        doors = (door for door in layout.doors if not (door.rooms[0] in rooms and is_in_way(ends, door.ends)))
        self._layout = replace(layout, doors=tuple(doors))

    def _remove_partition(self, removal: Correction) -> None:
        rooms, layout = self._rooms, self._layout
        kept = (each for each in layout.partitions if not (each.room in rooms and is_in_way(removal.points, each.ends)))
        self._layout = replace(layout, partitions=tuple(kept))

    def _forbid(self, ban: Correction) -> None:
        keepout = Obstacle(np.array(shapely.orient_polygons(ban.area).exterior.coords[:-1]), self._storey)
        self._layout = replace(self._layout, keepouts=(*self._layout.keepouts, keepout))

    def _allow(self, lifted: Correction) -> None:
        def is_lifted(keepout: Obstacle) -> bool:
            apart = shapely.Polygon(keepout.polygon).hausdorff_distance(lifted.area)
            return keepout.storey == self._storey and apart < THINNEST_WALL

        self._layout = replace(self._layout, keepouts=tuple(k for k in self._layout.keepouts if not is_lifted(k)))

    def _free_id(self, wanted: str | None, old: list[str]) -> str:
        """The mapper may since have given the id to a room elsewhere."""
        wanted = wanted or str(-len(self._layout.rooms))  # An edit that is only being tried has no id yet.
        return old[0] if old and wanted not in old and wanted in self._layout.rooms else wanted

    def _replace(self, old: list[str], new: dict[str, Room]) -> None:
        """Other rooms give way to the new ones. Doors between the old ones go."""
        taken = shapely.union_all([room.shape for room in new.values()])
        changed: dict[str, Room | None] = dict.fromkeys(old)
        for room_id, room in self._rooms.items():
            if room_id not in old and room.shape.intersects(grown(taken, THINNEST_WALL / 2)):
                rest = pieces_of(room.shape - grown(taken, THINNEST_WALL))
                changed[room_id] = reshaped([room], rest[0]) if rest else None
        rooms = {room_id: room for room_id, room in {**self._layout.rooms, **changed, **new}.items() if room}
        doors = tuple(door for door in self._layout.doors if not {*door.rooms} <= {*old})
        layout = replace(self._layout, rooms=rooms, doors=doors)
        self._layout = refitted(layout, layout.rooms_on(self._storey), changed.keys())


def _is_mostly_in(room: Room, area: shapely.Geometry) -> bool:
    return 2 * (room.shape & area).area > room.shape.area


def _paths_outside(paths: Sequence[Array], barred: shapely.Geometry, floor_z: float) -> tuple[Array, ...]:
    """Stretches (N, 3), without their steps that touch an area of the storey whose floor is at that height."""
    shapely.prepare(barred)
    kept = []
    for path in paths:
        if abs(np.median(path[:, 2]) - floor_z) < HALF_STOREY:
            steps = shapely.linestrings(np.stack([np.vstack([path[:1], path[:-1]]), path], axis=1)[..., :2])
            is_barred = shapely.intersects(barred, steps)
            cuts = np.flatnonzero(np.diff(is_barred)) + 1
            kept += np.split(path, cuts)[int(is_barred[0]) :: 2]
        else:
            kept.append(path)
    return tuple(kept)
