"""The featuremetric cost (Eq. 2 of the paper): a point warped through the room must look the same in another view.

Shapes: each of V views has K partners, whose S sampled points are warped into it; features have D channels.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from polylayout_ros.geometry.raycast import NO_HIT, cast, nonzero, plane_axis
from polylayout_ros.solver.costs.lookup import Projection, project, sample, sample_with_slope
from polylayout_ros.solver.problem import MOUNT, Placed, Residuals, Views, chain

SHARPNESS = 4  # Points are drawn by confidence to this power.
CAUCHY_SCALE_SQUARED = 0.02


class Samples(NamedTuple):
    rays: Tensor  # (V, S, 3) in the camera's frame.
    features: Tensor  # (V, D + 1, S) with their confidence.
    partners: Tensor  # (V, K) views of the same room; a view's own index is padding.


class Warp(NamedTuple):
    """The partners' points in each view; N = K * S."""

    arm: Tensor  # (V, 3, N) from the view's camera to the point on the room's surface.
    ray: Tensor  # (V, 3, N) from the partner's camera to the point.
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
    return Samples(rays, sample(maps, position.mT), choose_partners(views, partners))


def warp(placed: Placed, intrinsics: Tensor, rays: Tensor, partners: Tensor) -> Warp:
    """Cast each view's rays (V, S, 3) into its room, and project the hits into the views that it partners."""
    rays = rays @ placed.room_from_camera.mT
    hit = cast(placed.offsets, placed.rings, placed.centre, rays)
    rays = hit.distance[..., None] * rays
    point, ray, plane, distance = (
        values[partners].flatten(1, 2) for values in (placed.centre[:, None] + rays, rays, hit.plane, hit.distance)
    )
    arm = (point - placed.centre[:, None]).mT
    seen = project(placed, intrinsics, arm)
    own = torch.arange(len(partners), device=partners.device)[:, None]
    real = (partners != own).repeat_interleave(rays.shape[1], dim=1) & (distance < NO_HIT)
    return Warp(arm, ray.mT, plane, seen._replace(visible=seen.visible & real))


def feature_cost(views: Views, placed: Placed, scale: int, samples: Samples) -> Residuals:
    """The layout can only slide a point along its ray, so each D-vector of differences reduces to one residual."""
    arm, ray, plane, seen = warp(placed, views.intrinsics, samples.rays, samples.partners)
    target, slope, in_image = sample_with_slope(views.maps[scale][:, :-2], seen.position)
    source = samples.features[samples.partners].transpose(1, 2).flatten(2)
    difference = target[:, :-1] - source[:, :-1]
    units = torch.eye(2, dtype=ray.dtype, device=ray.device)[..., None]
    slide = torch.stack([(seen.by_point(unit.expand_as(seen.position)) * ray).sum(1) for unit in units], dim=1)
    by_log_distance = (slope[:, :-1] * slide[:, None]).sum(2)
    gain = (by_log_distance.square().sum(1, keepdim=True) + 1e-12).sqrt()

    axis = plane_axis(plane)[:, None]
    by_plane = gain / nonzero(ray.gather(1, axis), 1e-3)
    by_pose = chain(placed, arm, torch.zeros_like(ray).scatter(1, axis, by_plane))
    by_pose[:, MOUNT] = 0  # The other costs find the mount; here it would move both cameras.
    by_offset = ray.new_zeros(*placed.offsets.shape, plane.shape[1]).scatter(1, plane[:, None], by_plane)
    robust = 1 / (1 + difference.square().sum(1) / CAUCHY_SCALE_SQUARED)
    weight = robust * source[:, -1] * target[:, -1] * (seen.visible & in_image)
    return Residuals((difference * by_log_distance / gain).sum(1), weight, (by_pose, by_offset))
