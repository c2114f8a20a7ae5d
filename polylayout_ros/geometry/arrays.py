"""The NumPy array type of signatures, and what NumPy lacks. Shapes and frames are given beside each use."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Record = TypeVar("Record")


def weighted_median(values: Array, weights: Array) -> float:
    return float(weighted_medians(values, weights))


def weighted_medians(values: Array, weights: Array) -> Array:
    """Along the last axis of two arrays of one shape."""
    order = np.argsort(values)
    total = np.cumsum(np.take_along_axis(weights, order, -1), -1)
    rank = (total < total[..., -1:] / 2).sum(-1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, rank, -1), -1)[..., 0]


def stack(records: Sequence[Record]) -> Record:
    """Records of one kind as a batch: one of that kind, in which each field has a first axis for the records."""
    columns = zip(*map(_values, records), strict=True)
    return type(records[0])(*(stack(own) if isinstance(own[0], tuple) else np.array(own) for own in columns))


def concatenate(first: Record, second: Record) -> Record:
    """Two batches as one."""
    return type(first)(*map(np.concatenate, zip(_values(first), _values(second), strict=True)))


def take(batch: Record, index: Any) -> Record:
    """One record of a batch; or, by a slice, a mask or indices, a smaller batch."""
    return type(batch)(*(take(own, index) if isinstance(own, tuple) else own[index] for own in _values(batch)))


def unstack(batch: Record) -> list[Record]:
    columns = (unstack(own) if isinstance(own, tuple) else own for own in _values(batch))
    return [type(batch)(*values) for values in zip(*columns, strict=True)]


def _values(record: Any) -> Sequence[Any]:
    """Of a dataclass or a named tuple."""
    return record if isinstance(record, tuple) else [getattr(record, name) for name in record.__dataclass_fields__]
