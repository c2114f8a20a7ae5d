"""What a GPU needs of the numeric core, checked without one.

Tensors on torch's `meta` device have a shape but no values, so any read by the host, any shape that depends on the
data, and any stray CPU tensor is an error there.
"""

import numpy as np
import pytest
import torch
from ideal_world import camera_pose, evidence, two_rooms

from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.raycast import Rings
from polylayout_ros.offline.scene import map_scene
from polylayout_ros.perception import perceiver
from polylayout_ros.perception.evidence import ALL_CHANNELS
from polylayout_ros.perception.scans import scan_fields
from polylayout_ros.perception.weights import merged, trainable_network
from polylayout_ros.solver.contacts import find_contacts
from polylayout_ros.solver.costs.features import Samples
from polylayout_ros.solver.mounts import Mounts
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.packing import Groups, make_table, pack_offsets, pack_views, tensor
from polylayout_ros.solver.problem import State
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.solve import Context, solve
from polylayout_ros.solver.step import Problem, lm_step

META = torch.device("meta")
EVERY_COST = SolverSettings(feature_weight=1, edge_weight=1, perimeter_weight=1e-4)
ROOMS = [Prism.of(room) for room in two_rooms().rooms.values()]


def observations():
    poses = [[camera_pose(x, 1.5, yaw, 1.4) for yaw in (0.5, 3.5)] for x in (2, 6)]
    return [[Observation(evidence(two_rooms(), pose), pose) for pose in room] for room in poses]


def test_a_step_has_fixed_shapes_and_never_waits_for_the_host():
    shared = np.zeros(2, int)
    problem = Problem(
        pack_views(observations(), np.zeros(3), META, ALL_CHANNELS),
        Rings.of([room.outline for room in ROOMS], META),
        make_table([4, 4], Groups(shared, shared, shared), np.ones((1, 4), bool), True, META),
        EVERY_COST,
        torch.ones(3, 6, device=META),
        Mounts.exact().prior(np.zeros((2, 3)), np.zeros((2, 3)), META),
        find_contacts(ROOMS, [], META),
    )
    zeros = [torch.zeros(shape, device=META) for shape in [(1, 4), (4,), (4, 8, 3), (4, 7, 8), (4, 1)]]
    state = State(tensor([room.room_from_plan for room in ROOMS], META), pack_offsets(ROOMS, META), *zeros[:2])
    after = lm_step(problem, state, 0, Samples(*zeros[2:4], zeros[4].long()))
    assert [(part.shape, part.device) for part in after] == [(part.shape, META) for part in state]


def test_from_pixels_to_scans_nothing_waits_for_the_host():
    images, *camera = (torch.zeros(shape, device=META) for shape in [(2, 84, 112, 3), (2, 3, 3), (2, 4)])
    prediction = merged(trainable_network(None)).to(META)(images.byte(), *camera)
    assert prediction.face.shape == (2, 3, 48, 64)
    assert {field.device for field in scan_fields(prediction, *camera)} == {META}


def test_float16_as_on_a_gpu_moves_no_wall_by_2_cm(photo_scene, monkeypatch):
    shapes = []
    monkeypatch.setattr(perceiver, "load_onnx_network", lambda *_: None)
    for half in (False, True):
        monkeypatch.setattr(
            perceiver, "half_precision", lambda *_, half=half: torch.autocast("cpu", torch.float16, half)
        )
        (room,) = map_scene(photo_scene, 0, "cpu").rooms.values()
        shapes.append(room.shape)
    assert 0 < shapes[0].hausdorff_distance(shapes[1]) < 0.02


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_and_a_cpu_agree():
    each = [EVERY_COST.model_copy(update={"device": device}) for device in ("cpu", "cuda")]
    on_cpu, on_gpu = (solve(ROOMS, observations(), settings, Context(floor_is_known=True))[0] for settings in each)
    assert all(a.prism.shape.hausdorff_distance(b.prism.shape) < 0.02 for a, b in zip(on_cpu, on_gpu, strict=True))
