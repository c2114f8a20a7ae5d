"""Layers that the panorama networks share. Shapes: N panoramas, C columns, D channels."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_WIDTH = 32


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in itertools.pairwise(widths) for layer in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


def wrapped(maps: Tensor, columns: int = 1) -> Tensor:
    """Maps (N, D, rows, C) with each side continued round the circle."""
    return torch.cat([maps[..., -columns:], maps, maps[..., :columns]], dim=-1)


def fourier(values: Tensor, frequencies: tuple[float, ...]) -> Tensor:
    """(..., K) to (..., 2 * K * frequencies)."""
    return torch.cat([wave(values * frequency) for frequency in frequencies for wave in (torch.sin, torch.cos)], dim=-1)


class Around(nn.Module):
    """A residual convolution over maps (N, D, rows, C) that wrap round."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spread = nn.Conv2d(width, width, 3, padding=(1, 0))
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.mix(functional.gelu(self.spread(wrapped(maps))))


class Neighbours(nn.Module):
    """Tokens (N, C, D) hear from the columns a step to each side."""

    def __init__(self, width: int, step: int) -> None:
        super().__init__()
        self.step, self.norm, self.mix = step, nn.LayerNorm(width), mlp(3 * width, width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.norm(tokens)
        return tokens + self.mix(torch.cat([x.roll(self.step, 1), x, x.roll(-self.step, 1)], dim=-1))


class Attend(nn.Module):
    """A transformer layer in which tokens (B, Q, D) read a context (B, K, D), or themselves."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key_value, self.out = (nn.Linear(width, width * share) for share in (1, 2, 1))
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        parts = (
            self.query(self.norm(tokens)),
            *self.key_value(self.norm(tokens if context is None else context)).chunk(2, -1),
        )
        query, key, value = (part.unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2) for part in parts)
        # Plain products: on a CPU they are over twice as fast as torch's fused attention.
        heard = (query * HEAD_WIDTH**-0.5 @ key.mT).softmax(-1) @ value
        tokens = tokens + self.out(heard.transpose(1, 2).flatten(2))
        return tokens + self.feed(tokens)


def pooled(tokens: Tensor, columns: int = 4) -> Tensor:
    """Tokens (N, C, D), averaged in runs of a few columns. Attention reads these, at that much less cost."""
    return tokens.unflatten(1, (-1, columns)).mean(2)


class Alternate(nn.Module):
    """Attention within each panorama, and then over all of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.within, self.across = Attend(width), Attend(width)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.within(tokens, pooled(tokens, 2))
        return self.across(tokens.flatten(0, 1)[None], pooled(tokens, 8).flatten(0, 1)[None]).view_as(tokens)
