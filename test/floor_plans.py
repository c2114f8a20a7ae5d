"""Two rooms with a known answer, and a grid read the way Nav2 reads it."""

import numpy as np
from scipy import ndimage

from polylayout_ros.geometry.layout import Door, Layout, Room
from polylayout_ros.geometry.poses import yaw_rotation

ROBOT_RADIUS = 0.22


def turned(points, yaw_deg):
    return np.array(points, float) @ yaw_rotation(np.radians(yaw_deg))[:2, :2].T


def box_room(x0, y0, x1, y1, yaw_deg=0, **fields):
    polygon = turned([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], yaw_deg)
    return Room(polygon, **{"floor_z": 0.0, "ceiling_z": 2.5, **fields})


def driven(points, yaw_deg=0, z=0.0):
    return np.column_stack([turned(points, yaw_deg), np.full(len(points), z)])


def two_rooms(yaw_deg=0, wall=0.12, door_width=0.8, paths=(), **door_fields):
    """Rooms "a" and "b", 4 x 3 m and centred on (2, 1.5) and about (6, 1.5), with a door of that width if any."""
    rooms = {"a": box_room(0, 0, 4, 3, yaw_deg), "b": box_room(4 + wall, 0, 8 + wall, 3, yaw_deg)}
    ends = turned([[4 + wall / 2, 1.5 - door_width / 2], [4 + wall / 2, 1.5 + door_width / 2]], yaw_deg)
    doors = (Door(("a", "b"), ends, **door_fields),) if door_width else ()
    return Layout(rooms, doors, paths=tuple(driven(path, yaw_deg) for path in paths))


def index(grid, point):
    column, row = np.floor((np.array(point) - grid.origin) / grid.resolution).astype(int)
    return row, column


def value_at(grid, point):
    return grid.cells[index(grid, point)]


def centres(grid, mask):
    return (np.argwhere(mask)[:, ::-1] + 0.5) * grid.resolution + grid.origin


def flooded(grid, point):
    """The cells that an 8-connected fill reaches when only occupied cells stop it."""
    labels, _ = ndimage.label(grid.cells != 100, np.ones((3, 3)))
    return labels == labels[index(grid, point)]


def reachable(grid, point):
    """The cells that a planner reaches: free, and outside the inscribed radius of every lethal cell."""
    clear = ndimage.distance_transform_edt(grid.cells != 100) * grid.resolution > ROBOT_RADIUS
    labels, _ = ndimage.label(clear & (grid.cells == 0))
    return (labels == labels[index(grid, point)]) & (labels > 0)


def leads(grid, start, end):
    return reachable(grid, start)[index(grid, end)]
