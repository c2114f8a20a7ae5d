"""Yaw and height from parallax: a wall comes nearer by as much as the camera has moved towards it.

The images show the camera's travel turned by the error of its yaw, and scaled by that of its height. Vectors in the
plane are complex numbers here, so that both errors are one factor. This is coarse, but needs no rooms and no start.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.rooms.top_view import TopView

FEWEST_COLUMNS = 8
SQUARE, PARALLEL = np.cos(np.radians([15, 6]))  # A column and a wall; two walls.
RANGE_NOISE, POSE_NOISE = 0.015, 0.02  # A share of the range; metres.
DEPTH_SHARE = 0.1  # Of the variance of one column's depth, what is left in a wall's.
SHORTEST, LONGEST = 0.3, 4.0  # Metres between two cameras.
ALONG, ALONG_SHARE = 1.5, 0.3  # Metres, and a share of the travel, between two spots on one wall.
FACTORS = np.exp(np.linspace(-1.2, 1.2, 25)[:, None] + 1j * np.radians(np.arange(0, 360, 6))).ravel()
SLACKS = 0.06 * np.array([1, 1, 0.5, 0.5, 0.25, 0, 0, 0, 0, 0])  # Of the factor, at each step. First, that of the grid.
SEARCHED_PAIRS = 400
USUAL_FACTOR = 0.15  # The size of its log.
OUTLIER = 0.3  # The likelihood of a pair of different walls, where a perfect pair has 1.


class Parallax(NamedTuple):
    yaw: float  # The camera's true heading less that of its poses.
    log_scale: float  # Of its true height above the floor, over that by its poses.
    yaw_sigma: float
    scale_sigma: float


class _Pairs(NamedTuple):
    """Each is one wall in two views. The real axis points at the wall."""

    travel: Array  # (P,) from the first camera to the second, by the poses.
    nearer: Array  # (P,) by how much the wall has come, by the images.
    variance: Array  # (P,) of `nearer`.
    weight: Array  # (P,) A wall from one place is one measurement, however many pairs it is in.


def fit_parallax(views: Sequence[TopView], headings: Array, floor_z: float) -> Parallax:
    """`headings` (V,) are those of the walls in each view. Without travel, the deviations are about 1."""
    travel, nearer, variance, weight = _pairs(views, headings, floor_z)
    few = np.s_[:: len(travel) // SEARCHED_PAIRS + 1]
    misses = ((FACTORS[:, None] * travel[few]).real - nearer[few]) ** 2 / (variance + abs(SLACKS[0] * travel) ** 2)[few]
    best, doubt = _likeliest(np.log(OUTLIER + np.exp(-misses / 2)) @ weight[few] * (few.step or 1))
    factor, slopes = np.array([best.real, best.imag]), np.column_stack([travel.real, -travel.imag])
    for slack in SLACKS:
        miss, spread = slopes @ factor - nearer, variance + abs(slack * travel) ** 2
        weighted = slopes.T * weight / spread / (1 + miss**2 / spread / 4) ** 2
        covariance = np.linalg.inv(weighted @ slopes + np.eye(2))
        factor = factor - covariance @ (weighted @ miss + factor - [1, 0])
    log_factor, sigma = np.log(complex(*factor)), np.sqrt(covariance.diagonal()) / np.hypot(*factor)
    sigma = np.hypot(sigma, doubt)
    return Parallax(-log_factor.imag, -log_factor.real, float(sigma[1]), float(sigma[0]))


def _likeliest(log_likelihood: Array) -> tuple[complex, float]:
    """One of FACTORS, and the deviation that other peaks give its log. Different walls may match by chance."""
    posterior = softmax(log_likelihood - 2 * np.log(1 + np.abs(np.log(FACTORS) / USUAL_FACTOR) ** 2))
    best = FACTORS[posterior.argmax()]
    apart = np.abs(np.log(FACTORS / best))
    return best, float(np.sqrt(posterior @ (apart**2 * (apart > 2 * USUAL_FACTOR))))


def _pairs(views: Sequence[TopView], headings: Array, floor_z: float) -> _Pairs:
    walls = [wall for view, heading in zip(views, headings, strict=True) for wall in _walls(view, heading, floor_z)]
    camera, outward, spot, sigma = np.reshape(walls, (-1, 4)).T.astype(complex)
    apart = np.abs(camera[:, None] - camera)
    parallel = (outward[:, None] / outward).real > PARALLEL
    a, b = np.nonzero(np.triu(parallel & (apart > SHORTEST) & (apart < LONGEST)))
    travel = (camera[b] - camera[a]) / np.exp(1j * np.angle(outward[a] + outward[b]))
    is_one_wall = np.abs((spot[a] - spot[b] - travel).imag) < ALONG + ALONG_SHARE * np.abs(travel)
    a, b = a[is_one_wall], b[is_one_wall]
    shared = (parallel & (apart <= SHORTEST)) @ np.bincount(np.r_[a, b], minlength=len(walls))
    variance = (sigma[a] ** 2 + sigma[b] ** 2).real + 2 * POSE_NOISE**2
    return _Pairs(travel[is_one_wall], (spot[a] - spot[b]).real, variance, 2 / (shared[a] + shared[b]))


def _walls(view: TopView, heading: float, floor_z: float) -> Iterator[tuple[complex, complex, complex, float]]:
    """For the main wall in each direction: the camera's place, that direction, a spot on it, and its deviation."""
    if not view.floor.information:
        return
    ends = np.exp(view.log_ranges + view.floor.log_scale(view.camera_z - floor_z)[0] + 1j * view.azimuth)
    for outward in np.exp(1j * (heading + np.arange(4) * np.pi / 2)):
        own = np.flatnonzero(view.ends_in_wall & ((view.normal @ [1, 1j] / outward).real > SQUARE))
        if len(own) >= FEWEST_COLUMNS:
            middle = own[np.argsort((ends[own] / outward).real)[len(own) // 2]]
            share = np.sqrt(RANGE_NOISE**2 + 1 / view.floor.information + DEPTH_SHARE / view.precision[middle] ** 2)
            spot = ends[middle] / outward
            yield complex(*view.plan_from_camera[:2, 3]), outward, spot, share * spot.real
