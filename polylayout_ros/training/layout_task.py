"""Training the layout network on posed images."""

from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from polylayout_ros.perception.network import Network
from polylayout_ros.perception.perceiver import use_fastest_attention
from polylayout_ros.perception.weights import SHIPPED, merged, own_parameters, trainable_network
from polylayout_ros.training.arrivals import Arrivals
from polylayout_ros.training.dense import dense_losses, predict
from polylayout_ros.training.examples import Examples, cache_scene
from polylayout_ros.training.recipes import Stage
from polylayout_ros.training.task import Job, Loss
from polylayout_ros.training.unrolled import solver_loss

DAMPING_RATE = 0.01
SOLVER_LOSS_SHARE = 0.05  # Beside the dense losses, which keep a trunk that learns in this stage true to its evidence.


class LayoutTask:
    file_name = SHIPPED.name
    uses_muon = False

    def __init__(self, job: Job, arrivals: Arrivals | None = None) -> None:
        self.job, self.arrivals = job, arrivals
        self.network = trainable_network(job.start)
        self.network.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        use_fastest_attention(self.network, job.device)
        self.parameters = own_parameters(self.network)

    def peak_rates(self, stage: Stage) -> dict[str, float]:
        trunk = stage.rate * (stage.tune != "maps")
        return {
            "encoder": stage.rate * stage.encoder_share * (stage.tune == "all"),
            "damping": DAMPING_RATE * (stage.loss == "solver"),
            "decoder.map_heads": stage.rate * stage.fresh_boost,
            "decoder.ground": trunk * stage.fresh_boost,
            "decoder.project": trunk * (stage.tune == "all"),  # The panorama networks read it, as part of the encoder.
            "decoder": trunk,
        }

    def loss(self, stage: Stage) -> Loss:
        network, examples = self.network, self._examples(stage)
        arrivals = None if self._reads_tokens(stage) else self.arrivals
        if stage.compiled:
            torch.backends.cudnn.benchmark = True
        forward = torch.compile(network, dynamic=False) if stage.compiled else network
        losses_of = torch.compile(dense_losses, dynamic=False) if stage.compiled else dense_losses

        def dense(random: np.random.Generator) -> dict[str, Tensor]:
            if arrivals:
                examples.add(arrivals.take())
            batch = examples.draw_images(stage.batch, random)
            return losses_of(predict(cast(Network, forward), batch, stage.with_maps), batch.labels)

        def through_the_solver(random: np.random.Generator) -> dict[str, Tensor]:
            losses: dict[str, Tensor] = {}
            for room, batch in examples.draw_rooms(stage.batch, random):
                prediction = predict(network, batch)
                own = dense_losses(prediction, batch.labels)
                own["warp"] = SOLVER_LOSS_SHARE * solver_loss(prediction, batch, room, network.damping, random)
                losses = {name: losses.get(name, 0) + value / stage.batch for name, value in own.items()}
            return losses

        return dense if stage.loss == "dense" else through_the_solver

    def _reads_tokens(self, stage: Stage) -> bool:
        """A GPU runs the frozen encoder faster than it could be sent the tokens."""
        return stage.tune != "all" and self.job.device.type == "cpu"

    def _examples(self, stage: Stage) -> Examples:
        job, frozen = self.job, None
        if self._reads_tokens(stage):
            frozen = trainable_network(None).to(job.device)
            frozen.load_state_dict(self.network.state_dict())
            use_fastest_attention(merged(frozen), job.device)
        if self.arrivals:
            job = replace(job, scenes=[*job.scenes, *self.arrivals.taken])
        return Examples(job.prepared(lambda folder: cache_scene(folder, job.cache, job.recipe, frozen)), job.device)
