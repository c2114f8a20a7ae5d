"""The network that says whether a guess at a pose is right."""

import torch
from torch import Tensor, nn

from polylayout_ros.panorama.networks.layers import mlp
from polylayout_ros.panorama.networks.matching import CLUES, Matcher, Pose

_FINDINGS = 16


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.per_column = mlp(CLUES, 48, _FINDINGS)
        self.per_pair = mlp(2 * _FINDINGS, 48, _FINDINGS)
        self.per_join = mlp(2 * _FINDINGS + 1, 48, 1)

    def forward(self, matcher: Matcher, a: Tensor, b: Tensor, pose: Pose) -> Tensor:
        """The log odds that two groups stand so, from b_from_a (..., P) for all P pairs between them."""
        both_ways = torch.stack([matcher.clues(a, b, pose), matcher.clues(b, a, pose.inverse())])
        # Roots, since the columns of a wall, and the pairs that see it, mostly repeat each other.
        found = (self.per_column(both_ways).relu().sum(-2) / 16 + 0.01).sqrt()
        pairs = self.per_pair(torch.cat([found.amax(0), found.amin(0)], dim=-1))
        count = torch.full_like(pairs[..., 0, :1], pairs.shape[-2]).log()
        return (
            4 * self.per_join(torch.cat([pairs.amax(-2), (pairs.relu().sum(-2) + 0.01).sqrt(), count], dim=-1))[..., 0]
        )

    def alone(self, matcher: Matcher, a: Tensor, b: Tensor, guesses: Pose) -> Tensor:
        """The same for guesses (P, H), each on the strength of its own pair (P,)."""
        return self(matcher, a[:, None, None], b[:, None, None], guesses.at(..., None))
