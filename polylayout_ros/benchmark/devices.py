"""Each path that can run on a GPU, beside the same work on the CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from polylayout_ros.benchmark.timing import FIRST_SEED, FLOAT32, median_seconds, new_mapper, offer, wall_distance
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.perception.perceiver import Perceiver, prepare
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.perception.weights import SHIPPED, own_parameters, trainable_network
from polylayout_ros.sources.recording import open_recording
from polylayout_ros.sources.settings import SourceSettings
from polylayout_ros.synth.building import build
from polylayout_ros.synth.render.devices import choose_device
from polylayout_ros.synth.render.renderer import Renderer
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.synth.viewpoints import training_views
from polylayout_ros.training.dense import dense_losses, predict
from polylayout_ros.training.examples import MOST_VIEWS, Examples, cache_scene
from polylayout_ros.training.recipes import RECIPES
from polylayout_ros.training.unrolled import solver_loss

Result = TypeVar("Result")


class Comparison(NamedTuple):
    cpu_seconds: float
    device_seconds: float
    difference: float  # In the unit of its row of CHECKS.


@dataclass(frozen=True)
class Trial:
    scene: Path  # From `make_scene`.
    cache: Path
    device: str
    repeats: int

    @property
    def frames(self) -> list[Frame]:
        return list(open_recording(self.scene, SourceSettings()).frames)

    def compare(
        self, on_cpu: Callable[[], Result], on_device: Callable[[], Result], differ: Callable[[Result, Result], float]
    ) -> Comparison:
        """Each piece of work must wait for its device. Its first run, which loads kernels, is not timed."""
        difference = float(differ(on_cpu(), on_device()))
        cpu, device = (median_seconds(work, lambda: None, self.repeats) for work in (on_cpu, on_device))
        return Comparison(cpu, device, difference)


def check_network(trial: Trial) -> Comparison:
    """All views, from prepared images to scans; the CPU in float32."""
    inputs = [prepare(frame, FLOAT32) for frame in trial.frames]

    def log_depth(settings: NetworkSettings, device: str) -> Tensor:
        return Perceiver(settings, torch.device(device)).infer(inputs).prediction.log_depth

    return trial.compare(
        partial(log_depth, FLOAT32, "cpu"),
        partial(log_depth, NetworkSettings(), trial.device),
        lambda expected, found: (found.cpu() - expected).abs().mean().item(),
    )


def check_solver(trial: Trial) -> Comparison:
    """An update after the network, with only the solver's device changed."""
    frames, mappers = trial.frames, [new_mapper(trial.device, solver={"device": own}) for own in ("cpu", trial.device)]
    difference = wall_distance(mappers, frames)
    cpu, device = (
        median_seconds(own.update, lambda own=own: offer(own, frames).perceive(), trial.repeats)  # type: ignore[misc]
        for own in mappers
    )
    return Comparison(cpu, device, difference)


def check_renderer(trial: Trial) -> Comparison:
    """One image of 640 x 480, with its labels."""
    building = build(FIRST_SEED, kind_name="glass")
    view = training_views(building, SynthSettings(views=1))[0]
    on_cpu, on_device = (
        partial(Renderer(building.scene, choose_device(name)).render, view, True) for name in ("cpu", trial.device)
    )
    return trial.compare(
        on_cpu,
        on_device,
        lambda expected, found: max(
            np.abs(found.radiance - expected.radiance).mean() / expected.radiance.mean(),
            np.mean((found.seen != expected.seen) | (found.ground != expected.ground)),
            np.mean(np.abs(found.depth - expected.depth) > 0.001),
        ),
    )


def check_training(trial: Trial) -> Comparison:
    """The losses of both stages on five views, and their gradient. Only the dense one is smooth enough to compare."""
    scene = cache_scene(trial.scene, trial.cache, RECIPES["gpu"], None)

    def step_on(device: str) -> Callable[[], Tensor]:
        network, examples = trainable_network(SHIPPED).to(device).eval(), Examples([scene], torch.device(device))
        parameters, (_, room, views) = list(own_parameters(network).values()), examples.rooms[0]

        def gradient(loss: Tensor) -> Tensor:
            parts = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
            return torch.cat([part.flatten() for part in parts]).cpu()

        def step() -> Tensor:
            batch = examples.read([(scene, view) for view in views[:MOST_VIEWS]])
            prediction = predict(network, batch)
            warp = solver_loss(prediction, batch, room, network.damping, np.random.default_rng(0))
            if not gradient(warp).isfinite().all():
                raise FloatingPointError("the gradient through the solver is not finite")
            return gradient(torch.stack(list(dense_losses(prediction, batch.labels).values())).sum())

        return step

    return trial.compare(
        step_on("cpu"),
        step_on(trial.device),
        lambda expected, found: ((found - expected).norm() / expected.norm()).item(),
    )


# Each with the most that it may differ by, and in what.
CHECKS: dict[str, tuple[Callable[[Trial], Comparison], float, str]] = {
    "Network": (check_network, 0.005, "log depth"),
    "Solver": (check_solver, 0.02, "metres of wall"),
    "Renderer": (check_renderer, 0.01, "share of light or pixels"),
    "Training step": (check_training, 0.3, "share of the gradient"),
}
