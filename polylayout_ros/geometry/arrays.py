"""The NumPy array type of signatures. Shapes and frames are given beside each use."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
