"""A round robot with a camera, in a generated building. Its poses are exact, and it feeds a real Mapper."""

from functools import partial

import cv2
import numpy as np
import shapely

from polylayout_ros.evaluation.driving import DOOR_DEPTH, true_furniture
from polylayout_ros.evaluation.plans import true_floor
from polylayout_ros.floorplan.drawer import PlanDrawer
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.frame import Frame
from polylayout_ros.geometry.grid import Grid
from polylayout_ros.geometry.layout import Layout
from polylayout_ros.geometry.poses import aimed, inverse, rigid, yaw_rotation
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.tracking.trajectory import wrapped
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.drives import CAMERA_AHEAD, robot_camera
from polylayout_ros.synth.footprints import furniture_footprints
from polylayout_ros.synth.render.devices import Cpu
from polylayout_ros.synth.render.renderer import Renderer
from polylayout_ros.synth.settings import SynthSettings

SPEED, TURN_RATE = 0.4, 1.0  # Metres and radians a second.
PERIOD = 0.25  # Seconds between frames.
# Nav2 itself lets a robot graze a lethal cell by about half a cell, so a collision is a deeper overlap than this.
GRAZE = 0.03


class SimulatedRobot:
    def __init__(self, building: Building, synth: SynthSettings, mapper: Mapper) -> None:
        self.building, self.mapper, self._dice = building, mapper, Dice(building.seed, "robot")
        self.rig, self._sensor = robot_camera(building, synth, self._dice)
        self.radius, self.height = mapper.settings.grid.robot_radius, mapper.settings.grid.height_for(self.rig.height)
        self.position, self.yaw, self.clock = np.zeros(2), 0.0, 0.0
        self.track: list[Array] = []
        self.looked_from: list[Array] = []
        self.hit_wall = self.hit_furniture = False
        self.plan: Grid | None = None
        self._walls = true_floor(building.truth, DOOR_DEPTH).boundary
        self._furniture = true_furniture(Layout(obstacles=furniture_footprints(building)), self.height)
        self._renderer, self._drawer = Renderer(building.scene, Cpu()), PlanDrawer(mapper.settings.grid)

    def move(self, position: Array, yaw: float) -> None:
        """One frame later the robot is there."""
        self.position, self.yaw, self.clock = position, yaw, self.clock + PERIOD
        self.track.append(position)
        point = shapely.Point(position)
        self.hit_wall |= self._walls.dwithin(point, self.radius - GRAZE)
        self.hit_furniture |= self._furniture.dwithin(point, self.radius - GRAZE)
        base = rigid(yaw_rotation(yaw), [*position, 0])
        pose = base @ aimed(np.array([CAMERA_AHEAD, 0, self.rig.height]), 0, self.rig.pitch)
        name, image = f"{self.clock:.2f}", partial(self._photograph, pose)
        self.mapper.offer(Frame(name, self.rig.camera, pose, image, None, self.clock, "camera", base, 0.0))

    def replan(self) -> None:
        """Let the mapper catch up, as the node's worker would, and take its plan."""
        before = self.mapper.layout
        if (layout := self.mapper.update()) is not before and (plans := self._drawer.draw(layout, 0)[0]):
            self.plan = plans.floor_plan

    def turn(self, angle: float) -> None:
        steps = int(np.ceil(abs(angle) / (TURN_RATE * PERIOD)))
        for _ in range(steps):
            self.move(self.position, self.yaw + angle / steps)

    def look_round(self) -> None:
        self.looked_from.append(self.position)
        self.turn(2 * np.pi)
        self.replan()

    def face(self, point: Array, slack: float = 0.0) -> bool:
        """Turn on the spot if a point is further than the slack from straight ahead. Returns whether it turned."""
        angle = float(wrapped(np.arctan2(*(point - self.position)[::-1]) - self.yaw))
        if turns := abs(angle) > slack:
            self.turn(angle)
        return turns

    def _photograph(self, world_from_camera: Array) -> Array:
        view = self.building.view(self.rig.camera, inverse(self.building.world_from_building) @ world_from_camera)
        jpeg = self._sensor.capture(self._renderer.render(view).radiance, self._dice)
        return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))[..., ::-1].copy()
