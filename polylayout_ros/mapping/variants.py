"""One recording under several solver settings, for ablations. The network runs once."""

from dataclasses import replace

from polylayout_ros.geometry.layout import Layout
from polylayout_ros.mapping.mapper import Mapper
from polylayout_ros.mapping.scene import NoRoomError, map_recording
from polylayout_ros.mapping.settings import Settings
from polylayout_ros.solver.settings import SolverSettings
from polylayout_ros.sources.recording import Recording

DEFAULT = "default"


def map_variants(recording: Recording, settings: Settings, variants: dict[str, SolverSettings]) -> dict[str, Layout]:
    """The layout under `settings` as DEFAULT, and under each variant. Finding no room gives an empty layout."""
    mapper = Mapper(settings, keep_maps=any(variant.reads_maps for variant in variants.values()))
    try:
        layout = map_recording(recording, mapper).layout
    except NoRoomError:
        layout = Layout()
    others = {name: mapper.solve_afresh(variant) for name, variant in variants.items()}
    return {DEFAULT: layout} | {name: replace(o, world_from_plan=layout.world_from_plan) for name, o in others.items()}
