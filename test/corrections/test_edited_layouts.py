"""A layout.json, edited by hand, goes into a saved map or straight to Nav2."""

import json
import shutil

import pytest
from floor_plans import leads, value_at
from ideal_world import TOUR, IdealMapper, spin, two_rooms
from typer.testing import CliRunner

from polylayout_ros.cli.main import app
from polylayout_ros.errors import InputError
from polylayout_ros.export.layout_json import read_layout, write_layout
from polylayout_ros.floorplan.files import write_outputs
from polylayout_ros.geometry.grid import FREE, OCCUPIED
from polylayout_ros.mapping.layout import layout_of
from polylayout_ros.mapping.map_file import MapFile
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.sources.nav2_map import read_nav2_map

L_SHAPE = [[0, 0], [4, 0], [4, 3], [1.5, 3], [1.5, 2], [0, 2]]
SQUARE = [[6.5, 0.3], [7.5, 0.3], [7.5, 1], [6.5, 1]]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    folder, mapper = tmp_path_factory.mktemp("mapped"), IdealMapper(two_rooms()).drive(spin(2, 1.5))
    write_layout(mapper.update(), folder / "earlier.json")
    write_outputs(mapper.drive(TOUR + spin(1, 1) + spin(7, 2)).update(), mapper.settings.grid, folder)
    mapper.save(folder / "home.map")
    return folder


@pytest.fixture(autouse=True)
def folder(mapped, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(mapped, tmp_path / "copy"))
    return tmp_path / "copy"


def edit(folder, change, name="layout.json"):
    document = json.loads((folder / name).read_bytes())
    change(document)
    (folder / name).write_text(json.dumps(document, indent=2, sort_keys=True), "utf-8-sig")


def saved_layout(folder):
    return layout_of(MapFile(folder / "home.map").read(), Settings().grid)


def several_edits(document):
    document["rooms"]["1"] |= {"polygon": L_SHAPE, "name": "Küche <&>"}
    document["doors"] = [{"rooms": ["1", "2"], "ends": [[4.06, 2.1], [4.06, 2.9]]}]
    document["keepouts"].append({"polygon": SQUARE})


def assert_has_those_edits(plan):
    assert [value_at(plan, at) for at in [(0.7, 2.05), (4.06, 1.5), (7, 0.6)]] == [OCCUPIED] * 3
    assert value_at(plan, (4.06, 2.5)) == FREE
    assert leads(plan, (2.5, 1.5), (5.5, 1.5))


def test_edits_go_into_a_saved_map_once_and_are_undone_together(folder):
    before = saved_layout(folder)
    edit(folder, several_edits)
    assert "1: drew a room" in run("correct", "home.map", "layout.json", "--out", "new")
    assert_has_those_edits(read_nav2_map(folder / "new/map.yaml"))
    room = read_layout(folder / "new/layout.json").rooms["1"]
    assert (room.name, room.polygon.tolist()) == ("Küche <&>", L_SHAPE)
    assert len(run("correct", "home.map").splitlines()) == 4
    assert "no edit" in run("correct", "home.map", "new")
    run("correct", "home.map", "--undo", 1)
    assert saved_layout(folder).rooms["1"].shape.equals(before.rooms["1"].shape)
    assert run("correct", "home.map") == "no corrections\n"


def test_edits_are_exported_as_a_nav2_map_with_no_more_free_floor_than_was_seen(folder):
    edit(folder, several_edits)
    run("export", ".", "edited.yaml")
    plan, seen = read_nav2_map(folder / "edited.yaml"), read_nav2_map(folder / "map.yaml")
    assert_has_those_edits(plan)
    assert (plan.cells == FREE).sum() < (seen.cells == FREE).sum()
    with pytest.raises(InputError, match="choose another name"):
        run("export", ".", "map.yaml")
    (folder / "map.yaml").unlink()
    with pytest.raises(InputError, match="which floor was seen"):
        run("export", ".", "edited.yaml")


def test_an_old_file_undoes_nothing_that_was_mapped_since(folder):
    edit(folder, lambda document: document["rooms"]["1"].update(name="hall"), "earlier.json")
    assert run("correct", "home.map", "earlier.json") == "renamed room 1 to hall\n"
    assert [room.name for room in saved_layout(folder).rooms.values()] == ["hall", None]


def test_a_room_is_divided_by_drawing_both_parts(folder):
    def divide(document):
        document["rooms"]["1"]["polygon"] = [[1.6, 0], [4, 0], [4, 3], [1.6, 3]]
        document["rooms"]["store"] = {"polygon": [[0, 0], [0, 3], [1.5, 3], [1.5, 0]], "floor_z": 0, "ceiling_z": 2.4}
        document["doors"].append({"rooms": ["1", "store"], "ends": [[1.55, 1], [1.55, 2]]})

    edit(folder, divide)
    run("correct", "home.map", "layout.json", "--out", "new")
    layout, plan = saved_layout(folder), read_nav2_map(folder / "new/map.yaml")
    assert {key: room.name for key, room in layout.rooms.items()} == {"1": None, "2": None, "3": "store"}
    assert [{*door.rooms} for door in layout.doors] == [{"1", "2"}, {"1", "3"}]
    assert value_at(plan, (1.55, 0.4)) == OCCUPIED and leads(plan, (3, 1.5), (0.8, 1.5))


def test_two_rooms_are_joined_by_drawing_one_over_both(folder):
    def join(document):
        document["rooms"]["1"]["polygon"] = [[0, 0], [8.12, 0], [8.12, 3], [0, 3]]
        del document["rooms"]["2"], document["doors"][0]

    edit(folder, join)
    assert len(run("correct", "home.map", "layout.json").splitlines()) == 1
    assert [room.shape.area for room in saved_layout(folder).rooms.values()] == pytest.approx([24.36])


def test_a_file_with_one_bad_edit_changes_nothing(folder):
    content = (folder / "home.map").read_bytes()
    edit(folder, several_edits)
    edit(folder, lambda document: document["doors"].append({"rooms": ["2"], "ends": [[6, 1], [6, 2]]}))
    with pytest.raises(InputError, match=r"layout.json: the door at \(6.00, 1.50\) is along no wall"):
        run("correct", "home.map", "layout.json")
    assert (folder / "home.map").read_bytes() == content
