"""What a ray hits. Depths are in units of the ray's direction, which need not have length 1."""

from typing import Any

from numpy import float32, int32, uint32

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.records import BOX, NOTHING, STACK_DEPTH, Record, Scene
from polylayout_ros.synth.render.vectors import (
    Vector,
    cross,
    dot,
    inlined,
    invert,
    larger,
    load,
    multiply,
    reciprocal,
    routine,
    smaller,
    subtract,
    turn,
)

Hit = tuple[Any, Any, Any]  # The fields of records.HIT.
FAR = float32(1e6)
_MESH_STACK = STACK_DEPTH // 2  # The stack's upper half serves a mesh while the lower serves the building.


@inlined
def miss(reach: Any) -> Hit:
    return float32(reach), int32(NOTHING), int32(0)


@inlined
def box_entry(box: Record, origin: Vector, inverse: Vector) -> Any:
    """The depth at which a ray enters a box: negative from inside, FAR if it never does."""
    a = multiply(subtract(load(box.low), origin), inverse)
    b = multiply(subtract(load(box.high), origin), inverse)
    near = larger(larger(smaller(a[0], b[0]), smaller(a[1], b[1])), smaller(a[2], b[2]))
    far = smaller(smaller(larger(a[0], b[0]), larger(a[1], b[1])), larger(a[2], b[2]))
    return near if far >= larger(near, float32(0)) else FAR


@inlined
def rectangle_depth(rectangle: Record, origin: Vector, ray: Vector) -> Any:
    """The depth at which a ray crosses an upright rectangle, or FAR."""
    offset, span = subtract(load(rectangle.low), origin), subtract(load(rectangle.high), load(rectangle.low))
    inverse = invert(ray[0] * span[1] - ray[1] * span[0])
    depth = (offset[0] * span[1] - offset[1] * span[0]) * inverse
    along, up = (offset[0] * ray[1] - offset[1] * ray[0]) * inverse, depth * ray[2] - offset[2]
    return depth if depth >= 0 and 0 <= along <= 1 and 0 <= up <= span[2] else FAR


@inlined
def nearest_pane(scene: Scene, origin: Vector, ray: Vector, reach: Any) -> tuple[Any, int]:
    """The depth and index of the first glass within `reach`; NOTHING if there is none."""
    nearest = NOTHING
    for index in range(len(scene.panes)):
        depth = rectangle_depth(scene.panes[index], origin, ray)
        if depth < reach:
            reach, nearest = depth, index
    return reach, nearest


@inlined
def _entry_axis(box: Record, origin: Vector, inverse: Vector) -> Any:
    a = multiply(subtract(load(box.low), origin), inverse)
    b = multiply(subtract(load(box.high), origin), inverse)
    x, y, z = smaller(a[0], b[0]), smaller(a[1], b[1]), smaller(a[2], b[2])
    return int32(0 if x > y and x > z else 1 if y > z else 2)


@inlined
def _triangle_depth(triangle: Record, origin: Vector, direction: Vector) -> Any:
    """Möller and Trumbore's test."""
    edge_a, edge_b = load(triangle.edge_a), load(triangle.edge_b)
    offset = subtract(origin, load(triangle.corner))
    p, q = cross(direction, edge_b), cross(offset, edge_a)
    inverse_area = float32(1) / (dot(edge_a, p) + float32(1e-20))
    u, v, depth = dot(offset, p) * inverse_area, dot(direction, q) * inverse_area, dot(edge_b, q) * inverse_area
    return depth if smaller(smaller(u, v), smaller(float32(1) - u - v, depth)) >= float32(0) else FAR


@inlined
def _next_leaf(
    nodes: Array, stack: Array, top: Any, index: Any, origin: Vector, inverse: Vector, reach: Any
) -> tuple[Any, Any]:
    """Descend from node `index` by the nearer child, stacking the other. Ends on an inner node if both are missed."""
    while nodes[index].count == 0:
        left = nodes[index].first
        right = uint32(left + 1)
        left_depth, right_depth = box_entry(nodes[left], origin, inverse), box_entry(nodes[right], origin, inverse)
        if smaller(left_depth, right_depth) >= reach:
            break
        index = left if left_depth < right_depth else right
        if larger(left_depth, right_depth) < reach:
            stack[top] = right if left_depth < right_depth else left
            top = uint32(top + 1)
    return index, top


@routine
def _hit_mesh(
    nodes: Array, triangles: Array, stack: Array, solid: Record, origin: Vector, direction: Vector, reach: Any
) -> tuple[Any, Any]:
    inverse_size = load(solid.inverse_size)
    start = multiply(turn(subtract(origin, load(solid.origin)), solid.cos, -solid.sin), inverse_size)
    heading = multiply(turn(direction, solid.cos, -solid.sin), inverse_size)
    inverse, face = reciprocal(heading), int32(NOTHING)
    stack[_MESH_STACK], top = solid.root, uint32(_MESH_STACK + 1)
    while top > _MESH_STACK:
        top = uint32(top - 1)
        leaf, top = _next_leaf(nodes, stack, top, stack[top], start, inverse, reach)
        for index in range(nodes[leaf].first, nodes[leaf].first + nodes[leaf].count):
            depth = _triangle_depth(triangles[index], start, heading)
            if depth < reach:
                reach, face = depth, int32(index)
    return reach, face


@inlined
def hit_solid(scene: Scene, stack: Array, index: Any, origin: Vector, ray: Vector, inverse: Vector, best: Hit) -> Hit:
    """The nearer of `best` and the ray's hit on one solid."""
    solid = scene.solids[uint32(index)]
    depth = box_entry(solid, origin, inverse)
    if depth >= best[0]:
        return best
    if solid.root == BOX:
        return (depth, int32(index), _entry_axis(solid, origin, inverse)) if depth > 0 else best
    depth, face = _hit_mesh(scene.mesh_nodes, scene.triangles, stack, solid, origin, ray, best[0])
    return best if face == NOTHING else (depth, int32(index), face)


@routine
def cast(scene: Scene, stack: Array, origin: Vector, ray: Vector, reach: Any, any_will_do: bool) -> Hit:
    """The first hit within `reach`, which is at most FAR."""
    best, inverse = miss(reach), reciprocal(ray)
    stack[0], top = 0, uint32(1)
    while top > 0 and not (any_will_do and best[1] != NOTHING):
        top = uint32(top - 1)
        leaf, top = _next_leaf(scene.nodes, stack, top, stack[top], origin, inverse, best[0])
        for index in range(scene.nodes[leaf].first, scene.nodes[leaf].first + scene.nodes[leaf].count):
            best = hit_solid(scene, stack, index, origin, ray, inverse, best)
    return best
