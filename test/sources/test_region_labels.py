"""Named polygons and label grids."""

import numpy as np
import pytest
import shapely
from bag_messages import header, message, pose_at, tf

from polylayout_ros.errors import InputError
from polylayout_ros.sources.labels import read_regions, regions_from_grid

SQUARE = "[[0, 0], [4, 0], [4, 3], [0, 3]]"


def grid(cells, origin=None, resolution=0.1):
    moved = tf(1.0, ("a", "b", pose_at() if origin is None else origin)).transforms[0].transform
    pose = message("geometry_msgs/Pose", moved.translation, moved.rotation)
    info = message("nav_msgs/MapMetaData", header(1, "").stamp, resolution, cells.shape[1], cells.shape[0], pose)
    return message("nav_msgs/OccupancyGrid", header(1, "map"), info, cells.astype(np.int8).ravel())


def two_rooms(left, right, walls=0):
    cells = np.full((32, 83), walls)
    cells[1:31, 1:41], cells[1:21, 42:82] = left, right
    cells[21:, 42:] = -1
    return cells


@pytest.mark.parametrize("labels", [(31, 77), (77, 31), (45, 45), (100, 20), (1, 2, 100)])
def test_rooms_are_connected_patches_whatever_their_values(labels):
    regions = sorted(regions_from_grid(grid(two_rooms(*labels)), np.eye(4)), key=lambda region: region.area.bounds)
    bounds = np.array([region.area.bounds for region in regions])
    assert bounds == pytest.approx(np.array([[0.1, 0.1, 4.1, 3.1], [4.2, 0.1, 8.2, 2.1]]))


def test_grid_origin_and_frame_are_honoured_and_holes_kept():
    cells = np.ones((20, 40))
    cells[5:10, 5:10] = 0
    [region] = regions_from_grid(grid(cells, pose_at(x=1, yaw=np.pi / 2)), pose_at(y=10))
    assert region.area.bounds == pytest.approx((-1, 10, 1, 14))
    assert region.area.area == pytest.approx(7.75) and not region.area.contains(shapely.Point(0.25, 10.75))


def test_ordinary_or_broken_grid_is_refused_and_an_empty_one_is_not():
    with pytest.raises(InputError, match="ordinary map"):
        regions_from_grid(grid(two_rooms(0, 0, walls=100)), np.eye(4))
    with pytest.raises(InputError, match="broken"):
        regions_from_grid(grid(two_rooms(1, 2), resolution=0.0), np.eye(4))
    assert regions_from_grid(grid(two_rooms(0, 0)), np.eye(4)) == []


@pytest.mark.parametrize("form", ["{name}: {corners}", "rooms:\r\n  {name}:\r\n    polygon: {corners}\r\n"])
@pytest.mark.parametrize("name", ["kitchen", "no", "007", "1.10", "Küche", "rooms", "null"])
def test_region_names_stay_text(form, name, tmp_path):
    (tmp_path / "rooms.yaml").write_text(form.format(name=name, corners=SQUARE), "utf-8-sig")
    [region] = read_regions(tmp_path / "rooms.yaml")
    assert (region.name, region.area.area) == (name, 12)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hall: [[0, 0], [4, 3], [4, 0], [0, 3]]", "in order"),
        ("hall: [[0, 0], [4, 0]]", "hall"),
        ("hall: [[0, 0], [4,5, 0], [4, 3]]", "hall.1"),
        ("hall: [[0, 0], [nan, 0], [4, 3]]", "hall.1"),
        (f"hall: {SQUARE}\nhall: {SQUARE}", "2 times"),
        ("hall: [[0, 0]", "YAML"),
        ("", "corners"),
    ],
)
def test_bad_regions_get_one_line(text, cause, tmp_path):
    (tmp_path / "rooms.yaml").write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        read_regions(tmp_path / "rooms.yaml")
    assert "\n" not in str(error.value)
