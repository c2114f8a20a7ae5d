"""From the map state to the Layout that users get."""

import math
from dataclasses import fields, replace

import numpy as np

from polylayout_ros.cache import Cache
from polylayout_ros.corrections.overlay import corrected, corrected_view
from polylayout_ros.floorplan.fusion import FloorFuser, indoors
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.layout import Door, Layout, MountError, Obstacle
from polylayout_ros.mapping.association import with_lasting_ids
from polylayout_ros.mapping.state import MappedRoom, MapState
from polylayout_ros.mapping.tracking.driven_path import DrivenPath
from polylayout_ros.perception.evidence import Scan
from polylayout_ros.rooms.heights import is_ceiling_seen
from polylayout_ros.rooms.layout import build_layout, next_views


class LayoutBuilder:
    """Builds the layout of one growing map, and keeps what an update leaves unchanged."""

    def __init__(self, settings: GridSettings) -> None:
        self._settings, self._cache = settings, Cache()
        self._fusers: dict[int, FloorFuser] = {}  # By storey, as are the paths.
        self._paths: dict[int, DrivenPath] = {}

    def build(self, state: MapState) -> Layout:
        """Also notes the doors in the state, so that they keep their ids."""
        history, settings = state.history, self._settings
        storeys = range(history.storey_count)
        paths = {storey: self._paths.setdefault(storey, DrivenPath(storey)) for storey in storeys}
        # Cells are to have the settings' size once the layout has been scaled.
        unscaled = settings.model_copy(update={"resolution": settings.resolution / state.scale})
        seen_cells, obstacles = {}, list[Obstacle]()
        for storey in storeys:
            fuser = self._fusers.setdefault(storey, FloorFuser(unscaled))
            scans = [scan for number, scan in state.floor_scans.items() if history.storeys[number] == storey]
            paths[storey].follow(history.trajectory.rows)
            seen_cells[storey], outlines = fuser.fuse(
                scans, paths[storey].steps, state.sure_mounts, state.rooms_floor(storey)
            )
            outlines = indoors(outlines, [room.solved.prism.shape for room in state.rooms_on(storey).values()])
            obstacles += [replace(outline, storey=storey) for outline in outlines] if storey else outlines
        self._cache.evict_unused()
        assumed = {room_id for room_id, room in state.rooms.items() if not self._has_seen_ceiling(state, room)}
        driven = {storey: path.steps for storey, path in paths.items()}
        layout = build_layout(state.rooms, settings.robot_radius, driven, history.storey, self._cache, assumed)
        layout = replace(
            layout,
            # A door that is unchanged stays the same object, so that the caches of what is drawn from it hold.
            doors=tuple(self._cache(Door, *vars(door).values()) for door in with_lasting_ids(state, layout.doors)),
            paths=tuple(path for storey in history.distinct_storeys for path in paths[storey].stretches),
            mounts={sensor: _mount_error(state, sensor) for sensor in state.sensors if sensor is not None},
            world_from_plan=state.world_from_plan,
            obstacles=tuple(obstacles),
            seen_cells=seen_cells,
        )
        layout = layout if state.scale == 1 else layout.scaled(state.scale)
        return self._corrected(layout, state) if state.corrections else layout

    def _corrected(self, mapped: Layout, state: MapState) -> Layout:
        layout = corrected(mapped, state.corrections, self._settings.clearance)
        views = next_views(state.rooms_on(state.history.storey), self._settings.robot_radius)
        scaled = (replace(view, x=state.scale * view.x, y=state.scale * view.y) for view in views)
        return replace(
            layout, next_view=next(filter(None, (corrected_view(each, mapped, layout) for each in scaled)), None)
        )

    def _has_seen_ceiling(self, state: MapState, room: MappedRoom) -> bool:
        return self._cache(_is_ceiling_seen, room, *(state.keyframes[number].evidence.scan for number in room.columns))


def layout_of(state: MapState, settings: GridSettings) -> Layout:
    return LayoutBuilder(settings).build(state)


def _is_ceiling_seen(room: MappedRoom, *scans: Scan) -> bool:
    return is_ceiling_seen(room.solved, scans, list(room.columns.values()))


def _mount_error(state: MapState, sensor: str) -> MountError:
    index, units = state.sensors.index(sensor), np.array([180 / np.pi, 180 / np.pi, 1, 180 / np.pi, 1, 1])
    pitch, roll, height, yaw, delay, log_focal = (state.mounts[index] * units).tolist()
    known_delay = float(state.setups[sensor][-1]) if sensor in state.setups else 0.0
    sigma = dict(
        zip((field.name for field in fields(MountError)), (state.mount_sigmas[index] * units).tolist(), strict=False)
    )
    return MountError(pitch, roll, height, yaw, known_delay + delay, math.exp(log_focal), sigma)
