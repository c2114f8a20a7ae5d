"""Every analytic Jacobian against autograd, in float64."""

from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from ideal_world import camera_pose, evidence

from polylayout_ros.geometry.layout import Layout, Room
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.raycast import Rings
from polylayout_ros.solver.costs.edges import edge_cost
from polylayout_ros.solver.costs.evidence import evidence_cost
from polylayout_ros.solver.costs.features import draw_samples, feature_cost, warp
from polylayout_ros.solver.costs.lookup import sample
from polylayout_ros.solver.costs.vanishing import vanishing_cost
from polylayout_ros.solver.factors import Contacts, Prior, perimeter_factors, prior_factors, thickness_factors
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.packing import CPU, pack_offsets, pack_views
from polylayout_ros.solver.problem import MOUNT, State, place, rotation_from_vector

L_SHAPE = Room(np.array([[0, 0], [5, 0], [5, 2], [3, 2], [3, 4], [0, 4.0]]), 0.0, 2.6)
PLANES = 8
PARAMETERS = 3 + 4 + PLANES + 1


@pytest.fixture(scope="module")
def scene():
    poses = [camera_pose(1, 1, 0.4, 1.2, 0.1), camera_pose(0.6, 1.6, 0.2, 0.8, -0.1), camera_pose(4, 1, 2.6)]
    observations = [Observation(evidence(Layout({"a": L_SHAPE}), pose), pose) for pose in poses]
    views = pack_views([observations], np.zeros(3), CPU)
    doubles = {
        f.name: v.double()
        for f in fields(views)
        if torch.is_tensor(v := getattr(views, f.name)) and v.is_floating_point()
    }
    # Central differences are the exact slope only of a map that is linear.
    generator = torch.Generator().manual_seed(0)
    y, x = torch.meshgrid(*(torch.linspace(0, 1, n, dtype=torch.float64) for n in (48, 64)), indexing="ij")
    slopes = torch.rand(2, 3, 7, 1, 1, generator=generator, dtype=torch.float64)
    views = replace(views, maps=(0.1 + slopes[0] * x + slopes[1] * y,), **doubles)
    room = Prism.of(L_SHAPE)
    state = State(
        rotation_from_vector(torch.tensor([[0.02, -0.03, 0.04]]).double()),
        pack_offsets([room], CPU).double() + 0.1 * torch.rand(PLANES, generator=generator),
        torch.tensor([[0.02, -0.01, 0.03, 0.04]]).double(),
        torch.full((3,), 0.05).double(),
    )
    return views, Rings.of([room.outline]), state


def stepped(state, step):
    rotation = rotation_from_vector(step[:3]) @ state.room_from_plan
    return State(rotation, state.offsets + step[7:-1], state.mounts + step[MOUNT], state.log_scale + step[-1])


def by_autograd(function):
    return torch.autograd.functional.jacobian(function, torch.zeros(PARAMETERS).double(), vectorize=True)


def whole(jacobian):
    """(V, N, PARAMETERS)"""
    rows = torch.cat(jacobian, dim=1).mT
    return torch.nn.functional.pad(rows, (0, PARAMETERS - rows.shape[2]))


@pytest.mark.parametrize(
    "cost",
    [
        lambda views, placed: evidence_cost(views, placed, 1.0),
        lambda views, placed: edge_cost(views, placed, 0, 5),
        lambda views, placed: vanishing_cost(views, placed, 0.05),
    ],
    ids=["evidence", "edge", "vanishing"],
)
def test_image_cost(scene, cost):
    views, rings, state = scene
    residuals = cost(views, place(views, rings, state))
    expected = by_autograd(lambda step: cost(views, place(views, rings, stepped(state, step))).value)
    used = residuals.weight > 0
    assert used.sum() > 20
    torch.testing.assert_close(whole(residuals.jacobian)[used], expected[used], atol=1e-6, rtol=1e-6)


def test_featuremetric_cost_gives_the_normal_equations_of_the_feature_differences(scene):
    views, rings, state = scene
    samples = draw_samples(views, 0, 32, 2, torch.Generator().manual_seed(0))

    def differences(step):
        warped = warp(place(views, rings, stepped(state, step)), views.intrinsics, samples.rays, samples.partners)
        source = samples.features.mT[samples.partners].flatten(1, 2)
        return sample(views.maps[0][:, :-3], warped.seen.position).mT - source[..., :-1]

    value, weight, jacobian = feature_cost(views, place(views, rings, state), 0, samples)
    used, jacobian = weight > 0, whole(jacobian)
    full, difference = by_autograd(differences)[used], differences(torch.zeros(PARAMETERS).double())[used]
    full[..., MOUNT] = 0
    assert used.sum() > 20
    torch.testing.assert_close(jacobian[used].T @ jacobian[used], torch.einsum("ndp,ndq->pq", full, full))
    torch.testing.assert_close(value[used] @ jacobian[used], torch.einsum("nd,ndp->p", difference, full))


@pytest.mark.parametrize("kind", ["perimeter", "thickness", "prior"])
def test_factor(scene, kind):
    _, rings, state = scene
    state = state._replace(room_from_plan=rotation_from_vector(torch.tensor([[0, 0, 0.1]]).double()))
    rooms, mounts = torch.tensor([[0, 1, 2, *range(7, 7 + PLANES)]]), torch.tensor([[3, 4, 5, 6]])
    contacts = Contacts(
        torch.zeros(1, 2).long(), torch.tensor([[2, 3]]), torch.tensor([[1.0, -1]]).double(), torch.ones(1)
    )
    factors = {
        "perimeter": lambda state: perimeter_factors(state, rings, rooms, 1.0),
        "thickness": lambda state: thickness_factors(state, contacts, rooms),
        "prior": lambda state: prior_factors(
            state, Prior(*torch.ones(2, 1, 3).double(), *torch.ones(2, 1, 4).double()), rooms, mounts
        ),
    }[kind]
    found = factors(state)
    dense = torch.zeros(len(found.value), PARAMETERS).double().scatter_add(1, found.columns, found.jacobian)
    torch.testing.assert_close(dense, by_autograd(lambda step: factors(stepped(state, step)).value), atol=1e-3, rtol=0)
