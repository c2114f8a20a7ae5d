"""How to train: the settings of a stage, and the recipes that ship."""

from typing import Literal

from pydantic import Field

from polylayout_ros.config import SettingsGroup


class Stage(SettingsGroup):
    loss: Literal["dense", "solver"]
    """`dense` supervises each pixel; `solver` supervises the layout that the unrolled solver reaches."""

    tune: Literal["maps", "decoder", "all"]
    """What learns. Anything but `all` reads cached tokens of the frozen encoder, which suits a CPU."""

    steps: int = Field(ge=1)
    """Optimiser steps."""

    batch: int = Field(ge=1)
    """Images (dense) or rooms (solver) per step and process."""

    rate: float = Field(gt=0)
    """The decoder's peak learning rate."""

    encoder_share: float = Field(0.25, gt=0)
    """The encoder's learning rate, as a share of that."""

    fresh_boost: float = Field(1.0, gt=0)
    """The learning rate of the map heads and the detail stage, as a multiple of the decoder's."""


class Recipe(SettingsGroup):
    stages: list[Stage] = Field(min_length=1)
    """Run in order."""

    tokens: int = Field(432, ge=48)
    """Patches per image."""

    through_share: float = Field(0.7, ge=0, le=1)
    """Labels pass through an open door that fills more than this share of the image's width; 0 passes through all."""


RECIPES = {
    "cpu": Recipe(
        stages=[
            Stage(loss="dense", tune="decoder", steps=6000, batch=8, rate=2e-4, fresh_boost=10),
            Stage(loss="solver", tune="maps", steps=400, batch=2, rate=1e-3),
        ]
    ),
    "gpu": Recipe(
        stages=[
            Stage(loss="dense", tune="all", steps=14000, batch=48, rate=6e-4, fresh_boost=3),
            Stage(loss="solver", tune="all", steps=1000, batch=2, rate=3e-5, encoder_share=0.1, fresh_boost=10),
        ]
    ),
    "fine-tune": Recipe(stages=[Stage(loss="dense", tune="decoder", steps=500, batch=8, rate=5e-5)]),
}
