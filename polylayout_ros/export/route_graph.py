"""A graph as the GeoJSON that Nav2's route server loads."""

import json
from dataclasses import dataclass
from typing import Any

from polylayout_ros.export.geojson import LOCAL_METRES
from polylayout_ros.geometry.arrays import Array


@dataclass(frozen=True, eq=False)
class RouteGraph:
    points: Array  # (N, 2) the nodes.
    metadata: list[dict[str, str]]  # For each node.
    edges: list[tuple[int, int]]  # Straight, and drivable both ways.


def route_graph_text(graph: RouteGraph) -> str:
    """Nav2's edges go one way, and share their ids with the nodes. A node with no frame is in the server's own."""
    points = graph.points.round(3).tolist()
    nodes: list[tuple[str, list, dict[str, Any]]] = [
        ("Point", point, {"metadata": own}) for point, own in zip(points, graph.metadata, strict=True)
    ]
    edges = [
        ("LineString", [points[start], points[end]], {"startid": start, "endid": end})
        for pair in graph.edges
        for start, end in (pair, pair[::-1])
    ]
    features = [_feature(number, *each) for number, each in enumerate([*nodes, *edges])]
    return json.dumps({"type": "FeatureCollection", "crs": LOCAL_METRES, "features": features}, ensure_ascii=False)


def _feature(number: int, kind: str, coordinates: list, properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": {"id": number, **properties}, "geometry": geometry}
