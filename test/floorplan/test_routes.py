import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
from floor_plans import ROBOT_RADIUS, centres, turned, two_rooms
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from polylayout_ros.cli.export import command
from polylayout_ros.errors import InputError
from polylayout_ros.export.layout_json import write_layout
from polylayout_ros.export.nav2_map import write_nav2_map
from polylayout_ros.floorplan.routes import route_graph
from polylayout_ros.floorplan.settings import GridSettings
from polylayout_ros.floorplan.walls import rasterise_walls
from polylayout_ros.geometry.grid import FREE, OCCUPIED, UNKNOWN, area_mask

SETTINGS = GridSettings()
DETOUR = [[2, 1.5], [4.6, 1.5], [5, 0.6], [7, 0.6], [7, 1.5]]


def lines(graph):
    return shapely.multilinestrings(graph.points[graph.edges])


def parts(graph):
    edges = csr_array((np.ones(len(graph.edges)), np.transpose(graph.edges)), (len(graph.points),) * 2)
    return connected_components(edges)[0]


def stops(graph):
    return sorted((own["room"], own["class"]) for own in graph.metadata if own)


@pytest.mark.parametrize("furniture", [OCCUPIED, UNKNOWN])
def test_rooms_and_both_sides_of_a_door_are_joined_clear_of_all_that_is_not_free(furniture):
    layout = two_rooms(17)
    plan = rasterise_walls(layout, SETTINGS)
    plan.cells[area_mask(plan, shapely.Polygon(turned([[5.3, 0.9], [5.6, 0.9], [5.6, 2.1], [5.3, 2.1]], 17)))] = (
        furniture
    )
    graph = route_graph(layout, plan, SETTINGS)
    assert stops(graph) == [("a", "door"), ("a", "room"), ("b", "door"), ("b", "room")]
    assert parts(graph) == 1
    assert len(graph.edges) < 20
    assert lines(graph).distance(shapely.multipoints(centres(plan, plan.cells != FREE))) > ROBOT_RADIUS - 0.04


def test_routes_keep_to_where_the_robot_has_driven():
    layout = two_rooms(paths=[DETOUR], crossed=True)
    graph = route_graph(layout, rasterise_walls(layout, SETTINGS), SETTINGS)
    assert shapely.LineString(DETOUR).buffer(0.12).contains(lines(graph))


def test_rooms_that_the_robot_passed_between_are_joined_though_no_door_is_known():
    layout = two_rooms(paths=[DETOUR], crossed=True)
    graph = route_graph(replace(layout, doors=()), rasterise_walls(layout, SETTINGS), SETTINGS)
    assert (stops(graph), parts(graph)) == ([("a", "room"), ("b", "room")], 1)


def test_no_edge_goes_through_a_door_that_is_too_narrow():
    layout = two_rooms(door_width=0.35)
    assert not lines(route_graph(layout, rasterise_walls(layout, SETTINGS), SETTINGS)).intersects(
        shapely.LineString([[4.06, 0], [4.06, 3]])
    )


@pytest.fixture
def folder(tmp_path):
    layout = two_rooms()
    layout.rooms["a"] = replace(layout.rooms["a"], name='Küche "<&>"')
    write_layout(layout, tmp_path / "layout.json")
    write_nav2_map(rasterise_walls(layout, SETTINGS), tmp_path)
    return tmp_path


def test_the_file_has_what_the_route_server_requires(folder):
    command(folder, [folder / "routes.geojson"], routes=True)
    features = json.loads((folder / "routes.geojson").read_bytes())["features"]
    assert len({each["properties"]["id"] for each in features}) == len(features)
    nodes = {each["properties"]["id"]: each for each in features if each["geometry"]["type"] == "Point"}
    edges = [each["properties"] for each in features if each["geometry"]["type"] == "LineString"]
    pairs = {(edge["startid"], edge["endid"]) for edge in edges}
    assert pairs == {pair[::-1] for pair in pairs}
    assert {start for start, _ in pairs} == nodes.keys()
    metadata = [node["properties"]["metadata"] for node in nodes.values()]
    assert {"class": "room", "room": "a", "name": 'Küche "<&>"'} in metadata
    assert all(isinstance(value, str) for own in metadata for value in own.values())  # Its loader throws on a null.


def test_mistakes_are_named_and_write_nothing(folder):
    (folder / "wide.yaml").write_text("grid.robot_radius: 1.9")
    for name, options, cause in [
        ("plan.pdf", {"routes": True}, "ends in .geojson"),
        ("routes.geojson", {"storey": 0}, "only to --routes"),
        ("routes.geojson", {"routes": True, "storey": 2}, "no storey 2; it has 0"),
        ("routes.geojson", {"routes": True, "config": folder / "wide.yaml"}, "radius 1.9 m"),
    ]:
        with pytest.raises(InputError, match=cause):
            command(folder, [folder / name], **options)
        assert not (folder / name).exists()
    (folder / "map.pgm").unlink()
    with pytest.raises(InputError, match=r"map\.pgm, which"):
        command(folder, [folder / "routes.geojson"], routes=True)
