"""The training loop: stages in order, with checkpoints, in one process or under torchrun."""

import io
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from polylayout_ros.errors import InputError
from polylayout_ros.export.atomic import write_atomically
from polylayout_ros.perception.network import Network
from polylayout_ros.perception.weights import merged, own_parameters, save_weights, trainable_network
from polylayout_ros.training.dense import dense_losses, predict
from polylayout_ros.training.examples import Examples, cache_scene
from polylayout_ros.training.recipes import Recipe, Stage
from polylayout_ros.training.unrolled import solver_loss

WEIGHTS, CHECKPOINT = "layout.safetensors", "checkpoint.pt"
CHECKPOINT_EVERY = 100
DAMPING_RATE = 0.01
SOLVER_LOSS_SHARE = 0.05  # Beside the dense losses, which keep a trunk that learns in this stage true to its evidence.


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


def train(job: Job) -> bool:
    """Go on from the checkpoint in `job.out`, if there is one. Returns False if time ran out first."""
    deadline = time.monotonic() + job.seconds
    rank = _join(job.device)
    torch.manual_seed(0)
    network = trainable_network(job.start).to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    checkpoint = _read_checkpoint(job, network)
    for number, stage in enumerate(job.recipe.stages):
        if number < checkpoint["stage"]:
            continue
        examples = _examples(job, network, stage, rank)
        optimiser = _optimiser(network, stage)
        first = checkpoint["step"] if number == checkpoint["stage"] else 0
        if first:
            optimiser.load_state_dict(checkpoint["optimiser"])
        history = []
        for step in range(first, stage.steps):
            random = np.random.default_rng([number, step, rank])
            history.append(_step(network, optimiser, stage, step, examples, random))
            out_of_time = bool(
                _mean_over_processes(torch.tensor(float(time.monotonic() > deadline), device=job.device))
            )
            if rank == 0 and (out_of_time or (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == stage.steps):
                _write_checkpoint(job, network, optimiser, number, step + 1)
                means = ", ".join(f"{name} {np.mean([row[name] for row in history]):.4f}" for name in history[0])
                job.report(f"stage {number + 1}, step {step + 1} of {stage.steps}: {means}")
                history = []
            if out_of_time:
                return False
    return True


def _step(
    network: Network,
    optimiser: torch.optim.Optimizer,
    stage: Stage,
    step: int,
    examples: Examples,
    random: np.random.Generator,
) -> dict[str, float]:
    torch.manual_seed(int(random.integers(2**31)))
    losses: dict[str, Tensor] = {}
    if stage.loss == "dense":
        batch = examples.draw_images(stage.batch, random)
        losses = dense_losses(predict(network, batch), batch.labels)
    else:
        for room, batch in examples.draw_rooms(stage.batch, random):
            prediction = predict(network, batch)
            own = dense_losses(prediction, batch.labels)
            own["warp"] = SOLVER_LOSS_SHARE * solver_loss(prediction, batch, room, network.damping, random)
            losses = {name: losses.get(name, 0) + value / stage.batch for name, value in own.items()}
    optimiser.zero_grad()
    torch.stack(list(losses.values())).sum().backward()

    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    flat = torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
    flat = _mean_over_processes(flat.nan_to_num(0, 0, 0))
    flat = flat / flat.norm().clamp_min(1)
    for parameter, gradient in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(gradient.view(parameter.shape))
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * min(
            1, (step + 1) / (0.03 * stage.steps), (stage.steps - step) / (0.7 * stage.steps)
        )
    optimiser.step()
    return {name: value.item() for name, value in losses.items()}


def _optimiser(network: Network, stage: Stage) -> torch.optim.Optimizer:
    trunk = stage.rate * (stage.tune != "maps")
    peaks = {  # By the start of a parameter's name; the first match counts.
        "encoder": stage.rate * stage.encoder_share * (stage.tune == "all"),
        "damping": DAMPING_RATE * (stage.loss == "solver"),
        "decoder.map_heads": stage.rate * stage.fresh_boost,
        "decoder.detail": trunk * stage.fresh_boost,
        "decoder.sharpen": trunk * stage.fresh_boost,
        "decoder": trunk,
    }
    groups: dict[str, list[Tensor]] = {}
    for name, parameter in own_parameters(network).items():
        part = next(part for part in peaks if name.startswith(part))
        if parameter.requires_grad_(peaks[part] > 0).requires_grad:
            groups.setdefault(part, []).append(parameter)
    rates = [{"params": parameters, "peak": peaks[part]} for part, parameters in groups.items()]
    return torch.optim.AdamW(rates, betas=(0.9, 0.98), weight_decay=0.02)


def _examples(job: Job, network: Network, stage: Stage, rank: int) -> Examples:
    """Each process caches a share of the scenes, and then all read all."""
    frozen = None
    if stage.tune != "all":
        frozen = trainable_network(None).to(job.device)
        frozen.load_state_dict(network.state_dict())
        frozen = merged(frozen)
    processes = distributed.get_world_size() if distributed.is_initialized() else 1
    own = job.scenes[rank::processes]
    for count, folder in enumerate(own, 1):
        cache_scene(folder, job.cache, job.recipe, frozen)
        if rank == 0 and count % 100 == 0:
            job.report(f"prepared {count} of {len(own)} scenes")
    if distributed.is_initialized():
        distributed.barrier()
    return Examples([cache_scene(folder, job.cache, job.recipe, frozen) for folder in job.scenes], job.device)


def _join(device: torch.device) -> int:
    """Join torchrun's other processes, if there are any, and return this one's rank."""
    if not distributed.is_torchelastic_launched():
        return 0
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return distributed.get_rank()


def _mean_over_processes(values: Tensor) -> Tensor:
    if not distributed.is_initialized():
        return values
    distributed.all_reduce(values)
    return values / distributed.get_world_size()


def _read_checkpoint(job: Job, network: Network) -> dict:
    path = job.out / CHECKPOINT
    if not path.exists():
        return {"stage": 0, "step": 0}
    checkpoint = torch.load(path, job.device, weights_only=True)
    begun = slice(checkpoint["stage"] + 1)
    if checkpoint["stages"][begun] != job.recipe.model_dump()["stages"][begun]:
        raise InputError(f"{path} is from another recipe: choose another --out, or remove it to start again")
    network.load_state_dict(checkpoint["parameters"], strict=False)
    return checkpoint


def _write_checkpoint(job: Job, network: Network, optimiser: torch.optim.Optimizer, stage: int, step: int) -> None:
    buffer = io.BytesIO()
    state = {"parameters": own_parameters(network), "optimiser": optimiser.state_dict()}
    torch.save({"stages": job.recipe.model_dump()["stages"], "stage": stage, "step": step, **state}, buffer)
    write_atomically(job.out / CHECKPOINT, buffer.getvalue())
    save_weights(network, job.out / WEIGHTS)
