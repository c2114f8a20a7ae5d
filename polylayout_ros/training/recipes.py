"""How to train: the settings of a stage, and the recipes that ship."""

from typing import Literal

from pydantic import Field, model_validator

from polylayout_ros.config import SettingsGroup

_LAYOUT_LOSSES = ("dense", "solver")


class Stage(SettingsGroup):
    loss: Literal["dense", "solver", "columns", "judge", "geometry", "mois"]
    """`dense` supervises each pixel, and `solver` the layout that the unrolled solver reaches. Each of the others
    trains the panorama network of that name."""

    tune: Literal["maps", "decoder", "all"] = "decoder"
    """What of the layout network learns. On a CPU, all but `all` read cached tokens of the frozen encoder."""

    steps: int = Field(ge=1)
    """Optimiser steps."""

    batch: int = Field(ge=1)
    """Images (dense), rooms (solver) or buildings (the others) per step and process."""

    rate: float = Field(gt=0)
    """The decoder's peak learning rate."""

    encoder_share: float = Field(0.25, gt=0)
    """The encoder's learning rate, as a share of that."""

    fresh_boost: float = Field(1.0, gt=0)
    """The learning rate of the map heads and the ground head, as a multiple of the decoder's."""

    with_maps: bool = True
    """Whether a dense stage teaches the edge maps too. It is a fifth quicker without."""

    compiled: bool = False
    """Whether a dense stage goes through torch.compile, which takes minutes for each shape of image."""


class Recipe(SettingsGroup):
    stages: list[Stage] = Field(min_length=1)
    """Run in order."""

    tokens: int = Field(432, ge=48)
    """Patches per image."""

    through_share: float = Field(0.7, ge=0, le=1)
    """Labels pass through an open door that fills more than this share of the image's width; 0 passes through all."""

    @property
    def is_for_panoramas(self) -> bool:
        return self.stages[0].loss not in _LAYOUT_LOSSES

    @model_validator(mode="after")
    def _trains_one_network(self) -> "Recipe":
        if len({stage.loss in _LAYOUT_LOSSES for stage in self.stages}) > 1:
            raise ValueError("a recipe trains either the layout network or the panorama networks")
        return self


RECIPES = {
    "cpu": Recipe(
        stages=[
            Stage(loss="dense", tune="decoder", steps=6500, batch=4, rate=2e-4, fresh_boost=8, with_maps=False),
            Stage(loss="dense", tune="maps", steps=200, batch=4, rate=1e-3),
            Stage(loss="solver", tune="maps", steps=100, batch=1, rate=5e-4),
        ]
    ),
    "gpu": Recipe(
        stages=[
            Stage(loss="dense", tune="all", steps=4000, batch=128, rate=6e-4, fresh_boost=1.5, compiled=True),
            Stage(loss="solver", tune="maps", steps=80, batch=1, rate=5e-4),
        ]
    ),
    "panoramas": Recipe(
        stages=[
            Stage(loss="columns", steps=13000, batch=2, rate=1.5e-3),
            Stage(loss="judge", steps=4000, batch=2, rate=3e-3),
            Stage(loss="geometry", steps=4000, batch=1, rate=1.5e-3),
            Stage(loss="mois", steps=8000, batch=1, rate=2e-3),
        ]
    ),
    # After a change to the layout network's decoder, from panorama weights that were trained on the one before.
    "panoramas-adapt": Recipe(
        stages=[
            Stage(loss="columns", steps=500, batch=2, rate=1e-4),
            Stage(loss="judge", steps=200, batch=2, rate=2e-4),
            Stage(loss="geometry", steps=200, batch=1, rate=1e-4),
            Stage(loss="mois", steps=200, batch=1, rate=1e-4),
        ]
    ),
    "fine-tune": Recipe(stages=[Stage(loss="dense", tune="decoder", steps=500, batch=8, rate=5e-5)]),
}
