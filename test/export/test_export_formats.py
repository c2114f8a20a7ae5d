"""`polylayout export` and `polylayout view`, with each file read back."""

import json
import os
import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import ezdxf
import numpy as np
import pytest
import shapely
import trimesh
import typer
from bag_messages import small_drive, write_bag
from export_samples import AWKWARD_NAME, PLAN_FROM_LEVEL, flat, placed
from floor_plans import two_rooms
from typer.testing import CliRunner

from polylayout_ros.cli import export, view
from polylayout_ros.errors import InputError
from polylayout_ros.export.drawing import draw_plan
from polylayout_ros.export.formats import export_layout
from polylayout_ros.export.layout_json import write_layout
from polylayout_ros.export.plan import storey_plans
from polylayout_ros.geometry.layout import Door, Layout, Room, WallQuality
from polylayout_ros.geometry.poses import rigid, transform, yaw_rotation


def run(module, *arguments):
    app = typer.Typer()
    app.command()(module.command)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture
def exported(tmp_path):
    def write(name, layout=None, *options):
        write_layout(layout or flat(), tmp_path / "layout.json")
        run(export, tmp_path, tmp_path / name, *options)
        return tmp_path / name

    return write


def svg_texts(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


def test_svg_has_names_areas_and_dimensions_as_text(exported):
    texts = svg_texts(exported("plan.svg"))
    assert AWKWARD_NAME in " ".join(texts)
    assert {"Room 1", "≈12 m²", "≈9.1 m", "5.00 m", "5.00", "0.8", "1.50", "map x", "1:40 on A4"} <= set(texts)
    assert {"≈3", "Wall not seen", "Doorway", "Closed door", "Window", "Driven path"} <= set(texts)


def test_png_is_level_and_to_scale(exported):
    layout = Layout({"1": replace(flat().rooms["1"], quality=())})
    image = cv2.imread(str(exported("plan.png", layout)), cv2.IMREAD_GRAYSCALE)
    _, _, boxes, _ = cv2.connectedComponentsWithStats(cv2.erode((image < 60).view(np.uint8), np.ones((3, 3))))
    size_mm = (boxes[1 + boxes[1:, 4].argmax(), 2:4] + 2) / image.shape[1] * 297
    assert size_mm * 25 / 1000 == pytest.approx([4.24, 3.24], abs=0.02)


def test_pdf_is_an_a4_page_with_an_embedded_font(exported):
    content = exported("plan.pdf").read_bytes()
    size = re.search(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", content).groups()
    assert [float(points) / 72 * 25.4 for points in size] == pytest.approx([297, 210], abs=0.1)
    assert b"/FontFile2" in content and b"/ToUnicode" in content


def test_storeys_get_a_panel_each_and_an_empty_layout_a_notice(tmp_path):
    upstairs = replace(flat().rooms["1"], floor_z=3.0, ceiling_z=5.5, storey=1, name="attic\x00")
    layout = replace(flat(), rooms=flat().rooms | {"3": upstairs})
    assert [len(plan.paths) for plan in storey_plans(layout)] == [1, 0]
    draw_plan(layout, tmp_path / "plan.svg")
    assert {"Storey 0", "Storey 1", "attic"} <= set(svg_texts(tmp_path / "plan.svg"))
    draw_plan(Layout(), tmp_path / "plan.svg")
    assert svg_texts(tmp_path / "plan.svg") == ["No rooms have been mapped"]


def test_plan_has_walls_guesses_and_gaps_where_they_belong():
    [plan] = storey_plans(flat())
    seen, guessed, doorway = shapely.points(placed((4.06, 0.5), (2, 3.06), (4.06, 1.5)))
    assert plan.seen_walls.contains([seen, guessed, doorway]).tolist() == [True, False, False]
    assert plan.guessed_walls.contains([seen, guessed, doorway]).tolist() == [False, True, False]


@pytest.mark.parametrize("seed", range(8))
def test_rooms_that_touch_or_overlap_still_export(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rooms = {}
    for name in "abcd":
        corners = rng.integers(0, 12, (2, 2)) / 2
        shape = shapely.union_all(shapely.box(*corners.T, *(corners + rng.choice([0.1, 1, 4], (2, 2))).T))
        outline = shapely.orient_polygons(shapely.get_parts(shape)[0]).exterior.coords[:-1]
        quality = tuple(WallQuality(0.1, rng.random()) for _ in outline)
        rooms[name] = Room(placed(*outline), 0.0, 2.5, quality=quality)
    doors = tuple(Door((name, "a"), room.walls[0] + rng.normal(0, 0.1, 2)) for name, room in rooms.items())
    layout = Layout(rooms, doors, paths=(np.zeros((1, 3)),))
    [plan] = storey_plans(layout)
    assert all((plan.seen_walls & room.shape).area < 1e-6 for room in rooms.values())
    for suffix in (".svg", ".dxf", ".glb", ".sdf"):
        export_layout(layout, tmp_path / f"plan{suffix}")
    assert set(rooms) <= set(svg_texts(tmp_path / "plan.svg"))


def test_dxf(exported):
    document = ezdxf.readfile(exported("plan.dxf"))
    space = document.modelspace()
    assert not document.audit().has_errors and document.units == ezdxf.units.M
    areas = [shapely.Polygon(line.get_points("xy")).area for line in space.query('LWPOLYLINE[layer=="ROOMS"]')]
    assert areas == pytest.approx([12, 22, 0.25])
    assert [len(space.query(f'*[layer=="{layer}"]')) for layer in ("DOORS", "WINDOWS", "OBSTACLES", "PATH")] == [
        2,
        1,
        1,
        1,
    ]
    assert AWKWARD_NAME.replace("%", "%%%").replace("^", "^ ") in [text.dxf.text for text in space.query("TEXT")]
    assert {3, 3.5, 4, 5} <= {round(dimension.get_measurement(), 3) for dimension in space.query("DIMENSION")}


def test_a_dxf_is_turned_square_unless_the_map_axes_are_asked_for(exported):
    def outline(*options):
        lines = ezdxf.readfile(exported("plan.dxf", None, *options)).modelspace().query('LWPOLYLINE[layer=="ROOMS"]')
        return np.array(lines[0].get_points("xy"))

    assert np.ptp(outline(), axis=0) == pytest.approx([4, 3])
    assert sorted(outline("--map-axes")[:, 0]) == pytest.approx(sorted(flat().rooms["1"].polygon[:, 0]))


def test_a_drawing_for_a_customer(exported):
    options = "--title", AWKWARD_NAME, "--feet", "--no-path", "--no-furniture"
    texts = set(svg_texts(exported("plan.svg", None, *options)))
    assert {AWKWARD_NAME, "16'5\"", "≈10'", "234 ft²", "5 ft"} <= texts
    assert not {"Driven path", "Obstacle", "Floor plan"} & texts
    document = ezdxf.readfile(exported("plan.dxf", None, *options))
    space = document.modelspace()
    assert not document.audit().has_errors
    assert "16'5\"" in [dimension.dxf.text for dimension in space.query("DIMENSION")]
    assert [len(space.query(f'*[layer=="{layer}"]')) for layer in ("PATH", "OBSTACLES", "LEGEND")] == [0, 0, 2]


def test_geojson(exported):
    text = exported("plan.geojson").read_text("utf-8")
    assert shapely.area(shapely.get_parts(shapely.from_geojson(text))) == pytest.approx([12, 21.75, 0, 0, 0, 0.5, 0])
    properties = [feature["properties"] for feature in json.loads(text)["features"]]
    assert [entry["kind"] for entry in properties] == ["room", "room", "door", "door", "window", "obstacle", "path"]
    assert properties[1]["name"] == AWKWARD_NAME


@pytest.mark.parametrize(("name", "up"), [("flat.glb", 1), ("flat.gltf", 1), ("flat.PLY", 2)])
def test_mesh(name, up, exported):
    path = exported(name)
    mesh = trimesh.load(path, force="mesh")
    is_floor = (mesh.face_normals[:, up] > 0.9) & (mesh.triangles_center[:, up] < 0.01)
    thresholds = 0.81 * 0.13 + 0.91 * 0.14  # An opening is cut 5 mm larger all round.
    assert mesh.area_faces[is_floor].sum() == pytest.approx(33.75 + thresholds)
    assert mesh.bounds[:, up] == pytest.approx([0, 2.8])
    assert {file.name for file in path.parent.iterdir()} == {"layout.json", name}
    if up == 1:
        assert f"{AWKWARD_NAME} floor" in trimesh.load(path).geometry


@pytest.mark.parametrize(("wall", "thickness"), [(0.2, 0.2), (0, 0.03)])
def test_walls_are_solid_but_for_the_door(wall, thickness, exported):
    def volume(door_width):
        parts = trimesh.load(exported("two.glb", two_rooms(wall=wall, door_width=door_width))).geometry
        return sum(mesh.volume for name, mesh in parts.items() if name.endswith("walls"))

    outer = (8.26 + wall) * 3.26 - (8 + wall) * 3
    assert volume(0) == pytest.approx((outer + 3 * thickness) * 2.5, abs=0.01)
    assert volume(0) - volume(0.8) == pytest.approx(0.8 * 2 * thickness, abs=0.03)


def test_mesh_far_from_the_origin_loses_no_precision(exported):
    room = flat().rooms["1"]
    layout = Layout({"1": replace(room, polygon=room.polygon + 5e6)})
    walls = trimesh.load(exported("far.glb", layout)).geometry["Room 1 walls"]
    assert walls.volume == pytest.approx((4.26 * 3.26 - 12) * 2.5, abs=1e-3)
    with pytest.raises(InputError, match="glb"):
        exported("far.ply", layout)


def test_gazebo_world_blocks_walls_and_closed_doors_only(exported):
    world = ElementTree.parse(exported("flat.sdf"))
    assert [name.text for name in world.iterfind(".//model/{*}name")] == ["Room 1", AWKWARD_NAME]
    boxes = [
        [np.array(collision.findtext(tag).split(), float) for tag in ("pose", ".//size")]
        for collision in world.iter("collision")
    ]

    def is_solid(*level_point):
        point = transform(PLAN_FROM_LEVEL, np.array(level_point))
        return any((abs((point - pose[:3]) @ yaw_rotation(pose[5])) < size / 2).all() for pose, size in boxes)

    assert (
        is_solid(4.02, 0.5, 1) and is_solid(4.02, 1.5, 2.2) and is_solid(6.4, -0.02, 1) and is_solid(4.06, 1.5, -0.01)
    )
    assert not (is_solid(4.02, 1.5, 1) or is_solid(4.1, 1.5, 1) or is_solid(3.99, 0.5, 1) or is_solid(7, 5.02, 1.5))


def test_benchmark_prediction_is_closed_and_in_the_world_frame(exported):
    [rooms] = json.loads(exported("prediction.json").read_text("utf-8"))
    meshes = [trimesh.Trimesh(room["verts"], room["faces"], process=False) for room in rooms.values()]
    assert all(mesh.is_volume for mesh in meshes)
    assert [mesh.volume for mesh in meshes] == pytest.approx([30, 21.75 * 2.8])
    assert meshes[0].bounds[:, 1] == pytest.approx([-2.5, 0])


@pytest.mark.parametrize(("name", "cause"), [("layout.json", "layout itself"), ("plan.dwg", ".dxf")])
def test_export_refuses(name, cause, exported):
    with pytest.raises(InputError, match=cause):
        exported(name)


def test_view_writes_overlays_in_the_plan_frame(tmp_path):
    bag = write_bag(tmp_path / "bag", small_drive())
    pictures = []
    for shift in (0.0, 100.0):
        room = flat().rooms["1"]
        moved = replace(room, polygon=room.polygon + np.array([shift, 0]), quality=())
        write_layout(Layout({"1": moved}, world_from_plan=rigid(np.eye(3), [-shift, 0, 0])), tmp_path / "layout.json")
        run(view, tmp_path, "--input", bag, "--overlays", tmp_path / f"{shift}", "--views", 3)
        pictures.append(np.array([cv2.imread(str(path)) for path in sorted((tmp_path / f"{shift}").iterdir())]))
    assert pictures[0].shape == (3, 120, 160, 3)
    assert abs(pictures[0].astype(int) - pictures[1]).mean() < 0.01


@pytest.mark.skipif("DISPLAY" not in os.environ, reason="Open3D needs a display; use xvfb-run")
def test_view_renders_with_open3d(tmp_path):
    pytest.importorskip("open3d")
    write_layout(flat(), tmp_path / "layout.json")
    run(view, tmp_path, "--screenshot", tmp_path / "view.png")
    assert 0.05 < (cv2.imread(str(tmp_path / "view.png")) < 250).any(axis=-1).mean() < 0.9
