"""Over DDS: each correction is made on a map of the demo drive, which is then driven again, and the node restarted."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from floor_plans import leads, turned, value_at

pytest.importorskip("polylayout_ros.msg", reason="the ROS package is not built and sourced: run `make ros-test`")

from geometry_msgs.msg import PointStamped
from nav_msgs.msg import OccupancyGrid
from ros_harness import DRIVE, QUICK, grid_of, running_node
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from polylayout_ros import msg, srv
from polylayout_ros.ros.messages import point
from polylayout_ros.ros.player import Player
from polylayout_ros.ros.qos import profile

SAVED = Path(__file__).parents[1] / "mapping/saved/format_5_demo.map"  # It has only 12 keyframes.


def at(x, y):
    """From metres along the building's walls. The three rooms meet at zero."""
    return turned([x, y], -30.5) + np.array([5.45, 9.1])


def correct(probe, service, *places, ids=()):
    points = [point(*at(*place), 0) for place in places]
    response = probe.call(service, srv.Correct, points=points, ids=list(ids))
    assert response.success, response.message
    return response.id


def assert_has_every_correction(probe):
    plan, walls, keepout, labels = (
        grid_of(probe.latched(name, OccupancyGrid)) for name in ("floor_plan", "walls", "keepout_mask", "room_labels")
    )
    places = [(-1.5, -2), (-1.5, 0.3), (2, -1), (2, 2), (2, 4.1)]
    assert [value_at(labels, at(*place)) for place in places] == [3, 4, 2, 2, 0]  # Split, merged, and moved.
    assert value_at(walls, at(2.5, 0.07)) != 100
    assert value_at(plan, at(2, 3.85)) == 100
    old_door, new_door = ({value_at(plan, at(x, y)) for x in np.arange(-0.3, 0.1, 0.03)} for y in (-2.5, -1.1))
    assert 100 in old_door and new_door == {0}
    assert leads(walls, at(1, -1.1), at(-1.5, 0.2))
    assert value_at(plan, at(1.9, -2.9)) == value_at(keepout, at(1.9, -2.9)) == 100
    layout = probe.latched("layout", msg.Layout)
    assert {room.id: room.name for room in layout.rooms}["4"] == "nook"
    assert (len(layout.keepouts), sum(door.given for door in layout.doors)) == (1, 1)


def test_corrections_outlast_a_drive_and_a_restart_and_can_then_be_undone(tmp_path):
    parameters = {"node.map_file": shutil.copy(SAVED, tmp_path / "home.map")} | QUICK
    with running_node("robot3", tmp_path, parameters) as probe:
        probe.latched("layout", msg.Layout)
        assert probe.call("set_storey", srv.SetStorey, storey=0).success
        assert probe.call("freeze_room", srv.FreezeRoom, room="2", frozen=False).success
        assert "give 2 points" in probe.call("split_room", srv.Correct).message

        clicker, shown = (
            probe.advertise("clicked_point", PointStamped, profile(10)),
            probe.listen("polylayout/clicks", MarkerArray),
        )
        for place in [(9, 9), (-2, -0.3), (-1, -0.3)]:  # The first is a slip of the hand.
            clicker.publish(PointStamped(header=Header(frame_id="map"), point=point(*at(*place), 0)))
        probe.wait(lambda: shown and len(shown[-1].markers) == 4)
        assert correct(probe, "split_room") == 1
        correct(probe, "merge_rooms", ids=["2", "küche <&>"])
        correct(probe, "move_wall", (2, 4.4), (2, 3.8))
        removal = correct(probe, "remove_door", (-0.1, -2.5))
        correct(probe, "add_door", (-0.1, -1.6), (-0.1, -0.6))
        correct(probe, "forbid_area", (1.5, -3.3), (2.2, -3.3), (2.2, -2.6), (1.5, -2.6))

        assert probe.call("write_files", srv.UsePath, path=str(tmp_path)).success
        document = json.loads((tmp_path / "layout.json").read_text("utf-8"))
        document["rooms"]["4"]["name"] = "nook"
        (tmp_path / "layout.json").write_text(json.dumps(document))
        assert probe.call("apply_layout", srv.UsePath, path=str(tmp_path)).message == "renamed room 4 to nook"
        assert_has_every_correction(probe)

        player = Player(probe, probe.check_alive)
        player.play(DRIVE / "bag", 10, wait=True)
        player.call("update", Trigger)
        assert int(probe.status()["keyframes"]) > 20
        assert_has_every_correction(probe)
        assert probe.stop() == 0

    with running_node("robot4", tmp_path, parameters) as probe:
        assert_has_every_correction(probe)
        assert probe.call("list_corrections", Trigger).message.count(";") == 5
        assert not probe.call("undo", srv.Undo, id=99).success
        assert "removed a door" in probe.call("undo", srv.Undo, id=removal).message
        assert value_at(grid_of(probe.latched("floor_plan", OccupancyGrid)), at(-0.1, -2.5)) == 0
