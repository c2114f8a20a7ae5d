"""What the network says of each keypoint: whether it is on the floor, and else about how far it is."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from polylayout_ros.geometry.arrays import Array, stack
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.poses import rigid
from polylayout_ros.perception.evidence import ON_FLOOR, ON_PERSON, STRUCTURE
from polylayout_ros.perception.perceiver import OUTDOORS_LOGIT, NetworkOutput, Perceiver, prepare
from polylayout_ros.progress import Progress
from polylayout_ros.reconstruction.features import Features, centred_camera
from polylayout_ros.reconstruction.least_squares import Estimate
from polylayout_ros.rooms.heights import guess_floor
from polylayout_ros.rooms.top_view import TopView

EVERY, TOKENS = 3, 144  # A track lasts some views, and its depth need only be rough: more of either gains nothing.
SURE = 0.8


class Reading(NamedTuple):
    """Of one view. Arrays are (K,), for its keypoints; lengths are at the network's scale."""

    top_view: TopView
    is_indoors: bool
    on_floor: Array
    on_person: Array
    on_structure: Array  # A wall, the floor or the ceiling.
    depth: Array  # Of the empty room, along the optical axis.


def read_views(
    views: Sequence[Features], estimate: Estimate, perceiver: Perceiver, progress: Progress
) -> dict[int, Reading]:
    """By the numbers of the views that are read."""
    up_x, up_y, _ = estimate.rotations[:, 2].T
    upright = np.flatnonzero(-up_y > np.abs(up_x))[::EVERY].tolist()
    batches = []
    for _, alike in groupby(upright, lambda number: views[number].image.size):
        numbers = list(alike)
        batches += [numbers[k : k + perceiver.batch_size] for k in range(0, len(numbers), perceiver.batch_size)]
    readings: dict[int, Reading] = {}
    for batch in progress.track("Finding the floor", batches):
        read = _read([views[number] for number in batch], estimate.rotations[batch], estimate.focal, perceiver)
        readings.update(zip(batch, read, strict=True))
    return readings


def usual_height(readings: Collection[Reading]) -> float:
    """The camera's, in metres, as the network has it. That is near enough for the poses, which are scaled later."""
    return -guess_floor(stack([reading.top_view for reading in readings]), [])


def look_at(views: Sequence[Features], rotations: Array, focal: float, perceiver: Perceiver) -> NetworkOutput:
    """Upright views of one size, with their world_from_camera (B, 3, 3)."""
    camera = centred_camera(*views[0].image.size, focal)
    frames = [Frame("", camera, rigid(turn), view.image.unpack) for view, turn in zip(views, rotations, strict=True)]
    settings = perceiver.settings.model_copy(update={"tokens": TOKENS})
    return perceiver.infer([prepare(frame, settings, with_segments=False) for frame in frames])


def _read(views: Sequence[Features], rotations: Array, focal: float, perceiver: Perceiver) -> list[Reading]:
    _, prediction, evidence = look_at(views, rotations, focal, perceiver)
    ground, seen = prediction.ground.softmax(1)[:, [ON_FLOOR, ON_PERSON]], prediction.seen.softmax(1)[:, [STRUCTURE]]
    # A keypoint on an outline belongs to what is in front, so its surroundings must agree too.
    surely = -functional.max_pool2d(-torch.cat([ground, seen], dim=1), 3, 1, 1)
    maps = torch.cat([surely, prediction.log_depth], dim=1).permute(0, 2, 3, 1).cpu().numpy()
    readings = []
    for k, view in enumerate(views):
        across = view.keypoints * max(view.image.size) / view.image.size + 0.5
        column, row = (across * maps.shape[2:0:-1]).astype(int).T
        floor, person, structure, log_depth = maps[k, row, column].T
        is_indoors = bool(prediction.outdoors[k] <= OUTDOORS_LOGIT)
        top_view = TopView.of(evidence[k], rigid(rotations[k]))
        readings.append(Reading(top_view, is_indoors, floor > SURE, person > SURE, structure > SURE, np.exp(log_depth)))
    return readings
