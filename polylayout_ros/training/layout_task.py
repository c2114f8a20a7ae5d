"""Training the layout network on posed images."""

import numpy as np
import torch
from torch import Tensor

from polylayout_ros.perception.perceiver import use_fastest_attention
from polylayout_ros.perception.weights import SHIPPED, merged, own_parameters, trainable_network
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

    def __init__(self, job: Job) -> None:
        self.job = job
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

        def dense(random: np.random.Generator) -> dict[str, Tensor]:
            batch = examples.draw_images(stage.batch, random)
            return dense_losses(predict(network, batch, stage.with_maps), batch.labels)

        def through_the_solver(random: np.random.Generator) -> dict[str, Tensor]:
            losses: dict[str, Tensor] = {}
            for room, batch in examples.draw_rooms(stage.batch, random):
                prediction = predict(network, batch)
                own = dense_losses(prediction, batch.labels)
                own["warp"] = SOLVER_LOSS_SHARE * solver_loss(prediction, batch, room, network.damping, random)
                losses = {name: losses.get(name, 0) + value / stage.batch for name, value in own.items()}
            return losses

        return dense if stage.loss == "dense" else through_the_solver

    def _examples(self, stage: Stage) -> Examples:
        job, frozen = self.job, None
        if stage.tune != "all":
            frozen = trainable_network(None).to(job.device)
            frozen.load_state_dict(self.network.state_dict())
            use_fastest_attention(merged(frozen), job.device)
        return Examples(job.prepared(lambda folder: cache_scene(folder, job.cache, job.recipe, frozen)), job.device)
