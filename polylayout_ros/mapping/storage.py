"""A map state to and from the bytes of a saved map: a zip of NumPy arrays, and one JSON document that names them.

Nothing in it is executed.
"""

import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from polylayout_ros.corrections.correction import Correction, Kind
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.floor_scan import PlacedScan
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.mapping.migrations import MIGRATIONS
from polylayout_ros.mapping.schema import (
    FORMAT,
    SavedCorrection,
    SavedDoor,
    SavedFloorScan,
    SavedKeyframe,
    SavedMap,
    SavedPlacedScan,
    SavedRoom,
    SavedWallEvidence,
)
from polylayout_ros.mapping.state import KnownDoor, MappedRoom, MapState
from polylayout_ros.mapping.tracking.keyframes import Keyframe
from polylayout_ros.mapping.tracking.pose_history import PoseHistory
from polylayout_ros.mapping.tracking.trajectory import Trajectory
from polylayout_ros.perception.evidence import Evidence, FloorScan, Scan
from polylayout_ros.rooms.wall_evidence import WallEvidence
from polylayout_ros.solver.sharing import SolvedRoom


def encode_map(state: MapState) -> bytes:
    # Arrays of a type are stored end to end, since thousands of small members make a zip slow.
    arrays: dict[str, list[Array]] = {}
    used: dict[str, int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            kind = value.dtype.name
            arrays.setdefault(kind, []).append(value.ravel())
            used[kind] = used.get(kind, 0) + value.size
            return {"$array": kind, "start": used[kind] - value.size, "shape": value.shape}
        return {"$wkb": value.wkb_hex} if isinstance(value, shapely.Geometry) else dict(value)

    document = json.dumps(_saved_map(state), default=plain).encode()
    members: dict[str, Any] = {kind: np.concatenate(parts) for kind, parts in arrays.items()}
    buffer = io.BytesIO()
    np.savez(buffer, format=FORMAT, document=np.frombuffer(document, np.uint8), **members)
    return buffer.getvalue()


def decode_map(content: bytes, path: Path) -> MapState:
    """A saved map of any released format. Raises InputError, which names the path, for anything else."""
    try:
        return _state(_decoded(content, path))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged zip raises errors of many kinds, and their texts mislead.
        raise InputError(f"{path} is damaged, or is not a saved map") from error


def _decoded(content: bytes, path: Path) -> SavedMap:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # Each member is read whole, which checks its CRC, before NumPy believes its header.
        members = {name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()}
    if (version := int(members["format"])) > FORMAT:
        raise InputError(f"{path} has format {version}, but this release reads up to {FORMAT}: upgrade")

    def rich(entry: dict[str, Any]) -> Any:
        if "$array" in entry:
            start, shape = entry["start"], entry["shape"]
            return members[entry["$array"]][start : start + int(np.prod(shape))].reshape(shape).copy()
        return shapely.from_wkb(entry["$wkb"]) if "$wkb" in entry else entry

    document = json.loads(members["document"].tobytes(), object_hook=rich)
    for older in range(version, FORMAT):
        document = MIGRATIONS[older](document)
    return SavedMap.model_validate(document)


def _saved_map(state: MapState) -> SavedMap:
    history = state.history
    return SavedMap(
        trajectory=history.trajectory.rows,
        storey=history.storey,
        storey_heights=history.storey_heights,
        poses=history.poses,
        pose_rows=history.rows,
        pose_storeys=history.storeys,
        keyframes={number: _saved_keyframe(keyframe) for number, keyframe in state.keyframes.items()},
        unsolved=sorted(state.unsolved),
        rooms={room_id: _saved_room(room) for room_id, room in state.rooms.items()},
        rooms_made=state.rooms_made,
        sensors=state.sensors,
        mounts=state.mounts,
        mount_sigmas=state.mount_sigmas,
        setups=state.setups,
        world_from_plan=state.world_from_plan,
        scale=state.scale,
        floor_scans={number: _saved_placed_scan(scan) for number, scan in state.floor_scans.items()},
        doors=[SavedDoor(**door._asdict()) for door in state.doors],
        outdated=sorted(state.outdated),
        corrections=[SavedCorrection(**vars(each) | {"kind": each.kind.name}) for each in state.corrections],
        corrections_made=state.corrections_made,
    )


def _state(saved: SavedMap) -> MapState:
    state = MapState(
        PoseHistory(
            Trajectory(saved.trajectory),
            saved.storey,
            saved.storey_heights,
            saved.poses,
            saved.pose_rows,
            saved.pose_storeys,
        ),
        {number: _keyframe(keyframe) for number, keyframe in saved.keyframes.items()},
        {room_id: _room(room) for room_id, room in saved.rooms.items()},
        set(saved.unsolved),
        saved.rooms_made,
        saved.sensors,
        saved.mounts,
        saved.mount_sigmas,
        saved.setups,
        saved.world_from_plan,
        saved.scale,
        {number: _placed_scan(scan) for number, scan in saved.floor_scans.items()},
        tuple(KnownDoor(door.storey, door.rooms, door.middle) for door in saved.doors),
        set(saved.outdated),
        tuple(Correction(Kind[each.kind], **each.model_dump(exclude={"kind"})) for each in saved.corrections),
        saved.corrections_made,
    )
    # Format 1 let in evidence that is not finite, which would fail every solve near it.
    state.forget({number for number, keyframe in state.keyframes.items() if not keyframe.evidence.is_finite})
    return state


def _saved_keyframe(keyframe: Keyframe) -> SavedKeyframe:
    evidence, scan = keyframe.evidence, keyframe.evidence.scan
    return SavedKeyframe(
        intrinsics=evidence.intrinsics,
        rays=scan.rays,
        log_distance=scan.log_distance,
        precision=scan.precision,
        normal=scan.normal,
        segments=evidence.segments,
        seen=evidence.seen,
        maps=evidence.maps,
        camera_from_upright=keyframe.camera_from_upright,
        label=keyframe.label,
        sensor=keyframe.sensor,
        floor_z=keyframe.floor_z,
        motion=keyframe.motion,
        floor_scan=keyframe.floor_scan and SavedFloorScan(**vars(keyframe.floor_scan)),
    )


def _keyframe(saved: SavedKeyframe) -> Keyframe:
    scan = Scan(saved.rays, saved.log_distance, saved.precision, saved.normal)
    evidence = Evidence(saved.intrinsics, scan, saved.segments, saved.seen, saved.maps)
    floor_scan = None if saved.floor_scan is None else _floor_scan(saved.floor_scan)
    return Keyframe(
        evidence, saved.camera_from_upright, saved.label, saved.sensor, saved.floor_z, saved.motion, floor_scan
    )


def _saved_placed_scan(placed: PlacedScan) -> SavedPlacedScan:
    return SavedPlacedScan(
        **vars(placed.scan),
        plan_from_camera=placed.plan_from_camera,
        mount=placed.mount,
        floor_z=placed.floor_z,
        row=placed.row,
        earlier_rows=placed.earlier_rows,
        stamp=placed.stamp,
        motion=placed.motion,
    )


def _floor_scan(saved: SavedFloorScan) -> FloorScan:
    return FloorScan(**{field.name: getattr(saved, field.name) for field in fields(FloorScan)})


def _placed_scan(saved: SavedPlacedScan) -> PlacedScan:
    scan = _floor_scan(saved)
    return PlacedScan(
        scan,
        saved.plan_from_camera,
        saved.mount,
        saved.floor_z,
        saved.row,
        saved.stamp,
        saved.motion,
        saved.earlier_rows,
    )


def _saved_room(room: MappedRoom) -> SavedRoom:
    prism, walls = room.solved.prism, room.wall_evidence
    return SavedRoom(
        room_from_plan=prism.room_from_plan,
        outline=prism.outline,
        floor_z=prism.floor_z,
        ceiling_z=prism.ceiling_z,
        information=room.solved.information,
        wall_sigma=room.solved.wall_sigma,
        wall_evidence=SavedWallEvidence(
            wall=walls.wall,
            points=walls.points,
            seen=walls.seen,
            doorway=walls.doorway,
            closed_door=walls.closed_door,
            door_top=walls.door_top,
            window=walls.window,
            witnesses=walls.witnesses,
            seen_floor=walls.seen_floor,
            measured=walls.measured,
        ),
        columns=room.columns,
        storey=room.storey,
        label=room.label,
        name=room.name,
        frozen=room.frozen,
        slanted=prism.slanted,
        partitions=room.partitions,
    )


def _room(saved: SavedRoom) -> MappedRoom:
    prism = Prism(saved.room_from_plan, saved.outline, saved.floor_z, saved.ceiling_z, saved.slanted)
    walls = saved.wall_evidence
    return MappedRoom(
        SolvedRoom(prism, saved.wall_sigma, saved.information),
        WallEvidence(
            walls.wall,
            walls.points,
            walls.seen,
            walls.doorway,
            walls.closed_door,
            walls.door_top,
            walls.window,
            walls.witnesses,
            walls.seen_floor,
            walls.measured,
        ),
        columns=saved.columns,
        storey=saved.storey,
        label=saved.label,
        name=saved.name,
        frozen=saved.frozen,
        partitions=saved.partitions,
    )
