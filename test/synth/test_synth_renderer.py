"""The ray tracer against geometry worked out by other means."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely

from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.layout import Door, Layout, Room, Window
from polylayout_ros.geometry.poses import aimed, inverse, transform
from polylayout_ros.synth.building import build
from polylayout_ros.synth.materials import Material
from polylayout_ros.synth.optics import pinhole
from polylayout_ros.synth.render import records
from polylayout_ros.synth.render.bvh import build_tree
from polylayout_ros.synth.render.devices import Cpu
from polylayout_ros.synth.render.records import Seen
from polylayout_ros.synth.render.renderer import Renderer, View, probe
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.synth.site import Solid
from polylayout_ros.synth.viewpoints import training_views


def scene_of_boxes(*boxes):
    """Each box is (low, high, material). One lamp hangs at (0, 0, 3), and there is no ambient light."""
    solids = np.array([Solid(low, high, index, 0) for index, (low, high, _) in enumerate(boxes)], records.SOLID)
    nodes, order = build_tree(solids["low"], solids["high"], leaf_size=2)
    scene = build(0).scene
    lights = np.zeros_like(scene.lights)
    lights[:: records.LIGHTS_PER_ROOM] = (0, 0, 3), 0.01, (1, 1, 1), 0
    materials = np.array([material for *_, material in boxes], records.MATERIAL)
    return scene._replace(
        nodes=nodes, solids=solids[order], materials=materials, lights=lights, ambience=np.zeros_like(scene.ambience)
    )


def test_an_edge_lies_where_the_camera_projects_it_to_a_twentieth_of_a_pixel():
    panel = (3, -0.7, -0.4), (3.0001, 0.9, 0.6), Material((1, 1, 1), emission=1)
    scene = scene_of_boxes(panel, ((4, -50, -50), (5, 50, 50), Material((0, 0, 0), emission=1)))
    camera, pose = Camera(160, 120, 130, 140, 71.3, 64.1), aimed(np.zeros(3), 0.1, 0.05, 0.07)
    coverage = Renderer(scene, Cpu()).render(View(camera, pose)).radiance[..., 0]

    corners = np.array([[3, -0.7, -0.4], [3, 0.9, -0.4], [3, 0.9, 0.6], [3, -0.7, 0.6]])
    outline = shapely.Polygon(camera.project(transform(inverse(pose), corners)))
    y, x = np.indices(coverage.shape)
    centroid = np.array([(x * coverage).sum(), (y * coverage).sum()]) / coverage.sum()
    assert centroid == pytest.approx(outline.centroid.coords[0], abs=0.05)
    assert abs(coverage.sum() - outline.area) / outline.length < 0.05
    exact = shapely.area(shapely.intersection(outline, shapely.box(x - 0.5, y - 0.5, x + 0.5, y + 0.5)))
    assert np.abs(coverage - exact).max() < 0.3


def test_a_table_casts_a_shadow():
    grey = Material((0.5, 0.5, 0.5))
    scene = scene_of_boxes(((-9, -9, -1), (9, 9, 0), grey), ((-1, 0.2, 1.4), (1, 2, 1.5), grey))
    looking_down = aimed(np.array([0, 0, 1.3]), 0, -np.pi / 2)
    brightness = Renderer(scene, Cpu()).render(View(pinhole(160, 90), looking_down)).radiance[60, :, 1]
    assert brightness[80] == pytest.approx(0.25, abs=0.02)  # The albedo, straight under the lamp.
    assert brightness[10] < 0.1 * brightness[149]


def test_a_mirror_shows_what_is_behind_the_camera():
    mirror = (2, -9, -9), (3, 9, 9), Material((0, 0, 0), gloss=0.9)
    scene = scene_of_boxes(mirror, ((-2, -0.5, -0.5), (-1, 0.5, 0.5), Material((1, 0, 0), emission=1)))
    radiance = Renderer(scene, Cpu()).render(View(pinhole(64, 60), aimed(np.zeros(3), 0))).radiance
    assert radiance[24, 32] == pytest.approx([0.9, 0, 0], abs=0.01)
    assert radiance[24, 5].max() < 0.01


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("panoramic", [False, True])
def test_tiles_find_the_same_hits_as_the_tree_and_no_ray_escapes(seed, panoramic):
    building = build(seed)
    for view in training_views(building, SynthSettings(width=96, views=2)):
        if panoramic:
            view = View(
                Camera(128, 64, 64 / np.pi, 64 / np.pi, 63.5, 31.5), view.building_from_camera, view.exits, True
            )
        picture, (depth, seen) = Renderer(building.scene, Cpu()).render(view), probe(building.scene, view)
        assert np.mean(np.abs(picture.depth - depth) > 1e-3) < 5e-4  # A ray that grazes an edge may round either way.
        assert np.mean(picture.seen != seen) < 5e-4
        assert picture.depth.max() < 60
        assert np.isfinite(picture.radiance).all()


def test_each_kind_of_opening_has_its_label():
    rooms = {
        "a": Room(np.array([[-4.0, -2], [0, -2], [0, 2], [-4, 2]]), 0, 2.5),
        "b": Room(np.array([[0.2, -2], [4, -2], [4, 2], [0.2, 2]]), 0, 2.5),
    }
    doors = (
        Door(("a", "b"), np.array([[0.1, -0.7], [0.1, 0.7]])),
        Door(("a", None), np.array([[-2.5, 2.1], [-1.5, 2.1]]), open=False),
    )
    building = build(0, Layout(rooms, doors, (Window("a", np.array([[-3.5, -2], [-0.5, -2]]), 0.9, 1.2),)))

    def labels(x, y, z, yaw):
        return set(probe(building.scene, building.view(pinhole(16, 20), aimed(np.array([x, y, z]), yaw)))[1].ravel())

    assert labels(-0.5, 0, 1, 0) == labels(0.05, 0, 1, 0) == labels(0.15, 0, 1, np.pi) == {Seen.DOORWAY}
    assert Seen.DOORWAY not in labels(0.15, 0, 1, 0)
    assert labels(-2, 1.6, 1, np.pi / 2) == {Seen.CLOSED_DOOR}
    assert Seen.WINDOW in labels(-2, -1.99, 1.5, -np.pi / 2)


def tiny_picture(device):
    building = build(1)
    view = training_views(building, SynthSettings(width=16, views=1))[1]
    return Renderer(building.scene, device).render(view)


def test_the_cuda_kernels_match_the_cpu_in_numbas_simulator(tmp_path):
    script = (
        "import sys, numpy, test_synth_renderer as test; from polylayout_ros.synth.render import devices;"
        "numpy.savez(sys.argv[1], **vars(test.tiny_picture(devices.choose_device('cuda'))))"
    )
    paths = os.pathsep.join(map(str, [Path(__file__).parent, Path(__file__).parents[2]]))
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", script, tmp_path / "cuda.npz"], env=environment, check=True)
    simulated, expected = np.load(tmp_path / "cuda.npz"), tiny_picture(Cpu())
    assert expected.radiance.std() > 0.01
    assert (simulated["seen"] == expected.seen).all()
    assert simulated["depth"] == pytest.approx(expected.depth, abs=1e-3)
    assert np.abs(simulated["radiance"] - expected.radiance).mean() < 0.01 * expected.radiance.mean()
