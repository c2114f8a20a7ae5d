"""A robot's drive through a building, as a bag."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from rosbags.rosbag2 import StoragePlugin, Writer

from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Layout, MountError
from polylayout_ros.geometry.poses import BODY_FROM_OPTICAL, aimed, inverse, rigid
from polylayout_ros.synth.bags import CAMERA_FRAME, Recorder
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.floor_in_view import FloorInView
from polylayout_ros.synth.footprints import furniture_footprints
from polylayout_ros.synth.localisation import Track, localise
from polylayout_ros.synth.movers import packed, robot_body, walkers
from polylayout_ros.synth.optics import Sensor
from polylayout_ros.synth.render.renderer import Renderer
from polylayout_ros.synth.routes import plan_tour
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.synth.viewpoints import Rig

_AXLE_HEIGHT = 0.05
CAMERA_AHEAD = 0.1


def robot_camera(building: Building, settings: SynthSettings, dice: Dice) -> tuple[Rig, Sensor]:
    usual_height = dice.uniform(0.15, 0.4) if dice.chance(0.6) else dice.uniform(0.4, 1.4)
    rig = Rig.random(settings, dice, min(usual_height, building.highest_camera - 0.25))
    return rig, Sensor.random(dice).with_faults(settings, dice)


def write_drive(building: Building, renderer: Renderer, settings: SynthSettings, folder: Path) -> Layout:
    dice = Dice(building.seed, "robot")
    rig, sensor = robot_camera(building, settings, dice)
    tour = plan_tour(building, GridSettings().height_for(rig.height), spins=not settings.no_spins)
    track = localise(tour, building.world_from_building, settings, Dice(building.seed, "localisation"))
    mount = np.array([CAMERA_AHEAD, 0, rig.height])
    base_from_camera = aimed(mount, 0, rig.pitch + math.radians(settings.pitch_error))
    bases = np.stack([track.map_from_base(time) for time in track.image_times])

    in_view, people = FloorInView(building), walkers(building, settings.people, Dice(building.seed, "movers"))

    def photograph(time: float, map_from_base: Array) -> bytes:
        view = building.view(rig.camera, inverse(building.world_from_building) @ map_from_base @ base_from_camera)
        movers = [solid for each in people for solid in each.solid(building, time, view.building_from_camera[:3, 3])]
        movers += robot_body(building, view, Dice(building.seed, "body")) if settings.robot_body else []
        picture = renderer.among(packed(movers)).render(view)
        in_view.add(view, picture)
        return sensor.capture(picture.radiance, dice)

    with Writer(folder / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        recorder = Recorder(writer)
        recorder.transforms("/tf_static", 0, _static_transforms(aimed(mount, 0, rig.pitch)))
        events = _pose_events(recorder, track, settings.corrected_path)
        for time, pose in zip(track.image_times, bases, strict=True):
            events.append((time, partial(recorder.image, camera=rig.camera, jpeg=photograph(time, pose))))
        for time, record in sorted(events, key=lambda event: event[0]):
            record(time=time)
    rooms = [_room_containing(building.truth, position) for position in (bases @ base_from_camera)[:, :2, 3]]
    (folder / "room_per_frame.json").write_text(json.dumps(rooms))
    truth = _as_driven(in_view.marked(building.truth), bases[:, :3, 3], track, tour.rooms)
    return replace(
        truth,
        mounts={CAMERA_FRAME: MountError(settings.pitch_error, 0.0, 0.0)},
        obstacles=furniture_footprints(building),
    )


def _static_transforms(footprint_from_optical: Array) -> dict[tuple[str, str], Array]:
    footprint_from_link = rigid(np.eye(3), [0, 0, _AXLE_HEIGHT])
    link_from_camera = inverse(footprint_from_link) @ footprint_from_optical @ inverse(BODY_FROM_OPTICAL)
    return {
        ("base_footprint", "base_link"): footprint_from_link,
        ("base_link", "camera_link"): link_from_camera,
        ("camera_link", CAMERA_FRAME): BODY_FROM_OPTICAL,
    }


def _pose_events(recorder: Recorder, track: Track, corrected_path: bool) -> list[tuple[float, Callable[..., None]]]:
    events: list[tuple[float, Callable[..., None]]] = []
    for time, map_from_odom, odom_from_base in zip(track.times, track.map_from_odom, track.odom_from_base, strict=True):
        poses = {("map", "odom"): map_from_odom, ("odom", "base_footprint"): odom_from_base}
        events.append((time, partial(recorder.transforms, "/tf", parent_from_child=poses)))
    if corrected_path:
        path = {time: track.map_from_base(time) for time in track.times if time <= track.closure_time}
        events.append((track.closure_time, partial(recorder.corrected_path, map_from_base_at=path)))
    return events


def _room_containing(layout: Layout, position: Array) -> str | None:
    return next((name for name, room in layout.rooms.items() if shapely.contains_xy(room.shape, *position)), None)


def _as_driven(truth: Layout, path: Array, track: Track, visited: frozenset[str]) -> Layout:
    line = shapely.LineString(track.true_poses[:, :2])
    return replace(
        truth,
        rooms={name: replace(room, partial=name not in visited) for name, room in truth.rooms.items()},
        doors=tuple(replace(door, crossed=line.intersects(shapely.LineString(door.ends))) for door in truth.doors),
        paths=(path,),
    )
