"""The featuremetric cost (Eq. 2 of the paper): a point warped through the room must look the same in another view.

Shapes: each of V views has K partners, whose S sampled points are warped into it; features have D channels.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import NO_HIT, cast, nonzero, plane_axis
from polylayout_ros.solver.costs.lookup import Projection, project, sample, sample_with_slope
from polylayout_ros.solver.problem import MOUNT, Placed, Residuals, Views, chain, plane_pull

SHARPNESS = 4  # Points are drawn by confidence to this power.
CAUCHY_SCALE_SQUARED = 0.02


class Samples(NamedTuple):
    rays: Tensor  # (V, S, 3) in the camera's frame.
    features: Tensor  # (V, S, D + 1) with their confidence.
    partners: Tensor  # (V, K) views of the same room; a view's own index is padding.


class Warp(NamedTuple):
    """The partners' points in each view; N = K * S."""

    point: Tensor  # (V, N, 3) on the room's surface.
    ray: Tensor  # (V, N, 3) from the partner's camera to the point.
    plane: Tensor  # (V, N)
    seen: Projection


def choose_partners(views: Views, count: int) -> Tensor:
    """For each view, those of its room that look most nearly the same way."""
    forward = views.plan_from_camera[..., 2]
    own = torch.arange(len(forward), device=forward.device)[:, None]
    allowed = (views.room[:, None] == views.room) & (own != own.T)
    likeness, partners = torch.where(allowed, forward @ forward.T, -2).topk(min(count, len(forward)), dim=1)
    return torch.where(likeness > -2, partners, own)


def pixel_rays(chance: Tensor, intrinsics: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Pixels drawn without replacement from (V, rows, columns): their positions (V, S, 2) and rays (V, S, 3)."""
    rows, columns = chance.shape[1:]
    pixel = torch.multinomial(chance.flatten(1).cpu(), min(count, rows * columns), generator=generator)
    position = torch.stack([(pixel % columns + 0.5) / columns, (pixel // columns + 0.5) / rows], dim=-1).to(intrinsics)
    plane = (position - intrinsics[:, None, 2:]) / intrinsics[:, None, :2]
    return position, torch.nn.functional.pad(plane, (0, 1), value=1.0)


def draw_samples(views: Views, scale: int, points: int, partners: int, generator: torch.Generator) -> Samples:
    maps = views.maps[scale][:, :-2]
    position, rays = pixel_rays(maps[:, -1].detach() ** SHARPNESS + 1e-12, views.intrinsics, points, generator)
    return Samples(rays, sample(maps, position), choose_partners(views, partners))


def warp(placed: Placed, intrinsics: Tensor, rays: Tensor, partners: Tensor) -> Warp:
    """Cast each view's rays (V, S, 3) into its room, and project the hits into the views that it partners."""
    rays = rays @ placed.room_from_camera.mT
    hit = cast(placed.offsets, placed.rings, placed.centre, rays)
    rays = hit.distance[..., None] * rays
    point, ray, plane, distance = (
        values[partners].flatten(1, 2) for values in (placed.centre[:, None] + rays, rays, hit.plane, hit.distance)
    )
    seen = project(placed, intrinsics, point)
    own = torch.arange(len(partners), device=partners.device)[:, None]
    real = (partners != own).repeat_interleave(rays.shape[1], dim=1) & (distance < NO_HIT)
    return Warp(point, ray, plane, seen._replace(visible=seen.visible & real))


def feature_cost(views: Views, placed: Placed, scale: int, samples: Samples) -> Residuals:
    """The layout can only slide a point along its ray, so each D-vector of differences reduces to one residual."""
    warped = warp(placed, views.intrinsics, samples.rays, samples.partners)
    target, slope, in_image = sample_with_slope(views.maps[scale][:, :-2], warped.seen.position)
    source = samples.features[samples.partners].flatten(1, 2)
    difference = target[..., :-1] - source[..., :-1]
    slide = (warped.seen.by_point * warped.ray[:, :, None]).sum(-1)
    by_log_distance = (slope[:, :, :-1] * slide[:, :, None]).sum(-1)
    gain = (by_log_distance.square().sum(-1) + 1e-12).sqrt()

    standoff = warped.ray.gather(2, plane_axis(warped.plane)[..., None])[..., 0]
    jacobian = chain(placed, warped.point, *plane_pull(placed, warped.plane, gain / nonzero(standoff, 1e-3)))
    jacobian[..., MOUNT] = 0  # The other costs find the mount; here it would move both cameras.
    robust = 1 / (1 + difference.square().sum(-1) / CAUCHY_SCALE_SQUARED)
    weight = robust * source[..., -1] * target[..., -1] * (warped.seen.visible & in_image)
    return Residuals((difference * by_log_distance).sum(-1) / gain, weight, jacobian)
