"""Every export takes a room with a slanted wall, a door in that wall, and a partition."""

import json
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
import shapely
import trimesh

from polylayout_ros.errors import InputError
from polylayout_ros.export.formats import export_layout
from polylayout_ros.export.layout_json import read_layout, write_layout
from polylayout_ros.export.mesh import partition_triangles, room_walls
from polylayout_ros.geometry.layout import Door, Layout, Partition, Room

SCREEN = Partition("1", np.array([[1.0, 2.0], [3.0, 2.0]]), 0.1)
LAYOUT = Layout(
    {"1": Room(np.array([[0.0, 0], [6, 0], [6, 2], [3, 5], [0, 5]]), 0.0, 2.5)},
    (Door(("1", None), np.array([[5.04, 3.04], [4.44, 3.64]]), id="7"),),
    partitions=(SCREEN,),
)


def exported(path):
    export_layout(LAYOUT, path)
    return path


def test_layout_json(tmp_path):
    write_layout(LAYOUT, path := tmp_path / "layout.json")
    layout = read_layout(path)
    assert (layout.doors[0].id, layout.partitions[0].shape) == ("7", SCREEN.shape)
    path.write_text(path.read_text().replace('"room": "1"', '"room": "9"'))
    with pytest.raises(InputError, match="partition names the room '9'"):
        read_layout(path)


def test_the_door_is_cut_in_the_slanted_wall_and_the_partition_faces_out():
    assert [len(wall.openings) for wall in room_walls(LAYOUT, "1")] == [0, 0, 1, 0, 0]
    a, b, c = partition_triangles(LAYOUT, "1").transpose(1, 0, 2)
    assert ((np.cross(b - a, c - a) * (a - [2, 2, 0]))[:, :2].sum(1) > 0).all()


def test_drawings(tmp_path):
    assert "Partition" in exported(tmp_path / "plan.svg").read_text()
    (outline,) = ezdxf.readfile(exported(tmp_path / "plan.dxf")).modelspace().query('*[layer=="PARTITIONS"]')
    assert shapely.Polygon(outline.get_points("xy")).equals(SCREEN.shape)
    features = json.loads(exported(tmp_path / "plan.geojson").read_text())["features"]
    kinds = {feature["properties"]["kind"]: feature for feature in features}
    assert shapely.geometry.shape(kinds["partition"]["geometry"]).equals(SCREEN.shape)
    assert kinds["door"]["properties"]["door"] == "7"


def test_meshes(tmp_path):
    parts = trimesh.load(exported(tmp_path / "house.glb")).geometry
    assert parts["Room 1 partitions"].area == pytest.approx(4.2 * 2.5 + 2 * 0.2)
    threshold = (0.6 * 2**0.5 + 0.01) * 0.14
    assert parts["Room 1 floor"].area == pytest.approx(25.5 + threshold)
    sizes = [size.text for size in ElementTree.parse(exported(tmp_path / "house.sdf")).iterfind(".//collision//size")]
    assert sizes.count("2.0 0.05 2.5") == 3  # The partition's faces, and one wall.
