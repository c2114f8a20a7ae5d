"""Dense pre-training: every pixel's evidence and edge value against its label."""

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.poses import level_from_camera
from polylayout_ros.perception.evidence import HEADROOMS, ON_FLOOR
from polylayout_ros.perception.network import Network, Prediction
from polylayout_ros.perception.perceiver import half_precision
from polylayout_ros.solver.packing import tensor
from polylayout_ros.training.examples import Batch
from polylayout_ros.training.labels import UNKNOWN, Labels

EDGE_WIDTH_PX = 3.0  # Of each map: the edge value climbs from 0 to 1 over this distance.
GROUND_WEIGHTS = (1, 0.7, 1, 1.5, 5, 1.5, 0.7)  # By class. A drop is rare and small, and the worst thing to miss.
OUTLINE_WEIGHT = 5


def predict(network: Network, batch: Batch, with_maps: bool = True) -> Prediction:
    device = batch.images.device
    rotations = tensor([level_from_camera(pose) for pose in batch.world_from_camera], device)
    with half_precision(device, training=True):
        if batch.tokens is None:
            return network(batch.images, rotations, batch.intrinsics, with_maps)
        tokens = batch.tokens if torch.is_autocast_enabled(device.type) else batch.tokens.float()
        return network.decoder(tokens, network.normalise(batch.images), rotations, batch.intrinsics, with_maps)


def dense_losses(prediction: Prediction, labels: Labels) -> dict[str, Tensor]:
    face, facing, distance = labels.face.float(), labels.facing.float(), labels.edge_distance.float()
    labelled = face.sum(1)
    emphasis = 1 + 3 * (distance < 4)
    normal_error = (prediction.normal - torch.stack([facing.cos(), facing.sin()], 1)).square().sum(1).add(1e-4).sqrt()
    # Depth is scored up to a scale per image, and the scale on its own.
    error = prediction.log_depth[:, 0] - labels.log_depth
    bias = (error * labelled).sum((1, 2), keepdim=True) / labelled.sum((1, 2), keepdim=True).clamp_min(1)
    spread = prediction.log_spread[:, 0]
    seen = functional.cross_entropy(prediction.seen, labels.seen.long(), ignore_index=UNKNOWN, reduction="none")
    losses = {
        "face": -2 * ((prediction.face.log_softmax(1) * face).sum(1) * emphasis).mean(),
        "normal": (normal_error * face[:, 2] * emphasis).mean(),
        "depth": 0.15 * (((error - bias).abs() / spread.exp() + spread) * labelled).mean() + 0.5 * bias.abs().mean(),
        "seen": 0.5 * seen.mean(),
        "range": 0.5 * (_binary(prediction.out_of_range[:, 0], labels.out_of_range) * labelled).mean(),
        "outdoors": 0.2 * _binary(prediction.outdoors, labelled.sum((1, 2)) == 0).mean(),
        **_ground_losses(prediction, labels),
    }
    if prediction.maps:
        losses["edges"] = torch.stack([_edge_loss(maps[:, -2], distance) for maps in prediction.maps]).sum()
    return losses


def _ground_losses(prediction: Prediction, labels: Labels) -> dict[str, Tensor]:
    """The floor's outline counts most, since every range comes from it."""
    is_floor = (labels.ground == ON_FLOOR).float()[:, None]
    floor_share = functional.avg_pool2d(is_floor, 5, 1, 2, count_include_pad=False)
    emphasis = 1 + OUTLINE_WEIGHT * ((floor_share > 0) & (floor_share < 1))
    weight = tensor(GROUND_WEIGHTS, is_floor.device)
    ground = functional.cross_entropy(
        prediction.ground, labels.ground.long(), weight, ignore_index=UNKNOWN, reduction="none"
    )
    is_covered = labels.headroom[:, None] < 100 * tensor(HEADROOMS, is_floor.device)[:, None, None]
    return {
        "ground": 0.6 * (ground * emphasis[:, 0]).mean(),
        "covered": 4 * (_binary(prediction.covered, is_covered) * is_floor * emphasis.sqrt()).mean(),
    }


def _binary(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")


def _edge_loss(edge: Tensor, distance: Tensor) -> Tensor:
    """The paper's weighted squared error: lines count five times the background."""
    stride = distance.shape[1] // edge.shape[1]
    target = (functional.avg_pool2d(distance, stride) / (stride * EDGE_WIDTH_PX)).clamp_max(1)
    return ((5 - 4 * target) * (edge - target).square()).mean()
