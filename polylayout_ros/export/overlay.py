"""The layout drawn over a camera's image, without the edges that walls hide."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.export.mesh import Wall, room_walls
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.layout import Door, Layout
from polylayout_ros.geometry.poses import transform

WALL_RGB, GUESS_RGB, DOOR_RGB, WINDOW_RGB = (40, 230, 90), (190, 190, 190), (255, 150, 30), (50, 170, 255)
NEAR_M = 0.02
SAMPLES = 96  # Along each edge, for the test of what is hidden.
SUBPIXEL_BITS = 4
TOP_EDGE = 1  # Of the four that join the corners of a wall's outline.


def draw_overlay(image: Array, camera: Camera, plan_from_camera: Array, layout: Layout) -> Array:
    """A copy of the RGB image, which may be a scaled one of `camera`'s, with the layout's edges on it."""
    canvas = np.array(image, order="C")
    camera = camera.resized(canvas.shape[1], canvas.shape[0])
    walls, edges, colours = _storey_edges(layout, _storey_at(layout, plan_from_camera[2, 3]))
    if not walls:
        return canvas
    in_view, points = _sample_in_view(transform(np.linalg.inv(plan_from_camera), edges), camera)
    visible = _visible(transform(plan_from_camera, points), plan_from_camera[:3, 3], walls)
    pixels = np.round(camera.project(points) * 2**SUBPIXEL_BITS).astype(int)
    thickness = max(1, round(max(canvas.shape[:2]) / 320))
    for colour, line, shown in zip(colours[in_view].tolist(), pixels, visible, strict=True):
        for first, after in np.flatnonzero(np.diff(shown, prepend=False, append=False)).reshape(-1, 2):
            if after - first > 1:
                start, end = line[[first, after - 1]].tolist()
                cv2.line(canvas, start, end, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    return canvas


def write_image(path: Path, image: Array) -> None:
    """Save RGB bytes as a PNG or JPEG."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: a picture must be a .png or .jpg file")
    write_atomically(path, cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes())


def _storey_at(layout: Layout, camera_z: float) -> int | None:
    rooms = layout.rooms.values()
    nearest = min(rooms, key=lambda room: max(room.floor_z - camera_z, camera_z - room.ceiling_z), default=None)
    return None if nearest is None else nearest.storey


@lru_cache(1)  # Many images are drawn with one layout.
def _storey_edges(layout: Layout, storey: int | None) -> tuple[list[Wall], Array, Array]:
    """A storey's walls, their edges (E, 2, 3) and the edges' colours (E, 3)."""
    walls, outlines, colours = [], [], list[list[tuple[int, int, int]]]()
    for room_id, room in layout.rooms.items():
        if room.storey != storey:
            continue
        for index, wall in enumerate(room_walls(layout, room_id)):
            walls.append(wall)
            outlines += [wall.outline(), *map(wall.outline, wall.openings)]
            colours.append([WALL_RGB if not room.quality or room.quality[index].is_known else GUESS_RGB] * 4)
            if not room.ceiling_seen:
                colours[-1][TOP_EDGE] = GUESS_RGB
            colours += [[DOOR_RGB if isinstance(gap.source, Door) else WINDOW_RGB] * 4 for gap in wall.openings]
    # Openings go last, so that they are drawn over the floor line.
    order = np.argsort([sides[0] in (DOOR_RGB, WINDOW_RGB) for sides in colours], kind="stable")
    edges = np.reshape(outlines, (-1, 4, 3))[order][:, [0, 1, 1, 2, 2, 3, 3, 0]].reshape(-1, 2, 3)
    return walls, edges, np.reshape(colours, (-1, 4, 3))[order].reshape(-1, 3)


def _sample_in_view(edges: Array, camera: Camera) -> tuple[Array, Array]:
    """Which edges (E, 2, 3) cross the view, and points (V, SAMPLES, 3) on those, evenly spaced in the image."""
    (left, top, _), (right, bottom, _) = camera.rays(np.array([[-1, -1], [camera.width, camera.height]]))
    planes = np.array([[1, 0, -left], [-1, 0, right], [0, 1, -top], [0, -1, bottom], [0, 0, 1]])
    start, end = np.moveaxis(edges @ planes.T - [0, 0, 0, 0, NEAR_M], 1, 0)  # Positive inside each plane.
    crossing = start / np.where(start == end, 1, start - end)
    enter, leave = np.where(start < 0, crossing, 0).max(axis=1), np.where(end < 0, crossing, 1).min(axis=1)
    in_view = (enter < leave) & ~((start < 0) & (end < 0)).any(axis=1)
    shares = np.column_stack([enter, leave])[in_view, :, None]
    clipped = edges[in_view, :1] * (1 - shares) + edges[in_view, 1:] * shares
    weights = np.linspace([1, 0], [0, 1], SAMPLES) / clipped[:, None, :, 2]
    return in_view, weights @ clipped / weights.sum(axis=-1, keepdims=True)


def _visible(points: Array, eye: Array, walls: list[Wall]) -> Array:
    """Whether the line from the eye to each point (..., 3) leaves rooms only through open doors."""
    rays = (points - eye).reshape(-1, 3)
    alive = np.arange(len(rays))
    # The walls that look widest go first, as they leave the fewest rays to test.
    ends = np.array([wall.ends for wall in walls]) @ [1, 1j] - complex(*eye[:2])
    for wall in (walls[index] for index in np.argsort(-np.angle(ends[:, 1] * ends[:, 0].conj()))):
        offset, inward, direction = eye[:2] - wall.ends[0], wall.inward, wall.direction
        clearance = offset @ inward
        if clearance <= 0:
            continue
        approach = -rays[alive, :2] @ inward
        beyond = np.flatnonzero(approach > clearance + 0.01)
        hits = rays[alive[beyond]] * (clearance / approach[beyond, None])
        along, z = (offset + hits[:, :2]) @ direction, eye[2] + hits[:, 2]
        blocked = (along >= 0) & (along <= wall.length)
        for gap in wall.openings:
            if isinstance(gap.source, Door) and gap.source.open:
                blocked &= ~((along > gap.start) & (along < gap.end) & (z < gap.top))
        alive = np.delete(alive, beyond[blocked])
    visible = np.zeros(len(rays), bool)
    visible[alive] = True
    return visible.reshape(points.shape[:-1])
