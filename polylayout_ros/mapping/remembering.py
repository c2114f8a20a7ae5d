"""An update changes a few rooms of a large building. What was worked out for the others is kept."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Keeps the last result for each first argument, for as long as that lives and the others stay equal.

    The first argument must never change, and neither the others nor the result may refer to it.
    """
    memory: WeakKeyDictionary[Any, tuple[list[Any], Any]] = WeakKeyDictionary()

    @wraps(function)
    def recall(owner: Any, *arguments: Any) -> Any:
        key = [(value.shape, value.tobytes()) if isinstance(value, np.ndarray) else value for value in arguments]
        known = memory.get(owner)
        if known is None or known[0] != key:
            known = memory[owner] = key, function(owner, *arguments)
        return known[1]

    return cast(Function, recall)
