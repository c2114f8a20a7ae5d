"""What moves between images: people who walk, and the robot's own body."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.poses import heading
from polylayout_ros.synth.assembly import MOVER_MATERIALS
from polylayout_ros.synth.assets import Model, Size, meshes
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.render import records
from polylayout_ros.synth.render.records import CLIMB, Ground, Seen
from polylayout_ros.synth.render.renderer import View
from polylayout_ros.synth.site import Solid, mesh_solid

_SPEED = 0.9  # Metres a second.
_SHOULDER = 0.3
_PERSONAL_SPACE = 0.7  # Between a person's middle and the camera.


@dataclass(frozen=True, eq=False)
class Walker:
    """Someone who walks to and fro on a straight line."""

    model: Model
    ends: Array  # (2, 2)
    phase: float  # Metres walked at time 0.

    def solid(self, building: Building, time: float, camera_position: Array) -> list[Solid]:
        """None while it would bump into the camera."""
        span = self.ends[1] - self.ends[0]
        laps, share = divmod((self.phase + _SPEED * time) / float(np.linalg.norm(span)), 1)
        x, y = self.ends[0] + span * (1 - share if laps % 2 else share)
        if math.dist((x, y), camera_position[:2]) < _PERSONAL_SPACE:
            return []
        yaw = math.atan2(span[1], span[0]) + math.pi * (laps % 2 + 0.5)
        return [_solid(building, self.model, (x, y, 0), yaw, self.model.size, self.model.index)]


def walkers(building: Building, per_room: int, dice: Dice) -> list[Walker]:
    if not per_room:
        return []
    bottoms, tops = building.obstacles[:, :, 2].T
    low, high = building.obstacles[(bottoms < 1.8) & (tops > CLIMB), :, :2].transpose(1, 2, 0)
    furniture, found = shapely.STRtree(shapely.box(*low, *high)), []
    for site in building.sites.values():
        lines = [shapely.LineString([site.spot(_SHOULDER), site.spot(_SHOULDER)]) for _ in range(30 * per_room)]
        lanes = [(line, line.buffer(_SHOULDER)) for line in lines if 1 < line.length < 12]
        clear = [
            line for line, lane in lanes if site.shape.contains(lane) and not len(furniture.query(lane, "intersects"))
        ]
        for line in clear[:per_room]:
            found.append(Walker(dice.pick(meshes().catalogue.walkers), np.array(line.coords), dice.uniform(0, 24)))
    return found


def robot_body(building: Building, view: View, dice: Dice) -> list[Solid]:
    """A deck under the camera, which reaches into the lower part of the image, and at times a lidar on it."""
    pose, camera = view.building_from_camera, view.camera
    (x, y, height), yaw = pose[:3, 3], heading(pose)
    dip = math.atan(dice.uniform(0.55, 0.9) * camera.height / 2 / camera.fy) - math.asin(pose[2, 2])
    reach = dice.uniform(0.1, 0.25)
    deck = height - reach * math.tan(dip)
    if dip < 0.1 or deck < 2 * CLIMB:
        return []
    width, material = dice.uniform(0.5, 3) * reach, dice.randrange(MOVER_MATERIALS)
    solids = [_solid(building, meshes().cube, (x, y, deck - 0.02), yaw, (2 * reach, width, 0.02), material)]
    if dice.chance(0.5):
        model, side = dice.pick(meshes().catalogue.named("barrel", "bin", "bowl")), dice.uniform(0.3, 0.7) * reach
        origin = x + 0.7 * reach * math.cos(yaw), y + 0.7 * reach * math.sin(yaw), deck
        solids.append(_solid(building, model, origin, yaw, (side, side, 0.3 * (height - deck)), material + 1))
    return [solid._replace(ground=Ground.ROBOT) for solid in solids]


def packed(solids: list[Solid]) -> Array:
    return np.array(solids, records.SOLID)


def _solid(building: Building, model: Model, origin: Size, yaw: float, size: Size, material: int) -> Solid:
    index = len(building.scene.materials) - 1 - material % MOVER_MATERIALS
    return mesh_solid(model, origin, yaw, size, index, Seen.OBJECT)  # type: ignore[arg-type]
