"""A layout as GeoJSON features, in the layout's metres rather than in degrees."""

import json
from typing import Any

import shapely
from shapely.geometry import mapping

from polylayout_ros.geometry.layout import Layout

# Without it, GIS programs take the coordinates for longitude and latitude.
LOCAL_METRES = {"type": "name", "properties": {"name": 'LOCAL_CS["plan",UNIT["metre",1]]'}}


def geojson_text(layout: Layout) -> str:
    features = []
    for room_id, room in layout.rooms.items():
        heights = {"floor_z": room.floor_z, "ceiling_z": room.ceiling_z, "ceiling_seen": room.ceiling_seen}
        details: dict[str, Any] = {"name": room.name, "area": room.shape.area, **heights, "storey": room.storey}
        features.append(_feature("room", room.shape, room=room_id, **details))
    for door in layout.doors:
        near, far = door.rooms
        details = {"door": door.id, "open": door.open, "height": door.height, "storey": layout.rooms[near].storey}
        features.append(_feature("door", shapely.LineString(door.ends), room=near, other_room=far, **details))
    for window in layout.windows:
        details = {"sill": window.sill, "height": window.height, "storey": layout.rooms[window.room].storey}
        features.append(_feature("window", shapely.LineString(window.ends), room=window.room, **details))
    for each in layout.partitions:
        features.append(_feature("partition", each.shape, room=each.room, storey=layout.rooms[each.room].storey))
    for kind, areas in (("obstacle", layout.obstacles), ("keepout", layout.keepouts)):
        features += [_feature(kind, shapely.Polygon(each.polygon), storey=each.storey) for each in areas]
    features += [_feature("path", shapely.LineString(path)) for path in layout.paths if len(path) > 1]
    return json.dumps({"type": "FeatureCollection", "crs": LOCAL_METRES, "features": features}, ensure_ascii=False)


def _feature(kind: str, shape: shapely.Geometry, **properties: Any) -> dict[str, Any]:
    return {"type": "Feature", "geometry": mapping(shape), "properties": {"kind": kind, **properties}}
