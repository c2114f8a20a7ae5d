"""What the training loop needs to know of a network and its data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from polylayout_ros.training.recipes import Recipe, Stage

Prepared = TypeVar("Prepared")
Loss = Callable[[np.random.Generator], dict[str, Tensor]]  # Draws a batch, and returns its losses by name.


@dataclass(frozen=True)
class Job:
    scenes: Sequence[Path]
    out: Path
    cache: Path
    recipe: Recipe
    start: Path | None  # The weights to start from; None starts from the bare encoder.
    device: torch.device
    seconds: float = np.inf
    report: Callable[[str], None] = print
    followed: Sequence[Path] = ()  # Folders in which more scenes appear during the run.
    labellers: int = 1  # Processes that label those.

    def prepared(self, prepare: Callable[[Path], Prepared]) -> list[Prepared]:
        """Each process fills the cache for a share of the scenes, and then all read all."""
        together = distributed.is_initialized()
        rank, processes = (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)
        own, done = self.scenes[rank::processes], {}
        for count, folder in enumerate(own, 1):
            done[folder] = prepare(folder)
            if rank == 0 and count % 100 == 0:
                self.report(f"prepared {count} of {len(own)} scenes")
        if together:
            distributed.barrier()
        return [done[folder] if folder in done else prepare(folder) for folder in self.scenes]


class Task(Protocol):
    file_name: str  # Of the weights.
    parameters: dict[str, nn.Parameter]  # Those that are saved.
    uses_muon: bool  # For its matrices, in place of AdamW. A network that starts from nothing learns faster so.

    def peak_rates(self, stage: Stage) -> dict[str, float]:
        """By the start of a parameter's name; the first match counts."""

    def loss(self, stage: Stage) -> Loss: ...
