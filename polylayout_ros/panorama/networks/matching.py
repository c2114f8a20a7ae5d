"""Two-view matching: where one panorama may stand as seen from another, and how well that explains them both.

Aligned panoramas differ by quarter turns and a shift, so one matched pair of columns already gives a pose. Poses are
complex: a point p moves to turn * p + shift. Shapes: P pairs, H guesses, C columns.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from polylayout_ros.geometry.sightlines import COLUMNS
from polylayout_ros.panorama.networks.columns import MATCH_BIAS, RAYS, Columns

QUARTER_TURNS = torch.tensor([1, 1j, -1, -1j])
SEEDS, GUESSES_PER_TURN = 24, 2
LEAST_SIGMA = 0.04  # Metres, of a wall's offset.
ALONG_WALL_SIGMA = 0.3  # Metres, of a match.
SAME_PLACE = 0.5  # Metres between two guesses.
SAME_WALL = 0.15  # Metres between two readings of it, beside their deviations.
GUESS_STIFFNESS = 20.0  # One over the variance of a guess, which holds it where no wall does.
CLUES = 21
STRIDE = 2  # Every other column is enough to judge a pose by.


class Pose(NamedTuple):
    """Complex tensors of one shape."""

    turn: Tensor
    shift: Tensor

    @classmethod
    def joined(cls, parts: Sequence["Pose"]) -> "Pose":
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def inverse(self) -> "Pose":
        return Pose(self.turn.conj(), -self.turn.conj() * self.shift)

    def after(self, other: "Pose") -> "Pose":
        """a_from_b.after(b_from_c) is a_from_c."""
        return Pose(self.turn * other.turn, self.move(other.shift))

    def move(self, points: Tensor) -> Tensor:
        return self.turn * points + self.shift

    def at(self, *index: object) -> "Pose":
        return Pose(self.turn[index], self.shift[index])  # type: ignore[index]

    def yielding(self, force: Tensor, stiffness: Tensor) -> "Pose":
        """Shifted as Matcher.pull has it."""
        return Pose(self.turn, self.shift + torch.view_as_complex(force / (stiffness + GUESS_STIFFNESS)))

    def is_near(self, other: "Pose") -> Tensor:
        return ((self.turn - other.turn).abs() < 0.1) & ((self.shift - other.shift).abs() < SAME_PLACE)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Of complex numbers as vectors."""
    return a.real * b.real + a.imag * b.imag


def column_of(points: Tensor) -> Tensor:
    return ((torch.pi - points.angle()) * (COLUMNS / 2 / torch.pi)).long() % COLUMNS


def offset_sigma(columns: Columns) -> Tensor:
    """(N, C) metres: how unsure each column is of its wall's offset."""
    return 1.4 * columns.log_spread.exp() * dot(columns.points, columns.normals) + LEAST_SIGMA


class Matcher:
    """Holds N panoramas' columns. `a` and `b` are indices of panoramas, and a pose is b_from_a."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.points, self.normals = columns, columns.points, columns.normals
        self.sigma = offset_sigma(columns)
        count = len(columns.descriptor)
        # (N, C, N) each: a column's likeliest match in each panorama, and the log of the odds that it has any there.
        self.best_match = torch.empty(count, COLUMNS, count, dtype=torch.long)
        self.log_odds = torch.empty(count, COLUMNS, count)
        # A pair at a time stays in the CPU's cache. Larger products left gigabytes of holes in the heap.
        for a, b in product(range(count), repeat=2):
            logits = columns.descriptor[a] @ columns.descriptor[b].T
            self.best_match[a, :, b] = torch.from_numpy(logits.numpy().argmax(1))  # NumPy's is vectorised.
            self.log_odds[a, :, b] = logits.logsumexp(1) - MATCH_BIAS

    def guess(self, a: Tensor, b: Tensor) -> Pose:
        """The likeliest poses (P, H) of pairs (P,): peaks among the votes of each column's best match."""
        logits = self.columns.descriptor[a] @ self.columns.descriptor[b].mT - MATCH_BIAS
        normalisers = (
            functional.softplus(self.log_odds[a, :, b])[..., None],
            functional.softplus(self.log_odds[b, :, a])[:, None],
        )
        log_chance = logits - sum(normalisers) / 2
        turn = QUARTER_TURNS[:, None]
        faces = [
            (normals[..., None] == QUARTER_TURNS).byte().argmax(-1) for normals in (self.normals[a], self.normals[b])
        ]
        turns_apart = (faces[1][:, None] - faces[0][..., None]) % 4
        best = [log_chance.masked_fill(turns_apart != quarter, -30).max(-1) for quarter in range(4)]
        weight, match = (torch.stack(parts, dim=1) for parts in zip(*best, strict=True))
        votes = self.points[b[:, None, None], match] - turn * self.points[a, None]
        across = self.sigma[a, None] + self.sigma[b[:, None, None], match]
        sigma = (
            torch.where(torch.view_as_real(turn * self.normals[a, None]) != 0, 0, ALONG_WALL_SIGMA) + across[..., None]
        )
        shift = _peaks(torch.view_as_real(votes), sigma, weight.exp().sqrt())
        guesses = Pose(turn.expand_as(shift).flatten(1), shift.flatten(1))
        for _ in range(2):
            guesses = guesses.yielding(*self.pull(a[:, None], b[:, None], guesses))
        return guesses

    def pull(self, a: Tensor, b: Tensor, pose: Pose) -> tuple[Tensor, Tensor]:
        """The force on each pose's shift and its stiffness, each (..., 2), from walls that nearly meet."""
        _, normal, there = self._meet(a, b, pose)
        gap = dot(self.points[there] - pose.at(..., None).move(self.points[a][..., ::STRIDE]), normal)
        variance = self.sigma[a][..., ::STRIDE] ** 2 + self.sigma[there] ** 2
        weight = (normal == self.normals[there]) / variance / (1 + gap**2 / (variance + 0.02)) ** 2
        axis = torch.view_as_real(normal)
        return ((weight * gap)[..., None] * axis).sum(-2), (weight[..., None] * axis.abs()).sum(-2)

    def clues(self, a: Tensor, b: Tensor, pose: Pose) -> Tensor:
        """(..., C / STRIDE, CLUES): what each column of `a` finds where it lands in `b`."""
        point, normal, there = self._meet(a, b, pose)
        here = a[..., None], torch.arange(0, COLUMNS, STRIDE)
        own, other = (Columns(torch.empty(0), *(field[index] for field in self.columns[1:])) for index in (here, there))
        sigma = torch.hypot(self.sigma[here], self.sigma[there])
        gap, log_range = dot(self.points[there] - point, self.normals[there]), point.abs().clamp_min(0.05).log()
        log_odds = self.log_odds[(*here, b[..., None])]
        door = pose.at(..., None).move(own.log_entry.exp() * RAYS[::STRIDE])
        at_door = b[..., None], column_of(door)
        door_gap = door.abs() - self.columns.log_entry[at_door].exp()
        clues = [
            (3 * (log_range - other.log_range)).tanh(),
            (gap / sigma / 4).tanh(),
            (-0.5 * (gap / sigma) ** 2).exp(),
            sigma.log() / 2,
            dot(normal, self.normals[there]),
            dot(normal, point.sgn()),
            ((own.descriptor * other.descriptor).sum(-1) - MATCH_BIAS - functional.softplus(log_odds)).clamp_min(-20)
            / 5
            + 2,
            log_odds.sigmoid(),
            self.log_odds[(*there, a[..., None])].sigmoid(),
            own.through.sigmoid(),
            other.through.sigmoid(),
            own.through.sigmoid() * self.columns.through[at_door].sigmoid(),
            own.through.sigmoid() * (-((door_gap / 0.5) ** 2)).exp(),
            other.through.sigmoid() * (3 * (log_range - other.log_entry)).tanh(),
            (5 * (own.log_rise - other.log_rise)).abs().tanh(),
            *(own.log_extent - other.log_extent).abs().tanh().unbind(-1),
            *(values - 1 for values in (own.log_range, log_range)),
            *(values / 2 + 1.5 for values in (own.log_spread, other.log_spread)),
        ]
        return torch.stack(torch.broadcast_tensors(*clues), dim=-1)

    def seen_through(self, a: Tensor, b: Tensor, pose: Pose) -> Tensor:
        """(...,) metres of the walls of the room that `a` stands in, which would be in the open floor that `b` sees."""
        point, normal, there = self._meet(a, b, pose)
        own, sigma = self.points[a][..., ::STRIDE], self.sigma[a][..., ::STRIDE]
        clear = self.points[there].abs() * (1 - 2 * self.columns.log_spread[there].exp())
        depth = (clear - point.abs()) * dot(point.sgn(), normal).abs()
        length = (
            own.abs()
            * (2 * torch.pi * STRIDE / COLUMNS)
            / dot(own.sgn(), self.normals[a][..., ::STRIDE]).clamp_min(0.4)
        )
        return (length * (self.columns.through[a][..., ::STRIDE] < 0) * (depth > SAME_WALL + 2 * sigma)).sum(-1)

    def _meet(self, a: Tensor, b: Tensor, pose: Pose) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
        """The points and normals of `a` in the frame of `b`, and the index of the columns that they land in."""
        pose = pose.at(..., None)
        point = pose.move(self.points[a][..., ::STRIDE])
        return point, pose.turn * self.normals[a][..., ::STRIDE], (b[..., None], column_of(point))


def _peaks(votes: Tensor, sigma: Tensor, weight: Tensor) -> Tensor:
    """Complex (..., GUESSES_PER_TURN) by mean shift, from votes and deviations (..., C, 2) and weights (..., C)."""
    steps = (torch.arange(SEEDS) + 0.5) / SEEDS * weight.sum(-1, True)
    seeds = torch.searchsorted(weight.cumsum(-1), steps).clamp_max(COLUMNS - 1)
    place = votes.gather(-2, seeds[..., None].expand(*seeds.shape, 2))
    precision = sigma**-2
    for looseness in (4, 2, 1):
        # Each vote's squared distance from each place, in its own deviations, as two matrix products.
        misfit = (
            place**2 @ precision.mT - 2 * place @ (votes * precision).mT + (votes**2 * precision).sum(-1)[..., None, :]
        )
        support = weight[..., None, :] / (1 + misfit.clamp_min(0) / looseness / 2) ** 2
        place = support @ (votes * precision) / (support @ precision)
    places, density, peaks = torch.view_as_complex(place), support.sum(-1), []
    for _ in range(GUESSES_PER_TURN):
        peaks.append(places.gather(-1, density.argmax(-1, True)))
        density = density * ((places - peaks[-1]).abs() > SAME_PLACE)
    return torch.cat(peaks, dim=-1)
