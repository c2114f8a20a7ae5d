"""The steps of a driven path, filed by place, so that work on one room or tile need not read them all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import floor

import numpy as np

from polylayout_ros.geometry.arrays import Array

LONGEST_STEP = 1.0  # Metres between two frames; further, and the way between them is not known.
SQUARE = 2.0  # Metres.


@dataclass(frozen=True, eq=False)
class Steps:
    ends: Array  # (S, 2, 2) from and to. The first step of a stretch has no length.
    rows: Array  # (S,) the number of the trajectory's row that each arrives at.

    @classmethod
    def joined(cls, parts: Iterable["Steps"]) -> "Steps":
        ends, rows = zip(
            (np.zeros((0, 2, 2)), np.zeros(0, int)), *((part.ends, part.rows) for part in parts), strict=True
        )
        return cls(np.concatenate(ends), np.concatenate(rows))

    @cached_property
    def bounds(self) -> list[float]:
        return [*self.ends.min((0, 1)).tolist(), *self.ends.max((0, 1)).tolist()]

    def is_near(self, bounds: Sequence[float], margin: float) -> bool:
        left, bottom, right, top = self.bounds
        return max(left - bounds[2], bounds[0] - right, bottom - bounds[3], bounds[1] - top) <= margin

    def places(self, spacing: float) -> tuple[Array, Array]:
        """Points (N, 2) along the steps, at most `spacing` apart, and each one's row."""
        spans = self.ends[:, 1] - self.ends[:, 0]
        counts = np.maximum(np.ceil(np.linalg.norm(spans, axis=1) / spacing), 1).astype(int)
        which = np.repeat(np.arange(len(counts)), counts)
        back = (np.arange(len(which)) - (np.cumsum(counts) - counts)[which]) / counts[which]
        return self.ends[which, 1] - back[:, None] * spans[which], self.rows[which]


class StepGrid:
    """Steps by the square that they arrive in. A square stays the same object until it gains or loses one."""

    def __init__(self) -> None:
        self.squares: dict[tuple[int, int], Steps] = {}

    def add(self, steps: Steps) -> None:
        for key, new in _by_square(steps).items():
            self.squares[key] = Steps.joined([self.squares[key], new]) if key in self.squares else new

    def replace(self, steps: Steps) -> None:
        before, self.squares = self.squares, _by_square(steps)
        for key in before.keys() & self.squares.keys():
            old, new = before[key], self.squares[key]
            if np.array_equal(old.rows, new.rows) and np.array_equal(old.ends, new.ends):
                self.squares[key] = old

    def near(self, bounds: Sequence[float], margin: float) -> tuple[Steps, ...]:
        """Every step that comes within a margin of a box (left, bottom, right, top), among some others."""
        keys = squares_near(bounds, margin + LONGEST_STEP, SQUARE) if self.squares else ()
        return tuple(own for own in map(self.squares.get, keys) if own and own.is_near(bounds, margin))


def squares_near(bounds: Sequence[float], margin: float, side: float) -> list[tuple[int, int]]:
    """The column and row of each square of a grid that comes within a margin of a box."""
    columns, rows = (
        range(floor((bounds[k] - margin) / side), floor((bounds[k + 2] + margin) / side) + 1) for k in (0, 1)
    )
    return list(product(columns, rows))


def _by_square(steps: Steps) -> dict[tuple[int, int], Steps]:
    keys, square, counts = np.unique(
        np.floor(steps.ends[:, 1] / SQUARE) @ [1, 1j], return_inverse=True, return_counts=True
    )
    groups = np.split(np.argsort(square, kind="stable"), np.cumsum(counts))
    return {
        (int(key.real), int(key.imag)): Steps(steps.ends[own], steps.rows[own])
        for key, own in zip(keys, groups, strict=False)
    }
