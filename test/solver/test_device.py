"""What a GPU needs of the numeric core, checked without one.

Tensors on torch's `meta` device have a shape but no values, so any read by the host, any shape that depends on the
data, and any stray CPU tensor is an error there.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from ideal_world import camera_pose, evidence, two_rooms
from torch.overrides import TorchFunctionMode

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
from polylayout_ros.solver.packing import CPU, Groups, make_table, pack_offsets, pack_views, tensor
from polylayout_ros.solver.problem import State
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.solve import Context, solve
from polylayout_ros.solver.step import SCALES, Problem, lm_step

META = torch.device("meta")
EVERY_COST = SolverSettings(feature_weight=1, edge_weight=1, perimeter_weight=1e-4)
ROOMS = [Prism.of(room) for room in two_rooms().rooms.values()]


def observations():
    poses = [[camera_pose(x, 1.5, yaw, 1.4) for yaw in (0.5, 3.5)] for x in (2, 6)]
    return [[Observation(evidence(two_rooms(), pose), pose) for pose in room] for room in poses]


def one_step(device):
    """Its arguments, with every cost."""
    shared = np.zeros(2, int)
    problem = Problem(
        pack_views(observations(), np.zeros(3), device, ALL_CHANNELS),
        Rings.of([room.outline for room in ROOMS], device),
        make_table([4, 4], Groups(shared, shared, shared), np.ones((1, 4), bool), True, device),
        EVERY_COST,
        torch.ones(3, 6, device=device),
        Mounts.exact().prior(np.zeros((2, 3)), np.zeros((2, 3)), device),
        find_contacts(ROOMS, [], device),
    )
    zeros = [torch.zeros(shape, device=device) for shape in [(1, 4), (4,), (4, 8, 3), (4, 7, 8), (4, 1)]]
    state = State(tensor([room.room_from_plan for room in ROOMS], device), pack_offsets(ROOMS, device), *zeros[:2])
    return problem, state, 0, Samples(*zeros[2:4], zeros[4].long())


def test_a_step_has_fixed_shapes_and_never_waits_for_the_host():
    problem, state, *rest = one_step(META)
    after = lm_step(problem, state, *rest)
    assert [(part.shape, part.device) for part in after] == [(part.shape, META) for part in state]


def test_a_step_traces_as_one_graph():
    arguments = one_step(CPU)
    traced = torch.compile(lm_step, fullgraph=True, backend="eager")
    torch.testing.assert_close(traced(*arguments), lm_step(*arguments))


class Waits(TorchFunctionMode):
    """Counts the calls that would wait for a GPU."""

    READS = ("cpu", "item", "tolist", "__bool__", "__float__", "__int__", "__index__", "__array__", "nonzero", "unique")
    count = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        self.count += function.__name__ in self.READS
        return function(*arguments, **keywords or {})


def test_a_solve_waits_for_the_host_at_most_twice_a_scale():
    starts = [replace(room, outline=(room.outline[0] * 0.8,)) for room in ROOMS]
    free = Mounts(*np.zeros((2, 1, 4)), np.full((1, 4), 1e3), np.zeros((1, 4)))
    views = observations()
    with Waits() as waits:
        solve(starts, views, SolverSettings(), Context(mounts=free))
    assert SCALES < waits.count <= 2 * SCALES


def test_from_pixels_to_scans_nothing_waits_for_the_host():
    images, *camera = (torch.zeros(shape, device=META) for shape in [(2, 84, 112, 3), (2, 3, 3), (2, 4)])
    prediction = merged(trainable_network(None)).to(META)(images.byte(), *camera)
    assert prediction.face.shape == (2, 3, 48, 64)
    assert {field.device for field in scan_fields(prediction, *camera)} == {META}


def test_float16_as_on_a_gpu_moves_no_wall_by_2_cm(photo_scene, monkeypatch, tmp_path):
    (config := tmp_path / "quick.yaml").write_text("network: {tokens: 192}")
    shapes = []
    monkeypatch.setattr(perceiver, "load_onnx_network", lambda *_: None)
    for half in (False, True):
        monkeypatch.setattr(
            perceiver, "half_precision", lambda *_, half=half: torch.autocast("cpu", torch.float16, half)
        )
        (room,) = map_scene(photo_scene, 0, "cpu", config=config).rooms.values()
        shapes.append(room.shape)
    assert 0 < shapes[0].hausdorff_distance(shapes[1]) < 0.02


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_and_a_cpu_agree():
    each = [EVERY_COST.model_copy(update={"device": device}) for device in ("cpu", "cuda")]
    on_cpu, on_gpu = (solve(ROOMS, observations(), settings, Context(floor_is_known=True))[0] for settings in each)
    assert all(a.prism.shape.hausdorff_distance(b.prism.shape) < 0.02 for a, b in zip(on_cpu, on_gpu, strict=True))
