"""Scenes that appear while training runs. A GPU uses images faster than they are rendered, so both go on at once."""

import multiprocessing
import os
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import cv2
import torch
from torch import distributed

from polylayout_ros.errors import InputError
from polylayout_ros.sources.scenes import find_scenes
from polylayout_ros.training.examples import Scene, cache_scene
from polylayout_ros.training.task import Job

LOOK_SECONDS = 5.0


class Arrivals:
    """Within a `with` block, other processes label each new scene in the job's followed folders."""

    def __init__(self, job: Job) -> None:
        if job.recipe.is_for_panoramas or distributed.is_initialized():
            raise InputError("--follow works only for the layout network, and not under torchrun")
        self.taken: list[Path] = []
        self._job, self._scenes = job, list[Scene]()
        self._error: BaseException | None = None
        self._stopped, self._thread = threading.Event(), threading.Thread(target=self._watch)
        self._pool = ProcessPoolExecutor(job.labellers, multiprocessing.get_context("spawn"), _keep_to_one_core)

    def __enter__(self) -> "Arrivals":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()
        self._pool.shutdown(cancel_futures=True)

    def take(self) -> list[Scene]:
        """Those labelled since the last call. Raises the error of any that could not be."""
        if self._error:
            raise self._error
        scenes = self._scenes[len(self.taken) :]
        self.taken += [scene.folder for scene in scenes]
        return scenes

    def _watch(self) -> None:
        job, known = self._job, set(self._job.scenes)
        try:
            while not self._stopped.wait(LOOK_SECONDS):
                for folder in find_scenes(job.followed):
                    if folder not in known:
                        known.add(folder)
                        self._pool.submit(cache_scene, folder, job.cache, job.recipe, None).add_done_callback(
                            self._keep
                        )
        except Exception as error:
            self._error = error

    def _keep(self, labelled: Future[Scene]) -> None:
        if labelled.cancelled():
            return
        if error := labelled.exception():
            self._error = error
        else:
            self._scenes.append(labelled.result())


def _keep_to_one_core() -> None:
    os.nice(5)  # The process that feeds the GPU comes first.
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
