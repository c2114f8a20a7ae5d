"""The weights file: the decoder, and low-rank updates to an encoder that comes from timm."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.utils import parametrize

from polylayout_ros.errors import InputError
from polylayout_ros.perception.network import ENCODER, Network

SHIPPED = Path(__file__).with_name("layout.safetensors")
RANK = 32
ENCODER_REVISION = "4610ca143709d58a633b6397a74412c2c3842454"  # The updates fit these weights alone.


class LowRankUpdate(nn.Module):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        rows, columns = weight.shape
        self.down = nn.Parameter(torch.randn(RANK, columns) / columns**0.5)
        self.up = nn.Parameter(torch.zeros(rows, RANK))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.up @ self.down


def encoder_file() -> Path:
    """The encoder's weights. The network is used only if they are not yet on this machine."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # A start from an export does not need it.

    repository, name = f"timm/{ENCODER}", "model.safetensors"
    if isinstance(cached := try_to_load_from_cache(repository, name, revision=ENCODER_REVISION), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, name, revision=ENCODER_REVISION))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise InputError("cannot download the encoder: run `polylayout fetch` once while online") from error


def trainable_network(path: Path | None) -> Network:
    """The network with its updates kept apart, read from `path` or untrained."""
    network = Network(encoder_file())
    network.encoder.requires_grad_(False)
    for layer in _encoder_layers(network):
        parametrize.register_parametrization(layer, "weight", LowRankUpdate(layer.weight), unsafe=True)
    if path is not None:
        network.load_state_dict(read_weights(path, own_parameters(network)), strict=False)
    return network


def weights_file(setting: str) -> Path:
    return Path(setting) if setting else SHIPPED


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot read the weights in {path}: {error}") from None


def read_weights(path: Path, parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The values in a file, which must be exactly those of `parameters`."""
    stored = read_tensors(path)
    if {k: v.shape for k, v in stored.items()} != {k: v.shape for k, v in parameters.items()}:
        raise InputError(f"{path} does not hold weights of this network; if an older release made it, train again")
    return stored


def merged(network: Network) -> Network:
    """Fold the updates into the encoder, for inference."""
    for layer in _encoder_layers(network):
        parametrize.remove_parametrizations(layer, "weight")
    return network.requires_grad_(False).eval()


def own_parameters(network: Network) -> dict[str, nn.Parameter]:
    """Everything that timm does not supply."""
    return {
        name: parameter
        for name, parameter in network.named_parameters()
        if not name.startswith("encoder.") or name.endswith((".down", ".up"))
    }


def save_weights(parameters: Mapping[str, Tensor], path: Path) -> None:
    halves = {name: value.detach().half().contiguous().cpu() for name, value in parameters.items()}
    draft = path.with_suffix(".partial")
    save_file(halves, draft)
    draft.replace(path)


def _encoder_layers(network: Network) -> list[nn.Linear]:
    return [module for module in network.encoder.modules() if isinstance(module, nn.Linear)]
