"""Lamps are evaluated at every pixel. Their shadows, one bounce and gloss are sampled on a coarse grid.

The grid repeats one 4x4 block of directions, so a filter as wide as the block sees each once and leaves little noise.
"""

import math
from typing import Any

import numpy as np
from numpy import float32, uint32

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.rays import FAR, cast
from polylayout_ros.synth.render.records import (
    LIGHTS_PER_ROOM,
    NOTHING,
    SPILL_REACH,
    ZONE_SIZE,
    Canvas,
    Record,
    Scene,
)
from polylayout_ros.synth.render.surfaces import albedo_at, normal_at
from polylayout_ros.synth.render.vectors import (
    Vector,
    add,
    advance,
    clamp,
    dot,
    floor,
    inlined,
    larger,
    load,
    mix,
    multiply,
    reflect,
    routine,
    scale,
    smaller,
    store,
    subtract,
    unit,
    vector,
)
from polylayout_ros.synth.render.visibility import pixel_ray

LIFT = 0.002  # Rays leave a surface from this far above it.
MIRROR_GLOSS = 0.7  # Glossier surfaces are traced at full resolution.
_BOUNCE_REACH = float32(1.3)
_RAYS = 4  # Shadow rays, and bounce rays, for each sample.
_BLOCK = np.array([0, 8, 2, 10, 12, 4, 14, 6, 3, 11, 1, 9, 15, 7, 13, 5])  # Bayer's order: neighbours differ most.
_DIRECTIONS = 16 * _RAYS


def _even_sphere(count: int) -> Array:
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]).astype("f4")


_SPHERE = _even_sphere(_DIRECTIONS)


@inlined
def _rooms_at(scene: Scene, point: Vector, normal: Vector) -> tuple[int, int, float]:
    """The room that lights a point, and a second room with its share, on the floor near a door."""
    rows, columns = scene.zones.shape
    inside = advance(point, normal, ZONE_SIZE)
    row = clamp(int(inside[1] * (1 / ZONE_SIZE) + rows / 2), rows - 1)
    column = clamp(int(inside[0] * (1 / ZONE_SIZE) + columns / 2), columns - 1)
    zone = scene.zones[row, column]
    if zone.doorway != NOTHING and normal[2] > 0.99 and point[2] < 0.02:
        doorway = scene.doorways[zone.doorway]
        axis = doorway.axis
        beyond = point[axis] - doorway.low[axis]
        aside = larger(doorway.low[1 - axis] - point[1 - axis], point[1 - axis] - doorway.high[1 - axis])
        nearness = 1 - (abs(beyond) + 3 * larger(aside, 0.0)) / SPILL_REACH
        if nearness > 0:
            side = 1 if beyond > 0 else 0
            return int(doorway.rooms[side]), int(doorway.rooms[1 - side]), 0.5 * nearness**2
    return int(zone.room), int(zone.room), 0.0


@inlined
def _lamp_strength(light: Record, point: Vector, normal: Vector) -> Any:
    offset = subtract(load(light.position), point)
    square = dot(offset, offset) + float32(1e-6)
    return larger(dot(offset, normal), float32(0)) / (
        float32(math.sqrt(square)) * (float32(1) + light.falloff * square)
    )


@inlined
def _room_light(lights: Array, room: int, point: Vector, normal: Vector) -> Vector:
    total = vector(0, 0, 0)
    for lamp in range(LIGHTS_PER_ROOM):
        light = lights[uint32(room * LIGHTS_PER_ROOM + lamp)]
        total = advance(total, load(light.colour), _lamp_strength(light, point, normal))
    return total


@inlined
def direct_light(scene: Scene, point: Vector, normal: Vector) -> Vector:
    """The lamps' light, as if nothing cast a shadow."""
    room, other_room, share = _rooms_at(scene, point, normal)
    light = _room_light(scene.lights, room, point, normal)
    return mix(light, _room_light(scene.lights, other_room, point, normal), share) if share > 0 else light


@inlined
def _is_lit(scene: Scene, stack: Array, room: int, point: Vector, normal: Vector, number: int) -> bool:
    """Whether a lamp is in sight. Over all numbers, each lamp is tried in proportion to its light here."""
    remaining = _room_light(scene.lights, room, point, normal)[1] * (number + 0.5) / _DIRECTIONS
    for lamp in range(LIGHTS_PER_ROOM):
        light = scene.lights[room * LIGHTS_PER_ROOM + lamp]
        remaining -= light.colour[1] * _lamp_strength(light, point, normal)
        if remaining < 0:
            target = advance(load(light.position), load(_SPHERE[number * 13 % _DIRECTIONS]), light.radius)
            return cast(scene, stack, point, subtract(target, point), float32(1), True)[1] == NOTHING
    return True


@routine
def radiance_along(scene: Scene, stack: Array, origin: Vector, ray: Vector, reach: Any, spread: Any) -> Any:
    """The light that a unit ray meets, roughly, and how far away. A bounce finds less of it in a tight corner."""
    hit = cast(scene, stack, origin, ray, reach, False)
    if hit[1] == NOTHING:
        return vector(0, 0, 0), hit[0]
    point, normal = advance(origin, ray, hit[0]), normal_at(scene, hit, ray)
    albedo = albedo_at(scene, hit, point, normal, ray, spread * (1 + hit[0]))
    emission = scene.materials[scene.solids[hit[1]].material].emission
    if emission > 0:
        return scale(albedo, smaller(emission, float32(2) if reach < FAR else emission)), hit[0]
    ambience = scene.ambience[_rooms_at(scene, point, normal)[0]]
    light = scale(direct_light(scene, point, normal), 0.7)
    if reach == FAR:
        return multiply(albedo, add(light, load(ambience.around))), hit[0]
    fill = scale(add(albedo, vector(0.5, 0.5, 0.5)), ambience.fill_light)
    return scale(add(multiply(albedo, light), fill), 0.25 + 0.75 * hit[0] / reach), hit[0]


@inlined
def _bounce(scene: Scene, stack: Array, room: int, point: Vector, normal: Vector, number: int) -> Vector:
    ray = unit(advance(normal, load(_SPHERE[number]), 0.999))  # Cosine-weighted.
    ambience = scene.ambience[room]
    distant = mix(load(ambience.around), load(ambience.above) if ray[2] > 0 else load(ambience.below), abs(ray[2]))
    near, distance = radiance_along(scene, stack, point, ray, _BOUNCE_REACH, 1.0)
    return mix(near, distant, (distance / _BOUNCE_REACH) ** 3)


@inlined
def sample_light(column: int, row: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    view, sample = canvas.eye[0], canvas.samples[row, column]
    x = smaller(column * view.stride + view.stride // 2, canvas.hits.shape[1] - 1)
    y = smaller(row * view.stride + view.stride // 2, canvas.hits.shape[0] - 1)
    record, ray = canvas.hits[y, x], pixel_ray(view, x, y)
    if record.solid == NOTHING:
        return
    normal = normal_at(scene, (record.depth, record.solid, record.face), ray)
    point = advance(advance(load(view.origin), ray, record.depth), normal, LIFT)
    own_room, other_room, share = _rooms_at(scene, point, normal)
    place = int(_BLOCK[row % 4 * 4 + column % 4])
    lit, ambient, sheen = 0.0, vector(0, 0, 0), vector(0, 0, 0)
    for number in range(place, _DIRECTIONS, 16):
        room = other_room if number * 11 % _DIRECTIONS + 0.5 < share * _DIRECTIONS else own_room
        lit += 1 / _RAYS if _is_lit(scene, stack, room, point, normal, number) else 0.0
        ambient = advance(ambient, _bounce(scene, stack, room, point, normal, number), 1 / _RAYS)
    gloss = scene.materials[scene.solids[record.solid].material].gloss
    if 0 < gloss < MIRROR_GLOSS:
        mirrored = reflect(unit(ray), normal)
        fresnel = 1 + 3 * (1 - dot(mirrored, normal)) ** 3
        sheen = scale(radiance_along(scene, stack, point, mirrored, FAR, 0.05)[0], gloss * fresnel)
    store(sample.point, point)
    store(sample.normal, normal)
    _set_light(sample, lit, ambient, sheen)


@inlined
def _set_light(sample: Record, lit: Any, ambient: Vector, sheen: Vector) -> None:
    sample.lit = lit
    store(sample.ambient, ambient)
    store(sample.sheen, sheen)


@inlined
def _likeness(sample: Record, point: Vector, normal: Vector) -> Any:
    """Near 1 if the sample lies on the same surface as the point, and near 0 if not."""
    facing = larger(dot(load(sample.normal), normal), float32(0))
    step = dot(subtract(load(sample.point), point), normal) * float32(1 / 0.03)
    facing *= facing
    return (facing * facing + float32(1e-3)) / (float32(1) + step * step)


@inlined
def _accumulate(total: Any, sample: Record, weight: Any) -> Any:
    """Add a sample to (weight, lit, ambient, sheen)."""
    return (
        total[0] + weight,
        total[1] + weight * sample.lit,
        advance(total[2], load(sample.ambient), weight),
        advance(total[3], load(sample.sheen), weight),
    )


@inlined
def _no_samples() -> Any:
    return float32(1e-20), float32(0), vector(0, 0, 0), vector(0, 0, 0)


@inlined
def _average(total: Any) -> tuple[Any, Vector, Vector]:
    inverse_weight = float32(1) / total[0]
    return total[1] * inverse_weight, scale(total[2], inverse_weight), scale(total[3], inverse_weight)


@inlined
def smooth_light(column: int, row: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    rows, columns = canvas.samples.shape
    point, normal = load(canvas.samples[row, column].point), load(canvas.samples[row, column].normal)
    # At the image's border the window slides inwards, to keep a whole block in it.
    top, left = clamp(row - 2, rows - 5), clamp(column - 2, columns - 5)
    total = _no_samples()
    for down in range(smaller(5, rows)):
        for across in range(smaller(5, columns)):
            sample = canvas.samples[uint32(top + down), uint32(left + across)]
            window = float32((1.0 if down % 4 else 0.5) * (1.0 if across % 4 else 0.5))
            total = _accumulate(total, sample, window * _likeness(sample, point, normal))
    smooth = canvas.smooth_samples[row, column]
    store(smooth.point, point)
    store(smooth.normal, normal)
    lit, ambient, sheen = _average(total)
    _set_light(smooth, lit, ambient, sheen)


@inlined
def light_at_pixel(x: int, y: int, canvas: Canvas, point: Vector, normal: Vector) -> tuple[Any, Vector, Vector]:
    """The lit share, ambient light and sheen, from those of the four nearest samples that lie on this surface."""
    stride, (rows, columns) = canvas.eye[0].stride, canvas.smooth_samples.shape
    grid_x, grid_y = (x - stride // 2) / stride, (y - stride // 2) / stride
    left, top = floor(grid_x), floor(grid_y)
    total = _no_samples()
    for down in range(2):
        for across in range(2):
            row, column = clamp(top + down, rows - 1), clamp(left + across, columns - 1)
            sample = canvas.smooth_samples[uint32(row), uint32(column)]
            tent = float32((1.02 - abs(grid_x - left - across)) * (1.02 - abs(grid_y - top - down)))
            total = _accumulate(total, sample, tent * _likeness(sample, point, normal))
    return _average(total)
