"""Camera rays. Each tile of the image first lists the solids that it may see, so that few pixels walk the tree."""

import math
from typing import Any

from numpy import float32

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.rays import FAR, Hit, cast, hit_solid, miss, nearest_pane, rectangle_depth
from polylayout_ros.synth.render.records import (
    CLIMB,
    NOTHING,
    TILE_CAPACITY,
    TILE_SIZE,
    Canvas,
    Ground,
    Record,
    Scene,
    Seen,
)
from polylayout_ros.synth.render.vectors import (
    Vector,
    add,
    advance,
    inlined,
    larger,
    load,
    reciprocal,
    scale,
    smaller,
    subtract,
    vector,
)

_STRUCTURE, _OBJECT, _DOORWAY = int(Seen.STRUCTURE), int(Seen.OBJECT), int(Seen.DOORWAY)
_FLOOR, _WALL, _DROP, _GLASS = int(Ground.FLOOR), int(Ground.WALL), int(Ground.DROP), int(Ground.GLASS)
MOST_HEADROOM = float32(2.5)


@inlined
def pixel_ray(view: Record, x: Any, y: Any) -> Vector:
    """A pinhole's rays are 1 long along its axis. A panorama's are of unit length, and its fx is pixels per radian."""
    across, down, ahead = (float32(x) - view.cx) / view.fx, (float32(y) - view.cy) / view.fy, float32(1)
    if view.panoramic:
        across, down, ahead = vector(
            math.sin(across) * math.cos(down), math.sin(down), math.cos(across) * math.cos(down)
        )
    return advance(advance(scale(load(view.forward), ahead), load(view.right), across), load(view.down), down)


@inlined
def _tile_beam(view: Record, column: int, row: int) -> tuple[Vector, Vector]:
    """Bounds on each component of a tile's rays."""
    low, high = vector(FAR, FAR, FAR), vector(-FAR, -FAR, -FAR)
    for corner in range(4):
        ray = pixel_ray(view, (column + corner % 2) * TILE_SIZE - 0.5, (row + corner // 2) * TILE_SIZE - 0.5)
        low = smaller(low[0], ray[0]), smaller(low[1], ray[1]), smaller(low[2], ray[2])
        high = larger(high[0], ray[0]), larger(high[1], ray[1]), larger(high[2], ray[2])
    bulge = (TILE_SIZE / view.fx) ** 2 / 4 if view.panoramic else 1e-5  # A panorama's tile is curved.
    margin = vector(bulge, bulge, bulge)
    return subtract(low, margin), add(high, margin)


@inlined
def _beam_entry(box: Record, origin: Vector, inverse_low: Vector, inverse_high: Vector) -> Any:
    """No ray of the beam enters the box before this depth."""
    near, far = float32(0), FAR
    for axis in range(3):
        # The beam's upper bound must have passed the box's low side, and its lower bound not yet the high side.
        low_side = (box.low[axis] - origin[axis]) * inverse_high[axis]
        high_side = (box.high[axis] - origin[axis]) * inverse_low[axis]
        near, far = (larger(near, low_side), far) if inverse_high[axis] > 0 else (near, smaller(far, low_side))
        near, far = (larger(near, high_side), far) if inverse_low[axis] < 0 else (near, smaller(far, high_side))
    return near if near <= far else FAR


@inlined
def list_candidates(column: int, row: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    origin, tile = load(canvas.eye[0].origin), canvas.tiles[row, column]
    low, high = _tile_beam(canvas.eye[0], column, row)
    inverse_low, inverse_high = reciprocal(low), reciprocal(high)
    for slot in range(TILE_CAPACITY):
        tile[slot].depth = FAR
    stack[0], top, used = 0, 1, 0
    while top:
        top -= 1
        node = scene.nodes[stack[top]]
        if _beam_entry(node, origin, inverse_low, inverse_high) >= tile[TILE_CAPACITY - 1].depth:
            continue
        if node.count == 0:
            stack[top], stack[top + 1] = node.first, node.first + 1
            top += 2
        for index in range(node.first, node.first + node.count):
            depth = _beam_entry(scene.solids[index], origin, inverse_low, inverse_high)
            if depth < tile[TILE_CAPACITY - 1].depth:
                slot, used = used, smaller(used + 1, TILE_CAPACITY - 1)
                while slot and tile[slot - 1].depth > depth:
                    tile[slot].depth, tile[slot].solid = tile[slot - 1].depth, tile[slot - 1].solid
                    slot -= 1
                tile[slot].depth, tile[slot].solid = depth, index


@inlined
def cast_in_tile(x: int, y: int, stack: Array, scene: Scene, canvas: Canvas, ray: Vector) -> Hit:
    """The first hit of a ray through any part of pixel (x, y)."""
    origin, tile = load(canvas.eye[0].origin), canvas.tiles[y // TILE_SIZE, x // TILE_SIZE]
    best, inverse = miss(FAR), reciprocal(ray)
    for slot in range(TILE_CAPACITY):
        if tile[slot].depth >= best[0]:
            return best
        best = hit_solid(scene, stack, tile[slot].solid, origin, ray, inverse, best)
    return cast(scene, stack, origin, ray, FAR, False)  # The list overflowed.


@inlined
def _record_hit(x: int, y: int, scene: Scene, canvas: Canvas, ray: Vector, hit: Hit) -> None:
    record, view = canvas.hits[y, x], canvas.eye[0]
    record.depth, record.solid, record.face = hit
    origin, seen, ground = load(view.origin), _STRUCTURE, _WALL
    depth, pane = nearest_pane(scene, origin, ray, hit[0])
    if pane != NOTHING:
        seen, ground = int(scene.panes[pane].seen), _GLASS
    elif hit[1] != NOTHING:
        solid = scene.solids[hit[1]]
        seen = int(solid.seen)
        if origin[2] + depth * ray[2] < -0.01:
            ground = _DROP
        elif solid.high[2] < CLIMB:
            ground = _FLOOR
        elif seen == _OBJECT:
            ground = int(solid.ground)
    for index in range(view.exits):
        if rectangle_depth(canvas.exits[index], origin, ray) < depth:
            seen = _DOORWAY
    canvas.seen[y, x], canvas.ground[y, x] = seen, ground


@inlined
def find_hit(x: int, y: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    ray = pixel_ray(canvas.eye[0], x, y)
    _record_hit(x, y, scene, canvas, ray, cast_in_tile(x, y, stack, scene, canvas, ray))


@inlined
def probe_hit(x: int, y: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    """As `find_hit`, with no tiles: quicker for a thumbnail."""
    view = canvas.eye[0]
    ray = pixel_ray(view, x, y)
    _record_hit(x, y, scene, canvas, ray, cast(scene, stack, load(view.origin), ray, FAR, False))


@inlined
def find_headroom(x: int, y: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    """How high it is clear above the floor that a pixel shows."""
    if canvas.ground[y, x] == _FLOOR:
        view = canvas.eye[0]
        point = advance(load(view.origin), pixel_ray(view, x, y), canvas.hits[y, x].depth)
        hit = cast(scene, stack, vector(point[0], point[1], CLIMB), vector(0, 0, 1), MOST_HEADROOM, False)
        canvas.headroom[y, x] = CLIMB + hit[0]
