"""A layout with one of everything, turned 25 degrees."""

import numpy as np
import shapely

from polylayout_ros.geometry.layout import Door, Layout, MountError, NextView, Obstacle, Room, WallQuality, Window
from polylayout_ros.geometry.poses import rigid, yaw_rotation

AWKWARD_NAME = '../Küche <b>&"$x_1$" 5%%d ^I'
PLAN_FROM_LEVEL = rigid(yaw_rotation(np.radians(25)), [3.0, -1.0, 0.0])


def placed(*points):
    return np.array(points, float) @ PLAN_FROM_LEVEL[:2, :2].T + PLAN_FROM_LEVEL[:2, 3]


def flat():
    """A 4 x 3 m room, and through a door an L-shaped one of 21.75 m2 with a pillar, a window and a closed door."""
    quality = (WallQuality(0.02, 1.0), WallQuality(0.03, 0.9), WallQuality(np.inf, 0.1), WallQuality(0.1, 0.7, True))
    box = placed((0, 0), (4, 0), (4, 3), (0, 3))
    ell = placed((4.12, 0), (9.12, 0), (9.12, 5), (5.62, 5), (5.62, 3), (4.12, 3))
    pillar = placed((8, 1), (8, 1.5), (8.5, 1.5), (8.5, 1))
    return Layout(
        rooms={
            "1": Room(
                box, 0.0, 2.5, quality=quality, seen_floor=shapely.Polygon(box[:3]), partial=True, ceiling_seen=False
            ),
            "2": Room(ell, 0.0, 2.8, holes=(pillar,), name=AWKWARD_NAME),
        },
        doors=(
            Door(("1", "2"), placed((4.06, 1.1), (4.06, 1.9)), crossed=True),
            Door(("2", None), placed((6, -0.06), (6.9, -0.06)), open=False, height=2.1),
        ),
        windows=(Window("2", placed((6.5, 5), (8, 5)), sill=0.9, height=1.2),),
        paths=(np.insert(placed((1, 1), (3, 1.5), (6, 1.5), (7, 4)), 2, 0.0, axis=1),),
        obstacles=(Obstacle(placed((1, 2), (2, 2), (2, 2.5), (1, 2.5)), heights=(0.7, 0.75)),),
        mounts={"camera": MountError(1.5, -0.5, 0.02)},
        next_view=NextView("1", 2, 1.0, 2.0, 0.3),
        world_from_plan=rigid([[1, 0, 0], [0, 0, -1], [0, 1, 0]], [0, 0, 4]),
    )
