"""Records to ROS messages and back. rclpy turns ints and NumPy scalars into garbage, hence each float()."""

import array

import numpy as np
from geometry_msgs.msg import Point, Point32, Polygon, Pose, Quaternion
from nav_msgs.msg import OccupancyGrid, Path
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header

from polylayout_ros import msg
from polylayout_ros.cache import Cache
from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.laser import Laser
from polylayout_ros.floorplan.walls import floor_height
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Door, Layout, Obstacle, Partition, Room, WallQuality, Window
from polylayout_ros.sources.stream import stamp_of


def point(x: float, y: float, z: float) -> Point:
    return Point(x=float(x), y=float(y), z=float(z))


def planar_pose(x: float, y: float, z: float, yaw: float = 0.0) -> Pose:
    return Pose(position=point(x, y, z), orientation=Quaternion(z=float(np.sin(yaw / 2)), w=float(np.cos(yaw / 2))))


def grid_message(grid: Grid, header: Header, floor_z: float) -> OccupancyGrid:
    message = OccupancyGrid(header=header, data=array.array("b", grid.cells.tobytes()))
    message.info.map_load_time = header.stamp
    message.info.resolution = float(grid.resolution)
    message.info.height, message.info.width = grid.cells.shape
    message.info.origin = planar_pose(*grid.origin, floor_z)
    return message


def scan_message(scan: Laser, header: Header) -> LaserScan:
    return LaserScan(
        header=header,
        angle_min=float(scan.angles[0]),
        angle_max=float(scan.angles[-1]),
        angle_increment=float(scan.angles[1] - scan.angles[0]),
        range_max=float(scan.range_max),
        ranges=array.array("f", scan.ranges.tolist()),
    )


def image_message(rgb: Array, header: Header) -> Image:
    height, width, _ = rgb.shape
    data = array.array("B", rgb.tobytes())
    return Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def layout_message(layout: Layout, header: Header, storey: int, cache: Cache | None = None) -> msg.Layout:
    cache = cache or Cache()
    view, storeys = layout.next_view, {each.storey for each in layout.obstacles + layout.keepouts}
    floors = {each: floor_height(layout, each) for each in storeys}
    return msg.Layout(
        header=header,
        storey=int(storey),
        rooms=[cache(_room, room_id, room) for room_id, room in layout.rooms.items()],
        doors=[cache(_door, door, layout.rooms[door.rooms[0]].floor_z) for door in layout.doors],
        windows=[cache(_window, window, layout.rooms[window.room].floor_z) for window in layout.windows],
        partitions=[cache(_partition, each, layout.rooms[each.room].floor_z) for each in layout.partitions],
        obstacles=[cache(_obstacle, each, floors[each.storey]) for each in layout.obstacles],
        keepouts=[cache(_obstacle, each, floors[each.storey]) for each in layout.keepouts],
        next_view=[planar_pose(view.x, view.y, layout.rooms[view.room].floor_z, view.yaw)] if view else [],
    )


def grid_from(message: OccupancyGrid) -> tuple[Grid, Array]:
    """A grid whose corner is at zero, and the pose (4, 4) of that corner in the header's frame."""
    info = message.info
    if not (len(message.data) == info.width * info.height > 0 and 0 < info.resolution < np.inf):
        raise InputError(f"{len(message.data)} cells for {info.width} x {info.height} at {info.resolution} m")
    cells = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    return Grid(cells, (0.0, 0.0), info.resolution), _matrices([info.origin])[0]


def trajectory_from(path: Path) -> tuple[Array, Array]:
    """The stamps (N,) of a path in seconds, in order, and its poses (N, 4, 4)."""
    stamps = np.array([stamp_of(pose) for pose in path.poses])
    order = stamps.argsort()
    return stamps[order], _matrices([pose.pose for pose in path.poses])[order]


def _matrices(poses: list[Pose]) -> Array:
    positions = np.array([[pose.position.x, pose.position.y, pose.position.z] for pose in poses])
    quaternions = np.array([[q.x, q.y, q.z, q.w] for q in (pose.orientation for pose in poses)])
    if not (np.isfinite(positions).all() and np.allclose(np.linalg.norm(quaternions, axis=1), 1, atol=0.01)):
        raise InputError("a pose is not finite, or its quaternion is not of unit length")
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = Rotation.from_quat(quaternions).as_matrix(), positions
    return matrices


def _room(room_id: str, room: Room) -> msg.Room:
    qualities = room.quality or [WallQuality(0.0, 1.0)] * len(room.walls)
    return msg.Room(
        id=room_id,
        name=room.name or "",
        storey=int(room.storey),
        floor_z=float(room.floor_z),
        ceiling_z=float(room.ceiling_z),
        ceiling_seen=bool(room.ceiling_seen),
        outline=_polygon(room.polygon, room.floor_z),
        holes=[_polygon(hole, room.floor_z) for hole in room.holes],
        walls=[_wall(ends, quality, room.floor_z) for ends, quality in zip(room.walls, qualities, strict=True)],
    )


def _wall(ends: Array, quality: WallQuality, floor_z: float) -> msg.Wall:
    return msg.Wall(
        ends=_ends(ends, floor_z),
        sigma=float(quality.sigma),
        seen=float(quality.seen),
        contradicted=bool(quality.contradicted),
        given=bool(quality.given),
    )


def _door(door: Door, floor_z: float) -> msg.Door:
    return msg.Door(
        id=door.id or "",
        rooms=[room_id or "" for room_id in door.rooms],
        ends=_ends(door.ends, floor_z),
        height=float(door.height),
        open=bool(door.open),
        crossed=bool(door.crossed),
        given=bool(door.given),
    )


def _window(window: Window, floor_z: float) -> msg.Window:
    return msg.Window(room=window.room, ends=_ends(window.ends, floor_z + window.sill), height=float(window.height))


def _partition(partition: Partition, floor_z: float) -> msg.Partition:
    return msg.Partition(room=partition.room, ends=_ends(partition.ends, floor_z), thickness=float(partition.thickness))


def _obstacle(obstacle: Obstacle, floor_z: float) -> msg.Obstacle:
    return msg.Obstacle(storey=int(obstacle.storey), outline=_polygon(obstacle.polygon, floor_z))


def _ends(ends: Array, z: float) -> list[Point]:
    return [point(x, y, z) for x, y in ends]


def _polygon(ring: Array, z: float) -> Polygon:
    return Polygon(points=[Point32(x=float(x), y=float(y), z=float(z)) for x, y in ring])
