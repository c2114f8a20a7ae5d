"""One node maps the demo drive, and the tests then use that map in turn. Its only TF is under its namespace."""

import array
import json
import signal
import subprocess
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import shapely
from floor_plans import centres, index, reachable, value_at
from shapely.affinity import scale, translate

pytest.importorskip("polylayout_ros.msg", reason="the ROS package is not built and sourced: run `make ros-test`")

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.time import Time
from ros_harness import DRIVE, QUICK, grid_of, node_command, points_of, running_node
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header, String
from std_srvs.srv import SetBool, Trigger
from visualization_msgs.msg import MarkerArray

from polylayout_ros import msg, srv
from polylayout_ros.export.layout_json import read_layout
from polylayout_ros.geometry.grid import Grid, area_mask
from polylayout_ros.ros.messages import grid_message, planar_pose
from polylayout_ros.ros.player import Player
from polylayout_ros.ros.qos import LATCHED, profile
from polylayout_ros.sources.labels import regions_from_grid
from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings

MAP = Header(frame_id="map")
RATE = 10


@pytest.fixture(scope="module")
def truth():
    layout = read_layout(DRIVE / "truth.json")
    labels = json.loads((DRIVE / "room_per_frame.json").read_text())
    rooms = {name: room.shape for name, room in layout.rooms.items() if not room.partial}
    return SimpleNamespace(rooms=rooms, doors=layout.doors, path=layout.paths[0][:, :2], labels=labels)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mapping")


@pytest.fixture(scope="module")
def probe(folder):
    parameters = {"node.map_file": folder / "maps/home.map", "node.autosave_period": 2, "node.log_period": 1}
    with running_node("robot1", folder, parameters | QUICK) as probe:
        yield probe


@pytest.fixture(scope="module")
def scans(probe):
    return probe.listen("polylayout/scan", LaserScan, profile(200))


@pytest.fixture(scope="module")
def player(probe, scans):
    player = Player(probe, probe.check_alive)
    player.play(DRIVE / "bag", RATE, DRIVE / "room_per_frame.json", wait=True)
    player.call("update", Trigger)
    return player


@pytest.fixture
def mapped(probe, player):
    return probe


def outlines(probe):
    rooms = probe.latched("layout", msg.Layout).rooms
    return {room.name or room.id: shapely.Polygon(points_of(room.outline.points)[:, :2]) for room in rooms}


def iou(one, other):
    return one.intersection(other).area / one.union(other).area


def test_a_late_subscriber_gets_the_true_rooms(mapped, truth):
    found = outlines(mapped)
    assert found.keys() == set(truth.labels) - {None}
    assert min(iou(found[name], shape) for name, shape in truth.rooms.items()) > 0.7
    status = mapped.status()
    assert (status["frames seen"], status["frames dropped"]) == (str(len(truth.labels)), "0")
    assert status["rooms"] == str(len(found))


def test_the_markers_show_the_true_floors(mapped, truth):
    markers = mapped.latched("markers", MarkerArray).markers
    floors = [points_of(marker.points)[:, :2].reshape(-1, 3, 2) for marker in markers if marker.ns == "floors"]
    names = [marker.text for marker in markers if marker.ns == "names"]
    drawn = {name: shapely.union_all(shapely.polygons(floor)) for name, floor in zip(names, floors, strict=True)}
    assert min(iou(drawn[name], shape) for name, shape in truth.rooms.items()) > 0.7


def test_the_floor_plan_joins_the_visited_rooms_and_stays_indoors(mapped, truth):
    message = mapped.latched("floor_plan", OccupancyGrid)
    grid = grid_of(message)
    assert message.header.frame_id == "map"
    assert set(np.unique(grid.cells)) == {-1, 0, 100}
    drivable = reachable(grid, truth.path[0])
    assert all(drivable[index(grid, point)] for point in truth.path)
    indoors = shapely.union_all([*truth.rooms.values(), shapely.LineString(truth.path)]).buffer(0.3)
    assert shapely.contains_xy(indoors, *centres(grid, drivable).T).mean() > 0.97
    assert set(np.unique(mapped.latched("keepout_mask", OccupancyGrid).data)) == {-1, 100}


def test_the_room_labels_are_the_rooms_in_the_form_that_the_node_takes(mapped):
    message, rooms = mapped.latched("room_labels", OccupancyGrid), mapped.latched("layout", msg.Layout).rooms
    assert set(np.unique(message.data)) == {0, *(int(room.id) for room in rooms)}
    regions = regions_from_grid(message, np.eye(4))
    assert min(max(iou(region.area, shape) for region in regions) for shape in outlines(mapped).values()) > 0.95


def test_furniture_is_in_the_floor_plan_and_not_in_the_walls(mapped, truth):
    plan, walls = (grid_of(mapped.latched(name, OccupancyGrid)) for name in ("floor_plan", "walls"))
    inside = area_mask(plan, shapely.union_all([shape.buffer(-0.25) for shape in truth.rooms.values()]))
    assert (plan.cells[inside] == 100).mean() > 0.02
    assert (walls.cells[inside] == 100).mean() < 0.002
    assert mapped.latched("layout", msg.Layout).obstacles
    assert any(marker.ns == "obstacles" and marker.points for marker in mapped.latched("markers", MarkerArray).markers)


def test_scans_end_inside_the_building(mapped, scans, truth):
    mapped.wait(lambda: len(scans) > 30)
    frames = {round(frame.stamp, 3): frame for frame in open_recording(DRIVE / "bag", SourceSettings()).frames}
    ends = []
    for scan in scans:
        frame = frames[round(Time.from_msg(scan.header.stamp).nanoseconds / 1e9, 3)]
        assert scan.header.frame_id == frame.base
        ranges = np.array(scan.ranges)
        hits = np.flatnonzero(np.isfinite(ranges))
        beams = ranges[hits] * np.exp(1j * (scan.angle_min + scan.angle_increment * hits))
        ends.extend(complex(*frame.world_from_base[:2, 3]) + complex(*frame.world_from_base[:2, 0]) * beams)
    indoors = shapely.union_all(list(truth.rooms.values()))
    points = shapely.points(np.real(ends), np.imag(ends))
    assert shapely.dwithin(indoors, points, 0.3).mean() > 0.95
    assert shapely.dwithin(indoors.boundary, points, 0.15).mean() > 0.3


def test_everything_is_under_the_namespace(mapped):
    node = ("polylayout", "/robot1")
    names = mapped.get_publisher_names_and_types_by_node(*node) + mapped.get_service_names_and_types_by_node(*node)
    assert {name for name, _ in names if not name.startswith("/robot1/")} == {"/rosout", "/parameter_events"}


def test_the_current_room_and_a_goal_in_each_room(mapped, truth):
    assert mapped.latched("current_room", String).data == truth.labels[-1]
    for name, shape in truth.rooms.items():
        response = mapped.call("get_room_goal", srv.GetRoomGoal, room=name)
        position = response.pose.pose.position
        assert response.success and response.pose.header.frame_id == "map"
        assert shape.buffer(-0.3).contains(shapely.Point(position.x, position.y))
    refusal = mapped.call("get_room_goal", srv.GetRoomGoal, room="attic")
    assert not refusal.success and truth.labels[0] in refusal.message


def test_the_debug_image_is_drawn_for_a_subscriber(mapped):
    images = mapped.listen("polylayout/debug_image", Image, profile(1))
    image = mapped.wait(lambda: images)[0]
    assert (image.encoding, len(image.data)) == ("rgb8", 3 * image.width * image.height)
    assert np.std(image.data) > 10


def test_the_map_files_match_the_topics(mapped, folder):
    assert mapped.call("write_files", srv.UsePath, path=str(folder / "new/out")).success
    cells = grid_of(mapped.latched("floor_plan", OccupancyGrid)).cells
    assert np.array_equal(cv2.imread(str(folder / "new/out/map.pgm"), cv2.IMREAD_GRAYSCALE)[::-1] == 0, cells == 100)
    assert {room.name for room in read_layout(folder / "new/out/layout.json").rooms.values()} == outlines(mapped).keys()
    assert (folder / "new/out/plan.png").stat().st_size > 10_000
    assert not mapped.call("write_files", srv.UsePath, path=str(folder / "new/out/plan.png/below")).success


def test_the_rooms_follow_a_corrected_path(mapped):
    before = outlines(mapped)
    frames = list(open_recording(DRIVE / "bag", SourceSettings()).frames)
    publisher = mapped.advertise("polylayout/corrected_path", Path, profile(10))

    def have_moved(shift):
        after = outlines(mapped)
        return all(iou(after[name], translate(shape, shift)) > 0.85 for name, shape in before.items())

    for shift in (1, 0):
        path = Path(header=MAP)
        for frame in frames:
            (cos, _, _, x), (sin, _, _, y) = frame.world_from_base[:2]
            header = Header(stamp=Time(seconds=frame.stamp).to_msg())
            path.poses.append(PoseStamped(header=header, pose=planar_pose(x + shift, y, 0, np.arctan2(sin, cos))))
        publisher.publish(path)
        publisher.publish(Path(header=MAP, poses=[PoseStamped(), PoseStamped()]))  # As RTAB-Map streams them.
        mapped.wait(partial(have_moved, shift))
        assert outlines(mapped).keys() == before.keys()
    assert "share a stamp" not in mapped.status()["message"]
    mapped.destroy_publisher(publisher)


def test_a_looping_bag_adds_no_room_or_door(mapped, player, truth):
    before = mapped.latched("layout", msg.Layout)
    player.play(DRIVE / "bag", 2 * RATE, DRIVE / "room_per_frame.json", wait=True)
    player.call("update", Trigger)
    after = mapped.latched("layout", msg.Layout)
    assert "time jumped back" in mapped.log
    status = mapped.status()
    assert int(status["frames dropped"]) < 5, status
    assert [room.id for room in after.rooms] == [room.id for room in before.rooms]
    assert sum(door.crossed for door in after.doors) == sum(door.crossed for door in before.doors)


def test_a_corrected_path_in_which_some_stamps_repeat_is_reported(mapped):
    publisher = mapped.advertise("polylayout/corrected_path", Path)
    publisher.publish(
        Path(
            header=MAP, poses=[PoseStamped(), PoseStamped(), PoseStamped(header=Header(stamp=Time(seconds=1).to_msg()))]
        )
    )
    mapped.wait_to_be_told("poses share a stamp")
    publisher.publish(Path(header=MAP))
    mapped.wait(lambda: "poses share a stamp" not in mapped.status()["message"])
    mapped.destroy_publisher(publisher)


def test_a_slam_map_adds_its_obstacles(mapped, truth):
    x, y = truth.path[0]
    plans = mapped.listen("polylayout/floor_plan", OccupancyGrid)
    assert value_at(grid_of(mapped.wait(lambda: plans)[-1]), (x, y)) == 0
    table = grid_message(Grid(np.full((4, 4), 100, np.int8), (x - 0.2, y - 0.2), 0.1), MAP, 0)
    publisher = mapped.advertise("polylayout/slam_map", OccupancyGrid)
    publisher.publish(table)
    mapped.wait(lambda: value_at(grid_of(plans[-1]), (x, y)) == 100)
    table.data = array.array("b", [-1] * 16)
    publisher.publish(table)
    mapped.wait(lambda: value_at(grid_of(plans[-1]), (x, y)) == 0)


def test_rooms_are_edited_and_a_load_undoes_it(mapped, folder):
    before = outlines(mapped)
    name = max(before)
    assert mapped.call("save", srv.UsePath, path=str(folder / "before.map")).success
    assert mapped.call("rename_room", srv.RenameRoom, room=name, name="Küche").success
    assert mapped.call("freeze_room", srv.FreezeRoom, room="küche").success
    assert outlines(mapped)["Küche"] == before[name]
    assert mapped.call("delete_room", srv.DeleteRoom, room="Küche").success
    assert outlines(mapped).keys() == before.keys() - {name}

    assert mapped.call("new_storey", Trigger).success
    assert mapped.latched("layout", msg.Layout).storey == 1
    assert "no storey 5" in mapped.call("set_storey", srv.SetStorey, storey=5).message
    for storey in (0, 1):
        assert mapped.call("set_storey", srv.SetStorey, storey=storey).success
        assert mapped.latched("layout", msg.Layout).storey == storey
    assert set(mapped.latched("floor_plan", OccupancyGrid).data) == {-1}

    mapped.wait((folder / "maps/home.map").exists)
    assert mapped.call("reset", Trigger).success
    assert outlines(mapped) == {}
    assert len(mapped.latched("markers", MarkerArray).markers) == 1
    assert len(list(folder.glob("maps/home.*.map"))) == 1

    assert not mapped.call("load", srv.UsePath, path=str(folder / "missing.map")).success
    assert mapped.call("load", srv.UsePath, path=str(folder / "before.map")).success
    assert outlines(mapped) == before


def test_a_paused_node_ignores_images(mapped, player):
    seen = mapped.status()["frames seen"]
    assert mapped.call("pause", SetBool, data=True).success
    player.play(DRIVE / "bag", 100 * RATE)
    assert mapped.status()["frames seen"] == seen
    assert mapped.call("pause", SetBool, data=False).success


def test_a_label_grid_divides_a_room_where_there_is_no_wall(mapped, player, truth):
    first, *others = sorted(truth.rooms.values(), key=lambda shape: shape.distance(shapely.Point(truth.path[0])))
    near_door = first.intersection(scale(shapely.LineString(truth.doors[0].ends), 20, 20).buffer(1.7))
    areas = dict(enumerate([near_door, first - near_door, *others], start=31))
    labels = grid_of(mapped.latched("floor_plan", OccupancyGrid))
    labels.cells[:] = 0
    for label, area in areas.items():
        labels.cells[area_mask(labels, area)] = label
    assert mapped.call("reset", Trigger).success
    mapped.create_publisher(OccupancyGrid, "rooms", LATCHED).publish(grid_message(labels, MAP, 0))
    player.play(DRIVE / "bag", 2 * RATE, wait=True)
    player.call("update", Trigger)
    found = outlines(mapped).values()
    assert len(found) == len(truth.rooms) + 1
    assert all(max(iou(room, area) for room in found) > 0.5 for area in areas.values())


def test_the_map_has_one_writer_is_saved_on_sigterm_and_resumed_and_is_left_alone_if_damaged(mapped, folder):
    map_file = folder / "maps/home.map"
    assert mapped.call("rename_room", srv.RenameRoom, room=max(outlines(mapped)), name="last edit").success
    before, plan = outlines(mapped), mapped.latched("floor_plan", OccupancyGrid)
    command = node_command("robot1", {"node.map_file": map_file})
    second = subprocess.run(
        node_command("robot2", {"node.map_file": map_file}), capture_output=True, text=True, timeout=120
    )
    assert second.returncode == 1 and f"another program is writing {map_file}" in second.stderr
    assert mapped.stop(signal.SIGTERM) == 0

    with subprocess.Popen(command) as mapped.process:
        try:
            assert outlines(mapped) == before
            assert mapped.latched("floor_plan", OccupancyGrid).data.count(0) == plan.data.count(0)
        finally:
            assert mapped.stop() == 0

    damaged = map_file.read_bytes()[:-1000]
    map_file.write_bytes(damaged)
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert refusal.returncode == 1
    assert str(map_file) in refusal.stderr and len(refusal.stderr.splitlines()) == 1
    assert map_file.read_bytes() == damaged
