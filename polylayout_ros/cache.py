"""An update changes a few rooms of a large building. What was worked out for the others is kept."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")


class Cache:
    """Results of pure functions, by their arguments: arrays by value, and immutable records by identity."""

    def __init__(self) -> None:
        self._earlier: dict[Hashable, Any] = {}
        self._used: dict[Hashable, Any] = {}

    def __call__(self, function: Callable[..., Result], *arguments: Any) -> Result:
        key = function, *((a.shape, a.tobytes()) if isinstance(a, np.ndarray) else a for a in arguments)
        if key not in self._used:
            self._used[key] = self._earlier[key] if key in self._earlier else function(*arguments)
        return self._used[key]

    def evict_unused(self) -> None:
        """Drop what has not been asked for since the last call."""
        self._earlier, self._used = self._used, {}
