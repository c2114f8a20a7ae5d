"""One cap on the threads of every library. Numba needs none, as no kernel of ours is parallel."""

import os
import sys

import cv2
from threadpoolctl import threadpool_limits


def cap_threads(count: int | None) -> None:
    """For the whole process. With None, each library keeps its default: one for each core that the process may use."""
    if count is None:
        return
    count = min(count, cv2.getNumberOfCPUs())
    cv2.setNumThreads(count)
    threadpool_limits(count)  # Each BLAS and OpenMP that is loaded.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(count)  # The others, such as pycolmap's.
    if torch := sys.modules.get("torch"):  # Inputs are checked before it is imported, which takes seconds.
        torch.set_num_threads(count)  # ONNX Runtime takes this number too.


def decoding_threads() -> int:
    """How many threads may decode images and video."""
    return cv2.getNumThreads()
