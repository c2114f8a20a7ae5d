"""The last pass: each pixel's colour, from one ray inside a surface and from more on an edge."""

from typing import Any

import numpy as np

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.daylight import sky_along, sunlight
from polylayout_ros.synth.render.lighting import LIFT, MIRROR_GLOSS, direct_light, light_at_pixel, radiance_along
from polylayout_ros.synth.render.rays import FAR, Hit, nearest_pane
from polylayout_ros.synth.render.records import BOX, NOTHING, Canvas, Record, Scene
from polylayout_ros.synth.render.surfaces import albedo_at, normal_at
from polylayout_ros.synth.render.vectors import (
    Vector,
    add,
    advance,
    clamp,
    dot,
    inlined,
    load,
    mix,
    multiply,
    reflect,
    scale,
    store,
    unit,
    vector,
)
from polylayout_ros.synth.render.visibility import cast_in_tile, pixel_ray

# With the centre, five rays that differ in x and in y, so an upright or level edge is placed to a tenth of a pixel.
_EDGE_OFFSETS = np.array([[0, 0], [0.2, 0.4], [-0.2, -0.4], [0.4, -0.2], [-0.4, 0.2]], np.float32)


@inlined
def _same_surface(scene: Scene, hit: Hit, other: Record) -> bool:
    if hit[1] != other[1]:
        return False
    if hit[2] == other[2] or hit[1] == NOTHING:
        return True
    if scene.solids[hit[1]].root == BOX:
        return False
    return scene.triangles[hit[2]].part == scene.triangles[other[2]].part and abs(hit[0] - other[0]) < 0.02 * hit[0]


@inlined
def _hit_at(canvas: Canvas, x: int, y: int) -> Hit:
    height, width = canvas.hits.shape
    record = canvas.hits[np.uint32(clamp(y, height - 1)), np.uint32(clamp(x, width - 1))]
    return record.depth, record.solid, record.face


@inlined
def _is_edge(x: int, y: int, scene: Scene, canvas: Canvas, hit: Hit) -> bool:
    return not (
        _same_surface(scene, hit, _hit_at(canvas, x - 1, y))
        and _same_surface(scene, hit, _hit_at(canvas, x + 1, y))
        and _same_surface(scene, hit, _hit_at(canvas, x, y - 1))
        and _same_surface(scene, hit, _hit_at(canvas, x, y + 1))
    )


@inlined
def _radiance(x: int, y: int, stack: Array, scene: Scene, canvas: Canvas, ray: Vector, hit: Hit) -> Vector:
    if hit[1] == NOTHING:
        return sky_along(scene, unit(ray))
    view, material = canvas.eye[0], scene.materials[scene.solids[hit[1]].material]
    point, normal = advance(load(view.origin), ray, hit[0]), normal_at(scene, hit, ray)
    albedo = albedo_at(scene, hit, point, normal, ray, float(hit[0] / view.fx))
    if material.emission > 0:
        return scale(albedo, material.emission)
    lit, ambient, sheen = light_at_pixel(x, y, canvas, point, normal)
    if material.gloss >= MIRROR_GLOSS:
        mirrored = reflect(unit(ray), normal)
        image, _ = radiance_along(scene, stack, advance(point, normal, LIFT), mirrored, FAR, 2.0 / view.fx)
        sheen = scale(image, material.gloss)
    ambient = add(ambient, sunlight(scene, stack, point, normal))
    return add(multiply(albedo, advance(ambient, direct_light(scene, point, normal), lit)), sheen)


@inlined
def _through_glass(stack: Array, scene: Scene, view: Record, ray: Vector, reach: Any, behind: Vector) -> Vector:
    """What is left of the light from `behind`, and the reflection, if there is glass within `reach`."""
    depth, index = nearest_pane(scene, load(view.origin), ray, reach)
    if index == NOTHING:
        return behind
    pane, point = scene.panes[index], advance(load(view.origin), ray, depth)
    normal = unit(vector(pane.low[1] - pane.high[1], pane.high[0] - pane.low[0], 0))
    mirrored = reflect(unit(ray), normal)
    gloss = pane.gloss + 0.8 * (1 - abs(dot(mirrored, normal))) ** 5
    image, _ = radiance_along(scene, stack, point, mirrored, FAR, 2.0 / view.fx)
    if pane.frosted[0] < point[2] < pane.frosted[1]:
        behind = mix(behind, load(scene.ambience[0].above), 0.8)
    return mix(multiply(behind, load(pane.tint)), image, gloss)


@inlined
def shade(x: int, y: int, stack: Array, scene: Scene, canvas: Canvas) -> None:
    centre_hit = _hit_at(canvas, x, y)
    rays = len(_EDGE_OFFSETS) if _is_edge(x, y, scene, canvas, centre_hit) else 1
    total = centre_colour = vector(0, 0, 0)
    for number in range(rays):
        ray = pixel_ray(canvas.eye[0], x + _EDGE_OFFSETS[number, 0], y + _EDGE_OFFSETS[number, 1])
        hit = cast_in_tile(x, y, stack, scene, canvas, ray) if number else centre_hit
        if number and hit[1] == centre_hit[1] and hit[2] == centre_hit[2]:
            colour = centre_colour
        else:
            colour = _radiance(x, y, stack, scene, canvas, ray, hit)
        if number == 0:
            centre_colour = colour
        total = add(total, colour)
    view = canvas.eye[0]
    colour = _through_glass(stack, scene, view, pixel_ray(view, x, y), centre_hit[0], scale(total, 1 / rays))
    store(canvas.radiance[y, x], colour)
