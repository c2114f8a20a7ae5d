"""Maps that releases have saved open whole. Beside each in saved/ is the layout.json that its release made of it.

`two_rooms` is ideal evidence, saved by 0.1.0. `demo` is the demo drive with the real network and room labels, saved by
the last commit to write each format. From format 6, it has a forbidden area.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ideal_world import IdealMapper, spin, two_rooms

from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.mapping.map_file import MapFile
from polylayout_ros.mapping.schema import FORMAT
from polylayout_ros.mapping.storage import encode_map

SAVED = Path(__file__).with_name("saved")
MAPS = sorted(SAVED.glob("*.map"))
each_map = pytest.mark.parametrize("path", MAPS, ids=lambda path: path.stem)


def test_there_is_a_map_of_each_format():
    assert {int(np.load(path)["format"]) for path in MAPS} == set(range(1, FORMAT + 1))


@each_map
def test_a_released_map_opens_whole(path):
    mapper, state = IdealMapper(two_rooms()), MapFile(path).read()
    mapper.load(path)
    layout, then = mapper.layout, read_layout(SAVED / f"{path.stem.split('_', 2)[2]}.json")
    assert layout.rooms.keys() == then.rooms.keys()
    for room, before in zip(layout.rooms.values(), then.rooms.values(), strict=True):
        assert np.array_equal(room.polygon, before.polygon)
        assert (room.name, room.ceiling_z, room.quality) == (before.name, before.ceiling_z, before.quality)
        assert room.seen_floor.equals(before.seen_floor)
    assert layout.rooms["1"].name == "Küche <&>"
    assert [room_id for room_id, room in state.rooms.items() if room.frozen] == ["2"]
    for door, before in zip(layout.doors, then.doors, strict=True):
        assert (door.rooms, door.open, door.crossed) == (before.rooms, before.open, before.crossed)
        assert door.ends == pytest.approx(before.ends, abs=0.01)
    assert len(layout.windows) == len(then.windows)
    assert {name: replace(error, sigma={}) for name, error in layout.mounts.items()} == then.mounts
    assert all(np.array_equal(*pair) for pair in zip(layout.paths, then.paths, strict=True))
    assert len(state.keyframes) == 12
    assert len(layout.keepouts) == (np.load(path)["format"] >= 6)


@each_map
def test_saving_and_opening_again_changes_nothing(path, tmp_path):
    content = encode_map(MapFile(path).read())
    (tmp_path / "again.map").write_bytes(content)
    assert encode_map(MapFile(tmp_path / "again.map").read()) == content


def test_a_released_map_can_be_extended():
    mapper = IdealMapper(two_rooms())
    mapper.load(SAVED / "format_1_two_rooms.map")
    layout = mapper.drive(spin(1.2, 1)).update()
    assert mapper.stats.keyframes > 12
    assert layout.rooms["1"].shape.hausdorff_distance(two_rooms().rooms["a"].shape) < 0.06
