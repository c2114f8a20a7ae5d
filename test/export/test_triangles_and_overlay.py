"""What the node draws: triangles for markers, and the debug image."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from bag_messages import BODY_FROM_OPTICAL, pose_at
from export_samples import PLAN_FROM_LEVEL, flat, placed

from polylayout_ros.export.mesh import floor_triangles, wall_triangles
from polylayout_ros.export.overlay import draw_overlay
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.layout import Door, Layout, Window
from polylayout_ros.geometry.poses import inverse, transform

CAMERA = Camera(640, 480, 300.0, 300.0, 319.5, 239.5)
LEVEL_FROM_CAMERA = pose_at(1.0, 1.5, 1.0) @ BODY_FROM_OPTICAL


def area_vector(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]).sum(axis=0) / 2


def wall_areas(layout, room):
    return [np.linalg.norm(area_vector(wall)) for wall in wall_triangles(layout, room)]


def test_floor_of_a_concave_room_with_a_hole():
    assert area_vector(floor_triangles(flat().rooms["2"])) == pytest.approx([0, 0, 21.75])


def test_openings_are_cut_from_their_own_walls_and_faces_look_in():
    assert wall_areas(flat(), "1") == pytest.approx([10, 7.5 - 1.6, 10, 7.5])
    assert wall_areas(flat(), "2") == pytest.approx([14 - 1.89, 14, 9.8 - 1.8, 5.6, 4.2, 8.4 - 1.6, *[1.4] * 4])
    assert area_vector(wall_triangles(flat(), "1")[0]) == pytest.approx(10 * PLAN_FROM_LEVEL[:3, 1])


def test_openings_that_overlap_or_outgrow_the_wall():
    doors = (Door(("1", None), placed((0, -1), (0, 4)), height=9.0), Door(("1", None), placed((1, 0), (2, 0))))
    layout = replace(flat(), doors=doors, windows=(Window("1", placed((1.5, 0), (3, 0)), 1.0, 1.2),))
    assert wall_areas(layout, "1") == pytest.approx([10 - 2 - 1.8 + 0.5, 7.5, 10, 0])


def is_drawn(layout, point):
    image = draw_overlay(np.zeros((480, 640, 3), np.uint8), CAMERA, PLAN_FROM_LEVEL @ LEVEL_FROM_CAMERA, layout)
    x, y = CAMERA.project(transform(inverse(LEVEL_FROM_CAMERA), np.array(point))).round().astype(int)
    return image[y, x].any()


def test_overlay_shows_the_next_room_only_through_an_open_door():
    layout = flat()
    assert is_drawn(layout, (4, 0.5, 0)) and is_drawn(layout, (4, 0, 1.2)) and is_drawn(layout, (4, 1.5, 2.0))
    assert is_drawn(layout, (9.12, 2.2, 0))
    assert not is_drawn(layout, (9.12, 4, 0))  # Behind the wall.
    assert not is_drawn(layout, (9.12, 1.2, 2.8))  # Behind the pillar.
    assert not is_drawn(replace(layout, doors=(replace(layout.doors[0], open=False),)), (9.12, 2.2, 0))


def test_overlay_leaves_its_input_alone():
    image = np.zeros((120, 160, 3), np.uint8)
    assert draw_overlay(image, CAMERA, PLAN_FROM_LEVEL @ LEVEL_FROM_CAMERA, flat()).any() and not image.any()
    assert not draw_overlay(image, CAMERA, LEVEL_FROM_CAMERA, Layout()).any()
    assert not draw_overlay(image, CAMERA, pose_at(x=50) @ BODY_FROM_OPTICAL, flat()).any()


def test_the_node_can_import_these_without_heavy_libraries():
    code = "import sys, polylayout_ros.export.overlay, polylayout_ros.sources.stream; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "rclpy", "trimesh", "matplotlib", "open3d"} & set(loaded)
