"""The losses of the panorama networks; see Appendix A of the MvFFN paper. Shapes: N panoramas, C columns."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.sightlines import NO_WALL, Walls
from polylayout_ros.panorama.networks.columns import MATCH_BIAS, Columns
from polylayout_ros.panorama.networks.matching import Pose
from polylayout_ros.panorama.networks.mois import SAME_ROOM, SLOTS
from polylayout_ros.panorama.strips import BOTTOM, ROWS, TOP
from polylayout_ros.training.tours import ColumnLabels

IN_OTHER_ROOM = 0.25  # Metres to the door; a camera nearer than this stands in it.
SAME_SPOT = 0.15  # Metres.


def boundary_losses(columns: Columns, labels: ColumnLabels) -> dict[str, Tensor]:
    """Ranges are weighted by their own uncertainty, as in the paper's point-map loss."""
    on_wall = (labels.walls != NO_WALL).float()
    through = (labels.entry > IN_OTHER_ROOM) * on_wall
    emphasis = 1 + 2 * through  # They are few, and they tie the rooms together.
    error = (columns.log_range - labels.log_range).abs()
    facing = functional.binary_cross_entropy_with_logits(columns.faces_x, labels.faces_x.float(), on_wall * emphasis)
    return {
        "range": 3 * (error * emphasis).mean(),
        "spread": 0.2 * (error / columns.log_spread.exp() + columns.log_spread).mean(),
        "facing": facing,
        "door": functional.binary_cross_entropy_with_logits(columns.through, through, on_wall)
        + ((columns.log_entry - labels.entry.clamp_min(IN_OTHER_ROOM).log()).abs() * through).mean(),
        "extent": 0.5 * ((columns.log_extent - labels.log_extent).abs().mean(-1) * on_wall).mean(),
        "ceiling": ((columns.log_rise - labels.log_rise).abs() * on_wall).mean(),
    }


def border_loss(logits: Tensor, labels: ColumnLabels, height: Tensor) -> Tensor:
    """Logits (N, 2, ROWS, C) against the rows in which floor and ceiling meet the wall."""
    rises = torch.stack([-height[:, None].expand_as(labels.log_rise), labels.log_rise.exp()], dim=1)
    elevation = torch.atan2(rises, labels.log_range.exp()[:, None])
    row = ((elevation - TOP) / (BOTTOM - TOP) * ROWS - 0.5).clamp(0, ROWS - 1.001)
    log_odds, above = logits.log_softmax(2), row.long()[:, :, None]
    likelihood = torch.lerp(log_odds.gather(2, above), log_odds.gather(2, above + 1), row.frac()[:, :, None])
    return -0.15 * (likelihood[:, :, 0] * (1 + 2 * (labels.entry > IN_OTHER_ROOM))[:, None]).mean()


def descriptor_loss(descriptor: Tensor, labels: ColumnLabels, building: Tensor) -> Tensor:
    """Some columns each pick their match in every other panorama, or none, whose logit is 0. `building` is (N,)."""
    count, columns = labels.walls.shape
    asking = torch.randperm(columns)[: columns // 4]
    logits = (descriptor[:, asking].flatten(0, 1) @ descriptor.flatten(0, 1).T).view(
        count, -1, count, columns
    ) - MATCH_BIAS
    walls = labels.walls + 1000 * building[:, None]
    same = (walls[:, asking, None, None] == walls) & (labels.walls != NO_WALL)
    points = torch.view_as_real(labels.points)
    apart = torch.cdist(points[:, asking].flatten(0, 1), points.flatten(0, 1)).view_as(logits)
    near = (1 - apart / (3 * SAME_SPOT)).clamp_min(0).square() * same
    has_match = near.sum(-1) > 0.1
    match = (near * logits).sum(-1) / near.sum(-1).clamp_min(0.1) * has_match
    loss = functional.softplus(logits.logsumexp(-1)) - match
    weight = (1 - torch.eye(count))[:, None] * (0.25 + 0.75 * has_match)
    return 0.4 * (loss * weight).sum() / weight.sum()


def placement_loss(scores: Tensor, is_right: Tensor) -> Tensor:
    """Choose among guesses (T,) and none, whose logit is 0 and which is right if no guess is."""
    scores = torch.cat([scores, torch.zeros(1)])
    return scores.logsumexp(0) - scores[torch.cat([is_right, ~is_right.any()[None]])].logsumexp(0)


def pose_loss(poses: Pose, truth: Pose, covisibility: Tensor) -> Tensor:
    """The paper's absolute and relative terms. Rotations are the priors', and need none."""
    error = torch.view_as_real(poses.shift - truth.shift)
    absolute, relative = ((values.square().sum(-1) + 1e-6).sqrt() for values in (error, error[:, None] - error))
    return absolute.mean() + relative[covisibility > 0.01].mean()


def true_mois(walls: Walls, anchors: Tensor, targets: Tensor) -> Tensor:
    """(M, T, SLOTS + 1) from the walls that M anchor and T target columns show."""
    clockwise, rooms = torch.tensor(walls.clockwise), torch.tensor(np.unique(walls.rooms, return_inverse=True)[1])
    slots = [anchors]
    while len(slots) < SLOTS:
        slots.append(clockwise[slots[-1]])
    answers = [slot[:, None] == targets for slot in slots] + [rooms[anchors, None] == rooms[targets]]
    return torch.stack(answers, dim=-1) & ((anchors[:, None] != NO_WALL) & (targets != NO_WALL))[..., None]


def mois_losses(logits: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Whether a column is in any slot, and if so in which."""
    slots, present = logits[..., :SLOTS], truth[..., :SLOTS].any(-1)
    which = -(slots.log_softmax(-1) * truth[..., :SLOTS]).sum() / present.sum().clamp_min(1)
    return {
        "presence": 4 * functional.binary_cross_entropy_with_logits(slots.logsumexp(-1), present.float()),
        "slot": which,
        "room": functional.binary_cross_entropy_with_logits(logits[..., SAME_ROOM], truth[..., SAME_ROOM].float()),
    }
