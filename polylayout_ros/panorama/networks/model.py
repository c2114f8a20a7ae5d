"""The four panorama networks, and their weights file."""

from functools import cache
from pathlib import Path

from torch import nn

from polylayout_ros.panorama.networks.columns import ColumnNetwork
from polylayout_ros.panorama.networks.judge import Judge
from polylayout_ros.panorama.networks.mois import MoisNetwork
from polylayout_ros.panorama.networks.multiview import GeometryNetwork
from polylayout_ros.perception.weights import read_weights

SHIPPED = Path(__file__).parents[1] / "panorama.safetensors"


class Model(nn.Module):
    """Trained in this order, each on what those before it make. They are small, and run on the CPU."""

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self.columns, self.judge, self.geometry, self.mois = ColumnNetwork(), Judge(), GeometryNetwork(), MoisNetwork()
        if path is not None:
            self.load_state_dict(read_weights(path, dict(self.named_parameters())))


@cache
def load_model(path: Path = SHIPPED) -> Model:
    return Model(path).requires_grad_(False).eval()
