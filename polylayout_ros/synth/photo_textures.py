"""Photographs of real surfaces, from a folder, in place of some of the shipped textures."""

import re
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from polylayout_ros.errors import InputError
from polylayout_ros.geometry.arrays import Array
from polylayout_ros.synth.assets import Use, textures, with_halvings
from polylayout_ros.synth.dice import Dice
from polylayout_ros.synth.materials import Material
from polylayout_ros.synth.render.records import PLAIN, TEXTURE_SIZE

# The share of each use that gets a photograph, and the ambientCG categories that suit it.
_SUITED = {
    Use.FLOOR: (
        0.65,
        "WoodFloor WoodFloor Tiles Tiles Carpet Carpet Marble Terrazzo Concrete Travertine Fabric Tatami",
    ),
    Use.WALL: (0.2, "Wallpaper Wallpaper Plaster Plaster Bricks Concrete Tiles Marble WoodSiding Wood CorrugatedSteel"),
    Use.CEILING: (0.15, "OfficeCeiling Plaster Concrete Planks CorrugatedSteel"),
    Use.CLOTH: (0.4, "Fabric Fabric Fabric Carpet Plastic Metal Leather"),
    Use.WOOD: (0.6, "Wood Wood Wood Chipboard Bamboo"),
    Use.GROUND: (0.9, "Grass Grass Ground Ground Gravel Asphalt Road PavingStones Snow Rocks ScatteredLeaves"),
    Use.FOLIAGE: (0.8, "Grass Moss ScatteredLeaves PineNeedles"),
    Use.FACADE: (0.7, "Bricks Concrete WoodSiding Rock Rock Plaster RoofingTiles Bark"),
}


class PhotoTextures:
    """`images` are the shipped textures, and then those of the folder, if there is one."""

    def __init__(self, folder: Path | None) -> None:
        self.images, self._by_category = textures().images, dict[str, list[int]]()
        if folder is None:
            return
        wanted, photos = {name for _, names in _SUITED.values() for name in names.split()}, list[Array]()
        for path in sorted(folder.rglob("*")):
            # An ambientCG download has several maps, such as Tiles012_1K-JPG_Color.jpg and ..._Roughness.jpg.
            named = re.fullmatch(r"([A-Za-z]+)\d+[A-Z]?(.*_Color)?\.(jpg|png|webp)", path.name)
            if named and named[1] in wanted:
                if (image := cv2.imread(str(path))) is None:
                    raise InputError(f"{path} is not an image")
                self._by_category.setdefault(named[1], []).append(len(self.images) + len(photos))
                photos.append(with_halvings(cv2.resize(image, (TEXTURE_SIZE,) * 2, interpolation=cv2.INTER_AREA)))
        if not photos:
            raise InputError(f"{folder} has no textures that are named as ambientCG's are, such as Carpet012.jpg")
        self.images = np.concatenate([self.images, photos])

    def applied(self, material: Material, dice: Dice) -> Material:
        share, names = _SUITED.get(material.use, (0, ""))
        categories = [name for name in names.split() if name in self._by_category]
        if not categories or not dice.chance(share):
            return material
        texture, repeats = dice.pick(self._by_category[dice.pick(categories)]), dice.uniform(0.35, 1.3)
        pattern = material.pattern if material.use is Use.FACADE else PLAIN
        return material._replace(texture=texture, texture_scale=repeats, texture_mix=1, pattern=pattern)


photo_textures = cache(PhotoTextures)
