"""The layout and its cameras in an Open3D window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.export.mesh import room_walls
from polylayout_ros.export.models import COLOURS, room_surfaces
from polylayout_ros.export.overlay import DOOR_RGB, GUESS_RGB, TOP_EDGE, WINDOW_RGB, write_image
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.layout import Door, Layout
from polylayout_ros.geometry.poses import transform

EDGE_RGB, CAMERA_RGB, PATH_RGB = (60, 66, 74), (200, 40, 50), (120, 90, 210)
CAMERA_DEPTH = 0.25
LOOP = [[0, 1], [1, 2], [2, 3], [3, 0]]


def show(layout: Layout, cameras: Sequence[tuple[Camera, Array]], screenshot: Path | None = None) -> None:
    """`cameras` pairs each camera with its plan_from_camera. With `screenshot`, save a picture and return."""
    open3d = _import_open3d()
    window = open3d.visualization.Visualizer()
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if not window.create_window("polylayout", 1280, 800, visible=screenshot is None):
            raise InputError("cannot open a window; run on a desktop, or use `xvfb-run` with --screenshot")
    # Open3D draws in float32, which is too coarse far from the origin.
    centre = np.append(np.concatenate([room.polygon for room in layout.rooms.values()]).mean(axis=0), 0)
    for geometry in (*_meshes(open3d, layout), _line_set(open3d, _segments(layout, cameras))):
        window.add_geometry(geometry.translate(-centre))
    control = window.get_view_control()
    control.set_up([0, 0, 1])
    control.set_front([0.25, -0.6, 0.9])
    control.set_zoom(0.48)
    if screenshot is None:
        window.run()
    else:
        write_image(screenshot, (255 * np.asarray(window.capture_screen_float_buffer(True))).astype(np.uint8))
    window.destroy_window()


def _import_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise InputError(f"the 3D view needs Open3D ({error}); run `pip install open3d`") from None
    return open3d


def _meshes(open3d: Any, layout: Layout) -> list[Any]:
    """Faces look into their room and their backs are not drawn, so the near walls never block the view."""
    meshes = []
    for _, part, triangles in room_surfaces(layout):
        vertices = open3d.utility.Vector3dVector(triangles.reshape(-1, 3))
        faces = open3d.utility.Vector3iVector(np.arange(3 * len(triangles), dtype=np.int32).reshape(-1, 3))
        mesh = open3d.geometry.TriangleMesh(vertices, faces).compute_vertex_normals()
        meshes.append(mesh.paint_uniform_color(np.divide(COLOURS[part][:3], 255)))
    return meshes


def _segments(layout: Layout, cameras: Sequence[tuple[Camera, Array]]) -> list[tuple[Array, tuple[int, int, int]]]:
    """Groups of segments (N, 2, 3), each with its colour."""
    groups = [(np.stack([path[:-1], path[1:]], axis=1) + np.array([0, 0, 0.02]), PATH_RGB) for path in layout.paths]
    for room, wall in ((room, wall) for key, room in layout.rooms.items() for wall in room_walls(layout, key)):
        edges = wall.outline()[LOOP]
        groups.append((np.delete(edges, TOP_EDGE, axis=0), EDGE_RGB))
        groups.append((edges[[TOP_EDGE]], EDGE_RGB if room.ceiling_seen else GUESS_RGB))
        for gap in wall.openings:
            groups.append((wall.outline(gap)[LOOP], DOOR_RGB if isinstance(gap.source, Door) else WINDOW_RGB))
    for camera, plan_from_camera in cameras:
        pixels = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * [camera.width, camera.height]
        pyramid = transform(plan_from_camera, np.vstack([CAMERA_DEPTH * camera.rays(pixels), np.zeros(3)]))
        groups.append((pyramid[[*LOOP, *([corner, 4] for corner in range(4))]], CAMERA_RGB))
    return groups


def _line_set(open3d: Any, groups: list[tuple[Array, tuple[int, int, int]]]) -> Any:
    points = np.concatenate([segments for segments, _ in groups]).reshape(-1, 3)
    pairs = np.arange(len(points), dtype=np.int32).reshape(-1, 2)
    lines = open3d.geometry.LineSet(open3d.utility.Vector3dVector(points), open3d.utility.Vector2iVector(pairs))
    colours = np.concatenate([np.tile(colour, (len(segments), 1)) for segments, colour in groups])
    lines.colors = open3d.utility.Vector3dVector(colours / 255)
    return lines
