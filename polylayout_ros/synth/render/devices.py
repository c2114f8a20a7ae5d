"""Run a kernel at every cell of a grid: in a loop on the CPU, or a thread each on a GPU."""

import warnings
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numba
import numpy as np
from numba import cuda

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.render.records import STACK_DEPTH, Canvas, Scene
from polylayout_ros.synth.render.vectors import OPTIONS

Kernel = Callable[[int, int, Array, Scene, Canvas], None]  # Of column, row and a scratch stack.
_BLOCK = (16, 8)


class Device(Protocol):
    def upload(self, array: Array) -> Any: ...
    def download(self, array: Any) -> Array: ...
    def run(self, kernel: Kernel, shape: tuple[int, ...], scene: Scene, canvas: Canvas) -> None: ...


class Cpu:
    def upload(self, array: Array) -> Any:
        return array

    def download(self, array: Any) -> Array:
        return array

    def run(self, kernel: Kernel, shape: tuple[int, ...], scene: Scene, canvas: Canvas) -> None:
        _cpu_loop(kernel)(shape[0], shape[1], np.empty(STACK_DEPTH, np.uint32), scene, canvas)


class Cuda:
    def __init__(self) -> None:
        # numba-cuda 0.30 cannot compile anything without this alias, which NumPy 2.5 removed.
        vars(np).setdefault("row_stack", np.vstack)
        # The coarse passes are meant to be small.
        warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")

    def upload(self, array: Array) -> Any:
        return cuda.to_device(array)

    def download(self, array: Any) -> Array:
        return array.copy_to_host()

    def run(self, kernel: Kernel, shape: tuple[int, ...], scene: Scene, canvas: Canvas) -> None:
        blocks = -(-shape[1] // _BLOCK[0]), -(-shape[0] // _BLOCK[1])
        _cuda_grid(kernel)[blocks, _BLOCK](shape[0], shape[1], scene, canvas)


def choose_device(name: str) -> Device:
    """`name` is auto, cpu or cuda."""
    if name == "cpu":
        return Cpu()
    if cuda.is_available():
        return Cuda()
    if name == "cuda":
        raise InputError("Numba finds no CUDA GPU: install numba-cuda, or pass --device cpu")
    return Cpu()


def _checksum() -> int:
    """Numba's disk cache watches only this file and a function's closure, which therefore holds this."""
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


@cache
def _cpu_loop(kernel: Kernel) -> Callable[..., int]:
    checksum = _checksum()

    def loop(rows: int, columns: int, stack: Array, scene: Scene, canvas: Canvas) -> int:
        for row in range(rows):
            for column in range(columns):
                kernel(column, row, stack, scene, canvas)
        return checksum

    loop.__qualname__ = kernel.__name__  # The name of its cache file.
    return numba.njit(cache=True, **OPTIONS)(loop)


@cache
def _cuda_grid(kernel: Kernel) -> Any:
    checksum = _checksum()

    def grid(rows: int, columns: int, scene: Scene, canvas: Canvas) -> None:
        column, row = cuda.grid(2)  # type: ignore[call-arg, var-annotated]
        if row < rows and column < columns and checksum >= 0:
            kernel(column, row, cuda.local.array(STACK_DEPTH, np.uint32), scene, canvas)

    grid.__qualname__ = f"{kernel.__name__}_cuda"
    return cuda.jit(fastmath=True, cache=True)(grid)
