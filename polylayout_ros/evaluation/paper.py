"""The metrics of section 4.3 of the PolyLayout paper, for which all the rooms of a scene are one shape."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import shapely

from polylayout_ros.evaluation.plans import NEAR, Samples, cell_centres
from polylayout_ros.export.mesh import floor_triangles
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.layout import Room, outward_normals

CHAMFER_POINTS = 1000
RENDER_WIDTH = 80  # Depth and normals are smooth, so a coarse image gives the same means.
NORMAL_TOLERANCE_RAD = np.radians(10)


def shape_scores(found: Sequence[Room], true: Sequence[Room]) -> Samples:
    recalled = [[bool(found) and _is_recalled(wall, room, found) for wall in room.walls] for room in true]
    both_ways = (float(_distance(_surface_points(a), b).mean()) for a, b in ((found, true), (true, found)))
    return {
        "paper_iou": [_volume_iou(found, true)],
        "chamfer": [sum(both_ways)] if found else [],
        "paper_wall_recall": [hit for room in recalled for hit in room],
        "paper_room_recall": [all(room) for room in recalled],
    }


def pixel_scores(found: Sequence[Room], true: Sequence[Room], frames: Sequence[Frame]) -> Samples:
    scores: Samples = {"depth_rmse": [], "normal_recall": []}
    for frame in frames if found else ():
        camera = frame.camera.resized(RENDER_WIDTH, round(RENDER_WIDTH * frame.camera.height / frame.camera.width))
        rays = camera.pixel_rays().reshape(-1, 3) @ frame.world_from_camera[:3, :3].T
        (depth, normal), (true_depth, true_normal) = (
            _render(rooms, frame.world_from_camera[:3, 3], rays) for rooms in (found, true)
        )
        if (both := np.isfinite(depth) & np.isfinite(true_depth)).any():
            scores["depth_rmse"].append(np.sqrt(np.mean((depth[both] - true_depth[both]) ** 2)))
            scores["normal_recall"].append(np.mean((normal * true_normal).sum(1)[both] > np.cos(NORMAL_TOLERANCE_RAD)))
    return scores


def _volume_iou(a: Sequence[Room], b: Sequence[Room]) -> float:
    """Exact: between any two heights at which a room starts or ends, the section is constant."""
    both = either = 0.0
    for low, high in pairwise(sorted({z for room in (*a, *b) for z in (room.floor_z, room.ceiling_z)})):
        first, second = (
            shapely.union_all([room.shape for room in rooms if room.floor_z <= low < room.ceiling_z])
            for rooms in (a, b)
        )
        both += first.intersection(second).area * (high - low)
        either += first.union(second).area * (high - low)
    return both / either


def _is_recalled(wall: Array, room: Room, found: Sequence[Room]) -> bool:
    xy, z = cell_centres(*wall), cell_centres(*np.array([[room.floor_z], [room.ceiling_z]]))
    points = np.dstack(np.broadcast_arrays(xy[:, :1], xy[:, 1:], z.T))
    return bool(np.mean(_distance(points.reshape(-1, 3), found) < NEAR) > 0.9)


def _distance(points: Array, rooms: Sequence[Room]) -> Array:
    """From points (N, 3) to the nearest floor, ceiling or wall."""
    distances = []
    for room in rooms:
        to_wall = shapely.distance(shapely.points(points[:, :2]), room.shape.boundary)
        above = np.maximum(room.floor_z - points[:, 2], points[:, 2] - room.ceiling_z)  # Negative between the two.
        beside = to_wall * ~shapely.contains_xy(room.shape, *points.T[:2])
        distances += [np.hypot(to_wall, above.clip(0)), np.hypot(beside, above)]
    return np.min(distances, axis=0)


def _surface_points(rooms: Sequence[Room]) -> Array:
    triangles = []
    for room in rooms:
        floor, up = floor_triangles(room), np.array([0, 0, room.ceiling_z - room.floor_z])
        start, end = np.pad(room.walls, ((0, 0), (0, 0), (0, 1)), constant_values=room.floor_z).transpose(1, 0, 2)
        triangles += [
            floor,
            floor + up,
            np.stack([start, end, end + up], 1),
            np.stack([start, end + up, start + up], 1),
        ]
    corners = np.concatenate(triangles)
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    random = np.random.default_rng(0)
    chosen = corners[random.choice(len(corners), CHAMFER_POINTS, p=area / area.sum())]
    return (random.dirichlet(np.ones(3), CHAMFER_POINTS)[..., None] * chosen).sum(1)


def _render(rooms: Sequence[Room], origin: Array, rays: Array) -> tuple[Array, Array]:
    """Depth (N,) and outward normal (N, 3) of the first face, at any angle, that each ray meets from inside."""
    depths, normals = [], []
    with np.errstate(divide="ignore", invalid="ignore"):
        for room in rooms:
            start, span = room.walls[:, 0] - origin[:2], room.walls[:, 1] - room.walls[:, 0]
            outward = outward_normals(room.walls)
            leaving = outward @ rays[:, :2].T
            depth = (outward * start).sum(1)[:, None] / leaving
            along = (depth * (span @ rays[:, :2].T) - (span * start).sum(1)[:, None]) / (span**2).sum(1)[:, None]
            z = origin[2] + depth * rays[:, 2]
            on_wall = (leaving > 0) & (along >= 0) & (along <= 1) & (z >= room.floor_z) & (z <= room.ceiling_z)
            depths.append(np.where(on_wall & (depth > 0), depth, np.inf))
            normals += list(np.pad(outward / np.linalg.norm(outward, axis=1, keepdims=True), ((0, 0), (0, 1))))
            for height, sign in ((room.floor_z, -1), (room.ceiling_z, 1)):
                depth = (height - origin[2]) / rays[:, 2]
                inside = shapely.contains_xy(room.shape, *(origin[:2] + depth[:, None] * rays[:, :2]).T)
                depths.append(np.where(inside & (depth > 0) & (sign * rays[:, 2] > 0), depth, np.inf)[None])
                normals.append(np.array([0, 0, sign]))
    every = np.concatenate(depths)
    return every.min(0), np.array(normals)[every.argmin(0)]
