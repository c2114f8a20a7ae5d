"""The normal and colour at a hit. Textures and patterns are filtered over the pixel, so one ray is enough."""

from typing import Any

from numpy import float32, uint32

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.rays import Hit
from polylayout_ros.synth.render.records import (
    BOX,
    BRICKS,
    DIAMONDS,
    PLAIN,
    PLANKS,
    STRIPES,
    TEXTURE_LEVELS,
    TEXTURE_SIZE,
    Record,
    Scene,
)
from polylayout_ros.synth.render.vectors import (
    Vector,
    cross,
    dot,
    floor,
    inlined,
    larger,
    load,
    mix,
    multiply,
    noise,
    scale,
    smaller,
    turn,
    unit,
    vector,
)

_OWN_COLOUR_SHARE = 0.55  # Of a mesh's parts; the others take the solid's material.


@inlined
def normal_at(scene: Scene, hit: Hit, ray: Vector) -> Vector:
    """Of unit length, against the ray."""
    solid, face = scene.solids[uint32(hit[1])], hit[2]
    if solid.root == BOX:
        normal = vector(face == 0, face == 1, face == 2)
    else:
        triangle = scene.triangles[uint32(face)]
        in_mesh = multiply(cross(load(triangle.edge_a), load(triangle.edge_b)), load(solid.inverse_size))
        normal = unit(turn(in_mesh, solid.cos, solid.sin))
    return scale(normal, -1 if dot(normal, ray) > 0 else 1)


@inlined
def texel_at(textures: Array, texture: int, u: Any, v: Any, blur: Any) -> Vector:
    """A bilinear sample of the mirrored texture, from the level whose texels are about `blur` wide."""
    size, left = TEXTURE_SIZE, 0
    for _ in range(TEXTURE_LEVELS - 1):
        if blur * size < 1.5:
            break
        size, left = size >> 1, left + size
    x = abs(u - 2 * floor(u * 0.5 + 0.5)) * (size - 1.01)
    y = abs(v - 2 * floor(v * 0.5 + 0.5)) * (size - 1.01)
    column, row = uint32(left + int(x)), uint32(y)
    next_column, next_row, image = uint32(column + 1), uint32(row + 1), textures[uint32(texture)]
    upper = mix(load(image[row, column]), load(image[row, next_column]), x - int(x))
    lower = mix(load(image[next_row, column]), load(image[next_row, next_column]), x - int(x))
    return scale(mix(upper, lower, y - row), 1 / 255)


@inlined
def _joint_cover(position: Any, width: Any, blur: Any) -> Any:
    """The share of a pixel `blur` wide that lies on lines `width` wide at each whole number."""
    if blur > 1:
        return width
    distance = abs(position - floor(position + 0.5))
    return larger(0.0, smaller((width + blur) / 2 - distance, smaller(width, blur))) / blur


@inlined
def _pattern(material: Record, u: Any, v: Any, blur_u: Any, blur_v: Any) -> tuple[Any, Any]:
    """The pattern's brightness, and a shift in u that gives each plank its own grain."""
    kind, per_u, per_v = material.pattern, 1 / material.cell_u, 1 / material.cell_v
    row = floor(v * per_v)
    along = u * per_u + (noise(row, 0) if kind == PLANKS else 0.5 * row if kind == BRICKS else 0.0)
    column = floor(along)
    contrast = larger(0.0, 1 - larger(blur_u * per_u, blur_v * per_v))  # Cells fade to their mean with distance.
    if kind == STRIPES:
        return 0.9 + contrast * (0.1 if column & 1 else -0.1), 0.0
    tone = noise(column, row)
    joint = larger(
        _joint_cover(along, material.joint * per_u, blur_u * per_u),
        _joint_cover(v * per_v, material.joint * per_v, blur_v * per_v),
    )
    brightness = 1 - (0.22 if kind == PLANKS else 0.07) * (0.5 + contrast * (tone - 0.5))
    return brightness * (1 - 0.3 * joint), 5 * tone if kind == PLANKS else 0.0


@inlined
def _flatten(a: Vector, normal: Vector) -> tuple[float, float]:
    """Coordinates in the axis plane that is closest to the surface."""
    if abs(normal[2]) > 0.6:
        return float(a[0]), float(a[1])
    return float(a[1] if abs(normal[0]) > 0.7 else a[0]), float(-a[2])


@inlined
def base_colour(scene: Scene, hit: Hit) -> tuple[Vector, bool]:
    """The sRGB colour before any texture, and whether the solid's material applies here."""
    solid = scene.solids[uint32(hit[1])]
    if solid.root != BOX:
        triangle = scene.triangles[uint32(hit[2])]
        if triangle.part != 255 and noise(triangle.part, solid.material) < _OWN_COLOUR_SHARE:
            return scale(load(triangle.colour), 1 / 255), False
    return load(scene.materials[uint32(solid.material)].colour), True


@inlined
def albedo_at(scene: Scene, hit: Hit, point: Vector, normal: Vector, ray: Vector, pixel_size: Any) -> Vector:
    """Linear RGB, averaged over a pixel that is `pixel_size` metres wide at the hit."""
    colour, has_material = base_colour(scene, hit)
    if has_material:
        material = scene.materials[uint32(scene.solids[uint32(hit[1])].material)]
        u, v = _flatten(point, normal)
        slant_u, slant_v = _flatten(scale(ray, float32(1) / (abs(dot(ray, normal)) + float32(1e-3))), normal)
        blur_u, blur_v = pixel_size * larger(1.0, abs(slant_u)), pixel_size * larger(1.0, abs(slant_v))
        if material.pattern == DIAMONDS:
            u, v = (u + v) * 0.7071, (u - v) * 0.7071
            blur_u = blur_v = (blur_u + blur_v) / 2
        brightness, shift = (1.0, 0.0) if material.pattern == PLAIN else _pattern(material, u, v, blur_u, blur_v)
        share, repeats = material.texture_mix, material.texture_scale
        if share != 0:
            blur = (0.75 * smaller(blur_u, blur_v) + 0.25 * larger(blur_u, blur_v)) * repeats
            texel = texel_at(scene.textures, material.texture, (u + shift) * repeats, v * repeats, blur)
            colour = mix(colour, texel, share) if share > 0 else scale(colour, 1 + share * (0.5 - texel[1]))
        colour = scale(colour, brightness)
    return multiply(colour, colour)
