"""The kinds of building, and what moves in them."""

from typing import get_args

import cv2
import numpy as np
import pytest
import shapely

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.poses import aimed, inverse, transform
from polylayout_ros.synth.building import build
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.footprints import furniture_footprints
from polylayout_ros.synth.generate import generate
from polylayout_ros.synth.kinds import KINDS
from polylayout_ros.synth.movers import packed, robot_body, walkers
from polylayout_ros.synth.optics import Sensor, pinhole
from polylayout_ros.synth.render.devices import Cpu
from polylayout_ros.synth.render.records import Ground
from polylayout_ros.synth.render.renderer import Renderer, probe
from polylayout_ros.synth.routes import plan_tour
from polylayout_ros.synth.settings import SynthSettings
from polylayout_ros.synth.viewpoints import training_views

CAMERA = pinhole(64, 70)


def picture_of(building, pose, movers=()):
    return Renderer(building.scene, Cpu()).among(packed(list(movers))).render(building.view(CAMERA, pose), True)


def test_the_settings_name_every_kind():
    assert get_args(SynthSettings.model_fields["building"].annotation) == (*KINDS, "mixed")


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.has_roof])
def test_rooms_are_sound_and_no_ray_escapes(kind):
    for seed in range(3):
        building = build(seed, kind_name=kind)
        shapes = [room.shape for room in building.truth.rooms.values()]
        assert all(shape.is_valid and shape.exterior.is_ccw for shape in shapes)
        assert shapely.union_all(shapes).area == pytest.approx(sum(shape.area for shape in shapes))
        depths = [probe(building.scene, view)[0] for view in training_views(building, SynthSettings(width=32, views=2))]
        assert np.mean(np.array(depths) > 100) < 1e-3


def test_a_drop_is_in_the_truth_and_the_picture_and_the_tour_avoids_it():
    building = build(11, kind_name="stairs")
    drops = [shapely.Polygon(each.polygon) for each in furniture_footprints(building) if each.heights[1] <= 0]
    assert drops
    middle = transform(inverse(building.world_from_building), np.array([[*drops[0].centroid.coords[0], 0.3]]))[0]
    assert (picture_of(building, aimed(middle, 0, -np.pi / 2)).ground == Ground.DROP).all()
    path = transform(building.world_from_building, plan_tour(building, 0.4).poses * [1, 1, 0])
    assert shapely.LineString(path[:, :2]).distance(shapely.union_all(drops)) > 0.2


def test_a_glass_wall_is_seen_through_but_is_no_floor():
    building = build(0, kind_name="glass")
    gap = max((gap for site in building.sites.values() for gap in site.gaps if gap.is_glass), key=lambda gap: gap.width)
    pose = aimed(np.array([*gap.wall.at(gap.along[0] + 0.3, 0.05), 1.0]), gap.wall.yaw + np.pi / 2, -0.3)
    picture = picture_of(building, pose)
    assert (picture.ground[:, 24:40] == Ground.GLASS).all()
    assert np.median(picture.depth) > 0.4


def test_headroom_is_the_height_of_what_is_over_the_floor():
    building = build(0, kind_name="office")
    solids = building.scene.solids
    desk = solids[np.isclose(solids["low"][:, 2], 0.7, atol=1e-3) & np.isclose(solids["high"][:, 2], 0.74, atol=1e-3)][
        0
    ]
    picture = picture_of(building, aimed((desk["low"] + desk["high"]) * [0.5, 0.5, 0.1], 0, -np.pi / 2))
    assert picture.ground[24, 32] == Ground.FLOOR
    assert picture.headroom[24, 32] == pytest.approx(0.7, abs=0.01)


def test_a_person_walks_across_the_view_and_the_robot_stays_in_it():
    building = build(0, kind_name="empty")
    person = walkers(building, 1, Dice(0, "test"))[0]
    (x, y), (dx, dy) = person.ends[0], person.ends[1] - person.ends[0]
    pose = aimed(np.array([x, y, 0.6]), np.arctan2(dy, dx))
    pictures = [picture_of(building, pose, person.solid(building, time, pose[:3, 3])) for time in range(6)]
    assert len({np.sum(picture.ground == Ground.PERSON) for picture in pictures}) > 2
    body = picture_of(building, pose, robot_body(building, building.view(CAMERA, pose), Dice(0, "test"))).ground
    assert body[-1, 32] == Ground.ROBOT
    assert Ground.ROBOT not in body[:24]


def test_a_drive_with_no_spins_moves_whenever_it_turns():
    building = build(3)
    tours = [plan_tour(building, 0.4, spins) for spins in (True, False)]
    with_spins, without = (np.diff(tour.poses, axis=0) for tour in tours)
    assert np.abs(with_spins[np.hypot(*with_spins.T[:2]) < 1e-4, 2]).sum() > 2 * np.pi
    assert np.abs(without[np.hypot(*without.T[:2]) < 1e-4, 2]).sum() < 0.01
    assert np.hypot(*without.T[:2]).max() < 0.2
    assert tours[0].rooms == tours[1].rooms


def test_a_camera_can_be_grey_dark_and_smeared():
    radiance = np.tile(np.repeat([[0.05, 0.1, 0.3], [0.9, 0.5, 0.1]], 200, axis=0), (30, 1, 1)).astype(np.float32)

    def captured(**faults):
        dice = Dice(0, "test")
        jpeg = Sensor.random(dice).with_faults(SynthSettings(**faults), dice).capture(radiance, dice)
        return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(float)

    def sharpness(image):
        return np.abs(np.diff(image.mean((0, 2)))).max()

    assert np.ptp(captured(grey=True), axis=2).max() == 0 < np.ptp(captured(), axis=2).min()
    assert captured(low_light=True).mean() < 0.6 * captured().mean()
    assert sharpness(captured(motion_blur=True)) < 0.7 * sharpness(captured())


def test_photographic_textures_change_the_surfaces_and_nothing_else(tmp_path):
    with pytest.raises(InputError, match="ambientCG"):
        build(0, textures=tmp_path)
    cv2.imwrite(str(tmp_path / "Fabric012_1K-JPG_Color.jpg"), np.full((64, 64, 3), 200, np.uint8))
    plain, dressed = build(0).scene, build(0, textures=tmp_path).scene
    assert np.array_equal(plain.solids, dressed.solids)
    assert dressed.materials["texture"].max() == len(plain.textures) == len(dressed.textures) - 1


def test_outdoors_has_no_room_and_no_drive(tmp_path):
    assert not build(0, kind_name="outdoors").truth.rooms
    with pytest.raises(InputError, match="outdoors"):
        generate("drives", tmp_path, 0, SynthSettings(building="outdoors"))
