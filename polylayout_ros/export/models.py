"""The layout as 3D models: meshes to look at, and closed ones to score."""

import json

import numpy as np
import shapely
import trimesh
from trimesh.exchange.gltf import export_gltf
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from polylayout_ros.errors import InputError
from polylayout_ros.export.mesh import floor_triangles, level_triangles, prism_triangles, wall_triangles
from polylayout_ros.export.plan import Plan, PlanOpening, areas, room_label, storey_plans
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door, Layout, Room, Window
from polylayout_ros.geometry.poses import rigid, transform
from polylayout_ros.geometry.priors import THICKEST_WALL

COLOURS = {"floor": (196, 170, 132, 255), "walls": (232, 230, 224, 255), "partitions": (214, 208, 196, 255)}
THIN = 0.03  # Metres.
GLTF_FROM_PLAN = rigid([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # glTF has y up.


def room_surfaces(layout: Layout) -> list[tuple[str, str, Array]]:
    """Each room's id, a key of COLOURS, and triangles (T, 3, 3). Ceilings would only hide the rest."""
    parts = {}
    for plan in storey_plans(layout):
        body = _wall_body(plan)
        rooms = layout.rooms_on(plan.storey)
        owners = [(_room_of(each.source, layout), each) for each in plan.openings]
        # A wall between two rooms goes to the higher one.
        for room_id, room in sorted(rooms.items(), key=lambda item: -item[1].ceiling_z):
            reach = room.shape.buffer(THICKEST_WALL, join_style="mitre")
            openings = [each for owner, each in owners if owner is room]
            screens = shapely.union_all([each.shape for each in layout.partitions if each.room == room_id])
            parts[room_id], body = _room_parts(room, areas(body & reach), openings, screens), body - reach
    return [(room_id, part, own) for room_id in layout.rooms for part, own in parts[room_id].items() if len(own)]


def _wall_body(plan: Plan) -> shapely.Geometry:
    """Rooms that touch leave no space for a wall, and get a thin one."""
    body = shapely.union(plan.seen_walls, plan.guessed_walls)
    taken = shapely.union_all([body, *(shapely.Polygon(each.corners) for each in plan.openings)])
    bare = shapely.union_all([entry.room.shape.boundary for entry in plan.rooms]) - taken.buffer(THIN / 2)
    return shapely.union(body, bare.buffer(THIN / 2, cap_style="square", join_style="mitre"))


def _room_parts(
    room: Room, body: shapely.Geometry, openings: list[PlanOpening], partitions: shapely.Geometry
) -> dict[str, Array]:
    floors, walls = [floor_triangles(room)], [prism_triangles(body, room.floor_z, room.ceiling_z)]
    for opening in openings:
        source = opening.source
        sill = source.sill if isinstance(source, Window) else 0.0
        walls.append(prism_triangles(opening.cut, room.floor_z, min(room.floor_z + sill, room.ceiling_z)))
        walls.append(prism_triangles(opening.cut, room.floor_z + sill + source.height, room.ceiling_z))
        if not sill:
            floors.append(level_triangles(opening.cut, room.floor_z))
    return {
        "floor": np.concatenate(floors),
        "walls": np.concatenate(walls),
        "partitions": prism_triangles(partitions, room.floor_z, room.ceiling_z),
    }


def _room_of(source: Door | Window, layout: Layout) -> Room:
    ids = [source.room] if isinstance(source, Window) else filter(None, source.rooms)
    return max((layout.rooms[room_id] for room_id in ids), key=lambda room: room.ceiling_z)


def gltf_bytes(layout: Layout, binary: bool) -> bytes:
    scene = trimesh.Scene()
    for room_id, part, triangles in room_surfaces(layout):
        room = layout.rooms[room_id]
        # Vertices are float32, so the offset of a far origin, such as UTM's, goes in the node.
        corners = transform(GLTF_FROM_PLAN, triangles)
        offset = 1000 * np.round(corners[0, 0] / 1000)
        mesh = _mesh(corners - offset)
        material = PBRMaterial(part, baseColorFactor=COLOURS[part], metallicFactor=0.0, doubleSided=True)
        mesh.visual = TextureVisuals(material=material)
        mesh.metadata["ceiling_seen"] = room.ceiling_seen  # It goes into glTF's `extras`.
        scene.add_geometry(mesh, geom_name=f"{room_label(room_id, room)} {part}", transform=rigid(np.eye(3), offset))
    return scene.export(file_type="glb") if binary else export_gltf(scene, embed_buffers=True)["model.gltf"]


def ply_bytes(layout: Layout) -> bytes:
    surfaces = room_surfaces(layout)
    mesh = _mesh(np.concatenate([triangles for _, _, triangles in surfaces]))
    if abs(mesh.bounds).max() > 1e5:
        raise InputError("the layout is over 100 km from its origin, too far for PLY's 32-bit numbers; export .glb")
    colours = [np.tile(COLOURS[part], (3 * len(triangles), 1)) for _, part, triangles in surfaces]
    mesh.visual = trimesh.visual.ColorVisuals(mesh, vertex_colors=np.concatenate(colours))
    # The header is ASCII, hence the ids as JSON.
    assumed = [room_id for room_id, room in layout.rooms.items() if not room.ceiling_seen]
    comment = f"comment rooms whose ceiling is assumed: {json.dumps(assumed)}\n" if assumed else ""
    return trimesh.exchange.ply.export_ply(mesh).replace(b"element vertex", f"{comment}element vertex".encode(), 1)


def prediction_text(layout: Layout) -> str:
    """MultiViewRoomLayout's prediction for one scene: each room closed and facing out, in the input's world."""
    rooms, bare = {}, Layout(layout.rooms)
    for room_id, room in layout.rooms.items():
        floor = floor_triangles(room)
        ceiling = np.insert(floor[..., :2], 2, room.ceiling_z, axis=2)
        triangles = np.concatenate([floor[:, ::-1], ceiling, np.concatenate(wall_triangles(bare, room_id))[:, ::-1]])
        mesh = _mesh(transform(layout.world_from_plan, triangles))
        mesh.merge_vertices(digits_vertex=6)
        rooms[room_id] = {
            "verts": mesh.vertices.tolist(),
            "faces": mesh.faces.tolist(),
            "ceiling_seen": room.ceiling_seen,
        }
    return json.dumps([rooms], ensure_ascii=False)


def _mesh(triangles: Array) -> trimesh.Trimesh:
    """With no vertex shared, so that viewers shade each face flat."""
    return trimesh.Trimesh(triangles.reshape(-1, 3), np.arange(3 * len(triangles)).reshape(-1, 3), process=False)
