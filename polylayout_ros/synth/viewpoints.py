"""Where photos are taken from."""

import math
from dataclasses import dataclass

import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.geometry.camera import Camera
from polylayout_ros.geometry.poses import aimed
from polylayout_ros.synth.building import Building
from polylayout_ros.synth.coverage import choose_by_coverage
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.optics import pinhole
from polylayout_ros.synth.render.records import Ground, Seen
from polylayout_ros.synth.render.renderer import View, probe
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.synth.site import Site
from polylayout_ros.synth.walls import Point

_CANDIDATES_PER_VIEW = 6
_DOORWAY_LIMIT = 0.1  # The paper drops an image with more than this share of open doors.
_ROBOT_HEIGHT = 1.0  # A lower camera is taken to be fixed to a robot, and a higher one to be held.
_CLEARANCE = 0.15  # Between a camera and any object's bounds.
_PROBE_SIZE = 32, 24


@dataclass(frozen=True)
class Rig:
    camera: Camera
    height: float
    pitch: float  # Radians, upwards.
    shake: float  # The standard deviation of the pitch, in radians.

    @staticmethod
    def random(settings: SynthSettings, dice: Dice, usual_height: float) -> "Rig":
        height = settings.camera_height or usual_height
        field_of_view = dice.uniform(70, 100)
        camera = pinhole(settings.width, settings.field_of_view or field_of_view)
        if height < _ROBOT_HEIGHT:
            return Rig(camera, height, math.radians(dice.pick((0, dice.uniform(0, 15)))), shake=0)
        return Rig(camera, height, dice.uniform(-0.15, 0), shake=0.15)


def survey_views(building: Building, settings: SynthSettings) -> list[View]:
    """Views by one rig that cover each room, as in section 7.4 of the PolyLayout paper."""
    dice, count = Dice(building.seed, "views"), settings.views or 10
    rig, views = Rig.random(settings, dice, min(dice.uniform(1.3, 1.7), building.highest_camera)), []
    for room_id, site in building.sites.items():
        views += choose_by_coverage(site, _candidates(building, room_id, rig, count, dice), count, dice)
    return views


def _candidates(building: Building, room_id: str, rig: Rig, count: int, dice: Dice) -> list[View]:
    """Acceptable views, made up to `count` with the least bad where a room has too few."""
    wanted, good, bad = count * _CANDIDATES_PER_VIEW, [], []
    for _ in range(5 * wanted):
        position = standing_place(building, room_id, rig.height, dice)
        pose = aimed(
            position, dice.uniform(0, math.tau), dice.gauss(rig.pitch, rig.shake), dice.gauss(0, rig.shake / 5)
        )
        view = building.view(rig.camera, pose)
        depth, seen = _thumbnail(building, view)
        fault = max(np.mean(seen == Seen.DOORWAY) / _DOORWAY_LIMIT, _obstruction(depth, seen, nearest=0.7))
        if fault > 1:
            bad.append((fault, view))
        else:
            good.append(view)
        if len(good) == wanted:
            break
    return good + [view for _, view in sorted(bad, key=lambda item: item[0])[: max(0, count - len(good))]]


def standing_place(building: Building, room_id: str, height: float, dice: Dice, wall_margin: float = 0.35) -> Array:
    for attempt in range(400):
        position = np.array([*building.sites[room_id].spot(wall_margin if attempt < 200 else 0.2), height])
        if building.is_clear(position, _CLEARANCE):
            return position
    raise InputError(f"room {room_id} of building {building.seed} has no space for a camera; try another --seed")


def _thumbnail(building: Building, view: View) -> tuple[Array, Array]:
    """Depth and label for a few pixels. The floor's depth is NaN: to a low camera it is near, yet not in the way."""
    camera, pose = view.camera.resized(*_PROBE_SIZE), view.building_from_camera
    depth, seen = probe(building.scene, View(camera, pose, view.exits))
    heights = pose[2, 3] + depth * (camera.pixel_rays() @ pose[2, :3])
    return np.where(heights < 0.02, np.nan, depth), seen


def _obstruction(depth: Array, seen: Array, nearest: float) -> float:
    """Over 1 if objects fill the view, or much of it is within `nearest` metres, or nearly all within twice that."""
    is_object, is_near = seen == Seen.OBJECT, depth < nearest
    shares = is_object.mean(), np.mean(is_object & is_near), is_near.mean(), 1 - np.mean(depth > 2 * nearest)
    return float(np.max(np.divide(shares, (0.7, 0.2, 0.5, 0.88))))


def training_views(building: Building, settings: SynthSettings) -> list[View]:
    """Views that each have their own camera. About half of a room's face the same place, so that they overlap."""
    dice, views = Dice(building.seed, "training views"), []
    for room_id, site in building.sites.items():
        wall = dice.choices(site.walls, [wall.length for wall in site.walls])[0]
        focus = wall.at(dice.uniform(0, wall.length), 0)
        count = settings.views or round(np.clip(site.shape.length / 8, 4, 13)) + 3 * bool(site.drops)
        for _ in range(count):
            sight = dice.pick(site.sights) if site.sights and dice.chance(0.8 if site.drops else 0.5) else None
            views.append(_training_view(building, room_id, sight or focus, bool(sight), settings, dice))
    if not building.truth.rooms:
        views += [_portrait(building, settings, dice) for _ in range(len(views) // 4)]
    return views


def _portrait(building: Building, settings: SynthSettings, dice: Dice) -> View:
    """Of someone's head and shoulders, from the front."""
    solids = building.scene.solids
    person = dice.pick(solids[solids["ground"] == Ground.PERSON])
    yaw, distance = math.atan2(person["cos"], -person["sin"]) + dice.gauss(0, 0.4), dice.uniform(0.55, 1.1)
    position = person["origin"] + [-distance * math.cos(yaw), -distance * math.sin(yaw), 0.88 * person["high"][2]]
    return building.view(pinhole(settings.width, dice.uniform(30, 55)), aimed(position, yaw))


def _training_view(
    building: Building, room_id: str, focus: Point, must_face: bool, settings: SynthSettings, dice: Dice
) -> View:
    # Drawn before the tries, so that rejections do not skew the mix.
    band = dice.choices(((0.08, 0.15), (0.15, 0.5), (0.5, 1.1), (1.1, 1.8)), (8, 30, 17, 45))[0]
    height = settings.camera_height or min(dice.uniform(*band), building.highest_camera - 0.15)
    camera = pinhole(settings.width, settings.field_of_view or dice.triangular(35, 125, 80))
    site, tries = building.sites[room_id], []
    kind = "focus" if must_face else dice.choices(("doorway", "near wall", "focus", "free"), (22, 10, 43, 25))[0]
    # A robot comes close to things, and must know them then.
    nearest = 0.45 if kind == "near wall" or dice.chance(0.2) else 0.85
    least_floor = 0.06 * dice.chance(0.7)  # A share of the image.
    for attempt in range(30):
        place = _at_doorway(site, height, dice) if kind == "doorway" and attempt < 20 else None
        if place is None or not building.is_clear(place[0], _CLEARANCE):
            place = _in_room(building, room_id, height, kind, focus, dice)
        pitch = dice.gauss(-0.12 if height > _ROBOT_HEIGHT else 0.07, dice.pick((0.08, 0.25)))
        if must_face:  # Far enough down that its foot is in view.
            dip = math.atan2(height, math.dist(place[0][:2], focus))
            pitch = min(pitch, math.atan(0.3 * camera.height / camera.fy) - dip)
        view = building.view(camera, aimed(*place, pitch, dice.gauss(0, 0.035)))
        depth, seen = _thumbnail(building, view)
        tries.append((max(_obstruction(depth, seen, nearest), least_floor / (np.isnan(depth).mean() + 1e-3)), view))
        if tries[-1][0] <= 1:
            break
    return min(tries, key=lambda item: item[0])[1]


def _in_room(
    building: Building, room_id: str, height: float, kind: str, focus: Point, dice: Dice
) -> tuple[Array, float]:
    """A position and yaw."""
    site, yaw = building.sites[room_id], dice.uniform(0, math.tau)
    if kind == "near wall":
        wall = dice.pick(site.walls)
        position = np.array([*wall.at(dice.uniform(0.1, 0.9) * wall.length, dice.uniform(0.15, 0.5)), height])
        if building.is_clear(position, _CLEARANCE) and site.is_inside(position, margin=0.12):
            return position, yaw
    position = standing_place(building, room_id, height, dice)
    return position, _bearing(position, focus) + dice.gauss(0, 0.3) if kind == "focus" else yaw


def _at_doorway(site: Site, height: float, dice: Dice) -> tuple[Array, float] | None:
    """A position in or before an open door, and a yaw: mostly through the door, else any way."""
    passages = [gap for gap in site.gaps if gap.is_passage]
    if not passages:
        return None
    gap = dice.pick(passages)
    out = dice.pick((dice.uniform(-gap.depth, 0.3), dice.uniform(0.3, 1), dice.uniform(0.8, 2.5)))
    along = gap.middle + dice.uniform(-1, 1) * (max(gap.width / 2 - 0.2, 0) + 0.6 * max(out - 0.3, 0))
    position = np.array([*gap.wall.at(along, out), min(height, gap.heights[1] - 0.05)])
    if out > 0.3 and not site.is_inside(position, margin=0.2):
        return None
    through = _bearing(position, gap.wall.at(gap.middle, -0.6)) + dice.gauss(0, 0.35)
    return position, through if out > 0.8 or dice.chance(0.6) else dice.uniform(0, math.tau)


def _bearing(position: Array, target: Point) -> float:
    return math.atan2(target[1] - position[1], target[0] - position[0])
