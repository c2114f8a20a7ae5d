"""One update of the rooms, from keyframes to wall evidence. docs/method.md has a picture of each step."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import take
from polylayout_ros.geometry.frame import Region
from polylayout_ros.mapping.association import replace_rooms, retire_keyframes
from polylayout_ros.mapping.floor_scans import planar_floor_scans
from polylayout_ros.mapping.selection import select_active, unsolved_groups
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.mapping.state import MappedRoom, MapState
from polylayout_ros.rooms.heights import guess_ceilings, guess_floor
from polylayout_ros.rooms.initialisation import initial_rooms, room_frames
from polylayout_ros.rooms.labels import RoomLabels, shown_label
from polylayout_ros.rooms.overlaps import without_overlaps
from polylayout_ros.rooms.scatter import with_scatter
from polylayout_ros.rooms.segments import find_partitions, with_slanted_walls
from polylayout_ros.rooms.spaces import Spaces
from polylayout_ros.rooms.top_view import top_views
from polylayout_ros.rooms.wall_evidence import collect_wall_evidence
from polylayout_ros.solver.mounts import DELAY, without_noise
from polylayout_ros.solver.orientation import common_yaw, view_yaws
from polylayout_ros.solver.solve import Context, solve

MOST_ROUNDS = 3


def update_unsolved(
    state: MapState,
    regions: Sequence[Region],
    settings: Settings,
    context: Context,
    is_interrupted: Callable[[], bool] = lambda: False,
) -> None:
    for left in reversed(range(MOST_ROUNDS)):
        for group in unsolved_groups(state) if state.unsolved else ():
            if not is_interrupted():
                update_rooms(state, group, regions, settings, context, may_start_again=left > 0)


def update_rooms(
    state: MapState,
    new: list[int],
    regions: Sequence[Region],
    settings: Settings,
    context: Context,
    may_start_again: bool,
) -> None:
    """Solve one of the `unsolved_groups` into the state."""
    # 1. Only the rooms that the new keyframes see are solved again, from all their keyframes.
    storey = state.storey_of(new[0])
    active, numbers = select_active(state, new)
    observations = [state.observation(number) for number in numbers]
    earlier = [room.solved.prism for room in active.values()]
    settled = [room.solved for room_id, room in state.rooms_on(storey).items() if room_id not in active]

    # 2. Vanishing points give the walls' heading and the cameras' tilt, and with those each keyframe's top view.
    mounts = state.mount_prior(state.keyframes.keys() - set(numbers), settings.estimate_mount)
    yaws, yaw_weights, mounts = view_yaws(observations, mounts)
    # Else the rooms would depend on when earlier solves were made.
    mounts = replace(mounts, value=without_noise(mounts.value, mounts.sigma))
    views = top_views(observations, mounts)
    state.mounts = np.hstack([mounts.value, state.mounts[:, DELAY:]])

    # 3. The heights of floor and ceiling scale each into a planar scan.
    known_floor = state.known_floor(numbers, storey, settings.floor_z)
    floor_z = guess_floor(views, earlier + [room.prism for room in settled]) if known_floor is None else known_floor
    ceilings = guess_ceilings(views, floor_z)
    taken = shapely.union_all([room.prism.shape for room in settled])
    shapely.prepare(taken)
    scans = views.scan(floor_z, ceilings).outside(taken)

    # 4. The scans and the floor scans show the walls. The spaces between those are rooms, each with a first polygon.
    placed = list(filter(None, map(state.floor_scans.get, numbers)))
    floor_scans = planar_floor_scans(placed, state.mounts, floor_z).outside(taken) if placed else take(scans, [])
    labels = RoomLabels.of([state.keyframes[number].label for number in numbers], scans.origin, regions)
    found = Spaces.find(scans, floor_scans, common_yaw(yaws, yaw_weights), labels, earlier, settings.rooms)
    frames = room_frames(found, yaws, yaw_weights, floor_z, ceilings, settled, settings.solver)
    starts = initial_rooms(frames, found, taken, earlier, settings.solver.start, settings.rooms)

    # 5. PolyLayout's joint optimisation refines them all together. Walls at other angles then replace their steps.
    context = replace(context, floor_is_known=known_floor is not None, settled=settled, mounts=mounts)
    room_observations = [start.observations(observations) for start in starts]
    solved, mounts = solve([start.prism for start in starts], room_observations, settings.solver, context)
    sigmas = np.hstack([mounts.sigma, state.mount_sigmas[:, DELAY:]])
    if state.set_mounts(np.hstack([mounts.value, state.mounts[:, DELAY:]]), sigmas) and may_start_again:
        return  # The rooms were found with a wrong mount.
    solved = [room.reshaped(with_slanted_walls(room.prism, found, settings.rooms)) for room in solved]
    kept = without_overlaps(solved, settled) if settings.solver.separate_rooms else solved

    # 6. The views, from their refined poses, show how sure each wall is, what of it was seen, and its openings.
    poses = mounts.true_poses(observations)
    views = replace(views, plan_from_camera=poses)
    rooms = []
    for start, room in zip(starts, kept, strict=True):
        if room is not None:
            # A camera that stands in the room and looks out of its door shows where that door is.
            inside = np.flatnonzero(shapely.contains_xy(room.prism.shape, *poses[:, :2, 3].T))
            evidence = collect_wall_evidence(room.prism, take(views, sorted({*start.columns, *inside})))
            room = with_scatter(room, take(views, list(start.columns)).scan(room.prism.floor_z, room.prism.ceiling_z))
            columns = {numbers[view]: own for view, own in start.columns.items()}
            label, partitions = shown_label(start.label), find_partitions(room.prism, found, settings.rooms)
            rooms.append(MappedRoom(room, evidence, storey, label, partitions=partitions, columns=columns))

    # 7. They take the place, ids and names of the old rooms.
    state.unsolved -= set(numbers)
    replace_rooms(state, active, rooms)
    retire_keyframes(state, numbers, settings.keyframes)
