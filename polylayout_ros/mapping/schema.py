"""What a saved map holds, apart from the classes that hold it in memory.

Any change here is a new format: raise FORMAT, and add a step in migrations.py. Lengths are metres in the plan frame.
Shapes: N rows of the trajectory, K poses, C columns of a scan and F of a floor scan, H headrooms, W walls,
P points along them, M sensors, T delays.
"""

from typing import Annotated

import shapely
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from polylayout_ros.geometry.arrays import Array

FORMAT = 6
C, F, H, T = 64, 128, 5, 21


def shaped(*shape: int | None) -> AfterValidator:
    """None stands for any length."""

    def check(array: Array) -> Array:
        if array.ndim != len(shape) or any(size not in (None, n) for size, n in zip(shape, array.shape, strict=True)):
            raise ValueError(f"an array has the shape {array.shape}")
        return array

    return AfterValidator(check)


Vector = Annotated[Array, shaped(None)]


class Entry(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")


class SavedFloorScan(Entry):
    level_from_camera: Annotated[Array, shaped(3, 3)]
    azimuth: Annotated[Array, shaped(F)]
    first: Annotated[Array, shaped(F)]
    lowest: Annotated[Array, shaped(F)]
    end: Annotated[Array, shaped(H, F)]
    behind: Annotated[Array, shaped(H, F)]
    sigma: Annotated[Array, shaped(H, F)]
    ending: Annotated[Array, shaped(H, F)]


class SavedKeyframe(Entry):
    intrinsics: Annotated[Array, shaped(4)]
    rays: Annotated[Array, shaped(5, C, 3)]
    log_distance: Annotated[Array, shaped(3, C)]
    precision: Annotated[Array, shaped(5, C)]
    normal: Annotated[Array, shaped(C, 3)]
    segments: Annotated[Array, shaped(None, 2, 2)]
    seen: Annotated[Array, shaped(5, None, None)]
    maps: tuple[Annotated[Array, shaped(None, None, None)], ...]
    camera_from_upright: Annotated[Array, shaped(4, 4)]
    label: str | None
    sensor: str | None
    floor_z: float | None
    motion: Annotated[Array, shaped(T, 6)]
    floor_scan: SavedFloorScan | None


class SavedWallEvidence(Entry):
    """Each array has P rows."""

    wall: Vector
    points: Annotated[Array, shaped(None, 2)]
    seen: Vector
    doorway: Vector
    closed_door: Vector
    door_top: Vector
    window: Annotated[Array, shaped(None, 3)]
    witnesses: Vector
    seen_floor: shapely.Geometry
    measured: Vector


class SavedPlacedScan(SavedFloorScan):
    plan_from_camera: Annotated[Array, shaped(4, 4)]
    mount: int
    floor_z: float | None
    row: int
    earlier_rows: tuple[int, ...]
    stamp: float | None
    motion: Annotated[Array, shaped(T, 6)]


class SavedRoom(Entry):
    room_from_plan: Annotated[Array, shaped(3, 3)]
    outline: tuple[Vector, ...] = Field(min_length=1)
    floor_z: float
    ceiling_z: float
    information: Annotated[Array, shaped(3)]
    wall_sigma: Vector
    wall_evidence: SavedWallEvidence
    columns: dict[int, Annotated[Array, shaped(C)]]  # By keyframe.
    storey: int
    label: str | None
    name: str | None
    frozen: bool
    slanted: tuple[Annotated[Array, shaped(None, 2)], ...]  # If there are any, these rings stand for `outline`.
    partitions: Annotated[Array, shaped(None, 2, 2)]


class SavedDoor(Entry):
    storey: int
    rooms: tuple[str, str | None]
    middle: Annotated[Array, shaped(2)]


class SavedCorrection(Entry):
    kind: str  # The name of one of corrections.correction.Kind.
    storey: int
    points: Annotated[Array, shaped(None, 2)]  # Lengths are `scale` times the plan's.
    area: shapely.Geometry
    room: str | None
    name: str | None
    heights: tuple[float, float]
    is_open: bool
    id: int


class SavedMap(Entry):
    # Stamp, x, y, z, yaw, storey or a negative mark, whether it is joined to the last row, and its number.
    trajectory: Annotated[Array, shaped(None, 8)]
    storey: int
    storey_heights: list[float]
    poses: Annotated[Array, shaped(None, 4, 4)]  # (K, 4, 4) plan_from_camera.
    pose_rows: Vector  # (K,) numbers of rows of the trajectory, or -1.
    pose_storeys: Vector  # (K,), or -1.
    keyframes: dict[int, SavedKeyframe]  # By their index in `poses`.
    unsolved: list[int]
    rooms: dict[str, SavedRoom]
    rooms_made: int
    sensors: list[str | None]
    mounts: Annotated[Array, shaped(None, 6)]  # (M, 6) pitch, roll, height, yaw, delay, and the focal scale's log.
    mount_sigmas: Annotated[Array, shaped(None, 6)]
    setups: dict[str, Annotated[Array, shaped(14)]]  # By sensor: base_from_camera (3, 4), focal length, known delay.
    world_from_plan: Annotated[Array, shaped(4, 4)]
    scale: float = Field(gt=0)
    floor_scans: dict[int, SavedPlacedScan]  # By their index in `poses`, oldest first.
    doors: list[SavedDoor]  # In the order of their ids.
    outdated: list[int]
    corrections: list[SavedCorrection]
    corrections_made: int

    @model_validator(mode="after")
    def _references_hold(self) -> "SavedMap":
        named = {*self.unsolved, *(number for room in self.rooms.values() for number in room.columns)}
        if not (
            named <= self.keyframes.keys() <= set(range(len(self.poses)))
            and {*self.floor_scans, *self.outdated} <= set(range(len(self.poses)))
            and len(self.poses) == len(self.pose_rows) == len(self.pose_storeys)
            and {keyframe.sensor for keyframe in self.keyframes.values()} <= set(self.sensors)
            and len(self.sensors) == len(self.mounts) == len(self.mount_sigmas)
        ):
            raise ValueError("its rooms, keyframes, poses and sensors do not match")
        return self
