"""Bringing the rooms up to date with new keyframes. Only the rooms that those see are solved again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Region
from polylayout_ros.mapping.atlas import Atlas, MappedRoom
from polylayout_ros.mapping.fitting import FEWEST_SLICES, Fit, Hints, fit_rooms
from polylayout_ros.mapping.keyframes import KeyframeSettings, most_redundant, viewpoint
from polylayout_ros.mapping.segmentation import WIDEST_UNSEEN_DOOR
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.mapping.survey import SPACING, survey
from polylayout_ros.solver.orientation import Mounts
from polylayout_ros.solver.solve import Context
from polylayout_ros.solver.topview import FARTHEST, Sweep, sweeps_of

MOUNT_SIGMA = np.array([np.radians(2), np.radians(2), 0.005])
KEYFRAME_MOUNT_SIGMA = np.array([np.radians(0.3), np.radians(0.3), 0.03])  # What one keyframe says of the mount.
ROOM_AREA = 30.0  # See KeyframeSettings.per_room.
BEYOND_WALL = 0.5  # Metres from an opening to the room on its other side.
UNCLAIMED_FLOOR = 2.0  # Metres that may lie between the halves of a room that was wrongly divided.
UNNAMED = "\0"  # Starts the label of a region that has no name.


def unsolved_groups(atlas: Atlas) -> list[list[int]]:
    """The unsolved keyframes, in groups that are on different storeys or too far apart to see the same floor."""
    numbers = np.array(sorted(atlas.unsolved), int)
    places = np.column_stack([atlas.journey.poses[numbers, :2, 3], 4 * FARTHEST * atlas.journey.storeys[numbers]])
    count, group = connected_components(cdist(places, places) < 2 * FARTHEST)
    return [numbers[group == index].tolist() for index in range(count)]


def update_rooms(
    atlas: Atlas, fresh: list[int], regions: Sequence[Region], settings: Settings, context: Context
) -> None:
    """Solve one of the `unsolved_groups`. Nothing in the atlas changes unless the solve succeeds."""
    storey = atlas.storey_of(fresh[0])
    rooms = {room_id: room for room_id, room in atlas.rooms.items() if room.storey == storey}
    active = _rooms_touched(atlas, rooms, fresh)
    numbers = sorted(
        {*fresh, *_homeless_near(atlas, fresh), *(number for room in active.values() for number in room.slices)}
    )

    views = [atlas.sight(number) for number in numbers]
    areas = {region.name or f"{UNNAMED}{index}": region.area for index, region in enumerate(regions)}
    labels = [
        _label(atlas.keyframes[number].label, view.plan_from_camera[:2, 3], areas)
        for number, view in zip(numbers, views, strict=True)
    ]
    hints = Hints(
        labels, areas, known_floor(atlas, numbers, storey, settings), [room.solved.prism for room in active.values()]
    )
    context = replace(
        context,
        floor_is_known=hints.floor_z is not None,
        settled=[room.solved for room_id, room in rooms.items() if room_id not in active],
        mounts=mounts_of(atlas, atlas.keyframes.keys() - set(numbers), settings.estimate_mount),
    )
    fits, mounts = fit_rooms(views, hints, settings.solver, context)
    found = [_mapped(fit, numbers, atlas, storey, mounts) for fit in fits]

    atlas.mounts = mounts.value
    atlas.unsolved -= set(fresh)
    _replace_rooms(atlas, active, found)
    _retire_keyframes(atlas, numbers, settings.keyframes)


def known_floor(atlas: Atlas, numbers: Sequence[int], storey: int, settings: Settings) -> float | None:
    if settings.floor_z is not None:
        heights = atlas.journey.storey_heights or [0.0]
        return settings.floor_z + heights[storey] - heights[0]
    floors = [z for number in numbers if (z := atlas.keyframes[number].floor_z) is not None]
    return float(np.median(floors)) if floors else None


def mounts_of(atlas: Atlas, resting: set[int], estimate: bool) -> Mounts:
    """The mounts so far. The keyframes that are `resting`, and not in this solve, hold them near there."""
    sensors = [atlas.sensors.index(atlas.keyframes[number].sensor) for number in resting]
    held = np.bincount(np.array(sensors, int), minlength=len(atlas.sensors))[:, None] / KEYFRAME_MOUNT_SIGMA**2
    weight = held + MOUNT_SIGMA**-2
    free = np.array([[estimate and sensor is not None] for sensor in atlas.sensors])
    return Mounts(atlas.mounts, atlas.mounts * held / weight, np.where(free, weight, np.inf))


def rough_sweeps(atlas: Atlas, numbers: Sequence[int], rooms: Sequence[MappedRoom]) -> list[Sweep]:
    """Keyframes from above, scaled by the heights of the rooms so far."""
    floor_z, ceiling_z = np.median([(room.solved.prism.floor_z, room.solved.prism.ceiling_z) for room in rooms], axis=0)
    return sweeps_of([atlas.sight(number) for number in numbers], mounts_of(atlas, set(), False), floor_z, ceiling_z)


def _rooms_touched(atlas: Atlas, rooms: dict[str, MappedRoom], fresh: list[int]) -> dict[str, MappedRoom]:
    if not rooms:
        return {}
    sweeps = rough_sweeps(atlas, fresh, list(rooms.values()))
    floor = np.array([top.at(share) for top in sweeps for share in (0.4, 0.8)])
    cameras = shapely.multipoints([top.origin for top in sweeps])

    def touched(room: MappedRoom) -> bool:
        shape = room.solved.prism.shape
        seen = shapely.contains_xy(shape, floor[..., 0], floor[..., 1]).sum(1).max() >= FEWEST_SLICES
        return bool(seen or shape.distance(cameras) < 0.3 or not room.slices.keys().isdisjoint(fresh))

    free = {room_id: room for room_id, room in rooms.items() if not room.frozen}
    active: dict[str, MappedRoom] = {}
    more = {room_id: room for room_id, room in free.items() if touched(room)}
    # Whether rooms with a wide opening between them are really one can be judged only with all of them in hand.
    while more:
        active |= more
        near = shapely.union_all([room.solved.prism.shape for room in more.values()])
        more = {key: room for key, room in free.items() if key not in active and _opens_widely_onto(room, near)}
    return active


def _opens_widely_onto(room: MappedRoom, area: shapely.Geometry) -> bool:
    is_open = room.survey.doorway > 0.5
    distance = shapely.distance(area, shapely.points(room.survey.points[is_open]))
    # Further off, only one wall's opening counts, or a corridor's doors would add up to draw in the whole building.
    across_gap = np.bincount(room.survey.wall[is_open], distance < UNCLAIMED_FLOOR).max(initial=0)
    return bool(max((distance < BEYOND_WALL).sum(), across_gap) * SPACING > WIDEST_UNSEEN_DOOR)


def _homeless_near(atlas: Atlas, fresh: list[int]) -> list[int]:
    """Keyframes that fitted no room before, and may now."""
    placed = {number for room in atlas.rooms.values() for number in room.slices}
    homeless = np.array(list(atlas.keyframes.keys() - placed), int)
    positions, storeys = atlas.journey.poses[:, :2, 3], atlas.journey.storeys
    near = cdist(positions[homeless], positions[fresh]).min(1) < FARTHEST / 2
    return homeless[near & (storeys[homeless] == storeys[fresh[0]])].tolist()


def _label(given: str | None, position: Array, areas: dict[str, shapely.Geometry]) -> str | None:
    return given or next((name for name, area in areas.items() if shapely.contains_xy(area, *position)), None)


def _mapped(fit: Fit, numbers: list[int], atlas: Atlas, storey: int, mounts: Mounts) -> MappedRoom:
    slices = {numbers[view]: own for view, own in fit.slices.items()}
    # A camera that stands in the room and looks out of its door shows where that door is.
    shape = fit.solved.prism.shape
    watching = [n for n in numbers if n in slices or shapely.contains_xy(shape, *atlas.journey.poses[n, :2, 3])]
    label = None if fit.label is None or fit.label.startswith(UNNAMED) else fit.label
    return MappedRoom(
        fit.solved, survey(fit.solved.prism, [atlas.sight(n) for n in watching], mounts), slices, storey, label
    )


def _replace_rooms(atlas: Atlas, old: dict[str, MappedRoom], new: list[MappedRoom]) -> None:
    """A new room takes the id and name of the old one that it shares the most slices with."""
    shared = [
        [
            sum((own & before.slices[n]).sum() for n, own in room.slices.items() if n in before.slices)
            for before in old.values()
        ]
        for room in new
    ]
    pairs = zip(*linear_sum_assignment(np.reshape(shared, (len(new), len(old))), maximize=True), strict=True)
    heirs = {row: list(old)[column] for row, column in pairs if shared[row][column]}
    rooms = {room_id: room for room_id, room in atlas.rooms.items() if room_id not in old}
    for index, room in enumerate(new):
        if index in heirs:
            rooms[heirs[index]] = replace(room, name=old[heirs[index]].name)
        else:
            atlas.rooms_made += 1
            rooms[str(atlas.rooms_made)] = room
    atlas.rooms = dict(sorted(rooms.items(), key=lambda item: int(item[0])))


def _retire_keyframes(atlas: Atlas, numbers: list[int], settings: KeyframeSettings) -> None:
    """Cap the keyframes that mostly see each room, and those that see none."""
    home: dict[int, tuple[int, str | None]] = dict.fromkeys(numbers, (0, None))
    for room_id, room in atlas.rooms.items():
        for number in room.slices.keys() & home.keys():
            home[number] = max(home[number], (int(room.slices[number].sum()), room_id), key=lambda claim: claim[0])
    for owner in {room_id for _, room_id in home.values()}:
        own = [number for number in numbers if home[number][1] == owner]
        area = 0.0 if owner is None else atlas.rooms[owner].solved.prism.shape.area
        excess = len(own) - round(settings.per_room * max(1.0, area / ROOM_AREA))
        if excess > 0:
            atlas.forget({own[k] for k in most_redundant(viewpoint(atlas.journey.poses[own], settings), excess)})
