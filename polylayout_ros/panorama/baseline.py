"""What the paper compares with: a spanning tree of pairwise poses, and one room for each panorama."""

from functools import partial

import numpy as np
import shapely
import torch
from scipy.sparse.csgraph import connected_components

from polylayout_ros.geometry import manhattan
from polylayout_ros.geometry.layout import Layout, Room
from polylayout_ros.panorama.layout.outlines import planar_scans
from polylayout_ros.panorama.layout.reconstruction import entries_of, marks_of
from polylayout_ros.panorama.networks.columns import Columns
from polylayout_ros.panorama.networks.matching import Matcher
from polylayout_ros.panorama.networks.model import Model
from polylayout_ros.panorama.networks.multiview import Geometry
from polylayout_ros.panorama.poses.bundle_adjustment import Cameras
from polylayout_ros.panorama.poses.guesses import Guesses, likeliest_pairs
from polylayout_ros.panorama.poses.placement import Group, by_best_pair, join_groups
from polylayout_ros.rooms.carving import carve
from polylayout_ros.rooms.settings import RoomSettings
from polylayout_ros.solver.topology import simplify

SLIVER = 0.3  # Square metres: a union of two rooms has such steps wherever they disagree a little.


@torch.inference_mode()
def pairwise_layout(model: Model, columns: Columns, camera_height: float) -> tuple[list[int], Cameras, Layout]:
    """Which panoramas were placed, where, and their rooms. Rooms that overlap by half of the smaller are united."""
    guesses = Guesses(Matcher(columns), model.judge)
    guesses.add_by_columns(likeliest_pairs(guesses.matcher))
    alone = [Group.of(view) for view in range(len(columns.tokens))]
    group = join_groups(alone, guesses, partial(by_best_pair, guesses))[0]
    columns = columns.select(group.views)
    marks, entries = marks_of(Geometry(columns, group.poses)), entries_of(columns)
    cameras = Cameras(group.poses.shift.numpy(), group.poses.turn.numpy())
    arms, outlines = marks.points - cameras.positions[:, None], []
    for own in np.eye(len(arms), dtype=bool):
        used = own[:, None] & (entries == 0)
        if used.any():
            scans = planar_scans(cameras.positions, arms, marks.normals, marks.sigma, used, entries)
            outlines += carve(scans, lambda raster: np.zeros(raster.shape), RoomSettings())[:1]
    shapes = np.array([manhattan.to_polygon(outline) for outline in outlines], object)
    area = shapely.area(shapes)
    count, room = connected_components(
        shapely.area(shapely.intersection(shapes[:, None], shapes[None])) > np.minimum.outer(area, area) / 2
    )
    ceiling_z, rooms = camera_height + float(columns.log_rise.median().exp()), {}
    for number in range(count):
        ring = manhattan.from_polygon(shapely.union_all(shapes[room == number]))[0]
        rooms[str(number + 1)] = Room(
            manhattan.corners(simplify(ring, np.ones(len(ring), bool), SLIVER)), 0.0, ceiling_z
        )
    return group.views.tolist(), cameras, Layout(rooms)
