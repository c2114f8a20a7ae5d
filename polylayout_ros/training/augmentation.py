"""Changes to images that leave their labels true."""

import torch
from torch import Tensor
from torch.nn import functional


def jittered(images: Tensor) -> Tensor:
    """RGB (B, H, W, 3) from 0 to 255, with random colour, shading, tone curve, sharpness and noise."""

    def uniform(low: float, high: float, channels: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(len(images), channels, 1, 1, device=images.device)

    def blotches(channels: int, rows: int, most: float) -> Tensor:
        coarse = torch.randn(len(images), channels, rows, rows + 1, device=images.device) * uniform(0, most)
        return functional.interpolate(coarse, images.shape[1:3], mode="bilinear")

    pixels = images.permute(0, 3, 1, 2) / 255
    pixels = torch.lerp(pixels.mean(1, keepdim=True), pixels, uniform(0.4, 1.5)) * uniform(0.9, 1.1, 3)
    pixels = pixels * (blotches(1, 4, 0.25) + blotches(3, 3, 0.04)).exp()
    pixels = torch.lerp(pixels.mean((1, 2, 3), keepdim=True), pixels, uniform(0.75, 1.5)).clamp(0, 1)
    pixels = pixels ** uniform(-0.3, 0.5).exp()
    pixels = torch.lerp(functional.avg_pool2d(pixels, 3, 1, 1, count_include_pad=False), pixels, uniform(0.3, 2.2))
    pixels = pixels + torch.randn_like(pixels) * 0.02 * uniform(0, 1) ** 3
    return (255 * pixels.clamp(0, 1)).permute(0, 2, 3, 1)
