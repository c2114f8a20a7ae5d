"""Printed figures say no more than is known, and an assumed ceiling is marked in every output."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
from export_samples import flat
from floor_plans import box_room
from ideal_world import CAMERA, camera_pose

from polylayout_ros.cli.summary import print_rooms
from polylayout_ros.export.figures import floor_area, overall_length, wall_length
from polylayout_ros.export.formats import export_layout
from polylayout_ros.export.layout_json import read_layout, write_layout
from polylayout_ros.export.overlay import GUESS_RGB, WALL_RGB, draw_overlay
from polylayout_ros.geometry.layout import Layout, Room, WallQuality

SURE, UNSEEN = WallQuality(0.02, 1.0), WallQuality(np.inf, 0.0)


def room_with(east, **fields):
    return box_room(0, 0, 4.123, 3.06, quality=(SURE, east, SURE, SURE), **fields)


def written(layout, path):
    export_layout(layout, path)
    return path


def svg_texts(layout, folder):
    return [text.text for text in ElementTree.parse(written(layout, folder / "plan.svg")).iterfind(".//{*}text")]


@pytest.mark.parametrize("yaw_deg", [0, 25])
@pytest.mark.parametrize(
    ("east", "length", "area"),
    [
        (SURE, "4.12", "12.6"),
        (WallQuality(0.06, 1.0), "4.1", "12.6"),
        (WallQuality(0.2, 1.0), "≈4.1", "≈13"),
        (WallQuality(0.02, 0.2), "≈4.1", "≈12.6"),
        (WallQuality(0.02, 1.0, contradicted=True), "≈4.1", "≈12.6"),
        (UNSEEN, "≈4", "≈13"),
    ],
)
def test_a_wall_blurs_the_lengths_that_end_at_it_and_the_area_but_not_its_own_length(east, length, area, yaw_deg):
    room = room_with(east, yaw_deg=yaw_deg)
    assert [wall_length(room, wall).text() for wall in range(4)] == [length, "3.06"] * 2
    assert floor_area([room]).text() == area
    along, across = np.diff(room.polygon[:3], axis=0) / [[4.123], [3.06]]
    assert [overall_length([room], direction).text() for direction in (along, across)] == [length, "3.06"]


def test_a_short_length_is_not_rounded_to_nothing():
    assert wall_length(box_room(0, 0, 0.38, 3, quality=(UNSEEN,) * 4), 0).text() == "≈0.4"


def test_a_pillar_rests_on_its_own_walls():
    pillar = np.array([[1, 1], [1, 1.52], [1.52, 1.52], [1.52, 1]])
    room = box_room(0, 0, 4, 3, holes=(pillar,), quality=(SURE,) * 7 + (UNSEEN,))
    assert [wall_length(room, wall).is_approximate for wall in range(8)] == [False] * 4 + [True, False] * 2


def test_a_shallow_corner_is_less_well_known_than_its_walls():
    room = Room(np.array([[0, 0], [4, 0], [8, 0.5], [8, 3], [0, 3]]), 0, 2.5, quality=(SURE,) * 5)
    assert [wall_length(room, wall).text() for wall in (0, 3)] == ["≈4.0", "8.00"]


def test_a_corner_in_a_straight_wall_does_no_harm():
    room = Room(np.array([[0, 0], [4, 0], [8, 0], [8, 3], [0, 3]]), 0, 2.5, quality=(SURE,) * 5)
    assert wall_length(room, 0).text() == "4.00"


def test_the_overall_size_takes_the_worse_of_two_walls_in_line():
    rooms = [room_with(SURE), box_room(0, 3.2, 4.11, 6, quality=(SURE, UNSEEN, SURE, SURE))]
    assert overall_length(rooms, np.array([1, 0])).text() == "≈4"


def test_a_drawing_rounds_marks_and_explains(tmp_path):
    texts = svg_texts(Layout({"1": room_with(WallQuality(0.2, 1.0), ceiling_z=2.63, ceiling_seen=False)}), tmp_path)
    assert {"≈4.1", "≈4.1 m", "3.06", "3.06 m", "≈13 m²", "ceiling ≈2.6 m", "(assumed)"} <= set(texts)
    assert "1 room, ≈13 m²" in " ".join(texts) and "≈ marks" in " ".join(texts)


def test_a_true_layout_is_drawn_exactly(tmp_path):
    rooms = {key: replace(room, quality=(), ceiling_seen=True) for key, room in flat().rooms.items()}
    texts = svg_texts(replace(flat(), rooms=rooms), tmp_path)
    assert {"12.0 m²", "9.12 m", "0.80", "1.50", "ceiling 2.50 m"} <= set(texts)
    assert not any("≈" in text or "assumed" in text for text in texts)


def test_the_openings_of_a_mapped_room_are_not_given_to_the_centimetre(tmp_path):
    rooms = {key: replace(room, quality=(SURE,) * len(room.walls)) for key, room in flat().rooms.items()}
    assert {"0.8", "0.9", "≈1.5"} <= set(svg_texts(replace(flat(), rooms=rooms), tmp_path))


@pytest.mark.parametrize(("east", "text", "decimals"), [(WallQuality(0.2, 1.0), "ca. 4.1", 1), (UNSEEN, "ca. 4", 0)])
def test_dxf_dimensions_round_alike_as_stored_and_when_measured_again(east, text, decimals, tmp_path):
    space = ezdxf.readfile(written(Layout({"1": room_with(east)}), tmp_path / "plan.dxf")).modelspace()
    dimensions = space.query("DIMENSION")
    assert [each.get_geometry_block().query("MTEXT")[0].text for each in dimensions] == [text, "3.06"]
    assert [(each.dxf.text, each.override()["dimdec"]) for each in dimensions] == [("ca. <>", decimals), ("<>", 2)]
    assert dimensions[0].get_measurement() == pytest.approx(4.123)
    assert "ca. 13 m²" in [each.dxf.text for each in space.query("TEXT")]
    assert "ca. marks" in space.query('TEXT[layer=="LEGEND"]')[0].dxf.text


def test_the_table_of_rooms_marks_what_is_approximate(capsys):
    print_rooms(Layout({"1": room_with(SURE), "2": room_with(UNSEEN, ceiling_seen=False)}))
    _, sure, unsure, *note = capsys.readouterr().out.splitlines()
    assert sure.split()[:3] == ["1", "12.6", "2.50"]
    assert unsure.split()[:4] == ["2", "≈13", "≈2.5", "assumed"]
    assert "≈ marks" in " ".join(note)


def test_a_file_without_the_key_opens_and_only_its_true_rooms_count_as_seen(tmp_path):
    path = tmp_path / "layout.json"
    write_layout(Layout({"mapped": room_with(SURE), "true": box_room(5, 0, 8, 3)}), path)
    assert [room.ceiling_seen for room in read_layout(path).rooms.values()] == [True, True]
    document = json.loads(path.read_text())
    for room in document["rooms"].values():
        del room["ceiling_seen"]
    path.write_text(json.dumps(document))
    assert [room.ceiling_seen for room in read_layout(path).rooms.values()] == [False, True]


def test_every_export_with_heights_says_which_ceiling_is_assumed(tmp_path):
    def read(name):
        return json.loads(written(flat(), tmp_path / name).read_text("utf-8"))

    assert [each["properties"]["ceiling_seen"] for each in read("a.geojson")["features"][:2]] == [False, True]
    assert [room["ceiling_seen"] for room in read("a.json")[0].values()] == [False, True]
    assert [mesh["extras"]["ceiling_seen"] for mesh in read("a.gltf")["meshes"]] == [False, False, True, True]
    world = ElementTree.parse(written(flat(), tmp_path / "a.sdf"))
    assert [flag.text for flag in world.iterfind(".//model/{*}ceiling_seen")] == ["false", "true"]
    header = written(flat(), tmp_path / "a.ply").read_bytes().partition(b"end_header")[0]
    assert b'\ncomment rooms whose ceiling is assumed: ["1"]\n' in header


@pytest.mark.parametrize(("seen", "top"), [(True, WALL_RGB), (False, GUESS_RGB)])
def test_an_overlay_greys_the_edge_of_an_assumed_ceiling(seen, top):
    layout = Layout({"1": room_with(SURE, ceiling_seen=seen)})
    image = draw_overlay(np.zeros((480, 640, 3), np.uint8), CAMERA, camera_pose(0.5, 1.5, 0), layout)
    assert image[:240, 320].max(axis=0) == pytest.approx(top, abs=10)
    assert image[240:, 320].max(axis=0) == pytest.approx(WALL_RGB, abs=10)
