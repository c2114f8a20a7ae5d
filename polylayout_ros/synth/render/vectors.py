"""Three-vectors as float32 tuples, which stay in registers on both targets."""

import math
from typing import Any

from numba.extending import register_jitable
from numpy import float32

Vector = Any  # A tuple of three, or a record's field.

# Such functions compile for whichever target calls them. They allocate nothing, so reference counting is off.
OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
routine = register_jitable(**OPTIONS)
inlined = register_jitable(**OPTIONS, forceinline=True)


@inlined
def vector(x: Any, y: Any, z: Any) -> Vector:
    return float32(x), float32(y), float32(z)


@inlined
def load(field: Vector) -> Vector:
    return vector(field[0], field[1], field[2])


@inlined
def store(field: Vector, a: Vector) -> None:
    field[0], field[1], field[2] = a


@inlined
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inlined
def scale(a: Vector, factor: Any) -> Vector:
    factor32 = float32(factor)
    return a[0] * factor32, a[1] * factor32, a[2] * factor32


@inlined
def advance(a: Vector, step: Vector, factor: Any) -> Vector:
    """a + step * factor."""
    return add(a, scale(step, factor))


@inlined
def mix(a: Vector, b: Vector, share_of_b: Any) -> Vector:
    return advance(a, subtract(b, a), share_of_b)


@inlined
def dot(a: Vector, b: Vector) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def unit(a: Vector) -> Vector:
    return scale(a, float32(1) / math.sqrt(dot(a, a) + float32(1e-30)))


@inlined
def reflect(direction: Vector, normal: Vector) -> Vector:
    return advance(direction, normal, -2 * dot(direction, normal))


@inlined
def turn(a: Vector, cos: Any, sin: Any) -> Vector:
    return cos * a[0] - sin * a[1], sin * a[0] + cos * a[1], a[2]


@inlined
def invert(value: Any) -> Any:
    """1 / value, kept finite."""
    return float32(1) / (value if abs(value) > float32(1e-12) else float32(1e-12))


@inlined
def reciprocal(a: Vector) -> Vector:
    return invert(a[0]), invert(a[1]), invert(a[2])


@inlined
def smaller(a: Any, b: Any) -> Any:
    """As `min`, which Numba's CUDA target fails to compile."""
    return a if a < b else b


@inlined
def larger(a: Any, b: Any) -> Any:
    return a if a > b else b


@inlined
def clamp(index: int, last: int) -> int:
    return larger(smaller(index, last), 0)


@inlined
def floor(value: Any) -> int:
    whole = int(value)
    return whole - 1 if value < whole else whole


@inlined
def noise(i: int, j: int) -> float:
    """A repeatable number from 0 to 1 for each pair of whole numbers."""
    bits = (int(i) * 374761393 + int(j) * 668265263) & 0x7FFFFFFF
    bits = ((bits ^ (bits >> 13)) * 1274126177) & 0x7FFFFFFF
    return (bits ^ (bits >> 16)) / 2147483648.0
