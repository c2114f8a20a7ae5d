"""The sky, and the sun's patches and shadows."""

from numpy import float32

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.lighting import LIFT
from polylayout_ros.synth.render.rays import FAR, cast
from polylayout_ros.synth.render.records import NOTHING, Scene, Seen
from polylayout_ros.synth.render.surfaces import texel_at
from polylayout_ros.synth.render.vectors import Vector, advance, dot, inlined, larger, load, mix, scale, smaller, vector

_WINDOW = int(Seen.WINDOW)


@inlined
def sky_along(scene: Scene, ray: Vector) -> Vector:
    """For a unit ray."""
    sky, rise = scene.sky[0], larger(ray[2], float32(0))
    clear = mix(load(sky.horizon), load(sky.zenith), smaller(2 * rise, 1.0))
    reach = 0.12 / (rise + 0.15)
    cloud = texel_at(scene.textures, sky.clouds, ray[0] * reach, ray[1] * reach, 0.03)[1] + sky.cover - 1
    white = 1.3 * sky.horizon[2]
    return mix(clear, vector(white, white, white), larger(0.0, smaller(5 * cloud, 1.0)))


@inlined
def sunlight(scene: Scene, stack: Array, point: Vector, normal: Vector) -> Vector:
    """It comes from the open sky, or through the glowing view in a window."""
    sky = scene.sky[0]
    facing = dot(normal, load(sky.sun))
    if facing <= 0 or sky.sunlight[1] == 0:
        return vector(0, 0, 0)
    index = cast(scene, stack, advance(point, normal, LIFT), load(sky.sun), FAR, False)[1]
    if index != NOTHING:
        solid = scene.solids[index]
        if solid.seen != _WINDOW or scene.materials[solid.material].emission == 0:
            return vector(0, 0, 0)
    return scale(load(sky.sunlight), facing)
