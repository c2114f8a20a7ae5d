"""Explore a building, and then visit the goal of each room that was found."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from polylayout_ros.errors import InputError
from polylayout_ros.floorplan.navigation import goal_in_room
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.layout import Door
from polylayout_ros.geometry.poses import transform
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.routes import plan_tour
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.trials.planner import Planner
from polylayout_ros.trials.robot import PERIOD, SPEED, SimulatedRobot

# A camera cannot see the floor right under it, so the robot is first driven by hand: this far, or twice its height.
LEAD_IN = 1.5
STRETCH = 0.5  # Metres between replans.
SPOT_SPACING, SPOT_MARGIN = 1.8, 0.15  # Metres between places to look round from, and of free floor round the robot.
ROOMINESS = 15.0  # Metres of detour that a metre more of that floor is worth.
DOOR_DISTANCE, SAME_DOOR = 0.7, 0.6  # Metres.
SHARP_TURN = np.radians(35)


@dataclass(frozen=True)
class Outcome:
    hit_wall: bool
    hit_furniture: bool
    rooms_reached: int
    rooms: int  # Those that a robot of this size can reach in the true building.
    metres: float


def run_trial(building: Building, synth: SynthSettings, mapper: Mapper, seconds: float) -> Outcome:
    """`seconds` of simulated time bound the exploration."""
    robot = SimulatedRobot(building, synth, mapper)
    tour = plan_tour(building, robot.height)
    _lead_in(robot, transform(building.world_from_building, tour.poses * [1, 1, 0])[:, :2])
    _explore(robot, seconds)
    for room_id in list(mapper.layout.rooms):
        with suppress(InputError):  # The service would answer that there is no known way.
            if room_id in mapper.layout.rooms and robot.plan is not None:
                goal = goal_in_room(mapper.layout, room_id, robot.plan, mapper.settings.grid, robot.position)
                _drive_to(robot, np.array([goal.x, goal.y]), 0.1)
    track = np.array(robot.track)
    inner = [building.truth.rooms[name].shape.buffer(-robot.radius) for name in tour.rooms]
    reached = sum(bool(shapely.contains_xy(shape, *track.T).any()) for shape in inner)
    metres = float(np.linalg.norm(np.diff(track, axis=0), axis=1).sum())
    return Outcome(robot.hit_wall, robot.hit_furniture, reached, len(tour.rooms), metres)


def _lead_in(robot: SimulatedRobot, route: Array) -> None:
    robot.position = route[0]
    robot.look_round()
    driven = np.r_[0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum()]
    _follow(robot, route[driven <= max(LEAD_IN, 2 * robot.rig.height)])
    robot.look_round()


def _explore(robot: SimulatedRobot, seconds: float) -> None:
    """Go through the nearest open door that has not been crossed, or else look round from somewhere new."""
    doors_tried: list[Array] = []
    spots_tried: list[Array] = []
    while robot.plan is not None and robot.clock < seconds:
        planner = Planner(robot.plan, robot.position, robot.radius)
        if way := _next_door(planner, robot.mapper.layout.doors, doors_tried):
            doors_tried.append(way[0])
            _go_through(robot, *way)
        elif (spot := _next_spot(planner, robot.radius, robot.looked_from + spots_tried)) is not None:
            spots_tried.append(spot)
            if _drive_to(robot, spot, 0.3):
                robot.look_round()
        else:
            return


def _next_door(planner: Planner, doors: Sequence[Door], tried: list[Array]) -> tuple[Array, Array] | None:
    """Its middle, and the unit vector that leads through it."""
    options = []
    for door in doors:
        middle, (x, y) = door.ends.mean(0), door.ends[1] - door.ends[0]
        tries = sum(bool(np.linalg.norm(middle - other) < SAME_DOOR) for other in tried)
        if door.open and not door.crossed and tries < 2:
            for through in np.array([[y, -x], [-y, x]]) / np.hypot(x, y):
                path = planner.path_to(middle - DOOR_DISTANCE * through, DOOR_DISTANCE)
                if path is not None and (path[-1] - middle) @ through < 0:
                    options.append((tries, len(path), middle, through))
    return min(options, key=lambda option: option[:2])[2:] if options else None


def _next_spot(planner: Planner, radius: float, visited: list[Array]) -> Array | None:
    """A near and roomy place that is far from all where the robot has looked round."""
    is_new = KDTree(visited).query(planner.points)[0] > SPOT_SPACING
    allowed = is_new & (planner.free_around > radius + SPOT_MARGIN)
    cost = np.where(allowed, planner.metres - ROOMINESS * planner.free_around.clip(0, 0.8), np.inf)
    return planner.points[cost.argmin()] if np.isfinite(cost).any() else None


def _go_through(robot: SimulatedRobot, middle: Array, through: Array) -> None:
    """The network sees no floor beyond a door until the camera is too near to see the first of it.

    So the robot crosses that strip by goals that are each within its own footprint.
    """
    if not _drive_to(robot, middle - DOOR_DISTANCE * through, DOOR_DISTANCE):
        return
    robot.face(middle)
    robot.replan()
    for along in np.arange(-DOOR_DISTANCE, DOOR_DISTANCE, robot.radius) + robot.radius:
        if not _drive_to(robot, middle + along * through, 0.3):
            return
    robot.look_round()


def _drive_to(robot: SimulatedRobot, goal: Array, tolerance: float) -> bool:
    """Replans every half metre, and after each turn on the spot. Returns whether it arrived."""
    for _ in range(200):
        if (
            robot.plan is None
            or (path := Planner(robot.plan, robot.position, robot.radius).path_to(goal, tolerance)) is None
        ):
            return False
        if len(path) < 3:
            return True
        ahead = path[: round(STRETCH / robot.plan.resolution) + 1]
        if not robot.face(ahead[-1], SHARP_TURN):
            _follow(robot, ahead)
        robot.replan()
    return False


def _follow(robot: SimulatedRobot, path: Array) -> None:
    """The robot's centre stays on the path, and it faces a little way along it."""
    line = shapely.LineString([robot.position, *path])
    for along in np.linspace(0, line.length, int(np.ceil(line.length / (SPEED * PERIOD))) + 1)[1:]:
        behind, here, ahead = shapely.get_coordinates(
            line.interpolate(np.clip([along - 0.15, along, along + 0.25], 0, None))
        )
        robot.move(here, float(np.arctan2(*(ahead - behind)[::-1])))
