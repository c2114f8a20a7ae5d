"""The coarse-to-fine loop: steps of the joint system on the device, and changes of topology on the host."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import shapely
import torch

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.manhattan import Prism
from polylayout_ros.geometry.raycast import Rings
from polylayout_ros.perception.evidence import EDGE_CHANNELS
from polylayout_ros.perception.perceiver import choose_device
from polylayout_ros.solver import sharing, topology
from polylayout_ros.solver.contacts import find_contacts
from polylayout_ros.solver.costs.features import Samples, draw_samples
from polylayout_ros.solver.mounts import Mounts
from polylayout_ros.solver.observation import Observation
from polylayout_ros.solver.packing import Groups, make_table, pack_offsets, pack_views, tensor, to_host, unpack_rooms
from polylayout_ros.solver.problem import State
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.solver.sharing import SolvedRoom
from polylayout_ros.solver.step import SCALES, Problem, linearise, stepped
from polylayout_ros.solver.uncertainty import Equations

CONVERGED = 0.003  # Metres a step.
NEIGHBOURHOOD = 3.0  # Metres from a room's start. Its walls cannot come to touch a settled room that is further.
STEPS_IN_A_ROW = 2  # With one packing, and one wait for the device.


@dataclass(frozen=True)
class Context:
    """What a solve is told beside the images."""

    floor_is_known: bool = False  # If so, the rooms' floors are held where they start.
    settled: Sequence[SolvedRoom] = ()  # Rooms that stay as they are, yet inform what is shared.
    mounts: Mounts = field(default_factory=Mounts.exact)
    learned_damping: Array = field(default_factory=lambda: np.full((SCALES, 6), 0.316))


@torch.inference_mode()
def solve(
    starts: Sequence[Prism], observations: Sequence[Sequence[Observation]], settings: SolverSettings, context: Context
) -> tuple[list[SolvedRoom], Mounts]:
    """Refine level rooms, each with its own observations. Rooms that are to share an orientation must start with it."""
    if not starts:
        return [], context.mounts
    joint = _Joint(starts, observations, settings, context)
    for scale in range(SCALES):
        joint.share(scale)
        samples = joint.samples(scale)
        for left in range(settings.steps, 0, -STEPS_IN_A_ROW) or [0]:
            if joint.step(scale, samples, min(left, STEPS_IN_A_ROW)) < CONVERGED:
                break
        if settings.split and scale < SCALES - 1:
            joint.rooms = [replace(room, outline=tuple(map(topology.split, room.outline))) for room in joint.rooms]
    return joint.result()


class _Joint:
    """The rooms under way, in a frame whose origin is among the cameras."""

    equations: Equations  # Of the last step.
    untidy: list[Prism]  # The rooms as that left them.

    def __init__(
        self,
        starts: Sequence[Prism],
        observations: Sequence[Sequence[Observation]],
        settings: SolverSettings,
        context: Context,
    ) -> None:
        self.settings, self.context, self.device = settings, context, choose_device(settings.device)
        centres = [np.array([observation.plan_from_camera[:3, 3] for observation in room]) for room in observations]
        self.pivot = np.concatenate(centres).mean(0) * [1, 1, 0]
        self.cameras = [
            (centre - self.pivot)[[observation.inside for observation in room]]
            for centre, room in zip(centres, observations, strict=True)
        ]
        self.rooms = [room.moved(-self.pivot) for room in starts]
        shapes = [room.prism.shape for room in context.settled]
        is_near = shapely.dwithin(shapes, shapely.geometrycollections([room.shape for room in starts]), NEIGHBOURHOOD)
        self.neighbours = [room.prism.moved(-self.pivot) for room in compress(context.settled, is_near)]
        self.views = pack_views(observations, self.pivot, self.device, settings.map_channels)
        self.belief, self.mounts = context.mounts, context.mounts.value
        self.log_scale = torch.zeros(len(self.views.room), device=self.device)
        damping = np.full((SCALES, 6), settings.damping) if settings.damping else context.learned_damping
        self.damping = tensor(damping, self.device)
        self.generator = torch.Generator().manual_seed(0)

    def share(self, scale: int) -> None:
        """Group the rooms. Whether ceilings agree, and whether mounts are off, shows only after some solving."""
        count, settled, mode = len(self.rooms), self.context.settled, self.settings.sharing
        information = np.ones((count, 3))
        if scale:
            information = self.equations.own_information()
            if scale == SCALES - 1 and np.isfinite(self.belief.weight).any():
                self.belief = self.belief.decided(self.mounts, self.equations.mount_sigmas())
        information = np.concatenate([information, np.reshape([room.information for room in settled], (-1, 3))])
        values = sharing.shared_values([*self.rooms, *(room.prism for room in settled)])
        groups, priors = [], []
        for kind in sharing.SHARED:
            alone = mode == "auto" and kind == sharing.CEILING and scale == 0
            group, common = sharing.group(values[:, kind], information[:, kind], kind, "none" if alone else mode)
            priors.append(sharing.held_by_others(group, values[:, kind], information[:, kind], count))
            groups.append(group[:count])
            if kind == sharing.CEILING or (kind == sharing.FLOOR and not self.context.floor_is_known):
                values[:count, kind] = common[:count]
        if self.context.floor_is_known:
            groups[sharing.FLOOR] = np.full(count, -1)
        self.groups = Groups(*groups)
        mean, weight = np.transpose(priors, (1, 2, 0))
        self.prior = self.belief.prior(mean, weight, self.device)
        self.rooms = [replace(room, floor_z=z[1], ceiling_z=z[2]) for room, z in zip(self.rooms, values, strict=False)]

    def samples(self, scale: int) -> Samples | None:
        if not self.settings.feature_weight or not self.views.maps or self.views.maps[0].shape[1] == EDGE_CHANNELS:
            return None
        return draw_samples(
            self.views, scale, self.settings.feature_points, self.settings.feature_partners, self.generator
        )

    def step(self, scale: int, samples: Samples | None, count: int) -> float:
        """Returns how far the plane that moved most went in the last of `count` steps, in metres."""
        problem, state = self._packed()
        before, system = state, linearise(problem, state, scale, samples)
        for left in reversed(range(count)):
            before, state = state, stepped(problem, state, system, scale)
            system = linearise(problem, state, scale, samples) if left else system
        rotations, offsets, self.mounts, earlier, *equations = to_host(
            *state[:3], before.offsets, *Equations.tensors(problem, system)
        )
        self.log_scale, self.equations = state.log_scale, Equations(*equations)
        self.untidy, last = (unpack_rooms(rotations, each, self.rooms) for each in (offsets, earlier))
        rooms = [
            topology.tidy(room, before, cameras @ room.room_from_plan.T, self.settings.simplify_area, start.outline)
            for room, before, start, cameras in zip(self.untidy, last, self.rooms, self.cameras, strict=True)
        ]
        # Where a camera has pushed a shared floor or ceiling out, the outermost wins.
        _, floors, ceilings = sharing.shared_values(rooms).T
        self.rooms = [
            replace(
                room,
                floor_z=before.floor_z if floor < 0 else floors[self.groups.floor == floor].min(),
                ceiling_z=ceilings[self.groups.ceiling == ceiling].max(),
            )
            for room, before, floor, ceiling in zip(
                rooms, self.rooms, self.groups.floor, self.groups.ceiling, strict=True
            )
        ]
        return float(np.abs(offsets - earlier).max())

    def result(self) -> tuple[list[SolvedRoom], Mounts]:
        sigmas, information = self.equations.wall_sigmas(), self.equations.own_information()
        solved = [
            SolvedRoom(untidy.moved(self.pivot), sigma, own).reshaped(room.moved(self.pivot))
            for room, untidy, sigma, own in zip(self.rooms, self.untidy, sigmas, information, strict=True)
        ]
        return solved, replace(self.belief, value=self.mounts)

    def _packed(self) -> tuple[Problem, State]:
        rooms, device = self.rooms, self.device
        walls = [sum(map(len, room.outline)) for room in rooms]
        problem = Problem(
            self.views,
            Rings.of([room.outline for room in rooms], device),
            make_table(walls, self.groups, np.isfinite(self.belief.weight), True, device),
            self.settings,
            self.damping,
            self.prior,
            find_contacts(rooms, self.neighbours, device) if self.settings.separate_rooms else None,
        )
        rotations = tensor([room.room_from_plan for room in rooms], device)
        return problem, State(rotations, pack_offsets(rooms, device), tensor(self.mounts, device), self.log_scale)
