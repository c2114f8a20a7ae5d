"""Training the panorama networks on tours, one after the other."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from polylayout_ros.panorama.networks.columns import AZIMUTHS, Columns
from polylayout_ros.panorama.networks.layers import fourier
from polylayout_ros.panorama.networks.matching import Matcher, Pose
from polylayout_ros.panorama.networks.model import SHIPPED, Model
from polylayout_ros.panorama.networks.multiview import Geometry
from polylayout_ros.panorama.poses.placement import MOST_TRIES, Group, distinct, total_scores, tries
from polylayout_ros.panorama.strips import Strip
from polylayout_ros.perception.perceiver import Perceiver, half_precision
from polylayout_ros.perception.settings import NetworkSettings
from polylayout_ros.solver.packing import CPU
from polylayout_ros.training import panorama_losses as losses
from polylayout_ros.training.recipes import Stage
from polylayout_ros.training.task import Job, Loss
from polylayout_ros.training.tours import ColumnLabels, Tour, read_tour, varied

HELD_BACK = 0.37  # The share of the tours that the column network never sees, so that the others meet its real errors.
VIEWS_TO_MATCH = 4
PRIOR_NOISE = 0.07  # Metres, of a position from two-view matching.
RANGE_DRIFT = 0.035  # Of the log range, at most, in each of four waves.
ANCHORS, TARGETS = 96, 768


class PanoramaTask:
    file_name = SHIPPED.name
    uses_muon = True

    def __init__(self, job: Job) -> None:
        self.model = Model(job.start)
        self.model.columns.to(memory_format=torch.channels_last)
        self.parameters = dict(self.model.named_parameters())
        perceiver = Perceiver(NetworkSettings(), job.device)
        self.tours = job.prepared(lambda folder: read_tour(folder, job.cache, perceiver))
        self.studied = max(1, round((1 - HELD_BACK) * len(self.tours)))
        self._columns: dict[Tour, Columns] = {}

    def peak_rates(self, stage: Stage) -> dict[str, float]:
        return {stage.loss: stage.rate, "": 0.0}

    def loss(self, stage: Stage) -> Loss:
        self.model.eval().get_submodule(stage.loss).train()
        if stage.loss == "columns":
            self._columns.clear()
            return lambda random: self._single_views(stage.batch, random)
        one_tour: Callable = {"judge": self._placement, "geometry": self._geometry, "mois": self._walls}[stage.loss]

        def mean_of_batch(random: np.random.Generator) -> dict[str, Tensor]:
            each = [one_tour(self._draw_tour(random), random) for _ in range(stage.batch)]
            return {name: torch.stack([own[name] for own in each]).mean() for name in each[0]}

        return mean_of_batch

    def _single_views(self, count: int, random: np.random.Generator) -> dict[str, Tensor]:
        drawn = []
        for index in random.integers(self.studied, size=count):
            views = self.tours[index].overlapping(VIEWS_TO_MATCH, random)
            drawn.append(varied(self.tours[index].strips(views), self.tours[index].labels.select(views), random))
        strips, parts = zip(*drawn, strict=True)
        strip, labels = (
            Strip(*map(torch.cat, zip(*strips, strict=True))),
            ColumnLabels(*map(torch.cat, zip(*parts, strict=True))),
        )
        building = torch.arange(count).repeat_interleave(torch.tensor([len(own.height) for own in strips]))
        with half_precision(CPU):
            columns, borders = self.model.columns(strip)
        return losses.boundary_losses(columns, labels) | {
            "borders": losses.border_loss(borders, labels, strip.height),
            "matches": losses.descriptor_loss(columns.descriptor, labels, building),
        }

    def _draw_tour(self, random: np.random.Generator) -> Tour:
        """More often than not, one that was held back."""
        first = min(self.studied, len(self.tours) - 1) if random.random() < 0.5 else 0
        return self.tours[random.integers(first, len(self.tours))]

    @torch.no_grad()
    def _columns_of(self, tour: Tour) -> Columns:
        if tour not in self._columns:
            with half_precision(CPU):
                self._columns[tour] = self.model.columns(tour.strips(list(range(len(tour.covisibility)))))[0]
        return self._columns[tour]

    def _placement(self, tour: Tour, random: np.random.Generator) -> dict[str, Tensor]:
        """Join two groups of panoramas, each with known poses. At times they are of different buildings."""
        sizes = [int(random.choice(choices)) for choices in ([1, 1, 1, 2, 2, 3], [1, 1, 2, 3, 4, 6])]
        other = self._draw_tour(random) if random.random() < 0.15 else tour
        own = other.overlapping(sizes[0], random)
        known = tour.overlapping(sizes[1], random, own if other is tour else []) or own
        parts = self._columns_of(other).select(own), self._columns_of(tour).select(known)
        matcher = Matcher(_warped(Columns.joined(parts)))
        truth = other.poses.at(own[0])
        moving = Group(torch.arange(len(own)), _disturbed(truth.inverse().after(other.poses.at(own))))
        fixed = Group(torch.arange(len(known)) + len(own), _disturbed(tour.poses.at(known)))
        a, b = torch.cartesian_prod(moving.views, fixed.views).T
        with torch.no_grad():
            guesses = matcher.guess(a, b)
            order = self.model.judge.alone(matcher, a, b, guesses).flatten().argsort(descending=True)
            poses = tries(Pose(*(part.view(len(own), len(known), -1) for part in guesses)), moving, fixed).at(order)
        scores, poses = total_scores(matcher, self.model.judge, poses.at(distinct(poses)[:MOST_TRIES]), moving, fixed)
        return {"placement": losses.placement_loss(scores, poses.is_near(truth) & (other is tour))}

    def _prior(self, tour: Tour, random: np.random.Generator) -> tuple[Geometry, list[int], Pose]:
        """Some views as two-view matching might place them; their indices; and their true poses."""
        views = tour.overlapping(int(random.choice([1, 2, 3, 5, 5, 8, 8])), random)
        truth = tour.poses.at(views[0]).inverse().after(tour.poses.at(views))
        return Geometry(_warped(self._columns_of(tour).select(views)), _disturbed(truth)), views, truth

    def _geometry(self, tour: Tour, random: np.random.Generator) -> dict[str, Tensor]:
        prior, views, truth = self._prior(tour, random)
        with half_precision(CPU):
            geometry = self.model.geometry(prior)
        pose = losses.pose_loss(geometry.poses, truth, tour.covisibility[views][:, views])
        return losses.boundary_losses(geometry.columns, tour.labels.select(views)) | {"poses": pose}

    def _walls(self, tour: Tour, random: np.random.Generator) -> dict[str, Tensor]:
        prior, views, _ = self._prior(tour, random)
        walls = tour.labels.walls[views].flatten()
        # Half as likely by wall as by column, or short walls would hardly be taught.
        odds = torch.bincount(walls + 1)[walls + 1] ** -0.5
        anchors = torch.multinomial(odds * (walls >= 0), ANCHORS, replacement=True)
        targets = torch.multinomial(odds, min(TARGETS, len(walls)))
        with half_precision(CPU):
            geometry = self.model.geometry(prior)
            logits = self.model.mois(self.model.mois.encode(prior.columns.tokens, geometry), geometry, anchors, targets)
        return losses.mois_losses(logits, losses.true_mois(tour.walls, walls[anchors], walls[targets]))


def _warped(columns: Columns) -> Columns:
    """Half the time, ranges that drift round each panorama: photographs are read worse than renders, and hands move."""
    waves = fourier(AZIMUTHS[:, None], (0, 1, 2, 3))
    error = (
        RANGE_DRIFT * (2 * torch.rand(()) - 1).clamp_min(0) * torch.randn(len(columns.tokens), waves.shape[1]) @ waves.T
    )
    return columns._replace(log_range=columns.log_range + error, log_entry=columns.log_entry + error)


def _disturbed(poses: Pose) -> Pose:
    noise = PRIOR_NOISE * torch.randn_like(poses.shift) * torch.randn(poses.shift.shape).mul(0.5).exp()
    return Pose(poses.turn, poses.shift + noise - noise[0])
