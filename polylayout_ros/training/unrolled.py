"""End-to-end training through the solver (section 3.3 of the paper)."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.raycast import Rings
from polylayout_ros.perception.evidence import STRUCTURE
from polylayout_ros.perception.network import Prediction
from polylayout_ros.solver import topology
from polylayout_ros.solver.costs.features import choose_partners, draw_samples, pixel_rays, warp
from polylayout_ros.solver.packing import Groups, make_table, pack_offsets, tensor
from polylayout_ros.solver.problem import State, Views, place
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.step import SCALES, Problem, lm_step
from polylayout_ros.training.examples import MOST_VIEWS, Batch

SETTINGS = SolverSettings(evidence_weight=0, feature_weight=1, edge_weight=0.1, edge_points=16, vanishing_weight=0)
STEPS = 3
POINTS = 256
LONGEST_STEP = 0.5
START_TURN_RAD, START_SHIFT = np.radians(8), 0.4
IMAGE_PX = 512  # Errors are in pixels of an image with this shorter side.
WORST_LOSS = 50.0
GATES_PX = (48.0, 12.0)  # A scale is trained only if the one before got within this.


def solver_loss(
    prediction: Prediction, batch: Batch, room: Prism, damping: Tensor, random: np.random.Generator
) -> Tensor:
    """Eq. 8: how far points on the true room's surface land from where they should, when warped through the result."""
    device = batch.images.device
    poses = tensor(batch.world_from_camera, device)
    centres = poses[:, :3, 3]
    pivot = centres.mean(0) * tensor([1, 1, 0], device)
    index = torch.zeros(len(centres), dtype=torch.long, device=device)
    views = Views(index, index, poses[:, :3, :3], centres - pivot, batch.intrinsics, maps=prediction.maps)
    room = room.moved(-pivot.cpu().numpy())
    rings, alone = Rings.of([room.outline], device), np.zeros(1, int)
    table = make_table([rings.previous.shape[1]], Groups(alone, alone, alone), np.zeros((1, 4), bool), False, device)
    problem = Problem(views, rings, table, SETTINGS, damping, longest_step=LONGEST_STEP)

    generator = torch.Generator().manual_seed(int(random.integers(2**31)))
    rays = pixel_rays((batch.labels.seen == STRUCTURE) + 1e-6, views.intrinsics, POINTS, generator)[1]
    partners = choose_partners(views, MOST_VIEWS)
    truth = warp(place(views, rings, _state(room, views)), views.intrinsics, rays, partners).seen
    valid = truth.visible & ((truth.position - 0.5).abs() < 0.5).all(1)
    size_px = IMAGE_PX * tensor(batch.images.shape[2:0:-1], device) / min(batch.images.shape[1:3])

    state = _state(_disturbed(room, views.centre.cpu().numpy(), random), views)
    total = damping.new_zeros(())
    for scale in range(SCALES):
        samples = draw_samples(views, scale, POINTS, MOST_VIEWS, generator)
        for _ in range(STEPS):
            state = lm_step(problem, state, scale, samples)
        position = warp(place(views, rings, state), views.intrinsics, rays, partners).seen.position
        squared = ((position.clamp(-1, 2) - truth.position) * size_px[:, None]).square().sum(1)
        loss = (2 * ((1 + squared / 4).sqrt() - 1) * valid).sum() / valid.sum().clamp_min(1)
        if not loss.isfinite():  # A step has diverged; the scales before it still count.
            break
        total = total + loss.clamp_max(WORST_LOSS) / SCALES
        if scale < len(GATES_PX) and loss > GATES_PX[scale]:
            break
        state = State(*(part.detach() for part in state))
    return total


def _state(room: Prism, views: Views) -> State:
    device = views.centre.device
    rotation, offsets = tensor([room.room_from_plan], device), pack_offsets([room], device)
    return State(rotation, offsets, offsets.new_zeros(1, 4), offsets.new_zeros(len(views.room)))


def _disturbed(room: Prism, cameras: np.ndarray, random: np.random.Generator) -> Prism:
    """The true room, turned and with each plane shifted, yet still round its cameras."""
    axis = random.normal(size=3)
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * random.uniform(0, START_TURN_RAD)).as_matrix()
    floor_z, ceiling_z = np.array([room.floor_z, room.ceiling_z]) + random.uniform(-START_SHIFT, START_SHIFT, 2)
    outline = tuple(ring + random.uniform(-START_SHIFT, START_SHIFT, len(ring)) for ring in room.outline)
    start = replace(
        room, room_from_plan=turn @ room.room_from_plan, outline=outline, floor_z=floor_z, ceiling_z=ceiling_z
    )
    return topology.push_out(start, cameras @ start.room_from_plan.T)
