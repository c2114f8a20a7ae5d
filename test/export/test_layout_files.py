"""layout.json and Nav2's map files."""

import dataclasses
import json
import os

import cv2
import numpy as np
import pytest
import yaml
from export_samples import flat

from polylayout_ros.errors import InputError
from polylayout_ros.export import layout_json
from polylayout_ros.export.layout_json import read_layout, write_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout

BOX = {"polygon": [[0, 0], [4, 0], [4, 3], [0, 3]], "floor_z": 0.2, "ceiling_z": 2.5}


@pytest.mark.parametrize("layout", [flat(), Layout()])
def test_layout_survives_a_round_trip(layout, tmp_path):
    write_layout(layout, tmp_path / "layout.json")
    np.testing.assert_equal(dataclasses.asdict(read_layout(tmp_path / "layout.json")), dataclasses.asdict(layout))


def test_every_field_that_is_written_is_read():
    """It fails when a record gains a field that the reader does not know."""
    for name in ("Layout", "Room", "Door", "Window", "Partition", "Obstacle", "WallQuality"):
        entry = getattr(layout_json, f"_{name.removeprefix('Wall')}Entry")
        fields = {field.name for field in dataclasses.fields(getattr(layout_json, name))}
        assert fields - {"seen_cells", "seen_walls"} <= set(entry.model_fields)  # Those go into map.pgm.


def test_truth_file_as_a_person_writes_it(tmp_path):
    clockwise_and_closed = BOX | {"polygon": [[0, 0], [0, 3], [4, 3], [4, 0], [0, 0]], "note": "tiled"}
    truth = {"rooms": {"7": clockwise_and_closed}, "path": [[1, 1], [2, 1]], "partial": True}
    truth["doors_to_unvisited_rooms"] = [{"rooms": [7], "ends": [[1, 0], [2, 0]]}]
    (tmp_path / "truth.json").write_text(json.dumps(truth), "utf-8-sig")
    layout = read_layout(tmp_path / "truth.json")
    room = layout.rooms["7"]
    assert room.shape.exterior.is_ccw and len(room.polygon) == 4 and room.partial
    assert layout.doors[0].rooms == ("7", None)
    assert layout.paths[0].tolist() == [[1, 1, 0.2], [2, 1, 0.2]]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{"rooms": {', "not valid JSON"),
        ([], "dictionary"),
        ({"format": 2, "rooms": {}}, "format"),
        ({"rooms": {"a": BOX | {"polygon": [[0, 0], [4, 3], [4, 0], [0, 3]]}}}, "not simple"),
        ({"rooms": {"a": BOX | {"floor_z": float("nan")}}}, "rooms.a.floor_z"),
        ({"rooms": {"a": BOX | {"ceiling_z": 0}}}, "above floor_z"),
        ({"rooms": {"a": BOX | {"quality": [{"sigma": 0, "seen": 1}]}}}, "4 walls"),
        ({"rooms": {"a": BOX | {"seen_floor": {"type": "Blob"}}}}, "GeoJSON"),
        ({"rooms": {"a": BOX}, "doors": [{"rooms": ["a", "b"], "ends": [[0, 0], [1, 0]]}]}, "'b'"),
    ],
)
def test_bad_layout_gets_one_line(document, cause, tmp_path):
    (tmp_path / "layout.json").write_text(document if isinstance(document, str) else json.dumps(document))
    with pytest.raises(InputError, match=cause) as error:
        read_layout(tmp_path / "layout.json")
    assert "\n" not in str(error.value)


def test_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    write_layout(flat(), tmp_path / "layout.json")

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_layout(Layout(), tmp_path / "layout.json")
    assert len(read_layout(tmp_path / "layout.json").rooms) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["layout.json"]


def test_unknown_stays_unknown_by_the_formula_of_nav2(tmp_path):
    grid = Grid(np.array([[-1, 0, 100], [100, 100, 0]], np.int8), (-102.35, 7.05), 0.05)
    write_nav2_map(grid, tmp_path)
    described = yaml.safe_load((tmp_path / "map.yaml").read_text())
    shade = (255 - cv2.imread(str(tmp_path / described["image"]), cv2.IMREAD_UNCHANGED)[::-1]) / 255
    cells = np.select([shade >= described["occupied_thresh"], shade <= described["free_thresh"]], [100, 0], -1)
    assert cells.tolist() == grid.cells.tolist()
    assert [described[key] for key in ("origin", "resolution", "negate")] == [[-102.35, 7.05, 0.0], 0.05, 0]
    assert described["free_thresh"] == 0.196
