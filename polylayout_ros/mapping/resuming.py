"""Does the map frame of today's drive still fit the map that was saved?"""

import numpy as np
import shapely

from polylayout_ros.geometry.layout import outward_normals
from polylayout_ros.mapping.atlas import Atlas
from polylayout_ros.mapping.updating import rough_sweeps

ENOUGH_WALL = 4.0  # Whole images' worth of slices that must have looked at saved walls before a verdict.
MOST_KEYFRAMES = 24  # Then a verdict is due. A robot that has met no saved wall is somewhere new.
SURE_MISFIT, SURE_FIT = 0.2, 0.75  # Shares of those slices that found the wall in its place.


def fits_saved_rooms(atlas: Atlas, numbers: list[int]) -> bool | None:
    """Whether new keyframes see the saved walls where they were saved; None if it is too early to say."""
    rooms = [room for room in atlas.rooms.values() if room.storey == atlas.journey.storey]
    if not rooms:
        return True
    if not numbers:
        return None
    floor = shapely.union_all([room.survey.seen_floor for room in rooms])
    walls = np.concatenate([room.solved.prism.walls for room in rooms])
    lines = shapely.linestrings(walls)
    looked = agreed = 0.0
    for top in rough_sweeps(atlas, numbers, rooms):
        counts = top.ends_in_wall * shapely.contains_xy(floor, *top.at(0.3).T) * np.sqrt(top.weight) / len(top.weight)
        faces_alike = top.normal @ outward_normals(walls).T > 0.94 * np.linalg.norm(top.normal, axis=1)[:, None]
        near = shapely.distance(shapely.points(top.ends)[:, None], lines) < 0.2 + np.minimum(top.sigma, 0.3)[:, None]
        looked += counts.sum()
        agreed += counts @ (faces_alike & near).any(1)
    if looked >= ENOUGH_WALL and agreed >= SURE_FIT * looked:
        return True
    if len(numbers) < MOST_KEYFRAMES and (looked < ENOUGH_WALL or agreed > SURE_MISFIT * looked):
        return None
    return bool(looked < ENOUGH_WALL / 2 or agreed >= (SURE_FIT + SURE_MISFIT) / 2 * looked)
